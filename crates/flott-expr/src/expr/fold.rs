//! Constant folding.

use flott_table::types::Value;
use recursive::recursive;

use super::{Effect, Evaluator, Expr, Node};

impl Expr {
    /// Replaces each constant part by its value, keeping its type.
    /// A part that fails is left as it is: it is an error only if a row comes to it.
    pub fn fold(mut self) -> Expr {
        self.fold_in_place();
        self
    }

    #[recursive]
    fn fold_in_place(&mut self) {
        self.children_mut().iter_mut().for_each(Expr::fold_in_place);
        let is = |operand: &Expr, truth| operand.as_literal() == Some(&Value::Boolean(truth));
        match &mut self.node {
            Node::Column(_) | Node::Outer { .. } | Node::Literal(_) => return,
            Node::And(operands) if operands.iter().any(|operand| is(operand, false)) => {
                self.node = Node::Literal(Value::Boolean(false));
            }
            Node::Or(operands) if operands.iter().any(|operand| is(operand, true)) => {
                self.node = Node::Literal(Value::Boolean(true));
            }
            Node::And(operands) => self.node = Expr::and(std::mem::take(operands)).node,
            Node::Or(operands) => self.node = Expr::or(std::mem::take(operands)).node,
            _ => {}
        }
        let computed = !matches!(self.node, Node::Column(_) | Node::Outer { .. } | Node::Literal(_));
        if computed
            && self.own_effect() != Effect::Volatile
            && self.children().iter().all(|child| child.as_literal().is_some())
            && let Ok(array) = Evaluator::new(self).and_then(|evaluator| evaluator.evaluate_columns(&[], 1))
        {
            self.node = Node::Literal(Value::from_array(&array, 0, self.kind()));
        }
    }
}
