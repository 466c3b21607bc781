//! Puts a site that an earlier release left in folders back on the disk.
//!
//! A fixture holds `in`, `work` and `out`, with the time of each file. `DESTINATION` and `WORK` stand for the addresses
//! of those folders.

use std::collections::BTreeMap;
use std::fs;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::json;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::program::{Site, in_repository};

#[derive(Deserialize)]
struct File {
    /// In nanoseconds.
    modified: u64,
    #[serde(flatten)]
    content: Content,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Content {
    Text(String),
    Base64(String),
}

pub fn restore(site: Site, fixture: &str) -> Site {
    let bundle = fs::read(in_repository(&format!("tests/product/{fixture}.json"))).unwrap();
    let address = |folder| json!(site.path("").canonicalize().unwrap().join(folder).join("")).to_string();
    let (work, out) = (address("work"), address("out"));
    let addresses = [("WORK", work.trim_matches('"')), ("DESTINATION", out.trim_matches('"'))];
    for (name, file) in serde_json::from_slice::<BTreeMap<String, File>>(&bundle).unwrap() {
        match file.content {
            Content::Text(text) => site.write(&name, with_addresses(&name, text, &addresses)),
            Content::Base64(text) => site.write(&name, BASE64_STANDARD.decode(text).unwrap()),
        }
        site.set_modified(&name, SystemTime::UNIX_EPOCH + Duration::from_nanos(file.modified));
    }
    site
}

/// Replaces each word with its address. A document that has a checksum then needs a new one.
pub fn with_addresses(name: &str, document: String, addresses: &[(&str, &str)]) -> String {
    let filled = addresses.iter().fold(document.clone(), |text, (word, address)| text.replace(word, address));
    let has_format = |format: &u64| filled.starts_with(&format!(r#"{{"format":{format},"#));
    let Some(format) = (2..=3).find(has_format).filter(|_| filled != document) else { return filled };
    let content = filled.split_once(r#""content":"#).unwrap().1.strip_suffix('}').unwrap();
    let checksum = xxh3_64_with_seed(content.as_bytes(), xxh3_64(name.strip_prefix("work/").unwrap().as_bytes()));
    format!(r#"{{"format":{format},"checksum":"{:016x}","content":{content}}}"#, checksum.wrapping_add(format - 2))
}
