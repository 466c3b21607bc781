//! Makes the destination equal one snapshot. It does not know whether that publishes, restores or repairs.
//!
//! A [`Target`] is the one input, and [`DeployState`] records how far its deployment has come.
//!
//! 1. `start` waits out the `late_writes` of earlier deployments, and enters the snapshot's names in the `ledger`.
//! 2. `plan` has the destination's listing `compare`d with the snapshot, and decides what to skip and what to delete.
//!    What the listing does not show comes from the record of the last deployment that `settled`.
//! 3. Each `batch` of reports goes through the `writer`.
//! 4. `finish` writes the `documents`, and has stale reports `prune`d.

mod batch;
mod compare;
mod deployer;
mod destination;
pub mod documents;
mod finish;
mod late_writes;
mod ledger;
mod listing;
mod plan;
mod prune;
mod scope;
mod settled;
mod start;
mod state;
mod target;
mod writer;

pub use self::compare::{Comparer, FileState};
pub use self::deployer::{DeployCheckpoint, Deployer};
pub use self::destination::{Destination, ReportHeaders};
pub use self::late_writes::LateWrites;
pub use self::ledger::{LatestDeployment, Ledger};
pub use self::scope::Scope;
pub use self::state::{DeployPhase, DeployState, DeployWarning, Deployment, Workload};
pub use self::target::{StaleReports, Target};
pub use self::writer::ReportWriter;
