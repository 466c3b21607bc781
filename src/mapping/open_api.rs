//! `OpenApi`: an OpenAPI 3.1 document for the endpoints, with schemas from the profile. It holds no value of any row.
//!
//! No member is required and none is forbidden, so that a client that was generated from it survives tomorrow's data.

use std::collections::{BTreeMap, HashSet};

use percent_encoding::utf8_percent_encode;
use serde_json::{Map, Value, json};

use super::endpoint::Endpoint;
use super::fields::Field;
use super::filter::Filter;
use super::groups::{COUNT, GroupKey, Grouping};
use super::links::ESCAPED;
use super::profile::{ANY_KEY, Profile, Shape};
use super::rules::Shaping;
use super::template::PAGE;
use super::wrap::Slot;
use crate::json::{JsonTypes, items_of, members_of};

/// Tells a document of the job's from someone else's file, even if the work area is lost.
pub const START: &str = r#"{"openapi":"3.1.0","x-generator":"report-fanout","#;

/// `profile` is as the rows gave it.
pub fn document(name: &str, shaping: &Shaping, profile: Profile) -> String {
    let (profile, mut operations) = (&with_data_as_maps(profile, shaping), HashSet::new());
    // Paths that differ only in their parameters' names are one path to OpenAPI.
    let mut by_form = BTreeMap::<Vec<&str>, Vec<&Endpoint>>::new();
    for endpoint in &shaping.endpoints {
        let texts = endpoint.name.placeholders.iter().map(|(_, text)| text.as_str());
        by_form.entry([endpoint.name.prefix()].into_iter().chain(texts).collect()).or_default().push(endpoint);
    }
    let relative = Some("../".repeat(name.matches('/').count())).filter(|it| !it.is_empty()).unwrap_or("./".into());
    let server = shaping.base_url.as_ref().unwrap_or(&relative);
    let mut rest = json!({
        "info": { "title": "Static JSON API", "version": "1" },
        "servers": [{ "url": if server == "/" { server } else { server.trim_end_matches('/') } }],
        "paths": Map::from_iter(by_form.values().map(|endpoints| path_item(endpoints, shaping, profile, &mut operations))),
    });
    rest.sort_all_objects();
    format!("{START}{}", &rest.to_string()[1..])
}

/// The keys of a map are data, so an object counts as one if `keys` is used on it, or if its keys vary from row to row.
fn with_data_as_maps(profile: Profile, shaping: &Shaping) -> Profile {
    let in_names = shaping.endpoints.iter().flat_map(|it| &it.name.placeholders).map(|(it, _)| it);
    let in_groups =
        shaping.endpoints.iter().filter_map(Endpoint::grouping).flat_map(|it| &it.keys).map(|it| &it.source);
    let with_keys = in_names.chain(in_groups).filter(|it| it.filters.contains(&Filter::Keys));
    let mut maps =
        HashSet::<String>::from_iter(with_keys.map(|it| shaping.selection.public_path(&it.member).to_lowercase()));
    maps.extend(
        profile
            .members()
            .into_iter()
            .filter(|(_, it)| it.shape.has_varying_keys())
            .map(|(path, _)| path.to_lowercase()),
    );
    profile.with_maps(&|path| maps.contains(&path.to_lowercase()))
}

/// `getKindsKindPage` for `/kinds/{kind}/{page}.json`.
fn operation_id(path: &str, taken: &mut HashSet<String>) -> String {
    let path = percent_encoding::percent_decode_str(path.strip_suffix(".json").unwrap_or(path)).decode_utf8_lossy();
    let words = path.split(|c: char| !c.is_ascii_alphanumeric()).filter_map(|word| word.split_at_checked(1));
    let mut id = words.fold(String::from("get"), |id, (first, rest)| id + &first.to_ascii_uppercase() + rest);
    while !taken.insert(id.clone()) {
        id.push('_');
    }
    id
}

