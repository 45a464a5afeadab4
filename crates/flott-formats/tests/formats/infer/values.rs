//! Each untidy column gives the values of its clean twin, or a refusal that names the cause and the option.

use flott_runtime::Result;
use itertools::Itertools;

use super::infer;
use crate::{Rows, assert_fails, text};

/// A CSV file whose column `v` has the values between the bars.
fn csv(values: &str, given: &[(&str, &str)]) -> Result<(String, Rows)> {
    infer("a.csv", format!("v\n\"{}\"\n", values.replace('|', "\"\n\"")), given)
}

/// The same, as JSON's strings.
fn json(values: &str, given: &[(&str, &str)]) -> Result<(String, Rows)> {
    infer("a.json", values.split('|').map(|value| format!("{{\"v\":\"{value}\"}}\n")).join(""), given)
}

#[track_caller]
fn check_same(untidy: &[&str], clean: &str, columns: &str) {
    let clean = csv(clean, &[]).unwrap();
    assert_eq!(clean.0, columns);
    for values in untidy {
        assert_eq!(csv(values, &[]).unwrap(), clean, "{values}");
        assert_eq!(json(values, &[]).unwrap(), clean, "{values} in JSON");
    }
}

#[test]
fn dates_are_read_in_any_certain_spelling() {
    let untidy = [
        "5 Mar 2024|28 Nov 2024",
        "05-MAR-2024|28-NOV-2024",
        "05Mar2024|28Nov2024",
        "March 5th, 2024|Thursday, November 28, 2024",
        "5. März 2024|28 de noviembre de 2024",
        "2024/3/5|2024/11/28",
        "2024-3-5|2024-11-28",
        "2024.03.05|2024.11.28",
        "2024年3月5日|2024年11月28日",
        "5/3/2024|28/11/2024",
        "3/5/2024|11/28/2024",
        " 2024-03-05|28 Nov 2024",
    ];
    check_same(&untidy, "2024-03-05|2024-11-28", "(v DATE)");
}

#[test]
fn instants_are_read_at_any_offset() {
    let untidy = [
        "2024-10-27 02:30:00+02|2024-10-27 02:10:00+01",
        "2024-10-27T02:30:00+02:00|2024-10-27T01:10:00Z",
        "2024-10-27T06:00:00+0530|2024-10-26T20:10-05:00",
        "2024-10-27 00:30:00 UTC|2024-10-27 02:10:00 +0100 CET",
        "2024-10-27 02:30:00 CEST|2024-10-27T02:10:00+01:00[Europe/Paris]",
        "Sun, 27 Oct 2024 00:30:00 GMT|27/Oct/2024:02:10:00 +0100",
        "Sun Oct 27 00:30:00 +0000 2024|Sun Oct 27 2024 02:10:00 GMT+0100 (Central European Standard Time)",
        "20241027T003000Z|2024-10-26 21:10:00 America/New_York",
    ];
    check_same(&untidy, "2024-10-27 00:30:00Z|2024-10-27 01:10:00Z", "(v TIMESTAMP_LTZ(0))");
}

#[test]
fn timestamps_and_times_may_differ_in_form() {
    let untidy = [
        "2024-03-05|2024-03-05T14:05",
        "2024-03-05 0:00|Mar 5, 2024 2:05 PM",
        "2024/3/5 0:00|2024-03-05 14:05:00",
    ];
    check_same(&untidy, "2024-03-05 00:00:00|2024-03-05 14:05:00", "(v TIMESTAMP(0))");
    check_same(&["2024-03-05 14:05:00,25"], "2024-03-05 14:05:00.25", "(v TIMESTAMP(2))");
    check_same(&["9:05|14:30", "09:05 AM|02:30 PM"], "09:05:00|14:30:00", "(v TIME(0))");
    let never = "9999-12-31 23:59:59.9999999|2024-03-05 00:00:00.0000000";
    assert_eq!(csv(never, &[]).unwrap().0, "(v TIMESTAMP(6))");
    let both = infer("a.csv", "a,b\n2024-03-05 10:00:00,2024-03-05T10:00:00\n", &[]).unwrap().1.remove(0);
    assert_eq!(both[0], both[1]);
}

