//! What a generation's data is made of.
//!
//! A [`Piece`] is what one share of the source gives. It never changes, so a later generation can take it over unread.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::name_hash::NameHash;
use super::row_set::RowSet;
use super::segment_builder::{PartTally, Tally};
use super::totals::Counts;
use crate::mapping::{MemberUsage, Rules};
use crate::source::Corruption;

/// Past this many rejected lines in a generation, a segment keeps only a few of each part's.
const MAX_REJECTIONS: usize = 50_000;
const FEW_REJECTIONS: usize = 2;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct File {
    /// In the work area.
    pub name: String,
    pub size: u64,
    /// The name is that of a part in the source. Only a preview leaves rows there.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_in_source: bool,
}

/// A file of bodies, and one of their entries. If there are none, it has no files.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Bundle {
    pub bodies: File,
    pub entries: String,
    pub count: u64,
    /// Of the bodies.
    pub bytes: u64,
}

/// As many lines as are held in memory at once.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Segment {
    /// For each endpoint, its reports or the items of its lists.
    pub outputs: Vec<Bundle>,
    pub tally: Tally,
    pub sightings: Vec<MemberUsage>,
    /// The name of its profile. That has a file of its own, so that a catalog of wide rows stays small.
    pub profile: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Piece {
    /// `None` if it must not be taken over.
    pub inputs: Option<Inputs>,
    /// By their places in the generation's list of parts, as are all parts here.
    pub parts: Range<usize>,
    pub segments: Vec<Segment>,
    /// The parts as upstream wrote them, if the top level is to get copies.
    pub copies: Vec<(usize, String)>,
    pub corrupt: Vec<(usize, Corruption)>,
}

/// All that a piece was made from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Inputs {
    pub first_part: String,
    /// Of the parts, the rules and the reader's version. Pieces that are ranges of one part have the same.
    pub digest: String,
}

/// A generation's pieces, and what the judge has made of them.
///
/// Reports are numbered from 0: through the segments for each endpoint that is no list, and then through the lists.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Catalog {
    pub pieces: Vec<Piece>,
    /// For each endpoint.
    pub is_list: Vec<bool>,
    /// The rows that a later one of the same name beats.
    pub losers: RowSet,
    /// The reports that the shuffle has made of the items.
    pub lists: Vec<Bundle>,
    /// What each task of the next step takes: items if the shuffle is still to come, or else reports.
    pub batches: Vec<Range<u32>>,
    /// For the shuffle: the hash of the first name in each bucket but the first.
    pub bucket_starts: Vec<NameHash>,
}

impl Piece {
    /// The same for a generation in which its parts start at `first_part`.
    pub fn moved_to(&self, first_part: usize) -> Self {
        let mut piece = Self { parts: first_part..first_part + self.parts.len(), ..self.clone() };
        let tallied = piece.segments.iter_mut().flat_map(|it| &mut it.tally).map(|it| &mut it.part);
        let copied = piece.copies.iter_mut().map(|(part, _)| part);
        tallied.chain(copied).for_each(|part| *part = *part - self.parts.start + first_part);
        piece
    }
}

impl Catalog {
    /// Pieces that are ranges of one part must be in order.
    pub fn of(mut pieces: Vec<Piece>, rules: &Rules) -> Self {
        pieces.sort_by_key(|piece| piece.parts.start);
        let mut rejections = 0;
        for same_parts in pieces.chunk_by_mut(|a, b| a.parts == b.parts) {
            let mut is_whole = same_parts.iter().all(|piece| piece.corrupt.is_empty());
            for tally in same_parts.iter_mut().flat_map(|it| &mut it.segments).flat_map(|it| &mut it.tally) {
                if rejections > MAX_REJECTIONS && tally.rejections.len() > FEW_REJECTIONS {
                    tally.rejections.truncate(FEW_REJECTIONS);
                    is_whole = false;
                }
                rejections += tally.rejections.len();
            }
            same_parts.iter_mut().for_each(|piece| piece.inputs = piece.inputs.take().filter(|_| is_whole));
        }
        Self { pieces, is_list: rules.endpoints.iter().map(|it| it.list.is_some()).collect(), ..Self::default() }
    }

    pub fn segments(&self) -> impl Iterator<Item = &Segment> + Clone {
        self.pieces.iter().flat_map(|piece| &piece.segments)
    }

    /// One for each segment.
    pub fn outputs_of(&self, endpoint: usize) -> impl Iterator<Item = (Option<usize>, &Bundle)> + Clone {
        self.segments().filter_map(move |segment| Some((Some(endpoint), segment.outputs.get(endpoint)?)))
    }

