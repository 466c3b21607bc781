//! A set of row numbers, which is stored as a Roaring bitmap in base64.

use std::ops::{Deref, DerefMut, Range};

use base64::prelude::{BASE64_STANDARD, Engine};
use roaring::RoaringBitmap;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RowSet(pub RoaringBitmap);

impl RowSet {
    pub fn of(rows: Range<u32>) -> Self {
        let mut set = Self::default();
        set.insert_range(rows);
        set
    }
}

impl Deref for RowSet {
    type Target = RoaringBitmap;

    fn deref(&self) -> &RoaringBitmap {
        &self.0
    }
}

impl DerefMut for RowSet {
    fn deref_mut(&mut self) -> &mut RoaringBitmap {
        &mut self.0
    }
}

impl Serialize for RowSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut rows, mut bytes) = (self.0.clone(), Vec::new());
        rows.optimize();
        rows.serialize_into(&mut bytes).map_err(ser::Error::custom)?;
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }
}

impl<'de> Deserialize<'de> for RowSet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(de::Error::custom)?;
        RoaringBitmap::deserialize_from(&bytes[..]).map(Self).map_err(de::Error::custom)
    }
}
