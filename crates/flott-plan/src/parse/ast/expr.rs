//! Expressions.

use flott_table::types::Type;

use super::{Name, Path, Query, SortItem};
use crate::Place;
use crate::plan::FrameUnits;

/// An expression as written, which has no type yet.
#[derive(Clone, Debug)]
pub struct Expr {
    pub(crate) kind: ExprKind,
    /// Where errors about it point.
    pub place: Place,
}

#[derive(Clone, Debug)]
pub(crate) enum ExprKind {
    Literal(Literal),
    Column(Path),
    /// `*` or `t.*`.
    Star(Option<Path>),
    /// `(…).name`.
    Field(Box<Expr>, Name),
    /// An operator or a form with keywords of its own, by the name of the built-in function behind it.
    Operator(&'static str, Vec<Expr>),
    Call(Box<Call>),
    Cast {
        value: Box<Expr>,
        to: Type,
        or_null: bool,
    },
    /// A type as an argument, as after `RETURNING`.
    Type(Type),
    Subquery(Box<Query>),
    Exists(Box<Query>),
    /// `value comparison SOME (query)`, or with `ALL`. `IN` is `= SOME`.
    Quantified {
        value: Box<Expr>,
        comparison: &'static str,
        all: bool,
        query: Box<Query>,
    },
}

#[derive(Clone, Debug)]
pub(crate) enum Literal {
    Null,
    Boolean(bool),
    /// The `NULL` of `BOOLEAN`.
    Unknown,
    /// With its sign, so that the least `INT` is one.
    Number(String),
    Text(String),
    Binary(Vec<u8>),
    Date(String),
    Time(String),
    Timestamp(String),
    TimestampLtz(String),
    Interval {
        text: String,
        negative: bool,
        qualifier: IntervalQualifier,
    },
    /// A keyword as an argument, such as a unit of time.
    Symbol(&'static str),
}

/// `DAY TO SECOND`. Precisions are read and have no effect.
#[derive(Clone, Copy, Debug)]
pub(crate) struct IntervalQualifier {
    pub start: &'static str,
    pub end: Option<&'static str>,
}

#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub name: Path,
    pub args: Vec<Expr>,
    /// The one that each argument names, if any.
    pub parameters: Vec<Option<Name>>,
    pub distinct: bool,
    /// `IGNORE NULLS` or `RESPECT NULLS`; `ABSENT ON NULL` or `NULL ON NULL`.
    pub ignore_nulls: Option<bool>,
    /// The `ORDER BY` among the arguments of `ARRAY_AGG`.
    pub order_by: Vec<SortItem>,
    pub filter: Option<Expr>,
    pub over: Option<WindowSpec>,
}

/// What follows `OVER`, or a name in the `WINDOW` clause.
#[derive(Clone, Debug, Default)]
pub(crate) struct WindowSpec {
    pub base: Option<Name>,
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<SortItem>,
    pub frame: Option<(FrameUnits, Bound, Bound)>,
}

#[derive(Clone, Debug)]
pub(crate) enum Bound {
    /// Without a distance, `UNBOUNDED`.
    Preceding(Option<Expr>),
    CurrentRow,
    Following(Option<Expr>),
}

impl Expr {
    pub(crate) fn operator(name: &'static str, args: Vec<Expr>, place: Place) -> Self {
        Self { kind: ExprKind::Operator(name, args), place }
    }

    pub(crate) fn literal(literal: Literal, place: Place) -> Self {
        Self { kind: ExprKind::Literal(literal), place }
    }

    /// The expressions directly inside this one, but for those of a subquery.
    pub(crate) fn children(&self) -> Vec<&Expr> {
        match &self.kind {
            ExprKind::Field(value, _) | ExprKind::Cast { value, .. } | ExprKind::Quantified { value, .. } => {
                vec![value]
            }
            ExprKind::Operator(_, args) => args.iter().collect(),
            ExprKind::Call(call) => call
                .args
                .iter()
                .chain(&call.filter)
                .chain(call.over.iter().flat_map(WindowSpec::keys))
                .collect(),
            _ => Vec::new(),
        }
    }

    /// Whether `test` holds of this expression or of one inside it, subqueries aside.
    pub(crate) fn any(&self, test: &impl Fn(&Expr) -> bool) -> bool {
        test(self) || self.children().into_iter().any(|child| child.any(test))
    }
}

impl WindowSpec {
    pub(crate) fn keys(&self) -> impl Iterator<Item = &Expr> {
        self.partition_by.iter().chain(self.order_by.iter().map(|item| &item.expr))
    }
}

impl Call {
    /// The name in capitals, as built-in functions are known.
    pub(crate) fn function(&self) -> String {
        self.name.to_string().to_uppercase()
    }
}
