//! The files that describe a snapshot: `Manifest` and `OpenApi`.

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use super::deployer::Deployer;
use super::destination::ReportHeaders;
use super::target::Target;
use crate::mapping::{Shaping, open_api};
use crate::snapshot::{Snapshot, StoredRows};
use crate::work::{Result, WorkArea};

/// Tells a manifest of the job's from someone else's file, even if the work area is lost.
const MANIFEST_START: &str = r#"{"time":""#;

/// Each document's name, with what one of the job's starts with.
pub fn starts(shaping: &Shaping) -> Vec<(&str, &'static str)> {
    let documents = [(&shaping.manifest, MANIFEST_START), (&shaping.open_api, open_api::START)];
    documents.into_iter().filter_map(|(name, start)| Some((name.as_deref()?, start))).collect()
}

/// The name and the text of the snapshot's OpenAPI document, if it has one.
pub async fn open_api<'a>(work: &WorkArea, snapshot: &'a Snapshot) -> Result<Option<(&'a str, String)>> {
    let shaping = &snapshot.rules.shaping;
    let Some(name) = &shaping.open_api else { return Ok(None) };
    Ok(Some((name, open_api::document(name, shaping, snapshot.load_profile(work).await?.unwrap_or_default()))))
}

impl Deployer<'_> {
    pub async fn write_open_api(self, target: &Target, snapshot: &Snapshot) -> Result<()> {
        let Some((name, text)) = open_api(self.work, snapshot).await? else { return Ok(()) };
        let headers = ReportHeaders::new(&snapshot.rules.shaping, &target.cache_control);
        self.destination.write_stream(name, stream::iter([Ok(text.into_bytes())]), headers, &self.claim.fence).await
    }

    /// Writes every report's name and MD5, streamed from the entries.
    pub async fn write_manifest(self, target: &Target, snapshot: &Snapshot) -> Result<()> {
        let Some(name) = &snapshot.rules.shaping.manifest else { return Ok(()) };
        let catalog = self.work.load(&snapshot.catalog).await?;
        let reports = StoredRows::of_reports(self.work, &catalog);

        let mut separator = "";
        let members = reports.entries().map_ok(|bundle| {
            let mut text = String::new();
            for (_, entry) in reports.winners(&bundle) {
                text += &format!("{separator}{}:\"{}\"", json!(entry.name), hex::encode(entry.md5()));
                separator = ",";
            }
            text
        });
        let just = |text: String| stream::iter([Result::<_>::Ok(text)]);
        let document =
            just(format!(r#"{MANIFEST_START}{}","reports":{{"#, target.time)).chain(members).chain(just("}}".into()));
        let headers = ReportHeaders::new(&snapshot.rules.shaping, &target.cache_control);
        self.destination
            .write_stream(name, document.map_ok(String::into_bytes).boxed(), headers, &self.claim.fence)
            .await
    }
}
