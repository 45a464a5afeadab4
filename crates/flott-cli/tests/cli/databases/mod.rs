//! `'connector' = 'jdbc'` and change capture, on real servers and on SQLite. Tables are made and checked with each database's own client.

/// Makes a test for each database of a function that takes one.
macro_rules! on_each_database {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            use crate::databases::{Db, Engine};

            #[test]
            fn sqlite() {
                super::$test(&Db::new(Engine::Sqlite));
            }

            #[test]
            #[ignore = "needs databases: run it under `cargo xtask services`"]
            fn servers() {
                [Engine::Postgres, Engine::MySql].into_iter().for_each(|engine| super::$test(&Db::new(engine)));
            }
        }
    )+};
}

mod capture;
mod catalogs;
mod connecting;
mod edits;
mod failures;
mod lookups;
mod scans;
mod sinks;
mod stored;
mod types;

use std::process::Command;
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use flott_io::reactor;
use itertools::Itertools;
use sqlx::sqlite::{SqliteConnectOptions, SqliteRow};
use sqlx::{ConnectOptions, Row};

use crate::support::{Folder, Outcome, Running, eventually};

/// Held for writing by a test that restarts them.
static SERVERS: RwLock<()> = RwLock::new(());

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Engine {
    Postgres,
    MySql,
    MariaDb,
    MySqlWithGtids,
    Sqlite,
}

fn variable(name: &str) -> String {
    std::env::var(name).expect("run this under `cargo xtask services`")
}

/// Kills the servers and starts them again. Only a test that holds [`SERVERS`] for writing may.
fn restart_servers() {
    let request = variable("DATABASE_RESTART");
    std::fs::write(&request, "").unwrap();
    assert!(eventually(|| !std::path::Path::new(&request).exists()));
}

/// A new database, and a folder to run flott in.
pub(crate) struct Db {
    engine: Engine,
    name: String,
    folder: Folder,
    _in_use: Option<RwLockReadGuard<'static, ()>>,
}

impl Db {
    pub(crate) fn new(engine: Engine) -> Self {
        let in_use = Some(SERVERS.read().unwrap_or_else(PoisonError::into_inner));
        Self { _in_use: in_use, ..Self::alone(engine) }
    }

    /// For a test that holds [`SERVERS`] itself.
    fn alone(engine: Engine) -> Self {
        Self::named(engine, &format!("db{:016x}", fastrand::u64(..)))
    }

    fn named(engine: Engine, name: &str) -> Self {
        let mut db = Self { engine, name: String::new(), folder: Folder::new(), _in_use: None };
        match engine {
            Engine::Sqlite => db.sql("SELECT 1"),
            _ => db.sql(&format!("CREATE DATABASE {name}")),
        };
        name.clone_into(&mut db.name);
        db
    }

    fn port(&self) -> String {
        variable(["POSTGRES_PORT", "MYSQL_PORT", "MARIADB_PORT", "MYSQL_GTID_PORT"][self.engine as usize])
    }

    /// What leads `psql` to a database of PostgreSQL.
    pub(crate) fn psql_variables(&self) -> Vec<(&'static str, String)> {
        vec![
            ("PGHOST", "127.0.0.1".to_owned()),
            ("PGPORT", self.port()),
            ("PGDATABASE", self.name.clone()),
            ("PGUSER", variable("DATABASE_USER")),
            ("PGPASSWORD", variable("DATABASE_PASSWORD")),
            ("PSQLRC", "/dev/null".to_owned()),
        ]
    }

    /// The database's own client, which reads statements from its input.
    fn client(&self) -> Command {
        let (user, password) = (variable("DATABASE_USER"), variable("DATABASE_PASSWORD"));
        if self.engine == Engine::Postgres {
            let (mut psql, name) =
                (Command::new("psql"), if self.name.is_empty() { "postgres" } else { &self.name });
            psql.args(["-XqAt", "-F", "\t", "-P", "null=NULL", "-v", "ON_ERROR_STOP=1", "-h", "127.0.0.1"]);
            psql.args(["-p", &self.port(), "-U", &user, name]).env("PGPASSWORD", password).env("PGTZ", "UTC");
            psql.env("PGCLIENTENCODING", "UTF8");
            return psql;
        }
        let mut mysql = Command::new(variable("MYSQL_CLIENT"));
        mysql.args([
            "--no-defaults",
            "-NBrn",
            "--default-character-set=utf8mb4",
            "-h",
            "127.0.0.1",
            "-P",
            &self.port(),
        ]);
        mysql
            .args(["-u", &user])
            .args((!self.name.is_empty()).then_some(&self.name))
            .env("MYSQL_PWD", password);
        mysql
    }

