//! Azurite, Microsoft's emulator of Blob Storage.

use std::path::Path;
use std::process::Command;

use super::process::{Ports, Server, succeeds};
use super::{HOST, Variables, install};
use crate::Result;

/// The last that runs on Node.js 20.
const VERSION: &str = "3.35.0";
const KEY: &str = "ZmxvdHQtYXp1cmUtc2VjcmV0";

/// Makes the container. Azurite asks for no date, so the signature by [`KEY`] is always the same.
const REQUEST: &str = "PUT /flott/data?restype=container HTTP/1.0\r\nx-ms-version: 2021-12-02\r\n\
    Authorization: SharedKey flott:+O1g4A3okm1ThMQ5cH5PRemxNMOPh7qZDvSTbY5/jpk=";

pub(super) fn start(folder: &Path, ports: &mut Ports, variables: &mut Variables) -> Result<Server> {
    let (prefix, port) = (install::from_npm("azurite", VERSION)?, ports.take()?);
    let mut azurite = Command::new(prefix.join("node_modules/.bin/azurite-blob"));
    azurite.env("AZURITE_ACCOUNTS", format!("flott:{KEY}"));
    azurite.args(["--blobHost", HOST, "--blobPort", &port.to_string()]);
    azurite.args(["--disableTelemetry", "--inMemoryPersistence", "--silent", "--skipApiVersionCheck"]);
    let mut server = Server::start("Azurite", azurite, folder)?;
    server.wait_until(|_| succeeds(port, REQUEST))?;
    variables.push(("AZURITE_ENDPOINT", format!("http://{HOST}:{port}/flott")));
    variables.push(("AZURITE_KEY", KEY.to_owned()));
    Ok(server)
}
