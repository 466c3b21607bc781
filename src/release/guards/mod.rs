//! The guards, which hold well-formed data for a person.

pub mod evidence;
pub mod field_guard;
pub mod hold_reason;
pub mod named_members;
