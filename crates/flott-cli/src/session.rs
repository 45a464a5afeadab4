//! What the commands that take SQL have in common.

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use flott_runtime::{JobGroup, keys};
use flott_sql::{Output, Session};

use crate::failure::{Result, in_script};
use crate::progress::Display;

#[derive(clap::Args)]
pub(crate) struct SettingArgs {
    /// The number of workers over all processes [default: the number of cores]
    #[arg(short, long, value_name = "N")]
    parallelism: Option<NonZeroUsize>,
    /// Gives a setting a value; SET in the script wins over it
    #[arg(short = 'D', value_name = "KEY=VALUE", value_parser = flott::bridge::SettingParser)]
    settings: Vec<(String, String)>,
    /// Reads settings from Flink's config.yaml; -D wins over them
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl SettingArgs {
    pub(crate) fn pairs(&self) -> Result<Vec<(String, String)>> {
        let configured = self.config.as_deref().map(crate::config::read).transpose()?.unwrap_or_default();
        let parallelism = self.parallelism.map(|workers| (keys::PARALLELISM.to_owned(), workers.to_string()));
        Ok(configured.into_iter().chain(self.settings.clone()).chain(parallelism).collect())
    }

    pub(crate) fn apply(&self, session: &mut Session) -> Result {
        Ok(self.pairs()?.iter().try_for_each(|(key, value)| session.set(key, value))?)
    }
}

#[derive(clap::Args)]
pub(crate) struct StartArgs {
    /// Starts from this checkpoint or savepoint, unless the job has gone beyond it
    #[arg(short = 's', long = "from", value_name = "CHECKPOINT")]
    checkpoint: Option<String>,
    /// Goes back to -s even so, which repeats the output since then
    #[arg(long)]
    rewind: bool,
    /// Starts over, whatever checkpoints there are
    #[arg(long, conflicts_with_all = ["checkpoint", "rewind"])]
    fresh: bool,
}

impl StartArgs {
    pub(crate) fn has_checkpoint(&self) -> bool {
        self.checkpoint.is_some()
    }

    pub(crate) fn apply(&self, session: &mut Session) -> Result {
        let flags = [(keys::REWIND, self.rewind), (keys::FRESH, self.fresh)];
        let flags = flags.into_iter().filter(|(_, is_given)| *is_given).map(|(key, _)| (key, "true"));
        let checkpoint = self.checkpoint.as_deref().map(|path| (keys::RESTORE_PATH, path));
        Ok(flags.chain(checkpoint).try_for_each(|(key, value)| session.set(key, value))?)
    }
}

#[derive(clap::Args)]
pub(crate) struct WebArgs {
    /// Serves the dashboard, Flink's REST routes and metrics; beyond loopback it needs FLOTT_WEB_TOKEN
    #[arg(long = "web", value_name = "HOST:PORT")]
    address: Option<String>,
}

impl WebArgs {
    /// It serves until the result is dropped.
    pub(crate) fn serve(&self, session: &Session) -> Result<Option<flott::bridge::Dashboard>> {
        self.address.iter().try_for_each(|_| check_rest_security(session))?;
        Ok(self.address.as_deref().map(flott::bridge::serve_dashboard).transpose()?)
    }
}

/// Passing over these would send in the clear what the user takes to be encrypted.
pub(crate) fn check_rest_security(session: &Session) -> Result {
    let settings = session.settings();
    let wants_tls = settings.flag("security.ssl.rest.enabled")?.or(settings.flag("security.ssl.enabled")?);
    if wants_tls == Some(true) && std::env::var_os("FLOTT_WEB_CERTIFICATE").is_none() {
        return Err(
            "the settings ask for HTTPS; name its PEM files in FLOTT_WEB_CERTIFICATE and FLOTT_WEB_KEY"
                .into(),
        );
    }
    Ok(())
}

/// A group of jobs that Ctrl-C and SIGTERM stop.
pub(crate) fn stopped_by_signals() -> Result<JobGroup> {
    let jobs = JobGroup::default();
    jobs.catch_signals()?;
    Ok(jobs)
}

/// Runs a script to its end, with its progress on a terminal. `origin` is its path, if it has one.
pub(crate) fn execute(
    session: &mut Session,
    script: &str,
    origin: Option<&Path>,
    output: &mut dyn Output,
    jobs: JobGroup,
) -> Result {
    let _progress = Display::start(jobs.clone());
    let outcome = session
        .submit_in(script, jobs)
        .and_then(|mut handle| handle.write_to(output).and_then(|()| handle.wait()));
    outcome.map_err(|error| in_script(&error, script, origin.and_then(Path::to_str)))
}

pub(crate) fn read_script(path: &Path) -> Result<String> {
    Ok(fs::read_to_string(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?)
}

/// A session that has all of the command's connectors and functions.
pub(crate) fn new_session() -> Session {
    #[cfg_attr(
        not(any(
            feature = "cdc",
            feature = "hive",
            feature = "iceberg",
            feature = "jdbc",
            feature = "kafka",
            feature = "search",
            feature = "tiles"
        )),
        expect(unused_mut)
    )]
    let mut session = Session::new();
    #[cfg(feature = "iceberg")]
    {
        use flott_iceberg::{Iceberg, IcebergScan};
        session.register_connector(Iceberg::NAME, Iceberg::default());
        session.register_connector(IcebergScan::NAME, IcebergScan::default());
    }
    #[cfg(feature = "cdc")]
    {
        use flott_cdc::{MySqlCdc, PostgresCdc};
        session.register_connector(MySqlCdc::NAME, MySqlCdc::default());
        session.register_connector(PostgresCdc::NAME, PostgresCdc::default());
    }
    #[cfg(feature = "hive")]
    session.register_connector(flott_hive::Hive::NAME, flott_hive::Hive::default());
    #[cfg(feature = "jdbc")]
    session.register_connector(flott_jdbc::Jdbc::NAME, flott_jdbc::Jdbc::default());
    #[cfg(feature = "kafka")]
    {
        use flott_kafka::{Kafka, UpsertKafka};
        session.register_connector(Kafka::NAME, Kafka::default());
        session.register_connector(UpsertKafka::NAME, UpsertKafka::default());
    }
    #[cfg(feature = "search")]
    for connector in flott_search::Search::ALL {
        session.register_connector(connector.name(), connector);
    }
    #[cfg(feature = "tiles")]
    crate::tiles::functions::register(&mut session);
    session
}

/// A script's text, and a session whose jobs are named after its file.
pub(crate) fn open_script(path: &Path, settings: &SettingArgs) -> Result<(String, Session)> {
    let script = read_script(path)?;
    let mut session = new_session();
    session.set(keys::NAME, &path.file_stem().unwrap_or_default().to_string_lossy())?;
    settings.apply(&mut session)?;
    Ok((script, session))
}
