//! A segment that was changed and given the right checksums is read or refused, with no panic and no hang.

#[path = "../../../tests/mutation.rs"]
mod mutation;

use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use xxhash_rust::xxh3::xxh3_64;

use self::mutation::{check_seeds, mutated};
use crate::segment::{CHECKSUM_BYTES, block_checksum};
use crate::{DueKind, Dues, Environment, Error, Layout, MemorySource, Position, Result, Scan};
use crate::{SegmentInfo, Store, StoredSegment};

const KEYS: u64 = 200;

fn position_of(number: u64) -> Position {
    Position::of_key(number.wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

/// A segment with values and timers, and where its blocks are.
fn sample(environment: &Arc<Environment>) -> (SegmentInfo, Vec<u8>, Vec<Range<usize>>) {
    let mut store = Store::new(environment);
    for number in 0..KEYS {
        let dues = Dues::NONE.and(DueKind::Timer, (number % 3 == 0).then_some(number as i64));
        store.put(position_of(number), &number.to_le_bytes(), &[7; 40], dues).unwrap();
    }
    let runs = store.snapshot().unwrap().wait().unwrap();
    let (segment, mut bytes) = (&runs[0][0].segment, Vec::new());
    let append = |piece: &[u8]| {
        bytes.extend_from_slice(piece);
        Ok::<_, Error>(())
    };
    segment.copy(append).unwrap();
    let mut edges: Vec<_> = segment.sections.iter().flat_map(|index| index.offsets.clone()).collect();
    edges.extend([segment.info.filter_at, segment.info.bytes]);
    edges.dedup();
    let blocks = edges.windows(2).map(|pair| pair[0] as usize..pair[1] as usize).collect();
    (segment.info.clone(), bytes, blocks)
}

fn mutate(info: &mut SegmentInfo, bytes: &mut [u8], blocks: &[Range<usize>], random: &mut Rng) {
    if random.u8(..5) == 0 {
        let SegmentInfo { records, tombstones, first, last, minors, index_at, filter_at, .. } = info;
        let numbers =
            [records, tombstones, &mut first.major, &mut last.major, &mut minors.0, index_at, filter_at];
        let number = random.choice(numbers).unwrap();
        let others = [0, *number ^ 1 << random.u8(..64), u64::MAX];
        *number = random.choice(others).unwrap();
        return;
    }
    // The index is the last block but one.
    let block = &blocks[if random.bool() { blocks.len() - 2 } else { random.usize(..blocks.len()) }];
    let (contents, checksum) = bytes[block.clone()].split_at_mut(block.len() - CHECKSUM_BYTES);
    let mutant = mutated(contents, random);
    contents.iter_mut().zip(mutant).for_each(|(byte, new)| *byte = new);
    checksum.copy_from_slice(&block_checksum(block.start as u64, contents));
    info.checksum = xxh3_64(bytes);
}

fn read_all(mut scan: Scan) -> Result<()> {
    for _ in 0..2 * KEYS {
        if scan.next_record()?.is_none() {
            return Ok(());
        }
    }
    panic!("a scan does not end");
}

/// Does all that an operator may do with a restored segment.
fn use_up(
    environment: &Arc<Environment>,
    stored: impl Fn() -> StoredSegment,
    random: &mut Rng,
) -> Result<()> {
    let shown = Scan::of_stored(environment, vec![vec![stored()]]).and_then(read_all);
    let (mut store, hashes) = (Store::new(environment), 0..=u64::MAX >> random.u8(..2));
    store.restore([Ok::<_, Error>(stored())].into_iter(), Layout::ByKey, &hashes)?;
    store.flush()?;
    store.bytes_in(&Position::spanning(random.u64(..1 << 63), u64::MAX))?;
    store.delete_range(1 << 60..=1 << 62)?;
    for number in (0..KEYS).step_by(7) {
        store.get(position_of(number), &number.to_le_bytes())?;
    }
    let mut rounds = 0;
    while store.next_due(DueKind::Timer).is_some() {
        store.take_due(DueKind::Timer, i64::MAX, 50, |_| {})?;
        rounds += 1;
        assert!(rounds < KEYS, "timers do not end");
    }
    read_all(store.scan(Position::ALL)?).and(shown)
}

#[test]
fn a_mutated_segment_is_read_or_refused() {
    let folder = tempfile::tempdir().unwrap();
    let environment = Environment::new(64 << 20, vec![folder.path().to_owned()]);
    let (info, bytes, blocks) = sample(&environment);
    check_seeds(1000, |random| {
        let (mut info, mut bytes) = (info.clone(), bytes.clone());
        mutate(&mut info, &mut bytes, &blocks, random);
        let source = Arc::new(MemorySource { name: "mutant".to_owned(), bytes: bytes.into() });
        let stored = || StoredSegment {
            info: info.clone(),
            deleted: Vec::new(),
            source: source.clone(),
            stored_as: None,
        };
        use_up(&environment, stored, random).is_ok()
    });
}
