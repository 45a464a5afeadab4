//! Comparisons, `BETWEEN` and `IN`.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::kernels::cmp;
use arrow::row::{RowConverter, SortField};
use flott_runtime::Error;
use flott_table::PlanVersion;
use flott_table::cast::{CastOptions, cast};
use flott_table::types::{Kind, Type, Value};
use hashbrown::HashSet;

use super::coerce::common_kind;
use super::{Call, Context, Family, coerce};
use crate::Result;
use crate::expr::{Args, Effect, Expr};

pub(super) const FUNCTIONS: Family = &[
    ("=", |call| compare(call, Comparison::Equal)),
    ("<>", |call| compare(call, Comparison::NotEqual)),
    ("<", |call| compare(call, Comparison::Less)),
    ("<=", |call| compare(call, Comparison::LessOrEqual)),
    (">", |call| compare(call, Comparison::Greater)),
    (">=", |call| compare(call, Comparison::GreaterOrEqual)),
    ("IS DISTINCT FROM", |call| distinct(call, true)),
    ("IS NOT DISTINCT FROM", |call| distinct(call, false)),
    ("BETWEEN", |call| between(&call, 1, 2)),
    ("BETWEEN SYMMETRIC", |call| Ok(Expr::or([between(&call, 1, 2)?, between(&call, 2, 1)?]))),
    ("IN", in_list),
];

/// From this many constants on, `IN` looks a value up instead of comparing it with each.
const LOOKUP_THRESHOLD: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    /// As in Java, NaN has no order and equals nothing.
    #[inline]
    fn holds(self, order: Option<Ordering>) -> bool {
        match self {
            Comparison::Equal => order.is_some_and(Ordering::is_eq),
            Comparison::NotEqual => order.is_none_or(Ordering::is_ne),
            Comparison::Less => order.is_some_and(Ordering::is_lt),
            Comparison::LessOrEqual => order.is_some_and(Ordering::is_le),
            Comparison::Greater => order.is_some_and(Ordering::is_gt),
            Comparison::GreaterOrEqual => order.is_some_and(Ordering::is_ge),
        }
    }

    /// Compares two arguments of the given kind.
    pub(super) fn apply(self, args: &Args, kind: &Kind) -> flott_runtime::Result<BooleanArray> {
        let (left, right) = (&args.operands[0], &args.operands[1]);
        let by_row = |order: &dyn Fn(usize) -> Option<Ordering>| {
            let values = BooleanBuffer::collect_bool(args.rows, |row| self.holds(order(row)));
            Ok(BooleanArray::new(values, args.strict().into_nulls()))
        };
        let kernel = match (kind, self) {
            (Kind::Float, _) => return Ok(self.floating::<f32>(args)),
            (Kind::Double, _) => return Ok(self.floating::<f64>(args)),
            _ if kind.is_nested() || *kind == Kind::Null => {
                let value = |index: usize, row| {
                    let operand = &args.operands[index];
                    sorted(Value::from_array(&operand.array, operand.position(row), kind))
                };
                return by_row(&|row| value(0, row).partial_cmp(&value(1, row)));
            }
            (_, Comparison::Equal) => cmp::eq,
            (_, Comparison::NotEqual) => cmp::neq,
            (_, Comparison::Less) => cmp::lt,
            (_, Comparison::LessOrEqual) => cmp::lt_eq,
            (_, Comparison::Greater) => cmp::gt,
            (_, Comparison::GreaterOrEqual) => cmp::gt_eq,
        };
        kernel(left, right).map_err(Error::internal)
    }

    fn floating<T: arrow::datatypes::ArrowNativeType>(self, args: &Args) -> BooleanArray {
        let (left, right) = (args.numbers::<T>(0), args.numbers::<T>(1));
        let values = BooleanBuffer::collect_bool(args.rows, |row| {
            self.holds(left.at(row).partial_cmp(&right.at(row)))
        });
        BooleanArray::new(values, args.strict().into_nulls())
    }
}

