//! The model's reasons, flaws and warnings in words. Each says what was seen, and the way out.

use std::fmt;
use std::time::Duration;

use indicatif::HumanCount;

use super::commands::CommandError;
use super::guards::evidence::{Comparison, Files, percent};
use super::guards::hold_reason::HoldReason;
use super::skip_reason::{Hold, SkipReason};
use super::state::Pause;
use super::warning::{PruneDoubt, Warning};
use crate::mapping::MOST_PROFILED_MEMBERS;
use crate::snapshot::{DataError, NameClash, RejectedRow, SharedNames};
use crate::source::{Logged, MARKER, NotReady, SourceProblem};
use crate::text::{counted, did_you_mean, shell_word};

/// `source` is the source's address.
pub fn of(reason: &SkipReason, source: &str) -> String {
    match reason {
        SkipReason::NotReady(why) => of_waiting(why, source),
        SkipReason::UpstreamBehind { time, back } => {
            format!("the data is from {time}, but DependencyCursorUrls have reached only {back}")
        }
        SkipReason::PartGone { part, is_marked: false } => {
            format!(
                "{part} has gone from {source}, so upstream may be clearing it; a new part or --force starts the next run"
            )
        }
        SkipReason::PartGone { part, is_marked: true } => {
            format!("{part} has gone from {source}, so upstream is clearing it; a new {MARKER} starts the next run")
        }
        SkipReason::LatePart(part) => format!(
            "{part} is over 60 s newer than {MARKER} in {source}, so upstream may be rewriting it; \
             wait for a new {MARKER}, or run with --force"
        ),
        SkipReason::Unreadable(SourceProblem::NoPart(entry)) => {
            format!("{source} holds {entry} but no CSV, JSON or Parquet part; for dated folders, end the path with /*")
        }
        SkipReason::Unreadable(SourceProblem::Unsupported(file)) => format!(
            "{file} in {source} is data that cannot be read, and publishing without it would lose rows; \
             have upstream write CSV, JSON or Parquet, or remove it"
        ),
        SkipReason::Unreadable(SourceProblem::Mixed { csv, other }) => {
            format!(
                "{source} holds CSV ({csv}) beside another format ({other}); remove one, or point Source at one file"
            )
        }
        SkipReason::Unreadable(SourceProblem::DeadRows { kind, log }) => {
            let export = "read it with its own engine, and write the live rows to another folder as Parquet or Delta";
            let (table, advice) = match kind {
                Logged::Delta => ("a Delta table", "point Source at the folder that holds that log"),
                Logged::Hudi => ("a Hudi table", export),
                Logged::Iceberg => ("an Iceberg table", export),
                Logged::StreamingSink => ("a streaming sink of Spark's", export),
            };
            format!("{source} has files of {table} ({log}), which include deleted or uncommitted rows; {advice}")
        }
        SkipReason::Unreadable(SourceProblem::Delta { version, cause }) => {
            format!("version {version} of the _delta_log in {source} cannot be read: {cause}")
        }
        SkipReason::BeforeCursor { time, front } => format!(
            "the data in {source} is from {time}, before the cursor ({front}); \
             to publish it, run with --force or rewind with `cursor set`"
        ),
        SkipReason::Bad(flaw) => flaw.to_string(),
        SkipReason::Held(hold) => hold.to_string(),
        SkipReason::Undone(number) => format!(
            "the data in {source} is generation {number}, which a rollback has undone; `approve {number}`, --force or newer data starts the next run"
        ),
        SkipReason::Paused(Pause { since, reason }) => {
            let reason = reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
            format!("since {}{reason}; `resume` lets the job go on", since.format("%Y-%m-%d %H:%M:%S UTC"))
        }
        SkipReason::RollingBack(number) => {
            format!("generation {number} is being restored; any run, message or timer carries on")
        }
        SkipReason::OtherDestination { served, asked } => format!(
            "this work area serves {served}, but Destination is {asked}; \
             give that a work area of its own, or move this one over with --force"
        ),
        SkipReason::EarlierName { found, published } => format!(
            "the newest that is ready in {source} is {found}, which comes before the published {published}; \
             to publish it, run with --force"
        ),
        SkipReason::NextRunStarts => "the next run, event or timer starts on the source's data".into(),
        SkipReason::Workers(0) => "no worker is on it now; the next run, message or timer carries on".into(),
        SkipReason::Workers(count) => format!("{} under way", counted(*count, "task")),
        SkipReason::LastAttemptFailed(failure) => format!("the last attempt failed: {failure}"),
    }
}

