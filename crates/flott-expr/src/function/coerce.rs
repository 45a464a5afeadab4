//! Casts, explicit and implicit, and the type that several types have in common.

use flott_table::cast::{CastOptions, can_cast};
use flott_table::types::{Field, Kind, MAX_DECIMAL_PRECISION, Type, Value};

use super::{Context, legacy_cast};
use crate::expr::{Expr, Node};
use crate::{Error, Result};

/// `CAST(expr AS to)`, or `TRY_CAST` if `null_on_error`.
pub fn cast(expr: Expr, to: &Kind, null_on_error: bool, context: &Context) -> Result<Expr> {
    let from = expr.kind();
    if !can_cast(from, to) || (from.is_interval() && to.is_numeric()) {
        let error = Error::invalid(format_args!("cannot cast {from} to {to}"));
        return Err(match (from, to) {
            _ if from.is_numeric() && to.is_timestamp() => error.with_hint("try TO_TIMESTAMP_LTZ(number, 0)"),
            _ if from.is_timestamp() && to.is_numeric() => {
                error.with_hint("try UNIX_TIMESTAMP(CAST(timestamp AS STRING))")
            }
            _ => error,
        });
    }
    if to.is_string() && expr.as_call().is_some_and(|(name, _)| name.starts_with("OBJECT_")) {
        return Err(Error::unsupported("a cast of a structured value to text").with_hint("try JSON_STRING"));
    }
    // Flink's planner keeps the digits with which a constant FLOAT was written.
    if let (Kind::Float, Kind::Double, Some(&Value::Float(number))) = (from, to, expr.as_literal()) {
        let written = (number as f32).to_string().parse().unwrap_or(number);
        return Ok(Expr::literal(Value::Float(written), Kind::Double));
    }
    if context.legacy_casts && legacy_cast::differs(from, to) {
        return legacy_cast::legacy_cast(expr, to, context);
    }
    if !null_on_error {
        return Ok(coerce(expr, to, context));
    }
    let options = CastOptions { zone: context.zone, null_on_error };
    Ok(Expr::new(Node::Cast(Box::new(expr), options), to.clone().nullable()))
}

/// Casts to a kind that is known to be reachable, such as a [`common_type`]. A literal stays a literal.
pub fn coerce(expr: Expr, to: &Kind, context: &Context) -> Expr {
    if expr.kind() == to {
        return expr;
    }
    let (ty, literal) = (Type::new(to.clone(), expr.ty.nullable), expr.as_literal().is_some());
    let cast = Expr::new(Node::Cast(Box::new(expr), CastOptions::strict(context.zone)), ty);
    if literal { cast.fold() } else { cast }
}

/// Whether a query's column of kind `from` may be inserted into a table's column of kind `to`.
pub fn is_assignable(from: &Kind, to: &Kind) -> bool {
    match (from, to) {
        (Kind::Null, _) => true,
        _ if from.is_numeric() && matches!(to, Kind::Decimal(..)) => true,
        _ if from.is_numeric() && to.is_numeric() => numeric_rank(from) <= numeric_rank(to),
        _ if from.is_string() => to.is_string(),
        _ if from.is_binary() => to.is_binary(),
        (Kind::Timestamp(_), Kind::Date | Kind::Time(_)) => true,
        _ if from.is_timestamp() => to.is_timestamp(),
        (Kind::Time(_), Kind::Time(_)) => true,
        (Kind::Array(a), Kind::Array(b)) | (Kind::Multiset(a), Kind::Multiset(b)) => {
            is_assignable(&a.kind, &b.kind)
        }
        (Kind::Map(a, x), Kind::Map(b, y)) => {
            is_assignable(&a.kind, &b.kind) && is_assignable(&x.kind, &y.kind)
        }
        (Kind::Row(a), Kind::Row(b)) => {
            a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| is_assignable(&a.ty.kind, &b.ty.kind))
        }
        _ => from == to,
    }
}

/// Converts a query's column for a table's column of kind `to`; `None` if it is not assignable.
///
/// A string that is longer than its own type says is left to `table.exec.sink.type-length-enforcer`.
pub fn assign(expr: Expr, to: &Kind, context: &Context) -> Option<Expr> {
    is_assignable(expr.kind(), to).then(|| match (expr.kind().length(), to.length()) {
        (Some(from), Some(room)) if from <= room && matches!(to, Kind::VarChar(_) | Kind::VarBinary(_)) => {
            expr
        }
        _ => coerce(expr, to, context),
    })
}

