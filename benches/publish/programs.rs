//! The commands that are measured: ours, the script and rclone.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::sink::{BUCKET, Sink};

const KEY: &str = "YmVuY2htYXJr";
const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/publish");
/// The flags with which rclone does best: no listing, no hashes, no renames and no file times.
const RCLONE_FLAGS: &str = "--no-check-dest --no-traverse --ignore-checksum --inplace --local-no-set-modtime \
    --azureblob-disable-checksum --azureblob-no-head-object --azureblob-no-check-container";

#[derive(Clone, Copy)]
pub enum Destination<'a> {
    Folder(&'a Path),
    Blobs(&'a Sink),
    Bucket(&'a Sink),
}

/// All three programs find the stand-in by these variables.
fn with_aws<'a>(sink: &Sink, command: &'a mut Command) -> &'a mut Command {
    let keys = [("AWS_ACCESS_KEY_ID", "key"), ("AWS_SECRET_ACCESS_KEY", KEY), ("AWS_REGION", "us-east-1")];
    command.envs(keys).env("AWS_ENDPOINT_URL", &sink.endpoint).env("AWS_EC2_METADATA_DISABLED", "true")
}

/// `reports` are already split.
pub fn s5cmd(reports: &Path, sink: &Sink) -> Command {
    let mut copy = Command::new("s5cmd");
    with_aws(sink, &mut copy).args(["--log", "error", "--numworkers", "500", "--endpoint-url", &sink.endpoint, "cp"]);
    copy.arg(reports.join("*")).arg(format!("s3://{BUCKET}/"));
    copy
}

/// The whole job, with default settings.
pub fn job(source: impl AsRef<OsStr>, work: impl AsRef<OsStr>, destination: Destination) -> Command {
    command(&["run"], source, work, destination)
}

pub fn command(
    words: &[&str],
    source: impl AsRef<OsStr>,
    work: impl AsRef<OsStr>,
    destination: Destination,
) -> Command {
    let program = std::env::var_os("PROGRAM").unwrap_or(env!("CARGO_BIN_EXE_report-fanout").into());
    let mut job = Command::new(program);
    job.env_clear().args(words).arg("--source").arg(source).arg("--work").arg(work);
    match destination {
        Destination::Folder(folder) => job.arg("--destination").arg(folder),
        Destination::Blobs(sink) => {
            let account = format!("StorageAccount=AccountName=account;AccountKey={KEY};BlobEndpoint={}", sink.endpoint);
            sink.trusted_by(&mut job).args(["--set", &account, "--set", "DestinationContainerName=reports"])
        }
        Destination::Bucket(sink) => with_aws(sink, &mut job).args(["--destination", &format!("s3://{BUCKET}")]),
    };
    job
}

pub fn script(source: &Path, destination: Destination) -> Command {
    let mut script = Command::new(python());
    script.env_clear().arg(format!("{HERE}/script.py")).arg(source);
    match destination {
        Destination::Folder(folder) => script.arg(folder),
        Destination::Blobs(sink) => sink.trusted_by(&mut script).args(["reports", &sink.endpoint, "account", KEY]),
        Destination::Bucket(_) => unimplemented!("the script writes to blobs and folders"),
    };
    script
}

pub fn duckdb(source: &Path, destination: &Path) -> Command {
    let mut script = Command::new(python());
    script.env_clear().arg(format!("{HERE}/duck.py")).arg(source).arg(destination);
    script
}

/// One that has the script's packages, which are installed on first use.
fn python() -> PathBuf {
    let environment = Path::new(env!("CARGO_TARGET_TMPDIR")).join("python");
    let (python, installed) = (environment.join("bin/python"), environment.join("installed"));
    if !installed.exists() {
        let run = |command: &mut Command| assert!(command.status().is_ok_and(|it| it.success()), "{command:?} failed");
        run(Command::new("python3").args(["-m", "venv"]).arg(&environment));
        run(Command::new(&python).args(["-m", "pip", "install", "-q", "-r"]).arg(format!("{HERE}/requirements.txt")));
        std::fs::write(installed, "").unwrap();
    }
    python
}

/// `reports` are already split.
pub fn rclone(reports: &Path, destination: Destination) -> Command {
    let mut copy = Command::new(std::env::var_os("RCLONE").unwrap_or(OsString::from("rclone")));
    copy.arg("copy").args(RCLONE_FLAGS.split_whitespace()).arg(reports);
    match destination {
        Destination::Folder(folder) => copy.arg(folder).arg("--transfers=16"),
        Destination::Blobs(sink) => {
            let account =
                ["--azureblob-account", "account", "--azureblob-key", KEY, "--azureblob-endpoint", &sink.endpoint];
            sink.trusted_by(&mut copy).args([":azureblob:reports", "--transfers=256"]).args(account)
        }
        Destination::Bucket(sink) => {
            let flags = "--transfers=256 --s3-provider=Other --s3-env-auth --s3-no-check-bucket --s3-no-head --s3-no-head-object --s3-disable-checksum";
            with_aws(sink, &mut copy)
                .arg(format!(":s3:{BUCKET}"))
                .args(flags.split(' '))
                .args(["--s3-endpoint", &sink.endpoint])
        }
    };
    copy
}

/// Under `target`, since the system's temporary folder may be held in memory.
pub fn scratch() -> TempDir {
    TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}
