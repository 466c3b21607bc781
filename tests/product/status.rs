//! What `status` shows of a large source, the history and a pause.

use serde_json::json;

use crate::program::{Site, lines};

/// Only parts 777 and 1234 have a rejected line. Most are empty, which keeps the run short.
pub fn deliver_two_thousand_parts(site: &Site) {
    let mut parts = vec![String::new(); 2_000];
    for number in [0, 777, 1_234, 1_999] {
        parts[number] = lines(number..=number);
    }
    parts[777] += "{\"Downloads\":1}\n";
    parts[1_234] += "{\"Downloads\":1}\n";
    site.deliver(&Vec::from_iter(parts.iter().map(String::as_str)));
}

#[tokio::test]
async fn two_thousand_parts_fit_fifty_lines_that_name_those_in_trouble() {
    let site = Site::new().set("MaxRejectedPercent", 50);
    deliver_two_thousand_parts(&site);
    site.run("published").await;
    let text = site.exits(0, "status").await.out;
    assert!(text.lines().count() <= 50 && text.contains("2,000 parts: done"), "{text}");
    let listed = text.lines().filter_map(|line| line.strip_prefix("  part-")?.split_once(".json"));
    assert_eq!(Vec::from_iter(listed.map(|(number, _)| number)), ["1234", "777"], "{text}");
    let status = site.exits(0, "status --json").await.json();
    assert_eq!(status["generation"]["parts"].as_array().unwrap().len(), 2_000);
}

#[tokio::test]
async fn rejected_lines_in_every_part_fit_fifty_lines_too() {
    let site = Site::new();
    site.deliver(&["{\"Downloads\":1}\n".repeat(20).as_str(); 60]);
    site.run("failed").await;
    let text = site.exits(0, "status").await.out;
    assert!(text.lines().count() <= 50 && text.contains("more rejected"), "{text}");
}

#[tokio::test]
async fn the_history_says_what_can_be_restored() {
    let site = Site::new().set("KeepGenerations", 2);
    for id in ["a", "b", "c"] {
        site.publish(&lines([id])).await;
    }
    let status = site.exits(0, "status --json").await.json();
    let history = status["history"].as_array().unwrap().iter().map(|it| json!([it["generation"], it["kept"]]));
    assert_eq!(Vec::from_iter(history), [json!([1, false]), json!([2, true]), json!([3, true])]);
    assert_eq!(site.exits(0, "status").await.out.matches("published, kept").count(), 2);

    site.exits(0, "rollback --to 2").await;
    let text = site.exits(0, "status").await.out;
    assert!(text.contains("restored, kept") && text.contains("0 written, 1 deleted"), "{text}");
}

#[tokio::test]
async fn control_characters_in_a_pause_reason_never_reach_a_terminal() {
    let (site, reason) = (Site::new(), "red\u{1b}[31m\u{7}\r\nForged:line");
    site.publish(&lines(["a"])).await;
    site.exits(0, &format!("pause --reason {reason}")).await;
    for command in ["status", "run"] {
        let ended = site.exits(0, command).await;
        assert!(ended.out.lines().any(|line| line.starts_with("Paused") && line.contains("Forged:line")), "{ended:?}");
        assert!(!(ended.out.clone() + &ended.log).contains(['\u{1b}', '\u{7}', '\r']), "{ended:?}");
    }
    assert!(site.exits(0, "status --json").await.json()["reason"].as_str().unwrap().contains(reason));
}

#[tokio::test]
async fn the_first_line_says_what_readers_get_and_what_waits() {
    let site = Site::standard();
    let says = async |start: &str, end: &str, state: &str| {
        let text = site.exits(0, "status").await.out;
        let [first, second] = [0, 1].map(|at| text.lines().nth(at).unwrap());
        assert!(
            first.starts_with(start) && first.ends_with(end) && second.contains(state) && !text.contains("% published"),
            "{text}"
        );
    };
    let first_day = "Readers get generation 1, with 9 reports, since 2";
    site.deliver(&[&lines(0..9)]);
    says("Readers get nothing from this job yet", "New data waits for the next run.", "Due").await;
    site.run("published").await;
    says(first_day, " ago). Nothing waits.", "Up to date").await;
    site.deliver(&[&lines(0..2)]);
    site.run("blocked").await;
    says(first_day, "Generation 2 is held, and waits for a person.", "Blocked").await;
    site.exits(0, "approve 2").await;
    says(first_day, "Generation 2 is approved.", "Due: generation 2 is approved").await;
    site.run("published").await;
    site.exits(0, "rollback").await;
    says(first_day, "Generation 2 is undone, and stays out.", "write the right data, or if the rollback was a mistake")
        .await;
    site.deliver(&["nonsense\n"]);
    site.run("failed").await;
    says(first_day, "Generation 3 is bad, and stays out. Generation 2 is undone, and stays out.", "Failed").await;
}

#[tokio::test]
async fn a_site_that_is_gone_fails_the_check_and_its_refill_keeps_the_time_of_publication() {
    let site = Site::standard();
    site.publish(&lines(0..9)).await;
    let readers = site.exits(0, "status --json").await.json()["readers"].take();
    assert!(readers["generation"] == 1 && readers["since"].is_string(), "{readers}");
    std::fs::remove_dir_all(site.path("out")).unwrap();
    let text = site.exits(1, "status --check").await.out;
    assert!(text.starts_with("Readers get nothing: generation 1 is gone") && text.contains("\nDue: "), "{text}");
    site.run("published").await;
    assert_eq!(site.exits(0, "status --check --json").await.json()["readers"], readers);
}
