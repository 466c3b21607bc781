//! Helpers for the unit tests.

#[path = "../../tests/support/azurite.rs"]
pub mod azurite;
#[path = "../../tests/support/mock.rs"]
pub mod mock;

use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run.
pub fn seeded() -> Config {
    Config { cases: 2_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
