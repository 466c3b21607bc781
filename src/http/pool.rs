//! Connections to one origin, for many small requests at once.
//!
//! A general client parses each URL, copies each request in case of a redirect, and opens spare connections. Here a
//! request takes an idle connection or opens one, so there are hardly more connections than requests in flight.

use std::collections::VecDeque;
use std::sync::{Arc, Once, Weak};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::header::{HOST, HeaderValue};
use hyper::http::response::Parts;
use hyper::{Request, Uri};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep};
use tower::BoxError;
use url::{Position, Url};

use super::IDLE_TIMEOUT;
use super::dialer::{Connection, Dialer};

/// A dial that takes this long may have met a limit on connections. Its request then also queues for a used one.
const SLOW_DIAL: Duration = Duration::from_secs(3);

pub struct Pool {
    dialer: Dialer,
    host: HeaderValue,
    /// The most recently used is last.
    idle: Arc<Mutex<Vec<Idle>>>,
    /// Requests whose dial is slow. They are served before any new one.
    queue: Mutex<VecDeque<oneshot::Sender<Connection>>>,
    closer: Once,
}

struct Idle {
    connection: Connection,
    since: Instant,
}

impl Idle {
    fn is_usable(&self) -> bool {
        !self.connection.sender.is_closed() && self.since.elapsed() < IDLE_TIMEOUT
    }
}

impl Pool {
    /// Only the origin of `url` counts. One that `is_local` is never reached through a proxy.
    pub fn new(url: &Url, is_local: bool) -> Result<Self, hyper::http::Error> {
        let host = &url[Position::BeforeHost..Position::AfterPort];
        let origin = Uri::builder().scheme(url.scheme()).authority(host).path_and_query("/").build()?;
        let dialer = Dialer::new(origin, is_local);
        Ok(Self { dialer, host: host.try_into()?, idle: Arc::default(), queue: Mutex::default(), closer: Once::new() })
    }

    /// The request's URI is a path and a query. The reply's body is read and dropped.
    pub async fn send(&self, request: Request<Bytes>) -> Result<Parts, BoxError> {
        let mut request = request.map(Full::new);
        request.headers_mut().insert(HOST, self.host.clone());
        let (connection, reply) = loop {
            let (mut connection, is_reused) = match self.take_idle() {
                Some(connection) => (connection, true),
                // Boxed, or each request would carry the room for a TLS handshake.
                None => tokio::select! {
                    dialed = Box::pin(self.dialer.dial()) => (dialed?, false),
                    used = Box::pin(self.queue_if_slow()) => (used, true),
                },
            };
            match connection.sender.try_send_request(request).await {
                Ok(reply) => break (connection, reply),
                Err(mut error) => match error.take_message() {
                    // It was closed while idle, and nothing has been sent.
                    Some(unsent) if is_reused => request = unsent,
                    _ => return Err(error.into_error().into()),
                },
            }
        };
        // A connection takes its next request only once this reply has been read to the end.
        let (head, mut body) = reply.into_parts();
        while let Some(Ok(_)) = body.frame().await {}
        self.put_back(connection);
        Ok(head)
    }

    fn take_idle(&self) -> Option<Connection> {
        let mut idle = self.idle.lock();
        while idle.pop_if(|it| !it.is_usable()).is_some() {}
        // One may still be sending a body that was refused early.
        let at = idle.iter().rposition(|it| it.connection.sender.is_ready())?;
        Some(idle.remove(at).connection)
    }

    async fn queue_if_slow(&self) -> Connection {
        sleep(SLOW_DIAL).await;
        loop {
            if let Some(connection) = self.take_idle() {
                return connection;
            }
            let (place, turn) = oneshot::channel();
            self.queue.lock().retain(|place| !place.is_closed());
            self.queue.lock().push_back(place);
            if let Ok(mut connection) = turn.await
                && connection.sender.ready().await.is_ok()
            {
                return connection;
            }
        }
    }

