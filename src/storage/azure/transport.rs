//! The SDK's way to the network. Its own opens a connection per request and has no timeouts.

use async_trait::async_trait;
use azure_core::error::{Error, ErrorKind};
use azure_core::{Body, HttpClient, Request, Response, StatusCode};
use futures::TryStreamExt;
use reqwest::Client;
use std::time::Duration;

use super::faults::ErrorStatus;
use super::headers;
use crate::storage::retry::BRIEF;
use crate::storage::{Attempt, Fault, Kind};
use crate::text::request_failure;

/// Put Blob aside, few requests are made at once.
const MOST_IDLE_CONNECTIONS: usize = 32;
/// A connection that has served a download keeps a buffer of 400 KB, so one that is not needed goes soon.
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct Transport {
    client: Client,
}

impl Transport {
    pub fn new(loopback: bool) -> Attempt<Self> {
        let client = crate::http::client(loopback)
            .connect_timeout(BRIEF)
            .pool_idle_timeout(IDLE_TIMEOUT)
            .pool_max_idle_per_host(MOST_IDLE_CONNECTIONS)
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            // Offsets count stored bytes, also in a blob with `Content-Encoding: gzip`.
            .no_gzip();
        Ok(Self { client: client.build().map_err(|error| Fault::new(Kind::Refused, request_failure(error)))? })
    }

    /// Any reply but a success is an error that holds an [`ErrorStatus`].
    pub async fn send(&self, request: reqwest::Request) -> azure_core::Result<reqwest::Response> {
        let mut reply = self.client.execute(request).await.map_err(broken)?;
        if reply.status().is_success() {
            return Ok(reply);
        }
        // A connection is reused only if its reply was read to the end.
        while let Ok(Some(_)) = reply.chunk().await {}
        Err(Error::new(ErrorKind::Other, ErrorStatus::new(reply.status(), reply.headers())))
    }
}

fn broken(error: reqwest::Error) -> Error {
    let kind = if error.is_builder() { Kind::Refused } else { Kind::Unanswered };
    Error::new(ErrorKind::Io, Fault::new(kind, request_failure(error)))
}

#[async_trait]
impl HttpClient for Transport {
    async fn execute_request(&self, request: &Request) -> azure_core::Result<Response> {
        let unsupported = || Error::message(ErrorKind::Other, "unsupported request or reply");
        let Body::Bytes(body) = request.body() else { return Err(unsupported()) };
        let method = request.method().as_ref().parse().map_err(|_| unsupported())?;
        let mut ours = self.client.request(method, request.url().clone()).body(body.clone());
        for (name, value) in request.headers().iter() {
            ours = ours.header(name.as_str(), value.as_str());
        }
        let reply = self.send(ours.build().map_err(broken)?).await?;
        let status = StatusCode::try_from(reply.status().as_u16()).map_err(|_| unsupported())?;
        let headers = headers::for_sdk(reply.headers());
        Ok(Response::new(status, headers, Box::pin(reply.bytes_stream().map_err(broken))))
    }
}
