//! Settings, checked before anything is touched. `docs/settings.md` describes each.

mod account;
mod defaults;
mod endpoints;
mod holding;
mod location;
mod members;
mod mistyped;
mod names;
mod ordered;
mod reading;
mod rules;
mod shapes;
mod source;
#[cfg(test)]
mod tests;
mod unique_keys;
mod values;
mod webhook;

use std::num::NonZeroU32;

use self::defaults::Defaults;
use crate::cursor::CursorUrl;
use crate::mapping::Rules;
use crate::release::{GenerationSettings, Holding, Pruning, Serving};
use crate::storage::{Access, Address, Location};
use crate::telemetry::Insights;

pub use location::{expect_no_job_at, parse as parse_location, web_file};
pub use mistyped::expect_local_path;
pub use names::is_structured;
pub use source::SourceSettings;
pub use values::Values;
pub use webhook::{NoticeFormat, Webhook};

const MOST_WRITES_PER_SECOND: NonZeroU32 = NonZeroU32::new(10_000_000).unwrap();
const KEPT_GENERATIONS: usize = 3;
const SWITCH: [(&str, bool); 2] = [("true", true), ("false", false)];

/// What every command reads, in the current folder, unless `--config` names another file.
pub const DEFAULT_FILE: &str = "report-fanout.json";

/// A setting that is missing or wrong.
#[derive(Debug, thiserror::Error)]
#[error("{name}: {problem}")]
pub struct Error {
    name: String,
    problem: String,
}