fn numeric_rank(kind: &Kind) -> u8 {
    match kind {
        Kind::TinyInt => 0,
        Kind::SmallInt => 1,
        Kind::Int => 2,
        Kind::BigInt => 3,
        Kind::Decimal(..) => 4,
        Kind::Float => 5,
        _ => 6,
    }
}

/// The narrowest type that all of `types` widen to, as for the branches of a `CASE` or a `UNION`.
pub fn common_type<'a>(types: impl IntoIterator<Item = &'a Type>) -> Option<Type> {
    let mut types = types.into_iter();
    let first = types.next()?.clone();
    types.try_fold(first, |common, next| common_pair(&common, next))
}

fn common_pair(a: &Type, b: &Type) -> Option<Type> {
    Some(Type::new(common_kind(&a.kind, &b.kind)?, a.nullable || b.nullable))
}

pub(super) fn common_kind(a: &Kind, b: &Kind) -> Option<Kind> {
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Kind::Null, other) | (other, Kind::Null) => other.clone(),
        _ if a.is_numeric() && b.is_numeric() => common_number(a, b),
        _ if a.is_string() && b.is_string() => Kind::VarChar(a.length().max(b.length())?),
        _ if a.is_binary() && b.is_binary() => Kind::VarBinary(a.length().max(b.length())?),
        (Kind::Time(p), Kind::Time(q)) => Kind::Time(*p.max(q)),
        (Kind::Timestamp(p) | Kind::TimestampLtz(p), Kind::Timestamp(q) | Kind::TimestampLtz(q)) => {
            if q > p {
                b.clone()
            } else {
                a.clone()
            }
        }
        (Kind::Array(a), Kind::Array(b)) => Kind::array(common_pair(a, b)?),
        (Kind::Multiset(a), Kind::Multiset(b)) => Kind::multiset(common_pair(a, b)?),
        (Kind::Map(a, x), Kind::Map(b, y)) => Kind::map(common_pair(a, b)?, common_pair(x, y)?),
        (Kind::Row(a), Kind::Row(b)) if a.len() == b.len() => {
            let fields =
                a.iter().zip(b.iter()).map(|(a, b)| Some(Field::new(&a.name, common_pair(&a.ty, &b.ty)?)));
            Kind::Row(fields.collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

/// [`common_kind`] by Flink's second set of rules, which `COALESCE`, `GREATEST` and their kin follow.
pub(super) fn merged_kind(a: &Kind, b: &Kind) -> Option<Kind> {
    match (a, b) {
        (Kind::Decimal(..), Kind::Float) => Some(Kind::Float),
        (Kind::Float, Kind::Double) => Some(Kind::Double),
        (Kind::Array(a), Kind::Array(b)) => Some(Kind::array(merged_pair(a, b)?)),
        (Kind::Map(a, x), Kind::Map(b, y)) => Some(Kind::map(merged_pair(a, b)?, merged_pair(x, y)?)),
        (Kind::Timestamp(p), Kind::TimestampLtz(q)) | (Kind::TimestampLtz(p), Kind::Timestamp(q)) => {
            Some(Kind::TimestampLtz(*p.max(q)))
        }
        (Kind::Date, Kind::Timestamp(_)) | (Kind::Timestamp(_), Kind::Date) => Some(Kind::Date),
        _ => common_kind(a, b),
    }
}

pub(super) fn merged_pair(a: &Type, b: &Type) -> Option<Type> {
    Some(Type::new(merged_kind(&a.kind, &b.kind)?, a.nullable || b.nullable))
}

fn common_number(a: &Kind, b: &Kind) -> Kind {
    // To Flink's planner a FLOAT is as precise as a DOUBLE, so the first of them wins.
    if a.is_floating() && b.is_floating() {
        return a.clone();
    }
    if !matches!(a, Kind::Decimal(..)) && !matches!(b, Kind::Decimal(..)) {
        return std::cmp::max_by_key(a, b, |kind| numeric_rank(kind)).clone();
    }
    let Some(((p, s), (q, t))) = a.decimal_digits().zip(b.decimal_digits()) else { return Kind::Double };
    let whole = (p - s).max(q - t);
    let scale = s.max(t).min(MAX_DECIMAL_PRECISION - whole);
    Kind::Decimal(whole + scale, scale)
}
