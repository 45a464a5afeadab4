//! Defaults, row lineage, and tables that are upgraded.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::json;

use super::*;

#[test]
fn a_column_that_is_left_out_gets_its_write_default() {
    let mut lake = Lake::hadoop();
    lake.run(
        "CREATE TABLE t (n INT, s STRING, m INT NOT NULL, d DECIMAL(4, 2), ts TIMESTAMP(6), r ROW<x INT, y INT>)
         WITH ('format-version' = '3')",
    );
    lake.edit("t", |metadata| {
        let fields = &mut metadata["schemas"][0]["fields"];
        let defaults =
            [json!("new"), json!(7), json!("14.20"), json!("2017-11-16T22:31:08.123456"), json!({})];
        (1..).zip(defaults).for_each(|(column, default)| fields[column]["write-default"] = default);
        fields[1]["initial-default"] = json!("old");
        fields[5]["type"]["fields"][1]["write-default"] = json!(9);
    });
    let (options, database) = (lake.with_options(), lake.database.clone());
    lake.check(
        &format!(
            "INSERT INTO t (n) VALUES (1);
             INSERT INTO t (n, s, m) VALUES (2, CAST(NULL AS STRING), 0);
             ALTER TABLE t MODIFY m BIGINT NOT NULL;
             CREATE TEMPORARY TABLE narrow (n INT, s STRING, r ROW<x INT>) WITH ('connector' = 'iceberg',
                 'catalog-name' = 'c', {options}, 'catalog-database' = '{database}', 'catalog-table' = 't');
             INSERT INTO narrow (n, r) VALUES (3, ROW(5));
             SELECT n, s, m, d, ts, r.x, r.y FROM t"
        ),
        &[
            "1,new,7,14.20,2017-11-16 22:31:08.123456,NULL,9",
            "2,NULL,0,14.20,2017-11-16 22:31:08.123456,NULL,9",
            "3,new,7,14.20,2017-11-16 22:31:08.123456,5,9",
        ],
    );
    let (_, metadata) = lake.metadata("t");
    let of_struct =
        metadata["schemas"].as_array().unwrap().iter().map(|schema| &schema["fields"][5]["write-default"]);
    assert_eq!(of_struct.collect_vec(), [&json!({}); 2]);
}

#[test]
fn a_default_that_cannot_be_written_back_is_refused_by_name() {
    let mut lake = Lake::hadoop();
    lake.run("CREATE TABLE t (n INT, x TIMESTAMP_LTZ(6)) WITH ('format-version' = '3'); INSERT INTO t (n) VALUES (1)");
    lake.edit("t", |metadata| {
        metadata["schemas"][0]["fields"][1]["write-default"] = json!("1969-12-31T23:59:59.5+00:00")
    });
    lake.check_fails("INSERT INTO t (n) VALUES (2)", &["before 1970"]);
    lake.check("SELECT n FROM t", &["1"]);
}

/// `k`, `_row_id` and `_last_updated_sequence_number`, as the table's one data file stores them.
fn stored_lineage(lake: &mut Lake) -> Vec<[i64; 3]> {
    let [path] = lake.rows("SELECT file_path FROM `t$files`").try_into().unwrap();
    let file = fs::File::open(path.strip_prefix("file://").unwrap()).unwrap();
    let rows = |batch: RecordBatch| {
        let columns = ["k", "_row_id", "_last_updated_sequence_number"]
            .map(|name| batch[name].as_primitive::<Int64Type>());
        (0..batch.num_rows())
            .map(|row| columns.map(|column| column.iter().nth(row).unwrap().unwrap()))
            .collect_vec()
    };
    let reader = ParquetRecordBatchReaderBuilder::try_new(file).unwrap().build().unwrap();
    reader.flat_map(|batch| rows(batch.unwrap())).sorted().collect()
}

