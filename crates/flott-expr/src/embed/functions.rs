//! Scalar and table functions that a program defines.

use std::fmt;
use std::sync::Arc;

use arrow::array::ArrayRef;
use flott_runtime::{BoxError, Error as Failure};
use flott_table::types::{Field, Kind, Type, Value};
use itertools::Itertools;

use crate::expr::{Args, Effect, Expr, Function, JavaResult, Kernel, Node, in_micros};
use crate::function::{Context, assign};
use crate::{Error, Place, Result};

type Body = dyn Fn(&[ArrayRef], usize) -> Result<ArrayRef, BoxError> + Send + Sync;

/// A function that gives one value for each row. See `Session::create_scalar_function`.
///
/// Its arguments are converted to the parameters' types as an `INSERT` would convert them. It is called with
/// `NULL`s too, and an error that it returns fails the job.
#[derive(Clone)]
pub struct ScalarFunction {
    parameters: Vec<Kind>,
    result: Type,
    /// That of its call, if it was made for one.
    place: Option<Place>,
    effect: Effect,
    body: Arc<Body>,
    structured_type: Option<String>,
    body_in_micros: Option<Arc<Body>>,
}

impl ScalarFunction {
    /// A function that is called for each row.
    pub fn new(
        parameters: impl IntoIterator<Item = Kind>,
        result: Kind,
        body: impl Fn(&[Value]) -> Result<Value, BoxError> + Send + Sync + 'static,
    ) -> Self {
        let (kinds, result_kind): (Vec<_>, _) = (parameters.into_iter().collect(), result.clone());
        Self::vectorized(kinds.clone(), result, move |columns, rows| {
            let values: Vec<_> = (0..rows).map(|row| body(&values_at(columns, &kinds, row))).try_collect()?;
            Ok(Value::array_of(&values, &result_kind)?)
        })
    }

    /// A function that is called for each batch, with a column for each argument and the number of rows.
    /// [`Kind`] says which Arrow array holds each type. `Session::create_scalar_function` has an example.
    pub fn vectorized(
        parameters: impl IntoIterator<Item = Kind>,
        result: Kind,
        body: impl Fn(&[ArrayRef], usize) -> Result<ArrayRef, BoxError> + Send + Sync + 'static,
    ) -> Self {
        Self {
            parameters: parameters.into_iter().collect(),
            result: result.nullable(),
            place: None,
            effect: Effect::Deterministic,
            body: Arc::new(body),
            structured_type: None,
            body_in_micros: None,
        }
    }

    /// Says that equal arguments may give different results, so that no call is made ahead of time, shared or moved.
    #[must_use]
    pub fn nondeterministic(self) -> Self {
        Self { effect: Effect::Volatile, ..self }
    }

    /// Makes it the function of the one call at `place`, whose result may be known not to be `NULL`.
    #[doc(hidden)]
    #[must_use]
    pub fn of_call(self, place: Place, nullable: bool) -> Self {
        Self { place: Some(place), result: self.result.with_nullable(nullable), ..self }
    }

    /// Keeps the text for [`Expr::structured_type`].
    #[doc(hidden)]
    #[must_use]
    pub fn with_structured_type(self, structured_type: Option<String>) -> Self {
        Self { structured_type, ..self }
    }

    /// `body` gives the result as the type [`in_micros`], for a cast that needs no more.
    #[doc(hidden)]
    #[must_use]
    pub fn with_micros(
        self,
        body: impl Fn(&[ArrayRef], usize) -> Result<ArrayRef, BoxError> + Send + Sync + 'static,
    ) -> Self {
        Self { body_in_micros: Some(Arc::new(body)), ..self }
    }

