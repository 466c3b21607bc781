//! A web server on loopback that answers as a test tells it to, and remembers what it was asked.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::ConnectInfo;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;

#[derive(Clone, Debug)]
pub struct Asked {
    /// How many requests came before it.
    pub number: usize,
    pub peer: SocketAddr,
    pub uri: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Asked {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }
}

pub struct Mock {
    pub url: String,
    asked: Arc<Mutex<Vec<Asked>>>,
}

impl Mock {
    /// A request for which `answer` gives `None` is left hanging.
    pub async fn start(answer: impl Fn(&Asked) -> Option<Response> + Send + Sync + 'static) -> Self {
        let socket = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mock = Self { url: format!("http://{}", socket.local_addr().unwrap()), asked: Arc::default() };
        let (log, answer) = (Arc::clone(&mock.asked), Arc::new(answer));
        let handle = async move |ConnectInfo(peer), uri: Uri, headers, body| {
            let reply = {
                let mut log = log.lock();
                let number = log.len();
                log.push(Asked { number, peer, uri: uri.to_string(), headers, body });
                answer(&log[number])
            };
            match reply {
                Some(reply) => reply,
                None => std::future::pending().await,
            }
        };
        let server = Router::new().fallback(handle).into_make_service_with_connect_info::<SocketAddr>();
        tokio::spawn(axum::serve(socket, server).into_future());
        mock
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.asked.lock().clone()
    }
}

/// The headers that the blob service puts on any reply about a blob.
pub const BLOB_HEADERS: [(&str, &str); 2] = [("etag", "\"0x1\""), ("last-modified", "Tue, 02 Jan 2024 03:04:05 GMT")];

/// The blob service's reply to a write.
pub fn stored() -> Option<Response> {
    Some((StatusCode::CREATED, BLOB_HEADERS).into_response())
}

/// The blob service's refusal.
pub fn refused(status: u16, code: &'static str) -> Option<Response> {
    Some((StatusCode::from_u16(status).unwrap(), [("x-ms-error-code", code)], code).into_response())
}
