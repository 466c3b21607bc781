//! One version of a Delta table, whose log says which files are its parts.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Place, SourceKind};
use crate::source::Result;
use crate::source::discover::survey::{Signal, SourceProblem, Survey};
use crate::source::discover::{delta_log, readiness};
use crate::source::formats::reading::{Body, ReadOptions};
use crate::source::formats::rows::Rows;
use crate::source::handle::Source;
use crate::source::part::{Fingerprint, Part, PartFolder};
use crate::storage::{ETag, Time};

#[cfg(not(feature = "delta"))]
use crate::source::Corruption;
#[cfg(feature = "delta")]
use crate::source::formats::parquet::ParquetRows;

#[cfg(not(feature = "delta"))]
const NO_FEATURE: &str = "this build lacks the feature `delta`";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeltaVersion {
    pub version: u64,
    /// The ETag of that version's commit file.
    pub commit: ETag,
    /// For each part, a hash of all that the log adds to the file's own rows or takes from them.
    pub files: BTreeMap<String, String>,
}

impl Source {
    /// The survey has no parts until it is examined, since listing them means replaying the log.
    pub(super) async fn survey_delta(&self, folder: &str, due_until: Time) -> Result<Survey> {
        let log = delta_log::list_end(&self.storage, folder, due_until).await?;
        let Some((version, commit)) = readiness::delta_commit(log.blobs.iter(), due_until) else {
            return Ok(Survey::empty(log.now));
        };
        let table = DeltaVersion { version, commit: commit.version.etag.clone(), files: BTreeMap::new() };
        Ok(Survey {
            place: Place { folder: folder.to_owned(), kind: SourceKind::Delta(table) },
            // Deleting rows by a deletion vector changes no file, so it is the commit that tells versions apart.
            fingerprint: Fingerprint::of(&[Part::from(commit)]),
            signal: Ok(Signal::committed(commit.version.modified)),
            ..Survey::empty(log.now)
        })
    }

    pub(super) async fn list_delta_files(&self, survey: &mut Survey) -> Result<Option<SourceProblem>> {
        let folder = self.folder_of(&survey.place);
        let SourceKind::Delta(table) = &mut survey.place.kind else { return Ok(None) };
        match self.delta_files(&folder, table).await? {
            Ok(files) => {
                (survey.parts, table.files) =
                    files.into_iter().map(|(part, hash)| (part.clone(), (part.name, hash))).unzip()
            }
            Err(cause) => return Ok(Some(SourceProblem::Delta { version: table.version, cause })),
        }
        Ok(None)
    }
}

#[cfg(feature = "delta")]
impl Source {
    async fn delta_files(
        &self,
        folder: &PartFolder,
        table: &DeltaVersion,
    ) -> Result<Result<Vec<(Part, String)>, String>> {
        self.tables.files(folder, table.version, &table.commit).await
    }

    pub(super) async fn delta_rows(
        &self,
        folder: &PartFolder,
        table: &DeltaVersion,
        part: &Part,
        body: Body,
        options: ReadOptions,
    ) -> Result<Rows> {
        let projection = self.tables.projection(folder, table.version, &table.commit, part).await?;
        Ok(Rows::of_parquet(ParquetRows::open(body, options, projection, self.footers.clone())))
    }
}

#[cfg(not(feature = "delta"))]
impl Source {
    async fn delta_files(&self, _: &PartFolder, _: &DeltaVersion) -> Result<Result<Vec<(Part, String)>, String>> {
        Ok(Err(NO_FEATURE.into()))
    }

    pub(super) async fn delta_rows(
        &self,
        _: &PartFolder,
        _: &DeltaVersion,
        _: &Part,
        _: Body,
        _: ReadOptions,
    ) -> Result<Rows> {
        Err(Corruption::Table(NO_FEATURE.into()).into())
    }
}
