//! How the parts are shared out: which pieces are taken over, and which task converts the rest.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::build::BuildSettings;
use super::catalog::Catalog;
use super::piece::{Inputs, Piece};
use super::warning::DataWarning;
use crate::source::{Format, Part, Place, READER_VERSION};

/// Enough for a few workers to have several tasks each.
const FEWEST_TASKS: u64 = 16;
/// Whoever ends a task lists those that are done, so there must not be too many.
const MOST_TASKS: u64 = 1_024;
const USUAL_TASK_BYTES: u64 = 8 << 20;
const USUAL_CHUNK_BYTES: u64 = 1 << 20;
/// A changed part costs its share, and a new one that of its neighbours.
const FEWEST_SHARES: u64 = 64;
/// However small the parts, so many fill the smallest share, since each costs requests.
const PARTS_IN_LEAST_SHARE: u64 = 8;
/// Small pieces would otherwise pile up from one generation to the next.
const MOST_SMALL_PIECES: usize = 128;

/// The least that is worth the bookkeeping, in bytes. Only tests lower these.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sizes {
    /// The least size of a share, and of a batch of reports.
    pub share: u64,
    pub conversion: u64,
    pub segment: u64,
}

impl Sizes {
    pub const USUAL: Self = Self { share: 32 << 10, conversion: 1 << 20, segment: (4 << 20) - (64 << 10) };

    /// What one task takes of so much data.
    pub fn batch(self, total: u64) -> u64 {
        (total / FEWEST_TASKS).min(USUAL_TASK_BYTES.max(total / MOST_TASKS)).max(self.share)
    }

    /// What one task holds in memory of so much data.
    pub fn held(self, total: u64) -> u64 {
        (total / 4_096).clamp(self.segment, 8 * self.segment)
    }
}

/// The parts of one version of the table, as they were found.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Layout {
    pub parts: Vec<Part>,
    pub place: Place,
    /// The size of all parts.
    pub size: u64,
    pub sizes: Sizes,
    /// Whether the parts are also kept as upstream wrote them.
    pub keeps_copies: bool,
    /// The pieces that are taken over: each by its place in the previous catalog, and with its first part here.
    pub taken: Vec<(usize, usize)>,
    /// The shares of each task.
    pub conversions: Vec<Vec<Share>>,
    /// The parts that NuGet's job has already published.
    pub inherited: BTreeSet<usize>,
    /// What the source holds besides the parts.
    pub ignored: Option<DataWarning>,
}

/// What gives one piece: several small parts, a large one, or a range of a large one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Share {
    pub parts: Range<usize>,
    /// Where in a large part its lines or row groups start. Such a part is never held in memory.
    pub bytes: Option<Range<u64>>,
}

impl Layout {
    /// The layout takes over those pieces of `known` that would come out the same.
    pub fn new(
        parts: Vec<Part>,
        place: Place,
        sizes: Sizes,
        settings: BuildSettings,
        wants_copies: bool,
        known: &[Piece],
    ) -> Self {
        let keeps_copies = wants_copies && Self::is_flat_json(&parts, &place);
        let mut layout = Self { keeps_copies, sizes, ..Self::of_parts(parts, place) };
        let left = layout.take_over(settings, known);
        layout.share_out(left);
        layout
    }

    /// NuGet's layout has room for nothing but JSON files in one folder.
    pub fn is_flat_json(parts: &[Part], place: &Place) -> bool {
        let fits = |part: &Part| matches!(place.format_of(part), Format::Json(_)) && !part.name.contains('/');
        parts.iter().all(fits) && !place.is_on_the_web()
    }

    /// The layout of files that belong to no job.
    #[cfg(test)]
    pub fn of_files(parts: Vec<Part>, settings: BuildSettings) -> Self {
        Self::new(parts, Place::default(), Sizes::USUAL, settings, false, &[])
    }

    /// A layout with nothing to convert.
    pub fn of_parts(parts: Vec<Part>, place: Place) -> Self {
        let (taken, conversions, inherited, ignored) = Default::default();
        let size = parts.iter().map(|part| part.size).sum();
        Self { parts, place, size, sizes: Sizes::USUAL, keeps_copies: false, taken, conversions, inherited, ignored }
    }

