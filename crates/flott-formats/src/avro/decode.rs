//! Avro records into columns, matched to the table's by name.

use super::binary::AvroInput;
use super::schema::{AvroField, AvroSchema, AvroType, MAX_DEPTH, TypeId};
use crate::column::Column;
use crate::fault::{Fault, Parsed, excerpt};
use crate::records::RecordDecoder;
use crate::stored_number::{read_decimal, read_integer};
use flott_table::ChangeBatch;
use flott_table::types::{Field, Kind};

/// How to read one of the writer's values into a column.
enum DecodeStep {
    Null,
    Boolean,
    /// With the SQL type that it was written as.
    Integer(Kind),
    Float,
    Double,
    Bytes(Option<usize>),
    /// With its scale.
    Decimal(Option<usize>, i32),
    BigDecimal,
    /// What each symbol is read as, or why it cannot be.
    Enum(Vec<Result<String, String>>),
    Array(Box<DecodeStep>),
    Map(Box<DecodeStep>),
    Union(Vec<DecodeStep>),
    Record(Vec<Member>),
    /// Reads these bytes of the reader's schema, and none of the input.
    Default(Box<(AvroSchema, Vec<u8>, DecodeStep)>),
    /// An error, but only if such a value comes: it may be a branch of a union.
    Refuse(String),
}

enum Member {
    Read { name: String, child: usize, step: DecodeStep },
    Skip(TypeId),
}

/// The type that a value has in the reader's schema, if the table declares one. It adds defaults and aliases.
type ReaderType<'a> = Option<(&'a AvroSchema, TypeId)>;

/// What `pick` finds in the first of the reader's branches that suits it.
fn in_reader<'a, T>(
    reader: ReaderType<'a>,
    pick: impl Fn(&'a AvroType) -> Option<T>,
) -> Option<(&'a AvroSchema, T)> {
    let (schema, id) = reader?;
    schema.branches(&id).iter().find_map(|&branch| Some((schema, pick(&schema[branch])?)))
}

impl AvroSchema {
    fn plan(&self, id: TypeId, kind: &Kind, reader: ReaderType<'_>) -> DecodeStep {
        let items = || {
            in_reader(
                reader,
                |ty| if let AvroType::Array(id) | AvroType::Map(id) = ty { Some(*id) } else { None },
            )
        };
        match (&self[id], kind, kind.entry_types()) {
            (AvroType::Null, ..) => DecodeStep::Null,
            (AvroType::Union(branches), ..) => {
                DecodeStep::Union(branches.iter().map(|&branch| self.plan(branch, kind, reader)).collect())
            }
            (AvroType::Boolean, Kind::Boolean, _) => DecodeStep::Boolean,
            (AvroType::Integer { meaning, .. }, ..) if integer_converts(meaning, kind) => {
                DecodeStep::Integer(meaning.clone())
            }
            (AvroType::Float, Kind::Float | Kind::Double, _) => DecodeStep::Float,
            (AvroType::Double, Kind::Double, _) => DecodeStep::Double,
            (&AvroType::Bytes { size, scale, .. }, &Kind::Decimal(_, own_scale), _) => {
                DecodeStep::Decimal(size, scale.unwrap_or(own_scale.into()))
            }
            (AvroType::BigDecimal, Kind::Decimal(..), _) => DecodeStep::BigDecimal,
            (&AvroType::Bytes { size, precision, .. }, ..)
                if kind.is_binary() || kind.is_string() && precision.is_none() =>
            {
                DecodeStep::Bytes(size)
            }
            (AvroType::String, ..) if kind.is_string() || kind.is_binary() => DecodeStep::Bytes(None),
            (AvroType::BigDecimal, ..) if kind.is_binary() => DecodeStep::Bytes(None),
            (AvroType::Enum { symbols, .. }, ..) if kind.is_string() => {
                DecodeStep::Enum(symbols.iter().map(|symbol| resolve_symbol(symbol, reader)).collect())
            }
            (AvroType::Array(id), Kind::Array(element), _) => {
                DecodeStep::Array(Box::new(self.plan(*id, &element.kind, items())))
            }
            (AvroType::Map(id), _, Some((_, value))) => {
                DecodeStep::Map(Box::new(self.plan(*id, &value.kind, items())))
            }
            (AvroType::Record(written), Kind::Row(fields), _) => {
                self.plan_record(written, fields, reader).map_or_else(DecodeStep::Refuse, DecodeStep::Record)
            }
            _ => DecodeStep::Refuse(format!("Avro's {} cannot be read as {kind}", self.describe(id))),
        }
    }

