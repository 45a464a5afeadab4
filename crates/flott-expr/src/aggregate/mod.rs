//! Aggregate functions: their types, and accumulators that serve streams and batch queries alike.

mod accumulator;
mod bag;
mod bitmap;
mod calls;
mod candidates;
mod collect;
mod distinct;
mod extreme;
mod lane;
mod percentile;
mod replay;
mod resolve;
mod retracting_extreme;
mod sequence;
mod statistics;
mod sum;
mod value;

use std::sync::Arc;

pub use accumulator::{Accumulator, AccumulatorAction, AccumulatorStep};
pub(crate) use accumulator::{Fold, Folded};
use arrow::compute::SortOptions;
pub use calls::{Accumulators, AggregateCall, CallSignature, Calls};
use flott_runtime::{Error, Result};
use flott_table::types::{Kind, Type};
use itertools::Itertools;
pub(crate) use replay::Replay;
pub use resolve::{CallOptions, Resolved, is_aggregate, names, resolve};

use self::bitmap::{BitmapAggregate, SetOperator};
use self::collect::Collect;
use self::distinct::Distinct;
use self::percentile::Percentile;
use self::sequence::{ListAggregate, ListResult};
use self::statistics::Variance;
use self::sum::{Count, DecimalSum, FloatSum, IntegerSum};
use self::value::Pick;
use crate::embed::UserAggregate;
use crate::expr::Expr;
use crate::rows::RowCodec;

/// An aggregate or ranking function, with those of its arguments that must be constant.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum AggregateFunction {
    /// `COUNT` of the rows in which no argument is `NULL`.
    Count,
    /// `APPROX_COUNT_DISTINCT`, which is exact here.
    CountDistinct,
    /// `SUM` of integers, decimals or floating-point numbers.
    Sum,
    /// `AVG`, kept as a sum and a count.
    Avg,
    /// `MIN`, which must keep every value if rows can be taken back.
    Min,
    /// `MAX`, which must keep every value if rows can be taken back.
    Max,
    /// A variance, or with `root` a standard deviation.
    Variance {
        /// Whether it divides by one less than the count.
        sample: bool,
        /// Whether the result is the square root.
        root: bool,
    },
    /// `PERCENTILE`, which gives one `DOUBLE` or an array of them.
    Percentile {
        /// Each is from 0 to 1.
        fractions: Arc<[f64]>,
    },
    /// `FIRST_VALUE`, in the order in which rows are added.
    FirstValue,
    /// `LAST_VALUE`, in the order in which rows are added.
    LastValue,
    /// The value of a scalar subquery: `NULL` over no rows, and a failure over several.
    SingleValue,
    /// `COLLECT`, which gives a multiset.
    Collect,
    /// `ARRAY_AGG`, in the order in which rows are added.
    ArrayAgg {
        /// False with `IGNORE NULLS`.
        keeps_nulls: bool,
    },
    /// `ARRAY_AGG` with an `ORDER BY`, whose keys follow its argument.
    #[serde(skip)]
    SortedArrayAgg {
        /// False with `IGNORE NULLS`.
        keeps_nulls: bool,
        /// The direction of each sort key, and where its `NULL`s go.
        order: Arc<[SortOptions]>,
    },
    /// `LISTAGG`, which joins the strings that are not `NULL`.
    ListAgg {
        /// What stands between two of them.
        separator: Arc<str>,
    },
    /// Its argument is JSON text.
    JsonArrayAgg {
        /// True with `NULL ON NULL`.
        keeps_nulls: bool,
    },
    /// Its arguments are a key and JSON text.
    JsonObjectAgg {
        /// False with `ABSENT ON NULL`.
        keeps_nulls: bool,
    },
    /// One that a program has added, or a script has declared.
    #[serde(skip)]
    User(UserAggregate),
    /// The row's position in its partition, from one.
    RowNumber,
    /// One more than the number of rows that sort before this one.
    Rank,
    /// A rank with no gaps after ties.
    DenseRank,
    /// The rank, scaled to be from 0 to 1.
    PercentRank,
    /// The share of the partition's rows that do not sort after this one.
    CumeDist,
    /// Its argument is a `BIGINT` literal.
    Ntile,
    /// Its arguments are always three: the value, a `BIGINT` offset, and the default, of the value's kind.
    Lag,
    /// With the arguments of [`AggregateFunction::Lag`].
    Lead,
    /// `BITMAP_OR_AGG` and its kin.
    Bitmap {
        /// What is made of the rows' sets.
        operator: SetOperator,
        /// Whether only the size of the result is given.
        cardinality: bool,
    },
}

