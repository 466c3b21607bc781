//! The status page in headless Chromium. With `PICTURES=<folder>` it saves what the browser showed.

use std::process::Stdio;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::program::{Site, client, lines, until};

/// What a test wants to know of a page.
const SURVEY: &str = "const all = selector => [...document.querySelectorAll(selector)];
    return {
        text: document.body.innerText,
        heading: all('h1')[0].innerText,
        overflow: document.documentElement.scrollWidth,
        fetched: performance.getEntriesByType('resource').length,
        foreign: all('script, img').length,
        bars: all('[role=progressbar]').map(bar => bar.firstChild.offsetWidth / bar.offsetWidth),
        columns: all('figure').map(chart => [...chart.querySelectorAll('[role=img] span')].map(it => it.offsetHeight)),
    }";

struct Driver {
    url: String,
    _process: Child,
}

impl Driver {
    async fn start() -> Self {
        let mut command = Command::new(std::env::var_os("CHROMEDRIVER").unwrap_or("chromedriver".into()));
        let started = command.arg("--port=0").stdout(Stdio::piped()).kill_on_drop(true).spawn();
        let mut process = started.expect("needs chromedriver on PATH or in CHROMEDRIVER");
        let mut output = BufReader::new(process.stdout.as_mut().unwrap()).lines();
        loop {
            let line = output.next_line().await.unwrap().expect("chromedriver did not start");
            if let Some((_, port)) = line.split_once("successfully on port ") {
                return Self { url: format!("http://127.0.0.1:{}", port.trim_end_matches('.')), _process: process };
            }
        }
    }

    async fn call(&self, method: &str, path: &str, body: Value) -> Value {
        let request = client().request(method.parse().unwrap(), format!("{}/session{path}", self.url));
        let reply = request.body(body.to_string()).send().await.unwrap().text().await.unwrap();
        serde_json::from_str::<Value>(&reply).unwrap()["value"].take()
    }

    async fn look(&self, url: &str, width: u32, picture: &str) -> Value {
        let quiet = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --hide-scrollbars";
        let arguments: Vec<_> = quiet.split(' ').chain(is_root().then_some("--no-sandbox")).collect();
        let screen = json!({ "deviceMetrics": { "width": width, "height": 760, "pixelRatio": 1, "mobile": false } });
        let options = json!({ "goog:chromeOptions": { "args": arguments, "mobileEmulation": screen } });
        let session = self.call("POST", "", json!({ "capabilities": { "alwaysMatch": options } })).await;
        let id = session["sessionId"].as_str().unwrap_or_else(|| panic!("{session}"));

        self.call("POST", &format!("/{id}/url"), json!({ "url": url })).await;
        let survey = self.call("POST", &format!("/{id}/execute/sync"), json!({ "script": SURVEY, "args": [] })).await;
        let png = self.call("GET", &format!("/{id}/screenshot"), json!({})).await;
        self.call("DELETE", &format!("/{id}"), json!({})).await;
        if let Ok(folder) = std::env::var("PICTURES") {
            let png = BASE64_STANDARD.decode(png.as_str().unwrap()).unwrap();
            std::fs::write(format!("{folder}/{picture}-{width}.png"), png).unwrap();
        }
        survey
    }
}

/// Chromium does not start as root with its sandbox on.
fn is_root() -> bool {
    std::process::Command::new("id").arg("-u").output().is_ok_and(|id| id.stdout == b"0\n")
}

#[tokio::test]
#[ignore = "needs Chromium and chromedriver; run it with `cargo test -- --include-ignored`"]
async fn the_page_shows_progress_and_history_on_a_phone_and_a_desktop() {
    let (site, driver) = (Site::new(), Driver::start().await);
    for reports in [600, 900, 0, 1_000, 1_200] {
        site.deliver(&[&lines(0..reports), &"{\n".repeat(2 + reports % 7)]);
        site.run(if reports == 0 { "failed" } else { "published" }).await;
    }
    site.deliver(&[&(lines(["a"]) + "{\"Downloads\":1}\n"), &lines(2_000..2_300), &lines(3_000..9_000)]);
    let _slow = site.command("run --set MaxWritesPerSecond=100").spawn().unwrap();
    until(|| site.published().len() > 1_600).await;
    let (_handler, url) = site.serve().await;

    for width in [360, 960] {
        let page = driver.look(&format!("{url}/api/status"), width, "working").await;
        assert_eq!(
            [&page["heading"], &page["overflow"], &page["fetched"]],
            [&json!("Working"), &json!(width), &json!(0)]
        );
        assert!(page["text"].as_str().unwrap().contains("Rejected line 2: no top-level PackageId"));
        let bars: Vec<f64> = serde_json::from_value(page["bars"].clone()).unwrap();
        assert!(bars.len() == 3 && bars[0] == 1.0 && 0.0 < bars[2] && bars[2] < 1.0, "{bars:?}");
        let [reports, _, _]: [[u32; 5]; 3] = serde_json::from_value(page["columns"].clone()).unwrap();
        assert!([2, 0, 1, 3, 4].map(|generation| reports[generation]).is_sorted_by(|a, b| a < b), "{reports:?}");
    }
}

#[cfg(unix)]
#[tokio::test]
#[ignore = "needs Chromium and chromedriver; run it with `cargo test -- --include-ignored`"]
async fn a_parts_name_stays_text_and_fits() {
    let (site, driver) = (Site::new(), Driver::start().await);
    let name = format!("\"><img src=x onerror=alert(1)>{}.json", "w".repeat(150));
    site.write(&format!("in/{name}"), "nonsense");
    site.write("in/_SUCCESS", "");
    site.run("failed").await;
    let (_handler, url) = site.serve().await;
    let page = driver.look(&format!("{url}/api/status"), 360, "failed").await;
    assert_eq!([&page["heading"], &page["overflow"], &page["foreign"]], [&json!("Failed"), &json!(360), &json!(0)]);
    assert_eq!(page["text"].as_str().unwrap().matches(&name).count(), 2);
}
