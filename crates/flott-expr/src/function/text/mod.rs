//! Functions of character and binary strings. Positions count from 1.

pub(super) mod build;
pub(super) mod digest;
pub(super) mod encoding;
pub(super) mod inspect;
pub(super) mod network;
pub(super) mod printf;
pub(super) mod slice;

use flott_table::types::Kind;

use super::{Call, Param};
use crate::Result;
use crate::expr::Expr;

/// The byte at which the character at `index` starts, or the length if there is none.
#[inline]
fn byte_offset(text: &str, index: usize) -> usize {
    let end = index.min(text.len());
    if text.as_bytes()[..end].is_ascii() {
        return end;
    }
    text.char_indices().nth(index).map_or(text.len(), |(offset, _)| offset)
}

/// A function from one string to another, which `write` appends.
fn rewriting(
    mut call: Call,
    result: fn(&Call) -> flott_table::types::Type,
    write: impl Fn(&str, &mut String) -> Option<()> + Send + Sync + 'static,
) -> Result<Expr> {
    call.expect(&[Param::Text], &[])?;
    let ty = result(&call);
    call.returning(ty, move |args| {
        let texts = args.strings(0);
        args.strict().text(|row, out| write(texts.at(row), out))
    })
}

/// The `VARCHAR` that holds any part of a string of this kind.
fn varying(kind: &Kind) -> Kind {
    kind.length().map_or(Kind::STRING, Kind::VarChar)
}
