//! The few parts that a person is shown, however many there are. The JSON has them all.

use super::parts::{GenerationProgress, PartProgress, PartStep};
use crate::snapshot::Rejection;

const SHOWN_PARTS: usize = 3;
/// So many rejected rows are shown for all parts together.
const SHOWN_REJECTIONS: usize = 10;

pub struct Digest<'a> {
    /// The parts with the most rejected rows, each with the first of them.
    pub with_rejections: Vec<(&'a PartProgress, &'a [Rejection])>,
    /// The rejected lines that are not shown.
    pub more_rejections: u64,
    pub in_progress: Vec<&'a PartProgress>,
    pub more_in_progress: usize,
}

impl GenerationProgress {
    pub fn digest(&self) -> Digest<'_> {
        let mut with_rejections = Vec::from_iter(self.parts.iter().filter(|part| part.counts.rejected > 0));
        let rejected: u64 = with_rejections.iter().map(|part| part.counts.rejected).sum();
        with_rejections.sort_by_key(|part| std::cmp::Reverse(part.counts.rejected));
        with_rejections.truncate(SHOWN_PARTS);
        let each = SHOWN_REJECTIONS / with_rejections.len().max(1);
        let with_rejections =
            Vec::from_iter(with_rejections.into_iter().map(|it| (it, &it.rejections[..it.rejections.len().min(each)])));
        let shown: usize = with_rejections.iter().map(|(_, rejections)| rejections.len()).sum();

        let mut in_progress = self.parts.iter().filter(|it| it.step == PartStep::Publishing);
        Digest {
            with_rejections,
            more_rejections: rejected - shown as u64,
            in_progress: in_progress.by_ref().take(SHOWN_PARTS).collect(),
            more_in_progress: in_progress.count(),
        }
    }
}
