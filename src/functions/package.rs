//! Lays out the function app. Its definitions are compiled in, so this works without the source.

use std::fs;
use std::io::{self, Cursor, Write};
use std::path::{Path, PathBuf};

use object::read::elf::{ElfFile64, FileHeader, ProgramHeader};
use object::{LittleEndian, elf};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

pub(super) const HOST: &str = include_str!("../../host.json");
const LOCAL_SETTINGS: &str = include_str!("../../local.settings.sample.json");
pub(super) const FUNCTIONS: [(&str, &str); 5] = [
    ("AdvanceCursor", include_str!("../../function-definitions/AdvanceCursor/function.json")),
    ("BlobCreated", include_str!("../../function-definitions/BlobCreated/function.json")),
    ("FanOutReport", include_str!("../../function-definitions/FanOutReport/function.json")),
    ("Status", include_str!("../../function-definitions/Status/function.json")),
    ("Cursor", include_str!("../../function-definitions/Cursor/function.json")),
];
const PROGRAM: &str = "report-fanout";

struct Packed {
    name: String,
    content: Vec<u8>,
    mode: u32,
}

/// Fills `folder` for `func start`, and returns the path of the zip beside it.
pub fn package(folder: &Path, binary: &Path) -> io::Result<PathBuf> {
    expect_no_other_app(folder)?;
    let content = fs::read(binary).map_err(blame(binary))?;
    if let Some(problem) = unfit_for_azure(&content) {
        tracing::warn!("{} {problem}; it may serve for `func start`, but see docs/deploying.md", binary.display());
    }
    let is_for_windows = binary.extension().is_some_and(|it| it.eq_ignore_ascii_case("exe"));
    let program = format!("{PROGRAM}{}", if is_for_windows { ".exe" } else { "" });
    let text = |name: String, text: &str| Packed { name, content: text.into(), mode: 0o644 };
    let mut entries = vec![text("host.json".into(), &HOST.replace(PROGRAM, &program))];
    entries.extend(FUNCTIONS.map(|(name, definition)| text(format!("{name}/function.json"), definition)));
    entries.push(Packed { name: program, content, mode: 0o755 });

    entries.iter().try_for_each(|entry| write(&folder.join(&entry.name), &entry.content, entry.mode))?;
    // The user's own may hold secrets, so it is neither replaced nor zipped.
    let settings = folder.join("local.settings.json");
    if !settings.exists() {
        write(&settings, LOCAL_SETTINGS.as_bytes(), 0o600)?;
    }
    let archive = folder.canonicalize()?.with_added_extension("zip");
    write(&archive, &zipped(&entries)?, 0o644)?;
    Ok(archive)
}

/// An earlier package of ours is replaced. Another app's `host.json`, or another zip, is not.
fn expect_no_other_app(folder: &Path) -> io::Result<()> {
    let refuse = |path: &Path| Err(blame(path)(io::Error::other("it belongs to another app; choose another --out")));
    let host = folder.join("host.json");
    if fs::read(&host).is_ok_and(|bytes| !String::from_utf8_lossy(&bytes).contains(&format!("\"{PROGRAM}"))) {
        return refuse(&host);
    }
    let archive = folder.canonicalize().or_else(|_| std::path::absolute(folder))?.with_added_extension("zip");
    let is_ours =
        |file| ZipArchive::new(file).is_ok_and(|zip| zip.index_for_name("FanOutReport/function.json").is_some());
    if fs::File::open(&archive).is_ok_and(|file| !is_ours(file)) {
        return refuse(&archive);
    }
    Ok(())
}

fn unfit_for_azure(binary: &[u8]) -> Option<&'static str> {
    let file = ElfFile64::<LittleEndian>::parse(binary).ok();
    let Some(file) = file.filter(|file| file.elf_header().e_machine(LittleEndian) == elf::EM_X86_64) else {
        return Some("is not a program for x86-64 Linux, so Azure cannot run it");
    };
    let is_dynamic = file.elf_program_headers().iter().any(|header| header.p_type(LittleEndian) == elf::PT_INTERP);
    is_dynamic.then_some("is not linked statically, and Azure's Linux may lack the libraries that it needs")
}

fn zipped(entries: &[Packed]) -> io::Result<Vec<u8>> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for entry in entries {
        let options = SimpleFileOptions::default().system(zip::System::Unix).unix_permissions(entry.mode);
        zip.start_file(&entry.name, options)?;
        zip.write_all(&entry.content)?;
    }
    Ok(zip.finish()?.into_inner())
}

/// By a rename, which also works on a binary that is running.
fn write(path: &Path, content: &[u8], #[cfg_attr(not(unix), expect(unused))] mode: u32) -> io::Result<()> {
    let replace = || {
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(content)?;
        #[cfg(unix)]
        file.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(mode))?;
        Ok(file.persist(path).map(drop)?)
    };
    replace().map_err(blame(path))
}

fn blame(path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
