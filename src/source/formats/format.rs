//! A part's name decides how it is read. Only a file with no ending is known by its first bytes.

use super::codec::Codec;

const JSON_ENDINGS: [&str; 3] = ["json", "jsonl", "ndjson"];
const CSV_ENDINGS: [&str; 2] = ["csv", "tsv"];
const PARQUET_ENDINGS: [&str; 4] = ["parquet", "parq", "pq", "pqt"];
/// How Spark and Hadoop name their output, whatever its format.
const PART_PREFIX: &str = "part-";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    /// JSON Lines or JSON documents.
    Json(Option<Codec>),
    Csv(Option<Codec>),
    Tsv(Option<Codec>),
    Parquet,
    Workbook,
}

impl Format {
    /// `None` for a file that is no part by its name.
    pub fn of(path: &str) -> Option<Self> {
        let name = file_name(path);
        let mut endings = name.split('.').skip(1).collect::<Vec<_>>();
        let codec = endings.last().and_then(|ending| Codec::of_ending(ending));
        let names_a_codec = codec.is_some() || matches!(endings.last(), Some(&("br" | "brotli")));
        endings.truncate(endings.len() - usize::from(names_a_codec));
        match endings.last() {
            // pandas names the codec of the pages within.
            Some(ending) if PARQUET_ENDINGS.contains(ending) => cfg!(feature = "parquet").then_some(Self::Parquet),
            _ if names_a_codec && codec.is_none() => None,
            Some(&"xlsx") => codec.is_none().then_some(Self::Workbook),
            Some(&"geojson") => Some(Self::Json(codec)),
            Some(&"csv") => Some(Self::Csv(codec)),
            Some(&"tsv") => Some(Self::Tsv(codec)),
            None | Some(&"txt") => name.starts_with(PART_PREFIX).then_some(Self::Json(codec)),
            Some(ending) => JSON_ENDINGS.contains(ending).then_some(Self::Json(codec)),
        }
    }

    /// A `.txt` file that a person has named is CSV, as a spreadsheet saves it.
    pub fn of_named(path: &str) -> Option<Self> {
        Self::of(path).or_else(|| Self::of(&file_name(path).replace(".txt", ".csv")))
    }

    /// The format of a file with no ending, as Athena and Hive write them.
    pub fn of_head(head: &[u8]) -> Option<Self> {
        let text = encoding_rs::UTF_8.decode(head).0;
        match head {
            [b'P', b'A', b'R', b'1' | b'E', ..] => Some(Self::Parquet),
            _ => text.trim_start().starts_with('{').then_some(Self::Json(None)),
        }
    }

    /// What the whole file is compressed with.
    pub fn codec(self) -> Option<Codec> {
        match self {
            Self::Json(codec) | Self::Csv(codec) | Self::Tsv(codec) => codec,
            Self::Parquet | Self::Workbook => None,
        }
    }

    pub fn is_csv(self) -> bool {
        matches!(self, Self::Csv(_) | Self::Tsv(_))
    }
}

fn file_name(path: &str) -> String {
    path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase()
}

pub fn has_no_ending(path: &str) -> bool {
    !file_name(path).contains('.')
}

/// Whether a file is surely data, so that leaving it out would lose rows.
pub fn is_named_like_a_part(path: &str) -> bool {
    let (name, endings) = (file_name(path), [&JSON_ENDINGS[..], &CSV_ENDINGS, &PARQUET_ENDINGS].concat());
    name.starts_with(PART_PREFIX) || name.split('.').skip(1).any(|ending| endings.contains(&ending))
}

/// Workbooks and maps often lie beside the data, so such a file is a part only where there is no other.
pub fn is_a_part_if_alone(path: &str) -> bool {
    // Excel keeps a lock in such a file while the workbook is open.
    Format::of(path).is_some() && !is_named_like_a_part(path) && !file_name(path).starts_with("~$")
}

pub fn is_named_as_by_spark(path: &str) -> bool {
    file_name(path).starts_with(PART_PREFIX)
}

/// Whether the last segment of a source's path could be one file. Spark also gives folders such names.
pub fn may_name_a_file(segment: &str) -> bool {
    is_named_like_a_part(segment)
        || [".txt", ".xlsx", ".geojson", ".orc", ".avro", ".gz"].iter().any(|it| file_name(segment).ends_with(it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_decides() {
        let json = |codec| Some(Format::Json(codec));
        for (name, format, is_data) in [
            ("a.JSON", json(None), true),
            ("day=1/b.v2.jsonl.GZ", json(Some(Codec::Gzip)), true),
            ("c.ndjson.zst", json(Some(Codec::Zstd)), true),
            ("part-00000", json(None), true),
            ("part-00000.snappy", json(Some(Codec::Snappy)), true),
            ("part-0-c000.txt.bz2", json(Some(Codec::Bzip2)), true),
            ("part-0.gz.parquet", cfg!(feature = "parquet").then_some(Format::Parquet), true),
            ("t.Parquet.gzip", cfg!(feature = "parquet").then_some(Format::Parquet), true),
            ("t.pq", cfg!(feature = "parquet").then_some(Format::Parquet), true),
            ("t.CSV", Some(Format::Csv(None)), true),
            ("t.tsv.zst", Some(Format::Tsv(Some(Codec::Zstd))), true),
            ("t.csv.br", None, true),
            ("part-0.snappy.orc", None, true),
            ("a.json.xz", None, true),
            ("a.json._COPYING_", None, true),
            ("notes.txt", None, false),
            ("d.gz", None, false),
            ("json", None, false),
        ] {
            assert_eq!((Format::of(name), is_named_like_a_part(name)), (format, is_data), "{name}");
        }
    }
}