fn path_item(
    endpoints: &[&Endpoint],
    shaping: &Shaping,
    profile: &Profile,
    operations: &mut HashSet<String>,
) -> (String, Value) {
    let template = &endpoints[0].name;
    let (mut path, mut parameters) =
        (format!("/{}", utf8_percent_encode(template.prefix(), ESCAPED)), Vec::<Value>::new());
    for (placeholder, text) in &template.placeholders {
        let is_page = placeholder.member == PAGE;
        let member = if is_page { "page" } else { shaping.member_of(placeholder) };
        let mut name = member.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        while parameters.iter().any(|it| it["name"] == name) {
            name.push('_');
        }
        path += &format!("{{{name}}}{}", utf8_percent_encode(text, ESCAPED));
        let schema = if is_page { json!({ "type": "integer", "minimum": 1 }) } else { json!({ "type": "string" }) };
        let slashes = if placeholder.filters.contains(&Filter::Path) {
            " It may hold slashes, which a client sends as %2F; the server must decode them."
        } else {
            ""
        };
        let description = format!("The {member}, as in the template {}.{slashes}", template.as_str());
        parameters.push(
            json!({ "name": name, "in": "path", "required": true, "description": description, "schema": schema }),
        );
    }
    let schema = match &Vec::from_iter(endpoints.iter().map(|endpoint| report_schema(shaping, endpoint, profile)))[..] {
        [one] => one.clone(),
        several => json!({ "anyOf": several }),
    };
    let found = json!({ "description": "The report.", "content": { "application/json": { "schema": schema } } });
    let responses = json!({ "200": found, "404": { "description": "There is no such report." } });
    let id = operation_id(&path, operations);
    (path, json!({ "get": { "operationId": id, "parameters": parameters, "responses": responses } }))
}

fn report_schema(shaping: &Shaping, endpoint: &Endpoint, profile: &Profile) -> Value {
    let url = json!({ "type": "string", "format": "uri-reference" });
    let mut members = match endpoint.grouping() {
        Some(grouping) => group_properties(shaping, grouping, profile),
        None => properties(&profile.row, &endpoint.fields),
    };
    for link in &endpoint.links {
        let is_array = shaping.has_several_names(link) && endpoint.grouping().is_none();
        members
            .insert(link.name.clone(), if is_array { json!({ "type": "array", "items": url }) } else { url.clone() });
    }
    let row = json!({ "type": "object", "properties": members });
    let Some(wrap) = endpoint.list.as_ref().map(|_| endpoint.wrap_of_list()).or(endpoint.wrap.as_ref()) else {
        return row;
    };
    let of_slot = |slot: Slot| match slot {
        Slot::Row => row.clone(),
        Slot::Items => json!({ "type": "array", "items": row }),
        Slot::Total | Slot::Page | Slot::Pages => json!({ "type": "integer" }),
        Slot::Next | Slot::Previous => json!({ "type": ["null", "string"], "format": "uri-reference" }),
        Slot::Member(at) => {
            let placeholder =
                endpoint.name.placeholders.iter().map(|(it, _)| it).find(|it| it.member == wrap.members[at]);
            placeholder.map_or(json!({}), |it| value_schema(shaping, shaping.member_of(it), &it.filters, profile))
        }
    };
    wrap_schema(wrap.json(), &|json| wrap.slot_of(json).map(of_slot))
}

/// `of_slot` gives the schema of a value that stands for something.
fn wrap_schema(json: &str, of_slot: &dyn Fn(&str) -> Option<Value>) -> Value {
    if let Some(members) = members_of(json) {
        let properties =
            Map::from_iter(members.iter().map(|(name, json)| (name.to_string(), wrap_schema(json, of_slot))));
        json!({ "type": "object", "required": Vec::from_iter(properties.keys()), "properties": properties })
    } else if items_of(json).next().is_some() {
        json!({ "type": "array", "prefixItems": Vec::from_iter(items_of(json).map(|json| wrap_schema(json, of_slot))) })
    } else {
        of_slot(json).unwrap_or_else(|| json!({ "type": JsonTypes::of(json).names().first() }))
    }
}

