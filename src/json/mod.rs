//! Looks into JSON text without building a tree, so that every value keeps its bytes.
//!
//! `scanner` walks valid JSON, `members` takes an object apart with it, and `paths` finds or removes nested members.
//! `written` tells the numbers and dates among text.

mod bare_numbers;
mod compact;
mod decimal;
mod json_type;
mod members;
mod paths;
mod scanner;
pub mod written;

pub use self::bare_numbers::bare_number_hint;
pub use self::compact::compact_json;
pub use self::decimal::Decimal;
pub use self::json_type::JsonTypes;
pub use self::members::Found;
pub use self::members::ID_AS_KEY;
pub use self::members::Member;
pub use self::members::NotText;
pub use self::members::ORIGINAL_KEY;
pub use self::members::Opaque;
pub use self::members::deeper;
pub use self::members::find;
pub use self::members::is_spelled_as;
pub use self::members::items_of;
pub use self::members::member;
pub use self::members::member_names;
pub use self::members::members_of;
pub use self::members::members_up_to_error;
pub use self::members::members_within;
pub use self::members::text_of;
pub use self::members::write_name;
pub use self::paths::Paths;
pub use self::paths::is_within;
pub use self::paths::overlap;
pub use self::scanner::Scanner;
