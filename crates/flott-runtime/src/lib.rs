//! The dataflow runtime under flott's DataStream and SQL jobs.
//!
//! This crate is internal: programs depend on `flott` or `flott-sql`, and only what those
//! re-export keeps its shape between releases.
//!
//! A [`JobGraph`] holds [`Source`]s, [`Operator`]s and [`Sink`]s. [`Job::start`] chains them into
//! stages and runs these on timely's workers, as its [`JobOptions`] say. A record is any serde
//! value or a whole batch of rows; the runtime knows no SQL, file format or service.

mod api;
mod checkpoint;
mod clock;
mod cluster;
pub mod codec;
mod config;
mod coordinator;
mod erased;
mod error;
mod exchange;
mod graph;
mod ids;
mod job;
pub mod log;
mod message;
mod monitor;
mod ports;
mod prepared;
mod resume;
mod state;
pub mod status;
mod storage;
mod util;
mod worker;

pub use api::context::Context;
pub use api::endpoint::Endpoint;
pub use api::link::Backlog;
pub use api::operator::{Operator, Producer, Side, TwoInputOperator};
pub use api::output::Output;
pub use api::record::{Nothing, Record};
pub use api::route::Route;
pub use api::sink::{Commit, EarlierOutput, RestoredCommit, ShareCommit, ShareCommitter, Sink, SinkWriter};
pub use api::source::{ReadStatus, Source, SourceBehaviour, SplitOutput, SplitReader};
pub use api::spec::{NodeSpec, ResumeSpec};
pub use api::tables::{RestoredTable, TableSpec};
pub use api::task::Task;
pub use checkpoint::keys::{StoredKey, StoredKeys};
pub use checkpoint::summary::{CheckpointSummary, OperatorSummary};
pub use clock::{Clock, END_OF_TIME, NO_TIME, TestClock, millis};
pub use config::options::{JobOptions, keys};
pub use config::settings::{Settings, parse_duration, parse_size};
#[doc(hidden)]
pub use erased::instance::OperatorInstance;
pub use error::{BoxError, Error, ErrorKind, Result};
pub use flott_io::{MASK, access, identifying, is_secret, masked, scrubbed, variable};
pub use flott_state::{
    CacheAccount, DueKind, Dues, Layout, Position, Scan, Source as StoredFile, machine_memory,
};
pub use graph::JobGraph;
pub use graph::input::{Input, Stream};
pub use graph::plan::ExecutionPlan;
pub use ids::{NodeId, SinkIdentity};
pub use job::group::JobGroup;
pub use job::handle::JobHandle;
pub use job::signals::exit_after;
pub use job::{Job, JobOutcome};
pub use message::Ending;
pub use resume::preview::ResumePreview;
pub use resume::stored_job::StoredJob;
pub use state::State;
pub use state::index::{HashIndex, prefetch};
pub use state::key_groups::{KeyGroups, hash_bytes, key_hash};
pub use state::overflow::{Overflow, OverflowEntry, OverflowScan, OverflowTable};
pub use state::paged::Paged;
pub use state::pager::Pager;
pub use state::schema::schema_of;
pub use state::snapshot::{KeyedWriter, Snapshot};
pub use state::sorted_runs::{RunFormat, SortedRuns};
pub use state::stored::{Block, StoredBlock};
pub use state::table::StateTable;
pub use state::timed_chunks::{TimedChunk, TimedChunks};
pub use status::metrics::{Counter, JobMetrics, OperatorMetrics};
pub use storage::{Storage, WritePieces};
pub use util::{lock, same_host};
