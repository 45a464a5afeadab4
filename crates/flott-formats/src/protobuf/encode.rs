//! Rows as Protobuf messages, with the bytes that Java's generated code writes.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use flott_runtime::{Error, Result};
use flott_table::ChangeBatch;
use flott_table::types::{Field, Kind, Schema};
use prost_reflect::{FieldDescriptor, Kind as ProtoKind, MessageDescriptor};

use super::mapping::{self, Shape};
use super::wire::{DELIMITED, GROUP_END, GROUP_START, write_delimited, write_tag, write_varint, zigzag};
use crate::cell::{Cell, Cells};
use crate::fault::{Fault, Parsed, excerpt};
use crate::records::RecordEncoder;

pub(super) struct ProtobufEncoder {
    schema: Schema,
    writer: MessageWriter,
    /// Starts each record.
    prefix: Vec<u8>,
}

impl ProtobufEncoder {
    pub(super) fn new(
        message: &MessageDescriptor,
        schema: &Schema,
        null_string: &str,
        prefix: Vec<u8>,
    ) -> Result<Self> {
        let writer = MessageWriter::new(message, schema, null_string).map_err(Error::invalid)?;
        Ok(Self { schema: schema.clone(), writer, prefix })
    }
}

impl RecordEncoder for ProtobufEncoder {
    fn encode(&mut self, batch: &ChangeBatch, emit: &mut dyn FnMut(&[u8])) -> Result<()> {
        let columns = Cells::of_columns(&self.schema, batch.columns());
        let mut record = self.prefix.clone();
        for row in 0..batch.len() {
            record.truncate(self.prefix.len());
            self.writer.write(&mut record, &columns, row).map_err(Error::bad_input)?;
            emit(&record);
        }
        Ok(())
    }
}

/// The fields that have columns, in the order of their numbers.
struct MessageWriter(Vec<FieldWriter>);

struct FieldWriter {
    name: String,
    column: usize,
    step: WriteStep,
    is_required: bool,
    /// The positions of the fields of its `oneof`, its own too.
    oneof: Vec<usize>,
}

enum WriteStep {
    /// With whether the field has presence, and so is written even with its type's zero.
    Single(ValueWriter, bool),
    Repeated(ValueWriter),
    Packed(ValueWriter),
    /// With the field's number.
    Map(u32, Box<[ValueWriter; 2]>),
}

struct ValueWriter {
    number: u32,
    wire: u8,
    form: WireForm,
}

enum WireForm {
    /// A signed integer or a boolean.
    Varint,
    Uint32,
    Zigzag,
    Fixed32,
    Fixed64,
    /// With what stands for `NULL` in an array or a map.
    Bytes(Vec<u8>),
    Enum(EnumWriter),
    Message(MessageWriter),
}

struct EnumWriter {
    name: String,
    numbers: HashMap<String, i32>,
    first: i32,
    /// The numbers of a proto2 enum. A reader would drop any other.
    closed: Option<HashSet<i32>>,
}

impl MessageWriter {
    fn new(message: &MessageDescriptor, columns: &[Field], null_string: &str) -> Parsed<Self> {
        let column_of = |field: FieldDescriptor| columns.iter().position(|it| it.name == field.name());
        let mut fields = Vec::new();
        for (position, column) in columns.iter().enumerate() {
            let field =
                message.get_field_by_name(&column.name).ok_or_else(|| mapping::no_field(message, column))?;
            let step = WriteStep::new(&field, &column.ty.kind, null_string)
                .map_err(|fault| fault.in_column(&column.name))?;
            let oneof = field.containing_oneof();
            let oneof = oneof.iter().flat_map(|it| it.fields()).filter_map(column_of).collect();
            let (name, is_required) = (column.name.clone(), field.is_required());
            fields.push((field.number(), FieldWriter { name, column: position, step, is_required, oneof }));
        }
        if let Some(field) = message.fields().find(|it| it.is_required() && column_of(it.clone()).is_none()) {
            let name = field.full_name();
            return Err(Fault::syntax(format_args!(
                "the Protobuf field {name} is required, and has no column"
            )));
        }
        fields.sort_by_key(|(number, _)| *number);
        let order: Vec<_> = fields.iter().map(|(_, field)| field.column).collect();
        for member in fields.iter_mut().flat_map(|(_, field)| &mut field.oneof) {
            *member = order.iter().position(|column| column == member).unwrap_or_default();
        }
        Ok(Self(fields.into_iter().map(|(_, field)| field).collect()))
    }

