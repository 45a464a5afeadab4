//! SQLite, where a column's type is only a hint and any value may be of any type.

use std::time::Duration;

use flott_runtime::access::{self, Purpose};
use flott_runtime::{Error, Result};
use flott_table::types::{Kind, MAX_DECIMAL_PRECISION};
use futures::StreamExt;
use futures::stream::BoxStream;
use itertools::Itertools;
use sqlx::sqlite::{SqliteConnectOptions, SqliteRow};
use sqlx::{ConnectOptions, Executor, Row, SqliteConnection, TypeInfo, ValueRef};

use super::{Cells, Connection, TextRow};
use crate::{ColumnClass, Database, DatabaseColumn, DatabaseTable, Dialect, Fault};

pub(super) const TABLES: &str = r"SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\'";

const LOCK_PATIENCE: Duration = Duration::from_secs(30);

pub(super) async fn connect(database: &Database) -> Result<SqliteConnection> {
    // SQLite reads such a name as a URI, with escapes.
    if access::is_restricted() && database.name.starts_with("file:") {
        return Err(Error::invalid(
            "under the gateway's --allow-path, name a SQLite database by its plain path",
        ));
    }
    access::check_path(&database.name, Purpose::Data).map_err(Error::invalid)?;
    let options =
        SqliteConnectOptions::new().filename(&database.name).create_if_missing(database.creates_file);
    options
        .busy_timeout(LOCK_PATIENCE)
        .foreign_keys(false)
        .row_buffer_size(1024)
        .connect()
        .await
        .map_err(error)
}

pub(super) async fn execute(connection: &mut SqliteConnection, sql: &str) -> Result<u64> {
    connection.execute(sql).await.map_err(error).map(|outcome| outcome.rows_affected())
}

pub(super) fn stream<'a>(
    connection: &'a mut SqliteConnection,
    sql: &'a str,
) -> BoxStream<'a, Result<TextRow>> {
    connection.fetch(sql).map(|row| row.and_then(|row| text_row(&row)).map_err(error)).boxed()
}

fn text_row(row: &SqliteRow) -> sqlx::Result<TextRow> {
    let cell = |column: usize| match row.try_get_raw(column)? {
        value if value.is_null() => Ok(None),
        // SQLite's own text has only 15 digits.
        value if value.type_info().name() == "REAL" => {
            let number: f64 = row.try_get_unchecked(column)?;
            Ok(Some(format!("{number:?}").replace("inf", "Infinity").into_bytes()))
        }
        _ => row.try_get_unchecked(column),
    };
    (0..row.len()).map(cell).collect::<sqlx::Result<_>>().map(|cells| TextRow(Cells::Sqlite(cells)))
}

fn error(cause: sqlx::Error) -> Error {
    let Some(reply) = cause.as_database_error() else { return Fault::Other.error(cause) };
    let fault = match reply.code().and_then(|code| code.parse::<u32>().ok()).map(|code| code & 0xff) {
        _ if reply.is_unique_violation() => Fault::Duplicate,
        // Busy, and locked.
        Some(5 | 6) => Fault::Transient,
        // A constraint, and a mismatch of types.
        Some(code @ (19 | 20)) => Fault::Value(code.to_string()),
        _ => Fault::Other,
    };
    fault.error(reply.message())
}

pub(super) async fn describe(connection: &mut Connection, name: &str) -> Result<Option<DatabaseTable>> {
    let literal = Dialect::Sqlite.literal(name);
    let sql = format!(
        "SELECT name, upper(type), `notnull`, pk FROM pragma_table_xinfo({literal}) WHERE hidden <> 1"
    );
    let rows = connection.query(&sql).await?;
    if rows.is_empty() {
        return Ok(None);
    }
    let places = rows.iter().enumerate().filter_map(|(column, row)| Some((row.number::<u32>(3)?, column)));
    let primary_key = places.filter(|&(place, _)| place > 0).sorted().map(|(_, column)| column).collect_vec();
    let column = |(position, row): (usize, &TextRow)| {
        let (native, (class, kind)) = (row.text(1), classify(&row.text(1)));
        let is_row_id = primary_key == [position] && native == "INTEGER";
        DatabaseColumn {
            name: row.text(0),
            class,
            kind,
            nullable: row.text(2) == "0" && !is_row_id,
            native,
            collation: None,
        }
    };
    let columns = rows.iter().enumerate().map(column).collect_vec();
    let sql = format!("SELECT 1 FROM pragma_table_list({literal}) WHERE type = 'table' AND NOT wr");
    let has_row_ids =
        !connection.query(&sql).await?.is_empty() && columns.iter().all(|column| column.name != "_rowid_");
    // No pragma gives a column's own collation.
    let sql = format!("SELECT upper(sql) FROM sqlite_master WHERE name = {literal} COLLATE NOCASE");
    let declared: String =
        connection.query(&sql).await?.iter().map(|row| row.text(0).split_whitespace().join("")).collect();
    let mut keys = declared.split("PRIMARYKEY(").skip(1).filter_map(|rest| rest.split(')').next());
    let has_collated_key = keys.any(|key| key.contains("COLLATE"));
    let table = DatabaseTable::new(Dialect::Sqlite, Dialect::Sqlite.identifier(name), columns);
    Ok(Some(DatabaseTable { primary_key, has_row_ids, has_collated_key, ..table }))
}

/// The first four are SQLite's own rules of affinity.
fn classify(name: &str) -> (ColumnClass, Kind) {
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let digits = name.split(['(', ',', ')']).filter_map(|part| part.trim().parse::<u8>().ok()).collect_vec();
    match digits[..] {
        _ if has(&["INT"]) => (ColumnClass::Integer, Kind::BigInt),
        _ if has(&["CHAR", "CLOB", "TEXT"]) => (ColumnClass::Text, Kind::STRING),
        _ if has(&["BLOB"]) => (ColumnClass::Binary, Kind::BYTES),
        _ if has(&["REAL", "FLOA", "DOUB"]) => (ColumnClass::Double, Kind::Double),
        _ if has(&["BOOL"]) => (ColumnClass::Boolean, Kind::Boolean),
        _ if has(&["DATETIME", "TIMESTAMP"]) => (ColumnClass::Other, Kind::Timestamp(6)),
        _ if has(&["DATE"]) => (ColumnClass::Other, Kind::Date),
        [precision @ 1..=MAX_DECIMAL_PRECISION, scale] if scale <= precision => {
            (ColumnClass::Decimal(None), Kind::Decimal(precision, scale))
        }
        _ if has(&["DEC", "NUM"]) => (ColumnClass::Decimal(None), Kind::Double),
        _ => (ColumnClass::Other, Kind::STRING),
    }
}
