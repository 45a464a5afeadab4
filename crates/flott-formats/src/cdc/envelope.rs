//! How each tool wraps a change.

use fancy_regex::Regex;

use super::changes::Changes;
use crate::fault::{Fault, Parsed, excerpt};
use crate::json::{Cursor, Token};
use flott_table::RowKind;

#[derive(Clone)]
pub(super) enum Envelope {
    Debezium {
        with_schema: bool,
    },
    Canal {
        /// What the names of the database and of the table must match.
        include: Box<[Option<Regex>; 2]>,
    },
    Maxwell,
    GoldenGate,
}

impl Envelope {
    pub(super) fn read(&self, message: Cursor<'_>, changes: &mut Changes) -> Parsed {
        match self {
            Self::Debezium { with_schema: false } if changes.add_usual_debezium(&mut { message }) => Ok(()),
            Self::Debezium { with_schema: false } => read_debezium(members(message, DEBEZIUM)?, changes),
            Self::Debezium { with_schema: true } => {
                let [payload, schema] = members(message, ["payload", "schema"])?;
                if payload.is_none() && has_null_payload(message) {
                    return Ok(());
                }
                changes.describe(schema)?;
                let payload = required(payload, "payload").map_err(|fault| fault.with_hint(SCHEMA_HINT))?;
                read_debezium({ payload }.locate(DEBEZIUM)?, changes)
            }
            Self::Canal { include } => read_canal(message, include, changes),
            Self::Maxwell => read_maxwell(message, changes),
            Self::GoldenGate => read_golden_gate(message, changes),
        }
    }
}

const DEBEZIUM: [&str; 3] = ["op", "before", "after"];
const SCHEMA_HINT: &str = "'debezium-json.schema-include' must be true just if messages have a \"payload\"";

/// Older versions of Kafka Connect write a tombstone so.
fn has_null_payload(mut message: Cursor<'_>) -> bool {
    let mut found = false;
    let scan = message.members(|value, key| {
        found |= key.text(&mut String::new()) == "payload";
        value.skip()
    });
    scan.is_ok() && found
}

fn read_debezium([op, before, after]: [Option<Cursor<'_>>; 3], changes: &mut Changes) -> Parsed {
    let scratch = &mut String::new();
    let op = string(op, "op", scratch).map_err(|fault| fault.with_hint(SCHEMA_HINT))?;
    for &kind in debezium_changes(Some(op), before.is_some(), after.is_some())? {
        let mut row = if kind.is_add() { required(after, "after") } else { required(before, "before") }?;
        changes.add(kind, &mut row)?;
    }
    Ok(())
}

/// The changes of one of Debezium's messages. Those that add a row have its `after`, and the others its `before`.
pub(crate) fn debezium_changes(
    op: Option<&str>,
    has_before: bool,
    has_after: bool,
) -> Parsed<&'static [RowKind]> {
    let kinds: &[RowKind] = match op.ok_or_else(|| missing("op"))? {
        "c" | "r" => &[RowKind::Insert],
        "u" => &[RowKind::UpdateBefore, RowKind::UpdateAfter],
        "d" => &[RowKind::Delete],
        // A message that a program put into the database's log.
        "m" => &[],
        "t" => return Err(removes_rows("a truncate", "add 't' to Debezium's 'skipped.operations'")),
        other => return Err(unknown("op", other)),
    };
    match kinds.iter().find(|kind| !if kind.is_add() { has_after } else { has_before }) {
        Some(kind) if kind.is_add() => Err(missing("after")),
        Some(_) => Err(missing("before").with_hint("a Postgres table needs REPLICA IDENTITY FULL")),
        None => Ok(kinds),
    }
}

fn read_canal(message: Cursor<'_>, include: &[Option<Regex>; 2], changes: &mut Changes) -> Parsed {
    let [operation, data, old, database, table, sql] =
        members(message, ["type", "data", "old", "database", "table", "sql"])?;
    let scratch = &mut String::new();
    for (pattern, (value, name)) in include.iter().zip([(database, "database"), (table, "table")]) {
        if let Some(pattern) = pattern
            && !pattern.is_match(string(value, name, scratch)?).map_err(Fault::syntax)?
        {
            return Ok(());
        }
    }
    let kind = match string(operation, "type", scratch)? {
        "INSERT" => RowKind::Insert,
        "DELETE" => RowKind::Delete,
        "UPDATE" => {
            let mut old = rows(old, "old")?.into_iter();
            return rows(data, "data")?.iter_mut().try_for_each(|new| {
                let mut old =
                    old.next().ok_or_else(|| Fault::syntax("\"old\" has fewer rows than \"data\""))?;
                changes.add_sparse_update(&mut old, new)
            });
        }
        "ALTER" if !moves_partition(string(sql, "sql", &mut String::new()).unwrap_or_default()) => {
            return Ok(());
        }
        "CREATE" | "CINDEX" | "DINDEX" | "QUERY" | "GTID" | "MHEARTBEAT" => return Ok(()),
        other @ ("TRUNCATE" | "ERASE" | "RENAME" | "ALTER") => {
            return Err(removes_rows(
                &format!("this {other}"),
                "set 'canal.instance.filter.query.ddl' to 'true'",
            ));
        }
        other => return Err(unknown("type", other)),
    };
    rows(data, "data")?.iter_mut().try_for_each(|row| changes.add(kind, row))
}

