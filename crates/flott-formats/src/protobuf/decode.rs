//! Protobuf messages into columns.
//!
//! A [`MessageReader`] is the plan for one message type and one `ROW`. It reads in two steps. [`MessageReader::merge`] writes
//! each field that it meets over or after what the row has, since a later value replaces an earlier one, a repeated field
//! grows, and a message that comes twice is merged. Only when no more can come does [`MessageReader::complete`] fill in
//! the defaults. Fields without a column are skipped unseen, unless they are required or displace another of their `oneof`.

use std::borrow::Cow;

use flott_table::ChangeBatch;
use flott_table::types::{Field, Kind};
use itertools::Itertools;
use prost_reflect::{FieldDescriptor, Kind as ProtoKind, MessageDescriptor, Value};

use super::mapping::{self, ReadRules, Shape};
use super::wire::{DELIMITED, GROUP_END, WireInput, cut_off, unzigzag};
use crate::column::Column;
use crate::fault::{Fault, Parsed};
use crate::stored_number::read_integer;

/// Fields with numbers below this are found by index, and the others by search.
const INDEXED_NUMBERS: u32 = 2048;

/// Java's name for a number that a proto3 enum does not have.
const UNRECOGNIZED: &str = "UNRECOGNIZED";

/// Names of enums and defaults take next to nothing in a message, so the size of the input does not limit them. This does.
const MAX_COLUMN_BYTES: usize = 1 << 30;

/// The rows of a batch, which may come from several readers.
pub(super) struct ProtobufRows {
    column: Column,
    rows: usize,
}

impl ProtobufRows {
    pub(super) fn new(fields: &[Field]) -> Self {
        Self { column: Column::new(&Kind::Row(fields.into())), rows: 0 }
    }

    #[inline]
    pub(super) fn add(&mut self, reader: &mut MessageReader, message: &[u8]) -> Parsed {
        reader.open(&mut self.column, self.rows);
        let columns = &mut self.column.children;
        let outcome = (reader.merge(&mut WireInput(message), None, columns, self.rows))
            .and_then(|_| reader.complete(columns, self.rows, true));
        match outcome {
            Ok(()) => self.rows += 1,
            Err(_) => self.column.clear_from(self.rows),
        }
        outcome
    }

    pub(super) fn len(&self) -> usize {
        self.rows
    }

    pub(super) fn finish(&mut self) -> ChangeBatch {
        let rows = std::mem::take(&mut self.rows);
        ChangeBatch::inserts(self.column.finish_fields(rows), rows)
    }
}

pub(super) struct MessageReader {
    /// In the order of their numbers.
    fields: Vec<FieldReader>,
    /// The position in `fields` for each low number, or one past their end.
    positions: Vec<u32>,
    /// The positions of the fields that `complete` has work for, each with the column, if any, whose value saves that work.
    to_complete: Vec<(usize, Option<usize>)>,
    has_required: bool,
    /// Whether faults name its fields, as they do not those of a map's entry.
    is_named: bool,
}

struct FieldReader {
    number: u32,
    wire: u8,
    name: String,
    /// Its column among the row's, unless the step is `Notice`.
    column: usize,
    step: FieldStep,
    /// The columns of the other fields of its `oneof`.
    rivals: Vec<usize>,
    /// Whether it has a value when it is absent.
    has_default: bool,
    is_required: bool,
    /// Whether the message that is being read has had it. It is reset only if a field is required.
    seen: bool,
}

enum FieldStep {
    /// With its default.
    Scalar(Scalar, Value),
    Message(MessageReader),
    /// With whether it can be packed.
    Scalars(Scalar, bool),
    Messages(MessageReader),
    /// With the reader of an entry.
    Map(MessageReader),
    /// A field without a column, whose presence matters. A closed enum is present only with one of its numbers.
    Notice(Option<EnumReader>),
}

enum Scalar {
    Int32,
    /// For a `BIGINT`. In an `INT`, the upper half of an unsigned type is negative, as in Java.
    Uint32,
    Int64,
    Sint32,
    Sint64,
    Sfixed32,
    /// For a `BIGINT`.
    Fixed32,
    Fixed64,
    Bool,
    Float,
    Double,
    Text,
    /// A proto2 string, in which Java replaces what is not UTF-8.
    LossyText,
    Bytes,
    Enum(EnumReader),
}

