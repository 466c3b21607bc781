//! What a released version has stored must open in this one. Never edit a fixture: add one for a new format.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::program::{Site, in_repository};

fn copy(from: &Path, site: &Site, to: &str) {
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let name = format!("{to}/{}", entry.file_name().to_str().unwrap());
        if entry.path().is_dir() {
            copy(&entry.path(), site, &name)
        } else {
            site.write(&name, fs::read(entry.path()).unwrap())
        }
    }
}

/// A site with `fixture` as its work area, and an empty source.
pub fn restore(fixture: &str) -> Site {
    let site = Site::new();
    copy(&in_repository("tests/product").join(fixture), &site, "work");
    fs::create_dir(site.path("in")).unwrap();
    let destination = site.path("").canonicalize().unwrap().join("out").join("");
    let state = fs::read_to_string(site.path("work/_state/job.json")).unwrap();
    site.write("work/_state/job.json", state.replace("\"DESTINATION\"", &json!(destination).to_string()));
    site
}

/// One generation is published, and the next was stopped after `c`, with `d` and `e` to go. Its first `e` lost.
fn format_1() -> Site {
    restore("format-1")
}

#[tokio::test]
async fn a_format_1_work_area_is_finished_from_its_copies() {
    let site = format_1();
    let before = site.call("status --json").await.json();
    assert_eq!(before["cursor"], "2024-01-01T00:00:00.0000000+00:00");
    assert_eq!(before["generation"]["parts"][0]["rejections"][0]["line"], 3);

    let outcome = site.run("published").await;
    assert_eq!([&outcome["filesCreated"], &outcome["duplicates"], &outcome["linesFailed"]], [6, 1, 1]);
    assert_eq!(site.published(), ["a", "b", "c", "d", "e"]);
    assert_eq!(site.call("cursor get").await.out, "2024-01-02T00:00:00.0000000+00:00\n");
    let verification = site.call("verify --json").await.json();
    assert_eq!(
        [&verification["missingCount"], &verification["differentCount"], &verification["extraCount"]],
        [0, 0, 0]
    );
    assert_eq!(site.call("status --json").await.json()["history"].as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn a_newer_or_damaged_state_is_refused_and_left_alone() {
    for (state, advice) in [(r#"{"format":4000}"#, "upgrade"), (r#"{"format":1,"ep"#, "damaged")] {
        let site = format_1();
        site.write("work/_state/job.json", state);
        assert!(site.run("failed").await["reason"].as_str().unwrap().contains(advice));
        assert_eq!(fs::read_to_string(site.path("work/_state/job.json")).unwrap(), state);
    }
}
