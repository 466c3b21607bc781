//! What follows for one member from `Fields`, `Exclude` and the endpoints' own `Fields`.

use super::rules::Shaping;
use super::selection::sources_of;
use crate::json::{is_within, overlap};

impl Shaping {
    /// The paths in a row that some endpoint has chosen. `None` if one has the whole row.
    pub fn chosen_members(&self) -> Option<Vec<String>> {
        let fields = &self.selection.fields;
        if self.endpoints.iter().any(|endpoint| endpoint.fields.is_empty()) {
            return (!fields.is_empty()).then(|| fields.iter().map(|field| field.source.clone()).collect());
        }
        let chosen = self.endpoints.iter().flat_map(|endpoint| &endpoint.fields);
        Some(chosen.flat_map(|field| sources_of(&field.source, fields)).collect())
    }

    pub fn excludes(&self, member: &str) -> bool {
        self.selection.exclude.iter().any(|excluded| is_within(member, excluded))
    }

    /// Whether any of this member of the source may be in a report.
    pub fn may_publish(&self, member: &str) -> bool {
        !self.excludes(member) && self.chosen_members().is_none_or(|it| it.iter().any(|chosen| overlap(member, chosen)))
    }

    /// Whether all of its value may be.
    pub fn may_publish_whole(&self, member: &str) -> bool {
        let is_chosen = self.chosen_members().is_none_or(|it| it.iter().any(|chosen| is_within(member, chosen)));
        is_chosen && !self.selection.exclude.iter().any(|excluded| overlap(member, excluded))
    }

    /// Whether any of a member may be in a report, by its public name.
    pub fn may_show(&self, path: &str) -> bool {
        sources_of(path, &self.selection.fields).iter().any(|source| self.may_publish(source))
    }

    /// Whether the value of this member of the source could change any report.
    pub fn depends_on(&self, member: &str) -> bool {
        let required = self.selection.requirements.iter().map(|it| it.member.clone());
        let lists = self.endpoints.iter().filter_map(|endpoint| endpoint.list.as_ref());
        let sorted_by = lists.flat_map(|list| &list.sort_by).map(|it| it.member.clone());
        let named_by = self.endpoints.iter().flat_map(|endpoint| self.name_members(endpoint));
        self.may_publish(member) || required.chain(sorted_by).chain(named_by).any(|it| overlap(member, &it))
    }

    /// In words, what these rules may publish and `later` ones hide.
    pub fn members_hidden_by(&self, later: &Self) -> Vec<String> {
        let mut hidden = Vec::from_iter(later.selection.exclude.iter().filter(|it| self.may_publish(it)).cloned());
        match (self.chosen_members(), later.chosen_members()) {
            (_, None) => {}
            (None, Some(_)) => hidden.push("the members that Fields leaves out".into()),
            (Some(chosen), Some(still)) => {
                let is_left_out =
                    |member: &String| !self.excludes(member) && !still.iter().any(|it| is_within(member, it));
                hidden.extend(chosen.into_iter().filter(is_left_out));
            }
        }
        hidden
    }
}
