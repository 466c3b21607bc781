//! A power cut, which may keep the record of a write and lose the write.

use chrono::TimeDelta;

use super::*;
use crate::deploy::Destination;
use crate::release::RestartPolicy;
use crate::runtime::perform::perform;
use crate::runtime::schedule::next_tasks;
use crate::storage::Condition;
use crate::work::Step;

/// Enough for several tasks in each phase.
const ROWS: u32 = 4_000;

/// The first day is published, and the second is worked on until the shared tasks before `step` are done. The machine
/// then restarts.
async fn cut_off_before(step: Step) -> Site {
    let (mut site, stop) = (Site::new(memory(), memory(), &[]), CancellationToken::new());
    site.publish(&rows(1, 0..ROWS)).await;
    site.deliver(&rows(2, 0..ROWS)).await;
    site.job.finder().find(RestartPolicy::OnNewSettings).await.unwrap();
    loop {
        let state = site.job.state.read().await.unwrap().state;
        let task = next_tasks(&site.job.work, &state).await.unwrap()[0];
        if task.step == step && state.phase_of(task).unwrap().is_shared() {
            break;
        }
        perform(&site.job, &state, task, &stop).await.unwrap();
    }

    tokio::time::sleep(Duration::from_secs(3_600)).await;
    let now = start() + TimeDelta::hours(1) + TimeDelta::minutes(2);
    let mut rebooted = Memory::new(now);
    rebooted.last_restart = Some(now - TimeDelta::minutes(1));
    let out = Storage::new(rebooted);
    for name in names(&site.out).await {
        put(&out, &name, str::from_utf8(&site.out.get(&name).await.unwrap().body).unwrap()).await;
    }
    let job = Arc::get_mut(&mut site.job).unwrap();
    job.destination = Destination::new(out.clone(), job.writing.parallelism, job.writing.max_per_second);
    job.forget();
    Site { out, ..site }
}

#[tokio::test(start_paused = true)]
async fn reports_that_were_recorded_as_written_are_compared_again() {
    let site = cut_off_before(Step::Deploy).await;
    put(&site.out, "1.json", rows(1, [1]).trim()).await;
    put(&site.out, "2.json", "").await;
    site.out.delete("4.json", &Condition::None).await.unwrap();
    assert_eq!(site.run(Verdict::Published).await.written, 3);
    site.expect_served(&rows(2, 0..ROWS)).await;
}

#[tokio::test(start_paused = true)]
async fn converted_data_that_was_lost_is_read_again() {
    let site = cut_off_before(Step::Prepare).await;
    for name in names(&site.work).await.iter().filter(|name| name.contains("data/3-") && name.ends_with("entries")) {
        put(&site.work, name, "").await;
    }
    site.run(Verdict::Published).await;
    site.expect_served(&rows(2, 0..ROWS)).await;
}
