//! A destination whose listings show neither headers nor hashes.

use super::*;
use crate::inspect::verify::verify;
use crate::storage::Capabilities;

fn bucket() -> Memory {
    let mut bucket = memory();
    (bucket.capabilities, bucket.has_opaque_etags) = (Capabilities::of_bucket(""), true);
    bucket
}

#[tokio::test(start_paused = true)]
async fn only_changed_and_replaced_reports_are_written_though_etags_are_no_hashes() {
    let site = Site::new(bucket(), bucket(), &[]);
    site.publish(&rows(1, 0..9)).await;
    let second_day = rows(1, 0..8) + &rows(2, 8..10);
    assert_eq!(site.publish(&second_day).await.written, 2);
    put(&site.out, "1.json", rows(7, [1]).trim()).await;
    assert_eq!(verify(&site.job).await.unwrap().different, ["1.json"]);
    assert_eq!(site.publish(&second_day).await.written, 1);
    site.expect_served(&second_day).await;
}

#[tokio::test(start_paused = true)]
async fn a_report_that_comes_back_gets_the_headers_that_it_missed() {
    let mut site = Site::new(bucket(), bucket(), &[("Prune", "false")]);
    site.publish(&rows(1, 0..9)).await;
    Arc::get_mut(&mut site.job).unwrap().settings.serving.cache_control = Some("max-age=5".into());
    assert_eq!(site.publish(&rows(1, 0..8)).await.written, 8);
    assert_eq!(site.publish(&rows(1, 0..9)).await.written, 1);
    assert_eq!(site.out.stat("8.json").await.unwrap().headers.unwrap().cache_control.unwrap(), "max-age=5");
}
