//! A short cut for records that differ from an earlier one in their values alone.
//!
//! A record is a row of steps: fixed text, then a value. The steps of clean records are kept in a tree. Whatever
//! leaves the tree, or has any fault, goes to the full [`JsonRowReader`], which alone decides what is an error.

use smallvec::SmallVec;

use super::cursor::{Cursor, Token};
use super::literal::Literal;
use super::read::{JsonRowReader, JsonTarget, read_boolean, read_fraction, read_integer};
use crate::fault::{Fault, Parsed};
use crate::locale::Locale;
use crate::scalar::{self, Grammar};
use flott_table::types::{Field, Kind};

const MAX_STEPS: usize = 2048;
const MAX_ALTERNATIVES: usize = 8;
const MAX_TEXT_BYTES: usize = 1024;
const MAX_ENTERED_DEPTH: usize = 8;
const LOOK_AHEAD: usize = 40;

/// A miss costs as much as this many hits save.
const MISS_COST: u32 = 4;
/// Past this debt, records have too little in common, and so many are not tried.
const MAX_DEBT: u32 = 256;
const PAUSE_RECORDS: u32 = 8192;

/// Positions of fields, from the table's row inwards.
type Path = SmallVec<[usize; 2]>;

struct TemplateStep {
    text: Literal,
    /// The nested rows that start in the text.
    rows: Vec<Path>,
    value: TemplateSlot,
    /// The steps that have followed it, the latest first.
    next: SmallVec<[usize; 2]>,
}

enum TemplateSlot {
    /// The record ends with the text.
    End,
    /// Of no field, in so many objects.
    Unknown(usize),
    /// Of an integer field, with its greatest value.
    Integer(Path, i64),
    Boolean(Path),
    Text(Path),
    /// Of a date or a time, which is written as a string.
    Moment(Path),
    /// Of a floating-point or decimal field.
    Fraction(Path),
    Other(Path),
}

pub(super) struct Templates {
    /// The first stands for the start of a record.
    steps: Vec<TemplateStep>,
    debt: u32,
    pause: u32,
    /// Whether the members of objects that no field takes are steps too. That is quicker, unless their names vary.
    enters_unknown: bool,
}

impl Templates {
    pub(super) fn new() -> Self {
        let steps = vec![TemplateStep::new("", Vec::new(), TemplateSlot::End)];
        Self { steps, debt: 0, pause: 0, enters_unknown: true }
    }

    /// Reads the first `length` bytes of `text` as one row. If this gives `false`, nothing is written.
    #[inline]
    pub(super) fn read(
        &mut self,
        (text, length): (&str, usize),
        reader: &mut JsonRowReader,
        target: &mut JsonTarget,
        row: usize,
    ) -> bool {
        if self.pause > 0 {
            self.pause -= 1;
            return false;
        }
        // With room to look ahead, the last values are read as quickly as the first. A walk that runs on ends wrong.
        let text = &text[..text.floor_char_boundary(length + LOOK_AHEAD)];
        let followed = self.follow(Cursor::new(text), reader, target, row) == Some(text.len() - length);
        if reader.take_tolerated().is_none() && followed {
            self.debt = self.debt.saturating_sub(1);
            return true;
        }
        target.column.clear_from(row);
        self.debt += MISS_COST;
        if self.debt > MAX_DEBT && self.enters_unknown {
            *self = Self { enters_unknown: false, ..Self::new() };
        } else if self.debt > MAX_DEBT {
            (self.debt, self.pause) = (0, PAUSE_RECORDS);
        }
        false
    }

    /// Gives the number of bytes that are left where the record ends.
    #[inline]
    fn follow(
        &mut self,
        mut at: Cursor<'_>,
        reader: &mut JsonRowReader,
        target: &mut JsonTarget,
        row: usize,
    ) -> Option<usize> {
        let (grammar, is_plain) =
            (Grammar::Json(reader.rules.standard), reader.rules.locale == Locale::default());
        target.column.open_row(row);
        let mut last = 0;
        loop {
            let likeliest = *self.steps[last].next.first()?;
            last = match self.steps[likeliest].text.starts(at.rest()) {
                true => likeliest,
                false => self.turn(last, at.rest())?,
            };
            let step = &self.steps[last];
            at.advance(step.text.text().len());
            step.rows.iter().for_each(|path| target.column.nested(path).open_row(row));
            let first = at.rest().first();
            let path = match &step.value {
                TemplateSlot::End => return Some(at.rest().len()),
                TemplateSlot::Unknown(depth) => {
                    at.at_depth(*depth).skip().ok()?;
                    continue;
                }
                TemplateSlot::Integer(path, greatest) => {
                    match read_integer(&mut at, target.column.nested(path), row, *greatest) {
                        Some(()) => continue,
                        None => path,
                    }
                }
                TemplateSlot::Boolean(path) => match read_boolean(&mut at, target.column.nested(path), row) {
                    Some(()) => continue,
                    None => path,
                },
                TemplateSlot::Text(path) if first == Some(&b'"') => {
                    reader.text(&mut at, target.column.nested(path), row).ok()?;
                    continue;
                }
                TemplateSlot::Moment(path) if is_plain && first == Some(&b'"') => {
                    let text = at.string().ok()?.text(&mut reader.scratch);
                    scalar::convert(target.column.nested(path), row, text, grammar)?;
                    continue;
                }
                TemplateSlot::Fraction(path) if matches!(first, Some(b'-' | b'0'..=b'9')) => {
                    let column = target.column.nested(path);
                    if read_fraction(&mut at, column, row).is_none() {
                        let (Token::Integer(text) | Token::Real(text)) = at.number().ok()? else {
                            return None;
                        };
                        scalar::convert(column, row, text, grammar)?;
                    }
                    continue;
                }
                TemplateSlot::Text(path)
                | TemplateSlot::Moment(path)
                | TemplateSlot::Fraction(path)
                | TemplateSlot::Other(path) => path,
            };
            reader.read_field(&mut at, target, path, row).ok()?;
        }
    }

