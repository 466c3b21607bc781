//! Who reads what, so that all items of one unit meet in one task.
//!
//! Units are cut into as many buckets as there are inputs, and each round has that many tasks. In round 0 a task
//! has one batch and all buckets. In each later round it has more batches and fewer buckets, and so about as many
//! bytes. In the last it has all batches and one bucket. A task reads from a bounded number of the round before,
//! so the whole costs what a merge sort does.

use std::ops::Range;

const FAN_IN: usize = 32;

#[derive(Clone, Copy)]
pub struct Shuffle {
    tasks: usize,
}

impl Shuffle {
    pub fn of(batches: usize) -> Self {
        Self { tasks: batches }
    }

    pub fn rounds(self) -> usize {
        (0..).find(|round| FAN_IN.pow(*round) >= self.tasks).unwrap_or(1) as usize + 1
    }

    /// The tasks that have the same batches as `task`, which also are those batches.
    fn team(self, round: usize, task: usize) -> Range<usize> {
        let size = FAN_IN.pow(round as u32);
        let first = task / size * size;
        first..self.tasks.min(first + size)
    }

    pub fn buckets(self, round: usize, task: usize) -> Range<usize> {
        let team = self.team(round, task);
        let start_of = |member: usize| (member - team.start) * self.tasks / team.len();
        start_of(task)..start_of(task + 1)
    }

    /// The tasks of the round before that have some of this one's rows, in the order of those rows.
    pub fn inputs(self, round: usize, task: usize) -> impl Iterator<Item = usize> {
        let wanted = self.buckets(round, task);
        self.team(round, task).filter(move |input| {
            let held = self.buckets(round - 1, *input);
            held.start < wanted.end && wanted.start < held.end
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_bucket_ends_with_every_batch_once_and_in_order() {
        for tasks in [1, 2, 32, 33, 70, 1_030] {
            let shuffle = Shuffle::of(tasks);
            // For each task and each of its buckets, the batches that it has rows from.
            let mut held: Vec<Vec<Range<usize>>> = (0..tasks).map(|batch| vec![batch..batch + 1; tasks]).collect();
            for round in 1..shuffle.rounds() {
                let gather = |task| {
                    let inputs: Vec<_> = shuffle.inputs(round, task).collect();
                    assert!(inputs.len() <= 3 * FAN_IN, "{} inputs", inputs.len());
                    let batches_of = |bucket| {
                        let pieces = inputs.iter().filter_map(|input| {
                            let buckets = shuffle.buckets(round - 1, *input);
                            buckets.contains(&bucket).then(|| held[*input][bucket - buckets.start].clone())
                        });
                        pieces.reduce(|a, b| if a.end == b.start { a.start..b.end } else { panic!("a gap") }).unwrap()
                    };
                    shuffle.buckets(round, task).map(batches_of).collect()
                };
                held = (0..tasks).map(gather).collect();
            }
            assert!(held.iter().all(|buckets| buckets.len() == 1 && buckets[0] == (0..tasks)), "{tasks}");
        }
    }
}
