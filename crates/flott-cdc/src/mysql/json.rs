//! MySQL's binary JSON as the text that the server prints.

use std::io::{self, Write};

use base64::Engine;
use mysql_common::binlog::jsonb::{ObjectKey, OpaqueValue, Value};
use mysql_common::constants::ColumnType;
use mysql_common::io::ParseBuf;

use super::row_image::{write_date_time, write_decimal, write_time};

/// The server allows no more.
const MOST_DEPTH: usize = 150;

/// No byte of a value gives more text, unless elements share their bytes, as the server's never do.
const MOST_GROWTH: usize = 16;

#[derive(Clone, Copy)]
struct Limits {
    /// How many more arrays and objects may be entered.
    depth: usize,
    /// The most that the output may come to hold.
    bytes: usize,
}

pub(super) fn write(out: &mut Vec<u8>, bytes: &[u8]) -> Option<()> {
    let limits = Limits { depth: MOST_DEPTH, bytes: out.len() + MOST_GROWTH * bytes.len() };
    write_value(out, &ParseBuf(bytes).parse(()).ok()?, limits)
}

fn write_value(out: &mut Vec<u8>, value: &Value<'_>, limits: Limits) -> Option<()> {
    let mut number = |number: i128| write!(out, "{number}").ok();
    match value {
        Value::I16(own) => number((*own).into()),
        Value::U16(own) => number((*own).into()),
        Value::I32(own) => number((*own).into()),
        Value::U32(own) => number((*own).into()),
        Value::I64(own) => number((*own).into()),
        Value::U64(own) => number((*own).into()),
        Value::Null => write!(out, "null").ok(),
        Value::Bool(truth) => write!(out, "{truth}").ok(),
        Value::F64(own) => write_double(out, *own),
        Value::String(text) => write_string(out, text.str_raw()),
        Value::SmallArray(array) => {
            write_members(out, *b"[]", array.iter().map(|value| Ok((None, value?))), limits)
        }
        Value::LargeArray(array) => {
            write_members(out, *b"[]", array.iter().map(|value| Ok((None, value?))), limits)
        }
        Value::SmallObject(object) => write_members(out, *b"{}", object.iter().map(named), limits),
        Value::LargeObject(object) => write_members(out, *b"{}", object.iter().map(named), limits),
        Value::Opaque(opaque) => write_opaque(out, opaque),
    }
}

type Member<'a> = (Option<ObjectKey<'a>>, Value<'a>);

fn named<'a>(member: io::Result<(ObjectKey<'a>, Value<'a>)>) -> io::Result<Member<'a>> {
    member.map(|(key, value)| (Some(key), value))
}

fn write_members<'a>(
    out: &mut Vec<u8>,
    [open, close]: [u8; 2],
    members: impl Iterator<Item = io::Result<Member<'a>>>,
    limits: Limits,
) -> Option<()> {
    out.push(open);
    for (number, member) in members.enumerate() {
        let (key, value) = member.ok().filter(|_| out.len() <= limits.bytes)?;
        out.extend_from_slice(if number > 0 { b", " } else { b"" });
        if let Some(key) = key {
            write_string(out, key.value_raw())?;
            out.extend_from_slice(b": ");
        }
        write_value(out, &value, Limits { depth: limits.depth.checked_sub(1)?, ..limits })?;
    }
    out.push(close);
    Some(())
}

fn write_string(out: &mut Vec<u8>, bytes: &[u8]) -> Option<()> {
    serde_json::to_writer(out, str::from_utf8(bytes).ok()?).ok()
}

/// The shortest digits, with an exponent if more than about 15 zeros would be needed.
fn write_double(out: &mut Vec<u8>, number: f64) -> Option<()> {
    let scientific = format!("{number:e}");
    let (digits, exponent) = scientific.split_once('e')?;
    let (count, point) =
        (digits.bytes().filter(u8::is_ascii_digit).count() as i32, exponent.parse::<i32>().ok()? + 1);
    match point {
        _ if point < -14 || point > 15 && count <= point => write!(out, "{scientific}").ok(),
        _ if count <= point => write!(out, "{number}.0").ok(),
        _ => write!(out, "{number}").ok(),
    }
}

/// A value of one of SQL's own types.
fn write_opaque(out: &mut Vec<u8>, opaque: &OpaqueValue<'_>) -> Option<()> {
    use ColumnType::*;
    let (kind, bytes) = (opaque.value_type(), opaque.data_raw());
    if let (MYSQL_TYPE_NEWDECIMAL, [precision, scale, digits @ ..]) = (kind, bytes) {
        return write_decimal(out, digits, *precision, *scale);
    }
    out.push(b'"');
    let packed = bytes.first_chunk().map(|bytes| i64::from_le_bytes(*bytes));
    let parts = |packed: i64| (packed.unsigned_abs() >> 24, (packed.unsigned_abs() & 0xff_ffff, 6));
    match kind {
        MYSQL_TYPE_TIME => write_time(out, packed? < 0, parts(packed?).0, parts(packed?).1),
        MYSQL_TYPE_DATE | MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP => {
            let start = out.len();
            write_date_time(out, parts(packed?).0, parts(packed?).1);
            out.truncate(if kind == MYSQL_TYPE_DATE { start + 10 } else { out.len() });
        }
        _ => {
            let lines = bytes.chunks(57).map(|line| base64::engine::general_purpose::STANDARD.encode(line));
            write!(out, "base64:type{}:{}", kind as u8, itertools::join(lines, r"\n")).ok()?;
        }
    }
    out.push(b'"');
    Some(())
}
