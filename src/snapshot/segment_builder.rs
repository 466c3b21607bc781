//! Takes rows one by one, and gives a segment: their bodies, their entries and the counts.

use serde::de::IgnoredAny;

use super::entries::{Bundled, Bundler};
use super::tally::{MAX_REJECTIONS, PartTally, Rejection, Tally};
use crate::mapping::{Item, Lists, Mapped, Mapper, MemberUsage, Profile, Profiling, RowError, Rules, Withdrawn};
use crate::source::{Record, Unreadable};

/// What a list's item takes in memory besides its bytes and its name.
const ITEM_OVERHEAD: usize = 64;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub struct SegmentBuilder<'a> {
    rules: &'a Rules,
    mapper: Mapper<'a>,
    /// Rows that need no change are left where they are in their part, and get no copy.
    has_their_part: bool,
    tally: Tally,
    /// For each endpoint. Its bundle is filled at the end if it has lists.
    outputs: Vec<(Bundler, Option<Lists>)>,
    lines: u32,
    bytes: u64,
}

#[derive(Default)]
pub struct BuiltSegment {
    pub tally: Tally,
    /// For each endpoint, its reports or the items of its lists.
    pub outputs: Vec<Bundled>,
    pub member_usage: Vec<MemberUsage>,
    pub profile: Option<Profile>,
}

impl<'a> SegmentBuilder<'a> {
    /// Rows that come with an offset are left in place if `has_their_part`.
    pub fn new(
        rules: &'a Rules,
        withdrawn: &'a Withdrawn,
        profiling: Option<&'a Profiling>,
        has_their_part: bool,
    ) -> Self {
        let outputs = (0..rules.shaping.endpoints.len())
            .map(|at| (Bundler::default(), Lists::of_segment(&rules.shaping, at)))
            .collect();
        Self {
            rules,
            mapper: Mapper::new(rules, withdrawn, profiling),
            has_their_part,
            tally: Tally::new(),
            outputs,
            lines: 0,
            bytes: 0,
        }
    }

    /// About how many bytes the rows since the last [`take`](Self::take) hold. Each line counts, so that blank ones cannot pile up.
    pub fn weight(&self) -> u64 {
        self.bytes + u64::from(self.lines)
    }

    pub fn see_columns(&mut self, columns: &[String]) {
        self.mapper.see_columns(columns);
    }

    pub fn add_row(&mut self, part: usize, record: &Record) {
        let Self { rules, mapper, tally, outputs, bytes, .. } = self;
        let whole = record.row.as_deref().unwrap_or_default();
        let text = whole.strip_prefix(BYTE_ORDER_MARK).unwrap_or(whole);
        let offset = record.offset.filter(|_| self.has_their_part).map(|it| it + (whole.len() - text.len()) as u64);
        let line = self.lines.saturating_add(record.lines_skipped.try_into().unwrap_or(u32::MAX));
        self.lines = line.saturating_add(1);
        let keep = |endpoint: usize, name: &str, body: &[u8]| match &mut outputs[endpoint] {
            (_, Some(lists)) => {
                lists.add(name, [Item::new(line, body)]);
                *bytes += (body.len() + name.len() + ITEM_OVERHEAD) as u64;
            }
            (reports, None) => {
                let in_place = offset.filter(|_| rules.leave_rows_as_they_are(&rules.shaping.endpoints[endpoint]));
                reports.add_report(name, body, line, in_place, &rules.shaping);
                *bytes += body.len().max(name.len()) as u64;
            }
        };
        let mapped = match &record.row {
            Ok(_) => mapper.map(text, keep),
            Err(Unreadable::TooLong) => Err(RowError::TooLong(rules.reading.max_line_bytes).into()),
            Err(error @ Unreadable::ErrorCell { column, rest, .. }) => {
                mapper.map_incomplete(rest, column, error.to_string())
            }
            Err(other) => Err(RowError::Unreadable(other.to_string()).into()),
        };

        if tally.last().is_none_or(|tally| tally.part != part) {
            tally.push(PartTally { part, ..PartTally::default() });
        }
        let Some(PartTally { counts, nameless, rejections, is_cut_short, lacks_line_end, .. }) = tally.last_mut()
        else {
            return;
        };
        counts.total_lines += record.lines_skipped + 1;
        *lacks_line_end = record.lacks_line_end;
        match mapped {
            Ok(Mapped::Accepted) => counts.accepted += 1,
            Ok(Mapped::Filtered) => counts.filtered += 1,
            Ok(Mapped::Withdrawn) => counts.withdrawn += 1,
            Ok(Mapped::Blank) => {}
            Err(rejected) => {
                counts.rejected += 1;
                *nameless += u64::from(rejected.error.is_of_an_object());
                let is_unfinished = || serde_json::from_slice::<IgnoredAny>(text).is_err_and(|error| error.is_eof());
                *is_cut_short = record.lacks_line_end && !text.is_empty() && is_unfinished();
                if rejections.len() < MAX_REJECTIONS {
                    let (reason, key) = mapper.explain(rejected, text);
                    rejections.push(Rejection { line: counts.total_lines, reason, key });
                }
            }
        }
    }

    /// The segment of the rows since the last call.
    pub fn take(&mut self) -> BuiltSegment {
        (self.lines, self.bytes) = (0, 0);
        let finish = |((bundle, lists), filtered): (&mut (Bundler, Option<Lists>), &mut u64)| {
            for (name, items) in lists.iter_mut().flat_map(Lists::take) {
                items.iter().for_each(|item| bundle.add_item(&name, item));
            }
            Bundled { filtered: std::mem::take(filtered), ..bundle.take() }
        };
        let outputs = self.outputs.iter_mut().zip(&mut self.mapper.filtered).map(finish).collect();
        let (member_usage, profile) =
            (self.mapper.usage_tracker.take(), self.mapper.profiler.as_mut().map(|it| it.take()));
        BuiltSegment { tally: std::mem::take(&mut self.tally), outputs, member_usage, profile }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mapping::NONE_WITHDRAWN;

    #[test]
    fn lines_are_counted_by_part_and_entries_point_at_their_rows() {
        let rules = Rules::default();
        for (has_their_part, wanted) in [(true, [3..20, 40..55]), (false, [0..17, 18..33])] {
            let mut builder = SegmentBuilder::new(&rules, &NONE_WITHDRAWN, None, has_their_part);
            let (first, last) = (Some("\u{feff}{\"PackageId\":\"A\"}"), Some(r#"{"PackageId":7}"#));
            for (part, offset, text) in [(0, 0, first), (0, 21, Some("")), (2, 22, None), (2, 40, last)] {
                builder.add_row(part, &Record { offset: Some(offset), ..text.map(Into::into).into() });
            }
            let BuiltSegment { tally, mut outputs, .. } = builder.take();
            let Bundled { bodies, entries, .. } = outputs.remove(0);
            let entries = crate::snapshot::Entries(entries.into());

            let counts = tally.iter().map(|it| (it.part, it.counts.total_lines, it.counts.accepted));
            assert_eq!(Vec::from_iter(counts), [(0, 2, 1), (2, 2, 1)]);
            assert_eq!(tally[1].rejections[0].to_string(), "line 1: longer than MaxLineBytes (67108864)");
            assert_eq!(Vec::from_iter(entries.iter().map(|it| it.line)), [0, 3]);
            assert_eq!(Vec::from_iter(entries.iter().map(|it| it.offset..it.end())), wanted);
            assert_eq!(bodies.is_empty(), has_their_part);
        }
    }
}
