//! The state table, row by row. Each state is reached by the model's own transitions.

use super::*;
use crate::release::candidate::Options;
use crate::release::commands::{CommandError, Request};
use crate::release::guards::evidence::{Comparison, Files, Impact};
use crate::release::guards::hold_reason::Evidence;
use crate::release::settings::Address;
use crate::settings::Output;
use crate::snapshot::{Contents, DataError};
use crate::source::{Part, Place, SourceProblem};
use crate::storage::{ETag, Time};

fn at(seconds: i64) -> Time {
    Time::from_timestamp_secs(seconds).unwrap()
}

/// A marker of this time, and parts of that time whose names are single letters.
fn data(time: i64, parts: &str) -> Survey {
    let etag = ETag::new(&time.to_string());
    let part = |name: char| Part { name: name.into(), etag: etag.clone(), size: 1, ..Part::default() };
    let survey = Survey::of(parts.chars().map(part).collect(), at(time));
    Survey { signal: Ok(Signal { time: at(time), marker: Some(etag), is_only_quiet: false }), ..survey }
}

fn marked_again(time: i64, survey: Survey) -> Survey {
    Survey { signal: Ok(Signal { time: at(time), marker: Some(ETag::new("again")), is_only_quiet: false }), ..survey }
}

fn unmarked(survey: Survey) -> Survey {
    Survey { signal: Err(NotReady::Empty), ..survey }
}

/// The data as a `*` finds it in this folder.
fn dated(folder: &str, survey: Survey) -> Survey {
    Survey { place: Place { folder: format!("{folder}/"), ..Place::default() }, ..survey }
}

struct Row {
    state: State,
    survey: Survey,
    front: i64,
    back: i64,
    output: Output,
    destination: &'static str,
    policy: RestartPolicy,
    gone_part: Option<&'static str>,
    has_way_changed: bool,
}

fn found(survey: Survey) -> Row {
    Row {
        state: State::default(),
        survey,
        front: 0,
        back: 99,
        output: Output::of(&[SHORT_NAMES]),
        destination: "out",
        policy: RestartPolicy::OnNewSettings,
        gone_part: None,
        has_way_changed: false,
    }
}

const SHORT_NAMES: (&str, &str) = ("NameTemplate", "{id}.json");

/// A tenth of the published reports.
fn shrunk() -> Evidence {
    Evidence { comparison: Comparison { published: 10, reports: 1, changed: 0, rows: None }, ..Evidence::default() }
}

fn one_file() -> Files {
    Files { count: 1, names: vec!["a".into()] }
}

fn in_the_way() -> Evidence {
    Evidence { impact: Impact { in_the_way: one_file(), ..Impact::default() }, ..Evidence::default() }
}

impl Row {
    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    fn recipe(&self) -> Recipe {
        let destination = Address { absolute: self.destination.into(), from_work: None };
        Recipe::new(&self.output.rules, destination, &self.output.writing)
    }

    /// In place of all earlier ones.
    fn set(self, settings: &[(&str, &str)]) -> Self {
        Self { output: Output::of(&[&[SHORT_NAMES], settings].concat()), ..self }
    }

    fn staging(mut self, survey: Survey) -> Self {
        let (path, signal) = (survey.path(), survey.signal.unwrap());
        let generation = Generation {
            number: self.state.number_for(&survey.fingerprint, &self.recipe()),
            id: self.state.epoch + 1,
            time: Timestamp::clamped(signal.time),
            marker: signal.marker,
            fingerprint: survey.fingerprint.clone(),
            catalog: Some(String::new()),
            path,
            size: 1,
            ..Generation::new(&[], self.recipe())
        };
        let options =
            Options { began: at(0), forced: false, skip_unchanged: false, keep_generations: 3, adoption: None };
        let candidate = Candidate::new(generation, CandidatePhase::Converting { tasks: 1 }, options);
        self.state.begin(Candidate { limits: self.output.writing.limits, waiver: self.policy.waiver(), ..candidate });
        self
    }

