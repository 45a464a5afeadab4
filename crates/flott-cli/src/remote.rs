//! `flott sql --endpoint`.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use flott_gateway::{Client, split_script};
use flott_sql::script::tokens;
use flott_sql::{Error, Output, Place};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::failure::{Result, in_script};

/// Runs a script's statements one by one, up to the first that fails. `origin` is its path, if it has one.
pub(crate) fn execute(
    client: &Client,
    script: &str,
    origin: Option<&Path>,
    output: &mut dyn Output,
    is_cancelled: &dyn Fn() -> bool,
) -> Result {
    for (statement, start) in split_script(script) {
        let within_script = |error: Error| {
            let place = error.place().map_or(start, |Place { line, column, .. }| {
                Place::new(start.line + line - 1, if line == 1 { start.column + column - 1 } else { column })
            });
            in_script(&Error::failed(error.message()).at(place), script, origin.and_then(Path::to_str))
        };
        let quits = tokens(statement).first().is_some_and(|word| word.is("QUIT") || word.is("EXIT"));
        if quits || !client.execute(statement, output, is_cancelled).map_err(within_script)? {
            break;
        }
    }
    Ok(())
}

/// Whether Ctrl-C or SIGTERM has come. A second one ends the process at once.
pub(crate) fn catch_signals() -> Result<impl Fn() -> bool> {
    let has_come = Arc::<AtomicBool>::default();
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_shutdown(signal, 128 + signal, Arc::clone(&has_come))?;
        signal_hook::flag::register(signal, Arc::clone(&has_come))?;
    }
    Ok(move || has_come.load(Ordering::SeqCst))
}
