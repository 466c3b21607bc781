//! Has `FieldGuard` compare the candidate's profile with that of the published generation.

use super::error::{Result, unless_damaged};
use crate::mapping::Profile;
use crate::release::{Candidate, Generation, KnownMembers, Review, Reviewed, State};
use crate::work::WorkArea;

pub async fn review(work: &WorkArea, state: &State, candidate: &Candidate) -> Result<Review> {
    let Candidate { generation, limits, was_undone, .. } = candidate;
    if *was_undone || generation.profile.is_none() {
        return Ok(Review { known_members: generation.known_members.clone(), ..Review::default() });
    }
    let published = state.published.as_ref().map(|it| &it.generation);
    let (profile, earlier) = futures::try_join!(work.profile(generation), baseline(work, published))?;
    let after = Reviewed { profile: &profile.unwrap_or_default(), rules: &generation.recipe.rules };
    let mut review = Review::default();
    let known = earlier.as_ref().map(|(_, known)| known.clone()).unwrap_or_default().with(after);
    if let Some((published, (profile, earlier_known))) = published.zip(earlier) {
        if after.rules.field_guard {
            let before = Reviewed { profile: &profile, rules: &published.recipe.rules };
            review.objections = earlier_known.objections(before, after, limits.in_force().empty_rise);
        }
        review.known_members = published.known_members.clone().filter(|_| known == earlier_known);
    }
    if review.known_members.is_none() {
        review.known_members = Some(work.save(generation.id, "members", &known).await?);
    }
    Ok(review)
}

/// If it is damaged no member is known, so that damage lets none through.
async fn baseline(work: &WorkArea, published: Option<&Generation>) -> Result<Option<(Profile, KnownMembers)>> {
    let Some(Generation { profile: Some(profile), known_members: Some(known), .. }) = published else {
        return Ok(None);
    };
    let loaded = unless_damaged(futures::try_join!(work.load::<Profile>(profile), work.load::<KnownMembers>(known)))?;
    // A job that has had no rows yet has nothing to be surprised by.
    let has_had_rows =
        loaded.as_ref().is_none_or(|(it, known)| it.row.objects > 0 || *known != KnownMembers::default());
    Ok(has_had_rows.then(|| loaded.unwrap_or_default()))
}
