//! The commands and their flags. The doc comments here are the text of `--help`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};

use crate::cursor::{InvalidTimestamp, Timestamp};
use crate::settings::{self, DEFAULT_FILE, Values};
use crate::text::may_hold_a_secret;

const EXAMPLES: &str = "\
Examples:
  report-fanout init --source spark-output --destination site/reports
  report-fanout run
  report-fanout run --config settings.json --every 5m
  report-fanout split part-00000.json.gz --destination out --name '{sku}.json'

Exit codes: 0 success or nothing to do, 1 failed or blocked, 2 a wrong setting.";

/// Publishes a table (CSV, .xlsx, JSON, Parquet or Delta) as one small JSON file per key.
#[derive(Parser)]
#[command(name = "report-fanout", version, after_help = EXAMPLES)]
pub enum Command {
    /// Write report-fanout.json for a table, so that the other commands need no flags
    Init(Init),
    /// Try on your storage all that the job relies on; exit 1 if anything fails
    Doctor {
        /// Also send a test notice to NotifyUrl
        #[arg(long)]
        notify: bool,
        #[command(flatten)]
        format: Printing,
        #[command(flatten)]
        settings: JobFlags,
    },
    /// Publish the source's data if it is new, or finish what was begun
    Run(Run),
    /// Turn one file into reports, with no marker, work area or cursor
    Split(Split),
    /// Read or move a cursor
    #[command(subcommand)]
    Cursor(CursorCommand),
    /// Show what the job is doing, or why it is not
    Status {
        /// Exit 1 if the job is blocked, failed or paused, or something hidden may still be public
        #[arg(long)]
        check: bool,
        /// Exit 1 if the published data is older than this, or there is none (for example 36h)
        #[arg(long, value_name = "DURATION", value_parser = duration)]
        max_age: Option<Duration>,
        #[command(flatten)]
        format: Printing,
        #[command(flatten)]
        settings: JobFlags,
    },
    /// Compare the destination with the published data; exit 1 if a report is missing or differs
    Verify {
        /// Write the missing and different reports, and only those
        #[arg(long)]
        repair: bool,
        #[command(flatten)]
        format: Printing,
        #[command(flatten)]
        settings: JobFlags,
    },
    /// List the reports that the published generation added (A), changed (M) and removed (D)
    Changes {
        #[command(flatten)]
        format: Printing,
        #[command(flatten)]
        settings: JobFlags,
    },
    /// Show what the held generation would change, or else what the published one has changed
    Diff {
        /// Show the report of this name or key alone
        #[arg(value_name = "NAME")]
        report: Option<String>,
        #[command(flatten)]
        format: Printing,
        #[command(flatten)]
        settings: JobFlags,
    },
    /// Say which row a report comes from, or why there is none; exit 1 unless it is published
    Explain {
        /// A report's name, or a key if the template has one placeholder
        #[arg(value_name = "NAME")]
        report: String,
        #[command(flatten)]
        format: Printing,
        #[command(flatten)]
        settings: JobFlags,
    },
    /// Let a held or undone generation go live at the next run or timer; exit 1 if it is neither
    Approve {
        /// The generation that you have reviewed [default: the held one, unless it replaced another]
        #[arg(value_name = "N")]
        number: Option<u64>,
        #[command(flatten)]
        settings: JobFlags,
    },
    /// Stop all workers until `resume`; returns once none will start another write
    Pause {
        /// Shown to whoever runs the job or asks for its status
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
        #[command(flatten)]
        settings: JobFlags,
    },
    /// End a pause; the next run or timer carries on
    Resume {
        #[command(flatten)]
        settings: JobFlags,
    },
    /// Restore the generation that was served before the newest, and hold the newest back
    Rollback {
        /// Restore this kept generation instead (see `status`)
        #[arg(long, value_name = "N")]
        to: Option<u64>,
        /// Say what would be written and deleted, and change nothing
        #[arg(long)]
        dry_run: bool,
        /// Restore it even if it was undone before, or has rows that Where has hidden since
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        format: Printing,
        #[command(flatten)]
        settings: JobFlags,
    },
    /// Take the rows of these reports down now, from every endpoint, and keep them out of later data
    Withdraw {
        /// A report's name, or a key if the template has one placeholder
        #[arg(value_name = "NAME", required = true)]
        reports: Vec<String>,
        /// Let the rows come back with the next run
        #[arg(long)]
        undo: bool,
        #[command(flatten)]
        format: Printing,
        #[command(flatten)]
        settings: JobFlags,
    },
    /// Be the Azure Functions custom handler, on 127.0.0.1:FUNCTIONS_CUSTOMHANDLER_PORT
    Serve {
        #[command(flatten)]
        settings: JobFlags,
    },
    /// Print the script that completes commands and flags in your shell
    Completions { shell: clap_complete::Shell },
    /// Build the function app: a folder for `func start`, and a zip to deploy
    Package {
        /// The folder to fill; the zip is DIR.zip
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        /// The program to put in it [default: this one]
        #[arg(long, value_name = "FILE")]
        binary: Option<PathBuf>,
    },
}

