use std::fs;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, Int32Array, StringViewArray};
use flott_runtime::{Commit, NO_TIME, SinkIdentity, SinkWriter, Task};
use flott_table::ChangeBatch;
use flott_table::connector::{ConnectorState, ScanRequest, TableDefinition, TableWriter, WriteRequest};
use flott_table::types::Kind;

use super::{Emitted, check_refused, read_all, scan, splits, table};

/// A CSV table of `n INT, k STRING`.
pub(super) fn files(folder: &Path, options: &[(&str, &str)]) -> TableDefinition {
    let common = [("connector", "filesystem"), ("path", folder.to_str().unwrap()), ("format", "csv")];
    table(&[("n", Kind::Int), ("k", Kind::STRING)], &[&common, options].concat())
}

pub(super) fn partitioned(folder: &Path, options: &[(&str, &str)]) -> TableDefinition {
    TableDefinition { partition_keys: vec![1], ..files(folder, options) }
}

pub(super) fn write(folder: &Path, name: &str, text: &str) {
    fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
    fs::write(folder.join(name), text).unwrap();
}

fn writer(table: &TableDefinition, overwrite: bool) -> TableWriter {
    let sink = flott_connectors::built_in().of(table).unwrap().sink(table).unwrap();
    table.options.finish().unwrap();
    sink.writer(WriteRequest { overwrite, ..WriteRequest::default() }).unwrap()
}

fn prepare(sink: &TableWriter, identity: &SinkIdentity, rows: &[(i32, &str)]) -> Vec<ConnectorState> {
    let numbers = Int32Array::from_iter_values(rows.iter().map(|row| row.0));
    let keys = StringViewArray::from_iter_values(rows.iter().map(|row| row.1));
    let mut writer = sink.writer(identity, &Task::standalone("test", 0, 1)).unwrap();
    writer.write(ChangeBatch::inserts(vec![Arc::new(numbers), Arc::new(keys)], rows.len()), NO_TIME).unwrap();
    writer.prepare().unwrap()
}

#[test]
fn pieces_that_are_decoded_ahead_come_out_in_order_across_restores() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), "a", &(0..300).map(|n| format!("{n},\"x\n{n},y\"\n")).collect::<String>());
    let table = files(folder.path(), &[("source.split-size", "200 b")]);
    let expected: Vec<_> = (0..300).map(|n| format!("+I[{n}, x\n{n},y]")).collect();
    for (ordered, step) in [(true, 7), (true, usize::MAX), (false, 7)] {
        let scan = scan(&table, ScanRequest { ordered, ..ScanRequest::default() }).unwrap();
        let (splits, mut emitted) = (splits(&scan, 3), Emitted::default());
        assert_eq!(splits.len() == 1, ordered);
        splits.into_iter().for_each(|split| emitted.read(&scan, split, step).unwrap());
        assert_eq!(emitted.printed(&table.schema), expected);
    }
}

#[test]
fn files_of_changes_are_one_split_in_the_order_of_their_names() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), "2", r#"{"op":"d","before":{"n":1,"k":"a"}}"#);
    write(folder.path(), "1", r#"{"op":"c","after":{"n":1,"k":"a"}}"#);
    let table = files(folder.path(), &[("format", "debezium-json")]);
    assert_eq!(splits(&scan(&table, ScanRequest::default()).unwrap(), 3).len(), 1);
    assert_eq!(read_all(&table, ScanRequest::default()).unwrap(), ["+I[1, a]", "-D[1, a]"]);
}

#[test]
fn pruned_partition_is_never_opened() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), "k=good/a", "1\n");
    write(folder.path(), "k=bad/a", "not a number\n");
    let table = partitioned(folder.path(), &[]);
    check_refused(read_all(&table, ScanRequest::default()), "k=bad");
    let is_good =
        |keys: &ChangeBatch| Ok(BooleanArray::from_unary(keys.column(0).as_string_view(), |k| k == "good"));
    let request = ScanRequest { partition_filter: Some(Arc::new(is_good)), ..ScanRequest::default() };
    assert_eq!(read_all(&table, request).unwrap(), ["+I[1, good]"]);
}

