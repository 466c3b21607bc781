//! The tasks that the state calls for, and which of them can be done now.
//!
//! A candidate has one `Prepare` task and a deployment one `Deploy` task, which takes it from phase to phase under one
//! claim. Only where a phase has work for several workers does that task stand back, until the shared tasks are done.

use super::error::Result;
use super::state::State;
use crate::deploy::DeployPhase;
use crate::release::Stage;
use crate::snapshot::Build;
use crate::work::{Step, Task, WorkArea, results};

/// What the state has a task do. Each phase ends with one change of the state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    Converting {
        tasks: usize,
    },
    Shuffling {
        round: usize,
        tasks: usize,
    },
    Reviewing,
    /// What is hidden is being taken out of the live generation.
    Hiding,
    Starting,
    Planning,
    Writing {
        batches: usize,
    },
    /// The last epoch that wrote takes away what late writes may have created.
    DeletingAgain,
    Tidying,
}

impl Phase {
    /// The work that must be done before it can end.
    pub fn steps(self) -> Vec<Step> {
        match self {
            Self::Converting { tasks } => (0..tasks).map(Step::Convert).collect(),
            Self::Shuffling { round, tasks } => (round * tasks..(round + 1) * tasks).map(Step::Shuffle).collect(),
            Self::Writing { batches } => (0..batches).map(Step::Write).collect(),
            Self::Reviewing | Self::Hiding | Self::Starting | Self::Planning | Self::DeletingAgain | Self::Tidying => {
                Vec::new()
            }
        }
    }

    /// Whether its steps are tasks of their own. A single step is not worth a claim.
    pub fn is_shared(self) -> bool {
        self.steps().len() > 1
    }
}

impl State {
    /// The tasks that end phases, the most urgent first. The state need not call for all of them.
    fn leading_tasks(&self) -> impl Iterator<Item = Task> + use<> {
        let prepare = self.release.candidate.as_ref().map(|it| Task { epoch: it.epoch, step: Step::Prepare });
        let deploy = self.deploy.last_writer().map(|(epoch, _)| Task { epoch, step: Step::Deploy });
        // There is little point in writing a generation that is about to be superseded.
        let is_superseded = self.release.live.is_some() && self.release.may_supersede();
        (if is_superseded { [prepare, deploy] } else { [deploy, prepare] }).into_iter().flatten().chain([Task::TIDY])
    }

    /// `None` if the state has moved on from this task, or is paused.
    pub fn phase_of(&self, task: Task) -> Option<Phase> {
        let is_exempt_from_pause =
            task.step.is_deploying() && self.release.live.as_ref().is_some_and(|live| live.purpose.is_urgent());
        self.unpaused_phase_of(task).filter(|_| self.release.pause.is_none() || is_exempt_from_pause)
    }

    /// The task's phase if the job were not paused.
    pub fn unpaused_phase_of(&self, Task { epoch, step }: Task) -> Option<Phase> {
        let phase = match step {
            Step::Convert(_) | Step::Shuffle(_) | Step::Prepare => self.candidate_phase(epoch),
            Step::Write(_) | Step::Deploy => self.deploy_phase(epoch),
            Step::Tidy => self.untidy.then_some(Phase::Tidying),
        };
        phase.filter(|phase| step.is_leading() || (phase.is_shared() && phase.steps().contains(&step)))
    }

    pub fn calls_for(&self, task: Task) -> bool {
        self.phase_of(task).is_some()
    }

    fn candidate_phase(&self, epoch: u64) -> Option<Phase> {
        match self.release.candidate.as_ref().filter(|it| it.epoch == epoch)?.stage {
            Stage::Building(Build::Converting { tasks, .. }) => Some(Phase::Converting { tasks }),
            Stage::Building(Build::Shuffling { round, tasks, .. }) => Some(Phase::Shuffling { round, tasks }),
            Stage::Built => self.release.may_supersede().then_some(Phase::Reviewing),
            Stage::Bad { .. } | Stage::Abandoned => None,
        }
    }

    fn deploy_phase(&self, epoch: u64) -> Option<Phase> {
        self.deploy.last_writer().filter(|(last, _)| *last == epoch)?;
        match self.deploy.current.as_ref().map(|it| &it.phase) {
            None => self.deploy.late_writes.is_deletion_due.then_some(Phase::DeletingAgain),
            Some(DeployPhase::Starting) if self.release.live_reduction().is_some() => Some(Phase::Hiding),
            Some(DeployPhase::Starting) => Some(Phase::Starting),
            Some(DeployPhase::Planning) => Some(Phase::Planning),
            Some(DeployPhase::Writing(workload)) => Some(Phase::Writing { batches: workload.batches }),
        }
    }
}

/// What can be done now, the most urgent first.
pub async fn next_tasks(work: &WorkArea, state: &State) -> Result<Vec<Task>> {
    let mut tasks = Vec::new();
    for leader in state.leading_tasks() {
        let Some(phase) = state.phase_of(leader) else { continue };
        let mut shared = Vec::new();
        if phase.is_shared() {
            let done = results::done(work, leader.epoch).await?;
            shared
                .extend(phase.steps().into_iter().map(|step| Task { step, ..leader }).filter(|it| !done.contains(it)));
        }
        tasks.extend(if shared.is_empty() { vec![leader] } else { shared });
    }
    Ok(tasks)
}
