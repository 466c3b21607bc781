//! The names of tasks, under which their claims and results are stored.

use std::fmt;

/// Work for one worker at a time.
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
    /// Takes the candidate from phase to phase, until it is live, held or bad.
    Prepare,
    Write(usize),
    /// Takes a deployment from phase to phase, until it is finished.
    Deploy,
    /// Tidying belongs to no epoch, and needs no claim.
    Tidy,
}

impl Task {
    pub const TIDY: Self = Self { epoch: 0, step: Step::Tidy };
}

impl Step {
    /// A leading step ends phases by changing the state. The others run side by side, and each leaves a result.
    pub fn is_leading(self) -> bool {
        matches!(self, Self::Prepare | Self::Deploy | Self::Tidy)
    }

    /// Whether it may change what others read.
    pub fn is_deploying(self) -> bool {
        matches!(self, Self::Write(_) | Self::Deploy)
    }

    pub fn parse(text: &str) -> Option<Self> {
        let number = text.rsplit_once('-').and_then(|(_, number)| number.parse().ok()).unwrap_or(0);
        let numbered = [Self::Convert, Self::Shuffle, Self::Write].map(|step| step(number));
        numbered.into_iter().chain([Self::Prepare, Self::Deploy, Self::Tidy]).find(|step| step.to_string() == text)
    }
}

/// This spelling is used in queue messages, and in the names of claims and results.
impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Convert(number) => write!(f, "convert-{number}"),
            Self::Shuffle(number) => write!(f, "shuffle-{number}"),
            Self::Prepare => f.write_str("prepare"),
            Self::Write(batch) => write!(f, "write-{batch}"),
            Self::Deploy => f.write_str("deploy"),
            Self::Tidy => f.write_str("tidy"),
        }
    }
}
