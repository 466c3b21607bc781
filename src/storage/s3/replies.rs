//! Reads listings and the properties of objects.

use std::time::Duration;

use chrono::{DateTime, SubsecRound};
use hyper::HeaderMap;
use percent_encoding::percent_decode_str;
use roxmltree::{Document, Node};

use crate::storage::{Attempt, Blob, ETag, Fault, Headers, Kind, Marker, Page, Time, Version};

pub fn malformed(what: &str) -> Fault {
    Fault::new(Kind::Refused, format!("not an S3 service's reply: no valid {what}; check AWS_ENDPOINT_URL"))
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn time(headers: &HeaderMap, name: &str) -> Attempt<Time> {
    let time = header(headers, name).and_then(|text| httpdate::parse_http_date(text).ok());
    time.map(Time::from).ok_or_else(|| malformed(name))
}

pub fn now(headers: &HeaderMap) -> Attempt<Time> {
    time(headers, "date")
}

pub fn etag(headers: &HeaderMap) -> Attempt<ETag> {
    header(headers, "etag").map(ETag::new).ok_or_else(|| malformed("ETag"))
}

pub fn version(headers: &HeaderMap) -> Attempt<Version> {
    Ok(Version { etag: etag(headers)?, modified: time(headers, "last-modified")? })
}

/// The reply to a write does not date the object. This gives the earliest time that it can have, which a claim needs.
pub fn version_of_write(etag: ETag, headers: &HeaderMap, round_trip: Duration) -> Attempt<Version> {
    Ok(Version { etag, modified: (now(headers)? - round_trip).trunc_subsecs(0) })
}

/// The ETag is the MD5 unless the object was sent in parts, or is encrypted with a managed key.
fn new_blob(name: &str, version: Version, size: Option<&str>) -> Attempt<Blob> {
    let size = size.and_then(|size| size.parse().ok()).ok_or_else(|| malformed("size"))?;
    Ok(Blob { md5: hex::FromHex::from_hex(version.etag.as_str()).ok(), ..Blob::new(name, version, size) })
}

pub fn blob(name: &str, headers: &HeaderMap) -> Attempt<Blob> {
    let metadata = headers.iter().filter_map(|(name, value)| {
        Some((name.as_str().strip_prefix("x-amz-meta-")?.to_owned(), value.to_str().ok()?.to_owned()))
    });
    Ok(Blob {
        metadata: metadata.collect(),
        gzip_encoded: header(headers, "content-encoding").is_some_and(|it| it.eq_ignore_ascii_case("gzip")),
        headers: Some(Headers::new(header(headers, "content-type"), header(headers, "cache-control"))),
        ..new_blob(name, version(headers)?, header(headers, "content-length"))?
    })
}

fn parse(xml: &[u8]) -> Option<Document<'_>> {
    Document::parse(str::from_utf8(xml).ok()?.trim_start()).ok()
}

fn child<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    node.children().find(|child| child.tag_name().name() == name)?.text()
}

/// The text of one of the root's children.
pub fn text_in(xml: &[u8], name: &str) -> Option<String> {
    child(parse(xml)?.root_element(), name).map(str::to_owned)
}

/// A page of ListObjectsV2, with `prefix` taken off each name.
pub fn page(xml: &[u8], prefix: &str, now: Time) -> Attempt<Page> {
    let document = parse(xml).ok_or_else(|| malformed("listing"))?;
    let root = document.root_element();
    let next = match child(root, "IsTruncated").ok_or_else(|| malformed("listing"))? {
        "true" => Some(Marker::new(child(root, "NextContinuationToken").ok_or_else(|| malformed("listing"))?)),
        _ => None,
    };
    let is_encoded = child(root, "EncodingType") == Some("url");
    let mut page = Page { blobs: Vec::new(), folders: Vec::new(), next, now };
    for item in root.children().filter(|it| matches!(it.tag_name().name(), "Contents" | "CommonPrefixes")) {
        let key = child(item, "Key").or_else(|| child(item, "Prefix")).ok_or_else(|| malformed("Key"))?;
        let key = if is_encoded {
            percent_decode_str(&key.replace('+', " ")).decode_utf8_lossy().into_owned()
        } else {
            key.to_owned()
        };
        match key.strip_prefix(prefix).ok_or_else(|| malformed("Key"))? {
            "" => {}
            name if name.ends_with('/') => page.folders.push(name.trim_end_matches('/').to_owned()),
            name => page.blobs.push(new_blob(
                name,
                listed_version(item).ok_or_else(|| malformed("listing"))?,
                child(item, "Size"),
            )?),
        }
    }
    Ok(page)
}

/// The time is in whole seconds, as the headers give it.
fn listed_version(item: Node) -> Option<Version> {
    let modified = DateTime::parse_from_rfc3339(child(item, "LastModified")?).ok()?;
    Some(Version { etag: ETag::new(child(item, "ETag")?), modified: modified.trunc_subsecs(0).into() })
}
