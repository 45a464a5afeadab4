//! What statements may use of the machine, in a process that runs them for other people.
//!
//! The limits are the whole process's, so no way of making a file system or a connection can miss them. Without a call
//! of [`restrict`] there are none.

use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

static LIMITS: OnceLock<AccessLimits> = OnceLock::new();

/// A path stands for all that is below it, wherever links lead.
#[derive(Clone, Debug, Default)]
pub struct AccessLimits {
    /// Where tables may read and write, and checkpoints may be.
    pub paths: Vec<PathBuf>,
    /// The jars and the Python files that functions may come from. No table can change them.
    pub code: Vec<PathBuf>,
    /// Further folders for checkpoints, which no table can reach.
    pub checkpoints: Vec<PathBuf>,
    /// The process's own files, which no table can reach.
    pub private: Vec<PathBuf>,
    /// The variables that `${NAME}` may name.
    pub variables: Vec<String>,
}

/// What a path is wanted for.
#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    /// A table's files, or a certificate or a key that it names.
    Data,
    /// A function's jar or Python file.
    Code,
    /// A checkpoint or a savepoint.
    Checkpoint,
}

/// Sets the limits, once.
pub fn restrict(mut limits: AccessLimits) -> io::Result<()> {
    let AccessLimits { paths, code, checkpoints, private, .. } = &mut limits;
    for path in [paths, code, checkpoints, private].into_iter().flatten() {
        *path = resolved(path).map_err(|why| io::Error::other(format!("{}: {why}", path.display())))?;
    }
    LIMITS.set(limits).map_err(|_| io::Error::other("the limits are set already"))
}

/// Whether there are limits.
pub fn is_restricted() -> bool {
    LIMITS.get().is_some()
}

/// The refusal is the same whether or not the path exists.
pub fn check_path(path: impl AsRef<Path>, purpose: Purpose) -> io::Result<()> {
    let path = path.as_ref();
    if LIMITS.get().is_none_or(|limits| resolved(path).is_ok_and(|real| limits.allow(&real, purpose))) {
        return Ok(());
    }
    let flag = if matches!(purpose, Purpose::Code) { "--allow-jar" } else { "--allow-path" };
    Err(refusal(format_args!("'{}'", path.display()), flag))
}

/// Refuses a variable that a statement may not read.
pub fn check_variable(name: &str) -> io::Result<()> {
    match LIMITS.get().is_none_or(|limits| limits.variables.iter().any(|allowed| allowed == name)) {
        true => Ok(()),
        false => Err(refusal(format_args!("the variable {name}"), "--allow-variable")),
    }
}

fn refusal(what: std::fmt::Arguments<'_>, flag: &str) -> io::Error {
    io::Error::new(io::ErrorKind::PermissionDenied, format!("{what} is not allowed by the gateway's {flag}"))
}

impl AccessLimits {
    fn allow(&self, real: &Path, purpose: Purpose) -> bool {
        let within = |roots: &[PathBuf]| roots.iter().any(|root| real.starts_with(root));
        let is_open = within(&self.paths) && !within(&self.code) && !within(&self.private);
        match purpose {
            Purpose::Data => is_open && !within(&self.checkpoints),
            Purpose::Code => within(&self.code),
            Purpose::Checkpoint => is_open || within(&self.checkpoints),
        }
    }
}

/// The absolute path without links. Its end need not exist, but must then be plain names.
fn resolved(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(Path::new(".").join(path))?;
    let existing = path.ancestors().find(|start| start.symlink_metadata().is_ok()).unwrap_or(&path);
    let rest = path.strip_prefix(existing).map_err(io::Error::other)?;
    if rest.components().any(|part| part == Component::ParentDir) {
        return Err(io::ErrorKind::NotFound.into());
    }
    Ok(existing.canonicalize()?.components().chain(rest.components()).collect())
}
