//! Files that are missing, cut off or altered.

use super::encryption::{option, right_keys};
use super::*;

type Damage = fn(&Path, Vec<u8>);

const REMOVE: Damage = |file, _| fs::remove_file(file).unwrap();
const EMPTY: Damage = |file, _| fs::write(file, b"").unwrap();
const HALVE: Damage = |file, bytes| fs::write(file, &bytes[..bytes.len() / 2]).unwrap();
const SCRAMBLE: Damage =
    |file, bytes| fs::write(file, Vec::from_iter(bytes.iter().map(|byte| byte ^ 0x55))).unwrap();

/// Leaves an Avro file whole up to the marker after its header.
const DROP_BLOCKS: Damage = |file, bytes| {
    let marker = bytes.windows(16).position(|window| window == &bytes[bytes.len() - 16..]).unwrap();
    fs::write(file, &bytes[..marker + 16]).unwrap();
};

/// Damages each of a folder's files in turn. A read must fail with its name, or not need it and be right.
/// Gives how many were needed.
#[track_caller]
fn needed_files(name: &str, number: usize, folder: &str, suffix: &str, damage: Damage) -> usize {
    let (copy, keys, snapshot) = (TableCopy::of(name), right_keys(), snapshots(name).remove(number));
    let builder = builder(copy.path())
        .option("snapshot-id", snapshot.id)
        .option("encryption.key-file", keys.path().display());
    let files = fs::read_dir(copy.path().join(folder)).unwrap().map(|file| file.unwrap().path());
    let is_needed = |file: &PathBuf| {
        let (source, bytes) = (builder.clone().build().unwrap(), fs::read(file).unwrap());
        damage(file, bytes.clone());
        let outcome = read_new(&source, &mut ConnectorState::default());
        fs::write(file, bytes).unwrap();
        match &outcome {
            Ok(rows) => {
                assert_eq!(sorted(rows.iter().map(|row| plain(&row.values))), snapshot.rows, "{file:?}")
            }
            Err(error) => assert!(error.to_string().contains(file.to_str().unwrap()), "{file:?}: {error}"),
        }
        outcome.is_err()
    };
    sorted(files)
        .into_iter()
        .filter(|file| file.to_str().unwrap().ends_with(suffix))
        .filter(is_needed)
        .count()
}

#[test]
fn no_data_or_delete_file_is_ever_skipped() {
    for damage in [REMOVE, EMPTY, HALVE, SCRAMBLE] {
        // Five data files and four delete files, in all three formats.
        assert_eq!(needed_files("upserts", 7, "data", "", damage), 9);
        assert_eq!(needed_files("encrypted", 2, "data", "", damage), 9);
    }
    assert_eq!(needed_files("upserts", 7, "data", ".avro", DROP_BLOCKS), 1);
}

#[test]
fn no_manifest_is_ever_skipped() {
    for damage in [REMOVE, EMPTY, HALVE, DROP_BLOCKS] {
        // A list, two manifests of data and one of deletes.
        assert_eq!(needed_files("upserts", 1, "metadata", ".avro", damage), 4);
    }
    assert_eq!(needed_files("encrypted", 0, "metadata", ".avro", HALVE), 2);
}

#[test]
fn one_altered_byte_fails_an_encrypted_file_or_a_deletion_vector() {
    let flip: Damage = |file, mut bytes| {
        bytes[40] ^= 1;
        fs::write(file, bytes).unwrap();
    };
    assert_eq!(needed_files("encrypted", 2, "data", "", flip), 9);

    let copy = TableCopy::of("pages");
    let mut files = fs::read_dir(copy.path().join("data")).unwrap().map(|file| file.unwrap().path());
    let vector = files.find(|file| file.extension().unwrap() == "puffin").unwrap();
    flip(&vector, fs::read(&vector).unwrap());
    check_fails(
        &format!("SELECT COUNT(*) FROM {}", scan(copy.path(), "")),
        &[vector.to_str().unwrap(), "deletion vector"],
    );
}

#[test]
fn what_the_files_or_flott_lack_is_named() {
    let (mut copy, keys) = (TableCopy::of("encrypted"), right_keys());
    let query = format!("SELECT * FROM {}", scan(copy.path(), &option(&keys)));
    let with_column = |column: Json| {
        move |metadata: &mut Json| metadata["schemas"][0]["fields"].as_array_mut().unwrap().push(column)
    };
    copy.publish(with_column(json!({"id": 3, "name": "must", "required": true, "type": "int"})));
    check_fails(&query, &["required field `must`", "/data/"]);
    copy.publish(|metadata| metadata["schemas"][0]["fields"][1]["type"] = json!("date"));
    check_fails(&query, &["`secret`", "cannot be read as date"]);
    copy.publish(|metadata| metadata["encryption-keys"] = json!([]));
    check_fails(&query, &["lacks the encryption key"]);
}

#[test]
fn one_altered_byte_fails_a_parquet_page_that_has_a_checksum() {
    let copy = TableCopy::of("upserts");
    let file = copy.path().join("data/1.parquet");
    let mut bytes = fs::read(&file).unwrap();
    bytes[60] ^= 1;
    fs::write(&file, bytes).unwrap();
    let query = format!("SELECT * FROM {}", scan(copy.path(), ", tag => 'first'"));
    check_fails(&query, &[file.to_str().unwrap(), "checksum"]);
}
