//! Writes the files that describe a generation: `Manifest` and `OpenApi`.

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use super::destination::Destination;
use crate::mapping::{Rules, open_api};
use crate::release::Generation;
use crate::runtime::Result;
use crate::snapshot::StoredRows;
use crate::storage::Fence;
use crate::work::WorkArea;

/// Tells a manifest of the job's from someone else's file, even if the work area is lost.
const MANIFEST_START: &str = r#"{"time":""#;

/// Each document's name, with what one of the job's starts with.
pub fn starts(rules: &Rules) -> Vec<(&str, &'static str)> {
    let documents = [(&rules.manifest, MANIFEST_START), (&rules.open_api, open_api::START)];
    documents.into_iter().filter_map(|(name, start)| Some((name.as_deref()?, start))).collect()
}

/// With its name, if the generation has one.
pub async fn open_api<'a>(work: &WorkArea, generation: &'a Generation) -> Result<Option<(&'a str, String)>> {
    let rules = &generation.recipe.rules;
    let Some(name) = &rules.open_api else { return Ok(None) };
    Ok(Some((name, open_api::document(name, rules, &work.profile(generation).await?.unwrap_or_default()))))
}

pub async fn write_open_api(
    work: &WorkArea,
    generation: &Generation,
    destination: &Destination,
    fence: &Fence,
) -> Result<()> {
    let Some((name, text)) = open_api(work, generation).await? else { return Ok(()) };
    destination.write_stream(name, stream::iter([Ok(text.into_bytes())]), &generation.recipe.rules, fence).await
}

/// Every report's name and MD5, streamed from the index.
pub async fn write_manifest(
    work: &WorkArea,
    generation: &Generation,
    destination: &Destination,
    fence: &Fence,
) -> Result<()> {
    let rules = &generation.recipe.rules;
    let Some(name) = &rules.manifest else { return Ok(()) };
    let catalog = work.catalog(generation).await?;
    let reports = StoredRows::of_reports(work, &catalog);

    let mut separator = "";
    let members = reports.entries().map_ok(|bundle| {
        let mut text = String::new();
        for (_, entry) in reports.winners(&bundle) {
            text += &format!("{separator}{}:\"{}\"", json!(entry.name), hex::encode(entry.md5));
            separator = ",";
        }
        text
    });
    let just = |text: String| stream::iter([Result::<_>::Ok(text)]);
    let document =
        just(format!(r#"{MANIFEST_START}{}","reports":{{"#, generation.time)).chain(members).chain(just("}}".into()));
    destination.write_stream(name, document.map_ok(String::into_bytes).boxed(), rules, fence).await
}
