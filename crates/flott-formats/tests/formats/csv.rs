use fastrand::Rng;
use flott_table::types::{Kind, Value};

use super::{Rows, Table, assert_fails, text};

fn pairs(options: &[(&str, &str)]) -> Table {
    Table::new("csv", &[("id", Kind::Int), ("name", Kind::STRING)], options)
}

fn pair(id: i64, name: &str) -> Vec<Value> {
    vec![Value::Integer(id), text(name)]
}

fn random_text(random: &mut Rng, parts: &[&str], most: usize) -> String {
    (0..random.usize(..most)).map(|_| parts[random.usize(..parts.len())]).collect()
}

#[test]
fn every_split_size_gives_the_rows_that_were_written() {
    let mut random = Rng::with_seed(1);
    let parts = ["a", "é", " ", ",", "\"", "\n", "\r\n", "\r", "#", "\n7,looks like a row\n", "\\"];
    for _ in 0..25 {
        let (escapes, comments, header) = (random.bool(), random.bool(), random.bool());
        let mut options = vec![("csv.header", if header { "true" } else { "false" })];
        options.extend(escapes.then_some(("csv.escape-character", "\\")));
        options.extend(comments.then_some(("csv.allow-comments", "true")));
        let mut file = random_text(&mut random, &["\u{FEFF}"], 2);
        let mut expected = Rows::new();
        for id in -i64::from(header)..6 {
            file +=
                &random_text(&mut random, &["\n", if comments { "# 5\" of comment\n" } else { "\r\n" }], 3);
            let name = if id < 0 { "\nname".to_owned() } else { random_text(&mut random, &parts, 5) };
            let field = match name.contains([',', '\n', '\r', '\\']) || name.starts_with('"') {
                true if escapes => format!("\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\"")),
                true => format!("\"{}\"", name.replace('"', "\"\"")),
                false => name.clone(),
            };
            file += &format!(
                "{},{field}{}",
                if id < 0 { "id".to_owned() } else { id.to_string() },
                ["\n", "\r\n", "\r", ""][random.usize(..if id == 5 { 4 } else { 3 })]
            );
            expected.extend((id >= 0).then(|| pair(id, &name)));
        }
        let table = pairs(&options);
        let input = table.file(&file);
        for size in 1..=input.size() {
            assert_eq!(table.read_in_pieces(&input, size, 4).unwrap(), expected, "{size} bytes of {file:?}");
        }
    }
}

#[test]
fn malformed_text_gives_the_same_rows_at_every_split_size() {
    let mut random = Rng::with_seed(2);
    let options = [("csv.ignore-parse-errors", "true"), ("csv.escape-character", "\\")];
    for table in [pairs(&options), pairs(&options[..1])] {
        for _ in 0..60 {
            let file = random_text(&mut random, &["1", "a", ",", "\"", "\n", "\n", "\r", "\\", " "], 50);
            let whole = table.read(&file).unwrap();
            let input = table.file(&file);
            for size in 1..input.size() {
                assert_eq!(
                    table.read_in_pieces(&input, size, 100).unwrap(),
                    whole,
                    "{size} bytes of {file:?}"
                );
            }
        }
    }
}

#[test]
fn quick_reader_agrees_with_the_thorough_one() {
    let mut random = Rng::with_seed(3);
    let columns = [("id", Kind::Int), ("name", Kind::STRING), ("list", Kind::array(Kind::Int.nullable()))];
    let parts = ["1", "", "é", "\"2\"", "\"a,\nb\"", "\"a\"\"b\"", "\"3\" ", "4;5", "6;x", "5\" disk", "-"];
    for width in 1..=3 {
        // An escape character, even one that is never used, rules the quick reader out.
        let options =
            [("csv.ignore-parse-errors", "true"), ("csv.null-literal", "-"), ("csv.escape-character", "~")];
        let [quick, thorough] = [2, 3].map(|count| Table::new("csv", &columns[..width], &options[..count]));
        let mut file = String::new();
        for _ in 0..2000 {
            let count = if random.u8(..8) == 0 { random.usize(..5) } else { width };
            file += &itertools::join((0..count).map(|_| parts[random.usize(..parts.len())]), ",");
            file += ["\n", "\n", "\r\n", "\r"][random.usize(..4)];
        }
        assert_eq!(quick.read(&file).unwrap(), thorough.read(&file).unwrap());
        let counts =
            |table: &Table| [table.request.losses.skipped().get(), table.request.losses.nulled().get()];
        assert_eq!(counts(&quick), counts(&thorough));
    }
}

