//! The envelope of all that is stored under `_state/`: a format version and a checksum.
//!
//! The checksum covers the blob's name too, so a whole document in the wrong place is damage as well.

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// See `docs/formats.md` before raising this.
pub const FORMAT: u32 = 4;

#[derive(Deserialize)]
struct Envelope<'a> {
    format: u32,
    checksum: Option<&'a str>,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
}

fn checksum(name: &str, content: &[u8]) -> u64 {
    xxh3_64_with_seed(content, xxh3_64(name.as_bytes()))
}

/// It covers the format too, or one flipped bit would have a document read by the rules of another.
fn envelope_checksum(name: &str, format: u32, content: &[u8]) -> u64 {
    checksum(name, content).wrapping_add(format.into()).wrapping_sub(2)
}

pub fn to_json(content: &impl Serialize) -> String {
    serde_json::to_string(content).expect("stored types have text keys")
}

pub fn encode(name: &str, json: &str) -> String {
    let checksum = envelope_checksum(name, FORMAT, json.as_bytes());
    format!(r#"{{"format":{FORMAT},"checksum":"{checksum:016x}","content":{json}}}"#)
}

pub fn format_of(bytes: &[u8]) -> Option<u32> {
    serde_json::from_slice::<Envelope>(bytes).ok().map(|envelope| envelope.format)
}

/// `None` if it is damaged.
pub fn decode<T: DeserializeOwned>(name: &str, bytes: &[u8]) -> Option<T> {
    let Envelope { format, checksum, content } = serde_json::from_slice(bytes).ok()?;
    let json = content.map_or("null", RawValue::get);
    let is_intact = u64::from_str_radix(checksum?, 16) == Ok(envelope_checksum(name, format, json.as_bytes()));
    serde_json::from_str(json).ok().filter(|_| is_intact && format <= FORMAT)
}

/// Binary data, followed by its checksum.
pub fn seal(name: &str, content: &[u8]) -> Vec<u8> {
    [content, &checksum(name, content).to_be_bytes()].concat()
}

/// `None` if it is damaged.
pub fn unseal(name: &str, sealed: &Bytes) -> Option<Bytes> {
    let (content, stated) = sealed.split_last_chunk()?;
    (u64::from_be_bytes(*stated) == checksum(name, content)).then(|| sealed.slice_ref(content))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_of_any_byte_or_of_the_name_is_noticed() {
        let (document, sealed) = (encode("a", "[1,2]").into_bytes(), seal("a", b"data"));
        assert_eq!((decode("a", &document), unseal("a", &sealed.clone().into())), (Some([1, 2]), Some("data".into())));
        assert_eq!((decode::<[u8; 2]>("b", &document), unseal("b", &sealed.clone().into())), (None, None));

        let spoiled = |bytes: &[u8], at: usize| [&bytes[..at], &[bytes[at] ^ 1], &bytes[at + 1..]].concat();
        assert!((0..document.len()).all(|at| decode::<[u8; 2]>("a", &spoiled(&document, at)).is_none()));
        assert!((0..sealed.len()).all(|at| unseal("a", &spoiled(&sealed, at).into()).is_none()));
    }
}
