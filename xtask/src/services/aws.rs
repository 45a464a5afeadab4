//! Moto, which plays AWS Glue. It checks no signature.

use std::path::Path;
use std::process::Command;

use super::process::{Ports, Server};
use super::{HOST, Variables, install, s3};
use crate::Result;

const VERSION: &str = "5.2.7";

/// Returns before it [is ready](is_ready).
pub(super) fn start(folder: &Path, ports: &mut Ports, variables: &mut Variables) -> Result<Server> {
    let prefix =
        install::from_pypi_with("python3".as_ref(), "moto", VERSION, &["flask", "flask-cors", "pyparsing"])?;
    let port = ports.take()?;
    let endpoint = format!("http://{HOST}:{port}");
    let mut moto = Command::new(prefix.join("bin/moto_server"));
    s3::forget_own_account(&mut moto);
    moto.envs(s3::account(&endpoint)).args(["--host", HOST, "--port", &port.to_string()]);
    variables.push(("GLUE_ENDPOINT", endpoint));
    Server::start("Moto", moto, folder)
}

pub(super) fn is_ready(server: &Server) -> bool {
    server.has_logged("Running on")
}
