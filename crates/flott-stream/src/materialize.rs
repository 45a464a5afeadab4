//! Makes upserts by a sink's primary key out of changes that the query tells apart in some other way.
//!
//! This is Flink's `SinkUpsertMaterializer`. Each primary key has a list of its rows, oldest first, in which a row is
//! known by the query's upsert key, or else by all of its bytes. The sink sees one row of each list, and gets `+I`,
//! `+U` or `-D` when that changes, but never `-U`. `DO DEDUPLICATE` shows the last row and answers each change at once.
//! `DO NOTHING` shows the first, and `DO ERROR` fails on a second; both hold changes until the next watermark, and
//! judge those together.
//!
//! A change takes time in the logarithm of its key's list. All rows are kept until they are taken back or their key's
//! time to live is up. A checkpoint's entry is a key and its list; held changes have their own.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::TimestampMillisecondArray;
use flott_plan::plan::{Node, OnConflict, Sink};
use flott_plan::rows::{ArrivalQueue, put, put_bytes, take};
use flott_plan::{Error, Result};
use flott_runtime::{
    Context, Dues, Error as RunError, NO_TIME, Operator, Output, Result as RunResult, hash_bytes,
};
use flott_table::connector::ChangelogMode;
use flott_table::text::RowPrinter;
use flott_table::types::{Field, Kind};
use flott_table::{ChangeBatch, RowKind};
use itertools::Itertools;
use smallvec::SmallVec;

use super::in_order::{RowOrdering, Sequential, TimeOrderedOperator};
use super::stateful::Stateful;
use super::store::{
    KeyedStateTable, Partitioned, PendingChanges, RowArena, RowLayout, Shape, TimeColumn, partitions_in,
};
use super::{
    Build, Flow, RequiredProperties, Retention, StageState, Stream, StreamColumn, StreamPlanner,
    StreamProperties, StreamStage, emit,
};

/// What a sink is to be given of `input`. `accepted` is what it asks for if the updates come without `-U`.
pub(super) fn plan(
    planner: &StreamPlanner<'_>,
    input: Flow,
    sink: &Sink,
    accepted: ChangelogMode,
) -> Result<Flow> {
    let (settings, name) = (&planner.context.settings, &sink.table.name);
    if sink.on_conflict.is_some() && accepted != ChangelogMode::Upsert {
        return Err(Error::invalid(format_args!(
            "ON CONFLICT is only for a sink of upserts, and `{name}` is not one for this query"
        )));
    }
    let waits = matches!(sink.on_conflict, Some(OnConflict::Error | OnConflict::Nothing));
    let tables = sink
        .input
        .walk()
        .filter_map(|step| if let Node::Scan(scan) = &step.node { Some(&scan.table) } else { None });
    if let Some(table) = tables.filter(|_| waits).find(|table| table.watermark.is_none()) {
        let name = &table.name;
        return Err(Error::invalid(format_args!(
            "ON CONFLICT DO ERROR and DO NOTHING need a WATERMARK on every source, and `{name}` has none"
        )));
    }
    let Some(key) = sink.key().filter(|_| accepted != ChangelogMode::Retract) else { return Ok(input) };
    let strategy = settings.get("table.exec.sink.upsert-materialize").map(str::to_uppercase);
    let is_needed = match strategy.as_deref() {
        Some("FORCE") => true,
        Some("NONE") => false,
        _ if accepted == ChangelogMode::Append || input.is_unique(&key) => false,
        _ if sink.on_conflict.is_none()
            && settings.flag("table.exec.sink.require-on-conflict")?.unwrap_or(true) =>
        {
            let key = key.iter().map(|&column| &sink.input.schema[column].name).join(", ");
            return Err(Error::invalid(format_args!(
                "rows of this query may share the primary key ({key}) of `{name}`, so the INSERT needs an ON CONFLICT clause"
            ))
            .with_hint("DO DEDUPLICATE keeps the latest of such rows, DO NOTHING the first, and DO ERROR fails"));
        }
        _ => input.updates || waits,
    };
    Ok(if is_needed { materialize(input, key, sink, planner.ttl(None)?) } else { input })
}

