//! What is sent: operations, ids and the names of indices. Expected texts are those of Java's `toString`.

use super::mock::Mock;
use super::*;

fn history(connector: &str) -> Vec<String> {
    let (mock, folder) = (Mock::new(), tempfile::tempdir().unwrap());
    let (first, second) = (user(1, "a"), user(1, "b"));
    let changes = changes(
        folder.path(),
        [(Value::Null, first.clone()), (first, second.clone()), (second, Value::Null)],
    );
    let table = table(USERS, &mock.url, &[("connector", connector)]);
    run(&table, &format!("{changes}; INSERT INTO t SELECT * FROM changes")).unwrap();
    assert!(mock.store().bulks[0].head.contains("content-type: application/x-ndjson"));
    mock.lines()
}

#[test]
fn a_keyed_row_is_an_update_with_an_upsert() {
    for connector in ["elasticsearch-7", "opensearch", "opensearch-2", "opensearch-3"] {
        let expected = [
            r#"{"update":{"_index":"users","_id":"1"}}"#,
            r#"{"doc":{"id":1,"name":"a"},"upsert":{"id":1,"name":"a"}}"#,
            r#"{"update":{"_index":"users","_id":"1"}}"#,
            r#"{"doc":{"id":1,"name":"b"},"upsert":{"id":1,"name":"b"}}"#,
            r#"{"delete":{"_index":"users","_id":"1"}}"#,
        ];
        assert_eq!(history(connector), expected);
    }
}

#[test]
fn for_elasticsearch_8_an_insert_replaces_the_document() {
    let expected = [
        r#"{"index":{"_index":"users","_id":"1"}}"#,
        r#"{"id":1,"name":"a"}"#,
        r#"{"update":{"_index":"users","_id":"1"}}"#,
        r#"{"doc":{"id":1,"name":"b"},"doc_as_upsert":true}"#,
        r#"{"delete":{"_index":"users","_id":"1"}}"#,
    ];
    assert_eq!(history("elasticsearch-8"), expected);
}