    pub fn inputs(&self, parts: Range<usize>, settings: BuildSettings) -> Option<Inputs> {
        let parts = self.parts.get(parts)?;
        let contexts = Vec::from_iter(parts.iter().map(|part| self.place.context_of(part)));
        let all = (
            READER_VERSION,
            settings.rules,
            settings.withdrawn,
            settings.profiling(),
            self.keeps_copies,
            &self.place.folder,
            parts,
            contexts,
        );
        let all = serde_json::to_vec(&all).ok()?;
        Some(Inputs { first_part: parts.first()?.name.clone(), digest: hex::encode(&Sha256::digest(all)[..16]) })
    }

    fn weight(&self, parts: Range<usize>) -> u64 {
        self.parts[parts].iter().map(|part| part.size + self.sizes.share / PARTS_IN_LEAST_SHARE).sum()
    }

    fn task_bytes(&self) -> u64 {
        self.sizes.batch(self.weight(0..self.parts.len())).max(self.sizes.conversion)
    }

    /// The length of the ranges of a large part. It is a power of two, so that they stay as they are while the table grows.
    pub fn range_bytes(&self) -> u64 {
        (self.task_bytes() / 4 * 3).next_power_of_two()
    }

    /// About how much of the source gives one segment. It is a power of two for the same reason.
    pub fn chunk_bytes(&self) -> u64 {
        (self.size / MOST_TASKS)
            .clamp(self.sizes.segment.min(USUAL_CHUNK_BYTES), self.sizes.segment)
            .next_power_of_two()
    }

    /// The pieces that it takes over from that catalog.
    pub fn pieces_from(&self, previous: &Catalog) -> Vec<Piece> {
        self.taken.iter().map(|(piece, first_part)| previous.pieces[*piece].moved_to(*first_part)).collect()
    }

    fn share_bytes(&self) -> u64 {
        let total = self.weight(0..self.parts.len());
        (total / FEWEST_SHARES).clamp(self.sizes.share, self.sizes.batch(total))
    }

    /// Returns the parts that are left to convert.
    fn take_over(&mut self, settings: BuildSettings, known: &[Piece]) -> Vec<usize> {
        let mut by_first_part = HashMap::<&str, Vec<usize>>::new();
        for (number, inputs) in known.iter().enumerate().filter_map(|(number, it)| Some((number, it.inputs.as_ref()?)))
        {
            by_first_part.entry(&inputs.first_part).or_default().push(number);
        }
        let (small, mut small_pieces) = (self.share_bytes() / 2, 0..MOST_SMALL_PIECES);
        let (mut left, mut at) = (Vec::new(), 0);
        while at < self.parts.len() {
            let pieces = by_first_part.get(&*self.parts[at].name).map_or(&[][..], Vec::as_slice);
            let run = |piece: &Piece| at..at + piece.parts.len();
            let same =
                pieces.first().map(|first| &known[*first]).filter(|it| self.inputs(run(it), settings) == it.inputs);
            match same.map(run).filter(|run| self.weight(run.clone()) >= small || small_pieces.next().is_some()) {
                Some(run) => {
                    self.taken.extend(pieces.iter().map(|piece| (*piece, run.start)));
                    at = run.end;
                }
                None => {
                    left.push(at);
                    at += 1;
                }
            }
        }
        left
    }

    fn share_out(&mut self, parts: Vec<usize>) {
        let (task_bytes, range_bytes) = (self.task_bytes(), self.range_bytes());
        let (share_bytes, mut in_share, mut in_task) = (self.share_bytes(), 0, task_bytes);
        for at in parts {
            let (size, weight) = (self.parts[at].size, self.weight(at..at + 1));
            let share = |bytes| Share { parts: at..at + 1, bytes };
            if size > task_bytes.min(USUAL_TASK_BYTES) {
                let length = if self.can_be_cut(&self.parts[at]) { range_bytes } else { size };
                let ranges = (0..size).step_by(length as usize).map(|start| start..size.min(start + length));
                self.conversions.extend(ranges.map(|range| vec![share(Some(range))]));
                in_task = task_bytes;
                continue;
            }
            (in_share, in_task) = (in_share + weight, in_task + weight);
            match self.conversions.last_mut().filter(|_| in_task <= task_bytes) {
                Some(task) => match task.last_mut().filter(|last| last.parts.end == at && in_share <= share_bytes) {
                    Some(last) => last.parts.end += 1,
                    None => {
                        task.push(share(None));
                        in_share = weight;
                    }
                },
                None => {
                    self.conversions.push(vec![share(None)]);
                    (in_share, in_task) = (weight, weight);
                }
            }
        }
    }

