use flott_runtime::Result;
use flott_table::TableOptions;
use flott_table::types::Kind;

use super::{Table, assert_fails, fields};

fn warnings(kind: Kind, options: &[(&str, &str)]) -> Result<Vec<String>> {
    let options: TableOptions = options.iter().copied().collect();
    Table::from_options(fields(&[("c", kind)]).collect(), &options)?;
    options.finish()
}

#[test]
fn unknown_option_is_refused_with_the_one_that_was_meant() {
    let check =
        |key, meant| assert_fails(warnings(Kind::Int, &[("format", "csv"), (key, "x")]), &[key, meant]);
    check("dead-leter.path", "did you mean 'dead-letter.path'");
    check("field-delimiter", "did you mean 'csv.field-delimiter'");
    check("json.ignore-parse-errors", "unsupported option");
    assert_fails(warnings(Kind::Int, &[("fromat", "csv")]), &["'format'", "'fromat'"]);
}

#[test]
fn unknown_option_of_the_format_draws_a_warning() {
    let options = [("format", "csv"), ("csv.ignore-first-line", "true"), ("csv.delimiter", ";")];
    let warnings = warnings(Kind::Int, &options).unwrap();
    assert!(
        warnings[0].contains("'csv.delimiter'") && warnings[0].contains("'csv.field-delimiter'"),
        "{warnings:?}"
    );
    assert!(
        warnings[1].contains("'csv.ignore-first-line'") && warnings[1].contains("'csv.header'"),
        "{warnings:?}"
    );
}

#[test]
fn bad_values_and_types_are_refused_by_name() {
    let map = || Kind::map(Kind::Int.nullable(), Kind::Int.nullable());
    assert_fails(warnings(Kind::Int, &[("format", "xml")]), &["'xml'", "parquet"]);
    assert_fails(
        warnings(Kind::Int, &[("format", "csv"), ("csv.header", "yes")]),
        &["'csv.header'", "'yes'"],
    );
    assert_fails(
        warnings(Kind::Int, &[("format", "csv"), ("csv.field-delimiter", "||")]),
        &["single character"],
    );
    assert_fails(warnings(map(), &[("format", "csv")]), &["'csv'", "`c` MAP<INT, INT>"]);
    assert_fails(warnings(map(), &[("format", "json")]), &["'json'", "keys"]);
    assert_fails(warnings(Kind::Date, &[("format", "raw")]), &["'raw'", "`c` DATE"]);
}
