//! What a survey makes of local files, whose times any program can set.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use tempfile::TempDir;

use super::*;
use crate::storage::{Connector, Location, Storage, Time};

struct Local {
    root: TempDir,
    source: Source,
}

impl Local {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let storage = Storage::open_source(&Location::Folder(root.path().into()), &Connector::default()).unwrap();
        Self { root, source: Source::new(storage) }
    }

    fn write(&self, name: &str, body: &str, time: SystemTime) {
        let path = self.root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, body).unwrap();
        File::options().write(true).open(path).unwrap().set_modified(time).unwrap();
    }

    async fn survey(&self) -> Survey {
        self.source.survey(Time::MAX_UTC).await.unwrap()
    }
}

fn long_ago() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(1)
}

#[cfg(unix)]
#[tokio::test]
async fn a_replaced_file_is_new_data_even_with_the_same_size_and_time() {
    use crate::storage::{Blocks, Kind};

    let local = Local::new();
    local.write("a.json", "one", long_ago());
    let first = local.survey().await;
    let (part, folder) = (&first.parts[0], local.source.folder_of(&first.place));
    let (work, path) = (tempfile::tempdir().unwrap(), local.root.path().join("a.json"));
    let (work, blocks) = (Storage::folder(work.path()), Blocks::none_yet());
    let is_copied = async || work.file_system().unwrap().copy_block(&blocks, &path, &part.etag, 0..3).await.unwrap();
    assert!(local.source.still_holds(&first.place, &first.parts).await.unwrap() && is_copied().await);
    assert_eq!(folder.pin(part).bytes(0..3).await.unwrap(), "one");

    // The file system's clock ticks only every few milliseconds.
    std::thread::sleep(Duration::from_millis(20));
    local.write("a.json", "two", long_ago());
    let second = local.survey().await;
    assert_ne!(first.fingerprint, second.fingerprint);
    assert_eq!(first.fingerprint.without_stamps(), second.fingerprint.without_stamps());
    assert!(!local.source.still_holds(&first.place, &first.parts).await.unwrap() && !is_copied().await);
    assert_eq!(folder.pin(part).bytes(0..3).await.unwrap_err().kind(), Kind::ConditionFailed);
}

#[tokio::test]
async fn what_was_stored_without_stamps_is_still_recognised() {
    let local = Local::new();
    local.write("a.json", "one", long_ago());
    let survey = local.survey().await;
    assert_eq!(survey.fingerprint.without_stamps().as_str(), "99a75d1fc686cfeb862ccb0d36f51d56");

    let stored = [Part { etag: survey.parts[0].etag.without_stamp(), ..survey.parts[0].clone() }];
    assert_eq!(Fingerprint::of(&stored), survey.fingerprint.without_stamps());
    assert!(local.source.still_holds(&survey.place, &stored).await.unwrap());
    assert_eq!(local.source.folder_of(&survey.place).pin(&stored[0]).bytes(0..3).await.unwrap(), "one");
}

#[tokio::test]
async fn another_dated_folder_is_new_data() {
    let mut local = Local::new();
    local.source.wildcards = 1;
    local.write("1/a.json", "one", long_ago());
    local.write("1/_SUCCESS", "", long_ago());
    let first = local.survey().await;
    fs::rename(local.root.path().join("1"), local.root.path().join("2")).unwrap();
    let second = local.survey().await;
    assert_ne!(first.fingerprint, second.fingerprint);
    assert_eq!(first.fingerprint.without_stamps(), second.fingerprint.without_stamps());
    assert!(local.source.still_holds(&second.place, &second.parts).await.unwrap());
}

#[tokio::test]
async fn a_file_from_the_future_has_the_time_at_which_it_came() {
    let next_year = SystemTime::now() + Duration::from_secs(365 * 24 * 3600);
    let commit = format!("1/_delta_log/{:020}.json", 1);
    for name in ["1/_SUCCESS", "1/a.json", "1.json", &commit] {
        let mut local = Local::new();
        (local.source.wildcards, local.source.settle) = (1, Some(Duration::from_millis(1)));
        local.write(name, "", next_year);
        std::thread::sleep(Duration::from_millis(2));
        let due_until = chrono::Utc::now();
        let first = local.source.survey(due_until).await.unwrap().signal.expect(name);
        assert!(first.time <= due_until, "{name}");
        assert_eq!(local.survey().await.signal, Ok(first));
    }
}

#[tokio::test]
async fn a_signal_is_never_later_than_the_survey() {
    let local = Local::new();
    local.write("_SUCCESS", "", SystemTime::now() + Duration::from_millis(40));
    let survey = local.survey().await;
    assert!(survey.signal.unwrap().time <= survey.now);
}

#[tokio::test]
async fn one_local_file_has_to_settle_unless_told_otherwise() {
    for (last_segment, wildcards) in [(Some("2.json"), 0), (None, 1)] {
        let mut local = Local::new();
        (local.source.last_segment, local.source.wildcards) = (last_segment.map(String::from), wildcards);
        local.write("2.json", "", SystemTime::now());
        let signal = local.survey().await.signal;
        assert!(matches!(signal, Err(NotReady::Unsettled { settle, .. }) if settle.as_secs() == 3), "{signal:?}");
        local.source.settle = Some(Duration::ZERO);
        assert!(local.survey().await.signal.is_ok());
    }
}

#[tokio::test]
async fn a_survey_says_when_a_newer_file_will_have_settled() {
    let mut local = Local::new();
    local.source.wildcards = 1;
    local.write("1.json", "", long_ago());
    assert_eq!(local.survey().await.settles_in(), None);
    local.write("2.json", "", SystemTime::now());
    let survey = local.survey().await;
    assert!(survey.signal.is_ok() && survey.parts[0].name == "1.json");
    assert!(survey.settles_in().is_some_and(|rest| rest <= Duration::from_secs(3)));
}

#[tokio::test]
async fn a_missing_file_is_told_from_an_empty_folder() {
    let mut local = Local::new();
    local.source.last_segment = Some("t.json".into());
    let path = local.root.path().join("t.json");
    assert_eq!(local.survey().await.signal, Err(NotReady::NoFile(path.display().to_string())));
    fs::create_dir(path).unwrap();
    assert_eq!(local.survey().await.signal, Err(NotReady::Empty));
}