#[test]
fn amounts_in_one_currency_are_numbers() {
    let untidy = [
        "$45.10|$1207.25|-$3.5",
        "$45.10|$1,207.25|($3.50)",
        "45.10 €|1207.25 €|−3.50 €",
        "USD 45.10|USD 1207.25|USD -3.50",
        "CHF 45.10|CHF 1'207.25|CHF 3.50-",
        "45.10|1,207.25|(3.50)",
    ];
    check_same(&untidy, "45.10|1207.25|-3.5", "(v DOUBLE)");
    check_same(&["CHF 45.-|CHF 7.–", "45,- €|7,- €", "Rs. 45|Rs. 7"], "45|7", "(v BIGINT)");
    check_same(&["₹1,23,456|₹7"], "123456|7", "(v BIGINT)");
    check_same(&["inf|1.5"], "Infinity|1.5", "(v DOUBLE)");
}

#[test]
fn two_texts_never_become_one_number() {
    let late = format!("{}|+19999", (0..20_000).join("|"));
    for values in [
        "1.1|1.10",
        "1E5|10E4",
        "100000|1e5",
        "+1|1",
        "1|1.0|22",
        "0.5|.5",
        "1e-400|0",
        "1e3|9007199254740993|9007199254740992",
        &late,
    ] {
        assert_fails(csv(values, &[]), &["`v`", "one number", "'type.v' = 'STRING'"]);
        let kept = csv(values, &[("type.v", "STRING")]).unwrap().1;
        assert_eq!(kept, values.split('|').map(|value| [text(value)]).collect_vec());
        assert!(json(values, &[]).is_err() || json(values, &[]).unwrap().1 == kept, "{values}");
    }
    assert_eq!(csv("1.1|1.10", &[("type.v", "DOUBLE")]).unwrap().1, csv("1.1|1.1", &[]).unwrap().1);
    assert_fails(infer("a.json", "{\"a\":{\"v\":[1.1,1.10]}}", &[]), &["'type.a.v'"]);
    let named = infer("a.csv", "version,unit_price\n1.1,3.5\n1.10,3.50\n", &[]).unwrap();
    assert_eq!(infer("a.csv", "version\n1.9\n1.10\n", &[]).unwrap().1, [[text("1.9")], [text("1.10")]]);
    assert_eq!(named.0, "(version STRING, unit_price DOUBLE)");
    assert_eq!(infer("a.csv", "rate,qty\n3.5,3\n3.50,3.0\n", &[]).unwrap().0, "(rate DOUBLE, qty DOUBLE)");
}

#[test]
fn numbers_that_stay_apart_are_numbers() {
    for values in ["45.10|3.5|7", "0.00|-0.00|1.5", "1.0|2.5|1e-05|1.0", "+1|-2|3"] {
        assert!(["(v DOUBLE)", "(v BIGINT)"].contains(&csv(values, &[]).unwrap().0.as_str()), "{values}");
    }
    assert_eq!(infer("a.json", "{\"v\":[1,1.0,2.50]}", &[]).unwrap().0, "(v ARRAY<DOUBLE>)");
}

#[test]
fn codes_and_words_stay_text() {
    for values in [
        "00501|10001|10002",
        "536365|536366|C536379",
        "12|14|14b",
        "192.168.100.200|192.168.100.201",
        "1.2.10|(555) 123-4567|x",
        "9:00-17:00|10:00-18:00",
        "09:05|14:30",
        "36 months|60 months",
        "ada|7|cy",
        "May|June",
        "2011-12|2012-13|2010-11",
        "item9|item10",
        "5 Main|12 Oak",
    ] {
        assert_eq!(csv(values, &[]).unwrap().1, values.split('|').map(|value| [text(value)]).collect_vec());
    }
    assert_eq!(json("10001|94105", &[]).unwrap().0, "(v STRING)");
    assert_eq!(infer("a.json", "{\"userId\":\"9\"}\n{\"userId\":\"10\"}", &[]).unwrap().0, "(userId STRING)");
}

