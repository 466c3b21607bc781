//! The real job on memory stores and a paused clock, with everything that can go wrong drawn from one seed.
//!
//! `actors` and the `operator` act on the stores through a `network` that fails. The `referee` sees each write as it
//! lands, and compares it with the site that `data` works out from the table alone. `races` builds the rare cases by hand.
//!
//! ```text
//! SEEDS=100000 cargo test --release --lib simulation    # a longer search
//! FIRST_SEED=100000 SEEDS=900000 cargo test ...          # and on from there
//! SEED=17 cargo test --lib simulation                   # replay one, and print its requests
//! ```

mod actors;
mod claims;
mod data;
mod network;
mod operator;
mod races;
mod referee;
mod round_trips;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use self::network::{FaultRates, LATEST_WRITE, Process};
use self::referee::Referee;
use crate::inspect::verify::verify;
use crate::release::{Generation, Limits, Percents, Pruning};
use crate::runtime::{State, Verdict};
use crate::settings::Output;
use crate::snapshot::{Catalog, Sizes, Snapshot};
use crate::storage::{Capabilities, Memory, Time};
use crate::work::envelope;

/// How long the workers get to finish once the faults have stopped.
const RECOVERY: Duration = Duration::from_secs(600);
/// It lies in the destination, and its name fits the broad template.
const USERS_FILE: &str = "index.json";

struct World {
    began: Instant,
    source: Arc<Memory>,
    work: Arc<Memory>,
    destination: Arc<Memory>,
    /// The settings that the workers have been given, the newest last.
    settings: Mutex<Vec<Output>>,
    /// The reports that the destination refuses to write or delete.
    leased: Mutex<BTreeSet<String>>,
    sizes: Sizes,
    has_corruption: bool,
    has_operator: bool,
    has_withdrawals: bool,
    fault_rates: Mutex<FaultRates>,
    referee: Mutex<Referee>,
    /// The state as it was last written.
    state: Mutex<Arc<State>>,
    /// The first thing that should never have happened.
    violation: Mutex<Option<String>>,
    /// Every request that reached a store, and every mishap. A search keeps none, to save time.
    log: Option<Mutex<Vec<String>>>,
}

impl World {
    fn draw(keeps_log: bool, may_have_buckets: bool) -> Arc<Self> {
        let memory = |skew| Memory::new(Time::from_timestamp_millis(1_700_000_000_000 + skew).unwrap());
        let store = |skew| {
            let mut store = memory(skew);
            if may_have_buckets && one_in(3) {
                (store.capabilities, store.has_opaque_etags) = (Capabilities::of_bucket(""), one_in(2));
            }
            Arc::new(store)
        };
        let prefix = fastrand::choice(["recentpopularitydetail_", ""]).unwrap();
        let (has_corruption, has_operator) = (one_in(5), one_in(3));
        let has_withdrawals = has_operator && one_in(2);
        let any = |sizes: [u64; 4]| fastrand::choice(sizes).unwrap();
        let limit = |percent| (has_operator && one_in(4)).then_some(percent);
        let mut output = Output::of(&[]);
        let Output { rules, holding, serving, writing, .. } = &mut output;
        rules.shaping.endpoints = data::draw_endpoints(prefix, has_withdrawals);
        holding.limits = Limits {
            given: Percents { shrink: limit(25.0), changed: limit(87.5), ..Percents::default() },
            ..Limits::default()
        };
        (holding.switches.others_files, holding.switches.left_behind_reports) = (prefix.is_empty(), false);
        // Profiles are stored, taken over and damaged, but no day is held for its members.
        (holding.checks.field_guard, holding.checks.max_rejected_percent) = (one_in(4), 100.0);
        holding.checks.unguarded = ["day", "line", "lasting", "changed"].map(Into::into).into();
        serving.pruning = Pruning::of(!one_in(3), holding.adopts());
        writing.parallelism = fastrand::choice([None, Some(1), Some(3)]).unwrap();
        (writing.skip_unchanged, writing.copies, writing.keep_generations) =
            (one_in(2), one_in(2), fastrand::usize(1..=3));
        Arc::new(Self {
            began: Instant::now(),
            source: memory(fastrand::i64(-600_000..600_000)).into(),
            work: store(0),
            // The clocks differ by up to the margin that claims allow for.
            destination: store(fastrand::i64(-4_000..=4_000)),
            settings: Mutex::new(vec![output]),
            leased: Mutex::default(),
            sizes: Sizes {
                share: any([100, 250, 600, 5_000]),
                conversion: any([0, 0, 400, 5_000]),
                segment: any([150, 400, 5_000, 5_000]),
            },
            has_corruption,
            has_operator,
            has_withdrawals,
            fault_rates: Mutex::new(FaultRates::draw()),
            referee: Mutex::default(),
            state: Mutex::default(),
            violation: Mutex::default(),
            log: keeps_log.then(Mutex::default),
        })
    }

