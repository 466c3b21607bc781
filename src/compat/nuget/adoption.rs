//! Carries on where the original stopped.

use std::collections::BTreeSet;

use super::top_level::{COPIED_FLAG, FINISHED_FLAG, counts_of, visible_files};
use crate::json::ORIGINAL_KEY;
use crate::mapping::{Endpoint, KeyCase, NameTemplate, Rules, Selection};
use crate::release::{Adoption, Candidate, PruneDoubt, State, Waiver};
use crate::runtime::Result;
use crate::snapshot::Layout;
use crate::source::Part;
use crate::storage::{CopyState, Listing, Time};
use crate::work::WorkArea;

/// Has a new candidate leave out what the original has published of the same data.
pub async fn carry_on(
    work: &WorkArea,
    state: &State,
    candidate: &mut Candidate,
    layout: &mut Layout,
    marker_time: Time,
) -> Result<()> {
    let Candidate { generation, options, waiver, .. } = candidate;
    let is_new_marker = generation.marker.as_ref().is_some_and(|marker| !state.knows_marker(marker));
    if !is_new_marker || options.forced || state.live.is_some() || !give_its_reports(&generation.recipe.rules) {
        return Ok(());
    }
    let Some((how_far, published)) = find(&work.list_level("").await?, &layout.parts, marker_time) else {
        return Ok(());
    };
    (options.adoption, layout.inherited) = (Some(how_far), published);
    if how_far == Adoption::Finished {
        // What is public already cannot be held back any more.
        (*waiver, generation.prune_doubt) = (Waiver::Approval, Some(PruneDoubt::PublishedByTheOriginal));
    }
    Ok(())
}

/// Whether reports have the names and bodies that the original gives them.
fn give_its_reports(rules: &Rules) -> bool {
    let has_its_key = rules.key_field == ORIGINAL_KEY && rules.key_case == KeyCase::Lower;
    let has_its_names = has_its_key && rules.endpoints == [Endpoint::of(NameTemplate::original())];
    has_its_names && rules.selection == Selection::default() && !rules.gzip && rules.types.members.is_empty()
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