    #[doc(hidden)]
    pub fn call(&self, name: &str, args: Vec<Expr>, context: &Context) -> Result<Expr> {
        let args = fit_arguments(name, args, &self.parameters, context)?;
        let micros = self.body_in_micros.as_ref().zip(in_micros(&self.result.kind));
        let java = JavaResult {
            structured_type: self.structured_type.clone(),
            in_micros: micros.map(|(body, kind)| self.kernel(name, body, &kind)),
        };
        let function = Function {
            // The quotes keep a rewrite from taking it for a built-in function of the same name.
            name: format!("`{name}`").into(),
            effect: self.effect,
            kernel: self.kernel(name, &self.body, &self.result.kind),
            java: Some(Arc::new(java)),
        };
        Ok(Expr::new(Node::Call(function, args), self.result.clone()))
    }

    fn kernel(&self, name: &str, body: &Arc<Body>, result: &Kind) -> Arc<Kernel> {
        let (body, layout, title) = (Arc::clone(body), result.to_arrow(), title(name, self.place));
        Arc::new(move |args: &Args| {
            let result = body(&args.arrays()?, args.rows).map_err(|error| failure(&title, error))?;
            if result.len() != args.rows || *result.data_type() != layout {
                let (rows, found) = (result.len(), result.data_type());
                let complaint = format!("it returned {rows} values of {found} for {} of {layout}", args.rows);
                return Err(failure(&title, complaint.into()));
            }
            Ok(result)
        })
    }
}

impl fmt::Debug for ScalarFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ScalarFunction({}) -> {}", self.parameters.iter().format(", "), self.result.kind)
    }
}

/// A function that gives any number of rows for each row, for `LATERAL TABLE(…)`. See
/// `Session::create_table_function`.
#[derive(Clone, Debug)]
pub struct TableFunction(ScalarFunction);

impl TableFunction {
    /// `body` returns the rows, each with a value for each of `columns`.
    pub fn new<'a>(
        parameters: impl IntoIterator<Item = Kind>,
        columns: impl IntoIterator<Item = (&'a str, Kind)>,
        body: impl Fn(&[Value]) -> Result<Vec<Vec<Value>>, BoxError> + Send + Sync + 'static,
    ) -> Self {
        let row = Kind::row(columns.into_iter().map(|(name, kind)| Field::new(name, kind.nullable())));
        // To the planner it is a function that returns an array of rows, which is unnested.
        Self(ScalarFunction::new(parameters, Kind::array(row.not_null()), move |args| {
            Ok(Value::Array(body(args)?.into_iter().map(Value::Row).collect()))
        }))
    }

    /// `rows` gives an array of rows for each row.
    #[doc(hidden)]
    pub fn unnesting(rows: ScalarFunction) -> Self {
        Self(rows)
    }

    /// The array of its rows.
    #[doc(hidden)]
    pub fn call(&self, name: &str, args: Vec<Expr>, context: &Context) -> Result<Expr> {
        self.0.call(name, args, context)
    }
}

/// One row of `columns`, whose kinds are `kinds`.
#[inline]
pub(super) fn values_at(columns: &[ArrayRef], kinds: &[Kind], row: usize) -> Vec<Value> {
    columns.iter().zip(kinds).map(|(column, kind)| Value::from_array(column, row, kind)).collect()
}

/// What a message calls a function.
pub fn title(name: &str, call: Option<Place>) -> String {
    format!(
        "the function `{name}`{}",
        call.map(|place| format!(" at line {}", place.line)).unwrap_or_default()
    )
}

pub(super) fn failure(title: &str, error: BoxError) -> Failure {
    Failure::user(error).context(format_args!("{title} failed"))
}

pub(super) fn fit_arguments(
    name: &str,
    args: Vec<Expr>,
    parameters: &[Kind],
    context: &Context,
) -> Result<Vec<Expr>> {
    let given = args.iter().map(Expr::kind).join(", ");
    let fitted = (args.len() == parameters.len())
        .then(|| args.into_iter().zip(parameters).map(|(arg, kind)| assign(arg, kind, context)).collect());
    fitted.flatten().ok_or_else(|| {
        Error::invalid(format_args!(
            "`{name}` takes ({}), and was given ({given})",
            parameters.iter().format(", ")
        ))
    })
}
