//! What is shown of options, settings and statements. Every secret here starts with `hush`.

use flott_runtime::{masked, scrubbed};
use flott_sql::script::Redaction;

use crate::support::Folder;

/// Runs a script, and checks that its output has the given parts and no secret.
#[track_caller]
fn check(script: &str, parts: &[&str]) {
    let folder = Folder::new();
    let mut command = folder.command(&["sql", "--format", "csv", "-e", script]);
    let run =
        crate::support::Running::of(command.env("ADDRESS", "ftp://me:hush/1@127.0.0.1/in?sig=hush")).wait();
    let shown = run.stdout + &run.stderr;
    assert!(!shown.contains("hush") && parts.iter().all(|part| shown.contains(part)), "{shown}");
}

#[test]
fn value_is_shown_only_if_its_option_is_known_to_be_harmless() {
    for key in [
        "shop.db.pwd",
        "shop.db.url",
        "header.Cookie",
        "env.java.opts.all",
        "csv.pwd",
        "properties.x",
        "url",
        "execution.db.pwd",
        "execution.checkpointing.login",
        "table.exec.login",
        "flott.cluster.key",
    ] {
        assert_eq!(masked(key, "hush"), "******", "{key}");
        assert_eq!(masked(key, "${NAME}"), "${NAME}", "{key}");
    }
    for key in [
        "connector",
        "value.csv.field-delimiter",
        "metadata_table",
        "table.exec.state.ttl",
        "fields.n.max",
        "csv.lenient",
        "properties.max.poll.records",
    ] {
        assert_eq!(masked(key, "a;b"), "a;b", "{key}");
    }
}

#[test]
fn address_is_shown_without_its_login_and_parameters() {
    for (address, shown) in [
        ("http://127.0.0.1:1/v1", "http://127.0.0.1:1/v1"),
        ("postgres://app:hush/x@127.0.0.1:1/shop", "postgres://******@127.0.0.1:1/shop"),
        ("https://hush@host/a?sig=hush&b=1", "https://******@host/a?******"),
        ("https://me:hu@sh hush@host", "https://******@host"),
        ("https://me:hush?hush@host", "https://******"),
        ("https://host?mail=a@b&pwd=hush", "https://******"),
        ("jdbc:sqlserver://host;pwd=hush", "jdbc:sqlserver://host;******"),
        ("s3://key:hush/hush@bucket/a", "s3://******@bucket/a"),
        ("s3://bucket/job/out@in/chk-1", "s3://bucket/job/out@in/chk-1"),
    ] {
        assert_eq!(masked("uri", address), shown);
        assert_eq!(scrubbed(&format!("cannot reach '{address}': no")), format!("cannot reach '{shown}': no"));
    }
    assert_eq!(masked("uri", "jdbc:sqlite:file?key=hush"), "jdbc:sqlite:file?******");
    for address in ["host=a pwd=hush", "http://host/a&pwd=hush", "pwd=hush http://host"] {
        assert_eq!(masked("uri", address), "******");
    }
    assert_eq!(masked("warehouse", "lake?sig=hush"), "lake?******");
    assert_eq!(masked("path", "in/dt=1"), "in/dt=1");
    assert_eq!(scrubbed("out@in: no broker at [me:hush@host:1]"), "out@in: no broker at [******@host:1]");
    assert_eq!(masked("properties.bootstrap.servers", "me:hush@host:1"), "******@host:1");
    assert_eq!(
        scrubbed("for url (http://h/?k=hush), and ftp://a:hush@h."),
        "for url (http://h/?******), and ftp://******@h."
    );
}

#[test]
fn statement_is_shown_without_comments_and_with_its_own_strings() {
    let sql = "CREATE TABLE o WITH (\n  -- 'password' = 'hush',\n  'connector' = 'print', 'pwd' /* hush */= 'hush' -- hush\n) \
               AS SELECT /*+ STATE_TTL('t' = '1d') */ '-- a' FROM t /*+ OPTIONS(pwd = 'hush') */, f(`key` => 'hush') \
               WHERE name = 'x'";
    let shown = "CREATE TABLE o WITH (\n  'connector' = 'print', 'pwd'  = '******'\n) \
                 AS SELECT /*+ STATE_TTL('t' = '1d') */ '-- a' FROM t /*+ OPTIONS(pwd = '******') */, f(`key` => '******') \
                 WHERE name = 'x'";
    assert_eq!(Redaction::of(sql).text(), shown);
    assert!(
        !Redaction::of("SET table.exec.state.ttl = 10 s; SELECT 'a' FROM t WHERE b = 'c' -- d")
            .masks_a_value()
    );
}

