//! Rare races, each built step by step in a world where nothing else goes wrong.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::World;
use super::actors::{deliver, put};
use super::data::Table;
use super::network::{FaultRates, Process};
use crate::inspect::{changes, diff, explain, status, verify};
use crate::runtime::{Ending, Outcome, Result, Verdict, operator, perform, run, tidy};
use crate::settings::Output;
use crate::snapshot::Sizes;
use crate::source::MARKER;
use crate::storage::Backend;
use crate::work::{Step, Task};

/// A world with the standard defaults, no faults and a table in the source.
pub async fn calm_world() -> Arc<World> {
    fastrand::seed(1);
    let mut world = World::draw(false, false);
    let mut output =
        Output::of(&[("NameTemplate", "{id}.json"), ("MaxPrunePercent", "100"), ("UnguardedFields", "changed")]);
    let own = Arc::get_mut(&mut world).unwrap();
    output.writing.keep_generations = 2;
    (own.settings, own.fault_rates) = (vec![output].into(), FaultRates::CALM.into());
    own.sizes = Sizes { share: 80, conversion: 0, segment: 5_000 };
    deliver(&world, Table::of(0, 10..14)).await;
    world
}

/// A run whose requests that start with `request` each take `seconds`.
fn slow_run(
    world: &Arc<World>,
    request: &'static str,
    seconds: u64,
) -> (Arc<Process>, JoinHandle<Result<Option<Outcome>>>) {
    let process = Process::start(world);
    *process.slow_requests.lock() = Some((request, Duration::from_secs(seconds)));
    let job = process.job();
    (process, tokio::spawn(async move { run::run(&job, false, &CancellationToken::new()).await }))
}

