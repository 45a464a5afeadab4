//! A table's source, whatever its connector.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use flott_runtime::{
    Endpoint, NO_TIME, ReadStatus, Result, Source, SourceBehaviour, SplitOutput, SplitReader, State, Task,
};

use super::{ConnectorState, Predicate, TableStatistics};
use crate::ChangeBatch;

/// A connector's source of change batches. Its readers emit no watermarks: a [`SplitHook`] does.
pub trait ScanSource: Source<Record = ChangeBatch, Reader: Send> {
    /// The connector's name. It needs a new suffix when the layout of `Split` or `Discovered` changes.
    const LAYOUT: &'static str;

    /// Asked of a scan of all physical columns, to plan joins by. This may do I/O.
    fn statistics(&self) -> Result<Option<TableStatistics>> {
        Ok(None)
    }

    /// Opens a split of a batch query, which has learnt since it began that every row that it needs meets `filters`.
    /// Their columns are positions among those of the scan.
    fn open_filtered(&self, split: Self::Split, _filters: &[Predicate], task: &Task) -> Result<Self::Reader> {
        self.open(split, NO_TIME, task)
    }

    /// What `EXPLAIN` says of the input that so many workers would read. This may do I/O.
    fn explain(&self, _parallelism: usize) -> Result<Option<String>> {
        Ok(None)
    }
}

/// Stands between one split's reader and the job, to add computed columns and watermarks.
pub trait SplitHook: Send {
    /// Takes the split's next rows.
    fn process(&mut self, batch: ChangeBatch, out: &mut dyn SplitOutput<ChangeBatch>) -> Result<()>;

    /// Called when the input has nothing for now, which is the time to emit a watermark that was held back.
    fn pause(&mut self, _out: &mut dyn SplitOutput<ChangeBatch>) -> Result<()> {
        Ok(())
    }
}

/// Makes a split's hook from its last watermark, or `NO_TIME`, and its task.
type HookFactory = dyn Fn(i64, &Task) -> Result<Box<dyn SplitHook>> + Send + Sync;

/// The source of any connector, with its state as bytes.
pub trait AnyScanSource:
    Source<Record = ChangeBatch, Split = ConnectorState, Discovered = ConnectorState, Reader = ScanReader>
{
    /// See [`ScanSource::statistics`].
    fn statistics(&self) -> Result<Option<TableStatistics>>;

    /// See [`ScanSource::open_filtered`].
    fn open_filtered(&self, split: ConnectorState, filters: &[Predicate], task: &Task) -> Result<ScanReader>;

    /// See [`ScanSource::explain`].
    fn explain(&self, parallelism: usize) -> Result<Option<String>>;

    /// The same for a streaming job, with what the planner knows of watermarks and idleness.
    fn planned(&self, behaviour: SourceBehaviour, hook: Arc<HookFactory>) -> Arc<dyn AnyScanSource>;
}

/// Any table's rows. It dereferences to a [`Source`].
#[derive(Clone)]
pub struct Scan {
    /// The parallelism that the table's options ask for.
    pub parallelism: Option<usize>,
    source: Arc<dyn AnyScanSource>,
}

impl Scan {
    /// Hides the types of `source`.
    pub fn new(source: impl ScanSource, parallelism: Option<usize>) -> Self {
        let source = EncodedSource { behaviour: source.behaviour(), source: Arc::new(source), hook: None };
        Self { parallelism, source: Arc::new(source) }
    }

    /// The source, for a job that has no planner.
    pub fn shared(&self) -> Arc<dyn AnyScanSource> {
        Arc::clone(&self.source)
    }
}

impl Deref for Scan {
    type Target = dyn AnyScanSource;

    fn deref(&self) -> &Self::Target {
        &*self.source
    }
}

/// Stores a connector's state under the connector's name, so that a checkpoint never hands it to another.
struct EncodedSource<S> {
    source: Arc<S>,
    behaviour: SourceBehaviour,
    hook: Option<Arc<HookFactory>>,
}

