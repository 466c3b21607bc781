//! Makes sure that the work area is private and can keep workers apart, before any row goes there.

use super::error::{Error, Result};
use super::job::Job;
use super::state_file::STATE;
use crate::storage::Condition;
use crate::storage::conformance::{self, Breach};
use crate::work::FOLDER;

impl Job {
    /// Only a work area that `is_new` gets the whole trial.
    pub(super) async fn try_work_area(&self, is_new: bool) -> Result<()> {
        if !(is_new && self.work.storage().capabilities().needs_trial) {
            return self.expect_private_work_area(STATE).await;
        }
        self.expect_work_apart_from_site().await?;
        let (work, name) = (self.work.storage(), format!("{FOLDER}trial-{}", uuid::Uuid::new_v4().simple()));
        let tried = match conformance::conditions_refuse(work, &name).await {
            Ok(()) => self.expect_private_work_area(&name).await,
            Err(Breach::Storage(error)) if error.status() != Some(501) => return Err(error.into()),
            Err(_) => Err(Error::NoConditions(work.address(""))),
        };
        work.delete(&name, &Condition::None).await?;
        tried
    }

    async fn expect_private_work_area(&self, known: &str) -> Result<()> {
        let work = self.work.storage();
        if work.answers_anonymous_reads(known).await? { Err(Error::PublicWorkArea(work.address(""))) } else { Ok(()) }
    }

    pub async fn expect_work_apart_from_site(&self) -> Result<()> {
        let work = self.work.storage();
        let may_be_public = self.is_work_beside_site && work.may_be_public_elsewhere().await?;
        if may_be_public { Err(Error::WorkBesideSite(work.address(""))) } else { Ok(()) }
    }
}
