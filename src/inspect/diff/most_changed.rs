//! The members that have changed in the most rows, as the sample shows.

use serde::Serialize;

use crate::mapping::{Changes, MemberChanges};

const SHOWN: usize = 8;

#[derive(Serialize)]
pub struct ChangedMember {
    pub name: String,
    /// This is a share of the sampled rows that both generations have.
    percent: f64,
    pub example: Example,
}

#[derive(Serialize)]
pub struct Example {
    pub name: String,
    pub before: String,
    pub after: String,
}

impl ChangedMember {
    pub fn share(&self) -> String {
        format!("{:.1}% of the rows", self.percent)
    }
}

pub fn most_changed(changes: Changes) -> Vec<ChangedMember> {
    let of_member = |(member, changes): (String, MemberChanges)| {
        let ((name, [before, after]), percent) =
            (changes.example?, changes.changed as f64 * 100.0 / changes.sampled_rows as f64);
        Some(ChangedMember { name: member, percent, example: Example { name, before, after } })
    };
    let mut members = Vec::from_iter(changes.members.into_iter().filter_map(of_member));
    members.sort_by(|a, b| b.percent.total_cmp(&a.percent));
    members.truncate(SHOWN);
    members
}
