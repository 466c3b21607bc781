//! `GroupBy`: one item for each distinct value of some members, with the number of its rows.
//!
//! Conversion stores an item for each row, so that a row can be withdrawn. Its sort key tells its group, and its JSON has
//! the group's values and then each link, or null. Items of one group are merged wherever they meet.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::endpoint::{Endpoint, SortMember};
use super::fields::{Field, Picker};
use super::filter::{Filter, apply_all, expand};
use super::lists::{Item, ItemParts};
use super::naming::{RowError, ValueError, combinations, text_for_a_name};
use super::template::Placeholder;
use super::{links, sort_key};
use crate::json::{Found, Member, find, members_of, object_of};

pub const COUNT: &str = "count";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Grouping {
    pub keys: Vec<GroupKey>,
    /// These two name the members of a group's item.
    pub fields: Vec<Field>,
    pub sort_by: Vec<SortMember>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GroupKey {
    /// Its name in the item.
    pub name: String,
    pub source: Placeholder,
}

impl GroupKey {
    /// The JSON of each distinct value that the row has. A filter that changes text makes it a string.
    fn values<'r>(&self, row: &[Member<'r>]) -> Result<Vec<Cow<'r, str>>, RowError> {
        let Placeholder { member, filters } = &self.source;
        let blame = |error| RowError::Value { member: member.clone(), error };
        let found = match find(row, member).map_err(RowError::Opaque)? {
            found if self.source.has_each() => expand(&found, filters).map_err(RowError::Opaque)?,
            Found::Nothing => Vec::new(),
            Found::One(json) => vec![json.into()],
            Found::Many(_) => return Err(blame(ValueError::OtherType)),
        };
        let (keeps_json, mut values) = (filters.iter().all(|it| matches!(it, Filter::Each | Filter::Keys)), Vec::new());
        for json in found.into_iter().filter(|json| json != "null") {
            let text = apply_all(filters, text_for_a_name(&json).map_err(blame)?);
            if !text.trim().is_empty() {
                values.push(if keeps_json { json.clone() } else { serde_json::json!(text).to_string().into() });
            }
        }
        values.sort_by_cached_key(|json| (sort_key::of_value(json), json.clone()));
        values.dedup_by_key(|json| sort_key::of_value(json));
        Ok(values)
    }
}

impl Grouping {
    /// The groups that a row is in, each as the JSON of its values.
    pub fn groups_of<'r>(&self, row: &[Member<'r>]) -> Result<Vec<Vec<Cow<'r, str>>>, RowError> {
        combinations(self.keys.iter().map(|key| key.values(row)).collect::<Result<_, _>>()?)
    }

    /// The sort key and the JSON of a row's item. `links` has each link's name, and its JSON or null.
    pub fn item_of(&self, values: &[Cow<str>], links: &[(&str, String)]) -> (Vec<u8>, Vec<u8>) {
        let members = self.keys.iter().zip(values).map(|(key, json)| (&*key.name, &**json));
        let json = object_of(members.chain(links.iter().map(|(name, json)| (*name, &**json))));
        (values.iter().flat_map(|json| sort_key::of_value(json)).collect(), json)
    }

    /// Makes the items that readers see of the merged ones, which are in the order of their values.
    pub fn finish(&self, endpoint: &Endpoint, groups: Vec<Item>) -> Vec<Item> {
        let picker = Picker::new(&self.fields);
        let finish = |group: Item| {
            let (parts, count) = (ItemParts::of(&group.bytes), group.rows.to_string());
            let mut members = members_in(parts.json);
            let found = members.split_off(members.len().saturating_sub(endpoint.links.len()));
            members.push((COUNT.into(), &count));
            let whole = || object_of(members.iter().map(|(name, json)| (&**name, *json)));
            let mut json = picker.as_ref().map_or_else(whole, |it| it.pick(&members).unwrap_or_else(|_| b"{}".into()));
            found
                .iter()
                .filter(|(_, link)| *link != "null")
                .for_each(|(name, link)| links::append(&mut json, name, link));
            let key = sort_key::of(&members, &self.sort_by).unwrap_or_default();
            (key, Item { bytes: ItemParts { sort_key: b"", json: &json, ..parts }.join().into(), ..group })
        };
        let mut items = Vec::from_iter(groups.into_iter().map(finish));
        items.sort_by(|a, b| a.0.cmp(&b.0));
        items.into_iter().map(|(_, item)| item).collect()
    }
}

fn members_in(json: &[u8]) -> Vec<Member<'_>> {
    str::from_utf8(json).ok().and_then(members_of).unwrap_or_default()
}

/// Leaves one item for each group of sorted items. The result does not depend on how they were merged before.
pub fn merge(items: &mut Vec<Item>) {
    items.dedup_by(|other, kept| {
        let (a, b) = (ItemParts::of(&kept.bytes), ItemParts::of(&other.bytes));
        if a.sort_key != b.sort_key {
            return false;
        } else if kept.bytes != other.bytes {
            // The least JSON is one spelling of each value, and a link where any row has it.
            let (own, others) = (members_in(a.json), members_in(b.json));
            let json = object_of(own.iter().zip(&others).map(|((name, own), (_, other))| (&**name, *own.min(other))));
            kept.bytes = ItemParts { json: &json, wrapped: a.wrapped.min(b.wrapped), ..a }.join().into();
        }
        kept.rows += other.rows;
        true
    });
}
