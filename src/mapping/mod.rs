//! Turns one row into its names and bodies. Nothing here makes a request.
//!
//! [`Mapper`] takes a row through `types`, `requirement` (`Where`) and `fields`, and has `naming` fill in each endpoint's
//! `template`. On the way it adds the row to the `profile`, from which `open_api` makes the schemas.

mod endpoint;
mod fields;
mod lists;
mod lowercase;
mod mapper;
mod member_usage;
mod naming;
pub mod open_api;
mod profile;
mod requirement;
mod rules;
mod selection;
mod sort_key;
mod template;
mod types;
mod visibility;

pub use self::endpoint::Endpoint;
pub use self::endpoint::List;
pub use self::endpoint::SortMember;
pub use self::fields::Field;
pub use self::lists::Item;
pub use self::lists::Lists;
pub use self::mapper::Mapped;
pub use self::mapper::Mapper;
pub use self::member_usage::MemberUsage;
pub use self::member_usage::Setting;
pub use self::naming::Namer;
pub use self::naming::RowError;
pub use self::naming::check_name;
pub use self::naming::read_row;
pub use self::profile::MOST_PROFILED_MEMBERS;
pub use self::profile::Profile;
pub use self::profile::Profiled;
pub use self::requirement::Requirement;
pub use self::rules::Duplicates;
pub use self::rules::KeyCase;
pub use self::rules::Rules;
pub use self::selection::Selection;
pub use self::selection::sources_of;
pub use self::template::NameTemplate;
pub use self::template::PAGE_MARK;
pub use self::types::Type;
pub use self::types::Types;
