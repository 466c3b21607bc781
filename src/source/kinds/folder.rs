//! A folder whose files are the parts.

use super::SourceKind;
use crate::source::Result;
use crate::source::discover::readiness::DELTA_LOG;
use crate::source::discover::survey::{SourceProblem, Survey};
use crate::source::discover::{folder, listing, logged};
use crate::source::handle::Source;
use crate::storage::{Listing, Time};

impl Source {
    pub(in crate::source) async fn survey_folder(&self, folder: &str, due_until: Time) -> Result<Survey> {
        self.survey_listed(folder, listing::list(&self.storage, folder, "", false).await?, due_until).await
    }

    /// A folder with a Delta log is surveyed as a table.
    pub(in crate::source) async fn survey_listed(
        &self,
        folder: &str,
        top_level: Listing,
        due_until: Time,
    ) -> Result<Survey> {
        match top_level.folders.iter().any(|name| DELTA_LOG.strip_suffix('/') == Some(name)) {
            true => self.survey_delta(folder, due_until).await,
            false => folder::survey(&self.storage, folder, top_level, self.settle, &self.own_folders).await,
        }
    }

    /// Why plain files must not be published, if they must not.
    pub(in crate::source) async fn refusal(&self, survey: &Survey) -> Result<Option<SourceProblem>> {
        let path = format!("{}{}", self.top.prefix, survey.place.folder);
        let table = logged::table_around(&self.top.storage, &path, survey.place.kind == SourceKind::File).await?;
        let [csv, other] = [true, false].map(|is_csv| survey.parts.iter().find(|it| it.format().is_csv() == is_csv));
        let mixed = csv
            .zip(other)
            .map(|(csv, other)| SourceProblem::Mixed { csv: csv.name.clone(), other: other.name.clone() });
        Ok(table.map(|(kind, log)| SourceProblem::DeadRows { kind, log }).or(mixed))
    }
}
