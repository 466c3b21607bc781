//! Stored bytes to UTF-8.

use bytes::{Bytes, BytesMut};
use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use crate::source::Result;

/// Enough of a part's start to tell what it is.
pub const HEAD_BYTES: usize = 4 << 10;

pub type Chunks = BoxStream<'static, Result<Bytes>>;

/// Takes at least [`HEAD_BYTES`] off the stream, if it has so many.
pub async fn head(chunks: Chunks) -> Result<(Bytes, Chunks)> {
    let (mut chunks, mut head) = (chunks.fuse(), BytesMut::new());
    while head.len() < HEAD_BYTES
        && let Some(chunk) = chunks.try_next().await?
    {
        head.extend_from_slice(&chunk);
    }
    Ok((head.freeze(), chunks.boxed()))
}

pub fn rejoin(head: Bytes, rest: Chunks) -> Chunks {
    stream::iter([Ok(head)]).chain(rest).boxed()
}

/// The text after any byte order mark, and the encoding that it had. With no such mark that is `stated`.
pub async fn text(chunks: Chunks, stated: &'static Encoding) -> Result<(&'static Encoding, Chunks)> {
    let (head, rest) = head(chunks).await?;
    let (encoding, bom) = Encoding::for_bom(&head).unwrap_or((stated, 0));
    let chunks = rejoin(head.slice(bom..), rest);
    if encoding == UTF_8 {
        return Ok((encoding, chunks));
    }
    let mut decoder = encoding.new_decoder_without_bom_handling();
    let with_end = chunks.map_ok(Some).chain(stream::iter([Ok(None)]));
    Ok((encoding, with_end.map_ok(move |chunk| transcode(&mut decoder, chunk.as_deref())).boxed()))
}

/// A malformed sequence becomes a byte that UTF-8 forbids, so that its line is rejected, not altered.
fn transcode(decoder: &mut Decoder, chunk: Option<&[u8]>) -> Bytes {
    let (mut rest, mut text, mut buffer) = (chunk.unwrap_or_default(), Vec::new(), [0; 4096]);
    loop {
        let (result, read, written) = decoder.decode_to_utf8_without_replacement(rest, &mut buffer, chunk.is_none());
        text.extend_from_slice(&buffer[..written]);
        rest = &rest[read..];
        match result {
            DecoderResult::InputEmpty => return text.into(),
            DecoderResult::OutputFull => {}
            DecoderResult::Malformed(..) => text.push(0xFF),
        }
    }
}
