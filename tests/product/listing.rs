//! When the destination is listed for `SkipUnchanged` and `Prune`.

use std::sync::Arc;

use axum::response::IntoResponse;
use parking_lot::Mutex;
use serde_json::Value;

use crate::mock::{Mock, stored};
use crate::program::{Site, lines, lines_of_day};

#[tokio::test]
async fn one_listing_serves_the_guards_and_the_plan() {
    let site = Site::new().set("SkipUnchanged", true).set("Prune", true);
    let (state_file, phases) = (site.path("work/_state/job.json"), Arc::new(Mutex::new(Vec::new())));
    let seen = Arc::clone(&phases);
    let destination = Mock::start(move |asked| {
        if !asked.uri.contains("comp=list") {
            return stored();
        }
        let state: Value = serde_json::from_slice(&std::fs::read(&state_file).unwrap()).unwrap();
        seen.lock().push(state["content"]["release"]["candidate"]["stage"].clone());
        Some("<EnumerationResults><Blobs/></EnumerationResults>".into_response())
    })
    .await;
    site.set("Destination", format!("{}/account/container?sig=s", destination.url)).publish(&lines(0..5)).await;
    assert_eq!(*phases.lock(), ["built"]);
}

#[tokio::test]
async fn data_that_was_held_is_compared_with_the_destination_as_it_is_by_then() {
    let site = Site::new().set("SkipUnchanged", true).set("MaxShrinkPercent", 10).set("NameTemplate", "{id}.json");
    site.publish(&lines(0..10)).await;
    site.deliver(&[&(lines(0..4) + &lines_of_day(2, [4]))]);
    site.run("blocked").await;
    (1..4).for_each(|id| site.write(&format!("out/{id}.json"), "edited"));
    site.exits(0, "approve").await;
    assert_eq!(site.run("published").await["written"], 4);
    site.exits(0, "verify").await;
}