    /// Runs statements, and gives their rows with `|` between the values.
    #[track_caller]
    fn sql(&self, sql: &str) -> Vec<String> {
        if self.engine == Engine::Sqlite {
            let options =
                SqliteConnectOptions::new().filename(self.folder.path("own.db")).create_if_missing(true);
            let rows = reactor::block_on(async {
                sqlx::raw_sql(sql).fetch_all(&mut options.connect().await?).await
            });
            let cell =
                |row: &SqliteRow, at| row.get_unchecked::<Option<String>, _>(at).unwrap_or("NULL".into());
            return rows
                .unwrap()
                .iter()
                .map(|row| (0..row.len()).map(|at| cell(row, at)).join("|"))
                .collect();
        }
        let script = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&script, sql).unwrap();
        let outcome = Running::of(self.client().stdin(script.reopen().unwrap())).wait();
        assert_eq!(outcome.status, Some(0), "{sql}: {}", outcome.stderr);
        outcome.stdout.lines().map(|line| line.replace('\t', "|")).collect()
    }

    /// Adds rows, each given as its values.
    fn insert(&self, table: &str, rows: impl IntoIterator<Item = String>) {
        self.sql(&format!("INSERT INTO {table} VALUES ({})", rows.into_iter().format("), (")));
    }

    #[track_caller]
    fn await_rows(&self, query: &str, expected: &[&str]) {
        assert!(
            eventually(|| self.sql(query) == expected),
            "{:?} never became {expected:?}",
            self.sql(query)
        );
    }

    fn url(&self) -> String {
        match self.engine {
            Engine::Sqlite => "jdbc:sqlite:own.db".to_owned(),
            engine => format!(
                "jdbc:{}://127.0.0.1:{}/{}",
                ["postgresql", "mysql", "mariadb", "mysql"][engine as usize],
                self.port(),
                self.name
            ),
        }
    }

    fn login(&self) -> String {
        let own = |name| if self.engine == Engine::Sqlite { "unused".to_owned() } else { variable(name) };
        format!("'username' = '{}', 'password' = '{}'", own("DATABASE_USER"), own("DATABASE_PASSWORD"))
    }

    /// Declares the table of this name. `more` are further options, each after a comma.
    fn table(&self, name: &str, columns: &str, more: &str) -> String {
        let (url, login) = (self.url(), self.login());
        format!(
            "CREATE TABLE {name} ({columns}) WITH ('connector' = 'jdbc', 'url' = '{url}', 'table-name' = '{name}', {login} {more});\n"
        )
    }

    fn start(&self, script: &str, flags: &[&str]) -> Running {
        self.folder.write("job.sql", script);
        self.folder.start(&[&["run", "job.sql"], flags].concat())
    }

    #[track_caller]
    fn run(&self, script: &str, flags: &[&str]) -> Outcome {
        let outcome = self.start(script, flags).wait();
        assert_eq!(outcome.status, Some(0), "{:?}: {}", self.engine, outcome.stderr);
        outcome
    }

    /// The sorted rows of a script's last statement, in batch mode, as lines of CSV.
    #[track_caller]
    fn query(&self, script: &str) -> Vec<String> {
        let outcome =
            self.folder.run(&["sql", "-Dexecution.runtime-mode=batch", "--format", "csv", "-e", script]);
        assert_eq!(outcome.status, Some(0), "{:?}: {}", self.engine, outcome.stderr);
        outcome.stdout.lines().skip(1).map(str::to_owned).sorted().collect()
    }

    /// The error's own line must have all of the words, and nothing may show the password.
    #[track_caller]
    fn check_fails(&self, script: &str, words: &[&str]) {
        let Outcome { status, stderr, .. } = self.start(script, &[]).wait();
        let message = stderr.lines().find(|line| line.starts_with("error: ")).unwrap_or_default();
        assert!(
            status == Some(1) && words.iter().all(|word| message.contains(word)),
            "{:?}: {stderr}",
            self.engine
        );
        assert!(!stderr.contains("secret"), "{stderr}");
    }
}

/// A table `numbers` with the column `n`, from 1 on, at so many rows a second.
fn numbers(count: u64, rate: u64) -> String {
    format!(
        "CREATE TABLE numbers (n BIGINT, seen AS PROCTIME()) WITH ('connector' = 'datagen', 'rows-per-second' = '{rate}',
           'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '{count}');\n"
    )
}

const CHECKPOINTS: [&str; 2] =
    ["-Dexecution.checkpointing.dir=state", "-Dexecution.checkpointing.interval=20ms"];
