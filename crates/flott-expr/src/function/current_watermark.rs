//! `CURRENT_WATERMARK`, which has a type here and gets its value from a streaming operator.

use flott_runtime::Error;

use super::{Call, Family};
use crate::expr::{Effect, Expr};

/// The name by which the streaming planner finds the calls.
pub const CURRENT_WATERMARK: &str = "CURRENT_WATERMARK";

pub(super) const FUNCTIONS: Family = &[(CURRENT_WATERMARK, resolve)];

/// The planner replaces each call that it can answer, so the kernel runs only for the others.
fn resolve(call: Call) -> crate::Result<Expr> {
    call.arity(1..=1)?;
    if !call.kind(0).is_timestamp() {
        return Err(call.mismatch("an event-time attribute"));
    }
    let ty = call.kind(0).clone().nullable();
    call.with_effect(Effect::Volatile).returning(ty, |_| {
        Err(Error::invalid(format_args!(
            "{CURRENT_WATERMARK} needs an event-time attribute, in a stream's SELECT or WHERE"
        )))
    })
}
