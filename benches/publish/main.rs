//! Measures the built program beside a tuned script and rclone. `docs/performance.md` has the method and the figures.
//!
//! ```text
//! cargo bench                   # everything
//! cargo bench -- blobs memory   # some of the names in `main`
//! ```
//!
//! `RCLONE` names rclone if it is not on `PATH`. `PROGRAM` names another build to measure, such as one without a change.

#[path = "../../tests/support/azurite.rs"]
#[expect(dead_code, reason = "shared with the tests")]
mod azurite;
mod data;
mod distant;
mod measure;
mod programs;
#[path = "../../tests/support/relay.rs"]
mod relay;
mod sink;

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use indicatif::HumanCount;

use self::measure::{Cost, measure, medians};
use self::programs::Destination::{Blobs, Bucket, Folder};
use self::programs::{command, job, rclone, scratch, script};
use self::sink::{Options, Sink};

const NEAR: Options = Options { latency: Duration::from_millis(20), tls: false, can_list: false };
const FAR: Options = Options { latency: Duration::from_millis(200), ..NEAR };
const REPORTS: u64 = 100_000;
const TOP_TEN: &str = r#"{"Name":"top.json","SortBy":["-sales"],"Limit":10}"#;
const FOUR_ENDPOINTS: &str = r#"{"Name":"products/{sku}.json"},
    {"Name":"categories/{category|slug}/{#page}.json","Fields":["sku","price"],"SortBy":["price"],"PageSize":100},
    {"Name":"search/{title|slug|first:2}.json","Fields":["sku","title"],"SortBy":["-sales"],"Limit":20},
    {"Name":"tags/{tags|each}.json","Fields":["sku"],"List":true}"#;

fn main() {
    let benchmarks: &[(&str, fn())] = &[
        // First, because a child's peak memory is never reported as less than this process's own.
        ("memory", memory),
        ("blobs", || to_blobs(NEAR, &[])),
        // On a fast machine, the default cap on the rate hides what the program can do.
        ("uncapped", || to_blobs(NEAR, &["--set", "MaxWritesPerSecond=100000"])),
        ("tls", || to_blobs(Options { tls: true, ..NEAR }, &[])),
        ("folder", to_folder),
        ("rclone", beside_rclone),
        ("bucket", to_bucket),
        ("quiet-bucket", unchanged_bucket),
        ("document", document),
        ("check", check),
        ("parquet", parquet),
        ("csv", csv),
        ("fields", fields),
        ("lists", lists),
        ("shapes", shapes),
        ("one-row", one_row),
        ("one-file", one_file),
        ("long-list", long_list),
        ("wide", wide),
        ("profile", profile),
        ("tables", tables),
        ("parts", parts),
        ("trips", round_trips),
        ("change", small_change),
        ("withdraw", withdrawal),
        ("workers", workers),
        ("quiet", quiet_day),
    ];
    let wanted: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    assert!(wanted.iter().all(|name| benchmarks.iter().any(|it| it.0 == name)), "no such benchmark: {wanted:?}");
    for (name, benchmark) in benchmarks.iter().filter(|it| wanted.is_empty() || wanted.contains(&it.0.into())) {
        println!("{name}");
        benchmark();
    }
}

fn memory() {
    let sink = Sink::start(NEAR);
    for reports in [30_000, 300_000] {
        let cost = send(&sink, reports, &mut job(data::json_lines(reports, 1).path(), scratch().path(), Blobs(&sink)));
        println!("  one part of {} reports: {:.0} MiB", HumanCount(reports), cost.peak_mib);
    }
}

fn to_blobs(options: Options, flags: &[&str]) {
    let (sink, source) = (Sink::start(options), data::json_lines(REPORTS, 4));
    let mut ours = || send(&sink, REPORTS, job(source.path(), scratch().path(), Blobs(&sink)).args(flags));
    let mut peer = || send(&sink, REPORTS, &mut script(source.path(), Blobs(&sink)));
    compare(REPORTS, ["report-fanout", "the script"], medians([&mut ours, &mut peer]));
}

