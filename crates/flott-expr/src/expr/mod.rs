//! Typed expressions over the columns of a row, and their evaluation a batch at a time.

mod choice;
mod display;
mod evaluate;
mod fold;
mod java_result;
mod operand;
mod parts;
mod rows;
mod share;

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::ArrayRef;
pub use evaluate::Evaluator;
pub(crate) use evaluate::rows_that_are;
use flott_table::cast::CastOptions;
use flott_table::types::{Kind, Schema, Type, Value};
pub(crate) use java_result::JavaResult;
pub use java_result::in_micros;
pub(crate) use operand::{Args, Operand};
pub use parts::parts_read;
use recursive::recursive;
pub(crate) use rows::Native;

/// An expression and the type of its value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expr {
    /// The outermost operation, with its operands.
    pub node: Node,
    /// It is nullable unless the value is known never to be `NULL`.
    pub ty: Type,
}

/// What an expression computes. All casts are explicit: operands already have the types that are needed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// A column of the input, by position.
    Column(usize),
    /// A column of an enclosing query, 0 being the nearest. It must be rewritten away before evaluation.
    Outer {
        /// How many queries further out it is than the nearest.
        depth: usize,
        /// Its position there.
        index: usize,
    },
    /// The same value for every row.
    Literal(Value),
    /// A function or an operator, and its arguments.
    Call(Function, Vec<Expr>),
    /// `CAST` or `TRY_CAST`, to the expression's type.
    Cast(Box<Expr>, CastOptions),
    /// A field of a `ROW`, by position.
    Field(Box<Expr>, usize),
    /// Conditions alternate with their results, and the last operand is the `ELSE`.
    Case(Vec<Expr>),
    /// The first operand that is not `NULL`.
    Coalesce(Vec<Expr>),
    /// False if any operand is, or else `NULL` if any is.
    And(Vec<Expr>),
    /// True if any operand is, or else `NULL` if any is.
    Or(Vec<Expr>),
}

/// Computes one value for each row from the values of a call's arguments.
pub(crate) type Kernel = dyn Fn(&Args) -> flott_runtime::Result<ArrayRef> + Send + Sync;

/// A function that is fitted to the types and the constant arguments of one call.
///
/// Functions compare by name: within a statement, the name and the arguments decide the kernel.
#[derive(Clone)]
pub struct Function {
    pub(crate) name: Arc<str>,
    pub(crate) effect: Effect,
    pub(crate) kernel: Arc<Kernel>,
    pub(crate) java: Option<Arc<JavaResult>>,
}

/// What a function may do besides giving a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// It is cheap and never fails, so it may run on rows that do not need it.
    Harmless,
    /// It may fail or be slow, but equal arguments give equal results.
    Deterministic,
    /// It may give another result each time.
    Volatile,
}

impl Expr {
    /// The operands of `node` must have the types that it needs.
    pub fn new(node: Node, ty: Type) -> Expr {
        Expr { node, ty }
    }

    /// A call that a rewrite makes up. `kernel` is given a column for each argument, and `name` must tell it from others.
    pub fn of_kernel(
        name: &str,
        effect: Effect,
        args: Vec<Expr>,
        ty: Type,
        kernel: impl Fn(&[ArrayRef]) -> flott_runtime::Result<ArrayRef> + Send + Sync + 'static,
    ) -> Expr {
        let kernel = Arc::new(move |args: &Args| kernel(&args.arrays()?));
        Expr::new(Node::Call(Function { name: name.into(), effect, kernel, java: None }, args), ty)
    }

    /// A reference to the input's column at `index`.
    pub fn column(index: usize, ty: Type) -> Expr {
        Expr::new(Node::Column(index), ty)
    }

    /// A reference to each of a schema's columns.
    pub fn columns_of(schema: &Schema) -> Vec<Expr> {
        schema.types().enumerate().map(|(index, ty)| Expr::column(index, ty.clone())).collect()
    }

