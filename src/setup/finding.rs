//! One line of what `doctor` says.

use std::fmt;

use serde::Serialize;

use crate::text::printable;

#[derive(Debug, Serialize)]
pub struct Finding {
    pub name: String,
    pub state: Health,
    /// What was seen, and for a failure the remedy.
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Health {
    Ok,
    /// Worth knowing, but the job works.
    Warning,
    Failed,
}

impl Finding {
    pub fn new(name: impl ToString, state: Health, detail: impl ToString) -> Self {
        Self { name: name.to_string(), state, detail: detail.to_string() }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = format!("{:?}", self.state).to_lowercase();
        write!(f, "{state:8}{:38}{}", self.name, printable(&self.detail))
    }
}
