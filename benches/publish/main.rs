//! Measures the built program beside rclone. `docs/performance.md` has the method and the figures.
//!
//! ```text
//! cargo bench                  # everything
//! cargo bench -- http memory   # some of: memory check http tls folder
//! ```
//!
//! `RCLONE` names rclone if it is not on `PATH`. To judge a change, have `BASELINE` name a build without it:
//! that then takes rclone's place in `http` and `tls`.

mod data;
mod measure;
mod sink;

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use indicatif::HumanCount;
use tempfile::TempDir;

use self::measure::{Cost, measure, medians};
use self::sink::Sink;

/// The flags with which rclone does best: no listing and no hashes.
const RCLONE_FLAGS: &str = "--no-check-dest --no-traverse --ignore-checksum \
    --azureblob-disable-checksum --azureblob-no-head-object --azureblob-no-check-container";
const KEY: &str = "YmVuY2htYXJr";
const PROGRAM: &str = env!("CARGO_BIN_EXE_report-fanout");

fn main() {
    let benchmarks: [(&str, fn()); 5] = [
        // First, because a child's peak memory is never reported as less than this process's own.
        ("memory", memory),
        ("check", check),
        ("http", || upload(false)),
        ("tls", || upload(true)),
        ("folder", folder),
    ];
    let wanted: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    assert!(wanted.iter().all(|name| benchmarks.iter().any(|it| it.0 == name)), "no such benchmark: {wanted:?}");
    measure(rclone().arg("version"));
    for (name, benchmark) in benchmarks.iter().filter(|it| wanted.is_empty() || wanted.contains(&it.0.into())) {
        println!("{name}");
        benchmark();
    }
}

fn memory() {
    let sink = Sink::start(false);
    for reports in [30_000, 300_000] {
        let (source, work) = (data::generate(reports, 1), scratch());
        let cost = measure(&mut job_into(PROGRAM, &sink, source.path(), &work));
        assert_eq!(sink.take_counts().blobs(), reports);
        println!("  one part of {} reports: {:.0} MiB", HumanCount(reports), cost.peak_mib);
    }
}

/// A dry run is the check step alone.
fn check() {
    let (source, out) = (data::generate(300_000, 1), scratch());
    let part = source.path().join("part-0.json");
    let [ours, peer] = medians([
        &mut || measure(job_into_folder(source.path(), &scratch(), out.path()).arg("--dry-run")),
        &mut || measure(rclone().arg("md5sum").arg(&part)),
    ]);
    let [ours, peer] = [ours, peer].map(|cost| part.metadata().unwrap().len() as f64 / 1e6 / cost.seconds);
    println!("  one part: {ours:.0} MB/s, {:.2}x `rclone md5sum` ({peer:.0} MB/s)", ours / peer);
}

fn upload(tls: bool) {
    const REPORTS: u64 = 100_000;
    let (sink, source) = (Sink::start(tls), data::generate(REPORTS, 4));
    let send = |name, command: &mut Command| {
        let (cost, counts) = (measure(sink.trusted_by(command)), sink.take_counts());
        assert_eq!(counts.blobs(), REPORTS);
        println!("  {name}: {:.1} s, {} requests on {} connections", cost.seconds, counts.requests, counts.connections);
        cost
    };
    let mut ours = || send("report-fanout", &mut job_into(PROGRAM, &sink, source.path(), &scratch()));
    if let Some(baseline) = std::env::var_os("BASELINE") {
        let mut peer = || send("baseline", &mut job_into(&baseline, &sink, source.path(), &scratch()));
        compare(REPORTS, "baseline", medians([&mut ours, &mut peer]));
    } else {
        let split = scratch();
        measure(&mut job_into_folder(source.path(), &scratch(), split.path()));
        let mut peer = || send("rclone", &mut rclone_into(&sink, split.path()));
        compare(REPORTS, "rclone", medians([&mut ours, &mut peer]));
    }
}

/// NuGet's size. Once each, as deleting the files takes longer than writing them.
fn folder() {
    const REPORTS: u64 = 500_000;
    let (source, out, copy) = (data::generate(REPORTS, 4), scratch(), scratch());
    let ours = measure(&mut job_into_folder(source.path(), &scratch(), out.path()));
    let peer = measure(&mut rclone_copy(out.path(), copy.path(), 16));
    assert_eq!([&out, &copy].map(|folder| folder.path().read_dir().unwrap().count() as u64), [REPORTS; 2]);
    compare(REPORTS, "rclone", [ours, peer]);
}

fn compare(reports: u64, peer_name: &str, [ours, peer]: [Cost; 2]) {
    for (name, Cost { seconds, cpu_seconds, peak_mib }) in [("report-fanout", ours), (peer_name, peer)] {
        let (rate, cpu) = (HumanCount((reports as f64 / seconds) as u64), cpu_seconds / reports as f64 * 1e6);
        println!("  = {name}: {rate} reports/s, {cpu:.0} µs of CPU each, {peak_mib:.0} MiB");
    }
    println!("  = {:.2}x {peer_name}", peer.seconds / ours.seconds);
}

fn job(program: impl AsRef<OsStr>, source: &Path, work: &TempDir) -> Command {
    let mut job = Command::new(program);
    job.env_clear().arg("run").arg("--source").arg(source).arg("--work").arg(work.path());
    job
}

fn job_into_folder(source: &Path, work: &TempDir, destination: &Path) -> Command {
    let mut job = job(PROGRAM, source, work);
    job.arg("--destination").arg(destination);
    job
}

fn job_into(program: impl AsRef<OsStr>, sink: &Sink, source: &Path, work: &TempDir) -> Command {
    let mut job = job(program, source, work);
    let account = format!("StorageAccount=AccountName=account;AccountKey={KEY};BlobEndpoint={}", sink.endpoint);
    job.args(["--set", &account, "--set", "DestinationContainerName=reports"]);
    job
}

fn rclone() -> Command {
    Command::new(std::env::var_os("RCLONE").unwrap_or("rclone".into()))
}

fn rclone_copy(from: &Path, to: impl AsRef<OsStr>, transfers: u32) -> Command {
    let mut copy = rclone();
    copy.arg("copy").arg(from).arg(to).arg(format!("--transfers={transfers}")).args(RCLONE_FLAGS.split_whitespace());
    copy
}

fn rclone_into(sink: &Sink, reports: &Path) -> Command {
    let mut copy = rclone_copy(reports, ":azureblob:reports", 256);
    copy.args(["--azureblob-account", "account", "--azureblob-key", KEY, "--azureblob-endpoint", &sink.endpoint]);
    copy
}

/// Under `target`, since the system's temporary folder may be held in memory.
fn scratch() -> TempDir {
    TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}
