//! What comes before the first run: choosing settings from the data, and trying the storage.

pub mod doctor;
mod finding;
pub mod proposal;
pub mod sample;
mod trial;
