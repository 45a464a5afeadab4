//! A topic as a table to write.

use std::sync::Arc;
use std::time::Duration;

use flott_runtime::{Error, Result};
use flott_table::TableOptions;
use flott_table::connector::{ChangelogMode, TableDefinition, TableSink, TableWriter, WriteRequest};
use flott_table::types::{Field, Kind};

use super::encode::{MetadataColumns, RowEncoder};
use super::{Address, RecordLayout, metadata};
use crate::sink::{Destination, Partition};
use crate::{DeliveryGuarantee, ExpiredMark, KafkaSink};

const GUARANTEES: [(&str, DeliveryGuarantee); 3] = [
    ("none", DeliveryGuarantee::None),
    ("at-least-once", DeliveryGuarantee::AtLeastOnce),
    ("exactly-once", DeliveryGuarantee::ExactlyOnce),
];
const EXPIRED_MARK: [(&str, ExpiredMark); 3] =
    [("fail", ExpiredMark::Fail), ("skip", ExpiredMark::Skip), ("write", ExpiredMark::Write)];

struct SinkTable {
    destination: Arc<Destination>,
    layout: RecordLayout,
    /// Whether each worker writes to one partition.
    is_fixed: bool,
    parallelism: Option<usize>,
}

pub(super) fn create(table: &TableDefinition, layout: RecordLayout) -> Result<Arc<dyn TableSink>> {
    let options = &table.options;
    let address = Address::of(table, &layout)?;
    let mut builder =
        address.topics.iter().fold(KafkaSink::builder(address.servers), |it, topic| it.topic(topic));
    builder = address.properties.iter().fold(builder, |builder, (key, value)| builder.property(key, value));
    if let Some(pattern) = address.pattern {
        builder = builder.topic_pattern(pattern);
    }
    if let Some(prefix) = options.get("sink.transactional-id-prefix") {
        builder = builder.transactional_id_prefix(prefix);
    }
    if let Some(bytes) = options.size("sink.max-buffer-size")? {
        builder = builder.max_buffer_bytes(bytes);
    }
    let guarantee = options.choice("sink.semantic", &GUARANTEES)?;
    let guarantee = guarantee.or(options.choice("sink.delivery-guarantee", &GUARANTEES)?).unwrap_or_default();
    let expired_mark = options.choice("sink.on-expired-mark", &EXPIRED_MARK)?.unwrap_or_default();
    let mut destination =
        builder.delivery_guarantee(guarantee).on_expired_mark(expired_mark).destination()?;

    let mut is_fixed = false;
    if layout.upserts {
        destination.compaction = compaction(options)?;
    } else {
        let partitioners = ["default", "fixed", "round-robin"].map(|name| (name, name));
        let partitioner = options.choice("sink.partitioner", &partitioners)?;
        if partitioner == Some("round-robin") && layout.key.is_some() {
            return Err(Error::invalid(
                "'sink.partitioner' = 'round-robin' cannot be used with 'key.fields'",
            ));
        }
        is_fixed = partitioner == Some("fixed");
    }
    Ok(Arc::new(SinkTable {
        destination: Arc::new(destination),
        layout,
        is_fixed,
        parallelism: table.parallelism("sink.parallelism")?,
    }))
}

fn compaction(options: &TableOptions) -> Result<Option<(usize, Duration)>> {
    let rows = options.number("sink.buffer-flush.max-rows")?.filter(|rows| *rows > 0);
    let interval = options.duration("sink.buffer-flush.interval")?.filter(|interval| !interval.is_zero());
    if rows.is_some() != interval.is_some() {
        return Err(Error::invalid(
            "'sink.buffer-flush.max-rows' and 'sink.buffer-flush.interval' must be set together",
        ));
    }
    Ok(rows.zip(interval))
}

impl TableSink for SinkTable {
    fn changelog_mode(&self, _produced: ChangelogMode) -> ChangelogMode {
        self.layout.changelog_mode()
    }

    fn metadata(&self) -> Vec<Field> {
        let topic =
            self.destination.topics.only().is_none().then(|| Field::new("topic", Kind::STRING.nullable()));
        let headers = Field::new("headers", metadata::headers_kind().nullable());
        [headers, Field::new("timestamp", Kind::TimestampLtz(3).nullable())]
            .into_iter()
            .chain(topic)
            .collect()
    }

    fn writer(&self, request: WriteRequest) -> Result<TableWriter> {
        request.refuse_overwrite(if self.layout.upserts { "upsert-kafka" } else { "kafka" })?;
        let column = |key| Some(self.layout.width + request.metadata.iter().position(|&other| other == key)?);
        let metadata = MetadataColumns { headers: column(0), timestamp: column(1), topic: column(2) };
        let topics = &self.destination.topics;
        if topics.only().is_none() && metadata.topic.is_none() {
            return Err(Error::invalid(format_args!("writing to {topics} needs a METADATA column `topic`")));
        }
        // A format that has no single messages is refused before anything runs.
        RowEncoder::new(&self.layout, metadata, Partition::ByKey)?;
        let (layout, is_fixed) = (self.layout.clone(), self.is_fixed);
        let sink = KafkaSink::new(Arc::clone(&self.destination), move |task| {
            let partition =
                if is_fixed { Partition::OfWorker(task.subtask() as u32) } else { Partition::ByKey };
            Ok(Box::new(RowEncoder::new(&layout, metadata, partition)?))
        });
        Ok(TableWriter::new("kafka", sink, self.parallelism))
    }
}
