//! Does the tasks that are due, several at once, and waits for those that other workers have.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::claimed_task::Ending;
use super::error::{Error, Result};
use super::job::Job;
use super::perform::perform;
use super::schedule::{Phase, next_tasks};
use super::state::State;
use crate::deploy::Workload;
use crate::snapshot::shuffle;
use crate::work::{Step, Task};

/// Enough to use a few cores, and few enough to leave tasks for other workers.
const TASKS_AT_ONCE: usize = 4;
/// Taking the next batch takes about so many round trips, in which the batches at hand must keep the limiter full.
const ROUND_TRIPS_TO_NEXT_BATCH: u64 = 6;
const MOST_BATCHES_AT_ONCE: u64 = 8;
/// Each batch holds one report while it waits for its turn.
const MOST_WAITING_BYTES: u64 = 32 << 20;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub struct Worker<'a> {
    job: &'a Arc<Job>,
    stop: &'a CancellationToken,
    /// It leaves the candidate to the next run.
    is_for_live_only: bool,
    /// Tasks that would only fail again. The others go on, and then the run fails.
    set_aside: BTreeMap<Task, Error>,
}

/// What came of trying some tasks.
#[derive(Clone, Copy, PartialEq)]
enum Round {
    /// Other workers have them all.
    Busy,
    Advanced,
    Stopped,
}

impl<'a> Worker<'a> {
    pub fn new(job: &'a Arc<Job>, stop: &'a CancellationToken) -> Self {
        Self { job, stop, is_for_live_only: false, set_aside: BTreeMap::new() }
    }

    /// A command that has asked for one thing must publish nothing else.
    pub fn for_live_only(job: &'a Arc<Job>, stop: &'a CancellationToken) -> Self {
        Self { is_for_live_only: true, ..Self::new(job, stop) }
    }

    /// Works until there is no task left, or the state `is_enough`. Returns that state, or `None` if it was stopped.
    pub async fn work_until(mut self, mut state: State, is_enough: impl Fn(&State) -> bool) -> Result<Option<State>> {
        let (work, mut pause) = (&self.job.work, FIRST_PAUSE);
        loop {
            let Some(tasks) = self.stop.run_until_cancelled(next_tasks(work, &state)).await else {
                return Ok(None);
            };
            let mut tasks = tasks?;
            tasks.retain(|task| !self.is_for_live_only || task.step.is_deploying() || *task == Task::TIDY);
            if is_enough(&state) {
                tasks.retain(|task| matches!(state.phase_of(*task), Some(Phase::DeletingAgain | Phase::Tidying)));
            }
            self.set_aside.retain(|task, _| tasks.contains(task));
            tasks.retain(|task| !self.set_aside.contains_key(task));
            if tasks.is_empty() {
                return self.set_aside.into_values().next().map_or(Ok(Some(state)), Err);
            }

            let before = Arc::new(state);
            let round = self.try_each_epoch(&before, &tasks).await?;
            self.job.progress.set_waiting(round == Round::Busy);
            match round {
                Round::Stopped => return Ok(None),
                Round::Advanced => pause = FIRST_PAUSE,
                Round::Busy => {
                    if pause == FIRST_PAUSE {
                        tracing::info!("waiting for other workers; the work of one that died is free after 20 s");
                    }
                    self.stop.run_until_cancelled(sleep(pause)).await;
                    pause = LONGEST_PAUSE.min(pause * 2);
                }
            }
            let Some(after) = self.stop.run_until_cancelled(self.job.state.after(&before)).await else {
                return Ok(None);
            };
            state = after?;
        }
    }

    /// Turns to the less urgent generation only if other workers have all tasks of the more urgent one.
    async fn try_each_epoch(&mut self, state: &Arc<State>, tasks: &[Task]) -> Result<Round> {
        for tasks in tasks.chunk_by(|a, b| a.epoch == b.epoch) {
            self.show_progress(state, tasks);
            let round = self.try_all(state, tasks).await?;
            if round != Round::Busy {
                return Ok(round);
            }
        }
        Ok(Round::Busy)
    }

