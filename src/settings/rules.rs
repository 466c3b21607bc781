//! The settings that decide which rows become which reports.

use super::defaults::Defaults;
use super::{Error, Result, SWITCH, Values, endpoints, members, reading};
use crate::json::ORIGINAL_KEY;
use crate::mapping::{Duplicates, Endpoint, KeyCase, PAGE_MARK, Rules, Selection, check_name};
use crate::storage::{Location, NameRules};

const MAX_LINE_BYTES: usize = 64 << 20;

/// With the defaults that these names bring.
pub fn read(values: &Values, destination: &Location) -> Result<(Rules, Defaults)> {
    let selection = members::read(values)?;
    let mut endpoints = endpoints::read(values, &selection.fields)?;
    let key_field = values.get("KeyField")?.unwrap_or(ORIGINAL_KEY);
    let chooses = selection != Selection::default() || values.get("Endpoints")?.is_some();
    let default = Defaults::of(&endpoints[0].name, key_field, chooses);
    let cache_control = values.get("CacheControl")?;
    if cache_control.is_some_and(|text| text.contains(|c| !(' '..='~').contains(&c))) {
        return Err(Error::new("CacheControl", "may hold printable ASCII only"));
    }
    let key_cases = [("lower", KeyCase::Lower), ("preserve", KeyCase::Preserve)];
    let duplicates = [("last", Some(Duplicates::Last)), ("fail", Some(Duplicates::Fail)), ("group", None)];
    let duplicates = values.choice("Duplicates", &duplicates)?.unwrap_or(Some(default.duplicates));
    if duplicates.is_none() {
        endpoints = endpoints.into_iter().map(Endpoint::grouped).collect();
    }
    let store = destination.capabilities();
    let rules = Rules {
        key_field: key_field.to_owned(),
        key_case: values.choice("KeyCase", &key_cases)?.unwrap_or(KeyCase::Lower),
        endpoints,
        selection,
        numbers_as_spelled: default.numbers_as_spelled,
        types: reading::types(values)?,
        csv: reading::dialect(values)?,
        max_line_bytes: values.number("MaxLineBytes", 1..=1 << 30)?.unwrap_or(MAX_LINE_BYTES),
        max_rejected_percent: values.number("MaxRejectedPercent", 0.0..=100.0)?.unwrap_or(default.max_rejected_percent),
        always_tolerated: 0,
        file_names: store.names == NameRules::Files,
        path_length: match store.names {
            NameRules::Blobs { path_chars, path_segments } => (path_chars, path_segments),
            NameRules::Files => (0, 0),
        },
        duplicates: duplicates.unwrap_or(Duplicates::Last),
        cache_control: cache_control.map(str::to_owned),
        gzip: values.choice("ContentEncoding", &[("gzip", true), ("identity", false)])?.unwrap_or(false),
        manifest: None,
        open_api: None,
        field_guard: values.choice("FieldGuard", &SWITCH)?.unwrap_or(default.field_guard),
        unguarded: values.list("UnguardedFields")?,
    };
    if rules.gzip && !store.lists_headers {
        return Err(Error::new("ContentEncoding", "needs blob storage, since a file in a folder has no headers"));
    }
    let document = |setting, rules: &Rules| {
        let check = |name| check_name(name, rules).map_err(|flaw| Error::new(setting, format!("{name:?} {flaw}")));
        values.get(setting)?.map(|name| check(name).map(|()| name.to_owned())).transpose()
    };
    let rules = Rules { manifest: document("Manifest", &rules)?, ..rules };
    let rules = Rules { open_api: document("OpenApi", &rules)?, ..rules };
    for (Endpoint { name, .. }, constant) in rules.endpoints.iter().filter_map(|it| Some((it, it.name.constant()?))) {
        let checked = check_name(&constant.replace(PAGE_MARK, "1"), &rules);
        checked.map_err(|flaw| Error::new("Endpoints", format!("{}: the Name {flaw}", name.as_str())))?;
    }
    Ok((rules, default))
}
