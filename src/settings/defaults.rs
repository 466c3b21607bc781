//! The defaults in which NuGet's set-up differs from any other. Nothing else asks which of the two is in use.

use crate::json::ORIGINAL_KEY;
use crate::mapping::NameTemplate;
use crate::snapshot::Duplicates;

pub struct Defaults {
    pub max_rejected_percent: f64,
    pub duplicates: Duplicates,
    pub prune: bool,
    pub skip_unchanged: bool,
    pub adopt: bool,
    pub max_shrink_percent: Option<f64>,
    pub max_prune_percent: f64,
    pub field_guard: bool,
    /// Whether the work area's top level has a copy of each part. It is no setting.
    pub copies: bool,
    /// Whether a number in a name keeps its spelling. It is no setting either.
    pub numbers_as_spelled: bool,
    /// Whether a name that is no setting is only a warning.
    pub ignores_unknown_names: bool,
}

impl Defaults {
    const STANDARD: Self = Self {
        max_rejected_percent: 0.0,
        duplicates: Duplicates::Fail,
        prune: true,
        skip_unchanged: true,
        adopt: false,
        max_shrink_percent: Some(50.0),
        max_prune_percent: 50.0,
        field_guard: true,
        copies: false,
        numbers_as_spelled: false,
        ignores_unknown_names: false,
    };

    /// What NuGet's job does.
    const NUGET: Self = Self {
        max_rejected_percent: 1.0,
        duplicates: Duplicates::Last,
        prune: false,
        skip_unchanged: false,
        adopt: true,
        max_shrink_percent: None,
        max_prune_percent: 10.0,
        field_guard: false,
        copies: true,
        numbers_as_spelled: true,
        ignores_unknown_names: true,
    };

    /// `chooses` is whether any of `Where`, `Fields`, `Exclude` and `Endpoints` is given.
    pub fn of(template: &NameTemplate, key_field: &str, chooses: bool) -> Self {
        if template.is_original() && key_field == ORIGINAL_KEY && !chooses { Self::NUGET } else { Self::STANDARD }
    }
}