impl Error {
    pub fn new(name: &str, problem: impl ToString) -> Self {
        Self { name: name.to_owned(), problem: problem.to_string() }
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// All that the job needs.
#[derive(Debug)]
pub struct Settings {
    pub source: SourceSettings,
    /// Only a dry run can do without.
    pub work: Option<Location>,
    pub output: Output,
    pub dependency_cursors: Vec<CursorUrl>,
    pub webhook: Option<Webhook>,
}

impl Settings {
    pub fn read(values: &Values) -> Result<Self> {
        Self::read_with(values, true)
    }

    pub fn read_for_dry_run(values: &Values) -> Result<Self> {
        Self::read_with(values, location::is_set(values, &location::WORK)?)
    }

    fn read_with(values: &Values, has_work: bool) -> Result<Self> {
        let source = SourceSettings::read(values)?;
        let work = has_work.then(|| Self::work_only(values)).transpose()?;
        let output = Output::read(values)?;
        location::keep_apart(source.stored(), work.as_ref(), &output.destination, &output.rules.shaping)?;
        let name = "DependencyCursorUrls";
        let dependency_cursors = values
            .list(name)?
            .iter()
            .map(|text| CursorUrl::parse(text).map_err(|why| Error::new(name, why)))
            .collect::<Result<Vec<_>>>()?;
        if source.stored().is_none() && !dependency_cursors.is_empty() {
            return Err(Error::new(name, "cannot be waited for, since a file on the web has no time of its own"));
        }
        Ok(Self { source, work, output, dependency_cursors, webhook: Webhook::read(values)? })
    }

    /// For a container that the job creates. The work area is never made public with it.
    pub fn destination_access(&self) -> Access {
        if self.is_work_beside_site() { Access::Private } else { self.output.access() }
    }

    pub fn is_work_beside_site(&self) -> bool {
        self.work.as_ref().is_some_and(|work| self.output.destination.shares_container_with(work))
    }

    /// The work area alone, for commands that touch nothing but the job's own cursor.
    pub fn work_only(values: &Values) -> Result<Location> {
        location::read(values, &location::WORK)
    }
}

/// Where reports go and how; all that `split` needs.
#[derive(Clone, Debug)]
pub struct Output {
    pub destination: Location,
    /// The path of a local destination, if the settings file gives it as a relative one.
    pub relative_destination: Option<String>,
    pub public_access: bool,
    pub rules: Rules,
    pub holding: Holding,
    pub serving: Serving,
    pub writing: Writing,
}

impl Output {
    pub fn read(values: &Values) -> Result<Self> {
        let destination = location::read(values, &location::DESTINATION)?;
        let (rules, defaults) = rules::read(values, destination.capabilities())?;
        values.expect_known_names(defaults.ignores_unknown_names)?;
        let holding = holding::read(values, &defaults)?;
        Ok(Self {
            relative_destination: location::relative_destination(values, &destination)?,
            public_access: values.switch("DestinationPublicAccess")?,
            rules,
            serving: read_serving(values, &holding, &defaults)?,
            holding,
            writing: Writing::read(values, &destination, &defaults)?,
            destination,
        })
    }

    /// The settings that a generation stores, if it is to go to `destination`.
    pub fn for_generation(&self, destination: Address) -> GenerationSettings {
        let (rules, holding, serving) = (self.rules.clone(), self.holding.clone(), self.serving.clone());
        GenerationSettings { rules, holding, serving, destination }
    }

    pub fn access(&self) -> Access {
        if self.public_access { Access::Public } else { Access::Private }
    }
}

fn read_serving(values: &Values, holding: &Holding, defaults: &Defaults) -> Result<Serving> {
    let cache_control = values.get("CacheControl")?;
    if cache_control.is_some_and(|text| text.contains(|c| !(' '..='~').contains(&c))) {
        return Err(Error::new("CacheControl", "may hold printable ASCII only"));
    }
    let pruning = Pruning::of(values.choice("Prune", &SWITCH)?.unwrap_or(defaults.prune), holding.adopts());
    Ok(Serving { cache_control: cache_control.map(str::to_owned), pruning })
}

/// How this worker writes. A change here never changes the site.
#[derive(Clone, Debug)]
pub struct Writing {
    pub parallelism: Option<u32>,
    pub max_per_second: NonZeroU32,
    pub skip_unchanged: bool,
    /// Whether the work area's top level gets a copy of each part, as NuGet's job leaves it.
    pub copies: bool,
    pub keep_generations: usize,
}

impl Writing {
    fn read(values: &Values, destination: &Location, defaults: &Defaults) -> Result<Self> {
        let usual_rate = destination.capabilities().safe_writes_per_second.unwrap_or(MOST_WRITES_PER_SECOND);
        let per_second = values.number("MaxWritesPerSecond", NonZeroU32::MIN..=MOST_WRITES_PER_SECOND)?;
        Ok(Self {
            parallelism: values.number("ReportWriteDegreeOfParallelism", 1..=10_000)?,
            max_per_second: per_second.unwrap_or(usual_rate),
            skip_unchanged: values.choice("SkipUnchanged", &SWITCH)?.unwrap_or(defaults.skip_unchanged),
            copies: defaults.copies,
            keep_generations: values.number("KeepGenerations", 1..=100)?.unwrap_or(KEPT_GENERATIONS),
        })
    }
}

#[cfg(test)]
impl Output {
    /// What these settings, and a destination in blobs, give.
    pub fn of(settings: &[(&str, &str)]) -> Self {
        let destination = [("Destination", "http://127.0.0.1:9/account/out?sig=1")];
        let flags = destination.iter().chain(settings).map(|(name, value)| (name.to_string(), value.to_string()));
        Self::read(&Values::new(flags, [], None).unwrap()).unwrap()
    }
}

impl Insights {
    pub fn read(values: &Values) -> Result<Option<Self>> {
        let Some(connection_string) = values.top_level("APPLICATIONINSIGHTS_CONNECTION_STRING")? else {
            return Ok(None);
        };
        let job_name = values.get("JobName")?.unwrap_or(env!("CARGO_PKG_NAME"));
        let instance_name = values.get("InstanceName")?.or(values.top_level("WEBSITE_SITE_NAME")?);
        Ok(Some(Self {
            connection_string: connection_string.into(),
            job_name: job_name.into(),
            instance_name: instance_name.unwrap_or(job_name).into(),
        }))
    }
}
