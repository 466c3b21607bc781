//! One file to reports, with no marker, work area or cursor.

use tokio_util::sync::CancellationToken;

use super::error::{Error, Result};
use super::job::open_destination;
use super::outcome::{Outcome, Verdict};
use crate::deploy::{Comparer, ReportWriter};
use crate::mapping::Setting;
use crate::release::guards::named_members;
use crate::release::{CandidatePhase, HoldReason, Warning};
use crate::settings::Output;
use crate::snapshot::{InProcess, Judged, RowSet, StoredRows};
use crate::source::{Part, Source};
use crate::storage::{Connector, Storage};
use crate::telemetry::Progress;
use crate::telemetry::logs::IN_SUMMARY;
use crate::work::WorkArea;

/// Publishes the file `name` in `folder`. Dropping the future stops it.
pub async fn split(
    folder: &Storage,
    name: &str,
    output: &Output,
    connector: &Connector,
    progress: &Progress,
) -> Result<Outcome> {
    let Output { rules, writing, .. } = output;
    let destination = &open_destination(output, output.access(), connector)?;
    let part = Part::from(&folder.stat(name).await?);
    let (work, source) = (&WorkArea::new(Storage::memory()).scratch(folder)?, &Source::new(folder.clone()));
    let preview = InProcess { work, source, destination, progress, is_public_already: false };
    let (generation, Judged { phase, index }) = preview.of_files(vec![part], output).await?;
    if let CandidatePhase::Bad(flaw) = phase {
        return Ok(Outcome::new(Verdict::Failed, generation.totals).because(flaw));
    }
    // There are no guards here, but a mistyped name must not publish a secret.
    let is_of_privacy = |it: &HoldReason| !matches!(it, HoldReason::LacksMember { setting, .. } if ![Setting::Exclude, Setting::Where].contains(setting));
    if let Some(objection) = named_members::objections(&generation, None).into_iter().find(is_of_privacy) {
        return Ok(Outcome::new(Verdict::Blocked, generation.totals)
            .because(format_args!("nothing was published, because {objection}")));
    }
    let (catalog, index) = (work.catalog(&generation).await?, preview.index(&generation, index).await?);
    let (reports, totals, mut warnings) =
        (StoredRows::of_reports(work, &catalog), generation.totals, generation.warnings);
    let input = folder.real_address(name);
    if input.strip_prefix(&destination.address()).is_some_and(|name| index.find(&name.replace('\\', "/")).is_some()) {
        return Err(Error::WouldReplaceInput(input));
    }
    let ignored = [
        (writing.prune && !writing.unset.prune, "Prune"),
        (rules.manifest.is_some(), "Manifest"),
        (rules.open_api.is_some(), "OpenApi"),
    ]
    .into_iter()
    .filter(|(is_set, _)| *is_set);
    warnings.extend(ignored.map(|(_, setting)| Warning::IgnoredBySplit { setting: setting.into() }));
    warnings.iter().for_each(|warning| tracing::warn!(target: IN_SUMMARY, "{warning}"));
    let mut comparer = Comparer::new(&index, rules);
    if writing.skip_unchanged {
        comparer.survey(destination, |_, _| {}).await?;
    }
    let wanted = RowSet(index.winners().0 - comparer.unchanged.0);
    drop(index);

    progress.start_count("Publishing", wanted.len(), "reports");
    let writer = ReportWriter { destination, rules, fence: None, on_stored: &|_| progress.advance(1) };
    let refused = writer.publish(reports.read(&wanted), &CancellationToken::new()).await?;
    destination.sweep().await?;
    destination.sync().await?;
    let outcome = Outcome { written: wanted.len(), ..Outcome::new(Verdict::Published, totals).warning_of(&warnings) };
    if refused.count > 0 { Err(Error::BlobsRefused(refused)) } else { Ok(outcome) }
}
