//! Writes reports to the destination.

pub mod batch;
pub mod compare;
mod destination;
pub mod documents;
pub mod late_writes;
pub mod ledger;
mod listing;
pub mod plan;
pub mod prune;
mod scope;
mod state;
mod writer;

pub use self::compare::Comparer;
pub use self::compare::FileState;
pub use self::compare::ListingPurpose;
pub use self::destination::Destination;
pub use self::listing::Canary;
pub use self::listing::Compared;
pub use self::prune::NotDeleted;
pub use self::scope::Scope;
pub use self::state::Ledger;
pub use self::state::StoredList;
pub use self::state::Writer;
pub use self::writer::NamedRow;
pub use self::writer::ReportWriter;
