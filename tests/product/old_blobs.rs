//! Puts a site that an earlier release left in blobs back into Azurite. Never edit a fixture.
//!
//! Each file in `old-blobs/` holds one container, with the folders `in`, `work` and `out`. The programs of b37423b
//! (format 1) and 6fc980f (format 2) made them in Azurite, built with the dependencies of format 3. Their clock was set
//! back to 2024, so no claim or grace period runs out between one test run and the next. The settings were
//! `NameTemplate={id}.json` and `CacheControl=max-age=60`.
//!
//! All began by publishing `a` to `d` of day 1, from two parts, and went on with the data of day 2:
//!
//! | Fixture | Formats | Day 2 | Then |
//! | --- | --- | --- | --- |
//! | `published` | 1, 2 | `a` to `c` | A run, which left `d` behind |
//! | `half-published` | 1, 2 | `a` to `c`, and `e` | A timer and its messages, until `serve` was killed before `e` |
//! | `bad` | 1, 2 | A line that is no JSON | A run |
//! | `held` | 2 | `a` | A run with `MaxShrinkPercent=50` |
//! | `paused` | 2 | `a` to `d` | `pause --reason maintenance`, and no run |
//! | `rolled-back` | 2 | `a` to `e` | A run, and `rollback` |
//!
//! `format_3.rs` says how those of format 3 were made.
//!
//! `CONTAINER` stands for the container's address. A work area knows blobs by their ETags and times, and Azurite gives
//! new ones. So a relay shows the recorded ones until a blob is written again.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::sync::{Arc, OnceLock};

use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::future::join_all;
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use serde_json::Value;

use crate::azurite::{AZURITE, fresh_container};
use crate::format_3::ENDPOINTS;
use crate::old_folders::with_addresses;
use crate::program::{Site, in_repository};
use crate::relay::{self, Answer, Passing};

#[derive(Deserialize)]
struct Fixture {
    messages: Vec<String>,
    blobs: BTreeMap<String, Blob>,
}

#[derive(Deserialize)]
struct Blob {
    #[serde(flatten)]
    version: Version,
    /// With the metadata, as a write gives them.
    headers: HashMap<String, String>,
    #[serde(flatten)]
    content: Content,
}

#[derive(Deserialize)]
struct Version {
    /// Without quotes.
    etag: String,
    modified: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Content {
    Text(String),
    Base64(String),
}

pub struct OldSite {
    pub site: Site,
    /// What the queue still held.
    pub messages: Vec<String>,
    /// The container's address, through the relay.
    pub url: String,
    container: Container,
    versions: Arc<OnceLock<Versions>>,
}

/// Reached without the relay. It keeps one client, as making one for each request would take most of a test's time.
struct Container {
    name: String,
    client: reqwest::Client,
}

/// For each restored blob, the version that Azurite gave it and the recorded one.
struct Versions(Vec<(Version, Version)>);

/// A request of the program.
pub struct Request {
    pub passing: Passing,
    versions: Arc<OnceLock<Versions>>,
}

impl OldSite {
    pub async fn restore(fixture: &str) -> Self {
        Self::restore_behind(fixture, Request::forward).await
    }

    /// Every request goes through `handle`.
    pub async fn restore_behind<F>(fixture: &str, handle: impl Fn(Request) -> F + Clone + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Response> + Send + 'static,
    {
        let bundle = fs::read(in_repository(&format!("tests/product/old-blobs/format-{fixture}.json"))).unwrap();
        let Fixture { messages, blobs } = serde_json::from_slice(&bundle).unwrap();
        let (container, versions) = (Container::create().await, Arc::new(OnceLock::new()));
        let shared = Arc::clone(&versions);
        let endpoint = relay::start(move |passing| handle(Request { passing, versions: shared.clone() })).await;
        let url = format!("{endpoint}/{}", container.name);
        let restored = join_all(blobs.into_iter().map(|(name, blob)| blob.put(&container, name, &url))).await;
        versions.get_or_init(|| Versions(restored));

        let address = |folder| format!("{url}/{folder}?{}", AZURITE.sas("rwdlc"));
        let site = Site::standard().set("CacheControl", "max-age=60").set("Source", address("in"));
        let site = if fixture.starts_with('3') { site.unset("NameTemplate").set("Endpoints", ENDPOINTS) } else { site };
        let site = site.set("Work", address("work")).set("Destination", address("out"));
        Self { site, messages, url, container, versions }
    }

    /// Each report's id and day, such as `a2 d1`. A star marks one that was written since the site was restored.
    pub async fn reports(&self) -> String {
        let read = async |(name, etag): (String, String)| {
            let reply = self.container.get(&format!("/{name}")).await;
            assert_eq!(reply.headers()["content-type"], "application/json", "{name}");
            assert_eq!(reply.headers()["cache-control"], "max-age=60", "{name}");
            let report: Value = serde_json::from_str(&reply.text().await.unwrap()).unwrap();
            let id = report["PackageId"].as_str().unwrap();
            assert_eq!(name, format!("out/{id}.json"));
            let is_restored = self.versions.get().unwrap().0.iter().any(|(real, _)| real.etag == etag);
            format!("{id}{}{}", report["day"], if is_restored { "" } else { "*" })
        };
        join_all(self.etags("out/").await.into_iter().filter(|(name, _)| !name.starts_with("out/lists/")).map(read))
            .await
            .join(" ")
    }

    /// Of the blobs whose names start with `prefix`.
    pub async fn etags(&self, prefix: &str) -> BTreeMap<String, String> {
        let path = format!("?restype=container&comp=list&prefix={prefix}");
        let listing = self.container.get(&path).await.text().await.unwrap();
        let field = |blob: &str, tag| blob.split_once(tag).unwrap().1.split_once('<').unwrap().0.replace('"', "");
        listing.split("<Blob>").skip(1).map(|blob| (field(blob, "<Name>"), field(blob, "<Etag>"))).collect()
    }

    pub async fn remove_source(&self) {
        for name in self.etags("in/").await.keys() {
            send(self.container.request(Method::DELETE, &format!("/{name}"))).await;
        }
    }

    /// Replaces the source with one part, and then the marker.
    pub async fn deliver(&self, part: &str) {
        self.remove_source().await;
        for (name, text) in [("part-0.json", part), ("_SUCCESS", "")] {
            send(self.container.put(&format!("/in/{name}"), text.into())).await;
        }
    }
}

impl Container {
    async fn create() -> Self {
        // Azurite closes an idle connection after a few seconds, which would race with its reuse.
        let client =
            reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0).tls_certs_only([]).build().unwrap();
        let container = Self { name: fresh_container(), client };
        send(container.put("?restype=container", Vec::new())).await;
        container
    }

