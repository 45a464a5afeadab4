//! Turns one column's arrays into streams, in ORC's direct encodings with the first version of runs.

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray};
use arrow::compute::{filter, is_not_null};
use flott_runtime::{Error, Result};
use flott_table::types::{Kind, MAX_LENGTH, Timestamp, map_entries, natives};
use orc_rust::proto::stream::Kind as StreamKind;
use orc_rust::proto::r#type::Kind as Stored;
use orc_rust::proto::{BinaryStatistics, ColumnStatistics, StringStatistics, Type};

use super::compression::Compression;
use super::time;

/// A stream of the open stripe. Its chunks are compressed as they fill.
struct StreamWriter {
    compression: Compression,
    content: Vec<u8>,
    stored: Vec<u8>,
}

impl StreamWriter {
    fn new(compression: Compression) -> Self {
        Self { compression, content: Vec::new(), stored: Vec::new() }
    }

    fn pack_full_chunks(&mut self) {
        let full = self.content.len() - self.content.len() % self.compression.chunk_bytes;
        self.compression.pack(&self.content[..full], &mut self.stored);
        self.content.drain(..full);
    }

    fn finish(&mut self) -> Vec<u8> {
        self.compression.pack(&std::mem::take(&mut self.content), &mut self.stored);
        std::mem::take(&mut self.stored)
    }
}

#[derive(Default)]
struct Bits {
    bytes: Vec<u8>,
    count: usize,
}

impl Bits {
    fn extend(&mut self, bits: impl Iterator<Item = bool>) {
        for bit in bits {
            self.bytes.resize(self.count / 8 + 1, 0);
            self.bytes[self.count / 8] |= u8::from(bit) << (7 - self.count % 8);
            self.count += 1;
        }
    }
}

pub(super) struct ColumnWriter {
    kind: Kind,
    present: Bits,
    has_null: bool,
    /// Bits are packed across batches, so they become runs only when the stripe ends.
    booleans: Bits,
    data: StreamWriter,
    /// Lengths, scales or nanoseconds.
    second: StreamWriter,
    children: Vec<ColumnWriter>,
    /// Over the whole file.
    totals: ColumnTotals,
}

#[derive(Default)]
struct ColumnTotals {
    values: u64,
    nulls: u64,
    /// Of strings.
    bytes: i64,
}

impl ColumnWriter {
    /// Adds its type, and those within it, to `types`.
    pub(super) fn new(kind: &Kind, compression: Compression, types: &mut Vec<Type>) -> Self {
        let column = types.len();
        types.push(type_of(kind));
        let inner = match (kind, kind.entry_types()) {
            (_, Some((key, value))) => vec![key, value],
            (Kind::Array(element), _) => vec![&**element],
            (Kind::Row(fields), _) => fields.iter().map(|field| &field.ty).collect(),
            _ => Vec::new(),
        };
        let mut children = Vec::new();
        for ty in inner {
            let child = types.len() as u32;
            types[column].subtypes.push(child);
            children.push(Self::new(&ty.kind, compression, types));
        }
        let (data, second) = (StreamWriter::new(compression), StreamWriter::new(compression));
        let (present, booleans, totals) = Default::default();
        Self { kind: kind.clone(), present, has_null: false, booleans, data, second, children, totals }
    }

    pub(super) fn write_fields(&mut self, fields: &[ArrayRef]) -> Result<()> {
        self.children.iter_mut().zip(fields).try_for_each(|(child, field)| child.write(field))
    }

    fn write(&mut self, array: &ArrayRef) -> Result<()> {
        let valid = is_not_null(array).map_err(Error::internal)?;
        self.present.extend(valid.values().iter());
        self.totals.values += valid.true_count() as u64;
        self.totals.nulls += valid.false_count() as u64;
        if array.null_count() == 0 {
            self.write_values(array)?;
        } else {
            self.has_null = true;
            self.write_values(&filter(array, &valid).map_err(Error::internal)?)?;
        }
        self.data.pack_full_chunks();
        self.second.pack_full_chunks();
        Ok(())
    }

