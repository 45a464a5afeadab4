//! OAuth, MSK's IAM and Kerberos. The users and their rights are those of xtask/src/services/kafka.rs.

use std::fs;
use std::process::Command;
use std::time::Duration;

use super::broker::variable;
use super::security::{MODULES, assert_hidden, certificate, files_under, round_trip};
use super::*;
use crate::support::free_address;

const WRONG: &str = "not-the-secret";
/// How every JSON Web Token starts, and every token for MSK.
const TOKEN_STARTS: [&str; 2] = ["eyJ", "aHR0cHM6"];
const NO_RIGHT: &str = "uthorization failed";

type Login = Vec<(&'static str, String)>;

fn sasl(mechanism: &str, jaas: String) -> Login {
    vec![
        ("security.protocol", "SASL_SSL".to_owned()),
        ("ssl.truststore.location", certificate("ca.jks")),
        ("sasl.mechanism", mechanism.to_owned()),
        ("sasl.jaas.config", jaas),
    ]
}

fn with(mut login: Login, key: &'static str, value: &str) -> Login {
    login.retain(|(other, _)| *other != key);
    login.extend((!value.is_empty()).then(|| (key, value.to_owned())));
    login
}

fn bearer(handler: &str, options: &str) -> Login {
    let login =
        sasl("OAUTHBEARER", format!("{MODULES}.oauthbearer.OAuthBearerLoginModule required {options};"));
    with(login, "sasl.login.callback.handler.class", handler)
}

fn oauth(options: &str) -> Login {
    let trust = format!(
        r#"ssl.truststore.location="{}" ssl.truststore.password="{}""#,
        certificate("middle.p12"),
        variable("KAFKA_PASSWORD")
    );
    let login = bearer(
        &format!("{MODULES}.oauthbearer.OAuthBearerLoginCallbackHandler"),
        &format!("{trust} {options}"),
    );
    with(login, "sasl.oauthbearer.token.endpoint.url", &variable("KAFKA_TOKEN_URL"))
}

fn client(id: &str, secret: &str) -> String {
    format!(r#"clientId="{id}" clientSecret="{secret}" scope="kafka a&b" extension_logicalCluster="lkc-1""#)
}

fn iam(options: &str) -> Login {
    let login =
        sasl("AWS_MSK_IAM", format!("software.amazon.msk.auth.iam.IAMLoginModule required {options};"));
    with(login, "sasl.client.callback.handler.class", "software.amazon.msk.auth.iam.IAMClientCallbackHandler")
}

fn kerberos_file(name: &str) -> String {
    format!("{}/{name}", variable("KAFKA_KERBEROS"))
}

fn kerberos(options: &str) -> Login {
    sasl(
        "GSSAPI",
        format!("com.sun.security.auth.module.Krb5LoginModule required serviceName=kafka {options};"),
    )
}

fn keytab(user: &str, path: &str) -> Login {
    kerberos(&format!(r#"useKeyTab=true storeKey=true keyTab="{path}" principal="{user}@FLOTT.TEST""#))
}

/// Runs in a folder of its own, as AWS's user `guest`, with no address but those on loopback.
fn start_in(folder: &Folder, script: &str) -> Running {
    let password = variable("KAFKA_PASSWORD");
    let profile =
        |name, secret: &str| format!("[{name}]\naws_access_key_id=flott\naws_secret_access_key={secret}\n");
    folder.write("credentials", profile("right", &password) + &profile("wrong", WRONG));
    folder.write(
        "job.sql",
        format!("SET 'security.kerberos.krb5-conf.path' = '{}';\n{script}", kerberos_file("krb5.conf")),
    );
    let mut command = folder.command(&["run", "-D", "execution.checkpointing.dir=state", "job.sql"]);
    command.env_remove("AWS_SESSION_TOKEN").env_remove("AWS_PROFILE").envs([
        ("AWS_ACCESS_KEY_ID", "guest"),
        ("AWS_SECRET_ACCESS_KEY", &password),
        ("AWS_REGION", "eu-west-1"),
        ("AWS_CONFIG_FILE", "config"),
        ("AWS_SHARED_CREDENTIALS_FILE", "credentials"),
        ("AWS_ENDPOINT_URL", &variable("KAFKA_STS_URL")),
        ("AWS_ENDPOINT_URL_STS", &variable("KAFKA_STS_URL")),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("KRB5CCNAME", "FILE:default-cache"),
        // No `kinit`, and no shell.
        ("PATH", ""),
    ]);
    Running::of(&mut command)
}

fn script(topic: &Topic, login: &Login) -> String {
    let properties: Vec<_> = login.iter().map(|(key, value)| (*key, value.as_str())).collect();
    round_trip(topic, "KAFKA_SASL_BOOTSTRAP", &properties)
}

#[track_caller]
fn check_secrets_hidden(folder: &Folder, outcome: &Outcome) {
    let stored = if folder.path("state").exists() { files_under(&folder.path("state")) } else { Vec::new() };
    for secret in [&variable("KAFKA_PASSWORD"), WRONG].into_iter().chain(TOKEN_STARTS) {
        assert_hidden(secret, outcome);
        // Checkpoints hold random text, in which three letters may come up.
        assert!(
            secret.len() < 4 || stored.iter().all(|file| !String::from_utf8_lossy(file).contains(secret))
        );
    }
}

/// Writes in a transaction and reads, after these statements.
#[track_caller]
fn check_login_in(folder: &Folder, before: &str, login: &Login) {
    let topic = Topic::new(1);
    let shown = "SHOW CREATE TABLE t; EXPLAIN INSERT INTO t SELECT * FROM t;";
    let outcome = succeeded(start_in(folder, &format!("{before}{}{shown}", script(&topic, login))).wait());
    assert!(changes(&outcome.stdout).contains(&"+I[through]".to_owned()), "{outcome:?}");
    assert_eq!(topic.records().len(), 1);
    check_secrets_hidden(folder, &outcome);
}

#[track_caller]
fn check_login(login: &Login) {
    check_login_in(&Folder::new(), "", login);
}

#[track_caller]
fn check_refused_in(folder: &Folder, before: &str, login: &Login, words: &[&str]) {
    let topic = Topic::new(1);
    let script = format!("SET 'restart-strategy.type' = 'none'; {before}{}", script(&topic, login));
    check_secrets_hidden(folder, &check_failure(start_in(folder, &script).wait(), words));
}

#[track_caller]
fn check_refused(login: &Login, words: &[&str]) {
    check_refused_in(&Folder::new(), "", login, words);
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn oauth_logs_in_with_the_options_of_each_handler() {
    let (secret, url) = (variable("KAFKA_PASSWORD"), variable("KAFKA_TOKEN_URL"));
    check_login(&oauth(&client("flott", &secret)));

    let mut newer = oauth(&client("guest", WRONG));
    newer.extend([
        ("sasl.oauthbearer.client.credentials.client.id", "flott".to_owned()),
        ("sasl.oauthbearer.client.credentials.client.secret", secret.clone()),
        ("sasl.oauthbearer.scope", "kafka a&b".to_owned()),
    ]);
    check_login(&newer);

    let strimzi = format!(
        r#"oauth.client.id="flott" oauth.client.secret="{secret}" oauth.token.endpoint.uri="{url}"
           oauth.scope="kafka a&b" oauth.ssl.truststore.type="PEM" oauth.ssl.truststore.location="{}""#,
        certificate("ca.pem")
    );
    check_login(&bearer("io.strimzi.kafka.oauth.client.JaasClientOauthLoginCallbackHandler", &strimzi));
    check_login(&bearer("", r#"unsecuredLoginStringClaim_sub="flott" unsecuredLoginListClaim_scope="|a|b""#));

    // {"alg":"none"} and {"sub":"flott","exp":4102444800}
    let folder = Folder::new();
    folder.write("token", "eyJhbGciOiJub25lIn0.eyJzdWIiOiJmbG90dCIsImV4cCI6NDEwMjQ0NDgwMH0.\n");
    let file = format!("file:{}", folder.path("token").display());
    check_login_in(&folder, "", &with(oauth(""), "sasl.oauthbearer.token.endpoint.url", &file));
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn oauth_names_what_is_wrong() {
    let (right, url) = (client("flott", &variable("KAFKA_PASSWORD")), variable("KAFKA_TOKEN_URL"));
    let at = |url: &str| with(oauth(&right), "sasl.oauthbearer.token.endpoint.url", url);
    check_refused(&oauth(&client("flott", WRONG)), &[&url, "401", "invalid_client"]);
    check_refused(&oauth(&format!("{right} scope=other")), &["invalid_scope"]);
    check_refused(&oauth(&format!("{right} extension_logicalCluster=lkc-2")), &["no such cluster"]);
    check_refused(&oauth(&format!("{right} extension_auth=a")), &["the SASL extension 'auth'"]);
    check_refused(&oauth(&format!(r#"{right} ssl.truststore.location="""#)), &[&url, "UnknownIssuer"]);
    check_refused(&oauth(&format!("{right} clientId=guest")), &[NO_RIGHT]);
    check_refused(&oauth(""), &["clientId"]);
    let down = free_address();
    check_refused(&at(&format!("http://user:{WRONG}@{down}/token")), &[&down, "refused"]);
    check_refused(&at("file:/no/such/token"), &["/no/such/token: No such file"]);
    check_refused(
        &with(oauth(&right), "sasl.oauthbearer.assertion.file", "a"),
        &["'sasl.oauthbearer.assertion.file'"],
    );
    check_refused(&bearer("com.example.OwnHandler", ""), &["com.example.OwnHandler"]);
    check_refused(&with(oauth(&right), "sasl.mechanism", "PLAIN"), &["PlainLoginModule"]);
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn iam_signs_with_a_profile_or_a_role() {
    let role = r#"awsRoleArn="arn:aws:iam::123456789012:role/flott" awsStsRegion="eu-west-1""#;
    check_login(&iam(&format!("{role} awsRoleExternalId=outside")));
    let handler = "software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler";
    check_login(&with(
        bearer(handler, "awsProfileName=right"),
        "sasl.client.callback.handler.class",
        handler,
    ));

    check_refused(&iam(""), &[NO_RIGHT]);
    check_refused(&iam("awsProfileName=wrong"), &["invalid_signature"]);
    check_refused(&iam("awsProfileName=none"), &["the AWS profile 'none'"]);
    check_refused(&iam(role), &["role/flott", "AccessDenied"]);
    let keys = format!("awsRoleExternalId=outside awsRoleAccessKeyId=other awsRoleSecretAccessKey={WRONG}");
    check_refused(&iam(&format!("{role} {keys}")), &["role/flott", "AccessDenied"]);
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn kerberos_logs_in_with_a_keytab_the_settings_or_a_ticket_cache() {
    let (folder, path) = (Folder::new(), kerberos_file("flott.keytab"));
    let odd_name = "a b;$(echo) `c` %{d}.keytab";
    fs::copy(&path, folder.path(odd_name)).unwrap();
    check_login_in(&folder, "", &keytab("flott", odd_name));

    let settings = format!(
        "SET 'security.kerberos.login.keytab' = '{path}'; SET 'security.kerberos.login.principal' = 'flott';
         SET 'security.kerberos.login.contexts' = 'Client,KafkaClient';"
    );
    let by_default = with(with(kerberos(""), "sasl.jaas.config", ""), "sasl.mechanism", "");
    check_login_in(&Folder::new(), &settings, &with(by_default, "sasl.kerberos.service.name", "kafka"));

    let folder = Folder::new();
    check_refused_in(&folder, "", &kerberos("useTicketCache=true"), &["ticket cache", "default-cache"]);
    let mut kinit = Command::new(variable("KAFKA_KINIT"));
    kinit.env("KRB5_CONFIG", kerberos_file("krb5.conf")).args(["-k", "-t", &path, "-c"]);
    assert!(kinit.arg(folder.path("default-cache")).arg("flott").status().unwrap().success());
    check_refused_in(&folder, "", &kerberos("useTicketCache=true principal=guest"), &["another than guest"]);
    check_login_in(&folder, "", &kerberos("useTicketCache=true"));
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn kerberos_names_what_is_wrong() {
    let right = || keytab("flott", &kerberos_file("flott.keytab"));
    check_refused(&keytab("flott", "none.keytab"), &["none.keytab: No such file"]);
    check_refused(&keytab("flott", &kerberos_file("stale.keytab")), &["stale.keytab", "its key is wrong"]);
    check_refused(
        &keytab("flott", &kerberos_file("guest.keytab")),
        &["no suitable keys for flott@FLOTT.TEST"],
    );
    check_refused(&keytab("guest", &kerberos_file("guest.keytab")), &[NO_RIGHT]);
    check_refused(&with(right(), "sasl.kerberos.service.name", "other"), &["the same as serviceName"]);
    let options = format!(r#"serviceName=other principal=flott keyTab="{}""#, kerberos_file("flott.keytab"));
    check_refused(&kerberos(&options), &["other/127.0.0.1", "not found"]);

    let folder = Folder::new();
    let configuration = fs::read_to_string(kerberos_file("krb5.conf")).unwrap();
    let address = configuration.lines().find_map(|line| line.strip_prefix("  kdc = ")).unwrap();
    folder.write("down.conf", configuration.replace(address, &free_address()));
    let setting = "SET 'security.kerberos.krb5-conf.path' = 'down.conf';";
    check_refused_in(&folder, setting, &right(), &["Cannot contact any KDC for realm 'FLOTT.TEST'"]);
}

/// The broker ends a connection whose login has expired, so nothing would arrive without new tokens and tickets.
#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn a_job_outlives_its_tokens_and_tickets() {
    let logins = [
        oauth(&client("brief", &variable("KAFKA_PASSWORD"))),
        keytab("brief", &kerberos_file("brief.keytab")),
    ];
    let (folder, [input, middle, output]) = (Folder::new(), [(); 3].map(|()| Topic::new(1)));
    let ddl = |name: &str, topic, login: &Login| {
        let script = script(topic, login).replace("TABLE t ", &format!("TABLE {name} "));
        let ddl = script.split_inclusive(");\n").next().unwrap();
        ddl.replace(", 'scan.bounded.mode' = 'latest-offset'", "")
    };
    let script = [
        "SET 'execution.checkpointing.interval' = '500 ms';",
        &ddl("token_source", &input, &logins[0]),
        &ddl("ticket_sink", &middle, &logins[1]),
        &ddl("ticket_source", &middle, &logins[1]),
        &ddl("token_sink", &output, &logins[0]),
        "EXECUTE STATEMENT SET BEGIN
           INSERT INTO ticket_sink SELECT * FROM token_source; INSERT INTO token_sink SELECT * FROM ticket_source;
         END;",
    ];
    let job = start_in(&folder, &script.concat());
    for (count, pause) in [(1, 0), (2, 9)] {
        std::thread::sleep(Duration::from_secs(pause));
        input.send(0, &["a"]);
        eventually(|| {
            std::thread::sleep(Duration::from_millis(200));
            output.records().len() >= count || job.has_failed()
        });
        assert_eq!(output.records().len(), count, "{}", job.stderr());
    }
}
