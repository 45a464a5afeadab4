//! Columns to rows, a column at a time.

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, ListArray};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::datatypes::DataType;
use flott_runtime::hash_bytes;

use super::{PADDING, Rows, fixed_width};

impl Rows {
    /// Copies the `len` rows of `columns`.
    pub fn encode(columns: &[ArrayRef], len: usize) -> Rows {
        let columns: Vec<ColumnEncoder> = columns.iter().map(ColumnEncoder::new).collect();
        let fixed = columns.iter().filter_map(ColumnEncoder::fixed_length).sum();
        let mut offsets = vec![fixed; len + 1];
        offsets[0] = 0;
        for column in &columns {
            column.measure(&mut offsets[1..]);
        }
        // Each row's length becomes its start, which writing then moves to its end.
        let mut total = 0;
        for offset in &mut offsets[1..] {
            total += std::mem::replace(offset, total);
        }
        let mut bytes = vec![0; total + PADDING];
        for column in &columns {
            column.write(&mut bytes, &mut offsets[1..]);
        }
        Rows { bytes, offsets }
    }
}

/// The `hash_bytes` of each encoded row. The usual key, one number with no `NULL`s, is hashed where it lies.
pub fn row_hashes(columns: &[ArrayRef], len: usize) -> Vec<u64> {
    fn of_fixed<const WIDTH: usize>(values: &[u8], len: usize) -> Vec<u64> {
        let hash = |value: &[u8; WIDTH]| {
            let mut encoded = [1; 9];
            encoded[1..=WIDTH].copy_from_slice(value);
            hash_bytes(&encoded[..=WIDTH])
        };
        values.as_chunks().0[..len].iter().map(hash).collect()
    }
    let only = if let [only] = columns {
        only.data_type().is_primitive().then(|| ColumnEncoder::new(only))
    } else {
        None
    };
    match only {
        Some(ColumnEncoder { values: EncodedValues::Fixed { width: 4, bytes }, nulls: None }) => {
            of_fixed::<4>(&bytes, len)
        }
        Some(ColumnEncoder { values: EncodedValues::Fixed { width: 8, bytes }, nulls: None }) => {
            of_fixed::<8>(&bytes, len)
        }
        _ => Rows::encode(columns, len).iter().map(hash_bytes).collect(),
    }
}

struct ColumnEncoder {
    values: EncodedValues,
    nulls: Option<NullBuffer>,
}

enum EncodedValues {
    Fixed { width: usize, bytes: Buffer },
    Strings(BinaryViewArray),
    Structs(Rows),
    Lists { lists: ListArray, elements: Rows },
}

impl ColumnEncoder {
    fn new(array: &ArrayRef) -> Self {
        let values = match array.data_type() {
            DataType::Null => EncodedValues::Fixed { width: 0, bytes: Buffer::default() },
            DataType::Boolean => {
                let bytes: Vec<u8> = array.as_boolean().values().iter().map(u8::from).collect();
                EncodedValues::Fixed { width: 1, bytes: Buffer::from_vec(bytes) }
            }
            DataType::Utf8View => EncodedValues::Strings(array.as_string_view().clone().to_binary_view()),
            DataType::Struct(_) => {
                EncodedValues::Structs(Rows::encode(array.as_struct().columns(), array.len()))
            }
            DataType::List(_) => {
                let lists = array.as_list::<i32>().clone();
                let offsets = lists.value_offsets();
                let used = (offsets[lists.len()] - offsets[0]) as usize;
                let elements = Rows::encode(&[lists.values().slice(offsets[0] as usize, used)], used);
                EncodedValues::Lists { lists, elements }
            }
            other => match fixed_width(other) {
                Some(width) => {
                    let data = array.to_data();
                    EncodedValues::Fixed { width, bytes: data.buffers()[0].slice(data.offset() * width) }
                }
                None => EncodedValues::Strings(array.as_binary_view().clone()),
            },
        };
        Self { values, nulls: array.logical_nulls().filter(|nulls| nulls.null_count() > 0) }
    }

