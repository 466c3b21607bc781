//! TLS before a plain server, with a certificate of its own making.

use std::sync::Arc;

use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::{TlsAcceptor, rustls};
use url::Url;

/// Serves as `host` what is at the loopback address `plain`. Returns the port, and the certificate to trust.
pub async fn secure(host: &str, plain: &str) -> (u16, String) {
    let own = rcgen::generate_simple_self_signed([host.to_owned()]).unwrap();
    let config = rustls::ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = config.with_single_cert(vec![own.cert.der().clone()], own.signing_key.into()).unwrap();
    let (acceptor, socket) = (TlsAcceptor::from(Arc::new(config)), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let (port, plain) = (socket.local_addr().unwrap().port(), Url::parse(plain).unwrap().port().unwrap());
    tokio::spawn(async move {
        while let Ok((stream, _)) = socket.accept().await {
            let handshake = acceptor.accept(stream);
            tokio::spawn(async move {
                let mut behind = TcpStream::connect(("127.0.0.1", plain)).await?;
                tokio::io::copy_bidirectional(&mut handshake.await?, &mut behind).await
            });
        }
    });
    (port, own.cert.pem())
}
