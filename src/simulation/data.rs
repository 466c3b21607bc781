//! Random tables, and the site that each should give.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use futures::FutureExt;

use super::one_in;
use crate::mapping::{
    Endpoint, GroupKey, Grouping, Link, List, NameTemplate, PAGE_MARK, Placeholder, Rules, SortMember, Visibility,
    Withdrawn, Wrap,
};
use crate::release::GenerationSettings;
use crate::storage::{Backend, Memory};
use crate::testing::gzipped;

const UNREADABLE: &str = "{broken";
const NAMELESS: &str = r#"{"PackageId":null}"#;

/// One delivery of the upstream job.
#[derive(Clone)]
pub struct Table {
    /// Each with its key, unless it is to be rejected.
    lines: Vec<(Option<u8>, String)>,
    /// Whether each part is compressed.
    parts: Vec<bool>,
    /// One of its parts is cut short.
    pub is_bad: bool,
}

/// The model: what the destination should hold.
#[derive(Clone, Debug, PartialEq)]
pub struct Site {
    pub reports: BTreeMap<String, Bytes>,
    cache_control: Option<String>,
}

/// The member that `Exclude` may hide. It is the last of the rows that have it.
pub const PRIVATE: &str = "line";

/// What a site must lack.
#[derive(Clone, Default)]
pub struct Hidden {
    ids: BTreeSet<u8>,
    has_member: bool,
}

impl Hidden {
    pub fn of<'a>(withdrawn: impl IntoIterator<Item = &'a Withdrawn>, visibilities: &[Visibility]) -> Self {
        let id = |name: &String| name.strip_suffix(".json").unwrap().rsplit_once('p').unwrap().1.parse::<u8>().unwrap();
        Self {
            ids: withdrawn.into_iter().flat_map(Withdrawn::names).map(id).collect(),
            has_member: visibilities.iter().any(|it| it.excludes(PRIVATE)),
        }
    }

    fn rest_of(&self, id: u8, line: &str) -> Option<(u8, String)> {
        let public = line.split_once(&format!(",\"{PRIVATE}\"")).filter(|_| self.has_member);
        (!self.ids.contains(&id)).then(|| (id, public.map_or(line.to_owned(), |(start, _)| format!("{start}}}"))))
    }

    pub fn is_in(&self, body: &[u8]) -> bool {
        let has = |text: &str| memchr::memmem::find(body, format!("\"{text}\"").as_bytes()).is_some();
        (self.has_member && has(PRIVATE)) || self.ids.iter().any(|id| has(&format!("P{id}")))
    }
}

