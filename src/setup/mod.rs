//! What comes before the first run: choosing settings from the data, and trying the storage.
//!
//! `guess` has all of `init`'s guessing. It reads the `table`, takes a `sample` for a `proposal` of names, and has a `scan`
//! look at each `column` and for `odd_rows`. It writes down what it finds in `choices`. `doctor` runs a `trial` on each store.

pub mod choices;
mod column;
pub mod doctor;
mod finding;
pub mod guess;
mod odd_rows;
mod proposal;
pub mod sample;
mod scan;
pub mod table;
mod trial;
