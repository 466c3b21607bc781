//! The rows of a part, each as one line of JSON, whatever the part's format.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use futures::{StreamExt, TryStreamExt};
use serde_json::Value;

use super::codec::Codec;
use super::corruption::Corruption;
use super::csv::CsvRows;
use super::decode::{self, Chunks, HEAD_BYTES};
use super::documents::{DocumentSplitter, starts_documents};
use super::format::{Format, has_no_ending, is_named_as_by_spark};
use super::inner_array;
use super::lines::Lines;
#[cfg(feature = "parquet")]
pub use super::parquet::Footers;
#[cfg(feature = "parquet")]
use super::parquet::ParquetRows;
use super::reading::{Body, ReadOptions, Record};
use super::table::TableHead;
use super::workbook::WorkbookRows;
use crate::source::part::Part;
use crate::source::{Result, partition};

/// Whether a part that starts so is its rows as they stand, so that any range of it can be read alone.
fn is_plain_json_lines(head: &[u8]) -> bool {
    Encoding::for_bom(head).is_none_or(|(encoding, _)| encoding == UTF_8) && !starts_documents(head)
}

/// A name with no ending, or with `.txt`, leaves the format to the first bytes.
fn format_of(part: &Part, head: &[u8]) -> Format {
    let is_open = has_no_ending(&part.name) || (Format::of(&part.name).is_none() && part.format().is_csv());
    let by_content = Format::of_head(head).or(head.starts_with(b"[{").then_some(Format::Json(None)));
    by_content.filter(|_| is_open).unwrap_or(part.format())
}

fn decompressed(body: &Body, format: Format) -> Chunks {
    let stored = body.stream(0..body.size());
    match format.codec() {
        Some(codec) => codec.decompress(stored),
        None => stored.err_into().boxed(),
    }
}

/// The paths of the arrays of objects in a part that is one JSON object. Spark writes no such part.
pub async fn arrays_in_lone_document(part: &Part, body: Body) -> Result<Vec<String>> {
    let format = format_of(part, &body.bytes(0..HEAD_BYTES as u64).await?);
    if !matches!(format, Format::Json(_)) || is_named_as_by_spark(&part.name) {
        return Ok(Vec::new());
    }
    inner_array::arrays_in_lone_document(decode::text(decompressed(&body, format), UTF_8).await?.1).await
}

/// What a part's first bytes look like, if that is not its format. It only names the fault, and decides nothing.
fn mismatch(head: &[u8], format: Format) -> Option<&'static str> {
    let looks_like = match head {
        [b'{' | b'[' | b' ' | b'\n' | b'\r', ..] | [0xEF, 0xBB, 0xBF, ..] => "plain text",
        [b'P', b'A', b'R', b'1' | b'E', ..] if !format.is_csv() => "Parquet",
        // A header may start as an archive does, but has no such bytes.
        _ if format.is_csv() && format.codec().is_none() && head.iter().all(|byte| *byte >= b'\t') => "plain text",
        [b'P', b'A', b'R', b'1', ..] => "Parquet",
        _ => match infer::get(head).filter(|kind| kind.matcher_type() == infer::MatcherType::Archive)?.extension() {
            "gz" => Codec::Gzip.name(),
            "zst" => Codec::Zstd.name(),
            "bz2" => Codec::Bzip2.name(),
            other => other,
        },
    };
    let stated = match format {
        Format::Json(codec) | Format::Csv(codec) | Format::Tsv(codec) => codec.map_or("plain text", Codec::name),
        Format::Parquet => "Parquet",
        Format::Workbook => "zip",
    };
    (looks_like != stated).then_some(looks_like)
}

#[cfg(not(feature = "parquet"))]
#[derive(Clone, Default)]
pub struct Footers(());

#[cfg(not(feature = "parquet"))]
impl Footers {
    fn refusal(&self) -> Corruption {
        Corruption::Parquet("this build lacks that feature".into())
    }
}

/// A compressed part is given up once it has expanded by so much since its last good row.
const MOST_BARREN_BYTES: u64 = 1 << 30;

pub struct Rows {
    reader: Reader,
    /// What it has expanded to since then.
    barren_bytes: Arc<AtomicU64>,
    partition: Vec<(String, Value)>,
}

