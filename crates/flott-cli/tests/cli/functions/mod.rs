//! Users' functions in Java and Python, whose sources are in `tests/functions`.

mod faults;
mod recorded;
mod statements;
mod unrecorded;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use crate::conformance::entries;
use crate::support::{Folder, Outcome};

/// The Java sources, compiled against Flink's API.
static JAR: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let folder = Folder::new();
    compile(&folder, entries(&root().join("java/example")), "functions.jar");
    fs::read(folder.path("functions.jar")).unwrap()
});

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/functions").canonicalize().unwrap()
}

fn compile(folder: &Folder, sources: impl Iterator<Item = PathBuf>, jar: &str) {
    let flink = format!("{}/lib/*", env::var("FLINK_HOME").unwrap());
    let run =
        |command: &mut Command| assert!(command.current_dir(folder.path("")).status().unwrap().success());
    run(Command::new("javac").args(["-proc:none", "-cp", &flink, "-d", "classes"]).args(sources));
    run(Command::new("jar").args(["cf", jar, "-C", "classes", "."]));
}

/// Puts the jar and the modules into `data`, and gives the flag that names PyFlink's Python.
pub(crate) fn install(folder: &Folder) -> String {
    folder.write("data/functions.jar", &*JAR);
    for module in ["plain.py", "with_pyflink.py"] {
        folder.write(&format!("data/{module}"), fs::read(root().join("python").join(module)).unwrap());
    }
    format!("-Dpython.executable={}", env::var("PYFLINK_PYTHON").unwrap())
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Language {
    Java,
    Python,
}

impl Language {
    pub(crate) const BOTH: [Self; 2] = [Self::Java, Self::Python];

    /// One line that declares the functions that both languages have. [`install`] must have been called.
    pub(crate) fn declarations(self) -> String {
        let classes = [
            ("faults", "Faults"),
            ("full_mean", "Aggregates$FullMean"),
            ("count_distinct", "Aggregates$Distinct"),
            ("median", "Aggregates$Median"),
            ("later", "Scalars$Later"),
        ];
        let declare = |(name, class)| match self {
            Self::Java => {
                format!("CREATE FUNCTION {name} AS 'example.{class}' USING JAR 'data/functions.jar'; ")
            }
            Self::Python => format!("CREATE FUNCTION {name} AS 'with_pyflink.{name}' LANGUAGE PYTHON; "),
        };
        let python = env::var("PYFLINK_PYTHON").unwrap();
        let settings =
            format!("SET 'python.files' = 'data/with_pyflink.py'; SET 'python.executable' = '{python}'; ");
        settings + &classes.map(declare).concat()
    }
}

fn sql(folder: &Folder, script: &str) -> Outcome {
    folder.run(&["sql", "--format", "csv", "-e", script])
}

/// The lines of a script's results, without their headings.
#[track_caller]
fn rows(folder: &Folder, script: &str) -> Vec<String> {
    let run = sql(folder, script);
    assert_eq!(run.status, Some(0), "{run:?}");
    run.stdout.lines().skip(1).map(str::to_owned).collect()
}

#[track_caller]
fn assert_fails(run: &Outcome, words: &[&str]) {
    assert!(run.status == Some(1) && words.iter().all(|word| run.stderr.contains(word)), "{}", run.stderr);
}
