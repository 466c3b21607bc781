//! Counts of lines, and the verdict on them.

use std::fmt;

use indicatif::HumanCount;
use serde::{Deserialize, Serialize};

use super::Tally;
use crate::settings::Rules;
use crate::text::counted;

/// So few rejected lines are borne whatever their share.
const ALWAYS_BORNE: u64 = 100;

/// Named as the original's metadata is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Counts {
    /// Blank ones too.
    pub total_lines: u64,
    /// The accepted lines, duplicates included.
    pub files_created: u64,
    pub lines_failed: u64,
}

impl std::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |a, b| Self {
            total_lines: a.total_lines.saturating_add(b.total_lines),
            files_created: a.files_created.saturating_add(b.files_created),
            lines_failed: a.lines_failed.saturating_add(b.lines_failed),
        })
    }
}

/// The counts of a whole generation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    pub parts: u64,
    #[serde(flatten)]
    pub counts: Counts,
    /// Accepted lines that lost to a later line with the same name.
    pub duplicates: u64,
}

impl Totals {
    /// Without the duplicates, which only the index knows.
    pub fn of(tallies: &[Tally]) -> Self {
        Self { parts: tallies.len() as u64, counts: tallies.iter().map(|it| it.counts).sum(), duplicates: 0 }
    }

    pub fn reports(&self) -> u64 {
        self.counts.files_created.saturating_sub(self.duplicates)
    }

    /// Tells the operator of what is odd but no reason to stop.
    pub fn warn_of_oddities<'a>(&self, names: impl Iterator<Item = &'a str>, tallies: &[Tally]) {
        let Counts { files_created, lines_failed, .. } = self.counts;
        if lines_failed > 0 {
            tracing::warn!("{} rejected{}", counted(lines_failed, "line"), example(names, tallies));
        } else if files_created == 0 {
            tracing::warn!("the data has no lines, so there is nothing to publish");
        }
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (reports, lines) = (counted(self.reports(), "report"), counted(self.counts.total_lines, "line"));
        let (rejected, duplicates) = (HumanCount(self.counts.lines_failed), counted(self.duplicates, "duplicate"));
        write!(f, "{reports} from {lines} in {} ({rejected} rejected, {duplicates})", counted(self.parts, "part"))
    }
}

/// Why nothing of these parts may be published, if that is so, and the way out.
pub fn why_bad<'a>(mut names: impl Iterator<Item = &'a str>, tallies: &[Tally], rules: &Rules) -> Option<String> {
    let Counts { total_lines, files_created: accepted, lines_failed: rejected } = Totals::of(tallies).counts;
    let too_many = rejected as f64 * 100.0 > (accepted + rejected) as f64 * rules.max_rejected_percent;
    let why = if let Some((part, flaw)) = tallies.iter().enumerate().find_map(|(n, it)| Some((n, it.corrupt.as_ref()?)))
    {
        format!("{} {flaw}; have upstream write it again", names.nth(part).unwrap_or_default())
    } else if total_lines > u32::MAX.into() {
        format!("the data has more than the limit of {}", counted(u32::MAX.into(), "line"))
    } else if accepted == 0 && rejected > 0 {
        format!("no line was accepted{}; mend the data, or check KeyField", example(names, tallies))
    } else if rejected > ALWAYS_BORNE && too_many {
        format!(
            "{} of {} were rejected{}; mend the data, or raise MaxRejectedPercent from {}",
            HumanCount(rejected),
            counted(accepted + rejected, "line"),
            example(names, tallies),
            rules.max_rejected_percent
        )
    } else {
        return None;
    };
    Some(format!("nothing was published, because {why}"))
}

/// The first rejected line of the part that has the most.
fn example<'a>(mut names: impl Iterator<Item = &'a str>, tallies: &[Tally]) -> String {
    let worst = tallies.iter().enumerate().rev().max_by_key(|(_, tally)| tally.counts.lines_failed);
    let shown = worst.and_then(|(part, tally)| Some(format!(" ({}, {})", names.nth(part)?, tally.rejections.first()?)));
    shown.unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_is_bad_past_both_limits_or_with_nothing_accepted() {
        for (accepted, rejected, bad) in
            [(0, 0, false), (0, 1, true), (1, 100, false), (1, 101, true), (19_800, 200, false), (19_799, 200, true)]
        {
            // Blank lines do not dilute the share.
            let counts = Counts { total_lines: 1_000_000, files_created: accepted, lines_failed: rejected };
            let verdict = why_bad(["a"].into_iter(), &[Tally { counts, ..Tally::default() }], &Rules::default());
            assert_eq!(verdict.is_some(), bad, "{counts:?}");
        }
    }
}
