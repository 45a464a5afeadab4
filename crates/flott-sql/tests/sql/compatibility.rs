//! Keeps the list of functions in `docs/compatibility.md` true.

use std::collections::BTreeSet;

use flott_sql::{ErrorKind, Session};

const PAGE: &str = include_str!("../../../../docs/compatibility.md");

/// The functions in the rows of the page's table that give this answer.
fn listed(answer: &str) -> BTreeSet<String> {
    let section = PAGE.split("\n## ").find(|section| section.starts_with("Functions")).unwrap();
    let rows = section.lines().map(|line| line.split('|').map(str::trim).collect::<Vec<_>>());
    let rows = rows.filter(|cells| cells.get(2) == Some(&answer));
    rows.flat_map(|cells| cells[3].split(' ').map(|name| name.trim_matches('`').to_owned())).collect()
}

#[test]
fn the_page_lists_just_the_functions_that_there_are() {
    let shown: BTreeSet<_> =
        Session::new().query("SHOW FUNCTIONS").unwrap().text().concat().into_iter().collect();
    let wrong: Vec<_> = listed("yes").symmetric_difference(&shown).cloned().collect();
    assert!(wrong.is_empty(), "docs/compatibility.md is wrong about {wrong:?}");
}

#[test]
fn a_function_that_the_page_denies_is_refused_as_unsupported() {
    let lacking = listed("no");
    assert!(lacking.contains("ML_PREDICT"));
    for name in lacking {
        for query in [format!("SELECT {name}('a')"), format!("SELECT * FROM TABLE({name}('a'))")] {
            let error = Session::new().explain(&query).unwrap_err();
            assert!(error.kind() == ErrorKind::Unsupported && error.message().contains(&name), "{error}");
        }
    }
}
