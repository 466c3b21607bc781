//! Connections to one origin, for many small requests at once.
//!
//! It is hyper-util's pool with nothing on top. `reqwest` would parse each URL, and copy each request for a redirect.

use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, SizeHint};
use hyper::http::response::Parts;
use hyper::{Request, Uri};
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use tower::BoxError;
use url::{Position, Url};

use super::IDLE_TIMEOUT;
use super::dialer::Dialer;

const FRAME_BYTES: usize = 64 << 10;

pub struct Pool {
    origin: Uri,
    client: Client<Dialer, Payload>,
}

impl Pool {
    /// Only the origin of `url` counts. One that `is_local` is never reached through a proxy.
    pub fn new(url: &Url, is_local: bool) -> Result<Self, hyper::http::Error> {
        let host = &url[Position::BeforeHost..Position::AfterPort];
        let origin = Uri::builder().scheme(url.scheme()).authority(host).path_and_query("/").build()?;
        let mut builder = Client::builder(TokioExecutor::new());
        builder.pool_timer(TokioTimer::new()).pool_idle_timeout(IDLE_TIMEOUT);
        Ok(Self { client: builder.build(Dialer::new(origin.clone(), is_local)), origin })
    }

    /// Only the path and the query of the request's URI count.
    pub async fn open(&self, mut request: Request<Bytes>) -> Result<hyper::Response<hyper::body::Incoming>, BoxError> {
        let mut target = self.origin.clone().into_parts();
        target.path_and_query = request.uri().path_and_query().cloned();
        *request.uri_mut() = Uri::from_parts(target)?;
        let awaited = Arc::new(());
        let request = request.map(|rest| Payload { rest, awaited: Arc::downgrade(&awaited) });
        Ok(self.client.request(request).await?)
    }

    /// The same, for a reply whose body says nothing.
    pub async fn send(&self, request: Request<Bytes>) -> Result<Parts, BoxError> {
        let (head, mut body) = self.open(request).await?.into_parts();
        // A connection takes its next request only once this reply has been read to the end.
        while let Some(Ok(_)) = body.frame().await {}
        Ok(head)
    }
}

/// A body that fails once its request is given up. Otherwise the rest would still be sent, and crowd out the retry.
struct Payload {
    rest: Bytes,
    awaited: Weak<()>,
}

impl Body for Payload {
    type Data = Bytes;
    type Error = &'static str;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        let length = self.rest.len().min(FRAME_BYTES);
        Poll::Ready(match self.awaited.strong_count() {
            0 => Some(Err("the request was given up")),
            _ => (length > 0).then(|| Ok(Frame::data(self.rest.split_to(length)))),
        })
    }

    fn is_end_stream(&self) -> bool {
        self.rest.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.rest.len() as u64)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use axum::response::IntoResponse;
    use futures::{StreamExt, stream};
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::{TcpListener, TcpSocket, TcpStream};

    use super::*;
    use crate::testing::mock::{Mock, stored};

    fn pool_for(url: &str) -> Pool {
        Pool::new(&url.parse().unwrap(), true).unwrap()
    }

    async fn put(pool: &Pool) -> u16 {
        pool.send(Request::put("/a?b").body("{}".into()).unwrap()).await.unwrap().status.as_u16()
    }

    fn connections(mock: &Mock) -> usize {
        BTreeSet::from_iter(mock.asked().iter().map(|asked| asked.peer)).len()
    }

    /// A pool with one idle connection, and the server's end of that.
    async fn after_one_request() -> (Pool, TcpListener, TcpStream) {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let socket = socket.listen(1).unwrap();
        let pool = pool_for(&format!("http://{}", socket.local_addr().unwrap()));
        let (_, stream) = tokio::join!(put(&pool), answer_one(&socket));
        (pool, socket, stream)
    }

    async fn answer_one(socket: &TcpListener) -> TcpStream {
        let mut stream = socket.accept().await.unwrap().0;
        answer(&mut stream).await;
        stream
    }

    async fn answer(stream: &mut TcpStream) {
        let mut request = Vec::new();
        while !request.ends_with(b"{}") {
            request.push(stream.read_u8().await.unwrap());
        }
        stream.write_all(b"HTTP/1.1 201 Created\r\ncontent-length: 0\r\n\r\n").await.unwrap();
    }

    #[tokio::test]
    async fn connections_are_used_again() {
        let mock = Mock::start(|_| stored()).await;
        let pool = pool_for(&format!("{}/container", mock.url));
        stream::iter(0..300).for_each_concurrent(20, async |_| assert_eq!(put(&pool).await, 201)).await;
        assert!(connections(&mock) <= 40);
        let asked = &mock.asked()[0];
        assert_eq!((&*asked.uri, asked.header("host")), ("/a?b", mock.url.strip_prefix("http://")));
    }

    #[tokio::test]
    async fn a_service_that_closes_each_connection_fails_no_request() {
        let mock = Mock::start(|_| Some([("connection", "close")].into_response())).await;
        let pool = pool_for(&mock.url);
        for _ in 0..10 {
            assert_eq!(put(&pool).await, 200);
        }
        assert_eq!(connections(&mock), 10);
    }

    #[tokio::test]
    async fn a_connection_that_the_service_closed_while_idle_costs_no_request() {
        let (pool, socket, mut stream) = after_one_request().await;
        stream.shutdown().await.unwrap();
        assert_eq!(stream.read(&mut [0]).await.unwrap(), 0);
        assert_eq!(tokio::join!(put(&pool), answer_one(&socket)).0, 201);
    }

    #[tokio::test]
    async fn a_request_that_is_given_up_sends_no_more_and_closes_its_connection() {
        const MORE_THAN_SOCKETS_HOLD: usize = 64 << 20;
        let (pool, _socket, mut stream) = after_one_request().await;
        let request = Request::put("/").body(vec![0; MORE_THAN_SOCKETS_HOLD].into()).unwrap();
        tokio::select! {
            _ = pool.send(request) => panic!("it was never answered"),
            first_byte = stream.read_u8() => assert_eq!(first_byte.unwrap(), b'P'),
        }
        assert!(stream.read_to_end(&mut Vec::new()).await.unwrap() < MORE_THAN_SOCKETS_HOLD);
    }
}