fn to_folder() {
    // All stay until the end, because ext4 is slow to reuse the place of a file that was just deleted.
    let (source, folders) = (data::json_lines(REPORTS, 4), scratch());
    let fresh = || tempfile::tempdir_in(folders.path()).unwrap().keep();
    let fill = |command: &dyn Fn(&std::path::Path) -> Command| {
        let out = fresh();
        let cost = measure(&mut command(&out));
        assert_eq!(out.read_dir().unwrap().count() as u64, REPORTS);
        cost
    };
    let costs = medians([&mut || fill(&|out| job(source.path(), fresh(), Folder(out))), &mut || {
        fill(&|out| script(source.path(), Folder(out)))
    }]);
    compare(REPORTS, ["report-fanout", "the script"], costs);
}

/// Once each, as rclone takes long. It is handed the reports that the job has just split.
fn beside_rclone() {
    let (sink, source, split, copy) = (Sink::start(NEAR), data::json_lines(REPORTS, 4), scratch(), scratch());
    let ours = measure(&mut job(source.path(), scratch().path(), Folder(split.path())));
    let peer = measure(&mut rclone(split.path(), Folder(copy.path())));
    compare(REPORTS, ["report-fanout, to a folder", "rclone"], [ours, peer]);

    let ours = send(&sink, REPORTS, &mut job(source.path(), scratch().path(), Blobs(&sink)));
    let peer = send(&sink, REPORTS, &mut rclone(split.path(), Blobs(&sink)));
    compare(REPORTS, ["report-fanout, to blobs", "rclone"], [ours, peer]);
}

/// Nothing is capped. The peers run once each, and are handed the reports that the job has split.
fn to_bucket() {
    let (sink, source, split) = (Sink::start(NEAR), data::json_lines(REPORTS, 4), scratch());
    measure(&mut job(source.path(), scratch().path(), Folder(split.path())));
    let ours = |to| {
        send(&sink, REPORTS, job(source.path(), scratch().path(), to).args(["--set", "MaxWritesPerSecond=100000"]))
    };
    let [bucket, blobs] = medians([&mut || ours(Bucket(&sink)), &mut || ours(Blobs(&sink))]);
    compare(REPORTS, ["report-fanout", "the same to blobs"], [bucket, blobs]);
    for (name, mut peer) in
        [("rclone", rclone(split.path(), Bucket(&sink))), ("s5cmd", programs::s5cmd(split.path(), &sink))]
    {
        compare(REPORTS, ["report-fanout", name], [bucket, send(&sink, REPORTS, &mut peer)]);
    }
}

/// The same rows are delivered again.
fn unchanged_bucket() {
    let (sink, work) = (Sink::start(Options { can_list: true, ..NEAR }), scratch());
    for written in [REPORTS, 0] {
        let (source, flags) =
            (data::json_lines(REPORTS, 4), ["--name", "{id}.json", "--set", "MaxWritesPerSecond=100000"]);
        send(&sink, written, job(source.path(), work.path(), Bucket(&sink)).args(flags));
    }
}

