//! The whole job on stores in memory, for faults of the machine that a test cannot give a real folder.

mod bucket;
mod full_disk;
mod letter_case;
mod links;
mod restart;
mod sharing;

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::job::Job;
use super::outcome::{Outcome, Verdict};
use super::{operator, run};
use crate::settings::Output;
use crate::snapshot::Sizes;
use crate::storage::{Memory, PutOptions, Query, Storage, Time};

struct Site {
    source: Storage,
    work: Storage,
    out: Storage,
    job: Arc<Job>,
}

fn memory() -> Memory {
    Memory::new(start())
}

fn start() -> Time {
    "2024-01-01T00:00:00Z".parse().unwrap()
}

/// A row for each id, whose report differs from that of any other `day`.
fn rows(day: u32, ids: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    ids.into_iter().map(|id| format!("{{\"id\":\"{id}\",\"day\":{day}}}\n")).collect()
}

async fn put(storage: &Storage, name: &str, text: &str) {
    let options = PutOptions { content_type: Some("application/json"), ..PutOptions::default() };
    storage.put(name, text.to_owned(), &options).await.unwrap();
}

async fn names(storage: &Storage) -> Vec<String> {
    let listing = storage.list(Query { prefix: String::new(), deep: true, reports: None }).await.unwrap();
    listing.blobs.into_iter().map(|blob| blob.name).collect()
}

impl Site {
    fn new(work: Memory, out: Memory, settings: &[(&str, &str)]) -> Self {
        let (source, work, out) = (Storage::new(memory()), Storage::new(work), Storage::new(out));
        let naming = [("NameTemplate", "{id}.json"), ("KeyField", "id"), ("KeyCase", "preserve")];
        let naming = &naming[usize::from(settings.iter().any(|(name, _)| *name == "Endpoints"))..];
        let output = Output::of(&[naming, settings].concat());
        let sizes = Sizes { conversion: 0, ..Sizes::USUAL };
        let job = Job::on([&source, &work, &out].map(Storage::clone), &output, sizes);
        Self { source, work, out, job: Arc::new(job) }
    }

    async fn deliver(&self, rows: &str) {
        tokio::time::sleep(Duration::from_secs(60)).await;
        put(&self.source, "part-0.json", rows).await;
        put(&self.source, "_SUCCESS", "").await;
    }

    async fn run(&self, verdict: Verdict) -> Outcome {
        let outcome = Box::pin(run::run(&self.job, false, &CancellationToken::new())).await.unwrap().unwrap();
        assert_eq!(outcome.state, verdict, "{outcome}");
        outcome
    }

    async fn publish(&self, rows: &str) -> Outcome {
        self.deliver(rows).await;
        self.run(Verdict::Published).await
    }

    async fn roll_back(&self) -> super::Result<Option<Outcome>> {
        Box::pin(operator::roll_back(&self.job, None, false, &CancellationToken::new())).await
    }

    async fn served(&self) -> std::collections::BTreeMap<String, String> {
        let mut served = std::collections::BTreeMap::new();
        for name in names(&self.out).await {
            served.insert(name.clone(), String::from_utf8(self.out.get(&name).await.unwrap().body).unwrap());
        }
        served
    }

    /// The destination must hold the reports of these rows, and nothing else.
    async fn expect_served(&self, rows: &str) {
        let mut served = Vec::from_iter(self.served().await.into_values());
        let mut wanted = Vec::from_iter(rows.lines());
        served.sort();
        wanted.sort();
        assert_eq!(served, wanted);
        assert!(crate::inspect::verify::verify(&self.job).await.unwrap().holds());
    }
}
