//! Against a real OpenSearch.

use flott_io::http::ClientOptions;
use flott_io::reactor;
use reqwest::Method;

use super::*;

fn url() -> String {
    std::env::var("SEARCH_URL").expect("run this under `cargo xtask services`")
}

fn new_index() -> String {
    format!("test{}", fastrand::u64(..))
}

fn ask(method: Method, path: &str, body: &Value) -> Value {
    let request = ClientOptions::default().client().unwrap().request(method, format!("{}/{path}", url()));
    let request = if body.is_null() { request } else { request.json(body) };
    reactor::block_on(async { request.send().await?.error_for_status()?.json().await }).unwrap()
}

/// The hits of the indices that start with this name, by the field `id`.
fn hits(index: &str) -> Vec<Value> {
    ask(Method::POST, &format!("{index}*/_refresh"), &Value::Null);
    let found = ask(Method::POST, &format!("{index}*/_search"), &json!({"size": 100, "sort": "id"}));
    found["hits"]["hits"].as_array().unwrap().clone()
}

fn documents(index: &str) -> Vec<Value> {
    hits(index).iter().map(|hit| hit["_source"].clone()).collect()
}

#[test]
#[ignore = "needs OpenSearch: run it under `cargo xtask services`"]
fn changes_end_as_their_last_rows() {
    for (connector, part) in [("opensearch-2", ""), ("elasticsearch-8", ""), ("elasticsearch-7", "-{name}")] {
        let (index, folder) = (new_index(), tempfile::tempdir().unwrap());
        let (steps, users) = random_changes(7, &["a", "b"]);
        let name = format!("{index}{part}");
        let options = [("connector", connector), ("index", &name), ("sink.parallelism", "2")];
        let script = format!("{}; INSERT INTO t SELECT * FROM changes", changes(folder.path(), steps));
        run(&table(USERS, &url(), &options), &script).unwrap();
        assert_eq!(documents(&index), users, "{connector}");
        assert!(
            hits(&index).iter().all(|hit| hit["_id"].as_str() == Some(&hit["_source"]["id"].to_string()))
        );
    }
}

#[test]
#[ignore = "needs OpenSearch: run it under `cargo xtask services`"]
fn two_tables_fill_different_fields_of_a_document_and_a_missing_one_can_be_deleted() {
    let (index, folder) = (new_index(), tempfile::tempdir().unwrap());
    let users = table(USERS, &url(), &[("index", &index)]);
    let delete = format!(
        "{}; INSERT INTO t SELECT * FROM changes",
        changes(folder.path(), [(user(9, "z"), Value::Null)])
    );
    // Once without the index, and once without the document.
    run(
        &users,
        &format!("{delete}; INSERT INTO t VALUES (1, 'Ö \"a\"'); INSERT INTO t SELECT * FROM changes"),
    )
    .unwrap();
    let places =
        table("id INT PRIMARY KEY NOT ENFORCED, place ROW<city STRING>", &url(), &[("index", &index)]);
    run(&places, "SET 'execution.runtime-mode' = 'batch'; INSERT INTO t VALUES (1, ROW('Oslo'))").unwrap();
    assert_eq!(documents(&index), [json!({"id": 1, "name": "Ö \"a\"", "place": {"city": "Oslo"}})]);
}

#[test]
#[ignore = "needs OpenSearch: run it under `cargo xtask services`"]
fn a_document_that_does_not_fit_the_mapping_is_named_or_set_aside() {
    let (index, folder) = (new_index(), tempfile::tempdir().unwrap());
    ask(Method::PUT, &index, &json!({"mappings": {"properties": {"name": {"type": "integer"}}}}));
    let insert = "INSERT INTO t VALUES (1, '1'), (2, 'two'), (3, '3')";
    check_fails(
        &table(USERS, &url(), &[("index", &index)]),
        insert,
        &["'2'", &index, "mapper_parsing_exception", "two"],
    );
    let options = [("index", &*index), ("dead-letter.path", folder.path().to_str().unwrap())];
    run(&table(USERS, &url(), &options), insert).unwrap();
    assert_eq!(documents(&index), [user(1, "1"), user(3, "3")]);
    assert_eq!(dead_letters(folder.path())[0]["record"], user(2, "two").to_string());

    ask(Method::PUT, &format!("{index}/_settings"), &json!({"index.blocks.write": true}));
    check_fails(&table(USERS, &url(), &options), insert, &["cluster_block_exception"]);
}

#[test]
#[ignore = "needs OpenSearch: run it under `cargo xtask services`"]
fn a_row_with_an_impossible_id_or_index_does_not_take_its_bulk_along() {
    let (index, folder) = (new_index(), tempfile::tempdir().unwrap());
    let options = [("index", "{name}"), ("dead-letter.path", folder.path().to_str().unwrap())];
    let table = table("k STRING PRIMARY KEY NOT ENFORCED, name STRING, id INT", &url(), &options);
    let insert = format!(
        "INSERT INTO t VALUES ('a', '{index}', 1), ('', '{index}', 2), (REPEAT('k', 513), '{index}', 3),
            ('b', '{index}-UPPER', 4), ('c', '<{index}-{{now/d}}>', 5), ('d', '', 6)"
    );
    run(&table, &insert).unwrap();
    assert_eq!(documents(&index), [json!({"k": "a", "name": index, "id": 1})]);
    assert_eq!(dead_letters(folder.path()).len(), 5);
}
