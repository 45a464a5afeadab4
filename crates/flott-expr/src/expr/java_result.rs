//! What a call's value is to Java beyond what flott's types can say: an object of a class, or nanoseconds in any year.

use std::sync::Arc;

use flott_table::types::{Kind, Type};

use super::{Expr, Function, Kernel, Node};

pub(crate) struct JavaResult {
    /// Flink's text for a type that is or holds a structured one.
    pub structured_type: Option<String>,
    /// For a timestamp in nanoseconds, which reaches only the years 1678 to 2261: the same in microseconds.
    pub in_micros: Option<Arc<Kernel>>,
}

impl Function {
    pub(super) fn structured_type(&self) -> Option<&str> {
        self.java.as_ref()?.structured_type.as_deref()
    }
}

impl Expr {
    /// For a call that makes objects of a Java class, its type as Flink writes it.
    pub fn structured_type(&self) -> Option<&str> {
        let Node::Call(function, _) = &self.node else { return None };
        function.structured_type()
    }

    pub(crate) fn with_structured_type(mut self, text: String) -> Expr {
        if let Node::Call(function, _) = &mut self.node {
            function.java = Some(Arc::new(JavaResult { structured_type: Some(text), in_micros: None }));
        }
        self
    }

    /// For a cast that drops a call's nanoseconds, the same cast of the call in microseconds.
    pub(super) fn cast_of_micros(&self) -> Option<Expr> {
        let Node::Cast(input, options) = &self.node else { return None };
        let Node::Call(function, args) = &input.node else { return None };
        let kernel = function.java.as_ref()?.in_micros.clone()?;
        if !self.kind().is_datetime() || in_micros(self.kind()).is_some() {
            return None;
        }
        let call = Node::Call(Function { kernel, java: None, ..function.clone() }, args.clone());
        let input = Expr::new(call, Type::new(in_micros(input.kind())?, input.ty.nullable));
        Some(Expr::new(Node::Cast(Box::new(input), *options), self.ty.clone()))
    }
}

/// For a timestamp that is held in nanoseconds, the one of six digits.
pub fn in_micros(kind: &Kind) -> Option<Kind> {
    match kind {
        Kind::Timestamp(7..) => Some(Kind::Timestamp(6)),
        Kind::TimestampLtz(7..) => Some(Kind::TimestampLtz(6)),
        _ => None,
    }
}
