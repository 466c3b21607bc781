//! Makes the source's data the candidate.

use super::error::Result;
use super::find::Finder;
use super::job::Job;
use super::state::State;
use super::state_file::StoredState;
use super::tidy;
use crate::compat::nuget::{adoption, top_level};
use crate::cursor::Timestamp;
use crate::release::{
    Adoption, Candidate, DataVersion, Generation, GenerationId, LeftOut, Options, Precedents, PruningPutOff,
    RestartPolicy, Stage,
};
use crate::snapshot::{Build, Catalog, DataWarning, Layout, Totals};
use crate::source::{Signal, Survey};
use crate::text::counted;
use crate::work::{NewDocument, unless_damaged};

/// A generation that is not yet in the state, and whose layout is not yet saved.
pub struct NewGeneration {
    generation: Generation,
    candidate: Candidate,
    pub layout: Layout,
    layout_file: NewDocument,
}

impl NewGeneration {
    pub fn enter_in(&self, state: &mut State) {
        state.epoch = self.candidate.epoch - 1;
        state.change_release(|release, _| release.begin(self.generation.clone(), self.candidate.clone()));
    }
}

impl Finder<'_> {
    /// Returns what to log once the state is saved.
    pub(super) async fn begin(
        &self,
        stored: &mut StoredState,
        survey: Survey,
        signal: &Signal,
        policy: RestartPolicy,
    ) -> Result<String> {
        let trial = self.job.try_work_area(stored.state.release.last_number == 0);
        let ((), previous) = futures::try_join!(trial, self.previous_catalog(&stored.state, policy))?;
        self.job.work.storage().make_private().await?;
        let new = self.new_generation(stored, survey, signal, policy, previous).await?;
        self.job.work.save_document(&new.layout_file).await?;
        new.enter_in(&mut stored.state);

        let how = if new.candidate.options.adoption.is_some() { "carrying on NuGet's job with" } else { "starting on" };
        Ok(format!("{how} the data of {}: {}", new.generation.data.time, counted(new.generation.totals.parts, "part")))
    }

    /// The catalog whose pieces new data is likeliest to have too, with its name.
    async fn previous_catalog(&self, state: &State, policy: RestartPolicy) -> Result<Option<(String, Catalog)>> {
        let (work, release) = (&self.job.work, &state.release);
        let own_catalog =
            |it: &Generation| release.candidate.as_ref().filter(|own| own.generation == it.id)?.own_catalog();
        let is_usable =
            |it: &&Generation| it.id.0 > state.damage_found_in && (it.snapshot.is_some() || own_catalog(it).is_some());
        let newest = release.current_generations().filter(is_usable).max_by_key(|it| it.id);
        let Some(newest) = newest.filter(|_| policy != RestartPolicy::Force) else { return Ok(None) };
        let name = match &newest.snapshot {
            Some(id) => unless_damaged(id.load(work).await)?.map(|it| it.catalog),
            None => own_catalog(newest).cloned(),
        };
        let Some(name) = name else { return Ok(None) };
        Ok(unless_damaged(work.load(&name).await)?.map(|catalog| (name, catalog)))
    }

    /// What the data would be begun as. It takes over what it can of `previous`, and writes nothing.
    pub async fn new_generation(
        &self,
        StoredState { state, etag, .. }: &StoredState,
        survey: Survey,
        signal: &Signal,
        policy: RestartPolicy,
        previous: Option<(String, Catalog)>,
    ) -> Result<NewGeneration> {
        let Job { work, settings, writing, sizes, .. } = self.job;
        let (path, forced) = (survey.path(), policy == RestartPolicy::Force);
        let epoch = 1 + if etag.is_some() { state.epoch } else { tidy::last_epoch_in(work).await? };
        let (previous_catalog, Catalog { pieces, .. }) =
            previous.map_or_else(Default::default, |(name, it)| (Some(name), it));
        let mut layout = Layout::new(
            survey.parts,
            survey.place,
            *sizes,
            settings.for_build(&state.release.withdrawn),
            writing.copies && top_level::is_kept_in(work),
            &pieces,
        );
        layout.ignored = DataWarning::of_ignored(&survey.ignored);

        let is_new_marker = signal.marker.as_ref().is_some_and(|marker| !state.release.knows_marker(marker));
        let adoption = match is_new_marker && !forced && state.release.live.is_none() {
            true => adoption::carry_on(work, &settings.rules, &mut layout, signal.time).await?,
            false => None,
        };
        // What NuGet's job has published already cannot be held back any more.
        let is_public_already = adoption == Some(Adoption::Finished);

        let (layout_file, takes_pieces_over) = (NewDocument::new(epoch, "layout", &layout), previous_catalog.is_some());
        let generation = Generation {
            id: GenerationId(epoch),
            number: state.release.number_for(&survey.fingerprint, settings),
            data: DataVersion {
                time: Timestamp::clamped(signal.time),
                marker: signal.marker.clone(),
                fingerprint: survey.fingerprint,
                path,
                layout: layout_file.name.clone(),
                size: layout.size,
                takes_pieces_over,
            },
            settings: settings.clone(),
            totals: Totals { parts: layout.parts.len() as u64, ..Totals::default() },
            snapshot: None,
            known_members: None,
            precedents: Precedents::default(),
            left_out: LeftOut { rows: state.release.withdrawn.clone(), ..LeftOut::default() },
            to_hide: Vec::new(),
            pruning_put_off: is_public_already.then_some(PruningPutOff::PublishedByTheOriginal),
        };
        let (skip_unchanged, keep_generations) = (writing.skip_unchanged && !forced, writing.keep_generations);
        let options = Options { began: survey.now, forced, skip_unchanged, keep_generations, adoption };

        let stage = Stage::Building(Build::Converting { tasks: layout.conversions.len(), previous_catalog });

        let candidate =
            Candidate { is_approved: is_public_already, ..Candidate::new(generation.id, epoch, stage, options) };
        Ok(NewGeneration { generation, candidate, layout, layout_file })
    }
}