#[test]
fn folder_that_does_not_fit_the_partition_columns_is_named() {
    for (name, words) in
        [("n=one/a", "'one' is no value of the partition column `n`"), ("m=1/a", "column 'n'")]
    {
        let folder = tempfile::tempdir().unwrap();
        write(folder.path(), name, "x\n");
        let table = TableDefinition { partition_keys: vec![0], ..files(folder.path(), &[]) };
        check_refused(read_all(&table, ScanRequest::default()), words);
    }
}

#[test]
fn file_above_the_partitions_is_refused_unless_it_is_empty() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), "k=a/rows", "1\n");
    write(folder.path(), "stray", "");
    assert_eq!(read_all(&partitioned(folder.path(), &[]), ScanRequest::default()).unwrap(), ["+I[1, a]"]);
    write(folder.path(), "stray", "2\n");
    check_refused(
        read_all(&partitioned(folder.path(), &[]), ScanRequest::default()),
        "stray lies in no partition",
    );
}

#[test]
fn any_text_can_name_a_partition() {
    let (folder, identity) = (tempfile::tempdir().unwrap(), SinkIdentity::random());
    let table = partitioned(folder.path(), &[]);
    let keys = ["../../up", "100%25", "a=b", "tab\t", "é ü"];
    let sink = writer(&table, false);
    let pending = prepare(&sink, &identity, &keys.map(|key| (1, key)));
    sink.commit(&mut ConnectorState::default(), Commit::whole(&identity, pending)).unwrap();
    assert_eq!(read_all(&table, ScanRequest::default()).unwrap(), keys.map(|key| format!("+I[1, {key}]")));
}

#[test]
fn overwrite_touches_nothing_before_its_commit_and_may_repeat_it() {
    let (folder, identity) = (tempfile::tempdir().unwrap(), SinkIdentity::random());
    write(folder.path(), "k=a/old", "1\n");
    write(folder.path(), "k=b/old", "2\n");
    let table = TableDefinition { batch: true, ..partitioned(folder.path(), &[]) };
    let (sink, rows) = (writer(&table, true), || read_all(&table, ScanRequest::default()).unwrap());

    prepare(&sink, &identity, &[(9, "a")]);
    sink.discard_uncommitted(&identity).unwrap();
    assert_eq!(rows(), ["+I[1, a]", "+I[2, b]"]);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);

    let pending = prepare(&sink, &identity, &[(3, "b")]);
    let commit =
        || sink.commit(&mut ConnectorState::default(), Commit::whole(&identity, pending.clone())).unwrap();
    commit();
    assert_eq!(rows(), ["+I[1, a]", "+I[3, b]"]);

    write(folder.path(), "k=b/later", "4\n");
    commit();
    assert_eq!(rows(), ["+I[1, a]", "+I[4, b]", "+I[3, b]"]);
}

#[test]
fn one_batch_rolls_into_several_small_files() {
    let folder = tempfile::tempdir().unwrap();
    let sink = writer(&files(folder.path(), &[("sink.rolling-policy.file-size", "100 b")]), false);
    assert_eq!(prepare(&sink, &SinkIdentity::random(), &[(1000, "abcd"); 95]).len(), 10);
}

fn commit_whole(sink: &TableWriter, identity: &SinkIdentity, pending: Vec<ConnectorState>) {
    sink.commit(&mut ConnectorState::default(), Commit::whole(identity, pending)).unwrap();
}

#[test]
fn compaction_makes_one_file_of_each_partition_in_every_format() {
    let formats =
        ["csv", "json", "debezium-json", "avro", "parquet", "orc"].map(|name| vec![("format", name)]);
    for format in formats.into_iter().chain([vec![("csv.header", "true")]]) {
        let (folder, identity) = (tempfile::tempdir().unwrap(), SinkIdentity::random());
        let options = [("auto-compaction", "true"), ("sink.partition-commit.policy.kind", "success-file")];
        let table = partitioned(folder.path(), &[&options[..], &format].concat());
        let sink = writer(&table, false);
        let pending = [1, 2, 3].map(|n| prepare(&sink, &identity, &[(n, "a"), (-n, "b")])).concat();
        for _ in 0..2 {
            commit_whole(&sink, &identity, pending.clone());
            let mut rows = read_all(&table, ScanRequest::default()).unwrap();
            rows.sort();
            assert_eq!(
                rows,
                ["+I[-1, b]", "+I[-2, b]", "+I[-3, b]", "+I[1, a]", "+I[2, a]", "+I[3, a]"],
                "{format:?}"
            );
            // Two partitions, each with a file and its mark.
            assert_eq!(
                ["", "k=a", "k=b"].map(|name| fs::read_dir(folder.path().join(name)).unwrap().count()),
                [2; 3]
            );
        }
    }
}

