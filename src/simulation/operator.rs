//! An operator who pauses, resumes, approves, rolls back, withdraws and repairs at any moment, and what must then hold.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::actors::{AMPLE, live, put};
use super::data::Site;
use super::network::Process;
use super::{World, one_in, some_seconds};
use crate::release::Release;
use crate::runtime::operator;
use crate::runtime::withdraw;
use crate::storage::{Backend, Condition};

/// How often the operator looks at the job.
const LOOKS: usize = 25;

/// Mostly a command that the state invites, since the others are only refused.
fn choose_command(release: &Release, has_withdrawals: bool) -> Option<&'static str> {
    let can_restore = release.kept.len() + usize::from(release.live.is_some()) > 1;
    let invited = [
        ("resume", release.pause.is_some(), 2),
        ("approve", release.held().is_some() || release.undone().next().is_some(), 6),
        ("pause", release.unfinished().is_some(), 10),
        ("rollback", can_restore, 6),
        ("rollback --to", can_restore, 12),
        ("withdraw", release.served().next().is_some(), 5),
        ("withdraw --undo", !release.withdrawn.is_empty(), 10),
        ("repair", release.published.is_some(), 30),
    ];
    let mut possible = invited.into_iter().filter(|(command, ..)| has_withdrawals || !command.starts_with("withdraw"));
    possible.find(|(_, is_invited, chances)| one_in(if *is_invited { *chances } else { 200 })).map(|it| it.0)
}

pub async fn steer(world: &Arc<World>) {
    for _ in 0..if world.has_operator { LOOKS } else { 0 } {
        sleep(some_seconds(12)).await;
        let Some(command) = choose_command(&world.state().release, world.has_withdrawals) else { continue };
        let (process, stop) = (Process::start(world), CancellationToken::new());
        let (job, patience) = (process.job(), if one_in(2) { some_seconds(20) } else { AMPLE });
        process.note(format_args!("is asked to {command}"));
        let resumptions = world.referee.lock().steering.resumptions;
        world.referee.lock().steering.approval_was_asked |= command == "approve";
        let work = async {
            match command {
                "pause" => operator::pause(&job, None).await,
                "resume" => operator::resume(&job).await,
                "approve" => operator::approve(&job, one_in(2).then(|| fastrand::u64(1..=4))).await.map(drop),
                "rollback" => operator::roll_back(&job, None, false, &stop).await.map(drop),
                "rollback --to" => {
                    operator::roll_back(&job, Some(fastrand::u64(1..=3)), fastrand::bool(), &stop).await.map(drop)
                }
                "withdraw" => withdraw::withdraw(&job, &[format!("P{}", fastrand::u8(10..30))], &stop).await.map(drop),
                "withdraw --undo" => {
                    let names = Vec::from_iter(world.state().release.withdrawn.names().into_iter().take(1).cloned());
                    world.referee.lock().republishing_was_asked = true;
                    withdraw::undo(&job, &names).await.map(drop)
                }
                _ => operator::repair(&job, &stop).await.map(drop),
            }
        };
        if live(&process, &stop, patience, Box::pin(work)).await.is_some() && command == "pause" {
            let steering = &mut world.referee.lock().steering;
            steering.is_paused |= steering.resumptions == resumptions;
        }
    }
}

/// Leaves the job running. Changing the state also voids each request that is still on its way.
pub async fn leave(world: &Arc<World>) {
    let job = Process::start(world).job();
    if world.has_operator && operator::pause(&job, None).await.is_ok() {
        operator::resume(&job).await.unwrap();
    }
}

/// Deletes one report and changes another, and has them repaired.
pub async fn break_and_repair(world: &Arc<World>) -> Result<(), String> {
    let mut names = world.destination.names();
    names.retain(|name| !world.referee.lock().users_files.contains(name));
    fastrand::shuffle(&mut names);
    if let [missing, different, ..] = &names[..] {
        world.destination.delete(missing, &Condition::None).await.unwrap();
        put(&world.destination, different, b"{}".into()).await;
    }
    let repaired = operator::repair(&Process::start(world).job(), &CancellationToken::new()).await;
    repaired.map(drop).map_err(|error| error.to_string())
}

/// The referee's part that watches the operator's guarantees.
#[derive(Default)]
pub struct Steering {
    /// A `pause` has returned, and nothing has resumed the job since it was asked for.
    pub is_paused: bool,
    pub resumptions: u32,
    pub approval_was_asked: bool,
    /// The epochs of rollbacks and withdrawals.
    pub urgent_epochs: BTreeSet<u64>,
    /// The epoch in which each report was last written.
    pub written_in: BTreeMap<String, u64>,
}

impl Steering {
    pub fn see_resumption(&mut self) {
        (self.is_paused, self.resumptions) = (false, self.resumptions + 1);
    }

    pub fn see_change_sent(&self, world: &World, name: &str, epoch: u64) {
        let is_allowed = !self.is_paused || self.urgent_epochs.contains(&epoch);
        world.require(is_allowed, format_args!("a change to {name} started after `pause` had returned"));
    }

    /// A generation has gone live with no approval. The limits are worked out here anew, from the model.
    pub fn see_guards_passed(world: &World, published: &Site, site: &Site) {
        let (published, reports) = (&published.reports, &site.reports);
        let is_within = |count: usize, limit: Option<f64>| {
            limit.is_none_or(|limit| count as f64 * 100.0 <= limit * published.len() as f64)
        };
        let changed = published.iter().filter(|(name, body)| reports.get(*name) != Some(body)).count();
        let limits = world.settings().holding.limits.given;
        let may_pass = is_within(published.len().saturating_sub(reports.len()), limits.shrink)
            && is_within(changed, limits.changed);
        world.require(may_pass, format_args!("a generation went live that should have been held"));
    }

    /// What epochs after `last_epoch` have written, and `restored` does not have.
    pub fn undone_names(&self, world: &World, restored: &Site, last_epoch: u64) -> Vec<String> {
        let is_undone =
            |name: &String| self.written_in.get(name) > Some(&last_epoch) && !restored.reports.contains_key(name);
        world.destination.names().into_iter().filter(is_undone).collect()
    }
}
