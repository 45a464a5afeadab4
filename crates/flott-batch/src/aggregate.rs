//! `GROUP BY`, with DataFusion's functions where their result is Flink's and our accumulators for the rest.
//!
//! Keys and operands are projected first, and DataFusion's aggregate does the grouping, the partial and final phases,
//! and the spilling. Any other function is the accumulator that streams use, without retractions, behind
//! `GroupsAccumulator`; it handles `DISTINCT` itself. Its partial state is one binary column, with the bytes that a
//! checkpoint would hold, so a group is serialised and merged at each exchange or spill. It reports its size to
//! DataFusion. To emit only the first groups, all the others are written and merged into a new accumulator.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, LargeBinaryArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::ScalarValue;
use datafusion::error::Result as DataFusionResult;
use datafusion::functions_aggregate::{count, min_max, sum};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{
    self as logical, AggregateUDF, AggregateUDFImpl, EmitTo, GroupsAccumulator, LogicalPlan, Signature,
    Volatility,
};
use flott_plan::Result;
use flott_plan::aggregate::{Accumulator, AccumulatorAction, AccumulatorStep, AggregateFunction};
use flott_plan::expr::Expr;
use flott_plan::plan::{Aggregate, AggregateCall};
use flott_table::types::{Kind, Type};
use itertools::Itertools;

use super::error::{refused, wrap};
use super::relation::{Relation, unique_name};
use super::scalar::signature;

/// DataFusion adds ten digits for a sum, and does not check it. So many of 38 leave room for 10^14 rows.
const SAFE_DIGITS: u8 = 24;

pub(super) fn lower(input: Relation, aggregate: &Aggregate) -> Result<Relation> {
    let operands = aggregate.calls.iter().flat_map(|call| call.args.iter().chain(&call.filter));
    // Operands are computed first, so that one that several calls share is computed once.
    let computed: Vec<_> = operands.unique().cloned().collect();
    let input = input.project(&[&aggregate.keys[..], &computed].concat())?;
    let mut keys = input.columns();
    let columns: hashbrown::HashMap<_, _> =
        computed.iter().zip(keys.split_off(aggregate.keys.len())).collect();
    let lower_call = |call: &AggregateCall| {
        let column = |operand: &Expr| columns[operand].clone();
        let mut args = if call.args.is_empty() {
            vec![logical::lit(1_i64)]
        } else {
            call.args.iter().map(column).collect()
        };
        let (function, distinct) = match native(call) {
            Some(function) => {
                if let (AggregateFunction::Sum, &Kind::Decimal(precision, scale)) =
                    (&call.function, &call.ty.kind)
                {
                    let widened = DataType::Decimal128(precision - 10, scale as i8);
                    args = args.into_iter().map(|arg| logical::cast(arg, widened.clone())).collect();
                }
                (function, call.distinct && call.function == AggregateFunction::Count)
            }
            None => (Arc::new(AggregateUDF::new_from_impl(FlinkAggregateUdf::new(call, args.len()))), false),
        };
        let filter = call.filter.as_ref().map(|filter| Box::new(column(filter)));
        let call =
            logical::expr::AggregateFunction::new_udf(function, args, distinct, filter, Vec::new(), None);
        logical::Expr::AggregateFunction(call).alias(unique_name("c"))
    };
    let calls = aggregate.calls.iter().map(lower_call).collect();
    let plan = logical::Aggregate::try_new(Arc::new(input.plan), keys, calls).map_err(refused)?;
    Ok(Relation::new(LogicalPlan::Aggregate(plan)))
}

fn native(call: &AggregateCall) -> Option<Arc<AggregateUDF>> {
    let kind = &call.ty.kind;
    let plain_order = kind.is_exact_numeric() || kind.is_datetime() || kind.is_string();
    match (&call.function, &call.args[..]) {
        (AggregateFunction::Count, [] | [_]) if !call.distinct => Some(count::count_udaf()),
        (AggregateFunction::Count, [arg]) if arg.kind().is_integer() => Some(count::count_udaf()),
        (AggregateFunction::Sum, [arg]) if !call.distinct => match (arg.kind(), kind) {
            (_, Kind::BigInt | Kind::Double) => Some(sum::sum_udaf()),
            (Kind::Decimal(..=SAFE_DIGITS, scale), Kind::Decimal(38, kept)) if scale == kept => {
                Some(sum::sum_udaf())
            }
            _ => None,
        },
        (AggregateFunction::Min, _) if plain_order => Some(min_max::min_udaf()),
        (AggregateFunction::Max, _) if plain_order => Some(min_max::max_udaf()),
        _ => None,
    }
}

/// One of our aggregate functions. Its partial state is one column of bytes.
#[derive(Clone, Debug)]
struct FlinkAggregateUdf {
    name: String,
    signature: Signature,
    function: AggregateFunction,
    args: Vec<Type>,
    result: Type,
    distinct: bool,
}

impl FlinkAggregateUdf {
    fn new(call: &AggregateCall, arity: usize) -> Self {
        Self {
            name: unique_name(call.function.name()),
            signature: signature(arity, Volatility::Immutable),
            function: call.function.clone().mergeable(),
            args: call.args.iter().map(|arg| arg.ty.clone()).collect(),
            result: call.ty.clone(),
            distinct: call.distinct,
        }
    }

