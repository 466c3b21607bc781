//! Data that is too large for the work area's disk.

use super::*;
use crate::inspect::status::status;

async fn bytes_in(storage: &Storage) -> usize {
    let mut bytes = 0;
    for name in names(storage).await {
        bytes += storage.get(&name).await.unwrap().body.len();
    }
    bytes
}

#[tokio::test(start_paused = true)]
async fn data_that_fills_the_disk_fails_with_the_reason_and_gives_the_room_back() {
    // The rows take about 45 KB and their index more, so the disk fills at different steps.
    for capacity in [30_000, 55_000, 70_000, 100_000] {
        let mut work = memory();
        work.capacity = Some(capacity);
        let site = Site::new(work, memory(), &[]);
        site.publish(&rows(1, 0..4)).await;
        let used = bytes_in(&site.work).await;

        site.deliver(&rows(2, 0..2_000)).await;
        for _ in 0..2 {
            assert!(site.run(Verdict::Failed).await.reason.unwrap().contains("too large"), "{capacity}");
            assert!(bytes_in(&site.work).await < used + 5_000, "{capacity}: {:?}", names(&site.work).await);
        }
        site.expect_served(&rows(1, 0..4)).await;
        let status = status(&site.job).await;
        assert_eq!(status.state, Verdict::Failed, "{capacity}: {status:?}");
        operator::pause(&site.job, None).await.unwrap();
        operator::resume(&site.job).await.unwrap();

        site.publish(&rows(3, 0..4)).await;
        site.expect_served(&rows(3, 0..4)).await;
    }
}
