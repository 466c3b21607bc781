//! The limits past which a generation is held.

use serde::{Deserialize, Serialize};

/// A percentage for each guard. `None` is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Percents {
    pub shrink: Option<f64>,
    pub changed: Option<f64>,
    pub prune: Option<f64>,
    /// This limit is in points.
    pub empty_rise: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// The limits that the user has given.
    pub given: Percents,
    /// The limits that apply where none is given.
    pub fallback: Percents,
}

impl Percents {
    fn zip_with(self, other: Self, choose: fn(Option<f64>, Option<f64>) -> Option<f64>) -> Self {
        Self {
            shrink: choose(self.shrink, other.shrink),
            changed: choose(self.changed, other.changed),
            prune: choose(self.prune, other.prune),
            empty_rise: choose(self.empty_rise, other.empty_rise),
        }
    }
}

impl Limits {
    pub fn in_force(self) -> Percents {
        self.given.zip_with(self.fallback, Option::or)
    }

    /// These limits, for data that was reviewed under `earlier` before, so that unsetting a limit does not lift it.
    pub fn keeping(self, earlier: Self) -> Self {
        let stricter = |a: Option<f64>, b: Option<f64>| a.into_iter().chain(b).reduce(f64::min);
        Self { fallback: self.fallback.zip_with(earlier.in_force(), stricter), ..self }
    }

    /// Whether the user has given a limit that differs from the one in force under `earlier`.
    pub fn change(self, earlier: Self) -> bool {
        self.given.zip_with(earlier.in_force(), Option::or) != earlier.in_force()
    }
}