fn materialize(input: Flow, key: Vec<usize>, sink: &Sink, ttl: Option<Duration>) -> Flow {
    let on_conflict = sink.on_conflict.unwrap_or(OnConflict::Deduplicate);
    let width = input.width();
    let identity = input.keys.iter().min_by_key(|key| key.len()).filter(|key| !key.is_empty());
    let spec = Arc::new(MaterializerSpec {
        layout: RowLayout::new(&input, key.clone()),
        identity: identity.map(|identity| RowLayout::new(&input, identity.clone())),
        on_conflict,
        key_fields: sink.input.schema.project(&key).to_vec(),
        table: sink.table.name.clone(),
        width,
        ttl,
    });
    let strategy = format!("{on_conflict:?}").to_uppercase();
    let schema = format!(
        "{} known by ({}) to DO {strategy}",
        input.stored_rows(&key),
        input.stored(identity.into_iter().flatten().copied())
    );
    let stage = Stateful {
        kind: "materialize",
        detail: format!("one row{}, on conflict do {}", input.for_each(&key), strategy.to_lowercase()),
        state: StageState { keeps: "all rows".to_owned(), schema, retention: Retention::of_ttl(ttl) },
        needs: match on_conflict {
            OnConflict::Deduplicate => |_, consumer| RequiredProperties {
                watermarks: consumer.watermarks,
                ..RequiredProperties::ALL
            },
            _ => |_, _| RequiredProperties::ALL,
        },
    };
    let shape = StreamProperties { keys: vec![key.clone()], ..input.shape() };
    let (input, time) = match on_conflict {
        OnConflict::Deduplicate => (input, None),
        _ => {
            let mut stamped = input.shape();
            stamped.columns.push(StreamColumn::new(
                "watermark",
                Kind::Timestamp(3).not_null(),
                "the watermark",
            ));
            let time = TimeColumn::new(&stamped, width);
            (Flow::new(Stamp::default(), vec![input], stamped), Some(time))
        }
    };
    let sequence = RowOrdering { layout: RowLayout::new(&input, key.clone()), time, ties: None };
    stage.unary((input, key), shape, move |setup, context| {
        TimeOrderedOperator::open(
            &sequence,
            SinkUpsertMaterializer::open(&spec, context, &setup.schema)?,
            context,
            &setup.schema,
        )
    })
}

/// Adds the watermark after which a change was made. Workers run at their own pace, so a row's arrival may
/// overtake the departure of the row that it replaces; once that watermark is passed on all, both are there.
#[derive(Clone, Copy, Default)]
struct Stamp(Option<i64>);

impl StreamStage for Stamp {
    fn kind(&self) -> &'static str {
        "stamp"
    }

    fn describe(&self) -> String {
        "with the watermark".to_owned()
    }

    fn build(&self, inputs: &[Stream], build: &mut Build<'_>) -> Result<Stream> {
        Ok(build.operator(inputs[0].clone(), |_| Ok(Self::default())))
    }
}

impl Operator for Stamp {
    type In = ChangeBatch;
    type Out = ChangeBatch;

    fn process(&mut self, batch: ChangeBatch, _: i64, out: &mut Output<ChangeBatch>) -> RunResult<()> {
        let next =
            TimestampMillisecondArray::from_value(self.0.unwrap_or(NO_TIME).saturating_add(1), batch.len());
        emit(batch.with_columns([batch.columns(), &[Arc::new(next)]].concat()), out)
    }

    fn on_watermark(&mut self, watermark: i64, out: &mut Output<ChangeBatch>) -> RunResult<()> {
        self.0 = Some(watermark);
        out.watermark(watermark)
    }
}

struct MaterializerSpec {
    layout: RowLayout,
    /// The query's own key. A row that is taken back need agree in no other column.
    identity: Option<RowLayout>,
    on_conflict: OnConflict,
    key_fields: Vec<Field>,
    table: String,
    /// Without the stamp.
    width: usize,
    ttl: Option<Duration>,
}

/// A row, stored after the bytes of its identity if it has one.
#[derive(Clone, Copy, PartialEq, Eq)]
struct MaterializedRow {
    id: u32,
    start: u32,
}

/// The rows that have a key, oldest first.
type Entries = ArrivalQueue<MaterializedRow>;

struct SinkUpsertMaterializer {
    spec: Arc<MaterializerSpec>,
    keys: KeyedStateTable<Entries>,
    records: RowArena,
}

impl SinkUpsertMaterializer {
    fn open(spec: &Arc<MaterializerSpec>, context: &mut Context<'_>, schema: &str) -> RunResult<Self> {
        let description = spec
            .layout
            .describe(Shape::fields([("rows", Shape::PrefixedRow(spec.layout.fields.to_vec()).list())]));
        let keys = KeyedStateTable::open(context, schema, spec.ttl, description)?;
        Self { spec: spec.clone(), keys, records: RowArena::default() }.restored()
    }

    fn row(&self, entry: MaterializedRow) -> &[u8] {
        &self.records.get(entry.id)[entry.start as usize..]
    }

    /// Adds or takes back a row. Returns the row that is gone, whose bytes the caller frees.
    fn apply(
        &mut self,
        key: u32,
        adds: bool,
        identity: Option<&[u8]>,
        row: &[u8],
    ) -> Option<MaterializedRow> {
        let new = adds.then(|| MaterializedRow {
            id: self.records.insert(&[identity.unwrap_or_default(), row].concat()),
            start: identity.map_or(0, |identity| identity.len() as u32),
        });
        let known_by = |entry: &MaterializedRow| {
            let record = self.records.get(entry.id);
            if identity.is_some() { &record[..entry.start as usize] } else { record }
        };
        let (hash, wanted) = (|entry: &MaterializedRow| hash_bytes(known_by(entry)), identity.unwrap_or(row));
        if let (Some(new), None) = (new, identity) {
            self.keys[key].push(new, hash);
            return None;
        }
        self.keys[key].replace(wanted, new, hash, |entry| known_by(entry) == wanted)
    }

