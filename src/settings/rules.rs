//! The settings that decide which rows become which reports.

use super::defaults::Defaults;
use super::{Error, Result, Values, endpoints, holding, members, reading, shapes};
use crate::json::ORIGINAL_KEY;
use crate::mapping::{Endpoint, KeyCase, PAGE_MARK, Reading, Rules, Selection, Shaping, check_name};
use crate::storage::Capabilities;

const MAX_LINE_BYTES: usize = 64 << 20;

/// Also returns the defaults that these names bring.
pub fn read(values: &Values, store: Capabilities) -> Result<(Rules, Defaults)> {
    let (shaping, defaults) = shaping(values, store)?;
    let reading = Reading {
        types: reading::types(values)?,
        csv: reading::dialect(values)?,
        rows: values.get("Rows")?.map(str::to_owned),
        sheet: values.get("Sheet")?.map(str::to_owned),
        max_line_bytes: values.number("MaxLineBytes", 1..=1 << 30)?.unwrap_or(MAX_LINE_BYTES),
    };
    Ok((Rules { reading, shaping }, defaults))
}

fn shaping(values: &Values, store: Capabilities) -> Result<(Shaping, Defaults)> {
    let selection = members::read(values)?;
    let mut endpoints = endpoints::read(values, &selection.fields)?;
    let key_field = values.get("KeyField")?.unwrap_or(ORIGINAL_KEY);
    let chooses = selection != Selection::default() || values.get("Endpoints")?.is_some();
    let defaults = Defaults::of(&endpoints[0].name, key_field, chooses);
    if holding::duplicates(values, &defaults)?.is_none() {
        endpoints = endpoints.into_iter().map(Endpoint::grouped).collect();
    }
    let key_cases = [("lower", KeyCase::Lower), ("preserve", KeyCase::Preserve)];
    let mut shaping = Shaping {
        key_field: key_field.to_owned(),
        key_case: values.choice("KeyCase", &key_cases)?.unwrap_or(KeyCase::Lower),
        endpoints,
        selection,
        numbers_as_spelled: defaults.numbers_as_spelled,
        names: store.names,
        gzip: values.choice("ContentEncoding", &[("gzip", true), ("identity", false)])?.unwrap_or(false),
        manifest: None,
        open_api: None,
        base_url: shapes::base_url(values)?,
    };
    shapes::check(&shaping)?;
    if shaping.gzip && !store.keeps_headers {
        return Err(Error::new(
            "ContentEncoding",
            "needs a bucket or a container, since a file in a folder has no headers",
        ));
    }
    let document = |setting, shaping: &Shaping| {
        let check = |name| check_name(name, shaping).map_err(|why| Error::new(setting, format!("{name:?} {why}")));
        values.get(setting)?.map(|name| check(name).map(|()| name.to_owned())).transpose()
    };
    shaping.manifest = document("Manifest", &shaping)?;
    shaping.open_api = document("OpenApi", &shaping)?;
    for (Endpoint { name, .. }, constant) in shaping.endpoints.iter().filter_map(|it| Some((it, it.name.constant()?))) {
        let checked = check_name(&constant.replace(PAGE_MARK, "1"), &shaping);
        checked.map_err(|why| Error::new("Endpoints", format!("{}: the Name {why}", name.as_str())))?;
    }
    Ok((shaping, defaults))
}
