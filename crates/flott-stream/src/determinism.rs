//! Non-deterministic updates: a retraction that is computed anew may not equal the row that it takes back.
//!
//! Flink runs such a job by default. With `TRY_RESOLVE` it refuses one in which the difference would matter.

use flott_plan::catalog::{ColumnKind, Table};
use flott_plan::context::QueryContext;
use flott_plan::plan::{Node, Sink, TimeAttribute};
use flott_plan::{Error, Result};

use super::build::StreamPlan;
use super::{Flow, StreamColumn};

/// The setting for what to do when a value that may change would keep an update from finding its row.
pub const UPDATE_STRATEGY: &str = "table.optimizer.non-deterministic-update.strategy";

/// What may give a column of change data one value in a row, and another in the row's retraction.
pub(super) fn unrepeatable_column(table: &Table, position: usize) -> Option<String> {
    let column = &table.columns[position];
    match &column.kind {
        ColumnKind::Physical => None,
        ColumnKind::Metadata { .. } => Some(format!("the metadata column `{}`", column.field.name)),
        ColumnKind::Computed(expr) if expr.is_deterministic() => {
            expr.columns().into_iter().find_map(|read| unrepeatable_column(table, read))
        }
        ColumnKind::Computed(_) => Some(format!("the computed column `{}`", column.field.name)),
    }
}

/// Refuses a job with non-deterministic updates, if the settings ask for that.
pub(super) fn check(sinks: &[Sink], layout: &StreamPlan, context: &QueryContext) -> Result<()> {
    let strategy = context.settings.get(UPDATE_STRATEGY);
    if !strategy.is_some_and(|name| name.trim().eq_ignore_ascii_case("TRY_RESOLVE")) {
        return Ok(());
    }
    let in_stages = layout.flows.iter().find_map(|flow| in_stage(flow, layout));
    let updates = layout.flows.iter().any(|flow| flow.updates);
    match in_stages.or_else(|| in_joins(sinks).filter(|_| updates)) {
        Some(fault) => Err(Error::invalid(format_args!(
            "the updates of this query are non-deterministic, which TRY_RESOLVE forbids: {fault}"
        ))
        .with_hint(
            "a row could not be taken back; leave that value out, or write to a table with the query's key",
        )),
        None => Ok(()),
    }
}

fn in_stage(flow: &Flow, layout: &StreamPlan) -> Option<String> {
    let stage = &flow.0.stage;
    if let Some(cause) = stage.unrepeatable_condition() {
        return Some(format!("a filter depends on {cause}"));
    }
    let kind = stage.kind();
    let compares_rows = |input: &&Flow| match kind {
        // These pass the column on to a stage that is checked in its turn.
        "project" | "filter" | "union" | "lookup join" | "live lookup join" | "temporal join" => false,
        "join" | "top-n" if !input.keys.is_empty() => false,
        _ => layout.needs(input).retractions,
    };
    // Until it is written, a processing time only says how to join or to order.
    let is_value = |column: &&StreamColumn| kind == "sink" || column.time != Some(TimeAttribute::Processing);
    let columns = flow.0.inputs.iter().filter(compares_rows).flat_map(|input| &input.columns);
    columns.filter(is_value).find_map(|column| {
        Some(format!(
            "the {kind} needs `{}`, which depends on {}",
            column.name,
            column.unrepeatable.as_ref()?
        ))
    })
}

fn in_joins(sinks: &[Sink]) -> Option<String> {
    let steps = sinks.iter().flat_map(|sink| sink.input.walk());
    let joins =
        steps.filter(|step| matches!(step.node, Node::Join(_) | Node::TemporalJoin(_) | Node::Lateral(_)));
    let varies = joins.flat_map(|join| join.node.exprs()).any(|expr| !expr.is_deterministic());
    varies.then(|| "a join depends on a random or clock function".to_owned())
}
