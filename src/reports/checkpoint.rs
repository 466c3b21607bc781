//! How far the publishing of a part has come.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Position;

/// Every line up to `last` is dealt with, but for those listed. So one hung write holds nothing back.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    last: Position,
    unanswered: BTreeSet<Position>,
}

impl Checkpoint {
    pub fn resume_at(&self) -> Position {
        *self.unanswered.first().unwrap_or(&self.last)
    }

    pub fn lines_done(&self) -> u64 {
        self.last.line.saturating_sub(self.unanswered.len() as u64)
    }

    /// Notes that work on a line begins. False if it is done already.
    pub(super) fn begin(&mut self, position: Position) -> bool {
        if position.line <= self.last.line {
            return self.unanswered.contains(&position);
        }
        self.last = position;
        self.unanswered.insert(position)
    }

    pub(super) fn end(&mut self, position: Position) {
        self.unanswered.remove(&position);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(line: u64) -> Position {
        Position { line, offset: Some(line * 10) }
    }

    #[test]
    fn only_unanswered_and_unread_lines_are_begun_again() {
        let mut checkpoint = Checkpoint::default();
        assert!((1..=5).all(|line| checkpoint.begin(at(line))));
        [1, 3, 5].into_iter().for_each(|line| checkpoint.end(at(line)));

        assert_eq!((checkpoint.resume_at(), checkpoint.lines_done()), (at(2), 3));
        assert_eq!((2..=6).filter(|line| checkpoint.begin(at(*line))).collect::<Vec<_>>(), [2, 4, 6]);
    }
}
