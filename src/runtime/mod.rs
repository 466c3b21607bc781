//! Gets the job's tasks done. It is the only place that joins `snapshot`, `release` and `deploy`.
//!
//! 1. A `run`, or an invocation from the `queue`, has `find` look at the source and begin on data that is due.
//! 2. `schedule` says which tasks the [`State`] calls for, and a `worker` has `perform` take the claim on each.
//! 3. `steps` hands the task to its part, and enters the outcome in the `state_file`. Before a review it gathers the
//!    `evidence`, before a deployment it has `hiding` take out what is hidden, and after
//!    one it has `finish` move the cursor.
//! 4. `tidy` deletes what the state no longer refers to, and `notify` tells what has happened.
//!
//! An `operator` steers the job by changing the same state.

mod assess;
mod begin;
mod claimed_task;
mod error;
pub mod evidence;
mod field_evidence;
mod find;
mod finish;
pub mod hiding;
mod job;
mod notice_body;
pub mod notify;
pub mod operator;
mod outcome;
pub mod perform;
pub mod queue;
pub mod rollback;
pub mod run;
pub mod schedule;
pub mod split;
mod state;
mod state_file;
mod steps;
#[cfg(test)]
mod tests;
pub mod tidy;
pub mod upgrade;
pub mod withdraw;
mod work_trial;
mod worker;

pub use self::assess::Assessment;
pub use self::claimed_task::Checkpoint;
pub use self::error::{Error, Result};
pub use self::find::hours_between;
pub use self::hiding::Hider;
pub use self::job::Job;
pub use self::outcome::{Forecast, Outcome, Verdict};
pub use self::queue::{TaskMessage, Trigger};
pub use self::state::{State, target_of_candidate};
pub use self::upgrade::View;

#[cfg(test)]
pub use self::claimed_task::Ending;
#[cfg(test)]
pub use self::state_file::STATE;
