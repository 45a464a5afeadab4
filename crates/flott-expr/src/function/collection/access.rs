//! Functions that read one value from a collection.

use arrow::array::{Array, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use flott_runtime::Error;
use flott_table::types::{Kind, Type, Value};

use super::lists::{Lists, comparator, first_nulls, pick};
use super::{element_type, expect_array_and_element, ordered_element_type};
use crate::Result;
use crate::expr::{Args, Effect, Expr};
use crate::function::{Call, Param, common_type};

pub(super) fn cardinality(call: Call) -> Result<Expr> {
    call.arity(1..=1)?;
    if !matches!(call.kind(0), Kind::Array(_) | Kind::Map(..) | Kind::Multiset(_)) {
        return Err(call.mismatch("the argument must be an ARRAY, a MAP or a MULTISET"));
    }
    call.with_effect(Effect::Harmless).strict(Kind::Int, |args| {
        let lists = Lists::new(args, 0);
        args.strict().total(|row| lists.range(row).len() as i32)
    })
}

pub(super) fn element(call: Call) -> Result<Expr> {
    call.arity(1..=1)?;
    let ty = element_type(&call, 0)?.with_nullable(true);
    call.returning(ty, |args| {
        let (lists, mut longest) = (Lists::new(args, 0), 0);
        let elements = pick(&lists.elements, args.rows, first_nulls(args), |row| {
            longest = longest.max(lists.range(row).len());
            lists.range(row).next()
        });
        match longest {
            0 | 1 => elements,
            _ => Err(Error::bad_input(format_args!(
                "ELEMENT got an array with more than one element: {longest}"
            ))),
        }
    })
}

/// `collection[index]`.
pub(super) fn item(mut call: Call) -> Result<Expr> {
    call.arity(2..=2)?;
    match call.kind(0).clone() {
        Kind::Array(element) => {
            call.expect_at(1, Param::Long)?;
            if let Some(Value::Integer(index @ ..1)) = call.args[1].constant() {
                return Err(
                    call.mismatch(format_args!("an array's index starts at 1, and this one is {index}"))
                );
            }
            call.with_effect(Effect::Harmless).returning(element.with_nullable(true), |args| {
                let (lists, index) = (Lists::new(args, 0), args.numbers::<i64>(1));
                pick(&lists.elements, args.rows, args.strict().into_nulls(), |row| {
                    lists.range(row).nth(usize::try_from(index.at(row)).ok()?.checked_sub(1)?)
                })
            })
        }
        Kind::Map(key, value) => map_item(call, &key, &value),
        Kind::Multiset(element) => map_item(call, &element, &Kind::Int.nullable()),
        Kind::Row(fields) => {
            let position = match call.args[1].constant() {
                Some(Value::String(name)) => fields.iter().position(|field| field.name == name),
                Some(Value::Integer(number)) => usize::try_from(number).ok().and_then(|n| n.checked_sub(1)),
                _ => None,
            };
            let field = position.and_then(|position| call.args[0].clone().field(position));
            field.ok_or_else(|| call.mismatch("the index must be a constant that names a field"))
        }
        Kind::Variant => crate::function::json::variant::item(call),
        _ => Err(call.mismatch("only an ARRAY, a MAP, a ROW or a VARIANT has items")),
    }
}

fn map_item(mut call: Call, key: &Type, value: &Type) -> Result<Expr> {
    let common = common_type([key, &call.args[1].ty])
        .ok_or_else(|| call.mismatch(format_args!("the map's keys are {}", key.kind)))?;
    if common.to_arrow() != key.to_arrow() {
        call.coerce(0, &Kind::map(common.clone(), value.clone()));
    }
    if common.to_arrow() != call.kind(1).to_arrow() {
        call.coerce(1, &common.kind);
    }
    call.returning(value.with_nullable(true), |args| {
        let maps = Lists::new(args, 0);
        let find = finder(args, &maps, maps.keys())?;
        pick(maps.elements.as_struct().column(1), args.rows, args.strict().into_nulls(), find)
    })
}

/// Finds the first of a row's `candidates` that equals the second argument.
fn finder(
    args: &Args,
    lists: &Lists,
    candidates: &dyn Array,
) -> flott_runtime::Result<impl Fn(usize) -> Option<usize>> {
    let needle = &args.operands[1];
    let compare = comparator(candidates, &needle.array)?;
    Ok(move |row| lists.range(row).find(|&index| compare(index, needle.position(row)).is_eq()))
}

pub(super) fn contains(mut call: Call) -> Result<Expr> {
    expect_array_and_element(&mut call)?;
    let ty = Type::new(Kind::Boolean, call.args[0].ty.nullable);
    call.returning(ty, |args| {
        let (lists, nulls) = (Lists::new(args, 0), first_nulls(args));
        let find = finder(args, &lists, &lists.elements)?;
        args.every()
            .map(|row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then(|| find(row).is_some()))
    })
}

pub(super) fn position(mut call: Call) -> Result<Expr> {
    expect_array_and_element(&mut call)?;
    call.strict(Kind::Int, |args| {
        let lists = Lists::new(args, 0);
        let find = finder(args, &lists, &lists.elements)?;
        args.strict()
            .map(|row| Some(find(row).map_or(0, |index| (index - lists.range(row).start + 1) as i32)))
    })
}

/// `ARRAY_MAX`, or else `ARRAY_MIN`.
pub(super) fn extreme(call: Call, greatest: bool) -> Result<Expr> {
    call.arity(1..=1)?;
    let ty = ordered_element_type(&call)?.with_nullable(true);
    call.returning(ty, move |args| {
        let lists = Lists::new(args, 0);
        let compare = comparator(&lists.elements, &lists.elements)?;
        let elements = &lists.elements;
        let floats = elements.data_type().is_floating().then(|| cast(elements, &DataType::Float64));
        let floats = floats.transpose().map_err(Error::internal)?;
        let floats = floats.as_ref().map(|floats| floats.as_primitive::<Float64Type>().values());
        // As with Java's `<`, nothing is less or greater than a NaN.
        let is_less =
            |a: usize, b: usize| floats.map_or_else(|| compare(a, b).is_lt(), |all| all[a] < all[b]);
        let beats = |next, best| if greatest { is_less(best, next) } else { is_less(next, best) };
        pick(elements, args.rows, first_nulls(args), |row| {
            let present = lists.range(row).filter(|&index| elements.is_valid(index));
            present.reduce(|best, next| if beats(next, best) { next } else { best })
        })
    })
}