    fn put_back(&self, mut connection: Connection) {
        while let Some(first) = self.queue.lock().pop_front() {
            match first.send(connection) {
                Ok(()) => return,
                Err(unwanted) => connection = unwanted,
            }
        }
        self.idle.lock().push(Idle { connection, since: Instant::now() });
        self.closer.call_once(|| drop(tokio::spawn(close_unused(Arc::downgrade(&self.idle)))));
    }
}

/// Closes each connection that has been idle for too long, until the pool is gone.
async fn close_unused(idle: Weak<Mutex<Vec<Idle>>>) {
    loop {
        let until_the_next = {
            let Some(idle) = idle.upgrade() else { return };
            let mut idle = idle.lock();
            idle.retain(Idle::is_usable);
            idle.first().map_or(IDLE_TIMEOUT, |oldest| IDLE_TIMEOUT.saturating_sub(oldest.since.elapsed()))
        };
        sleep(until_the_next).await;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use axum::response::IntoResponse;
    use futures::{StreamExt, stream};
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::{TcpListener, TcpSocket, TcpStream};
    use tokio::time::timeout;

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
    async fn there_are_as_many_connections_as_requests_in_flight() {
        let mock = Mock::start(|_| stored()).await;
        let pool = pool_for(&format!("{}/container", mock.url));
        stream::iter(0..300).for_each_concurrent(20, async |_| assert_eq!(put(&pool).await, 201)).await;
        assert_eq!(connections(&mock), 20);
        let asked = &mock.asked()[0];
        assert_eq!((&*asked.uri, asked.header("host")), ("/a?b", mock.url.strip_prefix("http://")));
    }

    #[tokio::test]
    async fn a_service_that_closes_each_connection_fails_no_request_and_fills_no_pool() {
        let mock = Mock::start(|_| Some([("connection", "close")].into_response())).await;
        let pool = pool_for(&mock.url);
        for _ in 0..10 {
            assert_eq!(put(&pool).await, 200);
        }
        assert_eq!((connections(&mock), pool.idle.lock().len()), (10, 1));
    }

    #[tokio::test]
    async fn a_connection_that_the_service_closed_while_idle_costs_no_request() {
        let (pool, socket, mut stream) = after_one_request().await;
        stream.shutdown().await.unwrap();
        assert_eq!(stream.read(&mut [0]).await.unwrap(), 0);
        assert_eq!(tokio::join!(put(&pool), answer_one(&socket)).0, 201);
    }

    #[tokio::test]
    async fn an_unused_connection_is_closed_and_not_before_its_time() {
        let (pool, _socket, mut stream) = after_one_request().await;
        tokio::time::pause();
        sleep(IDLE_TIMEOUT - Duration::from_secs(10)).await;
        assert_eq!(pool.idle.lock().len(), 1);
        sleep(Duration::from_secs(11)).await;
        assert_eq!(pool.idle.lock().len(), 0);
        assert_eq!(stream.read(&mut [0]).await.unwrap(), 0);
    }

    #[tokio::test]
    async fn a_connection_that_grew_old_while_the_runtime_rested_is_not_used() {
        let mock = Mock::start(|_| stored()).await;
        let pool = pool_for(&mock.url);
        put(&pool).await;
        pool.idle.lock()[0].since -= IDLE_TIMEOUT;
        put(&pool).await;
        assert_eq!(connections(&mock), 2);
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
        assert!(pool.idle.lock().is_empty());
    }

    /// Linux ignores a dial to a socket whose backlog is full.
    #[cfg(target_os = "linux")]
    #[tokio::test]
    async fn where_no_new_connection_can_be_had_requests_share_the_old_ones() {
        let (pool, socket, mut stream) = after_one_request().await;
        let (address, mut backlog) = (socket.local_addr().unwrap(), Vec::new());
        while let Ok(unaccepted) = timeout(Duration::from_millis(200), TcpStream::connect(address)).await {
            backlog.push(unaccepted.unwrap());
        }
        let answer_all_but_late = async {
            sleep(SLOW_DIAL + Duration::from_millis(200)).await;
            for _ in 0..3 {
                answer(&mut stream).await;
            }
        };
        let (first, second, third, ()) = tokio::join!(put(&pool), put(&pool), put(&pool), answer_all_but_late);
        assert_eq!([first, second, third], [201; 3]);
    }
}