fn group_properties(shaping: &Shaping, grouping: &Grouping, profile: &Profile) -> Map<String, Value> {
    let of_key = |GroupKey { name, source }: &GroupKey| match &source.filters[..] {
        [] | [Filter::Each] => (name.clone(), value_schema(shaping, &source.member, &source.filters, profile)),
        _ => (name.clone(), json!({ "type": "string" })),
    };
    let all = Map::from_iter(grouping.keys.iter().map(of_key).chain([(COUNT.into(), json!({ "type": "integer" }))]));
    let chosen = |field: &Field| {
        Some((field.name.clone(), all.iter().find(|(it, _)| it.eq_ignore_ascii_case(&field.source))?.1.clone()))
    };
    if grouping.fields.is_empty() { all } else { grouping.fields.iter().filter_map(chosen).collect() }
}

/// The schema of one value of a member, as `each` leaves it.
fn value_schema(shaping: &Shaping, member: &str, filters: &[Filter], profile: &Profile) -> Value {
    match shapes_at(&profile.row, &shaping.selection.public_path(member))[..] {
        _ if filters.iter().any(Filter::gives_an_array) => json!({ "type": "string" }),
        [shape] => {
            let mut types = shape.types;
            types |= shape.item_types;
            match &types.but_null().without(JsonTypes::ARRAY).without(JsonTypes::OBJECT).names()[..] {
                [] => json!({}),
                [one] => json!({ "type": one }),
                several => json!({ "type": several }),
            }
        }
        _ => json!({}),
    }
}

/// The schemas of these `fields`, or with none of all members.
fn properties(parent: &Shape, fields: &[Field]) -> Map<String, Value> {
    if fields.is_empty() {
        return parent.members.iter().map(|(name, shape)| (name.clone(), schema(shape, &[]))).collect();
    }
    let mut properties = Map::new();
    for field in fields {
        if let [shape] = shapes_at(parent, &field.source)[..] {
            let is_flat = field.is_renamed() || named(parent, &field.source).next().is_some();
            properties.extend(is_flat.then(|| (field.name.clone(), schema(shape, &[]))));
        }
    }
    let nested = fields.iter().filter(|it| !it.is_renamed()).filter_map(|it| it.source.split_once('.'));
    for (outer, _) in nested.clone().filter(|(outer, _)| fields.iter().all(|it| it.name != *outer)) {
        let inner = nested
            .clone()
            .filter(|(it, _)| *it == outer)
            .map(|(_, rest)| Field { name: rest.into(), source: rest.into() });
        if let [shape] = Vec::from_iter(named(parent, outer))[..] {
            properties.insert(outer.into(), schema(shape, &Vec::from_iter(inner)));
        }
    }
    properties
}

fn named<'a>(parent: &'a Shape, wanted: &str) -> impl Iterator<Item = &'a Shape> {
    parent.members.iter().filter(move |(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, shape)| shape)
}

/// All that a path may lead to. Unless that is just one, the value may be anything.
fn shapes_at<'a>(parent: &'a Shape, path: &str) -> Vec<&'a Shape> {
    let mut shapes = Vec::from_iter(named(parent, path));
    if let Some((outer, rest)) = path.split_once('.') {
        for shape in named(parent, outer) {
            // A path through an array gives an array of the values, which no one shape describes.
            let is_plain = !shape.types.meets(JsonTypes::ARRAY) && !shape.hides_members();
            shapes.extend(if is_plain { shapes_at(shape, rest) } else { vec![shape, shape] });
        }
    }
    shapes
}

fn schema(shape: &Shape, fields: &[Field]) -> Value {
    let of_types = |types: JsonTypes| {
        let mut schema = match &types.names()[..] {
            [] => json!({}),
            [one] => json!({ "type": one }),
            several => json!({ "type": several }),
        };
        if types.meets(JsonTypes::OBJECT) && shape.is_map {
            schema["additionalProperties"] = shape.members.get(ANY_KEY).map_or(json!({}), |it| self::schema(it, &[]));
        } else if types.meets(JsonTypes::OBJECT) && !shape.members.is_empty() {
            schema["properties"] = properties(shape, fields).into();
        }
        schema
    };
    let mut schema = of_types(shape.types);
    if shape.types.meets(JsonTypes::ARRAY) {
        schema["items"] = of_types(shape.item_types);
    }
    schema
}