struct EnumReader {
    /// In the order of their numbers.
    names: Vec<(i32, String)>,
    /// In proto2, a field with an unknown number counts as an unknown field.
    is_closed: bool,
}

impl MessageReader {
    pub(super) fn new(message: &MessageDescriptor, columns: &[Field], rules: ReadRules) -> Parsed<Self> {
        let mut fields = Vec::new();
        for (position, column) in columns.iter().enumerate() {
            match message.get_field_by_name(&column.name) {
                Some(field) => fields.push(
                    FieldReader::new(&field, position, &column.ty.kind, rules)
                        .map_err(|fault| fault.in_column(&column.name))?,
                ),
                None if rules.evolving && column.ty.nullable => {}
                None => return Err(mapping::no_field(message, column)),
            }
        }
        let column_of = |field: &FieldDescriptor| columns.iter().position(|it| it.name == field.name());
        for field in message.fields() {
            let oneof = field.containing_oneof();
            let others = oneof.iter().flat_map(|oneof| oneof.fields()).filter(|other| *other != field);
            let rivals = others.filter_map(|other| column_of(&other)).collect_vec();
            if let Some(reader) = fields.iter_mut().find(|reader| reader.number == field.number()) {
                reader.rivals = rivals;
            } else if field.is_required() || !rivals.is_empty() {
                let step = FieldStep::Notice(EnumReader::new(&field).filter(|values| values.is_closed));
                fields.push(FieldReader { rivals, ..FieldReader::of_step(&field, 0, step, false) });
            }
        }
        Ok(Self::of_fields(fields, true))
    }

    fn of_fields(mut fields: Vec<FieldReader>, is_named: bool) -> Self {
        fields.sort_by_key(|field| field.number);
        let mut positions = Vec::new();
        for (position, field) in (0..).zip(&fields).filter(|(_, field)| field.number < INDEXED_NUMBERS) {
            positions.resize(field.number as usize, u32::MAX);
            positions.push(position);
        }
        let has_work = |field: &FieldReader| {
            field.has_default || field.is_required || matches!(field.step, FieldStep::Message(_))
        };
        let settled_by = |field: &FieldReader| {
            (!field.is_required && !matches!(field.step, FieldStep::Message(_))).then_some(field.column)
        };
        let to_complete = fields.iter().positions(has_work).map(|at| (at, settled_by(&fields[at]))).collect();
        Self {
            has_required: fields.iter().any(|field| field.is_required),
            fields,
            positions,
            to_complete,
            is_named,
        }
    }

    /// Starts a new message at `row`.
    #[inline]
    fn open(&mut self, column: &mut Column, row: usize) {
        column.open_row(row);
        if self.has_required {
            self.fields.iter_mut().for_each(|field| field.seen = false);
        }
    }

    #[inline]
    fn field(&mut self, number: u32) -> Option<&mut FieldReader> {
        let position = match self.positions.get(number as usize) {
            Some(&position) => position as usize,
            None if number < INDEXED_NUMBERS => return None,
            None => self.fields.binary_search_by_key(&number, |field| field.number).ok()?,
        };
        self.fields.get_mut(position)
    }

    /// Reads to the end of `input`, or of the `group`. Returns whether it passed over a number that a closed enum lacks.
    fn merge(
        &mut self,
        input: &mut WireInput<'_>,
        group: Option<u32>,
        columns: &mut [Column],
        row: usize,
    ) -> Parsed<bool> {
        let (mut passed_over, is_named) = (false, self.is_named);
        while !input.is_empty() {
            let (number, wire) = input.tag()?;
            match self.field(number).filter(|field| field.accepts(wire)) {
                Some(field) => match field.read(input, wire, columns, row) {
                    Ok(true) => {
                        field.seen = true;
                        field.rivals.iter().for_each(|&rival| columns[rival].clear_from(row));
                    }
                    Ok(false) => passed_over = true,
                    Err(fault) => return Err(field.blame(fault, is_named)),
                },
                None if wire == GROUP_END && group == Some(number) => return Ok(passed_over),
                None => input.skip(number, wire)?,
            }
        }
        if group.is_some() { Err(cut_off()) } else { Ok(passed_over) }
    }

