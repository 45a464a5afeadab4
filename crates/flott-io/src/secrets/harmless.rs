//! The settings and options whose values may be shown. Any other may hold a secret.
//!
//! A `*` stands for any text. Case does not count, and `.`, `-` and `_` are all the same, as a table function
//! spells `metadata-table` as `metadata_table`.

const SETTINGS: &str = "
    execution.runtime-mode execution.target execution.attached execution.result-mode execution.batch*
    execution.buffer-timeout* execution.checkpointing.*interval execution.checkpointing.*dir
    execution.checkpointing.*enabled execution.checkpointing.*timeout execution.checkpointing.mode
    execution.checkpointing.min-pause execution.checkpointing.num-retained execution.checkpointing.storage
    execution.checkpointing.incremental execution.checkpointing.*checkpoints execution.checkpointing.unaligned
    execution.checkpointing.externalized-checkpoint-retention execution.savepoint* execution.state-recovery.*
    flott.fresh flott.read-only flott.resume.* flott.stop.* flott.cluster.hosts flott.cluster.process
    flott.*.memory-limit flott.watermark.warn-after flott.source.discovery-timeout
    flott.function.timeout flott.java.flink-home python.executable env.java.home
    flott.cluster.rolling-update flott.gateway.* sql-gateway.session.* materialized-table.* $internal.pipeline.job-id
    flott.web.address parallelism.default restart-strategy*
    table.exec.state.ttl table.exec.source.* table.exec.sink.* table.exec.mini-batch.* table.exec.emit.*
    table.exec.sort.* table.exec.async-* table.exec.resource.default-parallelism table.exec.legacy-cast-behaviour
    table.exec.*.enabled table.optimizer.*.enabled table.optimizer.*.strategy table.optimizer.*.threshold
    table.optimizer.join-reorder-enabled
    table.optimizer.distinct-agg.split.bucket-num table.display.max-column-width table.generated-code.max-*
    state.checkpoint-storage
    table.dml-sync table.local-time-zone table.sql-dialect table.builtin-*-name table.catalog-store.kind
    table.column-expansion-strategy table.dynamic-table-options.enabled table.legacy-nested-row-nullability
    pipeline.name pipeline.max-parallelism pipeline.auto-watermark-interval pipeline.object-reuse
    pipeline.operator-chaining* state.backend state.backend.type state.backend.incremental state.*.dir
    state.checkpoints.num-retained sql-client.execution.* sql-client.display.* sql-client.verbose io.tmp.dirs
    rest.*address rest.*port jobmanager.memory.* taskmanager.memory.* taskmanager.numberOfTaskSlots
    s3.endpoint s3.*region s3.path.style.access s3.acl s3.sse.enabled s3.sse.type client.region
    s3.profile s3.role.arn *.assumed.role.arn client.assume-role.arn client.assume-role.region client.factory
    fs.hdfs.hadoopconf env.hadoop.conf.dir hadoop-conf-dir fs.azure.abfs.endpoint *gs.storage.root.url gcs.service.host";

const CONNECTORS: &str = "
    connector path format key.format value.format type.* dead-letter.path auto-compaction compaction.file-size
    source.monitor-interval source.settle-time source.path.regex-pattern source.split-size source.report-statistics
    source.path.globs partition.default-name partition.time-extractor.* sink.rolling-policy.* sink.partition-commit.*
    lookup.cache lookup.cache.* lookup.partial-cache.* lookup.full-cache.* lookup.max-retries lookup.async
    sink.shuffle-by-partition.enable sink.parallelism scan.parallelism scan.watermark.*
    rows-per-second number-of-rows fields.* hostname port byte-delimiter max-retries print-identifier standard-error";

const KAFKA: &str = "
    topic topic-pattern key.fields key.fields-prefix value.fields-include scan.startup.* scan.bounded.*
    scan.topic-partition-discovery.interval scan.on-recreated-topic sink.buffer-flush.* sink.delivery-guarantee
    sink.semantic sink.max-buffer-size sink.on-expired-mark sink.partitioner sink.transactional-id-prefix
    properties.bootstrap.servers properties.group.id properties.client.id properties.auto.offset.reset
    properties.isolation.level properties.security.protocol properties.sasl.mechanism properties.acks
    properties.retries properties.compression.type properties.enable.auto.commit properties.enable.idempotence
    properties.max.poll.records properties.max.in.flight.requests.per.connection properties.allow.auto.create.topics
    properties.client.rack properties.client.dns.lookup properties.partition.assignment.strategy
    properties.ssl.protocol properties.ssl.enabled.protocols properties.ssl.endpoint.identification.algorithm
    sink.transaction-naming-strategy servers sample-size
    properties.sasl.*.class properties.sasl.kerberos.service.name properties.sasl.oauthbearer.scope security.kerberos.*
    properties.ssl.*store.location properties.ssl.*store.type properties.*.ms properties.*.bytes properties.*.size";