#[test]
fn compacted_changes_are_read_in_the_order_of_their_commits() {
    let (folder, identity) = (tempfile::tempdir().unwrap(), SinkIdentity::random());
    let table = files(folder.path(), &[("format", "debezium-json"), ("auto-compaction", "true")]);
    let sink = writer(&table, false);
    // The later commits are those of writers that started earlier.
    let commits = Vec::from_iter((0..20).rev().map(|n| prepare(&sink, &identity, &[(n, "a")])));
    commits.into_iter().rev().for_each(|pending| commit_whole(&sink, &identity, pending));
    let expected = Vec::from_iter((0..20).map(|n| format!("+I[{n}, a]")));
    assert_eq!(read_all(&table, ScanRequest::default()).unwrap(), expected);
}

#[test]
fn compaction_follows_a_folder_that_was_moved_before_or_after_the_commit() {
    let (folder, mut identity) = (tempfile::tempdir().unwrap(), SinkIdentity::random());
    identity.resumable = true;
    let table = |name| files(&folder.path().join(name), &[("auto-compaction", "true")]);
    let first = writer(&table("0"), false);
    let pending = [1, 1].map(|n| prepare(&first, &identity, &[(n, "a")])).concat();
    for (from, to) in [("0", "1"), ("1", "2")] {
        fs::rename(folder.path().join(from), folder.path().join(to)).unwrap();
        commit_whole(&writer(&table(to), false), &identity, pending.clone());
        assert_eq!(read_all(&table(to), ScanRequest::default()).unwrap(), ["+I[1, a]"; 2]);
        assert_eq!(fs::read_dir(folder.path().join(to)).unwrap().count(), 1);
    }
}

/// Writes the partition `key`, and says after which commits it is marked. The input ends after the watermarks.
fn marked_at(options: &[(&str, &str)], key: &str, watermarks: [i64; 2]) -> [bool; 3] {
    let (folder, identity) = (tempfile::tempdir().unwrap(), SinkIdentity::random());
    let options = [&[("sink.partition-commit.policy.kind", "success-file")], options].concat();
    let sink = writer(&partitioned(folder.path(), &options), false);
    let (mut memory, mut pending) = (ConnectorState::default(), prepare(&sink, &identity, &[(1, key)]));
    [Some(watermarks[0]), Some(watermarks[1]), None].map(|watermark| {
        let mut commit = Commit::whole(&identity, std::mem::take(&mut pending));
        if let Some(watermark) = watermark {
            (commit.watermark, commit.end_of_input) = (watermark, false);
        }
        sink.commit(&mut memory, commit).unwrap();
        folder.path().join(format!("k={key}/_SUCCESS")).exists()
    })
}

#[test]
fn partition_is_marked_by_processing_time_or_at_the_end() {
    assert_eq!(marked_at(&[], "a", [0, 0]), [true, true, true]);
    assert_eq!(marked_at(&[("sink.partition-commit.delay", "1 d")], "a", [0, 0]), [false, false, true]);
}

#[test]
fn partition_is_marked_once_the_watermark_has_passed_its_time_and_the_delay() {
    const HOUR: i64 = 3_600_000;
    let by_time =
        [("sink.partition-commit.trigger", "partition-time"), ("sink.partition-commit.delay", "1 h")];
    let check = |options: &[_], key, hours: i64| {
        let marked = marked_at(&[&by_time, options].concat(), key, [hours * HOUR, hours * HOUR + 1]);
        assert_eq!(marked, [false, true, true], "{options:?}");
    };
    check(&[], "1970-01-02", 25);
    check(&[("sink.partition-commit.watermark-time-zone", "Asia/Shanghai")], "1970-01-02", 17);
    check(&[("partition.time-extractor.timestamp-pattern", "1970-01-01 $k:00:00")], "13", 14);
    check(&[("partition.time-extractor.timestamp-formatter", "yyyyMMdd'T'HH")], "19700102T13", 38);
}
