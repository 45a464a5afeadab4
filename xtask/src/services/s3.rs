//! SeaweedFS as an S3 server.

use std::path::Path;
use std::process::Command;

use super::process::{Ports, Server, is_listening, succeeds};
use super::{HOST, Variables, install};
use crate::Result;

const VERSION: &str = "4.18";
pub(super) const BUCKET: &str = "flott";
const ACCESS_KEY: &str = "flott-test";
const SECRET_KEY: &str = "flott-test-secret";

/// The server, once it has the bucket, and its endpoint.
pub(super) fn start(folder: &Path, ports: &mut Ports, variables: &mut Variables) -> Result<(Server, String)> {
    let prefix = install::from_conda_forge("seaweedfs", VERSION, &["seaweedfs"])?;
    let credentials = format!(r#"[{{"accessKey": "{ACCESS_KEY}", "secretKey": "{SECRET_KEY}"}}]"#);
    let identity = format!(r#"{{"name": "test", "credentials": {credentials}, "actions": ["Admin"]}}"#);
    std::fs::write(folder.join("s3.json"), format!(r#"{{"identities": [{identity}]}}"#))?;

    let (filer, s3) = (ports.take()?, ports.take()?);
    let mut weed = Command::new(prefix.join("bin/weed"));
    weed.arg("server").arg(format!("-dir={}", folder.display()));
    weed.args([format!("-ip={HOST}"), format!("-ip.bind={HOST}")]);
    weed.args([format!("-filer.port={filer}"), format!("-s3.port={s3}")]);
    for flag in [
        "master.port",
        "volume.port",
        "master.port.grpc",
        "volume.port.grpc",
        "filer.port.grpc",
        "s3.port.grpc",
    ] {
        weed.arg(format!("-{flag}={}", ports.take()?));
    }
    weed.args(["-master.telemetry=false", "-master.volumeSizeLimitMB=512", "-volume.max=64"]);
    weed.args(["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"]);
    weed.args(
        ["filer", "s3"].map(|server| format!("-{server}.localSocket={}/{server}.sock", folder.display())),
    );
    forget_own_account(&mut weed);

    let mut server = Server::start("SeaweedFS", weed, folder)?;
    // To SeaweedFS, a bucket is a folder under `/buckets`.
    server
        .wait_until(|_| is_listening(s3) && succeeds(filer, &format!("POST /buckets/{BUCKET}/ HTTP/1.0")))?;
    let endpoint = format!("http://{HOST}:{s3}");
    variables.extend(account(&endpoint));
    Ok((server, endpoint))
}

/// What points an S3 client at the server, and keeps it from looking for keys elsewhere.
pub(super) fn account(endpoint: &str) -> Variables {
    let variables = [
        ("S3_ENDPOINT", endpoint),
        ("AWS_ENDPOINT_URL", endpoint),
        ("AWS_ACCESS_KEY_ID", ACCESS_KEY),
        ("AWS_SECRET_ACCESS_KEY", SECRET_KEY),
        ("AWS_REGION", "us-east-1"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
    ];
    variables.map(|(name, value)| (name, value.to_owned())).into()
}

/// Keeps the developer's own AWS account from the command.
pub(super) fn forget_own_account(command: &mut Command) {
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("AWS_")) {
        command.env_remove(name);
    }
}
