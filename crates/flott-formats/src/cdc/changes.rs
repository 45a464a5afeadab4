//! The batch that change messages are gathered into.

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;

use super::values::{WrittenField, field_of};
use crate::fault::{Fault, Parsed};
use crate::json::{Cursor, JsonRowReader, JsonTarget, Keys, OwnSpelling, Rules, Token};
use crate::time::{Standard, parse_timestamp};
use flott_table::types::{Field, Kind, timestamp_array};
use flott_table::{ChangeBatch, RowKind};

/// A metadata column, and where in a message its value is.
#[derive(Clone)]
pub(super) struct Metadata {
    key: &'static str,
    /// Names of members, with dots between them.
    path: String,
    stored: Kind,
    /// For a time, how many milliseconds the stored number's unit has.
    unit_millis: Option<i64>,
}

impl Metadata {
    pub(super) fn new(key: &'static str, path: &str, stored: Kind) -> Self {
        Self { key, path: path.to_owned(), stored, unit_millis: None }
    }

    pub(super) fn time(key: &'static str, path: &str, unit_millis: i64) -> Self {
        Self { unit_millis: Some(unit_millis), ..Self::new(key, path, Kind::BigInt) }
    }

    pub(super) fn field(&self) -> Field {
        let kind = if self.unit_millis.is_some() { Kind::TimestampLtz(3) } else { self.stored.clone() };
        Field::new(self.key, kind.nullable())
    }

    fn target(&self) -> JsonTarget {
        let mut target = JsonTarget::new(&self.stored);
        target.set_spellings(&|_, kind| kind.is_timestamp().then(text_in_utc));
        target
    }

    fn locate<'a>(&self, message: Cursor<'a>) -> Option<Cursor<'a>> {
        self.path.split('.').try_fold(message, |mut object, name| object.locate([name]).ok()?[0])
    }
}

/// GoldenGate's times have a space or a `T`, and no zone, whatever the table's options say of its columns.
fn text_in_utc() -> OwnSpelling {
    Box::new(|token, _, column, row| {
        let Token::String(text) = token else { return None };
        let scratch = &mut String::new();
        let text = text.text(scratch);
        let time = parse_timestamp(text, Standard::Sql, false)
            .or_else(|| parse_timestamp(text, Standard::Iso, false));
        column.set_integer(row, time?.to_ticks(6)?);
        Some(Ok(()))
    })
}

pub(super) struct Changes {
    reader: JsonRowReader,
    physical: JsonTarget,
    metadata: Vec<(Metadata, JsonTarget)>,
    kinds: Vec<RowKind>,
    /// The text of the last message's schema.
    described_by: String,
    /// The members of a Debezium message that matter.
    envelope: Keys,
}

impl Changes {
    pub(super) fn new(
        rules: Rules,
        fields: &[Field],
        written: &WrittenField,
        metadata: impl Iterator<Item = Metadata>,
    ) -> Self {
        let mut physical = JsonTarget::row(fields);
        physical.set_spellings(&|_, kind| written.clone().spelling(kind));
        Self {
            reader: JsonRowReader::new(rules, fields),
            physical,
            metadata: metadata.map(|metadata| (metadata.clone(), metadata.target())).collect(),
            kinds: Vec::new(),
            described_by: String::new(),
            envelope: Keys::new(
                &["before", "after", "op"].map(|name| Field::new(name, Kind::Null.nullable())),
            ),
        }
    }

    /// Reads values from now on as the Kafka Connect schema of a Debezium message describes them.
    pub(super) fn describe(&mut self, schema: Option<Cursor<'_>>) -> Parsed {
        let start = schema.unwrap_or(Cursor::new("{}"));
        if self.described_by.ends_with('}') && start.rest().starts_with(self.described_by.as_bytes()) {
            return Ok(());
        }
        let mut end = start;
        end.skip()?;
        end.since(start).clone_into(&mut self.described_by);
        let envelope = serde_json::from_str(&self.described_by).unwrap_or_default();
        let row = field_of(&envelope, "after").or(field_of(&envelope, "before")).unwrap_or_default();
        self.physical.set_spellings(&|path, kind| WrittenField::in_schema(row, path).spelling(kind));
        Ok(())
    }

    pub(super) fn rows(&self) -> usize {
        self.kinds.len()
    }

