//! What a snapshot would do to the files in a destination. Deployment measures it, and the guards ask for it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::mapping::Shaping;
use crate::storage::ETag;
use crate::text::counted;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Impact {
    /// The job's reports that are there.
    pub own: u64,
    /// The job's reports that no row gives any more.
    pub stale: Files,
    /// The first of those, by the number of the endpoint that could give them. Those of none have the next number.
    #[serde(default)]
    pub stale_by_endpoint: BTreeMap<usize, u64>,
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
    /// Finding a name's endpoint is slow, and only small numbers need to be exact.
    const SORTED_NAMES: u64 = 2_500;

    pub fn add_stale(&mut self, name: &str, shaping: &Shaping) {
        self.stale.add(name);
        if self.stale.count <= Self::SORTED_NAMES {
            let endpoint = shaping.endpoints.iter().position(|it| shaping.fits(&it.name, name));
            *self.stale_by_endpoint.entry(endpoint.unwrap_or(shaping.endpoints.len())).or_default() += 1;
        }
    }

    pub fn most_stale_of_an_endpoint(&self) -> u64 {
        self.stale_by_endpoint.values().copied().max().unwrap_or(self.stale.count)
    }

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
