//! A migration that is killed at any of its writes ends, in the next run, as an undisturbed one does.
//!
//! `old_blobs.rs` says how the sites were made. The last write is that of the state. No claim is taken before it, so
//! the next run has none to wait for.

use std::sync::Arc;
use std::time::Duration;

use axum::response::Response;
use futures::{StreamExt, stream};
use serde_json::Value;
use tokio::sync::{Mutex, Notify};

use crate::azurite::AZURITE;
use crate::old_blobs::{OldSite, Request};
use crate::program::Ended;

/// In the work area's address, it tells the late requests of a killed program from those of the next.
const DOOMED: &str = "doomed=1";

#[derive(Clone, Copy, Debug)]
struct Point {
    /// From 1.
    write: usize,
    lands: bool,
}

/// Lets the writes of a doomed program pass one by one, and answers none from `point` on.
struct Trap {
    point: Option<Point>,
    /// Their paths.
    writes: Mutex<Vec<String>>,
    sprung: Notify,
}

/// What users see after a run.
#[derive(Debug, PartialEq)]
struct Ending {
    code: Option<i32>,
    outcome: Value,
    reports: String,
    verification: Value,
}

impl Trap {
    async fn handle(self: Arc<Self>, request: Request) -> Response {
        let (method, uri) = (&request.passing.method, &request.passing.uri);
        let is_watched = self.point.is_none() || uri.query().is_some_and(|it| it.contains(DOOMED));
        if method.is_safe() || !is_watched {
            return request.forward().await;
        }
        let mut writes = self.writes.lock().await;
        writes.push(uri.path().to_owned());
        match self.point.filter(|point| point.write <= writes.len()) {
            None => return request.forward().await,
            Some(point) if point.lands && point.write == writes.len() => drop(request.forward().await),
            Some(_) => {}
        }
        self.sprung.notify_one();
        drop(writes);
        std::future::pending().await
    }
}

async fn restore(fixture: &str, point: Option<Point>) -> (OldSite, Arc<Trap>) {
    let trap = Arc::new(Trap { point, writes: Mutex::default(), sprung: Notify::new() });
    let shared = Arc::clone(&trap);
    (OldSite::restore_behind(fixture, move |request| Arc::clone(&shared).handle(request)).await, trap)
}

async fn run_to_the_end(old: &OldSite) -> Ending {
    let json = |ended: Ended| serde_json::from_str(&ended.json().to_string().replace(&old.url, "")).unwrap();
    let run = old.site.call("run --json").await;
    let (reports, verified) = tokio::join!(old.reports(), old.site.exits(0, "verify --json"));
    Ending { code: run.code, outcome: json(run), reports, verification: json(verified) }
}

async fn killed_at(fixture: &str, point: Point) -> OldSite {
    let (old, trap) = restore(fixture, Some(point)).await;
    let work = format!("{}/work?{}&{DOOMED}", old.url, AZURITE.sas("rwdlc"));
    let mut program = old.site.command("run").env("Configuration__Work", work).spawn().unwrap();
    tokio::select! {
        () = trap.sprung.notified() => program.kill().await.unwrap(),
        status = program.wait() => panic!("{point:?} was not reached: {status:?}, {:?}", Ended::of(program).await),
        () = tokio::time::sleep(Duration::from_secs(120)) => panic!("{point:?} was not reached"),
    }
    old
}

async fn survives_every_kill(fixture: &str, state: &str) {
    let (old, trap) = restore(fixture, None).await;
    let undisturbed = &run_to_the_end(&old).await;
    assert_eq!(undisturbed.outcome["state"], state, "{undisturbed:?}");
    let writes = &trap.writes.lock().await.clone();
    let last = 1 + writes.iter().position(|path| path.ends_with("/_state/job.json")).expect("nothing was migrated");

    // Writes land one by one, so a kill just after one leaves what a kill just before the next does.
    let points = (1..=last).map(|write| Point { write, lands: false }).chain([Point { write: last, lands: true }]);
    let check = |point| async move {
        let ending = run_to_the_end(&killed_at(fixture, point).await).await;
        assert_eq!(&ending, undisturbed, "killed at {point:?} of {:?}", &writes[..last]);
    };
    stream::iter(points).for_each_concurrent(3, check).await;
}

#[tokio::test]
async fn a_published_site_of_format_1_survives_every_kill() {
    survives_every_kill("1-published", "upToDate").await;
}

#[tokio::test]
async fn a_half_published_site_of_format_1_survives_every_kill() {
    survives_every_kill("1-half-published", "published").await;
}

#[tokio::test]
async fn a_bad_site_of_format_1_survives_every_kill() {
    survives_every_kill("1-bad", "failed").await;
}

#[tokio::test]
async fn a_published_site_of_format_2_survives_every_kill() {
    survives_every_kill("2-published", "upToDate").await;
}

#[tokio::test]
async fn a_half_published_site_of_format_2_survives_every_kill() {
    survives_every_kill("2-half-published", "published").await;
}

#[tokio::test]
async fn a_bad_site_of_format_2_survives_every_kill() {
    survives_every_kill("2-bad", "failed").await;
}

#[tokio::test]
async fn a_held_site_of_format_2_survives_every_kill() {
    survives_every_kill("2-held", "blocked").await;
}

#[tokio::test]
async fn a_paused_site_of_format_2_survives_every_kill() {
    survives_every_kill("2-paused", "paused").await;
}

#[tokio::test]
async fn a_rolled_back_site_of_format_2_survives_every_kill() {
    survives_every_kill("2-rolled-back", "waiting").await;
}

#[tokio::test]
async fn a_half_published_site_of_format_3_survives_every_kill() {
    survives_every_kill("3-half-published", "published").await;
}
