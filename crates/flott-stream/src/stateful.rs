//! A stage that is one keyed operator, given as its parts.

use flott_plan::expr::Expr;
use flott_plan::plan::{SortKey, TimeAttribute};
use flott_plan::{Error, Result};
use flott_runtime::{Context, Operator, Result as RunResult, TwoInputOperator};
use flott_table::ChangeBatch;
use itertools::Itertools;

use super::{
    Build, Flow, RequiredProperties, StageState, Stream, StreamPlanner, StreamProperties, StreamStage, by_key,
};

/// What [`StreamStage`] asks of a stage, but for its operator.
pub(super) struct Stateful {
    pub kind: &'static str,
    pub detail: String,
    pub state: StageState,
    pub needs: fn(usize, RequiredProperties) -> RequiredProperties,
}

/// What an operator is opened with, besides the runtime's context.
pub(super) struct Setup {
    /// For its keyed states.
    pub schema: String,
    /// Whether its consumers need `-U`.
    pub retractions: bool,
    /// Whether its second input is read anew at each start.
    pub rereads: bool,
}

type AddOperator = dyn Fn(&[Stream], Setup, &mut Build<'_>) -> Stream;

/// Whether the second input is read anew at each start, by what the consumers need.
pub(super) type Rereads = fn(RequiredProperties) -> bool;

struct Keyed(Stateful, Box<AddOperator>, Rereads);

impl Stateful {
    /// The flow of an operator whose input is partitioned by `key`.
    pub(super) fn unary<O: Operator<In = ChangeBatch, Out = ChangeBatch>>(
        self,
        (input, key): (Flow, Vec<usize>),
        output: StreamProperties,
        open: impl Fn(&Setup, &mut Context<'_>) -> RunResult<O> + Clone + Send + Sync + 'static,
    ) -> Flow {
        let add = move |inputs: &[Stream], setup, build: &mut Build<'_>| {
            let open = open.clone();
            build.operator(by_key(&inputs[0], key.clone()), move |context| open(&setup, context))
        };
        Flow::new(Keyed(self, Box::new(add), |_| false), vec![input], output)
    }

    /// [`Stateful::unary`], with two inputs.
    pub(super) fn binary<O: TwoInputOperator<In = ChangeBatch, Second = ChangeBatch, Out = ChangeBatch>>(
        self,
        inputs: [(Flow, Vec<usize>); 2],
        output: StreamProperties,
        open: impl Fn(&Setup, &mut Context<'_>) -> RunResult<O> + Clone + Send + Sync + 'static,
    ) -> Flow {
        self.rereading(inputs, output, |_| false, open)
    }

    /// [`Stateful::binary`], for an operator that may do without its second input's state.
    pub(super) fn rereading<
        O: TwoInputOperator<In = ChangeBatch, Second = ChangeBatch, Out = ChangeBatch>,
    >(
        self,
        [(left, left_key), (right, right_key)]: [(Flow, Vec<usize>); 2],
        output: StreamProperties,
        rereads: Rereads,
        open: impl Fn(&Setup, &mut Context<'_>) -> RunResult<O> + Clone + Send + Sync + 'static,
    ) -> Flow {
        let add = move |inputs: &[Stream], setup, build: &mut Build<'_>| {
            let open = open.clone();
            let (first, second) =
                (by_key(&inputs[0], left_key.clone()), by_key(&inputs[1], right_key.clone()));
            build.two_input(first, second, move |context| open(&setup, context))
        };
        Flow::new(Keyed(self, Box::new(add), rereads), vec![left, right], output)
    }
}

impl StreamStage for Keyed {
    fn kind(&self) -> &'static str {
        self.0.kind
    }

    fn describe(&self) -> String {
        self.0.detail.clone()
    }

    fn state(&self) -> Option<StageState> {
        Some(self.0.state.clone())
    }

    fn needs(&self, input: usize, consumer: RequiredProperties) -> RequiredProperties {
        (self.0.needs)(input, consumer)
    }

    fn rereads(&self, input: usize, consumer: RequiredProperties) -> bool {
        input == 1 && self.2(consumer)
    }

    fn build(&self, inputs: &[Stream], build: &mut Build<'_>) -> Result<Stream> {
        let setup = Setup {
            schema: build.schema.to_string(),
            retractions: build.needs.retractions,
            rereads: self.2(build.needs),
        };
        Ok(self.1(inputs, setup, build))
    }
}

impl StreamPlanner<'_> {
    /// The time attribute that an expression is.
    pub(super) fn time_of(&self, input: &StreamProperties, expr: &Expr) -> Option<TimeAttribute> {
        expr.as_column().map_or_else(|| flott_plan::plan::clock_of(expr), |column| input.columns[column].time)
    }
}

impl StreamProperties {
    /// Refuses an input that updates.
    pub(super) fn require_inserts(&self, consumer: &str) -> Result<()> {
        if self.updates {
            return Err(Error::invalid(format_args!(
                "{consumer} takes only inserts, but its input updates or deletes rows"
            )));
        }
        Ok(())
    }

    /// The keys that stay in order through an exchange by these columns.
    pub(super) fn keys_within(&self, partition: &[usize]) -> Vec<Vec<usize>> {
        self.keys.iter().filter(|key| partition.iter().all(|column| key.contains(column))).cloned().collect()
    }

    /// Whole rows under a key, in the schema of a state.
    pub(super) fn stored_rows(&self, key: &[usize]) -> String {
        let rows = if self.updates { "changing rows" } else { "rows" };
        format!("{rows} ({}) by ({})", self.stored(0..self.width()), self.stored(key.iter().copied()))
    }

    /// Sort keys in the script's names.
    pub(super) fn show_order(&self, keys: &[SortKey]) -> String {
        keys.iter().map(|key| self.show(&key.expr) + key.direction()).join(", ")
    }

    /// Sort keys in terms of tables' columns.
    pub(super) fn origin_of_order(&self, keys: &[SortKey]) -> String {
        keys.iter().map(|key| self.origin_of(&key.expr) + key.direction()).join(", ")
    }

    /// ` for each (a, b)`, or nothing without a key.
    pub(super) fn for_each(&self, key: &[usize]) -> String {
        if key.is_empty() {
            String::new()
        } else {
            format!(" for each ({})", self.names(key.iter().copied()))
        }
    }
}