    /// Without `columns`, all fields are `NULL`.
    fn write(&self, out: &mut Vec<u8>, columns: &[Cells<'_>], row: usize) -> Parsed {
        for field in &self.0 {
            let outcome = match columns.get(field.column).map_or(Cell::Null, |cells| cells.get(row)) {
                Cell::Null if field.is_required => {
                    Err(Fault::syntax("a required Protobuf field cannot be NULL"))
                }
                Cell::Null => Ok(()),
                _ if field.oneof.len() > 1
                    && self.chosen(&field.oneof, columns, row) != Some(field.column) =>
                {
                    Ok(())
                }
                cell => field.step.write(out, cell, row),
            };
            outcome.map_err(|fault| fault.in_column(&field.name))?;
        }
        Ok(())
    }

    /// Which column of a `oneof` is written: the last that has a value, as in Flink. But proto3's absent members are read
    /// as zeros, so a zero does not displace another value.
    fn chosen(&self, oneof: &[usize], columns: &[Cells<'_>], row: usize) -> Option<usize> {
        let rank = |field: &&FieldWriter| match (&field.step, columns[field.column].get(row)) {
            (_, Cell::Null) => (0, field.column),
            (WriteStep::Single(value, _), cell) if value.is_zero(&cell) => (1, field.column),
            _ => (2, field.column),
        };
        oneof.iter().map(|&member| &self.0[member]).max_by_key(rank).map(|field| field.column)
    }
}

fn is_zero(cell: &Cell<'_>) -> bool {
    match *cell {
        Cell::Boolean(value) => !value,
        Cell::Integer(value) => value == 0,
        Cell::Float(value) => value.to_bits() == 0,
        Cell::Double(value) => value.to_bits() == 0,
        Cell::Text(text) => text.is_empty(),
        Cell::Bytes(bytes) => bytes.is_empty(),
        _ => false,
    }
}

impl WriteStep {
    fn new(field: &FieldDescriptor, kind: &Kind, null_string: &str) -> Parsed<Self> {
        let value = |field: &FieldDescriptor, kind: &Kind| ValueWriter::new(field, kind, null_string);
        Ok(match mapping::shape(field, kind)? {
            Shape::Single(kind) => Self::Single(value(field, kind)?, field.supports_presence()),
            Shape::Repeated(kind) if mapping::is_packed(field) => Self::Packed(value(field, kind)?),
            Shape::Repeated(kind) => Self::Repeated(value(field, kind)?),
            Shape::Map([keys, values]) => {
                Self::Map(field.number(), Box::new([value(&keys.0, keys.1)?, value(&values.0, values.1)?]))
            }
        })
    }

    fn write(&self, out: &mut Vec<u8>, cell: Cell<'_>, row: usize) -> Parsed {
        let each = |mut rows: Range<usize>, write: &mut dyn FnMut(usize) -> Parsed| rows.try_for_each(write);
        match (self, cell) {
            (Self::Single(value, false), cell) if value.is_zero(&cell) => Ok(()),
            (Self::Single(value, _), cell) => value.write_field(out, cell, row),
            (_, Cell::Array(_, rows)) if rows.is_empty() => Ok(()),
            (Self::Repeated(value), Cell::Array(elements, rows)) => {
                each(rows, &mut |row| value.write_field(out, elements.get(row), row))
            }
            (Self::Packed(value), Cell::Array(elements, rows)) => {
                write_tag(out, value.number, DELIMITED);
                write_delimited(out, |out| each(rows, &mut |row| value.write(out, elements.get(row), row)))
            }
            (Self::Map(number, parts), Cell::Map(cells, rows)) => each(rows, &mut |row| {
                write_tag(out, *number, DELIMITED);
                write_delimited(out, |out| {
                    parts
                        .iter()
                        .zip(cells)
                        .try_for_each(|(part, cells)| part.write_field(out, cells.get(row), row))
                })
            }),
            _ => unreachable!("the step was chosen for the cells' type"),
        }
    }
}

impl ValueWriter {
    fn new(field: &FieldDescriptor, kind: &Kind, null_string: &str) -> Parsed<Self> {
        mapping::check_value(field, kind, false)?;
        let form = match (field.kind(), kind) {
            (ProtoKind::Message(message), Kind::Row(columns)) => {
                WireForm::Message(MessageWriter::new(&message, columns, null_string)?)
            }
            (ProtoKind::Enum(values), _) => {
                let listed = || mapping::enum_values(&values);
                WireForm::Enum(EnumWriter {
                    name: values.full_name().to_owned(),
                    numbers: listed().map(|(number, name)| (name.to_owned(), number)).collect(),
                    first: listed().next().map_or(0, |value| value.0),
                    closed: mapping::is_proto2(field).then(|| listed().map(|value| value.0).collect()),
                })
            }
            (ProtoKind::Uint32, _) => WireForm::Uint32,
            (ProtoKind::Sint32 | ProtoKind::Sint64, _) => WireForm::Zigzag,
            (ProtoKind::Fixed32 | ProtoKind::Sfixed32 | ProtoKind::Float, _) => WireForm::Fixed32,
            (ProtoKind::Fixed64 | ProtoKind::Sfixed64 | ProtoKind::Double, _) => WireForm::Fixed64,
            (ProtoKind::String, _) => WireForm::Bytes(null_string.into()),
            (ProtoKind::Bytes, _) => WireForm::Bytes(Vec::new()),
            _ => WireForm::Varint,
        };
        Ok(Self { number: field.number(), wire: mapping::wire_type(field), form })
    }

    fn is_zero(&self, cell: &Cell<'_>) -> bool {
        match &self.form {
            WireForm::Enum(values) => values.number(cell).is_ok_and(|number| number == 0),
            _ => is_zero(cell),
        }
    }

    #[inline]
    fn write_field(&self, out: &mut Vec<u8>, cell: Cell<'_>, row: usize) -> Parsed {
        write_tag(out, self.number, self.wire);
        self.write(out, cell, row)
    }

    /// Only in an array or a map can the cell be `NULL`, which Protobuf has not. A default is written instead.
    fn write(&self, out: &mut Vec<u8>, cell: Cell<'_>, row: usize) -> Parsed {
        let bits = match cell {
            Cell::Boolean(value) => value.into(),
            Cell::Integer(value) => value as u64,
            Cell::Float(value) => value.to_bits().into(),
            Cell::Double(value) => value.to_bits(),
            _ => 0,
        };
        match &self.form {
            WireForm::Varint => write_varint(out, bits),
            WireForm::Uint32 => write_varint(out, (bits as u32).into()),
            WireForm::Zigzag => write_varint(out, zigzag(bits as i64)),
            WireForm::Fixed32 => out.extend((bits as u32).to_le_bytes()),
            WireForm::Fixed64 => out.extend(bits.to_le_bytes()),
            WireForm::Enum(values) => write_varint(out, i64::from(values.number(&cell)?) as u64),
            WireForm::Bytes(null) => {
                let bytes = match cell {
                    Cell::Text(text) => text.as_bytes(),
                    Cell::Bytes(bytes) => bytes,
                    _ => null,
                };
                write_varint(out, bytes.len() as u64);
                out.extend_from_slice(bytes);
            }
            WireForm::Message(writer) => {
                let columns = if let Cell::Row(_, columns) = cell { columns } else { &[] };
                if self.wire == GROUP_START {
                    writer.write(out, columns, row)?;
                    write_tag(out, self.number, GROUP_END);
                } else {
                    write_delimited(out, |out| writer.write(out, columns, row))?;
                }
            }
        }
        Ok(())
    }
}

impl EnumWriter {
    /// Flink writes the first value in place of one that the enum lacks, and so loses it in silence.
    fn number(&self, cell: &Cell<'_>) -> Parsed<i32> {
        let unknown =
            |value: String| Fault::syntax(format_args!("the enum {} has no value {value}", self.name));
        match *cell {
            Cell::Text(name) => {
                self.numbers.get(name).copied().ok_or_else(|| unknown(format!("'{}'", excerpt(name))))
            }
            Cell::Integer(number) => i32::try_from(number)
                .ok()
                .filter(|number| self.closed.as_ref().is_none_or(|known| known.contains(number)))
                .ok_or_else(|| unknown(number.to_string())),
            _ => Ok(self.first),
        }
    }
}
