//! Arithmetic with intervals. As in Flink, a `TIMESTAMP_LTZ` moves in UTC, whatever the session's zone.

use flott_table::cast::ticks_of;
use flott_table::types::{
    Kind, MILLIS_PER_DAY, Timestamp, Value, civil_from_days, days_from_civil, days_in_month,
};

use super::{Unit, WEEK, times};
use crate::Result;
use crate::expr::{Effect, Expr};
use crate::function::arithmetic::{Operator, compute};
use crate::function::{self, Call, Family, Param};

pub(in crate::function) const FUNCTIONS: Family =
    &[("TIMESTAMPADD", timestamp_add), ("TIMESTAMPDIFF", timestamp_diff), ("OVERLAPS", overlaps)];

/// An arithmetic operator, of whose operands at least one is a date, a time or an interval.
pub(in crate::function) fn operator(mut call: Call, operator: Operator) -> Result<Expr> {
    let commutes = matches!(operator, Operator::Add | Operator::Multiply);
    if commutes && (call.kind(1).is_datetime() || call.kind(0).is_numeric()) {
        call.args.swap(0, 1);
    }
    let (left, right) = (call.kind(0).clone(), call.kind(1).clone());
    let (additive, scales) = (
        matches!(operator, Operator::Add | Operator::Subtract),
        matches!(operator, Operator::Multiply | Operator::Divide),
    );
    if additive && left.is_datetime() && right.is_interval() {
        return shift(call, if operator == Operator::Add { 1 } else { -1 });
    }
    if !left.is_interval() || !((additive && left == right) || (scales && right.is_integer())) {
        return Err(call
            .mismatch("an interval can be added to a time or to its like, or scaled by an integer")
            .with_hint("for the time between two, use TIMESTAMPDIFF"));
    }
    call.coerce(1, &left);
    let kernel = if left == Kind::IntervalYearMonth { compute::<i32> } else { compute::<i64> };
    call.strict(left, move |args| kernel(args, operator, true))
}

/// The same day of another month, or that month's last.
fn add_months(days: i64, months: i64) -> i64 {
    let (year, month, day) = civil_from_days(days);
    let months = year * 12 + i64::from(month) - 1 + months;
    let (year, month) = (months.div_euclid(12), months.rem_euclid(12) as u32 + 1);
    days_from_civil(year, month, day.min(days_in_month(year, month)))
}

/// Moves the first argument by `sign` times the second, an interval.
fn shift(mut call: Call, sign: i64) -> Result<Expr> {
    let (kind, by_months) = (call.kind(0).clone(), *call.kind(1) == Kind::IntervalYearMonth);
    if by_months {
        call.coerce(1, &Kind::BigInt);
    } else if matches!(kind, Kind::Timestamp(..=3) | Kind::TimestampLtz(..=3)) {
        let operator = if sign > 0 { Operator::Add } else { Operator::Subtract };
        return call
            .with_effect(Effect::Harmless)
            .strict(kind, move |args| compute::<i64>(args, operator, false));
    }
    call.strict(kind.clone(), move |args| {
        let amounts = args.numbers::<i64>(1);
        let amount = |row| amounts.at(row).wrapping_mul(sign);
        if let Kind::Timestamp(precision) | Kind::TimestampLtz(precision) = kind {
            let ticks = args.numbers::<i64>(0);
            return args.strict().try_map(|row| {
                let time = Timestamp::from_ticks(ticks.at(row), precision);
                let millis = match by_months {
                    true => (add_months(time.days(), amount(row)) - time.days()).wrapping_mul(MILLIS_PER_DAY),
                    false => amount(row),
                };
                ticks_of(Timestamp { millis: time.millis.wrapping_add(millis), ..time }, precision).map(Some)
            });
        }
        let values = args.numbers::<i32>(0);
        args.strict().total(|row| {
            let value = i64::from(values.at(row));
            (match (&kind, by_months) {
                (Kind::Date, true) => add_months(value, amount(row)),
                (Kind::Date, false) => value + amount(row) / MILLIS_PER_DAY,
                (_, true) => value,
                (_, false) => (value + amount(row) % MILLIS_PER_DAY).rem_euclid(MILLIS_PER_DAY),
            }) as i32
        })
    })
}

fn timestamp_add(mut call: Call) -> Result<Expr> {
    call.expect(&[Param::Any, Param::Long, Param::Any], &[])?;
    let (unit, context) = (Unit::of(&call, 0)?, call.context);
    match (call.kind(2), unit) {
        (Kind::Date, Unit::Millis(..MILLIS_PER_DAY)) => call.coerce(2, &Kind::Timestamp(6)),
        (&Kind::Timestamp(..3), Unit::Millis(1)) => call.coerce(2, &Kind::Timestamp(3)),
        (kind, _) if kind.is_datetime() => {}
        _ => return Err(call.mismatch("the last argument must be a date or a time")),
    }
    let length = match unit {
        Unit::Millis(millis) => Expr::literal(Value::Interval(millis), Kind::IntervalDayTime),
        Unit::Months(months) => Expr::literal(Value::Interval(months), Kind::IntervalYearMonth),
    };
    let (time, count) = (call.args.remove(2), call.args.remove(1));
    let interval = function::call("*", vec![length, count], context)?.fold();
    function::call("+", vec![time, interval], context)
}

