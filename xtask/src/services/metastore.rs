//! A Hive metastore, with the tables that its locks need.

use std::path::Path;

use super::process::{Ports, Server, is_listening};
use super::{HOST, Variables, install};
use crate::Result;

const POM: &str = include_str!("../../java/metastore/pom.xml");
const SOURCE: &str = include_str!("../../java/metastore/Metastore.java");

pub(super) struct Metastore {
    server: Server,
    port: u16,
}

impl Metastore {
    /// Returns before it is ready, so that the other services start meanwhile.
    pub(super) fn start(folder: &Path, ports: &mut Ports, variables: &mut Variables) -> Result<Self> {
        let class_path = install::class_path("metastore", POM, Some(("Metastore.java", SOURCE)))?;
        let port = ports.take()?;
        let mut java = install::java(&class_path, 384);
        java.arg(format!("-Djava.io.tmpdir={}", folder.display()));
        java.args(["Metastore", &port.to_string(), &format!("file:{}/warehouse", folder.display())]);
        variables.push(("METASTORE_URI", format!("thrift://{HOST}:{port}")));
        variables.push(("METASTORE_CLASS_PATH", class_path));
        Ok(Self { server: Server::start("the Hive metastore", java, folder)?, port })
    }

    pub(super) fn when_ready(mut self) -> Result<Server> {
        self.server.wait_until(|_| is_listening(self.port))?;
        Ok(self.server)
    }
}
