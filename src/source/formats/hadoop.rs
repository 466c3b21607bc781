//! Hadoop's framing of Snappy and LZ4, which is neither tool's own.
//!
//! A block is its length when decompressed, and then one or more compressed pieces, each after its own length.
//! Lengths are four bytes, big-endian.

use std::io;

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, stream};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

/// Hadoop's blocks are 256 KiB by default, and larger only for one longer row.
const MAX_BLOCK_BYTES: usize = 128 << 20;

/// Decompresses a piece into a buffer, and says how much of that it filled.
type Decompress = fn(&[u8], &mut [u8]) -> io::Result<usize>;

pub fn blocks(
    input: impl AsyncBufRead + Send + Unpin + 'static,
    decompress: Decompress,
) -> BoxStream<'static, io::Result<Bytes>> {
    let next_block = move |mut input| async move {
        let block = read_block(&mut input, decompress).await?;
        Ok(block.map(|block| (block, input)))
    };
    stream::try_unfold(input, next_block).boxed()
}

async fn read_block(input: &mut (impl AsyncBufRead + Unpin), decompress: Decompress) -> io::Result<Option<Bytes>> {
    if input.fill_buf().await?.is_empty() {
        return Ok(None);
    }
    let (mut block, mut filled) = (vec![0; read_length(input).await?], 0);
    while filled < block.len() {
        let mut piece = vec![0; read_length(input).await?];
        input.read_exact(&mut piece).await?;
        filled += decompress(&piece, &mut block[filled..])?;
    }
    Ok(Some(block.into()))
}

async fn read_length(input: &mut (impl AsyncBufRead + Unpin)) -> io::Result<usize> {
    let length = input.read_u32().await? as usize;
    if length > MAX_BLOCK_BYTES { Err(io::Error::other("a block claims to be over 128 MiB")) } else { Ok(length) }
}
