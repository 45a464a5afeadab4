//! A query as a source of the runtime. Each worker has one split: its share of the result's partitions in its process.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use arrow::array::RecordBatch;
use datafusion::common::internal_err;
use flott_runtime::{NO_TIME, ReadStatus, Result, Source, SourceBehaviour, SplitOutput, SplitReader, Task};
use flott_table::ChangeBatch;
use flott_table::connector::ConnectorState;
use futures::TryStreamExt;
use itertools::Itertools;
use tokio::sync::mpsc;

use crate::run::{Run, Statement};

pub(super) struct QuerySource {
    pub statement: Arc<Statement>,
    pub position: usize,
}

impl QuerySource {
    fn reads(&self) -> &[usize] {
        &self.statement.plan.queries[self.position].reads
    }
}

impl Source for QuerySource {
    type Record = ChangeBatch;
    type Split = usize;
    type Discovered = Vec<ConnectorState>;
    type Reader = ResultReader;

    fn behaviour(&self) -> SourceBehaviour {
        let mut behaviour = SourceBehaviour::bounded();
        // The partitions wait for each other at every exchange, so all must be read at once.
        behaviour.on_demand = false;
        behaviour.alignment_group = None;
        behaviour
    }

    fn discover(&self, discovered: &mut Self::Discovered, workers: usize) -> Result<Vec<usize>> {
        let (mut splits, mut found) = (BTreeMap::new(), BTreeMap::<_, ConnectorState>::new());
        for &table in self.reads().iter().unique() {
            let source = &self.statement.plan.lowered.tables[table].source;
            splits.insert(table, source.discover(found.entry(table).or_default(), workers)?);
        }
        *discovered = self.reads().iter().map(|table| found[table].clone()).collect();
        self.statement.note_listing(self.position, Some(splits));
        Ok((0..workers).collect())
    }

    /// The only checkpoint is the last.
    fn check_unchanged(&self, _: &Self::Discovered) -> Result<()> {
        self.statement.note_listing(self.position, None);
        Ok(())
    }

    fn fingerprints(&self, discovered: Self::Discovered) -> Result<Vec<Self::Discovered>> {
        let of_table = |(&table, found): (&usize, ConnectorState)| {
            // A later plan may have its tables in another order than the checkpoint's.
            let forms = self.statement.plan.lowered.tables[table].source.fingerprints(found.clone());
            forms.unwrap_or_else(|_| vec![found])
        };
        let tables = self.reads().iter().zip(discovered).map(of_table).collect_vec();
        let form = |number: usize| {
            tables.iter().filter_map(|forms| forms.get(number).or(forms.last())).cloned().collect_vec()
        };
        let mut forms = (0..tables.iter().map(Vec::len).max().unwrap_or(1)).map(form).collect_vec();
        // The order of the joins may change while the input does not.
        let sorted = forms[0].iter().cloned().sorted().collect();
        forms.insert(0, sorted);
        Ok(forms)
    }

    fn describe(&self, worker: &usize) -> String {
        format!("part {worker} of the query's result")
    }

    // The tables count their own work.
    fn remaining(&self, _: &usize) -> u64 {
        0
    }

    fn open(&self, worker: usize, _: i64, task: &Task) -> Result<ResultReader> {
        let (run, topology) = (self.statement.join(task)?, self.statement.topology());
        run.lead();
        let (sender, batches) = mpsc::channel(2);
        let (execution, peers, threads) =
            (Arc::clone(&run.execution), Arc::clone(&run.peers), run.engine.handle.clone());
        let (position, own) = (self.position, task.clone());
        run.peers.spawn(&run.engine.handle, async move {
            let execution = execution.wait().await;
            if !execution.runs[position] {
                return internal_err!("a query runs whose tables were not listed");
            }
            let (result, tables) = &execution.queries[position];
            tables.iter().for_each(|table| table.count_in(&own));
            let here = result.homes.iter().positions(|&home| home == peers.process);
            let mut ends = Vec::new();
            for partition in
                here.skip(own.subtask() / topology.processes).step_by(topology.workers_of(peers.process))
            {
                let (mut rows, sender) =
                    (result.plan.execute(partition, Arc::clone(&execution.context))?, sender.clone());
                let (ended, end) = tokio::sync::oneshot::channel();
                ends.push(end);
                peers.spawn(&threads, async move {
                    while let Some(batch) = rows.try_next().await?
                        && sender.send(Some(batch)).await.is_ok()
                    {}
                    let _ = ended.send(());
                    Ok(())
                });
            }
            if futures::future::try_join_all(ends).await.is_ok() {
                let _ = sender.send(None).await;
            }
            Ok(())
        });
        Ok(ResultReader { worker, batches, has_ended: false, waker: task.waker().clone(), run })
    }
}

pub(super) struct ResultReader {
    worker: usize,
    /// `None` says that every partition has ended well. A channel that just closes says nothing, and a failure follows.
    batches: mpsc::Receiver<Option<RecordBatch>>,
    has_ended: bool,
    waker: Waker,
    run: Arc<Run>,
}

impl SplitReader for ResultReader {
    type Record = ChangeBatch;
    type Split = usize;

    fn poll(&mut self, _: usize, out: &mut dyn SplitOutput<ChangeBatch>) -> Result<ReadStatus> {
        self.run.peers.check()?;
        if !self.has_ended {
            match self.batches.poll_recv(&mut Context::from_waker(&self.waker)) {
                Poll::Pending | Poll::Ready(None) => return Ok(ReadStatus::Busy),
                Poll::Ready(Some(Some(batch))) => {
                    return out.push(batch.into(), NO_TIME).map(|()| ReadStatus::More);
                }
                Poll::Ready(Some(None)) => self.has_ended = true,
            }
            self.run.note_reader_ended();
        }
        // It keeps the run alive for the readers that have yet to be opened.
        Ok(if self.run.is_done() { ReadStatus::Finished } else { ReadStatus::Pending })
    }

    fn position(&self) -> usize {
        self.worker
    }
}