    /// Merges the value of a field, which is a group or has its length before it.
    #[inline]
    fn merge_value(
        &mut self,
        input: &mut WireInput<'_>,
        (number, wire): (u32, u8),
        columns: &mut [Column],
        row: usize,
    ) -> Parsed<bool> {
        match wire {
            DELIMITED => self.merge(&mut WireInput(input.delimited()?), None, columns, row),
            _ => self.merge(input, Some(number), columns, row),
        }
    }

    /// Gives absent fields their defaults. A message that `was_sent`, and is no default itself, needs its required fields.
    fn complete(&mut self, columns: &mut [Column], row: usize, was_sent: bool) -> Parsed {
        for &(position, settled_by) in &self.to_complete {
            if settled_by.is_some_and(|column| columns[column].has(row)) {
                continue;
            }
            let field = &mut self.fields[position];
            field.complete(columns, row, was_sent).map_err(|fault| field.blame(fault, self.is_named))?;
        }
        Ok(())
    }
}

impl FieldReader {
    fn new(field: &FieldDescriptor, column: usize, kind: &Kind, rules: ReadRules) -> Parsed<Self> {
        let step = match mapping::shape(field, kind)? {
            Shape::Single(kind) => FieldStep::of_value(field, kind, rules)?,
            Shape::Repeated(element) => match FieldStep::of_value(field, element, rules)? {
                FieldStep::Scalar(scalar, _) => FieldStep::Scalars(scalar, mapping::is_packable(field)),
                FieldStep::Message(reader) => FieldStep::Messages(reader),
                _ => unreachable!("a value is a scalar or a message"),
            },
            Shape::Map(parts) => {
                let part = |(column, (part, kind)): (usize, &(FieldDescriptor, &Kind))| {
                    Ok(Self::of_step(part, column, FieldStep::of_value(part, kind, rules)?, true))
                };
                FieldStep::Map(MessageReader::of_fields(
                    parts.iter().enumerate().map(part).collect::<Parsed<_>>()?,
                    false,
                ))
            }
        };
        let has_default = match step {
            FieldStep::Scalar(..) => rules.scalar_defaults || !field.supports_presence(),
            _ => rules.nested_defaults,
        };
        Ok(Self::of_step(field, column, step, has_default))
    }

    fn of_step(field: &FieldDescriptor, column: usize, step: FieldStep, has_default: bool) -> Self {
        Self {
            number: field.number(),
            wire: mapping::wire_type(field),
            name: field.name().to_owned(),
            column,
            step,
            rivals: Vec::new(),
            has_default,
            is_required: field.is_required(),
            seen: false,
        }
    }

    /// With another wire type, it is an unknown field.
    #[inline]
    fn accepts(&self, wire: u8) -> bool {
        wire == self.wire || wire == DELIMITED && matches!(self.step, FieldStep::Scalars(_, true))
    }

    #[cold]
    fn blame(&self, fault: Fault, is_named: bool) -> Fault {
        if is_named { fault.in_column(&self.name) } else { fault }
    }

