//! Brings a work area of an earlier format to the present one. No other module knows what those formats were.
//!
//! `format_1` and `format_2` give the `old_state` of format 3, which `format_3` then converts. The files that they add
//! point at the old ones where they can, and have names that the old formats never use. One compare-and-swap of the
//! state then ends the migration. So it can be killed at any point, and several workers can try it at once.

mod format_1;
mod format_2;
mod format_2_files;
mod format_3;
mod old_layout;
mod old_settings;
mod old_state;

use self::old_state as old;
use crate::deploy::{DeployState, Destination};
use crate::mapping::NONE_WITHDRAWN;
use crate::release::{GenerationSettings, Release};
use crate::snapshot::{Assembled, Assembler, BuildOutcome, BuildSettings, Layout, Piece, Snapshot};
use crate::source::{Fingerprint, Format, Part, Source};
use crate::storage::Time;
use crate::telemetry::Progress;
use crate::work::{Result, WorkArea, envelope};

pub struct Migration<'a> {
    pub old_work: &'a WorkArea,
    /// It takes the new files, and is the same work area unless the caller only looks.
    pub work: &'a WorkArea,
    pub source: &'a Source,
    pub destination: &'a Destination,
    /// The present settings stand in for those that an earlier format did not store.
    pub settings: &'a GenerationSettings,
    pub skip_unchanged: bool,
    pub keep_generations: usize,
    pub progress: &'a Progress,
}

/// The parts of the new state. A live generation has no deployment yet.
pub struct Upgraded {
    pub epoch: u64,
    pub release: Release,
    pub deploy: DeployState,
    pub damage_found_in: u64,
}

impl Migration<'_> {
    /// Converts the state, which is stored under `name`. `None` if it is damaged.
    pub async fn convert(&self, format: u32, name: &str, document: &[u8]) -> Result<Option<Upgraded>> {
        let state = match format {
            1 => self.of_format_1(document).await?,
            2 => self.of_format_2(envelope::decode(name, document)).await?,
            _ => envelope::decode(name, document),
        };
        let Some(mut state) = state else { return Ok(None) };
        if format < 3 {
            self.recognise_the_source(&mut state).await;
            state.fill_in_counts();
        }
        self.of_format_3(state).await.map(Some)
    }

    /// Builds a generation of format 1 or 2 from `pieces`, or else from the parts in the work area that `layout` lists.
    async fn build(
        &self,
        generation: &mut old::Generation,
        layout: &Layout,
        pieces: Option<Vec<Piece>>,
        is_public_already: bool,
    ) -> Result<old::Phase> {
        let (old_rules, layout_name) = (&generation.recipe.rules, generation.layout.clone());
        let settings =
            BuildSettings { rules: &old_rules.rules(), checks: &old_rules.checks(), withdrawn: &NONE_WITHDRAWN };
        let case = self.destination.letter_case().await;
        let mut assembler = Assembler::new(self.work, generation.id, (layout, &layout_name), settings, case);
        (assembler.is_public_already, assembler.tolerated_rows) = (is_public_already, old_rules.always_tolerated);
        let Assembled { totals, outcome } = match pieces {
            Some(pieces) => assembler.finish(assembler.assemble(pieces, &[]).await?, self.progress).await?,
            None => assembler.build(&Source::new(self.old_work.storage().clone()), self.progress).await?,
        };
        generation.totals = totals;
        if let BuildOutcome::Bad { catalog, .. } = &outcome {
            generation.catalog = Some(catalog.clone());
        }
        let Snapshot { catalog, sample_names, warnings, .. } = match outcome.into_snapshot() {
            Ok(id) => id.load(self.work).await?,
            Err(error) => return Ok(old::Phase::Bad(error)),
        };
        (generation.catalog, generation.contents) = (Some(catalog), Some(old::Contents { samples: sample_names }));
        generation.warnings.extend(warnings.into_iter().map(old::Warning::Data));
        Ok(old::Phase::Passed)
    }

    /// Formats 1 and 2 knew a local file by its time and size alone, and took fewer files for parts. A generation that
    /// is the source's data by those rules gets the data's full marks, so that it stays known.
    async fn recognise_the_source(&self, state: &mut old::State) {
        // Data that is not recognised is only read again, and is then known by its reports.
        let Ok(survey) = self.source.survey(Time::MAX_UTC).await else { return };
        let was_a_part = |part: &&Part| {
            matches!(Format::of(&part.name), Some(Format::Json(_)))
                || part.name.to_ascii_lowercase().ends_with(".parquet")
        };
        let parts = Vec::from_iter(survey.parts.iter().filter(was_a_part).cloned());
        let earlier =
            if parts.is_empty() { survey.fingerprint.clone() } else { Fingerprint::of(&parts) }.without_stamps();
        let marker = survey.signal.ok().and_then(|signal| signal.marker);
        for generation in state.generations_mut() {
            if generation.fingerprint == earlier {
                generation.fingerprint = survey.fingerprint.clone();
            }
            if marker.as_ref().is_some_and(|it| generation.marker == Some(it.without_stamp())) {
                generation.marker = marker.clone();
            }
        }
    }
}
