//! Takes out of a stored report the members that a setting has hidden since.

use crate::json::{items_of, members_of};
use crate::mapping::{Endpoint, Shaping, sources_of};

/// What lies deeper is not shown.
const MOST_LEVELS: usize = 64;

/// `rules` are those that the report `name` was made under.
pub fn without_private(json: &str, name: &str, shaping: &Shaping, in_force: &[&Shaping]) -> String {
    if in_force.iter().all(|later| shaping.members_hidden_by(later).is_empty()) {
        return json.to_owned();
    }
    let is_hidden_in = |endpoint: &Endpoint, path: &str| {
        let Some(path) = (if endpoint.name.has_page() { path.strip_prefix("items.") } else { Some(path) }) else {
            return false;
        };
        let public = sources_of(path, &endpoint.fields);
        let sources = Vec::from_iter(public.iter().flat_map(|it| sources_of(it, &shaping.selection.fields)));
        !sources.is_empty() && in_force.iter().any(|later| !sources.iter().any(|source| later.may_publish(source)))
    };
    let endpoints = Vec::from_iter(shaping.endpoints.iter().filter(|it| shaping.fits(&it.name, name)));
    redact(json, "", 0, &|path| endpoints.iter().any(|endpoint| is_hidden_in(endpoint, path)))
}

fn redact(json: &str, outer: &str, level: usize, is_private: &dyn Fn(&str) -> bool) -> String {
    match (json.as_bytes().first(), members_of(json)) {
        (Some(b'['), _) if level < MOST_LEVELS => {
            format!("[{}]", Vec::from_iter(items_of(json).map(|it| redact(it, outer, level + 1, is_private))).join(","))
        }
        (_, Some(members)) if level < MOST_LEVELS => {
            let public = members.into_iter().filter(|(name, _)| !is_private(&format!("{outer}{name}")));
            let written = public.map(|(name, json)| {
                format!(
                    "{}:{}",
                    serde_json::json!(name),
                    redact(json, &format!("{outer}{name}."), level + 1, is_private)
                )
            });
            format!("{{{}}}", Vec::from_iter(written).join(","))
        }
        (Some(b'[' | b'{'), _) => "null".into(),
        _ => json.into(),
    }
}
