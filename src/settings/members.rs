//! `Where`, `Fields` and `Exclude`. A mistake in them must never be taken for "all".

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::{Error, Result, Values};
use crate::json::{JsonTypes, members_of};
use crate::mapping::{Field, Requirement, Selection};

pub fn read(values: &Values) -> Result<Selection> {
    let conditions: BTreeMap<String, Box<RawValue>> = values.json("Where")?.unwrap_or_default();
    let requirements = requirements(conditions).map_err(|why| Error::new("Where", why))?;
    let listed = values.list("Fields")?;
    let is_given = !listed.is_empty() || values.get("Fields")?.is_some();
    let fields = if is_given { fields(&listed).map_err(|why| Error::new("Fields", why))? } else { Vec::new() };
    let mut exclude = values.list("Exclude")?;
    exclude.extend(Vec::from_iter(values.also_excluded.iter().filter(|it| !exclude.contains(it)).cloned()));
    Ok(Selection { requirements, fields, exclude })
}

pub fn fields(listed: &[String]) -> Result<Vec<Field>, String> {
    let mut fields = Vec::<Field>::new();
    for text in listed {
        let field = Field::parse(text).ok_or_else(|| format!("{text:?} is not a member, or NAME=MEMBER"))?;
        let top = |it: &Field| it.name.split('.').next().map(str::to_owned);
        if fields.iter().any(|it| (it.is_renamed() || field.is_renamed()) && top(it) == top(&field)) {
            return Err(format!("{} is the name of two members", field.name));
        }
        fields.push(field);
    }
    if fields.is_empty() { Err("names no member; leave it out to publish all".into()) } else { Ok(fields) }
}

pub fn requirements(conditions: BTreeMap<String, Box<RawValue>>) -> Result<Vec<Requirement>, String> {
    conditions.into_iter().map(|(member, json)| requirement(member, json.get())).collect()
}

fn requirement(member: String, json: &str) -> Result<Requirement, String> {
    let wrong = |problem: &str| format!("{member} {problem}");
    let (is_negated, json) = match members_of(json).as_deref() {
        None => (false, json),
        Some([(key, json)]) if key.eq_ignore_ascii_case("not") => (true, *json),
        Some(_) => return Err(wrong(r#"has an object, and the only key that one may have is "not""#)),
    };
    let values = match serde_json::from_str::<Vec<&RawValue>>(json) {
        Ok(items) => items.into_iter().map(|item| item.get().to_owned()).collect(),
        Err(_) => vec![json.to_owned()],
    };
    if values.is_empty() || values.iter().any(|it| matches!(JsonTypes::of(it), JsonTypes::ARRAY | JsonTypes::OBJECT)) {
        return Err(wrong("needs a string, a number, true, false or null, or a list of those"));
    }
    Ok(Requirement { member, values, is_negated })
}
