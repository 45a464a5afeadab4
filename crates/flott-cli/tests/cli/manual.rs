//! The examples in the README and the manual. Those in Rust are doc tests of the crates that they use.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use itertools::Itertools;
use regex::Regex;

use crate::conformance::{copy, entries};
use crate::support::{Folder, Running};

/// The tables that the pages' queries take for granted.
const TABLES: &str = include_str!("manual_tables.sql");

#[test]
fn every_console_example_prints_what_the_page_shows() {
    let mut commands = 0;
    // The walks have tests of their own.
    for page in pages().filter(|page| !page.file_name().unwrap().to_string_lossy().starts_with("walk-")) {
        let folder = Folder::new();
        copy(&root().join("examples"), &folder.path("examples"));
        for (line, shown) in steps(&page) {
            let mut shell = Command::new("sh");
            shell.args(["-c", &format!("exec 2>&1; {line}")]).env("PATH", path_with_flott()).env("TZ", "UTC");
            let printed = Running::of(shell.current_dir(folder.path(""))).wait().stdout;
            assert!(
                is_as_shown(&printed, &shown),
                "{page:?}: {line}\nprinted:\n{printed}\nand not:\n{shown}"
            );
            commands += 1;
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

pub(crate) fn root() -> PathBuf {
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

/// Each command of a page's `console` blocks, with what the page shows of its output.
pub(crate) fn steps(page: &Path) -> Vec<(String, String)> {
    let text = format!("\n{}", blocks(page, "console").concat());
    let steps = text.split("\n$ ").skip(1).map(|step| step.split_once('\n').unwrap_or((step, "")));
    steps.map(|(line, shown)| (line.to_owned(), shown.to_owned())).collect()
}

/// A `…` on the page stands for any part of a line.
pub(crate) fn is_as_shown(printed: &str, shown: &str) -> bool {
    let pattern = shown.trim_end().split('…').map(regex::escape).join(".*");
    Regex::new(&format!("^{pattern}$")).unwrap().is_match(printed.trim_end())
}

pub(crate) fn path_with_flott() -> String {
    let binary = Path::new(env!("CARGO_BIN_EXE_flott")).parent().unwrap();
    format!("{}:{}", binary.display(), env::var("PATH").unwrap())
}
