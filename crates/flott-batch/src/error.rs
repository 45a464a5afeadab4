//! Errors on their way through DataFusion.

use datafusion::error::DataFusionError;
use flott_plan::context::BATCH_MEMORY_LIMIT;
use flott_runtime::{Error, ErrorKind};

/// DataFusion's names for what takes memory, and what each holds that cannot spill.
const HOLDERS: [(&str, &str); 6] = [
    ("GroupedHashAggregateStream", "the state of one batch of groups"),
    ("TopK", "what ORDER BY … LIMIT keeps"),
    ("AggregateStream", "the state of one group"),
    ("SMJStream", "one key of a SHUFFLE_MERGE join"),
    ("ExternalSorter", "a sort's smallest step"),
    ("SortPreservingMerge", "a sort's smallest step"),
];

pub(super) fn too_large(what: &str) -> Error {
    let message = format!(
        "{what} needs more memory than '{BATCH_MEMORY_LIMIT}' allows, and cannot spill; raise the limit"
    );
    Error::new(ErrorKind::Invalid, message)
}

/// Wraps one of our errors so that [`unwrap`] finds it again.
pub(super) fn wrap(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

pub(super) fn unwrap(error: DataFusionError) -> Error {
    match error.find_root() {
        DataFusionError::External(cause) => {
            cause.downcast_ref().cloned().unwrap_or_else(|| Error::internal(cause))
        }
        DataFusionError::ResourcesExhausted(message) => {
            let holder = HOLDERS.iter().find(|(consumer, _)| message.contains(consumer));
            too_large(holder.map_or("the query", |(_, what)| what))
        }
        DataFusionError::IoError(cause) => Error::io("cannot spill to 'io.tmp.dirs'", cause.to_string()),
        DataFusionError::ArrowError(cause, _) if matches!(**cause, arrow::error::ArrowError::IoError(..)) => {
            Error::io("cannot spill to 'io.tmp.dirs'", cause.to_string())
        }
        other => Error::internal(other.message()),
    }
}

/// DataFusion refused a plan that we built.
pub(super) fn refused(error: DataFusionError) -> flott_plan::Error {
    flott_plan::Error::internal(error.message())
}
