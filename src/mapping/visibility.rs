//! Which members of the source may be public, by `Fields`, `Exclude` and the endpoints' own `Fields`.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::endpoint::Endpoint;
use super::fields::Field;
use super::rules::Shaping;
use super::selection::{Selection, sources_of};
use super::template::ID;
use crate::json::{is_within, overlap};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Visibility {
    /// The paths in a row that some endpoint has chosen. `None` if one has the whole row.
    pub chosen: Option<Vec<String>>,
    pub exclude: Vec<String>,
}

impl Visibility {
    pub fn hides_anything(&self) -> bool {
        self.chosen.is_some() || !self.exclude.is_empty()
    }

    pub fn excludes(&self, member: &str) -> bool {
        self.exclude.iter().any(|excluded| is_within(member, excluded))
    }

    /// Whether any of this member of the source may be in a report.
    pub fn may_publish(&self, member: &str) -> bool {
        !self.excludes(member) && self.chosen.as_ref().is_none_or(|it| it.iter().any(|chosen| overlap(member, chosen)))
    }

    /// Whether all of the member's value may be in a report.
    pub fn may_publish_whole(&self, member: &str) -> bool {
        let is_chosen = self.chosen.as_ref().is_none_or(|it| it.iter().any(|chosen| is_within(member, chosen)));
        is_chosen && !self.exclude.iter().any(|excluded| overlap(member, excluded))
    }

    /// Whether any of a member may be in a report, by the public name that it has under `fields`.
    pub fn may_show(&self, path: &str, fields: &[Field]) -> bool {
        sources_of(path, fields).iter().any(|source| self.may_publish(source))
    }

    /// In words, what this may publish and `later` hides.
    pub fn hidden_by(&self, later: &Self) -> Vec<String> {
        if self == later {
            return Vec::new();
        }
        let mut hidden = Vec::from_iter(later.exclude.iter().filter(|it| self.may_publish(it)).cloned());
        match (&self.chosen, &later.chosen) {
            (_, None) => {}
            (None, Some(_)) => hidden.push("the members that Fields leaves out".into()),
            (Some(chosen), Some(still)) => {
                let is_left_out =
                    |member: &&String| !self.excludes(member) && !still.iter().any(|it| is_within(member, it));
                hidden.extend(BTreeSet::from_iter(chosen.iter().filter(is_left_out).cloned()));
            }
        }
        hidden
    }
}

impl Shaping {
    pub fn visibility(&self) -> Visibility {
        let Selection { fields, exclude, .. } = &self.selection;
        let shown_by = |it: &Endpoint| {
            [it.fields.iter().flat_map(|it| sources_of(&it.source, fields)).collect(), self.shown_besides(it)].concat()
        };
        let chosen = match self.endpoints.iter().any(Endpoint::shows_whole_rows) {
            true => (!fields.is_empty()).then(|| fields.iter().map(|field| field.source.clone()).collect()),
            false => Some(self.endpoints.iter().flat_map(shown_by).collect()),
        };
        Visibility { chosen, exclude: exclude.clone() }
    }

    /// The members of the source that an endpoint shows in its groups, its wrap and its links.
    pub fn shown_besides(&self, endpoint: &Endpoint) -> Vec<String> {
        let grouped = endpoint.grouping().into_iter().flat_map(|it| &it.keys).map(|it| it.source.member.clone());
        let linked = endpoint.links.iter().flat_map(|it| self.name_members(&self.endpoints[it.target]));
        grouped.chain(self.wrapped_members(endpoint)).chain(linked).collect()
    }

    /// The members of the source that its wrap has, in the wrap's order.
    pub fn wrapped_members(&self, endpoint: &Endpoint) -> Vec<String> {
        let members = endpoint.wrap.iter().flat_map(|it| &it.members);
        members.map(|it| if it == ID { &self.key_field } else { it }).cloned().collect()
    }

    /// The members of the source that choose, name or sort rows, whether they are public or not.
    pub fn deciding_members(&self) -> Vec<String> {
        let required = self.requirements().map(|it| it.member.clone());
        let lists = self.endpoints.iter().filter_map(|endpoint| endpoint.list.as_ref());
        let sorted_by = lists.flat_map(|list| &list.sort_by).map(|it| it.member.clone());
        required
            .chain(sorted_by)
            .chain(self.endpoints.iter().flat_map(|endpoint| self.name_members(endpoint)))
            .collect()
    }

    /// Tells whether the value of a member of the source could change any report, or is one of `others`.
    pub fn dependence(&self, others: Vec<String>) -> impl Fn(&str) -> bool + Send + Sync + use<> {
        let (visibility, deciding) = (self.visibility(), [self.deciding_members(), others].concat());
        move |member| visibility.may_publish(member) || deciding.iter().any(|it| overlap(member, it))
    }
}
