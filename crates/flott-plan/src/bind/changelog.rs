//! `FROM_CHANGELOG` and `TO_CHANGELOG`, which turn a column of codes into the kinds of rows, and back.

use std::iter;

use flott_table::RowKind;
use flott_table::types::Value;
use itertools::Itertools;

use super::hints::TableHints;
use super::scope::{Frame, require};
use super::window::by_parameter;
use super::{Binder, unique_names};
use crate::parse::ast::{self, Name, Path, TableArgument, TableArgumentValue};
use crate::plan::{Changelog, Conversion, Node, Plan};
use crate::{Error, Result};

const KINDS: [(&str, RowKind); 4] = [
    ("INSERT", RowKind::Insert),
    ("UPDATE_BEFORE", RowKind::UpdateBefore),
    ("UPDATE_AFTER", RowKind::UpdateAfter),
    ("DELETE", RowKind::Delete),
];

pub(super) fn is_changelog_function(name: &Path) -> bool {
    matches!(&*name.to_string().to_uppercase(), "FROM_CHANGELOG" | "TO_CHANGELOG")
}

impl Binder<'_> {
    pub(super) fn changelog_function(&mut self, name: &Path, args: &[TableArgument]) -> Result<Plan> {
        let function = name.to_string().to_uppercase();
        let usage = || {
            Error::invalid(format_args!(
                "{function} takes input => TABLE name, and optionally op => DESCRIPTOR(column) and op_mapping => MAP[…]"
            ))
        };
        let slots = by_parameter(args, &["input", "op", "op_mapping"]).map_err(|place| usage().at(place))?;
        let table = match slots[0] {
            Some(TableArgumentValue::Table { table, partition_by }) if partition_by.is_empty() => table,
            _ => return Err(usage()),
        };
        let op = match slots[1] {
            None => Name { text: "op".to_owned(), place: name.place() },
            Some(TableArgumentValue::Descriptor(names)) if names.len() == 1 => names[0].clone(),
            Some(_) => return Err(usage()),
        };
        let reads_codes = function == "FROM_CHANGELOG";
        let codes = match slots[2] {
            None => KINDS.map(|(code, kind)| (code.to_owned(), kind)).into(),
            Some(TableArgumentValue::Scalar(tree)) => {
                self.codes(tree, reads_codes).map_err(|error| error.at(tree.place))?
            }
            Some(_) => return Err(usage()),
        };
        let (input, scope) = self.table_ref(table, &TableHints::default())?;
        let width = input.width();
        let shown = (0..width).filter(|column| !scope.hidden.contains(column));
        let (conversion, columns): (_, Vec<_>) = if reads_codes {
            let column = require(&scope.columns, &op)?;
            if !input.schema[column].ty.kind.is_string() {
                return Err(Error::invalid(format_args!("the codes in `{op}` must be strings")).at(op.place));
            }
            (Conversion::From(input.column(column)), shown.filter(|&other| other != column).collect())
        } else {
            (Conversion::To(op.text), iter::once(width).chain(shown).collect())
        };
        let plan = Plan::new(Node::Changelog(Changelog { input: Box::new(input), conversion, codes }));
        let plan = plan.at(name.place()).select(columns);
        let (exprs, names) = (plan.columns(), unique_names(plan.names()));
        Ok(plan.project(exprs, names))
    }

    /// A key of the map may list several codes, or several kinds.
    fn codes(&mut self, tree: &ast::Expr, reads_codes: bool) -> Result<Vec<(String, RowKind)>> {
        let not_constant = || Error::invalid("`op_mapping` must be a constant MAP of strings");
        let Some(Value::Map(entries)) = self.expr(tree, &mut Frame::empty("op_mapping"))?.constant() else {
            return Err(not_constant());
        };
        let mut codes = Vec::new();
        for (keys, value) in &entries {
            let (keys, value) = keys.as_str().zip(value.as_str()).ok_or_else(not_constant)?;
            for key in keys.split(',').map(str::trim) {
                let (code, kind) = if reads_codes { (key, value.trim()) } else { (value, key) };
                let Some(&(_, kind)) = KINDS.iter().find(|(name, _)| *name == kind) else {
                    let known = KINDS.iter().map(|(name, _)| name).join(", ");
                    return Err(Error::invalid(format_args!(
                        "'{kind}' is no kind of change; use one of {known}"
                    )));
                };
                codes.push((code.to_owned(), kind));
            }
        }
        let has = |kind| codes.iter().any(|(_, other)| *other == kind);
        if reads_codes && has(RowKind::UpdateAfter) && !has(RowKind::UpdateBefore) {
            return Err(Error::invalid("`op_mapping` has UPDATE_AFTER, and so needs UPDATE_BEFORE too"));
        }
        let is_ambiguous = match reads_codes {
            true => !codes.iter().map(|(code, _)| code).all_unique(),
            false => !codes.iter().map(|(_, kind)| kind.as_str()).all_unique(),
        };
        if is_ambiguous { Err(Error::invalid("`op_mapping` has a key twice")) } else { Ok(codes) }
    }
}
