//! What a small job costs where latency is all. The paused clock counts the requests that wait for each other.

use std::sync::Arc;

use tokio::time::Instant;

use super::actors::deliver;
use super::data::Table;
use super::network::FaultRates;
use super::races::calm_world;
use crate::runtime::Verdict;
use crate::snapshot::Sizes;

#[tokio::test(start_paused = true)]
async fn a_small_day_takes_few_round_trips() {
    let mut world = calm_world().await;
    let own = Arc::get_mut(&mut world).unwrap();
    (own.sizes, own.fault_rates) = (Sizes::USUAL, FaultRates::STEADY.into());
    let mut round_trips = Vec::new();
    for day in 1..=3 {
        deliver(&world, Table::of(day, 10..12)).await;
        let began = Instant::now();
        assert_eq!(world.run_calmly().await, Ok(Verdict::Published));
        round_trips.push(began.elapsed().as_millis() / 2);
    }
    assert!(round_trips.iter().all(|count| *count <= 44), "{round_trips:?}");
}