#[test]
fn large_file_is_cut_near_the_split_size_and_outside_quotes() {
    let table = pairs(&[]);
    let name = |id| if id % 997 == 0 { "1,a\r\n".repeat(300) } else { format!("name{id}") };
    let rows: Rows = (0..30_000).map(|id| pair(id, &name(id))).collect();
    let file = table.file(table.write(&rows, 4096).unwrap());
    let pieces = table.format.cut(&file, 100_000).unwrap();
    assert!(pieces.len() >= 5 && pieces.iter().all(|piece| piece.end - piece.start < 112_000), "{pieces:?}");
    assert_eq!(table.read_in_pieces(&file, 100_000, 20_000).unwrap(), rows);
}

#[test]
fn line_ends_marks_and_blank_lines_change_nothing() {
    let table = pairs(&[]);
    let utf16 = |bytes: fn(u16) -> [u8; 2]| "\u{FEFF}1,é\r\n2,b\r\n".encode_utf16().flat_map(bytes).collect();
    let texts = ["\u{FEFF}1,é\n2,b\n", "1,é\r\n2,b\r\n", "1,é\r2,b\r", "1,é\n2,b", "\n1,é\n\n \n2,b\n\n"];
    let files: [Vec<u8>; 2] = [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)];
    for bytes in texts.map(Vec::from).into_iter().chain(files) {
        assert_eq!(
            table.read_in_pieces(&table.file(&bytes), 3, 1).unwrap(),
            [pair(1, "é"), pair(2, "b")],
            "{bytes:?}"
        );
    }
}

#[test]
fn blank_line_is_a_row_of_a_table_of_one_column() {
    let table = Table::new("csv", &[("word", Kind::STRING)], &[]);
    assert_eq!(table.read("a\n\nb\n").unwrap(), [[text("a")], [text("")], [text("b")]]);
}

#[test]
fn bad_value_names_the_file_line_column_and_value() {
    assert_fails(
        pairs(&[]).read("1,\"a\nb\"\nx7,c\n"),
        &["input, line 3 (byte 8)", "column `id`", "'x7'", "INT"],
    );
    assert_fails(pairs(&[]).read("id,name\n1,a\n"), &["line 1", "'csv.header' = 'true'"]);
    assert_fails(pairs(&[]).read("1;a\n"), &["found 1", "'csv.field-delimiter'"]);
    assert_fails(pairs(&[]).read("1,a\n2,\"b\n3,c\n"), &["line 2", "never closed"]);
    assert_fails(pairs(&[]).read(b"1,caf\xE9\n"), &["line 1", "UTF-8", "'csv.charset'"]);
}

#[test]
fn only_needed_columns_are_decoded() {
    let mut table = pairs(&[]);
    table.request.columns = vec![1, 1];
    assert_eq!(table.read("no number,a\n").unwrap(), [[text("a"), text("a")]]);
    table.request.columns.clear();
    assert_eq!(table.read("1,a\n2,b\n").unwrap().len(), 2);
}

