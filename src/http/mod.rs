//! What all of our HTTP clients have in common.

mod dns;

use reqwest::{Certificate, Client, ClientBuilder};

/// It trusts Mozilla's roots beside the system's, because the Functions image may have none where we look.
pub fn client(is_local: bool) -> ClientBuilder {
    let roots = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter().flat_map(|root| Certificate::from_der(root));
    let client = Client::builder().tls_certs_merge(roots).dns_resolver(dns::Resolver::default());
    // Plain HTTP may carry a token, which must not leave this machine through a proxy.
    if is_local { client.no_proxy() } else { client }
}
