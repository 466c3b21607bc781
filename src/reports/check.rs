//! The first reading of a part: counts, rejected lines and index entries.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::index::entry;
use super::{Counts, Error, Index, Input, Lines, Position, Result, Unsorted, name_of};
use crate::settings::Rules;
use crate::telemetry::Progress;

const MAX_REJECTIONS: usize = 1_000;
/// A segment's bounds depend on the part alone, so two workers that write the same segment agree.
const SEGMENT_LINES: usize = 32 << 10;
const SEGMENT_BYTES: usize = 16 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rejection {
    pub line: u64,
    pub reason: String,
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.reason)
    }
}

/// What a check has found so far. After a whole segment it is enough to resume from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tally {
    #[serde(flatten)]
    pub counts: Counts,
    /// The first thousand.
    pub rejections: Vec<Rejection>,
    pub corrupt: Option<String>,
    pub segments: u32,
    pub last: Position,
}

pub struct Checker<'a> {
    input: &'a Input,
    rules: &'a Rules,
    progress: &'a Progress,
    lines: Option<Lines>,
    at_end: bool,
    pub tally: Tally,
}

impl<'a> Checker<'a> {
    pub fn new(input: &'a Input, rules: &'a Rules, progress: &'a Progress, tally: Tally) -> Self {
        Self { input, rules, progress, lines: None, at_end: false, tally }
    }

    /// The index entries of the next stretch of lines.
    pub async fn next_segment(&mut self) -> Result<Option<Vec<u8>>> {
        match self.read_segment().await {
            Err(corrupt @ Error::Corrupt(_)) => {
                self.tally.corrupt = Some(corrupt.to_string());
                Ok(None)
            }
            result => result,
        }
    }

    async fn read_segment(&mut self) -> Result<Option<Vec<u8>>> {
        let Self { rules, tally, .. } = self;
        let lines = match &mut self.lines {
            Some(lines) => lines,
            none => {
                none.insert(Lines::open(self.input, rules.max_line_bytes, tally.last, self.progress.clone()).await?)
            }
        };
        let (mut entries, mut count, mut bytes) = (Vec::new(), 0, 0);
        while count < SEGMENT_LINES && bytes < SEGMENT_BYTES && !self.at_end {
            match lines.next().await? {
                None => self.at_end = true,
                Some(line) if line.position.line == tally.last.line => {}
                Some(line) => {
                    let text = line.text.as_deref();
                    entries.extend(tally.count(line.position, text, rules).into_iter().flatten());
                    count += 1;
                    bytes += text.map_or(rules.max_line_bytes, <[u8]>::len);
                }
            }
        }
        tally.segments += u32::from(count > 0);
        Ok((count > 0).then_some(entries))
    }
}

impl Tally {
    fn count(&mut self, position: Position, text: Option<&[u8]>, rules: &Rules) -> Option<[u8; 32]> {
        self.last = position;
        self.counts.total_lines += 1;
        match name_of(text, rules) {
            Ok(name) => {
                let entry = entry(&name?, position.line, text?);
                self.counts.files_created += 1;
                Some(entry)
            }
            Err(reason) => {
                self.counts.lines_failed += 1;
                if self.rejections.len() < MAX_REJECTIONS {
                    self.rejections.push(Rejection { line: position.line, reason });
                }
                None
            }
        }
    }
}

/// Checks parts one after another, and stores nothing.
pub async fn check_all(inputs: &[Input], rules: &Rules, progress: &Progress) -> Result<(Vec<Tally>, Index)> {
    let (mut tallies, mut entries, mut lines_before) = (Vec::new(), Unsorted::default(), 0);
    for input in inputs {
        let mut checker = Checker::new(input, rules, progress, Tally::default());
        while let Some(segment) = checker.next_segment().await? {
            entries.add(lines_before, &segment);
        }
        lines_before += checker.tally.counts.total_lines;
        tallies.push(checker.tally);
    }
    Ok((tallies, entries.sort()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reports::{gzipped, input_of};

    /// The tally after each segment, with the segment.
    async fn segments(input: &Input, from: Tally) -> Vec<(Tally, Vec<u8>)> {
        let (rules, progress, mut all) = (Rules::default(), Progress::default(), Vec::new());
        let mut checker = Checker::new(input, &rules, &progress, from);
        while let Some(segment) = checker.next_segment().await.unwrap() {
            all.push((checker.tally.clone(), segment));
        }
        all
    }

    #[tokio::test]
    async fn a_resumed_check_ends_like_an_unbroken_one() {
        let text: String = (0..12_000).map(|n| format!("{{\"PackageId\":{n}}}\r\n\r\nnonsense\r\n")).collect();
        for input in [input_of(gzipped(text.as_bytes()), true).await, input_of(text, false).await] {
            let whole = segments(&input, Tally::default()).await;
            let [(halfway, _), (end, _)] = &whole[..] else { panic!("{} segments", whole.len()) };
            assert_eq!(end.counts, Counts { total_lines: 36_000, files_created: 12_000, lines_failed: 12_000 });
            assert_eq!((end.rejections.len(), end.rejections[1].line), (1_000, 6));
            assert!(segments(&input, halfway.clone()).await == whole[1..]);
            assert!(segments(&input, end.clone()).await.is_empty());
        }
    }

    #[tokio::test]
    async fn the_last_line_of_a_name_wins_across_parts() {
        let first = input_of("{\"PackageId\":\"a\"}\n{\"PackageId\":\"b\"}\n{\"PackageId\":\"A\"}\n", false).await;
        let second = input_of("\n{\"PackageId\":\"B\"}", false).await;
        let (_, index) = check_all(&[first, second], &Rules::default(), &Progress::default()).await.unwrap();
        assert_eq!(index.losers().iter().collect::<Vec<_>>(), [1, 2]);
        assert_eq!(index.find("recentpopularitydetail_b.json").unwrap().line, 5);
        assert!(index.find("recentpopularitydetail_c.json").is_none());
    }
}
