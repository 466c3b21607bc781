//! Makes the reports of a list from its items.

use std::sync::LazyLock;

use super::endpoint::Endpoint;
use super::lists::{Item, ItemParts};
use super::rules::Shaping;
use super::template::PAGE_MARK;
use super::wrap::{Slot, Wrap};
use crate::json::items_of;

pub struct Pager<'a> {
    pub shaping: &'a Shaping,
    pub endpoint: &'a Endpoint,
}

/// Some whole pages of a list.
pub struct Stretch<'a> {
    pub items: &'a [Item],
    /// How many items of the list come before these, and how many it has in all.
    pub start: usize,
    pub total: usize,
    /// The list's first item, from which `Wrap` takes the members of the name.
    pub first: Option<&'a Item>,
}

impl Pager<'_> {
    /// Gives the name, the body and the number of items of each report of a whole list.
    pub fn each_report(&self, name: &str, mut items: Vec<Item>, visit: impl FnMut(&str, &[u8], usize)) {
        if let Some(grouping) = self.endpoint.grouping() {
            items = grouping.finish(self.endpoint, items);
        }
        items.truncate(self.endpoint.list.as_ref().and_then(|it| it.limit).unwrap_or(usize::MAX));
        self.each_page(name, Stretch { items: &items, start: 0, total: items.len(), first: items.first() }, visit);
    }

    /// An empty list has one page, and a list with no `PageSize` too.
    pub fn each_page(&self, name: &str, stretch: Stretch, mut visit: impl FnMut(&str, &[u8], usize)) {
        let Stretch { items, start, total, first } = stretch;
        let page_size = self.endpoint.list.as_ref().and_then(|it| it.page_size);
        let size = page_size.unwrap_or(usize::MAX);
        let (pages, name_of) = (total.div_ceil(size).max(1), |page: usize| name.replace(PAGE_MARK, &page.to_string()));
        let link = |page: usize| {
            if (1..=pages).contains(&page) { self.shaping.link_to(&name_of(page)) } else { "null".into() }
        };
        let wrapped = first.and_then(|it| str::from_utf8(ItemParts::of(&it.bytes).wrapped).ok()).unwrap_or_default();
        for (page, items) in (start / size + 1..).zip(items.chunks(size).chain((total == 0).then_some(&[][..]))) {
            let write = |slot: Slot, body: &mut Vec<u8>| match slot {
                Slot::Items | Slot::Row => write_array(items, body),
                Slot::Total => body.extend(total.to_string().bytes()),
                Slot::Page => body.extend(page.to_string().bytes()),
                Slot::Pages => body.extend(pages.to_string().bytes()),
                Slot::Next => body.extend(link(page + 1).bytes()),
                Slot::Previous => body.extend(link(page - 1).bytes()),
                Slot::Member(at) => body.extend(items_of(wrapped).nth(at).unwrap_or("null").bytes()),
            };
            visit(&name_of(page), &self.endpoint.wrap_of_list().fill(write), items.len());
        }
    }
}

impl Endpoint {
    /// Its own, or else the usual one of a page or of a list.
    pub(super) fn wrap_of_list(&self) -> &Wrap {
        static USUAL: LazyLock<[Wrap; 2]> = LazyLock::new(|| {
            let page = r##"{"page":"#page","pages":"#pages","total":"#total","items":"#items"}"##;
            [r##""#items""##, page].map(|json| Wrap::parse(json).expect("these have only known words"))
        });
        self.wrap.as_ref().unwrap_or_else(|| &USUAL[usize::from(self.name.has_page())])
    }
}

fn write_array(items: &[Item], body: &mut Vec<u8>) {
    body.push(b'[');
    for (at, item) in items.iter().enumerate() {
        body.extend((at > 0).then_some(b','));
        body.extend_from_slice(item.json());
    }
    body.push(b']');
}
