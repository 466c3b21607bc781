//! What a store can do. The rest of the program asks this, and never which kind of store it has.

use std::num::NonZeroU32;

use super::names::NameRules;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Capabilities {
    pub fence: FenceKind,
    pub names: NameRules,
    /// Whether a listing can give each blob's MD5.
    pub lists_hashes: bool,
    /// Whether blobs keep the headers that they are written with, and a listing gives them.
    pub lists_headers: bool,
    /// Whether a reader can see a blob that another program is still writing.
    pub shows_unfinished_blobs: bool,
    /// Whether blobs are dated by this machine's clock, or by one that we cannot ask.
    pub has_no_clock: bool,
    /// Whether a large copy is over within seconds.
    pub copies_quickly: bool,
    /// The rate that leaves room for the site's readers, if the store has a limit.
    pub safe_writes_per_second: Option<NonZeroU32>,
}

/// How a store keeps the late write of a worker that lost its claim from replacing a newer report.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FenceKind {
    /// The service refuses to replace a blob that was written after the claim expired.
    UnmodifiedSince,
    /// Each write is renamed out of a temporary folder, which a successor first sweeps away.
    Sweep,
}

impl FenceKind {
    /// Whether a late write can still create a blob that is missing.
    pub fn lets_late_writes_create(self) -> bool {
        self == Self::UnmodifiedSince
    }
}

impl Capabilities {
    pub const OF_FOLDER: Self = Self {
        fence: FenceKind::Sweep,
        names: NameRules::Files,
        lists_hashes: true,
        lists_headers: false,
        shows_unfinished_blobs: true,
        has_no_clock: true,
        copies_quickly: true,
        safe_writes_per_second: None,
    };

    /// `prefix` is the folder's path in its container.
    pub fn of_blobs(prefix: &str) -> Self {
        Self {
            fence: FenceKind::UnmodifiedSince,
            names: NameRules::Blobs { path_chars: prefix.chars().count(), path_segments: prefix.matches('/').count() },
            lists_hashes: true,
            lists_headers: true,
            shows_unfinished_blobs: false,
            has_no_clock: false,
            copies_quickly: false,
            safe_writes_per_second: NonZeroU32::new(15_000),
        }
    }
}