    /// Keeps all of the rows that `read` adds, with the message's metadata, or none.
    pub(super) fn add_message(
        &mut self,
        message: Cursor<'_>,
        read: impl FnOnce(&mut Self) -> Parsed,
    ) -> Parsed<Option<Fault>> {
        let first = self.rows();
        let outcome = read(self).and_then(|()| self.add_metadata(message, first));
        let tolerated = self.reader.take_tolerated();
        if outcome.is_err() {
            self.kinds.truncate(first);
            self.physical.column.clear_from(first);
            self.metadata.iter_mut().for_each(|(_, target)| target.column.clear_from(first));
        }
        outcome.map(|()| tolerated)
    }

    fn add_metadata(&mut self, message: Cursor<'_>, first: usize) -> Parsed {
        for (metadata, target) in &mut self.metadata {
            let Some(value) = metadata.locate(message) else { continue };
            for row in first..self.kinds.len() {
                self.reader
                    .read(&mut { value }, target, row)
                    .map_err(|fault| fault.in_column(metadata.key))?;
            }
        }
        Ok(())
    }

    pub(super) fn add(&mut self, kind: RowKind, row: &mut Cursor<'_>) -> Parsed {
        self.reader.read_row(row, &mut self.physical, self.kinds.len())?;
        self.kinds.push(kind);
        Ok(())
    }

    /// Reads a Debezium message in one pass, if it is clean and has its members in Debezium's own order. Otherwise it
    /// adds nothing, and leaves the message to the reader that finds `op` first and can say what is wrong.
    pub(super) fn add_usual_debezium(&mut self, message: &mut Cursor<'_>) -> bool {
        let first = self.rows();
        let kinds = self.read_debezium_rows(message, first);
        match (kinds, self.reader.take_tolerated()) {
            (Some(kinds), None) => self.kinds.extend_from_slice(kinds),
            _ => self.physical.column.clear_from(first),
        }
        self.rows() > first
    }

    fn read_debezium_rows(&mut self, message: &mut Cursor<'_>, first: usize) -> Option<&'static [RowKind]> {
        let (mut has_row, mut wanted, mut previous, mut kinds) = ([false; 2], 0, 0, None);
        message.expect_object().ok()?;
        let mut more = message.enter(b'}').ok()?;
        while more {
            match self.envelope.read(message, &mut previous).ok()? {
                None => message.skip().ok()?,
                Some(member) if member < wanted => return None,
                Some(side @ (0 | 1)) => {
                    let row = first + usize::from(has_row[0]);
                    match message.token().ok()? {
                        Token::Null => {}
                        Token::Object => {
                            self.reader.read_row(message, &mut self.physical, row).ok()?;
                            has_row[side] = true;
                        }
                        _ => return None,
                    }
                    wanted = side + 1;
                }
                Some(op) => {
                    let Token::String(name) = message.token().ok()? else { return None };
                    kinds = Some(match (name.text(&mut String::new()), has_row) {
                        ("c" | "r", [false, true]) => &[RowKind::Insert][..],
                        ("u", [true, true]) => &[RowKind::UpdateBefore, RowKind::UpdateAfter],
                        ("d", [true, false]) => &[RowKind::Delete],
                        _ => return None,
                    });
                    wanted = op + 1;
                }
            }
            more = message.more(b'}').ok()?;
        }
        message.finish().ok().and(kinds)
    }

    /// Adds an update whose `old` row has only the columns that changed.
    pub(super) fn add_sparse_update(&mut self, old: &mut Cursor<'_>, new: &mut Cursor<'_>) -> Parsed {
        self.add(RowKind::UpdateBefore, old)?;
        self.reader.complete_row(&mut { *new }, &mut self.physical, self.kinds.len() - 1)?;
        self.add(RowKind::UpdateAfter, new)
    }

    pub(super) fn finish(&mut self) -> ChangeBatch {
        let rows = self.rows();
        let mut columns = self.physical.column.finish_fields(rows);
        for (metadata, target) in &mut self.metadata {
            let stored = target.column.finish(rows);
            columns.push(match metadata.unit_millis {
                Some(unit) => {
                    timestamp_array(&stored.as_primitive::<Int64Type>().unary(|n| n.wrapping_mul(unit)), 3)
                }
                None => stored,
            });
        }
        ChangeBatch::changes(columns, std::mem::take(&mut self.kinds))
    }
}
