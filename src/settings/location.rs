//! The source, the work area and the destination, and the rules that keep them apart.

use std::fmt;
use std::path::{Component, Path, PathBuf};

use percent_encoding::percent_decode_str;
use url::Url;

use super::account::{is_loopback, is_url};
use super::{Account, Credential, Error, Identity, NameTemplate, Result, Values};

/// The folder in the work area that holds the product's own state.
pub const STATE_FOLDER: &str = "_state";

#[derive(Clone, Debug, PartialEq)]
pub enum Location {
    /// An absolute path with its links resolved.
    Folder(PathBuf),
    Blobs(BlobFolder),
}

#[derive(Clone, Debug, PartialEq)]
pub struct BlobFolder {
    pub account: Account,
    pub container: String,
    /// Empty, or ends with a slash.
    pub prefix: String,
}

impl BlobFolder {
    pub fn new(account: Account, container: &str, path: &str) -> Result<Self, &'static str> {
        let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        let name = container.strip_prefix('$').unwrap_or(container);
        if !(3..=63).contains(&name.len()) || !name.chars().all(allowed) {
            return Err("a container's name is 3 to 63 lowercase letters, digits and hyphens");
        }
        let segments = || path.split(['/', '\\']).filter(|segment| !segment.is_empty());
        if segments().any(|segment| matches!(segment, "." | "..") || segment.contains(char::is_control)) {
            return Err("a path may not hold `.`, `..` or a control character");
        }
        let prefix = segments().flat_map(|segment| [segment, "/"]).collect();
        Ok(Self { account, container: container.to_owned(), prefix })
    }
}

/// The settings that name one location.
pub(super) struct Role {
    name: &'static str,
    container: &'static str,
    path: &'static [&'static str],
}

pub(super) const SOURCE: Role =
    Role { name: "Source", container: "SourceContainerName", path: &["SourcePath", "DetailedReportDirectoryName"] };
pub(super) const WORK: Role = Role { name: "Work", container: "WorkContainerName", path: &["WorkPath"] };
pub(super) const DESTINATION: Role =
    Role { name: "Destination", container: "DestinationContainerName", path: &["DestinationPath"] };

impl Location {
    pub(super) fn read(values: &Values, role: &Role) -> Result<Self> {
        match values.get(role.name)?.filter(|_| !values.outranks(role.container, role.name)) {
            Some(text) if is_url(text) => Self::from_url(values, role.name, text),
            Some(path) => resolve(Path::new(path)).map(Self::Folder).map_err(|error| Error::new(role.name, error)),
            None => Self::from_names(values, role),
        }
    }

    fn from_names(values: &Values, role: &Role) -> Result<Self> {
        let container = values.get(role.container)?.ok_or_else(|| {
            let flag = role.name.to_lowercase();
            Error::new(role.container, format!("is not set; set it, or give --{flag} a folder or a container URL"))
        })?;
        let account = Account::read(values)?
            .ok_or_else(|| Error::new("StorageAccount", "is not set, and neither is AzureWebJobsStorage"))?;
        let mut path = String::new();
        for name in role.path {
            path += values.get(name)?.unwrap_or_default();
        }
        let names = || format!("{} or {}", role.container, role.path.join(" or "));
        let folder = BlobFolder::new(account, container, &path);
        folder.map(Self::Blobs).map_err(|why| Error::new(&names(), why))
    }

    fn from_url(values: &Values, name: &str, text: &str) -> Result<Self> {
        let refuse = |why| Error::new(name, why);
        let mut url = Url::parse(text).ok().filter(|url| url.scheme().starts_with("http")).ok_or_else(|| {
            refuse("is not a folder, nor a URL like https://ACCOUNT.blob.core.windows.net/CONTAINER/PATH")
        })?;
        let path = percent_decode_str(url.path()).decode_utf8();
        let path = path.map_err(|_| refuse("its path is not UTF-8"))?.into_owned();
        let mut segments = path.split('/').skip(1);
        url.set_path(if is_loopback(&url) { segments.next().unwrap_or_default() } else { "" });
        let container = segments.next().unwrap_or_default();

        let identity = Credential::Identity(Identity::read(values)?);
        let mut account = Account::at(url.as_str(), identity).map_err(refuse)?;
        if url.query().is_none()
            && let Some(configured) = Account::read(values)?.filter(|it| it.is_same_as(&account))
        {
            account = configured;
        }
        let path = segments.collect::<Vec<_>>().join("/");
        BlobFolder::new(account, container, &path).map(Self::Blobs).map_err(refuse)
    }

    pub fn shares_container_with(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Blobs(a), Self::Blobs(b))
            if a.container == b.container && a.account.is_same_as(&b.account))
    }

    /// The folders that lead from `self` down to `inner`, if `self` is or holds it.
    fn path_to(&self, inner: &Self) -> Option<Vec<String>> {
        match (self, inner) {
            (Self::Folder(outer), Self::Folder(inner)) => {
                let rest = inner.strip_prefix(outer).ok()?;
                Some(rest.iter().map(|name| name.to_string_lossy().into_owned()).collect())
            }
            (Self::Blobs(a), Self::Blobs(b)) if self.shares_container_with(inner) => {
                let rest = b.prefix.strip_prefix(&a.prefix)?;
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
        }
    }
}

/// Refuses a layout in which the job could overwrite its input, its state or its reports.
pub(super) fn keep_apart(
    source: &Location,
    work: &Location,
    destination: &Location,
    template: &NameTemplate,
) -> Result<()> {
    let overlap = |names, a, b| Err(Error::new(names, format!("{a} and {b} overlap; give each a folder of its own")));
    if work.path_to(source).is_some_and(|path| path.first().is_none_or(|top| top == STATE_FOLDER)) {
        return overlap("Source and Work", source, work);
    }
    if work.path_to(destination).is_some() || destination.path_to(work).is_some() {
        return overlap("Work and Destination", work, destination);
    }
    match destination.path_to(source) {
        Some(path) if path.is_empty() => overlap("Source and Destination", source, destination),
        Some(path) if template.can_enter(&path) => Err(Error::new(
            "NameTemplate",
            format!("could put a report inside the source, {source}; move the destination or change the template"),
        )),
        _ => Ok(()),
    }
}

/// Like `canonicalize`, for a path whose last folders need not exist yet.
fn resolve(path: &Path) -> std::io::Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for component in std::path::absolute(path)?.components() {
        match component {
            Component::ParentDir => drop(resolved.pop()),
            Component::Normal(name) => {
                resolved.push(name);
                resolved = resolved.canonicalize().unwrap_or(resolved);
            }
            root => resolved.push(root),
        }
    }
    Ok(resolved)
}
