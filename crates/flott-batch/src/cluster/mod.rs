//! Where partitions run, and how rows pass between them.
//!
//! Every process makes the same physical plan, with a partition for each worker of the cluster. A [`Distributor`] gives each
//! partition a home, and puts an exchange wherever rows change partitions or homes. One process is a cluster too, whose
//! exchanges send no [`Frame`].

mod distribute;
mod exchange;
mod peers;

use std::sync::Arc;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use datafusion::common::hash_utils::{RandomState, create_hashes};
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;
use flott_plan::context::QueryContext;
use itertools::Itertools;

pub(super) use self::distribute::{Distributor, Placed};
pub(super) use self::exchange::{Exchange, ExchangeExec};
pub(super) use self::peers::{Frame, Message, Peers, StartOrder, TableShare};

#[derive(Clone, Copy)]
pub(super) struct Topology {
    /// Those that have a worker.
    pub processes: usize,
    pub workers: usize,
}

impl Topology {
    pub(super) fn of(context: &QueryContext) -> Self {
        Self { processes: context.hosts.len().min(context.parallelism), workers: context.parallelism }
    }

    /// The runtime deals workers round the processes, and partitions go round the workers.
    pub(super) fn home(self, partition: usize) -> usize {
        partition % self.workers % self.processes
    }

    pub(super) fn workers_of(self, process: usize) -> usize {
        (self.workers - process).div_ceil(self.processes)
    }
}

/// The rows for each of so many parts that gets any. Equal keys go to the same part, in every process.
pub(super) fn split_by_hash(
    batch: RecordBatch,
    keys: &[Arc<dyn PhysicalExpr>],
    seed: u64,
    parts: usize,
) -> Result<Vec<(usize, RecordBatch)>> {
    if parts == 1 {
        return Ok(vec![(0, batch)]);
    }
    let keys: Vec<_> =
        keys.iter().map(|key| key.evaluate(&batch)?.into_array(batch.num_rows())).try_collect()?;
    let mut hashes = vec![0; batch.num_rows()];
    create_hashes(&keys, &RandomState::with_seed(seed), &mut hashes)?;
    let mut rows = (0..parts).map(|_| Vec::with_capacity(hashes.len() / parts * 5 / 4)).collect_vec();
    for (row, hash) in (0_u32..).zip(hashes) {
        // Hash tables go by a hash's lowest and highest bits, so those must not be alike within a part.
        rows[((u64::from((hash >> 20) as u32) * parts as u64) >> 32) as usize].push(row);
    }
    let part =
        |(part, rows): (usize, Vec<u32>)| Ok((part, take_record_batch(&batch, &UInt32Array::from(rows))?));
    rows.into_iter().enumerate().filter(|(_, rows)| !rows.is_empty()).map(part).collect()
}
