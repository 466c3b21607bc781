//! What people have hidden since a generation was built: members by a setting, and rows by `withdraw`.
//!
//! Nothing is deployed while [`Release::reduction_for`] asks for more, and whatever adds to that begins the deployment again.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::candidate::{Candidate, Options, Stage};
use super::command_error::CommandError;
use super::commands::Request;
use super::generation::{Generation, GenerationId};
use super::live::{Live, Purpose};
use super::settings::GenerationSettings;
use super::state::Release;
use crate::mapping::{Visibility, Withdrawn, stricter_than};
use crate::snapshot::{Reduced, Reduction};

/// What a generation's snapshot lacks, besides what its own rules leave out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LeftOut {
    pub rows: Withdrawn,
    /// The snapshot has only the members that all of these show.
    pub members: Vec<Visibility>,
    /// Whether any row had a member that those hide.
    pub has_lost_members: bool,
}

/// What is hidden, and may still be public.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Exposure {
    pub members: Vec<String>,
    pub has_withdrawn_rows: bool,
    /// The members by which `Where` has become stricter.
    pub stricter_by: BTreeSet<String>,
}

impl Generation {
    /// A member may be deployed only if all of these show it.
    pub fn visibilities(&self) -> Vec<Visibility> {
        [vec![self.settings.rules.shaping.visibility()], self.left_out.members.clone(), self.to_hide.clone()].concat()
    }

    /// Returns whether `later` hides anything that was not hidden yet.
    pub fn hide(&mut self, later: Visibility) -> bool {
        let is_new = self.visibilities().iter().all(|own| !own.hidden_by(&later).is_empty());
        self.to_hide.extend(is_new.then_some(later));
        is_new
    }

    /// The generation once its snapshot has lost `reduction`.
    pub fn reduced(&self, reduction: &Reduction, Reduced { snapshot, totals, has_lost_members }: Reduced) -> Self {
        let mut reduced = Self { snapshot: Some(snapshot), totals, ..self.clone() };
        reduced.to_hide.retain(|it| !reduction.members.contains(it));
        reduced.left_out.rows.extend(&reduction.rows);
        reduced.left_out.members.extend(reduction.members.iter().cloned());
        reduced.left_out.has_lost_members |= has_lost_members;
        reduced
    }
}

impl Release {
    /// What the generation's snapshot has to lose before it is deployed or shown.
    pub fn reduction_for(&self, generation: &Generation) -> Option<Reduction> {
        let (members, rows) = (generation.to_hide.clone(), self.withdrawn.beyond(&generation.left_out.rows));
        (!members.is_empty() || !rows.is_empty()).then_some(Reduction { members, rows })
    }

    pub fn live_reduction(&self) -> Option<Reduction> {
        self.reduction_for(self.live_generation()?)
    }

    /// Refuses a generation in which a withdrawn row cannot be found.
    pub(super) fn expect_traceable(&self, generation: &Generation) -> Result<(), CommandError> {
        let rows = self.withdrawn.beyond(&generation.left_out.rows);
        let finders = rows.finders(&generation.settings.rules.shaping, &generation.left_out.members);
        finders.map(drop).map_err(|cause| CommandError::Untraceable { number: generation.number, cause })
    }

    /// An earlier generation that is to be served again must hide what the served ones and `settings` hide.
    pub(super) fn carry_hiding_over(&mut self, to: GenerationId, settings: &GenerationSettings) {
        let served = Vec::from_iter(self.served().flat_map(Generation::visibilities));
        served
            .into_iter()
            .chain([settings.rules.shaping.visibility()])
            .for_each(|it| _ = self.generation_mut(to).hide(it));
    }

    /// Whether the live generation has a member that `settings` hide, and is not yet bound to lose it.
    pub fn would_expose(&self, settings: &GenerationSettings) -> bool {
        let live = self.live_generation().filter(|it| it.settings.destination.is(&settings.destination));
        live.is_some_and(|it| it.clone().hide(settings.rules.shaping.visibility()))
    }

    /// Has the members that the request's settings hide taken off the site. Returns whether the state has changed.
    pub fn hide_members(&mut self, request: Request) -> bool {
        let Request { settings, epoch, .. } = request;
        let (restarts, mut has_changed) = (self.would_expose(settings), false);
        for id in
            Vec::from_iter(self.served().filter(|it| it.settings.destination.is(&settings.destination)).map(|it| it.id))
        {
            has_changed |= self.generation_mut(id).hide(settings.rules.shaping.visibility());
        }
        match (self.mendable(settings), &self.live) {
            (_, Some(_)) => self.live.iter_mut().filter(|_| restarts).for_each(|live| live.epoch = epoch),
            (Ok(published), None) if self.reduction_for(&self[published]).is_some() => {
                self.live = Some(Live::new(published, epoch, Purpose::Hide, self.options_for(request)));
                has_changed = true;
            }
            (_, None) => {}
        }
        has_changed
    }