    fn settings(&self) -> Output {
        self.settings.lock().last().cloned().unwrap()
    }

    fn state(&self) -> Arc<State> {
        Arc::clone(&self.state.lock())
    }

    /// `None` if it is damaged.
    fn catalog(&self, generation: &Generation) -> Option<Catalog> {
        let file = &generation.snapshot.as_ref()?.file;
        let Snapshot { catalog, .. } = envelope::decode(file, &self.work.peek(file)?)?;
        envelope::decode(&catalog, &self.work.peek(&catalog)?)
    }

    fn note(&self, event: std::fmt::Arguments) {
        if let Some(log) = &self.log {
            log.lock().push(format!("{:9.3} {event}", self.began.elapsed().as_secs_f64()));
        }
    }

    fn require(&self, holds: bool, violation: std::fmt::Arguments) {
        if !holds {
            self.note(format_args!("VIOLATION: {violation}"));
            self.violation.lock().get_or_insert_with(|| violation.to_string());
        }
    }

    fn verdict(&self) -> Result<(), String> {
        self.violation.lock().clone().map_or(Ok(()), Err)
    }

    async fn play(self: &Arc<Self>) -> Result<(), String> {
        let mut workers = actors::start_workers(self);
        let mishaps = async {
            tokio::join!(biased; actors::rewinder(self), actors::corrupter(self), actors::emptier(self));
        };
        let people = async {
            tokio::join!(biased; actors::deployer(self), actors::leaseholder(self), actors::user(self));
        };
        tokio::join!(biased; actors::upstream(self), mishaps, people, operator::steer(self), operator::steer(self));
        sleep(some_seconds(60)).await;
        *self.fault_rates.lock() = FaultRates::CALM;
        self.note(format_args!("the faults stop"));
        operator::leave(self).await;

        if !self.leased.lock().is_empty() {
            self.wait_until(&mut workers, 1, |referee| referee.has_dealt_with_last_table(self)).await?;
            self.note(format_args!("the leases end"));
            self.leased.lock().clear();
        }
        self.await_rest(workers).await?;
        sleep(LATEST_WRITE * 2).await;
        // The first write of a `--force` may have landed only now. It was asked for, so someone must finish it.
        if !self.referee.lock().is_at_rest(self) {
            self.await_rest(actors::start_workers(self)).await?;
        }
        self.expect_a_quiet_run().await?;
        self.referee.lock().see_the_end(self);
        self.verdict()?;
        Box::pin(self.expect_repairs_to_work()).await
    }

    /// Waits until the last table has been dealt with for a while, and then ends the workers.
    async fn await_rest(&self, mut workers: JoinSet<()>) -> Result<(), String> {
        self.wait_until(&mut workers, 3, |referee| referee.is_at_rest(self)).await
    }

    async fn wait_until(
        &self,
        workers: &mut JoinSet<()>,
        looks: u32,
        holds: impl Fn(&Referee) -> bool,
    ) -> Result<(), String> {
        let (deadline, mut in_a_row) = (Instant::now() + RECOVERY, 0);
        while in_a_row < looks {
            sleep(Duration::from_secs(5)).await;
            self.verdict()?;
            in_a_row = if holds(&self.referee.lock()) { in_a_row + 1 } else { 0 };
            if let Some(Err(panic)) = workers.try_join_next() {
                return Err(panic.to_string());
            } else if in_a_row == 0 && Instant::now() > deadline {
                return Err("the last table was never dealt with".into());
            }
        }
        Ok(())
    }

