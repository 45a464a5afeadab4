//! One Kafka broker that is its own KRaft controller, and takes every kind of login.
//!
//! The users `flott` and `brief` may do anything, and `guest` nothing. The tokens and tickets of `brief` last 6 s.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::process::{Ports, Server, run_quietly};
use super::{HOST, Variables, certificates, install, kdc};
use crate::Result;

const POM: &str = include_str!("../../java/kafka/pom.xml");
const LAUNCHER: (&str, &str) = ("Logins.java", include_str!("../../java/kafka/Logins.java"));
const USER: &str = "flott";
const PASSWORD: &str = "flott-kafka-secret";
const CLUSTER_ID: &str = "ZmxvdHQtdGVzdC1rYWZrYQ";

pub(super) struct Broker {
    server: Server,
    kdc: Server,
    restart_request: PathBuf,
}

impl Broker {
    /// Returns before the broker is ready, so that the other services start meanwhile.
    pub(super) fn start(folder: &Path, ports: &mut Ports, variables: &mut Variables) -> Result<Self> {
        let class_path = install::class_path("kafka", POM, Some(LAUNCHER))?;
        let kdc = kdc::start(&folder.join("kerberos"), ports, variables)?;
        make_certificates(folder)?;
        let mut address = || ports.take().map(|port| format!("{HOST}:{port}"));
        let [plain, tls, sasl, controller] = [address()?, address()?, address()?, address()?];
        let [issuer, sts] = [address()?, address()?];
        let keys = format!("file:{}/jwks.json", folder.display());
        fs::write(
            folder.join("server.properties"),
            properties(&plain, &tls, &sasl, &controller) + &logins(&keys),
        )?;

        let mut format = install::java(&class_path, 128);
        format.current_dir(folder).args(["kafka.tools.StorageTool", "format", "--cluster-id", CLUSTER_ID]);
        for mechanism in ["SCRAM-SHA-256", "SCRAM-SHA-512"] {
            format.args(["--add-scram", &format!("{mechanism}=[name={USER},password={PASSWORD}]")]);
        }
        run_quietly(format.args(["--config", "server.properties"]))?;

        let mut java = install::java(&class_path, 512);
        java.arg(format!("-Djava.io.tmpdir={}", folder.display()));
        java.arg("-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info");
        java.arg(format!("-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={keys}"));
        java.arg("-Djava.security.krb5.conf=kerberos/krb5.conf");
        java.args(["Logins", &issuer, &sts, PASSWORD, "server.properties"]);
        let restart_request = folder.join("restart");
        variables.extend([
            ("KAFKA_BOOTSTRAP", plain),
            ("KAFKA_TLS_BOOTSTRAP", tls),
            ("KAFKA_SASL_BOOTSTRAP", sasl),
            ("KAFKA_TOKEN_URL", format!("https://{issuer}/token")),
            ("KAFKA_STS_URL", format!("http://{sts}")),
            ("KAFKA_USER", USER.to_owned()),
            ("KAFKA_PASSWORD", PASSWORD.to_owned()),
            ("KAFKA_CERTIFICATES", folder.display().to_string()),
            ("KAFKA_RESTART", restart_request.display().to_string()),
            ("KAFKA_CLASS_PATH", class_path),
        ]);
        Ok(Self { server: Server::start("Kafka", java, folder)?, kdc, restart_request })
    }

    pub(super) fn wait_until_ready(&mut self) -> Result<()> {
        self.server.wait_until(|server| server.has_logged("Kafka Server started"))
    }

    pub(super) fn supervise(&mut self) -> Result<()> {
        if self.restart_request.exists() {
            self.server.kill_and_restart()?;
            self.wait_until_ready()?;
            fs::remove_file(&self.restart_request)?;
        }
        self.kdc.check_alive()?;
        self.server.check_alive()
    }
}