    /// Returns whether the field counts as present.
    #[inline(always)]
    fn read(
        &mut self,
        input: &mut WireInput<'_>,
        wire: u8,
        columns: &mut [Column],
        row: usize,
    ) -> Parsed<bool> {
        let tag = (self.number, wire);
        match &mut self.step {
            FieldStep::Scalar(scalar, _) => return scalar.read(input, &mut columns[self.column], row),
            FieldStep::Message(reader) => {
                let column = &mut columns[self.column];
                if !column.has(row) {
                    reader.open(column, row);
                }
                reader.merge_value(input, tag, &mut column.children, row)?;
            }
            FieldStep::Scalars(scalar, _) => {
                let column = &mut columns[self.column];
                let mut end = column.entries();
                if wire == self.wire {
                    end += usize::from(scalar.read(input, &mut column.children[0], end)?);
                } else {
                    let mut packed = WireInput(input.delimited()?);
                    while !packed.is_empty() {
                        end += usize::from(scalar.read(&mut packed, &mut column.children[0], end)?);
                    }
                }
                column.extend_list(row, end);
            }
            FieldStep::Messages(reader) => {
                let column = &mut columns[self.column];
                let (end, element) = (column.entries(), &mut column.children[0]);
                reader.open(element, end);
                reader.merge_value(input, tag, &mut element.children, end)?;
                reader.complete(&mut element.children, end, true)?;
                column.extend_list(row, end + 1);
            }
            FieldStep::Map(reader) => {
                let column = &mut columns[self.column];
                let (end, entry) = (column.entries(), &mut column.children);
                // An entry that was bad or passed over may have left its key here.
                entry.iter_mut().for_each(|part| part.clear_from(end));
                if !reader.merge_value(input, tag, entry, end)? || entry[1].has(end) {
                    reader.complete(entry, end, true)?;
                    column.extend_list(row, end + 1);
                }
            }
            FieldStep::Notice(Some(values)) => return Ok(values.name(input.varint()? as i32).is_some()),
            FieldStep::Notice(None) => input.skip(self.number, wire)?,
        }
        Ok(true)
    }

    #[inline(never)]
    fn complete(&mut self, columns: &mut [Column], row: usize, was_sent: bool) -> Parsed {
        if self.is_required && was_sent && !self.seen {
            return Err(Fault::syntax("the field is required, and the message lacks it"));
        }
        match &mut self.step {
            FieldStep::Notice(_) => {}
            FieldStep::Message(reader) => {
                let column = &mut columns[self.column];
                if column.has(row) {
                    reader.complete(&mut column.children, row, true)?;
                } else if self.has_default {
                    column.open_row(row);
                    reader.complete(&mut column.children, row, false)?;
                }
            }
            _ if !self.has_default || columns[self.column].has(row) => {}
            FieldStep::Scalar(scalar, default) => scalar.set(default, &mut columns[self.column], row)?,
            _ => drop(columns[self.column].open_list(row)),
        }
        Ok(())
    }
}

impl FieldStep {
    /// The step for one of the field's values.
    fn of_value(field: &FieldDescriptor, kind: &Kind, rules: ReadRules) -> Parsed<Self> {
        mapping::check_value(field, kind, rules.evolving)?;
        let file = field.parent_file();
        let is_checked = !mapping::is_proto2(field)
            || field.parent_message().is_map_entry()
            || file.file_descriptor_proto().options.as_ref().is_some_and(|it| it.java_string_check_utf8());
        let scalar = match (field.kind(), kind) {
            (ProtoKind::Message(message), Kind::Row(columns)) => {
                return MessageReader::new(&message, columns, rules).map(Self::Message);
            }
            (ProtoKind::Uint32, Kind::BigInt) => Scalar::Uint32,
            (ProtoKind::Fixed32, Kind::BigInt) => Scalar::Fixed32,
            (ProtoKind::Int32 | ProtoKind::Uint32, _) => Scalar::Int32,
            (ProtoKind::Int64 | ProtoKind::Uint64, _) => Scalar::Int64,
            (ProtoKind::Sint32, _) => Scalar::Sint32,
            (ProtoKind::Sint64, _) => Scalar::Sint64,
            (ProtoKind::Fixed32 | ProtoKind::Sfixed32, _) => Scalar::Sfixed32,
            (ProtoKind::Fixed64 | ProtoKind::Sfixed64, _) => Scalar::Fixed64,
            (ProtoKind::Bool, _) => Scalar::Bool,
            (ProtoKind::Float, _) => Scalar::Float,
            (ProtoKind::Double, _) => Scalar::Double,
            (ProtoKind::String, _) if is_checked => Scalar::Text,
            (ProtoKind::String, _) => Scalar::LossyText,
            _ => EnumReader::new(field).map_or(Scalar::Bytes, Scalar::Enum),
        };
        Ok(Self::Scalar(scalar, field.default_value()))
    }
}

