//! The settings that say how text in the source is meant.

use encoding_rs::Encoding;

use super::{Error, Result, Values};
use crate::mapping::Types;
use crate::source::{Dialect, Escape};

pub fn types(values: &Values) -> Result<Types> {
    let is_comma = values.choice("DecimalMark", &[(".", false), (",", true)])?;
    let members = values.json("Types")?.unwrap_or_default();
    Ok(Types { members, decimal_comma: is_comma == Some(true), decimal_point: is_comma == Some(false) })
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
    let escapes = [(r"\", Escape::Backslash), ("none", Escape::None)];
    let nulls =
        Some(values.list("Nulls")?).filter(|it| !it.is_empty() || values.get("Nulls").is_ok_and(|it| it.is_some()));
    Ok(Dialect {
        header: values.items("Header")?,
        escape: values.choice("Escape", &escapes)?.unwrap_or(Escape::Unset),
        nulls: nulls.unwrap_or(Dialect::default().nulls),
        has_short_rows: values.switch("ShortRows")?,
        separator: values.untrimmed("Separator").map(separator).transpose()?,
        has_quotes,
        encoding: values.get("Encoding")?.map(encoding).transpose()?,
    })
}
