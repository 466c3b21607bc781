//! The guards that count rows: those that `Where` leaves out, and those of a CSV file that may be cut short.

use super::evidence::Evidence;
use super::hold_reason::HoldReason;
use crate::release::generation::Generation;
use crate::snapshot::Counts;

const FEWEST_UNFILTERED: u64 = 5;

pub fn reasons(published: &Generation, generation: &Generation, evidence: &Evidence) -> Vec<HoldReason> {
    let [was, now] = [published, generation].map(|it| it.totals.counts);
    let [earlier, present] = [published, generation].map(|it| &it.settings.rules.shaping.selection.requirements);
    let has_fewer =
        has_far_fewer(was.filtered, now.filtered) && now.accepted + now.withdrawn > was.accepted + was.withdrawn;
    let of_where = (earlier == present && has_fewer)
        .then_some(HoldReason::FewerFiltered { before: was.filtered, after: now.filtered });
    let passed = |counts: Counts, filtered: u64| (counts.accepted + counts.withdrawn).saturating_sub(filtered);
    let of_endpoint = evidence.endpoints.iter().map(|it| it.filtered).find(|[before, after]| {
        earlier == present && has_far_fewer(*before, *after) && passed(now, *after) > passed(was, *before)
    });
    let of_where = of_where.or(of_endpoint.map(|[before, after]| HoldReason::FewerFiltered { before, after }));
    of_where.into_iter().chain(evidence.cut_part.clone().map(HoldReason::CutShort)).collect()
}

fn has_far_fewer(before: u64, after: u64) -> bool {
    after * 2 < before && before - after >= FEWEST_UNFILTERED
}
