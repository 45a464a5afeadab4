//! What the keys of a join's build side tell the scans of its probe side.
//!
//! Each partition of the build side notes its keys as they pass, before any exchange, and gives them to every process. When
//! all have, they become a bitmap for rows, and predicates for partitions, files and row groups. No scan waits for that:
//! a join starts its probe side only after its build side, so the filter is nearly always there, and is never needed.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::sync::{Mutex, OnceLock};

use arrow::array::{Array, ArrayRef, AsArray, BooleanBufferBuilder};
use arrow::buffer::{BooleanBuffer, ScalarBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};
use datafusion::common::hash_utils::{RandomState, create_hashes};
use datafusion::error::Result;
use flott_runtime::lock;
use flott_table::connector::Test;
use flott_table::types::{Kind, Value};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// With more keys in all, there is no filter.
const MAX_KEYS: usize = 1 << 22;
/// With more, a source is told only their range.
const MAX_LISTED: usize = 2048;
/// A bitmap of so many bits stays in the cache.
const FEW_BITS: u64 = 1 << 23;
/// A hashed bitmap lets one in this many other keys pass.
const BITS_FOR_KEY: u64 = 16;

/// The keys of some partitions.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct KeySummary {
    /// Integers and dates as they are, and the hashes of other values.
    numbers: Vec<i64>,
    /// The keys, if they are text, up to one more than can be listed.
    texts: BTreeSet<String>,
    is_too_large: bool,
}

impl KeySummary {
    /// `partitions` is how many share the limit.
    pub(crate) fn add(&mut self, keys: &ArrayRef, partitions: usize) -> Result<()> {
        if self.is_too_large || self.numbers.len() + keys.len() > MAX_KEYS / partitions {
            *self = Self { is_too_large: true, ..Self::default() };
            return Ok(());
        }
        let numbers = numbers_of(keys)?;
        match keys.logical_nulls() {
            Some(nulls) => self.numbers.extend(nulls.valid_indices().map(|row| numbers[row])),
            None => self.numbers.extend_from_slice(&numbers),
        }
        for text in keys.as_string_view_opt().into_iter().flatten().flatten() {
            if self.texts.len() > MAX_LISTED {
                break;
            } else if !self.texts.contains(text) {
                self.texts.insert(text.to_owned());
            }
        }
        Ok(())
    }
}

fn numbers_of(keys: &ArrayRef) -> Result<ScalarBuffer<i64>> {
    if keys.data_type().is_integer() || *keys.data_type() == DataType::Date32 {
        return Ok(cast(keys, &DataType::Int64)?.as_primitive::<Int64Type>().values().clone());
    }
    let mut hashes = vec![0; keys.len()];
    create_hashes([keys], &RandomState::with_seed(0), &mut hashes)?;
    Ok(hashes.into_iter().map(u64::cast_signed).collect())
}

/// For one key of one join, in one process.
pub(crate) struct KeyFilter {
    kind: Kind,
    /// With the number of partitions that it is of.
    gathered: Mutex<(KeySummary, usize)>,
    whole: OnceLock<KeySet>,
}

/// Has every key, and maybe some others.
pub(crate) struct KeySet {
    bits: BooleanBuffer,
    index: BitIndex,
    pub tests: Vec<Test>,
}

#[derive(Clone, Copy)]
enum BitIndex {
    /// A key's bit is its distance from this.
    From(i64),
    /// It is its hash, less so many bits.
    Hashed(u32),
}

impl KeyFilter {
    /// Equal floats and nested values may differ in their bytes.
    pub(crate) fn takes(kind: &Kind) -> bool {
        kind.is_exact_numeric() || kind.is_datetime() || kind.is_string()
    }

    pub(crate) fn new(kind: Kind) -> Self {
        Self { kind, gathered: Mutex::default(), whole: OnceLock::new() }
    }

    /// Takes the keys of one of so many partitions.
    pub(crate) fn add(&self, mut keys: KeySummary, partitions: usize) {
        let (all, count) = &mut *lock(&self.gathered);
        all.numbers.append(&mut keys.numbers);
        all.texts.append(&mut keys.texts);
        (all.is_too_large, *count) = (all.is_too_large || keys.is_too_large, *count + 1);
        if *count == partitions
            && let all @ KeySummary { is_too_large: false, .. } = std::mem::take(all)
        {
            self.whole.get_or_init(|| KeySet::of(all, &self.kind));
        }
    }

    pub(crate) fn keys(&self) -> Option<&KeySet> {
        self.whole.get()
    }
}

impl KeySet {
    fn of(KeySummary { numbers, texts, .. }: KeySummary, kind: &Kind) -> Self {
        let (least, greatest) = numbers.iter().copied().minmax().into_option().unwrap_or_default();
        let hashed = (numbers.len() as u64 * BITS_FOR_KEY).max(1 << 12).next_power_of_two();
        let (index, length) = match greatest.abs_diff(least) {
            span if span < FEW_BITS.max(2 * hashed) => (BitIndex::From(least), span + 1),
            _ => (BitIndex::Hashed(u64::BITS - hashed.ilog2()), hashed),
        };
        let mut bits = BooleanBufferBuilder::new(length as usize);
        bits.append_n(length as usize, false);
        numbers.iter().for_each(|&number| bits.set_bit(index.of(number), true));
        let value = |number: i64| {
            if *kind == Kind::Date { Value::Date(number as i32) } else { Value::Integer(number) }
        };
        let tests = match kind.is_integer() || *kind == Kind::Date {
            true if numbers.len() <= MAX_LISTED => {
                vec![Test::OneOf(numbers.into_iter().unique().map(value).collect())]
            }
            true => vec![
                Test::OrEqual(Ordering::Greater, value(least)),
                Test::OrEqual(Ordering::Less, value(greatest)),
            ],
            false if kind.is_string() && texts.len() <= MAX_LISTED => {
                vec![Test::OneOf(texts.into_iter().map(Value::String).collect())]
            }
            false => Vec::new(),
        };
        Self { bits: bits.finish(), index, tests }
    }

    /// Which of some keys it may have.
    pub(crate) fn admits(&self, keys: &ArrayRef) -> Result<BooleanBuffer> {
        let (numbers, bytes) = (numbers_of(keys)?, self.bits.values());
        let is_set = |bit: usize| bytes.get(bit / 8).is_some_and(|byte| byte >> (bit % 8) & 1 == 1);
        let admitted = BooleanBuffer::collect_bool(numbers.len(), |row| is_set(self.index.of(numbers[row])));
        Ok(keys.nulls().map_or_else(|| admitted.clone(), |nulls| &admitted & nulls.inner()))
    }
}

impl BitIndex {
    #[inline]
    fn of(self, number: i64) -> usize {
        match self {
            Self::From(least) => number.wrapping_sub(least) as usize,
            Self::Hashed(shift) => {
                (number.cast_unsigned().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> shift) as usize
            }
        }
    }
}
