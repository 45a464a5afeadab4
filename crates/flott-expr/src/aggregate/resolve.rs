//! Checks the arguments of an aggregate call, and gives it Flink's type.

use flott_table::types::{Kind, MAX_DECIMAL_PRECISION, Type, Value};
use itertools::Itertools;

use super::AggregateFunction as Function;
use super::bitmap::SetOperator;
use crate::expr::Expr;
use crate::function::{self, Context, coerce, common_type};
use crate::{Error, Result};

/// What a call's surroundings say about it.
#[derive(Clone, Copy, Debug, Default)]
pub struct CallOptions {
    /// Whether it may see no rows: there is no `GROUP BY`, or it has a `FILTER`, or its frame may be empty.
    pub may_be_empty: bool,
    /// `IGNORE NULLS` and `ABSENT ON NULL` are true; `RESPECT NULLS` and `NULL ON NULL` are false.
    pub ignore_nulls: Option<bool>,
}

/// A call whose arguments have been checked.
#[derive(Clone, Debug)]
pub struct Resolved {
    /// It holds the arguments that must be constant.
    pub function: Function,
    /// The others, after any implicit cast.
    pub args: Vec<Expr>,
    /// That of the result.
    pub data_type: Type,
}

/// Each function's name, and the arguments that it takes.
const SIGNATURES: &[(&str, &str)] = &[
    ("APPROX_COUNT_DISTINCT", "one value"),
    ("ARRAY_AGG", "one value"),
    ("AVG", "one number"),
    ("BITMAP_AND_AGG", "one BITMAP"),
    ("BITMAP_AND_CARDINALITY_AGG", "one BITMAP"),
    ("BITMAP_BUILD_AGG", "one INT"),
    ("BITMAP_BUILD_CARDINALITY_AGG", "one INT"),
    ("BITMAP_OR_AGG", "one BITMAP"),
    ("BITMAP_OR_CARDINALITY_AGG", "one BITMAP"),
    ("BITMAP_XOR_AGG", "one BITMAP"),
    ("BITMAP_XOR_CARDINALITY_AGG", "one BITMAP"),
    ("COLLECT", "one value"),
    ("COUNT", "values"),
    ("CUME_DIST", "no arguments"),
    ("DENSE_RANK", "no arguments"),
    ("FIRST_VALUE", "one value"),
    ("JSON_ARRAYAGG", "one value"),
    ("JSON_OBJECTAGG", "a string and a value"),
    ("LAG", "a value, an optional integer and an optional default"),
    ("LAST_VALUE", "one value"),
    ("LEAD", "a value, an optional integer and an optional default"),
    ("LISTAGG", "a string and an optional string literal"),
    ("MAX", "one value that can be ordered"),
    ("MIN", "one value that can be ordered"),
    ("NTILE", "a positive integer literal"),
    ("PERCENTILE", "a number, a constant from 0 to 1 or an array of them, and an optional integer"),
    ("PERCENT_RANK", "no arguments"),
    ("RANK", "no arguments"),
    ("ROW_NUMBER", "no arguments"),
    ("SINGLE_VALUE", "one value"),
    ("STDDEV", "one number"),
    ("STDDEV_POP", "one number"),
    ("STDDEV_SAMP", "one number"),
    ("SUM", "one number"),
    ("VARIANCE", "one number"),
    ("VAR_POP", "one number"),
    ("VAR_SAMP", "one number"),
];

/// The names of all aggregate and ranking functions, sorted.
pub fn names() -> impl Iterator<Item = &'static str> {
    SIGNATURES.iter().map(|(name, _)| *name)
}

/// Whether there is an aggregate or ranking function of this name, in any case.
pub fn is_aggregate(name: &str) -> bool {
    names().any(|known| known.eq_ignore_ascii_case(name))
}

