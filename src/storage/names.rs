//! Which names a store can hold.

use serde::{Deserialize, Serialize};

use super::STATE_FOLDER;
use super::folder::is_file_name;

const MAX_CHARS: usize = 1_024;
const MAX_SEGMENTS: usize = 254;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum NameRules {
    Files,
    /// The folder's own path takes up so much of each name.
    Blobs {
        path_chars: usize,
        path_segments: usize,
    },
    /// In a bucket, whose limit counts bytes.
    Keys {
        path_bytes: usize,
    },
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum UnfitName {
    #[error("holds a backslash or a control character")]
    OddCharacter,
    #[error("has an empty, `.` or `..` segment")]
    OddSegment,
    #[error("is longer or deeper than a blob's may be")]
    TooLong,
    #[error("is one that a local folder cannot hold, or keeps for itself")]
    NotForAFolder,
    #[error("has a segment that ends in a dot, or a character that blob storage refuses")]
    NotForABlob,
}

impl NameRules {
    /// Whether the store would hold a blob of this name, inside itself and under that very name.
    pub fn check(self, name: &str) -> Result<(), UnfitName> {
        let (path_chars, path_segments) = match self {
            Self::Files => (0, 0),
            Self::Keys { path_bytes } => (path_bytes, 0),
            Self::Blobs { path_chars, path_segments } => (path_chars, path_segments),
        };
        let (mut segments, mut has_odd_segment, mut has_unfit_segment) = (0, false, false);
        for segment in name.split('/') {
            segments += 1;
            has_odd_segment |= matches!(segment, "" | "." | "..");
            has_unfit_segment |= match self {
                Self::Files => !is_file_name(segment) || (segments == 1 && segment == STATE_FOLDER),
                Self::Blobs { .. } => segment.ends_with('.'),
                Self::Keys { .. } => false,
            };
        }
        // Nearly all names are plain ASCII, and need not be decoded.
        let is_plain_ascii = name.bytes().fold(true, |all, byte| all & matches!(byte, b' '..=b'~') & (byte != b'\\'));
        let chars = if is_plain_ascii || matches!(self, Self::Keys { .. }) { name.len() } else { name.chars().count() };
        match self {
            _ if !is_plain_ascii && name.contains(|c: char| c == '\\' || c.is_control()) => {
                Err(UnfitName::OddCharacter)
            }
            _ if has_odd_segment => Err(UnfitName::OddSegment),
            _ if path_chars + chars > MAX_CHARS || path_segments + segments > MAX_SEGMENTS => Err(UnfitName::TooLong),
            Self::Files if has_unfit_segment => Err(UnfitName::NotForAFolder),
            Self::Blobs { .. } if has_unfit_segment || (!is_plain_ascii && name.contains(is_refused_in_blobs)) => {
                Err(UnfitName::NotForABlob)
            }
            Self::Files | Self::Blobs { .. } | Self::Keys { .. } => Ok(()),
        }
    }

    /// Whether `a` and `a/b` may be able to stand side by side.
    pub fn may_allow_a_file_as_a_folder(self) -> bool {
        self != Self::Files
    }
}

/// Private-use characters, specials and non-characters.
fn is_refused_in_blobs(c: char) -> bool {
    matches!(c, '\u{E000}'..='\u{F8FF}' | '\u{FDD0}'..='\u{FDEF}' | '\u{FFF0}'..='\u{FFFF}')
        || u32::from(c) & 0xFFFE == 0xFFFE
}
