//! The functions that keep every value in the order of arrival.
//!
//! These are `ARRAY_AGG`, `LISTAGG`, the JSON aggregates, scalar subqueries, and `FIRST_VALUE` and `LAST_VALUE` with
//! retractions. A group is a queue of encoded values, which a checkpoint holds whole. An add appends, and so does a
//! merge. A retraction removes the first equal value, in logarithmic time, and is ignored if there is none. Reading the
//! first or the last is as quick. Any other result is built anew from all of the group's values at each read.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int32Array, StringViewArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{SortOptions, take};
use arrow::row::{RowConverter, SortField};
use flott_runtime::{Error, Result, hash_bytes};
use flott_table::types::list_array;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Fold;
use super::value::{Encoded, Value};
use crate::rows::{ArrivalQueue, RowCodec, Rows};

/// What is made of a group's values.
pub(super) enum ListResult {
    First,
    Last,
    /// The value of a scalar subquery.
    Only,
    Array,
    /// Each value is an element, and then its sort keys.
    SortedArray(Arc<[SortOptions]>),
    Joined(Arc<str>),
    /// Each value is JSON text.
    JsonArray,
    /// Each value is a key and JSON text.
    JsonObject,
}

pub(super) struct ListAggregate {
    pub shape: ListResult,
    pub keeps_nulls: bool,
    /// Of all the arguments.
    pub codec: RowCodec,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Values {
    values: ArrivalQueue<Value>,
    #[serde(skip)]
    bytes: usize,
}

impl Values {
    fn push(&mut self, value: Value) {
        self.bytes += value.len();
        self.values.push(value, |value| hash_bytes(value));
    }
}

#[derive(Default)]
pub(super) struct Lists {
    values: Encoded,
    lengths: Vec<usize>,
}

impl Fold for ListAggregate {
    type State = Values;
    type Input = Rows;
    type Output = Lists;

    fn input(&self, args: &[ArrayRef]) -> Rows {
        self.codec.encode(args, args[0].len())
    }

    fn counted(&self, args: &[ArrayRef]) -> Option<NullBuffer> {
        let value = if let ListResult::SortedArray(_) = self.shape { args.first() } else { args.last() };
        value.filter(|_| !self.keeps_nulls)?.logical_nulls()
    }

    fn change(&self, state: &mut Values, input: &Rows, row: usize, sign: i64) -> Result<()> {
        let value = input.row(row);
        if sign > 0 {
            state.push(Value::from_slice(value));
        } else if state
            .values
            .replace(value, None, |kept| hash_bytes(kept), |kept| kept[..] == *value)
            .is_some()
        {
            state.bytes -= value.len();
        }
        Ok(())
    }

    fn merge(&self, state: &mut Values, later: Values) -> Result<()> {
        later.values.iter().for_each(|value| state.push(Value::from_slice(value)));
        Ok(())
    }

    fn emit(&self, Values { values, .. }: &Values, output: &mut Lists) {
        match self.shape {
            ListResult::First | ListResult::Only => {
                output.values.push(values.iter().next().map(|value| &value[..]))
            }
            ListResult::Last => output.values.push(values.iter().next_back().map(|value| &value[..])),
            _ => values.iter().for_each(|value| output.values.push(Some(value))),
        }
        output.lengths.push(values.len());
    }

    fn finish(&self, Lists { values, lengths }: Lists) -> Result<ArrayRef> {
        let columns = values.decode_all(&self.codec)?;
        let offsets = || OffsetBuffer::<i32>::from_lengths(lengths.iter().copied());
        let texts = |write: &dyn Fn(std::ops::Range<usize>) -> Result<Option<String>>| -> Result<ArrayRef> {
            let offsets = offsets();
            let texts = offsets.windows(2).map(|ends| write(ends[0] as usize..ends[1] as usize));
            Ok(Arc::new(texts.collect::<Result<StringViewArray>>()?))
        };
        let arrays = |elements| {
            list_array(offsets(), elements, Some(lengths.iter().map(|&length| length > 0).collect()))
        };
        match &self.shape {
            ListResult::Only if lengths.iter().any(|&length| length > 1) => {
                Err(Error::bad_input("a scalar subquery gave more than one row"))
            }
            ListResult::First | ListResult::Last | ListResult::Only => Ok(columns[0].clone()),
            ListResult::Array => Ok(arrays(columns[0].clone())),
            ListResult::SortedArray(order) => sorted(&columns, order, &offsets()).map(arrays),
            ListResult::Joined(separator) => {
                let strings = columns[0].as_string_view();
                texts(&|rows| {
                    Ok((!rows.is_empty()).then(|| rows.map(|row| strings.value(row)).join(separator)))
                })
            }
            ListResult::JsonArray => texts(&|rows| {
                Ok(Some(format!("[{}]", rows.map(|row| json_at(&columns[0], row)).format(","))))
            }),
            ListResult::JsonObject => texts(&|rows| json_object(&columns, rows).map(Some)),
        }
    }

    fn heap_size(state: &Values) -> usize {
        state.values.heap_size() + state.bytes
    }
}

/// The first column, with the rows of each list sorted by the others.
fn sorted(columns: &[ArrayRef], order: &[SortOptions], lists: &OffsetBuffer<i32>) -> Result<ArrayRef> {
    let field =
        |(key, &options): (&ArrayRef, _)| SortField::new_with_options(key.data_type().clone(), options);
    let converter = RowConverter::new(columns[1..].iter().zip(order).map(field).collect());
    let keys = converter
        .and_then(|converter| converter.convert_columns(&columns[1..]))
        .map_err(Error::unsupported)?;
    let rows =
        lists.windows(2).flat_map(|ends| (ends[0]..ends[1]).sorted_by_key(|&row| keys.row(row as usize)));
    take(&columns[0], &Int32Array::from_iter_values(rows), None).map_err(Error::internal)
}

fn json_at(texts: &ArrayRef, row: usize) -> &str {
    if texts.is_null(row) { "null" } else { texts.as_string_view().value(row) }
}

/// The members are sorted by key, as Java compares strings.
fn json_object(columns: &[ArrayRef], rows: std::ops::Range<usize>) -> Result<String> {
    let keys = columns[0].as_string_view();
    if rows.clone().any(|row| keys.is_null(row)) {
        return Err(Error::bad_input("a key of JSON_OBJECTAGG is NULL"));
    }
    let rows =
        rows.sorted_by(|&a, &b| keys.value(a).encode_utf16().cmp(keys.value(b).encode_utf16())).collect_vec();
    if let Some(key) = rows.iter().map(|&row| keys.value(row)).duplicates().next() {
        return Err(Error::bad_input(format_args!("JSON_OBJECTAGG was given the key '{key}' twice")));
    }
    let member =
        |&row: &usize| format!("{}:{}", serde_json::Value::from(keys.value(row)), json_at(&columns[1], row));
    Ok(format!("{{{}}}", rows.iter().map(member).format(",")))
}
