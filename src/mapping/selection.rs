//! What may be public: `Where`, `Fields` and `Exclude`.

use serde::{Deserialize, Serialize};

use super::fields::Field;
use super::requirement::Requirement;
use crate::json::overlap;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    pub requirements: Vec<Requirement>,
    /// If there are no fields, all members are public.
    pub fields: Vec<Field>,
    pub exclude: Vec<String>,
}

impl Selection {
    /// The members by which it may leave out a row that `other` keeps.
    pub fn stricter_than<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a str> {
        let is_stricter = |own: &&Requirement| !other.requirements.iter().any(|it| it.implies(own));
        self.requirements.iter().filter(is_stricter).map(|it| it.member.as_str())
    }

    /// The members by which it leaves rows out, and `other` does not.
    pub fn required_beyond<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a str> {
        let members = self.requirements.iter().map(|it| it.member.as_str());
        members.filter(|member| other.requirements.iter().all(|it| !it.member.eq_ignore_ascii_case(member)))
    }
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
