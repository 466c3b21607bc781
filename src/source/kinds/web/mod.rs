//! One file on the web, such as a sheet's export. It is known by the hash of its bytes.
//!
//! The survey has `download` fetch it into a temporary file with no name. The task that reads it uses that file if it runs
//! in the same process, and otherwise fetches it again and compares.

mod download;
#[cfg(test)]
mod tests;

use std::fmt;

use chrono::Utc;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use url::Url;

use self::download::{Download, Downloader};
use super::{Place, SourceKind};
use crate::source::discover::survey::{Signal, Survey};
use crate::source::formats::reading::Body;
use crate::source::part::{Part, hash};
use crate::source::{Error, Result};
use crate::text::redacted;

/// What lets the server answer that nothing has changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Validators {
    /// A hash of the URL that they are valid for.
    url: String,
    etag: Option<String>,
    last_modified: Option<String>,
}

/// Its query is a secret, so only its [`address`](Self::address) is ever shown.
pub struct WebFile {
    downloader: Downloader,
    /// The bytes that the last survey has found to be new.
    unread: Mutex<Option<Download>>,
}

impl fmt::Debug for WebFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.address())
    }
}

impl WebFile {
    pub fn new(url: Url) -> Self {
        Self { downloader: Downloader::new(url), unread: Mutex::default() }
    }

    pub fn address(&self) -> String {
        redacted(&self.downloader.url)
    }

    /// `known` is what an earlier survey has found. The data's time is now, since only the caller can know better.
    pub async fn survey(&self, known: Option<(&Place, &Part)>) -> Result<Survey> {
        let known = known.and_then(|(place, part)| match &place.kind {
            SourceKind::Web(validators) if validators.url == hash([self.downloader.url.as_str()]) => {
                Some((validators, part))
            }
            _ => None,
        });
        let download = self.download(known.map(|(validators, _)| validators)).await?;
        let found = download.as_ref().map(|it| (&it.validators, &it.part)).or(known);
        let (validators, part) = found.ok_or(Error::Changed)?;
        let (place, now) = (Place { folder: String::new(), kind: SourceKind::Web(validators.clone()) }, Utc::now());
        let survey = Survey { place, signal: Ok(Signal::committed(now)), ..Survey::of(vec![part.clone()], now) };
        *self.unread.lock() = download.filter(|it| known.is_none_or(|(_, part)| *part != it.part));
        Ok(survey)
    }

    pub(super) async fn body_of(&self, part: &Part) -> Result<Body> {
        let at_hand = self.unread.lock().clone().filter(|it| it.part == *part);
        let download = match at_hand {
            Some(download) => Some(download),
            None => self.download(None).await?,
        };
        download.filter(|it| it.part == *part).map(|it| Body::Temporary(it.file)).ok_or(Error::Changed)
    }

    async fn download(&self, known: Option<&Validators>) -> Result<Option<Download>> {
        self.downloader.fetch(known).await.map_err(|cause| Error::Download { address: self.address(), cause })
    }
}
