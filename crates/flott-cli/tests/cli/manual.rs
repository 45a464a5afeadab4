//! The examples in the README and the manual. Those in Rust are doc tests of the crates that they use.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex::Regex;

use crate::conformance::{copy, entries};
use crate::support::{Folder, Running};

/// The tables that the pages' queries take for granted.
const TABLES: &str = include_str!("manual_tables.sql");

#[test]
fn every_console_example_prints_what_the_page_shows() {
    let binary = Path::new(env!("CARGO_BIN_EXE_flott")).parent().unwrap();
    let path = format!("{}:{}", binary.display(), env::var("PATH").unwrap());
    let mut commands = 0;
    for page in pages() {
        let folder = Folder::new();
        copy(&root().join("examples"), &folder.path("examples"));
        for block in blocks(&page, "console") {
            for step in format!("\n{block}").split("\n$ ").skip(1) {
                let (line, shown) = step.split_once('\n').unwrap_or((step, ""));
                let mut shell = Command::new("sh");
                shell.args(["-c", &format!("exec 2>&1; {line}")]).env("PATH", &path).env("TZ", "UTC");
                let printed = Running::of(shell.current_dir(folder.path(""))).wait().stdout;
                assert_eq!(printed.trim_end(), shown.trim_end(), "{page:?}: {line}");
                commands += 1;
            }
        }
    }
    assert!(commands > 8, "{commands}");
}

#[test]
fn every_sql_example_is_planned() {
    let folder = Folder::new();
    folder.write("sales.csv", "region,amount\nnorth,1\n");
    folder.write("export.txt", "north,1\n");
    folder.write("tables.sql", TABLES);
    let lake = "CREATE TABLE lake.shop.orders (id BIGINT, region STRING, total DECIMAL(10, 2));";
    let made = folder.run(&["sql", "-i", "tables.sql", "-e", &format!("CREATE DATABASE lake.shop; {lake}")]);
    assert_eq!(made.status, Some(0), "{made:?}");
    let mut examples = 0;
    for page in pages() {
        for block in blocks(&page, "sql") {
            // The block's own tables hide those of the same name.
            let own = block.replace("CREATE TABLE", "CREATE TEMPORARY TABLE");
            folder.write("example.sql", format!("{TABLES}\n{own}"));
            let run = Running::of(folder.command(&["explain", "example.sql"]).env("DATA", "data")).wait();
            assert_eq!(run.status, Some(0), "{page:?}: {}", run.stderr);
            examples += 1;
        }
    }
    assert!(examples > 8, "{examples}");
}

#[test]
fn every_link_to_a_file_or_a_heading_leads_there() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let anchor = |heading: &str| {
        let kept = |c: &char| c.is_alphanumeric() || " -_".contains(*c);
        String::from_iter(heading.chars().filter(kept)).trim().to_lowercase().replace(' ', "-")
    };
    for page in pages() {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            assert!(target.exists(), "{page:?}: {}", &found[0]);
            let Some(wanted) = found.get(2) else { continue };
            let text = fs::read_to_string(target).unwrap();
            let mut headings = text.lines().filter(|line| line.starts_with('#'));
            assert!(headings.any(|heading| anchor(heading) == wanted.as_str()), "{page:?}: {}", &found[0]);
        }
    }
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn pages() -> impl Iterator<Item = PathBuf> {
    let manual = entries(&root().join("docs")).filter(|page| page.extension().is_some_and(|end| end == "md"));
    manual.chain([root().join("README.md")])
}

/// An example that needs a server or a running job is marked `sql ignore`, and is not among them.
pub(crate) fn blocks(page: &Path, language: &str) -> Vec<String> {
    let block = Regex::new(&format!(r"(?ms)^```{language}\n(.*?)^```")).unwrap();
    block.captures_iter(&fs::read_to_string(page).unwrap()).map(|found| found[1].to_owned()).collect()
}
