//! These need the server that `cargo xtask services` starts.

use bytes::Bytes;
use flott_files::{Error, FileSystem, Location, RollingOptions};
use flott_runtime::{Settings, SinkIdentity};

use crate::sink::{Target, check_recovery, commit, prepare};

fn settings() -> Settings {
    let variable = |name| std::env::var(name).expect("run this under `cargo xtask services`");
    let mut settings = Settings::default();
    settings.set("s3.endpoint", variable("S3_ENDPOINT"));
    settings.set("s3.access-key", variable("AWS_ACCESS_KEY_ID"));
    settings.set("s3.secret-key", variable("AWS_SECRET_ACCESS_KEY"));
    settings.set("s3.path.style.access", true);
    settings
}

fn new_folder() -> Target {
    let folder = Location::parse(&format!("s3://flott/{}", uuid::Uuid::new_v4())).unwrap();
    Target(FileSystem::new(&settings()), folder)
}

#[test]
#[ignore = "needs S3: run it under `cargo xtask services`"]
fn recovery_finishes_the_commit_and_removes_only_its_own_leftovers() {
    let target = new_folder();
    check_recovery(&target);
    let mut names = target.0.checkpoint_storage().list(&target.1.to_string()).unwrap();
    names.sort();
    assert_eq!(names, ["a", "k=x%2Fy", "z"]);
}

#[test]
#[ignore = "needs S3: run it under `cargo xtask services`"]
fn large_file_is_written_in_parts_and_read_in_splits() {
    let (target, identity) = (new_folder(), SinkIdentity::random());
    let lines: Vec<_> = (0..2000).map(|n| format!("{n:05}").repeat(2000)).collect();
    let sink = target.sink(RollingOptions::default());
    let files = prepare(&sink, &identity, &lines.iter().map(String::as_str).collect::<Vec<_>>());
    commit(&sink, &identity, &files).unwrap();
    assert_eq!(files.len(), 1);
    assert!(target.lines() == lines);
}

#[test]
#[ignore = "needs S3: run it under `cargo xtask services`"]
fn listing_skips_hidden_names_and_neighbours_with_the_same_prefix() {
    let Target(file_system, root) = new_folder();
    for name in ["in/b", "in/a/z", "in/_SUCCESS", "in/.tmp/c", "input/d"] {
        file_system.touch(&root.join(name)).unwrap();
    }
    let list = |name| file_system.list(&root.join(name));
    let names = |name| list(name).unwrap().into_iter().map(|file| file.location).collect::<Vec<_>>();
    assert_eq!(names("in"), [root.join("in/a/z"), root.join("in/b")]);
    assert_eq!(names("in/b"), [root.join("in/b")]);
    assert!(matches!(list("absent"), Err(Error::NotFound(_))));
}

#[test]
#[ignore = "needs S3: run it under `cargo xtask services`"]
fn replaced_object_is_refused() {
    let Target(file_system, root) = new_folder();
    let location = root.join("text");
    file_system.put_if_absent(&location, b"one").unwrap();
    let file = file_system.input(file_system.list(&root).unwrap().remove(0));
    file.verify_unchanged().unwrap();
    file_system.delete(&location).unwrap();
    file_system.put_if_absent(&location, b"two").unwrap();
    assert!(matches!(file.verify_unchanged(), Err(Error::Changed(_))));
    assert!(matches!(file.read_range(0..3), Err(Error::Changed(_))));
}

#[test]
#[ignore = "needs S3: run it under `cargo xtask services`"]
fn of_many_writers_of_a_checkpoint_file_one_succeeds() {
    let Target(file_system, root) = new_folder();
    let (storage, manifest) = (file_system.checkpoint_storage(), format!("{root}/chk-1/manifest"));
    assert_eq!(storage.read(&manifest).unwrap(), None);
    let create = |writer: u8| storage.create(&manifest, &[Bytes::from("by "), vec![writer].into()]).unwrap();
    let winners: Vec<u8> = std::thread::scope(|scope| {
        let writers: Vec<_> = (0..8).map(|n| scope.spawn(move || create(n).then_some(n))).collect();
        writers.into_iter().filter_map(|writer| writer.join().unwrap()).collect()
    });
    assert_eq!(winners.len(), 1);
    assert_eq!(storage.read(&manifest).unwrap().unwrap(), [b"by ".as_slice(), &winners].concat());
    assert_eq!(storage.list(&root.to_string()).unwrap(), ["chk-1"]);
    for _ in 0..2 {
        storage.remove_folder(&format!("{root}/chk-1")).unwrap();
        storage.remove(&manifest).unwrap();
    }
    assert_eq!(storage.read(&manifest).unwrap(), None);
}

#[test]
#[ignore = "needs S3: run it under `cargo xtask services`"]
fn wrong_key_is_an_error_that_does_not_show_the_key() {
    let mut settings = settings();
    settings.set("s3.secret-key", "not-the-secret");
    let error = FileSystem::new(&settings).list(&new_folder().1).unwrap_err().to_string();
    assert!(
        error.contains("s3://flott/") && error.contains("403") && !error.contains("not-the-secret"),
        "{error}"
    );
}

#[test]
#[ignore = "needs S3: run it under `cargo xtask services`"]
fn odd_characters_in_keys_are_signed_listed_and_copied() {
    let Target(file_system, root) = new_folder();
    let (first, second) = (root.join("a b+c%2F&<é>=?#/x y"), root.join("z 1+*(~)"));
    assert!(file_system.put_if_absent(&first, b"text").unwrap());
    assert_eq!(file_system.list(&root).unwrap()[0].location, first);
    assert_eq!(file_system.names(&root).unwrap(), ["a b+c%2F&<é>=?#"]);
    file_system.rename(&first, &second).unwrap();
    assert_eq!(file_system.input(file_system.list(&root).unwrap().remove(0)).read_range(1..3).unwrap(), "ex");
}

#[test]
#[ignore = "needs S3: run it under `cargo xtask services`"]
fn a_segment_is_uploaded_in_parts_and_read_in_ranges() {
    let Target(file_system, root) = new_folder();
    let (storage, name) = (file_system.checkpoint_storage(), format!("{root}/_shared/segment"));
    assert!(storage.open(&name).unwrap().is_none());
    storage.upload(&name, &|write| (0..20).try_for_each(|n| write(&vec![n; 1 << 20]))).unwrap();
    let (file, mut bytes) = (storage.open(&name).unwrap().unwrap(), [0; 4]);
    file.read_at((17 << 20) - 2, &mut bytes).unwrap();
    assert_eq!((file.size(), bytes), (20 << 20, [16, 16, 17, 17]));
}

#[test]
#[ignore = "needs S3: run it under `cargo xtask services`"]
fn a_large_checkpoint_file_is_created_once() {
    let Target(file_system, root) = new_folder();
    let (storage, file) = (file_system.checkpoint_storage(), format!("{root}/chk-1/worker"));
    let chunks: Vec<Bytes> = (0..13).map(|n| vec![n; 5 << 20].into()).collect();
    assert!(storage.create(&file, &chunks).unwrap());
    assert!(!storage.create(&file, &chunks[..1]).unwrap());
    assert!(storage.read(&file).unwrap().unwrap() == chunks.concat());
}
