//! Has `FieldGuard` compare the candidate's profile with that of the published generation.

use super::error::Result;
use crate::mapping::Profile;
use crate::release::{Candidate, FieldFindings, Generation, GenerationSettings, KnownMembers, Release, Reviewed};
use crate::snapshot::Snapshot;
use crate::work::{WorkArea, unless_damaged};

pub async fn field_findings(
    work: &WorkArea,
    release: &Release,
    candidate: &Candidate,
    snapshot: &Snapshot,
    published_snapshot: Option<&Snapshot>,
) -> Result<FieldFindings> {
    let (generation, published) = (&release[candidate.generation], release.published_generation());
    let Some(profile) = snapshot.profile.as_ref().filter(|_| !candidate.was_live) else {
        return Ok(FieldFindings { reasons: Vec::new(), known_members: generation.known_members.clone() });
    };
    let profile = async { Ok(work.load::<Profile>(profile).await?) };
    let (profile, earlier) = futures::try_join!(profile, baseline(work, published, published_snapshot))?;
    let after = Reviewed {
        profile: &profile,
        rules: &snapshot.rules,
        checks: &generation.settings.holding.checks,
        hidden_since: &[],
    };
    let known = earlier.as_ref().map(|(_, known)| known.clone()).unwrap_or_default().with(after);

    let mut findings = FieldFindings::default();
    if let Some((published, (profile, earlier_known))) = published.zip(earlier) {
        if after.checks.field_guard && !generation.has_the_reports_of(published) {
            let GenerationSettings { rules, holding, .. } = &published.settings;
            let before = Reviewed {
                profile: &profile,
                rules,
                checks: &holding.checks,
                hidden_since: &published.left_out.members,
            };
            findings.reasons =
                earlier_known.reasons(before, after, release.terms_of(candidate).limits.in_force().empty_rise);
        }
        findings.known_members =
            published.known_members.clone().filter(|_| known == earlier_known && published.left_out.members.is_empty());
    }
    if findings.known_members.is_none() {
        findings.known_members = Some(work.save(candidate.epoch, "members", &known).await?);
    }
    Ok(findings)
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
