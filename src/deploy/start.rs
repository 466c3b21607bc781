//! Makes it safe for a deployment to write.

use super::deployer::Deployer;
use super::late_writes::{self, LateWrites};
use super::ledger::{self, Ledger};
use super::state::{DeployWarning, Deployment};
use crate::work::Result;

#[derive(Clone)]
pub struct Started {
    pub ledger: Ledger,
    pub late_writes: LateWrites,
    pub warning: Option<DeployWarning>,
}

impl Deployer<'_> {
    pub async fn start(self, deployment: &Deployment) -> Result<Started> {
        let Self { work, destination, state, .. } = self;
        let mut late_writes = late_writes::wait_out(work, destination, &state.late_writes, deployment.epoch).await?;
        destination.sweep().await?;
        // The ledger must have each name before a report of that name can exist.
        let case = destination.letter_case().await;
        let (mut ledger, warning) =
            ledger::enter(work, &state.ledger, &mut late_writes.deleted, deployment, case).await?;
        ledger.settled.iter_mut().for_each(|it| it.note(&deployment.target));
        Ok(Started { ledger, late_writes, warning })
    }
}