    async fn try_all(&mut self, state: &Arc<State>, tasks: &[Task]) -> Result<Round> {
        let at_once = tasks.first().map_or(1, |task| self.tasks_at_once(state, task.step));
        let (mut waiting, mut running) = (tasks.iter().copied(), JoinSet::new());
        // Tasks are halted and not dropped, so that they release their claims.
        let halt = self.stop.child_token();
        let (mut round, mut first_error, mut may_start_more) = (Round::Busy, None, true);
        loop {
            let room = if may_start_more { at_once - running.len() } else { 0 };
            for task in waiting.by_ref().take(room) {
                let runtime = self.runtime_for(state, task);
                let (job, state, halt) = (Arc::clone(self.job), Arc::clone(state), halt.clone());
                running.spawn_on(async move { (task, perform(&job, &state, task, &halt).await) }, &runtime);
            }
            let Some(ended) = running.join_next().await else { break };
            let (task, ending) = ended.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
            if !matches!(ending, Ok(Ending::Busy)) {
                round = Round::Advanced;
            }
            match ending {
                Ok(Ending::Busy | Ending::Done) => {}
                Ok(Ending::Superseded | Ending::Stopped) => may_start_more = false,
                Err(error) if error.is_confined_to_task() => drop(self.set_aside.insert(task, error)),
                Err(error) => {
                    first_error.get_or_insert(error);
                    may_start_more = false;
                    halt.cancel();
                }
            }
        }
        first_error.map_or(Ok(if self.stop.is_cancelled() { Round::Stopped } else { round }), Err)
    }

    /// A worker claims another batch only while it has room for more writes.
    fn tasks_at_once(&self, state: &State, step: Step) -> usize {
        match (step, state.deploy.workload()) {
            (Step::Write(_), Some(Workload { batches, rows, bytes, is_compressed: false, .. })) => {
                let rows_each = rows.div_ceil(*batches.max(&1) as u64).max(1);
                let rows_wanted = ROUND_TRIPS_TO_NEXT_BATCH * self.job.destination.writes.most_in_flight();
                let room = (MOST_WAITING_BYTES / (bytes / rows.max(&1)).max(1)).clamp(2, MOST_BATCHES_AT_ONCE);
                (1 + rows_wanted.div_ceil(rows_each)).min(room) as usize
            }
            (Step::Shuffle(_), _) => shuffle::TASKS_AT_ONCE,
            _ => TASKS_AT_ONCE,
        }
    }

    fn runtime_for(&self, state: &State, task: Task) -> Handle {
        // Compressing takes far longer than sending, and needs all cores.
        let compresses = state.deploy.workload().is_some_and(|it| it.is_compressed);
        let only_sends = matches!(task.step, Step::Write(_)) && !compresses;
        self.job.network_thread.clone().filter(|_| only_sends).unwrap_or_else(Handle::current)
    }

    fn show_progress(&self, state: &State, tasks: &[Task]) {
        // This is exact for a whole phase, and an estimate for the rest of one.
        let share = |total: u64, of: usize| total * tasks.len().min(of) as u64 / of.max(1) as u64;
        let progress = &self.job.progress;
        match (
            tasks.last().and_then(|task| Some((task.step, state.phase_of(*task)?))),
            state.release.candidate_generation(),
            state.deploy.workload(),
        ) {
            (Some((Step::Convert(_), Phase::Converting { tasks })), Some(it), _) => {
                progress.start_bytes("Reading", share(it.data.size, tasks))
            }
            (Some((Step::Shuffle(_), _)), ..) => progress.start_count("Grouping", tasks.len() as u64, "tasks"),
            (Some((Step::Write(_), _)), _, Some(it)) => {
                progress.start_count("Publishing", share(it.rows, it.batches), "reports")
            }
            (Some((Step::Prepare, _)), ..) => progress.start_step("Checking"),
            (Some((_, Phase::Starting | Phase::Planning)), ..) => progress.start_step("Publishing"),
            _ => progress.start_step("Finishing"),
        }
    }
}
