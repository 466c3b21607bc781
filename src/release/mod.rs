//! Decides which snapshot is served. Nothing here makes a request.
//!
//! [`Release`] is its part of the job's state. Each version of the table is a [`Generation`], which takes this way:
//!
//! 1. `decide` says whether the source's data is due. It then becomes the `candidate`, and its snapshot is built.
//! 2. `review` asks the `guards`. The generation goes `live`, or waits in a `hold` until `commands` has an approval.
//! 3. Once a live generation is deployed it is `published`, and is kept for a rollback.
//!
//! `hiding` says what a generation must lose before it is deployed. Each outcome leaves a notice in the `outbox`.

mod candidate;
mod command_error;
mod commands;
mod decide;
mod generation;
pub mod guards;
mod hiding;
mod history;
mod hold;
mod live;
mod outbox;
mod published;
mod review;
mod seen;
mod settings;
mod skip_reason;
mod state;
mod warning;

pub use self::candidate::{Adoption, Candidate, Options, Stage};
pub use self::command_error::CommandError;
pub use self::commands::Request;
pub use self::decide::{Decision, Facts, RestartPolicy, decide, decide_on_pause};
pub use self::generation::{DataVersion, Generation, GenerationId, PruningPutOff};
pub use self::guards::evidence::{Comparison, CutPart, Evidence, FieldFindings, SizedEndpoint};
pub use self::guards::field_guard::{FieldGuard, Reviewed};
pub use self::guards::hold_reason::HoldReason;
pub use self::guards::known_members::KnownMembers;
pub use self::guards::limits::{Limits, Percents};
pub use self::guards::precedents::Precedents;
pub use self::guards::wording::Held;
pub use self::hiding::{Exposure, LeftOut};
pub use self::history::HistoryEntry;
pub use self::hold::{Hold, HoldCause, LastHold};
pub use self::live::{Live, Purpose};
pub use self::outbox::{Event, Notice, Outbox};
pub use self::published::{Deployed, Kept, PendingRetry, Published};
pub use self::review::{Review, ReviewOutcome, Terms};
pub use self::settings::{GenerationSettings, GuardSwitches, Holding, Pruning, Serving};
pub use self::skip_reason::{SkipReason, newer_data_in_words};
pub use self::state::{Pause, Release};
pub use self::warning::ReleaseWarning;
