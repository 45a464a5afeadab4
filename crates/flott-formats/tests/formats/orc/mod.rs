//! ORC. The files in `fixtures` are Flink's, and `fixtures.sql` says what is in them.

mod flink;

use std::path::PathBuf;

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use flott_table::text::parse_timestamp;
use flott_table::types::{Parts, Timestamp};

use super::*;

const CODECS: [&str; 6] = ["NONE", "ZLIB", "SNAPPY", "LZO", "LZ4", "ZSTD"];

fn beside(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/orc").join(name)
}

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(beside(&format!("fixtures/{name}.orc"))).unwrap()
}

fn time(text: &str) -> Value {
    Value::Timestamp(parse_timestamp(text).unwrap())
}

fn runs(options: &[(&str, &str)]) -> Table {
    let columns = [
        ("n", Kind::Int),
        ("few", Kind::BigInt),
        ("scattered", Kind::Int),
        ("outliers", Kind::BigInt),
        ("falling", Kind::BigInt),
        ("word", Kind::STRING),
        ("name", Kind::STRING),
        ("xs", Kind::array(Kind::Int.nullable())),
    ];
    Table::new("orc", &columns, options)
}

/// The formulas of `fixtures.sql`.
fn run_rows(count: i64) -> Rows {
    let row = |n: i64| {
        let outlier = if n % 300 == 299 { 5_000_000_000_000 } else { n * 7 % 13 - 3 };
        let numbers =
            [n, n / 5 % 2 * -9_000_000_000, n * n % 101 - 50, outlier, -n * n / 7].map(Value::Integer);
        let word = if n % 7 == 0 { Value::Null } else { text(&format!("word {}", n % 3)) };
        let list =
            if n % 4 == 0 { Value::Null } else { Value::Array(vec![Value::Integer(n % 10), Value::Null]) };
        numbers.into_iter().chain([word, text(&format!("name {n}")), list]).collect()
    };
    (0..count).map(row).collect()
}

/// Every type that Flink writes.
fn types(options: &[(&str, &str)]) -> Table {
    let row = |columns: &[_]| Kind::row(fields(columns));
    let columns = [
        ("id", Kind::Int),
        ("b", Kind::Boolean),
        ("t", Kind::TinyInt),
        ("h", Kind::SmallInt),
        ("l", Kind::BigInt),
        ("f", Kind::Float),
        ("d", Kind::Double),
        ("m", Kind::Decimal(10, 2)),
        ("big", Kind::Decimal(38, 12)),
        ("s", Kind::STRING),
        ("c", Kind::Char(4)),
        ("v", Kind::VarChar(5)),
        ("y", Kind::BYTES),
        ("dt", Kind::Date),
        ("ts", Kind::Timestamp(3)),
        ("fine", Kind::Timestamp(9)),
        ("xs", Kind::array(Kind::Int.nullable())),
        ("r", row(&[("a", Kind::STRING), ("ts", Kind::Timestamp(3))])),
        ("kv", Kind::map(Kind::STRING.nullable(), Kind::STRING.nullable())),
        ("rs", Kind::array(row(&[("n", Kind::Int), ("m", Kind::Decimal(3, 1))]).nullable())),
    ];
    Table::new("orc", &columns, options)
}

fn conformance_data(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/conformance/data").join(name)
}

/// The rows that Flink was given for `f_orc_types.orc`.
fn typed_rows() -> Rows {
    let json = Table::from_options(types(&[]).schema, &[("format", "json")].into_iter().collect()).unwrap();
    json.read(std::fs::read(conformance_data("f_orc_types.json")).unwrap()).unwrap()
}

/// As text, by which a NaN equals another.
#[track_caller]
fn assert_same(read: &Rows, expected: &Rows) {
    assert_eq!(read.len(), expected.len());
    read.iter()
        .zip(expected)
        .for_each(|(read, expected)| assert_eq!(format!("{read:?}"), format!("{expected:?}")));
}

#[test]
fn flinks_types_are_read() {
    let file = std::fs::read(conformance_data("f_orc_types.orc")).unwrap();
    assert_same(&types(&[]).read(file).unwrap(), &typed_rows());
}

#[test]
fn flinks_codecs_and_encodings_are_read() {
    for name in ["snappy", "lzo", "lz4", "version11"] {
        assert_same(&runs(&[]).read(fixture(name)).unwrap(), &run_rows(400));
    }
}

