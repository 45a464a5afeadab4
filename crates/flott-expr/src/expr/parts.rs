//! Which fields of nested rows expressions read.

use flott_table::types::Parts;

use super::{Expr, Node};

/// The parts of their input's row that expressions read, if `wanted` are read of the row that they make.
pub fn parts_read<'a>(exprs: impl IntoIterator<Item = &'a Expr>, wanted: &Parts) -> Parts {
    let with_parts = |(position, expr)| (expr, wanted.field(position).cloned().unwrap_or(Parts::NONE));
    let mut pending: Vec<(&Expr, Parts)> = exprs.into_iter().enumerate().map(with_parts).collect();
    let mut read = Parts::NONE;
    while let Some((expr, parts)) = pending.pop() {
        match &expr.node {
            Node::Column(column) => read.merge(parts.of_field(*column)),
            Node::Field(row, field) => pending.push((row, parts.of_field(*field))),
            _ => pending.extend(expr.children().iter().map(|child| (child, Parts::All))),
        }
    }
    read
}