#[derive(Args)]
pub struct Init {
    /// The folder, Delta table or file with the rows; end it with /* for the newest of many folders
    #[arg(long, value_name = "DIR or URL")]
    pub source: String,
    /// The folder or container URL for the reports
    #[arg(long, value_name = "DIR or URL")]
    pub destination: String,
    /// A folder or container URL for the job alone [default: report-fanout-work]
    #[arg(long, value_name = "DIR or URL")]
    pub work: Option<String>,
    /// Each report's name, such as '{ecosystem}/{name|path}.json' [default: by the first member that is unique]
    #[arg(long, value_name = "TEMPLATE")]
    pub name: Option<String>,
    /// The member to name reports by, or the one that {id} stands for in --name
    #[arg(long, value_name = "MEMBER")]
    pub key: Option<String>,
    #[command(flatten)]
    pub members: MemberFlags,
    /// Any other setting to write, such as Duplicates=group (see docs/settings.md)
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    pub set: Vec<(String, String)>,
}

#[derive(Args)]
pub struct Run {
    /// Publish again from the start, whatever the job's own cursor says
    #[arg(long)]
    pub force: bool,
    /// Read and count everything, compare it with the destination, and write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Keep running, with this pause between passes (for example 5m)
    #[arg(long, value_name = "DURATION", value_parser = duration, conflicts_with = "force")]
    pub every: Option<Duration>,
    #[command(flatten)]
    pub format: Printing,
    #[command(flatten)]
    pub settings: JobFlags,
}

#[derive(Args)]
pub struct Split {
    /// A file or its URL, read as its name says; `-` is JSON on standard input
    pub file: PathBuf,
    #[command(flatten)]
    pub format: Printing,
    #[command(flatten)]
    pub settings: OutputFlags,
}

#[derive(Subcommand)]
pub enum CursorCommand {
    /// Print the least of the cursors named, or this job's own
    Get {
        /// Files or URLs that hold a cursor
        #[arg(value_name = "FILE or URL")]
        cursors: Vec<String>,
        #[command(flatten)]
        settings: JobFlags,
    },
    /// Move a cursor, forward or back. Rewinding this job's own makes it publish again
    Set {
        /// A time such as 2024-01-02T03:04:05Z, or `min`
        #[arg(value_parser = timestamp)]
        value: Timestamp,
        /// The file to write [default: this job's own cursor]
        file: Option<PathBuf>,
        #[command(flatten)]
        settings: JobFlags,
    },
}

