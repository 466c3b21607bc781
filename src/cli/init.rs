//! `init`: settings for a table, from its rows.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use super::arguments::{Init, environment, named};
use super::output::{Exit, Failure, print};
use crate::json::member_names;
use crate::mapping::{MemberUsage, Setting};
use crate::settings::{self, DEFAULT_FILE, Output, Settings};
use crate::setup::choices::Choices;
use crate::setup::guess::Guesser;
use crate::setup::sample::{Sample, Tried};
use crate::setup::table::Table;
use crate::snapshot::{Checks, Duplicates};
use crate::storage::{Connector, Location};
use crate::text::{counted, did_you_mean, printable, shortened};

const DEFAULT_WORK: &str = "report-fanout-work";
const NAMES_SHOWN: usize = 3;
const MEMBERS_SHOWN: usize = 200;

pub async fn init(options: &Init) -> Exit {
    if Path::new(DEFAULT_FILE).symlink_metadata().is_ok() {
        return Err(Failure::AlreadySetUp);
    }
    let mut choices = given_by(options);
    let Settings { source, work, output, .. } = choices.read()?;
    source.location().map(expect_file_outside_source).transpose()?;
    let opened = source.open(&Vec::from_iter(work.iter().chain([&output.destination])), &Connector::default())?;
    let table = Table::of(&opened).await?;
    let sample = Guesser { table: &table, choices: &mut choices }.guess(&opened.address()).await?;
    if let Some(stored) = source.stored().filter(|it| it.settle.is_none() && table.lacks_marker()) {
        let settle = if stored.location.capabilities().shows_unfinished_blobs { "3s" } else { "10m" };
        choices.add("Settle", settle);
        choices
            .notes
            .push(format!("The source has no _SUCCESS, so its data counts as whole once it is {settle} old (Settle)."));
    }

    let Output { rules, holding, .. } = choices.read()?.output;
    let tried = sample.try_rules(&rules);
    let names = try_names(&sample, &tried, &holding.checks, &mut choices.notes)?;
    choices.notes.splice(0..0, what_is_public(&tried));
    choices.drop_secrets(source.stored().is_none());
    File::create_new(DEFAULT_FILE)?.write_all(choices.to_json().as_bytes())?;

    let template = Vec::from_iter(rules.shaping.endpoints.iter().map(|it| it.name.as_str())).join(" and ");
    let first = format!("Wrote {DEFAULT_FILE}. Reports are named {template}, such as {}.", names.join(", "));
    [first].iter().chain(&choices.notes).try_for_each(|line| print(printable(line)))?;
    Ok(ExitCode::SUCCESS)
}

fn given_by(options: &Init) -> Choices {
    let mut choices = Choices::new(environment().collect());
    choices.add("Source", &options.source);
    choices.add("Destination", &options.destination);
    let mut flags = named([("Work", &options.work), ("NameTemplate", &options.name), ("KeyField", &options.key)]);
    flags.extend(options.members.settings());
    // Of two values for one setting the later counts, as in any other command.
    flags.iter().chain(options.set.iter().rev()).for_each(|(name, value)| choices.add(name, value));
    if choices.get("WorkContainerName").is_none() {
        choices.add("Work", DEFAULT_WORK);
    }
    choices
}

/// The file would be read as a part.
fn expect_file_outside_source(source: &Location) -> Result<(), Failure> {
    if *source == Location::Folder(std::env::current_dir()?.canonicalize()?) {
        let problem =
            format!("is the current folder, where {DEFAULT_FILE} would be read as data; run `init` in another");
        return Err(settings::Error::new("--source", problem).into());
    }
    Ok(())
}

fn what_is_public(tried: &Tried) -> Vec<String> {
    let (mut members, mut seen) = (Vec::new(), HashSet::new());
    for report in &tried.reports {
        members.extend(member_names(report.body.as_bytes()).into_iter().flatten().filter(|it| seen.insert(it.clone())));
    }
    let Some(first) = tried.reports.first() else { return Vec::new() };
    let more = if members.len() > MEMBERS_SHOWN {
        format!(" and {} more", members.len() - MEMBERS_SHOWN)
    } else {
        String::new()
    };
    members.truncate(MEMBERS_SHOWN);
    vec![
        format!("These members will be public: {}{more}. Fields or Exclude hides some.", members.join(", ")),
        format!("{} will hold {}", first.name, shortened(&first.body)),
    ]
}

/// Returns the first few, and notes what would go wrong in a run.
fn try_names(sample: &Sample, tried: &Tried, checks: &Checks, notes: &mut Vec<String>) -> Result<Vec<String>, Failure> {
    let (mut names, mut seen, rejections, mut shared) = (Vec::new(), HashMap::new(), &tried.rejections, None);
    for report in &tried.reports {
        match seen.insert(&report.name, &report.body) {
            None => names.push(report.name.clone()),
            Some(earlier) if *earlier != report.body && !report.is_item => shared = shared.or(Some(&report.name)),
            Some(_) => {}
        }
    }
    for usage in tried.member_usage.iter().filter(|it| it.needs_a_type()) {
        notes.push(format!("Warning: {} is text, which a list cannot sort or split. See Types.", usage.member));
    }
    for MemberUsage { setting, member, nearest, .. } in
        tried.member_usage.iter().filter(|it| !it.is_seen && it.setting != Setting::Each)
    {
        let nearest = did_you_mean(nearest.as_deref());
        notes.push(format!("Warning: {setting:?} names {member}, which none of the first rows has{nearest}."));
    }
    if let Some(reason) = rejections.first() {
        if names.is_empty() && tried.has_mistyped_rows {
            return Err(settings::Error::new("Types", format!("fit none of the first rows: {reason}")).into());
        } else if names.is_empty() {
            return Err(settings::Error::new("--name", format!("gives none of the first rows a name: {reason}")).into());
        }
        let (rejected, all) = (rejections.len(), counted((sample.rows.len() + sample.rejections.len()) as u64, "row"));
        notes.push(format!(
            "Warning: {rejected} of the first {all} would be rejected: {reason}. See MaxRejectedPercent."
        ));
    }
    if let Some(name) = shared.filter(|_| checks.duplicates == Duplicates::Fail) {
        notes.push(format!("Warning: several rows give {name}, so a run would fail. Set Duplicates to group or last."));
    }
    names.truncate(NAMES_SHOWN);
    Ok(names)
}
