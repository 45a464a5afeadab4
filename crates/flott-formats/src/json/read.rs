//! JSON values into columns, with Flink's coercions.

use flott_runtime::Result;

use super::cursor::{Cursor, Token};
use super::keys::Keys;
use super::number::{PlainNumber, leading_integer};
use super::write::{write_compactly, write_real};
use crate::column::Column;
use crate::fault::{Fault, FaultKind, Parsed};
use crate::locale::Locale;
use crate::scalar::{self, Grammar};
use crate::time::Standard;
use flott_table::TableOptions;
use flott_table::types::decimal::rescale;
use flott_table::types::{Field, Kind};

#[derive(Clone, Copy)]
pub(crate) struct Rules {
    pub(crate) standard: Standard,
    /// For numbers and dates that are written as strings.
    pub(crate) locale: Locale,
    pub(crate) ignore_errors: bool,
    pub(crate) require_fields: bool,
    /// Flink's other decoder builds a tree first, so that a number read as a string is spelled anew
    /// and the last of two members of one name always wins.
    pub(crate) through_tree: bool,
}

impl Rules {
    /// The options that all JSON formats have.
    pub(crate) fn from_options(options: &TableOptions, prefix: &str) -> Result<Self> {
        Ok(Self {
            standard: Standard::from_options(options, prefix)?,
            locale: Locale::from_options(options, prefix)?,
            ignore_errors: options.flag(&format!("{prefix}ignore-parse-errors"))?.unwrap_or(false),
            require_fields: false,
            through_tree: true,
        })
    }
}

/// A column, with what is needed to find its fields.
pub(crate) struct JsonTarget {
    pub(crate) column: Column,
    shape: JsonShape,
}

/// Has a child for each child of its column.
struct JsonShape {
    keys: Keys,
    children: Vec<JsonShape>,
    own_spelling: Option<OwnSpelling>,
}

/// Reads a value that a format spells in its own way, with the cursor where [`Cursor::token`] left it. `None`
/// leaves the value to JSON's rules, which a number in a `DECIMAL` always follows.
pub(crate) type OwnSpelling =
    Box<dyn Fn(Token<'_>, &mut Cursor<'_>, &mut Column, usize) -> Option<Parsed> + Send>;

impl JsonTarget {
    pub(crate) fn new(kind: &Kind) -> Self {
        fn shape(column: &Column) -> JsonShape {
            let keys = if let Kind::Row(fields) = &column.kind { Keys::new(fields) } else { Keys::default() };
            JsonShape { keys, children: column.children.iter().map(shape).collect(), own_spelling: None }
        }
        let column = Column::new(kind);
        Self { shape: shape(&column), column }
    }

    pub(crate) fn row(fields: &[Field]) -> Self {
        Self::new(&Kind::Row(fields.into()))
    }

    /// Asks how each value is spelled, by the names on the way to it. The parts of arrays and maps have empty ones.
    pub(crate) fn set_spellings(&mut self, choose: &dyn Fn(&[&str], &Kind) -> Option<OwnSpelling>) {
        let mut unvisited = vec![(&self.column, &mut self.shape, Vec::new())];
        while let Some((column, shape, path)) = unvisited.pop() {
            shape.own_spelling = choose(&path, &column.kind);
            for (index, (child, shape)) in column.children.iter().zip(&mut shape.children).enumerate() {
                unvisited.push((child, shape, [&path[..], &[field_name(column, index)]].concat()));
            }
        }
    }
}

pub(crate) struct JsonRowReader {
    pub(crate) rules: Rules,
    /// Flink keeps all digits of every number if any column is a `DECIMAL`.
    exact_numbers: bool,
    pub(super) scratch: String,
    /// The record's first bad value, which was read as `NULL`.
    tolerated: Option<Fault>,
}

impl JsonRowReader {
    pub(crate) fn new(rules: Rules, fields: &[Field]) -> Self {
        let mut kinds = fields.iter().flat_map(|field| crate::kinds_within(&field.ty.kind));
        let exact_numbers = kinds.any(|kind| matches!(kind, Kind::Decimal(..)));
        Self { rules, exact_numbers, scratch: String::new(), tolerated: None }
    }

    #[inline]
    pub(crate) fn take_tolerated(&mut self) -> Option<Fault> {
        self.tolerated.take()
    }

    /// Reads any value.
    pub(crate) fn read(&mut self, cursor: &mut Cursor<'_>, target: &mut JsonTarget, row: usize) -> Parsed {
        self.value(cursor, &mut target.column, &mut target.shape, row)
    }

