//! Work areas of formats 1 and 2 in blobs open whole. `old_blobs.rs` says how each was made.

use serde_json::Value;

use crate::old_blobs::OldSite;
use crate::program::lines_of_day;

async fn history(old: &OldSite) -> Value {
    old.site.call("status --json").await.json()["history"].take()
}

#[tokio::test]
async fn looking_writes_nothing() {
    for (fixture, foretold, verify_code, entries) in [
        ("1-published", "upToDate", 0, 2),
        ("1-half-published", "due", 1, 1),
        ("1-bad", "failed", 0, 2),
        ("2-published", "upToDate", 0, 2),
        ("2-half-published", "due", 1, 1),
        ("2-bad", "failed", 0, 2),
        ("2-held", "blocked", 0, 1),
        ("2-paused", "paused", 0, 1),
        ("2-rolled-back", "waiting", 0, 3),
    ] {
        let old = OldSite::restore(fixture).await;
        let before = old.etags("").await;
        assert_eq!(history(&old).await.as_array().unwrap().len(), entries, "{fixture}");
        old.site.exits(verify_code, "verify").await;
        let outcome = old.site.call("run --dry-run --json").await.json();
        assert_eq!(outcome["state"], foretold, "{fixture}: {outcome}");
        assert_eq!(old.etags("").await, before, "{fixture}");
    }
}

#[tokio::test]
async fn published_data_stays_published_and_can_be_restored_after_the_next() {
    for fixture in ["1-published", "2-published"] {
        let mut old = OldSite::restore(fixture).await;
        let cursor = old.site.exits(0, "cursor get").await.out;
        let before = history(&old).await;
        for _ in 0..2 {
            assert_eq!(old.site.run("upToDate").await["generation"], 2, "{fixture}");
        }
        assert_eq!((history(&old).await, old.site.call("cursor get").await.out), (before, cursor), "{fixture}");
        assert_eq!(old.reports().await, "a2 b2 c2 d1", "{fixture}");

        old.deliver(&lines_of_day(3, ["a", "b", "c"])).await;
        // Otherwise `d`, which was left behind, could hold the generation.
        old.site = old.site.set("Prune", false);
        assert_eq!(old.site.run("published").await["generation"], 3, "{fixture}");
        assert_eq!(old.site.exits(0, "rollback --json").await.json()["generation"], 2, "{fixture}");
        assert_eq!(old.reports().await, "a2* b2* c2* d1", "{fixture}");
        old.site.exits(0, "verify").await;
    }
}

#[tokio::test]
async fn a_rollback_can_be_the_first_command() {
    let old = OldSite::restore("2-published").await;
    assert_eq!(old.site.exits(0, "rollback --json").await.json()["generation"], 1);
    assert_eq!(old.reports().await.replace('*', ""), "a1 b1 c1 d1");
    old.site.says("waiting", &["generation 2"]).await;
    old.site.exits(0, "verify").await;
}

#[tokio::test]
async fn half_published_data_is_finished_without_the_source() {
    for (fixture, marker) in [("1-half-published", "00:01:05"), ("2-half-published", "00:00:19")] {
        let old = OldSite::restore(fixture).await;
        old.remove_source().await;
        assert_eq!(old.site.run("published").await["generation"], 2, "{fixture}");
        assert_eq!(old.reports().await.replace('*', ""), "a2 b2 c2 d1 e2", "{fixture}");
        assert_eq!(old.site.call("cursor get").await.out, format!("2024-01-01T{marker}.0000000+00:00\n"));
        old.site.exits(0, "verify").await;
    }
}

#[tokio::test]
async fn the_message_left_in_the_queue_is_dropped_and_the_timer_finishes_its_work() {
    for fixture in ["1-half-published", "2-half-published"] {
        let old = OldSite::restore(fixture).await;
        assert_eq!(old.site.drain_queue(&old.messages[0]).await, 0, "{fixture}");
        old.site.fire_timer().await;
        assert_eq!(old.reports().await.replace('*', ""), "a2 b2 c2 d1 e2", "{fixture}");
        assert_eq!(old.site.run("upToDate").await["generation"], 2, "{fixture}");
        old.site.exits(0, "verify").await;
    }
}

#[tokio::test]
async fn bad_data_stays_failed_until_there_is_new_data() {
    for fixture in ["1-bad", "2-bad"] {
        let old = OldSite::restore(fixture).await;
        for _ in 0..2 {
            old.site.fails_with("was accepted (part-0.json, line 1").await;
        }
        assert_eq!(old.reports().await, "a1 b1 c1 d1", "{fixture}");
        old.deliver(&lines_of_day(3, ["a", "b", "c", "d"])).await;
        old.site.run("published").await;
        assert_eq!(old.reports().await, "a3* b3* c3* d3*", "{fixture}");
        old.site.exits(0, "verify").await;
    }
}

#[tokio::test]
async fn held_paused_and_undone_data_waits_for_the_operator() {
    for (fixture, state, words, command, reports) in [
        ("2-held", "blocked", "`approve 2`", "approve 2", "a2 b1 c1 d1"),
        ("2-paused", "paused", "maintenance", "resume", "a2 b2 c2 d2"),
        ("2-rolled-back", "waiting", "`approve 2`", "approve 2", "a2 b2 c2 d2 e2"),
    ] {
        let old = OldSite::restore(fixture).await;
        for _ in 0..2 {
            old.site.says(state, &[words]).await;
        }
        assert_eq!(old.reports().await, "a1 b1 c1 d1", "{fixture}");
        old.site.exits(0, command).await;
        assert_eq!(old.site.run("published").await["generation"], 2, "{fixture}");
        assert_eq!(old.reports().await.replace('*', ""), reports, "{fixture}");
        old.site.exits(0, "verify").await;
    }
}
