//! What the fuzz tests of both logs share.

#[path = "../../../tests/mutation.rs"]
mod mutation;

use std::sync::Arc;

use fastrand::Rng;
use flott_database::Database;
use flott_table::TableOptions;
use flott_table::types::{Field, Kind};

pub(crate) use self::mutation::{check_seeds, mutated};
use crate::table::SourceColumn;
use crate::values::{ValueDecoder, ValueOptions};

/// Decodes a column's text as each type that it can be declared to have, under some of Debezium's options. Says whether
/// any took it.
pub(crate) fn is_decoded(
    database: &Arc<Database>,
    column: &SourceColumn,
    text: &[u8],
    random: &mut Rng,
) -> bool {
    let options = [
        ("debezium.decimal.handling.mode", "double"),
        ("debezium.binary.handling.mode", "base64"),
        ("debezium.time.precision.mode", "connect"),
        ("debezium.bigint.unsigned.handling.mode", "long"),
        ("debezium.interval.handling.mode", "string"),
    ];
    let options: TableOptions = options.into_iter().filter(|_| random.u8(..4) == 0).collect();
    let options = ValueOptions::read(&options).unwrap();
    let kinds = [
        Kind::Boolean,
        Kind::Int,
        Kind::BigInt,
        Kind::Double,
        Kind::Decimal(38, 6),
        Kind::STRING,
        Kind::BYTES,
        Kind::Date,
        Kind::Time(3),
        Kind::Timestamp(9),
        Kind::TimestampLtz(6),
        Kind::array(Kind::Int.nullable()),
        Kind::array(Kind::STRING.nullable()),
    ];
    let decoder =
        |kind: Kind| ValueDecoder::new(database, &options, column, &Field::new("c", kind.nullable())).ok();
    kinds.into_iter().filter_map(decoder).filter(|decoder| decoder.decode(1, |_| Some(text)).is_ok()).count()
        > 0
}
