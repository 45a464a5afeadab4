//! `GROUP BY` without a window, and what window aggregates share with it.

mod groups;
mod input;
mod operator;
mod partial;

use std::time::Duration;

use flott_plan::Result;
use flott_plan::aggregate::{AggregateFunction, Calls};
use flott_plan::expr::Expr;
use flott_plan::plan::{Aggregate, AggregateCall, EmptyTotal};
use flott_plan::rows::RowCodec;
use flott_runtime::Context;
use flott_table::ChangeBatch;
use flott_table::types::Field;
use itertools::Itertools;

pub(super) use self::groups::{Groups, KeyedGroups, WrittenGroups};
pub(super) use self::input::{AggregateBatch, AggregateInput};
use self::operator::GroupAggregate;
pub(super) use self::partial::combine;
use super::store::{Description, Shape};
use super::{
    Build, Flow, Gather, RequiredProperties, Retention, StageState, Stream, StreamColumn, StreamProperties,
    StreamStage, by_key,
};

/// The name of every aggregate's keyed state.
pub(super) const STATE: &str = "groups";

/// Calls over an input that has the keys first, and after them only what the calls read.
#[derive(Clone)]
pub(super) struct Aggregation {
    pub input: StreamProperties,
    pub keys: usize,
    pub calls: Vec<AggregateCall>,
}

impl Aggregation {
    /// Computes keys and arguments before the exchange, so that nothing else travels.
    pub(super) fn over(input: &Flow, keys: Vec<Expr>, calls: &[AggregateCall]) -> (Flow, Self) {
        let key_count = keys.len();
        let mut gather = Gather::starting_with(keys);
        let mut calls = calls.to_vec();
        for expr in calls.iter_mut().flat_map(|call| call.args.iter_mut().chain(&mut call.filter)) {
            *expr = gather.column(expr);
        }
        let input = gather.project(input);
        let aggregation = Self { input: input.shape(), keys: key_count, calls };
        (input, aggregation)
    }

    pub(super) fn compile(&self) -> Result<Calls> {
        Calls::new(&self.calls, self.input.updates)
    }

    pub(super) fn key_codec(&self, keys: usize) -> RowCodec {
        RowCodec::of(self.input.types().take(keys))
    }

    pub(super) fn ignores_order(&self) -> bool {
        self.calls.iter().all(|call| call.function.ignores_order(&call.ty.kind))
    }

    /// Whether each worker may aggregate its own rows before the exchange, to the same result.
    pub(super) fn can_combine(&self) -> bool {
        !self.input.updates && self.ignores_order()
    }

    /// A column for each call.
    pub(super) fn results(&self) -> impl Iterator<Item = StreamColumn> {
        let names = self.texts(|column| &column.name).into_iter();
        let origins = self.texts(|column| &column.origin);
        (names.zip(origins).zip(&self.calls))
            .map(|((name, origin), call)| StreamColumn::new(name, call.ty.clone(), origin))
    }

    /// The calls, and the first `keys` keys.
    pub(super) fn describe(&self, keys: usize) -> String {
        let by = (keys > 0).then(|| format!("by {}", self.input.names(0..keys)));
        [self.texts(|column| &column.name).join(", ")]
            .into_iter()
            .filter(|calls| !calls.is_empty())
            .chain(by)
            .join(" ")
    }

    /// With the first `keys` keys.
    pub(super) fn schema(&self, keys: usize) -> String {
        let mut calls =
            self.texts(|column| &column.origin).into_iter().zip(&self.calls).map(|(text, call)| {
                let kinds = call.args.iter().map(Expr::kind).join(", ");
                format!("{text} over ({kinds}){}", call.function.stored_as())
            });
        let calls = calls.join(", ");
        let changes = if self.input.updates { "changes" } else { "inserts" };
        format!("keys ({}), aggregates ({calls}), from the {changes}", self.input.stored(0..keys))
    }

