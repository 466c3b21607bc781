//! From one row to all that it gives: `Types`, then `Where`, then a name and a body for each endpoint.

use std::borrow::Cow;

use super::fields::{Field, Picker};
use super::member_usage::UsageTracker;
use super::naming::{Namer, RowError, read_row};
use super::profile::{Profiler, Profiling};
use super::requirement::Matcher;
use super::rules::{Rules, Shaping};
use super::types::{Converter, Mistyped};
use super::withdrawn::Withdrawn;
use super::{lists, sort_key};
use crate::json::{Member, Opaque, Paths, member_names, members_within, overlap};

/// `each` copies a row for each of its names, and all copies are held at once.
const MOST_COPIED_BYTES: usize = 256 << 20;

pub struct Mapper<'a> {
    rules: &'a Rules,
    withdrawn: &'a Withdrawn,
    converter: Converter<'a>,
    matchers: Vec<Matcher<'a>>,
    exclude: Paths,
    fields: Option<Picker>,
    endpoints: Vec<(Namer<'a>, Option<Picker>)>,
    pub usage_tracker: UsageTracker,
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
        let sources =
            endpoints.iter().flat_map(|it| &it.fields).map(|it| Field { name: it.source.clone(), ..it.clone() });
        let visibility = shaping.visibility();
        let all_choose = endpoints.iter().all(|it| !it.fields.is_empty());
        Self {
            profiler: profiling.map(|it| Profiler::new(&it.exempt)),
            profiled: Picker::new(&Vec::from_iter(sources)).filter(|_| all_choose),
            rules,
            withdrawn,
            converter: Converter::new(&reading.types, |member| visibility.may_publish_whole(member)),
            matchers: selection.requirements.iter().map(Matcher::new).collect(),
            exclude: Paths::new(selection.exclude.iter().map(String::as_str)),
            fields: Picker::new(&selection.fields),
            endpoints: endpoints.iter().map(|it| (Namer::new(shaping, it), Picker::new(&it.fields))).collect(),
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
        let is_picked_from = self.profiler.is_some() || self.endpoints.iter().any(|(_, fields)| fields.is_some());
        let public_members = public.as_deref().filter(|_| is_picked_from).map(reread).transpose()?;
        let (public, public_members) = (public.as_deref().unwrap_or(&line), public_members.as_ref().unwrap_or(&row));

        let mut outputs = Vec::with_capacity(self.endpoints.len());
        for (endpoint, (namer, fields)) in self.endpoints.iter().enumerate() {
            let names = namer.names(&row).map_err(|error| Rejected { error, endpoint })?;
            if names.is_empty() {
                continue;
            } else if self.rules.shaping.endpoints[endpoint].names_rows()
                && names.iter().any(|name| self.withdrawn.has_name(name))
            {
                return Ok(Mapped::Withdrawn);
            }
            let mut body =
                fields.as_ref().map(|it| it.pick(public_members)).transpose()?.map_or(public.into(), Cow::from);
            if let Some(list) = self.rules.shaping.endpoints[endpoint].list.as_ref().filter(|it| !it.sort_by.is_empty())
            {
                body = lists::item_of(&sort_key::of(&row, &list.sort_by)?, &body).into();
            }
            if names.len().saturating_sub(1).saturating_mul(body.len()) > MOST_COPIED_BYTES {
                return Err(Rejected { error: RowError::TooManyNames, endpoint });
            }
            outputs.push((endpoint, names, body));
        }
        self.usage_tracker.see_accepted(&row);
        if let Some(profiler) = &mut self.profiler {
            let picked = self.profiled.as_ref().map(|it| it.pick(public_members)).transpose()?;
            let of_a_row = outputs.iter().find(|(endpoint, ..)| self.rules.shaping.endpoints[*endpoint].names_rows());
            let name = of_a_row.map_or("", |(_, names, _)| &names[0]);
            profiler.see(picked.as_deref().map(reread).transpose()?.as_ref().unwrap_or(public_members), public, name);
        }
        for (endpoint, names, body) in &outputs {
            names.iter().for_each(|name| give(*endpoint, name, body));
        }
        Ok(Mapped::Accepted)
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
        self.usage_tracker.see(row, &self.matchers);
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
        self.endpoints[endpoint].0.explain(error, line)
    }
}

fn reread(object: &[u8]) -> Result<Vec<Member<'_>>, Opaque> {
    members_within(str::from_utf8(object).map_err(|_| Opaque)?)
}

#[cfg(test)]
mod tests;
