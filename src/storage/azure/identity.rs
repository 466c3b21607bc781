//! Tokens from managed identity, `az login`, or the `AZURE_*` variables that other Azure tools read.

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use azure_core::auth::{AccessToken, TokenCredential};
use azure_core::error::{Error, ErrorKind};
use azure_core_v1::credentials::TokenCredential as Provider;
use azure_core_v1::http::{ClientOptions, RetryOptions, Transport};
use azure_identity::{
    AzureCliCredential, ClientAssertionCredentialOptions, ClientSecretCredential, ClientSecretCredentialOptions,
    ManagedIdentityCredential, ManagedIdentityCredentialOptions, UserAssignedId, WorkloadIdentityCredential,
    WorkloadIdentityCredentialOptions,
};

use crate::storage::retry::BRIEF;
use crate::storage::token_cache::{Token, TokenCache};
use crate::storage::{Attempt, Fault, Identity, Kind, is_loopback};

/// Off Azure the metadata address never answers, and `az` must get its turn within the same request.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, PartialEq)]
enum Way {
    /// A user-assigned identity has a client id.
    Managed(Option<String>),
    AzureCli,
    FederatedToken,
    ClientSecret,
}

impl Way {
    /// A variable that another tool needs must not change who the job is, so those that read one come last.
    fn all_for(identity: &Identity) -> Vec<Self> {
        let is_managed = identity.managed || variable("IDENTITY_ENDPOINT").is_some();
        let by_variable = variable("AZURE_CLIENT_ID").filter(|_| is_managed && identity.client_id.is_none());
        let ways = [
            is_managed.then(|| Self::Managed(identity.client_id.clone())),
            Some(Self::AzureCli),
            variable("AZURE_FEDERATED_TOKEN_FILE").map(|_| Self::FederatedToken),
            variable("AZURE_CLIENT_SECRET").map(|_| Self::ClientSecret),
            by_variable.map(|id| Self::Managed(Some(id))),
        ];
        ways.into_iter().flatten().collect()
    }

    /// A new one for each token, so that a federated token's file is read again.
    fn provider(&self) -> azure_core_v1::Result<Arc<dyn Provider>> {
        let options = |is_local, connect_timeout| {
            let client = crate::http::client(is_local).redirect(reqwest::redirect::Policy::none());
            let client = client.connect_timeout(connect_timeout).build().map_err(std::io::Error::other)?;
            let transport = Some(Transport::new(Arc::new(client)));
            azure_core_v1::Result::Ok(ClientOptions {
                retry: RetryOptions::none(),
                transport,
                ..ClientOptions::default()
            })
        };
        let authority = variable("AZURE_AUTHORITY_HOST").and_then(|it| it.parse().ok());
        let for_authority = || options(authority.as_ref().is_some_and(is_loopback), BRIEF);
        let needed = |name| variable(name).ok_or_else(|| std::io::Error::from(std::io::ErrorKind::InvalidInput));
        Ok(match self {
            Self::Managed(client_id) => ManagedIdentityCredential::new(Some(ManagedIdentityCredentialOptions {
                user_assigned_id: client_id.clone().map(UserAssignedId::ClientId),
                client_options: options(true, CONNECT_TIMEOUT)?,
            }))?,
            Self::AzureCli => AzureCliCredential::new(None)?,
            Self::FederatedToken => WorkloadIdentityCredential::new(Some(WorkloadIdentityCredentialOptions {
                credential_options: ClientAssertionCredentialOptions { client_options: for_authority()? },
                ..Default::default()
            }))?,
            Self::ClientSecret => ClientSecretCredential::new(
                &needed("AZURE_TENANT_ID")?,
                needed("AZURE_CLIENT_ID")?,
                needed("AZURE_CLIENT_SECRET")?.into(),
                Some(ClientSecretCredentialOptions { client_options: for_authority()? }),
            )?,
        })
    }

