//! PostgreSQL, by logical replication with pgoutput.
//!
//! A chunk is read in a transaction of its own, whose snapshot says exactly which others it shows.

mod catalog;
mod feedback;
#[cfg(test)]
mod fuzz;
mod pgoutput;
mod publication;
mod slot;
mod stream;
mod unlogged;

use std::fmt;
use std::sync::Arc;

use flott_database::{Connection, Dialect, TextRow};
use flott_runtime::{Error, JobOptions, Result, keys, log};
use flott_table::connector::TableDefinition;
use flott_table::types::SessionZone;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use self::publication::PublicationOptions;
use self::stream::WalStream;
use crate::capture::{Capture, Phases, Server, snapshot_mode};
use crate::changes::LogPoint;
use crate::engine::{Engine, LogState};
use crate::keys::KeyColumn;
use crate::overlap::ChunkView;
use crate::projection::Projection;
use crate::snapshot::{ChunkQuery, ChunkRows};
use crate::table::{SourceTable, TableName};

const SQL: Dialect = Dialect::Postgres;

/// Each gives the same rows, and only pgoutput needs nothing installed.
const PLUGINS: [&str; 6] =
    ["pgoutput", "decoderbufs", "wal2json", "wal2json_rds", "wal2json_streaming", "wal2json_rds_streaming"];

pub(crate) struct Postgres {
    slot: String,
    publication: PublicationOptions,
    /// Whether it begins where the slot is, and not at the log's end.
    starts_at_slot: bool,
    needs_slot: bool,
    /// Whether the job has a checkpoint directory.
    is_resumable: bool,
    confirmation_delay: usize,
    heartbeat_query: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct WalPosition {
    /// The identifier of the cluster, which its standbys share.
    system: u64,
    slot: String,
    publication: String,
    /// A table with a greater oid was made after the start.
    newest_table: u32,
    /// Every transaction that commits before this has been read.
    lsn: Lsn,
    /// Where the next one commits, and how many of its changes have been read.
    partial: Option<(Lsn, u64)>,
}

impl fmt::Display for WalPosition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of the slot {}", self.lsn, self.slot)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Lsn(u64);

impl Lsn {
    fn of(row: &TextRow, column: usize) -> Option<Self> {
        let text = row.text(column);
        let (high, low) = text.split_once('/')?;
        Some(Self(u64::from_str_radix(high, 16).ok()? << 32 | u64::from_str_radix(low, 16).ok()?))
    }

    fn point(self) -> LogPoint {
        (0, self.0)
    }
}

impl fmt::Display for Lsn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:X}/{:X}", self.0 >> 32, self.0 as u32)
    }
}

impl Postgres {
    pub(crate) fn read(table: &TableDefinition) -> Result<(Self, Capture)> {
        let options = &table.options;
        let modes = ["initial", "snapshot", "latest-offset", "committed-offset"].map(|mode| (mode, mode));
        let mode = snapshot_mode(options)?
            .filter(|mode| *mode != "initial")
            .or(options.choice("scan.startup.mode", &modes)?);
        let phases = match mode {
            None | Some("initial") => Phases::Both,
            Some("snapshot") => Phases::Snapshot,
            _ => Phases::Log,
        };
        options.choice("decoding.plugin.name", &PLUGINS.map(|name| (name, ())))?;
        // Without its slot a job could not resume.
        options.choice("debezium.slot.drop.on.stop", &[("false", ())])?;
        let is_name = |name: &str| {
            (1..=63).contains(&name.len())
                && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        };
        let slot = |key| {
            options.parsed(key, "up to 63 lower-case letters, digits and underscores", |name| {
                is_name(name).then(|| name.to_owned())
            })
        };
        let slot = slot("debezium.slot.name")?.or(slot("slot.name")?).unwrap_or_else(|| "flink".to_owned());
        let own = |name: &str| {
            Some((name.to_owned(), options.get(&format!("debezium.database.{name}"))?.to_owned()))
        };
        let server = Server {
            dialect: SQL,
            default_port: 5432,
            database: options.required("database-name")?,
            schemas: "schema-name",
            properties: ["sslmode", "sslrootcert", "sslcert", "sslkey", "sslfactory"]
                .into_iter()
                .filter_map(own)
                .collect(),
            zone: SessionZone::UTC,
        };
        let engine = Self {
            publication: PublicationOptions::read(options)?,
            slot,
            starts_at_slot: matches!(mode, Some("committed-offset" | "never")),
            needs_slot: mode == Some("committed-offset"),
            is_resumable: JobOptions::from_settings(&table.name, &table.settings)
                .is_ok_and(|job| job.is_resumable()),
            confirmation_delay: options.number("scan.lsn-commit.checkpoints-num-delay")?.unwrap_or(3),
            heartbeat_query: options.get("debezium.heartbeat.action.query").map(str::to_owned),
        };
        Ok((engine, Capture::read(table, server, phases)?))
    }
}

impl Engine for Postgres {
    const NAME: &'static str = "postgres-cdc";

    type Position = WalPosition;
    type ChunkMemory = ();
    type Stream = WalStream;

    async fn tables(&self, capture: &Capture, connection: &mut Connection) -> Result<Vec<TableName>> {
        let names = catalog::matching(capture, connection).await?;
        for name in &names {
            catalog::check_granted(connection, name).await?;
        }
        Ok(names)
    }

    async fn describe(&self, connection: &mut Connection, table: &TableName) -> Result<SourceTable> {
        let missing = || Error::invalid(format_args!("the table {table} is gone"));
        catalog::describe(connection, table).await?.ok_or_else(missing)
    }