#[test]
fn stripes_are_pieces_and_a_restore_goes_on_within_one() {
    let table = runs(&[]);
    let file = table.file(fixture("zlib"));
    assert_eq!(table.format.cut(&file, 1).unwrap().len(), 3);
    assert_eq!(table.format.statistics(std::slice::from_ref(&file)).unwrap().rows, 11_000);
    for piece_bytes in [1, u64::MAX] {
        assert_same(&table.read_in_pieces(&file, piece_bytes, 900).unwrap(), &run_rows(11_000));
    }
}

#[test]
fn timestamps_are_what_the_writers_clock_showed_and_numbered_columns_go_by_position() {
    let table =
        Table::new("orc", &[("text", Kind::STRING), ("at", Kind::Timestamp(6)), ("added", Kind::Int)], &[]);
    for name in ["los_angeles", "shanghai", "offset"] {
        let rows = table.read(fixture(name)).unwrap();
        assert_eq!(rows.len(), 8);
        for row in rows {
            assert_eq!(row[1..], [time(row[0].as_str().unwrap()), Value::Null], "{name}");
        }
    }
    let instants = Table::new("orc", &[("text", Kind::STRING), ("at", Kind::TimestampLtz(3))], &[]);
    assert_eq!(instants.read(fixture("los_angeles")).unwrap()[6][1], time("2024-07-01 19:00:00.25"));
}

#[test]
fn what_is_written_is_read_with_every_codec() {
    let rows: Rows = typed_rows().into_iter().cycle().take(300).collect();
    for codec in CODECS {
        let options = [("orc.compress", codec), ("orc.compress.size", "512"), ("orc.stripe.size", "6000")];
        let table = types(&options);
        let file = table.file(table.write(&rows, 7).unwrap());
        assert!(table.format.cut(&file, 1).unwrap().len() > 1, "{codec}");
        assert_same(&table.read_in_pieces(&file, 1, 50).unwrap(), &rows);
        assert_eq!(table.read(table.write(&[], 1).unwrap()).unwrap(), Rows::new());
        let table = runs(&options[..1]);
        assert_same(&table.read(table.write(&run_rows(1000), 400).unwrap()).unwrap(), &run_rows(1000));
    }
}

#[test]
fn sliced_batches_and_null_keys_are_written() {
    let table = types(&[]);
    let mut rows = typed_rows();
    rows[3][18] = Value::Map(vec![(Value::Null, text("v"))]);
    let (mut encoder, mut bytes) = (table.format.file_encoder().unwrap(), Vec::new());
    (0..4).for_each(|row| encoder.encode(&table.batch(&rows).slice(row, 1), &mut bytes).unwrap());
    encoder.finish(&mut bytes).unwrap();
    assert_same(&table.read(bytes).unwrap(), &rows);
}

/// Flink has no instants in ORC, and no Zstandard.
#[test]
fn another_library_reads_instants_and_zstandard() {
    let table = Table::new("orc", &[("at", Kind::TimestampLtz(3))], &[("orc.compress", "ZSTD")]);
    let millis: Vec<i64> = (-50..500).map(|step| step * 3_600_001).collect();
    let rows: Rows =
        millis.iter().map(|&millis| vec![Value::Timestamp(Timestamp::from_millis(millis))]).collect();
    let bytes = table.write(&rows, 1000).unwrap();
    assert_eq!(table.read(&bytes).unwrap(), rows);
    let batch = orc_rust::ArrowReaderBuilder::try_new(bytes::Bytes::from(bytes))
        .unwrap()
        .build()
        .next()
        .unwrap()
        .unwrap();
    let nanos = arrow::compute::cast(batch.column(0), &arrow::datatypes::DataType::Int64).unwrap();
    assert_eq!(
        Vec::from_iter(nanos.as_primitive::<Int64Type>().values().iter().map(|nanos| nanos / 1_000_000)),
        millis
    );
}

#[test]
fn timestamp_that_readers_would_take_for_another_is_refused() {
    let table = Table::new("orc", &[("at", Kind::Timestamp(3))], &[]);
    for moment in ["1969-12-31 23:59:59.5", "1582-10-05 00:00:00", "1582-10-14 23:59:59"] {
        assert_fails(table.write(&[vec![time(moment)]], 1), &[&moment[..10], "ORC"]);
    }
    let rows = ["1969-12-31 23:59:59", "1582-10-04 23:59:59", "1582-10-15 00:00:00", "1500-03-01 00:00:00"];
    let rows = rows.map(|moment| vec![time(moment)]);
    assert_eq!(table.read(table.write(&rows, 9).unwrap()).unwrap(), rows);
}

