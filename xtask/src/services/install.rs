//! Downloads, each made once under `~/.cache/flott`.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::process::run_quietly;
use crate::Result;

const COPY_DEPENDENCIES: &str = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies";

/// The services live too briefly to repay the optimising compiler or a concurrent collector.
const FRUGAL_JVM: [&str; 3] = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"];

/// The folder `name` of the cache. `fill` is given its path unless it has been filled before.
fn cached(name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let home = || std::env::home_dir().map(|home| home.join(".cache"));
    let cache = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(home);
    let cache = cache.ok_or("HOME is not set")?.join("flott");
    fs::create_dir_all(&cache)?;
    let lock = File::create(cache.join(format!("{name}.lock")))?;
    lock.lock()?;
    let folder = cache.join(name);
    let complete = folder.join(".complete");
    if !complete.exists() {
        eprintln!("installing {}", folder.display());
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fill(&folder)?;
        File::create(complete)?;
    }
    Ok(folder)
}

/// An environment with these packages, all of one version.
pub(super) fn from_conda_forge(name: &str, version: &str, packages: &[&str]) -> Result<PathBuf> {
    cached(&format!("{name}-{version}"), |prefix| {
        let mut create = Command::new("micromamba");
        create.args(["create", "--quiet", "--yes", "--channel", "conda-forge", "--prefix"]).arg(prefix);
        run_quietly(create.args(packages.iter().map(|package| format!("{package}={version}"))))
    })
}

/// A virtual environment of `python` with one package from PyPI, and what that needs.
pub(super) fn from_pypi(python: &Path, name: &str, version: &str) -> Result<PathBuf> {
    from_pypi_with(python, name, version, &[])
}

/// The same, with those of its optional dependencies that are used.
pub(super) fn from_pypi_with(python: &Path, name: &str, version: &str, more: &[&str]) -> Result<PathBuf> {
    cached(&format!("{name}-{version}"), |prefix| {
        run_quietly(Command::new(python).args(["-m", "venv"]).arg(prefix))?;
        let mut pip = Command::new(prefix.join("bin/pip"));
        run_quietly(pip.args(["install", "--quiet", &format!("{name}=={version}")]).args(more))
    })
}

/// A folder with one package from npm, and what that needs.
pub(super) fn from_npm(name: &str, version: &str) -> Result<PathBuf> {
    cached(&format!("{name}-{version}"), |prefix| {
        let mut npm = Command::new("npm");
        npm.args(["install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix"]).arg(prefix);
        run_quietly(npm.arg(format!("{name}@{version}")))
    })
}

/// The class path of a Maven project's dependencies, and of its one source file if it has one.
pub(super) fn class_path(name: &str, pom: &str, source: Option<(&str, &str)>) -> Result<String> {
    let mut hasher = DefaultHasher::new();
    (pom, source).hash(&mut hasher);
    let path = |folder: &Path| format!("{0}:{0}/jars/*", folder.display());
    let folder = cached(&format!("{name}-{:016x}", hasher.finish()), |folder| {
        fs::create_dir(folder)?;
        fs::write(folder.join("pom.xml"), pom)?;
        let mut maven = Command::new("mvn");
        maven.current_dir(folder).env("MAVEN_OPTS", FRUGAL_JVM.join(" "));
        run_quietly(maven.args(["--batch-mode", "--quiet", COPY_DEPENDENCIES, "-DoutputDirectory=jars"]))?;
        let Some((file, text)) = source else { return Ok(()) };
        fs::write(folder.join(file), text)?;
        run_quietly(Command::new("javac").current_dir(folder).args([
            "-proc:none",
            "-cp",
            &path(folder),
            file,
        ]))
    })?;
    Ok(path(&folder))
}

/// `java`, up to the name of the main class. Only warnings are logged.
pub(super) fn java(class_path: &str, heap_megabytes: u32) -> Command {
    let mut java = Command::new("java");
    java.args(FRUGAL_JVM).args(["-Xms64m", &format!("-Xmx{heap_megabytes}m"), "-cp", class_path]);
    java.arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn");
    java
}
