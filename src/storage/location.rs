//! Where a folder of blobs is: on a local disk, in a container or in a bucket.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Account, Capabilities};

/// A local folder keeps here what blob storage has built in, such as metadata.
pub const STATE_FOLDER: &str = "_state";

#[derive(Clone, Debug, PartialEq)]
pub enum Location {
    /// An absolute path with its links resolved.
    Folder(PathBuf),
    Blobs(BlobFolder),
    Bucket(BucketFolder),
}

#[derive(Clone, Debug, PartialEq)]
pub struct BlobFolder {
    pub account: Account,
    pub container: String,
    /// Empty, or ends with a slash. Only a [scratch](Location::scratch) one does not.
    pub prefix: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct BucketFolder {
    pub bucket: String,
    /// It has the form of a [`BlobFolder`]'s.
    pub prefix: String,
}

/// Where the destination is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Address {
    pub absolute: String,
    /// The path from the work area, if both are local. It stays the same when they move together.
    pub from_work: Option<String>,
    /// The relative path that the settings file gives. It is the same in every checkout.
    #[serde(default)]
    pub from_settings: Option<String>,
}

impl Address {
    pub fn of(absolute: String) -> Self {
        Self { absolute, from_work: None, from_settings: None }
    }

    pub fn is(&self, other: &Self) -> bool {
        let is_same = |own: &Option<String>, others| own.is_some() && own == others;
        self.absolute == other.absolute
            || is_same(&self.from_work, &other.from_work)
            || is_same(&self.from_settings, &other.from_settings)
    }
}

impl BlobFolder {
    pub fn new(account: Account, container: &str, path: &str) -> Result<Self, &'static str> {
        let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        let name = container.strip_prefix('$').unwrap_or(container);
        // On OneLake the container is a workspace, which may have any name.
        let is_workspace = account.endpoint.ends_with(".fabric.microsoft.com") && !container.is_empty();
        if [container, path].iter().any(|text| text.to_ascii_lowercase().contains("sig=")) {
            return Err("its path holds a SAS; that belongs after a `?`");
        } else if !is_workspace && (!(3..=63).contains(&name.len()) || !name.chars().all(allowed)) {
            return Err("a container's name is 3 to 63 lowercase letters, digits and hyphens");
        }
        Ok(Self { account, container: container.to_owned(), prefix: as_prefix(path)? })
    }
}

impl BucketFolder {
    pub fn new(bucket: &str, path: &str) -> Result<Self, &'static str> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '.' | '_');
        if !(3..=255).contains(&bucket.len()) || !bucket.chars().all(allowed) {
            return Err("is not like s3://BUCKET/PATH; credentials and the endpoint go in AWS's own variables");
        } else if path.to_ascii_lowercase().contains("x-amz-") && path.contains('?') {
            return Err("holds a signature; give credentials in AWS's own variables");
        }
        Ok(Self { bucket: bucket.to_owned(), prefix: as_prefix(path)? })
    }

    /// `None` unless the text starts with `s3://` or Hadoop's `s3a://`. As for AWS's tools, the path is not encoded.
    pub fn parse(text: &str) -> Option<Result<Self, &'static str>> {
        let (scheme, rest) = text.split_once("://")?;
        let (bucket, path) = rest.split_once('/').unwrap_or((rest, ""));
        ["s3", "s3a"].iter().any(|it| it.eq_ignore_ascii_case(scheme)).then(|| Self::new(bucket, path))
    }
}

fn as_prefix(path: &str) -> Result<String, &'static str> {
    let segments = || path.split(['/', '\\']).filter(|segment| !segment.is_empty());
    if segments().any(|segment| matches!(segment, "." | "..") || segment.contains(char::is_control)) {
        return Err("a path may not hold `.`, `..` or a control character");
    }
    Ok(segments().flat_map(|segment| [segment, "/"]).collect())
}

impl Location {
    /// Those of the store that [`Storage::open`](super::Storage::open) gives.
    pub fn capabilities(&self) -> Capabilities {
        match self {
            Self::Folder(_) => Capabilities::OF_FOLDER,
            Self::Blobs(folder) => Capabilities::of_blobs(&folder.prefix),
            Self::Bucket(folder) => Capabilities::of_bucket(&folder.prefix),
        }
    }

    /// The path within a container or a bucket.
    fn prefix(&self) -> &str {
        match self {
            Self::Folder(_) => "",
            Self::Blobs(BlobFolder { prefix, .. }) | Self::Bucket(BucketFolder { prefix, .. }) => prefix,
        }
    }

    fn with_prefix(&self, prefix: String) -> Self {
        match self.clone() {
            Self::Blobs(folder) => Self::Blobs(BlobFolder { prefix, ..folder }),
            Self::Bucket(folder) => Self::Bucket(BucketFolder { prefix, ..folder }),
            local => local,
        }
    }

    /// The folder above, and the last segment of the path. `None` at the root.
    pub fn split_last(&self) -> Option<(Self, String)> {
        match self {
            Self::Folder(path) => {
                Some((Self::Folder(path.parent()?.to_owned()), path.file_name()?.to_str()?.to_owned()))
            }
            _ => {
                let (prefix, last) = split_path(self.prefix().strip_suffix('/')?);
                Some((self.with_prefix(prefix.to_owned()), last.to_owned()))
            }
        }
    }

    /// A place in here for a few files that come and go. In a container it is only the start of their names, because a
    /// hierarchical namespace would keep the empty folder.
    pub fn scratch(&self, label: &str) -> Self {
        match self {
            Self::Folder(path) => Self::Folder(path.join(label)),
            _ => self.with_prefix(format!("{}{label}-", self.prefix())),
        }
    }

    /// A bucket counts as a container.
    pub fn shares_container_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Blobs(a), Self::Blobs(b)) => a.container == b.container && a.account.is_same_as(&b.account),
            (Self::Bucket(a), Self::Bucket(b)) => a.bucket == b.bucket,
            _ => false,
        }
    }

    /// The relative path from here to `other`, if both are local.
    pub fn local_way_to(&self, other: &Self) -> Option<String> {
        let (Self::Folder(from), Self::Folder(to)) = (self, other) else { return None };
        let (ups, rest) = from.ancestors().enumerate().find_map(|(ups, it)| Some((ups, to.strip_prefix(it).ok()?)))?;
        Some(format!("{}{}", "../".repeat(ups), rest.display()))
    }

    /// The folders that lead from `self` down to `inner`, if `self` is or holds it.
    pub fn path_to(&self, inner: &Self) -> Option<Vec<String>> {
        match (self, inner) {
            (Self::Folder(outer), Self::Folder(inner)) => {
                let rest = inner.strip_prefix(outer).ok()?;
                Some(rest.iter().map(|name| name.to_string_lossy().into_owned()).collect())
            }
            _ if self.shares_container_with(inner) => {
                let rest = inner.prefix().strip_prefix(self.prefix())?;
                Some(rest.split_terminator('/').map(str::to_owned).collect())
            }
            _ => None,
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(path) => path.display().fmt(f),
            Self::Blobs(it) => write!(f, "{}/{}/{}", it.account.endpoint, it.container, it.prefix),
            Self::Bucket(it) => write!(f, "s3://{}/{}", it.bucket, it.prefix),
        }
    }
}

/// The folder, with its slash, and the name within it.
pub fn split_path(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}
