//! The job by host name, over TLS and through a proxy, with no help from the system's certificates.
//!
//! `STATIC_BINARY` names the build that goes to Azure, which is then tested in place of Cargo's.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::azurite::{AZURITE, fresh_container};
use crate::program::{Ended, PROGRAM, Site, lines};
use crate::secure::secure;

/// A proxy that lets `me:secret` tunnel to `host`, which it finds at `port` of this machine. Returns its URL.
async fn proxy_to(host: &str, port: u16) -> String {
    let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://me:secret@{}", socket.local_addr().unwrap());
    let wanted = format!("CONNECT {host}:443 ");
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = socket.accept().await {
            let wanted = wanted.clone();
            tokio::spawn(async move {
                let mut head = String::new();
                while !head.ends_with("\r\n\r\n") {
                    head.push(stream.read_u8().await?.into());
                }
                assert!(head.starts_with(&wanted) && head.contains(": Basic bWU6c2VjcmV0\r\n"), "{head}");
                stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
                tokio::io::copy_bidirectional(&mut stream, &mut TcpStream::connect(("127.0.0.1", port)).await?).await
            });
        }
    });
    url
}

/// A site with data, and with no certificates but those in its `roots.pem`.
fn site() -> Site {
    let site = Site::new().env("SSL_CERT_FILE", "roots.pem").env("SSL_CERT_DIR", "none");
    site.write("roots.pem", "");
    site.deliver(&[&lines(0..20)]);
    site
}

async fn succeeds(site: &Site, command: &str) {
    let program = std::env::var_os("STATIC_BINARY").unwrap_or(PROGRAM.into());
    let ended = Ended::of(site.command_of(program).arg(command).spawn().unwrap()).await;
    assert_eq!(ended.code, Some(0), "{ended:?}");
}

#[tokio::test]
async fn the_job_runs_by_host_name_over_tls() {
    let account = AZURITE.endpoint.rsplit('/').next().unwrap();
    // The static build's own resolver knows that names under `localhost` are loopback. glibc's does not.
    let (host, path) = match std::env::var_os("STATIC_BINARY") {
        Some(_) => (format!("{account}.localhost"), String::new()),
        None => ("localhost".to_owned(), format!("/{account}")),
    };
    let (port, certificate) = secure(&host, &AZURITE.endpoint).await;
    let url = format!("https://{host}:{port}{path}/{}?{}", fresh_container(), AZURITE.sas("rwdlc"));
    let site = site().set("Destination", url);
    site.write("roots.pem", certificate);
    succeeds(&site, "run").await;
    succeeds(&site, "verify").await;
}

#[tokio::test]
async fn the_job_runs_through_the_proxy_that_the_environment_names() {
    // No name under `invalid` has an address, so only the proxy leads there.
    let host = format!("{}.invalid", AZURITE.endpoint.rsplit('/').next().unwrap());
    let (port, certificate) = secure(&host, &AZURITE.endpoint).await;
    let url = format!("https://{host}/{}?{}", fresh_container(), AZURITE.sas("rwdlc"));
    let site = site().set("Destination", url).env("HTTPS_PROXY", proxy_to(&host, port).await);
    site.write("roots.pem", certificate);
    succeeds(&site, "run").await;
    succeeds(&site, "verify").await;
}

/// With no roots at all, not even a client for plain HTTP can be built.
#[tokio::test]
async fn the_program_brings_its_own_roots() {
    let destination = format!("{}/{}?{}", AZURITE.endpoint, fresh_container(), AZURITE.sas("rwdlc"));
    succeeds(&site().set("Destination", destination), "run").await;
}
