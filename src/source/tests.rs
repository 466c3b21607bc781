//! What a survey finds, on stores in memory.

use super::*;
use crate::storage::{PutOptions, Storage, Time};

async fn source(files: &[(&str, &'static str)]) -> Source {
    let storage = Storage::memory();
    for (name, body) in files {
        storage.put(name, *body, &PutOptions::default()).await.unwrap();
    }
    Source::new(storage)
}

async fn survey(files: &[(&str, &'static str)]) -> Result<Survey> {
    source(&[files, &[(MARKER, "")]].concat()).await.survey(Time::MAX_UTC).await
}

fn names(survey: &Survey) -> Vec<&str> {
    survey.parts.iter().map(|part| part.name.as_str()).collect()
}

#[tokio::test]
async fn every_visible_entry_is_a_part_or_is_named() {
    let files = [
        "a.JSON",
        "_f.json",
        ".g.json",
        "h/i.json",
        "notes",
        "_d=1/e=2/b.json",
        "_d=1/old/c.json",
        "_d=1/_temporary/c.json",
    ];
    let survey = survey(&files.map(|name| (name, ""))).await.unwrap();
    assert_eq!(names(&survey), ["_d=1/e=2/b.json", "a.JSON"]);
    assert_eq!((survey.ignored, survey.problem), (["_d=1/old/", "h/", "notes"].map(String::from).into(), None));
}

#[tokio::test]
async fn data_that_cannot_be_read_is_an_obstacle() {
    for (files, problem) in [
        (&["a.json", "d=1/part-1.orc"][..], Some(SourceProblem::Unsupported("d=1/part-1.orc".into()))),
        (&["monday/a.json"], Some(SourceProblem::NoPart("monday/".into()))),
        (&["_temporary/a", ".crc"], None),
    ] {
        assert_eq!(survey(&Vec::from_iter(files.iter().map(|name| (*name, "")))).await.unwrap().problem, problem);
    }
}

#[tokio::test]
async fn databricks_markers_hide_what_is_not_committed() {
    let files = [
        ("_started_1", ""),
        ("_committed_1", r#"{"added":["kept-tid-1-a.json"],"removed":["overwritten.json"]}"#),
        ("kept-tid-1-a.json", ""),
        ("speculative-tid-1-b.json", ""),
        ("overwritten.json", ""),
        ("d=1/_started_2", ""),
        ("d=1/_committed_2", ""),
        ("d=1/running-tid-2-a.json", ""),
        ("vacuumed-tid-3-a.json", ""),
    ];
    assert_eq!(names(&survey(&files).await.unwrap()), ["kept-tid-1-a.json", "vacuumed-tid-3-a.json"]);
}

#[tokio::test]
async fn a_broken_commit_marker_is_named() {
    assert!(survey(&[("_committed_7", "{")]).await.unwrap_err().to_string().contains("_committed_7"));
}

#[tokio::test]
async fn wildcards_take_the_greatest_name_that_is_ready() {
    for (files, wanted) in [
        (&["1/9/_SUCCESS", "2/1/_SUCCESS", "2/2/a.json", "_3/1/_SUCCESS"][..], Some("2/1/")),
        (&["1/1/_SUCCESS", "1/2.json", "1/3.txt"], Some("1/")),
        (&["1/_SUCCESS", "1/1/a.json"], None),
    ] {
        let mut source = source(&Vec::from_iter(files.iter().map(|name| (*name, "")))).await;
        source.wildcards = 2;
        let survey = source.survey(Time::MAX_UTC).await.unwrap();
        assert_eq!(survey.signal.is_ok().then_some(survey.place.folder.as_str()), wanted);
    }
}

#[tokio::test]
async fn a_name_like_a_files_is_a_file_or_else_a_folder() {
    for (files, wanted) in [(&["t.json", "other.json"], "t.json"), (&["t.json/a.json", "t.json/_SUCCESS"], "a.json")] {
        let mut source = source(&files.map(|name| (name, ""))).await;
        source.last_segment = Some("t.json".into());
        let survey = source.survey(Time::MAX_UTC).await.unwrap();
        assert!(survey.signal.is_ok() && names(&survey) == [wanted], "{survey:?}");
        assert!(source.still_holds(&survey.place, &survey.parts).await.unwrap());
    }
}

#[tokio::test]
async fn only_what_can_complete_data_is_worth_a_listing() {
    let mut source = source(&[]).await;
    source.wildcards = 1;
    for (name, meaning) in [
        ("day/_SUCCESS", EventMeaning::MayCompleteData),
        ("day", EventMeaning::MayCompleteData),
        ("day/d=1/_committed_7", EventMeaning::MayCompleteData),
        ("day/_delta_log/00000000000000000003.json", EventMeaning::MayCompleteData),
        ("day/d=1/part-0.json", EventMeaning::DependsOn("day/_SUCCESS".into())),
        ("day/_temporary/0/part-0.json", EventMeaning::Nothing),
        ("day/_delta_log/_last_checkpoint", EventMeaning::Nothing),
    ] {
        assert_eq!(source.meaning_of_event(name), meaning, "{name}");
    }
}

#[tokio::test]
async fn a_missing_file_is_told_from_a_folder_that_is_being_written() {
    for (file, why) in [("t.jsonl", NotReady::NoFile("memory:t.json".into())), ("t.json/_temporary/a", NotReady::Empty)]
    {
        let mut source = source(&[(file, "")]).await;
        source.last_segment = Some("t.json".into());
        assert_eq!(source.survey(Time::MAX_UTC).await.unwrap().signal, Err(why));
    }
}
