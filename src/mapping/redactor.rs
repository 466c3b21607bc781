//! Takes members that have been hidden since out of one endpoint's stored bodies.

use std::collections::BTreeSet;

use super::endpoint::Endpoint;
use super::fields::{Field, Picker};
use super::links;
use super::lists::ItemParts;
use super::naming::read_row;
use super::rules::Shaping;
use super::selection::below;
use super::visibility::Visibility;
use super::wrap::Slot;
use crate::json::{Paths, is_within, items_of, overlap};

/// Where the members of the source are in an endpoint's bodies. With `None`, each is where the row has it.
pub struct BodyPaths(Option<Vec<Field>>);

impl BodyPaths {
    pub fn of(shaping: &Shaping, endpoint: &Endpoint) -> Self {
        let through = |own: &Field, public: &Field| Field {
            name: own.name.clone() + &below(&public.name, &own.source),
            source: public.source.clone() + &below(&own.source, &public.name),
        };
        Self(match (&endpoint.fields[..], &shaping.selection.fields[..]) {
            ([], []) => None,
            (fields, []) | ([], fields) => Some(fields.into()),
            (own, public) => {
                let overlapping = own.iter().flat_map(|own| {
                    public.iter().filter(|it| overlap(&own.source, &it.name)).map(move |it| through(own, it))
                });
                Some(overlapping.collect())
            }
        })
    }

    pub fn has_unrenamed(&self, member: &str) -> bool {
        self.0.as_ref().is_none_or(|fields| fields.iter().any(|it| !it.is_renamed() && is_within(member, &it.source)))
    }

    /// The paths in a body that have something of this member of the source.
    fn holding(&self, member: &str) -> Vec<String> {
        let Some(fields) = &self.0 else { return vec![member.to_owned()] };
        let path =
            |it: &Field| if it.is_renamed() { it.name.clone() + &below(member, &it.source) } else { member.to_owned() };
        fields.iter().filter(|it| overlap(member, &it.source)).map(path).collect()
    }

    /// Picks what is left of a body if only these members of the source stay. `None` if that is all of it.
    fn picker(&self, chosen: &[String]) -> Option<Picker> {
        let Some(fields) = &self.0 else { return Some(Picker::of_paths(chosen)) };
        let is_whole = |field: &Field| chosen.iter().any(|it| is_within(&field.source, it));
        let parts_of = |field: &Field| {
            Vec::from_iter(
                chosen
                    .iter()
                    .filter(|it| overlap(&field.source, it))
                    .map(|it| field.name.clone() + &below(it, &field.source)),
            )
        };
        (!fields.iter().all(is_whole)).then(|| Picker::of_paths(&Vec::from_iter(fields.iter().flat_map(parts_of))))
    }
}

pub struct Redactor<'a> {
    endpoint: &'a Endpoint,
    excluded: Paths,
    /// The member of the source that each of those paths stands for.
    sources: Vec<String>,
    pickers: Vec<Picker>,
    /// Whether each link, and each member of the wrap, shows what is hidden.
    hidden_links: Vec<bool>,
    hidden_in_wrap: Vec<bool>,
    has_hidden_groups: bool,
    /// The excluded members that those three have.
    excluded_besides: Vec<String>,
}

impl<'a> Redactor<'a> {
    /// `None` if the endpoint has nothing that one of `hidden` hides.
    pub fn new(shaping: &Shaping, endpoint: &'a Endpoint, hidden: &[Visibility]) -> Option<Self> {
        let (body, grouping) = (BodyPaths::of(shaping, endpoint), endpoint.grouping());
        let of_rows = || hidden.iter().filter(|_| grouping.is_none());
        let excluded = of_rows()
            .flat_map(|it| &it.exclude)
            .flat_map(|it| body.holding(it).into_iter().map(move |path| (path, it.clone())));
        let (paths, sources): (Vec<_>, Vec<_>) = excluded.unzip();
        let pickers = Vec::from_iter(of_rows().filter_map(|it| body.picker(it.chosen.as_ref()?)));
        let (besides, is_hidden) =
            (shaping.shown_besides(endpoint), |member: &String| hidden.iter().any(|it| !it.may_publish_whole(member)));
        let is_shown_besides = |member: &&String| besides.iter().any(|it| is_within(it, member));
        (paths.len() + pickers.len() > 0 || besides.iter().any(is_hidden)).then(|| Self {
            endpoint,
            excluded: Paths::new(paths.iter().map(String::as_str)),
            sources,
            pickers,
            hidden_links: endpoint
                .links
                .iter()
                .map(|it| shaping.name_members(&shaping.endpoints[it.target]).iter().any(is_hidden))
                .collect(),
            hidden_in_wrap: shaping.wrapped_members(endpoint).iter().map(is_hidden).collect(),
            has_hidden_groups: grouping.is_some_and(|it| it.keys.iter().any(|key| is_hidden(&key.source.member))),
            excluded_besides: hidden.iter().flat_map(|it| &it.exclude).filter(is_shown_besides).cloned().collect(),
        })
    }

