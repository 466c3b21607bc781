//! Rows to names and bodies, to an index, to writes. Nothing here knows of generations, claims or cursors.
//!
//! [`Mapper`] says what one row gives each [`Endpoint`]. [`Checker`] counts rows, and keeps an [`Entry`] for each body.
//! Once the [`Index`] of all entries has said which to leave out, [`Publisher`] streams the rest to the
//! [`Destination`].

mod check;
mod decimal;
mod destination;
mod endpoint;
mod entries;
mod fence;
mod fields;
mod index;
mod json_type;
mod limiter;
mod lists;
mod lowercase;
mod mapper;
mod md5_batch;
mod members;
mod name_hash;
mod naming;
pub mod open_api;
mod open_files;
mod paths;
mod profile;
mod publish;
mod refused;
mod requirement;
mod row_set;
mod rules;
mod scanner;
mod scope;
mod selection;
mod sighting;
mod sort_key;
mod template;
mod totals;
mod types;
mod visibility;

pub use check::{Checked, Checker, PartTally, Rejection, Tally};
pub use decimal::Decimal;
pub use destination::Destination;
pub use endpoint::{Endpoint, List, SortMember};
pub use entries::{Bundled, Bundler, Entries, Entry};
pub use fence::Fence;
pub use fields::Field;
pub use index::{Contents, Index, IndexBuilder};
pub use json_type::JsonTypes;
pub use lists::{Item, Lists};
pub use mapper::Mapper;
pub use members::{ORIGINAL_KEY, items_of, member_names, members_of};
pub use name_hash::{LetterCase, NameHash, hash_of};
pub use naming::{Namer, check_name, read_row};
pub use paths::{is_within, overlap};
pub use profile::{MOST_PROFILED_MEMBERS, Profile, Profiled};
pub use publish::{NamedRow, Publisher};
pub use refused::RefusedBlobs;
pub use requirement::Requirement;
pub use row_set::RowSet;
pub use rules::{Duplicates, KeyCase, Rules};
pub use scope::Scope;
pub use selection::{Selection, sources_of};
pub use sighting::{Setting, Sighting};
pub use template::{NameTemplate, PAGE_MARK};
pub use totals::{Counts, Totals};
pub use types::{Converter, Type, Types};
