//! A file on the web as the source. The server is on loopback.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};
use parking_lot::Mutex;

use crate::mock::Mock;
use crate::program::Site;

fn site_of(server: &Mock, path: &str) -> Site {
    Site::new().set("NameTemplate", "{sku}.json").set("Source", format!("{}{path}?key=SECRET", server.url))
}

#[tokio::test]
async fn a_file_is_new_only_if_its_bytes_are_and_a_bad_answer_leaves_the_site() {
    let page = Arc::new(Mutex::new((200, "")));
    let served = Arc::clone(&page);
    let server = Mock::start(move |_| {
        let (status, body) = *served.lock();
        Some((StatusCode::from_u16(status).unwrap(), body).into_response())
    })
    .await;
    let (site, mut said) = (site_of(&server, "/t.csv"), String::new());
    for (answer, state, ids) in [
        ((200, "sku\na\n"), "published", 1),
        ((200, "sku\na\n"), "upToDate", 1),
        ((403, "sku\n"), "failed", 1),
        ((204, ""), "failed", 1),
        ((200, "\n<!DOCTYPE html>\nsku\nb\n"), "failed", 1),
        ((200, "sku\na\nb\n"), "published", 2),
    ] {
        *page.lock() = answer;
        let asked_before = server.asked().len();
        said += &site.run(state).await.to_string();
        assert_eq!((site.ids().len(), server.asked().len() - asked_before), (ids, 1), "{answer:?}");
    }
    let status = site.exits(0, "status --json").await;
    assert_eq!(status.json()["source"]["time"], status.json()["published"]["time"]);
    let stored = site.files("work").into_values().flat_map(|(bytes, _)| bytes).collect::<Vec<_>>();
    assert!(![&said, &status.out, &*String::from_utf8_lossy(&stored)].iter().any(|it| it.contains("SECRET")));
}

#[tokio::test]
async fn a_redirect_is_followed_and_an_unchanged_file_is_not_sent_again() {
    let server = Mock::start(|asked| {
        Some(match asked.header("if-none-match") {
            _ if asked.uri.starts_with("/export") => Redirect::temporary("/blob").into_response(),
            Some("\"v1\"") => StatusCode::NOT_MODIFIED.into_response(),
            _ => ([("etag", "\"v1\""), ("content-type", "text/csv; charset=utf-8")], "sku,n\na,1\n").into_response(),
        })
    })
    .await;
    let site = site_of(&server, "/export");
    site.run("published").await;
    site.run("upToDate").await;
    assert_eq!(server.asked()[3].header("if-none-match"), Some("\"v1\""));
    assert!(server.asked().iter().all(|it| it.header("referer").is_none()));

    let site = site.set("Types", r#"{"n":"number"}"#);
    site.run("published").await;
    assert_eq!(site.read("out/a.json"), r#"{"sku":"a","n":1}"#);
}

#[tokio::test]
async fn a_file_that_changes_between_the_look_and_the_read_is_looked_at_again() {
    // The second run is told that nothing has changed, and then gets other bytes.
    let server = Mock::start(|asked| {
        Some(match asked.number {
            0 => ([("etag", "\"v1\"")], "sku,n\na,1\n").into_response(),
            1 => StatusCode::NOT_MODIFIED.into_response(),
            _ => ([("etag", "\"v2\"")], "sku,n\na,2\n").into_response(),
        })
    })
    .await;
    let site = site_of(&server, "/t.csv");
    site.run("published").await;
    let site = site.set("Types", r#"{"n":"number"}"#);
    site.run("published").await;
    assert_eq!(site.read("out/a.json"), r#"{"sku":"a","n":2}"#);
    site.run("upToDate").await;
}

#[tokio::test]
async fn every_command_that_takes_a_source_takes_a_url() {
    let server = Mock::start(|_| Some("sku\na\n".into_response())).await;
    let url = format!("{}/t.csv?key=SECRET", server.url);
    let site = Site::without_settings();
    assert!(
        site.exits(0, &format!("init --source {url} --destination out")).await.out.contains("Configuration__Source")
    );
    assert!(!site.read("report-fanout.json").contains("t.csv"));
    let site = site.set("Source", &url);
    site.exits(0, "doctor").await;
    site.exits(0, "run --dry-run").await;
    site.fire_timer().await;
    site.exits(0, &format!("split {url} --destination other")).await;
    assert_eq!([site.read("out/a.json"), site.read("other/a.json")], [r#"{"sku":"a"}"#; 2]);
}

#[tokio::test]
async fn plain_http_to_another_machine_is_a_wrong_setting() {
    let ended = Site::new().set("Source", "http://example.invalid/t.csv?key=SECRET").exits(2, "run").await;
    assert!(ended.log.contains("needs https") && !ended.log.contains("SECRET"), "{ended:?}");
}
