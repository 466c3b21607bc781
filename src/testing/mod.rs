//! Helpers for the unit tests.

#[path = "../../tests/support/azurite.rs"]
pub mod azurite;
#[path = "../../tests/support/mock.rs"]
pub mod mock;
#[cfg(feature = "s3")]
#[path = "../../tests/support/seaweed.rs"]
pub mod seaweed;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

use crate::storage::{Pinned, PutOptions, Storage};

/// The same cases on every run.
pub fn seeded() -> Config {
    Config { cases: 2_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, bytes).unwrap();
    encoder.finish().unwrap()
}

/// A blob in memory.
pub async fn pinned(bytes: impl Into<bytes::Bytes>) -> Pinned {
    let (storage, bytes) = (Storage::memory(), bytes.into());
    let version = storage.put("blob", bytes.clone(), &PutOptions::default()).await.unwrap();
    storage.pin("blob", &version.etag, bytes.len() as u64)
}

pub fn json_object() -> impl Strategy<Value = Value> {
    object(value())
}

fn object(value: impl Strategy<Value = Value>) -> impl Strategy<Value = Value> {
    prop::collection::btree_map("id|[xyz\"\\\\]{0,2}", value, 0..4).prop_map(Value::from_iter)
}

fn value() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        any::<Option<bool>>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        "(.|[\"\\\\\n]){0,4}".prop_map(Value::from),
    ];
    scalar.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from), object(inner)]
    })
}
