//! The lines of a stream of UTF-8, or of one range of a blob.

use std::ops::Range;

use futures::stream::{self, Fuse};
use futures::{StreamExt, TryStreamExt};

use super::corruption::Corruption;
use super::decode::Chunks;
use super::splitter::{Line, Splitter};
use crate::source::Result;
use crate::storage::Pinned;

/// A range's last line goes on past its end. Most end within the first of these, and the rest take more requests.
const FIRST_OVERRUN: u64 = 16 << 10;
const LATER_OVERRUN: u64 = 2 << 20;

pub struct Lines {
    chunks: Fuse<Chunks>,
    splitter: Splitter,
    /// The line being read began before the range.
    is_skipping: bool,
    /// Lines that start here or later are not wanted.
    end: u64,
    /// Past this length a line is not merely too long, and the rest is not read.
    hopeless: Option<(u64, Corruption)>,
    lacks_final_end: bool,
}

impl Lines {
    pub fn new(chunks: Chunks, max_bytes: usize) -> Self {
        Self {
            chunks: chunks.fuse(),
            splitter: Splitter::new(max_bytes, 0),
            is_skipping: false,
            end: u64::MAX,
            hopeless: None,
            lacks_final_end: false,
        }
    }

    pub fn giving_up_at(self, length: u64, corruption: Corruption) -> Self {
        Self { hopeless: Some((length, corruption)), ..self }
    }

    /// Whether the line just given was the last, and had no line end.
    pub fn lacks_final_end(&self) -> bool {
        self.lacks_final_end
    }

    /// The lines that start in `range`. Ranges that meet give each line of the blob once.
    pub fn starting_in(blob: &Pinned, range: Range<u64>, max_bytes: usize) -> Self {
        // The byte before the range tells whether a line starts with it.
        let (start, first_end) = (range.start.saturating_sub(1), range.end + FIRST_OVERRUN);
        let later = (first_end..blob.size()).step_by(LATER_OVERRUN as usize).map(|at| at..at + LATER_OVERRUN);
        let blob = blob.clone();
        let chunks = stream::iter(std::iter::once(start..first_end).chain(later)).flat_map(move |it| blob.stream(it));
        Self {
            chunks: chunks.err_into().boxed().fuse(),
            splitter: Splitter::new(max_bytes, start),
            is_skipping: range.start > 0,
            end: range.end,
            hopeless: None,
            lacks_final_end: false,
        }
    }

    /// Passes over a run of blank lines that is at hand, but for its last. Returns their number.
    pub fn skip_blank_lines(&mut self) -> u64 {
        self.splitter.skip_blank_lines()
    }

    pub async fn next(&mut self) -> Result<Option<Line>> {
        loop {
            match self.splitter.next_line() {
                Some(_) if std::mem::take(&mut self.is_skipping) => continue,
                Some(line) => return Ok((line.offset < self.end).then_some(line)),
                None => {}
            }
            let is_within_wanted_line = self.splitter.open_length() > 0 && !self.is_skipping;
            if self.splitter.offset() >= self.end && !is_within_wanted_line {
                return Ok(None);
            }
            if let Some((_, corruption)) = self.hopeless.take_if(|(length, _)| self.splitter.open_length() > *length) {
                return Err(corruption.into());
            }
            // Inflating may never have to wait, and the claim is renewed by the same task.
            tokio::task::yield_now().await;
            match self.chunks.try_next().await? {
                Some(chunk) => self.splitter.feed(chunk),
                None => {
                    self.lacks_final_end = true;
                    return Ok(self.splitter.finish().filter(|line| !self.is_skipping && line.offset < self.end));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::pinned;

    async fn read(blob: &Pinned, range: Range<u64>) -> Vec<Line> {
        let (mut lines, mut all) = (Lines::starting_in(blob, range, 4), Vec::new());
        while let Some(line) = lines.next().await.unwrap() {
            all.push(line);
        }
        all
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn ranges_of_any_size_give_each_line_once(text in "[aab\r\n]{1,30}", step in 1..12_u64) {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
            let (whole, in_ranges) = runtime.block_on(async {
                let (blob, mut in_ranges) = (pinned(text).await, Vec::new());
                for start in (0..blob.size()).step_by(step as usize) {
                    in_ranges.extend(read(&blob, start..start + step).await);
                }
                (read(&blob, 0..blob.size()).await, in_ranges)
            });
            prop_assert_eq!(whole, in_ranges);
        }
    }

    #[tokio::test]
    async fn a_line_is_read_to_its_end_however_far_past_the_range() {
        let blob = pinned(format!("a\n{}\nb", "x".repeat(5 << 20))).await;
        let mut lines = Lines::starting_in(&blob, 1..3, usize::MAX);
        assert_eq!(lines.next().await.unwrap().unwrap().text.unwrap().len(), 5 << 20);
        assert_eq!(lines.next().await.unwrap(), None);
    }
}
