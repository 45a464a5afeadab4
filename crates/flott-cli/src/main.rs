//! The `flott` command.

mod config;
mod explain;
mod failure;
#[cfg(feature = "gateway")]
mod gateway;
mod help;
mod logging;
mod output;
mod progress;
#[cfg(feature = "gateway")]
mod remote;
mod run;
mod session;
mod shell;
mod splits;
mod sql;
mod state;
#[cfg(feature = "kubernetes")]
mod stateful_set;
#[cfg(feature = "tiles")]
mod tiles;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use flott_runtime::log::LogScope;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs Apache Flink's SQL scripts without a JVM.
#[derive(Parser)]
#[command(name = "flott", version, after_help = help::FLOTT)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    log: logging::LogArgs,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "there is one, for the whole process")]
enum Command {
    /// Runs a SQL script, in streaming mode unless it says otherwise
    #[command(after_help = help::RUN)]
    Run(run::Args),
    /// Opens the SQL shell, or runs statements and prints their results
    #[command(after_help = help::SQL)]
    Sql(sql::Args),
    /// Serves Flink's SQL Gateway API, with the dashboard
    #[cfg(feature = "gateway")]
    #[command(after_help = help::GATEWAY)]
    Gateway(gateway::Args),
    /// Shows how a script would run and what state it would keep, or all that would be refused
    #[command(after_help = help::EXPLAIN)]
    Explain(explain::Args),
    /// Shows how text files are cut into splits
    #[command(after_help = help::SPLITS)]
    Splits(splits::Args),
    /// Locates, serves and reprojects map tiles
    #[cfg(feature = "tiles")]
    #[command(subcommand, after_help = help::TILES)]
    Tiles(tiles::Command),
    /// Checks a checkpoint, and lists its operators, keys, bytes and source positions
    #[command(after_help = help::STATE)]
    State(state::Args),
    /// Prints a script that makes a shell complete flott's commands
    #[command(after_help = help::COMPLETIONS)]
    Completions(help::CompletionArgs),
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    cli.log.install(matches!(cli.command, Command::Sql(_)));
    if progress::has_screen() {
        LogScope::current().sharing_terminal(|write| progress::SCREEN.suspend(write)).adopt_thread();
    }
    let outcome = match cli.command {
        Command::Run(args) => run::run(&args),
        Command::Sql(args) => sql::run(&args),
        #[cfg(feature = "gateway")]
        Command::Gateway(args) => gateway::run(&args),
        Command::Explain(args) => explain::run(&args, &cli.log),
        Command::Splits(args) => splits::run(&args),
        #[cfg(feature = "tiles")]
        Command::Tiles(command) => tiles::run(&command),
        Command::State(args) => state::run(&args),
        Command::Completions(args) => help::completions(&args),
    };
    match outcome {
        Err(failure) if !failure::is_closed_pipe(&*failure) => {
            cli.log.report(&failure);
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
