//! The stored form of a cursor: `{"value": ...}`.

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::Error;

/// Far more than a cursor needs, and little enough to refuse a wrong file or URL at once.
pub const MAX_BYTES: usize = 64 << 10;

pub fn decode<T: DeserializeOwned>(bytes: &[u8], address: &str) -> Result<T, Error> {
    let invalid = |problem: String| Error::Invalid { address: address.to_owned(), problem };
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let members: BTreeMap<String, &RawValue> = serde_json::from_str(&text)
        .map_err(|_| invalid(r#"expected one JSON object, like {"value":"2024-01-02T03:04:05Z"}"#.into()))?;
    let value = members.get("value").ok_or_else(|| invalid(r#"it has no member "value""#.into()))?;
    serde_json::from_str(value.get()).map_err(|error| invalid(error.to_string()))
}

/// With a `nonce`, the bytes are unlike any that were written before, even if the value has come back.
pub fn encode<T: Serialize>(value: &T, nonce: Option<uuid::Uuid>) -> Result<Vec<u8>, Error> {
    #[derive(Serialize)]
    struct Document<'a, T> {
        value: &'a T,
        #[serde(skip_serializing_if = "Option::is_none")]
        nonce: Option<uuid::Uuid>,
    }
    serde_json::to_vec(&Document { value, nonce }).map_err(|error| Error::Other(error.into()))
}
