//! From one row to all that it gives: `Types`, then `Where`, then a name and a body for each endpoint.

mod shaper;
#[cfg(test)]
mod tests;

use self::shaper::{Output, Placement, Row, Shaper};
use super::endpoint::Endpoint;
use super::fields::{Field, Picker};
use super::member_usage::UsageTracker;
use super::naming::{RowError, read_row};
use super::profile::{Profiler, Profiling};
use super::requirement::Matcher;
use super::rules::{Rules, Shaping};
use super::types::{Converter, Mistyped};
use super::withdrawn::Withdrawn;
use crate::json::{Member, Opaque, Paths, member_names, members_within, overlap};

/// `each` copies a row for each of its names, and all copies are held at once.
const MOST_COPIED_BYTES: usize = 256 << 20;
/// What each copy takes besides its body.
const COPY_OVERHEAD: usize = 128;

pub struct Mapper<'a> {
    rules: &'a Rules,
    withdrawn: &'a Withdrawn,
    converter: Converter<'a>,
    matchers: Vec<Matcher<'a>>,
    exclude: Paths,
    fields: Option<Picker>,
    shapers: Vec<Shaper<'a>>,
    pub usage_tracker: UsageTracker<'a>,
    /// For each endpoint, the accepted rows that its own `Where` has left out.
    pub filtered: Vec<u64>,
    pub profiler: Option<Profiler<'a>>,
    /// The members that some endpoint has, unless one has them all.
    profiled: Option<Picker>,
}

/// What became of a line that was not rejected.
#[derive(Debug, PartialEq)]
pub enum Mapped {
    Blank,
    Filtered,
    Withdrawn,
    Accepted,
}

pub struct Rejected {
    pub error: RowError,
    /// The one whose name says best which row it is.
    endpoint: usize,
}

impl From<RowError> for Rejected {
    fn from(error: RowError) -> Self {
        Self { error, endpoint: 0 }
    }
}

impl From<Opaque> for Rejected {
    fn from(opaque: Opaque) -> Self {
        RowError::Opaque(opaque).into()
    }
}

impl<'a> Mapper<'a> {
    /// With `profiling`, it also makes a profile of the rows.
    pub fn new(rules: &'a Rules, withdrawn: &'a Withdrawn, profiling: Option<&'a Profiling>) -> Self {
        let Rules { reading, shaping } = rules;
        let Shaping { endpoints, selection, .. } = shaping;
        let besides = endpoints.iter().flat_map(|it| shaping.shown_besides(it)).map(|it| selection.public_path(&it));
        let sources = endpoints.iter().flat_map(|it| &it.fields).map(|it| it.source.clone()).chain(besides);
        let sources = sources.map(|source| Field { name: source.clone(), source });
        let visibility = shaping.visibility();
        let all_choose = !endpoints.iter().any(Endpoint::shows_whole_rows);
        Self {
            profiler: profiling.map(|it| Profiler::new(&it.exempt)),
            profiled: Picker::new(&Vec::from_iter(sources)).filter(|_| all_choose),
            rules,
            withdrawn,
            converter: Converter::new(&reading.types, |member| visibility.may_publish_whole(member)),
            matchers: selection.requirements.iter().map(Matcher::new).collect(),
            exclude: Paths::new(selection.exclude.iter().map(String::as_str)),
            fields: Picker::new(&selection.fields),
            shapers: endpoints.iter().map(|it| Shaper::new(shaping, it)).collect(),
            filtered: vec![0; endpoints.len()],
            usage_tracker: UsageTracker::new(rules, withdrawn),
        }
    }

    /// Calls `give` with the endpoint's number, a name, and a body or a list's item. A rejected row gives nothing.
    pub fn map(&mut self, line: &[u8], mut give: impl FnMut(usize, &str, &[u8])) -> Result<Mapped, Rejected> {
        let (line, mistyped) = self.converter.convert(line)?;
        if line.len() > self.rules.reading.max_line_bytes {
            return Err(RowError::TooLong(self.rules.reading.max_line_bytes).into());
        }
        let Some(row) = read_row(&line)? else { return Ok(Mapped::Blank) };
        if let Some(left_out) = self.leaves_out(&row, &mistyped)? {
            return Ok(left_out);
        } else if let Some(Mistyped { reason, .. }) = mistyped.into_iter().next() {
            return Err(RowError::WrongType(reason).into());
        }
        let public = self.public_part_of(&row)?;
        let is_picked_from = self.profiler.is_some() || self.shapers.iter().any(|it| !it.endpoint.fields.is_empty());
        let public_members = public.as_deref().filter(|_| is_picked_from).map(reread).transpose()?;
        let (public, public_members) = (public.as_deref().unwrap_or(&line), public_members.as_ref().unwrap_or(&row));

        let mut placements = Vec::with_capacity(self.shapers.len());
        for (endpoint, shaper) in self.shapers.iter().enumerate() {
            let placement = shaper.place(&row).map_err(|error| Rejected { error, endpoint })?;
            if shaper.endpoint.names_rows() && placement.names.iter().any(|name| self.withdrawn.has_name(name)) {
                return Ok(Mapped::Withdrawn);
            }
            placements.push(placement);
        }
        let outputs = self.shape(Row { members: &row, public, public_members }, &placements)?;
        self.usage_tracker.see_accepted(&row);
        if let Some(profiler) = &mut self.profiler {
            let picked = self.profiled.as_ref().map(|it| it.pick(public_members)).transpose()?;
            let of_rows = self.shapers.iter().zip(&placements).filter(|(it, _)| it.endpoint.names_rows());
            let name = of_rows.flat_map(|(_, it)| &it.names).next().map_or("", String::as_str);
            profiler.see(picked.as_deref().map(reread).transpose()?.as_ref().unwrap_or(public_members), public, name);
        }
        for (endpoint, (placement, output)) in placements.iter().zip(&outputs).enumerate() {
            self.filtered[endpoint] += u64::from(placement.is_filtered);
            self.shapers[endpoint].give(placement, output, |name, body| give(endpoint, name, body));
        }
        Ok(Mapped::Accepted)
    }

