//! S3, and the stores that speak its protocol.
//!
//! The `service` finds the endpoint and the `credentials`. A `bucket` signs each `request` and sends it, and `replies` and
//! `faults` read what comes back. Blocks are gathered into the parts of a `multipart` upload.

mod bucket;
mod credentials;
mod faults;
mod multipart;
mod replies;
mod request;
mod service;
#[cfg(test)]
pub mod tests;

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use hyper::{Method, StatusCode, header};
use tokio::time::Instant;

use self::bucket::Bucket;
use self::multipart::Uploads;
use self::request::Request;
pub use self::service::Service;
use super::{
    Attempt, Backend, Blob, Blocks, Capabilities, Condition, Content, Download, ETag, Exposure, Fault, Kind, Marker,
    Page, PublicAccess, PutOptions, Query, Version,
};

/// One folder of a bucket.
pub struct S3 {
    bucket: Arc<Bucket>,
    prefix: String,
    uploads: Uploads,
}

impl S3 {
    fn request(&self, method: Method, name: &str) -> Request {
        Request::new(method, [&self.prefix, name].concat())
    }

    async fn put_whole(&self, name: &str, body: Bytes, options: &PutOptions) -> Attempt<Version> {
        let request = self.request(Method::PUT, name).with_checked_body(body).with_headers_of(options)?;
        let sent = Instant::now();
        let (head, _) = self.bucket.exchange(request.when(&options.condition)?).await?;
        replies::version_of_write(replies::etag(&head.headers)?, &head.headers, sent.elapsed())
    }

    /// Whether a request with no credentials succeeds.
    async fn answers_strangers(&self, method: Method, name: &str) -> Attempt<bool> {
        let request = self.request(method, name).anonymous().with_header(header::ORIGIN, "https://example.org")?;
        match self.bucket.exchange(request.with_header(header::ACCESS_CONTROL_REQUEST_METHOD, "GET")?).await {
            Err(fault) if fault.is_transient() => Err(fault),
            result => Ok(result.is_ok()),
        }
    }
}

#[async_trait]
impl Backend for S3 {
    fn address(&self, name: &str) -> String {
        format!("s3://{}/{}{name}", self.bucket.name, self.prefix)
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::of_bucket(&self.prefix)
    }

    fn public_access(&self) -> Option<&dyn PublicAccess> {
        Some(self)
    }

    async fn list(&self, query: &Query, from: Option<&Marker>) -> Attempt<Page> {
        let prefix = [&*self.prefix, &query.prefix].concat();
        let parameters = [
            Some(("list-type", "2")),
            Some(("encoding-type", "url")),
            Some(("prefix", &*prefix)),
            (!query.deep).then_some(("delimiter", "/")),
            from.map(|marker| ("continuation-token", &*marker.token)),
        ];
        let request = Request::new(Method::GET, String::new()).with_query(parameters.into_iter().flatten());
        let (head, xml) = self.bucket.exchange(request).await?;
        Ok(replies::page(&xml, &self.prefix, replies::now(&head.headers)?)?.filtered_for(query))
    }

    async fn stat(&self, name: &str) -> Attempt<Blob> {
        replies::blob(name, &self.bucket.exchange(self.request(Method::HEAD, name)).await?.0.headers)
    }

    async fn read(&self, name: &str, range: Option<Range<u64>>, pin: Option<&ETag>) -> Attempt<Download> {
        let condition = pin.cloned().map(Condition::Is).unwrap_or_default();
        let mut request = self.request(Method::GET, name).when(&condition)?;
        if let Some(Range { start, end }) = &range {
            // Offsets count stored bytes, and some stores inflate an object for a reader who does not accept gzip.
            request = request.with_header(header::RANGE, &format!("bytes={start}-{}", end - 1))?;
            request = request.with_header(header::ACCEPT_ENCODING, "gzip")?;
        }
        let (head, body) = self.bucket.send(request).await?.into_parts();
        let version = replies::version(&head.headers)?;
        condition.check(Some(&version))?;
        if range.is_some_and(|range| range.start > 0) && head.status != StatusCode::PARTIAL_CONTENT {
            return Err(Fault::new(Kind::Refused, "the store ignores ranges"));
        }
        let body = body.into_data_stream().map_err(|error| faults::broken(&error)).boxed();
        Ok(Download { version, now: replies::now(&head.headers)?, body })
    }

    async fn put(&self, name: &str, content: &Content, options: &PutOptions) -> Attempt<Version> {
        match content {
            Content::Bytes(body) => self.put_whole(name, body.clone(), options).await,
            // It is boxed, or its size would be allocated for each report too.
            Content::Blocks(blocks) => Box::pin(self.complete_upload(name, blocks, options)).await,
            Content::CopyOf(_) => Err(Fault::new(Kind::CannotCopy, "a bucket cannot fetch a blob")),
        }
    }

    async fn put_block(&self, name: &str, blocks: &Blocks, data: Bytes, options: &PutOptions) -> Attempt<()> {
        self.add_to_upload(name, blocks, &data, options).await
    }

    async fn delete(&self, name: &str, condition: &Condition) -> Attempt<()> {
        self.bucket.exchange(self.request(Method::DELETE, name).when(condition)?).await.map(drop)
    }
}

#[async_trait]
impl PublicAccess for S3 {
    async fn exposure(&self, name: &str) -> Attempt<Exposure> {
        let (head, _) = self.bucket.exchange(self.request(Method::HEAD, name)).await?;
        Ok(Exposure {
            is_public: self.answers_strangers(Method::HEAD, name).await?,
            allows_any_origin: self.answers_strangers(Method::OPTIONS, name).await?,
            is_versioned: head.headers.get("x-amz-version-id").is_some_and(|id| id != "null"),
        })
    }

    async fn answers_anonymous_reads(&self, known: &str) -> Attempt<bool> {
        self.answers_strangers(Method::HEAD, known).await
    }

    async fn may_be_public_elsewhere(&self) -> Attempt<bool> {
        Ok(!self.bucket.service.settings().await?.is_aws_or_local())
    }
}
