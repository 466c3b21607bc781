//! The status for a terminal.

use std::fmt;

use chrono::{DateTime, Utc};
use indicatif::HumanCount;

use super::parts::{GenerationProgress, PartStep, ShownPhase};
use super::{Data, PastGeneration, Status};
use crate::cursor::Timestamp;
use crate::snapshot::Files;
use crate::text::{age, counted, printable};

const BAR_WIDTH: usize = 30;
const SHOWN_HISTORY: usize = 6;

impl Status {
    pub fn places(&self) -> [(&'static str, &str); 3] {
        let places = &self.locations;
        [("Source", &places.source), ("Work", &places.work), ("Destination", &places.destination)]
    }

    /// Newest first.
    pub fn recent_history(&self) -> impl Iterator<Item = &PastGeneration> {
        self.history.iter().rev().take(SHOWN_HISTORY)
    }

    /// The cursors and ages, each with its label.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let or_none = |text: Option<String>| text.unwrap_or_else(|| "none".to_owned());
        let mut facts = vec![("Cursor", or_none(self.cursor.map(|it| it.to_string())))];
        facts.extend(self.upstream_cursor.map(|back| ("Upstream cursor", back.to_string())));
        facts.push(("Source data", or_none(self.source.map(|it| it.to_string()))));
        facts.push(("Published data", or_none(self.published.map(|it| it.to_string()))));
        if self.published.is_some() && !self.history.is_empty() {
            let [reports, written, deleted] = [self.reports, self.written, self.deleted].map(HumanCount);
            facts.push(("Reports", format!("{reports}; {written} written, {deleted} deleted")));
        }
        if !self.withdrawn.is_empty() {
            let mut files = Files::default();
            self.withdrawn.iter().for_each(|name| files.add(name));
            facts.push(("Withdrawn", printable(&files.to_string())));
        }
        facts.retain(|(_, value)| self.readable || value != "none");
        facts
    }

    pub fn short_time(time: &Timestamp) -> String {
        DateTime::<Utc>::from(*time).format("%Y-%m-%d %H:%M:%S UTC").to_string()
    }
}

impl fmt::Display for ShownPhase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl fmt::Display for PartStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl fmt::Display for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} old ({})", age((self.age_hours * 3600.0) as u64), Status::short_time(&self.time))
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(readers) = &self.readers {
            writeln!(f, "{readers}. {}.", readers.waiting_in_words())?;
        }
        let reason = self.reason.as_ref().map(|reason| format!(": {}", printable(reason)));
        writeln!(f, "{}{}.", self.state, reason.unwrap_or_default())?;
        self.places().iter().try_for_each(|(label, value)| write!(f, "\n{label:16} {}", printable(value)))?;
        self.facts().iter().try_for_each(|(label, value)| write!(f, "\n{label:16} {value}"))?;
        if let Some(generation) = &self.generation {
            write!(f, "\n\n{}", generation.heading())?;
            if let Some(percent) = generation.percent() {
                write!(f, "\n[{:-<BAR_WIDTH$}] {percent}% published", "#".repeat(percent as usize * BAR_WIDTH / 100))?;
            }
        }
        self.warnings.iter().try_for_each(|warning| write!(f, "\nWarning: {}.", printable(warning)))?;
        if let Some(generation) = &self.generation {
            generation.write_parts(f)?;
        }
        if !self.history.is_empty() {
            f.write_str("\n\nHistory, newest first (`rollback --to N` restores one that is kept):")?;
        }
        self.recent_history().try_for_each(|past| {
            let [number, time, reports, outcome] = past.cells();
            write!(f, "\n{number:>5}  {time}  {reports:>11} reports  {outcome}")
        })
    }
}

impl GenerationProgress {
    pub fn heading(&self) -> String {
        let (time, parts) = (Status::short_time(&self.time), counted(self.totals.parts, "part"));
        format!("Generation {}, of {time}, in {parts}: {}", self.number, self.phase)
    }

    fn write_parts(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digest = self.digest();
        for part in &digest.in_progress {
            write!(f, "\n  {:10} {:3}%  {}", part.step, part.percent(), printable(&part.name))?;
        }
        if digest.more_in_progress > 0 {
            write!(f, "\n  and {} in progress", counted(digest.more_in_progress as u64, "more part"))?;
        }
        for (part, rejections) in &digest.with_rejections {
            let (rows, rejected) = (counted(part.counts.rows(), "row"), HumanCount(part.counts.rejected));
            write!(f, "\n  {}: {rows}, {rejected} rejected", printable(&part.name))?;
            rejections.iter().try_for_each(|rejection| write!(f, "\n    {}", printable(&rejection.to_string())))?;
        }
        match digest.more_rejections {
            0 => Ok(()),
            more => write!(f, "\n  and {} more rejected; --json lists up to 1,000 for each part", HumanCount(more)),
        }
    }
}

impl PastGeneration {
    /// Its number, its time, its reports, and what became of it.
    pub fn cells(&self) -> [String; 4] {
        let entry = &self.entry;
        let outcome = match (entry.published, entry.rollback) {
            (false, _) => "bad",
            _ if entry.undone => "undone",
            (true, false) => "published",
            (true, true) => "restored",
        };
        [
            entry.generation.map(|number| number.to_string()).unwrap_or_default(),
            Status::short_time(&entry.time),
            HumanCount(entry.totals.reports).to_string(),
            format!("{outcome}{}", if self.kept { ", kept" } else { "" }),
        ]
    }
}
