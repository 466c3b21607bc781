//! `Fields`: the members that a body has, in their order and under their public names.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::json::{ByName, Found, Member, Opaque, deeper, find, items_of, member, members_within, write_name};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    /// The member's name in the body, which is `source` unless the member is renamed.
    pub name: String,
    /// A dotted path in the row.
    pub source: String,
}

impl Field {
    /// `path` or `name=path`.
    pub fn parse(text: &str) -> Option<Self> {
        let (name, source) = text.split_once('=').unwrap_or((text, text));
        let field = Self { name: name.trim().into(), source: source.trim().into() };
        (!field.name.is_empty() && !field.source.is_empty()).then_some(field)
    }

    pub fn is_renamed(&self) -> bool {
        self.name != self.source
    }
}

/// Makes a body of some fields.
#[derive(Default)]
pub struct Picker(IndexMap<String, Pick>);

enum Pick {
    Whole,
    /// The value comes from this path.
    Renamed(String),
    /// Some members of an object, or of an array's objects. The row may also have them flat, with a dot.
    Nested {
        inner: Picker,
        flat: Vec<String>,
    },
}

impl Picker {
    /// `None` for no fields, which means all.
    pub fn new(fields: &[Field]) -> Option<Self> {
        let mut picker = Self::default();
        for field in fields {
            match field.is_renamed() {
                true => _ = picker.0.insert(field.name.clone(), Pick::Renamed(field.source.clone())),
                false => picker.add(&field.source),
            }
        }
        Some(picker).filter(|_| !fields.is_empty())
    }

    /// With no paths, it picks nothing.
    pub fn of_paths(paths: &[String]) -> Self {
        let mut picker = Self::default();
        paths.iter().for_each(|path| picker.add(path));
        picker
    }

    fn add(&mut self, path: &str) {
        let (name, rest) = path.split_once('.').map_or((path, None), |(name, rest)| (name, Some(rest)));
        let pick =
            self.0.entry(name.into()).or_insert_with(|| Pick::Nested { inner: Self::default(), flat: Vec::new() });
        match (pick, rest) {
            (pick, None) => *pick = Pick::Whole,
            (Pick::Nested { inner, flat }, Some(rest)) if !flat.iter().any(|known| known == path) => {
                inner.add(rest);
                flat.push(path.into());
            }
            (Pick::Whole | Pick::Renamed(_) | Pick::Nested { .. }, Some(_)) => {}
        }
    }

    pub fn pick(&self, members: &[Member]) -> Result<Vec<u8>, Opaque> {
        let mut body = Vec::with_capacity(256);
        self.write_object(members, 0, &mut body).map(|()| body)
    }

    fn write_object(&self, members: &[Member], level: usize, out: &mut Vec<u8>) -> Result<(), Opaque> {
        let write = |out: &mut Vec<u8>, name: &str, json: &str| {
            write_name(out, name);
            out.extend_from_slice(json.as_bytes());
        };
        let members = ByName::new(members, self.0.len());
        out.push(b'{');
        for (name, pick) in &self.0 {
            match pick {
                Pick::Whole => member(&members.near(name), name).into_iter().for_each(|json| write(out, name, json)),
                Pick::Renamed(path) => match find(&members.near(path), path)? {
                    Found::Nothing => {}
                    Found::One(json) => write(out, name, json),
                    Found::Many(values) => write(out, name, &format!("[{}]", values.join(","))),
                },
                Pick::Nested { inner, flat } => {
                    if let Some(json) = member(&members.near(name), name).filter(|json| may_hold_members(json)) {
                        write_name(out, name);
                        inner.write_value(json, deeper(level)?, out)?;
                    }
                    flat.iter()
                        .filter_map(|path| Some((path, member(&members.near(path), path)?)))
                        .for_each(|(path, json)| write(out, path, json));
                }
            }
        }
        out.push(b'}');
        Ok(())
    }

    fn write_value(&self, json: &str, level: usize, out: &mut Vec<u8>) -> Result<(), Opaque> {
        if json.starts_with('{') {
            return self.write_object(&members_within(json)?, level, out);
        } else if !json.starts_with('[') {
            out.extend_from_slice(b"null");
            return Ok(());
        }
        out.push(b'[');
        for (at, item) in items_of(json).filter(|item| may_hold_members(item)).enumerate() {
            out.extend((at > 0).then_some(b','));
            self.write_value(item, deeper(level)?, out)?;
        }
        out.push(b']');
        Ok(())
    }
}

/// Any other value in the place of an object was not chosen, and stays private.
fn may_hold_members(json: &str) -> bool {
    json.starts_with(['{', '[', 'n'])
}
