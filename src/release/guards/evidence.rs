//! What a generation would do to the site, as far as a guard asks.

use serde::{Deserialize, Serialize};

use crate::storage::ETag;

/// A candidate beside the published generation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    pub published: u64,
    pub reports: u64,
    /// The published reports that it changes or drops. They are counted only if a guard asks.
    pub changed: u64,
    /// The accepted rows of both, if lists hold them, so that the number of reports says little.
    #[serde(default)]
    pub rows: Option<(u64, u64)>,
}

/// A number of files, with the names of the first few.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Files {
    pub count: u64,
    pub names: Vec<String>,
}

/// A candidate beside what is in the destination.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Impact {
    /// The job's reports that are there.
    pub own: u64,
    /// Those of them that no row gives any more.
    pub stale: Files,
    /// The stale ones that a generation has left there while `Prune` was off.
    pub left_behind: Files,
    /// Someone else's files that a report would replace, with the version of the first.
    pub in_the_way: Files,
    pub first_in_the_way: ETag,
    /// Someone else's files that only fit the template.
    pub others: Files,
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

impl Impact {
    pub fn add_in_the_way(&mut self, name: &str, etag: &ETag) {
        if self.in_the_way.count == 0 {
            self.first_in_the_way = etag.clone();
        }
        self.in_the_way.add(name);
    }
}

impl Comparison {
    /// What it has lost the greater share of, with the numbers before and after.
    pub fn shrinkage(self) -> (&'static str, u64, u64) {
        match self.rows {
            Some((before, after)) if percent_lost(before, after) > percent_lost(self.published, self.reports) => {
                ("row", before, after)
            }
            _ => ("report", self.published, self.reports),
        }
    }

    pub fn shrink_percent(self) -> f64 {
        let (_, before, after) = self.shrinkage();
        percent_lost(before, after)
    }

    pub fn changed_percent(self) -> f64 {
        percent(self.changed, self.published)
    }
}

pub fn percent(some: u64, all: u64) -> f64 {
    some as f64 * 100.0 / all.max(1) as f64
}

fn percent_lost(before: u64, after: u64) -> f64 {
    percent(before.saturating_sub(after), before)
}
