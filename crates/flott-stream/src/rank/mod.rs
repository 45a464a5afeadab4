//! Top-N and deduplication, which are written as a filter on `ROW_NUMBER`, and sorting.

mod deduplicate;
mod range;
mod ranked;
mod sort;
mod spec;
mod spilled;
mod top_n;

use std::sync::Arc;

use flott_plan::aggregate::AggregateFunction;
use flott_plan::expr::Expr;
use flott_plan::plan::{Filter, Node, SortKey, TimeAttribute};
use flott_plan::{Error, Result};
use flott_table::types::{Kind, Value};
use itertools::Itertools;

use self::deduplicate::{DeduplicateKeepFirst, DeduplicateKeepLast, KeepLastSpec};
use self::range::RankRange;
pub(super) use self::sort::plan as plan_sort;
use self::spec::{End, TopNSpec, UpdateStrategy};
use self::top_n::TopN;
use super::in_order::{RowOrdering, TimeOrderedOperator};
use super::stateful::Stateful;
use super::store::{RowLayout, RowOrder, TimeColumn};
use super::{
    Flow, Gather, RequiredProperties, Retention, StageState, StreamColumn, StreamPlanner, StreamProperties,
    WindowBound, WindowPart,
};

/// Plans a filter together with the `OVER` below it, if it bounds a rank. `read` are the expressions above it, if known.
pub(super) fn plan(
    planner: &mut StreamPlanner<'_>,
    filter: &Filter,
    read: Option<&[Expr]>,
) -> Result<Option<Flow>> {
    use AggregateFunction::{DenseRank, Rank, RowNumber};
    let Node::Over(over) = &filter.input.node else { return Ok(None) };
    let [call] = &over.calls[..] else { return Ok(None) };
    let rank = over.input.width();
    if !matches!(call.function, RowNumber | Rank | DenseRank) {
        return Ok(None);
    }
    let refuse = |error: Error| error.at(filter.input.place);
    let Some(range) = RankRange::of(&filter.predicate, rank).map_err(refuse)? else {
        return Ok(None);
    };
    if call.function != RowNumber {
        let feature = Error::unsupported(format_args!("a top-N by {} on a stream", call.function.name()));
        return Err(refuse(feature.with_hint("use ROW_NUMBER")));
    }
    let input = planner.lower(&over.input)?;
    let only_rank = range.only_rank();
    let is_read = |exprs: &[Expr]| exprs.iter().any(|expr| expr.columns().contains(&rank));
    let numbered = only_rank.is_none() && (read.is_none_or(is_read) || is_read(&range.rest));
    let (extended, end) = match range.variable {
        Some(end) => (input.project([input.exprs(), vec![end]].concat()), End::Column(rank)),
        None => (input, End::Fixed(range.last)),
    };
    let ranking =
        Ranking::new(planner, &extended, &over.partition_by, &over.order_by, range.first as usize - 1, end);
    let ranked = match ranking.deduplicates_by {
        Some((time, keeps_last))
            if ranking.window().is_none() && (keeps_last || !is_mini_batch(planner, time)?) =>
        {
            deduplicate(planner, ranking, time, keeps_last)
        }
        _ => top_n(planner, ranking, numbered),
    };
    let ranked = ranked.map_err(refuse)?;
    let constant = Expr::literal(Value::Integer(only_rank.unwrap_or(0).into()), Kind::BigInt);
    let number = if numbered { ranked.expr(ranked.width() - 1) } else { constant };
    let ranked = ranked.project((0..rank).map(|column| ranked.expr(column)).chain([number]).collect());
    Ok(Some(if range.rest.is_empty() { ranked } else { ranked.filter(Expr::and(range.rest)) }))
}

/// With mini-batches Flink does not wait for the watermark to tell a key's first row, but updates it.
fn is_mini_batch(planner: &StreamPlanner<'_>, time: TimeAttribute) -> Result<bool> {
    Ok(time == TimeAttribute::Event
        && planner.context.settings.flag("table.exec.mini-batch.enabled")?.unwrap_or(false))
}

