//! All that one worker is connected to.

use std::time::Duration;

use tokio::runtime::Handle;

use super::error::Result;
use super::find::Finder;
use super::state_file::StateFile;
use crate::cursor::{AggregateCursor, DurableCursor, MemoryCursor};
use crate::deploy::Destination;
use crate::release::{GenerationSettings, Request};
use crate::settings::{Output, Settings, Webhook, Writing};
use crate::snapshot::Sizes;
use crate::source::Source;
use crate::storage::{Access, Address, Connector, Storage, Time};
use crate::telemetry::{Metrics, Progress};
use crate::work::WorkArea;

/// Between passes a worker keeps only its connections and its limiter. All else is read from storage again.
pub struct Job {
    pub source: Source,
    pub work: WorkArea,
    pub state: StateFile,
    /// A dry run may have no work area. `work` is then empty and in memory.
    pub has_work_area: bool,
    /// Whether the work area and the destination are in one bucket or container.
    pub is_work_beside_site: bool,
    pub destination: Destination,
    /// The least of the upstream cursors.
    pub upstream: AggregateCursor,
    /// The generations that this worker begins get these. Each generation is worked on under its own settings.
    pub settings: GenerationSettings,
    pub writing: Writing,
    /// These are no setting. The simulation lowers them, to cut a few rows into many pieces.
    pub sizes: Sizes,
    /// The runtime on which `run` sends reports. With `None`, it does so beside its other tasks.
    pub network_thread: Option<Handle>,
    pub webhook: Option<Webhook>,
    pub metrics: Metrics,
    pub progress: Progress,
}

impl Job {
    /// Makes no request.
    pub fn open(settings: &Settings, connector: &Connector, metrics: Metrics, progress: Progress) -> Result<Self> {
        let Settings { source, work, output, dependency_cursors, webhook } = settings;
        let access = settings.destination_access();
        if output.public_access && access == Access::Private {
            tracing::warn!("DestinationPublicAccess is ignored, as that container also holds the work area");
        }
        let destination = open_destination(output, access, connector)?;
        let work_area = work.as_ref().map(|work| Storage::open(work, Access::Private, connector)).transpose()?;
        let upstream = dependency_cursors.iter().map(|url| url.open(connector)).collect::<Result<Vec<_>, _>>()?;
        let from_work = work.as_ref().and_then(|work| work.local_way_to(&output.destination));
        let address =
            Address { absolute: destination.address(), from_work, from_settings: output.relative_destination.clone() };
        let work_area = WorkArea::new(work_area.unwrap_or_else(Storage::memory));
        Ok(Self {
            source: source.open(&Vec::from_iter(work.iter().chain([&output.destination])), connector)?,
            state: StateFile::new(work_area.clone()),
            work: work_area,
            upstream: upstream.into_iter().fold(AggregateCursor::new(MemoryCursor::max()), AggregateCursor::and),
            has_work_area: work.is_some(),
            is_work_beside_site: settings.is_work_beside_site(),
            settings: output.for_generation(address),
            destination,
            writing: output.writing.clone(),
            sizes: Sizes::USUAL,
            network_thread: None,
            webhook: webhook.clone(),
            metrics,
            progress,
        })
    }

    /// A job on stores that a test has made.
    #[cfg(test)]
    pub fn on([source, work, destination]: [Storage; 3], output: &Output, sizes: Sizes) -> Self {
        let (work, writing) = (WorkArea::new(work), &output.writing);
        let destination = Destination::new(destination, writing.parallelism, writing.max_per_second);
        Self {
            source: Source::new(source),
            state: StateFile::new(work.clone()),
            work,
            upstream: AggregateCursor::new(MemoryCursor::max()),
            has_work_area: true,
            is_work_beside_site: false,
            settings: output.for_generation(Address::of(destination.address())),
            destination,
            writing: writing.clone(),
            sizes,
            network_thread: None,
            webhook: None,
            metrics: Metrics::default(),
            progress: Progress::default(),
        }
    }

    /// Has reports sent from a runtime of one thread, because sending one costs less than waking another thread does.
    pub fn sending_on(self, network_thread: Handle) -> Self {
        Self { network_thread: Some(network_thread), ..self }
    }

    /// The job's own cursor.
    pub fn cursor(&self) -> DurableCursor {
        self.work.cursor()
    }

    /// Between two passes, someone may have replaced the whole work area.
    pub fn forget(&self) {
        self.work.forget();
        self.state.forget();
    }

    pub fn request(&self, now: Time, epoch: u64) -> Request<'_> {
        let Writing { skip_unchanged, keep_generations, .. } = self.writing;
        Request { now, epoch, settings: &self.settings, skip_unchanged, keep_generations }
    }

    pub fn finder(&self) -> Finder<'_> {
        Finder { job: self, patience: Duration::ZERO }
    }

    /// The user of a command may have saved the file a moment ago.
    pub fn patient_finder(&self) -> Finder<'_> {
        Finder { patience: Duration::from_secs(5), ..self.finder() }
    }
}

pub fn open_destination(output: &Output, access: Access, connector: &Connector) -> Result<Destination> {
    let storage = Storage::open(&output.destination, access, connector)?;
    Ok(Destination::new(storage, output.writing.parallelism, output.writing.max_per_second))
}
