//! The status page in a browser.

use serde_json::json;

use crate::browser::Driver;
use crate::program::{Site, lines, until};
use crate::status::deliver_two_thousand_parts;

/// What a test wants to know of a page.
const SURVEY: &str = "const all = selector => [...document.querySelectorAll(selector)];
    return {
        text: document.body.innerText,
        readers: all('h1')[0].innerText,
        heading: all('.state strong')[0].innerText,
        commands: all('.state code').map(code => [code.innerText, code.getClientRects().length]),
        overflow: document.documentElement.scrollWidth,
        fetched: performance.getEntriesByType('resource').length,
        screens: document.documentElement.scrollHeight / innerHeight,
        refresh: all('meta[http-equiv=refresh]')[0].content,
        parts: all('.part bdi').map(name => name.innerText),
        history: all('main > table tr').slice(1).map(row => [0, 2, 3].map(cell => row.cells[cell].innerText)),
        foreign: all('script, img').length,
        bars: all('[role=progressbar]').map(bar => bar.firstChild.offsetWidth / bar.offsetWidth),
        columns: all('figure').map(chart => [...chart.querySelectorAll('[role=img] span')].map(it => it.offsetHeight)),
    }";

#[tokio::test]
#[ignore = "needs Chromium and chromedriver; run it with `cargo test -- --include-ignored`"]
async fn the_page_shows_progress_and_history_on_a_phone_and_a_desktop() {
    let (site, driver) = (Site::new().set("MaxRejectedPercent", 50), Driver::start().await);
    for reports in [600, 900, 0, 1_000, 1_200] {
        site.deliver(&[&lines(0..reports), &"{}\n".repeat(2 + reports % 7)]);
        site.run(if reports == 0 { "failed" } else { "published" }).await;
    }
    site.deliver(&[&(lines(["a"]) + "{\"Downloads\":1}\n"), &lines(2_000..2_300), &lines(3_000..9_000)]);
    let _slow = site.command("run --set MaxWritesPerSecond=100").spawn().unwrap();
    until(|| site.published().len() > 1_600).await;
    let (_handler, url) = site.serve().await;

    for width in [360, 960] {
        let page = driver.look(&format!("{url}/api/status"), width, "working", SURVEY).await;
        assert_eq!(
            [&page["heading"], &page["overflow"], &page["fetched"]],
            [&json!("Working"), &json!(width), &json!(0)]
        );
        assert!(page["text"].as_str().unwrap().contains("Rejected line 2: PackageId is empty or missing"));
        let bars: Vec<f64> = serde_json::from_value(page["bars"].clone()).unwrap();
        assert!(matches!(bars[..], [share] if 0.0 < share && share < 1.0), "{bars:?}");
        assert_eq!(page["refresh"], "5");
        assert!(page["parts"].as_array().unwrap().contains(&json!("part-2.json")), "{page}");
        let history = page["history"].as_array().unwrap();
        assert_eq!((history.len(), &history[0]), (5, &json!(["5", "1,200", "published, kept"])));
        assert_eq!([&history[2][2], &history[4][2]], ["bad", "published"]);
        let [reports, _, _]: [[u32; 5]; 3] = serde_json::from_value(page["columns"].clone()).unwrap();
        assert!([2, 0, 1, 3, 4].map(|generation| reports[generation]).is_sorted_by(|a, b| a < b), "{reports:?}");
    }
}

#[tokio::test]
#[ignore = "needs Chromium and chromedriver; run it with `cargo test -- --include-ignored`"]
async fn two_thousand_parts_fit_two_screens() {
    let (site, driver) = (Site::new().set("MaxRejectedPercent", 50), Driver::start().await);
    deliver_two_thousand_parts(&site);
    site.run("published").await;
    let (_handler, url) = site.serve().await;
    for width in [360, 960] {
        let page = driver.look(&format!("{url}/api/status"), width, "many-parts", SURVEY).await;
        assert!(page["text"].as_str().unwrap().contains("1 of 2 rows rejected"), "{page}");
        assert!(page["screens"].as_f64().unwrap() <= 2.0, "{page}");
        assert_eq!(page["parts"], json!(["part-1234.json", "part-777.json"]));
        assert_eq!([&page["overflow"], &page["bars"], &page["refresh"]], [&json!(width), &json!([]), &json!("30")]);
    }
}

#[tokio::test]
#[ignore = "needs Chromium and chromedriver; run it with `cargo test -- --include-ignored`"]
async fn a_held_page_says_what_readers_get_and_a_pauses_reason_stays_text() {
    let (site, driver) = (Site::new().set("MaxShrinkPercent", 10), Driver::start().await);
    site.publish(&lines(0..10)).await;
    site.deliver(&[&lines(0..2)]);
    site.run("blocked").await;
    let (_handler, url) = site.serve().await;
    let page = driver.look(&format!("{url}/api/status"), 360, "held", SURVEY).await;
    assert_eq!([&page["heading"], &page["refresh"], &page["bars"]], [&json!("Blocked"), &json!("30"), &json!([])]);
    assert!(
        page["readers"].as_str().unwrap().starts_with("Readers get generation 1, with 10 reports, since "),
        "{page}"
    );
    assert!(page["text"].as_str().unwrap().starts_with("report-fanout, as of 2"), "{page}");
    assert_eq!(page["commands"], json!([["report-fanout diff", 1], ["report-fanout approve 2", 1]]));

    let reason = format!("</p><script>alert(1)</script><img/src=x>&amp;{}", "w".repeat(100));
    site.exits(0, &format!("pause --reason {reason}")).await;
    let page = driver.look(&format!("{url}/api/status"), 360, "paused", SURVEY).await;
    assert_eq!([&page["heading"], &page["overflow"], &page["foreign"]], [&json!("Paused"), &json!(360), &json!(0)]);
    assert!(page["text"].as_str().unwrap().contains(&reason), "{page}");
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
    let page = driver.look(&format!("{url}/api/status"), 360, "failed", SURVEY).await;
    assert_eq!([&page["heading"], &page["overflow"], &page["foreign"]], [&json!("Failed"), &json!(360), &json!(0)]);
    assert_eq!(page["text"].as_str().unwrap().matches(&name).count(), 2);
}

#[tokio::test]
#[ignore = "needs Chromium and chromedriver; run it with `cargo test -- --include-ignored`"]
async fn a_hold_shows_its_diff_and_the_members_stay_text() {
    let driver = Driver::start().await;
    for (picture, member) in
        [("diff", "list_price".to_owned()), ("odd-diff", format!("<img src=x>{}", "w".repeat(100)))]
    {
        let site = Site::new().set("NameTemplate", "{sku}.json").set("Exclude", "secret");
        site.publish(&crate::diff::products(0..100, "price")).await;
        site.deliver(&[&crate::diff::products(1..102, &member)]);
        site.run("blocked").await;
        let (_handler, url) = site.serve().await;
        for width in [360, 960] {
            let page = driver.look(&format!("{url}/api/status"), width, picture, SURVEY).await;
            assert_eq!([&page["overflow"], &page["foreign"]], [&json!(width), &json!(0)]);
            let text = page["text"].as_str().unwrap();
            assert!(text.contains("mean 50.5") && text.contains(&format!("{member}: absent -> 2")), "{text}");
        }
    }
}