#[test]
fn miswritten_call_of_a_connector_shows_no_secret() {
    for arguments in [
        "'jdbc:sqlite:a', 'me', 'hush'",
        "password := 'hush'",
        "password => hush",
        "pwd => 1hush-hush",
        "password 'hush'",
    ] {
        check(&format!("SELECT * FROM jdbc('orders', {arguments}) x y"), &["jdbc('orders', ", "******"]);
    }
    assert_eq!(Redaction::of("f(password => 123, n => 4)").text(), "f(password => ******, n => 4)");
    assert!(
        !Redaction::of("INSERT INTO kafka (a, b) SELECT * FROM kafka('t', sample_size => 5)").masks_a_value()
    );
}

#[test]
fn listings_show_no_secret() {
    check(
        "SET 'shop.pwd' = 'hush'; SET shop.key = hush hush; SET 'pipeline.name' = 'mine'; SET",
        &["shop.pwd,******", "mine"],
    );
    check(
        "CREATE TABLE t (n INT, m AS n /* hush */ + 1) WITH ('connector' = 'datagen', 'pwd' = 'hush');
         CREATE VIEW v AS SELECT n -- hush\n FROM t /*+ OPTIONS('pwd' = 'hush') */;
         SHOW CREATE TABLE t; DESCRIBE t; SHOW CREATE VIEW v",
        &["'connector' = 'datagen'", "OPTIONS('pwd' = '******')"],
    );
    check(
        "CREATE CATALOG c WITH ('type' = 'iceberg', 'catalog-type' = 'rest', 'uri' = 'http://127.0.0.1:1/?sig=hush',
           'header.Cookie' = 'hush'); SHOW CREATE CATALOG c; DESCRIBE CATALOG EXTENDED c",
        &["'header.Cookie' = '******'", "http://127.0.0.1:1/?******"],
    );
}

#[test]
fn errors_quote_no_secret() {
    for (options, part) in [
        ("'pwd' = 'hush', 'connector' = 'print' 'format' = 'csv'", "found 'format'"),
        ("'pwd' 'hush'", "found '******'"),
        ("'pwd', 'hush'", "expected `=`"),
        ("'pwd' = hush", "found ******"),
        ("'pwd' = \"hush, hush\"", "Flink quotes text"),
        ("pwd: 'hush'", "expected text"),
        ("'pwd=hush'", "expected `=`"),
        ("'pwd' = 'hush'hush'hush'", "found ******"),
        ("'path' = 'in, 'pwd' = 'hush'", "Unterminated"),
        ("'pwd' = 'a\nhush' ?", "line 2"),
        ("/* a\nhush */ ? -- hush\n", "line 2"),
    ] {
        check(&format!("CREATE TABLE t (n INT) WITH ({options})"), &[part]);
    }
    check("SET 'a' = 'hush' SELECT 1", &["| SET 'a' = '******' SELECT 1\n  |                    ^"]);
    check("SELECT nmae FROM (VALUES 1) t(name) -- hush", &["| SELECT nmae FROM (VALUES 1) t(name)\n"]);
    check("SELECT * FROM 'ftp://me:hush@127.0.0.1/a.csv'", &["ftp://******@127.0.0.1/a.csv"]);
    check(
        "CREATE TABLE t (n INT) WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = '${ADDRESS}'); TABLE t",
        &["ftp://******@127.0.0.1/in?******"],
    );
}

#[test]
fn a_malformed_setting_is_not_quoted() {
    let run = Folder::new().run(&["sql", "-Ds3.secret-key:hush", "-e", "SELECT 1"]);
    assert!(
        run.status == Some(2) && run.stderr.contains("KEY=VALUE") && !run.stderr.contains("hush"),
        "{run:?}"
    );
}