/// The whole months from `start` to `end`, where a month from the 31st may end on the 28th.
fn months_between(start: Timestamp, end: Timestamp) -> i64 {
    let (first, last) = (start.days().min(end.days()), start.days().max(end.days()));
    let month = |days| {
        let (year, month, _) = civil_from_days(days);
        year * 12 + i64::from(month)
    };
    let apart = month(last) - month(first);
    let months = (apart - i64::from(add_months(first, apart) > last)) * (end.days() - start.days()).signum();

    months
        - i64::from(
            add_months(start.days(), months) == end.days() && end.milli_of_day() < start.milli_of_day(),
        )
}

/// The kinds of two arguments that can be subtracted.
fn subtractable(call: &Call, indices: [usize; 2]) -> Result<[Kind; 2]> {
    let kinds = indices.map(|index| call.kind(index).clone());
    let instants = kinds.each_ref().map(|kind| matches!(kind, Kind::TimestampLtz(_)));
    if !kinds.iter().all(Kind::is_datetime) || instants[0] != instants[1] {
        return Err(call.mismatch("it takes two dates or times, of which both or neither are TIMESTAMP_LTZ"));
    }
    Ok(kinds)
}

/// `(end - start) unit`, whose unit only chooses between the two kinds of interval.
pub(in crate::function) fn difference(call: Call) -> Result<Expr> {
    let (by_months, kinds) = (matches!(Unit::of(&call, 2)?, Unit::Months(_)), subtractable(&call, [0, 1])?);
    call.strict(if by_months { Kind::IntervalYearMonth } else { Kind::IntervalDayTime }, move |args| {
        let (ends, starts) = (times(args, 0, &kinds[0]), times(args, 1, &kinds[1]));
        match by_months {
            true => args.strict().map(|row| Some(months_between(starts(row), ends(row)) as i32)),
            false => args.strict().map(|row| Some(ends(row).millis.wrapping_sub(starts(row).millis))),
        }
    })
}

fn timestamp_diff(mut call: Call) -> Result<Expr> {
    call.arity(3..=3)?;
    // For units below a second, Flink counts whole seconds and multiplies.
    let per_second = match call.symbol(0)? {
        "MILLISECOND" => Some(Expr::integer(1_000)),
        "MICROSECOND" => Some(Expr::integer(1_000_000)),
        "NANOSECOND" => Some(Expr::literal(Value::Integer(1_000_000_000), Kind::BigInt)),
        _ => None,
    };
    if let Some(per_second) = per_second {
        let context = call.context;
        call.args[0] = Expr::symbol("SECOND");
        return function::call("*", vec![timestamp_diff(call)?, per_second], context);
    }
    let (unit, kinds) = (Unit::of(&call, 0)?, subtractable(&call, [1, 2])?);
    call.strict(Kind::Int, move |args| {
        let (starts, ends) = (times(args, 1, &kinds[0]), times(args, 2, &kinds[1]));
        args.strict().map(|row| {
            Some(match unit {
                // Flink first counts whole seconds in an INT.
                Unit::Millis(length) if unit == WEEK => {
                    i64::from((ends(row).millis.wrapping_sub(starts(row).millis) / 1_000) as i32) * 1_000
                        / length
                }
                Unit::Millis(millis) => ends(row).millis.wrapping_sub(starts(row).millis) / millis,
                Unit::Months(months) => months_between(starts(row), ends(row)) / months,
            } as i32)
        })
    })
}

/// Two periods, each a start and an end or a length, overlap if they share an instant.
fn overlaps(call: Call) -> Result<Expr> {
    call.arity(4..=4)?;
    let apply = |name, a: &Expr, b: &Expr| function::call(name, vec![a.clone(), b.clone()], call.context);
    let period = |start: &Expr, end: &Expr| -> Result<_> {
        if !start.kind().is_datetime() {
            return Err(call.mismatch("a period starts with a date or a time"));
        }
        let end = if end.kind().is_interval() { apply("+", start, end)? } else { end.clone() };
        let ordered = apply("<=", start, &end)?;
        let choose = |a: &Expr, b: &Expr| {
            function::call("CASE", vec![ordered.clone(), a.clone(), b.clone()], call.context)
        };
        Ok((choose(start, &end)?, choose(&end, start)?))
    };
    let (left, right) = (period(&call.args[0], &call.args[1])?, period(&call.args[2], &call.args[3])?);
    Ok(Expr::and([apply(">=", &left.1, &right.0)?, apply(">=", &right.1, &left.0)?]))
}
