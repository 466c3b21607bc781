//! What stands for a report's name where all names are held at once.

use std::borrow::Cow;

use sha2::{Digest, Sha256};

/// The start of a name's SHA-256.
pub type NameHash = [u8; 12];

pub fn hash_of(name: &str) -> NameHash {
    let mut hash = NameHash::default();
    hash.copy_from_slice(&Sha256::digest(name)[..size_of::<NameHash>()]);
    hash
}

/// Whether the destination tells names apart by letter case.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum LetterCase {
    #[default]
    Matters,
    Ignored,
}

impl LetterCase {
    pub fn fold(self, name: &str) -> Cow<'_, str> {
        match self {
            Self::Matters => name.into(),
            Self::Ignored => name.to_lowercase().into(),
        }
    }

    /// The same for all spellings of one file's name.
    pub fn hash_of(self, name: &str) -> NameHash {
        hash_of(&self.fold(name))
    }
}
