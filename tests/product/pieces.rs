//! A generation takes over the pieces of parts that have not changed.

use std::time::SystemTime;

use crate::program::{Site, long_lines};

/// Three parts, each large enough to be a piece. The last two both have the ids 100 to 109.
async fn published() -> Site {
    let site = Site::standard().set("Duplicates", "last").set("MaxPrunePercent", 100);
    site.deliver(&[&long_lines(0..50), &long_lines(50..110), &long_lines(100..150).replace('x', "y")]);
    site.run("published").await;
    site
}

fn replace(site: &Site, part: &str, rows: &str) {
    site.write(&format!("in/{part}"), rows);
    site.set_modified("in/_SUCCESS", SystemTime::now());
}

#[tokio::test]
async fn only_the_changed_part_is_converted_and_the_rest_outlives_the_generation_that_made_it() {
    let site = published().await.set("KeepGenerations", 1);
    let before = site.data_files(".jsonl");
    for day in 1..=3 {
        replace(&site, "part-0.json", &(long_lines(0..50) + &long_lines([1_000 + day])));
        assert_eq!(site.run("published").await["written"], 1);
    }
    let after = site.data_files(".jsonl");
    assert_eq!((after.len(), after.iter().filter(|name| before.contains(name)).count()), (3, 2));

    let served = site.served();
    std::fs::remove_dir_all(site.path("out")).unwrap();
    site.exits(0, "verify --repair").await;
    assert_eq!(site.served(), served);
}

#[tokio::test]
async fn what_is_taken_over_gives_what_a_fresh_conversion_does() {
    let site = published().await;
    site.write("in/a-first.json", "\n{\"PackageId\":\"0\"}\n");
    replace(&site, "part-2.json", &long_lines(105..150).replace('x', "y"));
    let outcome = site.run("published").await;
    let (served, explained) = (site.served(), site.call("explain 100 --json").await.json());
    assert!(served["100.json"].contains("xx") && served["105.json"].contains("yy"));
    assert_eq!((explained["part"].as_str(), explained["line"].as_u64()), (Some("part-1.json"), Some(51)));

    let before = site.data_files(".jsonl");
    let fresh = site.exits(0, "run --force --json").await.json();
    assert!(
        ["generation", "totalLines", "duplicates", "warnings"].iter().all(|it| fresh[it] == outcome[it]),
        "{fresh}"
    );
    assert_eq!(site.served(), served);
    let forced = site.data_files(".jsonl").into_iter().filter(|name| !before.contains(name));
    assert_eq!(forced.count(), 4, "--force has taken a piece over");
}

#[tokio::test]
async fn a_damaged_piece_is_made_again() {
    let site = published().await;
    site.data_files(".entries").iter().for_each(|name| site.write(name, "damaged"));
    replace(&site, "part-0.json", &long_lines(1..50));
    site.exits(0, "run --set Adopt=true").await;
    site.exits(0, "verify").await;
    assert_eq!(site.ids().len(), 149);
}

#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "needs strace; run it with `cargo test -- --include-ignored`"]
async fn an_unchanged_file_is_not_read_and_a_changed_one_is_mended() {
    let site = published().await;
    // This settles the reports that were written in the last tick of the clock.
    replace(&site, "part-0.json", &long_lines(0..51));
    site.run("published").await;
    let (report, time) = site.files("out")["out/7.json"].clone();
    site.write("out/7.json", String::from_utf8_lossy(&report).replace('x', "z"));
    site.set_modified("out/7.json", time);
    replace(&site, "part-0.json", &long_lines(0..49));
    let mut traced = site.command_of("strace");
    traced.env("PATH", std::env::var("PATH").unwrap()).args([
        "-f",
        "-e",
        "trace=open,openat",
        "-o",
        "trace",
        crate::program::PROGRAM,
        "run",
    ]);
    assert!(traced.status().await.unwrap().success());
    assert!(site.read("trace").contains("out/7.json") && !site.read("trace").contains("out/8.json"));
    assert_eq!(site.read("out/7.json").as_bytes(), report);
}

#[tokio::test]
async fn an_older_site_that_is_moved_into_place_is_mended() {
    let site = published().await;
    site.served().iter().for_each(|(name, body)| site.write(&format!("old/{name}"), body.replace('x', "z")));
    replace(&site, "part-0.json", &long_lines(0..51));
    site.run("published").await;
    std::fs::remove_dir_all(site.path("out")).unwrap();
    std::fs::rename(site.path("old"), site.path("out")).unwrap();
    replace(&site, "part-0.json", &long_lines(0..50));
    site.run("published").await;
    site.exits(0, "verify").await;
}
