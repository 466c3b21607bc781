//! The reasons for a hold in words. Each says what was seen, and the way out.

use std::fmt;

use indicatif::HumanCount;

use super::evidence::{Comparison, CutPart, percent, percent_lost};
use super::hold_reason::{HoldReason, Symptom};
use crate::mapping::MOST_PROFILED_MEMBERS;
use crate::text::{counted, did_you_mean, shell_word};

/// A generation that the guards hold, as it is told to a person.
#[derive(Clone, Debug, PartialEq)]
pub struct Held {
    pub number: u64,
    pub reasons: Vec<HoldReason>,
}

impl fmt::Display for Held {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (number, causes) = (self.number, Vec::from_iter(self.reasons.iter().map(HoldReason::to_string)));
        write!(
            f,
            "generation {number} is held, because {}; see `diff`, and if it is right run `approve {number}`",
            causes.join(", and ")
        )
    }
}

impl fmt::Display for HoldReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shrinks { limit, comparison } => write!(f, "{comparison} (MaxShrinkPercent is {limit})"),
            Self::EndpointShrinks { limit, endpoint, of_items, before, after } => write!(
                f,
                "{endpoint} has {}, {:.1}% fewer than the {} published before (MaxShrinkPercent is {limit})",
                counted(*after, if *of_items { "item" } else { "report" }),
                percent_lost(*before, *after),
                HumanCount(*before)
            ),
            Self::FewerFiltered { before, after } => write!(
                f,
                "Where leaves out {}, down from {}, and more pass (check how its members are spelled now)",
                counted(*after, "row"),
                HumanCount(*before)
            ),
            Self::CutShort(CutPart { name, before, after }) => write!(
                f,
                "{name} may be cut short: it no longer ends with a line end, and has {}, down from {}",
                counted(*after, "row"),
                HumanCount(*before)
            ),
            Self::NameShows(member) => write!(f, "the reports' names would show {member}, which Exclude hides"),
            Self::Suspect { member, symptom, example } => write!(f, "{member} {symptom}{}", as_in(example)),
            Self::Changes { limit, comparison } => write!(
                f,
                "it changes or drops {} of {}, {:.1}% (MaxChangedPercent is {limit})",
                HumanCount(comparison.changed),
                counted(comparison.published, "published report"),
                comparison.changed_percent()
            ),
            Self::Prunes { limit, stale, own } => write!(
                f,
                "it would delete {} of {}, {:.1}% (MaxPrunePercent is {limit})",
                HumanCount(*stale),
                counted(*own, "report"),
                percent(*stale, *own)
            ),
            Self::PrunesLeftBehind(files) => write!(
                f,
                "it would delete {files} whose rows went while Prune was off, and no rollback could bring those back \
                 (set Prune to true or false)"
            ),
            Self::ReplacesOthersFiles { files, .. } => write!(
                f,
                "it would replace {files}, which the job did not write \
                 (move that away, or set Adopt=true if every file that fits NameTemplate is the job's)"
            ),
            Self::SettingsTakeTurns => f.write_str(
                "it goes straight back to the settings that were just replaced (check that all workers have the same)",
            ),
            Self::LacksMember { setting, member, nearest } => {
                write!(f, "{setting:?} names {member}, which no row has{}", did_you_mean(nearest.as_deref()))
            }
            Self::WhereNeverFits { member, found, listed } => {
                write!(f, "Where compares {member} with a {listed}, but it is always a {found} (see Types)")
            }
            Self::WhereNearlyFits { member, listed } => write!(
                f,
                "Where leaves out the rows whose {member} is exactly {listed}, and would publish some that spell it \
                 otherwise (list each value and spelling)"
            ),
            Self::SortedAsText(member) => write!(
                f,
                "SortBy would sort {member} as text, though it has only numerals or dates \
                 (in Types, make it a number, a date or a string)"
            ),
            Self::NeverAnArray(member) => {
                write!(f, "`each` takes {member} for one item, as it is never an array (in Types, make it a list)")
            }
            Self::Unhides(member) => write!(f, "it would publish {member}, which Exclude has hidden until now"),
            Self::Unfilters(member) => {
                write!(f, "Where no longer names {member}, so it would publish rows that were left out")
            }
            Self::NewMember { member, exclude, filled_percent } => write!(
                f,
                "{member} is a new member, {filled_percent:.1}% filled (to hide it, add it to Exclude in \
                 the settings; `run --exclude {}` does that for one run)",
                shell_word(exclude)
            ),
            Self::NewType { member, was, now, of_items } => {
                write!(f, "{}{member} was {was} and now has the type {now}", if *of_items { "an item of " } else { "" })
            }
            Self::Emptier { member, before, after, limit, is_zero, example } => {
                let empty = if *is_zero { "zero" } else { "empty" };
                write!(
                    f,
                    "{member} is {empty} in {after:.1}% of the rows, up from {before:.1}% (MaxEmptyRisePercent is {limit}){}",
                    as_in(example)
                )
            }
            Self::MoreMembers(count) => write!(f, "the same goes for {}", counted(*count as u64, "more member")),
            Self::TooWide => write!(
                f,
                "the rows have over {} members or are nested too deeply to tell whether one is new (set Fields, UnguardedFields or FieldGuard=false)",
                HumanCount(MOST_PROFILED_MEMBERS as u64)
            ),
            Self::HasUndoneData(number) => {
                write!(f, "it has the data of generation {number}, which a rollback has undone")
            }
        }
    }
}

fn as_in(example: &Option<String>) -> String {
    example.as_ref().map(|name| format!(", as in {name}")).unwrap_or_default()
}

/// It follows the member's name.
impl fmt::Display for Symptom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let among = |rows: u64, of: u64| format!("in {} of {} compared", HumanCount(rows), counted(of, "row"));
        match *self {
            Self::Replaced { rows, of } => write!(f, "has another value {}", among(rows, of)),
            Self::Multiplied { rows, of } => write!(f, "is ten or more times what it was {}", among(rows, of)),
            Self::Divided { rows, of } => write!(f, "is a tenth or less of what it was {}", among(rows, of)),
            Self::SignTurned { rows, of } => write!(f, "has turned its sign {}", among(rows, of)),
            Self::Uniform { rows } => write!(f, "varied, and now has one value in all {}", counted(rows, "row")),
            Self::NoLongerFull { percent, is_zero } => {
                write!(
                    f,
                    "was always filled, and is now {} in {percent:.1}% of the rows",
                    if is_zero { "zero" } else { "empty" }
                )
            }
            Self::Gone { rows } => write!(f, "was in {}, and is now in none", counted(rows, "row")),
            Self::ColumnGone => f.write_str("has left the header"),
            Self::Garbled { values } => {
                write!(f, "has {} with garbled characters, and had none (check Encoding)", counted(values, "value"))
            }
        }
    }
}

/// It tells how much the data has shrunk.
impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (noun, before, after) = self.shrinkage();
        let (before, after) = (HumanCount(before), counted(after, noun));
        write!(f, "the data has {after}, {:.1}% fewer than the {before} published before", self.shrink_percent())
    }
}
