//! Catalogs, and writing through them.

mod aws;
mod catalogs;
mod changed_tables;
mod commits;
mod definitions;
mod edits;
mod faults;
mod format_3;
mod hive;
mod inserts;
mod other_engines;
mod partitions;
mod procedures;
mod rest;
mod server;
mod updates;

use std::fs;
use std::path::PathBuf;

use flott_iceberg::{Iceberg, IcebergScan};
use flott_runtime::{Commit, Result, SinkIdentity, SinkWriter, Task};
use flott_sql::Session;
use flott_table::connector::{
    Connector, ConnectorState, TableDefinition, TableWriter, TableWriterInstance, WriteRequest,
};
use flott_table::types::{Field, Kind, Schema, Value};
use flott_table::{ChangeBatch, Row, RowKind};
use itertools::Itertools;
use serde_json::Value as Json;
use tempfile::TempDir;

const S3_KEYS: [(&str, &str); 2] =
    [("s3.access-key-id", "AWS_ACCESS_KEY_ID"), ("s3.secret-access-key", "AWS_SECRET_ACCESS_KEY")];

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run this under `cargo xtask services`"))
}

fn session() -> Session {
    let mut session = Session::new();
    session.register_connector(Iceberg::NAME, Iceberg::default());
    session.register_connector(IcebergScan::NAME, IcebergScan::default());
    session.set("parallelism.default", "3").unwrap();
    session.set("table.local-time-zone", "UTC").unwrap();
    session
}

/// A session in a new database of the catalog `lake`.
struct Lake {
    folder: TempDir,
    options: Vec<(String, String)>,
    database: String,
    session: Session,
}

impl Lake {
    /// `FOLDER` in a value stands for a new folder.
    fn new(options: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let option = |(key, value): &(&str, &str)| {
            (key.to_string(), value.replace("FOLDER", folder.path().to_str().unwrap()))
        };
        let (options, database) =
            (options.iter().map(option).collect(), format!("db{}", uuid::Uuid::new_v4().simple()));
        let mut lake = Self { folder, options, database, session: session() };
        lake.run(&format!(
            "{}; CREATE DATABASE lake.{1}; USE lake.{1}",
            lake.create_catalog(),
            lake.database
        ));
        lake
    }

    fn hadoop() -> Self {
        Self::new(&[("catalog-type", "hadoop"), ("warehouse", "file://FOLDER")])
    }

    fn sqlite() -> Self {
        Self::new(&[
            ("catalog-type", "jdbc"),
            ("uri", "jdbc:sqlite:FOLDER/catalog.db"),
            ("warehouse", "file://FOLDER"),
        ])
    }

    fn on_s3(endpoint: &str, options: &[(&str, &str)]) -> Self {
        let keys = S3_KEYS.map(|(option, name)| (option, variable(name)));
        let keys = keys.iter().map(|(option, key)| (*option, key.as_str()));
        Self::new(&keys.chain([("s3.endpoint", endpoint)]).chain(options.iter().copied()).collect_vec())
    }

    fn hadoop_on_s3(endpoint: &str) -> Self {
        Self::on_s3(endpoint, &[("catalog-type", "hadoop"), ("warehouse", "s3://flott/hadoopFOLDER")])
    }

    fn rest(uri: &str, more: &[(&str, &str)]) -> Self {
        Self::on_s3(&variable("S3_ENDPOINT"), &[&[("catalog-type", "rest"), ("uri", uri)], more].concat())
    }

    fn with_options(&self) -> String {
        self.options.iter().map(|(key, value)| format!("'{key}' = '{value}'")).join(", ")
    }

    fn create_catalog(&self) -> String {
        format!("CREATE CATALOG lake WITH ('type' = 'iceberg', {})", self.with_options())
    }

    /// Another session in the same database.
    fn visitor(&self) -> Session {
        let mut session = session();
        session
            .query(&format!("{}; USE lake.{}; SHOW TABLES", self.create_catalog(), self.database))
            .unwrap();
        session
    }

    #[track_caller]
    fn run(&mut self, script: &str) {
        self.rows(&format!("{script}; SHOW CATALOGS"));
    }

    /// The last result's rows, sorted, each as its values with commas between them.
    #[track_caller]
    fn rows(&mut self, script: &str) -> Vec<String> {
        match self.session.query(script) {
            Ok(rows) => rows.text().iter().map(|row| row.join(",")).sorted().collect(),
            Err(error) => panic!("{script}: {error}"),
        }
    }

    #[track_caller]
    fn check(&mut self, script: &str, expected: &[&str]) {
        assert_eq!(self.rows(script), expected, "{script}");
    }

    #[track_caller]
    fn check_fails(&mut self, script: &str, words: &[&str]) -> String {
        let Err(error) = self.session.query(&format!("{script}; SHOW CATALOGS")) else {
            panic!("{script} succeeded")
        };
        let message = error.to_string();
        assert!(words.iter().all(|word| message.contains(word)), "not all of {words:?} are in: {message}");
        message
    }

