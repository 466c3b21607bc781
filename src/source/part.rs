//! One file of the upstream job's output, where it lies, and what tells one set of them from another.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::formats::codec::Codec;
use super::formats::format::Format;
use crate::storage::{Blob, ETag, Pinned, Storage};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Part {
    /// Its path within the generation's folder.
    pub name: String,
    pub etag: ETag,
    pub size: u64,
    /// It is stored with `Content-Encoding: gzip`, or named so.
    pub gzip: bool,
    /// The values that the `name=value` folders above it add to its rows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub partition: Vec<(String, Value)>,
}

impl Part {
    /// A file that the user names is read as JSON, unless its name says otherwise.
    pub fn format(&self) -> Format {
        match Format::of_named(&self.name).unwrap_or(Format::Json(None)) {
            Format::Json(None) if self.gzip => Format::Json(Some(Codec::Gzip)),
            Format::Csv(None) if self.gzip => Format::Csv(Some(Codec::Gzip)),
            Format::Tsv(None) if self.gzip => Format::Tsv(Some(Codec::Gzip)),
            format => format,
        }
    }

    /// Whether only its header says that it is compressed, which a copy must then say too.
    pub fn is_gzip_encoded(&self) -> bool {
        self.gzip && Format::of(&self.name).and_then(Format::codec) != Some(Codec::Gzip)
    }
}

impl From<&Blob> for Part {
    fn from(blob: &Blob) -> Self {
        let gzip = blob.gzip_encoded || Format::of(&blob.name).and_then(Format::codec) == Some(Codec::Gzip);
        Self { name: blob.name.clone(), etag: blob.version.etag.clone(), size: blob.size, gzip, ..Self::default() }
    }
}

/// The folder that parts' names start from.
#[derive(Clone)]
pub struct PartFolder {
    pub storage: Storage,
    pub prefix: String,
}

impl PartFolder {
    pub fn name_of(&self, part: &Part) -> String {
        format!("{}{}", self.prefix, part.name)
    }

    pub fn pin(&self, part: &Part) -> Pinned {
        self.storage.pin(&self.name_of(part), &part.etag, part.size)
    }
}

/// Data with the same fingerprint is the same data.
///
/// It is a hash of the parts' names and plain ETags. Any stamps and any dated folder are in further hashes, each
/// after a hyphen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint(String);

impl Fingerprint {
    pub fn of(parts: &[Part]) -> Self {
        let plain_etags = Vec::from_iter(parts.iter().map(|part| part.etag.without_stamp()));
        let plain = Self(hash(parts.iter().zip(&plain_etags).flat_map(|(part, etag)| [&part.name, etag.as_str()])));
        if parts.iter().map(|part| &part.etag).eq(&plain_etags) {
            return plain;
        }
        plain.with(parts.iter().map(|part| part.etag.as_str()))
    }

    /// For data that a `*` has found in `folder`.
    pub(super) fn in_folder(self, folder: &str) -> Self {
        if folder.is_empty() { self } else { self.with([folder]) }
    }

    fn with<'a>(self, texts: impl IntoIterator<Item = &'a str>) -> Self {
        Self(format!("{}-{}", self.0, hash(texts)))
    }

    /// The fingerprint without its stamps and its dated folder.
    pub fn without_stamps(&self) -> Self {
        Self(self.0.split('-').next().unwrap_or_default().to_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

pub(super) fn hash<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    let mut hash = Sha256::new();
    texts.into_iter().flat_map(|text| [text, "\0"]).for_each(|text| hash.update(text));
    hex::encode(&hash.finalize()[..16])
}