/// Which rows of which partitions are wanted.
struct Ranking {
    /// With computed partition and sort keys after its own columns.
    input: Flow,
    partition: Vec<usize>,
    /// Over columns of `input`.
    order: Vec<SortKey>,
    skip: usize,
    end: End,
    /// If one row is wanted, by nothing but a time attribute: that attribute, and whether the row is the last.
    deduplicates_by: Option<(TimeAttribute, bool)>,
}

impl Ranking {
    fn new(
        planner: &StreamPlanner<'_>,
        input: &Flow,
        partition: &[Expr],
        order: &[SortKey],
        skip: usize,
        end: End,
    ) -> Self {
        let deduplicates_by = match order {
            [key] if skip == 0 && matches!(end, End::Fixed(1)) && !input.updates => {
                planner.time_of(input, &key.expr).map(|time| (time, key.descending))
            }
            _ => None,
        };
        let mut gather = Gather::starting_with(input.exprs());
        let partition = partition.iter().map(|key| gather.position(key)).collect();
        // As in Flink, all rows are tied in processing time.
        let order =
            order.iter().filter(|key| planner.time_of(input, &key.expr) != Some(TimeAttribute::Processing));
        let order = order.map(|key| SortKey { expr: gather.column(&key.expr), ..*key }).collect();
        Self { input: gather.project(input), partition, order, skip, end, deduplicates_by }
    }

    /// The column of the window's end and its windows, if each partition lies within one.
    fn window(&self) -> Option<(usize, WindowBound)> {
        let bounds =
            || self.partition.iter().filter_map(|&column| Some((column, self.input.columns[column].window?)));
        let (column, end) = bounds().find(|(_, bound)| bound.part == WindowPart::End)?;
        bounds()
            .any(|(_, bound)| bound == WindowBound { part: WindowPart::Start, ..end })
            .then_some((column, end))
    }

    fn order_columns(&self) -> Vec<usize> {
        self.order.iter().filter_map(|key| key.expr.as_column()).collect()
    }

    fn is_top_one(&self) -> bool {
        self.skip == 0 && matches!(self.end, End::Fixed(1))
    }

    fn ranks(&self, name: fn(&StreamColumn) -> &String) -> String {
        let end = match self.end {
            End::Fixed(end) => end.to_string(),
            End::Column(column) => name(&self.input.columns[column]).clone(),
        };
        format!("rows {} to {end}", self.skip + 1)
    }

    fn schema(&self) -> String {
        let (rows, order) =
            (self.input.stored_rows(&self.partition), self.input.origin_of_order(&self.order));
        format!("{rows}, for {} in the order ({order})", self.ranks(|column| &column.origin))
    }
}

fn top_n(planner: &StreamPlanner<'_>, ranking: Ranking, numbered: bool) -> Result<Flow> {
    let Ranking { input, partition, .. } = &ranking;
    let window = ranking.window();
    if let Some((_, bound)) = window {
        input.require_inserts("a top-N of windows")?;
        if bound.time == TimeAttribute::Processing || matches!(ranking.end, End::Column(_)) {
            return Err(Error::unsupported("a top-N of windows in processing time, or with a varying N,"));
        }
    }
    let ttl = planner.ttl(None)?.filter(|_| window.is_none());
    let (ranks, each) = (ranking.ranks(|column| &column.name), input.for_each(partition));
    let retention = match window {
        Some(_) => Retention::Time,
        None if partition.is_empty() && !input.updates && ttl.is_none() => Retention::Bounded,
        None => Retention::of_ttl(ttl),
    };
    let keeps = if input.updates { "all rows".to_owned() } else { format!("the leading rows{each}") };
    let stage = Stateful {
        kind: if window.is_some() { "window top-n" } else { "top-n" },
        detail: format!("{ranks}{each} by ({})", input.show_order(&ranking.order)),
        state: StageState { keeps, schema: ranking.schema(), retention },
        needs: if window.is_some() {
            |_, _| RequiredProperties::ALL
        } else {
            |_, consumer| RequiredProperties { watermarks: consumer.watermarks, ..RequiredProperties::ALL }
        },
    };
    let (shape, update_strategy) = ranked_shape(&ranking, numbered, window.is_some());
    let spec = Arc::new(TopNSpec {
        layout: RowLayout::new(input, partition.clone()),
        identity: RowLayout::of_identity(input),
        order: RowOrder::new(ranking.order_columns(), &ranking.order)?,
        newest_first: window.is_some() && matches!(ranking.deduplicates_by, Some((_, true))),
        skip: ranking.skip,
        end: ranking.end,
        numbered,
        update_strategy,
        updates: input.updates,
        ttl,
        window: window.map(|(column, bound)| (TimeColumn::new(input, column), bound.windowing)),
    });
    Ok(stage.unary((ranking.input, ranking.partition), shape, move |setup, context| {
        TopN::open(&spec, setup, context)
    }))
}

