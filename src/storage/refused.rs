//! Writes and deletes that the store turns down for that blob alone, such as one that is leased.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::storage::{self, Kind};
use crate::text::counted;

const NAMED: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RefusedBlobs {
    pub count: u64,
    /// The first few errors, each of which names its blob.
    errors: Vec<String>,
}

impl RefusedBlobs {
    /// Counts `error` if it is such a refusal, and otherwise gives it back.
    pub fn absorb(&mut self, error: storage::Error) -> storage::Result<()> {
        if error.kind() != Kind::BlobRefused {
            return Err(error);
        }
        self.add(Self { count: 1, errors: vec![error.to_string()] });
        Ok(())
    }

    pub fn add(&mut self, more: Self) {
        self.count += more.count;
        self.errors.extend(more.errors);
        self.errors.truncate(NAMED);
    }
}

impl fmt::Display for RefusedBlobs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (errors, count) = (self.errors.join("; "), counted(self.count, "report"));
        write!(f, "{errors}; {count} refused, all else is done, and the next run tries again")
    }
}
