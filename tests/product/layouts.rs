//! Folders whose files are not all live rows, and files with no ending.

use crate::program::{Site, lines};

#[tokio::test]
async fn a_table_with_dead_rows_is_refused_by_name_however_it_is_pointed_at() {
    for (log, kind, sources) in [
        (".hoodie/hoodie.properties", "Hudi", &["in", "in/*", "in/data", "in/data/a.json"][..]),
        ("metadata/v2.metadata.json", "Iceberg", &["in", "in/*", "in/*/*", "in/data", "*"]),
        ("_spark_metadata/0", "streaming sink", &["in", "in/data"]),
        ("_delta_log/00000000000000000000.json", "Delta", &["in/*", "in/data"]),
    ] {
        for (source, settle) in sources.iter().flat_map(|source| [(source, "0s"), (source, "")]) {
            let site = Site::new().set("Source", format!("lake/{source}")).set("Settle", settle);
            site.write(&format!("lake/in/{log}"), "{}");
            site.write("lake/in/data/a.json", lines(["a"]));
            site.set_modified("lake/in/data/a.json", std::time::SystemTime::UNIX_EPOCH);
            site.says("blocked", &[kind, "deleted or uncommitted rows"]).await;
            let ended = site.call(&format!("init --source lake/{source} --destination out")).await;
            assert!(ended.code != Some(0) && ended.log.contains(kind), "{source}: {ended:?}");
        }
    }
}

#[tokio::test]
async fn a_partition_that_is_a_table_with_a_log_is_refused() {
    let site = Site::new();
    site.deliver(&[&lines(["a"])]);
    site.write("in/day=1/_delta_log/00000000000000000000.json", "{}");
    site.says("blocked", &["Delta", "day=1"]).await;
}

#[tokio::test]
async fn a_users_own_metadata_is_no_table() {
    let site = Site::new();
    site.write("metadata/products.metadata.json", "{}");
    site.publish(&lines(["a"])).await;
}

#[cfg(feature = "parquet")]
#[tokio::test]
async fn a_file_with_no_ending_is_known_by_its_first_bytes() {
    let site = Site::new().set("Settle", "0s");
    site.write("in/20260102_0001", crate::tables::parquet(&["a"]));
    site.write("in/part-00000", crate::tables::parquet(&["b"]));
    site.write("in/000000_0", lines(["c"]));
    site.write("in/README", "Words");
    assert!(crate::program::warnings(&site.run("published").await).contains("README"));
    assert_eq!(site.published(), ["a", "b", "c"]);
}

#[tokio::test]
async fn one_blob_with_no_ending_is_known_by_its_content() {
    let (container, azurite) =
        (crate::container::holding(&[("exports/today", &lines(["a"]))]).await, &crate::azurite::AZURITE);
    let site =
        Site::new().set("Source", format!("{}/{container}/exports/today?{}", azurite.endpoint, azurite.sas("rl")));
    site.run("published").await;
    site.run("upToDate").await;
    assert_eq!(site.published(), ["a"]);
}
