//! The aggregates that give a `BITMAP`, or its cardinality.
//!
//! A group is one set. If rows can be taken back, `AND` and `OR` also count the rows that have each integer. A row costs
//! time in its own size, and reading a bitmap in that of the group.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryViewArray, Int64Array};
use arrow::datatypes::Int32Type;
use flott_runtime::Result;
use flott_table::types::bitmap::{encode, read};
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};

use super::Fold;

/// How the sets of a group's rows are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SetOperator {
    /// The union of single integers.
    Build,
    /// The intersection.
    And,
    /// The union.
    Or,
    /// The integers that an odd number of rows have.
    Xor,
}

impl SetOperator {
    pub(super) const ALL: [Self; 4] = [Self::Build, Self::And, Self::Or, Self::Xor];

    /// That of the function which gives the set, or only its `cardinality`.
    pub(super) fn name(self, cardinality: bool) -> &'static str {
        let names = match self {
            Self::Build => ["BITMAP_BUILD_AGG", "BITMAP_BUILD_CARDINALITY_AGG"],
            Self::And => ["BITMAP_AND_AGG", "BITMAP_AND_CARDINALITY_AGG"],
            Self::Or => ["BITMAP_OR_AGG", "BITMAP_OR_CARDINALITY_AGG"],
            Self::Xor => ["BITMAP_XOR_AGG", "BITMAP_XOR_CARDINALITY_AGG"],
        };
        names[usize::from(cardinality)]
    }
}

pub(super) struct BitmapAggregate {
    pub operator: SetOperator,
    pub cardinality: bool,
    pub retracts: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Group {
    rows: i64,
    #[serde(with = "portable")]
    set: RoaringBitmap,
    /// That of `set`, which would have to be counted.
    len: u64,
    counts: BTreeMap<u32, i64>,
}

mod portable {
    use super::{Deserialize, RoaringBitmap, encode, read};

    pub(super) fn serialize<S: serde::Serializer>(set: &RoaringBitmap, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_bytes(&encode(set.clone()))
    }

    pub(super) fn deserialize<'a, D: serde::Deserializer<'a>>(input: D) -> Result<RoaringBitmap, D::Error> {
        read(&Vec::<u8>::deserialize(input)?).map_err(serde::de::Error::custom)
    }
}

impl Group {
    /// Keeps `set` as the union.
    fn count(&mut self, integer: u32, change: i64) {
        let count = self.counts.entry(integer).or_default();
        *count += change;
        if *count > 0 {
            self.len += u64::from(self.set.insert(integer));
            return;
        }
        if *count == 0 {
            self.counts.remove(&integer);
        }
        self.len -= u64::from(self.set.remove(integer));
    }
}

impl BitmapAggregate {
    fn counts(&self) -> bool {
        self.retracts && self.operator != SetOperator::Xor
    }

    fn combine(&self, group: &mut Group, set: RoaringBitmap) {
        match self.operator {
            SetOperator::Xor => group.set ^= set,
            SetOperator::And if group.rows > 0 => group.set &= set,
            _ => group.set |= set,
        }
        group.len = group.set.len();
    }
}

impl Fold for BitmapAggregate {
    type State = Group;
    type Input = ArrayRef;
    type Output = (Vec<Option<Vec<u8>>>, Vec<Option<i64>>);

    fn input(&self, args: &[ArrayRef]) -> ArrayRef {
        args[0].clone()
    }

    fn change(&self, group: &mut Group, input: &ArrayRef, row: usize, sign: i64) -> Result<()> {
        match input.as_primitive_opt::<Int32Type>().map(|integers| integers.value(row).cast_unsigned()) {
            Some(integer) if self.counts() => group.count(integer, sign),
            Some(integer) => group.len += u64::from(group.set.insert(integer)),
            None => match read(input.as_binary_view().value(row))? {
                set if self.counts() => set.iter().for_each(|integer| group.count(integer, sign)),
                set => self.combine(group, set),
            },
        }
        group.rows += sign;
        Ok(())
    }

    fn merge(&self, group: &mut Group, later: Group) -> Result<()> {
        if self.counts() {
            later.counts.into_iter().for_each(|(integer, count)| group.count(integer, count));
        } else if later.rows != 0 {
            self.combine(group, later.set);
        }
        group.rows += later.rows;
        Ok(())
    }

    fn emit(&self, group: &Group, (sets, lengths): &mut Self::Output) {
        let in_all = (self.counts() && self.operator == SetOperator::And).then(|| {
            let integers = group.counts.iter().filter(|&(_, &count)| count == group.rows);
            integers.map(|(&integer, _)| integer).collect::<RoaringBitmap>()
        });
        let has_rows = group.rows > 0;
        if self.cardinality {
            lengths.push(has_rows.then(|| in_all.map_or(group.len, |set| set.len()) as i64));
        } else {
            sets.push(has_rows.then(|| encode(in_all.unwrap_or_else(|| group.set.clone()))));
        }
    }

    fn finish(&self, (sets, lengths): Self::Output) -> Result<ArrayRef> {
        Ok(if self.cardinality {
            Arc::new(Int64Array::from(lengths))
        } else {
            Arc::new(BinaryViewArray::from_iter(sets))
        })
    }

    /// An estimate: a dense set takes less, and a very sparse one more.
    fn heap_size(group: &Group) -> usize {
        group.len as usize * size_of::<u32>() + group.counts.len() * 2 * size_of::<(u32, i64)>()
    }
}
