//! `debezium-avro-confluent`: Debezium's changes as `avro-confluent` records of `before`, `after` and `op`.
//!
//! Those envelopes are decoded like any rows. Each gives up to two changes, which are picked from its sides when the batch
//! is finished.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringViewArray};
use arrow::buffer::NullBuffer;
use arrow::compute::interleave;
use flott_runtime::Result;
use flott_table::types::{Field, Kind, Schema, row_array};
use flott_table::{ChangeBatch, RowKind, TableOptions};

use super::check_columns;
use super::confluent::{ConfluentAvro, ConfluentDecoder};
use super::encode::AvroEncoder;
use crate::Codec;
use crate::cdc::debezium_changes;
use crate::fault::{Fault, Parsed};
use crate::records::{RecordDecoder, RecordEncoder};

const BEFORE: usize = 0;
const AFTER: usize = 1;
const OP: usize = 2;

struct DebeziumAvro {
    schema: Schema,
    envelopes: ConfluentAvro,
}

pub(crate) fn create(options: &TableOptions, prefix: &str, schema: &Schema) -> Result<Arc<dyn Codec>> {
    check_columns("debezium-avro-confluent", schema)?;
    let row = Kind::row(schema.iter().cloned()).nullable();
    let envelope = [("before", row.clone()), ("after", row), ("op", Kind::STRING.nullable())];
    let envelope = envelope.into_iter().map(|(name, ty)| Field::new(name, ty)).collect();
    let envelopes = ConfluentAvro::from_options(options, prefix, &envelope)?;
    Ok(Arc::new(DebeziumAvro { schema: schema.clone(), envelopes }))
}

impl Codec for DebeziumAvro {
    /// A format of changes is asked for all columns.
    fn decoder(&self, _: &[usize]) -> Result<Box<dyn RecordDecoder>> {
        let envelopes = self.envelopes.decoder_of(&[BEFORE, AFTER, OP])?;
        Ok(Box::new(DebeziumDecoder { envelopes, kinds: Vec::new(), picks: Vec::new() }))
    }

    fn encoder(&self) -> Result<Box<dyn RecordEncoder>> {
        // Flink's envelope is nullable itself. With another schema, the registry would refuse ours under Flink's subject.
        let (schema, envelopes) = self.envelopes.writer(|record| format!(r#"["null",{record}]"#))?;
        self.envelopes.subject().encoder(schema, DebeziumEncoder { schema: self.schema.clone(), envelopes })
    }

    fn carries_changes(&self) -> bool {
        true
    }

    fn instead_for_files(&self) -> Option<&'static str> {
        Some("debezium-json")
    }
}

struct DebeziumDecoder {
    envelopes: ConfluentDecoder,
    kinds: Vec<RowKind>,
    /// The side and the envelope of each change.
    picks: Vec<(usize, usize)>,
}

impl RecordDecoder for DebeziumDecoder {
    fn prepare_for(&mut self, message: &[u8]) -> Result<()> {
        self.envelopes.prepare_for(message)
    }

    fn decode(&mut self, message: &[u8]) -> Parsed<Option<Fault>> {
        // A tombstone.
        if message.is_empty() {
            return Ok(None);
        }
        let envelope = self.envelopes.rows();
        self.envelopes.decode(message)?;
        let fields = self.envelopes.rows.columns();
        let kinds = debezium_changes(
            fields[OP].bytes(envelope).as_deref().map(String::from_utf8_lossy).as_deref(),
            fields[BEFORE].is_valid(envelope),
            fields[AFTER].is_valid(envelope),
        )?;
        self.kinds.extend(kinds);
        self.picks.extend(kinds.iter().map(|kind| (if kind.is_add() { AFTER } else { BEFORE }, envelope)));
        Ok(None)
    }

    fn rows(&self) -> usize {
        self.kinds.len()
    }

    fn finish(&mut self) -> ChangeBatch {
        let (envelopes, picks) = (self.envelopes.finish(), std::mem::take(&mut self.picks));
        let [before, after] = [BEFORE, AFTER].map(|side| envelopes.column(side).as_struct().columns());
        let pick = |(before, after): (&ArrayRef, &ArrayRef)| {
            interleave(&[before.as_ref(), after.as_ref()], &picks).expect("both sides have one type")
        };
        ChangeBatch::changes(before.iter().zip(after).map(pick).collect(), std::mem::take(&mut self.kinds))
    }
}

/// As in Flink, an update is a delete and an insert.
struct DebeziumEncoder {
    schema: Schema,
    envelopes: AvroEncoder,
}

impl RecordEncoder for DebeziumEncoder {
    fn encode(&mut self, batch: &ChangeBatch, emit: &mut dyn FnMut(&[u8])) -> Result<()> {
        let adds = || (0..batch.len()).map(|row| batch.kind(row).is_add());
        let side = |added: bool| {
            let present: NullBuffer = adds().map(|is_add| is_add == added).collect();
            row_array(&self.schema, batch.columns().to_vec(), Some(present), batch.len())
        };
        let op = StringViewArray::from_iter_values(adds().map(|is_add| if is_add { "c" } else { "d" }));
        let envelopes = ChangeBatch::inserts(vec![side(false), side(true), Arc::new(op)], batch.len());
        self.envelopes.encode(&envelopes, emit)
    }
}
