//! What people have approved lately, so that a table's own habits stop it only once.
//!
//! Each generation inherits this from the one that was published, so a rollback forgets what the undone one added.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::hold_reason::HoldReason;
use super::limits::Limits;

/// An approval counts for so many generations.
const REMEMBERED_GENERATIONS: u64 = 100;
/// A loss of more rows, or of more reports of one endpoint, is never a habit.
pub const SMALL_LOSS: u64 = 10;

/// A generation's place among the published ones, from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Day(pub u64);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Precedents {
    /// The day of the next generation.
    pub today: Day,
    fewer_filtered: Option<Day>,
    /// The last day on which a loss of each size was approved.
    losses: BTreeMap<u64, Day>,
}

impl Day {
    pub fn remembers(self, earlier: Option<Self>) -> bool {
        earlier.is_some_and(|earlier| self.since(earlier) <= REMEMBERED_GENERATIONS)
    }

    pub fn since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
    }
}

impl Precedents {
    /// `loss` is the most rows, or reports of one endpoint, that the generation loses.
    pub fn excuse(&self, reason: &HoldReason, loss: u64, limits: Limits) -> bool {
        let is_a_habit =
            loss <= SMALL_LOSS && self.losses.range(loss..).any(|(_, day)| self.today.remembers(Some(*day)));
        match reason {
            HoldReason::Shrinks { .. } | HoldReason::EndpointShrinks { .. } => {
                is_a_habit && limits.given.shrink.is_none()
            }
            HoldReason::Prunes { .. } => is_a_habit && limits.given.prune.is_none(),
            HoldReason::FewerFiltered { .. } => self.today.remembers(self.fewer_filtered),
            _ => false,
        }
    }

    /// What is remembered once a generation with these reasons is published, which only an approval brings about.
    pub fn after(mut self, reasons: &[HoldReason], loss: u64) -> Self {
        for reason in reasons {
            match reason {
                HoldReason::Shrinks { .. } | HoldReason::EndpointShrinks { .. } | HoldReason::Prunes { .. } => {
                    self.losses.insert(loss.min(SMALL_LOSS), self.today);
                }
                HoldReason::FewerFiltered { .. } => self.fewer_filtered = Some(self.today),
                _ => {}
            }
        }
        Self { today: Day(self.today.0 + 1), ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::super::hold_reason::HoldReason;
    use super::super::limits::Limits;
    use super::*;
    use crate::release::Percents;

    #[test]
    fn an_approved_loss_excuses_one_as_small_under_a_default_limit_for_a_hundred_generations() {
        let (reason, usual) = (HoldReason::Prunes { limit: 50.0, stale: 4, own: 4 }, Limits::default());
        let mut precedents = Precedents::default().after(std::slice::from_ref(&reason), 4);
        assert!(precedents.excuse(&reason, 4, usual) && !precedents.excuse(&reason, 5, usual));
        assert!(!precedents.excuse(
            &reason,
            1,
            Limits { given: Percents { prune: Some(50.0), ..usual.given }, ..usual }
        ));
        assert!(!precedents.clone().after(std::slice::from_ref(&reason), 500).excuse(&reason, 11, usual));
        for _ in 0..100 {
            assert!(precedents.excuse(&reason, 1, usual));
            precedents = precedents.after(&[], 0);
        }
        assert!(!precedents.excuse(&reason, 1, usual));
    }
}
