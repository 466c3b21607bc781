//! What all of our HTTP clients have in common, and a lean one for the request that each report costs.

mod dialer;
mod dns;
mod pool;

use std::time::Duration;

use reqwest::{Certificate, Client, ClientBuilder};
// Trusted beside the system's, because the Functions image may have none where we look.
use webpki_root_certs::TLS_SERVER_ROOT_CERTS as MOZILLA_ROOTS;

pub use self::pool::Pool;

/// Shorter than the blob service's own, so that we seldom pick a connection as it closes.
const IDLE_TIMEOUT: Duration = Duration::from_secs(45);

pub fn client(is_local: bool) -> ClientBuilder {
    let roots = MOZILLA_ROOTS.iter().flat_map(|root| Certificate::from_der(root));
    let client = Client::builder().tls_certs_merge(roots).dns_resolver(dns::Resolver::default());
    // Plain HTTP may carry a token, which must not leave this machine through a proxy.
    if is_local { client.no_proxy() } else { client }
}
