//! Compares flott with the answers that Apache Flink gave with the same jar and module.

use super::{install, root};
use crate::conformance::{AMPLE_MEMORY, Case, NO_MEMORY, check_each, entries};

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
