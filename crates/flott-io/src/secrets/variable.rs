//! A variable of the environment, or the mounted file that stands for it.

use std::env::{self, VarError};
use std::io;

/// The variable `name`, or else the text of the file that `{name}_FILE` names, less a last line break.
pub fn variable(name: &str) -> io::Result<Option<String>> {
    match env::var(name) {
        Ok(value) => return Ok(Some(value)),
        Err(VarError::NotUnicode(_)) => return Err(io::Error::other(format!("{name} is not UTF-8"))),
        Err(VarError::NotPresent) => {}
    }
    let Some(path) = env::var_os(format!("{name}_FILE")) else { return Ok(None) };
    let text = std::fs::read_to_string(&path)
        .map_err(|why| io::Error::other(format!("cannot read {name}_FILE, {}: {why}", path.display())))?;
    Ok(Some(text.trim_end_matches(['\r', '\n']).to_owned()))
}
