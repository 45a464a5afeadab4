//! Expressions as SQL, for plans and messages.

use std::fmt;

use flott_table::text::RowPrinter;
use flott_table::types::{Field, Kind, Value};
use itertools::Itertools;
use recursive::recursive;

use super::{Expr, Node};

#[derive(Clone, Copy)]
struct Shown<'a> {
    expr: &'a Expr,
    input: &'a [Field],
}

impl Expr {
    /// Shows the expression with the names of its input's columns. Plain `Display` shows `$0`, `$1`, ….
    pub fn named<'a>(&'a self, input: &'a [Field]) -> impl fmt::Display + 'a {
        Shown { expr: self, input }
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.named(&[]).fmt(f)
    }
}

impl fmt::Display for Shown<'_> {
    #[recursive]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let args: Vec<Shown> = self.expr.children().iter().map(|expr| Shown { expr, ..*self }).collect();
        match &self.expr.node {
            Node::Column(index) => match self.input.get(*index) {
                Some(field) => f.write_str(&field.name),
                None => write!(f, "${index}"),
            },
            Node::Outer { depth, index } => write!(f, "$outer{depth}.{index}"),
            Node::Literal(value) => literal(value, self.expr.kind(), f),
            Node::Call(function, _) => match (&*function.name, &args[..]) {
                (name, [operand]) if name.starts_with("IS ") => write!(f, "{operand} {name}"),
                (name, [operand]) if name.starts_with("AS ") => write!(f, "CAST({operand} {name})"),
                (name, [left, right]) if name.contains(' ') || !name.starts_with(char::is_alphabetic) => {
                    write!(f, "({left} {name} {right})")
                }
                (name, _) => write!(f, "{name}({})", args.iter().format(", ")),
            },
            Node::Cast(_, options) => {
                let name = if options.null_on_error { "TRY_CAST" } else { "CAST" };
                write!(f, "{name}({} AS {})", args[0], self.expr.kind())
            }
            Node::Field(row, index) => match row.kind() {
                Kind::Row(fields) => write!(f, "{}.{}", args[0], fields[*index].name),
                _ => write!(f, "{}.{index}", args[0]),
            },
            Node::Case(_) => {
                f.write_str("CASE")?;
                args.chunks(2).try_for_each(|branch| match branch {
                    [condition, result] => write!(f, " WHEN {condition} THEN {result}"),
                    _ => write!(f, " ELSE {} END", branch[0]),
                })
            }
            Node::Coalesce(_) => write!(f, "COALESCE({})", args.iter().format(", ")),
            Node::And(_) => write!(f, "({})", args.iter().format(" AND ")),
            Node::Or(_) => write!(f, "({})", args.iter().format(" OR ")),
        }
    }
}

fn literal(value: &Value, kind: &Kind, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    match value {
        Value::Null => f.write_str("NULL"),
        Value::String(keyword) if *kind == Kind::Symbol => f.write_str(keyword),
        Value::String(text) => write!(f, "'{}'", text.replace('\'', "''")),
        _ => match value.to_array(kind) {
            Ok(array) => f.write_str(&RowPrinter::cell(&array, 0, kind)),
            Err(_) => write!(f, "{value:?}"),
        },
    }
}
