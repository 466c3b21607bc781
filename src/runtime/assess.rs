//! Reads the facts about the source and the cursors, and has `release` decide on them. It writes nothing.

use std::time::Duration;

use super::error::{Error, Result};
use super::find::Finder;
use super::state_file::{STATE, StoredState};
use crate::compat::nuget::top_level;
use crate::cursor::{self, ReadCursor, Timestamp, Window};
use crate::release::{Decision, Facts, Generation, HoldReason, Release, RestartPolicy, SkipReason, Stage, decide};
use crate::snapshot::Layout;
use crate::source::{self, Part, Signal, SourceProblem, Survey, WebFile};
use crate::storage::{Kind, Time};
use crate::work::{self, unless_damaged};

/// The clock that sleeps and the one that dates files may differ by so much.
const CLOCK_DRIFT: Duration = Duration::from_millis(10);

pub struct Assessment {
    pub decision: Decision,
    pub window: Window,
    pub survey: Survey,
}

impl Finder<'_> {
    /// The state must have been read first. A finisher saves the cursor and then the state, so in this order
    /// "published, but the cursor is behind" can only be a rewind.
    pub async fn assess(&self, stored: &StoredState, policy: RestartPolicy) -> Result<Assessment> {
        let release = &stored.state.release;
        if stored.etag.is_none() {
            self.expect_unused_work_area().await?;
        }
        let (front, back) = futures::try_join!(self.own_cursor(), async { Ok(self.job.upstream.load().await?) })?;
        let window = Window::new(front, back);
        let survey = match &self.job.source.web {
            Some(web) => self.survey_web(web, release, front, policy).await,
            None => self.survey(back.into()).await,
        };
        let mut survey = match survey {
            // Spark deletes a local folder before it writes it again.
            Err(source::Error::Storage(error))
                if error.kind() == Kind::NoContainer && release.unfinished().is_some() =>
            {
                Survey::empty(stored.now)
            }
            survey => survey?,
        };
        let (gone_part, has_way_changed) =
            futures::try_join!(self.gone_part(release, &survey), self.has_way_changed(release))?;
        let facts = Facts {
            release,
            survey: &survey,
            window,
            settings: &self.job.settings,
            policy,
            gone_part: gone_part.as_deref(),
            has_wildcard: self.job.source.wildcards > 0,
            has_way_changed,
        };
        let mut decision = decide(facts);
        // A table with dead rows is never ready by our rules, and a new user must not wait for it.
        let is_new = match &decision {
            Decision::Waiting(SkipReason::NotReady(_)) => release.published.is_none(),
            other => {
                matches!(other, Decision::Begin(_) | Decision::Defer | Decision::Blocked(SkipReason::Unreadable(_)))
            }
        };
        if is_new {
            self.job.source.examine(&mut survey).await?;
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
        let survey = self.job.source.survey(due_until).await?;
        let Some(rest) = survey.settles_in().filter(|rest| *rest <= self.patience) else { return Ok(survey) };
        tokio::time::sleep(rest + CLOCK_DRIFT).await;
        self.job.source.survey(due_until).await
    }

    /// A file on the web has no time of its own. It has that at which the job first saw its bytes.
    async fn survey_web(
        &self,
        web: &WebFile,
        release: &Release,
        front: Timestamp,
        policy: RestartPolicy,
    ) -> source::Result<Survey> {
        let is_given_up = release.candidate.as_ref().is_some_and(|it| it.stage == Stage::Abandoned);
        let newest = release.current_generations().max_by_key(|it| it.id);
        // Without its layout, the file is merely fetched whole.
        let known = match newest.filter(|_| policy != RestartPolicy::Force && !is_given_up) {
            Some(generation) => self.job.work.load::<Layout>(&generation.data.layout).await.ok(),
            None => None,
        };
        let mut survey = web.survey(known.as_ref().and_then(|it| Some((&it.place, it.parts.first()?)))).await?;
        let times =
            release.current_generations().filter(|it| it.data.fingerprint == survey.fingerprint).map(|it| it.data.time);
        if let Some(first_seen) = times.filter(|time| *time >= front).min() {
            survey.signal = Ok(Signal::committed(first_seen.into()));
        }
        Ok(survey)
    }

    async fn expect_unused_work_area(&self) -> Result<()> {
        match top_level::expect_unused(&self.job.work).await {
            // Another worker has begun meanwhile, and the files are its copies.
            Err(work::Error::ForeignFile { .. }) if self.job.work.exists(STATE).await? => Ok(()),
            result => Ok(result?),
        }
    }

    async fn own_cursor(&self) -> Result<Timestamp> {
        self.job.work.cursor().load().await.map_err(|error| match error {
            cursor::Error::Invalid { .. } => Error::CursorDamaged(error),
            other => other.into(),
        })
    }

    async fn gone_part(&self, release: &Release, survey: &Survey) -> Result<Option<String>> {
        let Ok(Signal { marker, is_only_quiet, .. }) = &survey.signal else { return Ok(None) };
        let could_be_cleared =
            |known: &Generation| *is_only_quiet || (marker.is_some() && known.data.marker == *marker);
        let has_changed = |known: &&Generation| could_be_cleared(known) && known.data.fingerprint != survey.fingerprint;
        let gone_from = |parts: &[Part]| {
            let unchanged =
                parts.iter().filter(|part| survey.part(&part.name).is_some_and(|it| part.etag.matches(&it.etag)));
            let has_new_part = unchanged.count() < survey.parts.len();
            let gone = parts.iter().find(|part| survey.part(&part.name).is_none());
            gone.filter(|_| marker.is_some() || !has_new_part).map(|part| part.name.clone())
        };
        let changed: Vec<_> = release.current_generations().filter(has_changed).collect();
        for known in changed {
            let gone = unless_damaged(self.job.work.load::<Layout>(&known.data.layout).await)?
                .and_then(|layout| gone_from(&layout.parts));
            if gone.is_some() {
                return Ok(gone);
            }
        }
        Ok(None)
    }

    async fn has_way_changed(&self, release: &Release) -> Result<bool> {
        let held = release.guard_hold().filter(|(it, _)| it.settings.destination.is(&self.job.settings.destination));
        let Some((name, etag)) = held.and_then(|(_, reasons)| reasons.iter().find_map(HoldReason::file)) else {
            return Ok(false);
        };
        Ok(self.job.destination.version_of(name).await?.as_ref() != Some(etag))
    }

    /// Such a part would be lost when the copies at the top level are replaced.
    fn expect_no_link_into_work_area(&self, survey: &Survey) -> Result<()> {
        let folder = self.job.source.folder_of(&survey.place);
        let (work, source) = (self.job.work.storage().address(""), folder.storage.address(&folder.prefix));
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
