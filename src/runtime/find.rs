//! Reads the facts, and makes data that is due the candidate.

use std::time::Duration;

use chrono::{DateTime, Utc};

use super::error::{Error, Result, unless_damaged};
use super::state_file::{self, StoredState};
use super::tidy;
use crate::compat::nuget::{adoption, top_level};
use crate::cursor::{self, AggregateCursor, ReadCursor, Timestamp, Window};
use crate::deploy::{Destination, late_writes};
use crate::release::{
    Candidate, CandidatePhase, Decision, Facts, Generation, HoldReason, Options, Recipe, Request, RestartPolicy,
    SkipReason, State, Warning, decide, decide_on_pause,
};
use crate::settings::Writing;
use crate::snapshot::{Catalog, Layout, Sizes};
use crate::source::{self, Part, Signal, Source, SourceProblem, Survey};
use crate::storage::{Kind, Time};
use crate::telemetry::Metrics;
use crate::text::counted;
use crate::work::WorkArea;

/// Between the clock that sleeps and the one that dates files.
const CLOCK_DRIFT: Duration = Duration::from_millis(10);

pub struct Finder<'a> {
    pub source: &'a Source,
    pub work: &'a WorkArea,
    pub destination: &'a Destination,
    pub upstream: &'a AggregateCursor,
    pub recipe: &'a Recipe,
    pub writing: &'a Writing,
    pub sizes: Sizes,
    /// It sleeps through a `Settle` that has at most this long to go.
    pub patience: Duration,
    pub metrics: &'a Metrics,
}

pub struct Assessment {
    pub decision: Decision,
    pub window: Window,
    pub survey: Survey,
}

pub struct Decided {
    pub decision: Decision,
    /// With the new candidate, if one was begun.
    pub state: State,
    /// Whether this call changed the state, so that nobody else knows of the tasks that follow.
    pub is_news: bool,
}

pub fn hours_between(earlier: impl Into<DateTime<Utc>>, later: Time) -> f64 {
    (later - earlier.into()).num_seconds().max(0) as f64 / 3600.0
}

