//! `Links`: members that lead from a body to the reports that its row is in.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use super::rules::Shaping;
use super::template::PAGE_MARK;
use crate::json::{members_of, object_of, write_name};

pub const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub name: String,
    /// The number of the endpoint that it leads to.
    pub target: usize,
}

impl Shaping {
    /// The JSON of the link to a report, or to the first page of a list.
    pub fn link_to(&self, name: &str) -> String {
        let (base, name) = (self.base_url.as_deref().unwrap_or("/"), name.replace(PAGE_MARK, "1"));
        // Neither has anything that JSON would escape.
        format!("\"{base}{}\"", utf8_percent_encode(&name, ESCAPED))
    }

    /// The JSON of a row's link, from the names that it gives the target. Under `each` that is an array.
    pub fn link_of_row(&self, link: &Link, names: &[String]) -> Option<String> {
        let first = names.first()?;
        Some(match self.has_several_names(link) {
            true => format!("[{}]", Vec::from_iter(names.iter().map(|name| self.link_to(name))).join(",")),
            false => self.link_to(first),
        })
    }

    pub fn has_several_names(&self, link: &Link) -> bool {
        self.endpoints[link.target].name.placeholders.iter().any(|(it, _)| it.has_each())
    }

    pub fn is_linked_to(&self, endpoint: usize) -> bool {
        self.endpoints.iter().flat_map(|it| &it.links).any(|link| link.target == endpoint)
    }
}

/// The body without any member of a link's name.
pub fn without_links(body: &[u8], links: &[Link]) -> Vec<u8> {
    let members = str::from_utf8(body).ok().and_then(members_of).unwrap_or_default();
    object_of(
        members.iter().map(|(name, json)| (&**name, *json)).filter(|(name, _)| links.iter().all(|it| it.name != *name)),
    )
}

/// Adds a member at the end of an object that ends with its brace.
pub fn append(object: &mut Vec<u8>, name: &str, json: &str) {
    object.pop();
    write_name(object, name);
    object.extend(json.bytes().chain([b'}']));
}
