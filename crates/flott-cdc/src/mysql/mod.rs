//! MySQL and MariaDB, by their binary logs.

mod alter;
mod catalog;
mod chunk;
mod definitions;
#[cfg(test)]
mod fuzz;
mod json;
mod position;
mod row_image;
mod server;
mod statement;
mod stream;
mod words;

use std::ops::RangeInclusive;
use std::sync::Arc;

use flott_database::{ColumnClass, Connection, Dialect};
use flott_runtime::{Clock, Error, Result};
use flott_table::TableOptions;
use flott_table::connector::TableDefinition;
use flott_table::types::{Kind, SessionZone};
use tokio::sync::watch;

use self::chunk::ChunkMemory;
use self::position::{BinlogPosition, FILE_START, GtidSet};
use self::server::ServerInfo;
use self::stream::BinlogStream;
use crate::capture::{Capture, Phases, Server, snapshot_mode};
use crate::changes::{Changes, LogPoint};
use crate::engine::{Engine, LogState, LogStream};
use crate::keys::KeyColumn;
use crate::overlap::ChunkView;
use crate::projection::Projection;
use crate::snapshot::{ChunkQuery, ChunkRows};
use crate::table::{SourceTable, TableName};

const SQL: Dialect = Dialect::MySql;
const PROPERTIES: &str = "jdbc.properties.";
const OFFSET: &str = "scan.startup.specific-offset";

pub(crate) struct MySql {
    start: Start,
    /// The ids that it may have as a replica.
    replica_ids: RangeInclusive<u32>,
    has_zone: bool,
}

enum Start {
    Latest,
    /// With the time before which changes are passed over.
    Earliest(Option<i64>),
    At(BinlogPosition),
}

impl MySql {
    pub(crate) fn read(table: &TableDefinition) -> Result<(Self, Capture)> {
        let options = &table.options;
        let modes =
            ["initial", "snapshot", "latest-offset", "earliest-offset", "specific-offset", "timestamp"]
                .map(|mode| (mode, mode));
        let mode = snapshot_mode(options)?
            .filter(|mode| *mode != "initial")
            .or(options.choice("scan.startup.mode", &modes)?);
        let (time, offset) = (options.number("scan.startup.timestamp-millis")?, specific_offset(options)?);
        let needs = |what: &str| Error::invalid(format_args!("this 'scan.startup.mode' needs {what}"));
        let (phases, start) = match mode {
            None | Some("initial") => (Phases::Both, Start::Latest),
            Some("snapshot") => (Phases::Snapshot, Start::Latest),
            Some("latest-offset") => (Phases::Log, Start::Latest),
            Some("timestamp") => (
                Phases::Log,
                Start::Earliest(Some(time.ok_or_else(|| needs("'scan.startup.timestamp-millis'"))?)),
            ),
            Some("specific-offset") => (
                Phases::Log,
                Start::At(
                    offset.ok_or_else(|| needs(&format!("'{OFFSET}.file' and '.pos', or '.gtid-set'")))?,
                ),
            ),
            _ => (Phases::Log, Start::Earliest(None)),
        };
        let ids = |text: &str| {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            Some(first.trim().parse().ok()?..=last.trim().parse().ok()?)
                .filter(|ids| !ids.is_empty() && *ids.start() > 0)
        };
        let replica_ids = options
            .parsed("server-id", "a number, or a range such as 5400-5408", ids)?
            .unwrap_or(1 << 30..=u32::MAX >> 1);
        let zone =
            options.parsed("server-time-zone", "a time zone such as Asia/Shanghai", SessionZone::parse)?;
        let own = options.keys_under(PROPERTIES).map(|key| (&key[PROPERTIES.len()..], key));
        let keys =
            own.chain([("sslMode", "debezium.database.ssl.mode"), ("useSSL", "debezium.database.useSSL")]);
        let server = Server {
            dialect: SQL,
            default_port: 3306,
            database: "",
            schemas: "database-name",
            properties: keys
                .filter_map(|(name, key)| Some((name.to_owned(), options.get(key)?.to_owned())))
                .collect(),
            zone: zone.unwrap_or_else(SessionZone::system),
        };
        Ok((Self { start, replica_ids, has_zone: zone.is_some() }, Capture::read(table, server, phases)?))
    }

    /// As in Flink, the process's zone stands for the server's only if it is the same.
    async fn check_zone(
        &self,
        capture: &Capture,
        connection: &mut Connection,
        table: &SourceTable,
    ) -> Result<()> {
        let mut local = capture.declared.iter().filter(|field| matches!(field.ty.kind, Kind::Timestamp(_)));
        let is_instant = |column: usize| matches!(table.columns[column].class(SQL), ColumnClass::Instant(_));
        let Some(field) =
            local.find(|field| !self.has_zone && table.find(&field.name).is_some_and(is_instant))
        else {
            return Ok(());
        };
        let sql = "SET time_zone = @@global.time_zone; SET @ahead = TIMESTAMPDIFF(SECOND, UTC_TIMESTAMP(), NOW()), time_zone = '+00:00'";
        connection.execute(sql).await?;
        let ahead = connection.query("SELECT @ahead").await?.first().and_then(|row| row.number::<i64>(0));
        if ahead == Some(SessionZone::system().offset_millis(Clock::default().now()) / 1000) {
            return Ok(());
        }
        Err(Error::invalid(format_args!(
            "the server is in another time zone than flott; to read `{}`, set 'server-time-zone'",
            field.name
        )))
    }

