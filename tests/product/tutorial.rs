//! `docs/tutorial.md`, with Azurite in Azure's place.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::response::{Html, IntoResponse};
use serde_json::json;

use crate::azurite::AZURITE;
use crate::browser::Driver;
use crate::destination::Container;
use crate::mock::Mock;
use crate::program::{Site, client, in_repository};

/// The start of a script that acts as a customer does. Each step waits for the page to change, and notes its text.
const CUSTOMER: &str = "const main = document.querySelector('main'), pages = [];
    const text = () => main.innerText.trim().replace(/\\s+/g, ' ');
    const next = () => new Promise(done => {
        const timer = setInterval(() => {
            if (text() && text() !== pages.at(-1)) done(clearInterval(timer), pages.push(text()));
        }, 10);
    });
    const click = label => next([...main.querySelectorAll('a')].find(link => link.textContent === label).click());
    const type = value => next(Object.assign(document.querySelector('input'), { value }).dispatchEvent(new Event('input')));";

/// The text of each page on the way.
async fn visit(driver: &Driver, url: &str, picture: &str, steps: &str) -> serde_json::Value {
    driver
        .look(
            url,
            360,
            picture,
            &format!("{CUSTOMER} return (async () => {{ await next(); {steps}; return pages; }})()"),
        )
        .await
}

fn shop() -> Site {
    let site = Site::without_settings();
    for name in ["report-fanout.json", "products.csv"] {
        site.write(name, fs::read(in_repository("examples/shop").join(name)).unwrap());
    }
    site.set("Settle", "0s")
}

fn assert_in_tutorial(text: &str) {
    assert!(fs::read_to_string(in_repository("docs/tutorial.md")).unwrap().contains(text), "it lacks {text}");
}

/// Sets the rule that the tutorial's `az storage cors add` does.
async fn allow_origin(origin: &str) {
    let properties = format!(
        "<StorageServiceProperties><Cors><CorsRule>\
         <AllowedOrigins>{origin}</AllowedOrigins><AllowedMethods>GET</AllowedMethods>\
         <AllowedHeaders/><ExposedHeaders/><MaxAgeInSeconds>0</MaxAgeInSeconds>\
         </CorsRule></Cors></StorageServiceProperties>"
    );
    let url = format!("{}/?restype=service&comp=properties&{}", AZURITE.endpoint, AZURITE.sas("w"));
    client().put(url).body(properties).send().await.unwrap().error_for_status().unwrap();
}

#[cfg(unix)]
#[tokio::test]
async fn the_commands_work_as_written_and_nothing_private_is_stored() {
    let site = crate::transcript::follow("docs/tutorial.md").await;
    for (name, (bytes, _)) in site.files("out/shop/site").into_iter().chain(site.files("out/shop/work")) {
        let text = String::from_utf8_lossy(&bytes);
        assert!(!text.contains("Waffle") && !text.contains("19.20"), "{name}");
    }
}