impl Table {
    /// Most lines are this day's own. The others recur, for `SkipUnchanged` to find.
    pub fn draw(day: usize) -> Self {
        let row = |line: usize| match fastrand::u8(10..30) {
            _ if line > 0 && one_in(60) => (None, UNREADABLE.to_owned()),
            _ if line > 0 && one_in(30) => (None, NAMELESS.to_owned()),
            id if id % 4 == 0 => (Some(id), format!(r#"{{"PackageId":"P{id}","lasting":{}}}"#, fastrand::u8(..2))),
            id => (Some(id), format!(r#"{{"PackageId":"P{id}","day":{day},"line":{line}}}"#)),
        };
        let mut table =
            Self { lines: (0..fastrand::usize(1..24)).map(row).collect(), parts: Vec::new(), is_bad: false };
        table.cut_anew();
        table
    }

    /// One row for each of these keys.
    pub fn of(day: usize, ids: std::ops::Range<u8>) -> Self {
        let row = |id| (Some(id), format!(r#"{{"PackageId":"P{id}","day":{day}}}"#));
        Self { lines: ids.map(row).collect(), parts: vec![false; 2], is_bad: false }
    }

    /// As a compaction would.
    pub fn cut_anew(&mut self) {
        self.parts = (0..fastrand::usize(1..=4)).map(|_| one_in(4)).collect();
    }

    /// It may then have another line's key, in any part.
    pub fn change_a_line(&mut self, day: usize) {
        self.set_line(fastrand::usize(..self.lines.len()), fastrand::u8(10..30), day);
    }

    pub fn set_line(&mut self, at: usize, id: u8, day: usize) {
        self.lines[at] = (Some(id), format!(r#"{{"PackageId":"P{id}","changed":{day}}}"#));
    }

    pub fn parts(&self) -> Vec<(String, Vec<u8>)> {
        let cut = self.lines.chunks(self.lines.len().div_ceil(self.parts.len())).enumerate();
        let part = |(number, lines): (usize, &[(Option<u8>, String)])| {
            let text: String = lines.iter().flat_map(|(_, line)| [line, "\n"]).collect();
            match self.parts[number] {
                true => (format!("part-{number}.json.gz"), gzipped(text.as_bytes())),
                false => (format!("part-{number}.json"), text.into_bytes()),
            }
        };
        cut.map(part).chain(self.is_bad.then(|| ("part-9.json.gz".into(), gzipped(b"{}")[..12].to_vec()))).collect()
    }

    pub fn has_unreadable_lines(&self) -> bool {
        self.lines.iter().any(|(_, line)| line == UNREADABLE)
    }

    /// For each endpoint: the last line of each name, or its list.
    pub fn site(&self, GenerationSettings { rules, serving, .. }: &GenerationSettings, hidden: &Hidden) -> Site {
        let (mut reports, lines) =
            (BTreeMap::new(), Vec::from_iter(self.lines.iter().filter_map(|(id, line)| hidden.rest_of((*id)?, line))));
        for endpoint in &rules.shaping.endpoints {
            if endpoint.grouping().is_some() {
                reports.insert(endpoint.name.as_str().into(), counts_of(&lines, rules).into());
                continue;
            }
            let constant = endpoint.name.constant();
            let mut rows = BTreeMap::from_iter(constant.iter().map(|name| (name.clone(), Vec::new())));
            for (id, line) in lines.iter().map(|(id, line)| (*id, line.as_str())) {
                rows.entry(constant.clone().unwrap_or_else(|| name_of(id, rules)))
                    .or_default()
                    .push((Reverse(id), line));
            }
            for (name, mut rows) in rows {
                let Some(List { sort_by, limit, page_size, .. }) = &endpoint.list else {
                    reports.insert(name, rows[rows.len() - 1].1.to_owned().into());
                    continue;
                };
                if !sort_by.is_empty() {
                    rows.sort();
                }
                let rows = Vec::from_iter(rows.iter().take(limit.unwrap_or(usize::MAX)).map(|(_, line)| *line));
                let Some(size) = page_size else {
                    reports.insert(name, format!("[{}]", rows.join(",")).into());
                    continue;
                };
                let (pages, total) = (rows.len().div_ceil(*size).max(1), rows.len());
                for (page, items) in (1..).zip(rows.chunks(*size).chain(rows.is_empty().then_some(&[][..]))) {
                    let body =
                        format!(r#"{{"page":{page},"pages":{pages},"total":{total},"items":[{}]}}"#, items.join(","));
                    reports.insert(name.replace(PAGE_MARK, &page.to_string()), body.into());
                }
            }
        }
        Site { reports, cache_control: serving.cache_control.clone() }
    }
}

/// The first has a report for each key. Pages of all rows, a top three by falling key, and the keys with their counts may follow.
///
/// A withdrawal may leave a top three short, so where rows `may_be_withdrawn` that list has no limit.
pub fn draw_endpoints(prefix: &str, may_be_withdrawn: bool) -> Vec<Endpoint> {
    let endpoint = |name: &str, list| Endpoint { list, ..Endpoint::of(NameTemplate::parse(name).unwrap()) };
    let by_key = endpoint(&format!("{prefix}{{id}}.json"), None);
    let mut endpoints = vec![if one_in(5) { by_key.grouped() } else { by_key }];
    if one_in(5) {
        let sort_by = vec![SortMember { member: "PackageId".into(), filters: Vec::new(), is_descending: true }];
        endpoints.push(endpoint("pages/{#page}", Some(List { page_size: Some(4), ..List::default() })));
        endpoints.push(endpoint(
            "lists/top",
            Some(List { sort_by, limit: (!may_be_withdrawn).then_some(3), ..List::default() }),
        ));
        let keys = vec![GroupKey {
            name: "key".into(),
            source: Placeholder { member: "PackageId".into(), filters: Vec::new() },
        }];
        let grouping = Some(Grouping { keys, fields: Vec::new(), sort_by: Vec::new() });
        endpoints.push(Endpoint {
            links: vec![Link { name: "url".into(), target: 0 }],
            wrap: Wrap::parse(r##"{"total":"#total","keys":"#items"}"##).ok(),
            ..endpoint("lists/keys", Some(List { grouping, ..List::default() }))
        });
    }
    endpoints
}

/// The report that counts the lines of each key, and links to its report.
fn counts_of(lines: &[(u8, String)], rules: &Rules) -> String {
    let mut counts = BTreeMap::<u8, u32>::new();
    lines.iter().for_each(|(id, _)| *counts.entry(*id).or_default() += 1);
    let item =
        |(id, count): (&u8, &u32)| format!(r#"{{"key":"P{id}","count":{count},"url":"/{}"}}"#, name_of(*id, rules));
    format!(r#"{{"total":{},"keys":[{}]}}"#, counts.len(), Vec::from_iter(counts.iter().map(item)).join(","))
}

pub fn name_of(id: u8, rules: &Rules) -> String {
    format!("{}p{id}.json", rules.shaping.endpoints[0].name.prefix())
}

impl Site {
    /// The reports that the destination lacks, or has otherwise.
    pub fn wrong_in(&self, destination: &Memory) -> impl Iterator<Item = &String> {
        let header = |name: &str| destination.stat(name).now_or_never()?.ok()?.headers?.cache_control;
        let is_wrong = move |(name, body): &(&String, &Bytes)| {
            destination.peek(name).as_ref() != Some(body) || header(name) != self.cache_control
        };
        self.reports.iter().filter(is_wrong).map(|(name, _)| name)
    }
}
