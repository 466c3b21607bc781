//! Those who act on the stores: the upstream job, mishaps, and the workers.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::data::{PRIVATE, Table, name_of};
use super::network::Process;
use super::{USERS_FILE, World, one_in, some_seconds};
use crate::cursor::{self, Timestamp, document};
use crate::deploy::{Deployment, Workload};
use crate::mapping::NameTemplate;
use crate::runtime::{Error, Outcome, Result, STATE, TaskMessage, Trigger, operator, queue, run};
use crate::source::MARKER;
use crate::storage::{self, Backend, Condition, Content, Kind, Memory, PutOptions, Version};
use crate::work::{self, CURSOR};

type Queue = Arc<Mutex<VecDeque<TaskMessage>>>;

pub async fn put(store: &Memory, name: &str, body: Vec<u8>) -> Version {
    store.put(name, &Content::Bytes(body.into()), &PutOptions::default()).await.unwrap()
}

/// Some tables are bad, and some only repeat an earlier one. Damage needs a good one to recover from.
pub async fn upstream(world: &World) {
    let count = fastrand::usize(if world.has_operator { 2 } else { 1 }..=4);
    for day in 0..count {
        sleep(some_seconds(if day == 0 { 1 } else { 80 })).await;
        let last_two = Vec::from_iter(world.referee.lock().tables.iter().rev().take(2).map(|(it, _)| it.clone()));
        let mut table = fastrand::choice(last_two).filter(|_| one_in(2)).unwrap_or_else(|| Table::draw(day));
        if one_in(2) {
            table.cut_anew();
        } else if one_in(2) {
            table.change_a_line(day);
        }
        table.is_bad = one_in(4) && (day + 1 < count || !world.has_corruption);
        deliver(world, table).await;
    }
}

/// Replaces the source's files as Spark does, but may leave those that would not change.
pub async fn deliver(world: &World, table: Table) {
    let (parts, replaces_all) = (table.parts(), one_in(3));
    let is_there =
        |(name, body): &&(String, Vec<u8>)| !replaces_all && world.source.peek(name).is_some_and(|it| it == *body);
    // One is always written, so that each table is new data.
    let staying = Vec::from_iter(parts.iter().skip(1).filter(is_there).map(|(name, _)| name.clone()));
    // In name order, so the marker goes first.
    for name in world.source.names().iter().filter(|name| !staying.contains(name)) {
        world.source.delete(name, &Condition::None).await.unwrap();
        sleep(some_seconds(1)).await;
    }
    for (name, body) in parts.into_iter().filter(|(name, _)| !staying.contains(name)) {
        put(&world.source, &name, body).await;
    }
    let marker = put(&world.source, MARKER, Vec::new()).await;
    let tables = &mut world.referee.lock().tables;
    world.note(format_args!("table {} arrives", tables.len()));
    tables.push((table, marker));
}

/// Has files of their own in the destination. One may have a report's name, and may be moved away.
pub async fn user(world: &World) {
    let in_the_way = (!world.settings().holding.adopts() && one_in(4))
        .then(|| name_of(fastrand::u8(10..30), &world.settings().rules));
    for name in in_the_way.iter().map(String::as_str).chain([USERS_FILE]) {
        put(&world.destination, name, b"{}".into()).await;
        world.referee.lock().users_files.insert(name.to_owned());
    }
    sleep(some_seconds(200)).await;
    if let Some(name) = in_the_way.filter(|name| one_in(2) && world.referee.lock().users_files.remove(name)) {
        world.note(format_args!("the user moves {name} away"));
        world.destination.delete(&name, &Condition::None).await.unwrap();
    }
}

/// Changes the header, the names or `Exclude`, perhaps back again, and often while a generation is unfinished.
pub async fn deployer(world: &World) {
    while one_in(3) {
        let (waits_for_work, until) = (one_in(2), Instant::now() + some_seconds(120));
        while Instant::now() < until && !(waits_for_work && world.state().release.unfinished().is_some()) {
            sleep(Duration::from_millis(300)).await;
        }
        let (mut settings, first) =
            (world.settings(), world.settings.lock()[0].rules.shaping.endpoints[0].name.clone());
        let (name, header) = (&mut settings.rules.shaping.endpoints[0].name, &mut settings.serving.cache_control);
        let exclude = &mut settings.rules.shaping.selection.exclude;
        if one_in(3) {
            *exclude = Vec::from_iter(exclude.is_empty().then(|| PRIVATE.to_owned()));
        } else if one_in(2) {
            *header = header.take().xor(Some("no-cache".into()));
        } else {
            *name = if *name == first { NameTemplate::parse("v2/{id}.json").unwrap() } else { first };
        }
        world.note(format_args!("{:?}, {header:?} and {exclude:?} are deployed", name.prefix()));
        world.referee.lock().republishing_was_asked = true;
        world.settings.lock().push(settings);
    }
}

