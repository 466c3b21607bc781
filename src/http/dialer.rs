//! Opens HTTP/1.1 connections to one origin, with the same roots and proxy as [`client`](super::client).

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures::future::BoxFuture;
use hyper::Uri;
use hyper::http::uri::Scheme;
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::dns::Name;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls_platform_verifier::Verifier;
use std::task::{Context, Poll};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tower::{BoxError, Service, ServiceExt};

use super::MOZILLA_ROOTS;
use super::dns::Resolver;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A connection goes to the origin, or to a proxy that tunnels to it.
type Link = MaybeHttpsStream<TokioIo<TcpStream>>;
type Connection = MaybeHttpsStream<Link>;

#[derive(Clone)]
pub struct Dialer {
    origin: Uri,
    proxy: Option<Intercept>,
    resolver: Resolver,
}

impl Dialer {
    pub fn new(origin: Uri, is_local: bool) -> Self {
        let proxy = if is_local { None } else { Matcher::from_system().intercept(&origin) };
        Self { origin, proxy, resolver: Resolver::default() }
    }

    pub async fn dial(&self) -> Result<Connection, BoxError> {
        let late = |_| Err(format!("no connection within {} s", CONNECT_TIMEOUT.as_secs()).into());
        timeout(CONNECT_TIMEOUT, self.connect()).await.unwrap_or_else(late)
    }

    async fn connect(&self) -> Result<Connection, BoxError> {
        let resolver = self.resolver.clone();
        let mut tcp = HttpConnector::new_with_resolver(tower::service_fn(move |host: Name| {
            let resolver = resolver.clone();
            async move { resolver.addresses_of(host.as_str()).await.map(Vec::into_iter) }
        }));
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        // This shares the time out among a host's addresses, so that a dead one leaves some for the next.
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        // Without this, the kernel might deliver a request many minutes after we gave it up.
        #[cfg(target_os = "linux")]
        tcp.set_tcp_user_timeout(Some(Duration::from_secs(30)));

        let origin = self.origin.clone();
        if origin.scheme() == Some(&Scheme::HTTP) {
            return Ok(Connection::Http(Link::Http(tcp.oneshot(origin).await?)));
        }
        let tls = TLS.clone()?;
        let direct = HttpsConnector::from((tcp, Arc::clone(&tls)));
        let Some(proxy) = &self.proxy else { return Ok(Connection::Http(direct.oneshot(origin).await?)) };
        let mut tunnel = Tunnel::new(proxy.uri().clone(), direct);
        if let Some(credentials) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        HttpsConnector::from((tunnel, tls)).oneshot(origin).await
    }
}

impl Service<Uri> for Dialer {
    type Response = Connection;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Connection, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _origin: Uri) -> Self::Future {
        let dialer = self.clone();
        Box::pin(async move { dialer.dial().await })
    }
}

static TLS: LazyLock<Result<Arc<ClientConfig>, rustls::Error>> = LazyLock::new(|| {
    let provider = CryptoProvider::get_default().cloned().unwrap_or_else(|| aws_lc_rs::default_provider().into());
    let verifier = Verifier::new_with_extra_roots(MOZILLA_ROOTS.iter().cloned(), Arc::clone(&provider))?;
    let config = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    // rustls calls any verifier but its own dangerous. This is the platform's, which reqwest uses too.
    Ok(config.dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth().into())
});

#[cfg(test)]
mod tests {
    use rustls::ServerConfig;
    use tokio::net::TcpListener;
    use tokio_rustls::TlsAcceptor;

    use super::*;

    #[tokio::test]
    async fn a_certificate_that_no_root_vouches_for_is_refused() {
        let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let config = config.with_single_cert(vec![own.cert.der().clone()], own.signing_key.into()).unwrap();
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let dialer = Dialer::new(format!("https://{}", socket.local_addr().unwrap()).parse().unwrap(), true);

        let serve = async { TlsAcceptor::from(Arc::new(config)).accept(socket.accept().await.unwrap().0).await };
        let error = tokio::join!(dialer.dial(), serve).0.err().unwrap();
        assert!(error.to_string().contains("invalid peer certificate"), "{error}");
    }

    #[tokio::test]
    async fn a_handshake_that_gets_no_answer_is_given_up() {
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let dialer = Dialer::new(format!("https://{}", socket.local_addr().unwrap()).parse().unwrap(), true);
        let stay_silent = async {
            let stream = socket.accept().await.unwrap().0;
            stream.readable().await.unwrap();
            tokio::time::pause();
            stream
        };
        let dialed = tokio::join!(timeout(CONNECT_TIMEOUT * 2, dialer.dial()), stay_silent).0.unwrap();
        assert_eq!(dialed.err().unwrap().to_string(), "no connection within 10 s");
    }
}
