//! A join whose build side does not fit in memory.
//!
//! Both inputs are split by a hash of their keys into buckets on disk, and each pair of buckets is joined by itself, with the
//! smaller built. A pair that is still too large is split again. Where that does not help, as with one very common key or
//! with no key, one side is taken a piece at a time, and the other is read once for each piece.

use std::sync::Arc;

use arrow::array::{RecordBatch, new_null_array};
use arrow::compute::BatchCoalescer;
use arrow::datatypes::SchemaRef;
use datafusion::common::JoinType;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::joins::PartitionMode;
use flott_table::ChangeBatch;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryFutureExt, TryStreamExt};
use itertools::Itertools;

use super::spec::{JoinSpec, leaf_of};
use crate::cluster::split_by_hash;
use crate::error::wrap;
use crate::resources::Memory;
use crate::spool::{Claim, Parcel, replay};

const BUCKETS: usize = 16;

pub(super) type Bucket = Arc<[Parcel]>;
type Batches = BoxStream<'static, Result<RecordBatch>>;

/// The memory that a table of some rows takes while it is built: the batches, their copy in one, and an index.
pub(super) fn table_bytes(rows: usize, bytes: usize) -> usize {
    2 * bytes + 32 * rows
}

fn bytes_of(parcels: &[Parcel]) -> usize {
    parcels.iter().map(|parcel| table_bytes(parcel.rows, parcel.bytes)).sum()
}

#[derive(Clone)]
pub(super) struct SpilledJoin {
    spec: JoinSpec,
    memory: Arc<Memory>,
    /// Each split has its own, and an exchange has 0.
    seed: u64,
}

impl SpilledJoin {
    pub(super) fn new(spec: JoinSpec, memory: Arc<Memory>) -> Self {
        Self { spec: spec.with_nulls_apart(), memory, seed: 1 }
    }

    /// Writes the rows of the build side, 0, or of the probe side, 1.
    pub(super) async fn split(
        &self,
        side: usize,
        mut rows: impl Stream<Item = Result<RecordBatch>> + Unpin,
    ) -> Result<Vec<Bucket>> {
        let keys = self.spec.on.iter().map(|(build, probe)| Arc::clone([build, probe][side])).collect_vec();
        let batch_size = self.memory.unlimited.session_config().batch_size();
        let bucket = |_| (BatchCoalescer::new(Arc::clone(&self.spec.schemas[side]), batch_size), Vec::new());
        let mut buckets = (0..if keys.is_empty() { 1 } else { BUCKETS }).map(bucket).collect_vec();
        let mut spool = self.memory.spool.clone();
        let mut write = |(open, parcels): &mut (BatchCoalescer, Vec<Parcel>)| {
            while let Some(batch) = open.next_completed_batch() {
                parcels.push(spool.spill(Parcel::of(batch)?)?);
            }
            Ok::<_, DataFusionError>(())
        };
        while let Some(batch) = rows.try_next().await? {
            for (bucket, part) in split_by_hash(batch, &keys, self.seed, buckets.len())? {
                buckets[bucket].0.push_batch(part)?;
                write(&mut buckets[bucket])?;
            }
        }
        let finish = |mut bucket: (BatchCoalescer, Vec<Parcel>)| {
            bucket.0.finish_buffered_batch()?;
            write(&mut bucket).map(|()| bucket.1.into())
        };
        buckets.into_iter().map(finish).collect()
    }

    /// The result, which has this schema.
    pub(super) fn probe(
        self,
        built: Vec<Bucket>,
        rows: SendableRecordBatchStream,
        schema: SchemaRef,
    ) -> Batches {
        let joined = async move {
            let probed = self.split(1, rows).await?;
            let whole: usize = built.iter().map(|bucket| bytes_of(bucket)).sum();
            let pair = move |(build, probe): (Bucket, Bucket)| {
                let has_shrunk = bytes_of(&build) < whole / 4 * 3;
                Self { seed: self.seed + 1, ..self.clone() }.pair(
                    build,
                    probe,
                    has_shrunk,
                    Arc::clone(&schema),
                )
            };
            Ok::<_, DataFusionError>(stream::iter(built.into_iter().zip(probed)).map(pair).try_flatten())
        };
        joined.try_flatten_stream().boxed()
    }

