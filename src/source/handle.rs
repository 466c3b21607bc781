//! The source as the settings name it: a folder, a table, one file, or the newest of many.

use std::time::Duration;

use super::discover::databricks::COMMITTED;
use super::discover::folder::{self, is_hidden};
use super::discover::readiness::{self, DELTA_LOG};
use super::discover::survey::{NotReady, Signal, SourceProblem, Survey};
use super::discover::{delta_log, listing, logged};
use super::formats::format::{Format, has_no_ending};

use super::formats::reading::{Body, ReadOptions};
use super::formats::rows::{Footers, Rows};
use super::partition::is_partition;
use super::{Error, Fingerprint, MARKER, Part, PartFolder, Place, Result};
use crate::storage::{Blob, Listing, Storage, Time, Version, optional, split_path};

/// A file that can be seen while it is written is taken for whole once it is this old.
const UNFINISHED_FILE_SETTLE: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Source {
    storage: Storage,
    /// The last segment of the source's path, if that may be a file. `storage` is then its parent.
    pub last_segment: Option<String>,
    /// How many `*` end the source's path.
    pub wildcards: usize,
    pub settle: Option<Duration>,
    /// The job's work area and destination, if they lie in the source.
    pub own_folders: Vec<String>,
    /// The top of the container or the disk, and the way from there to the root of `storage`.
    pub top: PartFolder,
    footers: Footers,
    #[cfg(feature = "delta")]
    tables: super::delta::Tables,
}

/// What it means that a blob has changed.
#[derive(Debug, PartialEq)]
pub enum EventMeaning {
    MayCompleteData,
    /// It is a part, which is ready only if the marker of this name is there.
    DependsOn(String),
    Nothing,
}

impl Source {
    pub fn new(storage: Storage) -> Self {
        Self {
            top: PartFolder { storage: storage.clone(), prefix: String::new() },
            storage,
            last_segment: None,
            wildcards: 0,
            settle: None,
            own_folders: Vec::new(),
            footers: Footers::default(),
            #[cfg(feature = "delta")]
            tables: Default::default(),
        }
    }

    pub fn address(&self) -> String {
        self.storage.address(self.last_segment.as_deref().unwrap_or_default()) + &vec!["*"; self.wildcards].join("/")
    }

    pub fn folder_of(&self, place: &Place) -> PartFolder {
        if place.is_one_file && self.last_segment.is_none() && self.wildcards == 0 {
            return PartFolder { storage: self.top.storage.clone(), prefix: self.own_path().0.into() };
        }
        PartFolder { storage: self.storage.clone(), prefix: place.folder.clone() }
    }

    /// The folder that holds the root of `storage`, from the top, and the root's name.
    fn own_path(&self) -> (&str, &str) {
        split_path(self.top.prefix.trim_end_matches('/'))
    }

    fn root(&self) -> String {
        self.last_segment.as_ref().map(|name| format!("{name}/")).unwrap_or_default()
    }

    /// `name` is within the source. This makes no request.
    pub fn meaning_of_event(&self, name: &str) -> EventMeaning {
        let segments: Vec<_> = name.split('/').collect();
        let (dated, within) = segments.split_at(self.wildcards.min(segments.len()));
        let Some((file, folders)) = within.split_last() else { return EventMeaning::MayCompleteData };
        if readiness::delta_version(name).is_some() || within == [MARKER] || file.starts_with(COMMITTED) {
            EventMeaning::MayCompleteData
        } else if is_hidden(file) || !folders.iter().all(|folder| is_partition(folder)) {
            EventMeaning::Nothing
        } else if self.settle == Some(Duration::ZERO) {
            EventMeaning::MayCompleteData
        } else {
            EventMeaning::DependsOn([dated, &[MARKER]].concat().join("/"))
        }
    }

    /// A marker's version, in one small request.
    pub async fn marker(&self, name: &str) -> Result<Option<Version>> {
        Ok(optional(self.storage.stat(&format!("{}{name}", self.root())).await)?.map(|blob| blob.version))
    }

    /// Where there are several versions or folders, it takes the newest that was ready by `due_until`.
    pub async fn survey(&self, due_until: Time) -> Result<Survey> {
        let mut survey = self.look(due_until).await?;
        // A blob's time stands, as the service's clock may be a second behind it.
        if let Ok(signal) = &mut survey.signal
            && self.storage.capabilities().has_no_clock
            && signal.time > survey.now
        {
            // It was written during the listing, or by a file server whose clock is ahead.
            survey.now = chrono::Utc::now();
            signal.time = signal.time.min(survey.now);
        }
        Ok(survey)
    }

    async fn look(&self, due_until: Time) -> Result<Survey> {
        match &self.last_segment {
            Some(name) => self.survey_file_or_folder(name, due_until).await,
            None if self.wildcards == 0 => self.survey_folder_or_blob(due_until).await,
            None => self.survey_newest(due_until).await,
        }
    }