    /// JSON may still turn out to be documents, which its first range then takes whole.
    pub fn can_be_cut(&self, part: &Part) -> bool {
        matches!(self.place.format_of(part), Format::Parquet | Format::Json(None)) && !self.place.is_on_the_web()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mapping::{NONE_WITHDRAWN, Rules, Shaping};
    use crate::snapshot::checks::Checks;
    use crate::source::{DeltaVersion, SourceKind};
    use crate::storage::ETag;

    fn parts(sizes: impl IntoIterator<Item = u64>) -> Vec<Part> {
        let part = |(at, size)| Part { name: format!("{at:05}0.json"), size, ..Part::default() };
        sizes.into_iter().enumerate().map(part).collect()
    }

    fn settings(rules: &Rules) -> BuildSettings<'_> {
        static CHECKS: std::sync::LazyLock<Checks> = std::sync::LazyLock::new(Checks::default);
        BuildSettings { rules, checks: &CHECKS, withdrawn: &NONE_WITHDRAWN }
    }

    fn layout(parts: Vec<Part>, rules: &Rules, known: &[Piece]) -> Layout {
        Layout::new(parts, Place::default(), Sizes::USUAL, settings(rules), false, known)
    }

    fn pieces_of(layout: &Layout) -> Vec<Piece> {
        let piece = |share: &Share| {
            let inputs = layout.inputs(share.parts.clone(), settings(&Rules::default()));
            Piece { inputs, parts: share.parts.clone(), ..Piece::default() }
        };
        layout.conversions.iter().flatten().map(piece).collect()
    }

    fn converted(layout: &Layout) -> Vec<usize> {
        layout.conversions.iter().flatten().flat_map(|share| share.parts.clone()).collect()
    }

    #[test]
    fn small_data_is_one_task_and_more_is_about_sixteen_however_it_is_filed() {
        for (sizes, tasks) in [(vec![20_000; 40], 1), (vec![64 << 20], 16), (vec![1 << 20; 64], 16)] {
            assert_eq!(layout(parts(sizes), &Rules::default(), &[]).conversions.len(), tasks);
        }
    }

    #[test]
    fn only_what_has_changed_is_converted() {
        let (rules, before) = (&Rules::default(), parts([vec![100_000; 39], vec![9 << 20]].concat()));
        let known = &pieces_of(&layout(before.clone(), rules, &[]));
        assert_eq!(converted(&layout(before.clone(), rules, known)), [0; 0]);

        let changes: [fn(&mut Part); 2] =
            [|part| part.etag = ETag::new("other"), |part| part.partition = vec![("day".into(), 1.into())]];
        for change in changes {
            let mut after = before.clone();
            after.insert(0, Part { name: "0.json".into(), ..Part::default() });
            change(&mut after[39]);
            let after = layout(after, rules, known);
            assert_eq!((converted(&after), after.taken[0]), (vec![0, 39], (0, 1)));
        }
        let files = [(before[7].name.clone(), "a deletion vector".into())].into();
        let table = Place {
            kind: SourceKind::Delta(DeltaVersion { version: 1, commit: ETag::default(), files }),
            ..Place::default()
        };
        assert_eq!(converted(&Layout::new(before.clone(), table, Sizes::USUAL, settings(rules), false, known)), [6, 7]);
        let next_day = Place { folder: "tuesday/".into(), ..Place::default() };
        assert_eq!(Layout::new(before.clone(), next_day, Sizes::USUAL, settings(rules), false, known).taken, []);
        let other_rules = &Rules { shaping: Shaping { gzip: true, ..Shaping::default() }, ..Rules::default() };
        assert_eq!(layout(before, other_rules, known).taken, []);
    }

    #[test]
    fn small_pieces_do_not_pile_up() {
        let (all, rules) = (parts([1; 1_000]), &Rules::default());
        let whole = Layout::of_parts(all.clone(), Place::default());
        let piece =
            |at| Piece { inputs: whole.inputs(at..at + 1, settings(rules)), parts: at..at + 1, ..Piece::default() };
        let next = layout(all, rules, &Vec::from_iter((0..1_000).map(piece)));
        assert!(next.taken.len() + pieces_of(&next).len() < 200);
    }

    #[test]
    fn batches_are_neither_tiny_nor_countless() {
        assert_eq!([1, 1 << 30, 1 << 40].map(|total| Sizes::USUAL.batch(total)), [32 << 10, 8 << 20, 1 << 30]);
    }
}
