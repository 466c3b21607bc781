//! The job in short invocations: do a little, and return messages for the rest.
//!
//! A message is only a hint to look at storage. Losing or repeating one costs time and nothing else. Whoever ends a
//! phase announces the tasks of the next, so each task is announced about once.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::claimed_task::Ending;
use super::error::{Error, Result};
use super::find::{Decided, warn_of_dropped};
use super::job::Job;
use super::notify;
use super::outcome::{Outcome, Verdict};
use super::perform::perform;
use super::schedule::next_tasks;
use super::state::State;
use crate::cursor::{ReadCursor, Timestamp};
use crate::release::{Candidate, Decision, RestartPolicy};
use crate::source::EventMeaning;
use crate::work::{FORMAT, Step, Task, envelope};

/// So few tasks are done on the spot, which is quicker than a trip through the queue.
const TASKS_DONE_ON_THE_SPOT: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TaskMessage(Task);

#[derive(Serialize, Deserialize)]
struct StoredMessage {
    format: u32,
    epoch: u64,
    task: String,
}

/// What an invocation is for.
#[derive(Clone, Debug, PartialEq)]
pub enum Trigger {
    Timer,
    /// A blob of this name has changed in the source, or with `None` the folder itself.
    Event(Option<String>),
    Message(TaskMessage),
}

impl TaskMessage {
    pub fn encode(&self) -> String {
        envelope::to_json(&StoredMessage { format: FORMAT, epoch: self.0.epoch, task: self.0.step.to_string() })
    }
}

impl Trigger {
    /// `None` for anything that this release did not write. The timer finds any task that such a message stood for.
    pub fn of_message(text: &str) -> Option<Self> {
        let StoredMessage { format: FORMAT, epoch, task } = serde_json::from_str(text).ok()? else { return None };
        Some(Self::Message(TaskMessage(Task { epoch, step: Step::parse(&task)? })))
    }
}

/// Returns the messages to queue. On `stop` they include the task that was cut short.
pub async fn handle(job: &Job, trigger: Trigger, stop: &CancellationToken) -> Result<Vec<TaskMessage>> {
    job.forget();
    let may_have_news = trigger == Trigger::Timer;
    let mut invocation = Invocation { job, stop, own: None, announces: true, busy: BTreeSet::new(), may_have_news };
    let tasks = invocation.follow(trigger).await;
    // Notices are not tried after each of many batches, or a receiver that is down would slow them all.
    if invocation.may_have_news
        && let Some(Some(warning)) = stop.run_until_cancelled(Box::pin(notify::deliver(job))).await
    {
        tracing::warn!("{warning}");
    }
    Ok(tasks?.into_iter().map(TaskMessage).collect())
}

/// Each part may raise an event, so this reads nothing that grows with their number.
async fn may_have_new_data(job: &Job, changed: &str) -> Result<bool> {
    let marker = match job.source.meaning_of_event(changed) {
        EventMeaning::DependsOn(marker) => job.source.marker(&marker).await?,
        meaning => return Ok(meaning == EventMeaning::MayCompleteData),
    };
    let Some(marker) = marker else { return Ok(false) };
    if job.state.read().await?.state.release.knows_marker(&marker.etag) {
        return Ok(false);
    }
    Ok(Timestamp::clamped(marker.modified) <= job.upstream.load().await?)
}

/// Begins on new data. Bad data fails the invocation, once no other work depends on its success.
async fn look(job: &Job) -> Result<Decided> {
    let found = Box::pin(job.finder().find(RestartPolicy::OnNewSettings)).await?;
    let mut outcome = Outcome::of_decision(&found.decision, &found.state.release, &job.source.address());
    if found.state.release.unfinished().is_none() {
        outcome = outcome.minding_exposure(&found.state.release, &job.settings);
    }
    if matches!(found.decision, Decision::Failed(_)) && found.state.release.live.is_none() && !found.state.untidy {
        expect_good_candidate(&found.state)?;
    }
    match outcome.state {
        Verdict::Due => {}
        Verdict::Blocked | Verdict::Failed => tracing::warn!("{outcome}"),
        _ => tracing::info!("{outcome}"),
    }
    Ok(found)
}

fn expect_good_candidate(state: &State) -> Result<()> {
    state
        .release
        .candidate
        .as_ref()
        .and_then(Candidate::error)
        .map_or(Ok(()), |error| Err(Error::BadData(error.clone())))
}

