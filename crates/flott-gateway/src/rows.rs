//! Rows in the gateway's two formats. `JSON` spells a value as the `json` format does, with ISO 8601's times.

use std::sync::Arc;

use flott_files::FileSystem;
use flott_formats::{DecodeRequest, Format};
use flott_sql::arrow::array::{Array, ArrayRef};
use flott_sql::types::{Field, Kind, Schema, SessionZone, Type};
use flott_sql::{ChangeBatch, Error, Heading, Result, RowKind};
use flott_table::TableOptions;
use flott_table::cast::{CastOptions, cast};
use flott_table::text::TextWriter;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

/// Flink's Java clients read a number as a double, which keeps this many digits.
const EXACT_DIGITS: usize = 15;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum RowFormat {
    Json,
    PlainText,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct WireRow {
    kind: String,
    fields: Vec<Box<RawValue>>,
}

const KINDS: [(RowKind, &str); 4] = [
    (RowKind::Insert, "INSERT"),
    (RowKind::UpdateBefore, "UPDATE_BEFORE"),
    (RowKind::UpdateAfter, "UPDATE_AFTER"),
    (RowKind::Delete, "DELETE"),
];

pub(crate) fn encode(batch: &ChangeBatch, heading: &Heading, format: RowFormat) -> Result<Vec<WireRow>> {
    let name = |row| KINDS.iter().find(|(kind, _)| *kind == batch.kind(row)).map_or("", |(_, name)| name);
    let mut rows: Vec<_> =
        (0..batch.len()).map(|row| WireRow { kind: name(row).into(), fields: Vec::new() }).collect();
    for (column, field) in batch.columns().iter().zip(heading.schema.iter()) {
        let cells = match format {
            RowFormat::Json => json_cells(column, field, heading.zone),
            RowFormat::PlainText => text_cells(column, &field.ty.kind, heading.zone),
        };
        rows.iter_mut().zip(cells?).for_each(|(row, cell)| row.fields.push(cell));
    }
    Ok(rows)
}

/// Whether rows of this schema can be had as `JSON`.
pub(crate) fn fits_json(schema: &Schema) -> bool {
    json_format(schema.types().cloned()).is_ok()
}

/// For `PLAIN_TEXT`, `schema` has only strings. A `TIMESTAMP_LTZ` comes back as its wall clock in UTC.
pub(crate) fn decode(rows: &[WireRow], schema: &Schema) -> Result<ChangeBatch> {
    let request = DecodeRequest { columns: (0..schema.len()).collect(), ..DecodeRequest::default() };
    let mut decoder =
        json_format(schema.types().cloned())?.message_decoder("the gateway's result", &request)?;
    let mut kinds = Vec::new();
    for WireRow { kind, fields } in rows {
        let known = KINDS.iter().find(|(_, name)| name == kind).filter(|_| fields.len() == schema.len());
        kinds.push(
            known.ok_or_else(|| Error::failed("the gateway sent a row that does not fit its columns"))?.0,
        );
        let members = fields.iter().enumerate().map(|(position, value)| format!("\"{position}\":{value}"));
        decoder.push(format!("{{{}}}", itertools::join(members, ",")).as_bytes())?;
    }
    Ok(ChangeBatch::changes(decoder.finish()?.into_columns(), kinds))
}

/// Its columns are named by their positions.
fn json_format(types: impl Iterator<Item = Type>) -> Result<Format> {
    let options = [
        ("format", "json"),
        ("json.timestamp-format.standard", "ISO-8601"),
        ("json.map-null-key.mode", "LITERAL"),
    ];
    let schema = types.enumerate().map(|(position, ty)| Field::new(position.to_string(), ty)).collect();
    Ok(Format::of_messages(&TableOptions::from_iter(options), "format", &schema, &FileSystem::default())?)
}

fn json_cells(column: &ArrayRef, field: &Field, zone: SessionZone) -> Result<Vec<Box<RawValue>>> {
    let format = json_format([field.ty.clone()].into_iter()).map_err(|_| {
        Error::unsupported(format_args!("as JSON, the column {field}"))
            .with_hint("fetch PLAIN_TEXT, or CAST it to STRING")
    })?;
    // As in Flink, a TIMESTAMP_LTZ is written as the session's wall clock, though it ends in Z.
    let (kind, local) = (&field.ty.kind, with_wall_clocks(&field.ty).kind);
    let column = match *kind == local || zone == SessionZone::UTC {
        true => Arc::clone(column),
        false => {
            let shifted = cast(column, kind, &local, CastOptions::strict(zone))?;
            cast(&shifted, &local, kind, CastOptions::strict(SessionZone::UTC))?
        }
    };
    let (rows, mut cells) = (column.len(), Vec::new());
    format.message_encoder()?.encode(&ChangeBatch::inserts(vec![column], rows), |object| {
        let value = String::from_utf8_lossy(&object[r#"{"0":"#.len()..object.len() - 1]).into_owned();
        let is_long = || value.bytes().filter(u8::is_ascii_digit).count() > EXACT_DIGITS;
        cells.push(if matches!(kind, Kind::Decimal(..)) && is_long() {
            format!("\"{value}\"")
        } else {
            value
        });
    })?;
    cells.into_iter().map(|cell| RawValue::from_string(cell).map_err(Error::internal)).collect()
}

fn text_cells(column: &ArrayRef, kind: &Kind, zone: SessionZone) -> Result<Vec<Box<RawValue>>> {
    let (writer, nulls, mut text) =
        (TextWriter::for_table(column, kind, zone), column.logical_nulls(), String::new());
    let cell = |row| {
        text.clear();
        writer.write(&mut text, row);
        to_raw_value(&nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then_some(&text))
            .map_err(Error::internal)
    };
    (0..column.len()).map(cell).collect()
}

fn with_wall_clocks(ty: &Type) -> Type {
    let kind = match &ty.kind {
        Kind::TimestampLtz(precision) => Kind::Timestamp(*precision),
        Kind::Array(element) => Kind::array(with_wall_clocks(element)),
        Kind::Map(key, value) => Kind::map(Type::clone(key), with_wall_clocks(value)),
        Kind::Row(fields) => {
            Kind::row(fields.iter().map(|field| Field::new(&field.name, with_wall_clocks(&field.ty))))
        }
        other => other.clone(),
    };
    Type::new(kind, ty.nullable)
}
