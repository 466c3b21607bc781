//! What lies between a worker and the stores. At any request it may kill, freeze, delay, refuse or lose.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::data::Hidden;
use super::{World, one_in, some_seconds};
use crate::mapping::Visibility;
use crate::runtime::Job;
use crate::storage::*;

/// This is far longer than a claim lasts.
pub const LATEST_WRITE: Duration = Duration::from_secs(120);

/// Each mishap befalls one request in so many, or none if that is 0.
#[derive(Clone, Copy)]
pub struct FaultRates {
    latency_ms: u64,
    kill: u32,
    freeze: u32,
    linger: u32,
    fault: u32,
    refusal: u32,
}

impl FaultRates {
    pub const CALM: Self = Self { latency_ms: 50, kill: 0, freeze: 0, linger: 0, fault: 0, refusal: 0 };
    /// Each request and each reply takes just 1 ms.
    pub const STEADY: Self = Self { latency_ms: 1, ..Self::CALM };

    pub fn draw() -> Self {
        let any = |choices: [u32; 3]| fastrand::choice(choices).unwrap();
        Self {
            latency_ms: any([10, 100, 500]).into(),
            kill: any([0, 60, 300]),
            freeze: any([0, 60, 300]),
            linger: any([0, 20, 100]),
            fault: any([0, 8, 50]),
            refusal: any([0, 0, 200]),
        }
    }

    pub fn is_calm(&self) -> bool {
        [self.kill, self.freeze, self.linger, self.fault, self.refusal] == [0; 5]
    }
}

fn happens(chances: u32) -> bool {
    chances > 0 && one_in(chances)
}

pub struct Process {
    pub world: Arc<World>,
    /// Whether mishaps were still possible when it started.
    pub may_meet_faults: bool,
    pub id: u32,
    pub killed: CancellationToken,
    /// What its own settings show.
    visibility: Mutex<Vec<Visibility>>,
    /// Until then its requests stay on their way, and no reply reaches it.
    thaws: Mutex<Instant>,
    /// In a race that a test builds, the requests that start with this text take this long.
    pub slow_requests: Mutex<Option<(&'static str, Duration)>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Store {
    Source,
    Work,
    Destination,
}

impl Process {
    pub fn start(world: &Arc<World>) -> Arc<Self> {
        let (killed, thaws) = (CancellationToken::new(), Mutex::new(Instant::now()));
        Arc::new(Self {
            world: Arc::clone(world),
            may_meet_faults: !world.fault_rates.lock().is_calm(),
            id: fastrand::u32(..),
            killed,
            thaws,
            slow_requests: Mutex::default(),
            visibility: Mutex::default(),
        })
    }

    pub fn job(self: &Arc<Self>) -> Arc<Job> {
        let reach = |store| Storage::new(Link { process: Arc::clone(self), store });
        let World { settings, sizes, .. } = &*self.world;
        // New settings do not reach all workers at once.
        let is_behind = self.may_meet_faults && one_in(8);
        let output = &settings.lock().iter().rev().take(1 + usize::from(is_behind)).next_back().cloned().unwrap();
        *self.visibility.lock() = vec![output.rules.shaping.visibility()];
        Arc::new(Job::on([Store::Source, Store::Work, Store::Destination].map(reach), output, *sizes))
    }

    pub fn note(&self, event: std::fmt::Arguments) {
        self.world.note(format_args!("{:08x} {event}", self.id));
    }

    /// It is called before and after each request.
    async fn maybe_kill_or_freeze(&self, fault_rates: FaultRates) {
        if happens(fault_rates.kill * 2) {
            self.note(format_args!("is killed"));
            self.killed.cancel();
        } else if happens(fault_rates.freeze * 2) {
            self.note(format_args!("freezes"));
            *self.thaws.lock() = Instant::now() + some_seconds(LATEST_WRITE.as_secs());
        }
        if self.killed.is_cancelled() {
            std::future::pending::<()>().await;
        }
    }
}

struct Link {
    process: Arc<Process>,
    store: Store,
}

impl Link {
    fn memory(&self) -> &Arc<Memory> {
        let World { source, work, destination, .. } = &*self.process.world;
        match self.store {
            Store::Source => source,
            Store::Work => work,
            Store::Destination => destination,
        }
    }

