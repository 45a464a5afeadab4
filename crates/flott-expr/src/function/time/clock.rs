//! Functions that read the clock or the session.

use flott_table::types::{Kind, Timestamp, Value};

use crate::Result;
use crate::expr::{Effect, Expr};
use crate::function::{Call, Family, coerce};

pub(in crate::function) const FUNCTIONS: Family = &[
    ("CURRENT_TIMESTAMP", |call| now(call, &INSTANT)),
    ("NOW", |call| now(call, &INSTANT)),
    ("LOCALTIMESTAMP", |call| now(call, &Kind::Timestamp(3))),
    ("CURRENT_DATE", |call| now(call, &Kind::Date)),
    ("CURRENT_TIME", |call| now(call, &Kind::Time(0))),
    ("LOCALTIME", |call| now(call, &Kind::Time(0))),
    ("CURRENT_ROW_TIMESTAMP", |call| reading(call, INSTANT, 1)),
    ("PROCTIME", |call| reading(call, INSTANT, 1)),
    ("CURRENT_DATABASE", |call| {
        call.arity(0..=0).map(|()| Expr::literal(Value::String(call.context.database.clone()), Kind::STRING))
    }),
];

const INSTANT: Kind = Kind::TimestampLtz(3);

/// The clock as each batch passes, in units of so many milliseconds.
pub(super) fn reading(call: Call, kind: Kind, unit: i64) -> Result<Expr> {
    call.arity(0..=0)?;
    call.with_effect(Effect::Volatile).strict(kind, move |args| {
        let now = chrono::Utc::now().timestamp_millis() / unit;
        args.every().total(|_| now)
    })
}

fn now(call: Call, kind: &Kind) -> Result<Expr> {
    call.arity(0..=0)?;
    let context = call.context;
    let instant = match context.query_start {
        Some(millis) => Expr::literal(Value::Timestamp(Timestamp::from_millis(millis)), INSTANT),
        None => reading(call, INSTANT, 1)?,
    };
    Ok(coerce(instant, kind, context))
}
