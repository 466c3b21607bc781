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
pub use self::members::{
    ByName, Found, ID_AS_KEY, Member, NotText, ORIGINAL_KEY, Opaque, deeper, find, is_spelled_as, items_of, keys_of,
    member, member_names, members_of, members_up_to_error, members_within, object_of, text_of, write_name,
};
pub use self::paths::{Paths, is_within, overlap};
pub use self::scanner::Scanner;
