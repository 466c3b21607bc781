//! Large blobs: read as a stream that survives cuts, and copied without being held.

use std::ops::Range;

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use tokio::sync::Mutex;

use super::retry::{LONG, with_retry, with_timeout};
use super::{Attempt, Blocks, Content, ETag, Error, Fault, Kind, PutOptions, Result, Storage};

/// With the service's 50,000 blocks a blob, this allows a streamed copy of 195 GiB.
const BLOCK_BYTES: u64 = 4 << 20;

/// One version of a large blob. This is the whole of a reader's power over it.
#[derive(Clone, Debug)]
pub struct Pinned {
    storage: Storage,
    name: String,
    etag: ETag,
    size: u64,
}

/// How far a streamed copy has come.
pub type Upload = parking_lot::Mutex<Option<Blocks>>;

type ByteStream = BoxStream<'static, Attempt<Bytes>>;

impl Pinned {
    pub fn size(&self) -> u64 {
        self.size
    }

    #[cfg(feature = "parquet")]
    pub fn etag(&self) -> &ETag {
        &self.etag
    }

    pub fn address(&self) -> String {
        self.storage.address(&self.name)
    }

    /// The bytes in `range`, as far as the blob has them. A cut read resumes where it stopped.
    pub fn stream(&self, range: Range<u64>) -> BoxStream<'static, Result<Bytes>> {
        let step = |(blob, rest, open): (Self, Range<u64>, Mutex<Option<ByteStream>>)| async move {
            if rest.is_empty() {
                return Ok(None);
            }
            let chunk = with_retry(|| with_timeout(LONG, blob.first_chunk(rest.clone(), &open))).await;
            let chunk = chunk.map_err(|fault| blob.storage.error("read", &blob.name, fault))?;
            let rest = rest.start + chunk.len() as u64..rest.end;
            Ok(Some((chunk, (blob, rest, open))))
        };
        stream::try_unfold((self.clone(), range.start..range.end.min(self.size), Mutex::new(None)), step).boxed()
    }

    /// The MD5 of all its bytes.
    #[cfg(feature = "cli")]
    pub async fn md5(&self) -> Result<[u8; 16]> {
        use md5::{Digest, Md5};
        let hash = self
            .stream(0..self.size)
            .try_fold(Md5::new(), |hash, chunk| std::future::ready(Ok(hash.chain_update(chunk))));
        Ok(hash.await?.finalize().into())
    }

    /// The same in one piece.
    pub async fn bytes(&self, range: Range<u64>) -> Result<Bytes> {
        let mut bytes = Vec::with_capacity(range.end.min(self.size).saturating_sub(range.start) as usize);
        let mut chunks = self.stream(range);
        while let Some(chunk) = chunks.try_next().await? {
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes.into())
    }

    async fn first_chunk(&self, range: Range<u64>, open: &Mutex<Option<ByteStream>>) -> Attempt<Bytes> {
        // The download is put back only once it has delivered, so a failure or a timeout drops it.
        let mut open = open.lock().await;
        let mut body = match open.take() {
            Some(body) => body,
            None => self.storage.0.read(&self.name, Some(range), Some(&self.etag)).await?.body,
        };
        let chunk = body.try_next().await?;
        *open = chunk.is_some().then_some(body);
        chunk.ok_or_else(|| Fault::new(Kind::Unanswered, "the download ended early"))
    }
}

impl Storage {
    pub(crate) fn pin(&self, name: &str, etag: &ETag, size: u64) -> Pinned {
        Pinned { storage: self.clone(), name: name.to_owned(), etag: etag.clone(), size }
    }

    /// Copies `source` here: within the service if it can, else through this process.
    ///
    /// A copy within the service may still be [pending](super::CopyState) when this returns.
    /// `options.metadata` must not be empty, or the service would carry the source's over.
    /// `uploaded` is kept current, so that a caller who saves it can go on with a copy that was cut off.
    pub(crate) async fn copy_in(
        &self,
        name: &str,
        source: &Pinned,
        options: &PutOptions,
        uploaded: &Upload,
    ) -> Result<()> {
        let origin = source.storage.0.copying().and_then(|store| store.copy_source(&source.name, &source.etag));
        if let Some(content) = origin.map(Content::CopyOf) {
            match self.call(("copy to", name), LONG, || self.0.put(name, &content, options)).await {
                // Services refuse copies for many reasons that do not apply to reading and writing.
                Err(error) if !error.is_conflict() && !error.fault.is_transient() => {
                    tracing::debug!("streaming instead: {error}");
                }
                result => return result.map(drop),
            }
        }
        match self.upload(name, source, options, uploaded).await {
            // The store keeps the blocks of an unfinished upload only for a while.
            Err(error) if uploaded.lock().is_some() && matches!(error.kind(), Kind::NotFound | Kind::BlobRefused) => {
                *uploaded.lock() = None;
                self.upload(name, source, options, uploaded).await
            }
            result => result,
        }
    }

    /// Content for one `put`. All but a small one is uploaded in blocks as it comes, and is never held.
    pub(crate) async fn gather<E: From<Error>>(
        &self,
        name: &str,
        chunks: impl Stream<Item = Result<Vec<u8>, E>>,
        options: &PutOptions,
    ) -> Result<Content, E> {
        let (mut chunks, mut buffer, mut blocks) = (std::pin::pin!(chunks), Vec::new(), Blocks::none_yet());
        while let Some(chunk) = chunks.try_next().await? {
            if buffer.len() as u64 >= BLOCK_BYTES && !chunk.is_empty() {
                self.put_block(name, &mut blocks, std::mem::take(&mut buffer).into(), options).await?;
            }
            buffer.extend(chunk);
        }
        if blocks.count == 0 {
            return Ok(Content::Bytes(buffer.into()));
        }
        self.put_block(name, &mut blocks, buffer.into(), options).await?;
        Ok(Content::Blocks(blocks))
    }

    async fn put_block(&self, name: &str, blocks: &mut Blocks, data: Bytes, options: &PutOptions) -> Result<()> {
        self.call(("write", name), LONG, || self.0.put_block(name, blocks, data.clone(), options)).await?;
        blocks.count += 1;
        blocks.size += data.len() as u64;
        Ok(())
    }

    async fn copy_next_block(
        &self,
        name: &str,
        source: &Pinned,
        blocks: &mut Blocks,
        options: &PutOptions,
    ) -> Result<()> {
        let range = blocks.size..source.size.min(blocks.size + BLOCK_BYTES);
        if let Some((files, file)) = self.0.file_system().zip(source.storage.local_path(&source.name))
            && self.call(("write", name), LONG, || files.copy_block(blocks, &file, &source.etag, range.clone())).await?
        {
            (blocks.count, blocks.size) = (blocks.count + 1, range.end);
            return Ok(());
        }
        self.put_block(name, blocks, source.bytes(range).await?, options).await
    }

    async fn upload(&self, name: &str, source: &Pinned, options: &PutOptions, uploaded: &Upload) -> Result<()> {
        let content = if source.size <= BLOCK_BYTES {
            Content::Bytes(source.bytes(0..source.size).await?)
        } else {
            let mut blocks = uploaded.lock().clone().unwrap_or_else(Blocks::none_yet);
            while blocks.size < source.size {
                self.copy_next_block(name, source, &mut blocks, options).await?;
                *uploaded.lock() = Some(blocks.clone());
            }
            Content::Blocks(blocks)
        };
        // Whatever comes of the commit, these blocks are no start for another copy.
        *uploaded.lock() = None;
        self.call(("write", name), LONG, || self.0.put(name, &content, options)).await?;
        Ok(())
    }
}