#[tokio::test]
#[ignore = "needs Chromium and chromedriver; run it with `cargo test -- --include-ignored`"]
async fn a_page_of_another_origin_shows_the_gzipped_shop_once_cors_allows_it() {
    let (site, out) = Container::as_destination_of(shop().set("ContentEncoding", "gzip"));
    let site = site.set("BaseUrl", &out.url);
    site.run("published").await;
    assert_eq!(out.get("top.json").await.headers()["content-encoding"], "gzip");

    let page = fs::read_to_string(in_repository("examples/shop/site/index.html")).unwrap();
    let page = page.replace(r#""/api/""#, &format!(r#""{}/""#, out.url));
    let server = Mock::start(move |_| Some(Html(page.clone()).into_response())).await;
    let driver = Driver::start().await;

    let refused = visit(&driver, &server.url, "shop-refused", "").await;
    assert_eq!(refused, json!(["Cannot load the shop: Failed to fetch"]));
    assert_in_tutorial(refused[0].as_str().unwrap());
    allow_origin(&server.url).await;
    let pages = [
        "Best sellers Pencil €0.90 Tea towel €4.90 Notebook <A5> €3.90 Terracotta pot €5.50 Watering can €12.90 Categories Home & Garden (3) Kitchen (6) Stationery (2)",
        "Tea towel €4.90 in Kitchen",
        "Kitchen, page 1 of 2 Tea towel €4.90 Egg timer €6.50 Bread knife €18.00 Teapot €22.50 1 2",
        "Kitchen, page 2 of 2 Kettle €34.90 Toaster €41.00 1 2",
        "Found for Tea Tea towel Teapot",
    ];
    let steps = "for (const label of ['Tea towel', 'Kitchen', '2']) await click(label); await type('Tea')";
    assert_eq!(visit(&driver, &server.url, "shop", steps).await, json!(pages));
}

/// Serves the shop for long caching. Once `/tomorrow` is asked for, it serves the second table's reports.
async fn serve_two_days(tables: [String; 2]) -> Mock {
    let (site, mut days) = (shop(), Vec::new());
    site.write("site/index.html", fs::read(in_repository("examples/shop/site/index.html")).unwrap());
    for table in tables {
        site.write("products.csv", table);
        site.run("published").await;
        days.push(site.files("site"));
    }
    let day = AtomicUsize::new(0);
    Mock::start(move |asked| {
        day.fetch_max(usize::from(asked.uri == "/tomorrow"), Ordering::Relaxed);
        let name = format!("site{}", percent_encoding::percent_decode_str(&asked.uri).decode_utf8_lossy());
        Some(match days[day.load(Ordering::Relaxed)].get(&name) {
            Some((bytes, _)) => ([("cache-control", "max-age=3600")], Html(bytes.clone())).into_response(),
            None => axum::http::StatusCode::NOT_FOUND.into_response(),
        })
    })
    .await
}

#[tokio::test]
#[ignore = "needs Chromium and chromedriver; run it with `cargo test -- --include-ignored`"]
async fn the_shop_finds_any_word_and_shows_the_present_with_a_warm_cache() {
    let better_sellers = String::from_iter((0..25).map(|n| format!("t{n},Tent {n},Camping,9,{},active,1\n", 400 + n)));
    let odd = "c1,Crème pot,İthal,3,1,active,1\nn1,,Camping,1,9999,active,1\nn2,Rope,,2,9998,active,1\n";
    let today = fs::read_to_string(in_repository("examples/shop/products.csv")).unwrap() + &better_sellers + odd;
    let tomorrow = today.replace("Rope,,2,", "Rope,,7,").replace("s2,Pencil,Stationery,0.90,1500,active,0.15\n", "");
    let (server, driver) = (serve_two_days([today, tomorrow]).await, Driver::start().await);
    let look = async |picture, steps| {
        let pages = visit(&driver, &format!("{}/index.html", server.url), picture, steps).await;
        serde_json::from_value::<Vec<String>>(pages.clone()).unwrap_or_else(|_| panic!("{pages}"))
    };

    let found =
        look("search", "for (const word of ['towel', 'creme', ' tea', 'Teapot', 'zebra', 't']) await type(word)").await;
    let wanted = [
        "Found for towel Tea towel",
        "Found for creme Crème pot",
        "Found for tea Tea towel Teapot",
        "Found for Teapot Teapot",
        "Nothing found for zebra Try another word, or fewer letters.",
        "Search Type at least two letters.",
    ];
    assert_eq!(found[1..], wanted);

    let steps = "await click('Rope'); await next(history.back()); await click('İthal');
        await type('ro'); await type('rope'); await next(history.back())";
    let pages = look("back", steps).await;
    assert!(pages[0].starts_with("Best sellers Unnamed product €1.00"), "{pages:?}");
    assert_eq!([&pages[1], &pages[3], &pages[6]], ["Rope €2.00", "İthal, page 1 of 1 Crème pot €3.00", &pages[3]]);

    let steps = "await click('Camping'); await click('3'); const current = main.querySelector('[aria-current]');
        pages.push(`${current.textContent} ${Math.min(current.offsetWidth, current.offsetHeight) >= 44}`)";
    assert_eq!(look("pages", steps).await[3], "3 true");

    let pages = look(
        "tomorrow",
        "await click('Rope'); await fetch('/tomorrow'); await next(history.back()); await click('Rope')",
    )
    .await;
    assert!(pages[0].contains("Pencil") && !pages[2].contains("Pencil") && pages[3] == "Rope €7.00", "{pages:?}");
}