const ICEBERG: &str = "
    type catalog-type catalog-name catalog-impl catalog-database catalog-table io-impl uri warehouse prefix location
    glue.id glue.endpoint glue.region glue.skip-* glue.lakeformation-enabled unique-table-location
    rest.sigv4-enabled rest.signing-* rest.auth.*type
    default-database base-namespace oauth2-server-uri scope rest.client.*-timeout-ms cache-enabled property-version
    hive-conf-dir hive-version list-all-tables iceberg.hive.* *engine.hive.lock-enabled *engine.hive.enabled
    hive.storage.file-format hive.location-uri hive.is-external hive.table streaming-source.* transient_lastDdlTime
    snapshot-id tag branch as-of-timestamp start-snapshot-* start-tag end-snapshot-id end-tag streaming
    monitor-interval starting-strategy changelog max-planning-snapshot-count max-allowed-planning-failures
    split-size split-file-open-cost split-lookback case-sensitive metadata-table include-column-stats
    encryption.key-file upsert-enabled overwrite-* distribution-mode target-file-size-bytes compression-codec
    compression-level format-version comment gc.enabled read.split.* commit.retry.* commit.manifest* history.expire.*
    write-format write-parallelism write.format.default write.*.enabled write.*.mode write.*-bytes write.*-limit
    write.*.compression-codec write.*.compression-level write.*.path write.metadata.* table older-than";

const DATABASES: &str = "
    driver table-name database-name username connection.max-retry-timeout filter.handling.policy
    scan.partition.* scan.fetch-size scan.auto-commit sink.max-retries
    schema-name slot.name decoding.plugin.name changelog-mode heartbeat.interval* connect.timeout connect.max-retries
    server-id server-time-zone use.legacy.json.format scan.incremental.* scan.snapshot.fetch.size scan.lsn-commit.*
    scan.*.enabled debezium.*.mode debezium.publication.name debezium.slot.* debezium.skipped.operations
    debezium.enable.time.adjuster debezium.database.sslmode table-id.include-database";

const SEARCH: &str = "
    hosts index index.suffix.field.* document-id.key-delimiter sink.bulk-flush.* sink.flush-on-checkpoint
    sink.retry-on-conflicts failure-handler connection.path-prefix connection.*timeout socket.timeout allow-insecure
    ssl.certificate-fingerprint ssl.truststore.location";

const FORMATS: &[&str] = &[
    "avro.confluent.",
    "avro.",
    "canal.json.",
    "csv.",
    "debezium.avro.confluent.",
    "debezium.json.",
    "json.confluent.",
    "json.",
    "maxwell.json.",
    "ogg.json.",
    "orc.",
    "parquet.",
    "protobuf.confluent.",
    "protobuf.",
    "raw.",
];

/// Each stands after a format's name.
const FORMAT_OPTIONS: &str = "
    allow-comments allow-trailing-comma array-element-delimiter charset date-order decimal-separator
    disable-quote-character empty-string-as-null escape-character fail-on-missing-* field-delimiter header
    ignore-case ignore-parse-errors ignore-trailing-unmappable infer-types lenient null-literal quote-character skip-lines
    quote-empty skip-empty-rows skip-pattern trim-spaces write-bigdecimal-in-scientific-notation timestamp-format.standard
    multi-line map-null-key.* encode.* decode.json-parser.enabled schema-include database.include table.include
    message-class-name message-name schema-file import-paths read-default-values write-null-string-literal
    compress compress.size stripe.size force.positional.evolution
    endianness codec encoding timestamp_mapping.legacy compression batch-size block.size page.size
    dictionary.page.size enable.dictionary utc-timezone timestamp.time.unit write.int64.timestamp writer.version
    write.typed-timestamps url schema-registry.url subject schema ssl.truststore.location *-auth.credentials-source";

pub(super) fn is_harmless(key: &str) -> bool {
    let key = plain(key);
    let unscoped = ["key.", "value."].iter().find_map(|scope| key.strip_prefix(scope)).unwrap_or(&key);
    match FORMATS.iter().find_map(|format| unscoped.strip_prefix(format)) {
        Some(option) => lists(FORMAT_OPTIONS, option),
        None => {
            [SETTINGS, CONNECTORS, KAFKA, ICEBERG, DATABASES, SEARCH].iter().any(|list| lists(list, &key))
        }
    }
}

fn lists(list: &str, key: &str) -> bool {
    plain(list).split_whitespace().any(|pattern| match pattern.split_once('*') {
        Some((start, end)) => key.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => pattern == key,
    })
}

fn plain(key: &str) -> String {
    key.to_ascii_lowercase().replace(['-', '_'], ".")
}
