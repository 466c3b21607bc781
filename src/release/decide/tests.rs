//! The state table, row by row. Each state is reached by the model's own transitions.

use super::*;
use crate::release::candidate::{Candidate, Options, Stage};
use crate::release::command_error::CommandError;
use crate::release::commands::Request;
use crate::release::generation::{DataVersion, GenerationId};
use crate::release::guards::evidence::{Comparison, Evidence};
use crate::release::hiding::LeftOut;
use crate::release::published::Deployed;
use crate::settings::Output;
use crate::snapshot::{Assembled, Build, BuildOutcome, DataError, Files, Impact, SnapshotId, Totals};
use crate::source::{Part, Place, SourceProblem};
use crate::storage::{Address, ETag, Time};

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
    release: Release,
    epoch: u64,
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
        release: Release::default(),
        epoch: 0,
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

    fn settings(&self) -> GenerationSettings {
        self.output.for_generation(Address::of(self.destination.into()))
    }

    /// Changes the state in a new epoch.
    fn ask<T>(&mut self, change: impl FnOnce(&mut Release, Request) -> T) -> T {
        self.epoch += 1;
        let (settings, keep_generations) = (&self.settings(), self.output.writing.keep_generations);
        let request = Request { now: at(0), epoch: self.epoch, settings, skip_unchanged: true, keep_generations };
        let result = change(&mut self.release, request);
        self.release.drop_unused_generations();
        result
    }

    /// These settings take the place of all earlier ones.
    fn set(self, settings: &[(&str, &str)]) -> Self {
        Self { output: Output::of(&[&[SHORT_NAMES], settings].concat()), ..self }
    }

    fn building(mut self, survey: Survey) -> Self {
        let (path, signal, settings) = (survey.path(), survey.signal.unwrap(), self.settings());
        let (time, marker, fingerprint) = (Timestamp::clamped(signal.time), signal.marker, survey.fingerprint);
        let generation = Generation {
            id: GenerationId(self.epoch + 1),
            number: self.release.number_for(&fingerprint, &settings),
            data: DataVersion {
                time,
                marker,
                fingerprint,
                path,
                layout: String::new(),
                size: 1,
                takes_pieces_over: false,
            },
            settings,
            totals: Totals::default(),
            snapshot: None,
            known_members: None,
            precedents: Default::default(),
            left_out: LeftOut::default(),
            to_hide: Vec::new(),
            pruning_put_off: None,
        };
        let options =
            Options { began: at(0), forced: false, skip_unchanged: false, keep_generations: 3, adoption: None };
        let stage = Stage::Building(Build::Converting { tasks: 1, previous_catalog: None });
        let candidate = Candidate::new(generation.id, self.epoch + 1, stage, options);
        self.ask(|release, _| release.begin(generation, candidate));
        self
    }

    fn built(self, survey: Survey, outcome: BuildOutcome) -> Self {
        self.building(survey).with(|row| row.release.advance(Assembled { totals: Totals::default(), outcome }, at(0)))
    }

    /// The data gives the reports that are called `reports`, and the guards see `evidence`.
    fn reviewed(self, survey: Survey, reports: &str, evidence: Evidence) -> Self {
        let snapshot = SnapshotId { file: String::new(), digest: reports.into() };
        self.built(survey, BuildOutcome::Complete { snapshot, has_unreadable_lines: false }).reviewed_again(evidence)
    }

    fn reviewed_again(self, evidence: Evidence) -> Self {
        self.with(|row| row.ask(|release, request| release.apply_review(&evidence, request.epoch)))
    }

    fn finished(self) -> Self {
        let live = self.release.live.clone().unwrap();
        let deployed = Deployed { epoch: live.epoch, has_saved_cursor: !live.is_rollback(), ..Deployed::default() };
        self.with(|row| row.ask(|release, _| release.finish(deployed, at(0))))
    }

    fn approve(&mut self, number: Option<u64>) -> Result<u64, CommandError> {
        self.ask(|release, request| release.approve(number, request))
    }

    fn hold_reasons(&self) -> Vec<String> {
        self.release.guard_hold().iter().flat_map(|(_, reasons)| *reasons).map(variant_of).collect()
    }

    fn kept(&self) -> Vec<u64> {
        self.release.kept_generations().map(|it| it.number).collect()
    }

    fn bad(self, survey: Survey) -> Self {
        self.built(survey, BuildOutcome::Bad { error: DataError::TooManyLines, catalog: String::new() })
    }

    fn held(self, survey: Survey) -> Self {
        let reports = survey.fingerprint.as_str().to_owned();
        self.reviewed(survey, &reports, shrunk())
    }

    fn live(self, survey: Survey) -> Self {
        let reports = survey.fingerprint.as_str().to_owned();
        self.reviewed(survey, &reports, Evidence::default())
    }

    fn published(self, survey: Survey) -> Self {
        self.front(survey.now.timestamp()).live(survey).finished()
    }

    fn published_as(self, survey: Survey, reports: &str) -> Self {
        self.front(survey.now.timestamp()).reviewed(survey, reports, Evidence::default()).finished()
    }

    fn roll_back(&mut self, to: Option<u64>) -> Result<u64, CommandError> {
        self.ask(|release, request| release.roll_back(to, false, request))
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

    /// The decision's variant, and that of its reason if it has one.
    fn decision(&self) -> String {
        let Self { release, survey, policy, gone_part, .. } = self;
        let window = Window::new(Timestamp::clamped(at(self.front)), Timestamp::clamped(at(self.back)));
        let decision = decide(Facts {
            release,
            survey,
            window,
            settings: &self.settings(),
            policy: *policy,
            gone_part: *gone_part,
            has_wildcard: !survey.place.folder.is_empty(),
            has_way_changed: self.has_way_changed,
        });
        match &decision {
            Decision::Waiting(reason) | Decision::Blocked(reason) | Decision::Failed(reason) => {
                format!("{}: {}", variant_of(&decision), variant_of(reason))
            }
            _ => variant_of(&decision),
        }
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
        ("no marker", found(unmarked(ab())), "Waiting: NotReady"),
        ("no marker, forced", found(unmarked(ab())).forced(), "Waiting: NotReady"),
        ("only the marker has gone", found(unmarked(ab())).published(ab()), "UpToDate"),
        (
            "it is ready by other signs now",
            found(Survey { signal: Ok(Signal::committed(at(11))), ..ab() }).published(ab()),
            "UpToDate",
        ),
        ("first data", found(ab()), "Begin"),
        ("a marker alone", found(data(10, "")), "Begin"),
        ("upstream is just there", found(ab()).back(10), "Begin"),
        ("upstream is behind", found(ab()).back(9), "Waiting: UpstreamBehind"),
        ("upstream is behind, forced", found(ab()).back(9).forced(), "Waiting: UpstreamBehind"),
        (
            "upstream is clearing",
            found(data(10, "a")).published(ab()).with(|row| row.gone_part = Some("b")),
            "Waiting: PartGone",
        ),
        ("rewritten in place", found(ab()).with_late_part(), "Blocked: LatePart"),
        ("rewritten in place, forced", found(ab()).with_late_part().forced(), "Begin"),
        ("a late part that is published", found(ab()).with_late_part().published(ab()), "UpToDate"),
        ("nothing that can be read", found(data(10, "")).with(no_part), "Blocked: Unreadable"),
        ("newer data", found(data(11, "a")).published(ab()), "Begin"),
        ("other data of the same second", found(marked_again(10, data(9, "ab"))).published(ab()), "Begin"),
        ("another part under the same marker", found(data(10, "abc")).published(ab()), "Begin"),
        ("the same data", found(ab()).published(ab()), "UpToDate"),
        ("the same data, marked again later", found(marked_again(11, ab())).published(ab()), "Begin"),
        ("the same data, other settings", found(ab()).published(ab()).with_new_settings(), "Begin"),
        ("the same data, no pruning", found(ab()).published(ab()).set(&[("Prune", "false")]), "Begin"),
        ("the same data, a default spelled out", found(ab()).published(ab()).set(&[("Prune", "true")]), "UpToDate"),
        ("the same data, more lenient", found(ab()).published(ab()).set(&[("Duplicates", "last")]), "UpToDate"),
        ("another destination", found(data(11, "a")).published(ab()).elsewhere(), "Blocked: OtherDestination"),
        ("another destination, forced", found(ab()).published(ab()).elsewhere().forced(), "Begin"),
        ("a later name", found(dated("2", data(11, "a"))).published(dated("1", ab())), "Begin"),
        ("a backfill", found(dated("1", data(11, "a"))).published(dated("2", ab())), "Waiting: EarlierName"),
        ("a backfill, forced", found(dated("1", data(11, "a"))).published(dated("2", ab())).forced(), "Begin"),
        ("a file that never was", found(no_file()), "Failed: NotReady"),
        ("a file that has gone", found(no_file()).published(ab()), "Waiting: NotReady"),
        ("the same data, forced", found(ab()).published(ab()).forced(), "Begin"),
        ("rewound", found(ab()).published(ab()).front(0), "Begin"),
        ("a cursor set ahead", found(ab()).published(ab()).front(11), "Blocked: BeforeCursor"),
        ("a cursor set to the data's time", found(ab()).front(10), "UpToDate"),
        ("older data", found(data(9, "a")).published(ab()), "Blocked: BeforeCursor"),
        ("older data, forced", found(data(9, "a")).published(ab()).forced(), "Begin"),
    ]);
}

