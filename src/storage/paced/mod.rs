//! Paces the many writes of a job, and fences them.

pub mod fence;
pub mod limiter;
pub mod open_files;
