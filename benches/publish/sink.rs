//! A stand-in for a blob service 20 ms away. Of each blob it keeps only the size.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::net::SocketAddr;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::serve::{Listener, ListenerExt};
use parking_lot::Mutex;
use tempfile::NamedTempFile;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::runtime::Runtime;
use tokio::task::JoinSet;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::server::TlsStream;
use tokio_rustls::{TlsAcceptor, rustls};

const LATENCY: Duration = Duration::from_millis(20);
/// Those that the service sends, since a client pays for parsing them.
const REPLY_HEADERS: [(&str, &str); 6] = [
    ("etag", "\"0x1\""),
    ("last-modified", "Tue, 02 Jan 2024 03:04:05 GMT"),
    ("server", "Windows-Azure-Blob/1.0"),
    ("x-ms-request-id", "00000000-0000-0000-0000-000000000000"),
    ("x-ms-request-server-encrypted", "true"),
    ("x-ms-version", "2022-11-02"),
];

#[derive(Default)]
pub struct Counts {
    pub connections: u64,
    pub requests: u64,
    /// By the hash of the blob's name, to keep this process small.
    sizes: HashMap<u64, usize>,
}

impl Counts {
    pub fn blobs(&self) -> u64 {
        self.sizes.len() as u64
    }
}

pub struct Sink {
    pub endpoint: String,
    counts: Arc<Mutex<Counts>>,
    certificate: NamedTempFile,
    _runtime: Runtime,
}

impl Sink {
    pub fn start(tls: bool) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let _inside = runtime.enter();
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_nodelay(true).unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let socket = socket.listen(1_024).unwrap();
        let endpoint = format!("{}://{}/account", if tls { "https" } else { "http" }, socket.local_addr().unwrap());

        let (counts, certificate) = (Arc::default(), NamedTempFile::new().unwrap());
        let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        std::fs::write(&certificate, own.cert.pem()).unwrap();
        if tls {
            let config = rustls::ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
            let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
            let config = config.with_single_cert(vec![own.cert.der().clone()], own.signing_key.into()).unwrap();
            serve(Secured { socket, acceptor: Arc::new(config).into(), handshakes: JoinSet::new() }, &counts);
        } else {
            serve(socket, &counts);
        }
        Self { endpoint, counts, certificate, _runtime: runtime }
    }

    /// Both programs read this variable on Linux.
    pub fn trusted_by<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("SSL_CERT_FILE", self.certificate.path())
    }

    pub fn take_counts(&self) -> Counts {
        std::mem::take(&mut self.counts.lock())
    }
}

fn serve(listener: impl Listener<Addr = SocketAddr>, counts: &Arc<Mutex<Counts>>) {
    let (router, counts) = (Router::new().fallback(answer).with_state(Arc::clone(counts)), Arc::clone(counts));
    tokio::spawn(axum::serve(listener.tap_io(move |_| counts.lock().connections += 1), router).into_future());
}

async fn answer(State(counts): State<Arc<Mutex<Counts>>>, method: Method, uri: Uri, body: Bytes) -> Response {
    let size = body.len();
    drop(body);
    tokio::time::sleep(LATENCY).await;
    let mut counts = counts.lock();
    counts.requests += 1;
    let name = counts.sizes.hasher().hash_one(uri.path());
    if method == Method::PUT {
        counts.sizes.insert(name, size);
        return (StatusCode::CREATED, REPLY_HEADERS).into_response();
    }
    // rclone asks for each blob's properties after writing it, whatever its flags.
    match counts.sizes.get(&name) {
        Some(size) => (REPLY_HEADERS, [("content-length", *size)]).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}

struct Secured {
    socket: TcpListener,
    acceptor: TlsAcceptor,
    handshakes: JoinSet<std::io::Result<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl Listener for Secured {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (stream, peer) = Listener::accept(&mut self.socket) => {
                    let handshake = self.acceptor.accept(stream);
                    self.handshakes.spawn(async move { Ok((handshake.await?, peer)) });
                }
                Some(done) = self.handshakes.join_next() => {
                    if let Ok(Ok(connection)) = done {
                        return connection;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.socket.local_addr()
    }
}
