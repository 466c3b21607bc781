//! Delta tables. `delta_kernel` replays the log and reads deletion vectors; the data files are read as any Parquet is.

mod columns;
mod store;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use delta_kernel::engine::arrow_data::ArrowEngineData;
use delta_kernel::scan::ScanMetadata;
use delta_kernel::scan::state::ScanFile;
use delta_kernel::{Engine, Snapshot};
use delta_kernel_default_engine::DefaultEngineBuilder;
use percent_encoding::percent_decode_str;
use tokio::sync::Mutex;
use url::Url;

use self::columns::Columns;
use self::store::{ROOT, ReadOnlyStore};
use super::formats::corruption::Corruption;
use super::formats::isolation;
use super::formats::parquet::Projection;
use super::part::hash;
use super::{Part, PartFolder, Result};
use crate::storage::{ETag, optional};

/// Remembers the version that was last opened, since each of its files needs it.
#[derive(Clone, Default)]
pub struct Tables(Arc<Mutex<Option<Arc<Table>>>>);

/// One version of a table.
struct Table {
    /// Its folder, its version and the ETag of that version's commit file.
    key: (String, u64, ETag),
    store: Arc<ReadOnlyStore>,
    engine: Box<dyn Engine>,
    columns: Arc<Columns>,
    /// The data files, by their paths within the table.
    files: BTreeMap<String, ScanFile>,
}

/// The inner error says what is wrong with the table. The outer is a failure to reach it.
type OrRefused<T> = Result<Result<T, String>>;

impl Tables {
    /// Each part with the hash of what the log says of it. A file that is gone has no ETag.
    pub async fn files(&self, folder: &PartFolder, version: u64, commit: &ETag) -> OrRefused<Vec<(Part, String)>> {
        let listing = super::discover::listing::list(&folder.storage, &folder.prefix, "", true);
        let (table, listing) = futures::try_join!(self.open(folder, version, commit), listing)?;
        let part = |table: &Table, name: &String, file: &ScanFile| {
            let partition_values = BTreeMap::from_iter(&file.partition_values);
            let stored = listing.find(name).filter(|it| it.size == file.size as u64);
            let etag = stored.map(|it| it.version.etag.clone()).unwrap_or_default();
            let context = hash([&*table.columns.digest, &format!("{partition_values:?} {:?}", file.dv_info)]);
            (Part { name: name.clone(), etag, size: file.size as u64, ..Part::default() }, context)
        };
        Ok(table.map(|table| table.files.iter().map(|(name, file)| part(&table, name, file)).collect()))
    }

    /// How the table's rows differ from those in the file.
    pub async fn projection(
        &self,
        folder: &PartFolder,
        version: u64,
        commit: &ETag,
        part: &Part,
    ) -> Result<Projection> {
        let table = self.open(folder, version, commit).await?.map_err(Corruption::Table)?;
        let file = table.files.get(&part.name).cloned().ok_or(Corruption::Missing)?;
        if part.etag == ETag::default() {
            let blob = optional(folder.storage.stat(&folder.name_of(part)).await)?.ok_or(Corruption::Missing)?;
            let cause = format!("the log gives it {} bytes, and it has {}", part.size, blob.size);
            return Err(Corruption::Table(cause).into());
        }

        let (columns, values) = (Arc::clone(&table.columns), file.partition_values.clone());
        let read_vector = {
            let table = Arc::clone(&table);
            move || file.dv_info.get_row_indexes(&*table.engine, &ROOT).map_err(|error| error.to_string())
        };
        let deleted_rows = blocking(&table.store, read_vector).await?.map_err(Corruption::Table)?;
        Ok(Projection {
            deleted_rows: deleted_rows.into_iter().flatten().collect(),
            reshape: Some(Box::new(move |stored| columns.reshape(&stored, &values))),
        })
    }