impl AggregateFunction {
    /// What plans and messages call it.
    pub fn name(&self) -> &str {
        match self {
            Self::User(function) => &function.name,
            Self::Count => "COUNT",
            Self::CountDistinct => "APPROX_COUNT_DISTINCT",
            Self::Sum => "SUM",
            Self::Avg => "AVG",
            Self::Min => "MIN",
            Self::Max => "MAX",
            Self::Variance { sample: true, root: true } => "STDDEV_SAMP",
            Self::Variance { sample: false, root: true } => "STDDEV_POP",
            Self::Variance { sample: true, root: false } => "VAR_SAMP",
            Self::Variance { sample: false, root: false } => "VAR_POP",
            Self::Percentile { .. } => "PERCENTILE",
            Self::FirstValue => "FIRST_VALUE",
            Self::LastValue => "LAST_VALUE",
            Self::SingleValue => "SINGLE_VALUE",
            Self::Collect => "COLLECT",
            Self::ArrayAgg { .. } | Self::SortedArrayAgg { .. } => "ARRAY_AGG",
            Self::ListAgg { .. } => "LISTAGG",
            Self::JsonArrayAgg { .. } => "JSON_ARRAYAGG",
            Self::JsonObjectAgg { .. } => "JSON_OBJECTAGG",
            Self::RowNumber => "ROW_NUMBER",
            Self::Rank => "RANK",
            Self::DenseRank => "DENSE_RANK",
            Self::PercentRank => "PERCENT_RANK",
            Self::CumeDist => "CUME_DIST",
            Self::Ntile => "NTILE",
            Self::Lag => "LAG",
            Self::Lead => "LEAD",
            Self::Bitmap { operator, cardinality } => operator.name(*cardinality),
        }
    }

    /// What a call's text has after `args`, within the parentheses.
    pub(crate) fn after_arguments(&self, args: &[Expr]) -> String {
        match self {
            Self::Count if args.is_empty() => "*".to_owned(),
            Self::Percentile { fractions } => format!(", {fractions:?}"),
            Self::ListAgg { separator } => format!(", '{}'", separator.replace('\'', "''")),
            Self::ArrayAgg { keeps_nulls: false } => " IGNORE NULLS".to_owned(),
            Self::SortedArrayAgg { keeps_nulls, order } => {
                let nulls = Self::ArrayAgg { keeps_nulls: *keeps_nulls }.after_arguments(args);
                format!("{nulls} ORDER BY {}", order.iter().format(", "))
            }
            Self::JsonArrayAgg { keeps_nulls: true } => " NULL ON NULL".to_owned(),
            Self::JsonObjectAgg { keeps_nulls: false } => " ABSENT ON NULL".to_owned(),
            _ => String::new(),
        }
    }

    /// What a state's schema must say beside the call: a program can change the state of its own function.
    pub fn stored_as(&self) -> String {
        if let Self::User(function) = self { function.stored_as() } else { String::new() }
    }

    /// The same, for an operator that merges the states of groups that both have rows.
    #[must_use]
    pub fn mergeable(mut self) -> Self {
        if let Self::User(function) = &mut self {
            function.allow_merging();
        }
        self
    }

    /// Refuses a user's function that cannot take rows back if it `retracts`, or keep up with a group that has no end.
    pub fn check(&self, retracts: bool, is_unbounded: bool) -> crate::Result<()> {
        if let Self::User(function) = self { function.check(retracts, is_unbounded) } else { Ok(()) }
    }

