//! The guard that makes privacy settings fail closed: what they name must be in the rows, and what they hid stay hidden.

use std::collections::BTreeSet;

use super::hold_reason::HoldReason;
use crate::json::is_within;
use crate::mapping::{MemberUsage, Rules, Setting, Shaping, Type, required_beyond};
use crate::release::settings::{GenerationSettings, Holding};

/// `usages` are those of the candidate's rows. `published` has those of the published rows, and their rules.
pub fn reasons(
    settings: &GenerationSettings,
    usages: &[MemberUsage],
    published: Option<&(Vec<MemberUsage>, Rules)>,
) -> Vec<HoldReason> {
    let (shaping, Holding { checks, switches, .. }) = (&settings.rules.shaping, &settings.holding);
    let visibility = shaping.visibility();
    let earlier = published.map_or(&[][..], |(usages, _)| usages);
    let before = |now: &MemberUsage| earlier.iter().find(|it| (it.setting, &it.member) == (now.setting, &now.member));
    let of_named = usages.iter().filter_map(|now| reason_in(&settings.rules, now, before(now)));
    let is_unhidden = |it: &&MemberUsage| {
        let is_asked_for = |now: &MemberUsage| {
            now.setting == Setting::Fields && is_within(&now.member, &it.member) && before(now).is_none()
        };
        let was_hidden =
            it.setting == Setting::Exclude && it.is_seen && switches.unhidden_members && checks.guards(&it.member);
        was_hidden && visibility.may_publish(&it.member) && !usages.iter().any(is_asked_for)
    };
    let unhidden = earlier.iter().filter(is_unhidden).map(|it| HoldReason::Unhides(it.member.clone()));
    let pairs = published.map(|(_, rules)| rules.shaping.requirements_beside(shaping)).unwrap_or_default();
    let unfiltered =
        BTreeSet::from_iter(pairs.iter().flat_map(|[earlier, now]| required_beyond(earlier, now))).into_iter();
    let in_names =
        |shaping: &Shaping| BTreeSet::from_iter(shaping.endpoints.iter().flat_map(|it| shaping.name_members(it)));
    let newly_in_names = &in_names(shaping) - &published.map(|(_, rules)| in_names(&rules.shaping)).unwrap_or_default();
    let shown = newly_in_names.into_iter().filter(|member| visibility.excludes(member)).map(HoldReason::NameShows);
    of_named.chain(unhidden).chain(shown).chain(unfiltered.map(|member| HoldReason::Unfilters(member.into()))).collect()
}

/// `before` is `None` if the setting newly names the member.
fn reason_in(
    Rules { reading, shaping }: &Rules,
    now: &MemberUsage,
    before: Option<&MemberUsage>,
) -> Option<HoldReason> {
    let MemberUsage { setting, member, nearest, .. } = now.clone();
    let is_meant_as_text =
        reading.types.members.iter().any(|(it, kind)| it.eq_ignore_ascii_case(&member) && *kind == Type::String);
    if now.needs_a_type() && !is_meant_as_text && !before.is_some_and(MemberUsage::needs_a_type) {
        return Some(if setting == Setting::Each {
            HoldReason::NeverAnArray(member)
        } else {
            HoldReason::SortedAsText(member)
        });
    } else if setting == Setting::Each {
        return None;
    }
    // Parquet leaves out the nulls that JSON writes, so only other values show that a member is still there.
    let found = now.types.but_null();
    let has_gone =
        setting == Setting::Where && found.is_empty() && before.is_some_and(|it| !it.types.but_null().is_empty());
    // No other guard sees a private member, by which a list may be sorted or named.
    let is_expected = before
        .is_none_or(|it| it.is_seen && matches!(setting, Setting::SortBy | Setting::Endpoints | Setting::Withdrawal));
    if has_gone || (!now.is_seen && is_expected) {
        return Some(HoldReason::LacksMember { setting, member, nearest });
    }
    if let Some(listed) =
        now.near_misses.iter().find(|it| before.is_none_or(|before| !before.near_misses.contains(*it)))
    {
        return Some(HoldReason::WhereNearlyFits { member, listed: listed.clone() });
    }
    let listed = shaping
        .requirements()
        .filter(|it| setting == Setting::Where && it.member == member)
        .map(|it| it.types().but_null())
        .find(|listed| !found.is_empty() && !listed.is_empty() && !found.meets(*listed))?;
    Some(HoldReason::WhereNeverFits { member, found, listed })
}
