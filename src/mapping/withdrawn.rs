//! The rows that `withdraw` has taken down. Each is known by the name that its key gave under some template, so that it
//! is found under any later one.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::endpoint::Endpoint;
use super::naming::{Namer, read_row};
use super::redactor::BodyPaths;
use super::rules::{KeyCase, Shaping};
use super::selection::Selection;
use super::template::{ID, NameTemplate};
use super::visibility::Visibility;
use crate::json::Member;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Withdrawn(Vec<(Naming, BTreeSet<String>)>);

pub static NONE_WITHDRAWN: Withdrawn = Withdrawn(Vec::new());

/// Rules with one endpoint, and with nothing but what its names depend on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Naming(Shaping);

/// Finds withdrawn rows among the stored bodies of one endpoint.
pub struct RowFinder<'a> {
    pub endpoint: usize,
    names: BTreeSet<String>,
    /// If this is set, the names are those that it gives a body, and not those that the bodies are stored under.
    naming: Option<&'a Naming>,
}

/// A snapshot has neither this report's key in its names, nor the key's members in its bodies.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error(
    "its reports are not named by {members} and do not show that, so the rows of the withdrawn {name} cannot be found"
)]
pub struct Untraceable {
    name: String,
    members: String,
}

impl Naming {
    fn of(shaping: &Shaping, template: &NameTemplate) -> Self {
        let (endpoints, selection) = (vec![Endpoint::of(template.clone())], Selection::default());
        Self(Shaping {
            endpoints,
            selection,
            gzip: false,
            manifest: None,
            open_api: None,
            base_url: None,
            ..shaping.clone()
        })
    }

    fn template(&self) -> &NameTemplate {
        &self.0.endpoints[0].name
    }

    fn members(&self) -> Vec<String> {
        self.0.name_members(&self.0.endpoints[0])
    }

    fn gives_any(&self, names: &BTreeSet<String>, row: &[Member]) -> bool {
        Namer::new(&self.0, &self.0.endpoints[0])
            .names(row)
            .is_ok_and(|given| given.iter().any(|name| names.contains(name)))
    }

    /// What `other` calls the row that this calls `name`, if both make the same of the same members.
    fn translate(&self, name: &str, other: &Self) -> Option<String> {
        let key_of = |naming: &'_ Self| {
            let placeholders = &naming.template().placeholders;
            let values = placeholders.iter().map(|(it, _)| {
                (
                    naming.0.member_of(it).to_owned(),
                    it.filters.clone(),
                    it.member == ID && naming.0.key_case == KeyCase::Lower,
                )
            });
            (Vec::from_iter(values), Vec::from_iter(placeholders.iter().rev().skip(1).map(|(_, text)| text.clone())))
        };
        let key = name.strip_prefix(self.template().prefix())?.strip_suffix(self.template().suffix())?;
        (key_of(self) == key_of(other)).then(|| [other.template().prefix(), key, other.template().suffix()].concat())
    }
}

impl Withdrawn {
    /// Adds the rows that give `name` under `template`, which is one of `shaping`.
    pub fn add(&mut self, shaping: &Shaping, template: &NameTemplate, name: &str) {
        self.extend(&Self(vec![(Naming::of(shaping, template), [name.to_owned()].into())]));
    }

    pub fn extend(&mut self, more: &Self) {
        for (naming, names) in &more.0 {
            match self.0.iter_mut().find(|(known, _)| known == naming) {
                Some((_, known)) => known.extend(names.iter().cloned()),
                None => self.0.push((naming.clone(), names.clone())),
            }
        }
    }

    pub fn remove(&mut self, name: &str) {
        self.0.retain_mut(|(_, names)| {
            names.remove(name);
            !names.is_empty()
        });
    }

