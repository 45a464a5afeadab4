use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use flott_table::types::{Field, Kind, Value};

use super::{KeyTable, Probe, RowCodec, Rows, row_hashes};

fn text(text: &str) -> Value {
    Value::String(text.to_owned())
}

/// Checks each value's bytes, which are worked out from the module's description, and that they decode.
#[track_caller]
fn check(kind: Kind, cases: &[(Value, &[u8])]) {
    let padded = [&Value::Null].into_iter().chain(cases.iter().map(|(value, _)| value));
    let array = Value::array_of(padded, &kind).unwrap().slice(1, cases.len());
    let codec = RowCodec::new([kind.to_arrow()]);
    let rows = codec.encode(std::slice::from_ref(&array), cases.len());
    assert_eq!(Vec::from_iter(rows.iter()), Vec::from_iter(cases.iter().map(|(_, bytes)| *bytes)));
    assert_eq!(codec.decode(rows.iter()).unwrap(), [array]);
    for row in rows.iter() {
        assert!(codec.decode([&row[..row.len() - 1]]).is_err(), "{row:?} decodes without its last byte");
    }
}

#[test]
fn values_of_fixed_width_keep_their_stored_form() {
    check(Kind::Null, &[(Value::Null, &[0])]);
    check(
        Kind::Boolean,
        &[(Value::Boolean(true), &[1, 1]), (Value::Boolean(false), &[1, 0]), (Value::Null, &[0, 0])],
    );
    check(Kind::SmallInt, &[(Value::Integer(-2), &[1, 0xfe, 0xff]), (Value::Null, &[0, 0, 0])]);
    check(Kind::Date, &[(Value::Date(258), &[1, 2, 1, 0, 0])]);
    check(Kind::Double, &[(Value::Float(2.0), &[1, 0, 0, 0, 0, 0, 0, 0, 0x40])]);
    check(Kind::Decimal(5, 2), &[(Value::Decimal(7), &[&[1, 7][..], &[0; 15]].concat())]);
}

#[test]
fn other_values_keep_their_stored_form() {
    let long = "x".repeat(127);
    let stored = [&[0x80, 1], long.as_bytes()].concat();
    check(
        Kind::STRING,
        &[(text(""), &[1]), (Value::Null, &[0]), (text("é"), &[3, 0xc3, 0xa9]), (text(&long), &stored)],
    );
    let list = Value::Array(vec![text("a"), Value::Null]);
    let strings = Kind::array(Kind::STRING.nullable());
    check(
        strings.clone(),
        &[(Value::Array(Vec::new()), &[1]), (Value::Null, &[0]), (list.clone(), &[4, 2, b'a', 0])],
    );
    let row = Kind::row([Field::new("n", Kind::TinyInt.nullable()), Field::new("s", strings.nullable())]);
    check(
        row,
        &[(Value::Null, &[0]), (Value::Row(vec![Value::Integer(5), list]), &[7, 1, 5, 4, 2, b'a', 0])],
    );
}

#[test]
fn a_key_table_agrees_with_a_map() {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut table, mut model) = (KeyTable::default(), HashMap::<Vec<u8>, u32>::new());
    for _ in 0..5_000 {
        // Lengths on both sides of the longest key that a slot holds, followed by another row's bytes.
        let value = "k".repeat(random.usize(..40)) + random.choice(["", "\0", "a"]).unwrap();
        let column = Value::array_of([&text(&value), &text("next")], &Kind::STRING).unwrap();
        let rows = Rows::encode(&[column], 2);
        let key = rows.row(0);
        assert_eq!(table.find(key), model.get(key).copied());
        if random.bool() {
            table.intern_rows(&rows, 0..1, |_, id, new| {
                assert_eq!(model.insert(key.to_vec(), id), (!new).then_some(id));
            });
        } else if let Some(id) = model.remove(key) {
            table.remove(id);
        }
        assert_eq!(table.ids().count(), model.len());
        assert!(model.iter().all(|(key, &id)| table.key(id) == &key[..]));
    }
    assert!(table.id_limit() <= 120 && table.size() < 16 << 10, "removed keys are not freed");
}

#[test]
fn a_prefixed_key_is_the_key_of_all_its_bytes() {
    let texts =
        Vec::from_iter((0..40).map(|length| text(&"abcdefghijklmnopqrstuvwxyz0123456789ABCD"[..length])));
    let keys = Rows::encode(&[Value::array_of(&texts, &Kind::STRING).unwrap()], texts.len());
    let mut table = KeyTable::default();
    for (prefix, row) in itertools::iproduct!([0, 0x8182_8384_u32], 0..texts.len()) {
        let (id, is_new) = table.insert_prefixed(prefix, Probe::at(&keys, row));
        assert!(is_new);
        assert_eq!(table.find(&[&prefix.to_le_bytes(), keys.row(row)].concat()), Some(id));
    }
}

#[test]
fn a_table_that_prefetches_numbers_keys_in_their_order_of_arrival() {
    let (mut random, mut model) = (fastrand::Rng::with_seed(3), HashMap::new());
    let (mut table, mut ids) = (KeyTable::default(), Vec::new());
    for _ in 0..100 {
        let keys: Vec<i64> = (0..random.usize(..2000)).map(|_| random.i64(0..50_000)).collect();
        table.intern(&Rows::encode(&[Arc::new(Int64Array::from(keys.clone()))], keys.len()), &mut ids);
        let id_of = |key| {
            let next = model.len() as u32;
            *model.entry(key).or_insert(next)
        };
        assert_eq!(ids, Vec::from_iter(keys.into_iter().map(id_of)));
    }
}

#[test]
fn a_row_hashes_as_its_bytes_do() {
    let mut random = fastrand::Rng::with_seed(1);
    let numbers = Int64Array::from_iter((0..50).map(|row| (row > 0).then(|| random.i64(..))));
    let narrow = numbers.unary::<_, arrow::datatypes::Int32Type>(|number| number as i32);
    for column in [Arc::new(numbers) as ArrayRef, Arc::new(narrow)] {
        for columns in [[column.slice(0, 40)], [column.slice(3, 40)]] {
            let expected: Vec<_> = Rows::encode(&columns, 40).iter().map(flott_runtime::hash_bytes).collect();
            assert_eq!(row_hashes(&columns, 40), expected);
        }
    }
}
