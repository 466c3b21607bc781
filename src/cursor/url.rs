//! Another job's cursor, by its URL.

use async_trait::async_trait;
use url::Url;

use super::{Error, HttpReadCursor, ReadCursor, Timestamp, document};
use crate::storage::{self, Access, BucketFolder, Connector, Location, Storage};

#[derive(Clone, Debug)]
pub enum CursorUrl {
    Web(Url),
    /// A folder of a bucket, and the cursor's name in it.
    Stored(Location, String),
}

/// Unlike a job's own cursor, it must exist.
#[derive(Debug)]
pub enum UpstreamCursor {
    Web(HttpReadCursor),
    Stored(Storage, String),
}

impl CursorUrl {
    /// No error repeats any of the text.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        if let Some(folder) = BucketFolder::parse(text) {
            let (folder, name) = Location::Bucket(folder?).split_last().ok_or("names a bucket, and no cursor in it")?;
            return Ok(Self::Stored(folder, name));
        }
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Self::Web).ok_or("holds something that is not an http, https or s3 URL")
    }

    pub fn open(&self, connector: &Connector) -> storage::Result<UpstreamCursor> {
        Ok(match self {
            Self::Web(url) => UpstreamCursor::Web(HttpReadCursor::new(url.clone())),
            Self::Stored(folder, name) => {
                UpstreamCursor::Stored(Storage::open(folder, Access::Private, connector)?, name.clone())
            }
        })
    }
}

/// It shows no secret.
impl std::fmt::Display for CursorUrl {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Web(url) => f.write_str(&crate::text::redacted(url)),
            Self::Stored(folder, name) => write!(f, "{folder}{name}"),
        }
    }
}

#[async_trait]
impl ReadCursor for UpstreamCursor {
    type Value = Timestamp;

    async fn load(&self) -> Result<Timestamp, Error> {
        match self {
            Self::Web(cursor) => cursor.load().await,
            Self::Stored(storage, name) => {
                let blob = storage.stat(name).await?;
                let address = storage.address(name);
                if blob.size > document::MAX_BYTES as u64 {
                    return Err(Error::Invalid { address, problem: "it is far too large".into() });
                }
                document::decode(&storage.get(name).await?.body, &address)
            }
        }
    }
}