impl Scalar {
    /// Returns whether it wrote a value.
    #[inline(always)]
    fn read(&self, input: &mut WireInput<'_>, column: &mut Column, row: usize) -> Parsed<bool> {
        match self {
            Self::Int32 => column.set_integer(row, (input.varint()? as i32).into()),
            Self::Uint32 => column.set_integer(row, (input.varint()? as u32).into()),
            Self::Int64 => column.set_integer(row, input.varint()? as i64),
            Self::Sint32 => column.set_integer(row, unzigzag((input.varint()? as u32).into())),
            Self::Sint64 => column.set_integer(row, unzigzag(input.varint()?)),
            Self::Sfixed32 => column.set_integer(row, i32::from_le_bytes(input.array()?).into()),
            Self::Fixed32 => column.set_integer(row, u32::from_le_bytes(input.array()?).into()),
            Self::Fixed64 => column.set_integer(row, i64::from_le_bytes(input.array()?)),
            Self::Bool => column.set_integer(row, (input.varint()? != 0).into()),
            Self::Float => column.set_real(row, f32::from_le_bytes(input.array()?).into()),
            Self::Double => column.set_real(row, f64::from_le_bytes(input.array()?)),
            Self::Text => column.set_utf8(row, input.delimited()?)?,
            Self::LossyText => {
                let bytes = input.delimited()?;
                let text = simdutf8::basic::from_utf8(bytes);
                column.set_text(row, &text.map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed));
            }
            Self::Bytes => column.set_bytes(row, input.delimited()?),
            Self::Enum(values) => return values.set(input.varint()? as i32, column, row),
        }
        Ok(true)
    }

    fn set(&self, default: &Value, column: &mut Column, row: usize) -> Parsed {
        match (self, default) {
            (Self::Enum(values), Value::EnumNumber(number)) => drop(values.set(*number, column, row)?),
            (_, Value::Bool(value)) => column.set_integer(row, (*value).into()),
            (_, Value::I32(value)) => column.set_integer(row, (*value).into()),
            // An `INT` keeps the lower half.
            (_, Value::U32(value)) => column.set_integer(row, (*value).into()),
            (_, Value::I64(value)) => column.set_integer(row, *value),
            (_, Value::U64(value)) => column.set_integer(row, *value as i64),
            (_, Value::F32(value)) => column.set_real(row, (*value).into()),
            (_, Value::F64(value)) => column.set_real(row, *value),
            (_, Value::String(text)) => with_room(column)?.set_text(row, text),
            (_, Value::Bytes(bytes)) => with_room(column)?.set_bytes(row, bytes),
            _ => unreachable!("the default of a single scalar is a scalar"),
        }
        Ok(())
    }
}

impl EnumReader {
    fn new(field: &FieldDescriptor) -> Option<Self> {
        let kind = field.kind();
        let names = mapping::enum_values(kind.as_enum()?).map(|(number, name)| (number, name.to_owned()));
        let names =
            names.sorted_by_key(|value| value.0).dedup_by(|first, alias| first.0 == alias.0).collect();
        Some(Self { names, is_closed: mapping::is_proto2(field) })
    }

    #[inline]
    fn name(&self, number: i32) -> Option<&str> {
        // Most enums count from zero.
        let guess = self.names.get(number as usize).filter(|value| value.0 == number);
        let found =
            guess.or_else(|| self.names.get(self.names.binary_search_by_key(&number, |it| it.0).ok()?));
        found.map(|(_, name)| name.as_str())
    }

    #[inline]
    fn set(&self, number: i32, column: &mut Column, row: usize) -> Parsed<bool> {
        match self.name(number) {
            None if self.is_closed => return Ok(false),
            name if column.kind.is_string() => with_room(column)?.set_text(row, name.unwrap_or(UNRECOGNIZED)),
            _ => read_integer(number.into(), &Kind::Int, column, row)?,
        }
        Ok(true)
    }
}

#[inline]
fn with_room(column: &mut Column) -> Parsed<&mut Column> {
    match column.data_bytes() < MAX_COLUMN_BYTES {
        true => Ok(column),
        false => {
            Err(Fault::syntax(format_args!("a batch's values pass the limit of {MAX_COLUMN_BYTES} bytes")))
        }
    }
}
