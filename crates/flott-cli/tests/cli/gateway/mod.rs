//! `flott gateway`, through its REST API.

mod api;
mod clients;
mod fuzz;
mod isolation;
mod limits;
mod materialized;
mod restarts;

use std::process::Command;

use flott_io::http::ClientOptions;
use flott_io::reactor;
use serde_json::{Value, json};

use crate::support::{Folder, Outcome, Running, eventually};

const ENDLESS: &str =
    "CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '1000')";
const NOWHERE: &str = "CREATE TABLE nowhere (n BIGINT) WITH ('connector' = 'blackhole')";

pub(crate) struct Gateway {
    pub process: Running,
    /// Without a slash at its end.
    pub url: String,
    pub http: ClientOptions,
    pub token: Option<String>,
}

pub(crate) struct Session<'a> {
    gateway: &'a Gateway,
    path: String,
}

impl Gateway {
    pub(crate) fn command(folder: &Folder, args: &[&str]) -> Command {
        folder.command(&[&["gateway", "-p", "2", "--listen", "127.0.0.1:0"], args].concat())
    }

    pub(crate) fn start(folder: &Folder, args: &[&str]) -> Self {
        Self::of(&mut Self::command(folder, args))
    }

    pub(crate) fn of(command: &mut Command) -> Self {
        Self::try_of(command).unwrap_or_else(|outcome| panic!("{outcome:?}"))
    }

    fn try_of(command: &mut Command) -> Result<Self, Outcome> {
        let mut process = Running::of(command);
        let address = regex::Regex::new(r"dashboard are at (https?://[\d.:]+)/").unwrap();
        eventually(|| address.is_match(&process.stderr()) || process.child.try_wait().unwrap().is_some());
        let log = process.stderr();
        let Some(found) = address.captures(&log) else { return Err(process.wait()) };
        Ok(Self { process, url: found[1].to_owned(), http: ClientOptions::default(), token: None })
    }

    /// The status and the body.
    pub(crate) fn ask(&self, method: &str, path: &str, body: Value) -> (u16, Value) {
        let request = self
            .http
            .clone()
            .client()
            .unwrap()
            .request(method.parse().unwrap(), format!("{}{path}", self.url));
        let request = self.token.iter().fold(request.json(&body), reqwest::RequestBuilder::bearer_auth);
        reactor::block_on(async {
            let response = request.send().await.unwrap();
            (response.status().as_u16(), response.json().await.unwrap_or_default())
        })
    }

    #[track_caller]
    fn ok(&self, method: &str, path: &str, body: Value) -> Value {
        let (status, answer) = self.ask(method, path, body);
        assert_eq!(status, 200, "{answer}");
        answer
    }

    pub(crate) fn session(&self) -> Session<'_> {
        let handle = self.ok("POST", "/v4/sessions", json!({}))["sessionHandle"].take();
        Session { gateway: self, path: format!("/v4/sessions/{}", handle.as_str().unwrap()) }
    }

    /// The status of a job that is listed once.
    #[track_caller]
    fn status(&self, job: &str) -> String {
        let session = self.session();
        let status = session.rows(&format!("DESCRIBE JOB '{job}'"))[0].split('|').nth(2).unwrap().to_owned();
        self.ok("DELETE", &session.path, json!({}));
        status
    }

    #[track_caller]
    fn await_status(&self, job: &str, wanted: &str) {
        assert!(eventually(|| self.status(job) == wanted), "{}\n{}", self.status(job), self.process.stderr());
    }
}

impl Session<'_> {
    /// Gives the operation's path.
    fn submit(&self, statement: &str) -> String {
        let answer =
            self.gateway.ok("POST", &format!("{}/statements", self.path), json!({ "statement": statement }));
        format!("{}/operations/{}", self.path, answer["operationHandle"].as_str().unwrap())
    }

    /// The page at a path, once the statement is ready, or its error.
    fn page(&self, path: &str) -> Result<Value, String> {
        loop {
            match self.gateway.ask("GET", path, json!({})) {
                (200, page) if page["resultType"] == "NOT_READY" => assert_eq!(page["nextResultUri"], path),
                (200, page) => return Ok(page),
                (_, failure) => return Err(failure["errors"][0].as_str().unwrap().to_owned()),
            }
        }
    }

    /// The first page, with the rows of all.
    fn result(&self, operation: &str, format: &str) -> Result<Value, String> {
        let mut first = self.page(&format!("{operation}/result/0?rowFormat={format}"))?;
        let mut next = first["nextResultUri"].clone();
        while let Some(path) = next.as_str() {
            let mut page = self.page(path)?;
            first["results"]["data"]
                .as_array_mut()
                .unwrap()
                .append(page["results"]["data"].as_array_mut().unwrap());
            next = page["nextResultUri"].take();
        }
        Ok(first)
    }

    /// The rows that the changes leave, sorted, with `|` between their values.
    fn try_rows(&self, statement: &str) -> Result<Vec<String>, String> {
        let (result, mut rows) = (self.result(&self.submit(statement), "PLAIN_TEXT")?, Vec::new());
        for change in result["results"]["data"].as_array().unwrap() {
            let fields =
                change["fields"].as_array().unwrap().iter().map(|field| field.as_str().unwrap_or("NULL"));
            let row = itertools::join(fields, "|");
            match change["kind"].as_str().unwrap() {
                "INSERT" | "UPDATE_AFTER" => rows.push(row),
                _ => drop(rows.swap_remove(rows.iter().position(|other| *other == row).unwrap())),
            }
        }
        rows.sort();
        Ok(rows)
    }

    #[track_caller]
    pub(crate) fn rows(&self, statement: &str) -> Vec<String> {
        match self.try_rows(statement) {
            Ok(rows) => rows,
            Err(error) => panic!("{statement}: {error}"),
        }
    }

    /// Runs statements that have `;` and a line break between them, and gives the last one's first row.
    #[track_caller]
    pub(crate) fn run(&self, statements: &str) -> String {
        let mut last = Vec::new();
        for statement in statements.split(";\n") {
            last = self.rows(statement);
        }
        last.swap_remove(0)
    }

    #[track_caller]
    fn assert_fails(&self, statement: &str, words: &str) {
        let outcome = self.try_rows(statement);
        assert!(outcome.as_ref().is_err_and(|error| error.contains(words)), "{statement}: {outcome:?}");
    }

    #[track_caller]
    fn await_rows(&self, query: &str, expected: &[&str]) {
        let holds = eventually(|| self.rows(query) == expected);
        assert!(holds, "{:?}\n{}", self.rows(query), self.gateway.process.stderr());
    }
}

/// A table of the numbers from 1 to `last`.
fn sequence(name: &str, last: u64, per_second: u64) -> String {
    format!(
        "CREATE TABLE {name} (n BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '{per_second}',
           'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '{last}')"
    )
}

/// A table of CSV files, in the folder of its name.
fn files(name: &str, columns: &str) -> String {
    format!(
        "CREATE TABLE {name} ({columns}) WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = '{name}')"
    )
}
