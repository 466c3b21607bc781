//! `withdraw`: finds the rows that a person means, and takes them down.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::TryStreamExt;
use tokio_util::sync::CancellationToken;

use super::error::{Error, Result};
use super::job::Job;
use super::notify::notifying;
use super::operator::ask;
use super::outcome::{Outcome, Verdict, purpose_in_words};
use super::state::State;
use super::upgrade::{View, look};
use super::worker::Worker;
use crate::mapping::{Endpoint, Rules, Shaping, Withdrawn};
use crate::release::{CommandError, Purpose, Release, Request};
use crate::snapshot::{Catalog, Snapshot, StoredRows, Totals};
use crate::work::WorkArea;

/// Each of `asked` is a report's name or a key. `None` if it was stopped. Any worker then finishes it.
pub async fn withdraw(job: &Arc<Job>, asked: &[String], stop: &CancellationToken) -> Result<Option<Outcome>> {
    let rows = look(job, |view| rows_meant(job, view, asked)).await?;
    let ((), asked_in) = ask(job, |release, request| release.withdraw(&rows, request)).await?;
    let has_finished = |state: &State| {
        state
            .release
            .published
            .as_ref()
            .is_some_and(|it| it.epoch >= asked_in.deploy.last_writer().map_or(0, |(epoch, _)| epoch))
    };
    let Some(state) = Worker::for_live_only(job, stop).work_until(asked_in.clone(), has_finished).await? else {
        return Ok(None);
    };
    let release = &state.release;
    let published = release
        .published_generation()
        .filter(|_| has_finished(&state) || !release.exposure(&job.settings).has_withdrawn_rows);
    let number = published.ok_or(Error::Overtaken)?.number;

    let mut outcome = Outcome {
        reason: purpose_in_words(Purpose::Withdraw, number),
        ..Outcome::of_published(Verdict::Published, release)
    };
    if !has_finished(&state) || asked_in.release.live.is_none() {
        (outcome.state, outcome.written, outcome.deleted) = (Verdict::UpToDate, 0, 0);
    }
    notifying(job, Ok(Some(outcome.minding_refusals(release)))).await
}

pub async fn undo(job: &Job, asked: &[String]) -> Result<Outcome> {
    let undo_all = |release: &mut Release, request: Request| {
        asked.iter().map(|it| release.undo_withdrawal(it, request)).collect::<Result<Vec<_>, _>>()
    };
    let names = ask(job, undo_all).await?.0.join(", ");
    Ok(Outcome::new(Verdict::Waiting, Totals::default())
        .because(format_args!("the rows of {names} come back when a run next publishes the source's data")))
}

async fn rows_meant(job: &Job, View { work, stored }: View, asked: &[String]) -> Result<Withdrawn> {
    let (release, mut rows) = (&stored.state.release, Withdrawn::default());
    stored.etag.as_ref().ok_or(Error::Refused(CommandError::NeverRan))?;
    let served = Vec::from_iter(release.served().filter(|it| it.settings.destination.is(&job.settings.destination)));
    let shaping = served.first().map_or(&job.settings, |it| &it.settings).rules.shaping.clone();
    let mut unknown = Vec::from_iter(asked.iter().filter(|it| release.withdrawn.find(it, &shaping).is_none()));

    let mut list = None;
    for snapshot in served.iter().filter_map(|it| it.snapshot.as_ref()).collect::<Vec<_>>() {
        let (Snapshot { rules: Rules { shaping, .. }, .. }, catalog) = snapshot.open(&work).await?;
        let meant = Vec::from_iter(unknown.iter().map(|it| shaping.names_meant_by(it)));
        let endpoints = endpoints_of(&work, &shaping, &catalog, &meant.iter().flatten().collect()).await?;
        let mut meant = meant.iter();
        unknown.retain(|asked| {
            let found = meant.next().into_iter().flatten().find_map(|name| Some((name, endpoints.get(name)?)));
            found.inspect(|(name, endpoint)| rows.add(&shaping, &shaping.endpoints[**endpoint].name, name));
            if found.is_none() && shaping.endpoints.iter().any(|it| !it.names_rows() && shaping.fits(&it.name, asked)) {
                list.get_or_insert(asked.to_string());
            }
            found.is_none()
        });
    }
    match unknown.first() {
        None => Ok(rows),
        Some(asked) if list.as_ref() == Some(*asked) => Err(Error::Refused(CommandError::IsAList(asked.to_string()))),
        Some(asked) => Err(Error::Refused(CommandError::NotServed(asked.to_string()))),
    }
}

/// The endpoint of each of `names` that some row gives.
async fn endpoints_of(
    work: &WorkArea,
    shaping: &Shaping,
    catalog: &Catalog,
    names: &HashSet<&String>,
) -> Result<HashMap<String, usize>> {
    let (names, mut found) = (HashSet::<&str>::from_iter(names.iter().map(|it| it.as_str())), HashMap::new());
    let may_have_one =
        |endpoint: &Endpoint| endpoint.names_rows() && names.iter().any(|name| shaping.fits(&endpoint.name, name));
    for endpoint in Vec::from_iter((0..shaping.endpoints.len()).filter(|at| may_have_one(&shaping.endpoints[*at]))) {
        let rows = StoredRows::new(work, catalog.outputs_of(endpoint));
        let mut bundles = rows.entries();
        while let Some((_, entries)) = bundles.try_next().await? {
            found.extend(entries.iter().filter(|it| names.contains(it.name)).map(|it| (it.name.to_owned(), endpoint)));
        }
    }
    Ok(found)
}