    /// The folder of a table in a local warehouse.
    fn path(&self, table: &str) -> PathBuf {
        self.folder.path().join(&self.database).join(table)
    }

    /// The files below one of a local table's folders, from there.
    fn files(&self, table: &str, folder: &str) -> Vec<String> {
        let folder = flott_files::Location::Local(self.path(table).join(folder));
        let files = flott_files::FileSystem::default().list_all(&folder).unwrap();
        files.iter().map(|file| file.location.relative_to(&folder).unwrap().to_owned()).sorted().collect()
    }

    /// The newest version of a table in a local `hadoop` catalog, and its metadata.
    fn metadata(&self, table: &str) -> (u32, Json) {
        let names = self.files(table, "metadata");
        let version = names
            .iter()
            .filter_map(|name| name.strip_prefix('v')?.strip_suffix(".metadata.json")?.parse().ok())
            .max()
            .unwrap();
        let file = self.path(table).join(format!("metadata/v{version}.metadata.json"));
        (version, serde_json::from_slice(&fs::read(file).unwrap()).unwrap())
    }

    /// Commits a change to such a table that SQL cannot make.
    fn edit(&self, table: &str, edit: impl FnOnce(&mut Json)) {
        let (version, mut metadata) = self.metadata(table);
        edit(&mut metadata);
        fs::write(
            self.path(table).join(format!("metadata/v{}.metadata.json", version + 1)),
            metadata.to_string(),
        )
        .unwrap();
    }

    /// The summaries of such a table's snapshots, the oldest first.
    fn summaries(&self, table: &str) -> Vec<Json> {
        let snapshots = self.metadata(table).1["snapshots"].as_array().cloned().unwrap_or_default();
        let snapshots = snapshots.into_iter().sorted_by_key(|snapshot| snapshot["timestamp-ms"].as_i64());
        snapshots.map(|mut snapshot| snapshot["summary"].take()).collect()
    }

    /// Creates a table of `k`, `part` and `v`, as a [`Writer`] needs it. `rest` follows the columns.
    fn create(&mut self, table: &str, key: &str, rest: &str) {
        let key = if key.is_empty() { String::new() } else { format!(", PRIMARY KEY ({key}) NOT ENFORCED") };
        self.run(&format!("CREATE TABLE {table} (k BIGINT, part BIGINT, v BIGINT{key}) {rest}"));
    }
}

/// The sink of a new run of a job, which the test drives as the runtime would.
struct Writer {
    sink: TableWriter,
    instance: TableWriterInstance,
    identity: SinkIdentity,
    checkpoint: u64,
}

/// What a checkpoint holds of a [`Writer`].
#[derive(Clone)]
struct Checkpoint {
    identity: SinkIdentity,
    id: u64,
    pending: Vec<ConnectorState>,
}

fn columns() -> Schema {
    ["k", "part", "v"].map(|name| Field::new(name, Kind::BigInt.nullable())).into_iter().collect()
}

fn change(kind: RowKind, values: [i64; 3]) -> Row {
    Row { kind, values: values.map(Value::Integer).into() }
}

fn insert(values: [i64; 3]) -> Row {
    change(RowKind::Insert, values)
}

impl Writer {
    fn new(lake: &Lake, table: &str) -> Self {
        let address = [
            ("connector", "iceberg"),
            ("catalog-name", "lake"),
            ("catalog-database", &lake.database),
            ("catalog-table", table),
        ];
        let options =
            lake.options.iter().map(|(key, value)| (key.as_str(), value.as_str())).chain(address).collect();
        let table = TableDefinition { schema: columns(), options, ..TableDefinition::default() };
        let sink = Iceberg::default().sink(&table).unwrap().writer(WriteRequest::default()).unwrap();
        let mut identity = SinkIdentity::random();
        identity.resumable = true;
        let instance = sink.writer(&identity, &Task::standalone("sink", 0, 1)).unwrap();
        Self { sink, instance, identity, checkpoint: 0 }
    }

    fn write(&mut self, rows: &[Row]) {
        self.instance.write(ChangeBatch::of_rows(rows, &columns()).unwrap(), 0).unwrap();
    }

    fn prepare(&mut self, rows: &[Row]) -> Checkpoint {
        self.write(rows);
        self.checkpoint += 1;
        Checkpoint {
            identity: self.identity.clone(),
            id: self.checkpoint,
            pending: self.instance.prepare().unwrap(),
        }
    }

    fn commit(&self, checkpoint: &Checkpoint) -> Result<()> {
        let mut commit = Commit::whole(&checkpoint.identity, checkpoint.pending.clone());
        (commit.checkpoint, commit.end_of_input) = (checkpoint.id, false);
        self.sink.commit(&mut ConnectorState::default(), commit)
    }

    #[track_caller]
    fn store(&mut self, rows: &[Row]) -> Checkpoint {
        let checkpoint = self.prepare(rows);
        self.commit(&checkpoint).unwrap();
        checkpoint
    }
}
