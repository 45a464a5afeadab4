//! The examples under each command's `--help`, and `flott completions`.

use std::io::{self, Write};

use clap::CommandFactory;

use crate::failure::Result;

pub(crate) const FLOTT: &str = "\
Examples:
  flott sql                               Open the SQL shell
  flott run --web 127.0.0.1:8081 job.sql  Run a script, with its dashboard
  flott run --help                        See a command's options and examples";

pub(crate) const RUN: &str = "\
Examples:
  flott run -p 4 job.sql
  flott run --web 127.0.0.1:8081 job.sql
  flott run -D execution.checkpointing.interval=10s -D execution.checkpointing.dir=state job.sql
  flott run -s state/savepoints/savepoint-3f2a job.sql
  flott run --hosts a:7000,b:7000 --process 0 job.sql";

pub(crate) const SQL: &str = "\
Examples:
  flott sql
  flott sql -i tables.sql
  flott sql --endpoint 127.0.0.1:8083
  flott sql -i tables.sql -f report.sql --format csv > report.csv
  flott sql -e \"SELECT city, COUNT(*) FROM 'trips.parquet' GROUP BY city\"";

#[cfg(feature = "gateway")]
pub(crate) const GATEWAY: &str = "\
Examples:
  flott gateway
  flott gateway --state /var/flott --config config.yaml
  flott gateway --listen 0.0.0.0:8083 --allow-path /data --allow-variable SHOP_PASSWORD";

pub(crate) const EXPLAIN: &str = "\
Examples:
  flott explain job.sql
  flott explain -D execution.runtime-mode=batch job.sql
  flott explain jobs/ more.sql";

pub(crate) const SPLITS: &str = "\
Examples:
  flott splits -p 4 logs/
  flott splits -p 2 --records --json words.txt";

#[cfg(feature = "tiles")]
pub(crate) const TILES: &str = "\
Examples:
  flott tiles locate --tile 17/107910/49665
  flott tiles serve caches/streets
  flott tiles reproject --to gcj02 caches/streets caches/streets-for-amap";

pub(crate) const STATE: &str = "\
Examples:
  flott state state/savepoints/savepoint-3f2a
  flott state --json state/savepoints/savepoint-3f2a";

pub(crate) const COMPLETIONS: &str = "\
Examples:
  flott completions bash > ~/.local/share/bash-completion/completions/flott
  flott completions zsh > ~/.zfunc/_flott
  flott completions fish > ~/.config/fish/completions/flott.fish";

#[derive(clap::Args)]
pub(crate) struct CompletionArgs {
    /// The shell to complete in
    shell: clap_complete::Shell,
}

pub(crate) fn completions(args: &CompletionArgs) -> Result {
    // The generator panics if it cannot write, as on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut crate::Cli::command(), "flott", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