    /// The data gives the reports that are called `reports`, and the guards see `evidence`.
    fn ruled(self, survey: Survey, reports: &str, evidence: Evidence) -> Self {
        let digest = format!("{reports} {:?}", self.output.rules.cache_control);
        self.staging(survey).with(|row| {
            row.state.set_candidate_phase(CandidatePhase::Passed);
            row.state.candidate.as_mut().unwrap().generation.contents = Some(Contents { digest, samples: Vec::new() });
            row.state.rule(&evidence, None);
        })
    }

    fn finished(self) -> Self {
        self.with(|row| {
            row.state.cursor = row.state.cursor.max(row.state.live.as_ref().map(|it| it.generation.time));
            row.state.finish_live(0, &Default::default(), &Default::default(), at(0));
        })
    }

    fn approve(&mut self, number: Option<u64>) -> Result<u64, CommandError> {
        let destination = &self.recipe().destination;
        self.state.approve(number, Request { now: at(0), destination, writing: &self.output.writing })
    }

    fn objections(&self) -> Vec<String> {
        let objections = self.state.held().map(|(_, hold)| hold.objections).unwrap_or_default();
        objections.iter().map(variant_of).collect()
    }

    fn kept(&self) -> Vec<u64> {
        self.state.kept().map(|it| it.number).collect()
    }

    fn bad(self, survey: Survey) -> Self {
        self.staging(survey).with(|row| row.state.set_candidate_phase(CandidatePhase::Bad(DataError::TooManyLines)))
    }

    fn held(self, survey: Survey) -> Self {
        let reports = survey.fingerprint.as_str().to_owned();
        self.ruled(survey, &reports, shrunk())
    }

    fn live(self, survey: Survey) -> Self {
        let reports = survey.fingerprint.as_str().to_owned();
        self.ruled(survey, &reports, Evidence::default())
    }

    fn published(self, survey: Survey) -> Self {
        self.front(survey.now.timestamp()).live(survey).finished()
    }

    fn published_as(self, survey: Survey, reports: &str) -> Self {
        self.front(survey.now.timestamp()).ruled(survey, reports, Evidence::default()).finished()
    }

    fn roll_back(&mut self, to: Option<u64>) -> Result<u64, CommandError> {
        let destination = &self.recipe().destination;
        self.state.roll_back(to, Request { now: at(0), destination, writing: &self.output.writing })
    }

    fn rolled_back(mut self, to: Option<u64>) -> Self {
        self.roll_back(to).unwrap();
        self.finished()
    }

    fn front(self, front: i64) -> Self {
        Self { front, ..self }
    }

    fn back(self, back: i64) -> Self {
        Self { back, ..self }
    }

    fn forced(self) -> Self {
        Self { policy: RestartPolicy::Force, ..self }
    }

    fn with_new_settings(self) -> Self {
        self.set(&[("CacheControl", "no-cache")])
    }

    fn elsewhere(self) -> Self {
        Self { destination: "elsewhere", ..self }
    }

    fn with_late_part(self) -> Self {
        self.with(|row| row.survey.late_part = Some("a".into()))
    }

    fn decision(&self) -> String {
        let Self { state, survey, policy, gone_part, .. } = self;
        let window = Window::new(Timestamp::clamped(at(self.front)), Timestamp::clamped(at(self.back)));
        let decision = decide(Facts {
            state,
            survey,
            window,
            recipe: &self.recipe(),
            limits: self.output.writing.limits,
            policy: *policy,
            gone_part: *gone_part,
            has_wildcard: !survey.place.folder.is_empty(),
            has_way_changed: self.has_way_changed,
        });
        variant_of(&decision)
    }
}

fn variant_of(value: &impl std::fmt::Debug) -> String {
    format!("{value:?}").chars().take_while(char::is_ascii_alphabetic).collect()
}

