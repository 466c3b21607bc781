//! Turns one row into its names and bodies. Nothing here makes a request.
//!
//! [`Mapper`] takes a row through `types`, `requirement` (`Where`) and `fields`, and has `naming` fill in each endpoint's
//! `template`, with its `filter`s. A body may get `links` and a `wrap`. Items are gathered into `lists`, which may count
//! them in `groups`, and are cut into `pages`.
//!
//! On the way it adds the row to the `profile`, from which `open_api` makes the schemas. `changes`
//! compares two versions of some bodies.
//!
//! What is hidden later is taken out of stored bodies: members by a `redactor`, and rows by the keys that are `withdrawn`.

mod changes;
mod dates;
mod endpoint;
mod fields;
mod filter;
mod groups;
mod links;
mod lists;
mod lowercase;
mod mapper;
mod member_usage;
mod naming;
pub mod open_api;
mod pages;
mod profile;
mod redactor;
mod requirement;
mod rules;
mod selection;
mod sort_key;
mod template;
mod types;
mod visibility;
mod withdrawn;
mod wrap;

pub use self::changes::{Changes, MemberChanges, SMALL_TABLE, VersionPair};
pub use self::endpoint::{Endpoint, List, SortMember};
pub use self::fields::Field;
pub use self::filter::Filter;
pub use self::groups::{COUNT, GroupKey, Grouping};
pub use self::links::Link;
pub use self::lists::{Item, Lists};
pub use self::mapper::{Mapped, Mapper};
pub use self::member_usage::{MemberUsage, Setting};
pub use self::naming::{Namer, RowError, check_name, read_row};
pub use self::pages::{Pager, Stretch};
pub use self::profile::{
    ANY_KEY, MOST_PROFILED_MEMBERS, Occurrences, Profile, Profiled, Profiling, Shape, Signs, Variety, is_in_a_map,
};
pub use self::redactor::Redactor;
pub use self::requirement::{Matcher, Requirement, required_beyond, stricter_than};
pub use self::rules::{KeyCase, Reading, Rules, Shaping};
pub use self::selection::{Selection, sources_of};
pub use self::template::{NameTemplate, PAGE_MARK, Placeholder, shown_name};
pub use self::types::{Type, Types};
pub use self::visibility::Visibility;
pub use self::withdrawn::{NONE_WITHDRAWN, RowFinder, Untraceable, Withdrawn};
pub use self::wrap::{Wrap, WrapError};