    async fn start(
        &self,
        projection: &Arc<Projection>,
        connection: &mut Connection,
        names: &[TableName],
    ) -> Result<LogState<WalPosition>> {
        let capture = &projection.capture;
        let system = slot::check_server(capture, connection).await?;
        let mut tables = Vec::new();
        for name in names {
            tables.push(self.describe(connection, name).await?);
        }
        slot::check_unused(connection, &self.slot).await?;
        let known = slot::find(connection, &self.slot).await?;
        if self.needs_slot && known.is_none() {
            return Err(Error::invalid(format_args!(
                "'committed-offset' needs the replication slot {}, which is not there",
                self.slot
            )));
        }
        for table in &tables {
            catalog::check_readable(projection, connection, table).await?;
        }
        let publication = self.publication.provide(capture, connection, &self.slot, &mut tables).await?;
        let lsn = match known {
            Some(confirmed) if self.starts_at_slot => confirmed,
            known => {
                slot::begin(connection, &self.slot, known.is_none(), capture.phases == Phases::Both).await?
            }
        };
        if !self.is_resumable {
            log::warn(format_args!(
                "without {} the slot {1} never advances, and the server keeps its log until you run SELECT pg_drop_replication_slot('{1}')",
                keys::CHECKPOINT_DIR,
                self.slot
            ));
        }
        let newest_table = connection
            .query("SELECT max(oid::int8) FROM pg_class")
            .await?
            .first()
            .and_then(|row| row.number(0))
            .unwrap_or(0);
        let position =
            WalPosition { system, newest_table, slot: self.slot.clone(), publication, lsn, partial: None };
        Ok(LogState { position, tables: tables.into() })
    }

    async fn check_resume(
        &self,
        projection: &Arc<Projection>,
        connection: &mut Connection,
        state: &LogState<WalPosition>,
    ) -> Result<()> {
        if state.position.slot != self.slot {
            let old = &state.position.slot;
            return Err(Error::invalid(format_args!(
                "its changes wait in the slot {old}; set 'slot.name' back, or start over with --fresh"
            )));
        }
        slot::check_position(connection, &state.position).await?;
        unlogged::check(projection, connection, &state.position.publication, &state.tables).await.map(drop)
    }

    async fn key_column(
        &self,
        connection: &mut Connection,
        table: &SourceTable,
        column: usize,
    ) -> Result<Option<KeyColumn>> {
        catalog::key_column(connection, table, column).await
    }

    async fn is_indexed(
        &self,
        connection: &mut Connection,
        table: &SourceTable,
        column: usize,
    ) -> Result<bool> {
        let sql = format!(
            "SELECT 1 FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
             WHERE indrelid = {} AND indpred IS NULL AND attname = {}",
            table.id,
            SQL.literal(&table.columns[column].name)
        );
        Ok(!connection.query(&sql).await?.is_empty())
    }

    async fn estimate_rows(&self, connection: &mut Connection, table: &SourceTable) -> Result<u64> {
        // A table that was never analysed has only its size.
        let sql = format!(
            "SELECT SUM(CASE WHEN reltuples > 0 THEN reltuples::int8 ELSE pg_relation_size(oid) / 100 END)
             FROM pg_class WHERE oid = ANY({})",
            catalog::oids(table.partitions.as_deref().unwrap_or(&[table.id]))
        );
        Ok(connection.query(&sql).await?.first().and_then(|row| row.number(0)).unwrap_or(0))
    }

    /// The rows of a table that inherits from it are that table's in the log.
    fn queried(table: &SourceTable) -> String {
        format!("{}{}", if table.partitions.is_some() { "" } else { "ONLY " }, table.name.quoted(SQL))
    }

    fn selected(table: &SourceTable, column: usize) -> Result<String> {
        Ok(SQL.identifier(&table.columns[column].name))
    }

    async fn read_chunk(
        &self,
        connection: &mut Connection,
        query: &ChunkQuery<'_>,
        (): &mut (),
    ) -> Result<Option<(ChunkRows, ChunkView)>> {
        // It is the lock that any query takes. A table that is rewritten after the snapshot would look empty.
        let sql = format!(
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; LOCK TABLE {} IN ACCESS SHARE MODE;
             SELECT txid_current_snapshot(), pg_current_wal_insert_lsn()",
            Self::queried(&query.layout.table)
        );
        let view = connection
            .query(&sql)
            .await?
            .first()
            .and_then(view)
            .ok_or_else(|| Error::internal("a snapshot cannot be read"))?;
        let Some(rows) = query.fetch(connection).await? else { return Ok(None) };
        connection.execute("COMMIT").await.map(|_| Some((rows, view)))
    }

    async fn open_log(
        &self,
        projection: &Arc<Projection>,
        connection: &mut Connection,
        (state, overlap_end): (LogState<WalPosition>, LogPoint),
        confirmed: watch::Receiver<Option<WalPosition>>,
    ) -> Result<WalStream> {
        // On a quiet server the log might never be flushed as far as the last chunk has seen it.
        if overlap_end > state.position.lsn.point() {
            connection.execute("SELECT txid_current()").await?;
        }
        WalStream::open(projection, connection, state, confirmed, self.heartbeat_query.clone()).await
    }

    fn confirmation_delay(&self) -> usize {
        self.confirmation_delay
    }
}

/// From `xmin:xmax:running,…` and the log's end.
fn view(row: &TextRow) -> Option<ChunkView> {
    let snapshot = row.text(0);
    let mut xids = snapshot
        .split_terminator([':', ','])
        .skip(1)
        .map(|xid| xid.parse::<u64>().ok().map(|xid| xid as u32));
    let xids = (xids.next()??, xids.collect::<Option<_>>()?);
    Some(ChunkView { origin: 0, end: Lsn::of(row, 1)?.point(), xids: Some(xids) })
}
