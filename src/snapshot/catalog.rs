//! The list of a snapshot's pieces, through which its reports are numbered.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::list_plan::ListPlan;
use super::piece::{Bundle, Piece, Segment};
use super::row_set::RowSet;
use super::tally::PartTally;
use super::totals::{Counts, EndpointSize};
use crate::mapping::Shaping;

/// Past this many rejected lines in a snapshot, a segment keeps only a few of each part's.
const MAX_REJECTIONS: usize = 50_000;
const FEW_REJECTIONS: usize = 2;

/// Reports are numbered from 0: through the segments for each endpoint that is no list, and then through the lists.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Catalog {
    pub pieces: Vec<Piece>,
    /// Whether each endpoint is a list.
    pub is_list: Vec<bool>,
    /// The rows that a later one of the same name beats.
    pub losers: RowSet,
    /// The reports that the shuffle has made of the items.
    pub lists: Vec<Bundle>,
    /// The reports that each task of a deployment takes.
    pub batches: Vec<Range<u32>>,
    /// What the shuffle has yet to make.
    pub list_plan: Option<ListPlan>,
    /// The rows of `Duplicates=group` that are not the first of their name.
    #[serde(default)]
    pub grouped_rows: u64,
    /// The number of the shuffle's first task, which keeps the results of two shuffles in one epoch apart.
    #[serde(default)]
    pub first_task: usize,
}

impl Catalog {
    /// Pieces that are ranges of one part must be in order.
    pub fn of(mut pieces: Vec<Piece>, shaping: &Shaping) -> Self {
        pieces.sort_by_key(|piece| piece.parts.start);
        let mut rejections = 0;
        for same_parts in pieces.chunk_by_mut(|a, b| a.parts == b.parts) {
            // The ranges of one part are taken over together or not at all.
            let mut is_whole = same_parts.iter().all(|piece| piece.corrupt.is_empty() && piece.inputs.is_some());
            for tally in same_parts.iter_mut().flat_map(|it| &mut it.segments).flat_map(|it| &mut it.tally) {
                if rejections > MAX_REJECTIONS && tally.rejections.len() > FEW_REJECTIONS {
                    tally.rejections.truncate(FEW_REJECTIONS);
                    is_whole = false;
                }
                rejections += tally.rejections.len();
            }
            same_parts.iter_mut().for_each(|piece| piece.inputs = piece.inputs.take().filter(|_| is_whole));
        }
        Self { pieces, is_list: shaping.endpoints.iter().map(|it| it.list.is_some()).collect(), ..Self::default() }
    }

    pub fn segments(&self) -> impl Iterator<Item = &Segment> + Clone {
        self.pieces.iter().flat_map(|piece| &piece.segments)
    }

    /// The endpoint's bundle in each segment.
    pub fn outputs_of(&self, endpoint: usize) -> impl Iterator<Item = (Option<usize>, &Bundle)> + Clone {
        self.segments().filter_map(move |segment| Some((Some(endpoint), segment.outputs.get(endpoint)?)))
    }

    fn outputs(&self, of_lists: bool) -> impl Iterator<Item = (Option<usize>, &Bundle)> + Clone {
        (0..self.is_list.len()).filter(move |it| self.is_list[*it] == of_lists).flat_map(|it| self.outputs_of(it))
    }

    /// The bundles of reports, each with its endpoint. A bundle of lists may have several endpoints.
    pub fn reports(&self) -> impl Iterator<Item = (Option<usize>, &Bundle)> + Clone {
        self.outputs(false).chain(self.lists.iter().map(|bundle| (None, bundle)))
    }

    pub fn items(&self) -> impl Iterator<Item = (Option<usize>, &Bundle)> + Clone {
        self.outputs(true)
    }

    /// The size of each endpoint. It is empty if an earlier release has made the lists, and so did not count them.
    pub fn endpoint_sizes(&self) -> Vec<EndpointSize> {
        let mut sizes = vec![EndpointSize::default(); self.is_list.len()];
        for ((endpoint, bundle), rows) in self.reports().zip(ranges(self.reports().map(|(_, it)| it.count))) {
            match endpoint {
                Some(endpoint) => sizes[endpoint].reports += bundle.count - self.losers.range_cardinality(rows),
                None if bundle.count > 0 && bundle.by_endpoint.is_empty() => return Vec::new(),
                None => {}
            }
            for (endpoint, size) in &bundle.by_endpoint {
                sizes[*endpoint].reports += size.reports;
                sizes[*endpoint].items += size.items;
            }
        }
        sizes
    }

    /// How many rows an endpoint's own `Where` leaves out.
    pub fn filtered_from(&self, endpoint: usize) -> u64 {
        self.outputs_of(endpoint).map(|(_, it)| it.filtered).sum()
    }

    /// Whether report numbers are those of the accepted rows.
    pub fn has_a_report_for_each_row(&self) -> bool {
        self.is_list == [false] && self.reports().map(|(_, it)| it.count).sum::<u64>() == self.counts().accepted
    }

    pub fn counts(&self) -> Counts {
        self.segments().flat_map(|it| &it.tally).map(|it| it.counts).sum()
    }

    /// Two parts whose headers share no column. Their first rows were then most likely taken for headers.
    pub fn unrelated_headers(&self) -> Option<(usize, usize)> {
        let mut headers = self.pieces.iter().flat_map(|piece| &piece.guessed_headers);
        let (first, columns) = headers.next()?;
        let is_shared = |name: &String| !name.is_empty() && columns.iter().any(|it| it.eq_ignore_ascii_case(name));
        headers.find(|(_, names)| !names.iter().any(is_shared)).map(|(other, _)| (*first, *other))
    }

    /// The tally of each part.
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

    fn bundles(&self) -> impl Iterator<Item = &Bundle> {
        self.reports().chain(self.items()).map(|(_, it)| it).chain(self.list_plan.iter().flat_map(|it| &it.earlier))
    }

    /// The files that are needed to list the reports.
    pub fn index_files(&self) -> impl Iterator<Item = &String> {
        self.bundles().map(|it| &it.entries)
    }

    /// The other files that are needed to write the reports.
    pub fn data_files(&self) -> impl Iterator<Item = &String> {
        let copies = self.pieces.iter().flat_map(|piece| &piece.copies).map(|(_, name)| name);
        self.bundles().map(|it| &it.bodies.name).chain(copies).chain(self.segments().flat_map(|it| &it.profile))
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
