//! Flink reads what flott writes.

use std::process::Command;

use super::*;

#[test]
#[ignore = "needs Flink's ORC format: run it under `cargo xtask services`"]
fn flink_reads_our_files_as_it_reads_its_own() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("ours")).unwrap();
    // Flink has no Zstandard.
    let (codecs, copies) = (&CODECS[..5], 150);
    let rows: Rows = typed_rows().into_iter().cycle().take(4 * copies).collect();
    for codec in codecs {
        let table =
            types(&[("orc.compress", codec), ("orc.compress.size", "512"), ("orc.stripe.size", "6000")]);
        std::fs::write(folder.path().join("ours").join(codec), table.write(&rows, 41).unwrap()).unwrap();
    }
    std::fs::write(folder.path().join("ours/empty"), types(&[]).write(&[], 1).unwrap()).unwrap();
    std::fs::write(folder.path().join("same"), types(&[]).write(&typed_rows(), 3).unwrap()).unwrap();
    std::fs::copy(conformance_data("f_orc_types.orc"), folder.path().join("its")).unwrap();
    std::fs::write(
        folder.path().join("runs"),
        runs(&[("orc.compress", "LZO")]).write(&run_rows(3000), 700).unwrap(),
    )
    .unwrap();
    let create = |name: &str, table: Table| {
        let (columns, path) = (itertools::join(table.schema.iter(), ", "), folder.path().join(name));
        let options = format!("'connector' = 'filesystem', 'format' = 'orc', 'path' = '{}'", path.display());
        format!("CREATE TABLE {name} ({columns}) WITH ({options});\n")
    };
    // A filter is passed to ORC's reader, which would pass over rows if it took absent statistics for empty ones.
    let script = [create("ours", types(&[])), create("its", types(&[])), create("runs", runs(&[]))].concat()
        + "MACHINE ZONE Europe/Berlin;
           COUNTS OF same;
           COUNTS OF its;
           SELECT 'ours', * FROM ours WHERE id > 0 UNION ALL SELECT 'itss', * FROM its;
           SELECT 'runs', n, few, scattered, outliers, falling FROM runs WHERE name IS NOT NULL;\n";
    std::fs::write(folder.path().join("read.sql"), script).unwrap();
    let mut java = Command::new("java");
    java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dfile.encoding=UTF-8"]);
    java.args(["--add-opens=java.base/java.nio=ALL-UNNAMED", "-cp"]);
    java.arg(std::env::var("FLINK_ORC_CLASS_PATH").unwrap()).arg(beside("RunSql.java")).arg("read.sql");
    let output = java.current_dir(folder.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let printed = String::from_utf8(output.stdout).unwrap();
    let rows_of = |name: &str| {
        let start = format!("+I[{name}, ");
        let mut rows =
            Vec::from_iter(printed.lines().filter_map(|line| line.strip_prefix(&start)?.strip_suffix(']')));
        rows.sort_unstable();
        rows
    };
    let counts = Vec::from_iter(printed.lines().filter(|line| line.starts_with("counts ")));
    assert_eq!(counts[0], counts[1]);
    let its = rows_of("itss");
    assert_eq!(its.len(), 4);
    assert_eq!(rows_of("ours"), Vec::from_iter(its.iter().flat_map(|&row| vec![row; copies * codecs.len()])));
    let numbers = |row: &Vec<Value>| itertools::join(row.iter().filter_map(Value::as_integer), ", ");
    let mut expected = Vec::from_iter(run_rows(3000).iter().map(numbers));
    expected.sort_unstable();
    assert_eq!(rows_of("runs"), expected);
}
