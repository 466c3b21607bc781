//! Takes members that have been hidden since out of one endpoint's stored bodies.

use std::collections::BTreeSet;

use super::endpoint::Endpoint;
use super::fields::{Field, Picker};
use super::naming::read_row;
use super::rules::Shaping;
use super::visibility::Visibility;
use crate::json::{Paths, is_within, overlap};

/// Where the members of the source are in an endpoint's bodies. With `None`, each is where the row has it.
pub struct BodyPaths(Option<Vec<Field>>);

/// The rest of `path` below `outer`, with its dot.
fn below(path: &str, outer: &str) -> String {
    path.split('.').skip(outer.split('.').count()).map(|segment| format!(".{segment}")).collect()
}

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

pub struct Redactor {
    excluded: Paths,
    /// The member of the source that each of those paths stands for.
    sources: Vec<String>,
    pickers: Vec<Picker>,
}

impl Redactor {
    /// `None` if the endpoint has nothing that one of `hidden` hides.
    pub fn new(shaping: &Shaping, endpoint: &Endpoint, hidden: &[Visibility]) -> Option<Self> {
        let body = BodyPaths::of(shaping, endpoint);
        let excluded = hidden
            .iter()
            .flat_map(|it| &it.exclude)
            .flat_map(|it| body.holding(it).into_iter().map(move |path| (path, it.clone())));
        let (paths, sources): (Vec<_>, Vec<_>) = excluded.unzip();
        let pickers = Vec::from_iter(hidden.iter().filter_map(|it| body.picker(it.chosen.as_ref()?)));
        (paths.len() + pickers.len() > 0).then(|| Self {
            excluded: Paths::new(paths.iter().map(String::as_str)),
            sources,
            pickers,
        })
    }

    /// Adds the excluded members that the body had to `found`. A body that cannot be looked into is left with no member.
    pub fn redact(&self, body: &[u8], found: &mut BTreeSet<String>) -> Vec<u8> {
        let members = |json| read_row(json).ok().flatten();
        let Some(row) = members(body) else { return b"{}".into() };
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
                Some(redactor) => redactor.redact(&body, &mut BTreeSet::new()),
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
