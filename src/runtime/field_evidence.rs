//! Has `FieldGuard` compare the candidate's profile and sample with those of the published generation.

use crate::mapping::Profile;
use crate::release::{Candidate, FieldFindings, FieldGuard, Generation, KnownMembers, Release, Reviewed};
use crate::snapshot::sample::{self, Sampled};
use crate::snapshot::{Catalog, Snapshot};
use crate::work::{Result, WorkArea, unless_damaged};

pub async fn field_findings(
    work: &WorkArea,
    release: &Release,
    candidate: &Candidate,
    (snapshot, catalog): (&Snapshot, &Catalog),
    earlier: Option<(&Snapshot, &Catalog)>,
) -> super::Result<FieldFindings> {
    let (generation, published) = (&release[candidate.generation], release.published_generation());
    let Some(profile) = snapshot.profile.as_ref().filter(|_| !candidate.was_live) else {
        return Ok(FieldFindings { known_members: generation.known_members.clone(), ..FieldFindings::default() });
    };
    let (profile, baseline) =
        futures::try_join!(work.load::<Profile>(profile), baseline(work, published, earlier.map(|(it, _)| it)))?;
    let checks = &generation.settings.holding.checks;
    let is_judged =
        checks.field_guard && baseline.is_some() && published.is_some_and(|it| !generation.has_the_reports_of(it));
    let (earlier_profile, stored) = baseline.unwrap_or_default();
    let (profile, mut known) = (profile.with_maps(&|path| stored.is_map(path)), stored.clone());
    known.follow_maps(&profile);
    let earlier_profile = earlier_profile.with_maps(&|path| known.is_map(path));
    let changes = match earlier.filter(|_| is_judged) {
        Some((earlier, earlier_catalog)) => {
            let before = Sampled { work, shaping: &earlier.rules.shaping, catalog: earlier_catalog };
            let changes =
                sample::changes(before, Sampled { work, shaping: &snapshot.rules.shaping, catalog }, &profile).await;
            // Damage in the published rows must not keep new data out for ever.
            unless_damaged(changes)?.flatten()
        }
        None => None,
    };
    let compared = published.unwrap_or(generation);
    let guard = FieldGuard {
        before: Reviewed {
            profile: &earlier_profile,
            rules: &compared.settings.rules,
            hidden_since: &compared.left_out.members,
        },
        after: Reviewed { profile: &profile, rules: &snapshot.rules, hidden_since: &[] },
        checks,
        known: &known,
        changes: changes.as_ref(),
        today: release.precedents().today,
        empty_rise: release.terms_of(candidate).limits.in_force().empty_rise,
    };
    let known_after = KnownMembers::after(&guard);
    let is_as_stored =
        known_after == stored && stored != KnownMembers::default() && compared.left_out.members.is_empty();
    let known_members = match compared.known_members.clone().filter(|_| is_as_stored) {
        Some(name) => name,
        None => work.save(candidate.epoch, "members", &known_after).await?,
    };
    let (reasons, empty_members) =
        if is_judged { (guard.reasons(), guard.empty_members()) } else { Default::default() };
    Ok(FieldFindings { reasons, empty_members, known_members: Some(known_members) })
}

/// The published profile, and the members that have been public. After damage no member is known, so none gets through.
async fn baseline(
    work: &WorkArea,
    published: Option<&Generation>,
    snapshot: Option<&Snapshot>,
) -> Result<Option<(Profile, KnownMembers)>> {
    let Some((published, known)) = published.and_then(|it| Some((it, it.known_members.as_ref()?))) else {
        return Ok(None);
    };
    let Some(profile) = snapshot.and_then(|it| it.profile.as_ref()) else { return Ok(Some(Default::default())) };
    let loaded = unless_damaged(futures::try_join!(work.load::<Profile>(profile), work.load::<KnownMembers>(known)))?;
    // A job that has had no rows yet has nothing to be surprised by.
    let has_had_rows =
        loaded.as_ref().is_none_or(|(it, known)| it.row.objects > 0 || *known != KnownMembers::default());
    let (profile, mut known) = loaded.unwrap_or_default();
    known.forget_hidden(&published.left_out.members, &published.settings.rules.shaping.selection.fields);
    Ok(has_had_rows.then_some((profile, known)))
}