impl Finder<'_> {
    pub async fn find(&self, mut stored_state: StoredState, policy: RestartPolicy) -> Result<Decided> {
        loop {
            if let Some(published) = &stored_state.state.published {
                self.metrics.record("PublishedAgeHours", hours_between(published.generation.time, stored_state.now));
            }
            self.metrics.record("GenerationHeld", stored_state.state.held().is_some().into());
            self.metrics.record("Paused", stored_state.state.pause.is_some().into());
            if let Some(decision) = decide_on_pause(&stored_state.state) {
                return Ok(Decided { decision, state: stored_state.state, is_news: false });
            }
            let Assessment { decision, survey, .. } = Box::pin(self.assess(&stored_state, policy)).await?;
            if let Ok(signal) = &survey.signal {
                self.metrics.record("SourceReportAgeHours", hours_between(signal.time, survey.now));
            }
            let (mut state, mut announcement) = (stored_state.state.clone(), None);
            let is_changed = matches!(decision, Decision::Begin(_) | Decision::Reconsider | Decision::Withdraw);
            match &decision {
                Decision::Begin(signal) => {
                    announcement = Some(Box::pin(self.begin(&stored_state, &mut state, survey, signal, policy)).await?)
                }
                Decision::Reconsider => state.reconsider(self.recipe, self.writing.limits, policy.waiver()),
                Decision::Withdraw => state.withdraw_held(),
                _ => {}
            }
            let request =
                Request { now: stored_state.now, destination: &self.recipe.destination, writing: self.writing };
            let has_upkeep =
                policy != RestartPolicy::Never && late_writes::begin(&mut state, self.destination, request).await?;
            if !(is_changed || has_upkeep) {
                return Ok(Decided { decision, state, is_news: false });
            }
            if state_file::replace(self.work, &stored_state, state.clone()).await?.is_some() {
                announcement.inspect(|words| tracing::info!("{words}"));
                return Ok(Decided { decision, state, is_news: true });
            }
            stored_state = state_file::read(self.work).await?;
        }
    }

    /// Writes nothing.
    ///
    /// The state must have been read first. A finisher saves the cursor and then the state, so in this order
    /// "published, but the cursor is behind" can only be a rewind.
    pub async fn assess(&self, stored_state: &StoredState, policy: RestartPolicy) -> Result<Assessment> {
        let state = &stored_state.state;
        if stored_state.etag.is_none() {
            self.expect_unused_work_area().await?;
        }
        let (front, back) = futures::try_join!(self.own_cursor(), async { Ok(self.upstream.load().await?) })?;
        let window = Window::new(front, back);
        let mut survey = match self.survey(back.into()).await {
            // Spark deletes a local folder before it writes it again.
            Err(source::Error::Storage(error)) if error.kind() == Kind::NoContainer && state.unfinished().is_some() => {
                Survey::empty(stored_state.now)
            }
            survey => survey?,
        };
        let (gone_part, has_way_changed) =
            futures::try_join!(self.gone_part(state, &survey), self.has_way_changed(state))?;
        let facts = Facts {
            state,
            survey: &survey,
            window,
            recipe: self.recipe,
            limits: self.writing.limits,
            policy,
            gone_part: gone_part.as_deref(),
            has_wildcard: self.source.wildcards > 0,
            has_way_changed,
        };
        let mut decision = decide(facts);
        // Such a table is never ready by our rules, and a new user must not wait for it.
        let is_new = match &decision {
            Decision::Waiting(SkipReason::NotReady(_)) => state.published.is_none(),
            other => {
                matches!(other, Decision::Begin(_) | Decision::Defer | Decision::Blocked(SkipReason::Unreadable(_)))
            }
        };
        if is_new {
            self.source.examine(&mut survey).await?;
            let is_waiting = matches!(decision, Decision::Waiting(_));
            let problem =
                survey.problem.clone().filter(|it| !is_waiting || matches!(it, SourceProblem::DeadRows { .. }));
            decision = problem.map_or(decision, |it| Decision::Blocked(SkipReason::Unreadable(it)));
        }
        if matches!(decision, Decision::Begin(_)) {
            self.expect_no_link_into_work_area(&survey)?;
        }
        Ok(Assessment { decision, window, survey })
    }

    async fn survey(&self, due_until: Time) -> source::Result<Survey> {
        let survey = self.source.survey(due_until).await?;
        let Some(rest) = survey.settles_in().filter(|rest| *rest <= self.patience) else { return Ok(survey) };
        tokio::time::sleep(rest + CLOCK_DRIFT).await;
        self.source.survey(due_until).await
    }

    async fn expect_unused_work_area(&self) -> Result<()> {
        match top_level::expect_unused(self.work).await {
            // Another worker has begun meanwhile, and the files are its copies.
            Err(Error::ForeignWorkArea { .. }) if self.work.exists(state_file::STATE).await? => Ok(()),
            result => result,
        }
    }

    async fn own_cursor(&self) -> Result<Timestamp> {
        self.work.cursor().load().await.map_err(|error| match error {
            cursor::Error::Invalid { .. } => Error::CursorDamaged(error),
            other => other.into(),
        })
    }

    async fn gone_part(&self, state: &State, survey: &Survey) -> Result<Option<String>> {
        let Ok(Signal { marker, is_only_quiet, .. }) = &survey.signal else { return Ok(None) };
        let could_be_cleared = |known: &Generation| *is_only_quiet || (marker.is_some() && known.marker == *marker);
        let has_changed = |known: &&Generation| could_be_cleared(known) && known.fingerprint != survey.fingerprint;
        let gone_from = |parts: &[Part]| {
            let unchanged =
                parts.iter().filter(|part| survey.part(&part.name).is_some_and(|it| part.etag.matches(&it.etag)));
            let has_new_part = unchanged.count() < survey.parts.len();
            let gone = parts.iter().find(|part| survey.part(&part.name).is_none());
            gone.filter(|_| marker.is_some() || !has_new_part).map(|part| part.name.clone())
        };
        let changed: Vec<_> = state.current_generations().filter(has_changed).collect();
        for known in changed {
            let gone = unless_damaged(self.work.layout(known).await)?.and_then(|layout| gone_from(&layout.parts));
            if gone.is_some() {
                return Ok(gone);
            }
        }
        Ok(None)
    }

    async fn has_way_changed(&self, state: &State) -> Result<bool> {
        let held = state.held().filter(|(it, _)| it.generation.recipe.destination.is(&self.recipe.destination));
        let objections = held.map(|(_, hold)| hold.objections).unwrap_or_default();
        let Some((name, etag)) = objections.iter().find_map(HoldReason::file) else { return Ok(false) };
        Ok(self.destination.version_of(name).await?.as_ref() != Some(etag))
    }

    /// Makes the data the candidate of `state`. Returns what to log once that is saved.
    async fn begin(
        &self,
        stored_state: &StoredState,
        state: &mut State,
        survey: Survey,
        signal: &Signal,
        policy: RestartPolicy,
    ) -> Result<String> {
        let work = self.work.storage();
        let is_public = async { Ok(work.answers_anonymous_reads().await?) };
        let (is_public, donor) = futures::try_join!(is_public, self.donor(state, policy))?;
        if is_public {
            return Err(Error::PublicWorkArea(work.address("")));
        }
        work.make_private().await?;
        let (mut candidate, layout) = self.candidate(stored_state, survey, signal, policy, donor).await?;
        let generation = &mut candidate.generation;
        generation.layout = self.work.save(generation.id, "layout", &layout).await?;
        let how = if candidate.options.adoption.is_some() { "carrying on NuGet's job with" } else { "starting on" };
        let announcement =
            format!("{how} the data of {}: {}", generation.time, counted(generation.totals.parts, "part"));
        state.begin(candidate);
        Ok(announcement)
    }

    /// The catalog to take pieces over from, with its name.
    async fn donor(&self, state: &State, policy: RestartPolicy) -> Result<Option<(String, Catalog)>> {
        let Some(name) = state.donor().filter(|_| policy != RestartPolicy::Force) else { return Ok(None) };
        Ok(unless_damaged(self.work.load(name).await)?.map(|catalog| (name.clone(), catalog)))
    }

    /// What the data would be begun as. Writes nothing.
    pub async fn candidate(
        &self,
        stored_state: &StoredState,
        survey: Survey,
        signal: &Signal,
        policy: RestartPolicy,
        donor: Option<(String, Catalog)>,
    ) -> Result<(Candidate, Layout)> {
        let (state, path, forced) = (&stored_state.state, survey.path(), policy == RestartPolicy::Force);
        let last_epoch = if stored_state.etag.is_some() { state.epoch } else { tidy::last_epoch_in(self.work).await? };

        let (donor, Catalog { pieces, .. }) = donor.map_or_else(Default::default, |(name, it)| (Some(name), it));
        let mut layout =
            Layout::new(survey.parts, survey.place, self.sizes, &self.recipe.rules, self.recipe.copies, &pieces);
        let generation = Generation {
            number: state.number_for(&survey.fingerprint, self.recipe),
            id: last_epoch + 1,
            time: Timestamp::clamped(signal.time),
            marker: signal.marker.clone(),
            fingerprint: survey.fingerprint,
            path,
            warnings: Warning::of_ignored(&survey.ignored).into_iter().collect(),
            ..Generation::new(&layout.parts, self.recipe.clone())
        };
        let Writing { skip_unchanged, keep_generations, limits, .. } = *self.writing;
        let skip_unchanged = skip_unchanged && !forced;
        let options = Options { began: survey.now, forced, skip_unchanged, keep_generations, adoption: None };
        let mut candidate = Candidate {
            donor: donor.filter(|_| !layout.taken.is_empty()),
            limits,
            waiver: policy.waiver(),
            ..Candidate::new(generation, CandidatePhase::Converting { tasks: layout.conversions.len() }, options)
        };
        adoption::carry_on(self.work, state, &mut candidate, &mut layout, signal.time).await?;
        Ok((candidate, layout))
    }

    /// Such a part would be lost when the copies at the top level are replaced.
    fn expect_no_link_into_work_area(&self, survey: &Survey) -> Result<()> {
        let folder = self.source.folder_of(&survey.place);
        let (work, source) = (self.work.storage().address(""), folder.storage.address(&folder.prefix));
        let is_source_in_work_area = source.starts_with(&work);
        let leads_into_work_area = |part: &&Part| {
            let target = folder.storage.real_address(&folder.name_of(part));
            target.starts_with(&work) && !(is_source_in_work_area && target.starts_with(&source))
        };
        match survey.parts.iter().find(leads_into_work_area) {
            Some(part) => Err(Error::LinkIntoWorkArea { part: folder.pin(part).address() }),
            None => Ok(()),
        }
    }
}
