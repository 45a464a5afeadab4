//! An immutable sorted file.
//!
//! It is a row of blocks, each followed by its XXH3-64 XOR its offset. The records come first. Then, for each
//! [`DueKind`](crate::DueKind), come the keys that are due, as records without values in the order of time. Then come
//! one block with the index of those four sections, and one with the Bloom filter. An index is a count, then the first
//! position and the offset of each block, and then the end of the last. Records of one position share a block, so a
//! look-up reads one. A checkpoint keeps each segment's [`SegmentInfo`], which says where the index is.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::budget::{Part, Reservation};
use crate::filter::BloomFilter;
use crate::record::DUE_KINDS;
use crate::{Environment, Error, Position, Result, Source, lock};

pub(crate) const CHECKSUM_BYTES: usize = 8;

/// What is known of a segment without reading it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SegmentInfo {
    /// The length of its file.
    pub bytes: u64,
    /// How many records it has, with the tombstones.
    pub records: u64,
    /// How many of those mark a deletion.
    pub tombstones: u64,
    pub(crate) checksum: u64,
    pub(crate) first: Position,
    pub(crate) last: Position,
    /// The least and the greatest.
    pub(crate) minors: (u64, u64),
    pub(crate) index_at: u64,
    pub(crate) filter_at: u64,
}

/// The blocks of one section.
#[derive(Default)]
pub(crate) struct BlockIndex {
    pub(crate) firsts: Vec<Position>,
    /// Where each starts, and where the last ends.
    pub(crate) offsets: Vec<u64>,
}

impl BlockIndex {
    /// The block that would hold `position`.
    #[inline]
    pub(crate) fn block_of(&self, position: Position) -> usize {
        self.firsts.partition_point(|first| *first <= position).saturating_sub(1)
    }

    /// [`BlockIndex::block_of`], when that is likely to be soon after `from` and is not before it.
    #[inline]
    fn block_after(&self, mut from: usize, position: Position) -> usize {
        let mut step = 16;
        while self.firsts.get(from + step).is_some_and(|first| *first <= position) {
            (from, step) = (from + step, 4 * step);
        }
        let near = &self.firsts[from..self.firsts.len().min(from + step)];
        from + near.partition_point(|first| *first <= position).saturating_sub(1)
    }

    /// Sets the block of each of some ascending positions.
    pub(crate) fn find_blocks(&self, blocks: &mut [(usize, usize)], position: impl Fn(usize) -> Position) {
        let mut size = self.firsts.len();
        if 8 * blocks.len() > size {
            let mut last = 0;
            for (place, block) in blocks {
                last = self.block_after(last, position(*place));
                *block = last;
            }
            return;
        }
        // Far apart, each search misses the cache at every step. Taken in step, their misses overlap.
        blocks.iter_mut().for_each(|(_, block)| *block = 0);
        while size > 1 {
            let half = size / 2;
            for (place, block) in blocks.iter_mut() {
                let is_later = self.firsts[*block + half].as_number() <= position(*place).as_number();
                *block = std::hint::select_unpredictable(is_later, *block + half, *block);
            }
            size -= half;
        }
    }

    pub(crate) fn bytes_of(&self, blocks: Range<usize>) -> usize {
        (self.offsets[blocks.end] - self.offsets[blocks.start]) as usize
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        let blocks =
            self.firsts.iter().zip(&self.offsets).flat_map(|(first, at)| [first.major, first.minor, *at]);
        let numbers =
            [self.firsts.len() as u64].into_iter().chain(blocks).chain(self.offsets.last().copied());
        numbers.for_each(|number| out.extend_from_slice(&number.to_le_bytes()));
    }

    /// `None` unless its blocks are in order, and lie before `end`.
    fn parse(numbers: &mut impl Iterator<Item = u64>, end: u64) -> Option<Self> {
        let mut index = Self::default();
        for _ in 0..numbers.next()? {
            index.firsts.push(Position { major: numbers.next()?, minor: numbers.next()? });
            index.offsets.push(numbers.next()?);
        }
        index.offsets.push(numbers.next().filter(|last| *last <= end)?);
        (index.firsts.is_sorted_by(|a, b| a < b) && index.offsets.is_sorted()).then_some(index)
    }
}

/// The records' index, and then that of each kind of due time.
pub(crate) type Sections = [BlockIndex; 1 + DUE_KINDS];

/// A segment that is open. Dropping it removes its local file.
pub struct Segment {
    pub(crate) info: SegmentInfo,
    pub(crate) source: Arc<dyn Source>,
    pub(crate) sections: Sections,
    pub(crate) filter: Option<(BloomFilter, Reservation)>,
    /// For each kind, the first due entry that has not been handed out.
    pub(crate) next_dues: Mutex<[Option<Position>; DUE_KINDS]>,
    stored_as: Mutex<Option<String>>,
    environment: Arc<Environment>,
    _held: [Reservation; 2],
}

