//! Writing a table, in the cheapest form of changelog that it accepts.

use flott_plan::connect::ConnectedSink;
use flott_plan::plan::Sink;
use flott_plan::{Error, Result};
use flott_table::connector::ChangelogMode;
use flott_table::{ChangeBatch, RowKind};

use super::store::{RowLayout, keep_rows};
use super::{Build, Flow, RequiredProperties, Stream, StreamPlanner, StreamProperties, StreamStage, by_key};

pub(super) fn plan(planner: &mut StreamPlanner<'_>, sink: &Sink) -> Result<Flow> {
    if sink.overwrite {
        return Err(Error::invalid("INSERT OVERWRITE needs batch mode")
            .with_hint("SET 'execution.runtime-mode' = 'batch' before it"));
    }
    let input = planner.lower_query(&sink.input)?;
    let produced = if input.updates { ChangelogMode::Retract } else { ChangelogMode::Append };
    let table = sink.connect(planner.context)?;
    let accepted = table.changelog_mode(produced);
    if input.updates && accepted == ChangelogMode::Append {
        let cause = first_to_update(&input);
        return Err(Error::invalid(format_args!(
            "the table `{}` takes only inserts, and the {} ({}) gives updates and deletes",
            sink.table.name,
            cause.kind(),
            cause.describe()
        ))
        .with_hint(
            "aggregate over windows, run in batch mode, or write a format of changes such as 'debezium-json'",
        ));
    }
    let query = input.clone();
    let input = super::materialize::plan(
        planner,
        input,
        sink,
        table.changelog_mode(produced.min(ChangelogMode::Upsert)),
    )?;
    if table.needs_old_rows() && !std::ptr::eq(&*query.0, &*input.0) {
        return Err(Error::invalid(format_args!(
            "rows of this query may share a primary key of `{}`, where a row cannot be replaced by its key alone",
            sink.table.name
        ))
        .with_hint("add the partition columns to the primary key"));
    }
    let key = sink.key();
    let upserts = accepted == ChangelogMode::Upsert && key.as_ref().is_none_or(|key| input.is_unique(key));
    let shape = input.shape();
    // Rows that were written before a checkpoint must be taken back after it.
    let written_rows = match (&key, input.updates) {
        (_, false) => String::new(),
        (None, true) => input.0.lineage.clone(),
        (Some(key), true) => format!("{} by {}", input.0.lineage, input.stored(key.iter().copied())),
    };
    Ok(Flow::new(
        Write { sink: sink.clone(), table, input: shape.clone(), upserts, written_rows },
        vec![input],
        shape,
    ))
}

/// The stage at which a flow's updates begin.
fn first_to_update(mut flow: &Flow) -> &dyn StreamStage {
    while let Some(input) = flow.0.inputs.iter().find(|input| input.updates) {
        flow = input;
    }
    flow.0.stage.as_ref()
}

/// A `-U` need not have a `+U`, as when the update leaves a filter. So a row that is taken back is left out
/// only if the next one replaces it, and is deleted otherwise.
fn as_upserts(batch: ChangeBatch, layout: &RowLayout) -> flott_runtime::Result<ChangeBatch> {
    let Some(kinds) = batch.kinds().filter(|kinds| !kinds.iter().all(|kind| kind.is_add())) else {
        return Ok(batch);
    };
    let keys = layout.keys(&batch);
    let is_replaced = |row: usize| {
        !kinds[row].is_add()
            && kinds.get(row + 1).is_some_and(|next| next.is_add())
            && keys.row(row) == keys.row(row + 1)
    };
    let kind = |row: usize| match kinds[row] {
        RowKind::UpdateBefore => RowKind::Delete,
        RowKind::Insert if row > 0 && is_replaced(row - 1) => RowKind::UpdateAfter,
        kind => kind,
    };
    let upserts = ChangeBatch::changes(batch.columns().to_vec(), (0..batch.len()).map(kind).collect());
    keep_rows(&upserts, |row| !is_replaced(row))
}

struct Write {
    sink: Sink,
    table: ConnectedSink,
    input: StreamProperties,
    /// Whether `-U` is left out.
    upserts: bool,
    written_rows: String,
}

impl StreamStage for Write {
    fn kind(&self) -> &'static str {
        "sink"
    }

    fn describe(&self) -> String {
        self.sink.table.name.clone()
    }

    fn needs(&self, _: usize, _: RequiredProperties) -> RequiredProperties {
        let table = &self.sink.table;
        // Partitions may be committed by the watermark, and a later row replaces an earlier of its key.
        let watermarks =
            table.options.get("sink.partition-commit.trigger").is_some_and(|by| by != "process-time");
        // If the sink's key has more columns than the query's, an update can change it.
        let keeps_key = self.sink.key().is_none_or(|key| !self.input.keys_within(&key).is_empty());
        RequiredProperties {
            retractions: !(self.upserts && keeps_key),
            order: table.primary_key.is_some(),
            watermarks,
            ..RequiredProperties::ALL
        }
    }

    fn build(&self, inputs: &[Stream], build: &mut Build<'_>) -> Result<Stream> {
        let mut stream = inputs[0].clone();
        if self.upserts && self.input.updates {
            let layout = RowLayout::new(&self.input, self.sink.key().unwrap_or_default());
            stream = build.map(&stream, move |batch| as_upserts(batch, &layout));
        }
        // The changes of one row must reach one writer.
        if self.input.updates && self.table.writer.parallelism.is_some() {
            stream = by_key(&stream, self.sink.key().unwrap_or_else(|| (0..self.input.width()).collect()));
        }
        let mut spec = build.spec.clone().with_hint(self.input.stored(0..self.input.width()));
        spec.name = format!("sink {}", self.sink.table.name);
        spec.hints.push(self.written_rows.clone());
        spec.written_rows.clone_from(&self.written_rows);
        // An upsert or a delete finds its row by the key alone.
        let by_key = (self.upserts || self.table.deletes_by_key()) && !self.table.needs_old_rows();
        spec.resume.needs_earlier_rows &= !by_key;
        if self.input.updates {
            let known =
                if by_key { "their key".to_owned() } else { self.input.stored(0..self.input.width()) };
            spec.resume
                .facts
                .insert("the values by which it takes back the rows that it has written".into(), known);
        }
        self.table.writer.add_to(build.graph, spec, stream.clone());
        Ok(stream)
    }
}
