//! What reports are called and what they hold: templates, shared names, gzip and the manifest.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;

use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use md5::{Digest, Md5};
use serde_json::{Value, json};

use crate::destination::Container;
use crate::program::{Site, lines, lines_of_day};

/// Each name is the id and `.json`.
fn short_names() -> Site {
    Site::new().set("NameTemplate", "{id}.json")
}

fn read(site: &Site, name: &str) -> String {
    fs::read_to_string(site.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
}

/// The text of each report at the destination's top level.
fn reports(site: &Site) -> BTreeMap<String, String> {
    let entries = fs::read_dir(site.path("out")).into_iter().flatten();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| !name.starts_with('.')).map(|name| (name.clone(), read(site, &format!("out/{name}")))).collect()
}

fn counts<const N: usize>(outcome: &Value, names: [&str; N]) -> [u64; N] {
    names.map(|name| outcome[name].as_u64().unwrap_or_else(|| panic!("no {name} in {outcome}")))
}

fn only_warning(outcome: &Value) -> &str {
    let [warning] = &outcome["warnings"].as_array().unwrap()[..] else { panic!("{outcome}") };
    warning.as_str().unwrap()
}

fn md5(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Md5::digest(bytes))
}

fn gzip(text: &str, level: Compression) -> Vec<u8> {
    let mut compressed = Vec::new();
    GzEncoder::new(text.as_bytes(), level).read_to_end(&mut compressed).unwrap();
    compressed
}

#[tokio::test]
async fn the_name_and_key_flags_beat_the_settings_and_reach_nested_members() {
    let site = Site::new().set("NameTemplate", "{other}.json").set("KeyField", "other");
    let row = r#"{"other":"x","kind":"Web Tools","package":{"name":"@Acme/Button"}}"#;
    site.deliver(&[row]);
    let ended = site.call("run --key package.name --name {kind|slug}/{kind|first:2}/{id|path}.json").await;
    assert_eq!(ended.code, Some(0), "{ended:?}");
    assert_eq!(read(&site, "out/web-tools/We/@acme/button.json"), row);
}

