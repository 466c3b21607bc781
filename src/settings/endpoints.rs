//! `Endpoints`, or the one endpoint that `NameTemplate` stands for.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use super::names::suggestion;
use super::{Error, Result, Values, members};
use crate::mapping::{
    Endpoint, Field, Filter, GroupKey, Grouping, Link, List, NameTemplate, Placeholder, SortMember, Wrap, WrapError,
    sources_of,
};

/// Each row goes through all of them.
const MOST_ENDPOINTS: usize = 200;
const KEYS: [&str; 11] =
    ["Name", "Fields", "Where", "Optional", "List", "GroupBy", "SortBy", "Limit", "PageSize", "Links", "Wrap"];

/// `public` are the job's own `Fields`.
pub fn read(values: &Values, public: &[Field]) -> Result<Vec<Endpoint>> {
    let template = values.get("NameTemplate")?;
    let Some(objects) = values.json::<Vec<Keys>>("Endpoints")? else {
        return of_template(template).map(|it| vec![it]).map_err(|why| Error::new("NameTemplate", why));
    };
    if template.is_some() {
        return Err(Error::new("NameTemplate and Endpoints", "give only one; a template is the Name of an endpoint"));
    } else if objects.is_empty() {
        return Err(Error::new("Endpoints", "is empty"));
    } else if objects.len() > MOST_ENDPOINTS {
        return Err(Error::new(
            "Endpoints",
            format!("has more than the limit of {MOST_ENDPOINTS}; a placeholder gives many reports from one"),
        ));
    }
    let names = Vec::from_iter(objects.iter().map(|keys| keys.get::<String>("Name")));
    let endpoint = |(at, keys): (usize, &Keys)| {
        let label = names[at].clone().unwrap_or_else(|| format!("number {}", at + 1));
        keys.endpoint(public, &names).map_err(|why| Error::new("Endpoints", format!("{label}: {why}")))
    };
    objects.iter().enumerate().map(endpoint).collect()
}

fn of_template(text: Option<&str>) -> Result<Endpoint, String> {
    let name = text.map_or(Ok(NameTemplate::original()), NameTemplate::parse).map_err(|why| why.to_string())?;
    if name.has_page() || !name.has_members() {
        return Err("has no placeholder, such as {id} or {name}; for a list or its pages, see Endpoints".into());
    }
    Ok(Endpoint::of(name))
}

/// One endpoint as the user wrote it.
#[derive(serde::Deserialize)]
struct Keys(BTreeMap<String, Box<RawValue>>);

impl Keys {
    fn json(&self, key: &str) -> Option<&str> {
        self.0
            .iter()
            .find(|(given, json)| given.eq_ignore_ascii_case(key) && json.get() != "null")
            .map(|(_, json)| json.get())
    }

    fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.json(key)?).ok()
    }

    /// `kind` says in words what it must be.
    fn typed<T: DeserializeOwned>(&self, key: &str, kind: &str) -> Result<Option<T>, String> {
        self.json(key).map(|_| self.get(key).ok_or_else(|| format!("{key} is not {kind}"))).transpose()
    }

    /// `names` has the `Name` of each endpoint.
    fn endpoint(&self, public: &[Field], names: &[Option<String>]) -> Result<Endpoint, String> {
        if let Some(unknown) = self.0.keys().find(|given| !KEYS.iter().any(|key| key.eq_ignore_ascii_case(given))) {
            return Err(format!(
                "there is no key called {unknown}{}; the keys are {}",
                suggestion(unknown, KEYS),
                KEYS.join(", ")
            ));
        }
        let name = self.get::<String>("Name").ok_or("it needs a Name, as text")?;
        let (name, mut list) = (NameTemplate::parse(&name).map_err(|why| format!("Name {why}"))?, self.list(public)?);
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
        let mut fields = fields.transpose()?.unwrap_or_default();
        if let Some(List { grouping: Some(grouping), sort_by, .. }) = &mut list {
            (grouping.fields, grouping.sort_by) = (std::mem::take(&mut fields), std::mem::take(sort_by));
        }
        if let Some(Field { source, .. }) = fields.iter().find(|it| sources_of(&it.source, public).is_empty()) {
            let nearest = suggestion(source, public.iter().map(|it| &*it.name));
            return Err(format!("its Fields name {source}, which the job's own Fields do not make public{nearest}"));
        }
        let conditions = self.typed("Where", "an object")?.unwrap_or_default();
        Ok(Endpoint {
            name,
            fields,
            list,
            requirements: members::requirements(conditions).map_err(|why| format!("Where: {why}"))?,
            is_optional: self.typed("Optional", "true or false")?.unwrap_or(false),
            links: self.links(names)?,
            wrap: self.json("Wrap").map(wrap).transpose()?,
        })
    }

    fn links(&self, names: &[Option<String>]) -> Result<Vec<Link>, String> {
        let link = |(name, template): (String, String)| match names.iter().position(|it| it.as_ref() == Some(&template))
        {
            Some(target) => Ok(Link { name, target }),
            None => {
                let nearest = suggestion(&template, names.iter().flatten().map(String::as_str));
                Err(format!("its link {name} leads to {template}, which is the Name of no endpoint{nearest}"))
            }
        };
        self.typed::<IndexMap<_, _>>("Links", "an object whose values are Names")?
            .unwrap_or_default()
            .into_iter()
            .map(link)
            .collect()
    }

    fn grouping(&self, public: &[Field]) -> Result<Option<Grouping>, String> {
        let key = |word: String| {
            let Placeholder { member: name, filters } = with_filters("GroupBy", &word)?;
            let member = public.iter().find(|it| it.name == name).map_or(&name, |it| &it.source).clone();
            Ok(GroupKey { name, source: Placeholder { member, filters } })
        };
        let keys = self
            .words("GroupBy")?
            .map(|words| words.into_iter().map(key).collect::<Result<_, String>>())
            .transpose()?;
        Ok(keys.map(|keys| Grouping { keys, fields: Vec::new(), sort_by: Vec::new() }))
    }

    fn list(&self, public: &[Field]) -> Result<Option<List>, String> {
        let sort_member = |word: String| {
            let Placeholder { member, filters } = with_filters("SortBy", word.strip_prefix('-').unwrap_or(&word))?;
            if filters.contains(&Filter::Each) {
                return Err(format!("SortBy has {word}, but a row can have only one place in a list"));
            }
            Ok(SortMember { member, filters, is_descending: word.starts_with('-') })
        };
        let sort_by = self
            .words("SortBy")?
            .map(|words| words.into_iter().map(sort_member).collect::<Result<_, _>>())
            .transpose()?;
        let (limit, page_size) = (self.count("Limit")?, self.count("PageSize")?);
        let grouping = self.grouping(public)?;
        let is_implied = grouping.is_some() || sort_by.is_some() || limit.is_some() || page_size.is_some();
        let is_list = match self.json("List").map(|_| self.get("List")) {
            Some(None) => return Err("List is neither true nor false".into()),
            Some(Some(false)) if is_implied => {
                return Err("List is false, but GroupBy, SortBy, Limit or PageSize makes it a list".into());
            }
            Some(Some(is_list)) => is_list,
            None => is_implied,
        };
        Ok(is_list.then(|| List {
            sort_by: sort_by.unwrap_or_default(),
            limit,
            page_size,
            is_of_duplicates: false,
            grouping,
        }))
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
        self.get(key).map(|value| words(&value).ok_or_else(|| format!("{key} is not a list of members"))).transpose()
    }

    fn count(&self, key: &str) -> Result<Option<usize>, String> {
        let count = |value: &Value| {
            value.as_u64().or_else(|| value.as_str()?.parse().ok()).filter(|it| (1..=1_000_000_000).contains(it))
        };
        let wrong = || format!("{key} is not a whole number from 1 to 1000000000");
        self.get(key).map(|value| count(&value).map(|it| it as usize).ok_or_else(wrong)).transpose()
    }
}

fn with_filters(key: &str, word: &str) -> Result<Placeholder, String> {
    if word.is_empty() {
        return Err(format!("{key} has a - with no member"));
    }
    Placeholder::parse(word).map_err(|(_, mistake)| format!("{key} has {word}: {mistake}"))
}

fn wrap(json: &str) -> Result<Wrap, String> {
    Wrap::parse(json).map_err(|error| match &error {
        WrapError::UnknownWord(word) => format!("Wrap {error}{}", suggestion(word, Wrap::WORDS.map(|(word, _)| word))),
        WrapError::Unreadable => format!("Wrap {error}"),
    })
}