    fn groups(&self, count: usize) -> DataFusionResult<GroupsAccumulatorAdapter> {
        let mut states =
            self.function.accumulator(&self.args, &self.result, self.distinct, false).map_err(wrap)?;
        states.grow(count);
        Ok(GroupsAccumulatorAdapter { call: self.clone(), states, count })
    }
}

impl PartialEq for FlinkAggregateUdf {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for FlinkAggregateUdf {}

impl Hash for FlinkAggregateUdf {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl AggregateUDFImpl for FlinkAggregateUdf {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> DataFusionResult<DataType> {
        Ok(self.result.to_arrow())
    }

    fn state_fields(&self, args: StateFieldsArgs) -> DataFusionResult<Vec<FieldRef>> {
        Ok(vec![Arc::new(Field::new(format!("{}[state]", args.name), DataType::LargeBinary, true))])
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    fn accumulator(&self, _: AccumulatorArgs) -> DataFusionResult<Box<dyn logical::Accumulator>> {
        Ok(Box::new(OneGroup(self.groups(1)?)))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(&self, _: AccumulatorArgs) -> DataFusionResult<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(self.groups(0)?))
    }
}

struct GroupsAccumulatorAdapter {
    call: FlinkAggregateUdf,
    states: Box<dyn Accumulator>,
    count: usize,
}

impl GroupsAccumulatorAdapter {
    fn grow(&mut self, count: usize) {
        self.count = count;
        self.states.grow(count);
    }

    fn write(&self, groups: std::ops::Range<usize>) -> DataFusionResult<ArrayRef> {
        let (mut bytes, mut offsets) = (Vec::new(), vec![0]);
        for group in groups {
            self.states.write(group as u32, &mut bytes).map_err(wrap)?;
            offsets.push(bytes.len() as i64);
        }
        Ok(Arc::new(LargeBinaryArray::new(OffsetBuffer::new(offsets.into()), bytes.into(), None)))
    }

    /// Takes out the groups to emit, and numbers the others from zero.
    fn split(&mut self, emit_to: EmitTo) -> DataFusionResult<GroupsAccumulatorAdapter> {
        let emitted = if let EmitTo::First(count) = emit_to { count } else { self.count };
        let left = self.count - emitted;
        let mut rest = self.call.groups(0)?;
        rest.merge_batch(&[self.write(emitted..self.count)?], &Vec::from_iter(0..left), None, left)?;
        Ok(GroupsAccumulatorAdapter { count: emitted, ..std::mem::replace(self, rest) })
    }

    fn read(&self) -> DataFusionResult<ArrayRef> {
        self.states.read(&Vec::from_iter(0..self.count as u32)).map_err(wrap)
    }
}

impl GroupsAccumulator for GroupsAccumulatorAdapter {
    fn update_batch(
        &mut self,
        args: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        count: usize,
    ) -> DataFusionResult<()> {
        self.grow(count);
        let add = |row: usize| AccumulatorStep {
            action: AccumulatorAction::Add,
            row: row as u32,
            group: groups[row] as u32,
        };
        let steps: Vec<_> = match filter {
            None => (0..groups.len()).map(add).collect(),
            Some(filter) => filter.iter().positions(|kept| kept == Some(true)).map(add).collect(),
        };
        self.states.apply(&args[..self.call.args.len()], &steps).map(drop).map_err(wrap)
    }

    fn merge_batch(
        &mut self,
        states: &[ArrayRef],
        groups: &[usize],
        _: Option<&BooleanArray>,
        count: usize,
    ) -> DataFusionResult<()> {
        self.grow(count);
        let mut states: Vec<_> = states[0].as_binary::<i64>().iter().flatten().collect();
        self.states
            .merge(&Vec::from_iter(groups.iter().map(|&group| group as u32)), &mut states)
            .map_err(wrap)
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> DataFusionResult<ArrayRef> {
        self.split(emit_to)?.read()
    }

    fn state(&mut self, emit_to: EmitTo) -> DataFusionResult<Vec<ArrayRef>> {
        let emitted = self.split(emit_to)?;
        Ok(vec![emitted.write(0..emitted.count)?])
    }

    fn supports_convert_to_state(&self) -> bool {
        true
    }

    fn convert_to_state(
        &self,
        args: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> DataFusionResult<Vec<ArrayRef>> {
        let (mut each, rows) = (self.call.groups(0)?, args[0].len());
        each.update_batch(args, &Vec::from_iter(0..rows), filter, rows)?;
        Ok(vec![each.write(0..rows)?])
    }

    fn size(&self) -> usize {
        self.states.size()
    }
}

/// For an aggregation without keys.
struct OneGroup(GroupsAccumulatorAdapter);

impl fmt::Debug for OneGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.call.name)
    }
}

impl logical::Accumulator for OneGroup {
    fn update_batch(&mut self, args: &[ArrayRef]) -> DataFusionResult<()> {
        self.0.update_batch(args, &vec![0; args[0].len()], None, 1)
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> DataFusionResult<()> {
        self.0.merge_batch(states, &vec![0; states[0].len()], None, 1)
    }

    fn evaluate(&mut self) -> DataFusionResult<ScalarValue> {
        ScalarValue::try_from_array(&self.0.read()?, 0)
    }

    fn state(&mut self) -> DataFusionResult<Vec<ScalarValue>> {
        Ok(vec![ScalarValue::try_from_array(&self.0.write(0..1)?, 0)?])
    }

    fn size(&self) -> usize {
        self.0.size()
    }
}
