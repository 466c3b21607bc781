//! The tasks, each for one worker at a time, and which of them can be done now.
//!
//! A candidate has one `Judge` task and a live generation one `Finish`. That task takes it from phase to phase under
//! one claim. Only where a phase has work for several workers does it stand back, until the shared tasks are done.

use std::collections::BTreeSet;
use std::fmt;

use crate::release::{CandidatePhase, Live, LivePhase, State};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Task {
    pub epoch: u64,
    pub step: Step,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Convert(usize),
    /// The tasks of all rounds are numbered through.
    Shuffle(usize),
    Judge,
    Publish(usize),
    Finish,
    /// It belongs to no generation, and needs no claim.
    Tidy,
}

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
    Ruling,
    Starting,
    Planning,
    Publishing {
        batches: usize,
    },
    /// Taking away what late writes may have created. It falls to the last epoch that wrote.
    DeletingAgain,
    Tidying,
}

impl Phase {
    /// The work that must be done before it can end.
    pub fn steps(self) -> Vec<Step> {
        match self {
            Self::Converting { tasks } => (0..tasks).map(Step::Convert).collect(),
            Self::Shuffling { round, tasks } => (round * tasks..(round + 1) * tasks).map(Step::Shuffle).collect(),
            Self::Publishing { batches } => (0..batches).map(Step::Publish).collect(),
            Self::Ruling | Self::Starting | Self::Planning | Self::DeletingAgain | Self::Tidying => Vec::new(),
        }
    }

    /// Whether those are tasks of their own. A single one is not worth a claim.
    pub fn is_shared(self) -> bool {
        self.steps().len() > 1
    }
}

impl Task {
    pub const TIDY: Self = Self { epoch: 0, step: Step::Tidy };

    /// The tasks that end phases, the most urgent first. Not all need be current.
    pub fn leading(state: &State) -> impl Iterator<Item = Self> {
        let judge = state.candidate.as_ref().map(|it| Self { epoch: it.generation.id, step: Step::Judge });
        let last_writer = state.live.as_ref().map(|it| it.epoch).or(state.ledger.latest.as_ref().map(|it| it.epoch));
        let finish = last_writer.map(|epoch| Self { epoch, step: Step::Finish });
        // There is little point in writing a generation that is about to be superseded.
        let in_order = if state.live.is_some() && state.may_supersede() { [judge, finish] } else { [finish, judge] };
        in_order.into_iter().flatten().chain([Self::TIDY])
    }

    /// `None` if the state has moved on from this task, or is paused.
    pub fn phase(self, state: &State) -> Option<Phase> {
        if state.pause.is_some() && !(self.step.is_live() && state.live.as_ref().is_some_and(Live::is_rollback)) {
            return None;
        }
        let phase = match self.step {
            Step::Convert(_) | Step::Shuffle(_) | Step::Judge => self.candidate_phase(state),
            Step::Publish(_) | Step::Finish => self.live_phase(state),
            Step::Tidy => state.untidy.then_some(Phase::Tidying),
        };
        phase.filter(|phase| self.step.is_leading() || (phase.is_shared() && phase.steps().contains(&self.step)))
    }

    pub fn is_current(self, state: &State) -> bool {
        self.phase(state).is_some()
    }

    fn candidate_phase(self, state: &State) -> Option<Phase> {
        match state.candidate.as_ref().filter(|it| it.generation.id == self.epoch)?.phase {
            CandidatePhase::Converting { tasks } => Some(Phase::Converting { tasks }),
            CandidatePhase::Shuffling { round, tasks } => Some(Phase::Shuffling { round, tasks }),
            CandidatePhase::Passed => state.may_supersede().then_some(Phase::Ruling),
            CandidatePhase::Held(_) | CandidatePhase::Bad(_) | CandidatePhase::Abandoned => None,
        }
    }

    fn live_phase(self, state: &State) -> Option<Phase> {
        let Some(live) = &state.live else {
            let wrote_last = state.ledger.latest.as_ref().is_some_and(|it| it.epoch == self.epoch);
            return (state.must_delete_again && wrote_last).then_some(Phase::DeletingAgain);
        };
        (live.epoch == self.epoch).then_some(match live.phase {
            LivePhase::Starting => Phase::Starting,
            LivePhase::Planning => Phase::Planning,
            LivePhase::Publishing { .. } => Phase::Publishing { batches: live.generation.batches },
        })
    }
}

impl Step {
    /// Such a step ends phases by changing the state. Each of the others leaves a result, and they run side by side.
    pub fn is_leading(self) -> bool {
        matches!(self, Self::Judge | Self::Finish | Self::Tidy)
    }

    /// Whether it may change what others read.
    pub fn is_live(self) -> bool {
        matches!(self, Self::Publish(_) | Self::Finish)
    }

    pub fn parse(text: &str) -> Option<Self> {
        let number = text.rsplit_once('-').and_then(|(_, number)| number.parse().ok()).unwrap_or(0);
        let numbered = [Self::Convert, Self::Shuffle, Self::Publish].map(|step| step(number));
        numbered.into_iter().chain([Self::Judge, Self::Finish, Self::Tidy]).find(|step| step.to_string() == text)
    }
}

/// As in queue messages, and in the names of claims and results.
impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Convert(number) => write!(f, "convert-{number}"),
            Self::Shuffle(number) => write!(f, "shuffle-{number}"),
            Self::Judge => f.write_str("judge"),
            Self::Publish(batch) => write!(f, "publish-{batch}"),
            Self::Finish => f.write_str("finish"),
            Self::Tidy => f.write_str("tidy"),
        }
    }
}

/// What can be done now, the most urgent first. `done` holds the tasks that have left a result.
pub fn next_tasks(state: &State, done: &BTreeSet<Task>) -> Vec<Task> {
    let pending = |leader: Task| {
        let phase = leader.phase(state)?;
        let shared = phase.steps().into_iter().filter(|_| phase.is_shared()).map(|step| Task { step, ..leader });
        Some(Vec::from_iter(shared.filter(|task| !done.contains(task))))
            .filter(|it| !it.is_empty())
            .or(Some(vec![leader]))
    };
    Task::leading(state).filter_map(pending).flatten().collect()
}
