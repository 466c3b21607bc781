//! Keeps other users and Git out of a new folder.

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::path::Path;

use super::disk::{Disk, of_root};
use super::files::TEMPORARY_PREFIX;
use crate::storage::{Attempt, Condition, Content, Kind, PutOptions};

#[cfg(unix)]
const OWNER_ONLY: u32 = 0o700;

/// `.gitignore` comes last. So a folder is empty until all is done, and whoever finds it so does it all.
pub(super) fn make(disk: &Disk) -> Attempt<()> {
    create(disk.root()).map_err(of_root)?;
    if !is_empty(disk.root()).map_err(of_root)? {
        return Ok(());
    }
    // A mounted volume may belong to someone else, or have no modes.
    #[cfg(unix)]
    if let Err(error) = fs::set_permissions(disk.root(), std::os::unix::fs::PermissionsExt::from_mode(OWNER_ONLY)) {
        tracing::warn!("cannot keep other users out of {}: {error}", disk.root().display());
    }
    let once = PutOptions { is_durable: true, ..PutOptions::when(Condition::Absent) };
    match disk.put(".gitignore", &Content::Bytes("*\n".into()), &once) {
        Err(fault) if fault.kind != Kind::AlreadyExists => Err(fault),
        _ => Ok(()),
    }
}

fn create(root: &Path) -> io::Result<()> {
    root.parent().map_or(Ok(()), fs::create_dir_all)?;
    let builder = &mut DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(builder, OWNER_ONLY);
    match builder.create(root) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists || root.is_dir() => Ok(()),
        result => result,
    }
}

fn is_empty(root: &Path) -> io::Result<bool> {
    for entry in fs::read_dir(root)? {
        if !entry?.file_name().as_encoded_bytes().starts_with(TEMPORARY_PREFIX.as_bytes()) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// In the system's folder for those, which other users can list.
#[cfg(feature = "cli")]
pub fn temporary_folder() -> io::Result<tempfile::TempDir> {
    let builder = &mut tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(OWNER_ONLY));
    builder.prefix("report-fanout-").tempdir()
}
