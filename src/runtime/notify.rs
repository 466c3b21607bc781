//! Sends the notices that wait in the state to `NotifyUrl`. That URL is a secret, so no error is passed on as it came.

use std::time::Duration;

use indicatif::HumanCount;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, StatusCode};
use serde_json::json;
use tokio::time::Instant;

use super::error::Result;
use super::job::Job;
use super::outcome::{Outcome, Verdict, purpose_in_words};
use crate::release::{Event, Held, Notice, Purpose};
use crate::settings::NotifyUrl;
use crate::storage::is_loopback;
use crate::telemetry::logs::IN_SUMMARY;
use crate::text::{counted, inert_in_chat};

/// All notices together get this long.
const PATIENCE: Duration = Duration::from_secs(5);
/// Slack cuts a longer text, and Teams refuses a long message.
const MOST_TEXT_CHARS: usize = 3_000;

/// Sends the notices that wait, however the work ended, unless it was stopped.
pub async fn notifying(job: &Job, mut result: Result<Option<Outcome>>) -> Result<Option<Outcome>> {
    if !matches!(result, Ok(None))
        && let Some(warning) = Box::pin(deliver(job)).await
    {
        tracing::warn!(target: IN_SUMMARY, "{warning}");
        result.iter_mut().flatten().for_each(|outcome| outcome.warnings.push(warning.clone()));
    }
    result
}

/// Never fails the job. Returns a warning if a notice is left for the next run.
pub async fn deliver(job: &Job) -> Option<String> {
    let url = job.notify_url.as_ref()?;
    let failure = send_waiting(job, url).await.unwrap_or_else(|error| Some(error.to_string()))?;
    Some(format!("NotifyUrl was not told, because {failure}; the next run tries again"))
}

async fn send_waiting(job: &Job, url: &NotifyUrl) -> Result<Option<String>> {
    let (outbox, deadline) = (job.state.read().await?.state.release.outbox, Instant::now() + PATIENCE);
    let Some(first) = outbox.waiting().next() else { return Ok(None) };
    let (mut sent, mut failure) = (first.id - 1, None);
    for notice in Vec::from_iter(outbox.waiting()) {
        failure = match request(url, Method::POST, payload(notice, &job.destination.address()), deadline).await {
            Ok(status) if status.is_success() => None,
            Ok(status) => Some(format!("it answered HTTP {}", status.as_u16())),
            Err(cause) => Some(cause.to_owned()),
        };
        if failure.is_some() {
            break;
        }
        sent = notice.id;
    }
    job.state
        .update(&|state| !state.release.outbox.is_sent_up_to(sent), &|state| state.release.outbox.mark_sent_up_to(sent))
        .await?;
    Ok(failure)
}

/// Whether the receiver answers at all. It posts nothing.
pub async fn probe(url: &NotifyUrl) -> Result<StatusCode, &'static str> {
    request(url, Method::HEAD, String::new(), Instant::now() + PATIENCE).await
}

async fn request(url: &NotifyUrl, method: Method, body: String, deadline: Instant) -> Result<StatusCode, &'static str> {
    let client = crate::http::client(is_loopback(url.expose())).redirect(reqwest::redirect::Policy::none());
    let send = async {
        client
            .build()?
            .request(method, url.expose().clone())
            .header(CONTENT_TYPE, "application/json")
            .body(body)
            .send()
            .await
    };
    match tokio::time::timeout_at(deadline, send).await {
        Ok(Ok(reply)) => Ok(reply.status()),
        Ok(Err(_)) => Err("it cannot be reached"),
        Err(_) => Err("it did not answer in time"),
    }
}

fn payload(Notice { generation, event, .. }: &Notice, destination: &str) -> String {
    let (state, reason, counts) = match event {
        Event::Held(reasons) => {
            (Verdict::Blocked, Some(Held { number: *generation, reasons: reasons.clone() }.to_string()), None)
        }
        Event::Bad(error) => (Verdict::Failed, Some(error.to_string()), None),
        Event::Refused(refused) => (Verdict::Failed, Some(refused.to_string()), None),
        Event::Published { reports, written, deleted, is_restored } => {
            let purpose = if *is_restored { Purpose::Rollback { last_epoch: 0 } } else { Purpose::Publish };
            let counts = format!(
                "{}, {} written, {} deleted",
                counted(*reports, "report"),
                HumanCount(*written),
                HumanCount(*deleted)
            );
            (Verdict::Published, purpose_in_words(purpose, *generation), Some(counts))
        }
        Event::TakenDown { written, deleted } => {
            let counts = format!("{} written, {} deleted", HumanCount(*written), HumanCount(*deleted));
            (Verdict::Published, purpose_in_words(Purpose::Hide, *generation), Some(counts))
        }
    };
    let mut details = Vec::from_iter(reason.iter().chain(&counts).cloned()).join("; ");
    // A reason ends with the way out, so its middle is what goes.
    let boundaries = Vec::from_iter(details.char_indices().map(|(at, _)| at));
    if boundaries.len() > MOST_TEXT_CHARS {
        details.replace_range(
            boundaries[MOST_TEXT_CHARS / 2]..boundaries[boundaries.len() - MOST_TEXT_CHARS / 2],
            " ... ",
        );
    }
    let text = inert_in_chat(&format!("{state}: generation {generation} for {destination}: {details}."));
    json!({ "text": text, "state": state, "generation": generation, "reason": reason }).to_string()
}
