//! The settings that `init` is going to write, and what it has to say of them.

use std::fmt;

use serde_json::json;

use crate::settings::{self, Settings, Values};
use crate::storage::is_url;
use crate::text::may_hold_a_secret;

/// The settings so far, in the order in which they are written.
#[derive(Default)]
pub struct Choices {
    /// In the order in which they are written.
    settings: Vec<(String, String)>,
    environment: Vec<(String, String)>,
    /// Each is a sentence for the user.
    pub notes: Vec<String>,
}

impl Choices {
    pub fn new(environment: Vec<(String, String)>) -> Self {
        Self { settings: Vec::new(), environment, notes: Vec::new() }
    }

    /// Adds a setting that the user has not given, and says why.
    pub fn decide(&mut self, name: &str, value: &str, why: impl fmt::Display) {
        self.add(name, value);
        self.notes.push(format!("{why} ({name}={value})."));
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.settings.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// What is chosen already stays.
    pub fn add(&mut self, name: &str, value: &str) {
        if self.get(name).is_none() {
            // A separator may be a tab.
            let value = Some(value.trim()).filter(|it| !it.is_empty()).unwrap_or(value);
            self.settings.push((name.to_owned(), value.to_owned()));
        }
    }

    pub fn read(&self) -> settings::Result<Settings> {
        Settings::read(&Values::new(self.settings.clone(), self.environment.clone(), None)?)
    }

    /// `is_source_on_the_web` is whether the query of its URL also says which file is meant.
    pub fn drop_secrets(&mut self, is_source_on_the_web: bool) {
        let notes = &mut self.notes;
        self.settings.retain_mut(|(name, value)| {
            let is_location = ["Source", "Work", "Destination"].iter().any(|it| it.eq_ignore_ascii_case(name));
            if is_source_on_the_web && name == "Source" && value.contains('?') {
                notes.push(
                    "Source is not written, as its query may be a secret. Put it in Configuration__Source.".into(),
                );
                return false;
            } else if is_location {
                if let Some(query) = value.find(['?', '#']).filter(|_| is_url(value)) {
                    value.truncate(query);
                    notes
                        .push(format!("The SAS of {name} is not written. Put its whole URL in Configuration__{name}."));
                }
                return true;
            }
            // A setting that shapes the site is always written, or the run would publish more than was shown.
            let is_one_of = |names: &[&str]| names.iter().any(|it| name.to_lowercase().starts_with(&it.to_lowercase()));
            let looks_secret = may_hold_a_secret(value) || (value.contains("://") && value.contains(['?', '@']));
            let is_secret =
                is_one_of(&["NotifyUrl"]) || (is_one_of(&["StorageAccount", "DependencyCursorUrls"]) && looks_secret);
            if is_secret {
                notes.push(format!("{name} may hold a secret, and is not written. Put it in Configuration__{name}."));
            }
            !is_secret
        });
    }

    pub fn to_json(&self) -> String {
        let member = |(name, value): &(String, String)| {
            let is_json = settings::is_structured(name) && value.starts_with(['{', '[']);
            format!("  {}: {}", json!(name), if is_json { value.clone() } else { json!(value).to_string() })
        };
        let members = Vec::from_iter(self.settings.iter().map(member));
        format!("{{\n{}\n}}\n", members.join(",\n"))
    }
}
