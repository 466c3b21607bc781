//! SIGTERM and Ctrl-C.

use std::fs;

use tokio::process::{Child, Command};

use crate::program::{Ended, Site, lines, lines_of_day, until};

async fn stop(child: Child, signal: &str) -> Ended {
    assert!(Command::new("kill").args([signal, &child.id().unwrap().to_string()]).status().await.unwrap().success());
    Ended::of(child).await
}

#[tokio::test]
async fn a_stopped_run_frees_its_part_and_the_next_goes_on_from_its_checkpoint() {
    for signal in ["-TERM", "-INT"] {
        let site = Site::new();
        site.deliver(&[&lines(0..2_000)]);
        let slow = site.command("run --set MaxWritesPerSecond=20").spawn().unwrap();
        until(|| site.published().len() >= 5).await;
        assert_eq!(stop(slow, signal).await.code, Some(1));
        let written_at = |id: &String| {
            fs::metadata(site.path(&format!("out/recentpopularitydetail_{id}.json"))).unwrap().modified().unwrap()
        };
        let first = site.published();
        let times: Vec<_> = first.iter().map(written_at).collect();

        let ended = site.call("run").await;
        assert!(ended.code == Some(0) && !ended.log.contains("waiting for other workers"), "{ended:?}");
        assert_eq!((site.published().len(), first.iter().map(written_at).collect()), (2_000, times));
    }
}

#[tokio::test]
async fn a_service_outlives_a_failure_and_rereads_its_settings() {
    let site = Site::new();
    site.write("settings.json", "{}");
    site.deliver(&["{\"sku\":\"a\"}"]);
    let service = site.command("run --every 50ms --config settings.json").spawn().unwrap();
    until(|| fs::read_to_string(site.path("work/_state/job.json")).is_ok_and(|it| it.contains("\"bad\""))).await;
    site.write("settings.json", r#"{"Configuration":{"KeyField":"sku"}}"#);
    until(|| site.published() == ["a"]).await;
    assert_eq!(stop(service, "-TERM").await.code, Some(0));
}

/// Stops a command as soon as it has changed the state.
async fn interrupt(site: &Site, arguments: &str) {
    let before = site.read("work/_state/job.json");
    let command = site.command(arguments).spawn().unwrap();
    until(|| site.read("work/_state/job.json") != before).await;
    assert_eq!(stop(command, "-INT").await.code, Some(1));
}

#[tokio::test]
async fn a_member_that_was_in_fields_for_one_cancelled_run_is_never_published() {
    let site = Site::standard().set("Fields", "PackageId");
    site.publish(&lines(0..5_000).replace('}', r#","email":"SECRET"}"#)).await;
    let before = site.files("out");
    interrupt(&site, "run --fields PackageId,email --set MaxWritesPerSecond=1").await;
    site.exits(0, "run").await;
    assert!(site.served().values().all(|report| !report.contains("SECRET")));
    assert!(site.files("out").iter().filter(|(name, file)| before[*name] != **file).count() <= 1);
    site.run("upToDate").await;
}

#[tokio::test]
async fn a_run_that_finishes_a_rollback_says_that_it_has_published() {
    let site = Site::standard();
    for day in 1..=2 {
        site.publish(&lines_of_day(day, 0..50)).await;
    }
    interrupt(&site, "rollback --set MaxWritesPerSecond=1").await;
    site.says("published", &["generation 1 is restored"]).await;
    site.says("waiting", &["`approve 2`"]).await;
}
