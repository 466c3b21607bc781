//! A compressed part's bytes as a stream of plain ones.

use std::io;

use async_compression::tokio::bufread::{BzDecoder, GzipDecoder, ZlibDecoder, ZstdDecoder};
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use tokio::io::AsyncRead;
use tokio_util::io::{ReaderStream, StreamReader};

use super::codec::Codec;
use super::corruption::Corruption;
use super::decode::Chunks;
use super::hadoop;
use crate::source::Error;
use crate::storage;

const CHUNK_BYTES: usize = 128 << 10;

impl Codec {
    pub fn decompress(self, stored: BoxStream<'static, storage::Result<Bytes>>) -> Chunks {
        let input = StreamReader::new(stored.map_err(io::Error::other));
        // Files joined with `cat` are several members. The decoders share no trait for saying so.
        macro_rules! all_members {
            ($decoder:ident) => {{
                let mut decoder = $decoder::new(input);
                decoder.multiple_members(true);
                chunks_of(decoder)
            }};
        }
        let chunks = match self {
            Self::Gzip => all_members!(GzipDecoder),
            Self::Zstd => all_members!(ZstdDecoder),
            Self::Bzip2 => all_members!(BzDecoder),
            Self::Deflate => all_members!(ZlibDecoder),
            Self::Snappy => hadoop::blocks(input, |block, out| {
                snap::raw::Decoder::new().decompress(block, out).map_err(io::Error::other)
            }),
            Self::Lz4 => {
                hadoop::blocks(input, |block, out| lz4_flex::decompress_into(block, out).map_err(io::Error::other))
            }
        };
        let corrupt = move |cause: io::Error| Corruption::Compression { codec: self, cause: cause.to_string() }.into();
        chunks.map_err(move |error| error.downcast().map_or_else(corrupt, Error::Storage)).boxed()
    }
}

fn chunks_of(decoder: impl AsyncRead + Send + 'static) -> BoxStream<'static, io::Result<Bytes>> {
    ReaderStream::with_capacity(decoder, CHUNK_BYTES).boxed()
}