#[test]
fn columns_are_found_by_the_headers_names_in_every_piece() {
    let table = pairs(&[("csv.header", "true")]);
    for content in [
        "name,id\na,1\nb,2\n",
        " ID ,Name\n1,a\n2,b\n",
        "x,NAME,y,i_d\n,a,,1\n7,b,7,2\n",
        ",name\n1,a\n2,b\n",
        ",\nname,id\n,\na,1\nname,id\nb,2\n,\n",
        "\"name\",\"id\"\n\"a\",\"1\"\n\"\",\"\"\n\"b\",\"2\"\n",
    ] {
        let file = table.file(content);
        for (size, rows) in (1..=file.size()).zip([1, 100].into_iter().cycle()) {
            assert_eq!(
                table.read_in_pieces(&file, size, rows).unwrap(),
                [pair(1, "a"), pair(2, "b")],
                "{content}"
            );
        }
    }
    assert_eq!(table.read("name\na\n").unwrap(), [[Value::Null, text("a")]]);
    assert_eq!(table.read("").unwrap(), Rows::new());
}

#[test]
fn first_line_with_other_names_is_refused() {
    for content in ["1,a\n2,b\n", "id,title\n1,a\n", "id;name\n1;a\n"] {
        assert_fails(
            pairs(&[("csv.header", "true")]).read(content),
            &["input", "lacks the column", "'csv.skip-lines' = '1'"],
        );
    }
    assert_eq!(pairs(&[("csv.skip-lines", "1")]).read("id,title\n1,a\n").unwrap(), [pair(1, "a")]);
    let strict = pairs(&[("csv.header", "true"), ("csv.fail-on-missing-columns", "true")]);
    assert_fails(strict.read("name\na\n"), &["lacks the column `id`"]);
}

#[test]
fn one_is_not_false_and_a_large_decimal_is_not_null() {
    let columns = [("b", Kind::Boolean), ("m", Kind::Decimal(3, 1))];
    for (format, yes, large) in [("csv", "1,1", "true,100"), ("json", r#"{"b":"yes","m":1}"#, r#"{"m":100}"#)]
    {
        let (table, lenient) = (Table::new(format, &columns, &[]), format!("{format}.lenient"));
        assert_fails(table.read(yes), &["column `b`", &lenient]);
        assert_fails(table.read(large), &["column `m`", "'100'"]);
        let rows = Table::new(format, &columns, &[(&lenient, "true")]).read(yes).unwrap();
        assert_eq!(rows, [[Value::Boolean(true), Value::Decimal(10)]]);
    }
}

#[test]
fn header_is_written_once() {
    let written = pairs(&[("csv.header", "true")]).write(&[pair(1, "a"), pair(2, "b c")], 1).unwrap();
    assert_eq!(written, b"id,name\n1,a\n2,\"b c\"\n");
}

#[test]
fn spreadsheet_export_is_read_with_options() {
    let options = [
        ("csv.field-delimiter", ";"),
        ("csv.charset", "windows-1252"),
        ("csv.skip-lines", "2"),
        ("csv.header", "true"),
        ("csv.decimal-separator", ","),
        ("csv.date-order", "DMY"),
    ];
    let table =
        Table::new("csv", &[("s", Kind::STRING), ("m", Kind::Decimal(8, 2)), ("d", Kind::Date)], &options);
    let rows = table.read(b"\"Report\n\ns;m;d\n\xE9;1.234,5;2.1.1970\n").unwrap();
    assert_eq!(rows, [[text("é"), Value::Decimal(123_450), Value::Date(1)]]);
    assert_fails(table.read("\n\ns;m;d\na;1.5;2.1.1970\n"), &["column `m`", "'1.5'"]);
    assert_fails(table.read("\n\ns;m;d\na;1;30.2.1970\n"), &["column `d`", "'30.2.1970'"]);
}

#[test]
fn message_holds_one_record() {
    let table = pairs(&[]);
    assert_eq!(
        table.rows(&table.decode(["1,\"a\nb\"\n", "", "2,c"]).unwrap()),
        [pair(1, "a\nb"), pair(2, "c")]
    );
    assert_fails(table.decode(["1,a", "2,b\n3,c"]), &["the queue, message 2", "more than one"]);
}