impl<S: ScanSource> EncodedSource<S> {
    fn encode(values: &[impl State]) -> Result<Vec<ConnectorState>> {
        values.iter().map(|value| ConnectorState::of(S::LAYOUT, value)).collect()
    }
}

impl<S: ScanSource> AnyScanSource for EncodedSource<S> {
    fn statistics(&self) -> Result<Option<TableStatistics>> {
        self.source.statistics()
    }

    fn open_filtered(&self, split: ConnectorState, filters: &[Predicate], task: &Task) -> Result<ScanReader> {
        let reader = Box::new(self.source.open_filtered(split.read(S::LAYOUT)?, filters, task)?);
        Ok(ScanReader { reader, layout: S::LAYOUT, hook: None, hands_over: false })
    }

    fn explain(&self, parallelism: usize) -> Result<Option<String>> {
        self.source.explain(parallelism)
    }

    fn planned(&self, behaviour: SourceBehaviour, hook: Arc<HookFactory>) -> Arc<dyn AnyScanSource> {
        Arc::new(Self { source: Arc::clone(&self.source), behaviour, hook: Some(hook) })
    }
}

impl<S: ScanSource> Source for EncodedSource<S> {
    type Record = ChangeBatch;
    type Split = ConnectorState;
    type Discovered = ConnectorState;
    type Reader = ScanReader;

    fn behaviour(&self) -> SourceBehaviour {
        self.behaviour.clone()
    }

    fn discover(&self, discovered: &mut ConnectorState, parallelism: usize) -> Result<Vec<ConnectorState>> {
        let mut known = discovered.read_or_default(S::LAYOUT)?;
        let splits = self.source.discover(&mut known, parallelism)?;
        *discovered = ConnectorState::of(S::LAYOUT, &known)?;
        Self::encode(&splits)
    }

    fn endpoint(&self) -> Result<Endpoint> {
        self.source.endpoint()
    }

    fn check_unchanged(&self, discovered: &ConnectorState) -> Result<()> {
        self.source.check_unchanged(&discovered.read_or_default(S::LAYOUT)?)
    }

    fn resume(
        &self,
        discovered: &mut ConnectorState,
        splits: &mut [ConnectorState],
        parallelism: usize,
    ) -> Result<Option<Vec<ConnectorState>>> {
        let mut known = discovered.read_or_default(S::LAYOUT)?;
        let mut pending: Vec<_> = splits.iter().map(|split| split.read(S::LAYOUT)).collect::<Result<_>>()?;
        let Some(found) = self.source.resume(&mut known, &mut pending, parallelism)? else { return Ok(None) };
        *discovered = ConnectorState::of(S::LAYOUT, &known)?;
        splits.clone_from_slice(&Self::encode(&pending)?);
        Self::encode(&found).map(Some)
    }

    fn fingerprints(&self, discovered: ConnectorState) -> Result<Vec<ConnectorState>> {
        Self::encode(&self.source.fingerprints(discovered.read_or_default(S::LAYOUT)?)?)
    }

    fn early_discovery(&self) -> Option<Duration> {
        self.source.early_discovery()
    }

    fn sequence(&self, split: &ConnectorState) -> Option<u64> {
        self.source.sequence(&split.read(S::LAYOUT).ok()?)
    }

    fn is_successor(&self, split: &ConnectorState) -> bool {
        split.read(S::LAYOUT).is_ok_and(|split| self.source.is_successor(&split))
    }

    fn inherit(&self, successor: &mut ConnectorState, finished: Vec<ConnectorState>) -> Result<()> {
        let mut split = successor.read(S::LAYOUT)?;
        let finished = finished.iter().map(|split| split.read(S::LAYOUT));
        self.source.inherit(&mut split, finished.collect::<Result<_>>()?)?;
        ConnectorState::of(S::LAYOUT, &split).map(|state| *successor = state)
    }

