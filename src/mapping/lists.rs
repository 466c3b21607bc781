//! Gathers items by their list, and keeps each list within its `Limit`.

use std::collections::BTreeMap;

use super::endpoint::List;
use super::groups;
use super::rules::Shaping;

/// Fewer items are not worth a sort before the end.
const FEWEST_TO_MERGE: usize = 64;

/// One row in one list.
pub struct Item {
    /// Where its row is in the segment. Only conversion knows.
    pub line: u32,
    /// Only the item of a group may stand for more than one row.
    pub rows: u32,
    pub bytes: Box<[u8]>,
}

/// What an item's bytes hold, in this order. So items sort by their key, and then by their JSON.
#[derive(Clone, Copy)]
pub struct ItemParts<'a> {
    /// If there is one, a line feed follows it.
    pub sort_key: &'a [u8],
    pub json: &'a [u8],
    /// The array of the values that `Wrap` would take from this row. If there is one, a zero byte comes before it.
    pub wrapped: &'a [u8],
}

impl<'a> ItemParts<'a> {
    /// A row is one line of JSON, so it has neither of the two separators.
    pub fn of(item: &'a [u8]) -> Self {
        let (sort_key, rest) =
            memchr::memrchr(b'\n', item).map_or((&[][..], item), |at| (&item[..at], &item[at + 1..]));
        let (json, wrapped) = memchr::memrchr(0, rest).map_or((rest, &[][..]), |at| (&rest[..at], &rest[at + 1..]));
        Self { sort_key, json, wrapped }
    }

    /// What `wrapped` is for these values.
    pub fn array_of(values: &[String]) -> Vec<u8> {
        if values.is_empty() { Vec::new() } else { format!("[{}]", values.join(",")).into() }
    }

    pub fn join(self) -> Vec<u8> {
        let separator = |part: &[u8], byte: &'static [u8]| if part.is_empty() { &[] } else { byte };
        [self.sort_key, separator(self.sort_key, b"\n"), self.json, separator(self.wrapped, b"\0"), self.wrapped]
            .concat()
    }
}

impl Item {
    pub fn new(line: u32, bytes: impl Into<Box<[u8]>>) -> Self {
        Self { line, rows: 1, bytes: bytes.into() }
    }

    pub fn json(&self) -> &[u8] {
        ItemParts::of(&self.bytes).json
    }
}

impl List {
    /// Whether the order of its items is by their bytes, and not that of the rows.
    pub fn is_sorted(&self) -> bool {
        !self.sort_by.is_empty() || self.grouping.is_some()
    }
}

/// Some lists of one endpoint.
pub struct Lists {
    order: Order,
    by_name: BTreeMap<String, Vec<Item>>,
}

#[derive(Clone, Copy)]
struct Order {
    is_sorted: bool,
    merges_groups: bool,
    limit: Option<usize>,
}

impl Lists {
    pub fn new(list: &List) -> Self {
        // A limit counts groups, and only once they are whole.
        let (merges_groups, limit) = (list.grouping.is_some(), list.limit.filter(|_| list.grouping.is_none()));
        Self { order: Order { is_sorted: list.is_sorted(), merges_groups, limit }, by_name: BTreeMap::new() }
    }

    /// For items that are stored, and may be withdrawn one by one. `None` if the endpoint is no list.
    pub fn of_segment(shaping: &Shaping, endpoint: usize) -> Option<Self> {
        let mut lists = Self::new(shaping.endpoints[endpoint].list.as_ref()?);
        lists.order.merges_groups = false;
        // A list that rows link to must outlast the withdrawal of its first items.
        lists.order.limit.take_if(|_| shaping.is_linked_to(endpoint));
        Some(lists)
    }

    /// Items must be added in the order of their rows. With no items, the list exists all the same.
    pub fn add(&mut self, name: &str, new_items: impl IntoIterator<Item = Item>) {
        let items = match self.by_name.get_mut(name) {
            Some(items) => items,
            None => self.by_name.entry(name.to_owned()).or_insert(Vec::with_capacity(1)),
        };
        for item in new_items {
            items.push(item);
            // Waiting until there are twice as many shares the cost of a sort among them.
            if self.order.limit.is_some_and(|limit| items.len() / 2 >= limit) {
                self.order.settle(items);
            } else if self.order.merges_groups && items.len() == items.capacity().max(FEWEST_TO_MERGE) {
                self.order.settle(items);
                items.reserve(items.len());
            }
        }
    }

    /// Each list by its name, sorted and within its limit. Doing that to any runs of rows first gives the same.
    pub fn take(&mut self) -> impl Iterator<Item = (String, Vec<Item>)> + use<> {
        let order = self.order;
        std::mem::take(&mut self.by_name).into_iter().map(move |(name, mut items)| {
            order.settle(&mut items);
            (name, items)
        })
    }
}

impl Order {
    fn settle(self, items: &mut Vec<Item>) {
        if self.is_sorted {
            items.sort_by(|a, b| a.bytes.cmp(&b.bytes));
        }
        if self.merges_groups {
            groups::merge(items);
        }
        items.truncate(self.limit.unwrap_or(usize::MAX));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mapping::{Grouping, SortMember};

    fn item(key: u8) -> Item {
        Item::new(0, ItemParts { sort_key: &[key], json: key.to_string().as_bytes(), wrapped: b"" }.join())
    }

    #[test]
    fn a_list_with_a_limit_never_holds_twice_that() {
        let sort_by = vec![SortMember { member: "n".into(), filters: Vec::new(), is_descending: false }];
        let mut lists = Lists::new(&List { sort_by, limit: Some(3), ..List::default() });
        for n in (0..=u8::MAX).rev() {
            lists.add("a", [item(n)]);
            assert!(lists.by_name["a"].len() < 6);
        }
        assert_eq!(Vec::from_iter(lists.take().next().unwrap().1.iter().map(Item::json)), [b"0", b"1", b"2"]);
    }

    #[test]
    fn a_group_holds_its_count_and_not_its_rows() {
        let grouping = Some(Grouping { keys: Vec::new(), fields: Vec::new(), sort_by: Vec::new() });
        let mut lists = Lists::new(&List { grouping, ..List::default() });
        lists.add("a", (0..=u8::MAX).cycle().take(25_600).map(|n| item(n % 2)));
        assert!(lists.by_name["a"].capacity() <= 2 * FEWEST_TO_MERGE);
        assert_eq!(Vec::from_iter(lists.take().next().unwrap().1.iter().map(|it| it.rows)), [12_800; 2]);
    }
}
