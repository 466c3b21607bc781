//! The members' figures in two generations.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use crate::inspect::snapshot_of;
use crate::mapping::{Profiled, Visibility};
use crate::release::Generation;
use crate::runtime::Result;
use crate::work::WorkArea;

#[derive(Serialize)]
pub struct MemberDiff {
    pub name: String,
    pub before: Option<Figures>,
    pub after: Option<Figures>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Figures {
    types: Vec<&'static str>,
    empty_percent: f64,
    #[serde(flatten)]
    spread: Option<Spread>,
}

#[derive(Clone, Copy, Serialize)]
struct Spread {
    min: f64,
    mean: f64,
    max: f64,
}

/// It is empty unless both have a profile, or `to` is the first generation.
pub async fn compare(
    work: &WorkArea,
    from: Option<&Generation>,
    to: &Generation,
    in_force: &[Visibility],
) -> Result<Vec<MemberDiff>> {
    let mut by_name = BTreeMap::<String, [Option<Figures>; 2]>::new();
    for (side, generation) in [from, Some(to)].into_iter().enumerate().filter_map(|(side, it)| Some((side, it?))) {
        let snapshot = snapshot_of(generation)?.load(work).await?;
        let Some(profile) = snapshot.load_profile(work).await? else { return Ok(Vec::new()) };
        let profile = profile.with_maps(&|_| false);
        let is_public =
            |path: &str| in_force.iter().all(|it| it.may_show(path, &snapshot.rules.shaping.selection.fields));
        for (path, member) in profile.members().into_iter().filter(|(path, it)| it.has_values() && is_public(path)) {
            by_name.entry(path).or_default()[side] = Some(Figures::of(member));
        }
    }
    let mut members =
        Vec::from_iter(by_name.into_iter().map(|(name, [before, after])| MemberDiff { name, before, after }));
    members.sort_by(|a, b| b.change().total_cmp(&a.change()));
    Ok(members)
}

impl MemberDiff {
    /// Members are ranked by this: new ones, then those that have gone, new types, and shifts in emptiness or in the mean.
    pub fn change(&self) -> f64 {
        let (before, after) = match (&self.before, &self.after) {
            (None, _) => return 5.0,
            (_, None) => return 4.0,
            (Some(before), Some(after)) => (before, after),
        };
        if !before.types_but_null().eq(after.types_but_null()) {
            return 3.0;
        }
        let shift =
            |(a, b): (Spread, Spread)| (a.mean - b.mean).abs() / a.mean.abs().max(b.mean.abs()).max(f64::MIN_POSITIVE);
        (before.empty_percent - after.empty_percent).abs() / 100.0
            + before.spread.zip(after.spread).map_or(0.0, shift).min(1.0)
    }

    /// The figures before and after, in words.
    pub fn cells(&self) -> [String; 2] {
        [&self.before, &self.after].map(|it| it.as_ref().map_or_else(|| "absent".into(), Figures::to_string))
    }
}

impl Figures {
    fn of(member: Profiled) -> Self {
        let spread = member.shape.numbers.least_mean_greatest().map(|[min, mean, max]| Spread { min, mean, max });
        Self { types: member.shape.types.names(), empty_percent: member.empty_percent(), spread }
    }

    fn types_but_null(&self) -> impl Iterator<Item = &str> {
        self.types.iter().copied().filter(|it| *it != "null")
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {:.1}% empty", Vec::from_iter(self.types_but_null()).join(" or "), self.empty_percent)?;
        let Some(Spread { min, mean, max }) = self.spread else { return Ok(()) };
        let short = |number: f64| match number.abs() {
            0.0 | 0.01..1e12 => ((number * 100.0).round() / 100.0).to_string(),
            _ => format!("{number:.2e}"),
        };
        write!(f, ", {} to {}, mean {}", short(min), short(max), short(mean))
    }
}