    fn acknowledge(&self, positions: Vec<ConnectorState>) {
        self.source.acknowledge(positions.iter().filter_map(|split| split.read(S::LAYOUT).ok()).collect());
    }

    fn describe(&self, split: &ConnectorState) -> String {
        split.read(S::LAYOUT).map_or_else(|error| error.to_string(), |split| self.source.describe(&split))
    }

    fn remaining(&self, split: &ConnectorState) -> u64 {
        split.read(S::LAYOUT).map_or(0, |split| self.source.remaining(&split))
    }

    fn preferred_hosts(&self, split: &ConnectorState) -> Vec<String> {
        split.read(S::LAYOUT).map(|split| self.source.preferred_hosts(&split)).unwrap_or_default()
    }

    fn open(&self, split: ConnectorState, watermark: i64, task: &Task) -> Result<ScanReader> {
        let hook = self.hook.as_ref().map(|make| make(watermark, task)).transpose()?;
        let reader = Box::new(self.source.open(split.read(S::LAYOUT)?, watermark, task)?);
        Ok(ScanReader { reader, layout: S::LAYOUT, hook, hands_over: self.behaviour.hands_over })
    }
}

/// Reads one split of a [`Scan`].
pub struct ScanReader {
    reader: Box<dyn AnySplitReader>,
    layout: &'static str,
    hook: Option<Box<dyn SplitHook>>,
    /// Its last watermark is then its successor's first.
    hands_over: bool,
}

trait AnySplitReader: Send {
    fn read(&mut self, budget: usize, out: &mut dyn SplitOutput<ChangeBatch>) -> Result<ReadStatus>;
    fn encoded_position(&self, layout: &str) -> Result<ConnectorState>;
    fn confirm_encoded(&mut self, position: &ConnectorState, layout: &str);
}

impl<R: SplitReader<Record = ChangeBatch, Split: State> + Send> AnySplitReader for R {
    fn read(&mut self, budget: usize, out: &mut dyn SplitOutput<ChangeBatch>) -> Result<ReadStatus> {
        self.poll(budget, out)
    }

    fn encoded_position(&self, layout: &str) -> Result<ConnectorState> {
        ConnectorState::of(layout, &self.position())
    }

    fn confirm_encoded(&mut self, position: &ConnectorState, layout: &str) {
        position.read(layout).into_iter().for_each(|position| self.confirm(position));
    }
}

impl SplitReader for ScanReader {
    type Record = ChangeBatch;
    type Split = ConnectorState;

    fn poll(&mut self, budget: usize, out: &mut dyn SplitOutput<ChangeBatch>) -> Result<ReadStatus> {
        let Some(hook) = &mut self.hook else { return self.reader.read(budget, out) };
        let status = self.reader.read(budget, &mut HookedOutput { hook: hook.as_mut(), out })?;
        if matches!(status, ReadStatus::Pending | ReadStatus::PendingUntil(_) | ReadStatus::Idle)
            || status == ReadStatus::Finished && self.hands_over
        {
            hook.pause(out)?;
        }
        Ok(status)
    }

    fn position(&self) -> ConnectorState {
        self.reader.encoded_position(self.layout).expect("a split that was stored once can be stored again")
    }

    fn confirm(&mut self, position: ConnectorState) {
        self.reader.confirm_encoded(&position, self.layout);
    }
}

struct HookedOutput<'a> {
    hook: &'a mut dyn SplitHook,
    out: &'a mut dyn SplitOutput<ChangeBatch>,
}

impl SplitOutput<ChangeBatch> for HookedOutput<'_> {
    fn push(&mut self, batch: ChangeBatch, _timestamp: i64) -> Result<()> {
        self.hook.process(batch, self.out)
    }

    fn lend(&mut self, batch: &ChangeBatch, timestamp: i64) -> Result<()> {
        self.push(batch.clone(), timestamp)
    }

    fn watermark(&mut self, watermark: i64) -> Result<()> {
        self.out.watermark(watermark)
    }
}