    /// A bucket looks at the expiry when a request's head arrives, and the body may stall after that.
    fn after_a_stall(&self, condition: &Condition) -> Condition {
        match condition {
            Condition::Fence(expiry) if self.capabilities().fence == FenceKind::Expiry => {
                Condition::Fence(*expiry + some_seconds(20))
            }
            other => other.clone(),
        }
    }

    async fn send<T, F>(&self, what: String, apply: impl FnOnce(Arc<Memory>) -> F) -> Attempt<T>
    where
        T: Send + 'static,
        F: Future<Output = Attempt<T>> + Send + 'static,
    {
        // The random end of a trial's name would make each replay differ.
        let what = what.split_inclusive("trial-").next().unwrap_or_default().to_owned();
        let (process, world, store) = (Arc::clone(&self.process), &self.process.world, self.store);
        let fault_rates = *world.fault_rates.lock();
        process.maybe_kill_or_freeze(fault_rates).await;
        let latency = || Duration::from_millis(fastrand::u64(1..=fault_rates.latency_ms));
        let lingering = if happens(fault_rates.linger) { some_seconds(LATEST_WRITE.as_secs()) } else { Duration::ZERO };
        let slow = process.slow_requests.lock().filter(|(start, _)| what.starts_with(start));
        let arrives = Instant::now() + latency() + slow.map_or(lingering, |(_, delay)| delay);
        if happens(fault_rates.fault * 2) {
            sleep(latency()).await;
            return Err(Fault::new(fastrand::choice([Kind::Busy, Kind::Unanswered]).unwrap(), "turned away"));
        } else if happens(fault_rates.refusal) {
            return Err(Fault::new(Kind::Refused, "forbidden"));
        }

        let request = apply(Arc::clone(self.memory()));
        // Once sent, a request arrives whatever becomes of its sender.
        let on_its_way = tokio::spawn(async move {
            let thaws = *process.thaws.lock();
            sleep_until(arrives.max(thaws)).await;
            let result = request.await;
            process.note(format_args!("{store:?} {what}: {:?}", result.as_ref().map(drop).map_err(|it| it.kind)));
            result
        });
        let result = on_its_way.await.unwrap();

        self.process.maybe_kill_or_freeze(fault_rates).await;
        let thaws = *self.process.thaws.lock();
        sleep_until(thaws.max(Instant::now() + latency())).await;
        if happens(fault_rates.fault * 2) { Err(Fault::new(Kind::Unanswered, "the reply was lost")) } else { result }
    }
}

#[async_trait]
impl Backend for Link {
    fn address(&self, name: &str) -> String {
        format!("{:?}/{name}", self.store)
    }

    fn capabilities(&self) -> Capabilities {
        self.memory().capabilities
    }

    fn copying(&self) -> Option<&dyn Copying> {
        Some(self)
    }

    async fn list(&self, query: &Query, from: Option<&Marker>) -> Attempt<Page> {
        let (what, query, from) = (format!("list {}", query.prefix), query.clone(), from.cloned());
        self.send(what, async move |it| it.list(&query, from.as_ref()).await).await
    }

    async fn stat(&self, name: &str) -> Attempt<Blob> {
        let name = name.to_owned();
        self.send(format!("stat {name}"), async move |it| it.stat(&name).await).await
    }