enum Reader {
    Nothing,
    RangeOfLines(Lines),
    PlainLines(Lines),
    CompressedLines(Lines),
    Documents {
        chunks: Chunks,
        splitter: DocumentSplitter,
        reading: ReadOptions,
    },
    Csv(Box<CsvRows>),
    Workbook(WorkbookRows),
    #[cfg(feature = "parquet")]
    Parquet(ParquetRows),
}

impl Rows {
    pub async fn open(part: &Part, body: Body, mut reading: ReadOptions, footers: &Footers) -> Result<Self> {
        let head = body.bytes(0..HEAD_BYTES as u64).await?;
        let format = format_of(part, &head);
        if let Some(looks_like) = mismatch(&head, format) {
            return Err(Corruption::Misnamed(looks_like.into()).into());
        }
        let barren_bytes = Arc::<AtomicU64>::default();
        let (counter, limit) = (Arc::clone(&barren_bytes), MOST_BARREN_BYTES.max(2 * reading.max_row_bytes as u64));
        let count = move |chunk: Bytes| match counter.fetch_add(chunk.len() as u64, Ordering::Relaxed) {
            before if before > limit && format.codec().is_some() => Err(Corruption::Barren.into()),
            _ => Ok(chunk),
        };
        let bytes = || decompressed(&body, format).map(move |chunk| chunk.and_then(&count)).boxed();
        reading.needed.retain(|member| !part.partition.iter().any(|(name, _)| name.eq_ignore_ascii_case(member)));
        let reader = match format {
            Format::Json(None)
                if let (Some(range), Body::Stored(blob)) = (&reading.bytes, &body)
                    && reading.rows.is_none()
                    && is_plain_json_lines(&head) =>
            {
                Reader::RangeOfLines(Lines::starting_in(blob, range.clone(), reading.max_row_bytes))
            }
            Format::Json(_) | Format::Csv(_) | Format::Tsv(_) | Format::Workbook
                if reading.bytes.as_ref().is_some_and(|it| it.start > 0) =>
            {
                Reader::Nothing
            }
            Format::Json(codec) => Reader::of_json(bytes(), codec, reading).await?,
            Format::Csv(_) | Format::Tsv(_) => {
                let separator = if matches!(format, Format::Tsv(_)) { b'\t' } else { b',' };
                Reader::Csv(CsvRows::open(bytes(), separator, is_named_as_by_spark(&part.name), &reading).await?.into())
            }
            Format::Workbook => Reader::Workbook(WorkbookRows::open(body, reading).await?),
            #[cfg(feature = "parquet")]
            Format::Parquet => Reader::Parquet(ParquetRows::open(body, reading, Default::default(), footers.clone())),
            #[cfg(not(feature = "parquet"))]
            Format::Parquet => return Err(footers.refusal().into()),
        };
        Ok(Self { reader, barren_bytes, partition: part.partition.clone() })
    }

    #[cfg(feature = "delta")]
    pub fn of_parquet(rows: ParquetRows) -> Self {
        Self { reader: Reader::Parquet(rows), barren_bytes: Arc::default(), partition: Vec::new() }
    }

    /// A caller that reads a whole part must say so whenever a row was of use.
    pub fn note_good_row(&self) {
        self.barren_bytes.store(0, Ordering::Relaxed);
    }

    /// Only CSV and workbooks have one.
    pub fn head(&self) -> Option<&TableHead> {
        match &self.reader {
            Reader::Csv(rows) => Some(&rows.head),
            Reader::Workbook(rows) => Some(&rows.head),
            _ => None,
        }
    }

    pub async fn next(&mut self) -> Result<Option<Record>> {
        let record = self.reader.next().await?;
        let with_values = |it: Record| Record {
            row: it.row.map(|row| partition::add_values(row, &self.partition)),
            offset: None,
            ..it
        };
        Ok(if self.partition.is_empty() { record } else { record.map(with_values) })
    }
}

