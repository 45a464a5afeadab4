//! The sinks, against a mock and against OpenSearch.

mod connecting;
mod documents;
mod failures;
mod mock;
mod opensearch;
mod stored;

use std::path::Path;

use flott_search::Search;
use flott_sql::Session;
use serde_json::{Value, json};

const USERS: &str = "id INT PRIMARY KEY NOT ENFORCED, name STRING";

/// The table `t`. A later option wins.
fn table(columns: &str, hosts: &str, options: &[(&str, &str)]) -> String {
    let usual = [("connector", "opensearch-2"), ("hosts", hosts), ("index", "users")];
    let options: std::collections::BTreeMap<_, _> = usual.iter().chain(options).copied().collect();
    let options: Vec<_> = options.iter().map(|(key, value)| format!("'{key}' = '{value}'")).collect();
    format!("CREATE TABLE t ({columns}) WITH ({})", options.join(", "))
}

fn run(table: &str, statements: &str) -> Result<(), String> {
    let mut session = Session::new();
    for connector in Search::ALL {
        session.register_connector(connector.name(), connector);
    }
    session.set("parallelism.default", "1").unwrap();
    session.set("table.local-time-zone", "Asia/Tokyo").unwrap();
    let outcome = session.query(&format!("{table}; {statements}; SHOW CATALOGS"));
    outcome.map(drop).map_err(|error| error.to_string())
}

#[track_caller]
fn check_fails(table: &str, statements: &str, words: &[&str]) {
    let message = run(table, statements).expect_err(table);
    assert!(words.iter().all(|word| message.contains(word)), "not all of {words:?} are in: {message}");
    assert!(!message.contains("hunter2"), "{message}");
}

/// Makes the table `changes (id, name)` of these rows before and after each change.
fn changes(folder: &Path, changes: impl IntoIterator<Item = (Value, Value)>) -> String {
    let line = |(before, after): (Value, Value)| {
        let op = if before.is_null() {
            "c"
        } else if after.is_null() {
            "d"
        } else {
            "u"
        };
        json!({"op": op, "before": before, "after": after}).to_string() + "\n"
    };
    let file = folder.join("changes.json");
    std::fs::write(&file, changes.into_iter().map(line).collect::<String>()).unwrap();
    format!(
        "CREATE TABLE changes ({USERS}) WITH ('connector' = 'filesystem', 'path' = '{}', 'format' = 'debezium-json')",
        file.display()
    )
}

fn user(id: usize, name: &str) -> Value {
    json!({"id": id, "name": name})
}

/// Random changes of a few users, and each user at the end.
fn random_changes(seed: u64, names: &[&str]) -> (Vec<(Value, Value)>, Vec<Value>) {
    let (mut random, mut users) = (fastrand::Rng::with_seed(seed), vec![Value::Null; 12]);
    let step = |_| {
        let id = random.usize(..users.len());
        let is_deleted = !users[id].is_null() && random.u8(..4) == 0;
        let after = if is_deleted { Value::Null } else { user(id, names[random.usize(..names.len())]) };
        (std::mem::replace(&mut users[id], after.clone()), after)
    };
    let changes = (0..400).map(step).collect();
    users.retain(|user| !user.is_null());
    (changes, users)
}

fn dead_letters(folder: &Path) -> Vec<Value> {
    let files = std::fs::read_dir(folder).into_iter().flatten();
    let text: String = files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    let mut letters: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    letters.sort_by_key(|letter| letter["id"].to_string());
    letters
}