/// Resolves a call of `name`, in any case. `COUNT(*)` has no arguments.
pub fn resolve(name: &str, args: Vec<Expr>, options: CallOptions) -> Result<Resolved> {
    let Some((name, signature)) = SIGNATURES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))
    else {
        return Err(
            Error::invalid(format_args!("there is no aggregate function `{name}`")).suggest(name, names())
        );
    };
    if options.ignore_nulls.is_some() && !matches!(*name, "ARRAY_AGG" | "JSON_ARRAYAGG" | "JSON_OBJECTAGG") {
        return Err(Error::invalid(format_args!("{name} does not take IGNORE NULLS or RESPECT NULLS")));
    }
    let resolved = match *name {
        "JSON_ARRAYAGG" | "JSON_OBJECTAGG" => json(name, &args, options)?,
        _ => numeric(name, &args, options)
            .or_else(|| general(name, &args, options))
            .or_else(|| bitmap(name, &args))
            .or_else(|| positional(name, &args)),
    };
    resolved.ok_or_else(|| {
        let given = args.iter().map(Expr::kind).format(", ");
        Error::invalid(format_args!("{name} takes {signature}, and was given ({given})"))
    })
}

fn resolved(function: Function, args: &[Expr], data_type: Type) -> Option<Resolved> {
    Some(Resolved { function, args: args.to_vec(), data_type })
}

fn converted(expr: &Expr, to: &Kind) -> Expr {
    coerce(expr.clone(), to, &Context::default())
}

fn numeric(name: &str, args: &[Expr], options: CallOptions) -> Option<Resolved> {
    let (value, rest) = args.split_first().filter(|(value, _)| value.kind().is_numeric())?;
    let typed = |least_scale: u8, nullable: bool| {
        let kind = match *value.kind() {
            Kind::Decimal(_, scale) => Kind::Decimal(MAX_DECIMAL_PRECISION, scale.max(least_scale)),
            ref other => other.clone(),
        };
        Type::new(kind, nullable || value.ty.nullable || options.may_be_empty)
    };
    let variance = |sample, root| {
        resolved(Function::Variance { sample, root }, &[converted(value, &Kind::Double)], typed(6, sample))
    };
    match (name, rest) {
        ("SUM", []) => resolved(Function::Sum, args, typed(0, false)),
        ("AVG", []) => resolved(Function::Avg, args, typed(6, false)),
        ("STDDEV" | "STDDEV_SAMP", []) => variance(true, true),
        ("STDDEV_POP", []) => variance(false, true),
        ("VARIANCE" | "VAR_SAMP", []) => variance(true, false),
        ("VAR_POP", []) => variance(false, false),
        ("PERCENTILE", [fractions, frequency @ ..]) => percentile(value, fractions, frequency),
        _ => None,
    }
}

fn percentile(value: &Expr, fractions: &Expr, frequency: &[Expr]) -> Option<Resolved> {
    let kind = match fractions.kind() {
        Kind::Array(element) if element.kind.is_numeric() => Kind::array(Kind::Double.nullable()),
        kind if kind.is_numeric() => Kind::Double,
        _ => return None,
    };
    let fraction = |value: &Value| match *value {
        Value::Float(fraction) if (0.0..=1.0).contains(&fraction) => Some(fraction),
        _ => None,
    };
    let mut args = vec![converted(value, &Kind::Double)];
    let fractions = match converted(fractions, &kind).constant()? {
        // No fractions give NULL, as no values do.
        Value::Array(elements) if elements.is_empty() => {
            args[0] = Expr::null(Kind::Double);
            [0.0].into()
        }
        Value::Array(elements) => elements.iter().map(fraction).collect::<Option<_>>()?,
        single => [fraction(&single)?].into(),
    };
    match frequency {
        [] => {}
        [frequency] if frequency.kind().is_integer() => args.push(frequency.clone()),
        _ => return None,
    }
    resolved(Function::Percentile { fractions }, &args, kind.nullable())
}

