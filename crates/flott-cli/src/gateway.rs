//! `flott gateway`.

use std::path::PathBuf;

use flott_gateway::{Gateway, GatewayOptions};
use flott_runtime::access::AccessLimits;
use flott_runtime::{keys, log};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::failure::Result;
use crate::session::{SettingArgs, check_rest_security, new_session};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    settings: SettingArgs,
    /// Where to serve; beyond loopback it needs FLOTT_WEB_TOKEN [default: 127.0.0.1:8083]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// Keeps definitions and jobs here, so that they outlast a restart
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    #[command(flatten)]
    access: Option<AccessArgs>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Limits (with any of these, all that is not allowed is refused)")]
struct AccessArgs {
    /// Allows no local file, variable or jar
    #[arg(long)]
    restrict: bool,
    /// Lets tables and checkpoints be below this local path
    #[arg(long, value_name = "PATH")]
    allow_path: Vec<PathBuf>,
    /// Lets statements read this variable as ${NAME}
    #[arg(long, value_name = "NAME")]
    allow_variable: Vec<String>,
    /// Lets functions come from this jar, Python file or folder
    #[arg(long, value_name = "PATH")]
    allow_jar: Vec<PathBuf>,
}

pub(crate) fn run(args: &Args) -> Result {
    let mut base = new_session();
    args.settings.apply(&mut base)?;
    check_rest_security(&base)?;
    let settings = base.settings();
    let endpoint = |key, default| {
        settings.get(&format!("sql-gateway.endpoint.rest.{key}")).unwrap_or(default).to_owned()
    };
    let configured = || format!("{}:{}", endpoint("bind-address", "127.0.0.1"), endpoint("port", "8083"));
    let access = args.access.as_ref().map(|access| AccessLimits {
        paths: access.allow_path.clone(),
        code: access.allow_jar.clone(),
        variables: access.allow_variable.clone(),
        ..AccessLimits::default()
    });
    let options = GatewayOptions {
        address: args.listen.clone().unwrap_or_else(configured),
        state: args.state.clone(),
        access,
    };
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    let gateway = Gateway::start(base, options)?;
    log::inform(format_args!("the gateway and the dashboard are at {}", gateway.url()));
    signals.forever().next();
    log::inform("stopping; press Ctrl-C again to exit at once");
    signal_hook::flag::register_conditional_shutdown(SIGINT, 128 + SIGINT, std::sync::Arc::new(true.into()))?;
    settings.duration(keys::GRACE_PERIOD)?.into_iter().for_each(flott_runtime::exit_after);
    gateway.shut_down();
    Ok(())
}
