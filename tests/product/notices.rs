//! `NotifyUrl` and `status --check`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::{Value, json};

use crate::mock::Mock;
use crate::program::{Site, lines};

const SECRET: &str = "s3cr3t";

/// It answers with the status that is set, and not at all for 0.
async fn receiver() -> (Site, Mock, Arc<AtomicU16>) {
    let status = Arc::new(AtomicU16::new(200));
    let answer = Arc::clone(&status);
    let mock = Mock::start(move |_| {
        StatusCode::from_u16(answer.load(Ordering::Relaxed)).ok().map(IntoResponse::into_response)
    })
    .await;
    (Site::standard().set("NotifyUrl", format!("{}/{SECRET}", mock.url)).env("RUST_LOG", "trace"), mock, status)
}

fn notices(mock: &Mock) -> Vec<Value> {
    mock.asked().iter().map(|asked| serde_json::from_slice(&asked.body).unwrap()).collect()
}

fn states(mock: &Mock) -> String {
    Vec::from_iter(notices(mock).iter().map(|it| format!("{} {}", it["state"].as_str().unwrap(), it["generation"])))
        .join(", ")
}

#[tokio::test]
async fn each_event_is_told_once_and_check_fails_while_a_person_is_needed() {
    let (site, mock, _) = receiver().await;
    for (table, state) in [
        (lines(0..4), "published"),
        (lines(0..1), "blocked"),
        ("nonsense\n".into(), "failed"),
        (lines(0..5), "published"),
    ] {
        site.deliver(&[&table]);
        site.run(state).await;
        site.call("run").await;
        site.exits(i32::from(state != "published"), "status --check").await;
    }
    site.exits(0, "rollback").await;
    site.exits(0, "pause").await;
    site.exits(1, "status --check").await;
    assert_eq!(states(&mock), "published 1, blocked 2, failed 3, published 4, published 1");
    assert_eq!(notices(&mock)[4]["reason"], "generation 1 is restored");
    assert!(notices(&mock)[1]["text"].as_str().unwrap().contains("`approve 2`"));
}

#[tokio::test]
async fn a_receiver_that_is_down_or_silent_stops_nothing_and_is_told_later() {
    let (site, mock, status) = receiver().await;
    for (answer, count) in [(500, 4), (0, 5)] {
        status.store(answer, Ordering::Relaxed);
        site.deliver(&[&lines(0..count)]);
        let ended = site.exits(0, "run --json").await;
        assert!(ended.out.contains("NotifyUrl was not told") && !format!("{ended:?}").contains(SECRET), "{ended:?}");
    }
    status.store(200, Ordering::Relaxed);
    for _ in 0..2 {
        assert_eq!(site.run("upToDate").await["warnings"], json!([]));
    }
    assert_eq!(states(&mock), "published 1, published 1, published 1, published 2");
    assert!(!site.files("work").values().any(|(bytes, _)| String::from_utf8_lossy(bytes).contains(SECRET)));
}

#[tokio::test]
async fn the_function_app_tells_of_its_own_work_and_of_a_command_that_had_no_url() {
    let (site, mock, _) = receiver().await;
    let site = site.env("RUST_LOG", "info");
    for count in [4, 5] {
        site.deliver(&[&lines(0..count)]);
        site.invoke("AdvanceCursor", json!({})).await;
    }
    site.exits(0, "rollback --set NotifyUrl=").await;
    site.invoke("AdvanceCursor", json!({})).await;
    assert_eq!(states(&mock), "published 1, published 2, published 1");
}

#[tokio::test]
async fn a_members_name_can_mention_nobody_and_link_nowhere() {
    let (site, mock, _) = receiver().await;
    site.publish(&lines(0..1)).await;
    let member = "<!channel> @here &lt; [a](https://example.org) www.example.org #general";
    site.deliver(&[&json!({ "PackageId": 0, member: 1 }).to_string()]);
    site.run("blocked").await;
    let notice = &notices(&mock)[1];
    let text = notice["text"].as_str().unwrap();
    assert!(
        ["<", "@", "&", "](", "://", ".org", "#g"].iter().all(|it| !text.contains(it)) && text.contains("channel"),
        "{text}"
    );
    assert!(notice["reason"].as_str().unwrap().contains(member));
}

#[tokio::test]
async fn doctor_tries_the_url_without_posting_and_init_does_not_write_it() {
    let (site, mock, _) = receiver().await;
    site.deliver(&[&lines(0..2)]);
    assert!(site.exits(0, "doctor").await.out.contains("NotifyUrl's host answers"));
    assert!(mock.asked().iter().all(|asked| asked.body.is_empty()));
    for (code, command) in [
        (1, "doctor --set NotifyUrl=http://127.0.0.1:9/"),
        (2, "run --set NotifyUrl="),
        (0, "init --source in --destination out --set NotifyUrl=http://127.0.0.1:9/"),
    ] {
        assert!(!format!("{:?}", site.exits(code, &format!("{command}{SECRET}")).await).contains(SECRET));
    }
    assert!(!site.read("report-fanout.json").contains(SECRET));
}

#[tokio::test]
async fn each_service_gets_the_payload_that_it_asks_for() {
    let (site, mock, _) = receiver().await;
    site.deliver(&[&lines(0..2)]);
    for format in ["slack", "google-chat", "discord", "teams", "json"] {
        site.exits(0, &format!("doctor --notify --set NotifyFormat={format}")).await;
    }
    let [slack, google, discord, teams, plain] = &notices(&mock)[..] else { panic!("not one test each") };
    let text = &plain["text"];
    assert_eq!(*plain, json!({ "text": text, "state": "test", "generation": null, "reason": null }));
    assert_eq!([slack, google], [&json!({ "text": text }); 2]);
    assert_eq!(*discord, json!({ "content": text, "allowed_mentions": { "parse": [] } }));
    let card = &teams["attachments"][0];
    assert_eq!(
        [&teams["type"], &card["contentType"], &card["content"]["type"]],
        ["message", "application/vnd.microsoft.card.adaptive", "AdaptiveCard"]
    );
    assert_eq!([&card["content"]["body"][0]["text"], &teams["text"]], [text; 2]);

    site.exits(0, "run --set NotifyFormat=discord").await;
    assert!(notices(&mock)[5]["content"].as_str().unwrap().starts_with("Published: generation 1"));
}

#[tokio::test]
async fn a_test_notice_that_is_refused_or_has_nowhere_to_go_fails_doctor() {
    let (site, _mock, status) = receiver().await;
    site.deliver(&[&lines(0..2)]);
    status.store(400, Ordering::Relaxed);
    assert!(site.exits(1, "doctor --notify").await.out.contains("HTTP 400"));
    assert!(site.unset("NotifyUrl").exits(1, "doctor --notify").await.out.contains("check NotifyUrl"));
}

#[tokio::test]
async fn a_notice_that_keeps_failing_fails_the_check_until_it_is_sent_or_the_url_is_removed() {
    let (site, _mock, status) = receiver().await;
    for (count, mending) in [(4, "run"), (5, "run --set NotifyUrl=")] {
        status.store(404, Ordering::Relaxed);
        site.publish(&lines(0..count)).await;
        site.exits(0, "status --check").await;
        site.run("upToDate").await;
        assert!(
            site.exits(1, "status --check --set NotifyUrl=")
                .await
                .out
                .contains("keeps failing, because it answered HTTP 404")
        );
        status.store(200, Ordering::Relaxed);
        site.exits(0, mending).await;
        site.exits(0, "status --check").await;
    }
}
