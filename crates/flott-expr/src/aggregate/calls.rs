//! All the aggregate calls of one step, with their arguments and filters.
//!
//! [`Calls`] is compiled once and shared, and each operator makes its own [`Accumulators`] of it. A call's arguments
//! are evaluated for the whole batch, even for rows that its `FILTER` drops; the filter only takes those rows' steps
//! out. Reads are never filtered, so all calls give columns of one length. A group's stored form is its calls' states
//! one after another, with no lengths between them, so only the same calls in the same order can read it.

use std::sync::Arc;

use arrow::array::ArrayRef;
use flott_runtime::{OverflowTable, Result};
use flott_table::ChangeBatch;
use flott_table::types::{Field, Type};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Accumulator, AccumulatorAction, AccumulatorStep, AggregateFunction};
use crate::expr::{Evaluator, Expr};

/// A call of an aggregate or ranking function. `COUNT(*)` has no arguments.
#[derive(Clone, Debug, PartialEq)]
pub struct AggregateCall {
    /// It holds the arguments that must be constant.
    pub function: AggregateFunction,
    /// The other arguments, over the input's columns.
    pub args: Vec<Expr>,
    /// Whether rows with equal arguments count once.
    pub distinct: bool,
    /// Its `FILTER (WHERE …)`.
    pub filter: Option<Expr>,
    /// That of the result.
    pub ty: Type,
}

impl AggregateCall {
    /// The call as SQL, with the names of its input's columns.
    pub fn describe(&self, input: &[Field]) -> String {
        let distinct = if self.distinct { "DISTINCT " } else { "" };
        let filter = self.filter.as_ref().map(|filter| format!(" FILTER (WHERE {})", filter.named(input)));
        let (name, args) = (self.function.name(), self.args.iter().map(|arg| arg.named(input)).join(", "));
        format!(
            "{name}({distinct}{args}{}){}",
            self.function.after_arguments(&self.args),
            filter.unwrap_or_default()
        )
    }
}

/// Calls that are ready to run. Cheap to clone.
#[derive(Clone)]
pub struct Calls {
    calls: Arc<[Compiled]>,
}

struct Compiled {
    signature: CallSignature,
    args: Vec<Evaluator>,
    filter: Option<Evaluator>,
}

/// What decides how a call's state is stored.
#[derive(Clone, Serialize, Deserialize)]
pub struct CallSignature {
    /// What is called.
    pub function: AggregateFunction,
    /// The type of its result.
    pub result: Type,
    arg_types: Vec<Type>,
    distinct: bool,
    retracts: bool,
}

impl CallSignature {
    /// An accumulator of no groups.
    pub fn accumulator(&self) -> Result<Box<dyn Accumulator>> {
        self.function.accumulator(&self.arg_types, &self.result, self.distinct, self.retracts)
    }
}

impl Calls {
    /// `retracts` says whether rows will be taken back.
    pub fn new(calls: &[AggregateCall], retracts: bool) -> crate::Result<Self> {
        let compile = |call: &AggregateCall| -> crate::Result<Compiled> {
            call.function.check(retracts, false)?;
            let signature = CallSignature {
                function: call.function.clone(),
                result: call.ty.clone(),
                arg_types: call.args.iter().map(|arg| arg.ty.clone()).collect(),
                distinct: call.distinct,
                retracts,
            };
            Ok(Compiled {
                signature,
                args: call.args.iter().map(|arg| arg.compile()).collect::<Result<_, _>>()?,
                filter: call.filter.as_ref().map(|filter| filter.compile()).transpose()?,
            })
        };
        Ok(Self { calls: calls.iter().map(compile).collect::<crate::Result<_>>()? })
    }

    /// That of each call, in order.
    pub fn signatures(&self) -> impl Iterator<Item = &CallSignature> {
        self.calls.iter().map(|call| &call.signature)
    }

    /// Accumulators of no groups.
    pub fn accumulators(&self) -> Result<Accumulators> {
        let columns = self.signatures().map(CallSignature::accumulator).collect::<Result<_>>()?;
        Ok(Accumulators { calls: self.calls.clone(), columns })
    }
}

/// An [`Accumulator`] for each call. The methods are that trait's, over all of them.
pub struct Accumulators {
    calls: Arc<[Compiled]>,
    columns: Vec<Box<dyn Accumulator>>,
}

impl Accumulators {
    /// Makes room for `groups` groups. New ones are empty.
    #[inline]
    pub fn grow(&mut self, groups: usize) {
        self.columns.iter_mut().for_each(|column| column.grow(groups));
    }

    /// The steps' rows are those of `batch`, over which arguments and filters are evaluated.
    pub fn apply(&mut self, batch: &ChangeBatch, steps: &[AccumulatorStep]) -> Result<Vec<ArrayRef>> {
        let apply = |(call, column): (&Compiled, &mut Box<dyn Accumulator>)| {
            let args = call.args.iter().map(|arg| arg.evaluate(batch)).collect::<Result<Vec<_>>>()?;
            let Some(filter) = &call.filter else { return column.apply(&args, steps) };
            let passes = filter.test(batch)?;
            let (passes, mut kept, mut count) = (passes.values(), steps.to_vec(), 0);
            // No branch on the filter, which is hard to predict.
            for step in steps {
                kept[count] = *step;
                let is_no_row = matches!(step.action, AccumulatorAction::Read | AccumulatorAction::Clear);
                count += usize::from(is_no_row || passes.value(step.row as usize));
            }
            column.apply(&args, &kept[..count])
        };
        self.calls.iter().zip(&mut self.columns).map(apply).collect()
    }

    /// A column for each call, with the value of each of `groups`.
    pub fn read(&self, groups: &[u32]) -> Result<Vec<ArrayRef>> {
        self.columns.iter().map(|column| column.read(groups)).collect()
    }

    /// Makes each of `groups` empty.
    #[inline]
    pub fn clear(&mut self, groups: &[u32]) {
        self.columns.iter_mut().for_each(|column| column.clear(groups));
    }

    /// Appends a group's states to `out`, call after call, as checkpoints store them.
    #[inline]
    pub fn write(&self, group: u32, out: &mut Vec<u8>) -> Result<()> {
        self.columns.iter().try_for_each(|column| column.write(group, out))
    }

    /// Adds to each group the written states at its cursor, as rows that came later.
    pub fn merge(&mut self, groups: &[u32], states: &mut [&[u8]]) -> Result<()> {
        self.columns.iter_mut().try_for_each(|column| column.merge(groups, states))
    }

    /// Lets the calls keep the values of large groups in `table`.
    pub fn overflow_into(&mut self, table: &OverflowTable) {
        self.columns.iter_mut().for_each(|column| column.overflow_into(table));
    }

    /// Whether [`Accumulators::detach`] may have anything to do.
    pub fn may_detach(&self) -> bool {
        self.columns.iter().any(|column| column.may_detach())
    }

    /// Moves the values of a large group to the overflow, and says whether there were any.
    pub fn detach(&mut self, group: u32, hash: u64, key: &[u8]) -> Result<bool> {
        self.columns.iter_mut().try_fold(false, |any, column| Ok(column.detach(group, hash, key)? || any))
    }

    /// The bytes of memory held.
    pub fn size(&self) -> usize {
        self.columns.iter().map(|column| column.size()).sum()
    }
}
