//! A table's sink, whatever its connector.
//!
//! One wrapper stands between a job and a connector's writer: [`TableWriterInstance`], which converts each batch to the
//! connector's columns and stores what is prepared under the connector's name.

use std::ops::Deref;
use std::sync::Arc;

use flott_runtime::{
    Commit, EarlierOutput, Endpoint, Input, JobGraph, NodeId, NodeSpec, RestoredCommit, Result, Route,
    ShareCommitter, Sink, SinkIdentity, SinkWriter, State, Task,
};

use super::ConnectorState;
use crate::ChangeBatch;

/// Makes a query's rows those that a connector takes.
pub type RowConversion = Arc<dyn Fn(ChangeBatch) -> Result<ChangeBatch> + Send + Sync>;

/// The sink of any connector, with its state as bytes.
pub type AnySink = dyn Sink<
        Record = ChangeBatch,
        Pending = ConnectorState,
        Memory = ConnectorState,
        Writer = TableWriterInstance,
    >;

type MakeSink = dyn Fn(Option<RowConversion>) -> Arc<AnySink> + Send + Sync;

/// Writes any table's rows. It dereferences to a [`Sink`].
#[derive(Clone)]
pub struct TableWriter {
    /// The parallelism that the table's options ask for.
    pub parallelism: Option<usize>,
    /// Which writer must get each row, if the connector cares. It keeps the changes of a key together.
    pub route: Option<Route<ChangeBatch>>,
    sink: Arc<AnySink>,
    make: Arc<MakeSink>,
}

impl TableWriter {
    /// Hides the types of `sink`. `layout` is the connector's name; it needs a new suffix when the layout of
    /// `Pending` or `Memory` changes.
    pub fn new(
        layout: &'static str,
        sink: impl Sink<Record = ChangeBatch>,
        parallelism: Option<usize>,
    ) -> Self {
        let sink = Arc::new(sink);
        Self::of(parallelism, move |conversion| {
            Arc::new(EncodedSink { layout, sink: Arc::clone(&sink), conversion })
        })
    }

    /// A sink with nothing to commit. `open` makes the function that takes each batch of one worker.
    pub fn direct<W: FnMut(&ChangeBatch) -> Result<()> + 'static>(
        open: impl Fn(&Task) -> W + Send + Sync + 'static,
        parallelism: Option<usize>,
    ) -> Self {
        let open = Arc::new(open);
        Self::of(parallelism, move |conversion| Arc::new(DirectSink { open: Arc::clone(&open), conversion }))
    }

    fn of(
        parallelism: Option<usize>,
        make: impl Fn(Option<RowConversion>) -> Arc<AnySink> + Send + Sync + 'static,
    ) -> Self {
        Self { parallelism, route: None, sink: make(None), make: Arc::new(make) }
    }

    /// The same, with each batch converted on its way.
    pub fn converting(self, conversion: RowConversion) -> Self {
        Self { sink: (self.make)(Some(conversion)), ..self }
    }

    /// Adds the sink to a job, by the route that the connector wants. Its parallelism counts if `spec` has none.
    pub fn add_to(&self, graph: &mut JobGraph, mut spec: NodeSpec, rows: Input<ChangeBatch>) -> NodeId {
        spec.parallelism = spec.parallelism.or(self.parallelism);
        let rows = self.route.iter().fold(rows, |rows, route| rows.routed(route.clone()));
        graph.add_shared_sink(spec, rows, Arc::clone(&self.sink))
    }
}

impl Deref for TableWriter {
    type Target = AnySink;

    fn deref(&self) -> &AnySink {
        &*self.sink
    }
}

/// Stores a connector's state under the connector's name, so that a checkpoint never hands it to another.
struct EncodedSink<S> {
    layout: &'static str,
    sink: Arc<S>,
    conversion: Option<RowConversion>,
}

fn decode<P: State>(layout: &str, pending: &[ConnectorState]) -> Result<Vec<P>> {
    pending.iter().map(|item| item.read(layout)).collect()
}

impl<S: Sink<Record = ChangeBatch>> Sink for EncodedSink<S> {
    type Record = ChangeBatch;
    type Pending = ConnectorState;
    type Memory = ConnectorState;
    type Writer = TableWriterInstance;

    fn writer(&self, identity: &SinkIdentity, task: &Task) -> Result<TableWriterInstance> {
        let writer = Box::new(self.sink.writer(identity, task)?);
        Ok(TableWriterInstance { writer, layout: self.layout, conversion: self.conversion.clone() })
    }

    fn commit(&self, memory: &mut ConnectorState, commit: Commit<'_, ConnectorState>) -> Result<()> {
        let mut remembered = memory.read_or_default(self.layout)?;
        self.sink.commit(&mut remembered, commit.with_pending(decode(self.layout, &commit.pending)?))?;
        *memory = ConnectorState::of(self.layout, &remembered)?;
        Ok(())
    }

    fn commits_in_shares(&self) -> bool {
        self.sink.commits_in_shares()
    }

    fn share_committer(&self, subtask: usize) -> Result<ShareCommitter<ConnectorState>> {
        let (layout, mut committer) = (self.layout, self.sink.share_committer(subtask)?);
        Ok(Box::new(move |commit| committer(commit.convert(|pending| decode(layout, pending))?)))
    }