    /// A literal, which is nullable only if it is `NULL`.
    pub fn literal(value: Value, kind: Kind) -> Expr {
        let ty = Type::new(kind, value.is_null());
        Expr::new(Node::Literal(value), ty)
    }

    /// The literal `NULL` of a kind.
    pub fn null(kind: Kind) -> Expr {
        Expr::literal(Value::Null, kind)
    }

    /// The literal `TRUE` or `FALSE`.
    pub fn boolean(truth: bool) -> Expr {
        Expr::literal(Value::Boolean(truth), Kind::Boolean)
    }

    /// An `INT` literal, or a `BIGINT` if it needs one.
    pub fn integer(number: i64) -> Expr {
        Expr::literal(
            Value::Integer(number),
            if i32::try_from(number).is_ok() { Kind::Int } else { Kind::BigInt },
        )
    }

    /// A `CHAR` literal of the text's length.
    pub fn string(text: &str) -> Expr {
        Expr::literal(Value::String(text.into()), Kind::Char(text.encode_utf16().count() as u32))
    }

    /// A keyword among a function's arguments, such as `BOTH` or `YEAR`.
    pub fn symbol(keyword: &str) -> Expr {
        Expr::literal(Value::String(keyword.to_uppercase()), Kind::Symbol)
    }

    /// What stands for an optional argument that a call has left out.
    pub fn omitted() -> Expr {
        Expr::symbol("DEFAULT")
    }

    /// The conjunction of `BOOLEAN` expressions; `TRUE` if there are none.
    pub fn and(operands: impl IntoIterator<Item = Expr>) -> Expr {
        Expr::connect(operands.into_iter().flat_map(Expr::into_conjuncts).collect(), true, Node::And)
    }

    /// The disjunction of `BOOLEAN` expressions; `FALSE` if there are none.
    pub fn or(operands: impl IntoIterator<Item = Expr>) -> Expr {
        let flattened = operands.into_iter().flat_map(|operand| match operand.node {
            Node::Or(operands) => operands,
            Node::Literal(Value::Boolean(false)) => Vec::new(),
            _ => vec![operand],
        });
        Expr::connect(flattened.collect(), false, Node::Or)
    }

    fn connect(mut operands: Vec<Expr>, neutral: bool, node: fn(Vec<Expr>) -> Node) -> Expr {
        if operands.len() < 2 {
            return operands.pop().unwrap_or_else(|| Expr::boolean(neutral));
        }
        let nullable = operands.iter().any(|operand| operand.ty.nullable);
        Expr::new(node(operands), Type::new(Kind::Boolean, nullable))
    }

    /// The conditions that must all hold for this one to; none for `TRUE`.
    pub fn into_conjuncts(self) -> Vec<Expr> {
        match self.node {
            Node::And(operands) => operands.into_iter().flat_map(Expr::into_conjuncts).collect(),
            Node::Literal(Value::Boolean(true)) => Vec::new(),
            _ => vec![self],
        }
    }

    /// The field at `index` of this `ROW`; `None` if it has no such field.
    pub fn field(self, index: usize) -> Option<Expr> {
        let Kind::Row(fields) = &self.ty.kind else { return None };
        let field = &fields.get(index)?.ty;
        let ty = field.with_nullable(field.nullable || self.ty.nullable);
        Some(Expr::new(Node::Field(Box::new(self), index), ty))
    }

    /// Its type, apart from nullability.
    pub fn kind(&self) -> &Kind {
        &self.ty.kind
    }

    /// The column's position, if this is a bare reference to one.
    pub fn as_column(&self) -> Option<usize> {
        if let Node::Column(index) = self.node { Some(index) } else { None }
    }

    /// Its value, if it is a literal.
    pub fn as_literal(&self) -> Option<&Value> {
        if let Node::Literal(value) = &self.node { Some(value) } else { None }
    }

    /// The function's name and the arguments, if this is a call.
    pub fn as_call(&self) -> Option<(&str, &[Expr])> {
        if let Node::Call(function, args) = &self.node { Some((&function.name, args)) } else { None }
    }