fn general(name: &str, args: &[Expr], options: CallOptions) -> Option<Resolved> {
    let like = |value: &Expr| value.ty.with_nullable(value.ty.nullable || options.may_be_empty);
    let joined = |value: &Expr, separator: &str| {
        let data_type = Type::new(Kind::STRING, like(value).nullable);
        resolved(Function::ListAgg { separator: separator.into() }, &args[..1], data_type)
    };
    let has_order = |value: &Expr| !value.kind().is_nested() && !value.kind().is_encoded();
    match (name, args) {
        ("COUNT", _) => resolved(Function::Count, args, Kind::BigInt.not_null()),
        ("APPROX_COUNT_DISTINCT", [_]) => resolved(Function::CountDistinct, args, Kind::BigInt.not_null()),
        ("MIN", [value]) if has_order(value) => resolved(Function::Min, args, like(value)),
        ("MAX", [value]) if has_order(value) => resolved(Function::Max, args, like(value)),
        ("FIRST_VALUE", [value]) => resolved(Function::FirstValue, args, like(value)),
        ("LAST_VALUE", [value]) => resolved(Function::LastValue, args, like(value)),
        ("SINGLE_VALUE", [value]) => resolved(Function::SingleValue, args, value.ty.with_nullable(true)),
        ("COLLECT", [value]) => {
            resolved(Function::Collect, args, Kind::multiset(value.ty.clone()).not_null())
        }
        ("ARRAY_AGG", [value]) => {
            let function = Function::ArrayAgg { keeps_nulls: options.ignore_nulls != Some(true) };
            resolved(function, args, Type::new(Kind::array(value.ty.clone()), like(value).nullable))
        }
        ("LISTAGG", [value]) if value.kind().is_string() => joined(value, ","),
        ("LISTAGG", [value, separator]) if value.kind().is_string() => {
            joined(value, separator.constant()?.as_str()?)
        }
        _ => None,
    }
}

fn bitmap(name: &str, args: &[Expr]) -> Option<Resolved> {
    let mut functions = SetOperator::ALL.into_iter().cartesian_product([false, true]);
    let (operator, cardinality) =
        functions.find(|(operator, cardinality)| operator.name(*cardinality) == name)?;
    let taken = if operator == SetOperator::Build { Kind::Int } else { Kind::Bitmap };
    let value =
        args.iter().exactly_one().ok().filter(|value| function::is_assignable(value.kind(), &taken))?;
    let result = if cardinality { Kind::BigInt } else { Kind::Bitmap };
    resolved(Function::Bitmap { operator, cardinality }, &[converted(value, &taken)], result.nullable())
}

fn json(name: &str, args: &[Expr], options: CallOptions) -> Result<Option<Resolved>> {
    let text = |value: &Expr| function::call("JSON_STRING", vec![value.clone()], &Context::default());
    let data_type = Kind::STRING.not_null();
    Ok(match (name, args) {
        ("JSON_ARRAYAGG", [value]) => {
            let keeps_nulls = options.ignore_nulls == Some(false);
            resolved(Function::JsonArrayAgg { keeps_nulls }, &[text(value)?], data_type)
        }
        ("JSON_OBJECTAGG", [key, value]) if key.kind().is_string() => {
            let keeps_nulls = options.ignore_nulls != Some(true);
            resolved(Function::JsonObjectAgg { keeps_nulls }, &[key.clone(), text(value)?], data_type)
        }
        _ => None,
    })
}

/// The functions of a row's position in its `OVER` window.
fn positional(name: &str, args: &[Expr]) -> Option<Resolved> {
    match (name, args) {
        ("ROW_NUMBER", []) => resolved(Function::RowNumber, args, Kind::BigInt.not_null()),
        ("RANK", []) => resolved(Function::Rank, args, Kind::BigInt.not_null()),
        ("DENSE_RANK", []) => resolved(Function::DenseRank, args, Kind::BigInt.not_null()),
        ("PERCENT_RANK", []) => resolved(Function::PercentRank, args, Kind::Double.not_null()),
        ("CUME_DIST", []) => resolved(Function::CumeDist, args, Kind::Double.not_null()),
        ("NTILE", [buckets]) if buckets.constant()?.as_integer()? > 0 => {
            resolved(Function::Ntile, &[converted(buckets, &Kind::BigInt)], Kind::BigInt.not_null())
        }
        ("LAG" | "LEAD", [value, rest @ ..]) if rest.len() <= 2 => {
            let offset = rest.first().cloned().unwrap_or_else(|| Expr::integer(1));
            let default = rest.get(1).cloned().unwrap_or_else(|| Expr::null(value.kind().clone()));
            if !offset.kind().is_integer() {
                return None;
            }
            let nullable = common_type([&value.ty, &default.ty])?.nullable;
            let kind = if value.kind().is_string() { &Kind::STRING } else { value.kind() };
            let args = [converted(value, kind), converted(&offset, &Kind::BigInt), converted(&default, kind)];
            let function = if name == "LAG" { Function::Lag } else { Function::Lead };
            resolved(function, &args, Type::new(kind.clone(), nullable))
        }
        _ => None,
    }
}
