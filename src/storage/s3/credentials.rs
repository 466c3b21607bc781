//! Finds credentials where AWS's own tools do, and renews them before they expire.

use std::sync::Arc;
use std::time::Duration;

use aws_credential_types::Credentials;
use aws_lc_rs::{digest, hmac};
use bytes::Bytes;
use parking_lot::Mutex;
use reqsign_aws_core::{
    AssumeRoleWithWebIdentityCredentialProvider, Credential, DefaultCredentialProvider, ECSCredentialProvider,
    IMDSv2CredentialProvider, ProcessCredentialProvider,
};
use reqsign_command_execute_tokio::TokioCommandExecute;
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{Context, Env, Error, HttpSend, ProvideCredentialDyn};
use reqsign_file_read_tokio::TokioFileRead;
use time::OffsetDateTime;

use crate::storage::retry::BRIEF;
use crate::storage::token_cache::{Token, TokenCache};
use crate::storage::{Attempt, Fault, Kind};
use crate::text::request_failure;

/// Keys with no expiry are read again after this time, as a file may get new ones.
const REREAD_AFTER: Duration = Duration::from_secs(3600);
/// Where there is no metadata service, nothing answers at its address.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const METADATA_SERVICE: &str = "the machine's role";
const NONE_FOUND: &str = "there are no AWS credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or give the job a role";

type Provider = Box<dyn ProvideCredentialDyn<Credential = Credential>>;

pub struct SignIn {
    sources: Arc<Sources>,
    cache: Arc<TokenCache<Keys>>,
}

struct Sources {
    context: Context,
    /// Each has its name, and they are in the order in which they are tried.
    providers: [(&'static str, Provider); 5],
    /// Once one has given credentials, no other is asked, so the job never becomes someone else.
    used: Mutex<Option<&'static str>>,
}

#[derive(Clone)]
struct Keys {
    credentials: Credentials,
    expiry: OffsetDateTime,
}

impl Token for Keys {
    fn expiry(&self) -> OffsetDateTime {
        self.expiry
    }
}

impl SignIn {
    pub fn new(context: Context) -> Self {
        // The library's own chain goes on to the next source when one fails.
        let own_keys = DefaultCredentialProvider::builder().no_web_identity().no_process().no_ecs().no_imds().build();
        let providers: [(_, Provider); 5] = [
            ("AWS's variables or a profile", Box::new(own_keys)),
            ("a web identity", Box::new(AssumeRoleWithWebIdentityCredentialProvider::default())),
            ("the profile's credential_process", Box::new(ProcessCredentialProvider::default())),
            ("the container's role", Box::new(ECSCredentialProvider::default())),
            (METADATA_SERVICE, Box::new(IMDSv2CredentialProvider::default())),
        ];
        Self { sources: Arc::new(Sources { context, providers, used: Mutex::default() }), cache: Arc::default() }
    }

    pub async fn credentials(&self) -> Attempt<Credentials> {
        Ok(self.cache.get(|| Arc::clone(&self.sources).fetch()).await?.credentials)
    }

    /// The store has called them expired.
    pub fn forget(&self) {
        self.cache.clear();
    }

    pub fn way_used(&self) -> Option<&'static str> {
        *self.sources.used.lock()
    }
}

impl Sources {
    async fn fetch(self: Arc<Self>) -> Attempt<Keys> {
        let used = *self.used.lock();
        for (way, provider) in self.providers.iter().filter(|(way, _)| used.is_none_or(|used| used == *way)) {
            match provider.provide_credential_dyn(&self.context).await {
                Ok(Some(found)) => {
                    *self.used.lock() = Some(way);
                    return Ok(keys_of(found));
                }
                Ok(None) => {}
                Err(_) if *way == METADATA_SERVICE && used.is_none() => {}
                Err(error) => {
                    let kind = if error.is_retryable() { Kind::Busy } else { Kind::Refused };
                    return Err(Fault::new(kind, format!("cannot sign in through {way}: {}", reason(&error))));
                }
            }
        }
        Err(Fault::new(Kind::Refused, NONE_FOUND))
    }
}

/// What follows a colon may be a service's reply or a program's output, and so hold a secret.
fn reason(error: &Error) -> String {
    let code = error.context().iter().find_map(|it| it.strip_prefix("error_code: "));
    let words = error.to_string().split(':').next().unwrap_or_default().to_owned();
    code.map_or(words.clone(), |code| format!("{words} ({code})"))
}

fn keys_of(Credential { access_key_id, secret_access_key, session_token, expires_in }: Credential) -> Keys {
    Keys {
        credentials: Credentials::new(access_key_id, secret_access_key, session_token, None, env!("CARGO_PKG_NAME")),
        expiry: expires_in.map_or(OffsetDateTime::now_utc() + REREAD_AFTER, |it| it.as_system_time().into()),
    }
}

pub fn context(environment: impl Env) -> Context {
    let context = Context::new().with_env(environment).with_file_read(TokioFileRead);
    context.with_command_execute(TokioCommandExecute).with_http_send(Platform).with_crypto(Platform)
}

/// Lends the library the HTTP client and the cryptography that we have anyway.
#[derive(Debug)]
struct Platform;

impl HttpSend for Platform {
    async fn http_send(&self, request: hyper::Request<Bytes>) -> reqsign_core::Result<hyper::Response<Bytes>> {
        let broken = |error| Error::unexpected(request_failure(error)).set_retryable(true);
        // Plain HTTP goes only to this machine's own services.
        let client = crate::http::client(request.uri().scheme_str() == Some("http"));
        let client = client.connect_timeout(CONNECT_TIMEOUT).timeout(BRIEF).redirect(reqwest::redirect::Policy::none());
        let reply =
            client.build().map_err(broken)?.execute(request.try_into().map_err(broken)?).await.map_err(broken)?;
        let (status, headers) = (reply.status(), reply.headers().clone());
        if status.is_server_error() || matches!(status.as_u16(), 408 | 429) {
            return Err(Error::unexpected(format!("HTTP {}", status.as_u16())).set_retryable(true));
        }
        let mut response = hyper::Response::new(reply.bytes().await.map_err(broken)?);
        (*response.status_mut(), *response.headers_mut()) = (status, headers);
        Ok(response)
    }
}

fn sized<const N: usize>(hash: impl AsRef<[u8]>) -> reqsign_core::Result<[u8; N]> {
    hash.as_ref().try_into().map_err(|_| Error::unexpected("a hash has the wrong length"))
}

impl CryptoProvider for Platform {
    fn sha1(&self, input: &[u8]) -> reqsign_core::Result<[u8; 20]> {
        sized(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> reqsign_core::Result<[u8; 32]> {
        sized(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> reqsign_core::Result<[u8; 20]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key), input))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> reqsign_core::Result<[u8; 32]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }
}