/// The value with each map's entries in order, since their order does not tell maps apart.
fn sorted(value: Value) -> Value {
    match value {
        Value::Array(values) => Value::Array(values.into_iter().map(sorted).collect()),
        Value::Row(values) => Value::Row(values.into_iter().map(sorted).collect()),
        Value::Map(entries) => Value::Map(
            itertools::sorted(entries.into_iter().map(|(key, value)| (sorted(key), sorted(value)))).collect(),
        ),
        other => other,
    }
}

/// Whether `expr` is an exact literal that `kind` holds without loss, so that a column needs no cast.
fn fits(expr: &Expr, kind: &Kind, context: &Context) -> bool {
    let alike = (expr.kind().is_exact_numeric() && kind.is_exact_numeric())
        || matches!((expr.kind(), kind), (Kind::Timestamp(_), Kind::Timestamp(_)));
    alike
        && expr.as_literal().is_some_and(|value| {
            coerce(coerce(expr.clone(), kind, context), expr.kind(), context).as_literal() == Some(value)
        })
}

/// The kind in which two values are compared.
pub(super) fn comparable_kind(left: &Expr, right: &Expr, context: &Context) -> Option<Kind> {
    Some(match (left.kind(), right.kind()) {
        (kind, _) if fits(right, kind, context) => kind.clone(),
        (_, kind) if fits(left, kind, context) => kind.clone(),
        (text, time) | (time, text) if text.is_string() && time.is_datetime() => time.clone(),
        (text, number) | (number, text) if text.is_string() && number.is_numeric() => {
            common_kind(number, &Kind::BigInt)?
        }
        // With equal precisions the right side decides whether instants or wall clocks are compared.
        (
            a @ (Kind::Timestamp(p) | Kind::TimestampLtz(p)),
            b @ (Kind::Timestamp(q) | Kind::TimestampLtz(q)),
        ) => {
            if p > q {
                a.clone()
            } else {
                b.clone()
            }
        }
        (a, b) => common_kind(a, b)?,
    })
}

/// Reads text that is tested for equality with a date or a time. As in Flink, only a literal must be a valid one:
/// other text that is not becomes `NULL`.
pub(super) fn parse_leniently(call: &mut Call) -> Result<()> {
    let is_parsed = |&index: &usize| {
        call.kind(index).is_string()
            && call.args[index].as_literal().is_none()
            && call.kind(1 - index).is_datetime()
    };
    let Some(index) = (0..2).find(is_parsed).filter(|_| call.context.version > PlanVersion::V1) else {
        return Ok(());
    };
    let (from, to) = (call.kind(index).clone(), call.kind(1 - index).clone());
    let options = CastOptions { zone: call.context.zone, null_on_error: true };
    let parse = Call::new(call.name, vec![call.args[index].clone()], call.context).named(format!("AS {to}"));
    call.args[index] =
        parse.returning(to.clone().nullable(), move |args| cast(&args.array(0)?, &from, &to, options))?;
    Ok(())
}

/// Gives both arguments one layout, and returns their kind.
fn align(call: &mut Call) -> Result<Kind> {
    call.arity(2..=2)?;
    let kind = comparable_kind(&call.args[0], &call.args[1], call.context)
        .ok_or_else(|| call.mismatch("the values cannot be compared"))?;
    // A literal such as 9999-12-31 is beyond all nanosecond timestamps, so their last digits do not matter.
    let beyond = |arg: &Expr| {
        arg.as_literal().is_some() && coerce(arg.clone(), &kind, call.context).as_literal().is_none()
    };
    let kind = match kind {
        Kind::Timestamp(7..) if call.args.iter().any(beyond) => Kind::Timestamp(6),
        Kind::TimestampLtz(7..) if call.args.iter().any(beyond) => Kind::TimestampLtz(6),
        _ => kind,
    };
    for index in 0..2 {
        let same_unit = call.kind(index).to_arrow() == kind.to_arrow()
            && std::mem::discriminant(call.kind(index)) == std::mem::discriminant(&kind);
        if !(same_unit || (call.kind(index).is_string() && kind.is_string())) {
            call.coerce(index, &kind);
        }
    }
    Ok(kind)
}

