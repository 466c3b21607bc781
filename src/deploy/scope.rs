//! The part of the destination that a template could name. No other file there is ever opened or touched.

use std::sync::Arc;

use crate::mapping::{Endpoint, NameTemplate, Rules, Shaping};
use crate::snapshot::LetterCase;
use crate::storage::{Query, ReportFilter};

#[derive(Clone)]
pub struct Scope {
    /// Where letter case is ignored, its names are in lower case.
    shaping: Arc<Shaping>,
    pub longest_report: u64,
    case: LetterCase,
}

impl Scope {
    pub fn new(rules: &Rules, case: LetterCase) -> Self {
        let mut shaping = rules.shaping.clone();
        for Endpoint { name, .. } in &mut shaping.endpoints {
            *name = NameTemplate::parse(&case.fold(name.as_str())).unwrap_or_else(|_| name.clone());
        }
        shaping.manifest.iter_mut().chain(&mut shaping.open_api).for_each(|name| *name = case.fold(name).into_owned());
        Self { shaping: shaping.into(), longest_report: rules.longest_report(), case }
    }

    pub fn holds(&self, name: &str) -> bool {
        self.shaping.could_give(&self.case.fold(name))
    }

    /// Lists all that it holds.
    pub fn query(&self, with_hashes: bool) -> Query {
        let (scope, shaping) = (self.clone(), Arc::clone(&self.shaping));
        let templates = || self.shaping.endpoints.iter().map(|endpoint| &endpoint.name);
        let prefix = match self.case {
            LetterCase::Matters => templates().map(NameTemplate::prefix).reduce(common_start).unwrap_or_default(),
            // A listing matches its prefix by the letter.
            LetterCase::Ignored => "",
        };
        let deep = templates().any(|it| it.is_deep() || it.prefix()[prefix.len()..].contains('/'));
        let may_enter = move |path: &str| {
            let folders = Vec::from_iter(path.split('/').map(Into::into));
            shaping.endpoints.iter().any(|endpoint| endpoint.name.can_enter(&folders))
        };
        let filter = ReportFilter {
            fits: Arc::new(move |name| scope.holds(name)),
            may_enter: Arc::new(may_enter),
            max_hashed_bytes: if with_hashes { self.longest_report } else { 0 },
        };
        Query { prefix: prefix.to_owned(), deep, reports: Some(filter) }
    }
}

fn common_start<'a>(a: &'a str, b: &str) -> &'a str {
    &a[..a.chars().zip(b.chars()).take_while(|(a, b)| a == b).map(|(c, _)| c.len_utf8()).sum()]
}