impl Segment {
    pub(crate) fn new(
        environment: &Arc<Environment>,
        (info, source, is_in_memory): (SegmentInfo, Arc<dyn Source>, bool),
        mut sections: Sections,
        filter: Option<(BloomFilter, Reservation)>,
    ) -> Self {
        for index in &mut sections {
            index.firsts.shrink_to_fit();
            index.offsets.shrink_to_fit();
        }
        let (budget, in_memory) = (&environment.budget, if is_in_memory { info.bytes as usize } else { 0 });
        let index = budget.reserve((info.filter_at - info.index_at) as usize);
        environment.stored_bytes.fetch_add(info.bytes, Relaxed);
        Self {
            next_dues: Mutex::new(std::array::from_fn(|kind| sections[1 + kind].firsts.first().copied())),
            stored_as: Mutex::default(),
            _held: [index, budget.reserve_part(Part::Segments, in_memory)],
            environment: Arc::clone(environment),
            info,
            source,
            sections,
            filter,
        }
    }

    /// Reads the index, and the filter if the segment is for look-ups.
    pub(crate) fn open(
        environment: &Arc<Environment>,
        (info, source, is_in_memory): (SegmentInfo, Arc<dyn Source>, bool),
        is_for_lookups: bool,
    ) -> Result<Self> {
        let (mut buffer, unreadable) =
            (Vec::new(), || Error::damaged(source.name(), "its index cannot be read"));
        if !(info.index_at <= info.filter_at
            && info.filter_at <= info.bytes
            && info.tombstones <= info.records)
        {
            return Err(unreadable());
        }
        let bytes = source.read(info.index_at, (info.filter_at - info.index_at) as usize, &mut buffer)?;
        let mut numbers =
            verified(&*source, info.index_at, bytes)?.as_chunks().0.iter().copied().map(u64::from_le_bytes);
        let mut sections = Sections::default();
        for index in &mut sections {
            *index = BlockIndex::parse(&mut numbers, info.index_at).ok_or_else(unreadable)?;
        }
        let (mut filter, length) = (None, (info.bytes - info.filter_at) as usize);
        if let Some(held) = is_for_lookups.then(|| environment.budget.reserve_filter(length)).flatten() {
            let bytes =
                verified(&*source, info.filter_at, source.read(info.filter_at, length, &mut buffer)?)?;
            filter = Some((BloomFilter::parse(bytes).ok_or_else(unreadable)?, held));
        }
        Ok(Self::new(environment, (info, source, is_in_memory), sections, filter))
    }

    /// What is known of it.
    pub fn info(&self) -> &SegmentInfo {
        &self.info
    }

    /// Its name among the files that the job's checkpoints share, once it is there.
    pub fn stored_as(&self) -> Option<String> {
        lock(&self.stored_as).clone()
    }

    /// It has been copied to the files that the job's checkpoints share.
    pub fn set_stored_as(&self, name: String) {
        *lock(&self.stored_as) = Some(name);
    }

    /// That copy may be removed.
    pub fn forget_stored_as(&self) {
        *lock(&self.stored_as) = None;
    }

    pub(crate) fn records(&self) -> &BlockIndex {
        &self.sections[0]
    }

    /// Reads blocks of a section into the start of `buffer`, unchecked.
    pub(crate) fn read(&self, index: &BlockIndex, blocks: Range<usize>, buffer: &mut Vec<u8>) -> Result<()> {
        self.source.read(index.offsets[blocks.start], index.bytes_of(blocks), buffer).map(drop)
    }

    /// Checks one of the blocks that were read from `first` on, and says where its records are in `buffer`.
    #[inline]
    pub(crate) fn check(
        &self,
        index: &BlockIndex,
        first: usize,
        block: usize,
        buffer: &[u8],
    ) -> Result<Range<usize>> {
        let (start, end) = (index.bytes_of(first..block), index.bytes_of(first..block + 1));
        verified(&*self.source, index.offsets[block], &buffer[start..end])
            .map(|records| start..start + records.len())
    }

    #[cold]
    pub(crate) fn unreadable(&self) -> Error {
        Error::damaged(self.source.name(), "a record cannot be read")
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        self.environment.stored_bytes.fetch_sub(self.info.bytes, Relaxed);
    }
}

#[inline]
pub(crate) fn block_checksum(offset: u64, contents: &[u8]) -> [u8; CHECKSUM_BYTES] {
    (xxh3_64(contents) ^ offset).to_le_bytes()
}

#[inline]
fn verified<'a>(source: &dyn Source, offset: u64, block: &'a [u8]) -> Result<&'a [u8]> {
    match block.split_last_chunk() {
        Some((contents, checksum)) if *checksum == block_checksum(offset, contents) => Ok(contents),
        _ => Err(Error::damaged(
            source.name(),
            format_args!("the checksum of the block at byte {offset} is wrong"),
        )),
    }
}