#[test]
fn a_row_without_a_key_has_no_id_and_takes_the_formats_options() {
    let mock = Mock::new();
    let table = table("ts TIMESTAMP(3)", &mock.url, &[("json.timestamp-format.standard", "ISO-8601")]);
    run(&table, "INSERT INTO t VALUES (TIMESTAMP '2024-03-05 07:08:09.12')").unwrap();
    assert_eq!(mock.lines(), [r#"{"index":{"_index":"users"}}"#, r#"{"ts":"2024-03-05T07:08:09.12"}"#]);
}

#[test]
fn an_id_is_the_keys_values_as_java_prints_them() {
    let cases = [
        ("STRING", "'a\"\nb'", "a\"\nb"),
        ("BOOLEAN", "TRUE", "true"),
        ("BIGINT", "-5000000000", "-5000000000"),
        ("FLOAT", "CAST(0.1 AS FLOAT)", "0.1"),
        ("DOUBLE", "1e10", "1.0E10"),
        ("DECIMAL(12, 9)", "0.0000001", "0.000000100"),
        ("DATE", "DATE '2024-03-05'", "2024-03-05"),
        ("TIME", "TIME '07:08:00'", "07:08"),
        ("TIMESTAMP(3)", "TIMESTAMP '2024-03-05 07:08:00'", "2024-03-05T07:08"),
        ("TIMESTAMP(6)", "TIMESTAMP '2024-03-05 07:08:09.12'", "2024-03-05T07:08:09.120"),
        ("TIMESTAMP_LTZ(3)", "TO_TIMESTAMP_LTZ(1000, 3)", "1970-01-01T00:00:01"),
        ("INTERVAL YEAR TO MONTH", "INTERVAL '1-2' YEAR TO MONTH", "P14D"),
        ("INTERVAL DAY TO SECOND(3)", "INTERVAL '1 02:00:10.05' DAY TO SECOND", "PT26H10.05S"),
    ];
    for (kind, value, text) in cases {
        let mock = Mock::new();
        let columns = format!("a INT, b {kind}, PRIMARY KEY (b, a) NOT ENFORCED");
        let table = table(&columns, &mock.url, &[("document-id.key-delimiter", "$")]);
        run(&table, &format!("INSERT INTO t VALUES (7, {value})")).unwrap();
        assert_eq!(mock.addresses(), [format!("users/{text}$7")]);
    }
}

const EVENT: &str = "s STRING, n INT, d DATE, tm TIME, ts TIMESTAMP(3), ltz TIMESTAMP_LTZ(3)";
const INSERT_EVENT: &str =
    "INSERT INTO t VALUES ('north', CAST(NULL AS INT), DATE '1970-02-01', TIME '07:08:09',
    TIMESTAMP '2024-03-05 23:08:09', TO_TIMESTAMP_LTZ(82800000, 3))";

fn index_of(options: &[(&str, &str)]) -> String {
    let mock = Mock::new();
    run(&table(EVENT, &mock.url, options), INSERT_EVENT).unwrap();
    mock.addresses().concat().replace("/auto0", "")
}

#[test]
fn an_index_is_named_after_a_column_or_the_time() {
    for (index, name) in [
        ("a-{s}-z", "a-north-z"),
        ("a-{n}", "a-null"),
        ("a-{d}", "a-31"),
        ("a-{d|}", "a-1970_02_01"),
        ("a-{tm|HH}", "a-07"),
        ("a-{ts|yyyy-MM-dd}", "a-2024-03-05"),
        ("a-{ts|}", "a-2024_03_05_23_08_09"),
        ("a-{ltz|yyyy.MM.dd}", "a-1970.01.01"),
    ] {
        assert_eq!(index_of(&[("index", index)]), name);
    }
    assert_eq!(
        index_of(&[("index", "a-{ltz|}"), ("connector", "elasticsearch-7")]),
        "a-1970_01_02_08_00_00+09"
    );
    assert_eq!(index_of(&[("index.suffix.field.name", "s"), ("index.suffix.field.length", "2")]), "usersno");

    let in_tokyo = || (chrono::Utc::now() + chrono::Duration::hours(9)).format("a-%Y%m%d%H%M").to_string();
    let (before, name, after) = (in_tokyo(), index_of(&[("index", "a-{now()|yyyyMMddHHmm}")]), in_tokyo());
    assert!(before <= name && name <= after, "{name}");
}

#[test]
fn an_update_that_changes_the_index_leaves_no_document_behind() {
    let (mock, folder) = (Mock::new(), tempfile::tempdir().unwrap());
    let (steps, users) = random_changes(1, &["a", "b", "c"]);
    let script = format!("{}; INSERT INTO t SELECT * FROM changes", changes(folder.path(), steps));
    run(&table(USERS, &mock.url, &[("index", "{name}")]), &script).unwrap();
    let address = |user: &Value| (user["name"].as_str().unwrap().to_owned(), user["id"].to_string());
    assert_eq!(mock.store().documents, users.into_iter().map(|user| (address(&user), user)).collect());
}

#[test]
fn an_update_that_keeps_the_index_deletes_nothing() {
    let (mock, folder) = (Mock::new(), tempfile::tempdir().unwrap());
    let changes = changes(folder.path(), [(Value::Null, user(1, "ab")), (user(1, "ab"), user(1, "ac"))]);
    let table =
        table(USERS, &mock.url, &[("index.suffix.field.name", "name"), ("index.suffix.field.length", "1")]);
    run(&table, &format!("{changes}; INSERT INTO t SELECT * FROM changes")).unwrap();
    assert_eq!(mock.addresses(), ["usersa/1"]);
    assert!(!mock.lines().concat().contains("delete"));
}

#[test]
fn a_raw_document_cannot_bring_actions_of_its_own() {
    let (mock, folder) = (Mock::new(), tempfile::tempdir().unwrap());
    let options = [("format", "raw"), ("dead-letter.path", folder.path().to_str().unwrap())];
    let insert =
        "INSERT INTO t VALUES ('{\"a\":\n1}'), ('{}\n{\"delete\":{\"_index\":\"x\",\"_id\":\"1\"}}')";
    run(&table("document STRING", &mock.url, &options), insert).unwrap();
    assert_eq!(mock.lines(), [r#"{"index":{"_index":"users"}}"#, r#"{"a": 1}"#]);
    assert_eq!(dead_letters(folder.path())[0]["reason"], "it is not a JSON object");
}

#[test]
fn a_table_that_cannot_work_is_refused_by_name() {
    let mock = Mock::new();
    for (key, value, word) in [
        ("index", "", "empty"),
        ("index", "{s}-{n}", "only one"),
        ("index", "a-{s", "not closed"),
        ("index", "{nothing}", "`nothing`"),
        ("index", "{s|yyyy}", "needs a DATE"),
        ("index", "{d|HH}", "letter H"),
        ("hosts", "ftp://127.0.0.1:1", "'hosts'"),
        ("hosts", "http://me:hunter2@127.0.0.1:1", "'username'"),
        ("hosts", "http://127.0.0.1:1/search", "'connection.path-prefix'"),
        ("password", "hunter2", "together"),
        ("format", "csv", "JSON"),
        ("sink.delivery-guarantee", "exactly-once", "at-least-once"),
        ("failure-handler", "com.example.Handler", "failure-handler"),
        ("ssl.certificate-fingerprint", "abcd", "SHA-256"),
        ("document-type", "doc", "unsupported option 'document-type'"),
    ] {
        check_fails(&table(EVENT, &mock.url, &[(key, value)]), INSERT_EVENT, &[word]);
    }
    let counts = "INSERT INTO t SELECT k, CAST(COUNT(*) AS STRING) FROM (VALUES (1)) AS v (k) GROUP BY k";
    check_fails(&table("id INT, name STRING", &mock.url, &[]), counts, &["only inserts"]);
    check_fails(&table(USERS, &mock.url, &[("index", "{now()|yyyy}")]), counts, &["only inserts"]);
    let by_bytes = table("id BYTES PRIMARY KEY NOT ENFORCED", &mock.url, &[]);
    check_fails(&by_bytes, "INSERT INTO t VALUES (x'00')", &["id cannot be made"]);
    assert!(mock.lines().is_empty());
}