#[derive(Args, Clone, Copy)]
pub struct Printing {
    /// Print the result as one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Settings (flags beat Configuration__NAME variables, which beat the file)")]
pub struct JobFlags {
    /// The folder, Delta table or file with the rows; end it with /* for the newest of many folders
    #[arg(long, value_name = "DIR or URL")]
    source: Option<String>,
    /// A folder or container URL for the job alone, where it keeps its state and data
    #[arg(long, value_name = "DIR or URL")]
    work: Option<String>,
    #[command(flatten)]
    output: OutputFlags,
}

#[derive(Args)]
pub struct OutputFlags {
    /// The folder or container URL for the reports
    #[arg(long, value_name = "DIR or URL")]
    destination: Option<String>,
    /// Each report's name, from members of its row, such as '{ecosystem}/{name|path}.json'
    #[arg(long, value_name = "TEMPLATE")]
    name: Option<String>,
    /// The member that {id} stands for [default: PackageId]
    #[arg(long, value_name = "MEMBER")]
    key: Option<String>,
    #[command(flatten)]
    members: MemberFlags,
    /// Settings as JSON, or a local.settings.json [default: report-fanout.json, if there is one]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Any other setting, such as Duplicates=group or Prune=false (see docs/settings.md)
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    set: Vec<(String, String)>,
}

#[derive(Args)]
pub struct MemberFlags {
    /// Publish only these members, such as sku,stock.count,price=list_price
    #[arg(long, value_name = "MEMBERS", value_parser = members)]
    fields: Vec<String>,
    /// Never publish these members, such as cost,variants.supplier; adds to Exclude
    #[arg(long, value_name = "MEMBERS", value_parser = members)]
    exclude: Vec<String>,
}

impl MemberFlags {
    /// A flag that is repeated adds to its list.
    pub fn settings(&self) -> Vec<(String, String)> {
        let joined = |lists: &[String]| (!lists.is_empty()).then(|| lists.join(","));
        named([("Fields", &joined(&self.fields)), ("Exclude", &joined(&self.exclude))])
    }
}

impl JobFlags {
    pub fn values(&self) -> settings::Result<Values> {
        let own = named([("Source", &self.source), ("Work", &self.work)]);
        self.output.values_with(own)
    }
}

impl OutputFlags {
    pub fn values(&self) -> settings::Result<Values> {
        self.values_with(Vec::new())
    }

    fn values_with(&self, others: Vec<(String, String)>) -> settings::Result<Values> {
        let own = named([("Destination", &self.destination), ("NameTemplate", &self.name), ("KeyField", &self.key)]);
        let default_file = Some(Path::new(DEFAULT_FILE)).filter(|file| file.exists());
        let fields = self.members.settings().into_iter().filter(|(name, _)| name == "Fields").collect();
        let mut values = Values::new(
            [self.set.clone(), others, own, fields].concat(),
            environment(),
            self.config.as_deref().or(default_file),
        )?;
        values.also_excluded = self
            .members
            .exclude
            .iter()
            .flat_map(|it| it.split(','))
            .map(|it| it.trim().to_owned())
            .filter(|it| !it.is_empty())
            .collect();
        Ok(values)
    }
}

/// The flags that were given, each by the name of its setting.
pub fn named<const N: usize>(flags: [(&str, &Option<String>); N]) -> Vec<(String, String)> {
    flags.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value.clone()?))).collect()
}

pub fn environment() -> impl Iterator<Item = (String, String)> {
    let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    std::env::vars_os().map(move |(key, value)| (text(key), text(value)))
}

/// The error is the exit code after help, the version or a complaint has been printed.
pub fn parse() -> Result<Command, ExitCode> {
    Command::try_parse().map_err(|error| {
        // A complaint quotes the argument at fault, and a misplaced URL or connection string may hold a secret.
        let _ = if may_hold_a_secret(&error.render().to_string()) {
            writeln!(std::io::stderr(), "error: an argument that may hold a secret is out of place; try --help")
        } else {
            error.print()
        };
        ExitCode::from(error.exit_code() as u8)
    })
}

/// A shell variable that is unset gives an empty list, which would lift what the settings file hides.
fn members(text: &str) -> Result<String, &'static str> {
    if text.split(',').all(|it| it.trim().is_empty()) { Err("it names no member") } else { Ok(text.to_owned()) }
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    humantime::parse_duration(text).ok().filter(|it| !it.is_zero()).ok_or("expected a time such as 30s, 5m or 36h")
}

fn timestamp(text: &str) -> Result<Timestamp, InvalidTimestamp> {
    if text.eq_ignore_ascii_case("min") { Ok(Timestamp::MIN) } else { text.parse() }
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn no_two_arguments_of_a_command_share_a_name() {
        super::Command::command().debug_assert();
    }
}
