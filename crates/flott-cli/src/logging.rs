//! `--log-format` and `--log-level`.

use std::fmt::Display;
use std::io::Write;

use flott_runtime::log::{self, LogFormat, LogOptions};
use tracing::level_filters::LevelFilter;

#[derive(clap::Args)]
#[command(next_help_heading = "Log")]
pub(crate) struct LogArgs {
    /// How to write messages to standard error [default: plain on a terminal, else text]
    #[arg(long, value_enum, value_name = "FORMAT", global = true)]
    log_format: Option<FormatName>,
    /// The least important messages to write [default: info]
    #[arg(long, value_enum, value_name = "LEVEL", global = true, ignore_case = true)]
    log_level: Option<LevelName>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum FormatName {
    Plain,
    Text,
    Json,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LevelName {
    Error,
    #[value(alias = "warning")]
    Warn,
    Info,
    Debug,
}

impl LogArgs {
    /// Says why a command fails.
    pub(crate) fn report(&self, failure: &dyn Display) {
        if self.is_json() { log::error(failure) } else { write_plain("error", failure) }
    }

    /// Adds to what has been reported.
    pub(crate) fn note(&self, text: &dyn Display) {
        if self.is_json() { log::inform(text) } else { write_plain("note", text) }
    }

    fn is_json(&self) -> bool {
        self.log_format == Some(FormatName::Json)
    }

    /// Makes these the options of the whole process.
    pub(crate) fn install(&self, is_interactive: bool) {
        let format = self.log_format.map(|name| match name {
            FormatName::Plain => LogFormat::Plain,
            FormatName::Text => LogFormat::Text,
            FormatName::Json => LogFormat::Json,
        });
        let level = self.log_level.map(|name| match name {
            LevelName::Error => LevelFilter::ERROR,
            LevelName::Warn => LevelFilter::WARN,
            LevelName::Info => LevelFilter::INFO,
            LevelName::Debug => LevelFilter::DEBUG,
        });
        tracing::dispatcher::set_global_default(LogOptions { format, level, is_interactive }.subscriber())
            .expect("nothing else sets a subscriber");
    }
}

fn write_plain(label: &str, text: &dyn Display) {
    // There is nowhere left to report a closed standard error.
    let _ = writeln!(std::io::stderr(), "{label}: {text}");
}
