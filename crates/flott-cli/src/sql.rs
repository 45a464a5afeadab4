//! `flott sql`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use flott_runtime::{JobGroup, keys};
use flott_sql::service::RUNTIME_MODE;

use crate::failure::Result;
use crate::output::{Format, Printer};
use crate::session::{SettingArgs, WebArgs, execute, read_script, stopped_by_signals};
use crate::shell::{self, LocalEngine};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    settings: SettingArgs,
    #[command(flatten)]
    web: WebArgs,
    /// Runs the statements at this SQL gateway, with FLOTT_WEB_TOKEN if that is set
    #[cfg(feature = "gateway")]
    #[arg(long, value_name = "URL", conflicts_with = "address")]
    endpoint: Option<String>,
    /// How to print results
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
    /// The statements to run [default: a shell on a terminal, else those on standard input]
    #[arg(short = 'e', long = "execute", value_name = "STATEMENTS", allow_hyphen_values = true)]
    statements: Option<String>,
    /// A script to run in place of the shell
    #[arg(short, long, value_name = "FILE", conflicts_with = "statements")]
    file: Option<PathBuf>,
    /// A script to run first, such as one that creates tables
    #[arg(short, long, value_name = "FILE")]
    init: Option<PathBuf>,
}

pub(crate) fn run(args: &Args) -> Result {
    let name = args.file.as_ref().and_then(|path| path.file_stem());
    let name = name.map(|name| (keys::NAME.to_owned(), name.to_string_lossy().into_owned()));
    let settings: Vec<_> = name.into_iter().chain(args.settings.pairs()?).collect();
    #[cfg(feature = "gateway")]
    if let Some(endpoint) = &args.endpoint {
        return run_at(flott_gateway::Client::connect(endpoint, settings)?, args);
    }
    let mut session = crate::session::new_session();
    session.set(RUNTIME_MODE, "automatic")?;
    settings.iter().try_for_each(|(key, value)| session.set(key, value))?;
    let _web = args.web.serve(&session)?;
    if let Some(path) = &args.init {
        execute(
            &mut session,
            &read_script(path)?,
            Some(path),
            &mut Printer::new(args.format),
            JobGroup::default(),
        )?;
    }
    let Some(script) = args.script()? else { return shell::run(&mut LocalEngine::new(session), args.format) };
    execute(
        &mut session,
        &script,
        args.file.as_deref(),
        &mut Printer::new(args.format),
        stopped_by_signals()?,
    )
}

#[cfg(feature = "gateway")]
fn run_at(client: flott_gateway::Client, args: &Args) -> Result {
    use crate::remote::{catch_signals, execute};

    if let Some(path) = &args.init {
        execute(&client, &read_script(path)?, Some(path), &mut Printer::new(args.format), &|| false)?;
    }
    let Some(script) = args.script()? else { return shell::run(&mut std::rc::Rc::new(client), args.format) };
    execute(&client, &script, args.file.as_deref(), &mut Printer::new(args.format), &catch_signals()?)
}

impl Args {
    /// `None` if the shell is wanted.
    fn script(&self) -> Result<Option<String>> {
        Ok(Some(match (&self.statements, &self.file) {
            (Some(statements), _) => statements.clone(),
            (None, Some(path)) => read_script(path)?,
            (None, None) if io::stdin().is_terminal() => return Ok(None),
            (None, None) => io::read_to_string(io::stdin())
                .map_err(|error| format!("cannot read standard input: {error}"))?,
        }))
    }
}
