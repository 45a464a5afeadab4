//! `flott run`.

use std::path::PathBuf;

use flott_runtime::keys;
use flott_sql::Session;

use crate::failure::Result;
use crate::output::{Format, Printer};
use crate::session::{SettingArgs, StartArgs, WebArgs, execute, open_script, stopped_by_signals};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    settings: SettingArgs,
    #[command(flatten)]
    web: WebArgs,
    #[command(flatten)]
    start: StartArgs,
    /// Runs one job over several processes, at these addresses
    #[arg(long, value_name = "HOST:PORT,…", requires = "process")]
    hosts: Option<String>,
    /// This process's place in --hosts, from 0
    #[arg(long, value_name = "I", requires = "hosts")]
    process: Option<usize>,
    /// Runs one job over the pods of a Kubernetes StatefulSet, at this address with {} for a pod's number
    #[cfg(feature = "kubernetes")]
    #[arg(long, value_name = "HOST:PORT", conflicts_with_all = ["hosts", "fresh", "rewind"])]
    stateful_set: Option<String>,
    /// The script
    #[arg(value_name = "JOB.sql")]
    script: PathBuf,
}

pub(crate) fn run(args: &Args) -> Result {
    let (script, mut session) = open_script(&args.script, &args.settings)?;
    args.start.apply(&mut session)?;
    let _web = args.web.serve(&session)?;
    let execute = |mut session: Session, cluster: Option<(&str, usize)>, jobs| {
        if let Some((hosts, process)) = cluster {
            session
                .set(keys::HOSTS, hosts)
                .and_then(|()| session.set(keys::PROCESS, &process.to_string()))?;
        }
        execute(&mut session, &script, Some(&args.script), &mut Printer::new(Format::Table), jobs)
    };
    #[cfg(feature = "kubernetes")]
    if let Some(pattern) = &args.stateful_set {
        if !session.job_options()?.is_resumable() {
            return Err(format!(
                "--stateful-set needs {} in -D or --config, since pods come and go",
                keys::CHECKPOINT_DIR
            )
            .into());
        }
        session.set(keys::ROLLING_UPDATE, "true")?;
        return crate::stateful_set::run(pattern, |hosts, process, jobs| {
            execute(session.clone(), Some((hosts, process)), jobs)
        });
    }
    execute(session, args.hosts.as_deref().zip(args.process), stopped_by_signals()?)
}