    /// Reads the value of a field that lies at `path` in nested rows.
    #[inline(never)]
    pub(super) fn read_field(
        &mut self,
        cursor: &mut Cursor<'_>,
        target: &mut JsonTarget,
        path: &[usize],
        row: usize,
    ) -> Parsed {
        let shape = path.iter().fold(&mut target.shape, |shape, &field| &mut shape.children[field]);
        self.value(cursor.at_depth(path.len()), target.column.nested(path), shape, row)
    }

    /// Reads an object as a table's row.
    #[inline]
    pub(crate) fn read_row(
        &mut self,
        cursor: &mut Cursor<'_>,
        target: &mut JsonTarget,
        row: usize,
    ) -> Parsed {
        cursor.expect_object()?;
        target.column.open_row(row);
        self.fields(cursor, &mut target.column, &mut target.shape, row, false)
    }

    /// Reads from an object the fields that the row, which has just been read, lacks.
    pub(crate) fn complete_row(
        &mut self,
        cursor: &mut Cursor<'_>,
        target: &mut JsonTarget,
        row: usize,
    ) -> Parsed {
        cursor.expect_object()?;
        self.fields(cursor, &mut target.column, &mut target.shape, row, true)
    }

    fn fields(
        &mut self,
        cursor: &mut Cursor<'_>,
        column: &mut Column,
        shape: &mut JsonShape,
        row: usize,
        keep_present: bool,
    ) -> Parsed {
        let mut missing = column.children.len();
        let mut previous = 0;
        let mut more = cursor.enter(b'}')?;
        while more {
            match shape.keys.read(cursor, &mut previous)? {
                Some(index) if missing > 0 || self.rules.through_tree => {
                    let field = &mut column.children[index];
                    let (present, was_clean) = (field.has(row), self.tolerated.is_none());
                    missing -= usize::from(!present);
                    if present && keep_present {
                        cursor.skip()?;
                    } else if let Err(fault) = self.value(cursor, field, &mut shape.children[index], row) {
                        return Err(fault.in_column(field_name(column, index)));
                    } else if was_clean && self.tolerated.is_some() {
                        self.tolerated =
                            self.tolerated.take().map(|fault| fault.in_column(field_name(column, index)));
                    }
                }
                _ => cursor.skip()?,
            }
            more = cursor.more(b'}')?;
        }
        if self.rules.require_fields
            && let Some(index) = column.children.iter().position(|field| !field.has(row))
        {
            return Err(Fault::syntax("the field is missing").in_column(field_name(column, index)));
        }
        Ok(())
    }

    /// Takes a short way for the commonest values, which no rule bends.
    #[inline(always)]
    fn value(
        &mut self,
        cursor: &mut Cursor<'_>,
        column: &mut Column,
        shape: &mut JsonShape,
        row: usize,
    ) -> Parsed {
        let is_read = match (&column.kind, &shape.own_spelling) {
            (Kind::VarChar(_), None) if cursor.peek() == Some(b'"') => return self.text(cursor, column, row),
            (Kind::Int, None) => read_integer(cursor, column, row, i32::MAX.into()),
            (Kind::BigInt, None) => read_integer(cursor, column, row, i64::MAX),
            (Kind::Decimal(..), _) | (Kind::Double, None) => read_fraction(cursor, column, row),
            (Kind::Boolean, None) => read_boolean(cursor, column, row),
            _ => None,
        };
        if is_read.is_some() { Ok(()) } else { self.any_value(cursor, column, shape, row) }
    }

    /// Reads the string that comes next into a column of text.
    #[inline(always)]
    pub(super) fn text(&mut self, cursor: &mut Cursor<'_>, column: &mut Column, row: usize) -> Parsed {
        let text =
            if column.is_unread() { cursor.string().map(|_| "") } else { cursor.unquoted(&mut self.scratch) };
        column.set_text(row, text?);
        Ok(())
    }

