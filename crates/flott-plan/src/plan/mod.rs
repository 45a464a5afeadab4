//! The relational algebra that the binder makes, the optimiser rewrites and both executors lower.

mod changelog;
mod explain;
mod node;
mod pattern;
mod scan;
mod schema;
mod sink;

use std::mem;

pub use changelog::{Changelog, Conversion};
use flott_table::types::Schema;
pub use node::*;
pub use pattern::*;
pub use scan::{Reading, Scan};
pub use schema::clock_of;
pub use sink::{OnConflict, Sink};

use crate::expr::Expr;
use crate::{Place, Result};

/// A step and all that feeds it. Plans are equal if they compute the same, wherever they were written.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The last step, which holds the plans of its inputs.
    pub node: Node,
    /// Names need not be unique.
    pub schema: Schema,
    /// For each column, the time attribute that it is a copy of.
    ///
    /// Joins and grouping keys pass attributes on. Only the stream planner knows whether the operator that
    /// it picks keeps time in order, so it must forget those that a regular join or aggregation passes on.
    pub times: Vec<Option<TimeAttribute>>,
    /// Where the step was written, for errors.
    pub place: Option<Place>,
}

/// A clock that a column follows, so that a stream's windows and timers can go by it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeAttribute {
    /// The column of a `WATERMARK`, or a time that follows from it.
    Event,
    /// `PROCTIME()`.
    Processing,
}

impl Plan {
    /// Works out the step's columns.
    pub fn new(node: Node) -> Plan {
        let (fields, times): (Vec<_>, _) = schema::columns(&node).into_iter().unzip();
        Plan { node, schema: Schema::new(fields), times, place: None }
    }

    /// Says where the step was written, unless that is already known.
    pub fn at(mut self, place: impl Into<Option<Place>>) -> Plan {
        self.place = self.place.or(place.into());
        self
    }

    /// One row with no columns.
    pub(crate) fn unit() -> Plan {
        Plan::new(Node::Values(Values { fields: Vec::new(), rows: vec![Vec::new()] }))
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.schema.len()
    }

    /// A reference to one of its columns, for the step above.
    pub fn column(&self, position: usize) -> Expr {
        Expr::column(position, self.schema[position].ty.clone())
    }

    /// A reference to each of its columns, for the step above.
    pub fn columns(&self) -> Vec<Expr> {
        Expr::columns_of(&self.schema)
    }

    /// Those of its columns, in order.
    pub fn names(&self) -> Vec<String> {
        self.schema.iter().map(|field| field.name.clone()).collect()
    }

    /// The time attribute that an expression over this plan's columns is.
    pub(crate) fn time_of(&self, expr: &Expr) -> Option<TimeAttribute> {
        expr.as_column().map_or_else(|| clock_of(expr), |column| self.times[column])
    }

    /// Adds a projection, unless it would change nothing.
    pub(crate) fn project(self, exprs: Vec<Expr>, names: Vec<String>) -> Plan {
        if exprs == self.columns() && names == self.names() {
            return self;
        }
        Plan::new(Node::Project(Project { input: Box::new(self), exprs, names }))
    }

    /// Keeps the columns at these positions.
    pub(crate) fn select(self, positions: impl IntoIterator<Item = usize>) -> Plan {
        let kept =
            positions.into_iter().map(|position| (self.column(position), self.schema[position].name.clone()));
        let (exprs, names) = kept.unzip();
        self.project(exprs, names)
    }

    /// Adds a filter, unless its predicate is `TRUE`.
    pub(crate) fn filter(self, predicate: Expr) -> Plan {
        if predicate == Expr::boolean(true) {
            return self;
        }
        Plan::new(Node::Filter(Filter { input: Box::new(self), predicate }))
    }

    pub(crate) fn join(self, right: Plan, kind: JoinKind, condition: Expr) -> Plan {
        let (left, right) = (Box::new(self), Box::new(right));
        Plan::new(Node::Join(Join {
            left,
            right,
            kind,
            condition,
            null_aware: None,
            state_ttl: [None; 2],
            hint: None,
        }))
    }

    pub(crate) fn aggregate(self, keys: Vec<Expr>, calls: Vec<AggregateCall>) -> Plan {
        Plan::new(Node::Aggregate(Aggregate {
            input: Box::new(self),
            keys,
            sets: None,
            calls,
            state_ttl: None,
            empty_total: EmptyTotal::Never,
        }))
    }

