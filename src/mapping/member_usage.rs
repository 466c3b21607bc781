//! Whether the rows have the members that settings name. One that none has is most likely mistyped or renamed.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use super::filter::Filter;
use super::requirement::Matcher;
use super::rules::Rules;
use super::selection::sources_of;
use super::visibility::Visibility;
use super::withdrawn::Withdrawn;
use crate::json::written::{is_null_word, is_numeral, is_year_last_date};
use crate::json::{ByName, Found, JsonTypes, Member, Paths, find, members_of, text_of};
use crate::mapping::Placeholder;
use crate::text::{nearest, typos_between};

/// Suggestions come from so many rows of each segment, and so many of their members.
const SAMPLED_ROWS: usize = 100;
const SAMPLED_MEMBERS: usize = 2_000;
const SAMPLED_LEVELS: usize = 4;
const LONGEST_SUGGESTION: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Setting {
    Where,
    Fields,
    Exclude,
    SortBy,
    Types,
    /// A `Name` that rows may lack, a `GroupBy`, or a `SortBy` with filters.
    Endpoints,
    /// The key of a withdrawn row.
    Withdrawal,
    /// A placeholder whose first filter is `each`.
    Each,
}

/// What some rows have of one member that a setting names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MemberUsage {
    pub setting: Setting,
    pub member: String,
    pub is_seen: bool,
    /// The types of the member's values. They are noted for `Where`, `SortBy` and `each` alone.
    pub types: JsonTypes,
    /// While it is not seen, the member that is most like it.
    pub nearest: Option<String>,
    /// The values that `Where` lists under `not`, and that some row has in another spelling.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub near_misses: BTreeSet<String>,
    /// For `SortBy`, whether some text is a numeral or a date with its year last, and whether some is not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_figures: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_words: bool,
}

impl MemberUsage {
    pub fn unseen(setting: Setting, member: String) -> Self {
        Self {
            setting,
            member,
            is_seen: false,
            types: JsonTypes::default(),
            nearest: None,
            near_misses: BTreeSet::new(),
            has_figures: false,
            has_words: false,
        }
    }

    /// Whether its values are text that was most likely meant as something else.
    pub fn needs_a_type(&self) -> bool {
        let types = self.types.but_null();
        match self.setting {
            Setting::SortBy => types == JsonTypes::STRING && self.has_figures && !self.has_words,
            Setting::Each => !types.is_empty() && !types.meets(JsonTypes::ARRAY),
            _ => false,
        }
    }

    /// Whether further values could change [`needs_a_type`](Self::needs_a_type).
    fn may_need_a_type(&self) -> bool {
        match self.setting {
            Setting::SortBy => !self.has_words && self.types.but_null().without(JsonTypes::STRING).is_empty(),
            Setting::Each => !self.types.meets(JsonTypes::ARRAY),
            _ => false,
        }
    }

    fn see_value(&mut self, json: &str) {
        self.types |= JsonTypes::of(json);
        let text = text_of(json).ok().filter(|_| self.setting == Setting::SortBy && json.starts_with('"'));
        if let Some(word) = text.as_deref().map(str::trim).filter(|it| !it.is_empty() && !is_null_word(it)) {
            *(if is_numeral(word) || is_year_last_date(word) { &mut self.has_figures } else { &mut self.has_words }) =
                true;
        }
    }

    /// Keeps the nearest of `members` and of the present suggestion.
    fn suggest<'a>(&mut self, members: impl Iterator<Item = &'a String>) {
        let last_name = |path: &str| path.rsplit('.').next().map(str::to_lowercase);
        let distance = |other: &str| {
            if last_name(other) == last_name(&self.member) { 1 } else { typos_between(other, &self.member) }
        };
        let known = members.map(|it| it.as_str()).chain(self.nearest.as_deref()).map(|it| (distance(it), it));
        self.nearest = nearest(&self.member, known).filter(|_| !self.is_seen).map(str::to_owned);
    }

    /// The usages of all rows, from those of each segment.
    pub fn merge<'a>(segments: impl Iterator<Item = &'a Vec<Self>>) -> Vec<Self> {
        let mut all = Vec::<Self>::new();
        for usages in segments {
            all.extend(usages.iter().skip(all.len()).cloned());
            for (known, more) in all.iter_mut().zip(usages) {
                known.is_seen |= more.is_seen;
                known.types |= more.types;
                known.has_figures |= more.has_figures;
                known.has_words |= more.has_words;
                known.near_misses.extend(more.near_misses.iter().cloned());
                known.suggest(more.nearest.iter());
            }
        }
        all
    }
}

impl Rules {
    /// The members that settings name, by their paths in the source.
    pub fn named_members(&self) -> BTreeSet<(Setting, String)> {
        let (shaping, mut named) = (&self.shaping, BTreeSet::new());
        let selection = &shaping.selection;
        named.extend(shaping.requirements().map(|it| (Setting::Where, it.member.clone())));
        named.extend(selection.fields.iter().map(|it| (Setting::Fields, it.source.clone())));
        named.extend(selection.exclude.iter().map(|it| (Setting::Exclude, it.clone())));
        named.extend(self.reading.types.members.keys().map(|it| (Setting::Types, it.clone())));
        for endpoint in &shaping.endpoints {
            let fields = endpoint.fields.iter().flat_map(|it| sources_of(&it.source, &selection.fields));
            named.extend(fields.map(|it| (Setting::Fields, it)));
            let sort_by = endpoint.list.iter().flat_map(|it| &it.sort_by);
            named.extend(sort_by.map(|it| {
                (if it.filters.is_empty() { Setting::SortBy } else { Setting::Endpoints }, it.member.clone())
            }));
            for Placeholder { member, filters } in
                endpoint.grouping().into_iter().flat_map(|it| &it.keys).map(|it| &it.source)
            {
                named.insert((Setting::Endpoints, member.clone()));
                named.extend((filters.first() == Some(&Filter::Each)).then(|| (Setting::Each, member.clone())));
            }
            let in_name = shaping.name_members(endpoint).into_iter().filter(|_| endpoint.tolerates_missing_members());
            named.extend(in_name.map(|it| (Setting::Endpoints, it)));
            let placeholders = endpoint.name.placeholders.iter().map(|(it, _)| it);
            let of_each = placeholders.filter(|it| it.filters.first() == Some(&Filter::Each));
            named.extend(of_each.map(|it| (Setting::Each, shaping.member_of(it).to_owned())));
        }
        named
    }
}