#[test]
fn columns_go_by_name_unless_the_options_say_otherwise() {
    let first = |options: &[_]| {
        let table = Table::new("orc", &[("other", Kind::Double), ("FEW", Kind::BigInt)], options);
        table.read(fixture("snappy")).unwrap().swap_remove(5)
    };
    let few = Value::Integer(-9_000_000_000);
    assert_eq!(first(&[]), [Value::Null, Value::Null]);
    assert_eq!(first(&[("orc.ignore-case", "true")]), [Value::Null, few.clone()]);
    assert_eq!(first(&[("orc.force.positional.evolution", "true")]), [Value::Float(5.0), few]);
}

#[test]
fn only_what_is_asked_for_is_read() {
    let mut table = types(&[]);
    let file = table.write(&typed_rows(), 9).unwrap();
    table.request.columns = vec![];
    assert_eq!(table.read(&file).unwrap().len(), 4);
    table.request.columns = vec![17];
    table.request.parts = Parts::All.of_field(0).of_field(17);
    assert_eq!(table.read(&file).unwrap()[0], [Value::Row(vec![text("x"), Value::Null])]);
}

#[test]
fn what_does_not_fit_is_refused_by_name() {
    let read = |name, kind| Table::new("orc", &[(name, kind)], &[]).read(fixture("snappy"));
    assert_fails(read("few", Kind::Int), &["input", "`few`", "-9000000000"]);
    assert_fails(read("name", Kind::Date), &["`name`", "DATE"]);
    assert_fails(read("xs", Kind::Int), &["`xs`", "LIST", "INT"]);
    let create = |kind, option| {
        Table::from_options(
            fields(&[("c", kind)]).collect(),
            &[("format", "orc"), option].into_iter().collect(),
        )
    };
    assert_fails(create(Kind::Time(3), ("orc.compress", "none")), &["'orc'", "`c` TIME"]);
    assert_fails(create(Kind::Int, ("orc.compress", "gzip")), &["'orc.compress'", "ZLIB"]);
    assert_fails(create(Kind::Int, ("orc.encrypt", "key:c")), &["'orc.encrypt'"]);

    let names = ["operation", "originalTransaction", "bucket", "rowId", "currentTransaction", "row"];
    let changes = Table::new("orc", &names.map(|name| (name, Kind::Int)), &[]).write(&[], 1).unwrap();
    assert_fails(runs(&[]).read(changes), &["transactional"]);
}

#[test]
fn truncated_file_is_an_error_and_an_empty_one_has_no_rows() {
    let (table, file) = (runs(&[]), fixture("snappy"));
    for length in (1..file.len()).step_by(17).chain(file.len() - 30..file.len()) {
        assert_fails(table.read(&file[..length]), &["input: cannot read it as ORC"]);
    }
    assert_eq!(table.read([]).unwrap(), Rows::new());
}

/// ORC has no checksums, so some damage gives other values.
#[test]
fn damaged_file_never_panics() {
    let ours = |codec| types(&[("orc.compress", codec)]).write(&typed_rows(), 9).unwrap();
    let flinks = ["snappy", "lzo", "lz4", "version11"].map(|name| (runs(&[]), fixture(name)));
    let mut random = fastrand::Rng::with_seed(1);
    for (table, file) in
        ["NONE", "ZLIB", "ZSTD"].map(|codec| (types(&[]), ours(codec))).into_iter().chain(flinks)
    {
        let mut errors = 0;
        for _ in 0..300 {
            let mut damaged = file.clone();
            let at = random.usize(..damaged.len());
            let end = damaged.len().min(at + random.usize(1..4));
            damaged[at..end].fill([0, 0xff, random.u8(..)][random.usize(..3)]);
            let damaged = table.file(damaged);
            let read = table.format.open(&damaged, 0..damaged.size(), None, &table.request).and_then(
                |mut decoder| {
                    while decoder.next_batch(1000)?.is_some() {}
                    Ok(())
                },
            );
            if let Err(error) = read {
                assert!(error.message().contains("input"), "{error}");
                errors += 1;
            }
        }
        assert!(errors > 0);
    }
}