    /// The step after `last` that `rest` starts with, if that is not the likeliest. It is from now on.
    #[inline(never)]
    fn turn(&mut self, last: usize, rest: &[u8]) -> Option<usize> {
        let place = self.steps[last].next.iter().position(|&next| self.steps[next].text.starts(rest))?;
        self.steps[last].next.swap(0, place);
        Some(self.steps[last].next[0])
    }

    /// Takes note of a record that the full reader found to be one clean object.
    #[cold]
    pub(super) fn learn(&mut self, record: &str, fields: &[Field]) {
        if self.pause > 0 || self.steps.len() > MAX_STEPS {
            return;
        }
        let enters_unknown = self.enters_unknown;
        let mut survey = Survey { record, start: 0, rows: Vec::new(), steps: Vec::new(), enters_unknown };
        let mut cursor = Cursor::new(record);
        if cursor.expect_object().and_then(|()| survey.object(&mut cursor, fields, &Path::new())).is_err() {
            return;
        }
        survey.steps.push(TemplateStep::new(&record[survey.start..], survey.rows, TemplateSlot::End));
        let mut last = 0;
        for step in survey.steps {
            let known = &self.steps[last].next;
            let same = known.iter().find(|&&next| self.steps[next].text.text() == step.text.text());
            last = match same {
                Some(&next) => next,
                None if known.len() == MAX_ALTERNATIVES || step.text.text().len() > MAX_TEXT_BYTES => return,
                None => {
                    let next = self.steps.len();
                    self.steps.push(step);
                    self.steps[last].next.push(next);
                    next
                }
            };
        }
    }
}

impl TemplateStep {
    fn new(text: &str, rows: Vec<Path>, value: TemplateSlot) -> Self {
        Self { text: Literal::new(text.as_bytes()), rows, value, next: SmallVec::new() }
    }
}

/// Cuts a record into steps.
struct Survey<'a> {
    record: &'a str,
    /// Where the next step's text starts, and the rows that have started since.
    start: usize,
    rows: Vec<Path>,
    steps: Vec<TemplateStep>,
    enters_unknown: bool,
}

impl Survey<'_> {
    fn object(&mut self, cursor: &mut Cursor<'_>, fields: &[Field], around: &Path) -> Parsed {
        let mut seen = vec![false; fields.len()];
        cursor.members(|value, name| {
            let mut scratch = String::new();
            let name = name.text(&mut scratch);
            let Some(position) = fields.iter().position(|field| field.name == name) else {
                return self.unknown(value, around.len() + 1);
            };
            if std::mem::replace(&mut seen[position], true) {
                return Err(Fault::syntax("which of two members counts is for the full reader to say"));
            }
            let path = around.iter().copied().chain([position]).collect();
            match &fields[position].ty.kind {
                Kind::Row(fields) => match value.token()? {
                    Token::Object => {
                        self.rows.push(Path::clone(&path));
                        self.object(value, fields, &path)
                    }
                    // Clean records have no other value here than `null`, which is part of the text.
                    _ => Ok(()),
                },
                Kind::Int => self.value(value, TemplateSlot::Integer(path, i32::MAX.into())),
                Kind::BigInt => self.value(value, TemplateSlot::Integer(path, i64::MAX)),
                Kind::Boolean => self.value(value, TemplateSlot::Boolean(path)),
                Kind::Char(_) | Kind::VarChar(_) => self.value(value, TemplateSlot::Text(path)),
                Kind::Float | Kind::Double | Kind::Decimal(..) => {
                    self.value(value, TemplateSlot::Fraction(path))
                }
                kind if kind.is_datetime() => self.value(value, TemplateSlot::Moment(path)),
                _ => self.value(value, TemplateSlot::Other(path)),
            }
        })
    }

    fn unknown(&mut self, cursor: &mut Cursor<'_>, depth: usize) -> Parsed {
        if self.enters_unknown && depth < MAX_ENTERED_DEPTH && cursor.peek() == Some(b'{') {
            return cursor.members(|value, _| self.unknown(value, depth + 1));
        }
        self.value(cursor, TemplateSlot::Unknown(depth))
    }

    fn value(&mut self, cursor: &mut Cursor<'_>, slot: TemplateSlot) -> Parsed {
        cursor.peek();
        let text = &self.record[self.start..self.record.len() - cursor.rest().len()];
        self.steps.push(TemplateStep::new(text, std::mem::take(&mut self.rows), slot));
        cursor.skip()?;
        self.start = self.record.len() - cursor.rest().len();
        Ok(())
    }
}
