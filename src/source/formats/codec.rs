//! The compressions that a part's name can state.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Codec {
    Gzip,
    Zstd,
    Bzip2,
    /// Hadoop's `.deflate` is zlib.
    Deflate,
    Snappy,
    Lz4,
}

impl Codec {
    pub fn of_ending(ending: &str) -> Option<Self> {
        match ending {
            "gz" | "gzip" => Some(Self::Gzip),
            "zst" | "zstd" => Some(Self::Zstd),
            "bz2" => Some(Self::Bzip2),
            "deflate" => Some(Self::Deflate),
            "snappy" => Some(Self::Snappy),
            "lz4" => Some(Self::Lz4),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Zstd => "zstd",
            Self::Bzip2 => "bzip2",
            Self::Deflate => "zlib",
            Self::Snappy => "Hadoop Snappy",
            Self::Lz4 => "Hadoop LZ4",
        }
    }
}
