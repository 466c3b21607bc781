//! As much of a diff as fits one screen. The status page shows the same.

use std::collections::{HashMap, HashSet};
use std::fmt;

use indicatif::HumanCount;

use super::members::MemberDiff;
use super::most_changed::Example;
use super::{Diff, ReportDiff};
use crate::json::{items_of, members_of};
use crate::text::{counted, printable, shortened};

const SHOWN_MEMBERS: usize = 8;
const SHOWN_LINES: usize = 5;
/// A value that lies deeper is compared whole.
const MOST_LEVELS: usize = 6;

impl Diff {
    pub fn heading(&self) -> String {
        let to = format!("Generation {}{}", self.to, if self.is_held { " (held)" } else { "" });
        let from = self.from.map_or_else(|| "nothing".into(), |from| format!("generation {from}"));
        let [added, changed, removed] = [self.added, self.changed, self.removed].map(HumanCount);
        format!("{to} beside {from}: {added} added, {changed} changed, {removed} removed")
    }

    /// The members that changed most, and the number of the others that changed.
    pub fn shown_members(&self) -> (&[MemberDiff], usize) {
        let changed = self.fields.iter().filter(|it| it.change() > 0.0).count();
        (&self.fields[..changed.min(SHOWN_MEMBERS)], changed.saturating_sub(SHOWN_MEMBERS))
    }

    /// One for each member that differs.
    pub fn lines_of(&self, report: &ReportDiff) -> Vec<String> {
        let (before, after) = match (&report.before, &report.after) {
            (Some(before), Some(after)) => (leaves(before.get()), leaves(after.get())),
            (None, body) | (body, None) => {
                let verb = if report.before.is_none() { "added" } else { "removed" };
                return Vec::from_iter(body.iter().map(|body| format!("{verb}: {}", shortened(body.get()))));
            }
        };
        let [was, now] =
            [&before, &after].map(|leaves| HashMap::<_, _>::from_iter(leaves.iter().map(|(path, json)| (path, *json))));
        let (mut seen, shown) =
            (HashSet::new(), |json: Option<&&str>| json.map_or_else(|| "absent".into(), |it| shortened(it)));
        let differing = before
            .iter()
            .chain(&after)
            .map(|(path, _)| path)
            .filter(|path| was.get(path) != now.get(path) && seen.insert(*path));
        let mut lines = Vec::from_iter(
            differing.map(|path| format!("{}: {} -> {}", shortened(path), shown(was.get(path)), shown(now.get(path)))),
        );
        if lines.len() > SHOWN_LINES && !self.is_of_one_report {
            let more = lines.split_off(SHOWN_LINES - 1).len();
            lines.push(format!("and {more} more"));
        }
        if lines.is_empty() { vec!["no public member differs".into()] } else { lines }
    }
}

/// Each value that has nothing in it, by a path such as `items[0].sku`.
fn leaves(json: &str) -> Vec<(String, &str)> {
    fn add<'a>(path: String, json: &'a str, level: usize, all: &mut Vec<(String, &'a str)>) {
        let dot = if path.is_empty() { "" } else { "." };
        let inner: Vec<_> = match members_of(json) {
            _ if level == MOST_LEVELS => Vec::new(),
            Some(members) => members.into_iter().map(|(name, json)| (format!("{path}{dot}{name}"), json)).collect(),
            None => items_of(json).enumerate().map(|(at, json)| (format!("{path}[{at}]"), json)).collect(),
        };
        if inner.is_empty() && !path.is_empty() {
            all.push((path, json));
        }
        inner.into_iter().for_each(|(path, json)| add(path, json, level + 1, all));
    }
    let mut all = Vec::new();
    add(String::new(), json, 0, &mut all);
    all
}

impl fmt::Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.", self.heading())?;
        if !self.most_changed.is_empty() {
            f.write_str("\n\nMembers that changed in the most rows:")?;
        }
        for member in &self.most_changed {
            let Example { name, before, after } = &member.example;
            let line = format!("{}: {}, as in {name}: {before} -> {after}", shortened(&member.name), member.share());
            write!(f, "\n  {}", printable(&line))?;
        }
        let (members, more) = if self.is_of_one_report { (&[][..], 0) } else { self.shown_members() };
        if !members.is_empty() {
            f.write_str("\n\nFigures that changed most:")?;
        }
        for member in members {
            let [before, after] = member.cells();
            write!(f, "\n  {}: {before} -> {after}", printable(&shortened(&member.name)))?;
        }
        if more > 0 {
            write!(f, "\n  and {}; --json lists all", counted(more as u64, "more member"))?;
        }
        for (at, report) in self.samples.iter().enumerate() {
            write!(f, "{}\n{}", if at == 0 { "\n" } else { "" }, printable(&report.name))?;
            self.lines_of(report).iter().try_for_each(|line| write!(f, "\n  {}", printable(line)))?;
        }
        if self.samples.is_empty() && (self.changed > 0 || self.is_of_one_report) {
            f.write_str(
                "\n\nNo report is shown: they are long, or the earlier generation is not kept (KeepGenerations).",
            )?;
        }
        if self.is_held {
            write!(f, "\n\nIf this is right, run `approve {}`.", self.to)?;
        }
        Ok(())
    }
}
