//! Whether a folder's parts are complete. Each way of knowing is one [`Rule`], and the first that applies decides.

use std::time::Duration;

use super::databricks::{COMMITTED, STARTED};
use super::survey::{NotReady, Signal};
use crate::source::MARKER;
use crate::storage::{Blob, Time};

/// What the rules go by.
pub struct FolderView<'a> {
    /// The files in `name=value` folders are included, under their paths.
    pub hidden_files: Vec<&'a Blob>,
    /// The parts, and any file that is named like one.
    pub data_files: Vec<&'a Blob>,
    /// Some other visible file or folder.
    pub other_entry: Option<&'a str>,
    pub settle: Option<Duration>,
    pub now: Time,
}

type Readiness = Result<Signal, NotReady>;
/// `None` if it does not apply.
type Rule = fn(&FolderView) -> Option<Readiness>;

const RULES: [Rule; 3] = [success_marker, databricks_commits, settled];

pub fn of_folder(contents: &FolderView) -> Readiness {
    RULES.iter().find_map(|rule| rule(contents)).unwrap_or_else(|| Err(what_is_there(contents)))
}

/// One file needs no marker.
pub fn of_file(file: &Blob, settle: Option<Duration>, now: Time) -> Readiness {
    quiet_since(file.version.modified, settle.unwrap_or_default(), now)
}

/// The newest version of a Delta table that is due, with its commit file. Failing that, the oldest.
pub fn delta_commit<'a>(log: impl Iterator<Item = &'a Blob>, due_until: Time) -> Option<(u64, &'a Blob)> {
    let mut commits: Vec<_> = log.filter_map(|file| Some((delta_version(&file.name)?, file))).collect();
    commits.sort_by_key(|(version, _)| *version);
    commits.iter().rfind(|(_, file)| file.version.modified <= due_until).or(commits.first()).copied()
}

/// The version that a file of this path commits.
pub fn delta_version(path: &str) -> Option<u64> {
    path.rsplit_once(DELTA_LOG)?.1.strip_suffix(".json").filter(|digits| digits.len() == 20)?.parse().ok()
}

pub const DELTA_LOG: &str = "_delta_log/";

fn success_marker(contents: &FolderView) -> Option<Readiness> {
    let marker = &contents.hidden_files.iter().find(|file| file.name == MARKER)?.version;
    Some(Ok(Signal { marker: Some(marker.etag.clone()), ..Signal::committed(marker.modified) }))
}

fn databricks_commits(contents: &FolderView) -> Option<Readiness> {
    let markers = |kind: &'static str| {
        contents
            .hidden_files
            .iter()
            .filter(move |file| file.name.rsplit('/').next().is_some_and(|it| it.starts_with(kind)))
    };
    let commits = || markers(COMMITTED).filter(|file| file.size > 0 && !file.name.contains("_committed_vacuum"));
    let newest = commits().map(|file| file.version.modified).max();
    let is_committed = |start: &Blob| commits().any(|commit| commit.name == start.name.replace(STARTED, COMMITTED));
    match markers(STARTED).find(|start| Some(start.version.modified) > newest && !is_committed(start)) {
        Some(start) => Some(Err(NotReady::Uncommitted(start.name.clone()))),
        None => newest.map(|time| Ok(Signal::committed(time))),
    }
}

fn settled(contents: &FolderView) -> Option<Readiness> {
    Some(quiet_since(newest_data(contents)?, contents.settle?, contents.now))
}

fn quiet_since(time: Time, settle: Duration, now: Time) -> Readiness {
    let age = age_of(time, now);
    if age < settle {
        Err(NotReady::Unsettled { age, settle })
    } else {
        Ok(Signal { is_only_quiet: true, ..Signal::committed(time) })
    }
}

fn what_is_there(contents: &FolderView) -> NotReady {
    match (newest_data(contents), contents.other_entry) {
        (Some(time), _) => {
            NotReady::NoMarker { parts: contents.data_files.len() as u64, age: age_of(time, contents.now) }
        }
        (None, Some(entry)) => NotReady::NoMarkerOrPart(entry.into()),
        (None, None) => NotReady::Empty,
    }
}

fn newest_data(contents: &FolderView) -> Option<Time> {
    contents.data_files.iter().map(|file| file.version.modified).max()
}

/// The service's clock may be a second behind the time that it has just put on a blob.
fn age_of(time: Time, now: Time) -> Duration {
    (now - time).to_std().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::{ETag, Version};

    fn at(seconds: i64) -> Time {
        Time::from_timestamp_secs(seconds).unwrap()
    }

    /// Makes files from `name@time` words, separated by spaces.
    fn files(text: &str) -> Vec<Blob> {
        let file = |(name, time): (&str, &str)| {
            Blob::new(name, Version { etag: ETag::new("1"), modified: at(time.parse().unwrap()) }, 1)
        };
        text.split_whitespace().filter_map(|it| it.split_once('@')).map(file).collect()
    }

    fn seconds(readiness: Readiness) -> Result<i64, String> {
        readiness
            .map(|signal| signal.time.timestamp())
            .map_err(|why| format!("{why:?}").chars().take_while(char::is_ascii_alphabetic).collect())
    }

    #[test]
    fn the_first_rule_that_applies_decides() {
        for (listed, settle, wanted) in [
            ("", Some(0), Err("Empty")),
            ("a@10", None, Err("NoMarker")),
            ("a@10 _SUCCESS@20 _started_2@30", Some(600), Ok(20)),
            ("a@10 day=1/_SUCCESS@20", None, Err("NoMarker")),
            ("a@10 _started_1@5 _committed_1@20 _committed_vacuum7@50", None, Ok(20)),
            ("a@10 _started_0@1 _started_1@5 _committed_1@20", None, Ok(20)),
            ("a@10 _committed_1@20 _started_2@30", Some(0), Err("Uncommitted")),
            ("_started_1@5", Some(0), Err("Uncommitted")),
            ("d=1/a@10 d=1/_committed_1@20 d=2/_started_1@25", None, Err("Uncommitted")),
            ("a@10 b@40", Some(60), Ok(40)),
            ("a@10 b@41", Some(60), Err("Unsettled")),
            ("a@101", Some(0), Ok(101)),
        ] {
            let files = files(listed);
            let (hidden_files, data_files) = files.iter().partition(|file| file.name.contains('_'));
            let contents = FolderView {
                hidden_files,
                data_files,
                other_entry: None,
                settle: settle.map(Duration::from_secs),
                now: at(100),
            };
            assert_eq!(seconds(of_folder(&contents)), wanted.map_err(String::from), "{listed}");
        }
    }

    #[test]
    fn one_file_waits_only_if_asked_to() {
        let is_ready =
            |settle: Option<u64>| of_file(&files("a@90")[0], settle.map(Duration::from_secs), at(100)).is_ok();
        assert_eq!([None, Some(10), Some(11)].map(is_ready), [true, true, false]);
    }

    #[test]
    fn the_newest_delta_version_that_is_due_is_taken() {
        let log =
            files(&format!("{DELTA_LOG}{:020}.json@10 {DELTA_LOG}{:020}.json@20 {DELTA_LOG}{:020}.crc@5", 3, 4, 5));
        assert_eq!([5, 19, 20].map(|back| delta_commit(log.iter(), at(back)).unwrap().0), [3, 3, 4]);
    }
}