    /// `path` follows the container's name, and may have a query.
    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let joint = if path.contains('?') { '&' } else { '?' };
        self.client.request(method, format!("{}/{}{path}{joint}{}", AZURITE.endpoint, self.name, AZURITE.sas("rwdlc")))
    }

    async fn get(&self, path: &str) -> reqwest::Response {
        send(self.request(Method::GET, path)).await
    }

    fn put(&self, path: &str, body: Vec<u8>) -> RequestBuilder {
        let request = self.request(Method::PUT, path).header("x-ms-blob-type", "BlockBlob");
        request.header("content-length", body.len()).body(body)
    }
}

async fn send(request: RequestBuilder) -> reqwest::Response {
    request.send().await.unwrap().error_for_status().unwrap()
}

impl Blob {
    /// Returns Azurite's version, and the recorded one.
    async fn put(self, container: &Container, name: String, url: &str) -> (Version, Version) {
        let body = match self.content {
            Content::Text(text) => with_addresses(&name, text, &[("CONTAINER", url)]).into_bytes(),
            Content::Base64(text) => BASE64_STANDARD.decode(text).unwrap(),
        };
        let headers = HeaderMap::try_from(&self.headers).unwrap();
        let reply = send(container.put(&format!("/{name}"), body).headers(headers)).await;
        let header = |name| reply.headers()[name].to_str().unwrap().replace('"', "");
        (Version { etag: header("etag"), modified: header("last-modified") }, self.version)
    }
}

impl Request {
    pub async fn forward(self) -> Response {
        let (mut passing, versions) = (self.passing, self.versions.get().unwrap());
        versions.put_real_into(&mut passing.headers);
        let is_listing = passing.uri.query().is_some_and(|it| it.contains("comp=list"));
        let mut answer = passing.forward().await;
        versions.put_recorded_into(&mut answer, is_listing);
        answer.into_response()
    }
}

impl Versions {
    fn put_real_into(&self, headers: &mut HeaderMap) {
        for condition in ["if-match", "if-none-match", "x-ms-source-if-match"] {
            if let Some((real, _)) = self.0.iter().find(|(_, recorded)| recorded.is_in(headers, condition)) {
                headers.insert(condition, real.quoted().parse().unwrap());
            }
        }
    }

    fn put_recorded_into(&self, answer: &mut Answer, is_listing: bool) {
        if let Some((_, recorded)) = self.0.iter().find(|(real, _)| real.is_in(&answer.headers, "etag")) {
            answer.headers.insert("etag", recorded.quoted().parse().unwrap());
            answer.headers.insert("last-modified", recorded.modified.parse().unwrap());
        }
        if is_listing {
            let as_recorded = |blob: &str| match self.0.iter().find(|(real, _)| blob.contains(&real.etag)) {
                Some((real, old)) => blob.replace(&real.etag, &old.etag).replace(&real.modified, &old.modified),
                None => blob.to_owned(),
            };
            let blobs = str::from_utf8(&answer.body).unwrap().split_inclusive("</Blob>");
            answer.body = blobs.map(as_recorded).collect::<String>().into();
        }
    }
}

impl Version {
    fn quoted(&self) -> String {
        format!("\"{}\"", self.etag)
    }

    fn is_in(&self, headers: &HeaderMap, name: &str) -> bool {
        headers.get(name).is_some_and(|it| *it == self.quoted())
    }
}
