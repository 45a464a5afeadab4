//! Who may ask a gateway, how much, and what its statements may use.

use std::time::Duration;

use flott_io::tls::TrustStore;

use super::*;
use crate::support::{free_address, write_certificate};

#[test]
fn sessions_and_jobs_are_counted_and_an_idle_session_is_closed_with_its_query() {
    let folder = Folder::new();
    let limits = [
        "-Dsql-gateway.session.max-num=2",
        "-Dflott.gateway.max-jobs=1",
        "-Dsql-gateway.session.idle-timeout=3s",
    ];
    let gateway = Gateway::start(&folder, &limits);
    let (idle, busy) = (gateway.session(), gateway.session());
    assert!(gateway.ask("POST", "/sessions", json!({})).1.to_string().contains("max-num"));
    idle.run(ENDLESS);
    idle.page(&format!("{}/result/0", idle.submit("SELECT * FROM numbers"))).unwrap();
    busy.assert_fails("SELECT 1", "max-jobs");
    assert!(eventually(|| {
        std::thread::sleep(Duration::from_millis(100));
        busy.try_rows("SELECT 1").is_ok()
    }));
    assert!(gateway.ask("GET", &idle.path, json!({})).1.to_string().contains("does not exist"));
}

#[test]
fn a_client_that_never_closes_an_operation_loses_only_the_oldest() {
    let folder = Folder::new();
    let gateway = Gateway::start(&folder, &[]);
    let session = gateway.session();
    let oldest = session.submit("RESET");
    (0..255).for_each(|_| drop(session.run("RESET")));
    assert!(session.result(&oldest, "JSON").is_ok());
    session.run("RESET");
    assert!(session.result(&oldest, "JSON").unwrap_err().contains("no operation"));
}

#[test]
fn an_operator_can_limit_paths_variables_and_jars() {
    let (folder, outside) = (Folder::new(), Folder::new());
    let secret = outside.path("secret.csv").display().to_string();
    outside.write("secret.csv", "word\nhush\n");
    outside.write("other.jar", "");
    folder.write("open.csv", "word\nhello\n");
    folder.write("code/f.jar", "");
    std::os::unix::fs::symlink(outside.path(""), folder.path("link")).unwrap();
    let args = ["--state", "state", "--allow-path", ".", "--allow-variable", "OPEN", "--allow-jar", "code"];
    let gateway =
        Gateway::of(Gateway::command(&folder, &args).env("OPEN", "open.csv").env("CLOSED", "open.csv"));
    let session = gateway.session();
    session.run(&format!(
        "SET 'table.dml-sync' = 'true';\n{};\nINSERT INTO t VALUES ('a');\nADD JAR 'code/f.jar'",
        files("t", "s STRING")
    ));
    let at = |path: &str| format!("SELECT * FROM t /*+ OPTIONS('path' = '{path}') */");
    assert_eq!(session.rows(&at("${OPEN}")), ["hello", "word"]);
    let climbing = format!("t/../../{}", secret.splitn(3, '/').nth(2).unwrap());
    for path in [
        &secret,
        &format!("file://{secret}"),
        "link/secret.csv",
        &climbing,
        "state/catalog.json",
        "code/f.jar",
    ] {
        session.assert_fails(&at(path), "--allow-path");
    }
    let elsewhere = outside.path("new").display().to_string();
    session.run(&format!(
        "CREATE TABLE db (s STRING) WITH ('connector' = 'jdbc', 'url' = 'jdbc:sqlite:{elsewhere}', 'table-name' = 't');
         CREATE FUNCTION call_it AS 'subprocess.getoutput' LANGUAGE PYTHON"
    ));
    let lake = format!(
        "'connector' = 'iceberg', 'catalog-name' = 'c', 'catalog-type' = 'hadoop', 'warehouse' = '{elsewhere}'"
    );
    for (statement, words) in [
        (at("${CLOSED}"), "--allow-variable"),
        ("SET 'pipeline.name' = '${CLOSED}'".to_owned(), "--allow-variable"),
        (format!("SELECT * FROM '{}/*.csv'", outside.path("").display()), "--allow-path"),
        (format!("COPY (SELECT 1) TO '{elsewhere}.csv'"), "--allow-path"),
        (format!("INSERT INTO t /*+ OPTIONS('path' = '{elsewhere}') */ VALUES ('a')"), "--allow-path"),
        ("INSERT INTO t /*+ OPTIONS('path' = 'code/package') */ VALUES ('a')".to_owned(), "--allow-path"),
        ("SELECT * FROM db".to_owned(), "--allow-path"),
        (format!("CREATE TABLE l WITH ({lake}) AS SELECT 1 AS n"), "--allow-path"),
        (format!("ADD JAR '{}'", outside.path("other.jar").display()), "--allow-jar"),
        ("SELECT call_it('true')".to_owned(), "--allow-jar"),
        ("SET 'python.executable' = 'sh'".to_owned(), "cannot set"),
        ("SET 'env.java.opts.all' = '-Dx'".to_owned(), "cannot set"),
    ] {
        session.assert_fails(&statement, words);
    }
    session.run(&format!("SET 'execution.checkpointing.dir' = '{elsewhere}'"));
    session.assert_fails("INSERT INTO t VALUES ('a')", "--allow-path");
    assert_eq!(std::fs::read_dir(outside.path("")).unwrap().count(), 2);
}