    /// The row's output in each endpoint.
    fn shape<'r>(&self, row: Row<'r>, placements: &[Placement]) -> Result<Vec<Output<'r>>, Rejected> {
        let (mut outputs, mut bytes, mut largest) = (Vec::with_capacity(placements.len()), 0_usize, 0);
        for (endpoint, (shaper, placement)) in self.shapers.iter().zip(placements).enumerate() {
            let output = shaper.shape(row, placement, placements).map_err(|error| Rejected { error, endpoint })?;
            let size = output.size() + output.count() * COPY_OVERHEAD;
            (bytes, largest) = (bytes.saturating_add(size.saturating_mul(placement.names.len())), largest.max(size));
            // One body may be as long as `MaxLineBytes` allows.
            if bytes > MOST_COPIED_BYTES.max(largest) {
                return Err(Rejected { error: RowError::TooManyNames, endpoint });
            }
            outputs.push(output);
        }
        Ok(outputs)
    }

    /// For a row whose reader had to leave `member` out, for this reason. It is rejected unless it is left out anyway.
    pub fn map_incomplete(&mut self, line: &[u8], member: &str, reason: String) -> Result<Mapped, Rejected> {
        let (line, mut mistyped) = self.converter.convert(line)?;
        mistyped.push(Mistyped { member, reason: String::new() });
        self.leaves_out(&read_row(&line)?.unwrap_or_default(), &mistyped)?.ok_or(RowError::WrongType(reason).into())
    }

    /// A header's columns are members of the rows, even where all their cells are empty.
    pub fn see_columns(&mut self, columns: &[String]) {
        self.usage_tracker.see_columns(columns);
        let row = Vec::from_iter(columns.iter().filter(|it| !it.is_empty()).map(|name| (name.into(), "null")));
        let public = self.public_part_of(&row).ok().flatten();
        let names = public
            .and_then(|it| member_names(&it))
            .unwrap_or_else(|| row.into_iter().map(|(name, _)| name.into()).collect());
        let (visibility, fields) = (self.rules.shaping.visibility(), &self.rules.shaping.selection.fields);
        self.profiler
            .iter_mut()
            .for_each(|it| it.see_columns(names.iter().filter(|name| visibility.may_show(name, fields)).cloned()));
    }

    /// `Where` and withdrawals come first, so a row that they leave out is in no message. A mistyped value decides nothing.
    fn leaves_out(&mut self, row: &[Member], mistyped: &[Mistyped]) -> Result<Option<Mapped>, Opaque> {
        self.usage_tracker.see(row);
        for matcher in &self.matchers {
            if !mistyped.iter().any(|it| overlap(it.member, &matcher.requirement.member)) && !matcher.is_met_by(row)? {
                return Ok(Some(Mapped::Filtered));
            }
        }
        Ok(self.withdrawn.has_key_of(row).then_some(Mapped::Withdrawn))
    }

    /// `None` if that is the whole row.
    fn public_part_of(&self, row: &[Member]) -> Result<Option<Vec<u8>>, Opaque> {
        match (self.exclude.remove(row)?, &self.fields) {
            (rest, None) => Ok(rest),
            (None, Some(fields)) => fields.pick(row).map(Some),
            (Some(rest), Some(fields)) => fields.pick(&reread(&rest)?).map(Some),
        }
    }

    /// A reason that helps to mend the row, and its key if it has one.
    pub fn explain(&self, Rejected { error, endpoint }: Rejected, line: &[u8]) -> (String, Option<String>) {
        self.shapers[endpoint].namer.explain(error, line)
    }
}

fn reread(object: &[u8]) -> Result<Vec<Member<'_>>, Opaque> {
    members_within(str::from_utf8(object).map_err(|_| Opaque)?)
}
