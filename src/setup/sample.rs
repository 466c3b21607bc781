//! The first rows of the source, which are enough to tell how reports will be named.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::Duration;

use bytes::Bytes;

use crate::json::{Decimal, member_names, members_of};
use crate::mapping::{Item, Mapper, MemberUsage, NONE_WITHDRAWN, PAGE_MARK, Rules, Type};
use crate::release::SkipReason;
use crate::runtime::{Error, Result};
use crate::source::{self, NotReady, ReadOptions, Record, Source, Survey, Unreadable};
use crate::storage::Time;

const MOST_ROWS: usize = 1_000;
const MOST_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct Sample {
    /// Only those that are JSON objects, since no setting would give any other a name.
    pub rows: Vec<Bytes>,
    /// Why rows are rejected before they could be named.
    pub rejections: Vec<String>,
    /// Why a run would wait.
    pub not_ready: Option<NotReady>,
}

/// Takes data that is not ready too. Returns why a run would wait.
async fn survey(source: &Source) -> Result<(Survey, Option<NotReady>)> {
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
        None => Ok((survey, not_ready)),
    }
}

async fn each_row(
    source: &Source,
    survey: &Survey,
    reading: ReadOptions,
    mut visit: impl FnMut(Result<Bytes, Unreadable>) -> ControlFlow<()>,
) -> Result<()> {
    for part in &survey.parts {
        let name_the_part = |error| match error {
            source::Error::Corrupt(corruption) => Error::Unreadable(format!("{} {corruption}", part.name)),
            other => other.into(),
        };
        let mut reader = source.rows(&survey.place, part, None, reading.clone()).await.map_err(name_the_part)?;
        while let Some(Record { row, .. }) = reader.next().await.map_err(name_the_part)? {
            if visit(row).is_break() {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// The columns of CSV that are all numbers or all booleans. It reads every row, since one word is enough to say no.
pub async fn types_in(source: &Source, rules: &Rules) -> Result<BTreeMap<String, Type>> {
    let (survey, mut columns) = (survey(source).await?.0, BTreeMap::<String, Vec<Type>>::new());
    if !survey.parts.iter().all(|part| part.format().is_csv()) {
        return Ok(BTreeMap::new());
    }
    let name_members = Vec::from_iter(rules.shaping.endpoints.iter().flat_map(|it| rules.shaping.name_members(it)));
    let narrow_down = |row: Result<Bytes, Unreadable>| {
        let row = row.unwrap_or_default();
        for (name, json) in str::from_utf8(&row).ok().and_then(members_of).unwrap_or_default() {
            let Some(text) = serde_json::from_str::<String>(json).ok().filter(|it| !it.trim().is_empty()) else {
                continue;
            };
            // As numbers, the keys 1.1 and 1.10 would give one name.
            let is_key = name_members.iter().any(|member| member.eq_ignore_ascii_case(&name));
            let keeps_its_name =
                |kind, json: &str| kind == Type::Number && Decimal::parse(json).plain() == Some(text.clone());
            let kinds = columns.entry(name.into()).or_insert(vec![Type::Number, Type::Boolean]);
            kinds.retain(|kind| {
                rules.reading.types.convert(&text, *kind).is_some_and(|it| !is_key || keeps_its_name(*kind, &it))
            });
        }
        ControlFlow::Continue(())
    };
    each_row(source, &survey, rules.read_options(&NONE_WITHDRAWN), narrow_down).await?;
    let matters = rules.shaping.dependence(Vec::new());
    // Text in a column that nothing uses must not reject its row one day.
    Ok(columns
        .into_iter()
        .filter(|(name, _)| matters(name))
        .filter_map(|(name, kinds)| Some((name, *kinds.first()?)))
        .collect())
}

impl Sample {
    pub async fn of(source: &Source, reading: ReadOptions) -> Result<Self> {
        let (survey, not_ready) = survey(source).await?;
        let mut sample = Self { not_ready, ..Self::default() };
        let (mut rows_seen, mut bytes) = (0, 0);
        let add = |row: Result<Bytes, Unreadable>| {
            (rows_seen, bytes) = (rows_seen + 1, bytes + row.as_ref().map_or(0, Bytes::len));
            match row {
                Ok(row) => sample.rows.extend(member_names(&row).map(|_| row)),
                Err(reason) => sample.rejections.push(reason.to_string()),
            }
            if rows_seen == MOST_ROWS || bytes > MOST_BYTES {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        each_row(source, &survey, reading, add).await?;
        Ok(sample)
    }

    /// Whether only `Settle` would make the data ready.
    pub fn lacks_marker(&self) -> bool {
        matches!(self.not_ready, Some(NotReady::NoMarker { .. } | NotReady::NoFolder(_)))
    }

    /// What a run would say while it waits.
    pub fn waiting(&self, source: &Source) -> Option<String> {
        self.not_ready.clone().map(|why| SkipReason::NotReady(why).in_words(&source.address()))
    }

    pub fn try_rules(&self, rules: &Rules) -> Tried {
        let (mut mapper, mut tried) = (
            Mapper::new(rules, &NONE_WITHDRAWN, None),
            Tried { rejections: self.rejections.clone(), ..Tried::default() },
        );
        for row in &self.rows {
            let keep = |endpoint: usize, name: &str, bytes: &[u8]| {
                let (name, item) = (name.replace(PAGE_MARK, "1"), Item { line: 0, bytes: bytes.into() });
                let body = String::from_utf8_lossy(item.json()).into_owned();
                tried.reports.push(TriedReport {
                    name,
                    body,
                    is_item: rules.shaping.endpoints[endpoint].list.is_some(),
                });
            };
            if let Err(rejected) = mapper.map(row, keep) {
                tried.rejections.push(mapper.explain(rejected, row).0);
            }
        }
        Tried { member_usage: mapper.usage_tracker.take(), ..tried }
    }
}

/// What the sample gives under some rules.
#[derive(Default)]
pub struct Tried {
    pub reports: Vec<TriedReport>,
    pub rejections: Vec<String>,
    pub member_usage: Vec<MemberUsage>,
}

pub struct TriedReport {
    pub name: String,
    pub body: String,
    /// The body is one item of the list that has this name.
    pub is_item: bool,
}
