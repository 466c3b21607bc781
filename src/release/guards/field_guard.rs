//! `FieldGuard`: finds the public members that are new, have a new type, or are empty far more often.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::hold_reason::HoldReason;
use crate::json::{JsonTypes, is_within, overlap};
use crate::mapping::{Field, Profile, Profiled, Rules, Setting, Visibility, sources_of};
use crate::snapshot::Checks;

/// A hold names so many members for each kind of reason. `diff` has them all.
const MOST_NAMED: usize = 8;
/// How often a member of a rare object is empty swings from day to day, and says nothing.
const FEWEST_RARE_PARENTS: u64 = 20;

/// The members that have been public, by dotted path. An optional one is no surprise when it comes back.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KnownMembers(BTreeMap<String, KnownMember>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct KnownMember {
    types: JsonTypes,
    item_types: JsonTypes,
    /// A map stays a map, also on a day with few keys.
    is_map: bool,
}

/// A generation, as far as the guard asks.
#[derive(Clone, Copy)]
pub struct Reviewed<'a> {
    pub profile: &'a Profile,
    pub rules: &'a Rules,
    pub checks: &'a Checks,
    /// What has been hidden of it since it was built.
    pub hidden_since: &'a [Visibility],
}

impl KnownMembers {
    /// The known members once this generation is public too.
    pub fn with(&self, Reviewed { profile, rules, checks, .. }: Reviewed) -> Self {
        let mut known = self.clone();
        known.forget_hidden(&[rules.shaping.visibility()], &rules.shaping.selection.fields);
        for (path, Profiled { shape, .. }) in
            profile.members().into_iter().filter(|(path, it)| it.has_values() && !self.is_in_a_map(path))
        {
            let is_map = shape.is_opaque && checks.guards(&path);
            let member = known.0.entry(path).or_default();
            member.types |= shape.types;
            member.item_types |= shape.item_types;
            member.is_map |= is_map;
        }
        known
    }

    /// A member that has been hidden is new when it comes back. `fields` give the members' public names.
    pub fn forget_hidden(&mut self, hidden: &[Visibility], fields: &[Field]) {
        self.0.retain(|path, _| hidden.iter().all(|it| it.may_show(path, fields)));
    }

    fn is_in_a_map(&self, path: &str) -> bool {
        outer_paths(path).any(|outer| self.0.get(outer).is_some_and(|it| it.is_map))
    }

    /// `self` is what was known once `before` was public.
    pub fn reasons(&self, before: Reviewed, after: Reviewed, empty_rise: Option<f64>) -> Vec<HoldReason> {
        if after.profile.is_too_wide {
            return vec![HoldReason::TooWide];
        }
        let asked_for = newly_named(before, after.rules);
        let is_watched = |path: &str| {
            let is_asked_for = |source: &String| asked_for.iter().any(|named| overlap(source, named));
            after.checks.guards(path)
                && !self.is_in_a_map(path)
                && !sources_of(path, &after.rules.shaping.selection.fields).iter().any(is_asked_for)
        };
        let (mut new, mut retyped) = (BTreeMap::new(), Vec::new());
        for (member, now) in
            after.profile.members().into_iter().filter(|(path, it)| it.has_values() && is_watched(path))
        {
            match self.0.get(&member) {
                None if outer_paths(&member).any(|outer| new.contains_key(outer)) => {}
                None => {
                    let exclude = sources_of(&member, &after.rules.shaping.selection.fields).join(",");
                    new.insert(
                        member.clone(),
                        HoldReason::NewMember { member, exclude, filled_percent: 100.0 - now.empty_percent() },
                    );
                }
                Some(known) => retyped.extend(known.reason_in(member, now)),
            }
        }
        let emptier = empty_rise.map_or_else(Vec::new, |limit| emptier(before, after, limit, is_watched));
        [new.into_values().collect(), retyped, emptier].into_iter().flat_map(shortened).collect()
    }
}

impl KnownMember {
    fn reason_in(self, member: String, Profiled { shape, .. }: Profiled) -> Option<HoldReason> {
        let new_type = |was: JsonTypes, now: JsonTypes, of_items| {
            let (was, now) = (was.but_null(), now.but_null().without(was));
            // An array that was always empty had no type to change.
            (!was.is_empty() && !now.is_empty()).then(|| HoldReason::NewType {
                member: member.clone(),
                was,
                now,
                of_items,
            })
        };
        new_type(self.types, shape.types, false).or_else(|| new_type(self.item_types, shape.item_types, true))
    }
}

/// `a` and `a.b` for `a.b.c`.
fn outer_paths(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('.').map(|(dot, _)| &path[..dot])
}

/// The members of the source that a changed `Fields`, `Types` or `Endpoints` asks for.
fn newly_named(Reviewed { rules: before, hidden_since, .. }: Reviewed, after: &Rules) -> Vec<String> {
    let was_left_out = |member: &String| hidden_since.iter().any(|it| !it.may_publish(member) && !it.excludes(member));
    let chosen_again = after.shaping.visibility().chosen.into_iter().flatten().filter(was_left_out);
    let fields = after
        .shaping
        .selection
        .fields
        .iter()
        .filter(|it| !before.shaping.selection.fields.contains(it))
        .map(|it| it.source.clone());
    let types =
        after.reading.types.members.iter().filter(|(member, it)| before.reading.types.members.get(*member) != Some(it));
    let named = &after.named_members() - &before.named_members();
    let of_endpoints = named.into_iter().filter(|(setting, _)| *setting == Setting::Fields).map(|(_, member)| member);
    fields.chain(types.map(|(member, _)| member.clone())).chain(of_endpoints).chain(chosen_again).collect()
}

fn emptier(before: Reviewed, after: Reviewed, limit: f64, is_watched: impl Fn(&str) -> bool) -> Vec<HoldReason> {
    let visibility = after.rules.shaping.visibility();
    let hidden = before.rules.shaping.visibility().hidden_by(&visibility);
    let has_lost_a_member = |path: &str| {
        sources_of(path, &before.rules.shaping.selection.fields)
            .iter()
            .any(|source| hidden.iter().any(|it| is_within(it, source)))
    };
    let rows = before.profile.row.objects.min(after.profile.row.objects);
    let (mut found, mut parents) = (Vec::new(), vec![(String::new(), &before.profile.row, &after.profile.row)]);
    while let Some((outer, was, now)) = parents.pop() {
        if now.is_opaque || was.objects.min(now.objects) < FEWEST_RARE_PARENTS.min(rows).max(1) {
            continue;
        }
        for (name, shape) in &was.members {
            let (member, shape_now) = (format!("{outer}{name}"), now.members.get(name));
            let percent = |shape, parents| Profiled { shape, parents }.empty_percent();
            let (before, after_percent) =
                (percent(shape, was.objects), shape_now.map_or(100.0, |it| percent(it, now.objects)));
            if after_percent - before <= limit || has_lost_a_member(&member) {
                parents.extend(shape_now.map(|it| (format!("{member}."), shape, it)));
            } else if is_watched(&member) && visibility.may_show(&member, &after.rules.shaping.selection.fields) {
                let is_zero = shape_now
                    .is_some_and(|shape| Profiled { shape, parents: now.objects }.is_mostly_zero_where_empty());
                found.push(HoldReason::Emptier { member, before, after: after_percent, limit, is_zero });
            }
        }
    }
    found
}

fn shortened(mut reasons: Vec<HoldReason>) -> Vec<HoldReason> {
    let more = reasons.split_off(reasons.len().min(MOST_NAMED)).len();
    reasons.extend((more > 0).then_some(HoldReason::MoreMembers(more)));
    reasons
}