/// A dry run over one document that wraps its rows.
fn document() {
    let (rows, text, out) = (200_000, "x".repeat(2_000), scratch());
    let items =
        (0..rows).map(|sku| format!(r#"{{"sku":{sku},"text":"{text}"}}{}"#, if sku + 1 < rows { "," } else { "]}" }));
    let source = data::one_part([r#"{"count":1,"items":["#.to_owned()].into_iter().chain(items));
    let mut dry_run = job(source.path(), scratch().path(), Folder(out.path()));
    let cost = measure(
        dry_run
            .args(["--dry-run", "--name", "{sku}.json", "--set", "Rows=items"])
            .env("TMPDIR", env!("CARGO_TARGET_TMPDIR")),
    );
    println!("  400 MB: {:.1} s, {:.0} MiB", cost.seconds, cost.peak_mib);
}

/// A dry run is the check alone.
fn check() {
    let (source, out) = (data::json_lines(200_000, 1), scratch());
    let part = source.path().join("part-0.json");
    let [ours, peer] = medians([
        &mut || measure(job(source.path(), scratch().path(), Folder(out.path())).arg("--dry-run")),
        &mut || measure(Command::new("md5sum").arg(&part)),
    ]);
    let megabytes = part.metadata().unwrap().len() as f64 / 1e6;
    let [ours, peer] = [ours, peer].map(|cost| megabytes / cost.seconds);
    println!("  one part of {megabytes:.0} MB: {ours:.0} MB/s, {:.2}x md5sum ({peer:.0} MB/s)", ours / peer);
}

fn parquet() {
    let (sink, table, lines) = (Sink::start(NEAR), data::parquet(REPORTS, 4), data::json_lines(REPORTS, 4));
    let publish = |source| send(&sink, REPORTS, &mut job(source, scratch().path(), Blobs(&sink)));
    compare(
        REPORTS,
        ["Parquet", "JSON Lines"],
        medians([&mut || publish(table.path()), &mut || publish(lines.path())]),
    );
}

/// Dry runs over one part.
fn csv() {
    const ROWS: u64 = 500_000;
    let (tables, out) = (data::flat_table(ROWS), scratch());
    let dry_run = |at: usize| measure(job(tables[at].path(), scratch().path(), Folder(out.path())).arg("--dry-run"));
    compare(ROWS, ["CSV", "JSON Lines"], medians([&mut || dry_run(0), &mut || dry_run(1)]));
}

/// Dry runs over one part.
fn fields() {
    const ROWS: u64 = 1_000_000;
    let (source, out) = (data::shop(ROWS, 100), scratch());
    let dry_run = |flags: &[&str]| {
        measure(
            job(source.path(), scratch().path(), Folder(out.path()))
                .args(["--dry-run", "--name", "{sku}.json"])
                .args(flags),
        )
    };
    let costs =
        medians([&mut || dry_run(&["--fields", "sku,title,cost=price,variants.size,text"]), &mut || dry_run(&[])]);
    compare(ROWS, ["with Fields", "whole rows"], costs);
}

/// `FieldGuard` on and off: in a dry run, and to blobs.
fn profile() {
    let (sink, source, out) = (Sink::start(NEAR), data::json_lines(REPORTS, 4), scratch());
    let guarded = |is_on: bool, destination, more: &[&str]| {
        let (work, guard) = (scratch(), format!("FieldGuard={is_on}"));
        measure(job(source.path(), work.path(), destination).args(["--name", "{id}.json", "--set", &guard]).args(more))
    };
    for (what, destination, more) in
        [("a dry run", Folder(out.path()), &["--dry-run"][..]), ("to blobs", Blobs(&sink), &[])]
    {
        println!("  {what}");
        let costs = medians([&mut || guarded(true, destination, more), &mut || guarded(false, destination, more)]);
        compare(REPORTS, ["with the profile", "without it"], costs);
    }
}

/// Once each, to blobs.
fn lists() {
    let five = format!("{FOUR_ENDPOINTS},{TOP_TEN}");
    for (what, endpoints, rows, text_bytes) in [
        ("a top ten", TOP_TEN, 300_000, 900),
        ("five endpoints", &*five, 100_000, 100),
        ("five endpoints", &*five, 1_000_000, 100),
    ] {
        let (sink, source, work) = (Sink::start(NEAR), data::shop(rows, text_bytes), scratch());
        let mut job = job(source.path(), work.path(), Blobs(&sink));
        let cost =
            measure(job.args(["--exclude", "cost,variants.supplier", "--set", &format!("Endpoints=[{endpoints}]")]));
        println!("  {what} over {} rows: {:.1} s, {:.0} MiB", HumanCount(rows), cost.seconds, cost.peak_mib);
    }
}

/// The manual's example of groups, links, a wrap and a search index. Once each, to blobs.
fn shapes() {
    let endpoints = r##"Endpoints=[{"Name":"products/{sku}.json"},
        {"Name":"categories.json","GroupBy":["category"],"Links":{"url":"categories/{category|url}/{#page}.json"}},
        {"Name":"categories/{category|url}/{#page}.json","Fields":["sku"],"SortBy":["title|url"],"PageSize":100,
         "Links":{"url":"products/{sku}.json"},"Wrap":{"name":"{category}","count":"#total","next":"#next","results":"#items"}},
        {"Name":"search/{title|words|each|first:2}.json","Fields":["sku","title"],"List":true}]"##;
    for rows in [100_000, 1_000_000] {
        let (sink, source, work) = (Sink::start(NEAR), data::shop(rows, 100), scratch());
        let cost = measure(job(source.path(), work.path(), Blobs(&sink)).args(["--set", endpoints]));
        println!("  {} rows: {:.1} s, {:.0} MiB", HumanCount(rows), cost.seconds, cost.peak_mib);
    }
}

/// The bytes of all files below a folder.
fn bytes_in(folder: &Path) -> u64 {
    let size = |entry: std::fs::DirEntry| {
        if entry.path().is_dir() { bytes_in(&entry.path()) } else { entry.metadata().unwrap().len() }
    };
    folder.read_dir().unwrap().map(Result::unwrap).map(size).sum()
}

/// Publishes to a folder, replaces the first `old` in a part, and publishes again.
fn two_days(source: &Path, flags: &[&str], (part, old, new): (&str, &str, &str)) -> [Cost; 2] {
    let (work, out, part) = (scratch(), scratch(), source.join(part));
    let day = || (measure(job(source, work.path(), Folder(out.path())).args(flags)), bytes_in(work.path()) as f64);
    let (first, stored) = day();
    std::fs::write(&part, std::fs::read_to_string(&part).unwrap().replacen(old, new, 1)).unwrap();
    std::fs::write(source.join("_SUCCESS"), "").unwrap();
    let (second, in_all) = day();
    let [cpu, added] = [second.cpu_seconds / first.cpu_seconds, in_all / stored - 1.0].map(|share| share * 100.0);
    println!(
        "  = {:.1} s and then {:.1} s: {cpu:.1}% of the first day's CPU, and {added:.1}% of its bytes stored",
        first.seconds, second.seconds
    );
    [first, second]
}

/// One price changes in 40 parts with five endpoints. Once each, beside DuckDB.
fn one_row() {
    for rows in [200_000, 1_000_000] {
        let (source, out) = (data::shop_in_parts(rows, 40, 500), scratch());
        let peer = measure(&mut programs::duckdb(source.path(), out.path()));
        let flags = ["--set", &format!("Endpoints=[{FOUR_ENDPOINTS},{TOP_TEN}]")];
        let days = two_days(source.path(), &flags, ("part-7.json", r#""price":"#, r#""price":1"#));
        let [first, second] = days.map(|day| peer.seconds / day.seconds);
        println!(
            "  = {} rows: {first:.2}x and then {second:.1}x the speed of DuckDB ({:.1} s, {:.0} MiB; ours {:.0} MiB)",
            HumanCount(rows),
            peer.seconds,
            peer.peak_mib,
            days[0].peak_mib
        );
    }
}

/// A row is inserted near the top of one file.
fn one_file() {
    let ([csv, json], flags) = (data::flat_table(300_000), ["--name", "{id}.json"]);
    two_days(csv.path(), &flags, ("part-0.csv", "\n", "\nnew,a,b,c,1\n"));
    two_days(json.path(), &flags, ("part-0.json", "\n", "\n{\"PackageId\":\"new\"}\n"));
}

/// One sorted list of 300 MB, in pages.
fn long_list() {
    let (source, work, out) = (data::shop(300_000, 800), scratch(), scratch());
    let endpoints = r#"Endpoints=[{"Name":"{#page}.json","SortBy":["-price"],"PageSize":1000}]"#;
    let cost = measure(job(source.path(), work.path(), Folder(out.path())).args(["--set", endpoints]));
    println!("  {:.1} s, {:.0} MiB", cost.seconds, cost.peak_mib);
}

/// Dry runs over 2,000 rows, with all their members in `Fields`.
fn wide() {
    let [many, few] = [5_000, 500].map(|width| {
        let names = Vec::from_iter((0..width).map(|n| format!("m{n}")));
        let source = data::one_part(
            (0..2_000).map(|row| serde_json::Value::from_iter(names.iter().map(|name| (name, row))).to_string()),
        );
        measure(job(source.path(), scratch().path(), Folder(scratch().path())).args([
            "--dry-run",
            "--name",
            "{m0}.json",
            "--fields",
            &names.join(","),
        ]))
    });
    println!("  = 5,000 Fields take {:.1}x the CPU of 500", many.cpu_seconds / few.cpu_seconds);
}

/// Once, to a folder.
fn withdrawal() {
    let (source, work, out) = (data::shop(200_000, 100), scratch(), scratch());
    let endpoints = format!("Endpoints=[{FOUR_ENDPOINTS},{TOP_TEN}]");
    let [first_day, withdrawal] = [&["run"][..], &["withdraw", "products/7.json"]].map(|words| {
        measure(command(words, source.path(), work.path(), Folder(out.path())).args(["--set", &endpoints]))
    });
    assert!(!out.path().join("products/7.json").exists());
    let (share, cpu_share) = (withdrawal.seconds / first_day.seconds, withdrawal.cpu_seconds / first_day.cpu_seconds);
    println!("  the first day: {:.1} s; withdrawing one row: {:.1} s", first_day.seconds, withdrawal.seconds);
    println!("  = {share:.2}x the time, and {cpu_share:.2}x the CPU");
}

/// How converting and checking one Parquet file grows with its rows.
fn tables() {
    for rows in [100_000, 1_000_000] {
        let (table, out) = (data::parquet(rows, 1), scratch());
        let mut dry_run = job(table.path(), scratch().path(), Folder(out.path()));
        let cost = measure(dry_run.arg("--dry-run").env("TMPDIR", env!("CARGO_TARGET_TMPDIR")));
        println!(
            "  {} rows: {:.1} s, {:.1} s of CPU, {:.0} MiB",
            HumanCount(rows),
            cost.seconds,
            cost.cpu_seconds,
            cost.peak_mib
        );
    }
}

/// Source, work area and destination are all far away. Once each, as waiting is nearly all of it.
fn parts() {
    const FEW: u64 = 10_000;
    let (sink, account) = (Sink::start(FAR), distant::Account::start(FAR.latency));
    let costs = [200, 4].map(|parts| {
        let source = account.container_with(data::json_lines(FEW, parts).path());
        send(&sink, FEW, &mut job(source, account.fresh_container(), Blobs(&sink)))
    });
    compare(FEW, ["200 parts", "4 parts"], costs);
}

/// Of a second day on which every row has changed, with all three locations far away.
fn round_trips() {
    for reports in [12, 10_000] {
        let (sink, account) = (Sink::start(Options { can_list: true, ..FAR }), distant::Account::start(FAR.latency));
        let (work, mut seconds, mut requests) = (account.fresh_container(), 0.0, 0);
        for day in ["1", "2"] {
            let source = data::one_part((0..reports).map(|sku| format!(r#"{{"sku":{sku},"day":{day}}}"#)));
            let mut job = job(account.container_with(source.path()), &work, Blobs(&sink));
            seconds = measure(job.args(["--name", "{sku}.json"])).seconds;
            requests = account.take_traffic().requests + sink.take_counts().requests - reports;
        }
        let trips = seconds / FAR.latency.as_secs_f64();
        println!("  {} reports: {trips:.0} round trips, {requests} requests beside the reports", HumanCount(reports));
    }
}

/// One of 40 parts has changed.
fn small_change() {
    const SOME: u64 = 40_000;
    let (sink, account) = (Sink::start(Options { can_list: true, ..NEAR }), distant::Account::start(Duration::ZERO));
    let (source, work) = (account.container_with(data::json_lines(SOME, 40).path()), account.fresh_container());
    let day = |written| {
        send(&sink, written, job(&source, &work, Blobs(&sink)).args(["--name", "{id}.json"]));
        account.take_traffic()
    };
    let (first, changed) = (day(SOME), data::json_lines_of_day(1, SOME, 40));
    ["part-0.json", "_SUCCESS"].iter().for_each(|name| account.upload(&source, changed.path(), name));
    let second = day(SOME / 40);
    let [read, stored] = [(second.parts_read, first.parts_read), (second.stored, first.stored)]
        .map(|(some, all)| some as f64 * 100.0 / all as f64);
    println!("  = of the first day's bytes, {read:.1}% read and {stored:.1}% stored");
}

/// At this distance, latency limits each worker to 2,500 reports a second.
fn workers() {
    const SOME: u64 = 60_000;
    let (sink, source) = (Sink::start(FAR), data::json_lines(SOME, 1));
    let mut alone = None;
    for workers in [1, 2, 4] {
        let (work, started) = (scratch(), Instant::now());
        std::thread::scope(|scope| {
            (0..workers)
                .for_each(|_| drop(scope.spawn(|| measure(&mut job(source.path(), work.path(), Blobs(&sink))))));
        });
        let seconds = started.elapsed().as_secs_f64();
        assert_eq!(sink.take_counts().blobs(), SOME);
        println!("  {workers}: {seconds:.1} s, {:.2}x one worker", *alone.get_or_insert(seconds) / seconds);
    }
}

/// One report in twenty has changed, at NuGet's size.
fn quiet_day() {
    const MANY: u64 = 500_000;
    let (sink, work) = (Sink::start(Options { can_list: true, ..NEAR }), scratch());
    let day = |day, written| {
        let source = data::json_lines_of_day(day, MANY, 4);
        let mut job = job(source.path(), work.path(), Blobs(&sink));
        send(&sink, written, job.args(["--set", "SkipUnchanged=true", "--set", "Prune=true"]))
    };
    let (first, quiet) = (day(0, MANY), day(1, MANY / 20));
    compare(MANY, ["the quiet day", "the first day"], [quiet, first]);
}

fn send(sink: &Sink, reports: u64, command: &mut Command) -> Cost {
    let (cost, counts) = (measure(command), sink.take_counts());
    assert_eq!(counts.blobs(), reports);
    let sink::Counts { requests, lists, connections, .. } = counts;
    println!("  {:.1} s, {requests} requests ({lists} lists) on {connections} connections", cost.seconds);
    cost
}

fn compare(reports: u64, names: [&str; 2], [ours, peer]: [Cost; 2]) {
    for (name, Cost { seconds, cpu_seconds, peak_mib }) in names.into_iter().zip([ours, peer]) {
        let (rate, cpu) = (HumanCount((reports as f64 / seconds) as u64), cpu_seconds / reports as f64 * 1e6);
        println!("  = {name}: {rate} reports/s, {cpu:.0} µs of CPU each, {peak_mib:.0} MiB");
    }
    let (speed, cpu) = (peer.seconds / ours.seconds, ours.cpu_seconds / peer.cpu_seconds);
    println!("  = {speed:.2}x the speed of {}, on {cpu:.2}x its CPU", names[1]);
}
