//! What one endpoint makes of a row: first its names, and then its bodies or items.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::json::{Member, Opaque};
use crate::mapping::endpoint::Endpoint;
use crate::mapping::fields::Picker;
use crate::mapping::lists::ItemParts;
use crate::mapping::naming::{Namer, RowError};
use crate::mapping::requirement::Matcher;
use crate::mapping::rules::Shaping;
use crate::mapping::{links, sort_key};

pub struct Shaper<'a> {
    shaping: &'a Shaping,
    pub endpoint: &'a Endpoint,
    pub namer: Namer<'a>,
    matchers: Vec<Matcher<'a>>,
    fields: Option<Picker>,
}

/// Where a row is in one endpoint.
#[derive(Default)]
pub struct Placement<'r> {
    /// They are sorted. With none, the row is not in the endpoint.
    pub names: Vec<String>,
    groups: Vec<Vec<Cow<'r, str>>>,
    /// The endpoint's `Where` leaves it out.
    pub is_filtered: bool,
}

/// A row, with what is public of it.
#[derive(Clone, Copy)]
pub struct Row<'r> {
    pub members: &'r [Member<'r>],
    pub public: &'r [u8],
    pub public_members: &'r [Member<'r>],
}

/// One body or item, which each of the row's names gets.
pub struct Body<'r> {
    sort_key: Vec<u8>,
    json: Cow<'r, [u8]>,
}

/// All that a row gives one endpoint.
#[derive(Default)]
pub struct Output<'r> {
    bodies: Vec<Body<'r>>,
    /// For each name, the JSON of the members that `Wrap` has.
    wrapped: BTreeMap<String, Vec<String>>,
}

impl Output<'_> {
    /// About how many bytes it takes under one name.
    pub fn size(&self) -> usize {
        let wrapped = self.wrapped.values().map(|it| it.iter().map(String::len).sum()).max().unwrap_or(0);
        self.bodies.iter().map(|it| it.sort_key.len() + it.json.len() + wrapped).sum()
    }

    pub fn count(&self) -> usize {
        self.bodies.len()
    }
}

impl<'a> Shaper<'a> {
    pub fn new(shaping: &'a Shaping, endpoint: &'a Endpoint) -> Self {
        let matchers = endpoint.requirements.iter().map(Matcher::new).collect();
        Self {
            shaping,
            endpoint,
            namer: Namer::new(shaping, endpoint),
            matchers,
            fields: Picker::new(&endpoint.fields),
        }
    }

    pub fn place<'r>(&self, row: &[Member<'r>]) -> Result<Placement<'r>, RowError> {
        for matcher in &self.matchers {
            if !matcher.is_met_by(row).map_err(RowError::Opaque)? {
                return Ok(Placement { is_filtered: true, ..Placement::default() });
            }
        }
        match self.endpoint.grouping().map(|it| it.groups_of(row)).transpose()? {
            Some(groups) if groups.is_empty() => Ok(Placement::default()),
            groups => {
                Ok(Placement { names: self.namer.names(row)?, groups: groups.unwrap_or_default(), is_filtered: false })
            }
        }
    }

    /// `all` has the row's placement in each endpoint, and `own` that in this one.
    pub fn shape<'r>(&self, row: Row<'r>, own: &Placement, all: &[Placement]) -> Result<Output<'r>, RowError> {
        if own.names.is_empty() {
            return Ok(Output::default());
        }
        let bodies = match self.endpoint.grouping() {
            Some(_) => own.groups.iter().filter_map(|values| self.group_item(values, all)).collect(),
            None => vec![self.row_body(row, all).map_err(RowError::Opaque)?],
        };
        let members = self.endpoint.wrap.as_ref().map(|it| &it.members).filter(|it| !it.is_empty());
        let wrapped = members.map(|members| self.namer.values_by_name(row.members, members)).transpose()?;
        Ok(Output { bodies, wrapped: wrapped.unwrap_or_default() })
    }

    fn row_body<'r>(&self, row: Row<'r>, all: &[Placement]) -> Result<Body<'r>, Opaque> {
        let Endpoint { list, links, .. } = self.endpoint;
        let mut json = self
            .fields
            .as_ref()
            .map(|it| it.pick(row.public_members))
            .transpose()?
            .map_or(row.public.into(), Cow::from);
        if !links.is_empty() && self.fields.is_none() {
            json = links::without_links(&json, links).into();
        }
        for link in links {
            self.shaping
                .link_of_row(link, &all[link.target].names)
                .inspect(|url| links::append(json.to_mut(), &link.name, url));
        }
        Ok(Body { sort_key: sort_key::of(row.members, list.as_ref().map_or(&[], |it| &it.sort_by))?, json })
    }

    /// A group links to the report that its own values name, if this row is in that.
    fn group_item(&self, values: &[Cow<str>], all: &[Placement]) -> Option<Body<'static>> {
        let (shaping, grouping) = (self.shaping, self.endpoint.grouping()?);
        let value_of = |member: &str| Some(&*values[grouping.keys.iter().position(|it| it.source.member == member)?]);
        let link_to = |target: usize| {
            let name =
                Namer::new(shaping, &shaping.endpoints[target]).name_from(|_, it| value_of(shaping.member_of(it)));
            name.filter(|name| all[target].names.binary_search(name).is_ok())
                .map_or("null".into(), |it| shaping.link_to(&it))
        };
        let links = Vec::from_iter(self.endpoint.links.iter().map(|link| (&*link.name, link_to(link.target))));
        let (sort_key, json) = grouping.item_of(values, &links);
        Some(Body { sort_key, json: json.into() })
    }

    /// Gives each name with each report or item that is stored under it.
    pub fn give(&self, own: &Placement, output: &Output, mut give: impl FnMut(&str, &[u8])) {
        for name in &own.names {
            let values = output.wrapped.get(name).map_or(&[][..], Vec::as_slice);
            for Body { sort_key, json } in &output.bodies {
                match (&self.endpoint.list, &self.endpoint.wrap) {
                    (None, Some(wrap)) => give(name, &wrap.around_row(json, values)),
                    _ if sort_key.is_empty() && values.is_empty() => give(name, json),
                    _ => give(name, &ItemParts { sort_key, json, wrapped: &ItemParts::array_of(values) }.join()),
                }
            }
        }
    }
}