    async fn run_calmly(self: &Arc<Self>) -> Result<Verdict, String> {
        let outcome = actors::run_truthfully(&Process::start(self), false, &CancellationToken::new()).await;
        Ok(outcome.map_err(|error| format!("afterwards: {error}"))?.unwrap().state)
    }

    /// It has nothing to publish, and takes away what late writes have created.
    async fn expect_a_quiet_run(self: &Arc<Self>) -> Result<(), String> {
        let wanted = self.referee.lock().resting_verdict(self);
        let verdict = self.run_calmly().await?;
        // The run drops what a worker with the earlier settings has left held.
        let has_dropped =
            self.settings.lock().len() > 1 && wanted == Some(Verdict::Blocked) && self.state().release.held().is_none();
        let wanted = if has_dropped { self.referee.lock().resting_verdict(self) } else { wanted };
        if Some(verdict) == wanted { self.verdict() } else { Err(format!("afterwards: {verdict}, not {wanted:?}")) }
    }

    async fn expect_repairs_to_work(self: &Arc<Self>) -> Result<(), String> {
        let job = Process::start(self).job();
        if self.state().release.published.is_none() {
            return Ok(());
        } else if self.has_corruption {
            // Undone data that the first mending approves may be damaged too.
            for _ in 0..2 {
                if verify(&job).await.is_err_and(|error| error.damaged_file().is_some()) {
                    actors::mend(self).await;
                }
            }
        } else if self.has_operator {
            operator::break_and_repair(self).await?;
        } else if one_in(4) {
            actors::empty_destination(self).await;
            self.run_calmly().await?;
        }
        match verify(&job).await {
            Ok(verification) if verification.holds() => self.verdict(),
            other => Err(format!("afterwards: {other:?}")),
        }
    }
}

fn one_in(chances: u32) -> bool {
    fastrand::u32(..chances) == 0
}

/// Short times are likelier, since most races are close ones.
fn some_seconds(most: u64) -> Duration {
    Duration::from_millis(fastrand::u64(..=most * 1000) >> fastrand::u32(..4))
}

/// The verdict, and the log.
fn simulate(seed: u64, keeps_log: bool) -> (Result<(), String>, Vec<String>) {
    // This is also where the retry layer's jitter comes from.
    fastrand::seed(seed);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async {
        let world = World::draw(keeps_log, true);
        let verdict = Box::pin(world.play()).await;
        if verdict.is_err() {
            world.note(format_args!("the last state is {}", envelope::to_json(&*world.state())));
        }
        (verdict, world.log.as_ref().map(|log| log.lock().clone()).unwrap_or_default())
    })
}

#[test]
fn the_guarantees_hold() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    if let Some(seed) = number("SEED") {
        let (verdict, log) = simulate(seed, true);
        println!("{}", log.join("\n"));
        return verdict.unwrap();
    }
    let (seeds, threads) = (number("SEEDS").unwrap_or(300), std::thread::available_parallelism().unwrap().get());
    let start = number("FIRST_SEED").unwrap_or(0);
    let first_failures = |first: usize| {
        let own = (start + first as u64..start + seeds).step_by(threads);
        Vec::from_iter(own.filter_map(|seed| Some(format!("seed {seed}: {}", simulate(seed, false).0.err()?))).take(5))
    };
    let failures: Vec<_> = std::thread::scope(|scope| {
        let searches: Vec<_> = (0..threads).map(|first| scope.spawn(move || first_failures(first))).collect();
        searches.into_iter().flat_map(|search| search.join().unwrap()).collect()
    });
    assert!(failures.is_empty(), "{}\nreplay one: SEED=N cargo test --lib simulation", failures.join("\n"));
}

#[test]
fn a_seed_replays_exactly() {
    let logs = [1, 2, 3, 4, 5].map(|seed| (simulate(seed, true).1, simulate(seed, true).1));
    assert!(logs.iter().all(|(first, again)| first == again));
    assert_ne!(logs[0], logs[1]);
}
