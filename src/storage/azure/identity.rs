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

use super::token_client::{Refusal, TokenClient, entra_code_in};
use crate::storage::retry::BRIEF;
use crate::storage::token_cache::{Token, TokenCache};
use crate::storage::{Attempt, Fault, Identity, Kind, is_loopback};
use crate::text::root_cause;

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

/// Why one way has given no token.
struct Failure {
    fault: Fault,
    /// False if this way may work in a moment. To go on would then change who the job is.
    may_try_the_next: bool,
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

    async fn token(&self, scopes: &[&str]) -> Result<AccessToken, Failure> {
        let client = self.client().map_err(|error| Failure {
            fault: Fault::new(Kind::Refused, root_cause(&error)),
            may_try_the_next: false,
        })?;
        let client = Arc::new(TokenClient::new(client));
        let asked = async { self.provider(Arc::clone(&client))?.get_token(scopes, None).await };
        match asked.await {
            Ok(token) => Ok(AccessToken::new(token.token.secret().to_owned(), token.expires_on)),
            Err(error) => Err(self.explain(&error, client.refusal())),
        }
    }

    fn client(&self) -> reqwest::Result<reqwest::Client> {
        let authority = variable("AZURE_AUTHORITY_HOST").and_then(|it| it.parse().ok());
        let (is_local, connect_timeout) = match self {
            Self::Managed(_) => (true, CONNECT_TIMEOUT),
            _ => (authority.as_ref().is_some_and(is_loopback), BRIEF),
        };
        crate::http::client(is_local)
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(connect_timeout)
            .build()
    }

    /// Each token gets a new provider, so that a federated token's file is read again.
    fn provider(&self, client: Arc<TokenClient>) -> azure_core_v1::Result<Arc<dyn Provider>> {
        let client_options = ClientOptions {
            retry: RetryOptions::none(),
            transport: Some(Transport::new(client)),
            ..ClientOptions::default()
        };
        let needed = |name| variable(name).ok_or_else(|| std::io::Error::from(std::io::ErrorKind::InvalidInput));
        Ok(match self {
            Self::Managed(client_id) => ManagedIdentityCredential::new(Some(ManagedIdentityCredentialOptions {
                user_assigned_id: client_id.clone().map(UserAssignedId::ClientId),
                client_options,
            }))?,
            Self::AzureCli => AzureCliCredential::new(None)?,
            Self::FederatedToken => WorkloadIdentityCredential::new(Some(WorkloadIdentityCredentialOptions {
                credential_options: ClientAssertionCredentialOptions { client_options },
                ..Default::default()
            }))?,
            Self::ClientSecret => ClientSecretCredential::new(
                &needed("AZURE_TENANT_ID")?,
                needed("AZURE_CLIENT_ID")?,
                needed("AZURE_CLIENT_SECRET")?.into(),
                Some(ClientSecretCredentialOptions { client_options }),
            )?,
        })
    }

    /// The words are our own, because the library's may quote a reply that holds a token.
    fn explain(&self, error: &azure_core_v1::Error, refusal: Option<&Refusal>) -> Failure {
        let refused = |detail| Failure { fault: Fault::new(Kind::Refused, detail), may_try_the_next: true };
        let busy = |detail, may_try_the_next| Failure { fault: Fault::new(Kind::Busy, detail), may_try_the_next };
        let with_code = |code: Option<&String>| code.map(|code| format!(" with {code}")).unwrap_or_default();
        let mut causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
        let advice = match self {
            Self::AzureCli => {
                let code = with_code(causes.find_map(|cause| entra_code_in(&cause.to_string())).as_ref());
                return refused(format!("`az account get-access-token` failed{code} (off Azure, run `az login`)"));
            }
            Self::Managed(_) => "check that it is assigned, and its client id",
            Self::FederatedToken | Self::ClientSecret => {
                "check it, AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_AUTHORITY_HOST"
            }
        };
        match refusal {
            Some(Refusal { status: status @ (408 | 410 | 429 | 500..), .. }) => {
                busy(format!("{self} answered HTTP {status}"), false)
            }
            Some(Refusal { status, code }) => {
                refused(format!("{self} answered HTTP {status}{} ({advice})", with_code(code.as_ref())))
            }
            None if causes.any(|cause| cause.downcast_ref::<reqwest::Error>().is_some_and(|it| !it.is_builder())) => {
                // Only the metadata address may rightly be absent: the same settings are used off Azure.
                busy(
                    format!("{self} cannot be reached"),
                    matches!(self, Self::Managed(_)) && variable("IDENTITY_ENDPOINT").is_none(),
                )
            }
            None => refused(format!("{self} gave no token ({advice})")),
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
            match way.token(&scopes).await {
                Ok(token) => {
                    tracing::debug!("signed in through {way}");
                    self.used.get_or_init(|| way.clone());
                    return Ok(token);
                }
                Err(Failure { fault, may_try_the_next }) => {
                    kind = if fault.is_transient() { fault.kind } else { kind };
                    reasons.push(fault.detail);
                    if !may_try_the_next {
                        break;
                    }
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