/// Leases a name, for a while or for good.
pub async fn leaseholder(world: &World) {
    while one_in(4) {
        sleep(some_seconds(60)).await;
        let name = name_of(fastrand::u8(10..30), &world.settings().rules);
        world.note(format_args!("{name} is leased"));
        world.leased.lock().insert(name.clone());
        world.referee.lock().were_leased.insert(name.clone());
        if one_in(2) {
            sleep(some_seconds(60)).await;
            world.leased.lock().remove(&name);
        }
    }
}

pub async fn rewinder(world: &World) {
    while one_in(3) {
        sleep(some_seconds(120)).await;
        world.note(format_args!("the cursor is rewound"));
        world.referee.lock().republishing_was_asked = true;
        put(&world.work, CURSOR, document::encode(&Timestamp::MIN, Some(uuid::Uuid::new_v4())).unwrap()).await;
    }
}

/// Changes a byte in the work area, as a bad disk or a stray editor would.
pub async fn corrupter(world: &World) {
    while world.has_corruption && !one_in(3) {
        sleep(some_seconds(60)).await;
        let mut names = world.work.names();
        names.retain(|name| {
            name.starts_with("_state/") && name != STATE && name != CURSOR && !name.starts_with("_state/trial-")
        });
        let Some(name) = fastrand::choice(names) else { continue };
        let mut body = world.work.peek(&name).unwrap().to_vec();
        let length = body.len();
        body.get_mut(fastrand::usize(..length.max(1))).into_iter().for_each(|byte| *byte ^= 1);
        world.note(format_args!("{name} is damaged"));
        world.referee.lock().see_damage();
        put(&world.work, &name, body).await;
    }
}

/// Empties the destination while some batch is still to be published.
pub async fn emptier(world: &World) {
    if !one_in(4) {
        return;
    }
    for _ in 0..200 {
        sleep(some_seconds(2)).await;
        let state = world.state();
        let Some((Deployment { epoch, .. }, Workload { batches, .. })) =
            state.deploy.current.as_ref().zip(state.deploy.workload())
        else {
            continue;
        };
        let is_done = |batch| world.work.peek(&format!("_state/tasks/{epoch}-write-{batch}.json")).is_some();
        if *batches > 1 && !(0..*batches).all(is_done) {
            empty_destination(world).await;
            return world.referee.lock().see_vanishing(*epoch);
        }
    }
}

pub async fn empty_destination(world: &World) {
    world.note(format_args!("the destination vanishes"));
    for name in world.destination.names() {
        if !world.referee.lock().users_files.contains(&name) {
            world.destination.delete(&name, &Condition::None).await.unwrap();
        }
    }
}

/// One to four workers: commands, Functions hosts that share a queue, or both.
pub fn start_workers(world: &Arc<World>) -> JoinSet<()> {
    let (mut workers, queue) = (JoinSet::new(), Queue::default());
    for _ in 0..fastrand::usize(1..=4) {
        match fastrand::bool() {
            true => workers.spawn(command(Arc::clone(world))),
            false => workers.spawn(host(Arc::clone(world), Arc::clone(&queue))),
        };
    }
    workers.spawn(damage_mender(Arc::clone(world)));
    workers
}

async fn command(world: Arc<World>) {
    loop {
        sleep(some_seconds(20)).await;
        let (process, stop) = (Process::start(&world), CancellationToken::new());
        let force = process.may_meet_faults && one_in(30);
        world.referee.lock().republishing_was_asked |= force;
        let patience = if process.may_meet_faults && one_in(5) { some_seconds(20) } else { AMPLE };
        live(&process, &stop, patience, run_truthfully(&process, force, &stop)).await;
    }
}

/// A run, whose outcome the referee holds against what it has done.
pub async fn run_truthfully(process: &Arc<Process>, force: bool, stop: &CancellationToken) -> Result<Option<Outcome>> {
    let (world, finished_before) = (&process.world, process.world.referee.lock().finished_by.len());
    let outcome = Box::pin(run::run(&process.job(), force, stop)).await?;
    if let Some(Outcome { state, reason, .. }) = &outcome {
        let mut referee = world.referee.lock();
        referee.see_outcome(world, process.id, finished_before, *state);
        // While something hidden is public, a run gives its error as a part of the reason.
        referee.damage_was_reported |= reason.as_ref().is_some_and(|it| it.contains("missing or damaged"));
    }
    Ok(outcome)
}

