//! Reads a file's footer, and chooses the Arrow types that its columns are decoded to.

use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, Fields, Schema, TimeUnit};
use parking_lot::Mutex;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::{ConvertedType, Type as PhysicalType};
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetStatisticsPolicy::SkipAll;
use parquet::file::reader::ChunkReader;
use parquet::schema::types::{SchemaDescPtr, SchemaDescriptor, Type as Node, TypePtr};

use super::file::ParquetFile;
use super::form::Column;
use super::meaning;
use super::notes::Notes;
use crate::source::formats::corruption::Corruption;

/// Remembers the footer that was read last. It may be large, and all tasks that share a file need it.
#[derive(Clone, Default)]
pub struct Footers(Arc<Mutex<Option<KeyedFooter>>>);

type KeyedFooter = (String, Arc<Footer>);

impl Footers {
    /// `key` tells this version of this file from any other.
    pub fn of(&self, file: &ParquetFile, key: Option<String>) -> Result<Arc<Footer>, Corruption> {
        let Some(key) = key else { return Footer::read(file).map(Arc::new) };
        let mut last = self.0.lock();
        last.take_if(|(known, _)| *known != key);
        let footer = match last.take() {
            Some((_, footer)) => footer,
            None => Footer::read(file)?.into(),
        };
        Ok(Arc::clone(&last.insert((key, footer)).1))
    }
}

pub struct Footer {
    pub metadata: ArrowReaderMetadata,
    /// The schema as the file has it.
    stored: SchemaDescPtr,
}

impl Footer {
    fn read(file: &ParquetFile) -> Result<Self, Corruption> {
        if file.get_bytes(file.size().saturating_sub(4), 4).is_ok_and(|magic| magic == "PARE") {
            return Err(Corruption::Encrypted);
        }
        Self::decode(file).map_err(Corruption::of_parquet)
    }

    fn decode(file: &ParquetFile) -> Result<Self, ParquetError> {
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let options = options
            .with_column_stats_policy(SkipAll)
            .with_encoding_stats_policy(SkipAll)
            .with_size_stats_policy(SkipAll);
        let mut plain = ArrowReaderMetadata::load(file, options.clone())?;
        let stored = plain.metadata().file_metadata().schema_descr_ptr();
        if stored.columns().iter().any(|column| column.converted_type() == ConvertedType::INTERVAL) {
            let schema = SchemaDescriptor::new(with_intervals_as_bytes(&stored.root_schema_ptr())?);
            plain = ArrowReaderMetadata::load(file, options.with_parquet_schema(schema.into()))?;
        }
        let mut leaves = stored.columns().iter().map(|column| column.physical_type());
        let fields: Fields = plain.schema().fields().iter().map(|field| adapt(field, &mut leaves)).collect();
        let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
        Ok(Self { metadata: ArrowReaderMetadata::try_new(Arc::clone(plain.metadata()), options)?, stored })
    }

    /// The columns have the types that the file's writer meant.
    pub fn columns(&self) -> Result<Vec<Column>, Corruption> {
        let notes = self.notes();
        let written = notes.written_columns().map_err(Corruption::Parquet)?;
        notes.with_index(self.columns_with(&written)).map_err(Corruption::Parquet)
    }

    /// By Parquet's types alone if `written` is empty.
    pub fn columns_with(&self, written: &Fields) -> Vec<Column> {
        meaning::columns(self.metadata.schema().fields(), self.stored.root_schema(), written, &self.notes())
    }

    fn notes(&self) -> Notes<'_> {
        Notes::of(self.metadata.metadata().file_metadata())
    }
}

/// The reader would drop either an interval's months or its days.
fn with_intervals_as_bytes(node: &TypePtr) -> Result<TypePtr, ParquetError> {
    let info = node.get_basic_info();
    if node.is_group() {
        let fields = node.get_fields().iter().map(with_intervals_as_bytes).collect::<Result<_, _>>()?;
        return Ok(Node::GroupType { basic_info: info.clone(), fields }.into());
    } else if info.converted_type() != ConvertedType::INTERVAL {
        return Ok(Arc::clone(node));
    }
    let bytes = Node::primitive_type_builder(node.name(), PhysicalType::FIXED_LEN_BYTE_ARRAY).with_length(12);
    Ok(bytes.with_repetition(info.repetition()).with_id(info.has_id().then(|| info.id())).build()?.into())
}

/// `leaves` are the physical types of the columns, in the order in which this walk meets them.
fn adapt(field: &FieldRef, leaves: &mut dyn Iterator<Item = PhysicalType>) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(|it| adapt(it, leaves)).collect()),
        DataType::List(item) => DataType::List(adapt(item, leaves)),
        DataType::Map(entry, sorted) => DataType::Map(adapt(entry, leaves), *sorted),
        leaf => match (leaf, leaves.next()) {
            // Nanoseconds cannot hold the year 9999.
            (_, Some(PhysicalType::INT96)) => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            // A view does not copy a long value for each row that repeats it.
            (DataType::Utf8, _) => DataType::Utf8View,
            (DataType::Binary, _) => DataType::BinaryView,
            (other, _) => other.clone(),
        },
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}
