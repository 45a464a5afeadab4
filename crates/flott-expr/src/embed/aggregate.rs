//! Aggregate functions that a program defines.

use std::fmt;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::NullBuffer;
use flott_runtime::{BoxError, Result, schema_of};
use flott_table::types::{Kind, Value};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::functions::{failure, fit_arguments, title, values_at};
use crate::aggregate::{self, Accumulator, Fold, Folded, Replay, Resolved};
use crate::expr::Expr;
use crate::function::Context;
use crate::rows::RowCodec;

/// A function that gives one value for a group of rows. See `Session::create_aggregate_function`.
///
/// It serves `GROUP BY`, windows and `OVER`, with `DISTINCT` and `FILTER`, and is called with `NULL`s too.
#[allow(unused_variables)]
pub trait AggregateFunction: Send + Sync + 'static {
    /// What is kept for a group; the default is that of no rows. Checkpoints store it, so a job cannot resume
    /// once its shape has changed.
    type State: Default + Serialize + DeserializeOwned + Send + Sync;

    /// The types of the arguments.
    fn parameters(&self) -> Vec<Kind>;

    /// The type of the result.
    fn result(&self) -> Kind;

    /// Adds a row.
    fn accumulate(&self, state: &mut Self::State, args: &[Value]) -> Result<(), BoxError>;

    /// Takes back a row that was added. An input with updates or deletes needs it, and so does a sliding
    /// `OVER` frame in a stream.
    fn retract(&self, state: &mut Self::State, args: &[Value]) -> Result<(), BoxError> {
        Err("its input takes rows back, and it does not implement `retract`".into())
    }

    /// Adds the rows of another state.
    fn merge(&self, state: &mut Self::State, later: Self::State) -> Result<(), BoxError>;

    /// The result for the rows so far.
    fn value(&self, state: &Self::State) -> Result<Value, BoxError>;
}

/// What a user's aggregate function can do with its accumulator.
#[derive(Clone, Copy, Debug)]
pub struct AggregateAbilities {
    /// To take rows one by one. If not, it has no accumulator, and is given all of a group's rows at once.
    pub accumulates: bool,
    /// To take a row back.
    pub retracts: bool,
    /// To add another accumulator's rows.
    pub merges: bool,
}

/// A user's aggregate function under its name, with its type erased.
#[derive(Clone)]
pub struct UserAggregate {
    pub(crate) name: Arc<str>,
    parameters: Vec<Kind>,
    result: Kind,
    /// The shape of its state.
    state: String,
    abilities: AggregateAbilities,
    /// Whether a group's rows are kept in place of its accumulator.
    keeps_rows: bool,
    accumulator: Arc<dyn Fn() -> Box<dyn Accumulator> + Send + Sync>,
}

impl UserAggregate {
    /// Asks `function` for its types, and describes its state for checkpoints.
    pub fn new<F: AggregateFunction>(name: &str, function: F) -> Self {
        let (parameters, result) = (function.parameters(), function.result());
        let (title, kinds, function) = (title(name, None), parameters.clone(), Arc::new(function));
        let accumulator = move || {
            Folded::boxed(UserFold {
                title: title.clone(),
                parameters: kinds.clone(),
                function: Arc::clone(&function),
            })
        };
        let abilities = AggregateAbilities { accumulates: true, retracts: true, merges: true };
        Self::of_accumulator(name, parameters, result, schema_of::<F::State>(), abilities, accumulator)
    }

    /// `state` must change whenever the accumulator's stored bytes change their meaning.
    pub fn of_accumulator(
        name: &str,
        parameters: Vec<Kind>,
        result: Kind,
        state: String,
        abilities: AggregateAbilities,
        accumulator: impl Fn() -> Box<dyn Accumulator> + Send + Sync + 'static,
    ) -> Self {
        let (keeps_rows, accumulator) = (!abilities.accumulates, Arc::new(accumulator));
        Self { name: name.into(), parameters, result, state, abilities, keeps_rows, accumulator }
    }

    pub(crate) fn allow_merging(&mut self) {
        self.keeps_rows |= !self.abilities.merges;
    }

    pub(crate) fn stored_as(&self) -> String {
        format!(" kept as {}{}", if self.keeps_rows { "the rows for " } else { "" }, self.state)
    }

    /// Refuses a use that the function lacks a method for.
    pub(crate) fn check(&self, retracts: bool, is_unbounded: bool) -> crate::Result<()> {
        let name = &self.name;
        if is_unbounded && !self.abilities.accumulates {
            let message =
                format!("`{name}` takes all of a group's rows at once, so on a stream it needs a window");
            return Err(crate::Error::invalid(message));
        }
        if retracts && !self.abilities.retracts && !self.keeps_rows {
            let message = format!("`{name}` has no `retract` method, which it needs here");
            return Err(
                crate::Error::invalid(message).with_hint("its input updates, or its OVER frame slides")
            );
        }
        Ok(())
    }

    pub(crate) fn accumulator(&self, arguments: &RowCodec) -> Box<dyn Accumulator> {
        if self.keeps_rows {
            return Folded::boxed(Replay {
                codec: arguments.clone(),
                function: Arc::clone(&self.accumulator),
            });
        }
        (self.accumulator)()
    }

    /// The call with these arguments.
    pub fn resolve(&self, args: Vec<Expr>, context: &Context) -> crate::Result<Resolved> {
        Ok(Resolved {
            args: fit_arguments(&self.name, args, &self.parameters, context)?,
            function: aggregate::AggregateFunction::User(self.clone()),
            data_type: self.result.clone().nullable(),
        })
    }
}

impl PartialEq for UserAggregate {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Debug for UserAggregate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

struct UserFold<F> {
    title: String,
    parameters: Vec<Kind>,
    function: Arc<F>,
}

impl<F: AggregateFunction> Fold for UserFold<F> {
    type State = F::State;
    type Input = Vec<ArrayRef>;
    type Output = Vec<Result<Value, BoxError>>;

    fn input(&self, args: &[ArrayRef]) -> Vec<ArrayRef> {
        args.to_vec()
    }

    fn counted(&self, _: &[ArrayRef]) -> Option<NullBuffer> {
        None
    }

    fn change(&self, state: &mut F::State, columns: &Vec<ArrayRef>, row: usize, sign: i64) -> Result<()> {
        let change = if sign > 0 { F::accumulate } else { F::retract };
        change(&self.function, state, &values_at(columns, &self.parameters, row))
            .map_err(|error| failure(&self.title, error))
    }

    fn merge(&self, state: &mut F::State, later: F::State) -> Result<()> {
        self.function.merge(state, later).map_err(|error| failure(&self.title, error))
    }

    fn emit(&self, state: &F::State, output: &mut Self::Output) {
        output.push(self.function.value(state));
    }

    fn finish(&self, output: Self::Output) -> Result<ArrayRef> {
        let values: Result<Vec<_>, _> = output.into_iter().collect();
        let array = values.and_then(|values| Ok(Value::array_of(&values, &self.function.result())?));
        array.map_err(|error| failure(&self.title, error))
    }
}