    /// That of a stored group.
    pub(super) fn group_shape(&self, calls: &Calls) -> [(&'static str, Shape); 2] {
        [("rows", Shape::Number), ("", Shape::accumulators(self.texts(|column| &column.name), calls))]
    }

    /// Whether one group's state grows with the number of its rows.
    fn keeps_values(&self) -> bool {
        use AggregateFunction::{Avg, Count, FirstValue, LastValue, Max, Min, SingleValue, Sum, Variance};
        self.calls.iter().any(|call| match call.function {
            Min | Max | FirstValue | LastValue => self.input.updates,
            Count | Sum | Avg | Variance { .. } | SingleValue => call.distinct,
            _ => true,
        })
    }

    fn texts(&self, name: fn(&StreamColumn) -> &String) -> Vec<String> {
        let fields =
            self.input.columns.iter().map(|column| Field::new(name(column), column.ty.clone())).collect_vec();
        self.calls.iter().map(|call| call.describe(&fields)).collect()
    }
}

/// The keys and then the calls, updated as rows come.
pub(super) fn plan(
    input: &Flow,
    Aggregate { keys, calls, empty_total, .. }: &Aggregate,
    ttl: Option<Duration>,
) -> Flow {
    let (input, aggregation) = Aggregation::over(input, keys.clone(), calls);
    let columns =
        input.columns[..keys.len()].iter().map(StreamColumn::timeless).chain(aggregation.results()).collect();
    let shape = StreamProperties { columns, updates: true, keys: vec![(0..keys.len()).collect()] };
    let empty_total = if keys.is_empty() { *empty_total } else { EmptyTotal::Never };
    Flow::new(GroupStage { aggregation, ttl, empty_total }, vec![input], shape)
}

struct GroupStage {
    aggregation: Aggregation,
    ttl: Option<Duration>,
    empty_total: EmptyTotal,
}

impl StreamStage for GroupStage {
    fn kind(&self) -> &'static str {
        "aggregate"
    }

    fn describe(&self) -> String {
        self.aggregation.describe(self.aggregation.keys)
    }

    fn state(&self) -> Option<StageState> {
        let Aggregation { input, keys, .. } = &self.aggregation;
        let keeps_values = self.aggregation.keeps_values();
        let mut keeps = if keeps_values { "values" } else { "one row" }.to_owned();
        if *keys > 0 {
            keeps += &format!(" for each ({})", input.names(0..*keys));
        }
        let is_bounded = *keys == 0 && !keeps_values && self.ttl.is_none();
        let retention = if is_bounded { Retention::Bounded } else { Retention::of_ttl(self.ttl) };
        Some(StageState { keeps, schema: self.aggregation.schema(*keys), retention })
    }

    fn needs(&self, _: usize, consumer: RequiredProperties) -> RequiredProperties {
        RequiredProperties {
            retractions: true,
            order: consumer.order || !self.aggregation.ignores_order(),
            ..consumer
        }
    }

    fn build(&self, inputs: &[Stream], build: &mut Build<'_>) -> Result<Stream> {
        let Self { aggregation, ttl, empty_total } = self;
        let calls = aggregation.compile()?;
        let value = Shape::fields(aggregation.group_shape(&calls)).after_written();
        let spec = operator::GroupSpec {
            description: Description {
                key: Some(aggregation.input.fields()[..aggregation.keys].to_vec()),
                value,
            }
            .to_text(),
            calls,
            codec: aggregation.key_codec(aggregation.keys),
            schema: build.schema.clone(),
            ttl: *ttl,
            empty_total: *empty_total,
            retractions: build.needs.retractions,
        };
        let keys = 0..aggregation.keys;
        Ok(if aggregation.can_combine() {
            let input = by_key(&combine(aggregation, None, &inputs[0], build)?, keys);
            build.operator(input, move |context| GroupAggregate::<AggregateBatch>::new(spec.clone(), context))
        } else {
            let open =
                move |context: &mut Context<'_>| GroupAggregate::<ChangeBatch>::new(spec.clone(), context);
            build.operator(by_key(&inputs[0], keys), open)
        })
    }
}
