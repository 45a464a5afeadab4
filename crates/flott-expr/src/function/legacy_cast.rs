//! `CAST` under `table.exec.legacy-cast-behaviour`: it never fails, cuts or pads, and writes `true` and `null`.

use flott_table::cast;
use flott_table::types::{Kind, Type};

use super::{Call, Context};
use crate::Result;
use crate::expr::Expr;

/// The setting.
pub const LEGACY_CASTS: &str = "table.exec.legacy-cast-behaviour";

/// Whether the result could differ from today's.
pub(super) fn differs(from: &Kind, to: &Kind) -> bool {
    from != to && (from.is_string() || from.is_nested() || to.length().is_some())
}

pub(super) fn legacy_cast(expr: Expr, to: &Kind, context: &Context) -> Result<Expr> {
    let (from, zone) = (expr.kind().clone(), context.zone);
    let may_fail = to.length().is_none();
    let ty = Type::new(to.clone(), expr.ty.nullable || may_fail);
    let call = Call::new("CAST", vec![expr], context).named(format!("LEGACY CAST AS {to}"));
    let to = to.clone();
    call.returning(ty, move |args| cast::legacy_cast(&args.array(0)?, &from, &to, zone))
}