impl Reader {
    async fn of_json(bytes: Chunks, codec: Option<Codec>, reading: ReadOptions) -> Result<Self> {
        let text = decode::text(bytes, UTF_8).await?.1;
        if let Some(path) = reading.rows.clone() {
            let (chunks, splitter) = (inner_array::select(text, path), DocumentSplitter::new(reading.max_row_bytes));
            return Ok(Self::Documents { chunks, splitter, reading });
        }
        let (head, rest) = decode::head(text).await?;
        let (is_documents, chunks, max_bytes) =
            (starts_documents(&head), decode::rejoin(head, rest), reading.max_row_bytes);
        Ok(match codec {
            _ if is_documents => Self::Documents { chunks, splitter: DocumentSplitter::new(max_bytes), reading },
            None => Self::PlainLines(Lines::new(chunks, max_bytes)),
            Some(_) => Self::CompressedLines(
                Lines::new(chunks, max_bytes).giving_up_at(reading.most_wasted_bytes(), Corruption::Expands(max_bytes)),
            ),
        })
    }

    async fn next(&mut self) -> Result<Option<Record>> {
        match self {
            Self::Nothing => Ok(None),
            Self::RangeOfLines(lines) => Ok(lines.next().await?.map(|line| Record {
                offset: Some(line.offset),
                lacks_line_end: lines.lacks_final_end(),
                ..line.text.into()
            })),
            Self::PlainLines(lines) => Ok(lines
                .next()
                .await?
                .map(|line| Record { lacks_line_end: lines.lacks_final_end(), ..line.text.into() })),
            Self::CompressedLines(lines) => {
                let lines_skipped = lines.skip_blank_lines();
                Ok(lines.next().await?.map(|line| Record { lines_skipped, ..line.text.into() }))
            }
            Self::Csv(rows) => rows.next().await,
            Self::Workbook(rows) => rows.next().await,
            Self::Documents { chunks, splitter, reading } => loop {
                if let Some(row) = splitter.next_row()? {
                    return Ok(Some(row.into()));
                }
                if splitter.open_length() > reading.most_wasted_bytes() {
                    return Err(Corruption::Expands(reading.max_row_bytes).into());
                }
                // Inflating may never have to wait, and the claim is renewed by the same task.
                tokio::task::yield_now().await;
                match chunks.try_next().await? {
                    Some(chunk) => splitter.feed(chunk),
                    None => return Ok(splitter.finish().map(|()| None)?),
                }
            },
            #[cfg(feature = "parquet")]
            Self::Parquet(rows) => Ok(rows.next().await?.map(Record::from)),
        }
    }
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;

    use super::*;
    use crate::source::Error;
    use crate::testing::gzipped;

    const TEXT: &str = "één\r\n\r\n📦\u{a0d}\rlast";

    async fn read(bytes: Vec<u8>, gzip: bool) -> Result<Vec<Bytes>> {
        read_named(if gzip { "a.json.gz" } else { "a.json" }, bytes).await
    }

    async fn read_named(name: &str, bytes: Vec<u8>) -> Result<Vec<Bytes>> {
        let (part, reading) = (
            Part { name: name.into(), ..Part::default() },
            ReadOptions { max_row_bytes: 100, ..ReadOptions::default() },
        );
        let (mut rows, mut all) =
            (Rows::open(&part, Body::Held(bytes.into()), reading, &Footers::default()).await?, Vec::new());
        while let Some(row) = rows.next().await? {
            all.push(row.row.unwrap());
        }
        Ok(all)
    }

    fn utf16(units: impl Iterator<Item = u16>, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        std::iter::once(0xFEFF).chain(units).flat_map(bytes).collect()
    }

    #[tokio::test]
    async fn every_encoding_gives_the_same_rows() {
        for bytes in [
            TEXT.into(),
            format!("\u{feff}{TEXT}\n").into_bytes(),
            utf16(TEXT.encode_utf16(), u16::to_le_bytes),
            utf16(TEXT.encode_utf16(), u16::to_be_bytes),
        ] {
            let members = [gzipped(&bytes[..1]), gzipped(&bytes[1..])].concat();
            for rows in [read(members, true).await, read(bytes, false).await] {
                assert_eq!(rows.unwrap(), ["één", "", "📦\u{a0d}", "last"]);
            }
        }
    }