    /// Whether it is defined only with `OVER`, and so has no accumulator.
    pub fn needs_over(&self) -> bool {
        use AggregateFunction::{CumeDist, DenseRank, Lag, Lead, Ntile, PercentRank, Rank, RowNumber};
        matches!(self, RowNumber | Rank | DenseRank | PercentRank | CumeDist | Ntile | Lag | Lead)
    }

    /// Whether its result, of kind `result`, is the same to the last bit however its rows are ordered and split.
    /// Only a NaN and a negative zero make `MIN` and `MAX` depend on which is first.
    pub fn ignores_order(&self, result: &Kind) -> bool {
        match self {
            Self::Sum | Self::Avg => !result.is_floating(),
            Self::Count
            | Self::CountDistinct
            | Self::Min
            | Self::Max
            | Self::Percentile { .. }
            | Self::Bitmap { .. }
            | Self::Collect => true,
            _ => false,
        }
    }

    /// An accumulator of no groups, for a call as `resolve` typed it. One that `retracts` may keep more.
    pub fn accumulator(
        &self,
        args: &[Type],
        result: &Type,
        distinct: bool,
        retracts: bool,
    ) -> Result<Box<dyn Accumulator>> {
        let codec = RowCodec::of(args);
        let sequence =
            |shape, keeps_nulls| Folded::boxed(ListAggregate { shape, keeps_nulls, codec: codec.clone() });
        let inner = match self {
            Self::User(function) => function.accumulator(&codec),
            Self::Count | Self::CountDistinct => Folded::boxed(Count),
            Self::Sum | Self::Avg => sum(*self == Self::Avg, &args[0].kind, &result.kind),
            Self::Min | Self::Max => {
                return Ok(extreme::accumulator(*self == Self::Max, result.to_arrow(), retracts));
            }
            &Self::Variance { sample, root } => {
                Folded::boxed(Variance { sample, root, result: result.kind.clone() })
            }
            Self::Percentile { fractions } => Folded::boxed(Percentile {
                fractions: fractions.clone(),
                as_array: result.kind != Kind::Double,
            }),
            Self::FirstValue if retracts => sequence(ListResult::First, false),
            Self::LastValue if retracts => sequence(ListResult::Last, false),
            Self::FirstValue | Self::LastValue => {
                Folded::boxed(Pick { last: *self == Self::LastValue, codec: codec.clone() })
            }
            &Self::Bitmap { operator, cardinality } => {
                Folded::boxed(BitmapAggregate { operator, cardinality, retracts })
            }
            Self::SingleValue => sequence(ListResult::Only, true),
            Self::Collect => Folded::boxed(Collect { element: args[0].kind.clone(), codec: codec.clone() }),
            Self::ArrayAgg { keeps_nulls } => sequence(ListResult::Array, *keeps_nulls),
            Self::SortedArrayAgg { keeps_nulls, order } => {
                sequence(ListResult::SortedArray(order.clone()), *keeps_nulls)
            }
            Self::ListAgg { separator } => sequence(ListResult::Joined(separator.clone()), false),
            Self::JsonArrayAgg { keeps_nulls } => sequence(ListResult::JsonArray, *keeps_nulls),
            Self::JsonObjectAgg { keeps_nulls } => sequence(ListResult::JsonObject, *keeps_nulls),
            _ => return Err(Error::invalid(format_args!("{} needs an OVER clause", self.name()))),
        };
        Ok(if distinct || *self == Self::CountDistinct {
            Box::new(Distinct::new(inner, codec, retracts))
        } else {
            inner
        })
    }
}

fn sum(mean: bool, argument: &Kind, result: &Kind) -> Box<dyn Accumulator> {
    match (argument, result) {
        (Kind::Decimal(_, before), Kind::Decimal(_, after)) => {
            Folded::boxed(DecimalSum { mean_digits: mean.then(|| after - before), result: result.to_arrow() })
        }
        _ if result.is_floating() => Folded::boxed(FloatSum { mean, result: result.to_arrow() }),
        _ => Folded::boxed(IntegerSum { mean, result: result.to_arrow() }),
    }
}