#[test]
fn unfinished_data_is_replaced_only_by_newer_data_other_settings_or_force() {
    for begun in [Row::building, Row::live] {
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
    let third = || found(data(12, "a")).building(ab()).building(data(11, "a"));
    expect(vec![
        ("newer data", third(), "Defer"),
        ("forced", third().forced(), "Begin"),
        ("it is damaged", third().with(|row| row.release.candidate.as_mut().unwrap().protected = false), "Begin"),
    ]);
}

#[test]
fn bad_data_is_not_read_again_until_something_changes() {
    expect(vec![
        ("nothing has changed", found(ab()).bad(ab()), "Failed: Bad"),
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
    let row = row.reviewed(data(4, "a"), "x", Evidence::default());
    assert_eq!(row.release.publishing().map(|it| row.release[it].number), Some(1));
}

#[test]
fn held_data_waits_for_a_person_or_for_newer_data() {
    let limited = |percent| found(ab()).held(ab()).set(&[("MaxShrinkPercent", percent)]);
    let blocked = || found(ab()).reviewed(ab(), "x", in_the_way());
    expect(vec![
        ("the same limit", limited("50"), "Blocked: Held"),
        ("a wider limit", limited("90"), "Reconsider"),
        ("the limit is unset", found(ab()).set(&[("MaxShrinkPercent", "5")]).held(ab()).set(&[]), "Blocked: Held"),
        ("approved", found(ab()).held(ab()).with(|row| _ = row.approve(None)), "InHand"),
        ("forced", found(ab()).held(ab()).forced(), "Begin"),
        ("newer data", found(data(11, "ab")).held(ab()), "Begin"),
        ("the source is being cleared", found(unmarked(data(11, ""))).held(ab()), "Blocked: Held"),
        ("the same, forced", found(unmarked(data(11, ""))).held(ab()).forced(), "Blocked: Held"),
        ("a file is in the way", blocked(), "Blocked: Held"),
        ("the file has gone", blocked().with(|row| row.has_way_changed = true), "Reconsider"),
        ("the file is adopted", blocked().set(&[("Adopt", "true")]), "Reconsider"),
        ("a setting is taken back", found(ab()).published(ab()).with_new_settings().held(ab()).set(&[]), "DropHold"),
    ]);
}

#[test]
fn a_hold_names_every_reason_and_force_passes_none() {
    let impact = Impact { own: 1, stale: one_file(), left_behind: one_file(), ..in_the_way().impact };
    let comparison = Comparison { published: 10, reports: 1, changed: 9, rows: None };
    let evidence = || Evidence { comparison, impact: impact.clone(), ..Evidence::default() };
    let limited = || found(ab()).set(&[("MaxChangedPercent", "80")]);
    let all = ["Shrinks", "Changes", "Prunes", "PrunesLeftBehind", "ReplacesOthersFiles"];
    assert_eq!(limited().reviewed(ab(), "x", evidence()).hold_reasons(), all);
    assert_eq!(limited().forced().reviewed(ab(), "x", evidence()).hold_reasons(), all);
    for (prune, hold_reasons) in [("true", &["Shrinks", "Prunes"][..]), ("false", &["Shrinks"])] {
        let held = found(ab()).set(&[("Prune", prune)]).reviewed(ab(), "x", evidence());
        assert_eq!(held.hold_reasons(), [hold_reasons, &["ReplacesOthersFiles"]].concat());
    }
}

#[test]
fn the_limit_itself_passes() {
    let evidence = |reports, stale| Evidence {
        comparison: Comparison { published: 100, reports, changed: 0, rows: None },
        impact: Impact { own: 100, stale: Files { count: stale, names: Vec::new() }, ..Impact::default() },
        ..Evidence::default()
    };
    let hold_reasons = |reports, stale| found(ab()).reviewed(ab(), "x", evidence(reports, stale)).hold_reasons();
    assert_eq!(
        [hold_reasons(50, 50), hold_reasons(49, 50), hold_reasons(50, 51)],
        [vec![], vec!["Shrinks"], vec!["Prunes"]]
    );
}

#[test]
fn data_that_gives_the_held_reports_stays_held_under_its_number_and_its_limits() {
    let evidence =
        || Evidence { comparison: Comparison { published: 10, reports: 8, changed: 0, rows: None }, ..shrunk() };
    let held = found(ab()).set(&[("MaxShrinkPercent", "10")]).reviewed(ab(), "x", evidence());
    let mut again = held.set(&[]).reviewed(data(11, "a"), "x", evidence());
    assert_eq!((again.hold_reasons(), again.release.last_number), (vec!["Shrinks".to_owned()], 1));
    assert_eq!(again.approve(None), Ok(1));
    assert!(
        again.reviewed(data(12, "a"), "x", evidence()).release.live.is_some(),
        "a compaction has voided the approval"
    );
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
    assert_eq!(back.hold_reasons(), ["SettingsTakeTurns"]);
    assert_eq!(back.decision(), "Blocked: Held");
    assert_eq!(back.with_new_settings().decision(), "UpToDate");
}

#[test]
fn a_generation_that_an_earlier_default_kept_from_pruning_is_read_again_only_if_prune_is_given() {
    let put_off = |row: &mut Row| {
        row.release.generations.values_mut().for_each(|it| it.pruning_put_off = Some(PruningPutOff::EarlierDefault))
    };
    expect(vec![
        ("it is unset", found(ab()).published(ab()).with(put_off), "UpToDate"),
        ("it is given now", found(ab()).published(ab()).with(put_off).set(&[("Prune", "true")]), "Begin"),
    ]);
}

#[test]
fn a_generation_that_was_begun_under_other_rules_is_dropped_unless_it_has_gone_live() {
    let with_email = || found(ab()).published(data(9, "a")).set(&[("Fields", "id,email"), ("MaxShrinkPercent", "5")]);
    let drop_outdated = |row: &mut Row| row.release.drop_outdated(&row.settings());
    for (case, row, dropped) in [
        ("it is being built", with_email().building(ab()), Some(2)),
        ("it is held", with_email().held(ab()), Some(2)),
        ("it is approved", with_email().held(ab()).with(|row| _ = row.approve(None)), Some(2)),
        ("it is live", with_email().live(ab()), None),
    ] {
        let mut row = row.set(&[]);
        assert_eq!((drop_outdated(&mut row), drop_outdated(&mut row)), (dropped, None), "{case}");
        let row = row.building(ab());
        let shrink = row.release.candidate_generation().unwrap().settings.holding.limits.in_force().shrink;
        assert_eq!(shrink, Some(if dropped.is_some() { 5.0 } else { 50.0 }), "{case}");
    }
    assert_eq!(drop_outdated(&mut found(ab()).building(ab()).with_new_settings()), None, "only the headers differ");
}

#[test]
fn an_approval_of_undone_data_takes_effect_or_is_refused() {
    let undone = || found(data(11, "a")).published(data(9, "a")).published(ab()).rolled_back(None);
    for mut row in [undone().held(data(11, "a")), undone().bad(data(11, "a"))] {
        assert_eq!(row.approve(Some(2)), Ok(2));
        assert_ne!(row.decision(), "Begin");
        assert_eq!(row.reviewed_again(Evidence::default()).release.live_generation().map(|it| it.number), Some(2));
    }
    assert_eq!(undone().building(data(11, "a")).approve(Some(2)), Err(CommandError::OtherUnderWay(3)));
}

#[test]
fn held_data_never_has_the_published_number() {
    let row = found(ab()).published_as(data(9, "a"), "x").reviewed(ab(), "x", in_the_way());
    assert_eq!(row.release.held().map(|it| it.number), Some(2));
}

#[test]
fn a_pause_beats_new_data_and_force() {
    let paused = || found(ab()).with(|row| row.release.pause(None, at(0)));
    expect(vec![
        ("paused", paused(), "Paused"),
        ("forced", paused().forced(), "Paused"),
        ("resumed", paused().with(|row| row.release.resume().unwrap()), "Begin"),
    ]);
}

#[test]
fn undone_data_waits_whatever_the_cursor_says() {
    let undone = |now| found(now).published(data(9, "a")).published(ab()).rolled_back(None);
    expect(vec![
        ("it was finished", undone(ab()), "Waiting: Undone"),
        ("it was half out", found(ab()).published(data(9, "a")).live(ab()).rolled_back(None), "Waiting: Undone"),
        ("rewound", undone(ab()).front(0), "Waiting: Undone"),
        ("marked again", undone(marked_again(20, ab())), "Waiting: Undone"),
        ("approved", undone(ab()).with(|row| _ = row.approve(None)), "InHand"),
        ("other settings", undone(ab()).with_new_settings(), "Begin"),
        ("forced", undone(ab()).forced(), "Waiting: Undone"),
        ("newer data", undone(data(11, "a")), "Begin"),
        ("upstream has taken it back", undone(data(9, "a")), "UpToDate"),
    ]);
}

#[test]
fn undone_reports_stay_undone_and_undone_data_is_held_under_other_settings() {
    let undone = |now| found(now).published(data(9, "a")).published_as(ab(), "bad").rolled_back(None);
    let compacted = undone(data(11, "c")).reviewed(data(11, "c"), "bad", Evidence::default());
    assert_eq!((compacted.decision().as_str(), compacted.release.last_number), ("Waiting: Undone", 2));
    assert_eq!(undone(ab()).with_new_settings().live(ab()).hold_reasons(), ["HasUndoneData"]);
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
