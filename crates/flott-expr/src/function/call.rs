//! A call while it is being resolved.

use std::ops::RangeBounds;
use std::sync::Arc;

use arrow::array::ArrayRef;
use flott_table::types::{Kind, Type, Value};
use itertools::Itertools;

use super::coerce::merged_pair;
use super::{Context, coerce, common_type};
use crate::expr::{Args, Effect, Expr, Function, Node};
use crate::{Error, Result};

/// What an argument must be. A bare `NULL` is any of them.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Param {
    Any,
    Boolean,
    /// A character string.
    Text,
    /// An integer, which is cast to `INT`.
    Int,
    /// An integer, which is cast to `BIGINT`.
    Long,
    /// A number, which is cast to `DOUBLE`.
    Double,
    /// A number, which keeps its type.
    Number,
    /// A binary or a character string, to be read with [`Args::bytes`].
    Bytes,
}

/// A function's name and arguments, on their way to a typed expression.
pub(crate) struct Call<'a> {
    pub name: &'static str,
    pub args: Vec<Expr>,
    pub context: &'a Context,
    /// The arguments' kinds before any implicit cast, for messages.
    given: Vec<Kind>,
    effect: Effect,
    label: Arc<str>,
}

impl<'a> Call<'a> {
    pub(super) fn new(name: &'static str, args: Vec<Expr>, context: &'a Context) -> Call<'a> {
        let given = args.iter().map(|arg| arg.kind().clone()).collect();
        Call { name, args, context, given, effect: Effect::Deterministic, label: name.into() }
    }

    /// The error for arguments that are not what the function takes.
    pub(crate) fn mismatch(&self, expected: impl std::fmt::Display) -> Error {
        let (name, given) = (self.name, self.given.iter().format(", "));
        Error::invalid(format_args!("cannot apply `{name}` to ({given}): {expected}"))
    }

    /// Checks the number of arguments.
    pub(crate) fn arity(&self, allowed: impl RangeBounds<usize>) -> Result<()> {
        if allowed.contains(&self.args.len()) {
            return Ok(());
        }
        let too_few = (self.args.len()..self.args.len() + 8).any(|count| allowed.contains(&count));
        Err(self.mismatch(if too_few {
            "there are too few arguments"
        } else {
            "there are too many arguments"
        }))
    }

    /// Checks and casts all arguments: first the `required`, then any prefix of the `optional`.
    pub(crate) fn expect(&mut self, required: &[Param], optional: &[Param]) -> Result<()> {
        self.arity(required.len()..=required.len() + optional.len())?;
        let params = required.iter().chain(optional).take(self.args.len());
        params.enumerate().try_for_each(|(index, &param)| self.expect_at(index, param))
    }

    /// Checks and casts the argument at `first` and all after it.
    pub(crate) fn expect_from(&mut self, first: usize, param: Param) -> Result<()> {
        (first..self.args.len()).try_for_each(|index| self.expect_at(index, param))
    }

    /// Checks and casts one argument.
    pub(crate) fn expect_at(&mut self, index: usize, param: Param) -> Result<()> {
        let kind = self.kind(index);
        let (accepted, wanted, target) = match param {
            Param::Any => return Ok(()),
            Param::Boolean => (*kind == Kind::Boolean, "a BOOLEAN", Kind::Boolean),
            Param::Text if kind.is_string() => return Ok(()),
            Param::Text => (false, "a character string", Kind::STRING),
            Param::Int => (kind.is_integer(), "an integer", Kind::Int),
            Param::Long => (kind.is_integer(), "an integer", Kind::BigInt),
            Param::Double => (kind.is_numeric(), "a number", Kind::Double),
            Param::Number if kind.is_numeric() => return Ok(()),
            Param::Number => (false, "a number", Kind::Int),
            Param::Bytes if kind.is_binary() || kind.is_string() => return Ok(()),
            Param::Bytes => (false, "a character or binary string", Kind::BYTES),
        };
        if !accepted && *kind != Kind::Null {
            return Err(self.mismatch(format_args!("argument {} must be {wanted}", index + 1)));
        }
        self.coerce(index, &target);
        Ok(())
    }

    /// Supplies the argument at `index`, if it is the first that was left out.
    pub(crate) fn default_to(&mut self, index: usize, value: Expr) {
        if self.args.len() == index {
            self.args.push(value);
        }
    }

    pub(crate) fn kind(&self, index: usize) -> &Kind {
        self.args[index].kind()
    }

    /// Casts an argument, which the caller knows to be castable.
    pub(crate) fn coerce(&mut self, index: usize, to: &Kind) {
        let arg = std::mem::replace(&mut self.args[index], Expr::null(Kind::Null));
        self.args[index] = coerce(arg, to, self.context);
    }

    /// Casts the arguments at `indices` to their common type, which is nullable if any of them is.
    pub(crate) fn unify(&mut self, indices: impl Iterator<Item = usize> + Clone) -> Result<Type> {
        let common = common_type(indices.clone().map(|index| &self.args[index].ty))
            .ok_or_else(|| self.mismatch("the values have no type in common"))?;
        indices.for_each(|index| self.coerce(index, &common.kind));
        Ok(common)
    }

    /// [`Call::unify`] of all arguments, by the rules of [`merged_pair`].
    pub(super) fn merge(&mut self) -> Result<Type> {
        let merged =
            self.args.iter().try_fold(Kind::Null.not_null(), |merged, arg| merged_pair(&merged, &arg.ty));
        let merged = merged.ok_or_else(|| self.mismatch("the values have no type in common"))?;
        (0..self.args.len()).for_each(|index| self.coerce(index, &merged.kind));
        Ok(merged)
    }

    /// The keyword that an argument is.
    pub(crate) fn symbol(&self, index: usize) -> Result<&str> {
        let keyword = self.args[index].as_literal().and_then(Value::as_str);
        keyword
            .filter(|_| *self.kind(index) == Kind::Symbol)
            .ok_or_else(|| self.mismatch(format_args!("argument {} must be a keyword", index + 1)))
    }

    /// The text of an argument, if there is such an argument and it is a constant other than `NULL`.
    pub(crate) fn constant_text(&self, index: usize) -> Option<String> {
        if let Value::String(text) = self.args.get(index)?.constant()? { Some(text) } else { None }
    }

    pub(crate) fn any_nullable(&self) -> bool {
        self.args.iter().any(|arg| arg.ty.nullable)
    }

    /// Overrides the default of [`Effect::Deterministic`].
    pub(crate) fn with_effect(self, effect: Effect) -> Call<'a> {
        Call { effect, ..self }
    }

    /// Renames the function, for a kernel that depends on more than its name and arguments tell.
    pub(crate) fn named(self, label: String) -> Call<'a> {
        Call { label: label.into(), ..self }
    }

    /// The call, with a result of type `ty`.
    pub(crate) fn returning(
        self,
        ty: Type,
        kernel: impl Fn(&Args) -> flott_runtime::Result<ArrayRef> + Send + Sync + 'static,
    ) -> Result<Expr> {
        let function =
            Function { name: self.label, effect: self.effect, kernel: Arc::new(kernel), java: None };
        Ok(Expr::new(Node::Call(function, self.args), ty))
    }

    /// The call, with a result that is nullable if an argument is.
    pub(crate) fn strict(
        self,
        kind: Kind,
        kernel: impl Fn(&Args) -> flott_runtime::Result<ArrayRef> + Send + Sync + 'static,
    ) -> Result<Expr> {
        let ty = Type::new(kind, self.any_nullable());
        self.returning(ty, kernel)
    }
}