    fn pair(self, build: Bucket, probe: Bucket, may_split: bool, schema: SchemaRef) -> Result<Batches> {
        if bytes_of(&probe) < bytes_of(&build) {
            return self.swapped().pair(probe, build, may_split, schema);
        }
        if let Some(claim) = self.claim(bytes_of(&build)) {
            return self.held(replay(&build, 0..build.len(), &self.spec.schemas[0]), claim, &probe);
        } else if !may_split {
            return self.in_pieces(build, probe, schema);
        }
        let joined = async move {
            let built = self.split(0, replay(&build, 0..build.len(), &self.spec.schemas[0])).await?;
            let probe = replay(&probe, 0..probe.len(), &self.spec.schemas[1]);
            Ok::<_, DataFusionError>(self.probe(built, probe, schema))
        };
        Ok(joined.try_flatten_stream().boxed())
    }

    fn swapped(&self) -> Self {
        Self { spec: self.spec.swapped(), ..self.clone() }
    }

    fn claim(&self, bytes: usize) -> Option<Claim> {
        let budget = &self.memory.spool.budget;
        if bytes <= self.memory.least_for_join { Some(budget.claim(bytes)) } else { budget.try_claim(bytes) }
    }

    fn held(&self, build: SendableRecordBatchStream, claim: Claim, probe: &Bucket) -> Result<Batches> {
        let inputs = [build, replay(probe, 0..probe.len(), &self.spec.schemas[1])].map(leaf_of);
        let rows = self
            .spec
            .operator(inputs, PartitionMode::CollectLeft)?
            .execute(0, Arc::clone(&self.memory.unlimited))?;
        Ok(rows.inspect(move |_| _ = &claim).boxed())
    }

    /// A piece must meet all of the other side, so the side whose rows are kept is the one that is cut.
    fn in_pieces(self, build: Bucket, probe: Bucket, schema: SchemaRef) -> Result<Batches> {
        match self.spec.kind {
            JoinType::Right | JoinType::RightSemi | JoinType::RightAnti => {
                return self.swapped().in_pieces(probe, build, schema);
            }
            JoinType::Full => return self.full_in_pieces(build, probe, schema),
            _ => {}
        }
        let (mut pieces, mut bytes) = (Vec::<std::ops::Range<usize>>::new(), 0);
        for position in 0..build.len() {
            let own = bytes_of(&build[position..=position]);
            match pieces.last_mut().filter(|_| bytes + own <= self.memory.least_for_join) {
                Some(piece) => (piece.end, bytes) = (position + 1, bytes + own),
                None => {
                    pieces.push(position..position + 1);
                    bytes = own;
                }
            }
        }
        let join = move |piece: std::ops::Range<usize>| {
            let claim = self.memory.spool.budget.claim(bytes_of(&build[piece.clone()]));
            self.held(replay(&build, piece, &self.spec.schemas[0]), claim, &probe)
        };
        Ok(stream::iter(pieces).map(join).try_flatten().boxed())
    }

    /// A left join, and then the probe side's rows that have no partner.
    fn full_in_pieces(self, build: Bucket, probe: Bucket, schema: SchemaRef) -> Result<Batches> {
        let (columns, width) = (self.spec.columns(), self.spec.schemas[0].fields().len());
        let part = |kind, first: usize| {
            let rows = Self { spec: self.spec.as_kind(kind), ..self.clone() }.in_pieces(
                Arc::clone(&build),
                Arc::clone(&probe),
                Arc::clone(&schema),
            )?;
            let (columns, schema) = (columns.clone(), Arc::clone(&schema));
            let pad = move |batch: Result<RecordBatch>| {
                let batch = batch?;
                let padded = columns.iter().zip(schema.fields()).map(|(column, field)| {
                    match column.checked_sub(first) {
                        Some(own) => Arc::clone(batch.column(own)),
                        None => new_null_array(field.data_type(), batch.num_rows()),
                    }
                });
                ChangeBatch::inserts(padded.collect(), batch.num_rows())
                    .to_record_batch(Arc::clone(&schema))
                    .map_err(wrap)
            };
            Ok::<_, DataFusionError>(rows.map(pad))
        };
        Ok(part(JoinType::Left, 0)?.chain(part(JoinType::RightAnti, width)?).boxed())
    }
}
