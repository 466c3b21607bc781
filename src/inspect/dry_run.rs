//! Says what a run would do. It makes the run's own changes, to a copy of the state.

use super::look;
use crate::compat::View;
use crate::deploy::Comparer;
use crate::release::{
    Candidate, CandidatePhase, Decision, Evidence, Generation, Hold, RestartPolicy, Ruling, SkipReason, State, wording,
};
use crate::runtime::{Forecast, Job, Outcome, Result, Verdict, evidence, review};
use crate::snapshot::{InProcess, Index, Judged, Layout};
use crate::telemetry::logs::IN_SUMMARY;
use crate::work::WorkArea;

pub async fn dry_run(job: &Job, force: bool) -> Result<Outcome> {
    look(job, |view| rehearse(job, view, force)).await
}

async fn rehearse(job: &Job, View { work, stored_state }: View, force: bool) -> Result<Outcome> {
    let (finder, policy) = (job.patient_finder(), RestartPolicy::first(force));
    let found = finder.assess(&stored_state, policy).await?;
    let (mut state, mut layout) = (stored_state.state.clone(), None);
    match (&found.decision, found.survey.signal.clone()) {
        (Decision::Begin(_) | Decision::Defer, Ok(signal)) => {
            let (candidate, new_layout) = finder.candidate(&stored_state, found.survey, &signal, policy, None).await?;
            state.begin(candidate);
            layout = Some(new_layout);
        }
        (Decision::Reconsider, _) => state.reconsider(&job.recipe, job.writing.limits, policy.waiver()),
        _ => {}
    }
    let Some(mut generation) = state.unfinished().filter(|_| state.pause.is_none()).cloned() else {
        return Ok(Outcome::of_decision(&found.decision, &state, &job.source.address()).minding_refusals(&state));
    };
    let layout = match layout {
        Some(layout) => layout,
        None => work.layout(&generation).await?,
    };
    let work = &work.scratch(&job.source.folder_of(&layout.place).storage)?;
    let Job { source, destination, progress, .. } = job;
    let preview = InProcess { work, source, destination, progress, is_public_already: false };
    let Judged { phase, index } = match state.coming().map_or(CandidatePhase::Passed, |it| it.phase.clone()) {
        CandidatePhase::Converting { .. } => {
            let afresh = Layout::new(layout.parts, layout.place, layout.sizes, &generation.recipe.rules, false, &[]);
            preview.of_layout(&mut generation, afresh).await?
        }
        phase => preview.go_on(&mut generation, &layout, phase.into()).await?,
    };
    match phase {
        CandidatePhase::Bad(flaw) => Ok(Outcome::new(Verdict::Failed, generation.totals).because(flaw)),
        _ => foretell(job, work, &state, &generation, &preview.index(&generation, index).await?).await,
    }
}

/// Compares the checked generation with the destination, and has the guards look at it.
async fn foretell(
    job: &Job,
    work: &WorkArea,
    state: &State,
    generation: &Generation,
    index: &Index,
) -> Result<Outcome> {
    let mut comparer = Comparer::of(work, &state.ledger, generation, index).await?;
    comparer.survey(&job.destination, |_, _| {}).await?;
    let (unchanged, changed, stale) = (comparer.unchanged.len(), comparer.different.len(), &comparer.impact.stale);
    let changes = Forecast {
        new: generation.totals.reports - unchanged - changed,
        changed,
        unchanged,
        stale: stale.count,
        would_prune: if generation.prunes() { stale.names.clone() } else { Vec::new() },
    };

    let (mut outcome, mut warnings) = (Outcome::new(Verdict::Due, generation.totals), generation.warnings.clone());
    if let Some(candidate) = state.coming().filter(|_| job.has_work_area) {
        let candidate = state.identify(&Candidate { generation: generation.clone(), ..candidate.clone() });
        let (comparison, impact) =
            evidence::measure(work, &job.destination, state, &candidate, index, comparer).await?;
        let evidence = Evidence { comparison, impact, review: review(work, state, &candidate).await? };
        let ((ruling, more_warnings), number) = (state.ruling_on(&candidate, &evidence), candidate.generation.number);
        warnings.extend(more_warnings);
        let objection = match ruling {
            Ruling::Pass => None,
            Ruling::Hold(objections) => Some((Verdict::Blocked, SkipReason::Held(Hold { number, objections }))),
            Ruling::Undone => Some((Verdict::Waiting, SkipReason::Undone(number))),
        };
        if let Some((verdict, reason)) = objection {
            let reason = wording::of(&reason, &job.source.address());
            outcome = Outcome::new(verdict, generation.totals).because(format_args!("a run would say: {reason}"));
        }
    }
    warnings.iter().for_each(|warning| tracing::warn!(target: IN_SUMMARY, "{warning}"));
    Ok(Outcome { changes: Some(changes), ..outcome.warning_of(&warnings) })
}
