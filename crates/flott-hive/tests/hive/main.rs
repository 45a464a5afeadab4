//! The Hive catalog, on a real metastore.

mod definitions;
mod java;
mod reading;
mod writing;

use std::fs;
use std::path::PathBuf;

use flott_hive::Hive;
use flott_metastore::{HiveColumn, HiveSite, HiveTable, Metastore};
use flott_sql::Session;
use itertools::Itertools;
use tempfile::TempDir;

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run this under `cargo xtask services`"))
}

/// A session in a new database of the catalog `hive`.
struct Warehouse {
    folder: TempDir,
    database: String,
    session: Session,
}

impl Warehouse {
    fn new() -> Self {
        let mut warehouse = Self::configured(&[("hive.metastore.uris", &variable("METASTORE_URI"))]);
        let (catalog, database) = (warehouse.create_catalog(), warehouse.database.clone());
        warehouse.run(&format!(
            "{catalog}; CREATE DATABASE hive.{database} WITH ('hive.database.location-uri' = 'FOLDER/db'); USE hive.{database}"
        ));
        warehouse
    }

    /// With no catalog yet.
    fn configured(site: &[(&str, &str)]) -> Self {
        let database = format!("db{}", uuid::Uuid::new_v4().simple());
        // A name of random letters could hold `DB`, which `query` replaces.
        let folder = tempfile::Builder::new().prefix(&database).rand_bytes(0).tempdir().unwrap();
        let mut session = Session::new();
        session.register_connector(Hive::NAME, Hive::default());
        session.set("parallelism.default", "2").unwrap();
        let warehouse = Self { folder, database, session };
        let property = |(key, value): &(&str, &str)| {
            format!("<property><name>{key}</name><value>{value}</value></property>")
        };
        warehouse.write(
            "hive-site.xml",
            format!("<configuration>{}</configuration>", site.iter().map(property).join("")),
        );
        warehouse
    }

    fn create_catalog(&self) -> String {
        format!(
            "CREATE CATALOG hive WITH ('type' = 'hive', 'hive-conf-dir' = '{}')",
            self.folder.path().display()
        )
    }

    fn metastore(&self) -> Metastore {
        Metastore::new(&HiveSite::load(self.folder.path().to_str()).unwrap()).unwrap()
    }

    fn entry(&self, table: &str) -> HiveTable {
        self.metastore().table(&self.database, table).unwrap().unwrap()
    }

    /// Makes a text table as Hive would, of columns such as `a:int`.
    fn create_in_hive(&self, name: &str, columns: &[&str], change: impl FnOnce(&mut HiveTable)) {
        let mut table = HiveTable::new(&self.database, name, HiveTable::MANAGED);
        let column = |text: &&str| {
            let (name, type_name) = text.split_once(':').unwrap();
            HiveColumn { name: name.into(), type_name: type_name.into(), comment: None }
        };
        table.storage.columns = columns.iter().map(column).collect();
        table.storage.serde = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe".into();
        table.storage.input_format = "org.apache.hadoop.mapred.TextInputFormat".into();
        change(&mut table);
        assert!(self.metastore().create_table(&table).unwrap());
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    /// `FOLDER` stands for the test's folder, and `DB` for its database.
    fn query(&mut self, script: &str) -> Result<Vec<String>, String> {
        let script =
            script.replace("DB", &self.database).replace("FOLDER", self.folder.path().to_str().unwrap());
        let rows = self.session.query(&script).map_err(|error| error.to_string())?;
        Ok(rows.text().iter().map(|row| row.join("|")).sorted().collect())
    }

    /// The last result's rows, sorted.
    #[track_caller]
    fn rows(&mut self, script: &str) -> Vec<String> {
        self.query(script).unwrap_or_else(|error| panic!("{script}: {error}"))
    }

    #[track_caller]
    fn run(&mut self, script: &str) {
        self.rows(&format!("{script}; SHOW CATALOGS"));
    }

    #[track_caller]
    fn check(&mut self, script: &str, expected: &[&str]) {
        assert_eq!(self.rows(script), expected, "{script}");
    }

    #[track_caller]
    fn check_fails(&mut self, script: &str, word: &str) {
        let message = self.query(script).expect_err(script);
        assert!(message.contains(word), "'{word}' is not in: {message}");
    }
}
