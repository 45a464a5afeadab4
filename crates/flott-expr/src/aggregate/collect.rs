//! `COLLECT`.
//!
//! A group is a [`Bag`] of its encoded values that are not `NULL`, so a row is added or taken back in logarithmic time,
//! and memory and checkpoints hold each distinct value once, with its count. A read copies and decodes the whole bag,
//! and puts it in the order of Flink's hash map. So each read costs time in the size of the group.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, UInt32Array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::take;
use flott_runtime::{Error, Result};
use flott_table::text::hash_map_order;
use flott_table::types::{Kind, map_array};

use super::Fold;
use super::bag::Bag;
use super::lane::NativeValue;
use super::value::{Encoded, encode_first};
use crate::rows::{RowCodec, Rows};

pub(super) struct Collect {
    pub element: Kind,
    pub codec: RowCodec,
}

#[derive(Default)]
pub(super) struct Multisets {
    elements: Encoded,
    counts: Vec<i32>,
    lengths: Vec<usize>,
}

impl Collect {
    /// The order of Flink's hash map, which shows when a multiset is cast to text or written to a file.
    fn order(&self, elements: &ArrayRef, entries: std::ops::Range<usize>) -> Vec<usize> {
        if !self.element.is_string() {
            return hash_map_order(elements, &self.element, entries);
        }
        let strings = <[u8]>::column(elements);
        let buckets = (entries.len() * 4).div_ceil(3).next_power_of_two().max(16);
        let mut order: Vec<usize> = entries.collect();
        order.sort_by_cached_key(|&entry| {
            let hash = string_hash(strings.value(entry));
            (hash ^ hash >> 16) as usize % buckets
        });
        order
    }
}

/// The hash of Flink's internal strings: MurmurHash3 with seed 42, but each last byte is a signed word.
fn string_hash(bytes: &[u8]) -> u32 {
    let (words, tail) = bytes.as_chunks::<4>();
    let words =
        words.iter().map(|word| u32::from_le_bytes(*word)).chain(tail.iter().map(|&byte| byte as i8 as u32));
    let mixed = words.fold(42, |hash: u32, word| {
        let word = word.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
        (hash ^ word).rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64)
    });
    let rounds = [(16, 0x85eb_ca6b), (13, 0xc2b2_ae35), (16, 1)];
    rounds
        .into_iter()
        .fold(mixed ^ bytes.len() as u32, |hash, (shift, factor)| (hash ^ hash >> shift).wrapping_mul(factor))
}

impl Fold for Collect {
    type State = Bag<[u8]>;
    type Input = Rows;
    type Output = Multisets;

    fn input(&self, args: &[ArrayRef]) -> Rows {
        encode_first(args)
    }

    fn change(&self, bag: &mut Self::State, input: &Rows, row: usize, sign: i64) -> Result<()> {
        bag.add(input.row(row), sign);
        Ok(())
    }

    fn merge(&self, bag: &mut Self::State, later: Self::State) -> Result<()> {
        bag.merge(&later);
        Ok(())
    }

    fn emit(&self, bag: &Self::State, output: &mut Multisets) {
        let before = output.counts.len();
        for (element, count) in bag.iter() {
            output.elements.push(Some(element));
            output.counts.push(count as i32);
        }
        output.lengths.push(output.counts.len() - before);
    }

    fn finish(&self, output: Multisets) -> Result<ArrayRef> {
        let elements = output.elements.decode(&self.codec)?;
        let offsets = OffsetBuffer::from_lengths(output.lengths);
        let order =
            offsets.windows(2).flat_map(|ends| self.order(&elements, ends[0] as usize..ends[1] as usize));
        let order = UInt32Array::from_iter_values(order.map(|entry| entry as u32));
        let counts =
            Int32Array::from_iter_values(order.values().iter().map(|&entry| output.counts[entry as usize]));
        Ok(map_array(
            offsets,
            take(&elements, &order, None).map_err(Error::internal)?,
            Arc::new(counts),
            None,
        ))
    }

    fn heap_size(bag: &Self::State) -> usize {
        bag.heap_size()
    }
}