/// Does as a report of damage advises.
async fn damage_mender(world: Arc<World>) {
    loop {
        sleep(Duration::from_secs(10)).await;
        if std::mem::take(&mut world.referee.lock().damage_was_reported) {
            mend(&world).await;
        }
    }
}

/// Damage may also have made the job forget that some files are its own.
pub async fn mend(world: &Arc<World>) {
    let (process, stop) = (Process::start(world), CancellationToken::new());
    let job = process.job();
    world.referee.lock().republishing_was_asked = true;
    live(&process, &stop, AMPLE, Box::pin(run::run(&job, true, &stop))).await;
    let release = &world.state().release;
    // `--force` releases no undone data, so while the source has that, only an approval replaces what is damaged.
    let last_marker = world.referee.lock().tables.last().map(|(_, marker)| marker.etag.clone());
    let undone = release.undone().rfind(|it| it.data.marker == last_marker);
    if let Some(held) = release.guard_hold().map(|(it, _)| it).or(undone) {
        world.referee.lock().steering.approval_was_asked = true;
        live(&process, &stop, AMPLE, operator::approve(&job, Some(held.number))).await;
        live(&process, &stop, AMPLE, Box::pin(run::run(&job, false, &stop))).await;
    }
}

/// Timers, events and messages. Messages may be lost, repeated and overtaken.
async fn host(world: Arc<World>, queue: Queue) {
    loop {
        let message = queue.lock().pop_front();
        sleep(some_seconds(if message.is_some() { 1 } else { 20 })).await;
        let (process, stop) = (Process::start(&world), CancellationToken::new());
        let event = |name: &str| Trigger::Event(Some(name.to_owned()));
        let others = [Trigger::Timer, Trigger::Timer, event(MARKER), event("part-0.json")];
        let trigger = message.map(Trigger::Message).or_else(|| fastrand::choice(others)).unwrap();
        let budget = Duration::from_secs(if process.may_meet_faults { fastrand::u64(2..30) } else { 14 });
        let messages = live(&process, &stop, budget, queue::handle(&process.job(), trigger, &stop)).await;
        for message in messages.unwrap_or_default() {
            let copies = if process.may_meet_faults { fastrand::choice([0, 1, 1, 1, 2]).unwrap() } else { 1 };
            queue.lock().extend(std::iter::repeat_n(message, copies));
        }
    }
}

pub const AMPLE: Duration = Duration::from_secs(3600);

/// Runs `work` until it ends or is killed, and asks it to stop after `patience`.
pub async fn live<T: std::fmt::Debug>(
    process: &Process,
    stop: &CancellationToken,
    patience: Duration,
    work: impl Future<Output = Result<T>>,
) -> Option<T> {
    let alarm = async {
        sleep(patience).await;
        stop.cancel();
        std::future::pending().await
    };
    let result = tokio::select! {
        biased;
        () = process.killed.cancelled() => return None,
        result = work => result,
        () = alarm => unreachable!(),
    };
    process.note(format_args!("ends with {result:?}"));
    if let Err(error) = &result {
        let has_cause = has_cause(process, error);
        process.world.require(has_cause, format_args!("a worker failed for no cause: {error}"));
    }
    result.ok()
}

/// Whether something that the simulation did explains the error.
fn has_cause(process: &Process, error: &Error) -> bool {
    let mut referee = process.world.referee.lock();
    let is_injected = |it: &storage::Error| {
        process.may_meet_faults && matches!(it.kind(), Kind::Busy | Kind::Unanswered | Kind::Refused)
    };
    match error {
        Error::Work(work::Error::Storage(error)) | Error::Cursor(cursor::Error::Storage(error)) => is_injected(error),
        Error::Work(work::Error::Damaged { .. }) | Error::DamagedWhileHeld { .. } => {
            referee.damage_was_reported = true;
            referee.is_damaged
        }
        Error::BadData(_) => referee.tables.iter().any(|(table, _)| table.is_bad),
        Error::BlobsRefused(_) => !referee.were_leased.is_empty(),
        Error::SourceKeepsChanging | Error::DestinationKeepsVanishing(_) => process.may_meet_faults,
        Error::Refused(_) | Error::Overtaken => process.world.has_operator || referee.is_damaged,
        _ => false,
    }
}