fn of_waiting(why: &NotReady, source: &str) -> String {
    let time = |time: &Duration| humantime::format_duration(Duration::from_secs(time.as_secs()));
    match why {
        NotReady::Empty => format!("{source} holds nothing, and no {MARKER}; if upstream has run, check the path"),
        NotReady::NoFile(address) => format!("{address} does not exist; if upstream has run, check the path"),
        NotReady::NoMarker { parts, age } => format!(
            "{source} has held {} for {}, but no {MARKER}; if upstream writes none, set Settle (such as 10m)",
            counted(*parts, "part"),
            time(age)
        ),
        NotReady::NoMarkerOrPart(entry) => {
            format!(
                "{source} holds {entry}, but no part and no {MARKER}; to take the newest of its folders, end the path with /*"
            )
        }
        NotReady::Unsettled { age, settle } => {
            format!("{source} changed {} ago, and Settle is {}", time(age), time(settle))
        }
        NotReady::Uncommitted(start) => format!("{source} has no {MARKER}, and Databricks has not committed {start}"),
        NotReady::NoFolder(count) => {
            format!(
                "of {} at {source} none has a {MARKER}; if upstream writes none, set Settle",
                counted(*count, "folder")
            )
        }
    }
}

fn in_brackets(example: &Option<RejectedRow>) -> String {
    example.as_ref().map(|it| format!(" ({}, {})", it.part, it.rejection)).unwrap_or_default()
}

impl fmt::Display for DataError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = match self {
            Self::Described(words) => return f.write_str(words),
            Self::Corrupt { part, corruption } if corruption.may_be_mended_by_a_setting() => {
                format!("{part} {corruption}")
            }
            Self::Corrupt { part, corruption } => format!("{part} {corruption}; have upstream write it again"),
            Self::SharedNames(shared) => format!("Duplicates is fail, and {shared}"),
            Self::GroupTooLarge { name, limit } => {
                format!(
                    "the rows of {name} together are longer than MaxLineBytes ({limit}); raise that, give the list a Limit, or name reports by more members"
                )
            }
            Self::LimitTooHigh { name } => format!("the list {name} may be longer than 1 GiB; lower its Limit"),
            Self::NameGivenTwice(name) => {
                format!("two endpoints or lists give the name {name}; change a Name in Endpoints")
            }
            Self::NameClash(clash) => format!("{clash}; change NameTemplate or Endpoints"),
            Self::NoRoom(cause) => format!(
                "the data is too large for the free space on the work area's disk ({cause}); \
                 make room there, and the next run tries again"
            ),
            Self::TooManyLines => format!("the data has more than the limit of {}", counted(u32::MAX.into(), "line")),
            Self::NothingAccepted { example } => {
                format!(
                    "no line was accepted{}; mend the data, or check NameTemplate and KeyField",
                    in_brackets(example)
                )
            }
            Self::TooManyRejected { counts, limit_percent, example } => format!(
                "{} of {} were rejected{}; mend the data, or raise MaxRejectedPercent from {limit_percent}",
                HumanCount(counts.rejected),
                counted(counts.accepted + counts.filtered + counts.rejected, "line"),
                in_brackets(example),
            ),
        };
        write!(f, "nothing was published, because {cause}")
    }
}

fn shrink(comparison: Comparison) -> String {
    let (noun, before, after) = comparison.shrinkage();
    let (before, after) = (HumanCount(before), counted(after, noun));
    format!("the data has {after}, {:.1}% fewer than the {before} published before", comparison.shrink_percent())
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (number, causes) = (self.number, Vec::from_iter(self.objections.iter().map(HoldReason::to_string)));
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
            Self::Shrinks { limit, comparison } => write!(f, "{} (MaxShrinkPercent is {limit})", shrink(*comparison)),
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
                "it would delete {files}, left behind while Prune was off, which no rollback brings back \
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
            Self::Emptier { member, before, after, limit } => {
                write!(f, "{member} is {after:.1}% empty, up from {before:.1}% (MaxEmptyRisePercent is {limit})")
            }
            Self::MoreMembers(count) => write!(f, "the same goes for {}", counted(*count as u64, "more member")),
            Self::TooWide => write!(
                f,
                "the rows have over {} members, too many to tell whether one is new (set Fields, UnguardedFields or FieldGuard=false)",
                HumanCount(MOST_PROFILED_MEMBERS as u64)
            ),
            Self::HasUndoneData(number) => {
                write!(f, "it has the data of generation {number}, which a rollback has undone")
            }
        }
    }
}

impl fmt::Display for Files {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let more = if self.count > self.names.len() as u64 { ", ..." } else { "" };
        write!(f, "{} ({}{more})", counted(self.count, "file"), self.names.join(", "))
    }
}

