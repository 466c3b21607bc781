//! `OpenApi`: an OpenAPI 3.1 document for the endpoints, with schemas from the profile. It holds no value of any row.
//!
//! No member is required and none is forbidden, so that a client that was generated from it survives tomorrow's data.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value, json};

use super::endpoint::Endpoint;
use super::fields::Field;
use super::profile::{ANY_KEY, Profile, Shape};
use super::rules::Shaping;
use super::template::{Filter, PAGE};
use crate::json::JsonTypes;

/// Tells a document of the job's from someone else's file, even if the work area is lost.
pub const START: &str = r#"{"openapi":"3.1.0","x-generator":"report-fanout","#;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub fn document(name: &str, shaping: &Shaping, profile: &Profile) -> String {
    // Paths that differ only in their parameters' names are one path to OpenAPI.
    let mut by_form = BTreeMap::<Vec<&str>, Vec<&Endpoint>>::new();
    for endpoint in &shaping.endpoints {
        let texts = endpoint.name.placeholders.iter().map(|(_, text)| text.as_str());
        by_form.entry([endpoint.name.prefix()].into_iter().chain(texts).collect()).or_default().push(endpoint);
    }
    let mut rest = json!({
        "info": { "title": "Static JSON API", "version": "1" },
        "servers": [{ "url": Some("../".repeat(name.matches('/').count())).filter(|it| !it.is_empty()).unwrap_or("./".into()).trim_end_matches('/') }],
        "paths": Map::from_iter(by_form.values().map(|endpoints| path_item(endpoints, shaping, profile))),
    });
    rest.sort_all_objects();
    format!("{START}{}", &rest.to_string()[1..])
}

fn path_item(endpoints: &[&Endpoint], shaping: &Shaping, profile: &Profile) -> (String, Value) {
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
        let slashes =
            if placeholder.filters.contains(&Filter::Path) { " Its slashes must not be escaped." } else { "" };
        let description = format!("The {member}, as in the template {}.{slashes}", template.as_str());
        parameters.push(
            json!({ "name": name, "in": "path", "required": true, "description": description, "schema": schema }),
        );
    }
    let schema = match &Vec::from_iter(endpoints.iter().map(|endpoint| report_schema(endpoint, profile)))[..] {
        [one] => one.clone(),
        several => json!({ "anyOf": several }),
    };
    let found = json!({ "description": "The report.", "content": { "application/json": { "schema": schema } } });
    let responses = json!({ "200": found, "404": { "description": "There is no such report." } });
    (path, json!({ "get": { "parameters": parameters, "responses": responses } }))
}

fn report_schema(endpoint: &Endpoint, profile: &Profile) -> Value {
    let row = json!({ "type": "object", "properties": properties(&profile.row, &endpoint.fields) });
    let Some(list) = &endpoint.list else { return row };
    let (items, count) = (json!({ "type": "array", "items": row }), json!({ "type": "integer" }));
    if list.page_size.is_none() {
        return items;
    }
    let properties = json!({ "page": count, "pages": count, "total": count, "items": items });
    json!({ "type": "object", "required": ["page", "pages", "total", "items"], "properties": properties })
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