    async fn read(&self, name: &str, range: Option<Range<u64>>, pin: Option<&ETag>) -> Attempt<Download> {
        let (what, name, pin) = (format!("read {name}"), name.to_owned(), pin.cloned());
        let download = self.send(what, async move |it| it.read(&name, range, pin.as_ref()).await).await?;
        if !happens(self.process.world.fault_rates.lock().fault) {
            return Ok(download);
        }
        let some = download.body.map_ok(|whole| whole.slice(..whole.len().min(fastrand::usize(1..200))));
        let cut = stream::iter([Err(Fault::new(Kind::Unanswered, "the connection was cut"))]);
        Ok(Download { body: some.chain(cut).boxed(), ..download })
    }

    async fn put(&self, name: &str, content: &Content, options: &PutOptions) -> Attempt<Version> {
        let Content::Bytes(body) = content.clone() else { unreachable!("the parts are small") };
        let options = PutOptions { condition: self.after_a_stall(&options.condition), ..options.clone() };
        let (world, store, name) = (self.process.world.clone(), self.store, name.to_owned());
        let (sender, report) = (self.process.id, (store == Store::Destination).then(|| name.clone()));
        let epoch = world.referee.lock().claims.epoch_of(sender);
        match &report {
            Some(name) => {
                world.referee.lock().claims.see_write_sent(&world, sender, name);
                let hidden = Hidden::of(
                    world.referee.lock().claims.withdrawn_before.get(&sender),
                    &self.process.visibility.lock(),
                );
                world.require(!hidden.is_in(&body), format_args!("{name} holds what was hidden before its task began"));
                world.referee.lock().steering.see_change_sent(&world, name, epoch);
            }
            None => world.referee.lock().claims.see_document_sent(&name, &body),
        }
        let sent = Instant::now();
        let request = self.send(format!("put {name}"), async move |it| {
            expect_no_lease(&world, store, &name)?;
            let before = it.peek(&name);
            let version = it.put(&name, &Content::Bytes(body.clone()), &options).await?;
            match store {
                Store::Destination => world.referee.lock().see_report(&world, &name, epoch, before, &body),
                _ => world.referee.lock().see_bookkeeping(&world, sender, &name, before, &body),
            }
            Ok(version)
        });
        let mut version = request.await?;
        if self.capabilities().etags_follow_content {
            // A bucket's reply does not date the write.
            version.modified -= Duration::from_secs(fastrand::u64(..=2));
        }
        if let Some(name) = report {
            self.process.world.referee.lock().claims.see_write_answered(sender, name, sent);
        }
        Ok(version)
    }

    async fn put_block(&self, _: &str, _: &Blocks, _: Bytes, _: &PutOptions) -> Attempt<()> {
        unreachable!("the parts are small")
    }

    async fn delete(&self, name: &str, condition: &Condition) -> Attempt<()> {
        let world = &self.process.world;
        if self.store == Store::Destination {
            let referee = world.referee.lock();
            referee.steering.see_change_sent(world, name, referee.claims.epoch_of(self.process.id));
        }
        let (world, store, name, condition) = (Arc::clone(world), self.store, name.to_owned(), condition.clone());
        self.send(format!("delete {name}"), async move |it| {
            it.stat(&name).await?;
            expect_no_lease(&world, store, &name)?;
            it.delete(&name, &condition).await?;
            let is_users = store == Store::Destination && world.referee.lock().users_files.contains(&name);
            world.require(!is_users, format_args!("the user's {name} was deleted"));
            Ok(())
        })
        .await
    }
}

#[async_trait]
impl Copying for Link {
    async fn set_metadata(&self, name: &str, metadata: &Metadata, pin: &ETag) -> Attempt<()> {
        let (name, metadata, pin) = (name.to_owned(), metadata.clone(), pin.clone());
        self.send(format!("label {name}"), async move |it| it.set_metadata(&name, &metadata, &pin).await).await
    }
}

fn expect_no_lease(world: &World, store: Store, name: &str) -> Attempt<()> {
    let is_leased = store == Store::Destination && world.leased.lock().contains(name);
    if is_leased { Err(Fault::new(Kind::BlobRefused, "it is leased")) } else { Ok(()) }
}