fn moves_partition(statement: &str) -> bool {
    let statement = statement.to_uppercase();
    let words: Vec<_> = statement.split_whitespace().collect();
    words.windows(2).any(|pair| matches!(pair, ["DROP" | "TRUNCATE" | "EXCHANGE", "PARTITION"]))
}

fn read_maxwell(message: Cursor<'_>, changes: &mut Changes) -> Parsed {
    let [operation, data, old] = members(message, ["type", "data", "old"])?;
    match string(operation, "type", &mut String::new())? {
        "insert" | "bootstrap-insert" => changes.add(RowKind::Insert, &mut required(data, "data")?),
        "update" => changes.add_sparse_update(&mut required(old, "old")?, &mut required(data, "data")?),
        "delete" => changes.add(RowKind::Delete, &mut required(data, "data")?),
        "bootstrap-start" | "bootstrap-complete" => Ok(()),
        "database-create" | "database-alter" | "table-create" | "table-alter" => Ok(()),
        other @ ("database-drop" | "table-drop") => {
            Err(removes_rows(&format!("a {other}"), "set Maxwell's 'output_ddl' to 'false'"))
        }
        other => Err(unknown("type", other)),
    }
}

fn read_golden_gate(message: Cursor<'_>, changes: &mut Changes) -> Parsed {
    let [operation, before, after] = members(message, ["op_type", "before", "after"])?;
    let hint = "GoldenGate must capture whole rows, and a Postgres table needs REPLICA IDENTITY FULL";
    let before = || required(before, "before").map_err(|fault| fault.with_hint(hint));
    match string(operation, "op_type", &mut String::new())? {
        "I" => changes.add(RowKind::Insert, &mut required(after, "after")?),
        "U" => {
            changes.add(RowKind::UpdateBefore, &mut before()?)?;
            changes.add(RowKind::UpdateAfter, &mut required(after, "after")?)
        }
        "D" => changes.add(RowKind::Delete, &mut before()?),
        "T" => Err(removes_rows("a truncate", "give GoldenGate the parameter IGNORETRUNCATES")),
        other => Err(unknown("op_type", other)),
    }
}

/// Checks the whole message, and finds the members that are not null.
fn members<'a, const N: usize>(mut message: Cursor<'a>, names: [&str; N]) -> Parsed<[Option<Cursor<'a>>; N]> {
    let found = message.locate(names)?;
    message.finish()?;
    Ok(found)
}

fn required<'a>(value: Option<Cursor<'a>>, name: &str) -> Parsed<Cursor<'a>> {
    value.ok_or_else(|| missing(name))
}

fn missing(name: &str) -> Fault {
    Fault::syntax(format_args!("the message's \"{name}\" is missing or null"))
}

fn string<'a>(value: Option<Cursor<'a>>, name: &str, scratch: &'a mut String) -> Parsed<&'a str> {
    match required(value, name)?.token()? {
        Token::String(text) => Ok(text.text(scratch)),
        _ => Err(Fault::syntax(format_args!("the message's \"{name}\" is not a string"))),
    }
}

fn rows<'a>(value: Option<Cursor<'a>>, name: &str) -> Parsed<Vec<Cursor<'a>>> {
    let mut array = required(value, name)?;
    if array.token()? != Token::Array {
        return Err(Fault::syntax(format_args!("the message's \"{name}\" is not an array")));
    }
    let mut rows = Vec::new();
    array.elements(|row| {
        rows.push(*row);
        row.skip()
    })?;
    Ok(rows)
}

fn removes_rows(what: &str, remedy: &str) -> Fault {
    Fault::syntax(format_args!(
        "{what} removes rows without naming them, so they cannot be retracted; to keep them, {remedy}"
    ))
}

fn unknown(name: &str, value: &str) -> Fault {
    Fault::syntax(format_args!("the message's \"{name}\" has the unknown value \"{}\"", excerpt(value)))
}