    /// The name of a blob with no ending looks like a folder's.
    async fn survey_folder_or_blob(&self, due_until: Time) -> Result<Survey> {
        let (top_level, name) = (listing::list(&self.storage, "", "", false).await?, self.own_path().1);
        let is_empty = top_level.blobs.is_empty() && top_level.folders.is_empty();
        if is_empty
            && !name.is_empty()
            && let Ok(Some(survey)) = self.survey_file("", name).await
            && survey.problem.is_none()
        {
            return Ok(survey);
        }
        self.survey_listed("", top_level, due_until).await
    }

    /// Completes the survey of new data, which takes more requests: a Delta table gets its parts, and data that must
    /// not be published gets a problem.
    pub async fn examine(&self, survey: &mut Survey) -> Result<()> {
        match survey.place.delta_version {
            Some(version) => match self.delta_files(&survey.place, version).await? {
                Ok(parts) => survey.parts = parts,
                Err(cause) => survey.problem = Some(SourceProblem::Delta { version, cause }),
            },
            None => survey.problem = self.refusal(survey).await?.or(survey.problem.take()),
        }
        Ok(())
    }

    async fn refusal(&self, survey: &Survey) -> Result<Option<SourceProblem>> {
        let path = format!("{}{}", self.top.prefix, survey.place.folder);
        let table = logged::table_around(&self.top.storage, &path, survey.place.is_one_file).await?;
        let [csv, other] = [true, false].map(|is_csv| survey.parts.iter().find(|it| it.format().is_csv() == is_csv));
        let mixed = csv
            .zip(other)
            .map(|(csv, other)| SourceProblem::Mixed { csv: csv.name.clone(), other: other.name.clone() });
        Ok(table.map(|(kind, log)| SourceProblem::DeadRows { kind, log }).or(mixed))
    }

    /// Spark writes folders with names such as `out.json`.
    async fn survey_file_or_folder(&self, name: &str, due_until: Time) -> Result<Survey> {
        if let Some(survey) = self.survey_file("", name).await? {
            return Ok(survey);
        }
        let top_level = listing::list(&self.storage, &self.root(), "", false).await?;
        if top_level.blobs.is_empty() && top_level.folders.is_empty() && !self.storage.is_folder(name).await? {
            return Ok(Survey { signal: Err(NotReady::NoFile(self.address())), ..Survey::empty(top_level.now) });
        }
        self.survey_listed(&self.root(), top_level, due_until).await
    }

    /// Whether the parts are still there, and no others. A listing made while upstream cleared them would not be.
    pub async fn still_holds(&self, place: &Place, parts: &[Part]) -> Result<bool> {
        let survey = match (place, parts) {
            // A version of a table never changes.
            (Place { delta_version: Some(_), .. }, _) => return Ok(true),
            (Place { is_one_file: true, .. }, [part]) => self.survey_file(&place.folder, &part.name).await,
            _ => self.survey_folder(&place.folder, Time::MAX_UTC).await.map(Some),
        };
        let are_the_same = |found: &[Part]| {
            let is_same = |(known, found): (&Part, &Part)| known.name == found.name && known.etag.matches(&found.etag);
            found.len() == parts.len() && parts.iter().zip(found).all(is_same)
        };
        match survey {
            Err(Error::Storage(error)) if error.is_missing() => Ok(false),
            survey => Ok(survey?.is_some_and(|it| it.place.delta_version.is_none() && are_the_same(&it.parts))),
        }
    }

    /// The rows of a part that was found at `place`.
    pub async fn rows(&self, place: &Place, part: &Part, body: Option<Body>, reading: ReadOptions) -> Result<Rows> {
        let folder = self.folder_of(place);
        let body = body.unwrap_or_else(|| Body::Stored(folder.pin(part)));
        #[cfg(feature = "delta")]
        if let Some(version) = place.delta_version {
            let projection = self.tables.projection(&folder, version, &place.delta_commit, part).await?;
            return Ok(Rows::of_parquet(super::formats::parquet::ParquetRows::open(
                body,
                reading,
                projection,
                self.footers.clone(),
            )));
        }
        Rows::open(part, body, reading, &self.footers).await
    }

