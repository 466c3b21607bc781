//! Carries on where the original stopped.

use std::collections::BTreeSet;

use super::top_level::{COPIED_FLAG, FINISHED_FLAG, counts_of, visible_files};
use crate::json::ORIGINAL_KEY;
use crate::mapping::{Endpoint, KeyCase, NameTemplate, Rules, Selection};
use crate::release::Adoption;
use crate::snapshot::Layout;
use crate::source::Part;
use crate::storage::{CopyState, Listing, Time};
use crate::work::{Result, WorkArea};

/// Has the layout leave out what NuGet's job has published of the same data. Returns how far that job had come.
pub async fn carry_on(
    work: &WorkArea,
    rules: &Rules,
    layout: &mut Layout,
    marker_time: Time,
) -> Result<Option<Adoption>> {
    if !give_its_reports(rules) || !super::top_level::is_kept_in(work) {
        return Ok(None);
    }
    let Some((how_far, published)) = find(&work.list_level("").await?, &layout.parts, marker_time) else {
        return Ok(None);
    };
    layout.inherited = published;
    Ok(Some(how_far))
}

/// Whether reports have the names and bodies that the original gives them.
fn give_its_reports(Rules { reading, shaping }: &Rules) -> bool {
    let has_its_key = shaping.key_field == ORIGINAL_KEY && shaping.key_case == KeyCase::Lower;
    let has_its_names = has_its_key && shaping.endpoints == [Endpoint::of(NameTemplate::original())];
    has_its_names && shaping.selection == Selection::default() && !shaping.gzip && reading.types.members.is_empty()
}

/// How far the original has come with `parts`, and which it has published, if they are what it staged here.
fn find(top_level: &Listing, parts: &[Part], marker_time: Time) -> Option<(Adoption, BTreeSet<usize>)> {
    top_level.find(COPIED_FLAG).filter(|flag| flag.size == 0 && flag.version.modified >= marker_time)?;
    let copies = visible_files(top_level).map(|copy| (&copy.name, copy.size, &copy.copy));
    if !copies.eq(parts.iter().map(|part| (&part.name, part.size, &CopyState::Complete))) {
        return None;
    }
    if top_level.find(FINISHED_FLAG).is_some() {
        return Some((Adoption::Finished, (0..parts.len()).collect()));
    }
    let published = visible_files(top_level).enumerate().filter(|(_, copy)| counts_of(copy).is_some());
    Some((Adoption::Partial, published.map(|(part, _)| part).collect()))
}
