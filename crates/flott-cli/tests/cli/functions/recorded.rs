//! Compares flott with the answers that Apache Flink gave with the same jar and module.

use super::{install, root};
use crate::conformance::{AMPLE_MEMORY, Case, NO_MEMORY, check_each, entries};
use crate::stored_state::{add_fixtures, check_finishes};
use crate::support::Folder;

#[test]
#[ignore = "needs Java and Flink's jars: run it under `cargo xtask services`"]
fn every_case_gives_flinks_answer_also_through_restores() {
    let files = entries(&root().join("cases")).flat_map(|language| entries(&language));
    let scripts = files.map(|path| path.display().to_string()).filter(|path| path.ends_with(".sql"));
    check_each(&scripts.collect::<Vec<_>>(), |path, folder| {
        let case = Case { flags: vec![install(folder)], ..Case::at(path.into()) };
        case.check_answer(folder)?;
        case.check_restores(folder, [NO_MEMORY, AMPLE_MEMORY, NO_MEMORY])
    });
}

/// `FLOTT_NEW_FIXTURES=java/aggregates:8` adds a fixture, as for the conformance cases.
#[test]
#[ignore = "needs Java and Flink's jars: run it under `cargo xtask services`"]
fn accumulators_that_earlier_releases_stored_are_restored() {
    let case = |name: &str, folder: &Folder| Case {
        flags: vec![install(folder)],
        ..Case::at(root().join(format!("cases/{name}.sql")))
    };
    let fixtures = root().join("fixtures");
    add_fixtures(&fixtures, case);
    for format in entries(&fixtures) {
        check_each(&["java/aggregates", "python/aggregates"].map(str::to_owned), |name, folder| {
            check_finishes(&case(name, folder), &format.join(name), folder)
        });
    }
}
