//! Finds the members that have gone, or are empty more often than they were.

use super::field_guard::FieldGuard;
use super::hold_reason::{HoldReason, Symptom};
use crate::json::is_within;
use crate::mapping::{Profile, Profiled, SMALL_TABLE, Shape, is_in_a_map, sources_of};

/// How often a member of a rare object is empty swings from day to day, and says nothing.
const FEWEST_RARE_PARENTS: u64 = 20;
const FEWEST_ROWS_TO_MISS: u64 = 5;
const FULL_DAYS: u64 = 3;
const MOST_EMPTY_PERCENT_ONCE_FULL: f64 = 5.0;

pub fn reasons(guard: &FieldGuard) -> Vec<HoldReason> {
    let [before, after] = [guard.before.profile, guard.after.profile];
    let gone_columns = before.columns.difference(&after.columns).filter(|_| !after.columns.is_empty());
    let of_header =
        gone_columns.map(|it| HoldReason::Suspect { member: it.clone(), symptom: Symptom::ColumnGone, example: None });
    // In a small table, a few rows that come and go would decide.
    let compared = match guard.changes.and_then(|it| it.profiles.as_ref()) {
        _ if before.row.objects.min(after.row.objects) >= SMALL_TABLE => Some([before, after]),
        Some([before, after]) => Some([before, after]),
        None => (before.row.objects == after.row.objects).then_some([before, after]),
    };
    compared.map(|profiles| in_profiles(guard, profiles)).into_iter().flatten().chain(of_header).collect()
}

fn in_profiles(guard: &FieldGuard, [before, after]: [&Profile; 2]) -> Vec<HoldReason> {
    let [earlier, present] = [guard.before, guard.after].map(|it| &it.rules.shaping);
    let hidden = earlier.visibility().hidden_by(&present.visibility());
    let has_lost_a_member = |path: &str| {
        sources_of(path, &earlier.selection.fields).iter().any(|source| hidden.iter().any(|it| is_within(it, source)))
    };
    let (fewest, absent) =
        (FEWEST_RARE_PARENTS.min(before.row.objects).min(after.row.objects).max(1), Shape::default());
    let (mut found, mut parents) = (Vec::new(), vec![(String::new(), &before.row, &after.row)]);
    while let Some((outer, was, now)) = parents.pop() {
        for (name, shape) in
            was.members.iter().filter(|_| !now.is_opaque && now.objects > 0 && was.is_map == now.is_map)
        {
            let (member, shape_now) = (format!("{outer}{name}"), now.members.get(name).unwrap_or(&absent));
            let pair = [Profiled { shape, parents: was.objects }, Profiled { shape: shape_now, parents: now.objects }];
            let is_judged = !was.is_map && !has_lost_a_member(&member);
            match is_judged.then(|| reason_in(guard, &member, pair, was.objects.min(now.objects) >= fewest)).flatten() {
                Some(reason) => found.push(reason),
                None => parents.push((format!("{member}."), shape, shape_now)),
            }
        }
    }
    found
}

fn reason_in(guard: &FieldGuard, member: &str, [was, now]: [Profiled; 2], is_common: bool) -> Option<HoldReason> {
    let (before, after, is_zero) = (was.empty_percent(), now.empty_percent(), now.is_mostly_zero_where_empty());
    let example = || guard.changes_of(member).and_then(|it| it.emptied_in.clone());
    if let Some(limit) = guard.empty_rise.filter(|limit| is_common && after - before > *limit) {
        return Some(HoldReason::Emptier { member: member.into(), before, after, limit, is_zero, example: example() });
    }
    let was_full =
        guard.known.get(member).and_then(|it| it.full_since).is_some_and(|since| guard.today.since(since) >= FULL_DAYS);
    let symptom = if was.shape.values() >= FEWEST_ROWS_TO_MISS && now.shape.values() == 0 && !is_in_a_map(member) {
        Symptom::Gone { rows: was.shape.values() }
    } else if was_full && is_common && after > MOST_EMPTY_PERCENT_ONCE_FULL {
        Symptom::NoLongerFull { percent: after, is_zero }
    } else {
        return None;
    };
    Some(HoldReason::Suspect { member: member.into(), symptom, example: example() })
}
