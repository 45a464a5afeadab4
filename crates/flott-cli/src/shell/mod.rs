//! `flott sql` on a terminal.

mod background;
mod commands;
mod editing;
mod history;
mod interrupt;
mod local;
#[cfg(feature = "gateway")]
mod remote;

use std::io::{self, IsTerminal};
use std::ops::ControlFlow;

use flott_runtime::log;
use flott_sql::{Output, script};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{Behavior, CompletionType, Config, Editor};

use self::commands::{Command, HELP};
use self::editing::{Complete, Editing};
use self::history::StoredHistory;
use self::interrupt::Interrupt;
pub(crate) use self::local::LocalEngine;
use crate::failure::Result;
use crate::output::{Format, LiveTables, Printer};
use crate::progress::has_screen;

const PROMPT: &str = "flott> ";
const HISTORY_SIZE: usize = 2000;
const RESULT_MODE: &str = "sql-client.execution.result-mode";

/// What runs the shell's statements.
pub(crate) trait Engine {
    fn setting(&self, key: &str) -> Option<String>;

    fn completer(&self) -> Complete;

    fn execute(&mut self, statement: &str, output: Box<dyn Output>, interrupt: &Interrupt) -> Result;

    /// Tells of what has happened in the background.
    fn report(&mut self) {}

    /// The user is leaving.
    fn leave(&mut self, _interrupt: &Interrupt) {}
}

struct Shell<'a> {
    engine: &'a mut dyn Engine,
    format: Format,
    interrupt: Interrupt,
}

pub(crate) fn run(engine: &mut dyn Engine, format: Format) -> Result {
    let mut shell = Shell { engine, format, interrupt: Interrupt::catch()? };
    let outcome = shell.converse();
    shell.engine.leave(&shell.interrupt);
    outcome
}

impl Shell<'_> {
    fn converse(&mut self) -> Result {
        // If results go to a file, the prompt still goes to the terminal.
        let behavior = if io::stdout().is_terminal() { Behavior::Stdio } else { Behavior::PreferTerm };
        let config = Config::builder().max_history_size(HISTORY_SIZE)?.completion_type(CompletionType::List);
        let config = config.behavior(behavior).auto_add_history(true).build();
        let mut editor = Editor::<Editing, FileHistory>::with_config(config.clone())?;
        let mut history = StoredHistory::open(&config, editor.history_mut());
        let version = env!("CARGO_PKG_VERSION");
        log::console::write_stderr(&format!(
            "flott {version}. End a statement with ; and see HELP for more.\n"
        ))?;
        loop {
            self.engine.report();
            editor.set_helper(Some(Editing(self.engine.completer())));
            let input = match editor.readline(PROMPT) {
                Ok(input) => input,
                Err(ReadlineError::Interrupted) => continue,
                Err(ReadlineError::Eof) => return Ok(()),
                Err(ReadlineError::Io(why)) if why.kind() == io::ErrorKind::InvalidData => {
                    log::warn("the input was not UTF-8, and is dropped");
                    continue;
                }
                Err(why) => return Err(format!("cannot read the terminal: {why}").into()),
            };
            history.add(&input);
            for statement in script::statements(&input).unwrap_or(vec![&input]) {
                match self.perform(statement) {
                    Ok(ControlFlow::Break(())) => return Ok(()),
                    Ok(ControlFlow::Continue(())) => {}
                    // What was pasted after it may count on it.
                    Err(error) => {
                        let label = console::style("error:").for_stderr().red().bold();
                        log::console::write_stderr(&format!("{label} {error}\n"))?;
                        break;
                    }
                }
                if self.interrupt.take() {
                    break;
                }
            }
        }
    }

    fn perform(&mut self, statement: &str) -> Result<ControlFlow<()>> {
        match Command::parse(statement) {
            Some(Command::Quit) => return Ok(ControlFlow::Break(())),
            Some(Command::Help) => log::console::write_stderr(HELP)?,
            Some(Command::Clear) => console::Term::stderr().clear_screen()?,
            None => self.engine.execute(statement, self.output(), &self.interrupt)?,
        }
        Ok(ControlFlow::Continue(()))
    }

    fn output(&self) -> Box<dyn Output> {
        let wants_changes =
            self.engine.setting(RESULT_MODE).is_some_and(|mode| !mode.eq_ignore_ascii_case("table"));
        match self.format {
            Format::Table if !wants_changes && has_screen() && io::stdout().is_terminal() => {
                Box::new(LiveTables::new())
            }
            format => Box::new(Printer::new(format)),
        }
    }
}
