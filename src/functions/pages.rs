//! The two HTTP functions, whose requests the host forwards as they came.

use std::sync::Arc;

use askama::Template;
use axum::Json;
use axum::extract::State;
use axum::http::header::{ACCEPT, CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, VARY};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{Html, IntoResponse, Response};
use indicatif::HumanCount;

use super::Handler;
use super::envelope::ErrorReply;
use crate::cursor::{ReadCursor, Timestamp, document};
use crate::inspect::diff::{self, Diff};
use crate::inspect::status::{self, Status};
use crate::release::HistoryEntry;
use crate::runtime::Verdict;

/// The page needs nothing but its own style, so nothing else is allowed to load or run.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

pub async fn forwarded(State(handler): State<Arc<Handler>>, method: Method, uri: Uri, headers: HeaderMap) -> Response {
    // The host matches routes in any letter case.
    let reply = match (method, uri.path().trim_end_matches('/').to_ascii_lowercase().as_str()) {
        (Method::GET, "/api/status") => status(&handler, &headers).await,
        (Method::GET, "/api/cursor") => cursor(&handler).await,
        _ => Ok(StatusCode::NOT_FOUND.into_response()),
    };
    ([(CACHE_CONTROL, "no-store")], reply).into_response()
}

async fn cursor(handler: &Handler) -> Result<Response, ErrorReply> {
    let document = handler.job.cursor().load().await.and_then(|value| document::encode(&value, None));
    Ok(([(CONTENT_TYPE, "application/json")], document.map_err(ErrorReply::new)?).into_response())
}

async fn status(handler: &Handler, headers: &HeaderMap) -> Result<Response, ErrorReply> {
    let status = status::status(&handler.job).await;
    let code = if status.readable { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    if !status.readable {
        tracing::error!("{}", status.reason.as_deref().unwrap_or_default());
    }
    let accepted = headers.get(ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let body = if accepted.to_ascii_lowercase().contains("text/html") {
        // The status matters more, and is shown even if this cannot be.
        let diff = diff::of_hold(&handler.job).await.inspect_err(|error| tracing::warn!("{error}")).ok().flatten();
        Html(
            StatusPage { status: &status, diff, time: Status::short_time(&Timestamp::clamped(chrono::Utc::now())) }
                .render()
                .map_err(ErrorReply::new)?,
        )
        .into_response()
    } else {
        Json(status).into_response()
    };
    Ok((code, [(VARY, "Accept"), (CONTENT_SECURITY_POLICY, POLICY)], body).into_response())
}

#[derive(Template)]
#[template(path = "status.html")]
struct StatusPage<'a> {
    status: &'a Status,
    diff: Option<Diff>,
    /// When it was made.
    time: String,
}

/// One figure over the recent generations.
struct Chart {
    title: &'static str,
    most: String,
    columns: Vec<Bar>,
}

struct Bar {
    label: String,
    percent: f64,
    published: bool,
}

impl StatusPage<'_> {
    fn tone(&self) -> &'static str {
        match self.status.state {
            Verdict::Paused if !self.status.is_site_gone() && !self.status.is_exposed => "paused",
            _ if self.status.needs_a_person() => "problem",
            Verdict::UpToDate | Verdict::Published => "good",
            _ => "busy",
        }
    }

    fn seconds_to_refresh(&self) -> u32 {
        if self.status.has_work { 5 } else { 30 }
    }

    fn charts(&self) -> [Chart; 3] {
        let count = |value: f64| HumanCount(value as u64).to_string();
        [
            self.chart("Reports", |it| if it.published { it.totals.reports as f64 } else { 0.0 }, count),
            self.chart("Rejected rows", |it| it.totals.counts.rejected as f64, count),
            self.chart("Duration", |it| it.seconds, |seconds| format!("{seconds:.1} s")),
        ]
    }

    fn chart(&self, title: &'static str, figure: fn(&HistoryEntry) -> f64, show: fn(f64) -> String) -> Chart {
        let history = || self.status.history.iter().map(|past| &past.entry);
        let most = history().map(figure).fold(0.0, f64::max);
        let column = |record: &HistoryEntry| Bar {
            label: format!("{}: {}", Status::short_time(&record.time), show(figure(record))),
            percent: if most > 0.0 { (figure(record) / most * 100.0).round() } else { 0.0 },
            published: record.published,
        };
        Chart { title, most: show(most), columns: history().map(column).collect() }
    }
}

/// Cuts a message into plain texts, each with the code that follows it in backticks. Our commands get the program's name.
fn with_code(message: &str) -> Vec<(&str, Option<String>)> {
    const COMMANDS: [&str; 9] =
        ["approve", "cursor", "diff", "doctor", "resume", "rollback", "run", "verify", "withdraw"];
    let (mut pieces, mut rest) = (Vec::new(), message);
    while let [text, code, after] = Vec::from_iter(rest.splitn(3, '`'))[..] {
        let is_ours = code.split(' ').next().is_some_and(|word| COMMANDS.contains(&word));
        pieces.push((text, Some(format!("{}{code}", if is_ours { "report-fanout " } else { "" }))));
        rest = after;
    }
    pieces.push((rest, None));
    pieces
}