    fn plan_record(
        &self,
        written: &[AvroField],
        fields: &[Field],
        reader: ReaderType<'_>,
    ) -> Result<Vec<Member>, String> {
        let reader =
            in_reader(reader, |ty| if let AvroType::Record(fields) = ty { Some(fields) } else { None });
        let mut members: Vec<_> = written.iter().map(|field| Member::Skip(field.ty)).collect();
        for (child, field) in fields.iter().enumerate() {
            let declared =
                reader.and_then(|(schema, all)| Some((schema, all.iter().find(|it| it.name == field.name)?)));
            // An alias must not take a field from the column that has its name.
            let aliases = declared.iter().flat_map(|(_, declared)| &declared.aliases);
            let aliases = aliases.filter(|&alias| fields.iter().all(|other| other.name != *alias));
            let mut names = std::iter::once(&field.name).chain(aliases);
            let member = |step| Member::Read { name: field.name.clone(), child, step };
            match (names.find_map(|name| written.iter().position(|it| it.name == *name)), declared) {
                (Some(at), _) => {
                    let reader = declared.map(|(schema, declared)| (schema, declared.ty));
                    members[at] = member(self.plan(written[at].ty, &field.ty.kind, reader));
                }
                (None, Some((schema, declared))) => {
                    let bytes = schema.default_of(declared).ok_or_else(|| {
                        format!("the data has no field for {field}, and the declared schema no default of its type")
                    })?;
                    let step = schema.plan(declared.ty, &field.ty.kind, None);
                    members.push(member(DecodeStep::Default(Box::new((schema.clone(), bytes, step)))));
                }
                (None, None) if field.ty.nullable => {}
                (None, None) => return Err(format!("the data has no field for {field}")),
            }
        }
        Ok(members)
    }

    fn read(&self, input: &mut AvroInput<'_>, step: &DecodeStep, column: &mut Column, row: usize) -> Parsed {
        match step {
            DecodeStep::Null => {}
            DecodeStep::Boolean => column.set_integer(row, input.array::<1>()?[0].into()),
            DecodeStep::Integer(written) => read_integer(input.long()?, written, column, row)?,
            DecodeStep::Float => column.set_real(row, f32::from_le_bytes(input.array()?).into()),
            DecodeStep::Double => column.set_real(row, f64::from_le_bytes(input.array()?)),
            DecodeStep::Bytes(size) if column.kind.is_binary() => column.set_bytes(row, input.bytes(*size)?),
            DecodeStep::Bytes(size) => column.set_utf8(row, input.bytes(*size)?)?,
            DecodeStep::Decimal(size, scale) => read_decimal(input.bytes(*size)?, *scale, column, row)?,
            DecodeStep::BigDecimal => {
                let mut parts = AvroInput(input.bytes(None)?);
                let (digits, scale) = (parts.bytes(None)?, parts.long()?);
                read_decimal(digits, scale.clamp(i32::MIN.into(), i32::MAX.into()) as i32, column, row)?;
            }
            DecodeStep::Enum(symbols) => {
                column.set_text(row, input.choose(symbols)?.as_ref().map_err(Fault::syntax)?)
            }
            DecodeStep::Union(branches) => {
                let branch = input.choose(branches)?;
                self.read(input, branch, column, row)?;
            }
            DecodeStep::Array(values) | DecodeStep::Map(values) => {
                let mut end = column.open_list(row);
                input.items(|input| {
                    let keyed = matches!(step, DecodeStep::Map(_));
                    if keyed {
                        column.children[0].set_utf8(end, input.bytes(None)?)?;
                    }
                    end += 1;
                    self.read(input, values, &mut column.children[usize::from(keyed)], end - 1)
                })?;
                column.close_list(row, end);
            }
            DecodeStep::Record(members) => {
                column.open_row(row);
                for member in members {
                    match member {
                        Member::Skip(id) => self.skip(input, *id, 0)?,
                        Member::Read { name, child, step } => {
                            self.read(input, step, &mut column.children[*child], row)
                                .map_err(|it| it.in_column(name))?;
                        }
                    }
                }
            }
            DecodeStep::Default(default) => {
                let (schema, bytes, step) = &**default;
                schema.read(&mut AvroInput(bytes), step, column, row)?;
            }
            DecodeStep::Refuse(reason) => return Err(Fault::syntax(reason)),
        }
        Ok(())
    }