    /// Two blocks, of which the first has two pieces.
    fn in_hadoop_frames(compress: fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
        let length = |bytes: &[u8]| (bytes.len() as u32).to_be_bytes().to_vec();
        let piece = |text: &[u8]| [length(&compress(text)), compress(text)].concat();
        [length(b"{}\n{"), piece(b"{}"), piece(b"\n{"), length(b"}"), piece(b"}")].concat()
    }

    #[tokio::test]
    async fn each_codec_is_read_whole_or_is_corrupt() {
        use async_compression::tokio::bufread::{BzEncoder, ZlibEncoder, ZstdEncoder};
        async fn all(mut encoder: impl tokio::io::AsyncRead + Unpin) -> Vec<u8> {
            let mut bytes = Vec::new();
            tokio::io::copy(&mut encoder, &mut bytes).await.unwrap();
            bytes
        }
        let text = &b"{}\n{}"[..];
        for (name, bytes) in [
            ("a.json.zst", all(ZstdEncoder::new(text)).await),
            ("a.json.bz2", all(BzEncoder::new(text)).await),
            ("a.json.deflate", all(ZlibEncoder::new(text)).await),
            ("a.json.snappy", in_hadoop_frames(|text| snap::raw::Encoder::new().compress_vec(text).unwrap())),
            ("a.json.lz4", in_hadoop_frames(lz4_flex::compress)),
        ] {
            assert_eq!(read_named(name, bytes.clone()).await.unwrap(), ["{}", "{}"], "{name}");
            let cut = read_named(name, bytes[..bytes.len() - 1].into()).await;
            assert!(matches!(cut, Err(Error::Corrupt(Corruption::Compression { .. }))), "{name}: {cut:?}");
        }
    }

    #[tokio::test]
    async fn a_name_that_lies_is_named() {
        for (name, bytes, looks_like) in [
            ("a.json", gzipped(b"{}"), "gzip"),
            ("a.json.zst", gzipped(b"{}"), "gzip"),
            ("a.json", b"PAR1".into(), "Parquet"),
            ("a.json.snappy", b"{}".into(), "plain text"),
        ] {
            let said = read_named(name, bytes).await.unwrap_err().to_string();
            assert!(said.contains(&format!("looks like {looks_like}")), "{name}: {said}");
        }
    }

    #[tokio::test]
    async fn an_endless_compressed_row_is_refused() {
        let megabyte = gzipped(&[b'x'; 1 << 20]);
        let result = read(megabyte.repeat(300), true).await;
        assert!(matches!(result, Err(Error::Corrupt(Corruption::Expands(100)))), "{result:?}");
    }

    #[tokio::test]
    async fn documents_are_told_from_lines_by_their_start() {
        for (text, rows) in [(" [{ }]", &["{}"][..]), ("{ \r\n}{\n}", &["{}", "{}"]), ("{ }\n[{ }]", &["{ }", "[{ }]"])]
        {
            assert_eq!(read(gzipped(text.as_bytes()), true).await.unwrap(), rows);
        }
    }

    #[tokio::test]
    async fn broken_utf16_spoils_its_own_row_only() {
        let mut bytes = utf16([0xD800, 0x0A, 0x61, 0x0A].into_iter(), u16::to_le_bytes);
        bytes.push(b'b');
        let valid: Vec<_> = read(bytes, false).await.unwrap().iter().map(|row| str::from_utf8(row).is_ok()).collect();
        assert_eq!(valid, [false, true, false]);
    }

    #[tokio::test]
    async fn gzip_that_is_cut_or_altered_anywhere_is_corrupt() {
        let whole = gzipped(TEXT.as_bytes());
        let mut wrong_checksum = whole.clone();
        wrong_checksum[whole.len() - 6] ^= 1;
        let cut = (0..whole.len()).map(|length| whole[..length].to_vec());
        for bytes in cut.chain([wrong_checksum, TEXT.into(), [&whole, &whole[..12]].concat()]) {
            let result = read(bytes.clone(), true).await;
            assert!(matches!(result, Err(Error::Corrupt(_))), "{bytes:?} gave {result:?}");
        }
    }
}