    /// Those that `other` does not have.
    pub fn beyond(&self, other: &Self) -> Self {
        let rest = self.0.iter().map(|(naming, names)| {
            let known = other.0.iter().find(|(known, _)| known == naming);
            (naming.clone(), known.map_or_else(|| names.clone(), |(_, known)| names - known))
        });
        Self(rest.filter(|(_, names)| !names.is_empty()).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn names(&self) -> BTreeSet<&String> {
        self.0.iter().flat_map(|(_, names)| names).collect()
    }

    /// The withdrawn name that a person means by a name or a key, under its own template or under one of `shaping`.
    pub fn find(&self, asked: &str, shaping: &Shaping) -> Option<&String> {
        let present = Vec::from_iter(shaping.endpoints.iter().map(|it| Naming::of(shaping, &it.name)));
        self.0.iter().find_map(|(naming, names)| {
            let translated = present.iter().filter_map(|it| it.translate(asked, naming));
            naming.0.names_meant_by(asked).into_iter().chain(translated).find_map(|name| names.get(&name))
        })
    }

    pub fn key_members(&self) -> Vec<String> {
        self.0.iter().flat_map(|(naming, _)| naming.members()).collect()
    }

    pub fn has_key_of(&self, row: &[Member]) -> bool {
        self.0.iter().any(|(naming, names)| naming.gives_any(names, row))
    }

    /// A withdrawn name stays down whichever row gives it later.
    pub fn has_name(&self, name: &str) -> bool {
        self.0.iter().any(|(_, names)| names.contains(name))
    }

    /// How to find the rows in a snapshot that was shaped so, and has since lost what `hidden` does not show.
    pub fn finders(&self, shaping: &Shaping, hidden: &[Visibility]) -> Result<Vec<RowFinder<'_>>, Untraceable> {
        let endpoints = || shaping.endpoints.iter().enumerate();
        let with_all_rows = || endpoints().filter(|(_, it)| !it.may_leave_rows_out());
        let mut finders = Vec::new();
        for (naming, names) in &self.0 {
            let by_name = |(endpoint, it): (usize, &Endpoint)| {
                let own = Naming::of(shaping, &it.name);
                Some(RowFinder {
                    endpoint,
                    names: names.iter().map(|name| naming.translate(name, &own)).collect::<Option<_>>()?,
                    naming: None,
                })
            };
            let shows = |endpoint: &Endpoint, member: &String| {
                let is_whole = hidden.iter().chain([&shaping.visibility()]).all(|it| it.may_publish_whole(member));
                let has_rows = endpoint.grouping().is_none()
                    && endpoint
                        .wrap
                        .as_ref()
                        .is_none_or(|it| endpoint.list.is_some() || it.word_unfit_for(true).is_some());
                is_whole && has_rows && BodyPaths::of(shaping, endpoint).has_unrenamed(member)
            };
            let by_body = |(endpoint, it): (usize, &Endpoint)| {
                let has_key = naming.members().iter().all(|member| shows(it, member));
                has_key.then(|| RowFinder { endpoint, names: names.clone(), naming: Some(naming) })
            };
            let untraceable = || Untraceable {
                name: names.first().cloned().unwrap_or_default(),
                members: naming.members().join(" and "),
            };
            match with_all_rows().find_map(by_name).or_else(|| with_all_rows().find_map(by_body)) {
                Some(finder) => finders.push(finder),
                // No endpoint has every row, so each that can tell is asked.
                None if endpoints().any(|(_, it)| it.names_rows() && it.name == *naming.template()) => {
                    finders.extend(endpoints().filter_map(|it| {
                        Some(it).filter(|(_, it)| it.names_rows()).and_then(by_name).or_else(|| by_body(it))
                    }));
                }
                None => return Err(untraceable()),
            }

            for (endpoint, it) in endpoints().filter(|(_, it)| it.names_rows() && it.name != *naming.template()) {
                let names = BTreeSet::from_iter(names.iter().filter(|name| shaping.fits(&it.name, name)).cloned());
                finders.extend((!names.is_empty()).then_some(RowFinder { endpoint, names, naming: None }));
            }
        }
        Ok(finders)
    }
}

impl RowFinder<'_> {
    pub fn needs_bodies(&self) -> bool {
        self.naming.is_some()
    }

    pub fn finds(&self, name: &str, body: &[u8]) -> bool {
        match self.naming {
            None => self.names.contains(name),
            Some(naming) => read_row(body).ok().flatten().is_some_and(|row| naming.gives_any(&self.names, &row)),
        }
    }
}