    fn conflict(&self, batch: &ChangeBatch, row: usize) -> RunError {
        let MaterializerSpec { layout, key_fields, table, .. } = &*self.spec;
        let value = |(&column, field): (&usize, &Field)| {
            format!("{}={}", field.name, RowPrinter::cell(batch.column(column), row, &field.ty.kind))
        };
        let key = layout.key.iter().zip(key_fields).map(value).join(", ");
        RunError::bad_input(format_args!(
            "primary key violation: several rows for `{table}` have the key [{key}]; ON CONFLICT DO NOTHING would keep the first"
        ))
    }
}

impl Sequential for SinkUpsertMaterializer {
    fn is_on_time(&self, _: i64, _: i64) -> bool {
        true
    }

    fn process(
        &mut self,
        batch: ChangeBatch,
        times: &[i64],
        now: i64,
        out: &mut Output<ChangeBatch>,
    ) -> RunResult<()> {
        let spec = self.spec.clone();
        let batch = batch.with_columns(batch.columns()[..spec.width].to_vec());
        let (keys, rows) = (self.intern(&spec.layout.keys(&batch))?, spec.layout.rows(&batch));
        let identities = spec.identity.as_ref().map(|identity| identity.keys(&batch));
        let keeps_latest = spec.on_conflict == OnConflict::Deduplicate;
        let (mut changes, mut emitted, mut dropped, mut start) =
            (PendingChanges::default(), Vec::new(), Vec::new(), 0);
        // The changes of one watermark are judged together.
        for group in times.chunk_by(|a, b| !keeps_latest && a == b) {
            let group = start..start + group.len();
            start = group.end;
            let shown = |entries: &Entries| {
                if keeps_latest { entries.iter().next_back() } else { entries.iter().next() }.copied()
            };
            let touched = group.clone().sorted_by_key(|&row| keys[row]).dedup_by(|&a, &b| keys[a] == keys[b]);
            let before: SmallVec<[_; 1]> = touched.map(|row| (row, shown(&self.keys[keys[row]]))).collect();
            for row in group {
                let identity = identities.as_ref().map(|identities| identities.row(row));
                dropped.extend(self.apply(keys[row], batch.kind(row).is_add(), identity, rows.row(row)));
            }
            for (row, before) in before {
                if spec.on_conflict == OnConflict::Error && self.keys[keys[row]].len() > 1 {
                    return Err(self.conflict(&batch, row));
                }
                let (kind, entry) = match (before, shown(&self.keys[keys[row]])) {
                    (None, Some(new)) => (RowKind::Insert, new),
                    (Some(old), None) => (RowKind::Delete, old),
                    (Some(old), Some(new))
                        if old != new && (keeps_latest || self.row(old) != self.row(new)) =>
                    {
                        (RowKind::UpdateAfter, new)
                    }
                    _ => continue,
                };
                changes.push(kind, emitted.len() as u32);
                emitted.push(entry);
            }
        }
        self.keys.touch(&keys, now);
        self.keys.remove_if(&keys, Entries::is_empty);
        changes.emit(&spec.layout.codec, |change| self.row(emitted[change as usize]), None, out)?;
        dropped.into_iter().for_each(|entry| self.records.remove(entry.id));
        Ok(())
    }

    fn expire(&mut self, now: i64) -> RunResult<Option<i64>> {
        self.expire_keys(now, |this, _, entries| {
            entries.iter().for_each(|entry| this.records.remove(entry.id))
        })?;
        Ok(self.keys.next_expiry())
    }

    fn balance(&mut self) -> RunResult<()> {
        self.balance_keys()
    }

    fn store_changes(&mut self) -> RunResult<()> {
        self.store_keys()
    }

    fn size(&self) -> usize {
        self.held_bytes()
    }
}

impl Partitioned for SinkUpsertMaterializer {
    partitions_in!(keys: Entries);

    fn write(&self, key: u32, out: &mut Vec<u8>) -> RunResult<Option<Dues>> {
        put(&self.keys[key].len(), out)?;
        for entry in self.keys[key].iter() {
            put(&entry.start, out)?;
            put_bytes(self.records.get(entry.id), out)?;
        }
        Ok(Some(Dues::NONE))
    }

    fn read(&mut self, _: u32, cursor: &mut &[u8]) -> RunResult<Entries> {
        let stored: Vec<(u32, &[u8])> = take(cursor)?;
        Ok(stored
            .into_iter()
            .map(|(start, record)| MaterializedRow { id: self.records.insert(record), start })
            .collect())
    }

    fn reset(&mut self) -> RunResult<()> {
        self.records = RowArena::default();
        Ok(())
    }

    fn contents_size(&self) -> usize {
        self.records.size()
    }
}
