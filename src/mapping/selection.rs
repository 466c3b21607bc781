//! What may be public: `Where`, `Fields` and `Exclude`.

use serde::{Deserialize, Serialize};

use super::fields::Field;
use super::requirement::Requirement;
use crate::json::{is_within, overlap};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    pub requirements: Vec<Requirement>,
    /// If there are no fields, all members are public.
    pub fields: Vec<Field>,
    pub exclude: Vec<String>,
}

/// The paths in a row that `path` in its body stands for, if the body has these `fields`.
pub fn sources_of(path: &str, fields: &[Field]) -> Vec<String> {
    let source = |field: &Field| {
        let rest = path.split('.').skip(field.name.split('.').count());
        Vec::from_iter([&*field.source].into_iter().chain(rest)).join(".")
    };
    match fields {
        [] => vec![path.to_owned()],
        _ => fields.iter().filter(|field| overlap(path, &field.name)).map(source).collect(),
    }
}

impl Selection {
    /// Whether all of a member's value is public, as far as the job's own settings go.
    pub fn shows_whole(&self, member: &str) -> bool {
        let is_chosen = self.fields.is_empty() || self.fields.iter().any(|it| is_within(member, &it.source));
        is_chosen && !self.exclude.iter().any(|it| overlap(member, it))
    }

    /// The path in a public row of a member of the source.
    pub fn public_path(&self, member: &str) -> String {
        let field = self.fields.iter().find(|it| is_within(member, &it.source));
        field.map_or(member.to_owned(), |it| it.name.clone() + &below(member, &it.source))
    }
}

/// The rest of `path` below `outer`, with its dot.
pub fn below(path: &str, outer: &str) -> String {
    path.split('.').skip(outer.split('.').count()).map(|segment| format!(".{segment}")).collect()
}