    /// Its operands.
    pub fn children(&self) -> &[Expr] {
        match &self.node {
            Node::Column(_) | Node::Outer { .. } | Node::Literal(_) => &[],
            Node::Cast(input, _) | Node::Field(input, _) => std::slice::from_ref(input),
            Node::Call(_, args)
            | Node::Case(args)
            | Node::Coalesce(args)
            | Node::And(args)
            | Node::Or(args) => args,
        }
    }

    /// A child may be replaced only by an expression of the same kind.
    pub fn children_mut(&mut self) -> &mut [Expr] {
        match &mut self.node {
            Node::Column(_) | Node::Outer { .. } | Node::Literal(_) => &mut [],
            Node::Cast(input, _) | Node::Field(input, _) => std::slice::from_mut(input),
            Node::Call(_, args)
            | Node::Case(args)
            | Node::Coalesce(args)
            | Node::And(args)
            | Node::Or(args) => args,
        }
    }

    /// This expression and all that it is made of, parents first.
    pub fn walk(&self) -> impl Iterator<Item = &Expr> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let next = pending.pop()?;
            pending.extend(next.children().iter().rev());
            Some(next)
        })
    }

    /// Replaces the outermost parts for which `replace` gives an expression, which is not visited in turn.
    pub fn rewrite(mut self, mut replace: impl FnMut(&Expr) -> Option<Expr>) -> Expr {
        let Ok(()) = self.replace_parts::<Infallible>(&mut |part| Ok(replace(part)));
        self
    }

    /// [`Expr::rewrite`], with a `replace` that may fail.
    pub fn try_rewrite<E>(
        mut self,
        mut replace: impl FnMut(&Expr) -> Result<Option<Expr>, E>,
    ) -> Result<Expr, E> {
        self.replace_parts(&mut replace)?;
        Ok(self)
    }

    #[recursive]
    fn replace_parts<E>(
        &mut self,
        replace: &mut dyn FnMut(&Expr) -> Result<Option<Expr>, E>,
    ) -> Result<(), E> {
        match replace(self)? {
            Some(replacement) => *self = replacement,
            None => self.children_mut().iter_mut().try_for_each(|child| child.replace_parts(replace))?,
        }
        Ok(())
    }

    /// Moves every column reference to the position that `to` gives for it.
    pub fn remap(self, to: impl Fn(usize) -> usize) -> Expr {
        self.rewrite(|part| Some(Expr::column(to(part.as_column()?), part.ty.clone())))
    }

    /// Puts `inputs[i]` in the place of column `i`.
    pub fn substitute(self, inputs: &[Expr]) -> Expr {
        self.rewrite(|part| Some(inputs[part.as_column()?].clone()))
    }

    /// The positions of the columns that it reads.
    pub fn columns(&self) -> BTreeSet<usize> {
        self.walk().filter_map(Expr::as_column).collect()
    }

    /// The strongest effect of any of its parts.
    pub fn effect(&self) -> Effect {
        self.walk().map(Expr::own_effect).max().unwrap_or(Effect::Harmless)
    }

    fn own_effect(&self) -> Effect {
        match &self.node {
            Node::Call(function, _) => function.effect,
            Node::Cast(input, _) => match (input.kind(), self.kind()) {
                (from, Kind::Decimal(..)) if from.is_floating() => Effect::Deterministic,
                (from, to) if from.is_numeric() && to.is_numeric() => Effect::Harmless,
                _ => Effect::Deterministic,
            },
            _ => Effect::Harmless,
        }
    }

    /// Whether equal rows always give equal values.
    pub fn is_deterministic(&self) -> bool {
        self.effect() != Effect::Volatile
    }

    /// Its value, if that is the same for all rows and can be computed without an error.
    pub fn constant(&self) -> Option<Value> {
        self.as_literal().or(self.clone().fold().as_literal()).cloned()
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Function) -> bool {
        self.name == other.name && self.structured_type() == other.structured_type()
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
