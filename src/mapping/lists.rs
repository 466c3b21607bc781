//! Gathers items by their list, keeps each list within its `Limit`, and makes its reports.
//!
//! An item is a row's JSON. In a sorted list its sort key and a line feed come first.

use std::collections::BTreeMap;

use super::endpoint::{Endpoint, List};
use super::template::PAGE_MARK;

pub struct Item {
    /// Where its row is in the segment. Only conversion knows.
    pub line: u32,
    pub bytes: Box<[u8]>,
}

pub fn item_of(sort_key: &[u8], json: &[u8]) -> Vec<u8> {
    if sort_key.is_empty() { json.into() } else { [sort_key, b"\n", json].concat() }
}

/// An item's sort key with its line feed, and its JSON. A row is one line, so the last line feed is the one after the key.
pub fn split_item(item: &[u8]) -> (&[u8], &[u8]) {
    item.split_at(memchr::memrchr(b'\n', item).map_or(0, |at| at + 1))
}

impl Item {
    pub fn json(&self) -> &[u8] {
        split_item(&self.bytes).1
    }
}

/// The lists of one endpoint.
pub struct Lists<'a> {
    list: &'a List,
    by_name: BTreeMap<String, Vec<Item>>,
}

impl<'a> Lists<'a> {
    /// `None` if the endpoint is no list.
    pub fn new(endpoint: &'a Endpoint) -> Option<Self> {
        Some(Self { list: endpoint.list.as_ref()?, by_name: BTreeMap::new() })
    }

    /// Items must be added in the order of their rows. With no items, the list exists all the same.
    pub fn add(&mut self, name: &str, new_items: impl IntoIterator<Item = Item>) {
        let items = match self.by_name.get_mut(name) {
            Some(items) => items,
            None => self.by_name.entry(name.to_owned()).or_insert(Vec::with_capacity(1)),
        };
        for item in new_items {
            items.push(item);
            // Waiting for twice the limit shares the cost of a sort among that many items.
            if self.list.limit.is_some_and(|limit| items.len() / 2 >= limit) {
                settle(self.list, items);
            }
        }
    }

    /// Each list by its name, sorted and within its limit. Doing that to any runs of rows first gives the same.
    pub fn take(&mut self) -> impl Iterator<Item = (String, Vec<Item>)> + use<'a> {
        let list = self.list;
        std::mem::take(&mut self.by_name).into_iter().map(move |(name, mut items)| {
            settle(list, &mut items);
            (name, items)
        })
    }

    /// Gives each report's name, its body and the number of its items.
    pub fn each_report(&mut self, mut visit: impl FnMut(&str, &[u8], usize)) {
        for (name, items) in self.take() {
            let size = self.list.page_size.unwrap_or(usize::MAX);
            let (pages, total) = (items.len().div_ceil(size).max(1), items.len());
            for page in 1..=pages {
                let rest = &items[(page - 1) * size..];
                let rows = Vec::from_iter(rest.iter().take(size).map(Item::json));
                let (start, end) = match self.list.page_size {
                    Some(_) => (format!(r#"{{"page":{page},"pages":{pages},"total":{total},"items":["#), "]}"),
                    None => ("[".into(), "]"),
                };
                let body = [start.as_bytes(), &rows.join(&b','), end.as_bytes()].concat();
                visit(&name.replace(PAGE_MARK, &page.to_string()), &body, rows.len());
            }
        }
    }
}

fn settle(list: &List, items: &mut Vec<Item>) {
    if !list.sort_by.is_empty() {
        items.sort_by(|a, b| a.bytes.cmp(&b.bytes));
    }
    items.truncate(list.limit.unwrap_or(usize::MAX));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mapping::endpoint::SortMember;
    use crate::mapping::template::NameTemplate;

    #[test]
    fn a_list_with_a_limit_never_holds_twice_that() {
        let sort_by = vec![SortMember { member: "n".into(), is_descending: false }];
        let list = Some(List { sort_by, limit: Some(3), page_size: Some(2), is_group: false });
        let endpoint = Endpoint { list, ..Endpoint::of(NameTemplate::original()) };
        let (mut lists, mut reports) = (Lists::new(&endpoint).unwrap(), Vec::new());
        for n in (0..=u8::MAX).rev() {
            lists.add(PAGE_MARK, [Item { line: 0, bytes: item_of(&[n], n.to_string().as_bytes()).into() }]);
            assert!(lists.by_name[PAGE_MARK].len() < 6);
        }
        lists.each_report(|name, body, _| reports.push(format!("{name} {}", body.escape_ascii()).replace('\\', "")));
        assert_eq!(
            reports,
            [r#"1 {"page":1,"pages":2,"total":3,"items":[0,1]}"#, r#"2 {"page":2,"pages":2,"total":3,"items":[2]}"#]
        );
    }
}
