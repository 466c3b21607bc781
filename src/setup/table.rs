//! The source's rows for those who set the job up. They are taken also while they are not ready.

use std::ops::ControlFlow;
use std::time::Duration;

use bytes::Bytes;

use crate::release::SkipReason;
use crate::runtime::{Error, Result};
use crate::source::{self, NotReady, Part, ReadOptions, Record, Source, Survey, TableHead, Unreadable};
use crate::storage::Time;

pub struct Table<'a> {
    source: &'a Source,
    survey: Survey,
    /// Why a run would wait.
    not_ready: Option<NotReady>,
}

#[derive(Clone, Copy)]
pub struct RowPlace<'a> {
    pub part: &'a str,
    pub line: u64,
}

impl<'a> Table<'a> {
    pub async fn of(source: &'a Source) -> Result<Self> {
        let mut survey = source.survey(Time::MAX_UTC).await?;
        let not_ready = survey.signal.clone().err();
        if not_ready.is_some() {
            let mut impatient = source.clone();
            impatient.settle = Some(Duration::ZERO);
            survey = impatient.survey(Time::MAX_UTC).await?;
        }
        source.examine(&mut survey).await?;
        match survey.problem.take() {
            Some(problem) => Err(Error::Unreadable(SkipReason::Unreadable(problem).in_words(&source.address()))),
            None => Ok(Self { source, survey, not_ready }),
        }
    }

    /// Whether only `Settle` would make the data ready.
    pub fn lacks_marker(&self) -> bool {
        matches!(self.not_ready, Some(NotReady::NoMarker { .. } | NotReady::NoFolder(_)))
    }

    /// What a run would say while it waits.
    pub fn waiting(&self) -> Option<String> {
        self.not_ready.clone().map(|why| SkipReason::NotReady(why).in_words(&self.source.address()))
    }

    /// The arrays of objects that each part has, if each is one JSON document.
    pub async fn arrays_in_documents(&self) -> Result<Vec<String>> {
        let mut shared = None::<Vec<String>>;
        for part in &self.survey.parts {
            let mut arrays =
                self.source.arrays_in(&self.survey.place, part).await.map_err(|error| in_part(part, error))?;
            arrays.retain(|it| shared.as_ref().is_none_or(|shared| shared.contains(it)));
            if shared.insert(arrays).is_empty() {
                break;
            }
        }
        Ok(shared.unwrap_or_default())
    }

    /// Returns the header of the first part that has one.
    pub async fn each_row<'s>(
        &'s self,
        options: ReadOptions,
        mut visit: impl FnMut(RowPlace<'s>, Result<Bytes, Unreadable>) -> ControlFlow<()>,
    ) -> Result<Option<TableHead>> {
        let mut head = None;
        for part in &self.survey.parts {
            let rows = self.source.rows(&self.survey.place, part, None, options.clone()).await;
            let (mut rows, mut line) = (rows.map_err(|error| in_part(part, error))?, 0);
            head = head.or_else(|| rows.head().filter(|it| !it.columns.is_empty()).cloned());
            while let Some(Record { lines_skipped, row, .. }) =
                rows.next().await.map_err(|error| in_part(part, error))?
            {
                line += lines_skipped + 1;
                if row.as_ref().is_ok_and(|it| it.trim_ascii_start().starts_with(b"{")) {
                    rows.note_good_row();
                }
                if visit(RowPlace { part: &part.name, line }, row).is_break() {
                    return Ok(head);
                }
            }
        }
        Ok(head)
    }
}

fn in_part(part: &Part, error: source::Error) -> Error {
    match error {
        source::Error::Corrupt(corruption) => Error::Unreadable(format!("{} {corruption}", part.name)),
        other => other.into(),
    }
}