pub struct UsageTracker<'a> {
    /// Those of every `Where`.
    matchers: Vec<Matcher<'a>>,
    visibility: Visibility,
    usages: Vec<MemberUsage>,
    /// The members of all usages, in their order.
    paths: Paths,
    rows: usize,
    members: BTreeSet<String>,
}

impl Setting {
    /// Whether it takes every member that fits its name, and not only the closest.
    fn matches_loosely(self) -> bool {
        matches!(self, Self::Exclude | Self::Types)
    }
}

impl<'a> UsageTracker<'a> {
    pub fn new(rules: &'a Rules, withdrawn: &Withdrawn) -> Self {
        let mut named = rules.named_members();
        named.extend(withdrawn.key_members().into_iter().map(|member| (Setting::Withdrawal, member)));
        let usages = Vec::from_iter(named.into_iter().map(|(setting, member)| MemberUsage::unseen(setting, member)));
        let paths = Paths::new(usages.iter().map(|it| &*it.member));
        let matchers = rules.shaping.requirements().map(Matcher::new).collect();
        Self { matchers, visibility: rules.shaping.visibility(), usages, paths, rows: 0, members: BTreeSet::new() }
    }

    pub fn see(&mut self, row: &[Member]) {
        let Self { usages, paths, matchers, .. } = self;
        if usages.iter().any(|it| !it.is_seen && it.setting.matches_loosely()) {
            paths.each_match(row, 0, &mut |at| usages[at].is_seen |= usages[at].setting.matches_loosely());
        }
        let by_name = ByName::new(row, usages.iter().filter(|it| !it.is_seen).count());
        for usage in usages.iter_mut().filter(|it| !it.setting.matches_loosely()) {
            if usage.setting == Setting::Where {
                let found = find(row, &usage.member).unwrap_or(Found::Nothing);
                usage.is_seen |= found != Found::Nothing;

                for item in found.items().unwrap_or_default() {
                    usage.types |= JsonTypes::of(item);
                    usage.near_misses.extend(
                        matchers
                            .iter()
                            .filter(|it| it.requirement.member == usage.member)
                            .filter_map(|it| it.near_miss(item))
                            .map(str::to_owned),
                    );
                }
            } else if !usage.is_seen {
                usage.is_seen =
                    find(&by_name.near(&usage.member), &usage.member).is_ok_and(|found| found != Found::Nothing);
            }
        }
        self.rows += 1;
        if self.rows <= SAMPLED_ROWS && self.usages.iter().any(|it| !it.is_seen) {
            self.sample("", row, 1);
        }
    }

    /// For a row that is published.
    pub fn see_accepted(&mut self, row: &[Member]) {
        for usage in self.usages.iter_mut().filter(|it| it.may_need_a_type()) {
            match find(row, &usage.member) {
                Ok(Found::One(json)) => usage.see_value(json),
                Ok(Found::Many(_)) => usage.types |= JsonTypes::ARRAY,
                Ok(Found::Nothing) | Err(_) => {}
            }
        }
    }

    pub fn see_columns(&mut self, columns: &[String]) {
        let columns = HashSet::<String>::from_iter(columns.iter().map(|it| it.to_ascii_lowercase()));
        // A withdrawn row could not be told by an empty key.
        for usage in self.usages.iter_mut().filter(|it| it.setting != Setting::Withdrawal) {
            usage.is_seen |= columns.contains(&usage.member.to_ascii_lowercase());
        }
    }

    fn sample(&mut self, outer: &str, members: &[Member], level: usize) {
        for (name, json) in members.iter().filter(|(name, _)| name.len() <= LONGEST_SUGGESTION) {
            if self.members.len() >= SAMPLED_MEMBERS {
                return;
            }
            let path = format!("{outer}{name}");
            // The names within an excluded member may be its data, as in a map.
            if level < SAMPLED_LEVELS && !self.visibility.excludes(&path) {
                let objects = Found::One(json).items().unwrap_or_default().into_iter().filter_map(members_of);
                objects.take(SAMPLED_ROWS).for_each(|inner| self.sample(&format!("{path}."), &inner, level + 1));
            }
            self.members.insert(path);
        }
    }

    /// The usages in the rows since the last call. Where there were none, nothing can be said.
    pub fn take(&mut self) -> Vec<MemberUsage> {
        let unseen = self.usages.iter().map(|it| MemberUsage::unseen(it.setting, it.member.clone())).collect();
        let (usages, rows, members) = (
            std::mem::replace(&mut self.usages, unseen),
            std::mem::take(&mut self.rows),
            std::mem::take(&mut self.members),
        );
        let mut usages = Vec::from_iter(usages.into_iter().filter(|_| rows > 0));
        usages.iter_mut().filter(|it| !it.is_seen).for_each(|it| it.suggest(members.iter()));
        usages
    }
}