fn expect(table: Vec<(&str, Row, &str)>) {
    let wrong = table.iter().filter(|(_, row, wanted)| row.decision() != *wanted);
    let wrong: Vec<_> = wrong.map(|(case, row, wanted)| format!("{case}: {}, not {wanted}", row.decision())).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

fn no_file() -> Survey {
    Survey { signal: Err(NotReady::NoFile("a".into())), ..data(0, "") }
}

fn ab() -> Survey {
    data(10, "ab")
}

#[test]
fn with_nothing_unfinished_the_source_and_the_cursors_decide() {
    let no_part = |row: &mut Row| row.survey.problem = Some(SourceProblem::NoPart("x.orc".into()));
    expect(vec![
        ("no marker", found(unmarked(ab())), "Waiting"),
        ("no marker, forced", found(unmarked(ab())).forced(), "Waiting"),
        ("only the marker has gone", found(unmarked(ab())).published(ab()), "UpToDate"),
        (
            "it is ready by other signs now",
            found(Survey { signal: Ok(Signal::committed(at(11))), ..ab() }).published(ab()),
            "UpToDate",
        ),
        ("first data", found(ab()), "Begin"),
        ("a marker alone", found(data(10, "")), "Begin"),
        ("upstream is just there", found(ab()).back(10), "Begin"),
        ("upstream is behind", found(ab()).back(9), "Waiting"),
        ("upstream is behind, forced", found(ab()).back(9).forced(), "Waiting"),
        ("upstream is clearing", found(data(10, "a")).published(ab()).with(|row| row.gone_part = Some("b")), "Waiting"),
        ("rewritten in place", found(ab()).with_late_part(), "Blocked"),
        ("rewritten in place, forced", found(ab()).with_late_part().forced(), "Begin"),
        ("a late part that is published", found(ab()).with_late_part().published(ab()), "UpToDate"),
        ("nothing that can be read", found(data(10, "")).with(no_part), "Blocked"),
        ("newer data", found(data(11, "a")).published(ab()), "Begin"),
        ("other data of the same second", found(marked_again(10, data(9, "ab"))).published(ab()), "Begin"),
        ("another part under the same marker", found(data(10, "abc")).published(ab()), "Begin"),
        ("the same data", found(ab()).published(ab()), "UpToDate"),
        ("the same data, marked again later", found(marked_again(11, ab())).published(ab()), "Begin"),
        ("the same data, other settings", found(ab()).published(ab()).with_new_settings(), "Begin"),
        ("the same data, no pruning", found(ab()).published(ab()).set(&[("Prune", "false")]), "Begin"),
        ("the same data, a default spelled out", found(ab()).published(ab()).set(&[("Prune", "true")]), "UpToDate"),
        ("the same data, more lenient", found(ab()).published(ab()).set(&[("Duplicates", "last")]), "UpToDate"),
        ("another destination", found(data(11, "a")).published(ab()).elsewhere(), "Blocked"),
        ("another destination, forced", found(ab()).published(ab()).elsewhere().forced(), "Begin"),
        ("a later name", found(dated("2", data(11, "a"))).published(dated("1", ab())), "Begin"),
        ("a backfill", found(dated("1", data(11, "a"))).published(dated("2", ab())), "Waiting"),
        ("a backfill, forced", found(dated("1", data(11, "a"))).published(dated("2", ab())).forced(), "Begin"),
        ("a file that never was", found(no_file()), "Failed"),
        ("a file that has gone", found(no_file()).published(ab()), "Waiting"),
        ("the same data, forced", found(ab()).published(ab()).forced(), "Begin"),
        ("rewound", found(ab()).published(ab()).front(0), "Begin"),
        ("a cursor set ahead", found(ab()).published(ab()).front(11), "Blocked"),
        ("a cursor set to the data's time", found(ab()).front(10), "UpToDate"),
        ("older data", found(data(9, "a")).published(ab()), "Blocked"),
        ("older data, forced", found(data(9, "a")).published(ab()).forced(), "Begin"),
    ]);
}

#[test]
fn unfinished_data_is_replaced_only_by_newer_data_other_settings_or_force() {
    for begun in [Row::staging, Row::live] {
        let follows = |row: &mut Row| row.policy = RestartPolicy::Never;
        expect(vec![
            ("the source is the same", begun(found(ab()), ab()), "InHand"),
            ("the source is older", begun(found(data(9, "a")), ab()), "InHand"),
            ("only the state is left to save", begun(found(ab()).front(10), ab()), "InHand"),
            ("newer data", begun(found(data(11, "a")), ab()), "Begin"),
            ("forced", begun(found(ab()), ab()).forced(), "Begin"),
            ("other settings", begun(found(ab()), ab()).with_new_settings(), "Begin"),
            ("other settings, later in the pass", begun(found(ab()), ab()).with_new_settings().with(follows), "InHand"),
        ]);
    }
}

#[test]
fn a_candidate_that_replaced_another_is_not_replaced_in_turn() {
    let third = || found(data(12, "a")).staging(ab()).staging(data(11, "a"));
    expect(vec![
        ("newer data", third(), "Defer"),
        ("forced", third().forced(), "Begin"),
        ("it is damaged", third().with(|row| row.state.unprotect(2)), "Begin"),
    ]);
}

#[test]
fn bad_data_is_not_read_again_until_something_changes() {
    expect(vec![
        ("nothing has changed", found(ab()).bad(ab()), "Failed"),
        ("newer data", found(data(11, "ab")).bad(ab()), "Begin"),
        ("other settings", found(ab()).bad(ab()).with_new_settings(), "Begin"),
        ("forced", found(ab()).bad(ab()).forced(), "Begin"),
    ]);
}

#[test]
fn the_very_reports_of_the_published_generation_keep_its_number_and_its_place() {
    let row = (10..15).fold(found(ab()).published(data(9, "a")), |row, day| row.published_as(data(day, "a"), "x"));
    assert_eq!(row.kept(), [1, 2]);
    assert_eq!(row.with_new_settings().published_as(data(14, "a"), "x").published(data(15, "a")).kept(), [2, 3, 4]);
}

#[test]
fn reports_that_are_being_restored_keep_that_number_though_the_published_generation_has_them_too() {
    let days = [(1, "x"), (2, "y"), (3, "x")];
    let mut row = days.into_iter().fold(found(ab()), |row, (day, reports)| row.published_as(data(day, "a"), reports));
    assert_eq!(row.roll_back(Some(1)), Ok(1));
    let row = row.ruled(data(4, "a"), "x", Evidence::default());
    assert_eq!(row.state.live.map(|it| (it.generation.number, it.is_rollback())), Some((1, false)));
}

#[test]
fn held_data_waits_for_a_person_or_for_newer_data() {
    let limited = |percent| found(ab()).held(ab()).set(&[("MaxShrinkPercent", percent)]);
    let blocked = || found(ab()).ruled(ab(), "x", in_the_way());
    expect(vec![
        ("the same limit", limited("50"), "Blocked"),
        ("a wider limit", limited("90"), "Reconsider"),
        ("the limit is unset", found(ab()).set(&[("MaxShrinkPercent", "5")]).held(ab()).set(&[]), "Blocked"),
        ("approved", found(ab()).held(ab()).with(|row| _ = row.approve(None)), "InHand"),
        ("forced", found(ab()).held(ab()).forced(), "Begin"),
        ("newer data", found(data(11, "ab")).held(ab()), "Begin"),
        ("the source is being cleared", found(unmarked(data(11, ""))).held(ab()), "Blocked"),
        ("the same, forced", found(unmarked(data(11, ""))).held(ab()).forced(), "Reconsider"),
        ("a file is in the way", blocked(), "Blocked"),
        ("the file has gone", blocked().with(|row| row.has_way_changed = true), "Reconsider"),
        ("the file is adopted", blocked().set(&[("Adopt", "true")]), "Reconsider"),
        ("a setting is taken back", found(ab()).published(ab()).with_new_settings().held(ab()).set(&[]), "Withdraw"),
    ]);
}

#[test]
fn a_hold_names_every_objection_and_force_passes_all_but_someone_elses_file() {
    let impact = Impact { own: 1, stale: one_file(), left_behind: one_file(), ..in_the_way().impact };
    let comparison = Comparison { published: 10, reports: 1, changed: 9, rows: None };
    let evidence = || Evidence { comparison, impact: impact.clone(), ..Evidence::default() };
    let limited = || found(ab()).set(&[("MaxChangedPercent", "80")]);
    let all = ["Shrinks", "Changes", "Prunes", "PrunesLeftBehind", "ReplacesOthersFiles"];
    assert_eq!(limited().ruled(ab(), "x", evidence()).objections(), all);
    assert_eq!(limited().forced().ruled(ab(), "x", evidence()).objections(), ["ReplacesOthersFiles"]);
    for (prune, objections) in [("true", &["Shrinks", "Prunes"][..]), ("false", &["Shrinks"])] {
        let held = found(ab()).set(&[("Prune", prune)]).ruled(ab(), "x", evidence());
        assert_eq!(held.objections(), [objections, &["ReplacesOthersFiles"]].concat());
    }
}

#[test]
fn the_limit_itself_passes() {
    let evidence = |reports, stale| Evidence {
        review: Default::default(),
        comparison: Comparison { published: 100, reports, changed: 0, rows: None },
        impact: Impact { own: 100, stale: Files { count: stale, names: Vec::new() }, ..Impact::default() },
    };
    let objections = |reports, stale| found(ab()).ruled(ab(), "x", evidence(reports, stale)).objections();
    assert_eq!([objections(50, 50), objections(49, 50), objections(50, 51)], [vec![], vec!["Shrinks"], vec!["Prunes"]]);
}

#[test]
fn data_that_gives_the_held_reports_stays_held_under_its_number_and_its_limits() {
    let evidence =
        || Evidence { comparison: Comparison { published: 10, reports: 8, changed: 0, rows: None }, ..shrunk() };
    let held = found(ab()).set(&[("MaxShrinkPercent", "10")]).ruled(ab(), "x", evidence());
    let mut again = held.set(&[]).ruled(data(11, "a"), "x", evidence());
    assert_eq!((again.objections(), again.state.last_number), (vec!["Shrinks".to_owned()], 1));
    assert_eq!(again.approve(None), Ok(1));
    assert!(again.ruled(data(12, "a"), "x", evidence()).state.live.is_some(), "a compaction has voided the approval");
}

#[test]
fn only_its_number_approves_a_generation_that_replaced_a_held_one() {
    let mut row = found(ab()).held(ab()).bad(data(11, "a")).held(data(12, "a"));
    assert_eq!(row.approve(None), Err(CommandError::NumberNeeded(3)));
    assert_eq!(row.approve(Some(1)), Err(CommandError::NotHeld { asked: 1, held: Some(3) }));
    assert_eq!(row.approve(Some(3)), Ok(3));
}

#[test]
fn two_workers_whose_settings_differ_do_not_take_turns() {
    let back = found(ab()).published(ab()).with_new_settings().published(ab()).set(&[]).live(ab());
    assert_eq!(back.objections(), ["SettingsTakeTurns"]);
    assert_eq!(back.decision(), "Blocked");
    assert_eq!(back.with_new_settings().decision(), "UpToDate");
}

#[test]
fn a_default_that_a_release_has_changed_starts_nothing() {
    let earlier = |row: &mut Row| (row.output.writing.prune, row.output.rules.max_rejected_percent) = (false, 1.0);
    expect(vec![
        ("published", found(ab()).with(earlier).published(ab()).set(&[]), "UpToDate"),
        ("held", found(ab()).with(earlier).held(ab()).set(&[]), "Blocked"),
        ("unfinished", found(ab()).with(earlier).live(ab()).set(&[]), "InHand"),
        ("it is given now", found(ab()).with(earlier).published(ab()).set(&[("Prune", "true")]), "Begin"),
    ]);
}

#[test]
fn a_pause_beats_new_data_and_force() {
    let paused = || found(ab()).with(|row| row.state.pause(None, at(0)));
    expect(vec![
        ("paused", paused(), "Paused"),
        ("forced", paused().forced(), "Paused"),
        ("resumed", paused().with(|row| row.state.resume().unwrap()), "Begin"),
    ]);
}

#[test]
fn undone_data_waits_whatever_the_cursor_says() {
    let undone = |now| found(now).published(data(9, "a")).published(ab()).rolled_back(None);
    expect(vec![
        ("it was finished", undone(ab()), "Waiting"),
        ("it was half out", found(ab()).published(data(9, "a")).live(ab()).rolled_back(None), "Waiting"),
        ("rewound", undone(ab()).front(0), "Waiting"),
        ("marked again", undone(marked_again(20, ab())), "Waiting"),
        ("approved", undone(ab()).with(|row| _ = row.approve(None)), "InHand"),
        ("other settings", undone(ab()).with_new_settings(), "Begin"),
        ("forced", undone(ab()).forced(), "Begin"),
        ("newer data", undone(data(11, "a")), "Begin"),
        ("upstream has taken it back", undone(data(9, "a")), "UpToDate"),
    ]);
}

#[test]
fn undone_reports_stay_undone_and_undone_data_is_held_under_other_settings() {
    let undone = |now| found(now).published(data(9, "a")).published_as(ab(), "bad").rolled_back(None);
    let compacted = undone(data(11, "c")).ruled(data(11, "c"), "bad", Evidence::default());
    assert_eq!((compacted.decision().as_str(), compacted.state.last_number), ("Waiting", 2));
    assert_eq!(undone(ab()).with_new_settings().live(ab()).objections(), ["HasUndoneData"]);
}

#[test]
fn a_rollback_restores_what_was_served_before_the_newest_went_live() {
    let days = |count: i64| (1..=count).fold(found(ab()), |row, day| row.published(data(day, "a")));
    for (case, mut row, to, restored) in [
        ("nothing was published", days(0).live(ab()), None, Err(CommandError::NothingToRestore)),
        ("the first generation", days(1), None, Err(CommandError::NothingToRestore)),
        ("finished", days(3), None, Ok(2)),
        ("half out", days(3).live(ab()), None, Ok(3)),
        ("published twice", days(3).published(data(3, "a")), None, Ok(2)),
        ("repeated", days(3).rolled_back(None), None, Ok(2)),
        ("repeated after --to", days(3).rolled_back(Some(1)), None, Ok(1)),
        ("newer data since", days(3).rolled_back(None).published(ab()), None, Ok(2)),
        ("no longer kept", days(4), Some(1), Err(CommandError::NotKept { asked: 1, kept: [2, 3, 4].into() })),
    ] {
        assert_eq!(row.roll_back(to), restored, "{case}");
    }
}

#[test]
fn a_rollback_drops_no_kept_generation_whatever_its_own_settings() {
    let mut row = (1..=3).fold(found(ab()), |row, day| row.published(data(day, "a")));
    row.output.writing.keep_generations = 1;
    assert_eq!(row.rolled_back(None).kept(), [1, 3, 2]);
}

#[test]
fn a_pause_or_a_finished_generation_calls_for_a_new_listing() {
    let listing = |row: Row| row.state.candidate.unwrap().listing;
    let staging = || found(ab()).live(data(9, "a")).staging(ab());
    let paused = staging().with(|row| row.state.pause(None, at(0)));
    assert_eq!([listing(staging()), listing(paused), listing(staging().finished())], [0, 1, 1]);
}
