//! The source, the work area and the destination, and the rules that keep them apart.

use std::path::{Component, Path, PathBuf};

use percent_encoding::percent_decode_str;
use url::{Position, Url};

use super::account::{read_account, read_identity};
use super::mistyped::{URL_FORM, expect_local_path};
use super::source::StoredSource;
use super::{Error, Result, Values};
use crate::mapping::Shaping;
use crate::source::may_name_a_file;
use crate::storage::{Account, BlobFolder, BucketFolder, Credential, Location, STATE_FOLDER, is_loopback, is_url};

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

pub(super) fn read(values: &Values, role: &Role) -> Result<Location> {
    match values.get(role.name)?.filter(|_| !values.outranks(role.container, role.name)) {
        Some(text) => parse_from(values.base_of(role.name), values, role.name, text),
        None => from_names(values, role),
    }
}

pub(super) fn web_source(values: &Values) -> Result<Option<Url>> {
    let text = values.get(SOURCE.name)?.filter(|_| !values.outranks(SOURCE.container, SOURCE.name));
    text.map_or(Ok(None), |text| web_file(values, SOURCE.name, text))
}

/// The URL, if it is that of one file on the web and not Azure's. `name` is the setting's, for errors.
pub fn web_file(values: &Values, name: &str, text: &str) -> Result<Option<Url>> {
    let Some(url) = Url::parse(text).ok().filter(|url| is_url(text) && matches!(url.scheme(), "http" | "https")) else {
        return Ok(None);
    };
    let is_azure = [".blob.", ".dfs."].iter().any(|label| url.host_str().is_some_and(|host| host.contains(label)))
        || url.query_pairs().any(|(key, _)| key == "sv" || key == "sig")
        || (is_loopback(&url) && url.path().starts_with("/devstoreaccount"))
        || read_account(values)?.is_some_and(|account| url.as_str().starts_with(&format!("{}/", account.endpoint)));
    if is_azure {
        Ok(None)
    } else if url.scheme() == "http" && !is_loopback(&url) {
        Err(Error::new(name, "needs https, since plain http is only for a loopback address"))
    } else if url.password().is_some() || !url.username().is_empty() {
        Err(Error::new(name, "holds a password or a user's name; only its query may have a secret"))
    } else {
        Ok(Some(url))
    }
}

pub(super) fn is_set(values: &Values, role: &Role) -> Result<bool> {
    Ok(values.get(role.name)?.or(values.get(role.container)?).is_some())
}

pub(super) fn relative_destination(values: &Values, destination: &Location) -> Result<Option<String>> {
    let is_local = values.is_from_file(DESTINATION.name) && matches!(destination, Location::Folder(_));
    let path = values.get(DESTINATION.name)?.filter(|text| is_local && Url::parse(text).is_err()).map(Path::new);
    let segments = path.filter(|it| it.is_relative()).map(|it| it.components().filter(|it| *it != Component::CurDir));
    Ok(segments.map(|all| Vec::from_iter(all.map(|it| it.as_os_str().to_string_lossy())).join("/")))
}

/// `split` knows nothing of what a job hides or holds, so it must not write into the site of the settings file's job.
pub fn expect_no_job_at(values: &Values, destination: &Location) -> Result<()> {
    let file = values.of_file_alone();
    let site = read(&file, &DESTINATION)
        .ok()
        .filter(|_| [SOURCE, WORK].iter().any(|role| is_set(&file, role).unwrap_or(true)));
    match site.filter(|site| site.path_to(destination).is_some()) {
        Some(site) => Err(Error::new(
            "--destination",
            format!("{site} is the site of the job in the settings file; give `split` another"),
        )),
        None => Ok(()),
    }
}

/// A path or a URL. `name` is the setting's, for errors.
pub fn parse(values: &Values, name: &str, text: &str) -> Result<Location> {
    parse_from(Path::new(""), values, name, text)
}

/// A relative path starts from `base`.
fn parse_from(base: &Path, values: &Values, name: &str, text: &str) -> Result<Location> {
    if let Some(folder) = BucketFolder::parse(text) {
        return folder.map(Location::Bucket).map_err(|why| Error::new(name, why));
    }
    let url = Url::parse(text).ok();
    match url.as_ref().map(|url| (url.scheme(), url)) {
        Some(("http" | "https", url)) if is_url(text) => from_url(values, name, url.clone()),
        Some(("abfs" | "abfss" | "wasb" | "wasbs", url)) => {
            let https = from_hadoop(url).ok_or_else(|| Error::new(name, "is not like abfss://CONTAINER@HOST/PATH"))?;
            from_url(values, name, https)
        }
        Some(("file", url)) => {
            let path = url.to_file_path().ok().filter(|_| text.contains(":/") && !text.contains(['?', '#']));
            from_path(base, name, &path.ok_or_else(|| Error::new(name, "is not like file:///PATH"))?)
        }
        _ if is_url(text) => Err(Error::new(
            name,
            format!("is no URL that can be read; give a local path, s3://BUCKET/PATH or one like {URL_FORM}"),
        )),
        _ => from_path(base, name, Path::new(text)),
    }
}