async fn until(holds: impl Fn() -> bool) {
    let poll = async {
        while !holds() {
            sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(600), poll).await.expect("it never happened");
}

fn data_files(world: &World, ending: &str) -> Vec<String> {
    world.work.names().into_iter().filter(|name| name.starts_with("_state/data/") && name.ends_with(ending)).collect()
}

/// The second part stays as it is, and the first has a new row.
async fn change_the_first_part(world: &World, day: usize) {
    let mut table = Table::of(0, 10..14);
    table.set_line(0, 10, day);
    put(&world.source, "part-0.json", table.parts().remove(0).1).await;
    let marker = put(&world.source, MARKER, Vec::new()).await;
    world.referee.lock().tables.push((table, marker));
    sleep(Duration::from_secs(2)).await;
}

#[tokio::test(start_paused = true)]
async fn a_slow_tidying_spares_the_pieces_that_later_generations_have_taken_over() {
    let world = calm_world().await;
    world.run_calmly().await.unwrap();
    let (stale, first_files) = (world.state(), data_files(&world, ".jsonl"));
    for day in 1..=2 {
        change_the_first_part(&world, day).await;
        assert_eq!(world.run_calmly().await, Ok(Verdict::Published));
    }
    // The first generation's catalog is gone, and one of its pieces lives on.
    assert!(world.catalog(stale.release.kept_generations().next().unwrap()).is_none());
    let files = data_files(&world, ".jsonl");
    assert_eq!(files.iter().filter(|name| first_files.contains(name)).count(), 1);
    tidy::tidy(&Process::start(&world).job(), &stale).await.unwrap();
    assert_eq!(data_files(&world, ".jsonl"), files);
}

#[tokio::test(start_paused = true)]
async fn a_damaged_piece_is_found_before_any_report_changes_and_is_made_again() {
    let world = calm_world().await;
    world.run_calmly().await.unwrap();
    for name in data_files(&world, ".jsonl") {
        put(&world.work, &name, world.work.peek(&name).unwrap().to_ascii_uppercase()).await;
    }
    world.destination.delete("p13.json", &Default::default()).await.unwrap();
    change_the_first_part(&world, 1).await;
    assert_eq!((world.run_calmly().await, world.verdict()), (Ok(Verdict::Published), Ok(())));
    assert_eq!(world.destination.peek("p13.json").unwrap(), r#"{"PackageId":"P13","day":0}"#);
    assert_eq!(world.state().release.history.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_worker_on_a_slow_link_does_not_take_tidied_data_for_damage() {
    let world = calm_world().await;
    let (first, _) = slow_run(&world, "put _state/claims/1-prepare", 1_000);
    until(|| data_files(&world, ".entries").len() == 2).await;
    sleep(Duration::from_secs(1)).await;
    first.killed.cancel();
    let (process, worker) = slow_run(&world, "read _state/data/1-", 9);
    sleep(Duration::from_secs(11)).await;
    // From now on it hears of the state too late to learn that its candidate has gone.
    *process.slow_requests.lock() = Some(("read _state/job.json", Duration::from_secs(9)));
    deliver(&world, Table::of(1, 10..14)).await;
    assert_eq!(world.run_calmly().await, Ok(Verdict::Published));
    assert!(!data_files(&world, "").iter().any(|name| name.contains("/1-")));
    assert!(worker.await.unwrap().is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_slow_review_does_not_take_the_tidied_data_of_another_generation_for_damage() {
    let world = calm_world().await;
    // This limit has the review read the published generation's catalog.
    world.settings.lock()[0].holding.limits.given.changed = Some(100.0);
    world.run_calmly().await.unwrap();
    let first = world.state().release.published_generation().unwrap().clone();
    // A generation with the same reports leaves nothing of the first.
    deliver(&world, Table::of(0, 10..14)).await;
    let (_, writer) = slow_run(&world, "put _JobSucceeded", 9);
    until(|| world.state().release.live.is_some()).await;

    deliver(&world, Table::of(1, 10..14)).await;
    let (_, reviewer) = slow_run(&world, "read _state/data/1-", 9);
    writer.await.unwrap().unwrap();
    assert!(world.catalog(&first).is_none() && world.state().release.candidate.is_some());
    assert_eq!(reviewer.await.unwrap().unwrap().unwrap().generation, Some(2));
    assert_eq!(world.state().damage_found_in, 0);
}

#[tokio::test(start_paused = true)]
async fn a_slow_worker_does_not_take_a_batch_whose_result_was_tidied_for_unwritten() {
    let world = calm_world().await;
    let (first, _) = slow_run(&world, "put _state/claims/2-write-1", 1_000);
    let batch = Task { epoch: 2, step: Step::Write(0) };
    until(|| world.work.peek("_state/tasks/2-write-0.json").is_some()).await;
    sleep(Duration::from_secs(1)).await;
    first.killed.cancel();
    let written = world.destination.stat("p11.json").await.unwrap().version.etag;

    // It has a duplicate message for the finished batch, and the generation ends while it asks for the result.
    let process = Process::start(&world);
    *process.slow_requests.lock() = Some(("stat _state/tasks/", Duration::from_millis(3_500)));
    let (job, state, stop) = (process.job(), world.state(), CancellationToken::new());
    let (ending, verdict) =
        tokio::join!(Box::pin(perform::perform(&job, &state, batch, &stop)), Box::pin(world.run_calmly()));
    assert_eq!((ending.unwrap(), verdict), (Ending::Done, Ok(Verdict::Published)));
    assert_eq!(world.destination.stat("p11.json").await.unwrap().version.etag, written);
}

#[tokio::test(start_paused = true)]
async fn a_damaged_list_of_parts_from_a_lost_race_does_not_stop_a_fresh_start() {
    let world = calm_world().await;
    let (process, _) = slow_run(&world, "put _state/job.json", 1_000);
    until(|| !data_files(&world, "layout.json").is_empty()).await;
    process.killed.cancel();
    put(&world.work, &data_files(&world, "layout.json")[0], b"damaged".into()).await;
    assert_eq!(world.run_calmly().await, Ok(Verdict::Published));
}

#[tokio::test(start_paused = true)]
async fn a_report_that_lands_after_its_rollback_is_deleted_by_each_run_for_fifteen_minutes() {
    let (world, late) = (calm_world().await, "p14.json");
    world.run_calmly().await.unwrap();
    deliver(&world, Table::of(0, 10..15)).await;
    let (process, _) = slow_run(&world, "put p14.json", 300);
    sleep(Duration::from_secs(10)).await;
    process.killed.cancel();
    operator::roll_back(&Process::start(&world).job(), None, false, &CancellationToken::new()).await.unwrap();
    world.run_calmly().await.unwrap();

    until(|| world.destination.peek(late).is_some()).await;
    assert_eq!((world.run_calmly().await, world.destination.peek(late)), (Ok(Verdict::Waiting), None));

    sleep(Duration::from_secs(15 * 60)).await;
    world.run_calmly().await.unwrap();
    put(&world.destination, late, b"mine".into()).await;
    world.run_calmly().await.unwrap();
    assert!(world.destination.peek(late).is_some(), "the name is still being deleted");
}

#[tokio::test(start_paused = true)]
async fn a_slow_rollback_does_not_take_tidied_data_for_damage() {
    let world = calm_world().await;
    world.run_calmly().await.unwrap();
    change_the_first_part(&world, 1).await;
    world.run_calmly().await.unwrap();
    let process = Process::start(&world);
    *process.slow_requests.lock() = Some(("read _state/data/1-", Duration::from_secs(9)));
    let (job, stop) = (process.job(), CancellationToken::new());
    let next_day = async {
        change_the_first_part(&world, 2).await;
        world.run_calmly().await.unwrap();
    };
    let (restored, ()) = tokio::join!(Box::pin(operator::roll_back(&job, None, false, &stop)), Box::pin(next_day));
    assert_eq!(restored.unwrap().unwrap().generation, Some(2));
}

#[tokio::test(start_paused = true)]
async fn commands_that_only_look_do_not_take_tidied_data_for_damage() {
    let world = calm_world().await;
    world.run_calmly().await.unwrap();
    let slow_job = || {
        let process = Process::start(&world);
        *process.slow_requests.lock() = Some(("read _state/data/1-", Duration::from_secs(9)));
        process.job()
    };
    let jobs = [(); 5].map(|()| slow_job());
    let later_days = async {
        for day in 1..=3 {
            change_the_first_part(&world, day).await;
            world.run_calmly().await.unwrap();
        }
    };
    let (status, verified, explained, diff, changes, ()) = tokio::join!(
        Box::pin(status::status(&jobs[0])),
        Box::pin(verify::verify(&jobs[1])),
        Box::pin(explain::explain(&jobs[2], "nobody")),
        Box::pin(diff::diff(&jobs[3], None)),
        Box::pin(changes::changes(&jobs[4])),
        Box::pin(later_days),
    );
    assert!(status.readable, "{:?}", status.reason);
    assert!(verified.unwrap().holds());
    assert_eq!(explained.unwrap().state, explain::ReportState::Absent);
    assert_eq!((diff.unwrap().to, changes.unwrap().generation), (4, 4));
}
