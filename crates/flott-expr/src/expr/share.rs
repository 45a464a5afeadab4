//! Finds work that expressions would do twice.

use hashbrown::HashMap;
use indexmap::IndexSet;
use itertools::Itertools;

use super::java_result::in_micros;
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
            if is_repeated() && part.can_be_shared() {
                return Some(part);
            }
            needed.extend(part.unconditional_children());
        }
        None
    }

    /// The outermost parts that one of `needing` computes for every row, and that stand in several of `all`.
    pub fn common_parts<'a>(needing: &'a [Expr], all: impl IntoIterator<Item = &'a Expr>) -> IndexSet<Expr> {
        let is_small = |expr: &&Expr| expr.walk().nth(MAX_PARTS).is_none();
        let mut users = HashMap::<&Expr, usize>::new();
        for part in all.into_iter().filter(is_small).flat_map(|expr| expr.walk().unique()) {
            *users.entry(part).or_default() += 1;
        }
        let (mut needed, mut common) = (needing.iter().filter(is_small).collect_vec(), IndexSet::new());
        while let Some(part) = needed.pop() {
            if users.get(part).is_some_and(|&users| users > 1) && part.can_be_shared() {
                common.insert(part.clone());
            } else {
                needed.extend(part.unconditional_children());
            }
        }
        common
    }

    /// A constant would become a column, and a cast may ask its input for other than nanoseconds.
    fn can_be_shared(&self) -> bool {
        !self.children().is_empty()
            && self.is_deterministic()
            && in_micros(self.kind()).is_none()
            && self.walk().any(|part| part.as_column().is_some())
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