    /// None of them is `NULL`.
    fn write_values(&mut self, array: &ArrayRef) -> Result<()> {
        let (data, second) = (&mut self.data.content, &mut self.second.content);
        match self.kind {
            Kind::Boolean => self.booleans.extend(array.as_boolean().values().iter()),
            Kind::TinyInt => put_bytes(&natives::<u8>(array), data),
            Kind::SmallInt => {
                put_integers(natives::<i16>(array).iter().map(|&value| value.into()), true, data)
            }
            Kind::Int | Kind::Date => {
                put_integers(natives::<i32>(array).iter().map(|&value| value.into()), true, data)
            }
            Kind::BigInt => put_integers(natives::<i64>(array).iter().copied(), true, data),
            Kind::Float => data.extend(natives::<f32>(array).iter().flat_map(|value| value.to_le_bytes())),
            Kind::Double => data.extend(natives::<f64>(array).iter().flat_map(|value| value.to_le_bytes())),
            Kind::Decimal(_, scale) => {
                natives::<i128>(array).iter().for_each(|&digits| put_varint(zigzag(digits), data));
                put_integers(std::iter::repeat_n(scale.into(), array.len()), true, second);
            }
            Kind::Timestamp(precision) | Kind::TimestampLtz(precision) => {
                let parts = |&ticks: &i64| {
                    let time = Timestamp::from_ticks(ticks, precision);
                    time::stored(time, matches!(self.kind, Kind::TimestampLtz(_))).ok_or_else(|| {
                        let time = time.to_naive().map(|time| time.to_string()).unwrap_or_default();
                        Error::bad_input(format_args!(
                            "cannot write the timestamp {time} as ORC, whose readers would take it for another"
                        ))
                    })
                };
                let parts = natives::<i64>(array).iter().map(parts).collect::<Result<Vec<_>>>()?;
                put_integers(parts.iter().map(|&(seconds, _)| seconds), true, data);
                put_integers(parts.iter().map(|&(_, nanos)| nanos), false, second);
            }
            Kind::Row(_) => return self.write_fields(array.as_struct().columns()),
            Kind::Array(_) | Kind::Map(..) | Kind::Multiset(_) => {
                let (list, offsets) = (array.as_list::<i32>(), array.as_list::<i32>().offsets());
                put_integers(offsets.lengths().map(|length| length as i64), false, second);
                let (start, end) = (offsets[0] as usize, offsets[list.len()] as usize);
                let parts = match self.kind {
                    Kind::Array(_) => vec![list.values()],
                    _ => <[_; 2]>::from(map_entries(list)).to_vec(),
                };
                return self
                    .write_fields(&Vec::from_iter(parts.iter().map(|part| part.slice(start, end - start))));
            }
            _ => {
                // ORC's own writer pads a `CHAR`, and its readers compare with padded values.
                let padded: Option<StringViewArray> = match self.kind {
                    Kind::Char(width @ 1..) => {
                        let pad = |text: &str| {
                            text.to_owned()
                                + &" ".repeat((width as usize).saturating_sub(text.chars().count()))
                        };
                        Some(array.as_string_view().iter().map(|text| text.map(pad)).collect())
                    }
                    _ => None,
                };
                let values: Vec<_> = match padded.as_ref().or(array.as_string_view_opt()) {
                    Some(texts) => texts.bytes_iter().collect(),
                    None => array.as_binary_view().bytes_iter().collect(),
                };
                values.iter().for_each(|value| data.extend_from_slice(value));
                self.totals.bytes += values.iter().map(|value| value.len() as i64).sum::<i64>();
                put_integers(values.iter().map(|value| value.len() as i64), false, second);
            }
        }
        Ok(())
    }

    pub(super) fn pending_bytes(&self) -> usize {
        let streams = [&self.data, &self.second].map(|stream| stream.content.len() + stream.stored.len());
        let own = streams[0] + streams[1] + self.present.bytes.len() + self.booleans.bytes.len();
        own + self.children.iter().map(Self::pending_bytes).sum::<usize>()
    }

    /// Adds the counts of this column, and then those of each within it. Hive plans its splits by them.
    pub(super) fn add_statistics(&self, columns: &mut Vec<ColumnStatistics>) {
        let ColumnTotals { values, nulls, bytes } = self.totals;
        columns.push(ColumnStatistics {
            number_of_values: Some(values),
            has_null: Some(nulls > 0),
            string_statistics: self
                .kind
                .is_string()
                .then(|| StringStatistics { sum: Some(bytes), ..Default::default() }),
            binary_statistics: self.kind.is_binary().then_some(BinaryStatistics { sum: Some(bytes) }),
            ..ColumnStatistics::default()
        });
        self.children.iter().for_each(|child| child.add_statistics(columns));
    }

