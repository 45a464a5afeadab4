//! Turns one column's streams into arrays of the table's type.
//!
//! A column stores only the values that are not `NULL`, and a bit for each place where the row around it is not.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, BinaryViewBuilder, BooleanArray, Int64Array, PrimitiveArray,
    new_null_array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::take;
use arrow::datatypes::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
};
use flott_table::types::{Kind, SessionZone, decimal, list_array, map_array, row_array, timestamp_array};
use orc_rust::proto::stream::Kind::{Data, DictionaryData, Length, Present, Secondary};
use orc_rust::proto::r#type::Kind as Stored;

use super::Decoded;
use super::compression::StreamReader;
use super::file::digits_of;
use super::runs::{BitRuns, ByteRuns, IntegerRuns};
use super::stripe::{Selection, StripeStreams};
use super::time::{WriterClock, from_julian};
use crate::conform::conform;

/// Of all lists or maps in a batch. A few damaged bytes could otherwise ask for any amount of memory.
const MAX_ELEMENTS: usize = 1 << 27;
const MAX_DICTIONARY: usize = 1 << 25;

pub(super) struct ColumnReader {
    name: String,
    kind: Kind,
    present: Option<BitRuns>,
    values: Values,
    children: Vec<ColumnReader>,
}

enum Values {
    Absent,
    Booleans(BitRuns),
    Bytes(ByteRuns),
    Integers(Stored, IntegerRuns),
    Dates {
        days: IntegerRuns,
        is_julian: bool,
    },
    Floats(StreamReader),
    Doubles(StreamReader),
    Decimals {
        digits: StreamReader,
        scales: IntegerRuns,
        precision: u8,
        scale: u8,
    },
    Timestamps {
        seconds: IntegerRuns,
        nanos: IntegerRuns,
        clock: WriterClock,
    },
    Strings(Strings),
    Dictionary(ArrayRef, IntegerRuns),
    /// The lengths of lists or of maps.
    Lists(IntegerRuns),
    Rows,
}

impl Values {
    fn new(column: usize, kind: &Kind, streams: &StripeStreams<'_>) -> Decoded<Self> {
        let ty = &streams.file.types[column];
        let (data, signed) = (streams.stream(column, Data), || streams.integers(column, Data, true));
        let lengths = || streams.integers(column, Length, false);
        let timestamps = |clock| Self::Timestamps {
            seconds: signed(),
            nanos: streams.integers(column, Secondary, false),
            clock,
        };
        Ok(match ty.kind() {
            Stored::Boolean => Self::Booleans(BitRuns::new(data)),
            Stored::Byte => Self::Bytes(ByteRuns::new(data)),
            stored @ (Stored::Short | Stored::Int | Stored::Long) => Self::Integers(stored, signed()),
            Stored::Date => Self::Dates { days: signed(), is_julian: streams.file.has_julian_dates },
            Stored::Float => Self::Floats(data),
            Stored::Double => Self::Doubles(data),
            Stored::Decimal => {
                let (precision, scale) = if let &Kind::Decimal(p, s) = kind { (p, s) } else { digits_of(ty) };
                Self::Decimals {
                    digits: data,
                    scales: streams.integers(column, Secondary, true),
                    precision,
                    scale,
                }
            }
            Stored::Timestamp => timestamps(streams.clock()?),
            Stored::TimestampInstant => timestamps(WriterClock::new(SessionZone::UTC, false)),
            stored @ (Stored::String | Stored::Varchar | Stored::Char | Stored::Binary) => {
                let is_text = stored != Stored::Binary && !kind.is_binary();
                let strings =
                    |bytes| Strings { bytes, lengths: lengths(), is_text, is_padded: stored == Stored::Char };
                match streams.dictionary_size(column) {
                    None => Self::Strings(strings(data)),
                    Some(size) if size > MAX_DICTIONARY => {
                        return Err(format!("a dictionary has more than {MAX_DICTIONARY} entries"));
                    }
                    Some(size) => {
                        let entries = strings(streams.stream(column, DictionaryData)).read(size, None)?;
                        Self::Dictionary(entries, streams.integers(column, Data, false))
                    }
                }
            }
            Stored::List | Stored::Map => Self::Lists(lengths()),
            Stored::Struct => Self::Rows,
            Stored::Union => return Err("a UNION cannot be read".to_owned()),
        })
    }
}

impl ColumnReader {
    pub(super) fn new(selection: &Selection, streams: &StripeStreams<'_>) -> Decoded<Self> {
        let Selection { name, kind, column, children } = selection;
        let values = column.map_or(Ok(Values::Absent), |column| Values::new(column, kind, streams));
        let children = children.iter().map(|child| Self::new(child, streams)).collect::<Decoded<_>>();
        Ok(Self {
            name: name.clone(),
            kind: kind.clone(),
            present: column.and_then(|column| streams.optional(column, Present)).map(BitRuns::new),
            values: values.map_err(|cause| in_column(name, cause))?,
            children: children.map_err(|cause| in_column(name, cause))?,
        })
    }