/// An authority, with a client's certificate under it, and the broker's under the intermediate one `middle`.
fn make_certificates(folder: &Path) -> Result<()> {
    certificates::make(folder, &["client"])?;
    let request = "req -x509 -days 30 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc";
    let for_broker = format!("-addext subjectAltName=IP:{HOST} -addext basicConstraints=CA:FALSE");
    for line in [
        format!("{request} -subj /CN=middle -keyout middle.key -out middle.pem -CA ca.pem -CAkey ca.key"),
        format!(
            "{request} -subj /CN=broker -keyout broker.key -out broker.pem -CA middle.pem -CAkey middle.key {for_broker}"
        ),
        format!(
            "pkcs12 -export -in broker.pem -inkey broker.key -certfile middle.pem -out broker.p12 -passout pass:{PASSWORD}"
        ),
        format!("pkcs12 -export -in client.pem -inkey client.key -out client.p12 -passout pass:{PASSWORD}"),
    ] {
        certificates::openssl(folder, &line)?;
    }
    let source = format!("-srckeystore client.p12 -srcstorepass {PASSWORD} -srcalias 1");
    for line in [
        "-importcert -file ca.pem -keystore ca.jks -storetype JKS".to_owned(),
        "-importcert -file middle.pem -keystore middle.p12".to_owned(),
        format!("-importkeystore {source} -keystore client.jks -storetype JKS -destkeypass key-{PASSWORD}"),
    ] {
        let mut keytool = Command::new("keytool");
        keytool.current_dir(folder).args(line.split(' '));
        run_quietly(keytool.args(["-J-XX:TieredStopAtLevel=1", "-noprompt", "-storepass", PASSWORD]))?;
    }
    Ok(())
}

/// A connection ends with its token, or 3 s after a login by Kerberos, unless its client logs in again.
fn logins(keys: &str) -> String {
    let (module, listener, realm) =
        ("org.apache.kafka.common.security", "listener.name.sasl_ssl", kdc::REALM);
    format!(
        "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER,GSSAPI
{listener}.plain.sasl.jaas.config={module}.plain.PlainLoginModule required user_{USER}=\"{PASSWORD}\";
{listener}.scram-sha-256.sasl.jaas.config={module}.scram.ScramLoginModule required;
{listener}.scram-sha-512.sasl.jaas.config={module}.scram.ScramLoginModule required;
{listener}.oauthbearer.sasl.jaas.config={module}.oauthbearer.OAuthBearerLoginModule required;
{listener}.oauthbearer.sasl.server.callback.handler.class=Logins$Validator
{listener}.oauthbearer.connections.max.reauth.ms=3600000
sasl.oauthbearer.jwks.endpoint.url={keys}
sasl.oauthbearer.expected.audience=kafka
sasl.oauthbearer.expected.issuer=flott
{listener}.gssapi.sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required isInitiator=false \
  useKeyTab=true storeKey=true keyTab=\"kerberos/broker.keytab\" principal=\"kafka/{HOST}@{realm}\";
{listener}.gssapi.connections.max.reauth.ms=3000
sasl.kerberos.service.name=kafka
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS;User:CN=client;User:{USER};User:brief
"
    )
}

fn properties(plain: &str, tls: &str, sasl: &str, controller: &str) -> String {
    let listeners = format!("PLAINTEXT://{plain},SSL://{tls},SASL_SSL://{sasl}");
    format!(
        "process.roles=broker,controller
node.id=1
log.dirs=data
controller.quorum.voters=1@{controller}
controller.listener.names=CONTROLLER
listeners={listeners},CONTROLLER://{controller}
advertised.listeners={listeners}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
inter.broker.listener.name=PLAINTEXT
ssl.keystore.type=PKCS12
ssl.keystore.location=broker.p12
ssl.keystore.password={PASSWORD}
ssl.truststore.type=PEM
ssl.truststore.location=ca.pem
listener.name.ssl.ssl.client.auth=required
auto.create.topics.enable=true
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
group.initial.rebalance.delay.ms=0
num.network.threads=1
num.io.threads=2
background.threads=2
log.cleaner.dedupe.buffer.size=4194304
log.retention.ms=-1
"
    )
}