fn compare(mut call: Call, comparison: Comparison) -> Result<Expr> {
    call.arity(2..=2)?;
    let equality = matches!(comparison, Comparison::Equal | Comparison::NotEqual);
    if let (true, Some(("ROW", left)), Some(("ROW", right))) =
        (equality, call.args[0].as_call(), call.args[1].as_call())
        && left.len() == right.len()
    {
        let fields = left
            .iter()
            .zip(right)
            .map(|(a, b)| super::call(call.name, vec![a.clone(), b.clone()], call.context));
        let fields = fields.collect::<Result<Vec<_>>>()?;
        return Ok(if comparison == Comparison::Equal { Expr::and(fields) } else { Expr::or(fields) });
    }
    if equality && (0..2).any(|index| call.kind(index).is_string() && call.kind(1 - index).is_numeric()) {
        return Err(call
            .mismatch("Flink does not convert between text and numbers here")
            .with_hint("add a CAST"));
    }
    if !equality && call.args.iter().any(|arg| arg.kind().is_encoded()) {
        return Err(call.mismatch("the values have no order"));
    }
    if !equality && (call.kind(0), call.kind(1)) == (&Kind::Float, &Kind::Double) {
        call.coerce(0, &Kind::Double);
    }
    let with_decimal = call.args.iter().any(|arg| matches!(arg.kind(), Kind::Decimal(..)));
    let nullable = call.any_nullable();
    if equality {
        parse_leniently(&mut call)?;
    }
    let kind = align(&mut call)?;
    let call = call.with_effect(Effect::Harmless);
    if call.any_nullable() && !nullable {
        return call.returning(Kind::Boolean.not_null(), move |args| {
            let (holds, known) = comparison.apply(args, &kind)?.into_parts();
            Ok(Arc::new(BooleanArray::new(known.map_or(holds.clone(), |known| &holds & known.inner()), None)))
        });
    }
    if with_decimal && kind.is_floating() {
        // Against a DECIMAL, Flink puts NaN above all numbers and -0 below 0.
        return call.strict(Kind::Boolean, move |args| {
            let (left, right) = (args.numbers::<f64>(0), args.numbers::<f64>(1));
            let ranked = |number: f64| if number.is_nan() { f64::NAN } else { number };
            args.strict()
                .total(|row| comparison.holds(Some(ranked(left.at(row)).total_cmp(&ranked(right.at(row))))))
        });
    }
    call.strict(Kind::Boolean, move |args| Ok(Arc::new(comparison.apply(args, &kind)?)))
}

fn distinct(mut call: Call, wanted: bool) -> Result<Expr> {
    call.arity(2..=2)?;
    let given = call.args.clone();
    parse_leniently(&mut call)?;
    if call.args != given {
        // Text that does not parse differs from `NULL` too.
        let test = |name, args: &[Expr]| super::call(name, args.to_vec(), call.context);
        let both_null = Expr::and([test("IS NULL", &given[..1])?, test("IS NULL", &given[1..])?]);
        let same = Expr::or([both_null, test("IS TRUE", &[test("=", &call.args)?])?]);
        return if wanted { test("NOT", &[same]) } else { Ok(same) };
    }
    let kind = align(&mut call)?;
    call.with_effect(Effect::Harmless).returning(Kind::Boolean.not_null(), move |args| {
        let equal = Comparison::Equal.apply(args, &kind)?;
        let [left, right] = [0, 1].map(|index| {
            args.operands[index]
                .nulls(args.rows)
                .map_or_else(|| BooleanBuffer::new_set(args.rows), NullBuffer::into_inner)
        });
        let differs = &(&left ^ &right) | &(&(&left & &right) & &!equal.values());
        Ok(Arc::new(BooleanArray::new(if wanted { differs } else { !&differs }, None)))
    })
}

