//! The Azure Functions custom handler: the host's calls in, the job's answers out.

mod budget;
mod envelope;
mod event;
mod package;
mod pages;
#[cfg(test)]
mod tests;
mod triggers;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{DefaultBodyLimit, Request};
use axum::response::Response;
use axum::routing::post;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::limit::RequestBodyLimitLayer;
use tower_http::timeout::RequestBodyTimeoutLayer;
use tower_http::trace::TraceLayer;

pub use self::budget::Budget;
pub use self::package::package;
use crate::runtime::Job;
use crate::storage::Location;
use crate::telemetry::Metrics;

/// Ample for an event or a message. A blob trigger sends its whole blob, so it suits the marker only.
const MAX_BODY_BYTES: usize = 4 << 20;
/// A caller that sends nothing for this long, in its headers or its body, is dropped.
const STALL: Duration = Duration::from_secs(30);

pub struct Handler {
    job: Job,
    /// The source's location tells our events from others without asking storage.
    source: Option<Location>,
    metrics: Metrics,
    budget: Budget,
    shutdown: CancellationToken,
    invocations: TaskTracker,
}

impl Handler {
    pub fn new(
        job: Job,
        source: Option<Location>,
        metrics: Metrics,
        budget: Budget,
        shutdown: CancellationToken,
    ) -> Arc<Self> {
        Arc::new(Self { job, source, metrics, budget, shutdown, invocations: TaskTracker::new() })
    }

    /// Returns after the shutdown, once every invocation has saved its progress and freed its claim.
    pub async fn serve(self: Arc<Self>, mut socket: TcpListener) {
        let service = TowerToHyperService::new(Arc::clone(&self).router());
        let mut server = http1::Builder::new();
        // One call to a connection, so that the host never picks an idle one just as we drop it.
        server.timer(TokioTimer::new()).header_read_timeout(STALL).keep_alive(false);
        while let Some((stream, _)) = self.shutdown.run_until_cancelled(Listener::accept(&mut socket)).await {
            let connection = server.serve_connection(TokioIo::new(stream), service.clone());
            // This also ends a caller that never reads its reply.
            self.invocations.spawn(timeout(STALL + self.budget.answer_time() + STALL, connection));
        }
        self.invocations.close();
        self.invocations.wait().await;
    }

    fn router(self: Arc<Self>) -> Router {
        let tracing = TraceLayer::new_for_http()
            // Not the query: it may hold the function key.
            .make_span_with(|request: &Request| tracing::info_span!("call", path = request.uri().path()))
            .on_response(|reply: &Response<_>, took, _: &_| tracing::debug!("{} after {took:.1?}", reply.status()));
        Router::new()
            .route("/AdvanceCursor", post(triggers::advance_cursor))
            .route("/BlobCreated", post(triggers::blob_created))
            .route("/FanOutReport", post(triggers::fan_out_report))
            .fallback(pages::forwarded)
            .layer(DefaultBodyLimit::disable())
            .layer(RequestBodyLimitLayer::new(MAX_BODY_BYTES))
            .layer(RequestBodyTimeoutLayer::new(STALL))
            .layer(CatchPanicLayer::new())
            .layer(tracing)
            .with_state(self)
    }
}
