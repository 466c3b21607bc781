//! The source's location, and how to tell that its data is ready.

use std::sync::Arc;
use std::time::Duration;

use super::{Error, Result, Values, location};
use crate::source::{PartFolder, Source, WebFile, may_name_a_file};
use crate::storage::{self, Connector, Location, Storage};

#[derive(Debug)]
pub enum SourceSettings {
    Stored(StoredSource),
    Web(Arc<WebFile>),
}

#[derive(Debug)]
pub struct StoredSource {
    /// The location has no `*` at its end.
    pub location: Location,
    pub wildcards: usize,
    pub settle: Option<Duration>,
}

impl SourceSettings {
    pub fn read(values: &Values) -> Result<Self> {
        match location::web_source(values)? {
            Some(url) => Ok(Self::Web(WebFile::new(url).into())),
            None => StoredSource::read(values).map(Self::Stored),
        }
    }

    pub fn stored(&self) -> Option<&StoredSource> {
        if let Self::Stored(source) = self { Some(source) } else { None }
    }

    pub fn location(&self) -> Option<&Location> {
        self.stored().map(|source| &source.location)
    }

    /// Makes no request. `neighbours` are the job's other locations.
    pub fn open(&self, neighbours: &[&Location], connector: &Connector) -> storage::Result<Source> {
        match self {
            Self::Stored(source) => source.open(neighbours, connector),
            Self::Web(file) => Ok(Source::on_the_web(Arc::clone(file))),
        }
    }
}

impl StoredSource {
    fn read(values: &Values) -> Result<Self> {
        let (mut location, mut wildcards) = (location::read(values, &location::SOURCE)?, 0);
        while let Some((parent, _)) = location.split_last().filter(|(_, last)| last == "*") {
            (location, wildcards) = (parent, wildcards + 1);
        }
        if location.to_string().contains('*') {
            return Err(Error::new("Source", "may hold `*` only as its last segments, as in out/* or out/*/*"));
        }
        let duration = |text| {
            humantime::parse_duration(text)
                .map_err(|_| Error::new("Settle", format!("{text:?} is not a time such as 0s or 10m")))
        };
        Ok(Self { location, wildcards, settle: values.get("Settle")?.map(duration).transpose()? })
    }

    fn open(&self, neighbours: &[&Location], connector: &Connector) -> storage::Result<Source> {
        let is_local_file = matches!(&self.location, Location::Folder(path) if path.is_file());
        let as_file = self
            .location
            .split_last()
            .filter(|(_, last)| self.wildcards == 0 && (is_local_file || may_name_a_file(last)));
        let (root, last_segment) = as_file.map_or((self.location.clone(), None), |(parent, last)| (parent, Some(last)));
        let mut source = Source::new(Storage::open_source(&root, connector)?);
        (source.last_segment, source.wildcards, source.settle) = (last_segment, self.wildcards, self.settle);
        let (mut top, mut prefix) = (root, String::new());
        while let Some((parent, last)) = top.split_last() {
            (top, prefix) = (parent, format!("{last}/{prefix}"));
        }
        source.top = PartFolder { storage: Storage::open_source(&top, connector)?, prefix };
        source.own_folders = neighbours.iter().filter_map(|it| self.location.path_to(it)?.into_iter().next()).collect();
        Ok(source)
    }
}
