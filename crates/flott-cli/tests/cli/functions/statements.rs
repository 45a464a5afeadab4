//! What is said of functions, jars and modules with no Java or Python at hand.

use super::{assert_fails, rows, sql};
use crate::support::{Folder, Running};

#[test]
fn a_function_is_declared_listed_altered_and_dropped_without_its_code() {
    let folder = Folder::new();
    let declared = "CREATE DATABASE other; CREATE FUNCTION other.far AS 'a.Far';
        CREATE FUNCTION Near AS 'a.Near' USING JAR 'a.jar', JAR 'b.jar'; CREATE FUNCTION IF NOT EXISTS near AS 'b.Near';
        CREATE TEMPORARY SYSTEM FUNCTION anywhere AS 'm.f' LANGUAGE PYTHON;";
    let registered = rows(&folder, "SHOW USER FUNCTIONS");
    let listed = |statements: &str| {
        let rows = rows(&folder, &format!("{declared} {statements}"));
        Vec::from_iter(rows.into_iter().filter(|row| !registered.contains(row)))
    };
    assert_eq!(listed("SHOW USER FUNCTIONS"), ["anywhere", "near"]);
    assert_eq!(listed("SHOW USER FUNCTIONS IN other"), ["anywhere", "far"]);
    assert_eq!(listed("DROP FUNCTION NEAR; DROP FUNCTION IF EXISTS near; SHOW USER FUNCTIONS"), ["anywhere"]);
    assert_eq!(listed("DESCRIBE FUNCTION anywhere"), ["is system function,true", "is temporary,true"]);
    let altered = listed("ALTER FUNCTION near AS 'c.Near' LANGUAGE SCALA; DESCRIBE FUNCTION near");
    assert_eq!(altered[2..4], ["class name,c.Near", "function language,SCALA"]);
    assert!(altered[4].contains("uri='b.jar'"), "{altered:?}");
    for (statement, words) in [
        ("CREATE FUNCTION near AS 'x'", "the function `near` exists already"),
        ("DROP FUNCTION anywhere", "there is a TEMPORARY SYSTEM function of that name"),
        ("ALTER FUNCTION gone AS 'x'", "there is no catalog function `gone`"),
        ("DROP DATABASE other", "is not empty"),
        ("CREATE FUNCTION nowhere.f AS 'x'", "there is no database `nowhere`"),
        ("SELECT neer(1)", "did you mean `near`?"),
        ("SELECT UPPER(text => 'a')", "takes no named arguments"),
    ] {
        assert_fails(&sql(&folder, &format!("{declared} {statement}")), &[words]);
    }
    let hidden =
        sql(&folder, "CREATE FUNCTION split AS 'a.Split'; SELECT CARDINALITY(split('a b', ' ')) AS n");
    assert!(hidden.stdout == "n\n2\n" && hidden.stderr.contains("still calls the built-in"), "{hidden:?}");
}

#[test]
fn jars_and_modules_are_listed() {
    let folder = Folder::new();
    ["a.jar", "b.jar"].into_iter().for_each(|jar| folder.write(jar, ""));
    let added = "ADD JAR 'a.jar'; ADD JAR 'b.jar'; ADD JAR 'a.jar';";
    assert_eq!(rows(&folder, &format!("{added} SHOW JARS")), ["a.jar", "b.jar"]);
    assert_eq!(rows(&folder, &format!("{added} REMOVE JAR 'a.jar'; SHOW JARS")), ["b.jar"]);
    assert_fails(&sql(&folder, "ADD JAR 'c.jar'"), &["there is no jar 'c.jar'"]);
    assert_eq!(rows(&folder, "UNLOAD MODULE core; SHOW MODULES"), [""; 0]);
    let again = "UNLOAD MODULE core; LOAD MODULE core; USE MODULES core; SHOW FULL MODULES";
    assert_eq!(rows(&folder, again), ["core,TRUE"]);
    assert_fails(
        &sql(&folder, "LOAD MODULE hive WITH ('hive-version' = '3.1.3')"),
        &["`hive` is not supported"],
    );
    assert_fails(&sql(&folder, "USE MODULES core, hive"), &["`hive` is not loaded"]);
}

#[test]
fn the_error_says_how_to_get_what_is_missing() {
    let folder = Folder::new();
    folder.write("flink/lib/flink-table-runtime-2.3.0.jar", "");
    let call = |settings: &str, language| {
        let script = format!("{settings} CREATE FUNCTION f AS 'a.F' LANGUAGE {language}; SELECT f(1)");
        let mut command = folder.command(&["sql", "-e", &script]);
        Running::of(command.env_remove("FLINK_HOME").env("XDG_CACHE_HOME", folder.path("cache"))).wait()
    };
    assert_fails(&call("", "JAVA"), &["FLINK_HOME", "pip install apache-flink-libraries"]);
    assert_fails(&call("SET 'flott.java.flink-home' = '.';", "JAVA"), &["Flink's jars are not in ./lib"]);
    let no_java = "SET 'flott.java.flink-home' = 'flink'; SET 'env.java.home' = 'none';";
    assert_fails(&call(no_java, "JAVA"), &["cannot run none/bin/java", "install a JDK"]);
    assert_fails(
        &call("SET 'python.executable' = './none';", "PYTHON"),
        &["cannot run ./none", "install Python"],
    );
    assert_fails(&call("SET 'python.executable' = 'false';", "PYTHON"), &["did not start", "exit status: 1"]);
    assert_fails(
        &call("SET 'python.archives' = 'venv.zip';", "PYTHON"),
        &["'python.archives' is not supported"],
    );
}