fn from_path(base: &Path, name: &str, path: &Path) -> Result<Location> {
    expect_local_path(name, &path.to_string_lossy())?;
    resolve(&base.join(path)).map(Location::Folder).map_err(|error| Error::new(name, error))
}

/// Hadoop puts the container before the host.
fn from_hadoop(url: &Url) -> Option<Url> {
    let container = Some(url.username()).filter(|it| !it.is_empty() && url.password().is_none())?;
    let (host, rest) = (&url[Position::BeforeHost..Position::AfterPort], &url[Position::BeforePath..]);
    Url::parse(&format!("https://{host}/{container}{rest}")).ok()
}

fn from_names(values: &Values, role: &Role) -> Result<Location> {
    let container = values.get(role.container)?.ok_or_else(|| {
        let Role { name, container, .. } = role;
        let problem =
            format!("is missing; give it a folder or the URL of a bucket or a container, run `init`, or set {name} or {container}");
        Error::new(&format!("--{}", name.to_lowercase()), problem)
    })?;
    let account = read_account(values)?
        .ok_or_else(|| Error::new("StorageAccount", "is not set, and neither is AzureWebJobsStorage"))?;
    let mut path = String::new();
    for name in role.path {
        path += values.get(name)?.unwrap_or_default();
    }
    let names = || format!("{} or {}", role.container, role.path.join(" or "));
    let folder = BlobFolder::new(account, container, &path);
    folder.map(Location::Blobs).map_err(|why| Error::new(&names(), why))
}

fn from_url(values: &Values, name: &str, mut url: Url) -> Result<Location> {
    let refuse = |why| Error::new(name, why);
    if url.password().is_some() {
        return Err(refuse("holds a password; sign in with a SAS, a key or an identity"));
    }
    let path = percent_decode_str(url.path()).decode_utf8();
    let path = path.map_err(|_| refuse("its path is not UTF-8"))?.into_owned();
    let mut segments = path.split('/').skip(1);
    url.set_path(if is_loopback(&url) { segments.next().unwrap_or_default() } else { "" });
    let container = segments.next().unwrap_or_default();

    let identity = Credential::Identity(read_identity(values)?);
    let mut account = Account::at(url.as_str(), identity).map_err(refuse)?;
    if url.query().is_none()
        && let Some(configured) = read_account(values)?.filter(|it| it.is_same_as(&account))
    {
        account = configured;
    }
    let path = segments.collect::<Vec<_>>().join("/");
    BlobFolder::new(account, container, &path).map(Location::Blobs).map_err(refuse)
}

/// Refuses a layout in which the job could overwrite its input, its state or its reports.
pub(super) fn keep_apart(
    source: Option<&StoredSource>,
    work: Option<&Location>,
    destination: &Location,
    shaping: &Shaping,
) -> Result<()> {
    let overlap = |names, a, b| Err(Error::new(names, format!("{a} and {b} overlap; give each a folder of its own")));
    if let Some(work) = work.filter(|work| work.path_to(destination).is_some() || destination.path_to(work).is_some()) {
        return overlap("Work and Destination", work, destination);
    }
    let Some(StoredSource { location: source, wildcards, .. }) = source else { return Ok(()) };
    let is_read = |top: &String| top.contains('=') || (*wildcards > 0 && !top.starts_with(['_', '.']));
    let would_be_read = |inner| source.path_to(inner).is_some_and(|path| path.first().is_some_and(is_read));
    if let Some(work) = work {
        let holds_source = work.path_to(source).is_some_and(|path| path.first().is_none_or(|top| top == STATE_FOLDER));
        if holds_source || would_be_read(work) {
            return overlap("Source and Work", source, work);
        }
    }
    if would_be_read(destination) {
        return overlap("Source and Destination", source, destination);
    }
    let could_replace_file =
        |path: &[String]| path.last().is_some_and(|last| may_name_a_file(last)) && shaping.could_give(&path.join("/"));
    match destination.path_to(source) {
        Some(path) if path.is_empty() => overlap("Source and Destination", source, destination),
        // Whatever serves or uploads that folder would publish the whole table.
        Some(_) if matches!(destination, Location::Folder(_)) => Err(Error::new(
            "Source and Destination",
            format!("{source} lies inside the site, {destination}, and would be public; move one of them"),
        )),
        Some(path) if shaping.endpoints.iter().any(|it| it.name.can_enter(&path)) || could_replace_file(&path) => {
            Err(Error::new(
                "NameTemplate",
                format!("could put a report inside the source, {source}; move the destination or change the template"),
            ))
        }
        Some(path)
            if let Some(name) =
                shaping.documents().find(|name| format!("{name}/").starts_with(&format!("{}/", path.join("/")))) =>
        {
            let setting = if shaping.manifest.as_deref() == Some(name) { "Manifest" } else { "OpenApi" };
            Err(Error::new(setting, format!("would lie inside the source, {source}")))
        }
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
