//! Builds a column of strings, with less work for each than Arrow's builder.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ByteView, NullBufferBuilder, StringViewArray};
use arrow::buffer::Buffer;

/// Strings of up to this many bytes lie in their view.
pub const INLINE_BYTES: usize = 12;

/// A block of long strings is made for the rows that are yet to come, within these bounds.
const LEAST_BLOCK_BYTES: usize = 64;
const MOST_BLOCK_BYTES: usize = 1 << 20;

/// A `STRING` column under construction.
pub struct TextBuilder {
    views: Vec<u128>,
    nulls: NullBufferBuilder,
    full_blocks: Vec<Buffer>,
    block: Vec<u8>,
}

impl TextBuilder {
    /// With room for so many rows.
    pub fn new(rows: usize) -> Self {
        let (views, nulls) = (Vec::with_capacity(rows), NullBufferBuilder::new(rows));
        Self { views, nulls, full_blocks: Vec::new(), block: Vec::new() }
    }

    /// Adds a string or `NULL`.
    #[inline(always)]
    pub fn push(&mut self, text: Option<&str>) {
        self.push_checked(text.map(str::as_bytes));
    }

    /// Adds the string that has these bytes, or says that there is none.
    #[inline(always)]
    pub fn push_utf8(&mut self, bytes: Option<&[u8]>) -> Result<(), std::str::Utf8Error> {
        // Most text is ASCII, which takes far less to tell.
        bytes.filter(|bytes| !bytes.is_ascii()).map(str::from_utf8).transpose()?;
        self.push_checked(bytes);
        Ok(())
    }

    #[inline(always)]
    fn push_checked(&mut self, bytes: Option<&[u8]>) {
        self.nulls.append(bytes.is_some());
        let bytes = bytes.unwrap_or_default();
        let Some(prefix) = bytes.first_chunk::<4>().filter(|_| bytes.len() > INLINE_BYTES) else {
            return self.views.push(inline_view(bytes));
        };
        if self.block.capacity() - self.block.len() < bytes.len() {
            self.begin_block(bytes.len());
        }
        let view = ByteView::new(bytes.len() as u32, prefix).with_offset(self.block.len() as u32);
        self.views.push(view.with_buffer_index(self.full_blocks.len() as u32).as_u128());
        self.block.extend_from_slice(bytes);
    }

    #[cold]
    fn begin_block(&mut self, needed: usize) {
        assert!(i32::try_from(needed).is_ok(), "a string is shorter than 2 GiB");
        self.end_block();
        let (rows, taken) = (self.views.len() + 1, self.full_blocks.iter().map(Buffer::len).sum::<usize>());
        let expected = (taken + needed).div_ceil(rows) * (self.views.capacity() - self.views.len());
        // A few rows say little about the rest.
        let bytes = (expected + expected / 8).min(16 * (taken + needed));
        self.block = Vec::with_capacity(bytes.clamp(LEAST_BLOCK_BYTES, MOST_BLOCK_BYTES).max(needed));
    }

    fn end_block(&mut self) {
        if !self.block.is_empty() {
            self.full_blocks.push(Buffer::from_vec(std::mem::take(&mut self.block)));
        }
    }

    /// The column.
    pub fn finish(mut self) -> ArrayRef {
        self.end_block();
        let (views, nulls) = (self.views.into(), self.nulls.finish());
        // SAFETY: each view holds or points at the bytes of one whole `str`, and has a null flag. A block never grows,
        // and is no longer than 2 GiB, so no offset or length has wrapped.
        let strings = unsafe { StringViewArray::new_unchecked(views, self.full_blocks, nulls) };
        debug_assert!(strings.to_data().validate_full().is_ok());
        Arc::new(strings)
    }
}

/// The view of a string that lies in it: its length, and then its bytes. Reads that overlap spare a loop.
#[inline(always)]
pub fn inline_view(bytes: &[u8]) -> u128 {
    #[inline(always)]
    fn word(bytes: &[u8], at: usize) -> u128 {
        u128::from(u32::from_le_bytes(*bytes[at..].first_chunk().expect("four bytes"))) << (8 * at)
    }
    let length = bytes.len();
    let byte = |at: usize| u32::from(bytes[at]) << (8 * at);
    let packed = match length {
        0 => 0,
        1..4 => (byte(0) | byte(length / 2) | byte(length - 1)).into(),
        _ => word(bytes, 0) | word(bytes, (length - 4) / 2) | word(bytes, length - 4),
    };
    packed << 32 | length as u128
}

#[cfg(test)]
mod tests {
    use arrow::array::AsArray;

    use super::*;

    #[test]
    fn short_strings_get_the_views_that_arrow_gives_them() {
        for text in (0..=INLINE_BYTES).map(|length| &b"abcdefghijk\xff"[..length]) {
            assert_eq!(inline_view(text), arrow::array::make_view(text, 0, 0));
        }
    }

    #[test]
    fn it_builds_what_arrows_builder_builds() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let mut text = || {
                let length = random.usize(..2000) >> random.u32(..11);
                let text = (0..length).map(|_| ['a', 'b', 'é', '😀'][random.usize(..4)]).collect::<String>();
                (random.u8(..8) > 0).then_some(text)
            };
            let texts = Vec::from_iter((0..40).map(|_| text()));
            let mut builder = TextBuilder::new(random.usize(..80));
            for text in texts.iter().map(Option::as_deref) {
                assert!(builder.push_utf8(Some(&"a long text, é".as_bytes()[..14])).is_err());
                match random.bool() {
                    true => builder.push(text),
                    false => builder.push_utf8(text.map(str::as_bytes)).unwrap(),
                }
            }
            let built = builder.finish();
            built.to_data().validate_full().unwrap();
            assert_eq!(built.as_string_view(), &StringViewArray::from_iter(texts));
        }
    }
}
