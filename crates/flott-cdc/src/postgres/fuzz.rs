//! Mutated messages and values are read or refused, with no panic.

use std::sync::Arc;

use flott_database::Database;

use super::pgoutput::Message;
use crate::fuzz::{check_seeds, is_decoded, mutated};
use crate::table::SourceColumn;

/// One of each kind, as the protocol's manual lays them out.
fn messages() -> Vec<Vec<u8>> {
    let (table, row): (&[u8], &[u8]) = (b"\0\0\x40\x01", b"\0\x03t\0\0\0\x0242nu");
    let columns = b"f\0\x02\x01id\0\0\0\0\x17\xff\xff\xff\xff\0name\0\0\0\x04\x13\0\0\0\x18";
    let logged: [&[&[u8]]; 7] = [
        &[b"B", &[1; 20]],
        &[b"C", &[1; 25]],
        &[b"R", table, b"public\0orders\0", columns],
        &[b"I", table, b"N", row],
        &[b"U", table, b"O", row, b"N", row],
        &[b"D", table, b"K", row],
        &[b"T\0\0\0\x01\0", table],
    ];
    let keep_alive = [&b"k"[..], &[0; 17]].concat();
    logged.iter().map(|parts| [&b"w"[..], &[0; 24], &parts.concat()].concat()).chain([keep_alive]).collect()
}

#[test]
fn a_mutated_message_is_read_or_refused() {
    let messages = messages();
    assert!(messages.iter().all(|message| Message::parse(message).is_some()));
    check_seeds(20_000, |random| {
        let mutant = mutated(random.choice(&messages).unwrap(), random);
        let message = Message::parse(&mutant);
        if let Some(Message::Change(change)) = &message {
            for tuple in change.old.map(|(tuple, _)| tuple).into_iter().chain(change.new) {
                assert_eq!(tuple.count(), tuple.width());
            }
        }
        message.is_some()
    });
}

#[test]
fn a_mutated_value_is_read_or_refused() {
    let values = [
        ("bool", "t"),
        ("int8", "-9223372036854775808"),
        ("float4", "-1.5e+10"),
        ("numeric", "12345678901234567890.123456"),
        ("money", "-$1,234.56"),
        ("text", "Östra"),
        ("bytea", r"\x00ff10"),
        ("bit", "1010101010"),
        ("varbit", "101"),
        ("date", "2024-02-29"),
        ("time", "23:59:59.999999"),
        ("timetz", "23:59:59.5+05:30"),
        ("timestamp", "2024-02-29 23:59:59.123456"),
        ("timestamp", "294276-12-31 23:59:59"),
        ("timestamptz", "0001-01-01 00:00:00+00"),
        ("interval", "P1Y-2M3DT4H5M6.789S"),
        ("uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
        ("int4", "{1,NULL,-3}"),
        ("text", r#"{"a \"b\"",NULL,c}"#),
        ("bool", "{{t,f},{f,t}}"),
    ];
    let database = Arc::new(Database::parse("jdbc:postgresql://127.0.0.1/shop", []).unwrap());
    check_seeds(5_000, |random| {
        let (native, text) = random.choice(values).unwrap();
        let column = SourceColumn {
            native: native.to_owned(),
            is_array: text.starts_with('{'),
            size: 10,
            digits: random.choice([None, Some(3), Some(6)]).unwrap(),
            ..SourceColumn::default()
        };
        is_decoded(&database, &column, &mutated(text.as_bytes(), random), random)
    });
}