fn ranked_shape(ranking: &Ranking, numbered: bool, is_windowed: bool) -> (StreamProperties, UpdateStrategy) {
    let Ranking { input, partition, .. } = ranking;
    let passed = |column: &StreamColumn| match (is_windowed, column.window) {
        (true, Some(_)) => column.clone(),
        (true, None) => column.timeless(),
        (false, _) => StreamColumn { window: None, ..column.clone() },
    };
    let number = numbered.then(|| {
        StreamColumn::new(
            "row_number",
            Kind::BigInt.not_null(),
            format!("the rank among {}", ranking.schema()),
        )
    });
    let columns = input.columns.iter().map(passed).chain(number).collect_vec();
    let mut keys = input.keys_within(partition);
    let update_strategy = if ranking.is_top_one() {
        keys = vec![partition.clone()];
        UpdateStrategy::ByRank
    } else if numbered {
        keys.push([&partition[..], &[input.width()]].concat());
        if keys.len() > 1 { UpdateStrategy::ByRankAndKey } else { UpdateStrategy::ByRank }
    } else {
        UpdateStrategy::Unpaired
    };
    (StreamProperties { columns, updates: !is_windowed, keys }, update_strategy)
}

fn deduplicate(
    planner: &StreamPlanner<'_>,
    ranking: Ranking,
    time: TimeAttribute,
    keeps_last: bool,
) -> Result<Flow> {
    let (Ranking { input, partition, .. }, ttl) = (&ranking, planner.ttl(None)?);
    let (which, each) = (if keeps_last { "last" } else { "first" }, input.for_each(partition));
    let column = ranking.order_columns().first().map(|&column| TimeColumn::new(input, column));
    let by = if column.is_some() { input.names(ranking.order_columns()) } else { "arrival".to_owned() };
    let stage = Stateful {
        kind: if keeps_last { "keep last" } else { "keep first" },
        detail: format!("the {which} row{each} by {by}"),
        state: StageState {
            keeps: format!("{}{each}", if keeps_last { "one row" } else { "a mark" }),
            schema: ranking.schema(),
            retention: if partition.is_empty() && ttl.is_none() {
                Retention::Bounded
            } else {
                Retention::of_ttl(ttl)
            },
        },
        needs: match (time, keeps_last) {
            (TimeAttribute::Event, false) => |_, _| RequiredProperties::ALL,
            _ => |_, consumer| RequiredProperties { order: true, ..consumer },
        },
    };
    let shape = StreamProperties { updates: keeps_last, ..ranked_shape(&ranking, false, false).0 };
    let (layout, keyed) = (RowLayout::new(input, partition.clone()), (input.clone(), partition.clone()));
    if keeps_last {
        let spec = KeepLastSpec { layout, time: column, ttl };
        return Ok(
            stage.unary(keyed, shape, move |setup, context| DeduplicateKeepLast::open(&spec, setup, context))
        );
    }
    let sequence = RowOrdering { layout, time: column, ties: None };
    Ok(stage.unary(keyed, shape, move |setup, context| {
        let first = DeduplicateKeepFirst::open(sequence.layout.clone(), ttl, context, &setup.schema)?;
        TimeOrderedOperator::open(&sequence, first, context, &setup.schema)
    }))
}
