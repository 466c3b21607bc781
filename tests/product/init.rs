//! `init`, and a bare `run` after it.

use serde_json::{Value, json};

use crate::azurite::AZURITE;
use crate::container;
use crate::program::{Site, in_repository};

const PACKAGES: &str = "{\"kind\":\"npm\",\"name\":\"@types/Node\"}\n{\"kind\":\"npm\",\"name\":\"left-pad\"}\n";
const INIT: &str = "init --source in --destination out";

fn written(site: &Site) -> Value {
    serde_json::from_str(&site.read("report-fanout.json")).unwrap()
}

#[tokio::test]
async fn a_table_with_no_marker_is_published_by_a_bare_run() {
    let site = Site::without_settings();
    site.write("in/packages.jsonl", PACKAGES);
    assert!(site.exits(0, INIT).await.out.contains("such as @types/Node.json, left-pad.json."));
    let wanted = json!({
        "Source": "in", "Destination": "out", "Work": "report-fanout-work", "NameTemplate": "{name|path}.json",
        "Settle": "3s",
    });
    assert_eq!(written(&site), wanted);
    site.run("published").await;
    assert_eq!(Vec::from_iter(site.served().into_keys()), ["@types/Node.json", "left-pad.json"]);

    assert!(site.exits(1, "init --source in --destination other").await.log.contains("already"));
    assert_eq!(written(&site), wanted);
}

#[tokio::test]
async fn a_member_called_id_keeps_its_letter_case_and_a_marker_needs_no_settle() {
    let site = Site::without_settings();
    site.deliver(&["{\"id\":\"A\"}\n", "{\"id\":\"b\"}\n"]);
    site.exits(0, INIT).await;
    assert_eq!(written(&site).get("Settle"), None);
    site.run("published").await;
    assert_eq!(Vec::from_iter(site.served().into_keys()), ["A.json", "b.json"]);
}

#[tokio::test]
async fn what_the_user_chose_stays_and_is_tried_on_the_rows() {
    let site = Site::without_settings();
    site.deliver(&[PACKAGES]);
    let ended = site.exits(0, &format!("{INIT} --name {{kind}}.json --set MaxShrinkPercent=5")).await;
    assert!(ended.out.contains("several rows give npm.json"), "{ended:?}");
    assert_eq!([&written(&site)["NameTemplate"], &written(&site)["MaxShrinkPercent"]], ["{kind}.json", "5"]);
}

#[tokio::test]
async fn where_no_run_could_work_it_says_why_and_writes_nothing() {
    let site = Site::without_settings();
    site.deliver(&[&PACKAGES.repeat(2)]);
    site.write("empty/_SUCCESS", "");
    site.write("cut/a.json.gz", [0x1F, 0x8B, 8]);
    for (code, arguments, words) in [
        (1, "--source in", "tried: name, kind"),
        (2, "--source in --name {sku}.json", "sku is empty or missing"),
        (1, "--source empty", "no rows"),
        (1, "--source cut", "a.json.gz is not a whole gzip file"),
        (2, "--source .", "current folder"),
    ] {
        let ended = site.exits(code, &format!("init --destination out {arguments}")).await;
        assert!(ended.log.contains(words) && !site.path("report-fanout.json").exists(), "{ended:?}");
    }
}

#[tokio::test]
async fn no_secret_is_written_and_blobs_are_given_time_to_settle() {
    let (site, source) = (Site::without_settings(), container::holding(&[("in/a.json", PACKAGES)]).await);
    let (url, account) = (format!("{}/{source}/in", AZURITE.endpoint), AZURITE.connection_string());
    let cursor = "DependencyCursorUrls=http://127.0.0.1:9/cursor?token=s3cr3t";
    let flags = format!("--source {url}?{} --set StorageAccount={account} --set {cursor}", AZURITE.sas("rl"));
    let ended = site.exits(0, &format!("init --destination out {flags}")).await;

    assert!(ended.out.contains("Configuration__Source"), "{ended:?}");
    assert_eq!([&written(&site)["Source"], &written(&site)["Settle"]], [&url, "10m"]);
    let everything = format!("{ended:?} {}", written(&site));
    assert!(!["sig=", "s3cr3t", &AZURITE.key].iter().any(|secret| everything.contains(secret)), "{everything}");

    for pasted in ["\thttp://127.0.0.1:9/account/site?sig=s3cr3t", "http://127.0.0.1:9/account/site#sig=s3cr3t"] {
        let site = Site::without_settings();
        site.deliver(&[PACKAGES]);
        site.exits(0, &format!("init --source in --destination {pasted}")).await;
        assert_eq!(written(&site)["Destination"], "http://127.0.0.1:9/account/site");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn the_readme_shows_what_its_commands_print() {
    let site = crate::transcript::follow("README.md").await;
    let is_served = |sku: &str| site.path(&format!("demo/site/{sku}.json")).exists();
    assert_eq!(["k2", "k1", "k7"].map(is_served), [true, false, false], "k1 is withdrawn, and k7 is a draft");
}

#[tokio::test]
async fn the_readmes_first_command_publishes_the_sample() {
    let readme = std::fs::read_to_string(in_repository("README.md")).unwrap();
    let (_, arguments) = readme.lines().find(|it| it.starts_with("cargo run ")).unwrap().split_once(" -- ").unwrap();
    let site = Site::without_settings();
    for file in in_repository("examples/spark-output").read_dir().unwrap().map(Result::unwrap) {
        site.write(
            &format!("examples/spark-output/{}", file.file_name().display()),
            std::fs::read(file.path()).unwrap(),
        );
    }
    assert!(site.exits(0, arguments).await.out.starts_with("Published: 12 reports"));
    assert_eq!(site.files("out/reports").len(), 12);
}