#[tokio::test]
async fn a_wrong_template_is_exit_2_and_points_at_the_place() {
    let site = Site::new();
    site.deliver(&[&lines(["a"])]);
    for (template, complaint) in [
        ("é/{id|upper}.json", r#"at character 7, "upper}.json": the filters are"#),
        ("{kind}/{id.json", r#"at character 8, "{id.json": this brace has no partner"#),
        ("{id}/../x.json", r#"at character 6, "../x.json": a name is a path inside the destination"#),
        ("all.json", "has no placeholder"),
    ] {
        let ended = site.call(&format!("run --name {template}")).await;
        assert!(ended.code == Some(2) && ended.log.contains(&format!("NameTemplate: {complaint}")), "{ended:?}");
    }
    assert!(!site.path("work").exists() && !site.path("out").exists());
}

#[tokio::test]
async fn the_json_tells_what_was_written_from_what_there_is() {
    let site = short_names().set("MaxRejectedPercent", 50);
    site.deliver(&[&lines(["same", "changed"])]);
    let first = site.run("published").await;
    assert_eq!((counts(&first, ["reports", "written"]), &first["warnings"]), ([2, 2], &json!([])));

    site.deliver(&[&(lines(["same", "CHANGED", "new"]) + "{}\n")]);
    for state in ["published", "upToDate"] {
        let outcome = site.run(state).await;
        assert_eq!(counts(&outcome, ["generation", "reports", "written"]), [2, 3, 2]);
        assert!(only_warning(&outcome).starts_with("1 row rejected (part-0.json, line 4"), "{outcome}");
    }
}

#[tokio::test]
async fn the_warning_of_shared_names_shows_five_of_them() {
    let site = short_names().set("Duplicates", "last");
    site.deliver(&[&lines('a'..='g'), &lines_of_day(2, 'a'..='g')]);
    let outcome = site.run("published").await;
    assert_eq!(counts(&outcome, ["duplicates", "reports", "written"]), [7, 7, 7]);
    let warning = only_warning(&outcome);
    assert!(warning.contains("7 rows (a.json, b.json, c.json, d.json, e.json);"), "{warning}");
    assert!(warning.contains("Duplicates=group") && !warning.contains("KeyCase"), "{warning}");
}

#[tokio::test]
async fn keys_that_differ_in_case_get_a_hint_that_helps() {
    // Blob names keep their case on any machine.
    let (site, _) = Container::as_destination_of(short_names().set("Duplicates", "last"));
    site.deliver(&[&lines(["Left"]), &lines(["left"])]);
    assert!(only_warning(&site.run("published").await).contains("KeyCase=preserve"));

    let preserved = site.call("run --json --force --set KeyCase=preserve").await.json();
    assert_eq!((counts(&preserved, ["reports"]), &preserved["warnings"]), ([2], &json!([])));
}

#[tokio::test]
async fn rows_of_one_name_are_a_fault_only_if_they_differ() {
    let site = short_names();
    site.deliver(&[&lines(["a", "b"])]);
    site.run("published").await;
    let before = reports(&site);

    site.deliver(&[&lines(["A", "b", "c"]), &lines_of_day(2, ["c"])]);
    let reason = site.run("failed").await["reason"].to_string();
    assert!(reason.contains("Duplicates is fail") && reason.contains("1 row (c.json)"), "{reason}");
    assert_eq!(reports(&site), before);

    site.deliver(&[&lines(["a", "b", "c"]), &lines(["c"])]);
    let outcome = site.run("published").await;
    assert_eq!((counts(&outcome, ["reports", "duplicates"]), &outcome["warnings"]), ([3, 1], &json!([])));
}

/// Three parts, each of several batches and with rows of every name, and the reports that they should give.
fn rows_to_group() -> ([String; 3], BTreeMap<String, String>) {
    let (mut parts, mut groups) = (<[String; 3]>::default(), BTreeMap::<_, Vec<_>>::new());
    for at in 0..1_500 {
        // The last row is alone in its group. Neither the rows' text nor their names sort as they come.
        let id = if at == 1_499 { 999 } else { at * 7 % 200 };
        let row = format!(r#"{{"PackageId": {id}, "at": {at}, "padding": "{}"}}"#, "x".repeat(100));
        parts[at / 500] += &format!("{row}\n");
        groups.entry(format!("{id}.json")).or_default().push(row);
    }
    (parts, groups.into_iter().map(|(name, rows)| (name, format!("[{}]", rows.join(",")))).collect())
}

#[tokio::test]
async fn a_group_has_its_rows_in_order_across_parts() {
    let (site, (parts, groups)) = (short_names().set("Duplicates", "group"), rows_to_group());
    site.deliver(&parts.each_ref().map(String::as_str));
    let outcome = site.run("published").await;
    assert_eq!(reports(&site), groups);
    assert_eq!(counts(&outcome, ["filesCreated", "duplicates", "reports", "written"]), [1_500, 1_299, 201, 201]);
    assert_eq!(outcome["warnings"], json!([]));
    assert_eq!(site.call("verify").await.code, Some(0));
    site.run("upToDate").await;
}

#[tokio::test]
async fn split_groups_as_a_run_does() {
    let (site, (parts, groups)) = (short_names().set("Duplicates", "group"), rows_to_group());
    site.write("rows.json", parts.concat());
    let outcome = site.call("split rows.json --json").await.json();
    assert_eq!(counts(&outcome, ["reports", "written"]), [201, 201]);
    assert_eq!(reports(&site), groups);
}

#[tokio::test]
async fn a_dry_run_compares_whole_groups() {
    let (site, (parts, groups)) = (short_names().set("Duplicates", "group"), rows_to_group());
    site.deliver(&parts.each_ref().map(String::as_str));
    site.write("out/0.json", &groups["0.json"]);
    site.write("out/1.json", &groups["1.json"]);
    site.write("out/2.json", "[]");
    let before = reports(&site);
    let outcome = site.call("run --dry-run --json").await.json();
    assert_eq!(counts(&outcome, ["reports", "new", "changed", "unchanged", "written"]), [201, 198, 1, 2, 0]);
    assert!(reports(&site) == before && !site.path("work").exists());
}

#[cfg(unix)]
#[tokio::test]
async fn a_stopped_run_keeps_the_groups_that_it_wrote_and_the_next_writes_the_rest() {
    use crate::program::{Ended, until};

    let site = short_names().set("Duplicates", "group").set("Manifest", "index.json");
    let (parts, groups) = rows_to_group();
    site.deliver(&parts.each_ref().map(String::as_str));
    let slow = site.command("run --set MaxWritesPerSecond=5").spawn().unwrap();
    until(|| reports(&site).len() >= 5).await;
    let kill = std::process::Command::new("kill").args(["-TERM", &slow.id().unwrap().to_string()]).status();
    assert!(kill.unwrap().success());
    assert_eq!(Ended::of(slow).await.code, Some(1));
    let early = reports(&site);
    assert!(early.len() < groups.len() && !early.contains_key("index.json"));
    let written_at = |name| fs::metadata(site.path(&format!("out/{name}"))).unwrap().modified().unwrap();
    let times: Vec<_> = early.keys().map(written_at).collect();

    assert_eq!(site.run("published").await["written"], 201);
    assert_eq!(early.keys().map(written_at).collect::<Vec<_>>(), times);
    let mut all = reports(&site);
    let manifest: Value = serde_json::from_str(&all.remove("index.json").unwrap()).unwrap();
    assert_eq!(all, groups);
    assert_eq!(manifest["reports"], Value::from_iter(groups.iter().map(|(name, body)| (name, md5(body)))));
}

#[tokio::test]
async fn a_group_may_be_as_long_as_max_line_bytes_and_no_longer() {
    let group = r#"[{"PackageId":"big"},{"PackageId":"big"}]"#;
    let site = short_names().set("Duplicates", "group").set("MaxLineBytes", group.len() - 1);
    site.deliver(&[&lines(["big", "small"]), &lines(["big"])]);
    let reason = site.run("failed").await["reason"].to_string();
    assert!(reason.contains("big.json together are longer than MaxLineBytes"), "{reason}");
    assert!(reports(&site).is_empty());

    let site = site.set("MaxLineBytes", group.len());
    site.run("published").await;
    assert_eq!(read(&site, "out/big.json"), group);
}

#[tokio::test]
async fn a_report_that_is_anothers_folder_fails_on_a_folder_and_warns_on_blobs() {
    let clash = "a.json is both a report and the folder of a.json/b.json";
    let site = Site::new().set("NameTemplate", "{id|path}.json");
    site.deliver(&[&lines(["a.json/b"]), &lines(["a"])]);
    assert!(site.run("failed").await["reason"].as_str().unwrap().contains(clash));
    assert!(reports(&site).is_empty());

    let (site, out) = Container::as_destination_of(site);
    assert!(only_warning(&site.run("published").await).contains(clash));
    for id in ["a", "a.json/b"] {
        assert_eq!(out.get(&format!("{id}.json")).await.text().await.unwrap(), lines([id]).trim());
    }
}

#[tokio::test]
async fn the_manifest_can_clash_with_a_report_as_its_folder_or_inside_it() {
    for (template, manifest, clash) in [
        ("npm/{id}.json", "npm", "npm is both a report and the folder of npm/a.json"),
        ("{id}.json", "a.json/index.json", "a.json is both a report and the folder of a.json/index.json"),
    ] {
        let site = Site::new().set("NameTemplate", template).set("Manifest", manifest);
        site.deliver(&[&lines(["a"])]);
        assert!(site.run("failed").await["reason"].as_str().unwrap().contains(clash));
    }
}

#[tokio::test]
async fn a_name_that_blob_storage_would_alter_is_rejected() {
    let (site, _) =
        Container::as_destination_of(Site::new().set("MaxRejectedPercent", 50).set("NameTemplate", "{id}/index.json"));
    site.deliver(&[&lines(["acme", "acme inc."])]);
    let outcome = site.run("published").await;
    assert_eq!(counts(&outcome, ["reports", "linesFailed"]), [1, 1]);
    assert!(
        only_warning(&outcome).contains("line 2 (acme inc.): its name has a segment that ends in a dot"),
        "{outcome}"
    );
}

#[tokio::test]
async fn gzip_is_refused_for_a_folder() {
    let ended = Site::new().set("ContentEncoding", "gzip").call("run").await;
    assert!(ended.code == Some(2) && ended.log.contains("ContentEncoding: needs a bucket or a container"), "{ended:?}");
}

#[tokio::test]
async fn gzipped_reports_have_their_header_and_are_skipped_when_unchanged() {
    let site = short_names().set("ContentEncoding", "gzip").set("SkipUnchanged", true);
    let (site, out) = Container::as_destination_of(site);
    site.deliver(&[&lines(["a", "b"])]);
    assert_eq!(site.run("published").await["written"], 2);
    for id in ["a", "b"] {
        let report = out.get(&format!("{id}.json")).await;
        assert_eq!(
            [&report.headers()["content-encoding"], &report.headers()["content-type"]],
            ["gzip", "application/json"]
        );
        let stored = report.bytes().await.unwrap();
        assert_eq!(std::io::read_to_string(GzDecoder::new(&stored[..])).unwrap(), lines([id]).trim());
    }
    assert_eq!(site.call("verify").await.code, Some(0));

    site.deliver(&[&lines(["b"]), &lines(["a"])]);
    assert_eq!(counts(&site.run("published").await, ["generation", "reports", "written"]), [1, 2, 0]);
}

#[tokio::test]
async fn verify_judges_a_gzipped_report_by_what_it_inflates_to() {
    let (site, out) = Container::as_destination_of(short_names().set("ContentEncoding", "gzip"));
    site.deliver(&[&lines(["a", "b"])]);
    site.run("published").await;

    let recompressed = gzip(lines(["a"]).trim(), Compression::none());
    assert_ne!(out.get("a.json").await.bytes().await.unwrap(), recompressed);
    out.put_gzipped("a.json", recompressed).await;
    assert_eq!(site.call("verify").await.code, Some(0));

    out.put_gzipped("b.json", gzip(lines(["B"]).trim(), Compression::default())).await;
    let ended = site.call("verify --json").await;
    assert_eq!((ended.code, &ended.json()["different"]), (Some(1), &json!(["b.json"])));
}

#[tokio::test]
async fn the_manifest_is_plain_and_has_the_md5_of_each_report_as_stored() {
    let site = short_names().set("Duplicates", "last").set("Manifest", "index.json").set("ContentEncoding", "gzip");
    let (site, out) = Container::as_destination_of(site);
    site.deliver(&[&lines(["A", "b"]), &lines(["a"])]);
    site.run("published").await;

    let manifest = out.get("index.json").await;
    assert_eq!(manifest.headers().get("content-encoding"), None);
    let manifest = manifest.text().await.unwrap();
    assert_eq!(manifest.matches("a.json").count(), 1, "{manifest}");
    let stored_md5 = async |name| md5(out.get(name).await.bytes().await.unwrap());
    let wanted = json!({
        "time": site.call("cursor get").await.out.trim(),
        "reports": { "a.json": stored_md5("a.json").await, "b.json": stored_md5("b.json").await },
    });
    assert_eq!(serde_json::from_str::<Value>(&manifest).unwrap(), wanted);
}

#[tokio::test]
async fn the_manifest_is_not_pruned_even_if_it_looks_like_a_report() {
    // Under the default template, any other file of such a name would be stale.
    let name = "recentpopularitydetail_index.json";
    let site = Site::new().set("Manifest", name).set("Prune", true).set("MaxPrunePercent", 100);
    site.deliver(&[&lines(["kept", "stale"])]);
    site.run("published").await;
    site.deliver(&[&lines(["kept"])]);
    assert_eq!(site.run("published").await["deleted"], 1);

    assert_eq!(site.published(), ["index", "kept"]);
    let manifest: Value = serde_json::from_str(&reports(&site)[name]).unwrap();
    assert_eq!(manifest["reports"], json!({ "recentpopularitydetail_kept.json": md5(lines(["kept"]).trim()) }));
    assert_eq!(site.call("verify --json").await.json()["extra"], json!([]));
}

#[tokio::test]
async fn a_row_with_the_manifests_name_is_rejected() {
    let site = short_names().set("MaxRejectedPercent", 50).set("Manifest", "index.json");
    site.deliver(&[&lines(["a", "Index"])]);
    let outcome = site.run("published").await;
    assert_eq!(counts(&outcome, ["reports", "linesFailed"]), [1, 1]);
    assert!(only_warning(&outcome).contains("line 2 (Index): its name is that of the Manifest"), "{outcome}");
    assert!(read(&site, "out/index.json").starts_with(r#"{"time":"#));
}
