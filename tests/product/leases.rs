//! One blob that the service refuses cannot stop the site.

use crate::destination::Container;
use crate::program::{Site, lines_of_day};

const IDS: [&str; 4] = ["a", "b", "c", "d"];

/// The first day is published, and then someone leases `name`.
async fn with_a_lease_on(name: &str) -> (Site, Container) {
    let (site, container) = Container::as_destination_of(Site::standard().set("Manifest", "index.json"));
    site.publish(&lines_of_day(1, IDS)).await;
    container.lease(name).await;
    (site, container)
}

/// The day of each of `IDS`, or 0 if it has no report.
async fn days(container: &Container) -> [u64; 4] {
    let mut days = [0; 4];
    for (day, id) in days.iter_mut().zip(IDS) {
        *day = container.json(&format!("{id}.json")).await.map_or(0, |it| it["day"].as_u64().unwrap());
    }
    days
}

#[tokio::test]
async fn all_else_is_done_and_the_cursor_and_the_flag_wait() {
    for (leased, meanwhile) in [("a.json", [1, 2, 2, 0]), ("d.json", [2, 2, 2, 1]), ("index.json", [2, 2, 2, 0])] {
        let (site, container) = with_a_lease_on(leased).await;
        let progress = || (site.read("work/_state/cursor.json"), site.path("work/_JobSucceeded").exists());
        let (first_cursor, _) = progress();
        site.deliver(&[&lines_of_day(2, ["a", "b", "c"])]);
        for _ in 0..2 {
            site.fails_with(leased).await;
            assert_eq!((days(&container).await, site.kept()), (meanwhile, vec![1, 2]), "{leased}");
            assert_eq!(progress(), (first_cursor.clone(), false), "{leased}");
        }

        container.release(leased).await;
        assert_eq!(site.run("published").await["generation"], 2);
        assert_eq!(days(&container).await, [2, 2, 2, 0], "{leased}");
        assert!(progress().0 != first_cursor && progress().1, "{leased}");
        site.exits(0, "verify").await;
        site.run("upToDate").await;
    }
}

#[tokio::test]
async fn newer_data_still_goes_out_and_a_refused_delete_is_not_forgotten() {
    let (site, container) = with_a_lease_on("d.json").await;
    for day in 2..=3 {
        site.deliver(&[&lines_of_day(day, ["a", "b", "c"])]);
        site.fails_with("d.json").await;
    }
    assert_eq!(days(&container).await, [3, 3, 3, 1]);
    container.release("d.json").await;
    site.run("published").await;
    assert_eq!(days(&container).await, [3, 3, 3, 0]);
}

#[tokio::test]
async fn a_rollback_starts_from_the_generation_that_was_refused() {
    let (site, container) = with_a_lease_on("a.json").await;
    site.deliver(&[&lines_of_day(2, ["a", "b", "c"])]);
    site.fails_with("a.json").await;
    assert_eq!(site.exits(0, "rollback --json").await.json()["generation"], 1);
    site.says("waiting", &["generation 2"]).await;
    assert_eq!(days(&container).await, [1; 4]);
}

#[tokio::test]
async fn the_guards_go_on_working_while_a_blob_is_refused() {
    let (site, _container) = with_a_lease_on("a.json").await;
    site.deliver(&[&(lines_of_day(2, IDS) + &lines_of_day(2, 0..6))]);
    site.fails_with("a.json").await;
    site.deliver(&[&lines_of_day(3, IDS)]);
    site.says("blocked", &["than the 10 published"]).await;
}
