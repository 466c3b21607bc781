//! What a store can do. The rest of the program asks this, and never which kind of store it has.

use std::num::NonZeroU32;

use chrono::TimeDelta;

use super::names::NameRules;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Capabilities {
    pub fence: FenceKind,
    pub names: NameRules,
    /// Whether a listing can give each blob's MD5 for certain.
    pub lists_hashes: bool,
    /// Whether it has to read each blob for that.
    pub reads_to_hash: bool,
    /// Whether blobs keep the headers that they are written with.
    pub keeps_headers: bool,
    /// Whether a listing gives those headers.
    pub lists_headers: bool,
    /// Whether two writes of the same bytes get the same ETag.
    pub etags_follow_content: bool,
    /// Whether a delete can be limited to one version of a blob.
    pub deletes_conditionally: bool,
    /// Whether many makers' stores answer in this way, of which some ignore conditions.
    pub needs_trial: bool,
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
    /// Each request is signed to expire with the claim. The store looks at that when the request's head arrives.
    Expiry,
}

impl FenceKind {
    /// For how long after a claim's expiry a write that came in time may still be taking effect.
    pub fn longest_stall(self) -> TimeDelta {
        // S3 drops a request whose body has been idle for about 20 seconds.
        TimeDelta::seconds(if self == Self::Expiry { 30 } else { 0 })
    }

    /// Whether a write is refused for the time at which it arrives, whatever blob it meets.
    pub fn goes_by_the_clock(self) -> bool {
        self != Self::UnmodifiedSince
    }

    /// Whether a late write can still create a blob that is missing.
    pub fn lets_late_writes_create(self) -> bool {
        self != Self::Sweep
    }
}

impl Capabilities {
    pub const OF_FOLDER: Self = Self {
        fence: FenceKind::Sweep,
        names: NameRules::Files,
        lists_hashes: true,
        reads_to_hash: true,
        keeps_headers: false,
        lists_headers: false,
        etags_follow_content: false,
        deletes_conditionally: true,
        needs_trial: false,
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
            reads_to_hash: false,
            keeps_headers: true,
            lists_headers: true,
            etags_follow_content: false,
            deletes_conditionally: true,
            needs_trial: false,
            shows_unfinished_blobs: false,
            has_no_clock: false,
            copies_quickly: false,
            safe_writes_per_second: NonZeroU32::new(15_000),
        }
    }

    /// What S3, R2 and their like have in common. `prefix` is the folder's path in its bucket.
    pub fn of_bucket(prefix: &str) -> Self {
        Self {
            fence: FenceKind::Expiry,
            names: NameRules::Keys { path_bytes: prefix.len() },
            lists_hashes: false,
            reads_to_hash: false,
            keeps_headers: true,
            lists_headers: false,
            etags_follow_content: true,
            deletes_conditionally: false,
            needs_trial: true,
            shows_unfinished_blobs: false,
            has_no_clock: false,
            copies_quickly: false,
            safe_writes_per_second: NonZeroU32::new(3_000),
        }
    }
}
