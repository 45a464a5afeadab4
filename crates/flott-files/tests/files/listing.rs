use flott_files::{FileSystem, Location};

use crate::support::write;

#[test]
fn folders_are_walked_in_order_without_hidden_names() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["b", "a/z", "a/_SUCCESS", ".draft", "_staging/c", "c/d/e"] {
        write(&folder.path().join("_input").join(name), "");
    }
    let root = Location::Local(folder.path().join("_input"));
    let files = FileSystem::default().list(&root).unwrap();
    let names: Vec<_> = files.iter().map(|file| file.location.relative_to(&root).unwrap()).collect();
    assert_eq!(names, ["a/z", "b", "c/d/e"]);
}

#[test]
fn missing_path_and_circle_of_links_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let error = FileSystem::default().list(&Location::Local(folder.path().join("absent"))).unwrap_err();
    assert!(error.to_string().ends_with("absent: no such file or folder"), "{error}");

    std::os::unix::fs::symlink(folder.path(), folder.path().join("circle")).unwrap();
    let error = FileSystem::default().list(&folder.path().into()).unwrap_err();
    assert!(error.to_string().contains("circle/circle"), "{error}");
}

#[test]
fn paths_are_parsed_as_flink_spells_them() {
    for (text, shown) in [
        ("data/a b%20.csv", "data/a b%20.csv"),
        ("file:///tmp/a", "/tmp/a"),
        ("file:/tmp/a", "/tmp/a"),
        ("file://localhost/tmp/a", "/tmp/a"),
        ("s3a://bucket/a/b/", "s3://bucket/a/b"),
        ("hdfs://name:8020//a/./b/", "hdfs://name:8020/a/b"),
        ("hdfs:/a", "hdfs:///a"),
        ("abfs://c@a.dfs.core.windows.net/b", "abfss://c@a.dfs.core.windows.net/b"),
        ("out/t=a://b", "out/t=a://b"),
    ] {
        assert_eq!(Location::parse(text).unwrap().to_string(), shown);
    }
    for (text, word) in [
        ("ftp://host/a", "'ftp'"),
        ("wasb://c/a", "CONTAINER@"),
        ("s3:///a", "BUCKET"),
        ("file://a/b", "three"),
        ("", "empty"),
    ] {
        let error = Location::parse(text).unwrap_err().to_string();
        assert!(error.contains(word), "{error}");
    }
}
