//! Fetches one file, whole or not at all.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use indicatif::HumanBytes;
use reqwest::header::{self, HeaderMap};
use reqwest::redirect::{Attempt, Policy};
use reqwest::{Response, StatusCode};
use sha2::{Digest, Sha256};
use tokio::io::AsyncWriteExt;
use url::Url;

use super::Validators;
use crate::source::formats::decode::HEAD_BYTES;
use crate::source::formats::format::Format;
use crate::source::formats::temporary_file::TemporaryFile;
use crate::source::part::{Part, hash};
use crate::storage::{ETag, is_loopback, split_path};
use crate::text::{request_failure, shortened};

const MOST_BYTES: u64 = 1 << 30;
const MOST_REDIRECTS: usize = 10;
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
const LONGEST_DOWNLOAD: Duration = Duration::from_secs(30 * 60);
/// A file that is younger than this may change again within the second that its Last-Modified gives.
const LEAST_AGE: Duration = Duration::from_secs(2);

/// The ending that a file of each `Content-Type` has.
const ENDINGS: [(&str, &[&str]); 6] = [
    ("csv", &["text/csv", "application/csv", "text/comma-separated-values"]),
    ("tsv", &["text/tab-separated-values"]),
    ("txt", &["text/plain"]),
    ("json", &["application/json", "application/geo+json", "application/x-ndjson", "application/jsonl", "text/json"]),
    ("parquet", &["application/vnd.apache.parquet", "application/x-parquet"]),
    ("xlsx", &["application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"]),
];

#[derive(Clone)]
pub struct Download {
    pub part: Part,
    pub validators: Validators,
    pub file: TemporaryFile,
}

pub struct Downloader {
    pub url: Url,
    pub longest_silence: Duration,
    pub most_bytes: u64,
}

/// Each has its cause, with nothing of the URL.
enum Failure {
    MayPass(String),
    Lasting(String),
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        if error.is_timeout() {
            Self::Lasting("the server has stopped answering".into())
        } else if error.is_redirect() {
            Self::Lasting(request_failure(error))
        } else if error.is_body() || error.is_decode() {
            Self::MayPass("its body is cut short".into())
        } else {
            Self::MayPass(request_failure(error))
        }
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::Lasting(format!("it cannot be kept in a temporary file ({error})"))
    }
}

impl Downloader {
    pub fn new(url: Url) -> Self {
        Self { url, longest_silence: LONGEST_SILENCE, most_bytes: MOST_BYTES }
    }

    /// `None` if the server says that the file is as `known` describes it.
    pub async fn fetch(&self, known: Option<&Validators>) -> Result<Option<Download>, String> {
        let pauses = ExponentialBuilder::new().with_min_delay(Duration::from_millis(500)).with_max_times(2);
        let fetched =
            (|| self.attempt(known)).retry(pauses).when(|failure| matches!(failure, Failure::MayPass(_))).await;
        fetched.map_err(|(Failure::MayPass(cause) | Failure::Lasting(cause))| cause)
    }

