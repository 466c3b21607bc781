//! What formats 1 and 2 did with a generation, and did not store.

use crate::mapping::{Duplicates, Rules};
use crate::release::{Address, Recipe};
use crate::settings::Unset;

/// Formats 1 and 2 let so many rejected rows pass, whatever their share.
pub const ALWAYS_TOLERATED: u64 = 100;

/// A recipe with the defaults that formats 1 and 2 had. They did not store which settings were given, so a value that
/// was the default then counts as unset if it is unset in `present`.
pub fn recipe(rules: Rules, destination: String, prune: bool, present: &Recipe) -> Recipe {
    let from_work = present.destination.from_work.clone().filter(|_| destination == present.destination.absolute);
    let unset = Unset {
        max_rejected_percent: present.unset.max_rejected_percent && rules.max_rejected_percent == 1.0,
        duplicates: present.unset.duplicates && rules.duplicates == Duplicates::Last && !rules.have_lists(),
        prune: present.unset.prune && !prune,
        adopt: true,
        field_guard: true,
    };
    let (adopt, destination) = (rules.endpoints[0].name.is_original(), Address { absolute: destination, from_work });
    Recipe { rules, destination, prune, adopt, copies: true, unset }
}
