//! Sends the requests for a token, and notes a refusal itself.
//!
//! The library drops a reply's status if it cannot parse the body, and its messages may quote a token.

use std::sync::OnceLock;

use async_trait::async_trait;
use azure_core_v1::error::{Error, ErrorKind};
use azure_core_v1::http::{AsyncRawResponse, HttpClient, Request};

#[derive(Debug)]
pub struct TokenClient {
    client: reqwest::Client,
    refusal: OnceLock<Refusal>,
}

/// A reply that is no success.
#[derive(Debug)]
pub struct Refusal {
    pub status: u16,
    /// Entra's number for the error, such as `AADSTS7000215`.
    pub code: Option<String>,
}

impl TokenClient {
    pub fn new(client: reqwest::Client) -> Self {
        Self { client, refusal: OnceLock::new() }
    }

    pub fn refusal(&self) -> Option<&Refusal> {
        self.refusal.get()
    }
}

#[async_trait]
impl HttpClient for TokenClient {
    async fn execute_request(&self, request: &Request) -> azure_core_v1::Result<AsyncRawResponse> {
        let reply = self.client.execute_request(request).await?;
        if reply.status().is_success() {
            return Ok(reply);
        }
        let (status, body) = (reply.status().into(), reply.into_body().collect().await.unwrap_or_default());
        self.refusal.get_or_init(|| Refusal { status, code: entra_code_in(&String::from_utf8_lossy(&body)) });
        Err(Error::with_message(ErrorKind::Credential, "the request for a token was refused"))
    }
}

/// The first of Entra's error numbers in any text.
pub fn entra_code_in(text: &str) -> Option<String> {
    const PREFIX: &str = "AADSTS";
    let digits = String::from_iter(text.split_once(PREFIX)?.1.chars().take_while(char::is_ascii_digit).take(10));
    (!digits.is_empty()).then(|| format!("{PREFIX}{digits}"))
}
