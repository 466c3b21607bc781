//! The kinds of source. Each has a file here, and the rest of the program asks only these things of any:
//!
//! 1. a survey, which says cheaply which version of the table is ready, and at which [`Place`];
//! 2. the parts of that version, and whether they are still there;
//! 3. the rows of one part.

mod delta;
mod file;
mod folder;
mod web;

use serde::{Deserialize, Serialize};

use super::discover::survey::Survey;
use super::formats::format::Format;
use super::formats::reading::{Body, ReadOptions};
use super::formats::rows::{Rows, arrays_in_lone_document};
use super::handle::Source;
use super::part::Part;
use super::{Error, Result};
use crate::storage::{ETag, Time};

pub use self::delta::DeltaVersion;
pub use self::web::{Validators, WebFile};

/// Where in the source a version of the table was found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Place {
    /// What comes before the parts' names: nothing, or a path that ends with a slash.
    pub folder: String,
    pub kind: SourceKind,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SourceKind {
    /// Every file of data in the folder is a part.
    #[default]
    Folder,
    /// One file is the whole source, and the rest of the folder is none of ours.
    File,
    Delta(DeltaVersion),
    /// One file on the web is the whole source.
    Web(Validators),
}

impl Place {
    /// The folder within the source, or the one file that is `parts`.
    pub fn path(&self, parts: &[Part]) -> String {
        let file = parts.first().filter(|_| self.kind == SourceKind::File).map(|part| part.name.as_str());
        format!("{}{}", self.folder, file.unwrap_or_default())
    }

    /// A hash of whatever decides a part's rows besides its own bytes. `None` if it is read as any file is.
    pub fn context_of(&self, part: &Part) -> Option<&String> {
        let SourceKind::Delta(table) = &self.kind else { return None };
        table.files.get(&part.name)
    }

    /// How a part's bytes are laid out.
    pub fn format_of(&self, part: &Part) -> Format {
        if matches!(self.kind, SourceKind::Delta(_)) { Format::Parquet } else { part.format() }
    }

    /// Whether its part lies in no store, so that it can be neither copied nor read by ranges.
    pub fn is_on_the_web(&self) -> bool {
        matches!(self.kind, SourceKind::Web(_))
    }

    /// Whether a table's log lists the part, and its folder lacks it.
    pub fn lacks(&self, part: &Part) -> bool {
        self.context_of(part).is_some() && part.etag == ETag::default()
    }
}

impl Source {
    /// Completes the survey of new data, which takes more requests. It then has all its parts, or a problem.
    pub async fn examine(&self, survey: &mut Survey) -> Result<()> {
        let problem = match &survey.place.kind {
            SourceKind::Folder | SourceKind::File => self.refusal(survey).await?,
            SourceKind::Delta(_) => self.list_delta_files(survey).await?,
            SourceKind::Web(_) => None,
        };
        survey.problem = problem.or(survey.problem.take());
        Ok(())
    }

    /// Whether the parts are still there, and no others. A listing made while upstream cleared them would not be.
    pub async fn still_holds(&self, place: &Place, parts: &[Part]) -> Result<bool> {
        let survey = match (&place.kind, parts) {
            // A version of a table never changes, and a download was compared when it was read.
            (SourceKind::Delta(_) | SourceKind::Web(_), _) => return Ok(true),
            (SourceKind::File, [part]) => self.survey_file(&place.folder, &part.name).await,
            (SourceKind::File | SourceKind::Folder, _) => {
                self.survey_folder(&place.folder, Time::MAX_UTC).await.map(Some)
            }
        };
        let is_same = |(known, found): (&Part, &Part)| known.name == found.name && known.etag.matches(&found.etag);
        let are_the_same = |found: &[Part]| found.len() == parts.len() && parts.iter().zip(found).all(is_same);
        match survey {
            Err(Error::Storage(error)) if error.is_missing() => Ok(false),
            survey => Ok(survey?.is_some_and(|it| it.place.kind == place.kind && are_the_same(&it.parts))),
        }
    }

    /// The arrays that may hold a part's rows, if the part is one JSON document.
    pub async fn arrays_in(&self, place: &Place, part: &Part) -> Result<Vec<String>> {
        match place.format_of(part) {
            Format::Parquet => Ok(Vec::new()),
            _ => arrays_in_lone_document(part, self.body_of(place, part).await?).await,
        }
    }

    async fn body_of(&self, place: &Place, part: &Part) -> Result<Body> {
        match &self.web {
            Some(web) => web.body_of(part).await,
            None => Ok(Body::Stored(self.folder_of(place).pin(part))),
        }
    }

    /// The rows of a part that was found at `place`. `body` has its bytes, if the caller has fetched them.
    pub async fn rows(&self, place: &Place, part: &Part, body: Option<Body>, options: ReadOptions) -> Result<Rows> {
        let folder = self.folder_of(place);
        let body = match body {
            Some(body) => body,
            None => self.body_of(place, part).await?,
        };
        match &place.kind {
            SourceKind::Folder | SourceKind::File | SourceKind::Web(_) => {
                Rows::open(part, body, options, &self.footers).await
            }
            SourceKind::Delta(table) => self.delta_rows(&folder, table, part, body, options).await,
        }
    }
}
