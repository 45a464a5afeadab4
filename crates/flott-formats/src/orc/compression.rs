//! Streams and footers as they are stored: chunks, each with three bytes that give its length and whether it is compressed.

use std::io::{Read, Write};

use bytes::{Buf, Bytes};
use orc_rust::proto::{CompressionKind, PostScript};

use super::{Decoded, lzo};

const DEFAULT_CHUNK_BYTES: u64 = 256 << 10;

/// What a chunk's header can count.
const MAX_CHUNK_BYTES: u64 = (1 << 23) - 1;

#[derive(Clone, Copy)]
pub(super) struct Compression {
    pub(super) kind: CompressionKind,
    /// No chunk holds more, once it is decompressed.
    pub(super) chunk_bytes: usize,
}

impl Compression {
    pub(super) const NONE: Self = Self { kind: CompressionKind::None, chunk_bytes: 0 };

    pub(super) fn for_writing(kind: CompressionKind, chunk_bytes: Option<u64>) -> Self {
        Self {
            kind,
            chunk_bytes: chunk_bytes.unwrap_or(DEFAULT_CHUNK_BYTES).clamp(64, MAX_CHUNK_BYTES) as usize,
        }
    }

    pub(super) fn of_file(postscript: &PostScript) -> Decoded<Self> {
        let number = postscript.compression.unwrap_or_default();
        let kind =
            CompressionKind::try_from(number).map_err(|_| format!("its compression {number} is unknown"))?;
        let chunk_bytes = postscript.compression_block_size.unwrap_or(DEFAULT_CHUNK_BYTES);
        Ok(Self { kind, chunk_bytes: chunk_bytes.min(8 * MAX_CHUNK_BYTES) as usize })
    }

    /// Takes a chunk from the start of `stored`, and gives its content.
    fn take_chunk(self, stored: &mut Bytes) -> Decoded<Bytes> {
        if self.kind == CompressionKind::None {
            return Ok(std::mem::take(stored));
        }
        let header = stored.try_get_uint_le(3).ok().filter(|header| (header >> 1) as usize <= stored.len());
        let header = header.ok_or("a chunk is longer than its stream")?;
        let chunk = stored.split_to((header >> 1) as usize);
        if header & 1 == 1 {
            return Ok(chunk);
        }
        let content = self.decompress(&chunk).filter(|content| content.len() <= self.chunk_bytes);
        content.map(Bytes::from).ok_or_else(|| format!("a chunk is not valid {}", self.kind.as_str_name()))
    }

    fn decompress(self, chunk: &[u8]) -> Option<Vec<u8>> {
        let limit = self.chunk_bytes;
        match self.kind {
            CompressionKind::None => Some(chunk.to_vec()),
            CompressionKind::Zlib => {
                let (decoder, mut content) = (flate2::bufread::DeflateDecoder::new(chunk), Vec::new());
                decoder.take(limit as u64 + 1).read_to_end(&mut content).ok().map(|_| content)
            }
            CompressionKind::Snappy if snap::raw::decompress_len(chunk).ok()? > limit => None,
            CompressionKind::Snappy => snap::raw::Decoder::new().decompress_vec(chunk).ok(),
            CompressionKind::Lzo => lzo::decompress(chunk, limit),
            CompressionKind::Lz4 => lz4_flex::block::decompress(chunk, limit).ok(),
            CompressionKind::Zstd => zstd::bulk::decompress(chunk, limit).ok(),
        }
    }

    /// The whole content of a footer.
    pub(super) fn unpack(self, mut stored: Bytes) -> Decoded<Vec<u8>> {
        const MAX_BYTES: usize = 16 << 20;
        let mut content = Vec::new();
        while !stored.is_empty() {
            content.extend_from_slice(&self.take_chunk(&mut stored)?);
            if content.len() > MAX_BYTES {
                return Err(format!("a footer has more than {MAX_BYTES} bytes"));
            }
        }
        Ok(content)
    }

    /// Appends `content` in its stored form.
    pub(super) fn pack(self, content: &[u8], out: &mut Vec<u8>) {
        if self.kind == CompressionKind::None {
            return out.extend_from_slice(content);
        }
        for chunk in content.chunks(self.chunk_bytes) {
            let compressed = self.compress(chunk).filter(|compressed| compressed.len() < chunk.len());
            let stored = compressed.as_deref().unwrap_or(chunk);
            let header = (stored.len() << 1) | usize::from(compressed.is_none());
            out.extend_from_slice(&header.to_le_bytes()[..3]);
            out.extend_from_slice(stored);
        }
    }

    fn compress(self, chunk: &[u8]) -> Option<Vec<u8>> {
        match self.kind {
            CompressionKind::None => None,
            CompressionKind::Zlib => {
                let mut encoder = flate2::write::DeflateEncoder::new(Vec::new(), flate2::Compression::new(3));
                encoder.write_all(chunk).and_then(|()| encoder.finish()).ok()
            }
            CompressionKind::Snappy => snap::raw::Encoder::new().compress_vec(chunk).ok(),
            CompressionKind::Lzo => lzo::compress(chunk),
            CompressionKind::Lz4 => Some(lz4_flex::block::compress(chunk)),
            CompressionKind::Zstd => zstd::bulk::compress(chunk, 0).ok(),
        }
    }
}

/// Reads a stream's content. One chunk at a time is decompressed.
pub(super) struct StreamReader {
    compression: Compression,
    stored: Bytes,
    chunk: Bytes,
}

impl StreamReader {
    pub(super) fn new(compression: Compression, stored: Bytes) -> Self {
        Self { compression, stored, chunk: Bytes::new() }
    }

    #[inline]
    fn fill(&mut self) -> Decoded {
        while self.chunk.is_empty() {
            if self.stored.is_empty() {
                return Err("a stream ends before its last value".to_owned());
            }
            self.chunk = self.compression.take_chunk(&mut self.stored)?;
        }
        Ok(())
    }

    #[inline]
    pub(super) fn byte(&mut self) -> Decoded<u8> {
        self.fill().map(|()| self.chunk.get_u8())
    }

    /// It takes memory only for bytes that are there, whatever `length` claims.
    pub(super) fn append(&mut self, mut length: usize, out: &mut Vec<u8>) -> Decoded {
        while length > 0 {
            self.fill()?;
            let taken = length.min(self.chunk.len());
            out.extend_from_slice(&self.chunk[..taken]);
            self.chunk.advance(taken);
            length -= taken;
        }
        Ok(())
    }

    /// Seven bits a byte, lowest first.
    pub(super) fn varint(&mut self) -> Decoded<u128> {
        let mut value = 0;
        for shift in (0..u128::BITS).step_by(7) {
            let byte = self.byte()?;
            value |= u128::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err("a number has too many digits".to_owned())
    }
}