struct Invocation<'a> {
    job: &'a Job,
    stop: &'a CancellationToken,
    /// The task that the message named.
    own: Option<Task>,
    /// Whether the next tasks may have no messages yet.
    announces: bool,
    /// Tasks that other workers were found to have.
    busy: BTreeSet<Task>,
    /// Whether a notice may be waiting that this invocation should send.
    may_have_news: bool,
}

impl Invocation<'_> {
    /// Returns the tasks to announce.
    async fn follow(&mut self, trigger: Trigger) -> Result<Vec<Task>> {
        let job = self.job;
        match trigger {
            Trigger::Timer => match (look(job).await, job.state.last_seen().filter(|it| it.release.must_go_on())) {
                (Ok(found), _) => next_tasks(&job.work, &found.state).await,
                // A failed invocation queues nothing, and what is hidden would stay public.
                (Err(error), Some(state)) => {
                    tracing::warn!("cannot look for new data: {error}");
                    next_tasks(&job.work, &state).await
                }
                (Err(error), None) => Err(error),
            },
            Trigger::Event(Some(name)) if !may_have_new_data(job, &name).await? => Ok(Vec::new()),
            Trigger::Event(_) => self.work(look(job).await?.state).await,

            Trigger::Message(TaskMessage(task)) => {
                (self.own, self.announces) = (Some(task), task.step.is_leading());
                self.work(job.state.read().await?.state).await
            }
        }
    }

    async fn work(&mut self, mut state: State) -> Result<Vec<Task>> {
        let (mut has_prepared, mut has_finished, mut has_dropped) = (false, false, false);
        loop {
            // Each worker saves its result before it lists them, so the last to end sees that all are done.
            let mut tasks = next_tasks(&self.job.work, &state).await?;
            tasks.retain(|task| !self.busy.contains(task));
            let Some(task) = self.choose(&tasks) else {
                if has_prepared && tasks.is_empty() {
                    expect_good_candidate(&state)?;
                }
                if let Some(retry) = state.release.pending_retry().filter(|_| has_finished && tasks.is_empty()) {
                    return Err(Error::BlobsRefused(retry.refused.clone()));
                }
                return Ok(if self.announces { tasks } else { Vec::new() });
            };
            // It drops one at most, or it would keep a worker with other settings from ever finishing.
            if task.step == Step::Prepare && !has_dropped && self.drop_outdated(&state).await? {
                has_dropped = true;
                state = self.job.state.read().await?.state;
                continue;
            }
            match Box::pin(perform(self.job, &state, task, self.stop)).await? {
                Ending::Stopped => return Ok(if self.announces { tasks } else { vec![task] }),
                Ending::Busy => _ = self.busy.insert(task),
                Ending::Done | Ending::Superseded => self.announces |= task.step.is_leading(),
            }
            has_prepared |= !task.step.is_deploying() && task != Task::TIDY;
            has_finished |= task.step == Step::Deploy;
            self.may_have_news |= task.step.is_leading();
            state = self.state_after(task).await?;
        }
    }

    fn choose(&mut self, tasks: &[Task]) -> Option<Task> {
        let own = self.own.take().filter(|task| tasks.contains(task));
        let leading = || tasks.iter().copied().find(|task| task.step.is_leading());
        let one_of_few = || tasks.first().copied().filter(|_| self.announces && tasks.len() <= TASKS_DONE_ON_THE_SPOT);
        own.or_else(leading).or_else(one_of_few)
    }

    /// Messages may outlast the settings under which their generation was begun. The next timer then begins anew.
    async fn drop_outdated(&self, state: &State) -> Result<bool> {
        let settings = &self.job.settings;
        let Some(number) = state.release.outdated_candidate(settings) else { return Ok(false) };
        let is_outdated = |state: &State| state.release.outdated_candidate(settings).is_some();
        let abandon = |state: &mut State| state.change_release(|release, _| release.abandon_candidate());
        self.job.state.update(&is_outdated, &abandon).await?.inspect(|_| warn_of_dropped(number));
        Ok(true)
    }

    /// Newer data may have waited for the generation that is now finished, and its event is long gone.
    async fn state_after(&self, task: Task) -> Result<State> {
        if task == Task::TIDY {
            match Box::pin(self.job.finder().find(RestartPolicy::Never)).await {
                Ok(found) => return Ok(found.state),
                Err(error) => tracing::warn!("cannot look for newer data: {error}"),
            }
        }
        Ok(self.job.state.read().await?.state)
    }
}