    fn fixed_length(&self) -> Option<usize> {
        match self.values {
            EncodedValues::Fixed { width, .. } => Some(1 + width),
            _ => None,
        }
    }

    #[inline]
    fn is_valid(&self, row: usize) -> bool {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
    }

    /// The bytes of a value that has no fixed width.
    #[inline(always)]
    fn variable(&self, row: usize) -> Option<&[u8]> {
        self.is_valid(row).then(|| match &self.values {
            EncodedValues::Fixed { .. } => &[][..],
            EncodedValues::Strings(strings) => strings.value(row),
            EncodedValues::Structs(rows) => rows.row(row),
            EncodedValues::Lists { lists, elements } => {
                let offsets = lists.value_offsets();
                let start_of = |row: usize| elements.offsets[(offsets[row] - offsets[0]) as usize];
                &elements.bytes[start_of(row)..start_of(row + 1)]
            }
        })
    }

    fn measure(&self, lengths: &mut [usize]) {
        if self.fixed_length().is_some() {
            return;
        }
        for (row, length) in lengths.iter_mut().enumerate() {
            *length += self
                .variable(row)
                .map_or(1, |value| (value.len() + 1).ilog2() as usize / 7 + 1 + value.len());
        }
    }

    /// Writes each value at its cursor in `out`, which is zeroed, and moves the cursor past it.
    fn write(&self, out: &mut [u8], cursors: &mut [usize]) {
        match &self.values {
            EncodedValues::Fixed { width: 0, .. } => cursors.iter_mut().for_each(|cursor| *cursor += 1),
            EncodedValues::Fixed { width: 1, bytes } => self.write_fixed::<1>(bytes, out, cursors),
            EncodedValues::Fixed { width: 2, bytes } => self.write_fixed::<2>(bytes, out, cursors),
            EncodedValues::Fixed { width: 4, bytes } => self.write_fixed::<4>(bytes, out, cursors),
            EncodedValues::Fixed { width: 8, bytes } => self.write_fixed::<8>(bytes, out, cursors),
            EncodedValues::Fixed { bytes, .. } => self.write_fixed::<16>(bytes, out, cursors),
            _ => self.write_variable(out, cursors),
        }
    }

    fn write_fixed<const WIDTH: usize>(&self, values: &[u8], out: &mut [u8], cursors: &mut [usize]) {
        for (row, (value, cursor)) in values.as_chunks::<WIDTH>().0.iter().zip(cursors).enumerate() {
            if self.is_valid(row) {
                let target = &mut out[*cursor..][..1 + WIDTH];
                target[0] = 1;
                target[1..].copy_from_slice(value);
            }
            *cursor += 1 + WIDTH;
        }
    }

    fn write_variable(&self, out: &mut [u8], cursors: &mut [usize]) {
        for (row, cursor) in cursors.iter_mut().enumerate() {
            let Some(value) = self.variable(row) else {
                *cursor += 1;
                continue;
            };
            let mut header = value.len() + 1;
            while header >= 0x80 {
                out[*cursor] = header as u8 | 0x80;
                *cursor += 1;
                header >>= 7;
            }
            out[*cursor] = header as u8;
            copy(value, &mut out[*cursor + 1..][..value.len()]);
            *cursor += 1 + value.len();
        }
    }
}

/// For short values, two moves that overlap cost less than a call of `memcpy`.
#[inline(always)]
fn copy(from: &[u8], to: &mut [u8]) {
    #[inline(always)]
    fn ends<const N: usize>(from: &[u8], to: &mut [u8]) {
        to[..N].copy_from_slice(&from[..N]);
        to[from.len() - N..][..N].copy_from_slice(&from[from.len() - N..][..N]);
    }
    match from.len() {
        4..8 => ends::<4>(from, to),
        8..=16 => ends::<8>(from, to),
        _ => to.copy_from_slice(from),
    }
}
