//! What every remote store must do.

use bytes::Bytes;
use flott_files::{Error, FileSystem, Location, RollingOptions};
use flott_runtime::{Settings, SinkIdentity};

use crate::sink::{Target, check_recovery, commit, prepare};

/// Makes a test of each case here, for the new folder that `$target` gives.
macro_rules! store_tests {
    (@each $attributes:tt $target:expr => $($case:ident),+) => {
        $($crate::stores::store_tests!(@one $attributes $target => $case);)+
    };
    (@one [$($attribute:tt)*] $target:expr => $case:ident) => {
        #[test]
        $($attribute)*
        fn $case() {
            $crate::stores::$case($target);
        }
    };
    ($target:expr $(, ignore = $why:literal)?) => {
        $crate::stores::store_tests!(@each [$(#[ignore = $why])?] $target =>
            recovery_finishes_the_commit_and_removes_only_its_own_leftovers,
            large_file_is_written_in_parts_and_read_in_splits,
            listing_skips_hidden_names_and_neighbours_with_the_same_prefix,
            replaced_object_is_refused,
            of_many_writers_of_a_checkpoint_file_one_succeeds,
            odd_characters_in_keys_are_signed_listed_and_copied,
            a_segment_is_uploaded_in_parts_and_read_in_ranges,
            a_large_checkpoint_file_is_created_once
        );
    };
}
pub(crate) use store_tests;

pub(crate) fn variable(name: &str) -> String {
    std::env::var(name).expect("run this under `cargo xtask services`")
}

/// A new folder below `root`.
pub(crate) fn target(root: &str, settings: &[(&str, &str)]) -> Target {
    let mut all = Settings::default();
    settings.iter().for_each(|(key, value)| all.set(*key, value));
    Target(FileSystem::new(&all), Location::parse(&format!("{root}/{}", uuid::Uuid::new_v4())).unwrap())
}

/// Writing there must fail with all of the words, and show no secret.
#[track_caller]
pub(crate) fn check_refused(Target(file_system, root): &Target, words: &[&str]) {
    for error in [file_system.list(root).unwrap_err(), file_system.touch(&root.join("a")).unwrap_err()] {
        let error = error.to_string();
        let is_named = error.contains(&root.to_string()) && words.iter().all(|word| error.contains(word));
        assert!(is_named && !error.contains("hunter2") && !error.contains('\n'), "{error}");
    }
}

/// The address of a port that nobody listens on.
pub(crate) fn closed_port() -> String {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}

pub(crate) fn recovery_finishes_the_commit_and_removes_only_its_own_leftovers(target: Target) {
    check_recovery(&target);
    let mut names = target.0.checkpoint_storage().list(&target.1.to_string()).unwrap();
    names.sort();
    assert_eq!(names, ["a", "k=x%2Fy", "z"]);
}

pub(crate) fn large_file_is_written_in_parts_and_read_in_splits(target: Target) {
    let identity = SinkIdentity::random();
    let lines: Vec<_> = (0..2000).map(|n| format!("{n:05}").repeat(2000)).collect();
    let sink = target.sink(RollingOptions::default());
    let files = prepare(&sink, &identity, &lines.iter().map(String::as_str).collect::<Vec<_>>());
    commit(&sink, &identity, &files).unwrap();
    assert_eq!(files.len(), 1);
    assert!(target.lines() == lines);
}

pub(crate) fn listing_skips_hidden_names_and_neighbours_with_the_same_prefix(
    Target(file_system, root): Target,
) {
    for name in ["in/b", "in/a/z", "in/_SUCCESS", "in/.tmp/c", "input/d"] {
        file_system.touch(&root.join(name)).unwrap();
    }
    let list = |name| file_system.list(&root.join(name));
    let names = |name| list(name).unwrap().into_iter().map(|file| file.location).collect::<Vec<_>>();
    assert_eq!(names("in"), [root.join("in/a/z"), root.join("in/b")]);
    assert_eq!(names("in/b"), [root.join("in/b")]);
    assert!(matches!(list("absent"), Err(Error::NotFound(_))));
}

pub(crate) fn replaced_object_is_refused(Target(file_system, root): Target) {
    let location = root.join("text");
    file_system.put_if_absent(&location, b"one").unwrap();
    let file = file_system.input(file_system.list(&root).unwrap().remove(0));
    file.verify_unchanged().unwrap();
    file_system.delete(&location).unwrap();
    // HDFS tells versions apart by their milliseconds.
    std::thread::sleep(std::time::Duration::from_millis(2));
    file_system.put_if_absent(&location, b"two").unwrap();
    assert!(matches!(file.verify_unchanged(), Err(Error::Changed(_))));
    assert!(matches!(file.read_range(0..3), Err(Error::Changed(_))));
}

pub(crate) fn of_many_writers_of_a_checkpoint_file_one_succeeds(Target(file_system, root): Target) {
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

pub(crate) fn odd_characters_in_keys_are_signed_listed_and_copied(Target(file_system, root): Target) {
    let (first, second) = (root.join("a b+c%2F&<é>=?#/x y"), root.join("z 1+*(~)"));
    assert!(file_system.put_if_absent(&first, b"text").unwrap());
    assert_eq!(file_system.list(&root).unwrap()[0].location, first);
    assert_eq!(file_system.names(&root).unwrap(), ["a b+c%2F&<é>=?#"]);
    file_system.rename(&first, &second).unwrap();
    assert_eq!(file_system.input(file_system.list(&root).unwrap().remove(0)).read_range(1..3).unwrap(), "ex");
}

pub(crate) fn a_segment_is_uploaded_in_parts_and_read_in_ranges(Target(file_system, root): Target) {
    let (storage, name) = (file_system.checkpoint_storage(), format!("{root}/_shared/segment"));
    assert!(storage.open(&name).unwrap().is_none());
    storage.upload(&name, &|write| (0..20).try_for_each(|n| write(&vec![n; 1 << 20]))).unwrap();
    let (file, mut bytes) = (storage.open(&name).unwrap().unwrap(), [0; 4]);
    file.read_at((17 << 20) - 2, &mut bytes).unwrap();
    assert_eq!((file.size(), bytes), (20 << 20, [16, 16, 17, 17]));
}

pub(crate) fn a_large_checkpoint_file_is_created_once(Target(file_system, root): Target) {
    let (storage, file) = (file_system.checkpoint_storage(), format!("{root}/chk-1/worker"));
    let chunks: Vec<Bytes> = (0..13).map(|n| vec![n; 5 << 20].into()).collect();
    assert!(storage.create(&file, &chunks).unwrap());
    assert!(!storage.create(&file, &chunks[..1]).unwrap());
    assert!(storage.read(&file).unwrap().unwrap() == chunks.concat());
}
