//! Turns the bytes of a part into rows, each one line of JSON.
//!
//! `format` tells the format from the part's name, and `rows` opens the reader for it. Text goes through `decompress` and
//! `decode`, and then to `lines`, `documents` or `csv`. `parquet` fetches the ranges that it needs. A `workbook`
//! is a `table`, as CSV is.

pub mod codec;
pub mod corruption;
pub mod csv;
pub mod decode;
pub mod decompress;
pub mod documents;
pub mod format;
pub mod hadoop;
pub mod inner_array;
pub mod isolation;
pub mod lines;
#[cfg(feature = "parquet")]
pub mod parquet;
pub mod reading;
pub mod rows;
pub mod splitter;
pub mod table;
pub mod temporary_file;
pub mod workbook;