impl fmt::Display for CommandError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NeverRan => f.write_str("the job has never run in this work area; check Work"),
            Self::NothingHeld => f.write_str("no generation is held, so there is nothing to approve"),
            Self::NotHeld { asked, held: None } => {
                write!(f, "generation {asked} is neither held nor undone; see `status`")
            }
            Self::NotHeld { asked, held: Some(held) } => {
                write!(f, "generation {asked} is not the one that is held; review generation {held}, and approve that")
            }
            Self::NumberNeeded(number) => write!(
                f,
                "generation {number} has taken the place of another that was held; review it, and run `approve {number}`"
            ),
            Self::NotPaused => f.write_str("the job is not paused"),
            Self::Paused => f.write_str("the job is paused; `resume` it first"),
            Self::NothingToRestore => {
                f.write_str("no earlier generation of this destination is kept, so there is nothing to restore")
            }
            Self::NotKept { asked, kept } if kept.is_empty() => {
                write!(f, "generation {asked} is not kept, nor is any other")
            }
            Self::NotKept { asked, kept } => {
                let kept = Vec::from_iter(kept.iter().map(u64::to_string)).join(", ");
                write!(f, "generation {asked} is not kept, but only {kept}; KeepGenerations says how many are")
            }
            Self::InTheWay(files) => {
                write!(f, "that would replace {files}, which the job did not write; move that away, or set Adopt=true")
            }
            Self::Hidden(members) => {
                let hidden = members.join(", ");
                write!(f, "that would publish {hidden}, which a setting has hidden since; --force overrides that")
            }
            Self::Unfinished => {
                f.write_str("a generation is half published; `run` finishes it, and `rollback` undoes it")
            }
            Self::NothingToRepairFrom => {
                f.write_str("the work area keeps no data of this destination, so there is nothing to repair from")
            }
        }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rejected { count, example } => {
                write!(f, "{} rejected{}", counted(*count, "line"), in_brackets(example))
            }
            Self::NoRows => f.write_str("the Source has no lines"),
            Self::AllFiltered => f.write_str("Where leaves out every row"),
            Self::Shrunk(comparison) => {
                write!(f, "{}; set MaxShrinkPercent to hold such data back", shrink(*comparison))
            }
            Self::Ignored { names, count } => {
                let more = count - names.len() as u64;
                let more = if more > 0 { format!(" and {more} more") } else { String::new() };
                write!(f, "the Source holds {}{more}, which is no part and is not read", names.join(", "))
            }
            Self::SharedNames(shared) => {
                write!(f, "Duplicates is last, so only the last row of each name is published: {shared}")
            }
            Self::NameClash(clash) => {
                write!(f, "under this NameTemplate {clash}, which a hierarchical namespace refuses")
            }
            Self::SiteWasGone => f.write_str("the reports had gone from the destination, and were written again"),
            Self::IgnoredBySplit { setting } => {
                write!(f, "{setting} is ignored, because one file need not hold every report")
            }
            Self::NotPruned(doubt) => write!(f, "Prune is on, but nothing is pruned, because {doubt}"),
            Self::OthersFiles(files) => {
                write!(f, "the destination has {files} that NameTemplate fits but the job did not write; see Adopt")
            }
            Self::NamesForgotten { address } => {
                write!(f, "{address} is missing or damaged, so the reports that it listed will not be pruned")
            }
            Self::NotMirrored { part } => {
                write!(
                    f,
                    "the work area has a file called {part} that is not the job's, so that part has no copy there"
                )
            }
        }
    }
}

impl fmt::Display for PruneDoubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PublishedByTheOriginal => f.write_str("NuGet's job published this data"),
            Self::UnreadableLines => f.write_str("a line could not be read, and may have been any report"),
            Self::EarlierRelease => f.write_str("an earlier release began this generation; the next one prunes"),
        }
    }
}

impl fmt::Display for SharedNames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let way_out = match self.differ_in_case {
            true => "some keys differ only in letter case, and KeyCase=preserve keeps those apart",
            false => "name reports by more members, or set Duplicates=group",
        };
        write!(
            f,
            "a later, different row has the name of {} ({}); {way_out}",
            counted(self.count, "row"),
            self.names.join(", ")
        )
    }
}

impl fmt::Display for NameClash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FileAndFolder { file, inside } => write!(f, "{file} is both a report and the folder of {inside}"),
            Self::Case(name) => {
                write!(
                    f,
                    "{name} differs from another name only in letter case, which the destination's file system ignores"
                )
            }
        }
    }
}
