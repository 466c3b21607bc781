//! Turns the rows of one version of the table into a [`Snapshot`]: all of its reports, stored in the work area.
//!
//! 1. `layout` shares the parts out, and takes over the pieces of the previous snapshot that would come out the same.
//! 2. `convert` reads each other share into a `piece`, a `chunk` at a time. Its bodies and `entries` come from the `segment_builder`.
//! 3. `assemble` lists the pieces in a `catalog`, and has `shuffle` make the lists that the `list_plan` finds changed.
//!    It then looks for `collisions` in the `index`.
//!
//! [`Build`] records how far that has come, and `in_process` does it all in one call. `stored_rows` reads the reports back,
//! and `sample` compares some of them with those of another snapshot.
//! `reduce` makes a snapshot from another, less what has been hidden. Nothing here knows what is served.

mod assemble;
mod build;
pub mod catalog;
mod checks;
mod chunk;
mod collisions;
mod convert;
mod data_error;
mod document;
mod entries;
mod impact;
mod in_process;
mod index;
mod layout;
mod list_plan;
mod list_sizes;
mod list_units;
mod md5_batch;
mod name_hash;
mod piece;
mod reduce;
mod row_set;
pub mod sample;
mod segment_builder;
pub mod shuffle;
mod shuffle_plan;
mod sorted_runs;
mod stored_rows;
mod tally;
mod totals;
mod warning;

pub use self::assemble::Assembler;
pub use self::build::{Assembled, Build, BuildOutcome, BuildSettings};
pub use self::catalog::Catalog;
pub use self::checks::{Checks, Duplicates};
pub use self::convert::{Conversion, ConvertCheckpoint};
pub use self::data_error::DataError;
pub use self::document::{Snapshot, SnapshotId};
pub use self::entries::{Bundled, Detail, Entry};
pub use self::impact::{Files, Impact};
pub use self::index::Index;
pub use self::layout::{Layout, Sizes};
pub use self::name_hash::{LetterCase, NameHash, hash_of};
pub use self::piece::{Bundle, Piece, Segment};
pub use self::reduce::{Reduced, Reducer, Reduction};
pub use self::row_set::RowSet;
pub use self::segment_builder::{BuiltSegment, SegmentBuilder};
pub use self::stored_rows::{NamedRow, Reports, StoredRows};
pub use self::tally::{PartTally, Rejection};
pub use self::totals::{Counts, EndpointSize, Totals};
pub use self::warning::DataWarning;

#[cfg(test)]
pub use self::entries::Entries;
