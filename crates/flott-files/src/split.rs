//! Cuts files into splits as Flink's `FileInputFormat.createInputSplits` does.

use std::num::NonZeroUsize;
use std::ops::Range;

use crate::{BlockMap, InputFile, Result};

/// The block size that Hadoop's S3 file system reports to Flink.
const S3_BLOCK_BYTES: u64 = 32 << 20;

/// A byte range of a file, for one worker to read.
#[derive(Clone, Debug)]
pub struct FileSplit {
    /// The file.
    pub file: InputFile,
    /// The range of its stored bytes.
    pub range: Range<u64>,
}

/// Plans the splits of `files` for `parallelism` workers, in order.
///
/// `splittable` is asked only about files that would otherwise be cut.
pub fn plan_splits(
    files: &[InputFile],
    blocks: &BlockMap,
    parallelism: NonZeroUsize,
    min_split_bytes: u64,
    splittable: impl Fn(&InputFile) -> Result<bool>,
) -> Result<Vec<FileSplit>> {
    let share = files.iter().map(InputFile::size).sum::<u64>().div_ceil(parallelism.get() as u64);
    let mut splits = Vec::new();
    for file in files {
        let block_bytes = if file.location().is_in_object_store() { S3_BLOCK_BYTES } else { file.size() };
        let block_bytes = blocks.block_bytes(file.location()).unwrap_or(block_bytes);
        let mut ranges = cut_evenly(file.size(), block_bytes.min(share.max(min_split_bytes)));
        if ranges.len() > 1 && !splittable(file)? {
            ranges = cut_evenly(file.size(), file.size());
        }
        splits.extend(ranges.into_iter().map(|range| FileSplit { file: file.clone(), range }));
    }
    Ok(splits)
}

/// Cuts `size` bytes into ranges of `split_bytes`. The last may be a tenth longer, and there always is one.
pub fn cut_evenly(size: u64, split_bytes: u64) -> Vec<Range<u64>> {
    let split_bytes = split_bytes.max(1);
    // Flink multiplies in single precision, which decides some close cases.
    let longest_last = ((split_bytes as f32 * 1.1) as u64).max(split_bytes);
    let mut ranges = Vec::new();
    let mut start = 0;
    while size - start > longest_last {
        ranges.push(start..start + split_bytes);
        start += split_bytes;
    }
    ranges.push(start..size);
    ranges
}

/// About how much of a range of a file is unread, if its reader has come to `position`.
pub fn bytes_left(file: &crate::FileStatus, range: &Range<u64>, position: Option<u64>) -> u64 {
    // A position in a compressed file counts decompressed bytes, of which nobody knows the number.
    let position = position.filter(|_| crate::compression::Compression::of(file.location.name()).is_none());
    range.end.min(file.size).saturating_sub(position.unwrap_or(0).max(range.start))
}