#[test]
fn the_files_of_a_kafka_login_are_limited_too() {
    let (folder, outside) = (Folder::new(), Folder::new());
    let gateway = Gateway::start(&folder, &["--allow-path", "."]);
    let (session, file) = (gateway.session(), outside.path("file").display().to_string());
    let check = |properties: &[(&str, &str)], flag| {
        let properties = properties.iter().map(|(key, value)| format!(", 'properties.{key}' = '{value}'"));
        session.run(&format!(
            "DROP TABLE IF EXISTS k;
             CREATE TABLE k (s STRING) WITH ('connector' = 'kafka', 'topic' = 't', 'format' = 'raw',
               'properties.group.id' = 'g', 'properties.bootstrap.servers' = '{}',
               'properties.security.protocol' = 'SASL_SSL'{})",
            free_address(),
            String::from_iter(properties)
        ));
        session.assert_fails("SELECT * FROM k", flag);
    };
    check(&[("ssl.keystore.location", &file)], "--allow-path");
    let token = [
        ("sasl.mechanism", "OAUTHBEARER"),
        ("sasl.login.callback.handler.class", "OAuthBearerLoginCallbackHandler"),
        ("sasl.oauthbearer.token.endpoint.url", &format!("file:{file}")),
    ];
    check(&token, "--allow-path");
    let kerberos =
        |options: &str| format!("Krb5LoginModule required serviceName=kafka principal=a {options};");
    for options in [format!("keyTab={file}"), format!("useTicketCache=true ticketCache={file}")] {
        check(&[("sasl.jaas.config", &kerberos(&options))], "--allow-path");
    }
    session.run("SET 'security.kerberos.krb5-conf.path' = 'krb5.conf'");
    check(&[("sasl.jaas.config", &kerberos("keyTab=a.keytab"))], "--allow-jar");
}

#[test]
fn it_speaks_https_takes_its_token_from_a_file_and_follows_a_renewed_certificate() {
    let folder = Folder::new();
    write_certificate(&folder, "tls");
    folder.write("token", "a long secret\n");
    let variables = [
        ("FLOTT_WEB_CERTIFICATE", "tls.crt"),
        ("FLOTT_WEB_KEY", "tls.key"),
        ("FLOTT_WEB_TOKEN_FILE", "token"),
    ];
    let mut gateway = Gateway::of(Gateway::command(&folder, &[]).envs(variables));
    let trust = || Some(TrustStore::read(folder.path("tls.crt").to_str().unwrap()).unwrap());
    gateway.http.trust_store = trust();
    let status = |path| gateway.ask("GET", path, json!({})).0;
    assert!(gateway.url.starts_with("https://"));
    assert_eq!(["/healthz", "/readyz", "/info", "/sessions/x", "/"].map(status), [200, 200, 401, 401, 401]);
    write_certificate(&folder, "tls");
    (gateway.http.trust_store, gateway.token) = (trust(), Some("a long secret".to_owned()));
    assert_eq!(gateway.session().rows("SELECT 1"), ["1"]);

    let client = |trusted: &str| {
        let mut command =
            folder.command(&["sql", "--endpoint", &gateway.url, "--format", "csv", "-e", "SELECT 1 AS n"]);
        Running::of(command.env("FLOTT_WEB_TOKEN", "a long secret").env("SSL_CERT_FILE", trusted)).wait()
    };
    assert_eq!(client("tls.crt").stdout, "n\n1\n");
    write_certificate(&folder, "other");
    assert!(client("other.crt").stderr.contains("certificate"));
    let in_the_clear = folder.run(&["gateway", "--listen", "0", "-Dsecurity.ssl.rest.enabled=true"]);
    assert!(
        in_the_clear.status == Some(1) && in_the_clear.stderr.contains("FLOTT_WEB_CERTIFICATE"),
        "{in_the_clear:?}"
    );
}

#[test]
fn a_page_of_another_site_cannot_open_a_session() {
    let folder = Folder::new();
    let gateway = Gateway::start(&folder, &[]);
    for (header, value) in [("origin", "https://example.org"), ("host", "example.org")] {
        let request = gateway
            .http
            .clone()
            .client()
            .unwrap()
            .post(format!("{}/sessions", gateway.url))
            .header(header, value);
        assert_eq!(reactor::block_on(async { request.send().await }).unwrap().status(), 403);
    }
}
