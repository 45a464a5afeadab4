//! A Kerberos KDC for the Kafka broker, with a keytab for each principal. No realm or host is looked up in DNS.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::process::{Ports, Server, run_quietly};
use super::{HOST, Variables, install};
use crate::Result;

pub(super) const REALM: &str = "FLOTT.TEST";

pub(super) fn start(folder: &Path, ports: &mut Ports, variables: &mut Variables) -> Result<Server> {
    let prefix = install::from_conda_forge("krb5", "1.22", &["krb5"])?;
    fs::create_dir(folder)?;
    let configuration = folder.join("krb5.conf");
    fs::write(&configuration, configuration_of(folder, ports.take()?))?;
    let program = |name: &str| {
        let mut command = Command::new(prefix.join("sbin").join(name));
        command
            .current_dir(folder)
            .env("KRB5_CONFIG", &configuration)
            .env("KRB5_KDC_PROFILE", &configuration);
        command
    };
    run_quietly(program("kdb5_util").args(["create", "-s", "-P", "master"]))?;
    let ask = |request: &str| run_quietly(program("kadmin.local").args(request.split(' ')));
    let broker = format!("kafka/{HOST}");
    for (principal, life) in [(&*broker, "1d"), ("flott", "1d"), ("guest", "1d"), ("brief", "6s")] {
        ask(&format!("addprinc -randkey +requires_preauth -maxlife {life} {principal}"))?;
    }
    ask(&format!("modprinc -requires_preauth {broker}"))?;
    // Each export makes a new key.
    let keytabs = [
        ("broker", &*broker),
        ("stale", "flott"),
        ("flott", "flott"),
        ("guest", "guest"),
        ("brief", "brief"),
    ];
    for (file, principal) in keytabs {
        ask(&format!("ktadd -k {file}.keytab {principal}"))?;
    }
    variables.extend([
        ("KAFKA_KERBEROS", folder.display().to_string()),
        ("KAFKA_KINIT", prefix.join("bin/kinit").display().to_string()),
    ]);
    let mut kdc = program("krb5kdc");
    kdc.arg("-n");
    Server::start("the KDC", kdc, folder)
}

/// For the KDC and its clients alike.
fn configuration_of(folder: &Path, port: u16) -> String {
    let folder = folder.display();
    format!(
        "[libdefaults]
default_realm = {REALM}
dns_canonicalize_hostname = false
dns_lookup_kdc = false
dns_lookup_realm = false
dns_uri_lookup = false
qualify_shortname = \"\"
rdns = false
udp_preference_limit = 1

[realms]
{REALM} = {{
  kdc = {HOST}:{port}
  kdc_listen = {HOST}:{port}
  kdc_tcp_listen = {HOST}:{port}
  database_name = {folder}/principals
  key_stash_file = {folder}/stash
}}

[logging]
default = STDERR
"
    )
}
