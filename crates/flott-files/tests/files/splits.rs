use std::num::NonZeroUsize;

use flott_files::{TextOptions, plan_splits};
use serde::Deserialize;

use crate::support::{plan, read_split, whole_file_records, write};

/// What Flink's `TextInputFormat` planned and read.
#[derive(Deserialize)]
struct FlinkCase {
    files: Vec<String>,
    delimiter: String,
    parallelism: usize,
    splits: Vec<FlinkSplit>,
}

#[derive(Deserialize)]
struct FlinkSplit {
    file: usize,
    start: u64,
    length: u64,
    records: Vec<String>,
}

#[test]
fn plans_and_records_are_flinks() {
    let (folder, options) = (tempfile::tempdir().unwrap(), TextOptions::default());
    for line in include_str!("flink_splits.jsonl").lines() {
        let case: FlinkCase = serde_json::from_str(line).unwrap();
        let texts = case.files.iter().enumerate();
        let files: Vec<_> = texts.map(|(n, text)| write(&folder.path().join(n.to_string()), text)).collect();
        let splits = plan(&files, case.parallelism, &options);

        let ours: Vec<_> = splits.iter().map(|s| (s.file.location(), s.range.clone())).collect();
        let flinks: Vec<_> =
            case.splits.iter().map(|s| (files[s.file].location(), s.start..s.start + s.length)).collect();
        assert_eq!(ours, flinks, "{line}");

        let records: Vec<_> =
            splits.iter().map(|s| read_split(s, &case.delimiter, &options).unwrap()).collect();
        let all: Vec<_> =
            case.files.iter().flat_map(|text| whole_file_records(text, &case.delimiter)).collect();
        assert_eq!(records.concat(), all, "{line}");
        // Flink loses records where a longer delimiter lies across a split's edge.
        if case.delimiter.len() == 1 {
            assert!(records.iter().eq(case.splits.iter().map(|s| &s.records)), "{line}");
        }
    }
}

#[test]
fn files_beside_an_unsplittable_one_are_still_cut() {
    let folder = tempfile::tempdir().unwrap();
    let utf16 = [[0xFF, 0xFE].as_slice(), &b"a\0".repeat(19)].concat();
    let files = [("a.gz", [b'x'; 40].as_slice()), ("b.txt", &[b'x'; 40]), ("c.txt", &utf16)]
        .map(|(name, content)| write(&folder.path().join(name), content));
    let ranges: Vec<_> = plan(&files, 6, &TextOptions::default()).into_iter().map(|s| s.range).collect();
    assert_eq!(ranges, [0..40, 0..20, 20..40, 0..40]);
}

#[test]
fn minimum_split_size_wins_over_parallelism() {
    let folder = tempfile::tempdir().unwrap();
    let files = [write(&folder.path().join("a"), [b'x'; 100])];
    let splits =
        plan_splits(&files, &Default::default(), NonZeroUsize::new(10).unwrap(), 40, |_| Ok(true)).unwrap();
    assert_eq!(splits.into_iter().map(|s| s.range).collect::<Vec<_>>(), [0..40, 40..80, 80..100]);
}