    /// Ends the stripe. Adds the streams of this column, and then those of each column within it.
    pub(super) fn finish(&mut self, columns: &mut Vec<Vec<(StreamKind, Vec<u8>)>>) {
        use StreamKind::{Data, Length, Present, Secondary};
        let (mut streams, present) = (Vec::new(), std::mem::take(&mut self.present));
        if std::mem::take(&mut self.has_null) {
            let mut stream = StreamWriter::new(self.data.compression);
            put_bytes(&present.bytes, &mut stream.content);
            streams.push((Present, stream.finish()));
        }
        put_bytes(&std::mem::take(&mut self.booleans).bytes, &mut self.data.content);
        let (data, second) = ((Data, self.data.finish()), self.second.finish());
        match &self.kind {
            Kind::Row(_) => {}
            Kind::Array(_) | Kind::Map(..) | Kind::Multiset(_) => streams.push((Length, second)),
            Kind::Decimal(..) | Kind::Timestamp(_) | Kind::TimestampLtz(_) => {
                streams.extend([data, (Secondary, second)])
            }
            kind if kind.is_string() || kind.is_binary() => streams.extend([data, (Length, second)]),
            _ => streams.push(data),
        }
        columns.push(streams);
        self.children.iter_mut().for_each(|child| child.finish(columns));
    }
}

/// Without the numbers of the columns within it.
fn type_of(kind: &Kind) -> Type {
    let plain = |stored: Stored| Type { kind: Some(stored.into()), ..Type::default() };
    match *kind {
        Kind::Boolean => plain(Stored::Boolean),
        Kind::TinyInt => plain(Stored::Byte),
        Kind::SmallInt => plain(Stored::Short),
        Kind::Int => plain(Stored::Int),
        Kind::BigInt => plain(Stored::Long),
        Kind::Float => plain(Stored::Float),
        Kind::Double => plain(Stored::Double),
        Kind::Decimal(precision, scale) => {
            Type { precision: Some(precision.into()), scale: Some(scale.into()), ..plain(Stored::Decimal) }
        }
        Kind::Char(length @ 1..) => Type { maximum_length: Some(length), ..plain(Stored::Char) },
        Kind::VarChar(length @ 1..MAX_LENGTH) => {
            Type { maximum_length: Some(length), ..plain(Stored::Varchar) }
        }
        Kind::Date => plain(Stored::Date),
        Kind::Timestamp(_) => plain(Stored::Timestamp),
        Kind::TimestampLtz(_) => plain(Stored::TimestampInstant),
        Kind::Array(_) => plain(Stored::List),
        Kind::Map(..) | Kind::Multiset(_) => plain(Stored::Map),
        Kind::Row(ref fields) => Type {
            field_names: fields.iter().map(|field| field.name.clone()).collect(),
            ..plain(Stored::Struct)
        },
        _ if kind.is_binary() => plain(Stored::Binary),
        _ => plain(Stored::String),
    }
}

fn zigzag(value: i128) -> u128 {
    ((value << 1) ^ (value >> 127)).cast_unsigned()
}

fn put_varint(mut value: u128, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Cuts `values` into runs of 3 to 130 with one `step` between them, and up to 128 others between the runs. `put` gets
/// the first of a run with its step, and the others without one.
fn put_runs<T: Copy>(
    mut values: &[T],
    step: impl Fn(T, T) -> Option<i8>,
    put: impl Fn(T, Option<i8>, &mut Vec<u8>),
    out: &mut Vec<u8>,
) {
    let step_at = |values: &[T]| match *values {
        [a, b, c, ..] => step(a, b).filter(|&first| step(b, c) == Some(first)),
        _ => None,
    };
    while !values.is_empty() {
        let length = if let Some(first) = step_at(values) {
            let length = 1 + values
                .windows(2)
                .take(129)
                .take_while(|pair| step(pair[0], pair[1]) == Some(first))
                .count();
            out.push(length as u8 - 3);
            put(values[0], Some(first), out);
            length
        } else {
            let length =
                (0..values.len().min(128)).take_while(|&at| step_at(&values[at..]).is_none()).count();
            out.push((length as u8).wrapping_neg());
            values[..length].iter().for_each(|&value| put(value, None, out));
            length
        };
        values = &values[length..];
    }
}

fn put_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    put_runs(bytes, |a, b| (a == b).then_some(0), |byte, _, out| out.push(byte), out);
}

fn put_integers(values: impl Iterator<Item = i64>, is_signed: bool, out: &mut Vec<u8>) {
    let put = |value: i64, step: Option<i8>, out: &mut Vec<u8>| {
        out.extend(step.map(i8::cast_unsigned));
        put_varint(if is_signed { zigzag(value.into()) } else { value.cast_unsigned().into() }, out);
    };
    put_runs(&Vec::from_iter(values), |a, b| b.checked_sub(a)?.try_into().ok(), put, out);
}
