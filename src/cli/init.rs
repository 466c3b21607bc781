//! `init`: settings for a table, from its first rows.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use serde_json::json;

use super::arguments::{Init, environment, named};
use super::output::{Exit, Failure, print};
use crate::json::member_names;
use crate::mapping::{MemberUsage, NONE_WITHDRAWN, Rules};
use crate::settings::{self, DEFAULT_FILE, Output, Settings, Values};
use crate::setup::proposal::{likely_keys, propose};
use crate::setup::sample::{Sample, Tried, types_in};
use crate::snapshot::{Checks, Duplicates};
use crate::storage::{Connector, Location, is_url};
use crate::text::{counted, did_you_mean, may_hold_a_secret, printable, shortened};

const DEFAULT_WORK: &str = "report-fanout-work";
const NAMES_SHOWN: usize = 3;
const MEMBERS_SHOWN: usize = 200;

/// The settings so far, in the order in which they are written.
#[derive(Default)]
struct Choices(Vec<(String, String)>);

pub async fn init(options: &Init) -> Exit {
    if Path::new(DEFAULT_FILE).symlink_metadata().is_ok() {
        return Err(Failure::AlreadySetUp);
    }
    let mut choices = Choices::of(options);
    let Settings { source, work, output, .. } = choices.read()?;
    expect_file_outside_source(&source.location)?;
    let opened = source.open(&Vec::from_iter(work.iter().chain([&output.destination])), &Connector::default())?;
    let mut reading = output.rules.read_options(&NONE_WITHDRAWN);
    let has_names = choices.get("NameTemplate").or(choices.get("Endpoints")).is_some();
    if !has_names {
        reading.needed = choices.get("KeyField").map(str::to_owned).into_iter().collect();
    }
    let sample = Sample::of(&opened, reading).await?;
    if let Some(reason) = sample.rejections.first().filter(|_| sample.rows.is_empty()) {
        return Err(Failure::NoRows(format!("the first rows of {} are rejected: {reason}", opened.address())));
    } else if sample.rows.is_empty() {
        let waiting = sample.waiting(&opened).filter(|_| !sample.lacks_marker());
        return Err(Failure::NoRows(
            waiting.unwrap_or_else(|| format!("{} starts with no JSON object", opened.address())),
        ));
    }

    let mut notes = Vec::new();
    if !has_names {
        choices.propose_names(&sample, &output.rules)?;
    }
    if choices.get("Types").is_none() {
        let types = types_in(&opened, &choices.read()?.output.rules).await?;
        if !types.is_empty() {
            choices.add("Types", &json!(types).to_string());
            notes.push(format!("Cells are published as text, but for these Types: {}.", json!(types)));
        }
    }
    if sample.lacks_marker() && source.settle.is_none() {
        let settle = if source.location.capabilities().shows_unfinished_blobs { "3s" } else { "10m" };
        choices.add("Settle", settle);
        notes
            .push(format!("The source has no _SUCCESS, so its data counts as whole once it is {settle} old (Settle)."));
    }
    let Output { rules, holding, .. } = choices.read()?.output;
    let tried = sample.try_rules(&rules);
    let names = try_names(&sample, &tried, &holding.checks, &mut notes)?;
    notes.splice(0..0, what_is_public(&tried));
    choices.drop_secrets(&mut notes);
    File::create_new(DEFAULT_FILE)?.write_all(choices.to_json().as_bytes())?;

    let template = Vec::from_iter(rules.shaping.endpoints.iter().map(|it| it.name.as_str())).join(" and ");
    let first = format!("Wrote {DEFAULT_FILE}. Reports are named {template}, such as {}.", names.join(", "));
    [first].iter().chain(&notes).try_for_each(|line| print(printable(line)))?;
    Ok(ExitCode::SUCCESS)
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
    for MemberUsage { setting, member, nearest, .. } in tried.member_usage.iter().filter(|it| !it.is_seen) {
        let nearest = did_you_mean(nearest.as_deref());
        notes.push(format!("Warning: {setting:?} names {member}, which none of the first rows has{nearest}."));
    }
    if let Some(reason) = rejections.first() {
        if names.is_empty() {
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

impl Choices {
    fn of(options: &Init) -> Self {
        let mut choices = Self::default();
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

    fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// What is chosen already stays.
    fn add(&mut self, name: &str, value: &str) {
        if self.get(name).is_none() {
            // A separator may be a tab.
            let value = Some(value.trim()).filter(|it| !it.is_empty()).unwrap_or(value);
            self.0.push((name.to_owned(), value.to_owned()));
        }
    }

    fn read(&self) -> settings::Result<Settings> {
        Settings::read(&Values::new(self.0.clone(), environment(), None)?)
    }

    fn propose_names(&mut self, sample: &Sample, rules: &Rules) -> Result<(), Failure> {
        let members = match self.get("KeyField") {
            Some(key) => vec![key.to_owned()],
            None => likely_keys(sample, rules),
        };
        let proposal = propose(sample, &members, rules).ok_or(Failure::NoKey(members))?;
        self.add("NameTemplate", &proposal.template);
        if let Some(key_field) = &proposal.key_field {
            self.add("KeyField", key_field);
            self.add("KeyCase", "preserve");
        }
        Ok(())
    }

    fn drop_secrets(&mut self, notes: &mut Vec<String>) {
        self.0.retain_mut(|(name, value)| {
            let is_location = ["Source", "Work", "Destination"].iter().any(|it| it.eq_ignore_ascii_case(name));
            if is_location {
                if let Some(query) = value.find(['?', '#']).filter(|_| is_url(value)) {
                    value.truncate(query);
                    notes
                        .push(format!("The SAS of {name} is not written. Put its whole URL in Configuration__{name}."));
                }
                return true;
            }
            // A setting that shapes the site is always written, or the run would publish more than was shown.
            let is_one_of = |names: &[&str]| names.iter().any(|it| name.to_lowercase().starts_with(&it.to_lowercase()));
            let looks_secret = may_hold_a_secret(value) || (value.contains("://") && value.contains(['?', '@']));
            let is_secret =
                is_one_of(&["NotifyUrl"]) || (is_one_of(&["StorageAccount", "DependencyCursorUrls"]) && looks_secret);
            if is_secret {
                notes.push(format!("{name} may hold a secret, and is not written. Put it in Configuration__{name}."));
            }
            !is_secret
        });
    }

    fn to_json(&self) -> String {
        let member = |(name, value): &(String, String)| {
            let is_json = settings::is_structured(name) && value.starts_with(['{', '[']);
            format!("  {}: {}", json!(name), if is_json { value.clone() } else { json!(value).to_string() })
        };
        let members = Vec::from_iter(self.0.iter().map(member));
        format!("{{\n{}\n}}\n", members.join(",\n"))
    }
}