    /// In our own words, because the library's may quote a reply that holds a token.
    fn explain(&self, error: &azure_core_v1::Error) -> Fault {
        use azure_core_v1::error::ErrorKind::{Connection, Io};
        let advice = match self {
            Self::AzureCli => {
                return Fault::new(Kind::Refused, "`az account get-access-token` failed (off Azure, run `az login`)");
            }
            Self::Managed(_) => "check that it is assigned, and its client id",
            Self::FederatedToken | Self::ClientSecret => {
                "check it, AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_AUTHORITY_HOST"
            }
        };
        let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
        let is_unreachable = causes.clone().any(|cause| cause.is::<reqwest::Error>());
        let causes: Vec<&azure_core_v1::Error> = causes.filter_map(|cause| cause.downcast_ref()).collect();
        match causes.iter().find_map(|cause| cause.http_status()).map(u16::from) {
            Some(status @ (408 | 410 | 429 | 500..)) => {
                Fault::new(Kind::Busy, format!("{self} answered HTTP {status}"))
            }
            Some(status) => Fault::new(Kind::Refused, format!("{self} answered HTTP {status} ({advice})")),
            None if is_unreachable && causes.iter().any(|cause| matches!(cause.kind(), Io | Connection)) => {
                Fault::new(Kind::Busy, format!("{self} cannot be reached"))
            }
            None => Fault::new(Kind::Refused, format!("{self} gave no token ({advice})")),
        }
    }
}

impl fmt::Display for Way {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Managed(None) => "managed identity",
            Self::Managed(Some(_)) => "user-assigned managed identity",
            Self::AzureCli => "`az login`",
            Self::FederatedToken => "sign-in by AZURE_FEDERATED_TOKEN_FILE",
            Self::ClientSecret => "sign-in by AZURE_CLIENT_SECRET",
        })
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub struct Tokens {
    sign_in: Arc<SignIn>,
    cache: Arc<TokenCache<AccessToken>>,
}

struct SignIn {
    /// The ways of signing in, in the order to try them.
    ways: Vec<Way>,
    /// The first that has worked. No other is tried from then on: we never change who we are.
    used: OnceLock<Way>,
}

impl Tokens {
    pub fn new(identity: &Identity) -> Self {
        Self {
            sign_in: Arc::new(SignIn { ways: Way::all_for(identity), used: OnceLock::new() }),
            cache: Arc::default(),
        }
    }

    /// In words. `None` until there has been a token.
    #[cfg(feature = "cli")]
    pub fn way_used(&self) -> Option<String> {
        self.sign_in.used.get().map(Way::to_string)
    }
}

impl SignIn {
    async fn fetch(self: Arc<Self>, scopes: Vec<String>) -> Attempt<AccessToken> {
        let (mut kind, mut reasons) = (Kind::Refused, Vec::new());
        let scopes = Vec::from_iter(scopes.iter().map(String::as_str));
        for way in self.used.get().map_or(&self.ways[..], std::slice::from_ref) {
            let asked = async { way.provider()?.get_token(&scopes, None).await };
            match asked.await {
                Ok(token) => {
                    tracing::debug!("signed in through {way}");
                    self.used.get_or_init(|| way.clone());
                    return Ok(AccessToken::new(token.token.secret().to_owned(), token.expires_on));
                }
                Err(error) => {
                    let fault = way.explain(&error);
                    kind = if fault.is_transient() { fault.kind } else { kind };
                    reasons.push(fault.detail);
                }
            }
        }
        Err(Fault::new(kind, format!("no key, SAS or token: {}", reasons.join("; "))))
    }
}

#[async_trait]
impl TokenCredential for Tokens {
    async fn get_token(&self, scopes: &[&str]) -> azure_core::Result<AccessToken> {
        let fetch = || Arc::clone(&self.sign_in).fetch(scopes.iter().map(|scope| scope.to_string()).collect());
        self.cache.get(fetch).await.map_err(|fault| Error::new(ErrorKind::Credential, fault))
    }

    async fn clear_cache(&self) -> azure_core::Result<()> {
        self.cache.clear();
        Ok(())
    }
}

impl fmt::Debug for Tokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tokens").finish_non_exhaustive()
    }
}

impl Token for AccessToken {
    fn expiry(&self) -> time::OffsetDateTime {
        self.expires_on
    }
}
