//! Finds work that an expression would do twice.

use super::{Expr, Node};

/// The search compares each part with each, so a larger expression is searched only piecewise.
const MAX_PARTS: usize = 200;

impl Expr {
    /// A part that stands more than once, and that every row needs, so that computing it first adds no error.
    pub(super) fn repeated_part(&self) -> Option<&Expr> {
        let parts: Vec<_> = self.walk().take(MAX_PARTS + 1).collect();
        let mut needed: Vec<_> = self.unconditional_children().iter().collect();
        while let Some(part) = needed.pop().filter(|_| parts.len() <= MAX_PARTS) {
            let is_repeated = || parts.iter().filter(|other| **other == part).nth(1).is_some();
            if !part.children().is_empty() && is_repeated() && part.is_deterministic() {
                return Some(part);
            }
            needed.extend(part.unconditional_children());
        }
        None
    }

    fn unconditional_children(&self) -> &[Expr] {
        match &self.node {
            Node::Case(operands) | Node::Coalesce(operands) | Node::And(operands) | Node::Or(operands) => {
                &operands[..1]
            }
            _ => self.children(),
        }
    }
}
