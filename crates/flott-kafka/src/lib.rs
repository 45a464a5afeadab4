//! Apache Kafka for flott's SQL and DataStream jobs.
//!
//! For SQL, register [`Kafka`] and [`UpsertKafka`] with a session; the `flott` command has done so. A DataStream
//! program reads a [`KafkaSource`] and writes a [`KafkaSink`]:
//!
//! ```no_run
//! use flott::{Environment, WatermarkStrategy};
//! use flott_kafka::{DeliveryGuarantee, KafkaSink, KafkaSource, Offsets, ProducerRecord};
//!
//! let lines = KafkaSource::builder("localhost:9092")
//!     .topics(["lines"])
//!     .group_id("shouting")
//!     .starting_offsets(Offsets::Earliest)
//!     .build(|record| Ok(record.value().map(|value| String::from_utf8(value.to_vec())).transpose()?))?;
//! let shouts = KafkaSink::builder("localhost:9092")
//!     .topic("shouts")
//!     .delivery_guarantee(DeliveryGuarantee::ExactlyOnce)
//!     .transactional_id_prefix("shouting")
//!     .build(|line: &String| Ok(ProducerRecord::new(line.to_uppercase())))?;
//!
//! let env = Environment::new();
//! env.enable_checkpointing(std::time::Duration::from_secs(10));
//! env.from_source(lines, WatermarkStrategy::no_watermarks(), "Lines").sink_to(shouts);
//! env.execute("shouting")?;
//! # Ok::<(), flott::Error>(())
//! ```
//!
//! Properties have the names that Java's client gives them. Building does no I/O.

mod admin;
mod client;
mod login;
mod properties;
mod sink;
mod source;
mod stores;
mod table;
mod topics;

use flott_runtime::lock;
pub use sink::{DeliveryGuarantee, ExpiredMark, KafkaSink, KafkaSinkBuilder, ProducerRecord};
pub use source::{ConsumerRecord, KafkaSource, KafkaSourceBuilder, Offsets};
pub use table::{Kafka, UpsertKafka};

/// Runs the examples in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/kafka.md")]
struct Manual;
