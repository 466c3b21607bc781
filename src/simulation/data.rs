//! Random tables, and the site that each should give.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use bytes::Bytes;
use futures::FutureExt;

use super::one_in;
use crate::mapping::{Endpoint, List, NameTemplate, PAGE_MARK, Rules, SortMember};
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
    pub fn site(&self, GenerationSettings { rules, serving, .. }: &GenerationSettings) -> Site {
        let mut reports = BTreeMap::new();
        for endpoint in &rules.shaping.endpoints {
            let constant = endpoint.name.constant();
            let mut rows = BTreeMap::from_iter(constant.iter().map(|name| (name.clone(), Vec::new())));
            for (id, line) in self.lines.iter().filter_map(|(id, line)| Some(((*id)?, line.as_str()))) {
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
                let (pages, total) = (rows.len().div_ceil(*size), rows.len());
                for (page, items) in (1..).zip(rows.chunks(*size)) {
                    let body =
                        format!(r#"{{"page":{page},"pages":{pages},"total":{total},"items":[{}]}}"#, items.join(","));
                    reports.insert(name.replace(PAGE_MARK, &page.to_string()), body.into());
                }
            }
        }
        Site { reports, cache_control: serving.cache_control.clone() }
    }
}

/// The first has a report for each key. Pages of all rows and a top three, by falling key, may follow.
pub fn draw_endpoints(prefix: &str) -> Vec<Endpoint> {
    let endpoint = |name: &str, list| Endpoint { list, ..Endpoint::of(NameTemplate::parse(name).unwrap()) };
    let by_key = endpoint(&format!("{prefix}{{id}}.json"), None);
    let mut endpoints = vec![if one_in(5) { by_key.grouped() } else { by_key }];
    if one_in(5) {
        let sort_by = vec![SortMember { member: "PackageId".into(), is_descending: true }];
        endpoints.push(endpoint("pages/{#page}", Some(List { page_size: Some(4), ..List::default() })));
        endpoints.push(endpoint("lists/top", Some(List { sort_by, limit: Some(3), ..List::default() })));
    }
    endpoints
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
