//! Runs the [conformance] cases on the work area or the destination, and takes away what they wrote.

use chrono::{TimeDelta, Utc};
use futures::future::{BoxFuture, join_all};

use super::finding::{Finding, Health};
use crate::storage::conformance::{self, Breach, Conformity};
use crate::storage::{
    self, Access, Capabilities, Condition, Connector, Exposure, FenceKind, Location, PutOptions, Query, Storage, Time,
    optional,
};

const USE_ANOTHER_STORE: &str = "workers could undo each other's writes here; use S3, R2, a storage account or a local disk \
    directly, with no gateway or cache before it";

pub struct Case {
    name: &'static str,
    run: fn(&Storage) -> BoxFuture<'_, Conformity>,
    /// What it shows when it holds.
    shows: &'static str,
    /// What it means when it does not.
    otherwise: (Health, &'static str),
    /// Whether the job relies on it in such a store.
    is_needed: fn(Capabilities) -> bool,
}

macro_rules! case {
    ($name:literal, $case:ident, $shows:literal) => {
        case!($name, $case, $shows, (Health::Failed, USE_ANOTHER_STORE))
    };
    ($name:literal, $case:ident, $shows:literal, $otherwise:expr) => {
        Case {
            name: $name,
            run: |storage| Box::pin(conformance::$case(storage)),
            shows: $shows,
            otherwise: $otherwise,
            is_needed: |_| true,
        }
    };
}

/// Without these, the other cases would fail for the same cause, or leave their blobs behind.
const BASICS: [Case; 3] = [
    case!("writing", a_write_replaces_the_blob_and_its_version, "a write can be read back"),
    case!("deleting", a_deleted_blob_is_gone, "a deleted blob is gone"),
    case!("listing", a_listing_shows_a_new_blob_at_once, "a listing shows a new blob at once"),
];

pub const FOR_WORK: &[Case] = &[
    case!("copying", a_copy_is_whole, "a copy is whole", (Health::Failed, "parts cannot be copied; try again later"))
        .only_if(|it| it.deletes_conditionally),
    case!("metadata", metadata_belongs_to_one_version, "it is kept and listed").only_if(|it| it.deletes_conditionally),
    case!("If-None-Match", absent_holds_only_without_a_blob, "a blob is created only once"),
    case!("If-Match", a_version_holds_only_while_it_is_current, "a write with an old ETag is refused"),
    case!("If-Match on a delete", deletes_are_conditional_too, "a delete with an old ETag is refused")
        .only_if(|it| it.deletes_conditionally),
    case!("racing writers", of_racing_writers_one_wins, "just one wins"),
];

pub const FOR_DESTINATION: &[Case] = &[
    case!("If-None-Match", absent_holds_only_without_a_blob, "a blob is created only once")
        .only_if(|it| it.fence != FenceKind::Expiry),
    case!("fence on a present blob", a_fence_protects_what_was_written_after_it, "a late write is refused"),
    case!(
        "fence on a missing blob",
        a_fence_lets_a_missing_blob_be_created,
        "a new report takes one request",
        (Health::Warning, "the job works, but each new report takes two requests")
    ),
    case!(
        "MD5 in listings",
        a_listing_gives_hashes_on_request,
        "reports can be compared without being read",
        (
            Health::Failed,
            "`verify` and SkipUnchanged would find every report different; use a store that lists Content-MD5"
        )
    )
    .only_if(|it| it.lists_hashes),
];

#[derive(Default)]
pub struct Trial {
    pub findings: Vec<Finding>,
    /// How far the store is ahead of this machine, by the time on a blob and by that on a reply.
    pub clocks: Vec<TimeDelta>,
    pub exposure: Option<Exposure>,
}

impl Trial {
    /// `role` starts the name of each finding.
    pub async fn of(
        role: &str,
        location: &Location,
        access: Access,
        cases: &[Case],
        connector: &Connector,
    ) -> storage::Result<Self> {
        // The job passes over names that start with `_`, so this is safe beside running workers.
        let scratch = location.scratch(&format!("_doctor-{}", uuid::Uuid::new_v4().simple()));
        let (storage, mut trial) = (Storage::open(&scratch, access, connector)?, Self::default());
        if trial.try_basics(role, &storage).await {
            trial.findings.extend(
                join_all(
                    cases
                        .iter()
                        .filter(|case| (case.is_needed)(storage.capabilities()))
                        .map(|case| case.try_on(role, &storage)),
                )
                .await,
            );
            if let Err(error) = trial.observe(&storage).await {
                trial.findings.push(Finding::new(format!("{role}: account"), Health::Failed, error));
            }
        }
        let has_written = trial.findings.first().is_some_and(|writing| writing.state == Health::Ok);
        if let Err(cause) = clear(&storage).await
            && has_written
        {
            let detail = format!("{cause}; delete what starts with {} by hand", storage.address(""));
            trial.findings.push(Finding::new(format!("{role}: tidying up"), Health::Failed, detail));
        }
        Ok(trial)
    }

    async fn try_basics(&mut self, role: &str, storage: &Storage) -> bool {
        for case in &BASICS {
            let finding = case.try_on(role, storage).await;
            let holds = finding.state == Health::Ok;
            self.findings.push(finding);
            if !holds {
                return false;
            }
        }
        true
    }

    async fn observe(&mut self, storage: &Storage) -> storage::Result<()> {
        let before = Utc::now();
        storage.put("probe", "", &PutOptions::default()).await?;
        let (stored, after) = (storage.get("probe").await?, Utc::now());
        // A store may round its time down to the second.
        let lead = |time: Time| time - time.clamp(before - TimeDelta::seconds(1), after.max(before));
        self.clocks = vec![lead(stored.version.modified), lead(stored.now)];
        self.exposure = storage.exposure("probe").await?;
        Ok(())
    }
}

impl Case {
    const fn only_if(self, is_needed: fn(Capabilities) -> bool) -> Self {
        Self { is_needed, ..self }
    }

    async fn try_on(&self, role: &str, storage: &Storage) -> Finding {
        let (name, (health, meaning)) = (format!("{role}: {}", self.name), self.otherwise);
        match (self.run)(storage).await {
            Ok(()) => Finding::new(name, Health::Ok, self.shows),
            Err(Breach::Storage(error)) => Finding::new(name, Health::Failed, error),
            Err(Breach::Wrong(what)) => Finding::new(name, health, format!("{what}: {meaning}")),
        }
    }
}

async fn clear(storage: &Storage) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    if let Some(path) = storage.local_path("") {
        return Ok(tokio::fs::remove_dir_all(path).await?);
    }
    for blob in optional(storage.list(Query::default()).await)?.unwrap_or_default().blobs {
        storage.delete(&blob.name, &Condition::None).await?;
    }
    Ok(())
}
