//! What `FieldGuard` remembers of each member that has been public. An optional one is no surprise when it comes back.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::field_guard::{FieldGuard, Reviewed};
use super::precedents::Day;
use super::values;
use crate::json::JsonTypes;
use crate::mapping::{ANY_KEY, Field, MOST_PROFILED_MEMBERS, Profile, Profiled, Signs, Visibility};

/// Past this many, the members that the newest generation lacks are forgotten.
const MOST_MEMBERS: usize = 2 * MOST_PROFILED_MEMBERS;
/// In fewer rows, a member may be filled in all by chance.
const FEWEST_FULL_ROWS: u64 = 100;

/// By dotted path.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KnownMembers(BTreeMap<String, KnownMember>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct KnownMember {
    pub types: JsonTypes,
    pub item_types: JsonTypes,
    /// A map stays a map, also on a day with few keys.
    is_map: bool,
    pub signs: Signs,
    /// It has been filled in all rows since this day.
    pub full_since: Option<Day>,
    /// The last day on which it changed in most rows.
    pub replaced_on: Option<Day>,
    /// The last day on which it stopped varying.
    pub uniform_on: Option<Day>,
}

impl KnownMembers {
    pub fn get(&self, path: &str) -> Option<&KnownMember> {
        self.0.get(path)
    }

    pub fn is_map(&self, path: &str) -> bool {
        self.get(path).is_some_and(|it| it.is_map)
    }

    /// Where an object has turned out to be a map, what is known of its members is known of its values.
    pub fn follow_maps(&mut self, profile: &Profile) {
        for (map, _) in profile.members().into_iter().filter(|(_, it)| it.shape.is_map) {
            let (prefix, mut keys) = (format!("{map}."), Vec::<String>::new());
            let within =
                self.0.range(prefix.clone()..).map(|(path, _)| path.clone()).take_while(|it| it.starts_with(&prefix));
            for path in Vec::from_iter(within.filter(|_| !self.is_map(&map))) {
                let rest = keys.iter().find_map(|key| path.strip_prefix(key).filter(|rest| rest.starts_with('.')));
                let known = self.0.remove(&path).unwrap_or_default();
                self.0
                    .entry(format!("{prefix}{ANY_KEY}{}", rest.unwrap_or_default()))
                    .or_default()
                    .add_types(known.types, known.item_types);
                keys.extend(rest.is_none().then(|| path.clone()));
            }
            self.0.entry(map).and_modify(|it| it.is_map = true);
        }
    }

    /// A member that has been hidden is new when it comes back. `fields` give the members' public names.
    pub fn forget_hidden(&mut self, hidden: &[Visibility], fields: &[Field]) {
        self.0.retain(|path, _| hidden.iter().all(|it| it.may_show(path, fields)));
    }

    /// What is known once the guard's candidate is public too.
    pub fn after(guard: &FieldGuard) -> Self {
        let (Reviewed { profile, rules, .. }, mut known) = (guard.after, guard.known.clone());
        known.forget_hidden(&[rules.shaping.visibility()], &rules.shaping.selection.fields);
        if known.0.len() > MOST_MEMBERS {
            known.0.clear();
        }
        known.0.values_mut().for_each(|it| it.full_since = None);
        profile.columns.iter().for_each(|column| _ = known.0.entry(column.clone()).or_default());
        let earlier = BTreeMap::from_iter(guard.before.profile.members());
        for (path, now @ Profiled { shape, parents }) in profile.members() {
            let is_full = parents >= FEWEST_FULL_ROWS && now.empty_percent() == 0.0;
            let full_since =
                is_full.then(|| guard.known.get(&path).and_then(|it| it.full_since).unwrap_or(guard.today));
            let (changes, is_uniform) =
                (guard.changes_of(&path), values::has_become_uniform(guard, &path, earlier.get(&path), now));
            let is_replaced = values::compared_rows(guard, &path)
                .zip(changes)
                .is_some_and(|(of, it)| values::is_most(it.replaced.count, of));
            let member = known.0.entry(path).or_default();
            member.add_types(shape.types, shape.item_types);
            member.is_map |= shape.is_map;
            member.full_since = full_since;
            member.replaced_on = is_replaced.then_some(guard.today).or(member.replaced_on);
            member.uniform_on = is_uniform.then_some(guard.today).or(member.uniform_on);
            let numbers = shape.numbers.least_mean_greatest().into_iter().flatten();
            numbers
                .chain(changes.into_iter().flat_map(|it| it.signs_before.examples()))
                .for_each(|it| member.signs.add(it));
        }
        known
    }
}

impl KnownMember {
    fn add_types(&mut self, types: JsonTypes, item_types: JsonTypes) {
        self.types |= types;
        self.item_types |= item_types;
    }
}
