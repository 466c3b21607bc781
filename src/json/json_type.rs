//! The types of JSON, and sets of them.

use std::fmt;
use std::ops::BitOrAssign;

use serde::{Deserialize, Serialize};

const NAMES: [&str; 6] = ["array", "boolean", "null", "number", "object", "string"];

/// One bit for each of [`NAMES`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JsonTypes(u8);

impl JsonTypes {
    pub const ARRAY: Self = Self(1);
    pub const BOOLEAN: Self = Self(2);
    pub const NULL: Self = Self(4);
    pub const NUMBER: Self = Self(8);
    pub const OBJECT: Self = Self(16);
    pub const STRING: Self = Self(32);

    /// The type of the valid JSON that `json` starts with.
    pub fn of(json: impl AsRef<[u8]>) -> Self {
        match json.as_ref().first() {
            Some(b'[') => Self::ARRAY,
            Some(b't' | b'f') => Self::BOOLEAN,
            Some(b'n') | None => Self::NULL,
            Some(b'{') => Self::OBJECT,
            Some(b'"') => Self::STRING,
            Some(_) => Self::NUMBER,
        }
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn but_null(self) -> Self {
        self.without(Self::NULL)
    }

    pub fn names(self) -> Vec<&'static str> {
        (0..NAMES.len()).filter(|bit| self.0 >> bit & 1 == 1).map(|bit| NAMES[bit]).collect()
    }
}

impl BitOrAssign for JsonTypes {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl fmt::Display for JsonTypes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.names().join(" or "))
    }
}
