//! One token for all requests. It is renewed in the background, so none of them waits while it is valid.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use time::OffsetDateTime;

use crate::storage::Attempt;
use crate::storage::retry::{LONG, with_timeout};

const RENEW_BEFORE_EXPIRY: Duration = Duration::from_secs(300);
/// The pause after a renewal that failed, or that brought a token already near its end.
const RENEW_PAUSE: Duration = Duration::from_secs(30);

/// A credential that is valid for a while.
pub trait Token: Clone + Send + Sync + 'static {
    fn expiry(&self) -> OffsetDateTime;
}

pub struct TokenCache<T> {
    /// A token and when to renew it.
    cached: Mutex<Option<(T, OffsetDateTime)>>,
    /// Held while fetching, so that 500 writers make one request.
    fetching: Arc<tokio::sync::Mutex<()>>,
}

impl<T> Default for TokenCache<T> {
    fn default() -> Self {
        Self { cached: Mutex::new(None), fetching: Arc::default() }
    }
}

impl<T: Token> TokenCache<T> {
    pub async fn get<F>(self: &Arc<Self>, fetch: impl FnOnce() -> F) -> Attempt<T>
    where
        F: Future<Output = Attempt<T>> + Send + 'static,
    {
        let Some((token, is_due)) = self.valid() else {
            let _turn = self.fetching.lock().await;
            return match self.valid() {
                Some((token, _)) => Ok(token),
                // Boxed, or its size would be allocated for each report too.
                None => Box::pin(fetch()).await.inspect(|token| self.keep(token)),
            };
        };
        if is_due && let Ok(turn) = Arc::clone(&self.fetching).try_lock_owned() {
            let (cache, old, renewal) = (Arc::clone(self), token.clone(), fetch());
            // It ends with the old token, as requests would wait behind it from then on.
            let limit = LONG.min(time_left(&old));
            tokio::spawn(async move {
                let renewed = with_timeout(limit, renewal).await;
                cache.keep(
                    &renewed.inspect_err(|fault| tracing::debug!("cannot renew the token yet: {fault}")).unwrap_or(old),
                );
                drop(turn);
            });
        }
        Ok(token)
    }

    pub fn clear(&self) {
        *self.cached.lock() = None;
    }

    /// With whether it is due for renewal.
    fn valid(&self) -> Option<(T, bool)> {
        let (token, renew_at) = self.cached.lock().clone()?;
        let now = OffsetDateTime::now_utc();
        (now < token.expiry()).then_some((token, renew_at <= now))
    }

    fn keep(&self, token: &T) {
        let after_pause = OffsetDateTime::now_utc() + RENEW_PAUSE.min(time_left(token) / 2);
        *self.cached.lock() = Some((token.clone(), after_pause.max(token.expiry() - RENEW_BEFORE_EXPIRY)));
    }
}

fn time_left(token: &impl Token) -> Duration {
    (token.expiry() - OffsetDateTime::now_utc()).try_into().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};
    use std::sync::atomic::{AtomicUsize, Ordering};

    use azure_core::auth::AccessToken;
    use futures::FutureExt;

    use super::*;

    fn token(secret: &'static str) -> AccessToken {
        AccessToken::new(secret, OffsetDateTime::now_utc() + RENEW_BEFORE_EXPIRY / 2)
    }

    fn due_for_renewal() -> Arc<TokenCache<AccessToken>> {
        let cached = Mutex::new(Some((token("old"), OffsetDateTime::UNIX_EPOCH)));
        Arc::new(TokenCache { cached, ..TokenCache::default() })
    }

    #[tokio::test(start_paused = true)]
    async fn no_request_waits_for_a_renewal_that_hangs() {
        let (cache, renewals) = (due_for_renewal(), AtomicUsize::new(0));
        let hang = || {
            renewals.fetch_add(1, Ordering::Relaxed);
            pending()
        };
        for _ in 0..3 {
            assert_eq!(cache.get(hang).now_or_never().unwrap().unwrap().token.secret(), "old");
            tokio::time::sleep(LONG * 2 / 3).await;
        }
        assert!(cache.fetching.try_lock().is_ok(), "it was not given up");
        assert_eq!(renewals.into_inner(), 1);
    }

    #[tokio::test]
    async fn later_requests_get_the_renewed_token() {
        let cache = due_for_renewal();
        for wanted in ["old", "new"] {
            assert_eq!(cache.get(|| ready(Ok(token("new")))).await.unwrap().token.secret(), wanted);
            tokio::task::yield_now().await;
        }
    }
}