    fn skip(&self, input: &mut AvroInput<'_>, id: TypeId, depth: usize) -> Parsed {
        if depth == MAX_DEPTH {
            return Err(Fault::syntax(format_args!(
                "the Avro data is nested deeper than {MAX_DEPTH} levels"
            )));
        }
        let skip = |input: &mut AvroInput<'_>, id: &TypeId| self.skip(input, *id, depth + 1);
        match &self[id] {
            AvroType::Null => Ok(()),
            AvroType::Boolean => input.take(1).map(drop),
            AvroType::Integer { .. } | AvroType::Enum { .. } => input.long().map(drop),
            AvroType::Float => input.take(4).map(drop),
            AvroType::Double => input.take(8).map(drop),
            AvroType::String | AvroType::BigDecimal => input.bytes(None).map(drop),
            AvroType::Bytes { size, .. } => input.bytes(*size).map(drop),
            AvroType::Array(items) => input.items(|input| skip(input, items)),
            AvroType::Map(values) => input.items(|input| input.bytes(None).and_then(|_| skip(input, values))),
            AvroType::Union(branches) => input.choose(branches).and_then(|branch| skip(input, branch)),
            AvroType::Record(fields) => fields.iter().try_for_each(|field| skip(input, &field.ty)),
        }
    }
}

fn resolve_symbol(symbol: &String, reader: ReaderType<'_>) -> Result<String, String> {
    let declared = in_reader(reader, |ty| {
        if let AvroType::Enum { symbols, default } = ty { Some((symbols, default)) } else { None }
    });
    match declared {
        Some((_, (symbols, default))) if !symbols.contains(symbol) => {
            default.clone().ok_or_else(|| format!("the declared schema has no symbol '{}'", excerpt(symbol)))
        }
        _ => Ok(symbol.clone()),
    }
}

fn integer_converts(written: &Kind, kind: &Kind) -> bool {
    match (written, kind) {
        (Kind::Int | Kind::Date, Kind::Date) | (Kind::Int | Kind::Time(_), Kind::Time(_)) => true,
        (Kind::BigInt | Kind::Timestamp(_) | Kind::TimestampLtz(_), _) if kind.is_timestamp() => true,
        _ => kind.is_integer() || kind.is_floating(),
    }
}

pub(super) struct AvroDecoder {
    schema: AvroSchema,
    step: DecodeStep,
    column: Column,
    rows: usize,
}

impl AvroDecoder {
    pub(super) fn new(schema: AvroSchema, fields: &[Field]) -> Self {
        Self::resolving(schema, None, fields)
    }

    /// Takes the defaults, the aliases and the enums' symbols of a reader's schema.
    pub(super) fn resolving(schema: AvroSchema, reader: Option<&AvroSchema>, fields: &[Field]) -> Self {
        let kind = Kind::Row(fields.into());
        let step = schema.plan(schema.root, &kind, reader.map(|reader| (reader, reader.root)));
        Self { step, schema, column: Column::new(&kind), rows: 0 }
    }

    /// Gives the rows so far to a decoder of the same fields that has none.
    pub(super) fn hand_over(&mut self, next: &mut Self) {
        std::mem::swap(&mut self.column, &mut next.column);
        std::mem::swap(&mut self.rows, &mut next.rows);
    }

    /// The rows so far.
    pub(super) fn columns(&self) -> &[Column] {
        &self.column.children
    }

    /// Reads the next record of `input`.
    pub(super) fn add(&mut self, input: &mut AvroInput<'_>) -> Parsed {
        let outcome = self.schema.read(input, &self.step, &mut self.column, self.rows);
        match outcome {
            Ok(()) => self.rows += 1,
            Err(_) => self.column.clear_from(self.rows),
        }
        outcome
    }
}

impl RecordDecoder for AvroDecoder {
    fn decode(&mut self, record: &[u8]) -> Parsed<Option<Fault>> {
        self.add(&mut AvroInput(record)).map(|()| None)
    }

    fn rows(&self) -> usize {
        self.rows
    }

    fn finish(&mut self) -> ChangeBatch {
        let rows = std::mem::take(&mut self.rows);
        ChangeBatch::inserts(self.column.finish_fields(rows), rows)
    }
}