    async fn open(&self, folder: &PartFolder, version: u64, commit: &ETag) -> OrRefused<Arc<Table>> {
        let key = (folder.prefix.clone(), version, commit.clone());
        // Held throughout, so that tasks which start together replay the log once.
        let mut last = self.0.lock().await;
        if let Some(table) = last.clone().filter(|table| table.key == key) {
            return Ok(Ok(table));
        }
        let store = Arc::new(ReadOnlyStore::new(folder.clone()));
        let replay = {
            let store = Arc::clone(&store);
            move || Table::replay(key, store).map(Arc::new).map_err(|error| error.to_string())
        };
        let table = blocking(&store, replay).await?;
        *last = table.as_ref().ok().cloned();
        Ok(table)
    }
}

/// The kernel blocks, and cannot tell a failure of the store from a fault of the table's.
async fn blocking<T: Send + 'static>(
    store: &ReadOnlyStore,
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> OrRefused<T> {
    let done = tokio::task::spawn_blocking(|| isolation::catch(work).flatten()).await;
    match (done.unwrap_or_else(|error| Err(error.to_string())), store.take_failure()) {
        (Err(_), Some(failure)) => Err(failure.into()),

        (result, _) => Ok(result.map_err(|cause| in_our_words(&cause))),
    }
}

/// The cause goes inside a sentence of ours. The kernel has no kind of error for a catalog, and advises its own caller.
fn in_our_words(cause: &str) -> String {
    match cause.contains("catalog-managed") {
        true => "a catalog manages the table, so its log alone does not say which version is the newest; \
                 read it with its own engine, and write the rows to another folder as Parquet or Delta"
            .into(),
        false => cause.trim_end_matches('.').to_owned(),
    }
}

type KernelResult<T> = Result<T, Box<dyn std::error::Error>>;

impl Table {
    fn replay(key: (String, u64, ETag), store: Arc<ReadOnlyStore>) -> KernelResult<Self> {
        let engine = DefaultEngineBuilder::new(Arc::clone(&store) as _).build();
        let snapshot = Snapshot::builder_for(ROOT.as_str()).at_version(key.1).build(&engine)?;
        let columns = Arc::new(Columns::of(&snapshot)?);
        let mut files = BTreeMap::new();
        for batch in snapshot.scan_builder().build()?.scan_metadata(&engine)? {
            let batch = batch?;
            for file in batch.visit_scan_files(Vec::new(), |files, file| files.push(file))? {
                files.insert(path_within_table(&file.path)?, file);
            }
            expect_no_vector_elsewhere(batch)?;
        }
        Ok(Self { key, store, engine: Box::new(engine), columns, files })
    }
}

/// A shallow clone names files of another table, for which we were given neither the address nor the right.
fn path_within_table(path: &str) -> KernelResult<String> {
    let url = ROOT.join(path).ok().filter(|_| Url::parse(path).is_err());
    let within = url.as_ref().and_then(|url| url.as_str().strip_prefix(ROOT.as_str()));
    // A URL's query may hold a signature.
    let shown = path.split('?').next().unwrap_or_default();
    let within = within.ok_or_else(|| format!("it names {shown}, and nothing outside the source is read"))?;
    Ok(percent_decode_str(within).decode_utf8()?.into_owned())
}

fn expect_no_vector_elsewhere(batch: ScanMetadata) -> KernelResult<()> {
    const AT_AN_ABSOLUTE_PATH: &str = "p";
    let (files, is_selected) = batch.scan_files.into_parts();
    let files = ArrowEngineData::try_from_engine_data(files)?;
    let vectors = files.record_batch().column_by_name("deletionVector").and_then(|column| column.as_struct_opt());
    let kinds = vectors
        .and_then(|it| it.column_by_name("storageType")?.as_string_opt::<i32>())
        .ok_or("the scan lists no deletion vectors")?;
    let is_elsewhere =
        |(row, kind): (usize, Option<&str>)| kind == Some(AT_AN_ABSOLUTE_PATH) && is_selected.get(row) != Some(&false);
    if kinds.iter().enumerate().any(is_elsewhere) {
        return Err("it names a deletion vector by an absolute path, and nothing outside the source is read".into());
    }
    Ok(())
}