    async fn attempt(&self, known: Option<&Validators>) -> Result<Option<Download>, Failure> {
        let client = crate::http::client(is_loopback(&self.url)).referer(false).redirect(Policy::custom(follow));
        let client = client.user_agent(concat!("report-fanout/", env!("CARGO_PKG_VERSION")));
        let mut request =
            client.read_timeout(self.longest_silence).timeout(LONGEST_DOWNLOAD).build()?.get(self.url.clone());
        let condition = known.and_then(|it| {
            it.etag
                .as_ref()
                .map(|etag| (header::IF_NONE_MATCH, etag))
                .or(it.last_modified.as_ref().map(|time| (header::IF_MODIFIED_SINCE, time)))
        });
        if let Some((name, value)) = condition.clone() {
            request = request.header(name, value);
        }
        let reply = request.send().await?;
        let cause = format!("it answered HTTP {}", reply.status().as_u16());
        match reply.status() {
            StatusCode::OK => self.save(reply).await.map(Some),
            StatusCode::NOT_MODIFIED if condition.is_some() => Ok(None),
            status if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                Err(Failure::MayPass(cause))
            }
            _ => Err(Failure::Lasting(cause)),
        }
    }

    async fn save(&self, mut reply: Response) -> Result<Download, Failure> {
        let too_large = || Failure::Lasting(format!("it is over the limit of {}", HumanBytes(self.most_bytes)));
        if reply.content_length() > Some(self.most_bytes) {
            return Err(too_large());
        }
        let mut file = tokio::fs::File::from_std(tempfile::tempfile()?);
        let (mut digest, mut head, mut size) = (Sha256::new(), Vec::new(), 0);
        while let Some(chunk) = reply.chunk().await? {
            size += chunk.len() as u64;
            if size > self.most_bytes {
                return Err(too_large());
            }
            head.extend(chunk.iter().take(HEAD_BYTES - head.len()));
            digest.update(&chunk);
            file.write_all(&chunk).await?;
        }
        file.flush().await?;
        if is_a_page(&head) {
            return Err(Failure::Lasting("it is an HTML page, perhaps one that asks to sign in".into()));
        }
        let (headers, etag) = (reply.headers(), ETag::new(&hex::encode(&digest.finalize()[..16])));
        let gzip = text_of(headers, header::CONTENT_ENCODING).is_some_and(|it| it.eq_ignore_ascii_case("gzip"));
        let part = Part { name: self.name_of(&reply)?, etag, size, gzip, partition: Vec::new() };
        let validators = Validators {
            url: hash([self.url.as_str()]),
            etag: text_of(headers, header::ETAG).map(str::to_owned),
            last_modified: settled_time(headers).map(str::to_owned),
        };
        Ok(Download { part, validators, file: TemporaryFile::new(file.into_std().await, size) })
    }

    /// A name whose ending says the format. Where a redirect leads may be a secret, and may change from day to day.
    fn name_of(&self, reply: &Response) -> Result<String, Failure> {
        let last_segment =
            |url: &Url| Some(split_path(url.path()).1.to_owned()).filter(|it| Format::of_named(it).is_some());
        let content_type = text_of(reply.headers(), header::CONTENT_TYPE).and_then(|it| it.split(';').next());
        let content_type = content_type.unwrap_or("missing").trim().to_ascii_lowercase();
        let by_type =
            ENDINGS.iter().find(|(_, types)| types.contains(&&*content_type)).map(|(ending, _)| ending.to_string());
        let by_redirect = || Some(last_segment(reply.url())?.split_once('.')?.1.to_owned());
        let name = last_segment(&self.url).or_else(|| Some(format!("download.{}", by_type.or_else(by_redirect)?)));
        name.ok_or_else(|| {
            Failure::Lasting(format!(
                "neither its ending nor its Content-Type ({}) is that of a table",
                shortened(&content_type)
            ))
        })
    }
}

/// A redirect leads neither to plain HTTP nor from another machine to this one.
fn follow(attempt: Attempt) -> reqwest::redirect::Action {
    let is_from_here = attempt.previous().iter().all(is_loopback);
    let is_safe = if is_loopback(attempt.url()) { is_from_here } else { attempt.url().scheme() == "https" };
    match attempt.previous().len() {
        _ if !is_safe => attempt.error("it redirects to plain http or to this machine"),
        ..=MOST_REDIRECTS => attempt.follow(),
        _ => attempt.error("it redirects too often"),
    }
}

fn text_of(headers: &HeaderMap, name: header::HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// Last-Modified, if any later change would give another.
fn settled_time(headers: &HeaderMap) -> Option<&str> {
    let time = |name| httpdate::parse_http_date(text_of(headers, name)?).ok();
    let age = time(header::DATE)?.duration_since(time(header::LAST_MODIFIED)?).ok()?;
    text_of(headers, header::LAST_MODIFIED).filter(|_| age >= LEAST_AGE)
}

/// Servers send tables as `text/html` and pages as anything, so only the bytes count.
fn is_a_page(head: &[u8]) -> bool {
    let text = encoding_rs::UTF_8.decode(head).0.trim_start().to_ascii_lowercase();
    text.starts_with('<')
        && ["<!doctype", "<html", "<head", "<body", "<script", "<?xml", "</"].iter().any(|tag| text.contains(tag))
}
