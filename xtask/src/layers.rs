//! Checks that each crate, and each module of the runtime, uses only those below it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::imports::{ModulePath, circles, imports};

/// From the bottom up. Those of one layer do not know each other.
const CRATES: &[&[&str]] = &[
    &["flott-io", "flott-state"],
    &["flott-runtime"],
    &["flott-files", "flott-metastore", "flott-web"],
    &["flott", "flott-table"],
    &["flott-database", "flott-expr", "flott-formats"],
    &[
        "flott-cdc",
        "flott-connectors",
        "flott-iceberg",
        "flott-jdbc",
        "flott-kafka",
        "flott-plan",
        "flott-search",
        "flott-tiles",
    ],
    &["flott-batch", "flott-hive", "flott-stream", "flott-udf"],
    &["flott-sql"],
    &["flott-gateway"],
    &["flott-cli"],
];

/// Libraries that only one crate may know.
const OWNERS: &[(&str, &str)] =
    &[("backon", "flott-io"), ("datafusion", "flott-batch"), ("timely", "flott-runtime")];

/// What only one place may build: the text that does it, and the files that may have it.
const BUILDERS: &[(&str, &[&str])] = &[
    ("::new_multi_thread()", &["flott-io/src/reactor.rs", "flott-batch/src/resources.rs"]),
    ("::new_current_thread()", &[]),
    ("Runtime::new()", &[]),
    ("Client::builder()", &["flott-io/src/http.rs"]),
    (" Client::new()", &[]),
];

/// Tests included.
const MAX_LINES: usize = 25_000;

const RUNTIME_MODULES: &[&[&str]] = &[
    &["ids", "util"],
    &["clock", "error"],
    &["codec", "log", "storage"],
    &["state", "status"],
    &["config", "message"],
    &["api"],
    &["exchange"],
    &["erased"],
    &["graph"],
    &["checkpoint"],
    &["prepared"],
    &["cluster", "monitor", "ports"],
    &["resume", "worker"],
    &["coordinator"],
    &["job"],
];

/// Each breach, in words.
pub(crate) fn check() -> Result<Vec<String>> {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates");
    let mut faults = Vec::new();
    for folder in entries(&crates)? {
        let name = stem(&folder);
        let manifest = fs::read_to_string(folder.join("Cargo.toml"))?;
        faults.extend(crate_faults(&name, &manifest));
        let lines: usize = sources(&folder)?.iter().map(|(_, text)| text.lines().count()).sum();
        faults.extend(
            (lines > MAX_LINES).then(|| format!("{name} has {lines} lines, which is over {MAX_LINES}")),
        );
        let (source, mut files) = (folder.join("src"), BTreeMap::new());
        for (file, text) in sources(&source)? {
            faults.extend(builder_faults(&file.strip_prefix(&crates)?.to_string_lossy(), &text));
            files.insert(module_path(file.strip_prefix(&source)?), text);
        }
        if name == "flott-runtime" {
            let imports = imports(&files);
            faults.extend(module_faults(&imports));
            faults.extend(circles(&imports).iter().map(|circle| {
                let modules: Vec<_> = circle.iter().map(|module| module.join("::")).collect();
                format!("in {name}, these use each other in a circle: {}", modules.join(", "))
            }));
        }
    }
    Ok(faults)
}

fn module_path(file: &Path) -> ModulePath {
    let names =
        file.with_extension("").iter().map(|name| name.to_string_lossy().into_owned()).collect::<Vec<_>>();
    names.into_iter().filter(|name| !["lib", "main", "mod"].contains(&name.as_str())).collect()
}

fn builder_faults(file: &str, text: &str) -> Vec<String> {
    let foreign =
        BUILDERS.iter().filter(|(builder, places)| text.contains(builder) && !places.contains(&file));
    foreign.map(|(builder, _)| format!("{file} has `{builder}`; use that of flott-io")).collect()
}

fn crate_faults<'a>(name: &'a str, manifest: &'a str) -> impl Iterator<Item = String> {
    let section =
        manifest.split("\n[").find(|section| section.starts_with("dependencies]")).unwrap_or_default();
    section.lines().filter_map(|line| line.split(['.', ' ']).next()).filter_map(move |used| {
        match OWNERS.iter().find(|(library, _)| *library == used) {
            Some((_, owner)) => {
                (*owner != name).then(|| format!("{name} uses {used}, which only {owner} may"))
            }
            None => breach(CRATES, name, used).filter(|_| used.starts_with("flott")),
        }
    })
}

fn module_faults(imports: &BTreeMap<ModulePath, BTreeSet<ModulePath>>) -> BTreeSet<String> {
    let pairs =
        imports.iter().flat_map(|(user, all)| all.iter().filter_map(|used| user.first().zip(used.first())));
    pairs
        .filter(|(user, used)| user != used)
        .filter_map(|(user, used)| breach(RUNTIME_MODULES, user, used))
        .collect()
}

fn breach(layers: &[&[&str]], user: &str, used: &str) -> Option<String> {
    let layer = |name: &str| layers.iter().position(|layer| layer.contains(&name));
    match (layer(user), layer(used)) {
        (Some(above), Some(below)) => {
            (above <= below).then(|| format!("{user} uses {used}, which is not below it"))
        }
        (None, _) => Some(format!("{user} has no layer in {}", file!())),
        (_, None) => Some(format!("{used} has no layer in {}", file!())),
    }
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    Ok(fs::read_dir(folder)?.map(|entry| entry.map(|entry| entry.path())).collect::<std::io::Result<_>>()?)
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// The Rust files at or below `path`, with their text.
fn sources(path: &Path) -> Result<Vec<(PathBuf, String)>> {
    if path.is_dir() {
        return Ok(entries(path)?.iter().map(|entry| sources(entry)).collect::<Result<Vec<_>>>()?.concat());
    }
    let is_rust = path.extension().is_some_and(|extension| extension == "rs");
    Ok(if is_rust { vec![(path.to_owned(), fs::read_to_string(path)?)] } else { Vec::new() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_may_use_only_those_below_it() {
        let used = ["error", "job", "message"].map(|name| vec![name.to_owned(), "inner".to_owned()]);
        let faults = module_faults(&[(vec!["message".to_owned()], used.into())].into());
        assert_eq!(Vec::from_iter(faults), ["message uses job, which is not below it"]);
    }

    #[test]
    fn only_the_io_layer_builds_an_http_client() {
        let faults = |file| builder_faults(file, "reqwest::Client::builder()").len();
        assert_eq!((faults("flott-io/src/http.rs"), faults("flott-kafka/src/lib.rs")), (0, 1));
    }

    #[test]
    fn a_crate_may_use_neither_its_own_layer_nor_anothers_library() {
        let manifest = "[package]\n\n[dependencies]\ndatafusion.workspace = true\nflott-batch.workspace = true\n\
                        flott-plan.workspace = true\n\n[dev-dependencies]\nflott-sql.workspace = true\n";
        assert_eq!(
            Vec::from_iter(crate_faults("flott-stream", manifest)),
            [
                "flott-stream uses datafusion, which only flott-batch may",
                "flott-stream uses flott-batch, which is not below it"
            ]
        );
    }
}
