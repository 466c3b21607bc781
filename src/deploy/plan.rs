//! Makes it safe for the live generation to write, and decides what it writes and deletes.

use chrono::TimeDelta;
use futures::TryStreamExt;

use super::compare::{Comparer, ListingPurpose};
use super::destination::Destination;
use super::ledger::{self, Leftover};
use super::listing::{Canary, Compared, Plan};
use super::scope::Scope;
use super::writer::NamedRow;
use crate::compat::nuget::copies;
use crate::mapping::Rules;
use crate::release::{Live, LivePhase, Purpose, State};
use crate::runtime::Result;
use crate::snapshot::{Catalog, RowSet, StoredRows};
use crate::storage::Kind;
use crate::work::{Claim, WorkArea, claim_record, stored_list};

/// How long a write may be on its way.
const LATEST_WRITE: TimeDelta = TimeDelta::minutes(15);
/// The service may refuse a report for its own sake. So many are tried as the witness.
const CANARY_ATTEMPTS: usize = 8;
/// A listing that the candidate made is used for this long.
const OLDEST_COMPARISON: TimeDelta = TimeDelta::minutes(15);

pub async fn start(
    work: &WorkArea,
    destination: &Destination,
    state: &State,
    live: &Live,
    claim: &Claim<'_>,
) -> Result<()> {
    let unanswered = claim_record::outlast_writers_before(work, live.epoch).await?;
    destination.sweep().await?;
    // The ledger must have each name before a report of that name can exist.
    let (mut ledger, warnings) = ledger::enter(work, &state.ledger, live, destination.letter_case().await).await?;
    let late_writes = unanswered.writes.filter(|_| destination.capabilities().fence.lets_late_writes_create());
    ledger.late_writes_until = ledger.late_writes_until.max(late_writes.map(|expiry| expiry + LATEST_WRITE));
    if live.options.adoption.is_none() {
        copies::lower_flags(work, claim).await?;
    }
    claim
        .update_state(|state| {
            state.distrust_until = state.distrust_until.max(unanswered.changes);
            state.start_live(ledger.clone(), claim.now());
            state.live.iter_mut().for_each(|live| live.warnings.extend(warnings.iter().cloned()));
        })
        .await
}

/// It also writes the first report.
pub async fn plan(
    work: &WorkArea,
    destination: &Destination,
    state: &State,
    live: &Live,
    claim: &Claim<'_>,
) -> Result<()> {
    let (catalog, rules) = (work.catalog(&live.generation).await?, &live.generation.recipe.rules);
    let reports = StoredRows::of_reports(work, &catalog);
    let mut plan = Plan { skip: reports.losers.clone(), ..Plan::default() };
    if live.options.adoption.is_some() {
        let rows = catalog.rows_by_part();
        work.layout(&live.generation)
            .await?
            .inherited
            .iter()
            .for_each(|part| _ = plan.skip.insert_range(rows[*part].clone()));
    }
    if live.options.skip_unchanged || live.prunes() {
        let Some(compared) = compare(work, destination, state, live, &catalog, claim).await? else { return Ok(()) };
        let scope = Scope::new(rules, destination.letter_case().await);
        let is_unlisted = |Leftover(name, epoch): &Leftover| live.deletes(Some(*epoch)) && !scope.holds(name);
        let unlisted = ledger::read(work, &state.ledger.leftovers, is_unlisted).map_ok(|Leftover(name, _)| name);
        plan.stale = stored_list::append(work, live.epoch, compared.stale, unlisted).await?;
        plan.listed_since = compared.began;
        if live.options.skip_unchanged {
            (plan.skip.0, plan.witness) = (&plan.skip.0 | compared.unchanged.0, compared.witness);
        }
    }
    plan.written = u64::from(reports.count()) - plan.skip.len();
    if plan.witness.is_none() {
        plan.witness = write_canary(&reports, &mut plan.skip, destination, rules, claim).await?;
    }
    let phase = LivePhase::Publishing { plan: work.save(live.epoch, "plan", &plan).await? };
    claim.update_state(|state| state.live.iter_mut().for_each(|live| live.phase = phase.clone())).await
}

/// One listing serves the guards, skipping and pruning, unless something has happened since the guards saw it.
async fn compare(
    work: &WorkArea,
    destination: &Destination,
    state: &State,
    live: &Live,
    catalog: &Catalog,
    claim: &Claim<'_>,
) -> Result<Option<Compared>> {
    // Since the published generation was finished, a late write can only have repeated one of its own.
    let distrust_until = state.distrust_until.filter(|_| live.purpose != Purpose::Repair);
    if let Some(name) = &live.compared
        && let compared = work.load::<Compared>(name).await?
        && compared.distrust_until == distrust_until
        && claim.now() - compared.updated.max(compared.began) < OLDEST_COMPARISON
    {
        return Ok(Some(compared));
    }
    let index = StoredRows::of_reports(work, catalog).index(destination.letter_case().await).await?;
    let mut comparer = Comparer::of(work, &state.ledger, &live.generation, &index).await?;
    comparer.distrust_until = distrust_until;
    let wanted =
        ListingPurpose { number: 0, with_hashes: live.options.skip_unchanged, deletes: &|epoch| live.deletes(epoch) };
    comparer.compare(work, destination, wanted, claim).await
}

/// Writes one report before all others, and adds its row to `skip`. `None` if there is none to write.
async fn write_canary(
    reports: &StoredRows<'_>,
    skip: &mut RowSet,
    destination: &Destination,
    rules: &Rules,
    claim: &Claim<'_>,
) -> Result<Option<Canary>> {
    let first = RowSet((0..reports.count()).filter(|row| !skip.contains(*row)).take(CANARY_ATTEMPTS).collect());
    let mut rows = reports.read(&first);
    while let Some(NamedRow { number, name, json }) = rows.try_next().await? {
        let body = rules.body_of(json).into_owned();
        let admission = destination.writes.admit(body.len()).await;
        match destination.write(&name, body.into(), rules, admission, Some(&claim.fence)).await {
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
