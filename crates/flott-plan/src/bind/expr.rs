//! Scalar expressions.

use flott_table::cast::CastOptions;
use flott_table::types::Kind;

use super::scope::{Frame, field};
use super::user_function::{Argument, by_position};
use super::{Binder, check_size, group, literal};
use crate::embed::UserFunction;
use crate::expr::{Expr, Node};
use crate::parse::ast::{self, ExprKind};
use crate::{Error, Result, function};

impl Binder<'_> {
    pub(super) fn expr(&mut self, tree: &ast::Expr, frame: &mut Frame) -> Result<Expr> {
        if let Some(value) =
            frame.computed.get(&std::ptr::from_ref(tree)).cloned().or_else(|| self.hoisted(tree))
        {
            return Ok(value);
        }
        let bind = |binder: &mut Self| match binder.grouping_key(tree, frame) {
            Some(key) => Ok(key),
            None => binder.uncomputed(tree, frame),
        };
        self.nested(bind).map_err(|error| error.at(tree.place))
    }

    pub(super) fn exprs(&mut self, trees: &[ast::Expr], frame: &mut Frame) -> Result<Vec<Expr>> {
        trees.iter().map(|tree| self.expr(tree, frame)).collect()
    }

    pub(super) fn condition(&mut self, tree: &ast::Expr, frame: &mut Frame) -> Result<Expr> {
        match self.expr(tree, frame)? {
            condition if matches!(condition.kind(), Kind::Boolean | Kind::Null) => {
                Ok(self.coerce(condition, &Kind::Boolean))
            }
            other => {
                Err(Error::invalid(format_args!("{} takes a BOOLEAN, not {}", frame.clause, other.kind()))
                    .at(tree.place))
            }
        }
    }

    /// Calls a built-in function or operator.
    pub(super) fn call(&self, name: &str, args: Vec<Expr>) -> Result<Expr> {
        let call = function::call(name, args, &self.context.functions)?;
        // Some functions name an operand twice, which doubles with each level.
        check_size(call.walk().count())?;
        Ok(call)
    }

    pub(super) fn coerce(&self, value: Expr, to: &Kind) -> Expr {
        function::coerce(value, to, &self.context.functions)
    }

    fn uncomputed(&mut self, tree: &ast::Expr, frame: &mut Frame) -> Result<Expr> {
        match &tree.kind {
            ExprKind::Literal(literal) => literal::bind(literal),
            ExprKind::Column(path) => self.column(path, frame),
            ExprKind::Star(_) => Err(Error::invalid("* can stand only in a select list or in COUNT(*)")),
            ExprKind::Field(row, name) => field(self.expr(row, frame)?, name),
            ExprKind::Operator(name, args) => self.operator(name, args, frame),
            ExprKind::Call(call) => self.function(call, frame),
            ExprKind::Cast { value, to, or_null } => {
                let value = self.expr(value, frame)?;
                self.cast(value, &to.kind, *or_null)
            }
            ExprKind::Type(ty) => Ok(Expr::null(ty.kind.clone())),
            ExprKind::Subquery(query) => self.scalar_subquery(query, frame),
            ExprKind::Exists(_) | ExprKind::Quantified { .. } => self.subquery_test(tree, frame),
        }
    }

    fn cast(&self, value: Expr, to: &Kind, or_null: bool) -> Result<Expr> {
        // Casting a time attribute to its own type is how a script makes a plain timestamp of it.
        if value.as_column().is_some() && value.kind() == to && to.is_timestamp() {
            let ty = value.ty.with_nullable(value.ty.nullable || or_null);
            return Ok(Expr::new(
                Node::Cast(Box::new(value), CastOptions::strict(self.context.functions.zone)),
                ty,
            ));
        }
        function::cast(value, to, or_null, &self.context.functions)
    }

    fn operator(&mut self, name: &str, trees: &[ast::Expr], frame: &mut Frame) -> Result<Expr> {
        let args = match name {
            "CASE OF" => return self.simple_case(trees, frame),
            "OVERLAPS" => trees
                .iter()
                .map(|period| self.exprs(members(period), frame))
                .collect::<Result<Vec<_>>>()?
                .concat(),
            "=" | "<>" | "IN" if trees.iter().all(|tree| members(tree).len() > 1) => {
                return self.row_comparison(name, trees, frame);
            }
            _ => self.exprs(trees, frame)?,
        };
        self.call(name, args)
    }

    fn simple_case(&mut self, trees: &[ast::Expr], frame: &mut Frame) -> Result<Expr> {
        let value = self.expr(&trees[0], frame)?;
        let mut args = Vec::new();
        for tree in &trees[1..] {
            args.push(match &tree.kind {
                ExprKind::Operator("WHEN", candidates) => {
                    check_size(value.walk().count() * trees.len() * candidates.len())?;
                    let tests = candidates.iter().map(|candidate| {
                        let operands = vec![value.clone(), self.expr(candidate, frame)?];
                        self.call("=", operands).map_err(|error| error.at(candidate.place))
                    });
                    Expr::or(tests.collect::<Result<Vec<_>>>()?)
                }
                _ => self.expr(tree, frame)?,
            });
        }
        self.call("CASE", args)
    }

    /// `(a, b) = (1, 2)` and its kin compare member by member, so that a `NULL` member may give `NULL`.
    fn row_comparison(&mut self, name: &str, trees: &[ast::Expr], frame: &mut Frame) -> Result<Expr> {
        let left = self.exprs(members(&trees[0]), frame)?;
        check_size(left.iter().flat_map(Expr::walk).count() * trees.len())?;
        let tests = trees[1..].iter().map(|candidate| {
            let right = self.exprs(members(candidate), frame)?;
            self.compare_members("=", left.clone(), right)
        });
        let equal = Expr::or(tests.collect::<Result<Vec<_>>>()?);
        if name == "<>" { self.call("NOT", vec![equal]) } else { Ok(equal) }
    }

    pub(super) fn compare_members(
        &self,
        comparison: &str,
        left: Vec<Expr>,
        right: Vec<Expr>,
    ) -> Result<Expr> {
        if left.len() != right.len() {
            return Err(Error::invalid(format_args!(
                "cannot compare {} values with {}",
                left.len(),
                right.len()
            )));
        }
        if left.len() > 1 && comparison != "=" {
            return Err(Error::unsupported(format_args!("comparing several columns with {comparison}")));
        }
        let tests = left.into_iter().zip(right).map(|(left, right)| self.call(comparison, vec![left, right]));
        Ok(Expr::and(tests.collect::<Result<Vec<_>>>()?))
    }

    fn function(&mut self, call: &ast::Call, frame: &mut Frame) -> Result<Expr> {
        let name = call.function();
        if self.is_aggregate(call) || group::is_grouping_function(&name) {
            let over = if call.over.is_some() { " OVER" } else { "" };
            return Err(Error::invalid(format_args!("{name}(…){over} is not allowed in {}", frame.clause)));
        }
        let callee = self.user_function(&call.name)?;
        if callee.is_none() && !function::exists(&name) {
            return Err(self.no_function(&call.name));
        }
        if call.distinct || call.filter.is_some() || call.over.is_some() || call.ignore_nulls.is_some() {
            return Err(Error::invalid(format_args!(
                "{name} is not an aggregate function, so it takes no DISTINCT, FILTER, OVER or NULLS clause"
            )));
        }
        let args = self.arguments(call, frame)?;
        let Some(callee) = callee else { return self.call(&name, by_position(&name, args)?) };
        match callee.fit(args)? {
            (UserFunction::Scalar(function), args) => {
                function.call(&callee.name, args, &self.context.functions)
            }
            _ => Err(Error::invalid(format_args!("`{}` is a table function", call.name))
                .with_hint(format_args!("join with LATERAL TABLE({}(…))", call.name))),
        }
    }

    pub(super) fn arguments<'t>(
        &mut self,
        call: &'t ast::Call,
        frame: &mut Frame,
    ) -> Result<Vec<Argument<'t>>> {
        let names = call.parameters.iter().map(Option::as_ref).chain(std::iter::repeat(None));
        Ok(names.zip(self.exprs(&call.args, frame)?).collect())
    }
}

/// The members of `(a, b)`, or any other expression alone.
pub(super) fn members(tree: &ast::Expr) -> &[ast::Expr] {
    match &tree.kind {
        ExprKind::Operator("ROW", members) => members,
        _ => std::slice::from_ref(tree),
    }
}