    fn any_value(
        &mut self,
        cursor: &mut Cursor<'_>,
        column: &mut Column,
        shape: &mut JsonShape,
        row: usize,
    ) -> Parsed {
        let grammar = Grammar::Json(self.rules.standard);
        let token = cursor.token()?;
        let own = shape.own_spelling.as_ref().and_then(|read| read(token, cursor, column, row));
        let outcome = match token {
            _ if own.is_some() => own.unwrap_or(Ok(())),
            Token::Null => {
                column.set_null(row);
                Ok(())
            }
            Token::String(text) => self.rules.locale.read(column, row, text.text(&mut self.scratch), grammar),
            Token::Object | Token::Array => self.nested(cursor, column, shape, row),
            Token::Integer(text) | Token::Real(text) if column.kind.is_binary() => {
                Err(Fault::value(text, &column.kind))
            }
            Token::Boolean(value) if column.kind.is_binary() => {
                Err(Fault::value(&value.to_string(), &column.kind))
            }
            Token::Integer(text) => scalar::read(column, row, text, grammar),
            Token::Real(text) => self.real(text, column, row),
            Token::Boolean(value) => scalar::read(column, row, if value { "true" } else { "false" }, grammar),
        };
        match outcome {
            Err(fault) if self.rules.ignore_errors && fault.kind() == FaultKind::Value => {
                // Flink takes any word for false.
                if column.kind == Kind::Boolean
                    && shape.own_spelling.is_none()
                    && !matches!(token, Token::Object | Token::Array)
                {
                    column.set_integer(row, 0);
                } else {
                    column.set_null(row);
                    self.tolerated.get_or_insert(fault);
                }
                Ok(())
            }
            outcome => outcome,
        }
    }

    fn real(&mut self, text: &str, column: &mut Column, row: usize) -> Parsed {
        let limit = match column.kind {
            Kind::Int | Kind::IntervalYearMonth => i32::MAX.into(),
            Kind::BigInt | Kind::IntervalDayTime => i64::MAX,
            Kind::Char(_) | Kind::VarChar(_) if self.rules.through_tree => {
                self.scratch.clear();
                write_real(&mut self.scratch, text, self.exact_numbers);
                column.set_text(row, &self.scratch);
                return Ok(());
            }
            _ => return scalar::read(column, row, text, Grammar::Json(self.rules.standard)),
        };
        let value = text.parse().ok().filter(|value| ((-limit - 1) as f64..=limit as f64).contains(value));
        column.set_integer(row, value.ok_or_else(|| Fault::value(text, &column.kind))? as i64);
        Ok(())
    }

    fn nested(
        &mut self,
        cursor: &mut Cursor<'_>,
        column: &mut Column,
        shape: &mut JsonShape,
        row: usize,
    ) -> Parsed {
        match (&column.kind, cursor.peek() == Some(b'{')) {
            (Kind::Row(_), true) => {
                column.open_row(row);
                self.fields(cursor, column, shape, row, false)
            }
            (Kind::Array(_), false) => {
                let mut end = column.open_list(row);
                cursor.elements(|element| {
                    end += 1;
                    self.value(element, &mut column.children[0], &mut shape.children[0], end - 1)
                })?;
                column.close_list(row, end);
                Ok(())
            }
            (Kind::Map(..) | Kind::Multiset(_), true) => {
                let mut end = column.open_list(row);
                cursor.members(|value, key| {
                    column.children[0].set_text(end, key.text(&mut self.scratch));
                    end += 1;
                    self.value(value, &mut column.children[1], &mut shape.children[1], end - 1)
                })?;
                column.close_list(row, end);
                Ok(())
            }
            (Kind::Char(_) | Kind::VarChar(_), _) => {
                self.scratch.clear();
                write_compactly(&mut self.scratch, cursor, self.exact_numbers)?;
                column.set_text(row, &self.scratch);
                Ok(())
            }
            _ => {
                let start = *cursor;
                cursor.skip()?;
                Err(Fault::value(cursor.since(start), &column.kind))
            }
        }
    }
}

/// This and the next two read only a plain value of the column's type, and otherwise leave the cursor where it is.
#[inline(always)]
pub(super) fn read_integer(
    cursor: &mut Cursor<'_>,
    column: &mut Column,
    row: usize,
    greatest: i64,
) -> Option<()> {
    let (value, length) = leading_integer(cursor.rest()).filter(|(value, _)| value.abs() <= greatest)?;
    column.set_integer(row, value);
    cursor.advance(length);
    Some(())
}

#[inline(always)]
pub(super) fn read_fraction(cursor: &mut Cursor<'_>, column: &mut Column, row: usize) -> Option<()> {
    let number = PlainNumber::leading(cursor.rest())?;
    match column.kind {
        Kind::Decimal(precision, scale) => {
            column.set_decimal(
                row,
                Some(rescale(number.digits().into(), number.places as i32, precision, scale)?),
            );
        }
        Kind::Double => column.set_real(row, number.to_double()?),
        _ => return None,
    }
    cursor.advance(number.length);
    Some(())
}

#[inline(always)]
pub(super) fn read_boolean(cursor: &mut Cursor<'_>, column: &mut Column, row: usize) -> Option<()> {
    column.set_integer(row, cursor.boolean()?.into());
    Some(())
}

fn field_name(row: &Column, index: usize) -> &str {
    if let Kind::Row(fields) = &row.kind { &fields[index].name } else { "" }
}
