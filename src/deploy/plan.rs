//! Decides what a deployment writes and deletes.

use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use super::compare::Comparer;
use super::deployer::Deployer;
use super::destination::ReportHeaders;
use super::ledger::{self, Leftover};
use super::listing::{Canary, Compared};
use super::scope::Scope;
use super::state::{DeployPhase, Deployment, Workload};
use super::target::Target;
use crate::mapping::Shaping;
use crate::snapshot::{Layout, NamedRow, RowSet, Snapshot, StoredRows};
use crate::storage::{Kind, Time};
use crate::work::{Result, StoredList, WorkArea, stored_list};

/// The service may refuse a report for its own sake. So many are tried as the canary.
const CANARY_ATTEMPTS: usize = 8;

/// What a deployment writes and deletes.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// The rows that the batches leave out.
    pub skip: RowSet,
    pub written: u64,
    /// The names to delete.
    pub stale: StoredList,
    /// When the listing that those are from was begun.
    pub listed_since: Time,
    pub canary: Option<Canary>,
}

impl Deployer<'_> {
    /// Saves the plan. It also writes the first report, unless one that is there can be the canary.
    pub async fn plan(self, deployment: &Deployment) -> Result<Option<Workload>> {
        let (Self { work, destination, state, .. }, target) = (self, &deployment.target);
        let (snapshot, catalog) = target.snapshot.open(work).await?;
        let reports = StoredRows::of_reports(work, &catalog);
        let mut plan = Plan { skip: reports.losers.clone(), ..Plan::default() };
        if target.skips_inherited_parts {
            let (layout, rows) = (work.load::<Layout>(&snapshot.layout).await?, catalog.rows_by_part());
            layout.inherited.iter().for_each(|part| _ = plan.skip.insert_range(rows[*part].clone()));
        }
        if target.skips_unchanged || target.stale.deletes_any() || state.ledger.has_hidden_names {
            let Some(compared) = self.compare(deployment, &snapshot, &reports).await? else { return Ok(None) };
            let scope = Scope::new(&snapshot.rules, destination.letter_case().await);
            let is_unlisted =
                |Leftover(name, epoch): &Leftover| target.stale.deletes(Some(*epoch)) && !scope.holds(name);
            let unlisted = ledger::read(work, &state.ledger.leftovers, is_unlisted).map_ok(|Leftover(name, _)| name);
            plan.stale = stored_list::append(work, deployment.epoch, compared.stale, unlisted).await?;
            plan.listed_since = compared.began;
            if target.skips_unchanged {
                (plan.skip.0, plan.canary) = (&plan.skip.0 | compared.unchanged.0, compared.canary);
            }
        }
        plan.written = u64::from(reports.count()) - plan.skip.len();
        if plan.canary.is_none() {
            plan.canary = self.write_canary(target, &snapshot.rules.shaping, &reports, &mut plan.skip).await?;
        }
        Ok(Some(Workload {
            plan: work.save(deployment.epoch, "plan", &plan).await?,
            batches: catalog.batches.len(),
            rows: reports.count().into(),
            bytes: catalog.reports().map(|(_, bundle)| bundle.bytes).sum(),
            is_compressed: snapshot.rules.shaping.gzip,
        }))
    }

    /// One listing serves the guards, skipping and pruning, unless something has happened since the guards saw it.
    async fn compare(
        self,
        deployment: &Deployment,
        snapshot: &Snapshot,
        reports: &StoredRows<'_>,
    ) -> Result<Option<Compared>> {
        let (Self { work, destination, state, claim, .. }, target) = (self, &deployment.target);
        // Since this snapshot was complete, a late write can only have repeated one of its own reports.
        let was_complete = state.ledger.latest.as_ref().is_some_and(|it| it.was_complete);
        let may_replace_up_to = state.late_writes.may_replace_up_to.filter(|_| !was_complete);
        if let Some(name) = deployment.compared.as_ref().filter(|_| !state.ledger.has_hidden_names)
            && let compared = work.load::<Compared>(name).await?
            && compared.still_holds(state.revision, may_replace_up_to, claim.now())
        {
            return Ok(Some(compared));
        }
        let index = reports.index(destination.letter_case().await).await?;
        let mut comparer = Comparer::of(work, state, target, &snapshot.rules, &index).await?;
        comparer.may_replace_up_to = may_replace_up_to;
        comparer.compare(self, target, target.skips_unchanged).await
    }

    /// Writes one report before all others, and adds its row to `skip`. `None` if there is none to write.
    async fn write_canary(
        self,
        target: &Target,
        shaping: &Shaping,
        reports: &StoredRows<'_>,
        skip: &mut RowSet,
    ) -> Result<Option<Canary>> {
        let first = RowSet((0..reports.count()).filter(|row| !skip.contains(*row)).take(CANARY_ATTEMPTS).collect());
        let (mut rows, headers) = (reports.read(&first), ReportHeaders::new(shaping, &target.cache_control));
        while let Some(NamedRow { number, name, json }) = rows.try_next().await? {
            let body = shaping.body_of(json).into_owned();
            let admission = self.destination.writes.admit(body.len()).await;
            match self.destination.write(&name, body.into(), headers, admission, Some(&self.claim.fence)).await {
                Ok(etag) => {
                    skip.insert(number);
                    return Ok(Some(Canary { name, etag }));
                }
                Err(error) if error.kind() == Kind::BlobRefused => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(None)
    }
}

impl Deployment {
    /// The plan is empty until the deployment is planned.
    pub async fn load_plan(&self, work: &WorkArea) -> Result<Plan> {
        match &self.phase {
            DeployPhase::Writing(workload) => work.load(&workload.plan).await,
            DeployPhase::Starting | DeployPhase::Planning => Ok(Plan::default()),
        }
    }
}