#[test]
fn a_column_that_would_sort_wrongly_is_refused() {
    for (values, cause, remedy) in [
        ("12.5|7|about 12", "'about 12'", "DOUBLE"),
        ("12|7|#DIV/0!", "'#DIV/0!'", "BIGINT"),
        ("12|7|open|open|open", "'open'", "BIGINT"),
        ("$5|€5", "units differ", "BIGINT"),
        ("$1.2M|$30.5M", "'$1.2M'", "DOUBLE"),
        ("NGN 5.10|NGN 70.00", "'NGN'", "DOUBLE"),
        ("9 crates|12 crates", "'crates'", "BIGINT"),
        ("Q1 2024|Q4 2023", "'Q1 2024'", "DATE"),
        ("2024-9|2024-10|2024-11", "'2024-9'", "DATE"),
        ("5 %|70 %", "'5 %'", "BIGINT"),
        ("1|2-|3", "negative", "BIGINT"),
        ("2024-03-05|2024-03-06|2024-02-30 or so", "'2024-02-30 or so'", "DATE"),
        ("Mar 2024|Nov 2023", "'Mar 2024'", "DATE"),
        ("2024-03-05 10:00:00|2024-03-05 10:00:00+01", "time zone", "TIMESTAMP_LTZ"),
        ("2024-03-05 10:00:00 IST", "no certain time or zone", "DATE"),
    ] {
        for (format, read) in [("csv", csv as fn(&str, &[(&str, &str)]) -> _), ("json", json)] {
            if format == "json" && values == "1|2-|3" {
                continue;
            }
            assert_fails(read(values, &[]), &[cause, "'type.v' = 'STRING'"]);
            assert_eq!(read(values, &[("type.v", "STRING")]).unwrap().0, "(v STRING)");
            let ignore = format!("{format}.ignore-parse-errors");
            assert!(read(values, &[("type.v", remedy), (&ignore, "true")]).unwrap().0.contains(remedy));
        }
    }
    assert_fails(infer("a.csv", "qty\n9\n10\n1O\n", &[]), &["'1O'"]);
    assert_fails(infer("a.csv", "qty\n9\n10\nnone yet\ntbd\n", &[]), &["'none yet'"]);
    for values in ["R 9.00|R 10.00", "9.50 Euro|10 Euro", "9.50 CR|10.00 DR", "9|100|free|ask|soon"] {
        let content = format!("price\n{}\n", values.replace('|', "\n"));
        assert_fails(infer("a.csv", content, &[]), &["'type.price'"]);
    }
    assert_fails(csv("9|10|n.a.|--", &[]), &["'n.a.'"]);
    assert_fails(csv("1", &[("type.w", "STRING")]), &["'type.w' names no column"]);
    assert_fails(csv("1|N/A|-", &[("csv.null-literal", "N/A")]), &["'-'", "'type.v'"]);
}

#[test]
fn durations_and_weeks_stay_text_only_if_they_sort_so() {
    for values in ["36:00:00|100:15:00|48:30:00", "2024-W9|2024-W10"] {
        assert_fails(csv(values, &[]), &["sort wrongly", "'type.v' = 'STRING'"]);
    }
    for values in ["36:00:00|99:15:00|48:30:00", "2024-W09|2024-W10"] {
        assert_eq!(csv(values, &[]).unwrap().0, "(v STRING)");
    }
}

#[test]
fn doubtful_dates_wait_for_their_order() {
    let clean = csv("2024-03-05|2023-11-04", &[]).unwrap();
    for (values, order) in [
        ("05/03/2024|04/11/2023", "DMY"),
        ("3/5/24|11/4/23", "MDY"),
        ("24-03-05|23-11-04", "YMD"),
        ("5-Mar-24|4-Nov-23", "DMY"),
    ] {
        assert_fails(csv(values, &[]), &["'csv.date-order'"]);
        assert_fails(json(values, &[]), &["'json.date-order'"]);
        assert_eq!(csv(values, &[("csv.date-order", order)]).unwrap(), clean);
        assert_eq!(json(values, &[("json.date-order", order)]).unwrap(), clean);
    }
    let serials = "order_date\n45356\n45234\n";
    assert_fails(infer("a.csv", serials, &[]), &["count of days", "'type.order_date' = 'DATE'"]);
    assert_eq!(infer("a.csv", serials, &[("type.order_date", "DATE")]).unwrap().1, clean.1);
}