    /// Reads the first events, which shows whether the server still has them and lets them be read.
    async fn probe(
        projection: &Arc<Projection>,
        connection: &mut Connection,
        server: &ServerInfo,
        state: LogState<BinlogPosition>,
    ) -> Result<Option<u32>> {
        server.check_position(connection, &state.position).await?;
        let mut stream = BinlogStream::open(projection, server, state, (None, LogPoint::default())).await?;
        for _ in ["the file's name", "its format"] {
            let Some(event) = stream.next_event().await? else { break };
            stream.apply(event, connection, &mut Changes::default()).await?;
        }
        Ok(stream.state().position.file_time)
    }
}

fn specific_offset(options: &TableOptions) -> Result<Option<BinlogPosition>> {
    let key = |name: &str| format!("{OFFSET}.{name}");
    for skipped in ["skip-events", "skip-rows"] {
        options.choice(&key(skipped), &[("0", ())])?;
    }
    let gtids = options.parsed(&key("gtid-set"), "a set of GTIDs", GtidSet::parse)?;
    let place = options.get(&key("file")).zip(options.number(&key("pos"))?);
    let (file, offset) = place.filter(|_| gtids.is_none()).unwrap_or_default();
    Ok((gtids.is_some() || place.is_some()).then(|| BinlogPosition {
        file: file.to_owned(),
        offset,
        gtids,
        ..BinlogPosition::default()
    }))
}

impl Engine for MySql {
    const NAME: &'static str = "mysql-cdc";

    type Position = BinlogPosition;
    type ChunkMemory = ChunkMemory;
    type Stream = BinlogStream;

    async fn tables(&self, capture: &Capture, connection: &mut Connection) -> Result<Vec<TableName>> {
        let (names, server) =
            (catalog::matching(capture, connection).await?, ServerInfo::of(connection).await?);
        for name in &names {
            let quoted = name.quoted(SQL);
            let refused = |error| server.needing(&format!("SELECT ON {quoted}"), error);
            connection.query(&format!("SELECT * FROM {quoted} LIMIT 0")).await.map_err(refused)?;
            let table = catalog::describe(connection, name).await?;
            self.check_zone(capture, connection, &table).await?;
        }
        Ok(names)
    }

    async fn describe(&self, connection: &mut Connection, table: &TableName) -> Result<SourceTable> {
        catalog::describe(connection, table).await
    }

    async fn start(
        &self,
        projection: &Arc<Projection>,
        connection: &mut Connection,
        names: &[TableName],
    ) -> Result<LogState<BinlogPosition>> {
        let (server, mut tables) = (ServerInfo::of(connection).await?, Vec::new());
        server.check(connection, names.iter().map(|name| &*name.schema)).await?;
        // A table that a transaction has read cannot be altered before that ends.
        connection.execute("START TRANSACTION READ ONLY").await?;
        for name in names {
            connection.query(&format!("SELECT 1 FROM {} LIMIT 0", name.quoted(SQL))).await?;
            tables.push(catalog::describe(connection, name).await?);
            catalog::check_cascades(&projection.capture, connection, name).await?;
        }
        tables.iter().try_for_each(|table| server.check_labels(projection, table))?;
        let end = server.end(connection).await?;
        connection.execute("COMMIT").await?;
        let position = match &self.start {
            Start::Latest => end,
            Start::At(position) => BinlogPosition {
                server: end.server,
                offset: position.offset.max(FILE_START),
                ..position.clone()
            },
            Start::Earliest(not_before) => {
                let file =
                    server.files(connection).await?.into_iter().next().map_or(end.file, |(file, _)| file);
                BinlogPosition {
                    server: end.server,
                    file,
                    offset: FILE_START,
                    // Events have whole seconds.
                    not_before: not_before.map(|millis| millis - millis.rem_euclid(1000)),
                    is_at_start: true,
                    ..BinlogPosition::default()
                }
            }
        };
        let mut state = LogState { position, tables: tables.into() };
        state.position.file_time = Self::probe(projection, connection, &server, state.clone()).await?;
        Ok(state)
    }

    async fn check_resume(
        &self,
        projection: &Arc<Projection>,
        connection: &mut Connection,
        state: &LogState<BinlogPosition>,
    ) -> Result<()> {
        let server = ServerInfo::of(connection).await?;
        server.check(connection, state.tables.iter().map(|table| &*table.name.schema)).await?;
        Self::probe(projection, connection, &server, state.clone()).await.map(drop)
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
        catalog::is_indexed(connection, &table.name, &table.columns[column].name).await
    }

    async fn estimate_rows(&self, connection: &mut Connection, table: &SourceTable) -> Result<u64> {
        catalog::estimate_rows(connection, &table.name).await
    }

    fn queried(table: &SourceTable) -> String {
        table.name.quoted(SQL)
    }

    fn selected(table: &SourceTable, column: usize) -> Result<String> {
        catalog::selected(&table.columns[column])
    }

    async fn read_chunk(
        &self,
        connection: &mut Connection,
        query: &ChunkQuery<'_>,
        memory: &mut ChunkMemory,
    ) -> Result<Option<(ChunkRows, ChunkView)>> {
        chunk::read(connection, query, memory).await
    }

    async fn open_log(
        &self,
        projection: &Arc<Projection>,
        connection: &mut Connection,
        (state, overlap_end): (LogState<BinlogPosition>, LogPoint),
        _: watch::Receiver<Option<BinlogPosition>>,
    ) -> Result<BinlogStream> {
        let server = ServerInfo::of(connection).await?;
        server.check_position(connection, &state.position).await?;
        BinlogStream::open(
            projection,
            &server,
            state,
            (Some(fastrand::u32(self.replica_ids.clone())), overlap_end),
        )
        .await
    }
}