    fn outputs(&self, of_lists: bool) -> impl Iterator<Item = (Option<usize>, &Bundle)> + Clone {
        (0..self.is_list.len()).filter(move |it| self.is_list[*it] == of_lists).flat_map(|it| self.outputs_of(it))
    }

    /// Each with its endpoint. A bundle of lists may have several.
    pub fn reports(&self) -> impl Iterator<Item = (Option<usize>, &Bundle)> + Clone {
        self.outputs(false).chain(self.lists.iter().map(|bundle| (None, bundle)))
    }

    pub fn items(&self) -> impl Iterator<Item = (Option<usize>, &Bundle)> + Clone {
        self.outputs(true)
    }

    /// Whether report numbers are those of the accepted rows.
    pub fn has_a_report_for_each_row(&self) -> bool {
        self.is_list == [false] && self.reports().map(|(_, it)| it.count).sum::<u64>() == self.counts().accepted
    }

    pub fn counts(&self) -> Counts {
        self.segments().flat_map(|it| &it.tally).map(|it| it.counts).sum()
    }

    /// One for each part.
    pub fn tallies(&self) -> Vec<PartTally> {
        let parts = self.pieces.last().map_or(0, |piece| piece.parts.end);
        let mut tallies = Vec::from_iter((0..parts).map(|part| PartTally { part, ..PartTally::default() }));
        self.segments().flat_map(|it| &it.tally).for_each(|found| tallies[found.part].append(found));
        tallies
    }

    /// The numbers of each part's accepted rows.
    pub fn rows_by_part(&self) -> Vec<Range<u32>> {
        ranges(self.tallies().iter().map(|part| part.counts.accepted))
    }

    /// The part that a segment's line is from, and its number there. `line` counts from 0, and the result from 1.
    pub fn place_of(&self, segment: usize, line: u32) -> Option<(usize, u64)> {
        let mut line = u64::from(line);
        for PartTally { part, counts, .. } in &self.segments().nth(segment)?.tally {
            if line < counts.total_lines {
                let earlier = self.segments().take(segment).flat_map(|it| &it.tally).filter(|it| it.part == *part);
                return Some((*part, earlier.map(|it| it.counts.total_lines).sum::<u64>() + line + 1));
            }
            line -= counts.total_lines;
        }
        None
    }

    /// What is needed to list its reports.
    pub fn index_files(&self) -> impl Iterator<Item = &String> {
        self.reports().chain(self.items()).map(|(_, it)| &it.entries)
    }

    /// What else is needed to publish them.
    pub fn data_files(&self) -> impl Iterator<Item = &String> {
        let copies = self.pieces.iter().flat_map(|piece| &piece.copies).map(|(_, name)| name);
        self.reports()
            .chain(self.items())
            .map(|(_, it)| &it.bodies.name)
            .chain(copies)
            .chain(self.segments().flat_map(|it| &it.profile))
    }
}

/// Data with more rows than fit is bad, and is never published.
pub fn ranges(lengths: impl Iterator<Item = u64>) -> Vec<Range<u32>> {
    let mut end = 0_u32;
    let range = |length: u64| {
        let start = end;
        end = end.saturating_add(length as u32);
        start..end
    };
    lengths.map(range).collect()
}

/// Cuts the rows of `bundles` into runs, wherever the bundles end. `run_bytes` gives a run's size from that of all.
pub fn cut<'a>(
    bundles: impl Iterator<Item = (Option<usize>, &'a Bundle)> + Clone,
    run_bytes: impl Fn(u64) -> u64,
) -> Vec<Range<u32>> {
    let (mut lengths, mut room, bytes) = (Vec::new(), 0, run_bytes(bundles.clone().map(|(_, it)| it.bytes).sum()));
    for (_, bundle) in bundles {
        let (mut rows, row_bytes) = (bundle.count, bundle.bytes.div_ceil(bundle.count.max(1)).max(1));
        while rows > 0 {
            if room == 0 {
                lengths.push(0);
                room = bytes;
            }
            let taken = rows.min(room.div_ceil(row_bytes));
            lengths.last_mut().into_iter().for_each(|length| *length += taken);
            (rows, room) = (rows - taken, room.saturating_sub(taken * row_bytes));
        }
    }
    ranges(lengths.into_iter())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_go_by_bytes_across_bundles() {
        let bundles =
            [(5, 50), (0, 0), (10, 100), (2, 2_000)].map(|(count, bytes)| Bundle { count, bytes, ..Bundle::default() });
        assert_eq!(cut(bundles.iter().map(|it| (None, it)), |_| 100), [0..10, 10..16, 16..17]);
    }
}