    /// Has these rows taken off the site, and kept out of all that is deployed later.
    pub fn withdraw(&mut self, rows: &Withdrawn, request: Request) -> Result<(), CommandError> {
        let is_new = !rows.beyond(&self.withdrawn).is_empty();
        self.withdrawn.extend(rows);
        let is_due = is_new || self.exposure(request.settings).has_withdrawn_rows;
        if is_due && self.pause.is_some() {
            self.put_publishing_back(request.epoch)?;
        }
        self.drop_untraceable();

        if let Some(live) = self.live.as_mut().filter(|it| !it.purpose.only_mends() || it.purpose == Purpose::Withdraw)
        {
            (live.epoch, live.protected) = (if is_new { request.epoch } else { live.epoch }, true);
        } else if is_due {
            let live = Live::new(
                self.mendable(request.settings)?,
                request.epoch,
                Purpose::Withdraw,
                self.options_for(request),
            );
            self.live = Some(Live { protected: true, ..live });
        } else if self.pause.is_none() {
            self.retry(request);
        }
        self.hide_members(request);
        self.live_generation().map_or(Ok(()), |it| self.expect_traceable(it))
    }

    /// A pause must let no more of a half published generation out, so it waits as the candidate until `resume`.
    fn put_publishing_back(&mut self, epoch: u64) -> Result<(), CommandError> {
        let Some(generation) = self.publishing() else { return Ok(()) };
        let published = self.published.as_ref().ok_or(CommandError::Paused)?.generation;
        let Some(Live { options, .. }) =
            self.live.take().filter(|_| self.coming().is_none() && generation != published)
        else {
            return Ok(());
        };
        let candidate = Candidate::new(generation, epoch, Stage::Built, Options { adoption: None, ..options });
        self.candidate = Some(Candidate { was_live: true, is_approved: true, protected: true, ..candidate });
        Ok(())
    }

    /// New data in which the rows cannot be found is read again without them.
    fn drop_untraceable(&mut self) {
        if self.guard_hold().is_some_and(|(held, _)| self.expect_traceable(held).is_err()) {
            self.end_guard_hold();
        }
        match self.coming().filter(|it| self.expect_traceable(&self[it.generation]).is_err()).cloned() {
            Some(Candidate { was_live: true, generation, .. }) => self.undo(generation),
            Some(_) => self.abandon_candidate(),
            None => {}
        }
    }

    /// Lets the rows of a name or a key come back with the next run. Returns the name.
    pub fn undo_withdrawal(&mut self, asked: &str, request: Request) -> Result<String, CommandError> {
        let name = self
            .withdrawn
            .find(asked, &request.settings.rules.shaping)
            .ok_or_else(|| CommandError::NotWithdrawn(asked.into()))?
            .clone();
        if self.live_reduction().is_some() {
            self.live.iter_mut().for_each(|live| live.epoch = request.epoch);
        }
        self.withdrawn.remove(&name);
        Ok(name)
    }

    /// The live generation has a new snapshot. Readers may have seen the old one, which stays known under `old_id`.
    pub fn enter_reduced(&mut self, reduction: &Reduction, reduced: Reduced, old_id: GenerationId) {
        let Some(old) = self.live_generation().cloned() else { return };
        self.seen.replace(old.id, old_id, self.published.as_ref().is_some_and(|it| it.generation == old.id));
        self.generations.insert(old.id, old.reduced(reduction, reduced));
        self.generations.insert(old_id, Generation { id: old_id, ..old });
    }

    pub fn exposure(&self, settings: &GenerationSettings) -> Exposure {
        let (shaping, mut exposure) = (&settings.rules.shaping, Exposure::default());
        let served = Vec::from_iter(self.served().filter(|it| it.settings.destination.is(&settings.destination)));
        // Until its deployment is finished, readers may get the reports that the published generation had before.
        for generation in served.iter().copied().chain(self.seen.before_hiding.map(|id| &self[id])) {
            let stored =
                [vec![generation.settings.rules.shaping.visibility()], generation.left_out.members.clone()].concat();
            for later in generation.to_hide.iter().chain([&shaping.visibility()]) {
                exposure
                    .members
                    .extend(stored.iter().map(|own| own.hidden_by(later)).min_by_key(Vec::len).unwrap_or_default());
            }
            exposure.has_withdrawn_rows |= !self.withdrawn.beyond(&generation.left_out.rows).is_empty();
        }
        exposure.members.sort();
        exposure.members.dedup();
        let mut pairs =
            Vec::from_iter(served.iter().flat_map(|it| shaping.requirements_beside(&it.settings.rules.shaping)));
        let unpruned = self.unpruned.iter().filter(|_| !served.is_empty());
        pairs.extend(unpruned.map(|it| [shaping.selection.requirements.clone(), it.requirements.clone()]));
        exposure.stricter_by =
            pairs.iter().flat_map(|[now, earlier]| stricter_than(now, earlier)).map(str::to_owned).collect();
        exposure
    }
}

impl Exposure {
    /// `None` if nothing is exposed.
    pub fn in_words(&self) -> Option<String> {
        let mut sentences = Vec::new();
        if !self.members.is_empty() {
            sentences.push(format!("the settings hide {}, but that is still public", self.members.join(", ")));
        }
        if self.has_withdrawn_rows {
            sentences.push("withdrawn rows are still public; repeat `withdraw` to take them down".to_owned());
        }
        if !self.stricter_by.is_empty() {
            let members = Vec::from_iter(self.stricter_by.iter().cloned()).join(" and ");
            sentences.push(format!(
                "rows that Where now hides by {members} may still be public, until new data is published under it and pruned; \
                use `withdraw` to take them down now"
            ));
        }
        (!sentences.is_empty()).then(|| sentences.join("; "))
    }
}