    /// What is left of a stored report or item. `None` for a group of a hidden member. Adds the excluded members that it had to `found`.
    pub fn redact(&self, stored: &[u8], found: &mut BTreeSet<String>) -> Option<Vec<u8>> {
        found.extend(Vec::from_iter(self.excluded_besides.iter().filter(|it| !found.contains(*it)).cloned()));
        if self.has_hidden_groups {
            return None;
        }
        let row = self.endpoint.row_in(stored);
        let json = if self.endpoint.grouping().is_some() { row.into() } else { self.redact_with_links(row, found) };
        let parts = ItemParts::of(stored);
        let value = |(at, is_hidden): (usize, &bool)| {
            let json = match (&self.endpoint.list, &self.endpoint.wrap) {
                (None, Some(wrap)) => wrap.value_in(stored, Slot::Member(at)).and_then(|it| str::from_utf8(it).ok()),
                _ => items_of(str::from_utf8(parts.wrapped).unwrap_or_default()).nth(at),
            };
            json.filter(|_| !is_hidden).unwrap_or("null").to_owned()
        };
        let values = Vec::from_iter(self.hidden_in_wrap.iter().enumerate().map(value));
        Some(match (&self.endpoint.list, &self.endpoint.wrap) {
            (Some(_), _) => ItemParts { json: &json, wrapped: &ItemParts::array_of(&values), ..parts }.join(),
            (None, Some(wrap)) => wrap.around_row(&json, &values),
            (None, None) => json,
        })
    }

    fn redact_with_links(&self, body: &[u8], found: &mut BTreeSet<String>) -> Vec<u8> {
        let own = &self.endpoint.links;
        if own.is_empty() {
            return self.redact_row(body, found);
        }
        let mut rest = self.redact_row(&links::without_links(body, own), found);
        for (name, json) in read_row(body).ok().flatten().unwrap_or_default() {
            if own.iter().zip(&self.hidden_links).any(|(link, is_hidden)| link.name == name && !is_hidden) {
                links::append(&mut rest, &name, json);
            }
        }
        rest
    }

    /// A body that cannot be looked into is left with no member.
    fn redact_row(&self, body: &[u8], found: &mut BTreeSet<String>) -> Vec<u8> {
        let Ok(Some(row)) = read_row(body) else { return b"{}".into() };
        if !self.sources.iter().all(|it| found.contains(it)) {
            self.excluded.each_match(&row, 0, &mut |path| _ = found.insert(self.sources[path].clone()));
        }
        let rest = self.excluded.remove(&row).ok().map(|rest| rest.unwrap_or_else(|| body.into()));
        let pick = |json: Option<Vec<u8>>, picker: &Picker| picker.pick(&read_row(&json?).ok()??).ok();
        self.pickers.iter().fold(rest, pick).unwrap_or_else(|| b"{}".into())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::mapping::endpoint::Endpoint;
    use crate::mapping::mapper::Mapper;
    use crate::mapping::rules::Rules;
    use crate::mapping::withdrawn::NONE_WITHDRAWN;
    use crate::settings::Output;

    const ROW: &str =
        r#"{"id":1,"email":"e","stock":{"count":3,"supplier":"s"},"variants":[{"sku":"a","cost":1}],"a.b":2}"#;

    fn bodies(rules: &Rules) -> Vec<Vec<u8>> {
        let mut bodies = Vec::new();
        assert!(
            Mapper::new(rules, &NONE_WITHDRAWN, None)
                .map(ROW.as_bytes(), |_, _, body| bodies.push(body.to_vec()))
                .is_ok()
        );
        bodies
    }

    #[test]
    fn a_redacted_body_is_what_reading_the_row_again_would_give() {
        let endpoints = r#"[{"Name":"{id}"},{"Name":"l","List":true,"Fields":["key=id","s=stock","contact"]}]"#;
        let renaming =
            [("Endpoints", endpoints), ("KeyField", "id"), ("Fields", "id,contact=email,stock,costs=variants.cost")];
        let plain = [("KeyField", "id")];
        for (before, change) in [
            (&plain[..], ("Exclude", "EMAIL,stock.supplier,variants.cost,a")),
            (&plain, ("Fields", "id,stock.count,variants.sku,a.b")),
            (&renaming, ("Exclude", "email")),
            (&renaming, ("Exclude", "stock.supplier,variants")),
        ] {
            let [old, new] = [before, &[before, &[change]].concat()].map(|settings| Output::of(settings).rules);
            let redact = |(endpoint, body): (&Endpoint, Vec<u8>)| match Redactor::new(
                &old.shaping,
                endpoint,
                &[new.shaping.visibility()],
            ) {
                Some(redactor) => redactor.redact_row(&body, &mut BTreeSet::new()),
                None => body,
            };
            let redacted = Vec::from_iter(old.shaping.endpoints.iter().zip(bodies(&old)).map(redact));
            assert_eq!(
                redacted.concat().escape_ascii().to_string(),
                bodies(&new).concat().escape_ascii().to_string(),
                "{change:?}"
            );
        }
    }
}
