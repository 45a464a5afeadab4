//! One node of OpenSearch, without its security plugin.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;

use super::process::{Ports, Server};
use super::{HOST, Variables, install};
use crate::Result;

const VERSION: &str = "2.19.1";
const NOBODY: u32 = 65534;

const LOGGING: &str = "\
appender.console.type = Console
appender.console.name = console
rootLogger.level = info
rootLogger.appenderRef.console.ref = console
";

/// Returns before it [is ready](is_ready).
pub(super) fn start(folder: &Path, ports: &mut Ports, variables: &mut Variables) -> Result<Server> {
    let home = install::from_conda_forge("opensearch", VERSION, &["opensearch"])?.join("libexec/opensearch");
    // A home of its own, which has only the module that it needs, and which another user can read.
    for part in ["lib", "modules/transport-netty4"] {
        fs::create_dir_all(folder.join(part))?;
        for file in fs::read_dir(home.join(part))?.flatten().filter(|file| file.path().is_file()) {
            fs::copy(file.path(), folder.join(part).join(file.file_name()))?;
        }
    }
    let (port, transport_port) = (ports.take()?, ports.take()?);
    let settings = format!(
        "discovery.type: single-node\nnetwork.host: {HOST}\nhttp.port: {port}\ntransport.port: {transport_port}\n\
         node.name: flott\ncluster.routing.allocation.disk.threshold_enabled: false\n"
    );
    ["config", "plugins"].iter().try_for_each(|name| fs::create_dir(folder.join(name)))?;
    fs::write(folder.join("config/opensearch.yml"), settings)?;
    fs::write(folder.join("config/log4j2.properties"), LOGGING)?;

    let mut java = install::java(&format!("{}/lib/*", folder.display()), 384);
    for (property, below) in
        [("opensearch.path.home", ""), ("opensearch.path.conf", "/config"), ("java.io.tmpdir", "")]
    {
        java.arg(format!("-D{property}={}{below}", folder.display()));
    }
    java.args([
        "-Dopensearch.distribution.type=tar",
        "-Djava.security.manager=allow",
        "-Dlog4j2.disable.jmx=true",
    ]);
    java.arg("org.opensearch.bootstrap.OpenSearch");
    // It refuses to run as root.
    if folder.metadata()?.uid() == 0 {
        for name in ["", "config"] {
            std::os::unix::fs::chown(folder.join(name), Some(NOBODY), Some(NOBODY))?;
        }
        java.uid(NOBODY).gid(NOBODY);
    }
    variables.push(("SEARCH_URL", format!("http://{HOST}:{port}")));
    Server::start("OpenSearch", java, folder)
}

pub(super) fn is_ready(server: &Server) -> bool {
    server.has_logged("indices into cluster_state") && server.has_logged("\nstarted")
}
