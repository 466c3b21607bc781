//! `_state/job.json`: the states of `release` and of `deploy`, and what follows for one from a change of the other.

use serde::{Deserialize, Serialize};

use crate::deploy::{DeployState, StaleReports, Target};
use crate::release::{Candidate, GenerationId, Live, Purpose, Release};
use crate::snapshot::{Reduced, Reduction};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    /// It is new in each write, so that a writer whose reply was lost can tell its own write from a rival's.
    pub token: String,
    /// It rises with each candidate and each deployment. Every task belongs to one epoch.
    pub epoch: u64,
    pub release: Release,
    pub deploy: DeployState,
    /// No piece is taken over from a generation that was begun by this epoch.
    pub damage_found_in: u64,
    /// The work area holds data that nothing refers to any more.
    pub untidy: bool,
}

impl State {
    /// `change` gets the next epoch. If it makes a generation live in that epoch, its deployment begins.
    pub fn change_release<T>(&mut self, change: impl FnOnce(&mut Release, u64) -> T) -> T {
        let (release, next_epoch) = (&mut self.release, self.epoch + 1);
        let (had_data, candidate) = (release.deployable(), release.candidate.as_ref().map(|it| it.epoch));
        let result = change(release, next_epoch);
        release.drop_unused_generations();

        let target = release.live.as_ref().filter(|it| it.epoch == next_epoch).and_then(|it| target_of(it, release));
        let new_candidate = release.candidate.as_ref().map(|it| it.epoch);
        let is_candidate_over = candidate.is_some() && candidate != new_candidate && target.is_none();
        self.untidy |= is_candidate_over || !had_data.is_subset(&release.deployable());
        if target.is_some() || new_candidate == Some(next_epoch) {
            self.epoch = next_epoch;
        }
        target.into_iter().for_each(|target| self.deploy.begin(target, next_epoch));
        result
    }

    /// Has the deployment begun again, in a new epoch.
    pub fn restart_deployment(&mut self, restart: fn(&mut DeployState, u64)) {
        self.epoch += 1;
        restart(&mut self.deploy, self.epoch);
    }

    /// The deployment, which has not started, gets the live generation's new snapshot.
    pub fn enter_reduced(&mut self, reduction: &Reduction, reduced: Reduced) {
        let Some(deployment) = &mut self.deploy.current else { return };
        (deployment.target.snapshot, deployment.compared) = (reduced.snapshot.clone(), None);
        // What NuGet's job has published may have what is hidden now.
        deployment.target.skips_inherited_parts = false;
        self.release.enter_reduced(reduction, reduced, GenerationId(deployment.epoch));
        self.release.drop_unused_generations();
    }

    /// The work of this epoch cannot be finished as things stand, so newer data need not wait for it.
    pub fn unprotect(&mut self, epoch: u64) {
        self.release.candidate.iter_mut().filter(|it| it.epoch == epoch).for_each(|it| it.protected = false);
        if self.deploy.current.as_ref().is_some_and(|it| it.epoch == epoch) {
            self.release.live.iter_mut().for_each(|it| it.protected = false);
        }
    }

    /// Pieces are shared between snapshots, so damage in one file may concern any snapshot that exists now.
    pub fn note_damage(&mut self) {
        self.damage_found_in = self.epoch;
    }
}

/// What `deploy` is asked for, if the generation has a snapshot.
pub fn target_of(Live { generation, purpose, options, .. }: &Live, release: &Release) -> Option<Target> {
    let generation = &release[*generation];
    let stale = match *purpose {
        Purpose::Publish if generation.prunes() => StaleReports::Delete,
        Purpose::Publish if generation.leaves_stale_reports_behind() => StaleReports::LeaveBehind,
        Purpose::Publish | Purpose::Repair | Purpose::Refill => StaleReports::Keep,
        // What an unfinished generation has added may have what is hidden.
        Purpose::Hide | Purpose::Withdraw => StaleReports::DeleteWrittenAfter(release.published.as_ref()?.epoch),
        Purpose::Rollback { last_epoch } => StaleReports::DeleteWrittenAfter(last_epoch),
    };
    Some(Target {
        snapshot: generation.snapshot.clone()?,
        destination: generation.settings.destination.clone(),
        time: generation.data.time,
        cache_control: generation.settings.serving.cache_control.clone(),
        stale,
        adopts: generation.settings.holding.adopts(),
        skips_unchanged: options.skip_unchanged,
        rereads: *purpose == Purpose::Repair,
        skips_inherited_parts: options.adoption.is_some(),
    })
}

/// What `deploy` would be asked for, if the candidate went live.
pub fn target_of_candidate(candidate: &Candidate, release: &Release) -> Option<Target> {
    target_of(&Live::new(candidate.generation, candidate.epoch, Purpose::Publish, candidate.options), release)
}
