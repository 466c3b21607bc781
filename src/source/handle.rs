//! The source as the settings name it, and which kind of source lies there.

use std::sync::Arc;
use std::time::Duration;

use super::discover::databricks::COMMITTED;
use super::discover::folder::is_hidden;
use super::discover::survey::{NotReady, Signal, Survey};
use super::discover::{listing, readiness};
use super::formats::rows::Footers;
use super::kinds::{SourceKind, WebFile};
use super::partition::is_partition;
use super::{MARKER, PartFolder, Place, Result};
use crate::storage::{Storage, Time, Version, optional, split_path};

#[derive(Clone)]
pub struct Source {
    pub(super) storage: Storage,
    /// The last segment of the source's path, if that may be a file. `storage` is then its parent.
    pub last_segment: Option<String>,
    /// How many `*` end the source's path.
    pub wildcards: usize,
    pub settle: Option<Duration>,
    /// The job's work area and destination, if they lie in the source.
    pub own_folders: Vec<String>,
    /// The top of the container or the disk, and the way from there to the root of `storage`.
    pub top: PartFolder,
    /// If the source is a file on the web, its stores are empty.
    pub web: Option<Arc<WebFile>>,
    pub(super) footers: Footers,
    #[cfg(feature = "delta")]
    pub(super) tables: super::delta::Tables,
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
            web: None,
            footers: Footers::default(),
            #[cfg(feature = "delta")]
            tables: Default::default(),
        }
    }

    pub fn on_the_web(file: Arc<WebFile>) -> Self {
        Self { web: Some(file), ..Self::new(Storage::memory()) }
    }

    pub fn address(&self) -> String {
        if let Some(web) = &self.web {
            return web.address();
        }
        self.storage.address(self.last_segment.as_deref().unwrap_or_default()) + &vec!["*"; self.wildcards].join("/")
    }

    pub fn folder_of(&self, place: &Place) -> PartFolder {
        if place.kind == SourceKind::File && self.last_segment.is_none() && self.wildcards == 0 {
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
        let version = optional(self.storage.stat(&format!("{}{name}", self.root())).await)?.map(|blob| blob.version);
        Ok(version.map(|it| Version { etag: self.storage.mark_of(&it.etag, it.modified), ..it }))
    }

    /// Where there are several versions or folders, it takes the newest that was ready by `due_until`.
    pub async fn survey(&self, due_until: Time) -> Result<Survey> {
        if let Some(web) = &self.web {
            return web.survey(None).await;
        }
        let mut survey = self.look(due_until).await?;
        if let Ok(Signal { marker: Some(marker), time, .. }) = &mut survey.signal {
            *marker = self.storage.mark_of(marker, *time);
        }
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
}
