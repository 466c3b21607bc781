//! What NuGet's job leaves in a work area: its two flags and its copies of the parts. Each can carry on the other's work.

pub mod adoption;
pub mod copies;
pub mod top_level;