    fn waits_for_commit(&self) -> bool {
        self.sink.waits_for_commit()
    }

    fn commits_piecemeal(&self) -> bool {
        self.sink.commits_piecemeal()
    }

    fn endpoint(&self) -> Result<Endpoint> {
        self.sink.endpoint()
    }

    fn find_output(
        &self,
        memory: &ConnectorState,
        restored: &RestoredCommit<'_, ConnectorState>,
    ) -> Result<EarlierOutput> {
        let restored = restored.convert(|pending| decode(self.layout, pending))?;
        self.sink.find_output(&memory.read_or_default(self.layout)?, &restored)
    }

    fn discard_uncommitted(&self, identity: &SinkIdentity) -> Result<()> {
        self.sink.discard_uncommitted(identity)
    }
}

/// One worker's share of a [`TableWriter`].
pub struct TableWriterInstance {
    writer: Box<dyn AnySinkWriter>,
    layout: &'static str,
    conversion: Option<RowConversion>,
}

impl SinkWriter for TableWriterInstance {
    type Record = ChangeBatch;
    type Pending = ConnectorState;

    fn write(&mut self, mut batch: ChangeBatch, timestamp: i64) -> Result<()> {
        if let Some(convert) = &self.conversion {
            batch = convert(batch)?;
        }
        self.writer.write_batch(batch, timestamp)
    }

    fn drain(&mut self) -> Result<bool> {
        self.writer.drain_writes()
    }

    fn prepare(&mut self) -> Result<Vec<ConnectorState>> {
        self.writer.prepare_encoded(self.layout)
    }

    fn next_wake(&self) -> Option<i64> {
        self.writer.wake_at()
    }

    fn is_full(&self) -> bool {
        self.writer.lacks_room()
    }

    fn poll(&mut self, now: i64) -> Result<()> {
        self.writer.wake(now)
    }
}

/// [`SinkWriter`], without the type of what is prepared.
trait AnySinkWriter {
    fn write_batch(&mut self, batch: ChangeBatch, timestamp: i64) -> Result<()>;
    fn prepare_encoded(&mut self, layout: &str) -> Result<Vec<ConnectorState>>;
    fn drain_writes(&mut self) -> Result<bool>;
    fn wake_at(&self) -> Option<i64>;
    fn lacks_room(&self) -> bool;
    fn wake(&mut self, now: i64) -> Result<()>;
}

impl<W: SinkWriter<Record = ChangeBatch, Pending: State>> AnySinkWriter for W {
    fn write_batch(&mut self, batch: ChangeBatch, timestamp: i64) -> Result<()> {
        self.write(batch, timestamp)
    }

    fn prepare_encoded(&mut self, layout: &str) -> Result<Vec<ConnectorState>> {
        self.prepare()?.iter().map(|item| ConnectorState::of(layout, item)).collect()
    }

    fn drain_writes(&mut self) -> Result<bool> {
        self.drain()
    }

    fn wake_at(&self) -> Option<i64> {
        self.next_wake()
    }

    fn lacks_room(&self) -> bool {
        self.is_full()
    }

    fn wake(&mut self, now: i64) -> Result<()> {
        self.poll(now)
    }
}

/// It leaves its memory as it finds it, so an edit may give the table a connector that commits.
struct DirectSink<F> {
    open: Arc<F>,
    conversion: Option<RowConversion>,
}

const DIRECT: &str = "direct";

impl<F, W> Sink for DirectSink<F>
where
    F: Fn(&Task) -> W + Send + Sync + 'static,
    W: FnMut(&ChangeBatch) -> Result<()> + 'static,
{
    type Record = ChangeBatch;
    type Pending = ConnectorState;
    type Memory = ConnectorState;
    type Writer = TableWriterInstance;

    fn writer(&self, _: &SinkIdentity, task: &Task) -> Result<TableWriterInstance> {
        let writer = Box::new(DirectWriter((self.open)(task)));
        Ok(TableWriterInstance { writer, layout: DIRECT, conversion: self.conversion.clone() })
    }

    fn commit(&self, _: &mut ConnectorState, _: Commit<'_, ConnectorState>) -> Result<()> {
        Ok(())
    }

    fn waits_for_commit(&self) -> bool {
        false
    }

    fn find_output(
        &self,
        _: &ConnectorState,
        restored: &RestoredCommit<'_, ConnectorState>,
    ) -> Result<EarlierOutput> {
        // Pending output can only be another connector's, which must not be dropped in silence.
        restored.commit.pending.iter().try_for_each(|item| item.read(DIRECT))?;
        Ok(EarlierOutput::Unknown)
    }
}

struct DirectWriter<W>(W);

impl<W: FnMut(&ChangeBatch) -> Result<()> + 'static> SinkWriter for DirectWriter<W> {
    type Record = ChangeBatch;
    type Pending = ();

    fn write(&mut self, batch: ChangeBatch, _timestamp: i64) -> Result<()> {
        self.0(&batch)
    }

    fn prepare(&mut self) -> Result<Vec<()>> {
        Ok(Vec::new())
    }
}
