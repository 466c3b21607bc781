//! The names of the settings, and what to say of any other.

use std::fmt;

use crate::text::{did_you_mean, nearest, typos_between};

/// Every name in the `Configuration` section.
pub(super) const NAMES: &[&str] = &[
    "StorageAccount",
    "SourceContainerName",
    "SourcePath",
    "DetailedReportDirectoryName",
    "WorkContainerName",
    "WorkPath",
    "DestinationContainerName",
    "DestinationPath",
    "Settle",
    "Source",
    "Work",
    "Destination",
    "ReportWriteDegreeOfParallelism",
    "MaxWritesPerSecond",
    "DependencyCursorUrls",
    "MaxLineBytes",
    "MaxRejectedPercent",
    "MaxPrunePercent",
    "MaxShrinkPercent",
    "MaxChangedPercent",
    "MaxEmptyRisePercent",
    "FieldGuard",
    "UnguardedFields",
    "Types",
    "DecimalMark",
    "Separator",
    "Quote",
    "Encoding",
    "Header",
    "Escape",
    "Nulls",
    "ShortRows",
    "Rows",
    "Sheet",
    "KeyField",
    "KeyCase",
    "NameTemplate",
    "Where",
    "Fields",
    "Exclude",
    "Endpoints",
    "Duplicates",
    "ContentEncoding",
    "Manifest",
    "OpenApi",
    "BaseUrl",
    "DestinationPublicAccess",
    "SkipUnchanged",
    "Prune",
    "Adopt",
    "CacheControl",
    "KeepGenerations",
    "NotifyUrl",
    "NotifyFormat",
    "JobName",
    "InstanceName",
];

/// Those whose value is kept as JSON text.
const STRUCTURED: &[&str] = &["Header", "Nulls", "UnguardedFields", "Types", "Where", "Fields", "Exclude", "Endpoints"];
/// To ignore one of these would publish what it hides.
pub(super) const PRIVACY: [&str; 4] = ["Where", "Fields", "Exclude", "Endpoints"];

/// What else a file's top level may have: sections, and what the Functions host or NuGet's jobs read.
const NOT_SETTINGS: &[&str] = &[
    "Configuration",
    "Values",
    "AzureWebJobsStorage",
    "IsEncrypted",
    "ManagedIdentityClientId",
    "Host",
    "ConnectionStrings",
    "Logging",
];

pub fn is_structured(name: &str) -> bool {
    STRUCTURED.iter().any(|known| known.eq_ignore_ascii_case(name))
}

/// Whether `name` is a setting, or a part of one.
pub(super) fn is_known(name: &str) -> bool {
    match name.split_once("__") {
        Some((list, _)) => list.eq_ignore_ascii_case("DependencyCursorUrls") || is_structured(list),
        None => NAMES.iter().any(|known| known.eq_ignore_ascii_case(name)),
    }
}

/// Whether a name at the top level of a file is meant for the `Configuration` section, be it spelled rightly or not.
pub(super) fn is_meant_as_setting(name: &str, is_ours_alone: bool) -> bool {
    // The other names are comments, keys of a section, and variables such as `AZURE_CLIENT_ID`.
    let has_words = name.starts_with(char::is_alphabetic)
        && name.contains(char::is_lowercase)
        && !name.contains("__")
        && !name.contains(':');
    let is_name = name.chars().all(char::is_alphanumeric)
        || (is_ours_alone && has_words && !name.to_lowercase().contains("managedidentity"));
    is_known(name) || (is_name && !NOT_SETTINGS.iter().any(|it| it.eq_ignore_ascii_case(name)))
}

/// A name that means nothing to us.
#[derive(Debug, PartialEq)]
pub struct UnknownName<'a>(pub &'a str);

/// The nearest known word in brackets and after a space, or nothing if none is near.
pub(super) fn suggestion<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    did_you_mean(nearest(word, known.into_iter().map(|it| (typos_between(it, word), it))))
}

impl UnknownName<'_> {
    /// Whether it looks like a setting that keeps something private.
    pub(super) fn is_unsafe_to_ignore(&self) -> bool {
        let mut segments = self.0.split("__");
        let name = segments.next().unwrap_or_default();
        let starts_as = |known: &str| name.to_lowercase().starts_with(&known.to_lowercase());
        let is_near = PRIVACY.iter().any(|known| typos_between(known, name) <= known.len() / 3 || starts_as(known));
        is_near || segments.any(|inner| PRIVACY.iter().any(|known| known.eq_ignore_ascii_case(inner)))
    }
}

impl fmt::Display for UnknownName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.to_ascii_lowercase().contains("managedidentity") {
            return write!(f, "{} is read only from the environment or a file's top level, with no prefix", self.0);
        }
        let name = self.0.split("__").next().unwrap_or_default();
        write!(f, "there is no setting called {}{}", self.0, suggestion(name, NAMES.iter().copied()))
    }
}