#[test]
fn empty_rows_and_repeated_headers_are_no_rows() {
    let clean = infer("a.csv", "id,n\n1,2\n2,3\n", &[]).unwrap();
    for content in [
        "id,n\n1,2\n,\n2,3\n,\n",
        ",\n\"id\",\"n\"\n1,2\n \t, \n\"\",\"\"\n2,3\n,,",
        "id,n\n1,2\nid,n\n2,3\n",
    ] {
        assert_eq!(infer("a.csv", content, &[]).unwrap(), clean, "{content}");
    }
    assert_eq!(infer("a.csv", "1,2\n,\n2,3\n", &[("csv.header", "false")]).unwrap().1, clean.1);
    assert_eq!(infer("a.csv", "\nn\n1\n\n\"\"\n\n", &[]).unwrap().1.len(), 4);
    assert_eq!(infer("a.csv", "1\n\n2\n", &[("csv.header", "false")]).unwrap().1.len(), 3);
    assert_eq!(infer("a.csv", "id,n\n1,2\n\"\",\n\"\",\"\"\n", &[]).unwrap().1.len(), 3);
    assert_eq!(infer("a.csv", "id,n\n1,2\n,\n", &[("csv.skip-empty-rows", "false")]).unwrap().1.len(), 2);
}

#[test]
fn a_row_of_totals_is_refused_with_the_pattern_that_skips_it() {
    let rows = "a,12.25\nb,30\nc,7.5\n";
    let clean = infer("a.csv", format!("s,n\n{rows}"), &[]).unwrap();
    for (content, pattern) in [
        (format!("s,n\n{rows}Total,49.75\n"), r#"^[" ]*Total[" ]*,"#),
        (format!("s,n\n{rows}\"Grand total:\",50\n,\n"), r#"^[" ]*Grand total:[" ]*,"#),
        (format!("s,n\nSumme,49.75\n{rows}"), r#"^[" ]*Summe[" ]*,"#),
        (format!("s,n\n{rows}Total rows: 3,\n"), r"\bTotal\b"),
        (format!("s,n\n{rows},49.75\n"), r#"^[" ]*,"#),
        (format!("s,n\n{rows}All (net),49.75\n"), r#"^[" ]*All \(net\)[" ]*,"#),
        ("s,n\na,12.25\nb,30\nEast Total,42.25\nc,7.5\nWest Total,7.5\n".to_owned(), r"\bTotal\b"),
    ] {
        assert_fails(
            infer("a.csv", &content, &[]),
            &["may be a total", &format!("'csv.skip-pattern' = '{pattern}'")],
        );
        assert_eq!(infer("a.csv", &content, &[("csv.skip-pattern", pattern)]).unwrap(), clean);
        assert!(infer("a.csv", &content, &[("csv.skip-pattern", "")]).unwrap().1.len() > 3);
    }
    let named = infer("a.csv", format!("s,Total\n{rows}Total,49.75\n"), &[("csv.skip-pattern", "Total")]);
    assert_eq!(named.unwrap().1, clean.1);
    for content in
        ["s,n\na,1\nb,2\nc,3\nd,6\n", "s,n\nShell,5\nTotal,7\nBP,1\n", "s,n\nAlien,5\nTotal Recall,7\n"]
    {
        assert_eq!(infer("a.csv", content, &[]).unwrap().1.len(), content.lines().count() - 1);
    }
}

#[test]
fn whatever_is_inferred_can_be_read_and_makes_no_value_null() {
    let mut random = fastrand::Rng::with_seed(4);
    let families = [
        "1|12|0|345|.|,|.|-|+| |e|E5|$|€|(|)|%| kg|é|inf|NaN|12345678901234567890",
        "2024-03-05|5 Mar 2024|3/5/2024|28.11.2024|9999-12-31| |T|9:05|24:00|10:00:00|.5|.1234567|Z|+02| PM|年|\u{A0}",
    ];
    for round in 0..200 {
        let parts = families[round % 2].split('|').collect_vec();
        let value = |random: &mut fastrand::Rng| {
            (0..random.usize(1..5)).map(|_| parts[random.usize(..parts.len())]).join("")
        };
        let values = (0..random.usize(1..3)).map(|_| value(&mut random)).join("|");
        for read in [csv, json] {
            match read(&values, &[]) {
                Ok((_, rows)) => {
                    let filled = values.split('|').filter(|value| !value.trim().is_empty()).count();
                    assert!(rows.iter().filter(|row| !row[0].is_null()).count() >= filled, "{values}");
                }
                Err(error) => assert!(error.message().contains("OPTIONS("), "{values}: {error}"),
            }
        }
    }
}
