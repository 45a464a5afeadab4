//! `CAST` under `table.exec.legacy-cast-behaviour`: it never fails, cuts or pads, and writes `true` and `null`.

use flott_table::cast::{CastOptions, cast};
use flott_table::text::TextWriter;
use flott_table::types::{Field, Kind, Type};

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
    if to.is_string() {
        return call.returning(ty, move |args| {
            let values = args.array(0)?;
            let writer = TextWriter::legacy(&values, &from, zone);
            args.strict().text(|row, out| {
                writer.write(out, row);
                Some(())
            })
        });
    }
    let to = without_lengths(to);
    call.returning(ty, move |args| {
        cast(&args.array(0)?, &from, &to, CastOptions { zone, null_on_error: true })
    })
}

fn without_lengths(kind: &Kind) -> Kind {
    let of = |ty: &Type| Type::new(without_lengths(&ty.kind), ty.nullable);
    match kind {
        _ if kind.is_string() => Kind::STRING,
        _ if kind.is_binary() => Kind::BYTES,
        Kind::Array(element) => Kind::array(of(element)),
        Kind::Multiset(element) => Kind::multiset(of(element)),
        Kind::Map(key, value) => Kind::map(of(key), of(value)),
        Kind::Row(fields) => Kind::row(fields.iter().map(|field| Field::new(&field.name, of(&field.ty)))),
        _ => kind.clone(),
    }
}
