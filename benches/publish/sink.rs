//! A stand-in for a distant blob service or bucket. Of each blob it keeps only the size, and on request the name and MD5.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::hash::BuildHasher;
use std::net::SocketAddr;
use std::ops::Bound;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::serve::{Listener, ListenerExt};
use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};
use parking_lot::Mutex;
use tempfile::NamedTempFile;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::runtime::Runtime;
use tokio::task::JoinSet;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::server::TlsStream;
use tokio_rustls::{TlsAcceptor, rustls};

const PAGE_ITEMS: usize = 5_000;
const BUCKET_PAGE_ITEMS: usize = 1_000;
pub const BUCKET: &str = "bucket";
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
    pub lists: u64,
    /// By the hash of the blob's name, to keep this process small.
    sizes: HashMap<u64, usize>,
}

impl Counts {
    pub fn blobs(&self) -> u64 {
        self.sizes.len() as u64
    }
}

#[derive(Clone, Copy)]
pub struct Options {
    pub latency: Duration,
    pub tls: bool,
    pub can_list: bool,
}

struct Service {
    options: Options,
    counts: Mutex<Counts>,
    hashes: Mutex<BTreeMap<String, [u8; 16]>>,
}

pub struct Sink {
    pub endpoint: String,
    service: Arc<Service>,
    certificate: NamedTempFile,
    _runtime: Runtime,
}

impl Sink {
    pub fn start(options @ Options { tls, .. }: Options) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let _inside = runtime.enter();
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_nodelay(true).unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let socket = socket.listen(1_024).unwrap();
        let endpoint = format!("{}://{}/account", if tls { "https" } else { "http" }, socket.local_addr().unwrap());

        let service = Arc::new(Service { options, counts: Mutex::default(), hashes: Mutex::default() });
        let certificate = NamedTempFile::new().unwrap();
        let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        std::fs::write(&certificate, own.cert.pem()).unwrap();
        if tls {
            let config = rustls::ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
            let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
            let config = config.with_single_cert(vec![own.cert.der().clone()], own.signing_key.into()).unwrap();
            serve(Secured { socket, acceptor: Arc::new(config).into(), handshakes: JoinSet::new() }, &service);
        } else {
            serve(socket, &service);
        }
        Self { endpoint, service, certificate, _runtime: runtime }
    }

    /// All three programs read this variable on Linux.
    pub fn trusted_by<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("SSL_CERT_FILE", self.certificate.path())
    }

    pub fn take_counts(&self) -> Counts {
        std::mem::take(&mut self.service.counts.lock())
    }
}

fn serve(listener: impl Listener<Addr = SocketAddr>, service: &Arc<Service>) {
    let router = Router::new().fallback(answer).layer(DefaultBodyLimit::disable()).with_state(Arc::clone(service));
    let service = Arc::clone(service);
    tokio::spawn(axum::serve(listener.tap_io(move |_| service.counts.lock().connections += 1), router).into_future());
}

async fn answer(State(service): State<Arc<Service>>, method: Method, uri: Uri, body: Bytes) -> Response {
    let (size, key, is_bucket) = (body.len(), uri.path().rsplit('/').next().unwrap(), uri.path().contains(BUCKET));
    if service.options.can_list && method == Method::PUT {
        service.hashes.lock().insert(key.to_owned(), Md5::digest(&body).into());
    }
    drop(body);
    tokio::time::sleep(service.options.latency).await;
    let mut counts = service.counts.lock();
    counts.requests += 1;
    if let Some(query) = uri.query().filter(|query| query.contains("comp=list")) {
        counts.lists += 1;
        let marker = query.split('&').find_map(|pair| pair.strip_prefix("marker="));
        return page(&service.hashes.lock(), marker.unwrap_or_default()).into_response();
    } else if let Some(query) = uri.query().filter(|query| query.contains("list-type=2")) {
        counts.lists += 1;
        let value = |name| query.split('&').find_map(|pair| pair.strip_prefix(name)).unwrap_or_default();
        return bucket_page(&service.hashes.lock(), value("prefix="), value("continuation-token=")).into_response();
    }
    let name = counts.sizes.hasher().hash_one(uri.path());
    // A bucket's ETag follows the content, as in its listing.
    let md5 = is_bucket.then(|| service.hashes.lock().get(key).copied()).flatten();
    let headers = (REPLY_HEADERS, md5.map(|md5| [("etag", format!("\"{}\"", hex::encode(md5)))]));
    if method == Method::PUT {
        counts.sizes.insert(name, size);
        return (if is_bucket { StatusCode::OK } else { StatusCode::CREATED }, headers, ()).into_response();
    }
    // rclone asks for each blob's properties after writing it, whatever its flags.
    match counts.sizes.get(&name).copied().or(service.options.can_list.then_some(0)) {
        Some(size) => (headers, [("content-length", size)], ()).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}

fn page(hashes: &BTreeMap<String, [u8; 16]>, marker: &str) -> String {
    let [(_, etag), (_, modified), ..] = REPLY_HEADERS;
    let (mut xml, mut rest) = (String::new(), hashes.range::<str, _>((Bound::Included(marker), Bound::Unbounded)));
    for (name, md5) in rest.by_ref().take(PAGE_ITEMS) {
        let md5 = BASE64_STANDARD.encode(md5);
        write!(
            xml,
            "<Blob><Name>{name}</Name><Properties><Last-Modified>{modified}</Last-Modified><Etag>{etag}</Etag>\
             <Content-Length>0</Content-Length><Content-Type>application/json</Content-Type>\
             <Content-MD5>{md5}</Content-MD5></Properties></Blob>"
        )
        .unwrap();
    }
    let next = rest.next().map_or("", |(name, _)| name);
    format!("<EnumerationResults><Blobs>{xml}</Blobs><NextMarker>{next}</NextMarker></EnumerationResults>")
}

fn bucket_page(hashes: &BTreeMap<String, [u8; 16]>, prefix: &str, token: &str) -> String {
    let rest = hashes.range::<str, _>((Bound::Included(token.max(prefix)), Bound::Unbounded));
    let (mut xml, mut rest) = (String::new(), rest.take_while(|(name, _)| name.starts_with(prefix)));
    for (name, md5) in rest.by_ref().take(BUCKET_PAGE_ITEMS) {
        let properties =
            format!("<LastModified>2024-01-02T03:04:05Z</LastModified><ETag>{}</ETag><Size>0</Size>", hex::encode(md5));
        write!(xml, "<Contents><Key>{name}</Key>{properties}</Contents>").unwrap();
    }
    let next = rest.next().map_or("", |(name, _)| name);
    let end =
        format!("<IsTruncated>{}</IsTruncated><NextContinuationToken>{next}</NextContinuationToken>", !next.is_empty());
    format!("<ListBucketResult>{xml}{end}</ListBucketResult>")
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
