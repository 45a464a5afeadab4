//! Functions that treat arrays and the keys of maps as sets.

use hashbrown::HashSet;

use super::lists::{Lists, gather, identities};
use super::{element_type, entry_types};
use crate::Result;
use crate::expr::{Args, Expr};
use crate::function::Call;

/// `ARRAY_DISTINCT` of one array, or `ARRAY_UNION` of two.
pub(super) fn distinct(mut call: Call, arrays: usize) -> Result<Expr> {
    call.arity(arrays..=arrays)?;
    let ty = call.merge()?;
    element_type(&call, 0)?;
    call.returning(ty, |args| {
        let inputs = Lists::all(args);
        let order: Vec<_> = (0..inputs.len()).collect();
        first_of_each(args, &inputs, &identities(inputs.iter().map(|lists| &lists.elements))?, &order)
    })
}

pub(super) fn map_union(mut call: Call) -> Result<Expr> {
    call.arity(1..)?;
    let ty = call.merge()?;
    entry_types(&call, 0)?;
    call.returning(ty, |args| {
        let inputs = Lists::all(args);
        let last_first: Vec<_> = (0..inputs.len()).rev().collect();
        first_of_each(args, &inputs, &identities(inputs.iter().map(Lists::keys))?, &last_first)
    })
}

/// Goes through the inputs in `order`, and keeps the first element of each identity.
fn first_of_each(
    args: &Args,
    inputs: &[Lists],
    identities: &[arrow::row::Rows],
    order: &[usize],
) -> flott_runtime::Result<arrow::array::ArrayRef> {
    let sources: Vec<_> = inputs.iter().map(|lists| lists.elements.as_ref()).collect();
    let mut seen = HashSet::new();
    gather(&sources, args.rows, args.strict().into_nulls(), |row, picks| {
        seen.clear();
        for &source in order {
            let unseen =
                inputs[source].range(row).filter(|&index| seen.insert(identities[source].row(index)));
            picks.extend(unseen.map(|index| (source, index)));
        }
    })
}

/// `ARRAY_INTERSECT`, or else `ARRAY_EXCEPT`.
pub(super) fn compare(mut call: Call, in_second: bool) -> Result<Expr> {
    call.arity(2..=2)?;
    let ty = call.merge()?;
    element_type(&call, 0)?;
    call.returning(ty, move |args| {
        let inputs = Lists::all(args);
        let identities = identities(inputs.iter().map(|lists| &lists.elements))?;
        let mut others = HashSet::new();
        gather(&[&inputs[0].elements], args.rows, args.strict().into_nulls(), |row, picks| {
            others.clear();
            others.extend(inputs[1].range(row).map(|index| identities[1].row(index)));
            // Changing the set keeps a repeat of the element out.
            let kept = inputs[0].range(row).filter(|&index| {
                let element = identities[0].row(index);
                if in_second { others.remove(&element) } else { others.insert(element) }
            });
            picks.extend(kept.map(|index| (0, index)));
        })
    })
}
