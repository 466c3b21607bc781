//! As `killed_migration.rs`, in folders. A file gets its name by a rename, so `strace` kills the program at one.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::process::Output;
use std::time::SystemTime;

use serde_json::Value;

use crate::program::{Ended, PROGRAM, Site};
use crate::{format_2, migration};

const RENAMES: &str = "?rename,?renameat,renameat2";
const STATE: &str = "work/_state/job.json";

/// What users see after a run.
#[derive(Debug, PartialEq)]
struct Ending {
    outcome: Value,
    served: BTreeMap<String, String>,
    verification: Value,
}

fn root(site: &Site) -> String {
    site.path("").canonicalize().unwrap().join("").display().to_string()
}

async fn traced_run(site: &Site, options: &[&str]) -> Output {
    let mut strace = site.command_of("strace");
    strace.env("PATH", std::env::var_os("PATH").unwrap()).args([
        "-f",
        "-s999",
        "-otrace",
        &format!("-etrace={RENAMES}"),
    ]);
    strace.args(options).args([PROGRAM, "run", "--json"]).output().await.expect("strace is not installed")
}

async fn ending(site: &Site, outcome: &str) -> Ending {
    let json = |text: &str| serde_json::from_str(&text.replace(&root(site), "")).unwrap();
    let Ended { out, .. } = site.exits(0, "verify --json").await;
    Ending { outcome: json(outcome), served: site.served(), verification: json(&out) }
}

/// The files that the migration writes, the state last, and the first that the run changes after that.
fn points_in(trace: &str, root: &str) -> Vec<String> {
    let mut names = Vec::<String>::new();
    for name in trace.split('"').filter_map(|it| it.strip_prefix(root)).filter(|it| !it.contains("/.report-fanout-")) {
        if !names.iter().any(|known| known == name) {
            names.push(name.to_owned());
        }
    }
    names.truncate(2 + names.iter().position(|name| name == STATE).expect("nothing was migrated"));
    names
}

async fn survives_every_kill(restore: impl Fn() -> Site, state: &str) {
    let site = restore();
    let run = traced_run(&site, &[]).await;
    let points = points_in(&site.read("trace"), &root(&site));
    let undisturbed = ending(&site, str::from_utf8(&run.stdout).unwrap()).await;
    assert_eq!(undisturbed.outcome["state"], state, "{undisturbed:?}");
    assert!(points[0] != STATE, "{points:?}");

    for point in &points {
        let site = restore();
        let (path, kill) = (format!("-P{}{point}", root(&site)), format!("-einject={RENAMES}:signal=KILL"));
        let killed = traced_run(&site, &[&path, &kill]).await;
        assert_eq!(killed.status.signal(), Some(9), "{point} was not reached: {killed:?}");
        let outcome = site.call("run --json").await.out;
        assert_eq!(ending(&site, &outcome).await, undisturbed, "killed at {point} of {points:?}");
    }
}

#[tokio::test]
#[ignore = "needs strace; run it with `cargo test -- --include-ignored`"]
async fn a_killed_migration_of_format_1_ends_as_an_undisturbed_one() {
    for (fixture, state) in
        [("published", "upToDate"), ("half-published", "published"), ("bad", "failed"), ("adopted", "upToDate")]
    {
        let restore = || {
            let site = migration::site(fixture);
            // The times of the copies go into the names of the new files.
            site.files("work").keys().for_each(|name| site.set_modified(name, SystemTime::UNIX_EPOCH));
            site
        };
        survives_every_kill(restore, state).await;
    }
}

#[tokio::test]
#[ignore = "needs strace; run it with `cargo test -- --include-ignored`"]
async fn a_killed_migration_of_format_2_ends_as_an_undisturbed_one() {
    for (fixture, state) in [
        ("published", "upToDate"),
        ("half-published", "published"),
        ("held", "blocked"),
        ("paused", "paused"),
        ("rolled-back", "waiting"),
        ("bad", "failed"),
        ("staged", "published"),
    ] {
        survives_every_kill(|| format_2::site(fixture), state).await;
    }
}
