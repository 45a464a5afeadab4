//! Hadoop's mini cluster: two name nodes and three data nodes in one JVM.

use std::path::Path;

use super::process::{Ports, Server};
use super::{Variables, install};
use crate::Result;

const POM: &str = include_str!("../../java/hdfs/pom.xml");
const SOURCE: &str = include_str!("../../java/hdfs/MiniCluster.java");

/// Returns before the cluster is ready, so that the other services start meanwhile.
pub(super) fn start(folder: &Path, ports: &mut Ports, variables: &mut Variables) -> Result<Server> {
    let mut java = install::java(&install::class_path("hdfs", POM, Some(("MiniCluster.java", SOURCE)))?, 768);
    java.arg(format!("-Djava.io.tmpdir={}", folder.display()));
    java.args(["MiniCluster", &ports.take()?.to_string(), &ports.take()?.to_string()]);
    variables.push(("HADOOP_CONF_DIR", folder.display().to_string()));
    variables.push(("HDFS_SAMPLE_BLOCKS", folder.join("blocks").display().to_string()));
    Server::start("HDFS", java, folder)
}

pub(super) fn wait_until_ready(server: &mut Server) -> Result<()> {
    server.wait_until(|server| server.has_logged("HDFS is ready"))
}
