//! The settings that say how text in the source is meant.

use encoding_rs::Encoding;

use super::{Error, Result, Values};
use crate::mapping::Types;
use crate::source::Dialect;

pub fn types(values: &Values) -> Result<Types> {
    let decimal_comma = values.choice("DecimalMark", &[(".", false), (",", true)])?.unwrap_or(false);
    Ok(Types { members: values.json("Types")?.unwrap_or_default(), decimal_comma })
}

pub fn dialect(values: &Values) -> Result<Dialect> {
    let has_quotes = values.choice("Quote", &[("\"", true), ("none", false)])?.unwrap_or(true);
    let separator = |text: &str| match text.as_bytes() {
        _ if text.eq_ignore_ascii_case("tab") || text == r"\t" => Ok(b'\t'),
        [byte] if !b"\"\r\n".contains(byte) => Ok(*byte),
        _ => Err(Error::new("Separator", format!("{text:?} is not `tab` or one ASCII character other than a quote"))),
    };
    let encoding = |label: &str| match Encoding::for_label_no_replacement(label.as_bytes()) {
        Some(encoding) => Ok(encoding.name().to_owned()),
        None => Err(Error::new("Encoding", format!("{label:?} is no encoding, such as windows-1252 or utf-16le"))),
    };
    Ok(Dialect {
        separator: values.untrimmed("Separator").map(separator).transpose()?,
        has_quotes,
        encoding: values.get("Encoding")?.map(encoding).transpose()?,
    })
}