    /// `None` if there is no such file.
    async fn survey_file(&self, folder: &str, name: &str) -> Result<Option<Survey>> {
        let place = Place { folder: folder.to_owned(), is_one_file: true, ..Place::default() };
        let PartFolder { storage, prefix } = self.folder_of(&place);
        let Some(file) = optional(storage.stat(&format!("{prefix}{name}")).await)?.filter(|it| !it.is_folder_marker())
        else {
            return Ok(None);
        };
        let file = Blob { name: name.to_owned(), ..file };
        // Only a listing has the store's own clock, and a SAS for one blob allows none.
        let store = self.storage.capabilities();
        let settle = self.settle.or(store.shows_unfinished_blobs.then_some(UNFINISHED_FILE_SETTLE));
        let now = match settle.is_none() || store.has_no_clock {
            true => chrono::Utc::now(),
            false => listing::list(&storage, &prefix, name, false).await?.now,
        };
        let is_data =
            Format::of(name).is_some() || !folder::known_by_content(&storage, &prefix, &[&file]).await?.is_empty();
        Ok(Some(Survey {
            place,
            signal: readiness::of_file(&file, settle, now),
            problem: (!is_data).then(|| SourceProblem::Unsupported(name.to_owned())),
            ..Survey::of(vec![Part::from(&file)], now)
        }))
    }

    async fn survey_folder(&self, folder: &str, due_until: Time) -> Result<Survey> {
        self.survey_listed(folder, listing::list(&self.storage, folder, "", false).await?, due_until).await
    }

    async fn survey_listed(&self, folder: &str, top_level: Listing, due_until: Time) -> Result<Survey> {
        if !top_level.folders.iter().any(|name| DELTA_LOG.strip_suffix('/') == Some(name)) {
            return folder::survey(&self.storage, folder, top_level, self.settle, &self.own_folders).await;
        }
        let log = delta_log::list_end(&self.storage, folder, due_until).await?;
        let Some((version, commit)) = readiness::delta_commit(log.blobs.iter(), due_until) else {
            return Ok(Survey::empty(log.now));
        };
        let (delta_version, delta_commit) = (Some(version), commit.version.etag.clone());
        let place = Place { folder: folder.to_owned(), is_one_file: false, delta_version, delta_commit };
        Ok(Survey {
            place,
            // Deleting rows by a deletion vector changes no file, so it is the commit that tells versions apart.
            fingerprint: Fingerprint::of(&[Part::from(commit)]),
            signal: Ok(Signal::committed(commit.version.modified)),
            ..Survey::empty(log.now)
        })
    }

    #[cfg(feature = "delta")]
    async fn delta_files(&self, place: &Place, version: u64) -> Result<Result<Vec<Part>, String>> {
        self.tables.files(&self.folder_of(place), version, &place.delta_commit).await
    }

    #[cfg(not(feature = "delta"))]
    async fn delta_files(&self, _: &Place, _: u64) -> Result<Result<Vec<Part>, String>> {
        Ok(Err("this build lacks the feature `delta`".into()))
    }

    /// Goes through what fits the wildcards from the greatest name down, and stops at the first that is due.
    async fn survey_newest(&self, due_until: Time) -> Result<Survey> {
        // Each with how many wildcards are left below it. The greatest name is last.
        let mut to_visit = vec![(String::new(), self.wildcards)];
        let (mut not_ready, mut not_due, mut now) = (Vec::new(), None, Time::default());
        let mut unsettled: Option<Survey> = None;
        while let Some((path, wildcards)) = to_visit.pop() {
            if wildcards > 0 {
                let listing = listing::list(&self.storage, &path, "", false).await?;
                let files = listing.blobs.iter().map(|file| (&file.name, ""));
                let files =
                    files.filter(|(name, _)| wildcards == 1 && (Format::of(name).is_some() || has_no_ending(name)));
                let mut entries: Vec<_> = listing.folders.iter().map(|name| (name, "/")).chain(files).collect();
                entries.retain(|(name, _)| !is_hidden(name));
                entries.sort();
                to_visit.extend(entries.iter().map(|(name, slash)| (format!("{path}{name}{slash}"), wildcards - 1)));
                now = listing.now;
                continue;
            }
            let survey = match split_path(&path) {
                (folder, "") => Some(self.survey_folder(folder, due_until).await?),
                (folder, name) => self.survey_file(folder, name).await?.filter(|it| it.problem.is_none()),
            };
            let Some(mut survey) = survey else { continue };
            survey.fingerprint = survey.fingerprint.in_folder(&survey.place.folder);
            survey.newer_settles_in = unsettled.as_ref().and_then(Survey::settles_in);
            match &survey.signal {
                Ok(signal) if signal.time <= due_until => return Ok(survey),
                Ok(_) => not_due = Some(survey),
                Err(NotReady::Unsettled { .. }) => unsettled = unsettled.or(Some(survey)),
                Err(_) => not_ready.push(survey.place),
            }
        }
        let signal = Err(NotReady::NoFolder(not_ready.len() as u64));
        let place = not_ready.into_iter().next().unwrap_or_default();
        Ok(not_due.or(unsettled).unwrap_or(Survey { signal, place, ..Survey::empty(now) }))
    }
}