    /// This step and all below it, parents first.
    pub fn walk(&self) -> impl Iterator<Item = &Plan> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let next = pending.pop()?;
            pending.extend(next.node.inputs().into_iter().rev());
            Some(next)
        })
    }

    /// Replaces each input by one whose columns the step's expressions still fit.
    pub fn map_inputs(mut self, mut rewrite: impl FnMut(Plan) -> Result<Plan>) -> Result<Plan> {
        for input in self.node.inputs_mut() {
            *input = rewrite(mem::replace(input, Plan::unit()))?;
        }
        Ok(Plan::new(self.node).at(self.place))
    }

    /// Replaces each of the step's own expressions.
    pub(crate) fn map_exprs(mut self, mut rewrite: impl FnMut(Expr) -> Result<Expr>) -> Result<Plan> {
        for expr in self.node.exprs_mut() {
            *expr = rewrite(mem::replace(expr, Expr::boolean(true)))?;
        }
        Ok(Plan::new(self.node).at(self.place))
    }
}

impl PartialEq for Plan {
    fn eq(&self, other: &Plan) -> bool {
        self.node == other.node
    }
}

/// Lists a step's inputs and expressions, by shared and by exclusive reference.
macro_rules! parts {
    ($inputs:ident, $exprs:ident, $iter:ident $(, $mut:tt)?) => {
        impl Node {
            /// The plans that feed the step, the left before the right.
            pub fn $inputs(&$($mut)? self) -> Vec<&$($mut)? Plan> {
                match self {
                    Node::Scan(_) | Node::Values(_) => Vec::new(),
                    Node::Project(Project { input, .. })
                    | Node::Filter(Filter { input, .. })
                    | Node::Aggregate(Aggregate { input, .. })
                    | Node::Window(Window { input, .. })
                    | Node::Over(Over { input, .. })
                    | Node::Lateral(Lateral { input, .. })
                    | Node::Changelog(Changelog { input, .. })
                    | Node::Shared(input)
                    | Node::Sort(Sort { input, .. }) => vec![input],
                    Node::Join(Join { left, right, .. })
                    | Node::Apply(Apply { left, right, .. })
                    | Node::TemporalJoin(TemporalJoin { left, right, .. }) => vec![left, right],
                    Node::SetOperation(SetOperation { inputs, .. }) => inputs.$iter().collect(),
                    Node::MatchRecognize(clause) => vec![&$($mut)? clause.input],
                }
            }

            /// The expressions over the step's input. Some steps also name columns by bare position.
            pub fn $exprs(&$($mut)? self) -> Vec<&$($mut)? Expr> {
                fn of_call(call: &$($mut)? AggregateCall) -> impl Iterator<Item = &$($mut)? Expr> {
                    call.args.$iter().chain(&$($mut)? call.filter)
                }
                fn of_keys(keys: &$($mut)? [SortKey]) -> impl Iterator<Item = &$($mut)? Expr> {
                    keys.$iter().map(|key| &$($mut)? key.expr)
                }
                match self {
                    Node::Values(Values { rows, .. }) => rows.$iter().flatten().collect(),
                    Node::Project(Project { exprs, .. })
                    | Node::Lateral(Lateral { args: exprs, .. })
                    | Node::Window(Window { kind: WindowKind::Session { partition_by: exprs, .. }, .. }) => {
                        exprs.$iter().collect()
                    }
                    Node::Filter(Filter { predicate: condition, .. })
                    | Node::Apply(Apply { condition, .. })
                    | Node::Changelog(Changelog { conversion: Conversion::From(condition), .. })
                    | Node::TemporalJoin(TemporalJoin { condition, .. }) => vec![condition],
                    Node::Join(Join { condition, null_aware, .. }) => {
                        [condition].into_iter().chain(null_aware).collect()
                    }
                    Node::Aggregate(Aggregate { keys, calls, .. }) => {
                        keys.$iter().chain(calls.$iter().flat_map(of_call)).collect()
                    }
                    Node::Over(Over { partition_by, order_by, calls, .. }) => {
                        partition_by.$iter().chain(of_keys(order_by)).chain(calls.$iter().flat_map(of_call)).collect()
                    }
                    Node::Sort(Sort { keys, .. }) => of_keys(keys).collect(),
                    Node::MatchRecognize(clause) => {
                        let MatchRecognize { order_by, variables, measures, .. } = &$($mut)? **clause;
                        let conditions = variables.$iter().flat_map(|variable| &$($mut)? variable.condition);
                        let mut exprs: Vec<_> = of_keys(order_by).collect();
                        for owner in conditions.chain(measures.$iter().map(|(_, measure)| measure)) {
                            for operand in &$($mut)? owner.operands {
                                match operand {
                                    PatternOperand::First { value, .. } | PatternOperand::Last { value, .. } => {
                                        exprs.push(value);
                                    }
                                    PatternOperand::Aggregate { call, .. } => exprs.extend(of_call(call)),
                                    PatternOperand::Rowtime | PatternOperand::Proctime => {}
                                }
                            }
                        }
                        exprs
                    }
                    Node::Scan(_) | Node::Window(_) | Node::SetOperation(_) | Node::Changelog(_) | Node::Shared(_) => {
                        Vec::new()
                    }
                }
            }
        }
    };
}

parts!(inputs, exprs, iter);
parts!(inputs_mut, exprs_mut, iter_mut, mut);
