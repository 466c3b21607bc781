//! Gets the job's tasks done.

mod error;
pub mod evidence;
pub mod field_evidence;
pub mod find;
mod finish;
mod job;
pub mod notify;
pub mod operator;
mod outcome;
pub mod perform;
pub mod queue;
pub mod run;
pub mod schedule;
pub mod split;
pub mod state_file;
mod steps;
#[cfg(test)]
mod tests;
pub mod tidy;
pub mod upgrade;
mod worker;

pub use self::error::{Error, Result, unless_damaged};
pub use self::field_evidence::review;
pub use self::find::hours_between;
pub use self::job::Job;
pub use self::outcome::{Forecast, Outcome, Verdict};
pub use self::queue::{TaskMessage, Trigger};
pub use self::schedule::{Phase, Step, Task};
pub use self::state_file::{STATE, StoredState};
pub use self::tidy::tidy;