fn against(call: &Call, operator: &str, index: usize) -> Result<Expr> {
    super::call(operator, vec![call.args[0].clone(), call.args[index].clone()], call.context)
}

fn between(call: &Call, low: usize, high: usize) -> Result<Expr> {
    call.arity(3..=3)?;
    Ok(Expr::and([against(call, ">=", low)?, against(call, "<=", high)?]))
}

fn in_list(mut call: Call) -> Result<Expr> {
    call.arity(2..)?;
    let candidates = 1..call.args.len();
    // Against a list of constants a FLOAT stays one, though `=` would widen it.
    let is_exact = |arg: &Expr| arg.as_literal().is_some() && arg.kind().is_exact_numeric();
    if *call.kind(0) == Kind::Float && call.args[1..].iter().all(is_exact) {
        candidates.clone().for_each(|index| call.coerce(index, &Kind::Float));
    }
    // Text is looked for among the texts of numbers and times, so '01' is not in (1, 2).
    let compares_text = call.context.version > PlanVersion::V1;
    if call.kind(0).is_string() && compares_text {
        for index in candidates.clone() {
            if call.kind(index).is_numeric() || call.kind(index).is_datetime() {
                call.coerce(index, &Kind::STRING);
            }
        }
    }
    let kinds =
        candidates.clone().map(|index| comparable_kind(&call.args[0], &call.args[index], call.context));
    let kind = kinds.reduce(|a, b| common_kind(&a?, &b?)).flatten();
    let constant = call.args[1..].iter().all(|candidate| candidate.as_literal().is_some());
    let Some(kind) =
        kind.clone().filter(|kind| constant && candidates.len() >= LOOKUP_THRESHOLD && !kind.is_nested())
    else {
        // Unlike `=`, a list converts its text to numbers, and fails on text that is no date.
        let mixed = call.args.iter().any(|arg| arg.kind().is_string());
        if let Some(kind) =
            kind.filter(|kind| mixed && (kind.is_numeric() || kind.is_datetime() && compares_text))
        {
            (0..call.args.len()).for_each(|index| call.coerce(index, &kind));
        }
        return candidates.map(|index| against(&call, "=", index)).collect::<Result<Vec<_>>>().map(Expr::or);
    };
    (0..call.args.len()).for_each(|index| call.coerce(index, &kind));
    let Some(values) = call.args.drain(1..).map(|candidate| candidate.constant()).collect::<Option<Vec<_>>>()
    else {
        return Err(call.mismatch(format_args!("a value of the list is not a valid {kind}")));
    };
    let set = ValueSet::new(&values, &kind).map_err(crate::Error::internal)?;
    let ty = Type::new(Kind::Boolean, call.any_nullable() || set.has_null);
    call.args.push(Expr::literal(Value::Array(values), Kind::array(kind.nullable())));
    call.named("IN".to_owned()).returning(ty, move |args| set.find(args))
}

struct ValueSet {
    converter: RowConverter,
    members: HashSet<Box<[u8]>>,
    has_null: bool,
}

impl ValueSet {
    fn new(values: &[Value], kind: &Kind) -> flott_runtime::Result<ValueSet> {
        let converter = RowConverter::new(vec![SortField::new(kind.to_arrow())]).map_err(Error::internal)?;
        let rows = converter.convert_columns(&[Value::array_of(values, kind)?]).map_err(Error::internal)?;
        let members = rows.iter().map(|row| row.data().into()).collect();
        Ok(ValueSet { converter, members, has_null: values.iter().any(Value::is_null) })
    }

    fn find(&self, args: &Args) -> flott_runtime::Result<ArrayRef> {
        let rows = self.converter.convert_columns(&[args.array(0)?]).map_err(Error::internal)?;
        args.strict().map(|row| {
            Some(self.members.contains(rows.row(row).data())).filter(|&found| found || !self.has_null)
        })
    }
}