    /// The next `rows` values. `outer` has the `NULL`s of the row that they are fields of.
    pub(super) fn read(&mut self, rows: usize, outer: Option<&NullBuffer>) -> Decoded<ArrayRef> {
        let nulls = match &mut self.present {
            Some(present) => {
                present.read(stored_count(rows, outer)).map(|bits| Some(spread(bits, outer).into()))
            }
            None => Ok(outer.cloned()),
        };
        let values = nulls.and_then(|nulls| self.values(rows, nulls.filter(|nulls| nulls.null_count() > 0)));
        values.map_err(|cause| in_column(&self.name, cause))
    }

    fn values(&mut self, rows: usize, nulls: Option<NullBuffer>) -> Decoded<ArrayRef> {
        let (count, kind) = (stored_count(rows, nulls.as_ref()), &self.kind);
        let stored: ArrayRef = match &mut self.values {
            Values::Absent => return Ok(new_null_array(&kind.to_arrow(), rows)),
            Values::Rows => {
                let fields = if let Kind::Row(fields) = kind { &fields[..] } else { &[] };
                let columns = self.children.iter_mut().map(|child| child.read(rows, nulls.as_ref()));
                return Ok(row_array(fields, columns.collect::<Decoded<_>>()?, nulls, rows));
            }
            Values::Lists(lengths) => {
                let (lengths, total) = read_lengths(lengths, count, MAX_ELEMENTS)?;
                let offsets = OffsetBuffer::from_lengths(spread(lengths, nulls.as_ref()));
                let first = self.children[0].read(total, None)?;
                return Ok(match self.children.get_mut(1) {
                    Some(values) => map_array(offsets, first, values.read(total, None)?, nulls),
                    None => list_array(offsets, first, nulls),
                });
            }
            Values::Booleans(bits) => {
                Arc::new(BooleanArray::new(spread(bits.read(count)?, nulls.as_ref()).into(), nulls))
            }
            Values::Bytes(bytes) => Arc::new(primitives::<Int8Type>(
                bytes.read(count)?.into_iter().map(u8::cast_signed).collect(),
                nulls,
            )),
            Values::Integers(Stored::Short, runs) => narrowed::<Int16Type>(runs.read(count)?, nulls)?,
            Values::Integers(Stored::Int, runs) => narrowed::<Int32Type>(runs.read(count)?, nulls)?,
            Values::Integers(_, runs) => Arc::new(primitives::<Int64Type>(runs.read(count)?, nulls)),
            Values::Dates { days, is_julian } => {
                let mut days = days.read(count)?;
                if *is_julian {
                    days.iter_mut()
                        .filter(|day| **day > i32::MIN.into())
                        .for_each(|day| *day = from_julian(*day));
                }
                narrowed::<Date32Type>(days, nulls)?
            }
            Values::Floats(bytes) => {
                Arc::new(primitives::<Float32Type>(fixed(bytes, count, f32::from_le_bytes)?, nulls))
            }
            Values::Doubles(bytes) => {
                Arc::new(primitives::<Float64Type>(fixed(bytes, count, f64::from_le_bytes)?, nulls))
            }
            &mut Values::Decimals { ref mut digits, ref mut scales, precision, scale } => {
                let value = |own_scale: i64| {
                    let zigzag = digits.varint()?;
                    let digits = (zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed();
                    let own = i8::try_from(own_scale).ok().filter(|_| digits != i128::MIN);
                    own.and_then(|own| decimal::rescale(digits, own.into(), precision, scale)).ok_or_else(
                        || {
                            format!(
                                "no DECIMAL({precision}, {scale}) holds {digits}E{}",
                                own_scale.saturating_neg()
                            )
                        },
                    )
                };
                let values = scales.read(count)?.into_iter().map(value).collect::<Decoded<_>>()?;
                let data_type = Kind::Decimal(precision, scale).to_arrow();
                Arc::new(primitives::<Decimal128Type>(values, nulls).with_data_type(data_type))
            }
            Values::Timestamps { seconds, nanos, clock } => {
                let precision = if let &(Kind::Timestamp(p) | Kind::TimestampLtz(p)) = kind { p } else { 6 };
                let value = |(seconds, nanos)| {
                    let instant = clock.instant(seconds, nanos);
                    let time = match kind {
                        Kind::TimestampLtz(_) => instant,
                        _ => instant.and_then(|instant| clock.reading(instant)),
                    };
                    let time = time.ok_or("a timestamp is out of range")?;
                    time.to_ticks(precision).ok_or_else(|| {
                        let time = time.to_naive().map(|time| time.to_string()).unwrap_or_default();
                        format!("the timestamp {time} needs a lower precision than {precision}")
                    })
                };
                let values = seconds.read(count)?.into_iter().zip(nanos.read(count)?).map(value);
                timestamp_array(&primitives::<Int64Type>(values.collect::<Decoded<_>>()?, nulls), precision)
            }
            Values::Strings(strings) => strings.read(count, nulls.as_ref())?,
            Values::Dictionary(entries, indexes) => {
                let indexes = indexes.read(count)?;
                if indexes.iter().any(|index| index.cast_unsigned() >= entries.len() as u64) {
                    return Err("a value is not in the dictionary".to_owned());
                }
                let indexes: Int64Array = primitives(indexes, nulls);
                take(entries, &indexes, None).map_err(|cause| cause.to_string())?
            }
        };
        conform(&stored, kind, SessionZone::UTC).map_err(|cause| cause.to_string())
    }
}

struct Strings {
    bytes: StreamReader,
    lengths: IntegerRuns,
    is_text: bool,
    /// Flink reads a `CHAR` without the spaces at its end.
    is_padded: bool,
}

impl Strings {
    fn read(&mut self, count: usize, nulls: Option<&NullBuffer>) -> Decoded<ArrayRef> {
        let (lengths, total) = read_lengths(&mut self.lengths, count, i32::MAX as usize)?;
        let mut bytes = Vec::new();
        self.bytes.append(total, &mut bytes)?;
        let (bytes, lengths) = (arrow::buffer::Buffer::from_vec(bytes), spread(lengths, nulls));
        let mut views = BinaryViewBuilder::with_capacity(lengths.len());
        let (block, mut start) = (views.append_block(bytes.clone()), 0);
        for (row, length) in lengths.into_iter().enumerate() {
            if nulls.is_some_and(|nulls| nulls.is_null(row)) {
                views.append_null();
                continue;
            }
            let spaces =
                bytes[start..start + length].iter().rev().take_while(|&&byte| self.is_padded && byte == b' ');
            let kept = length - spaces.count();
            views.try_append_view(block, start as u32, kept as u32).map_err(|cause| cause.to_string())?;
            start += length;
        }
        match self.is_text {
            true => Ok(Arc::new(views.finish().to_string_view().map_err(|_| "a string is not valid UTF-8")?)),
            false => Ok(Arc::new(views.finish())),
        }
    }
}

/// The row that holds all columns has no name.
fn in_column(name: &str, cause: String) -> String {
    if name.is_empty() { cause } else { format!("column `{name}`: {cause}") }
}

fn stored_count(rows: usize, nulls: Option<&NullBuffer>) -> usize {
    rows - nulls.map_or(0, NullBuffer::null_count)
}

/// Puts a default in the place of each `NULL`.
fn spread<T: Copy + Default>(values: Vec<T>, nulls: Option<&NullBuffer>) -> Vec<T> {
    let Some(nulls) = nulls else { return values };
    let mut all = vec![T::default(); nulls.len()];
    nulls.valid_indices().zip(values).for_each(|(row, value)| all[row] = value);
    all
}

fn primitives<T: ArrowPrimitiveType>(values: Vec<T::Native>, nulls: Option<NullBuffer>) -> PrimitiveArray<T> {
    PrimitiveArray::new(spread(values, nulls.as_ref()).into(), nulls)
}

fn narrowed<T>(values: Vec<i64>, nulls: Option<NullBuffer>) -> Decoded<ArrayRef>
where
    T: ArrowPrimitiveType<Native: TryFrom<i64>>,
{
    let narrow =
        |value: i64| value.try_into().map_err(|_| format!("{value} is out of the range of its type"));
    Ok(Arc::new(primitives::<T>(values.into_iter().map(narrow).collect::<Decoded<_>>()?, nulls)))
}

fn fixed<T, const N: usize>(
    stream: &mut StreamReader,
    count: usize,
    value: fn([u8; N]) -> T,
) -> Decoded<Vec<T>> {
    let mut bytes = Vec::new();
    stream.append(count * N, &mut bytes)?;
    Ok(bytes.as_chunks().0.iter().copied().map(value).collect())
}

/// With their sum, which is at most `limit`.
fn read_lengths(runs: &mut IntegerRuns, count: usize, limit: usize) -> Decoded<(Vec<usize>, usize)> {
    let lengths: Vec<_> = runs.read(count)?.into_iter().map(|length| length as usize).collect();
    match lengths.iter().copied().fold(0, usize::saturating_add) {
        total if total > limit => Err(format!("the lengths of {count} values add up to more than {limit}")),
        total => Ok((lengths, total)),
    }
}
