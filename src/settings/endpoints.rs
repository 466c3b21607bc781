//! `Endpoints`, or the one endpoint that `NameTemplate` stands for.

use serde_json::{Map, Value};

use super::names::suggestion;
use super::{Error, Result, Values, members};
use crate::mapping::{Endpoint, Field, List, NameTemplate, SortMember, sources_of};

const KEYS: [&str; 6] = ["Name", "Fields", "List", "SortBy", "Limit", "PageSize"];

/// `public` are the job's own `Fields`.
pub fn read(values: &Values, public: &[Field]) -> Result<Vec<Endpoint>> {
    let template = values.get("NameTemplate")?;
    let Some(objects) = values.json::<Vec<Map<String, Value>>>("Endpoints")? else {
        return of_template(template).map(|it| vec![it]).map_err(|why| Error::new("NameTemplate", why));
    };
    if template.is_some() {
        return Err(Error::new("NameTemplate and Endpoints", "give only one; a template is the Name of an endpoint"));
    } else if objects.is_empty() {
        return Err(Error::new("Endpoints", "is empty"));
    }
    let endpoint = |(at, object): (usize, Map<String, Value>)| {
        let keys = Keys(object);
        let label =
            keys.get("Name").and_then(Value::as_str).map_or_else(|| format!("number {}", at + 1), str::to_owned);
        keys.endpoint(public).map_err(|why| Error::new("Endpoints", format!("{label}: {why}")))
    };
    objects.into_iter().enumerate().map(endpoint).collect()
}

fn of_template(text: Option<&str>) -> Result<Endpoint, String> {
    let name = text.map_or(Ok(NameTemplate::original()), NameTemplate::parse).map_err(|why| why.to_string())?;
    if name.has_page() || !name.has_members() {
        return Err("has no placeholder, such as {id} or {name}; for a list or its pages, see Endpoints".into());
    }
    Ok(Endpoint::of(name))
}

/// One endpoint as the user wrote it.
struct Keys(Map<String, Value>);

impl Keys {
    fn get(&self, key: &str) -> Option<&Value> {
        self.0.iter().find(|(given, value)| given.eq_ignore_ascii_case(key) && !value.is_null()).map(|(_, value)| value)
    }

    fn endpoint(&self, public: &[Field]) -> Result<Endpoint, String> {
        if let Some(unknown) = self.0.keys().find(|given| !KEYS.iter().any(|key| key.eq_ignore_ascii_case(given))) {
            return Err(format!(
                "there is no key called {unknown}{}; the keys are {}",
                suggestion(unknown, KEYS),
                KEYS.join(", ")
            ));
        }
        let name = self.get("Name").and_then(Value::as_str).ok_or("it needs a Name, as text")?;
        let (name, list) = (NameTemplate::parse(name).map_err(|why| format!("Name {why}"))?, self.list()?);
        match (name.has_page(), list.as_ref().and_then(|it| it.page_size)) {
            (true, None) => return Err("a Name with {#page} needs PageSize".into()),
            (false, Some(_)) => return Err("PageSize needs {#page} in the Name".into()),
            _ if list.is_none() && !name.has_members() => {
                return Err("only a list may have a Name with no placeholder; add one, or set List to true".into());
            }
            _ => {}
        }
        let fields =
            self.words("Fields")?.map(|listed| members::fields(&listed).map_err(|why| format!("Fields {why}")));
        let fields = fields.transpose()?.unwrap_or_default();
        if let Some(Field { source, .. }) = fields.iter().find(|it| sources_of(&it.source, public).is_empty()) {
            let nearest = suggestion(source, public.iter().map(|it| &*it.name));
            return Err(format!("its Fields name {source}, which the job's own Fields do not make public{nearest}"));
        }
        Ok(Endpoint { name, fields, list })
    }

    fn list(&self) -> Result<Option<List>, String> {
        let sort_member = |word: String| match word.strip_prefix('-') {
            Some("") => Err("SortBy has a - with no member".to_owned()),
            rest => Ok(SortMember { member: rest.unwrap_or(&word).into(), is_descending: rest.is_some() }),
        };
        let sort_by = self
            .words("SortBy")?
            .map(|words| words.into_iter().map(sort_member).collect::<Result<_, _>>())
            .transpose()?;
        let (limit, page_size) = (self.count("Limit")?, self.count("PageSize")?);
        let is_implied = sort_by.is_some() || limit.is_some() || page_size.is_some();
        let is_list = match self.get("List").map(Value::as_bool) {
            Some(None) => return Err("List is neither true nor false".into()),
            Some(Some(false)) if is_implied => {
                return Err("List is false, but SortBy, Limit or PageSize makes it a list".into());
            }
            Some(Some(is_list)) => is_list,
            None => is_implied,
        };
        Ok(is_list.then(|| List { sort_by: sort_by.unwrap_or_default(), limit, page_size, is_group: false }))
    }

    /// A list of text, or text with commas.
    fn words(&self, key: &str) -> Result<Option<Vec<String>>, String> {
        let words = |value: &Value| {
            let words = match value {
                Value::String(text) => Some(Vec::from_iter(text.split(','))),
                other => other.as_array()?.iter().map(Value::as_str).collect(),
            };
            Some(words?.into_iter().map(str::trim).filter(|word| !word.is_empty()).map(str::to_owned).collect())
        };
        self.get(key).map(|value| words(value).ok_or_else(|| format!("{key} is not a list of members"))).transpose()
    }

    fn count(&self, key: &str) -> Result<Option<usize>, String> {
        let count = |value: &Value| {
            value.as_u64().or_else(|| value.as_str()?.parse().ok()).filter(|it| (1..=1_000_000_000).contains(it))
        };
        let wrong = || format!("{key} is not a whole number from 1 to 1000000000");
        self.get(key).map(|value| count(value).map(|it| it as usize).ok_or_else(wrong)).transpose()
    }
}
