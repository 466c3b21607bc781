//! What a snapshot would do to the files in a destination. Deployment measures it, and the guards ask for it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::storage::ETag;
use crate::text::counted;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Impact {
    /// The job's reports that are there.
    pub own: u64,
    /// The job's reports that no row gives any more.
    pub stale: Files,
    /// The stale reports that a generation has left there while `Prune` was off.
    pub left_behind: Files,
    /// Someone else's files that a report would replace, with the version of the first.
    pub in_the_way: Files,
    pub first_in_the_way: ETag,
    /// Someone else's files that only fit the template.
    pub others: Files,
}

/// A number of files, with the names of the first few.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Files {
    pub count: u64,
    pub names: Vec<String>,
}

impl Impact {
    pub fn add_in_the_way(&mut self, name: &str, etag: &ETag) {
        if self.in_the_way.count == 0 {
            self.first_in_the_way = etag.clone();
        }
        self.in_the_way.add(name);
    }
}

impl Files {
    const NAMED: usize = 5;

    pub fn add(&mut self, name: &str) {
        self.count += 1;
        if self.names.len() < Self::NAMED {
            self.names.push(name.to_owned());
        }
    }
}

impl fmt::Display for Files {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let more = if self.count > self.names.len() as u64 { ", ..." } else { "" };
        write!(f, "{} ({}{more})", counted(self.count, "file"), self.names.join(", "))
    }
}
