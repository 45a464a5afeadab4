//! The manual's walks. Each page's `console` blocks are typed into one shell, in which jobs run in the background.

use std::fs;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use itertools::Itertools;
use rustix::process::{Pid, Signal, kill_process_group};
use walkdir::WalkDir;

use crate::conformance::copy;
use crate::databases::{Db, Engine};
use crate::kafka::broker::Topic;
use crate::manual::{blocks, is_as_shown, path_with_flott, root, steps};
use crate::support::{Folder, Running, eventually};

/// A command that ends so is repeated until it succeeds and prints what the page shows.
const REPEATED: &str = "# after a few seconds";

#[test]
fn a_job_is_deployed_changed_and_rolled_back() {
    check_walk("walk-deploy.md", Vec::new());
}

#[test]
#[ignore = "needs databases: run it under `cargo xtask services`"]
fn postgres_is_copied_to_iceberg() {
    let db = Db::new(Engine::Postgres);
    check_walk("walk-postgres-to-iceberg.md", db.psql_variables());
}

#[test]
#[ignore = "needs Kafka, databases and Flink's jars: run it under `cargo xtask services`"]
fn kafka_is_counted_into_a_database_with_a_java_function() {
    let (db, _topic) = (Db::new(Engine::Postgres), Topic::named("sign_ups", 1));
    check_walk("walk-kafka-to-database.md", db.psql_variables());
}

fn check_walk(page: &str, variables: Vec<(&str, String)>) {
    let page = root().join("docs").join(page);
    let examples = WalkDir::new(root().join("examples")).into_iter().flatten();
    let examples = examples.filter_map(|entry| fs::read_to_string(entry.path()).ok()).collect_vec();
    for excerpt in blocks(&page, "sql ignore") {
        assert!(examples.iter().any(|text| text.contains(&excerpt)), "no example has {excerpt}");
    }
    let (mut shell, steps) = (Shell::new(variables), steps(&page));
    assert!(steps.len() > 8, "{steps:?}");
    for (line, shown) in steps {
        let (mut printed, mut holds) = (String::new(), false);
        eventually(|| {
            let succeeded;
            (succeeded, printed) = shell.run(&line);
            holds = succeeded && is_as_shown(&printed, &shown);
            let is_over = holds || !line.ends_with(REPEATED);
            if !is_over {
                sleep(Duration::from_millis(200));
            }
            is_over
        });
        assert!(holds, "{line}\nprinted:\n{printed}\nand not:\n{shown}\n{}", shell.run("cat job.log").1);
    }
}

/// It and its jobs are killed when it is dropped.
struct Shell {
    process: Running,
    folder: Folder,
    commands: usize,
}

impl Shell {
    fn new(variables: Vec<(&str, String)>) -> Self {
        let folder = Folder::new();
        copy(&root().join("examples"), &folder.path("examples"));
        let mut bash = Command::new("bash");
        bash.current_dir(folder.path("")).stdin(Stdio::piped()).process_group(0).envs(variables);
        bash.env("PATH", path_with_flott())
            .env("TZ", "UTC")
            .env("LC_MESSAGES", "C")
            .env("OUTPUTS", folder.path(""));
        Self { process: Running::of(&mut bash), folder, commands: 0 }
    }

    /// Whether a command has succeeded, and what it has printed.
    fn run(&mut self, line: &str) -> (bool, String) {
        self.commands += 1;
        let (output, end) =
            (format!(".printed-{}", self.commands), format!("command {} gave ", self.commands));
        let input = self.process.child.stdin.as_mut().unwrap();
        writeln!(input, "{{ {line}\n}} < /dev/null > \"$OUTPUTS/{output}\" 2>&1; echo \"{end}$?.\"").unwrap();
        let has_ended = |said: String| said.contains(&end) && said.ends_with(".\n");
        assert!(eventually(|| has_ended(self.process.stdout())), "{line}: {}", self.process.stderr());
        // The shell's own word on a job that was killed comes when it notices.
        let printed = fs::read_to_string(self.folder.path(&output)).unwrap();
        let printed = printed.lines().filter(|line| !(line.starts_with("bash: ") && line.contains("Killed")));
        (self.process.stdout().contains(&format!("{end}0.")), printed.format("\n").to_string())
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.process.child), Signal::KILL);
    }
}
