//! One file that is the whole source.

use std::time::Duration;

use super::{Place, SourceKind};
use crate::source::Result;
use crate::source::discover::survey::{SourceProblem, Survey};
use crate::source::discover::{folder, listing, readiness};
use crate::source::formats::format::Format;
use crate::source::handle::Source;
use crate::source::part::{Part, PartFolder};
use crate::storage::{Blob, optional};

/// A file that can be seen while it is written is taken for whole once it is this old.
const UNFINISHED_FILE_SETTLE: Duration = Duration::from_secs(3);

impl Source {
    /// `None` if there is no such file.
    pub(in crate::source) async fn survey_file(&self, folder: &str, name: &str) -> Result<Option<Survey>> {
        let place = Place { folder: folder.to_owned(), kind: SourceKind::File };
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
        let is_data = Format::of_named(name).is_some()
            || !folder::known_by_content(&storage, &prefix, &[&file]).await?.is_empty();
        Ok(Some(Survey {
            place,
            signal: readiness::of_file(&file, settle, now),
            problem: (!is_data).then(|| SourceProblem::Unsupported(name.to_owned())),
            ..Survey::of(vec![Part::from(&file)], now)
        }))
    }
}
