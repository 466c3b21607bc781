//! Sends the notices that wait in the state to `NotifyUrl`. That URL is a secret, so no error is passed on as it came.

use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, StatusCode};
use tokio::time::Instant;

use super::error::Result;
use super::job::Job;
use super::notice_body::NoticeBody;
use super::outcome::Outcome;
use super::state::State;
use crate::release::Outbox;
use crate::settings::{NoticeFormat, Webhook};
use crate::storage::is_loopback;
use crate::telemetry::logs::IN_SUMMARY;

/// All notices together get this long.
const PATIENCE: Duration = Duration::from_secs(5);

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
    let Some(webhook) = &job.webhook else { return forget_failures(job).await.err().map(|error| error.to_string()) };
    let failure = send_waiting(job, webhook).await.unwrap_or_else(|error| Some(error.to_string()))?;
    Some(format!("NotifyUrl was not told, because {failure}; the next run tries again"))
}

/// A webhook that has been removed fails no more.
async fn forget_failures(job: &Job) -> Result<()> {
    let has_failed = |state: &State| state.release.outbox.lasting_failure().is_some();
    if job.state.last_seen().as_ref().is_some_and(has_failed) {
        job.state.update(&has_failed, &|state| state.release.outbox.forget_failures()).await?;
    }
    Ok(())
}

async fn send_waiting(job: &Job, webhook: &Webhook) -> Result<Option<String>> {
    let (outbox, deadline) = (job.state.read().await?.state.release.outbox, Instant::now() + PATIENCE);
    let Some(first) = outbox.waiting().next() else { return Ok(None) };
    let (mut sent, mut failure) = (first.id - 1, None);
    for notice in Vec::from_iter(outbox.waiting()) {
        failure = post(webhook, NoticeBody::of(notice, &job.destination.address()), deadline).await.err();
        if failure.is_some() {
            break;
        }
        sent = notice.id;
    }
    let note = |outbox: &mut Outbox| outbox.note_try(sent, failure.as_deref());
    let is_news = |state: &State| {
        let mut noted = state.release.outbox.clone();
        note(&mut noted);
        noted != state.release.outbox
    };
    job.state.update(&is_news, &|state| note(&mut state.release.outbox)).await?;
    Ok(failure)
}

/// Whether the receiver answers at all. It posts nothing.
pub async fn probe(webhook: &Webhook) -> Result<(), String> {
    request(webhook, Method::HEAD, String::new(), Instant::now() + PATIENCE).await.map(drop)
}

pub async fn send_test(webhook: &Webhook, destination: &str) -> Result<(), String> {
    post(webhook, NoticeBody::test(destination), Instant::now() + PATIENCE).await
}

async fn post(webhook: &Webhook, body: NoticeBody, deadline: Instant) -> Result<(), String> {
    let status = request(webhook, Method::POST, body.to_json(webhook.format).to_string(), deadline).await?;
    if status.is_success() { Ok(()) } else { Err(format!("it answered HTTP {}", status.as_u16())) }
}

async fn request(webhook: &Webhook, method: Method, body: String, deadline: Instant) -> Result<StatusCode, String> {
    let (url, is_google) = (webhook.expose(), webhook.format == NoticeFormat::GoogleChat);
    let content_type = if is_google { "application/json; charset=UTF-8" } else { "application/json" };
    let client = crate::http::client(is_loopback(url)).redirect(reqwest::redirect::Policy::none());
    let send = async {
        client.build()?.request(method, url.clone()).header(CONTENT_TYPE, content_type).body(body).send().await
    };
    match tokio::time::timeout_at(deadline, send).await {
        Ok(Ok(reply)) => Ok(reply.status()),
        Ok(Err(_)) => Err("it cannot be reached".into()),
        Err(_) => Err("it did not answer in time".into()),
    }
}
