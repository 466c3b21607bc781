//! `FieldGuard`: holds data whose public members are new, have a new type, or look wrong.

use std::collections::{BTreeMap, HashSet};

use super::hold_reason::HoldReason;
use super::known_members::KnownMembers;
use super::precedents::Day;
use super::{emptiness, values};
use crate::json::{JsonTypes, overlap};
use crate::mapping::{
    ANY_KEY, Changes, MemberChanges, Profile, Profiled, Rules, Setting, Visibility, is_in_a_map, sources_of,
};
use crate::snapshot::Checks;

/// A hold names so many members for each kind of reason. `diff` has them all.
const MOST_NAMED: usize = 8;

/// A generation, as far as the guard asks.
#[derive(Clone, Copy)]
pub struct Reviewed<'a> {
    pub profile: &'a Profile,
    pub rules: &'a Rules,
    /// What has been hidden of it since it was built.
    pub hidden_since: &'a [Visibility],
}

/// A candidate beside the published generation.
pub struct FieldGuard<'a> {
    pub before: Reviewed<'a>,
    pub after: Reviewed<'a>,
    pub checks: &'a Checks,
    /// What was known once `before` was public.
    pub known: &'a KnownMembers,
    /// `None` if no report is of one row.
    pub changes: Option<&'a Changes>,
    pub today: Day,
    pub empty_rise: Option<f64>,
}

impl FieldGuard<'_> {
    pub fn reasons(&self) -> Vec<HoldReason> {
        if self.after.profile.is_too_wide {
            return vec![HoldReason::TooWide];
        }
        let (is_watched, mut named) = (self.watched(), HashSet::new());
        let kinds = [self.new_members(), self.new_types(), emptiness::reasons(self), values::reasons(self)];
        let once_each = |mut reasons: Vec<HoldReason>| {
            reasons
                .retain(|it| it.member().is_some_and(|member| is_watched(member) && named.insert(member.to_owned())));
            shortened(reasons)
        };
        kinds.into_iter().flat_map(once_each).collect()
    }

    /// The new members that have no value yet. They pass, and are known from then on.
    pub fn empty_members(&self) -> Vec<String> {
        let (profile, is_watched) = (self.after.profile, self.watched());
        let members = profile.members().into_iter().map(|(path, it)| (path, it.has_values()));
        let mut all = BTreeMap::from_iter(profile.columns.iter().map(|column| (column.clone(), false)).chain(members));
        all.retain(|path, has_values| !*has_values && self.is_new(path) && is_watched(path));
        all.into_keys().take(MOST_NAMED).collect()
    }

    /// Tells the members that are neither exempt nor changed on purpose.
    fn watched(&self) -> impl Fn(&str) -> bool {
        let (asked_for, shaping) = (newly_named(self.before, self.after.rules), &self.after.rules.shaping);
        let visibility = shaping.visibility();
        move |path| {
            let is_asked_for = |source: &String| asked_for.iter().any(|named| overlap(source, named));
            let fields = &shaping.selection.fields;
            self.checks.guards(path)
                && visibility.may_show(path, fields)
                && !sources_of(path, fields).iter().any(is_asked_for)
        }
    }

    /// A map's keys are no members, so its first values are not new.
    fn is_new(&self, path: &str) -> bool {
        let was_looked_at = !self.before.profile.is_shallow() || (path.matches('.').count() < 3 && !is_in_a_map(path));
        self.known.get(path).is_none() && was_looked_at && path.rsplit('.').next() != Some(ANY_KEY)
    }

    fn new_members(&self) -> Vec<HoldReason> {
        let mut new = BTreeMap::new();
        for (member, now) in self.after.profile.members() {
            if now.has_values() && self.is_new(&member) && !outer_paths(&member).any(|outer| new.contains_key(outer)) {
                // `Exclude` cannot reach into a map.
                let reachable = member.split(&format!(".{ANY_KEY}.")).next().unwrap_or_default();
                let exclude = sources_of(reachable, &self.after.rules.shaping.selection.fields).join(",");
                new.insert(
                    member.clone(),
                    HoldReason::NewMember { member, exclude, filled_percent: 100.0 - now.empty_percent() },
                );
            }
        }
        new.into_values().collect()
    }

    fn new_types(&self) -> Vec<HoldReason> {
        let of_member = |(member, Profiled { shape, .. }): (String, Profiled)| {
            let known = self.known.get(&member)?;
            let new_type = |was: JsonTypes, now: JsonTypes, of_items| {
                let (was, now) = (was.but_null(), now.but_null().without(was));
                // What was always null or empty had no type to change.
                (!was.is_empty() && !now.is_empty()).then(|| HoldReason::NewType {
                    member: member.clone(),
                    was,
                    now,
                    of_items,
                })
            };
            new_type(known.types, shape.types, false).or_else(|| new_type(known.item_types, shape.item_types, true))
        };
        self.after.profile.members().into_iter().filter_map(of_member).collect()
    }

    pub(super) fn changes_of(&self, member: &str) -> Option<&MemberChanges> {
        self.changes?.members.get(member)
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

fn shortened(mut reasons: Vec<HoldReason>) -> Vec<HoldReason> {
    let more = reasons.split_off(reasons.len().min(MOST_NAMED)).len();
    reasons.extend((more > 0).then_some(HoldReason::MoreMembers(more)));
    reasons
}