#[test]
fn a_compaction_keeps_the_id_and_the_last_update_of_each_row() {
    let mut lake = Lake::hadoop();
    lake.create("t", "k", "WITH ('format-version' = '3')");
    let mut writer = Writer::new(&lake, "t");
    writer.write(&[10, 11, 12].map(|k| insert([k, 0, 0])));
    writer.store(&[change(RowKind::Delete, [11, 0, 0])]);
    writer.store(&[insert([13, 0, 0])]);
    lake.compact("t");
    let kept = [[10, 0, 1], [12, 2, 1], [13, 3, 2]];
    assert_eq!(stored_lineage(&mut lake), kept);

    let next_id = lake.metadata("t").1["next-row-id"].as_i64().unwrap();
    writer.store(&[insert([14, 0, 0])]);
    lake.compact("t");
    assert_eq!(stored_lineage(&mut lake), [&kept[..], &[[14, next_id, 4]]].concat());
    lake.check("SELECT k FROM t", &["10", "12", "13", "14"]);
}

#[test]
fn an_update_keeps_the_ids_of_rows_and_renews_their_last_update() {
    let mut lake = Lake::hadoop();
    lake.create("t", "k", "WITH ('format-version' = '3')");
    Writer::new(&lake, "t").store(&[10, 11, 12].map(|k| insert([k, 0, 0])));
    lake.run("DELETE FROM t WHERE k = 10; UPDATE t SET v = 1 WHERE k = 12");
    lake.run(&format!(
        "CALL system.rewrite_data_files(`table` => '{}.t', min_input_files => 1)",
        lake.database
    ));
    assert_eq!(stored_lineage(&mut lake), [[11, 1, 1], [12, 2, 3]]);
}

#[test]
fn variants_are_written_read_and_rewritten() {
    let mut lake = Lake::hadoop();
    lake.check_fails("CREATE TABLE t (v VARIANT)", &["'format-version' = '3'"]);
    lake.run(
        r#"CREATE TABLE t (n INT, v VARIANT, list ARRAY<VARIANT>) WITH ('format-version' = '3');
           INSERT INTO t VALUES (1, PARSE_JSON('{"b":[1],"a":2}'), ARRAY[PARSE_JSON('null')]), (2, NULL, NULL);
           UPDATE t SET v = v['b'], n = 3 WHERE v IS NOT NULL"#,
    );
    assert_eq!(lake.metadata("t").1["schemas"][0]["fields"][1]["type"], "variant");
    lake.check("SELECT * FROM t", &["2,NULL,NULL", "3,[1],[null]"]);
}

#[test]
fn deletes_by_position_become_vectors_after_an_upgrade() {
    let mut lake = Lake::hadoop();
    lake.create("t", "k", "WITH ('write.upsert.enabled' = 'true')");
    let mut writer = Writer::new(&lake, "t");
    writer.write(&[insert([1, 0, 0]), insert([2, 0, 0])]);
    let before = writer.prepare(&[insert([2, 0, 1])]);
    lake.run("ALTER TABLE t SET ('format-version' = '3')");
    (0..2).for_each(|_| writer.commit(&before).unwrap());
    writer.write(&[insert([3, 0, 0])]);
    writer.store(&[insert([3, 0, 1])]);
    lake.check("SELECT file_format FROM `t$files` WHERE content = 1", &["PUFFIN", "PUFFIN"]);
    lake.check("SELECT k, v FROM t", &["1,0", "2,1", "3,1"]);
    lake.check("SELECT COUNT(*) FROM `t$files`", &[&lake.files("t", "data").len().to_string()]);
}

/// Java leaves out the sequence number of a snapshot from format 1.
#[test]
fn a_table_that_another_engine_has_upgraded_is_written() {
    for version in [2, 3] {
        let mut lake = Lake::hadoop();
        lake.run(&format!(
            "CREATE TABLE t (n INT) WITH ('format-version' = '1'); INSERT INTO t VALUES (1); INSERT INTO t VALUES (2);
             ALTER TABLE t SET ('format-version' = '{version}')"
        ));
        lake.edit("t", |metadata| {
            for snapshot in metadata["snapshots"].as_array_mut().unwrap() {
                snapshot.as_object_mut().unwrap().remove("sequence-number");
            }
        });
        lake.run("INSERT INTO t VALUES (3)");
        assert_eq!(lake.compact("t"), ["3,1,0"]);
        lake.check("SELECT * FROM t", &["1", "2", "3"]);
    }
}
