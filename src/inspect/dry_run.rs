//! Says what a run would do. It makes the run's own changes, to a copy of the state.

use crate::deploy::Comparer;
use crate::release::{
    Decision, Evidence, Held, RestartPolicy, Review, ReviewOutcome, SkipReason, Stage, newer_data_in_words,
};
use crate::runtime::upgrade::look;
use crate::runtime::{
    Error, Forecast, Hider, Job, Outcome, Result, State, Verdict, View, evidence, hiding, target_of_candidate,
};
use crate::snapshot::{Assembled, Assembler, Build, BuildOutcome, Layout};
use crate::telemetry::logs::IN_SUMMARY;
use crate::work::WorkArea;

pub async fn dry_run(job: &Job, force: bool) -> Result<Outcome> {
    look(job, |view| rehearse(job, view, force)).await
}

async fn rehearse(job: &Job, View { work, mut stored }: View, force: bool) -> Result<Outcome> {
    let (finder, policy) = (job.patient_finder(), RestartPolicy::first(force));
    stored.state.change_release(|release, _| release.drop_outdated(&job.settings));
    let found = finder.assess(&stored, policy).await?;
    let (mut new_layout, not_ready) = (None, newer_data_in_words(&found.survey));
    match (&found.decision, found.survey.signal.clone()) {
        (Decision::Begin(_) | Decision::Defer, Ok(signal)) => {
            let new = finder.new_generation(&stored, found.survey, &signal, policy, None).await?;
            new.enter_in(&mut stored.state);
            new_layout = Some(new.layout);
        }
        (Decision::Reconsider, _) => stored.state.change_release(|it, epoch| it.reconsider(&job.settings, epoch)),
        _ => {}
    }
    if stored.state.release.pause.is_none() {
        stored.state.change_release(|release, epoch| release.hide_members(job.request(stored.now, epoch)));
    }
    let (state, release) = (&mut stored.state.clone(), &stored.state.release);
    let Some(generation) = release.unfinished().filter(|_| release.pause.is_none()) else {
        let outcome = Outcome::of_decision(&found.decision, release, &job.source.address());
        return Ok(outcome
            .beside_newer_data(not_ready)
            .minding_refusals(release)
            .minding_exposure(release, &job.settings)
            .with_data_warnings(&work)
            .await);
    };

    let Layout { parts, place, sizes, ignored, .. } = match new_layout {
        Some(layout) => layout,
        None => work.load(&generation.data.layout).await?,
    };
    let work = &work.scratch(&job.source.folder_of(&place).storage)?;
    let (settings, case) = (generation.for_build(), job.destination.letter_case().await);
    let layout = Layout { ignored, ..Layout::new(parts, place, sizes, settings, false, &[]) };
    let layout_name = work.save(generation.id.0, "layout", &layout).await?;
    let assembler = Assembler::new(work, generation.id.0, (&layout, &layout_name), settings, case);
    if let Some(Stage::Building(build)) = release.coming().map(|it| it.stage.clone()) {
        let assembled = match build {
            Build::Converting { .. } => assembler.build(&job.source, &job.progress).await?,
            build => {
                assembler
                    .finish(
                        Assembled { totals: generation.totals, outcome: BuildOutcome::Unfinished(build) },
                        &job.progress,
                    )
                    .await?
            }
        };
        if let BuildOutcome::Bad { error, .. } = assembled.outcome {
            return Ok(Outcome::new(Verdict::Failed, assembled.totals).because(error));
        }
        state.release.advance(assembled, stored.now);
    } else if release.coming().is_none() {
        hiding::rehearse(job, work, state).await?;
    }
    let outcome = foretell(job, work, state, &assembler).await?.beside_newer_data(not_ready);
    // A run that only takes members down still has to say that newer data waits.
    let waiting = Outcome::of_decision(&found.decision, release, &job.source.address());
    Ok(match waiting.reason.filter(|_| waiting.state.needs_a_person() && !outcome.state.needs_a_person()) {
        Some(reason) => Outcome { state: waiting.state, ..outcome }.because(format_args!("a run would say: {reason}")),
        None => outcome,
    })
}

/// Compares the unfinished generation, which is built, with the destination, and has the guards look at it.
async fn foretell(
    job: &Job,
    work: &WorkArea,
    State { release, deploy, .. }: &State,
    assembler: &Assembler<'_>,
) -> Result<Outcome> {
    let target = release
        .coming()
        .map_or(deploy.current.as_ref().map(|it| it.target.clone()), |it| target_of_candidate(it, release));
    let (generation, target) = release.unfinished().zip(target).ok_or(Error::Overtaken)?;
    let ((snapshot, catalog), index) = (target.snapshot.open(work).await?, assembler.index_of(&target.snapshot).await?);
    let mut comparer = Comparer::of(work, deploy, &target, &snapshot.rules, &index).await?;
    comparer.survey(&job.destination, |_, _| {}).await?;
    let (unchanged, changed, stale) = (comparer.unchanged.len(), comparer.different.len(), &comparer.impact.stale);
    let changes = Forecast {
        new: generation.totals.reports - unchanged - changed,
        changed,
        unchanged,
        stale: stale.count,
        would_prune: if generation.prunes() { stale.names.clone() } else { Vec::new() },
    };

    let mut outcome = Outcome { changes: Some(changes), ..Outcome::new(Verdict::Due, generation.totals) }
        .warning_of(&snapshot.warnings);
    if let Some(candidate) = release.coming().filter(|_| job.has_work_area) {
        let impact = comparer.into_impact(&job.destination).await?;
        let like_undone = Hider { job, work, release, epoch: candidate.epoch }.undone_like(generation).await?;
        let evidence = Evidence {
            impact,
            like_undone,
            ..evidence::beside_published(work, release, candidate, (&snapshot, &catalog), &index).await?
        };
        let Review { number, outcome: verdict, warnings, .. } = release.review(candidate, &evidence);
        outcome = outcome.warning_of(&warnings);
        let stop = match verdict {
            ReviewOutcome::Pass => None,
            ReviewOutcome::Hold(reasons) => Some((Verdict::Blocked, SkipReason::Held(Held { number, reasons }))),
            ReviewOutcome::Undone => Some((Verdict::Waiting, SkipReason::Undone(number))),
        };
        if let Some((state, reason)) = stop {
            outcome = Outcome { state, ..outcome }
                .because(format_args!("a run would say: {}", reason.in_words(&job.source.address())));
        }
    }
    outcome.warnings.iter().for_each(|warning| tracing::warn!(target: IN_SUMMARY, "{warning}"));
    Ok(outcome)
}
