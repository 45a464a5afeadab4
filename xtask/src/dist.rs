//! The archive of a release: the binary, its shell completions, the manual and the examples.

use std::env::consts::{ARCH, OS};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Result;

const COMPLETIONS: [(&str, &str); 3] = [("bash", "flott.bash"), ("zsh", "_flott"), ("fish", "flott.fish")];
const CONTENTS: [&str; 6] = ["CHANGELOG.md", "LICENSE", "README.md", "deploy", "docs", "examples"];

/// Packs `binary`, or else a release build, and gives the archive's path.
pub(crate) fn make(binary: Option<&str>) -> Result<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().ok_or("xtask is not in the workspace")?;
    let target = std::env::var_os("CARGO_TARGET_DIR").map_or(Ok(root.join("target")), std::path::absolute)?;
    let binary = match binary {
        Some(binary) => PathBuf::from(binary),
        None => {
            let build = ["build", "--release", "--locked", "--package", "flott-cli", "--target-dir"];
            finish(Command::new(env!("CARGO")).args(build).arg(&target).current_dir(root))?;
            target.join("release/flott")
        }
    };

    let (dist, name) = (target.join("dist"), format!("flott-{}-{ARCH}-{OS}", env!("CARGO_PKG_VERSION")));
    let folder = dist.join(&name);
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(folder.join("completions"))?;
    let flott = folder.join("flott");
    finish(Command::new("strip").arg("-o").arg(&flott).arg(binary))?;
    for (shell, file) in COMPLETIONS {
        let file = File::create(folder.join("completions").join(file))?;
        finish(Command::new(&flott).args(["completions", shell]).stdout(file))?;
    }
    finish(Command::new("cp").arg("-R").args(CONTENTS).arg(&folder).current_dir(root))?;

    let archive = dist.join(format!("{name}.tar.gz"));
    let pack = ["--owner=0", "--group=0", "--numeric-owner", "-czf"];
    finish(Command::new("tar").args(pack).arg(&archive).arg(&name).current_dir(&dist))?;
    fs::remove_dir_all(folder)?;
    Ok(archive)
}

fn finish(command: &mut Command) -> Result<()> {
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("{command:?} failed with {status}").into()),
        Err(cause) => Err(format!("cannot run {command:?}: {cause}").into()),
    }
}
