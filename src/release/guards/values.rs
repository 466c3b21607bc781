//! Finds the members whose values look wrong, though they have the right type.

use std::collections::BTreeMap;

use super::field_guard::FieldGuard;
use super::hold_reason::{HoldReason, Symptom};
use super::known_members::KnownMember;
use crate::json::JsonTypes;
use crate::mapping::{Occurrences, Profiled, SMALL_TABLE, Variety};

/// Until so many generations are published, the guard only learns which numbers change each day.
const LEARNING_DAYS: u64 = 3;

pub fn reasons(guard: &FieldGuard) -> Vec<HoldReason> {
    let earlier = BTreeMap::from_iter(guard.before.profile.members());
    let of_member = |(member, now): (String, Profiled)| {
        let (was, known) = (earlier.get(&member), guard.known.get(&member).copied().unwrap_or_default());
        let (symptom, example) = garbled(guard, was, now)
            .or_else(|| uniform(guard, &member, was, now).filter(|_| !guard.today.remembers(known.uniform_on)))
            .or_else(|| scaled(guard, &member, was?, known))
            .or_else(|| replaced(guard, &member, now).filter(|_| !guard.today.remembers(known.replaced_on)))?;
        Some(HoldReason::Suspect { member, symptom, example })
    };
    guard.after.profile.members().into_iter().filter_map(of_member).collect()
}

/// A symptom, with the name of a report that shows it.
type Finding = Option<(Symptom, Option<String>)>;

pub fn is_most(rows: u64, of: u64) -> bool {
    of >= SMALL_TABLE && rows * 2 > of
}

/// The sampled rows that have the member. Unchanged rows are not read, so the profile says how many of those do.
pub fn compared_rows(guard: &FieldGuard, member: &str) -> Option<u64> {
    let changes = guard.changes_of(member)?;
    let unread = changes.unread_rows as f64 * guard.after.profile.share_of_rows_with(member);
    Some(changes.kept + unread.round() as u64)
}

/// Rows that have merely gone do not count, and nor does a `Where` that asks for one value.
pub fn has_become_uniform(guard: &FieldGuard, member: &str, was: Option<&Profiled>, now: Profiled) -> bool {
    let changes = guard.changes_of(member);
    let has_varied =
        was.is_some_and(|it| it.shape.variety == Variety::Many) || changes.is_some_and(|it| it.before == Variety::Many);
    let has_changed = match guard.changes {
        Some(_) => changes.is_some_and(|it| it.replaced.count > 0),
        None => guard.before.rules.shaping.selection.requirements == guard.after.rules.shaping.selection.requirements,
    };
    has_varied
        && has_changed
        && matches!(now.shape.variety, Variety::One(_))
        && now.shape.values() >= SMALL_TABLE.max(now.parents / 2)
}

fn garbled(guard: &FieldGuard, was: Option<&Profiled>, now: Profiled) -> Finding {
    let had_none = !guard.before.profile.is_shallow() && was.is_none_or(|it| it.shape.garbled.count == 0);
    let Occurrences { count, example } = &now.shape.garbled;
    (had_none && *count > 0).then(|| (Symptom::Garbled { values: *count }, example.clone()))
}

fn uniform(guard: &FieldGuard, member: &str, was: Option<&Profiled>, now: Profiled) -> Finding {
    let example = || guard.changes_of(member).and_then(|it| it.replaced.example.clone());
    has_become_uniform(guard, member, was, now).then(|| (Symptom::Uniform { rows: now.shape.values() }, example()))
}

fn scaled(guard: &FieldGuard, member: &str, was: &Profiled, mut known: KnownMember) -> Finding {
    let (changes, of) = (guard.changes_of(member)?, compared_rows(guard, member)?);
    changes.signs_before.examples().for_each(|number| known.signs.add(number));
    if known.signs.are_both() || (was.shape.variety != Variety::Many && changes.before != Variety::Many) {
        return None;
    }
    let kinds = [
        (&changes.multiplied, Symptom::Multiplied { rows: changes.multiplied.count, of }),
        (&changes.divided, Symptom::Divided { rows: changes.divided.count, of }),
        (&changes.sign_turned, Symptom::SignTurned { rows: changes.sign_turned.count, of }),
    ];
    kinds.into_iter().find(|(rows, _)| is_most(rows.count, of)).map(|(rows, symptom)| (symptom, rows.example.clone()))
}

fn replaced(guard: &FieldGuard, member: &str, now: Profiled) -> Finding {
    let (changes, of) = (guard.changes_of(member)?, compared_rows(guard, member)?);
    let Occurrences { count, example } = &changes.replaced;
    let is_boolean = now.shape.types.but_null() == JsonTypes::BOOLEAN;
    let varies = now.shape.variety == Variety::Many || changes.before == Variety::Many;
    let is_learning = changes.replaced_words * 2 <= *count && guard.today.0 < LEARNING_DAYS;
    (varies && !is_boolean && !is_learning && is_most(*count, of))
        .then(|| (Symptom::Replaced { rows: *count, of }, example.clone()))
}
