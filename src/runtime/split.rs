//! One file to reports, with no marker, work area or cursor.

use tokio_util::sync::CancellationToken;

use super::error::{Error, Result};
use super::job::open_destination;
use super::outcome::{Outcome, Verdict};
use crate::deploy::{Comparer, ReportHeaders, ReportWriter};
use crate::mapping::{NONE_WITHDRAWN, Setting};
use crate::release::guards::named_members;
use crate::release::{HoldReason, Pruning};
use crate::settings::Output;
use crate::snapshot::{Assembled, Assembler, Layout, RowSet, Sizes, StoredRows};
use crate::source::{Part, Place, Source, Survey, WebFile};
use crate::storage::{Address, Connector, Storage};
use crate::telemetry::Progress;
use crate::telemetry::logs::IN_SUMMARY;
use crate::work::WorkArea;

/// The one file that is split.
pub struct Input {
    source: Source,
    place: Place,
    part: Part,
}

impl Input {
    pub async fn stored(folder: Storage, name: &str) -> Result<Self> {
        Ok(Self { part: Part::from(&folder.stat(name).await?), source: Source::new(folder), place: Place::default() })
    }

    pub async fn on_the_web(file: WebFile) -> Result<Self> {
        let Survey { place, mut parts, .. } = file.survey(None).await?;
        Ok(Self { source: Source::on_the_web(file.into()), place, part: parts.remove(0) })
    }
}

/// Dropping the future stops it.
pub async fn split(
    Input { source, place, part }: &Input,
    output: &Output,
    connector: &Connector,
    progress: &Progress,
) -> Result<Outcome> {
    let Output { rules, holding, serving, writing, .. } = output;
    let destination = &open_destination(output, output.access(), connector)?;
    let folder = source.folder_of(place).storage;
    let work = &WorkArea::new(Storage::memory()).scratch(&folder)?;
    let settings = output.for_generation(Address::of(destination.address()));
    let layout =
        Layout::new(vec![part.clone()], place.clone(), Sizes::USUAL, settings.for_build(&NONE_WITHDRAWN), false, &[]);
    let assembler =
        Assembler::new(work, 1, (&layout, ""), settings.for_build(&NONE_WITHDRAWN), destination.letter_case().await);
    let Assembled { totals, outcome } = assembler.build(source, progress).await?;
    let id = match outcome.into_snapshot() {
        Ok(id) => id,
        Err(error) => return Ok(Outcome::new(Verdict::Failed, totals).because(error)),
    };
    let ((snapshot, catalog), index) = (id.open(work).await?, assembler.index_of(&id).await?);
    // There are no guards here, but a mistyped name must not publish a secret, nor a missing type a wrong order.
    if let Some(reason) =
        named_members::reasons(&settings, &snapshot.member_usage, None).into_iter().find(stops_a_split)
    {
        return Ok(
            Outcome::new(Verdict::Blocked, totals).because(format_args!("nothing was published, because {reason}"))
        );
    }
    let input = folder.real_address(&part.name);
    if input.strip_prefix(&destination.address()).is_some_and(|name| index.find(&name.replace('\\', "/")).is_some()) {
        return Err(Error::WouldReplaceInput(input));
    }
    let ignored = [
        (serving.pruning != Pruning::Off && !holding.switches.left_behind_reports, "Prune"),
        (rules.shaping.manifest.is_some(), "Manifest"),
        (rules.shaping.open_api.is_some(), "OpenApi"),
    ];
    let ignored = ignored.iter().filter(|(is_set, _)| *is_set);
    let ignored =
        ignored.map(|(_, setting)| format!("{setting} is ignored, because one file need not hold every report"));
    let warnings = Vec::from_iter(snapshot.warnings.iter().map(ToString::to_string).chain(ignored));
    warnings.iter().for_each(|warning| tracing::warn!(target: IN_SUMMARY, "{warning}"));
    let mut comparer = Comparer::new(&index, rules, &serving.cache_control);
    if writing.skip_unchanged {
        comparer.survey(destination, |_, _| {}).await?;
    }
    let wanted = RowSet(index.winners().0 - comparer.unchanged.0);
    drop(index);

    progress.start_count("Publishing", wanted.len(), "reports");
    let (shaping, headers) = (&rules.shaping, ReportHeaders::new(&rules.shaping, &serving.cache_control));
    let writer = ReportWriter { destination, shaping, headers, fence: None, on_stored: &|_| progress.advance(1) };
    let refused =
        writer.write_all(StoredRows::of_reports(work, &catalog).read(&wanted), &CancellationToken::new()).await?;
    destination.sweep().await?;
    destination.sync().await?;
    let outcome = Outcome { written: wanted.len(), ..Outcome::new(Verdict::Published, totals).warning_of(&warnings) };
    if refused.count > 0 { Err(Error::BlobsRefused(refused)) } else { Ok(outcome) }
}

fn stops_a_split(reason: &HoldReason) -> bool {
    !matches!(reason, HoldReason::NeverAnArray(_) | HoldReason::NameShows(_))
        && !matches!(reason, HoldReason::LacksMember { setting, .. } if ![Setting::Exclude, Setting::Where].contains(setting))
}
