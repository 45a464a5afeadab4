//! Where records go.
//!
//! | Sink | After a failure and a restore |
//! | --- | --- |
//! | [`write_files`](DataStream::write_files), a two-phase [`Sink`] | every record once |
//! | [`print`](DataStream::print), [`collect`](DataStream::collect), a [`SinkFunction`] | records since the checkpoint come again |
//!
//! A [`Sink`]'s writers prepare output that no reader sees, and it is committed once the checkpoint is stored:
//!
//! ```
//! use flott::sink::{Commit, Sink, SinkIdentity, SinkWriter, Task};
//! use flott::{Environment, Result};
//! use std::collections::BTreeMap;
//! use std::sync::{Arc, Mutex};
//!
//! /// Stands for a database: a total for each commit, so that repeating one changes nothing.
//! #[derive(Clone, Default)]
//! struct Totals(Arc<Mutex<BTreeMap<(String, u64), i64>>>);
//! struct Adder(i64);
//!
//! impl Sink for Totals {
//!     type Record = i64;
//!     type Pending = i64;
//!     type Memory = ();
//!     type Writer = Adder;
//!
//!     fn writer(&self, _: &SinkIdentity, _: &Task) -> Result<Adder> {
//!         Ok(Adder(0))
//!     }
//!
//!     fn commit(&self, _: &mut (), commit: Commit<i64>) -> Result<()> {
//!         let id = (commit.identity.run.clone(), commit.checkpoint);
//!         self.0.lock().unwrap().insert(id, commit.pending.iter().sum());
//!         Ok(())
//!     }
//! }
//!
//! impl SinkWriter for Adder {
//!     type Record = i64;
//!     type Pending = i64;
//!
//!     fn write(&mut self, number: i64, _timestamp: i64) -> Result<()> {
//!         self.0 += number;
//!         Ok(())
//!     }
//!
//!     fn prepare(&mut self) -> Result<Vec<i64>> {
//!         Ok(vec![std::mem::take(&mut self.0)])
//!     }
//! }
//!
//! let (env, totals) = (Environment::new(), Totals::default());
//! env.from_sequence(1..101).sink_to(totals.clone());
//! env.execute("total")?;
//! assert_eq!(totals.0.lock().unwrap().values().sum::<i64>(), 5050);
//! # Ok::<(), flott::Error>(())
//! ```

mod file;
mod print;

use std::fmt::Display;
use std::mem;
use std::path::Path;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use flott_runtime::{BoxError, Error, ErrorKind, JobOptions, NodeSpec, Nothing, Output, Result};
pub use flott_runtime::{
    Commit, EarlierOutput, Endpoint, RestoredCommit, ShareCommit, ShareCommitter, Sink, SinkIdentity,
    SinkWriter, Task,
};

pub use self::file::FileSink;
use self::print::Print;
use crate::operator::stateless::FlatMapOperator;
use crate::plan::{Lowering, Transformation};
use crate::process::{Calls, Context, Handler, RichFunction};
use crate::{Data, DataStream, lock};

const NAME: &str = "Sink";

/// A sink that writes each record as it comes, on a worker's thread.
///
/// One that buffers must write in [`snapshot_state`](RichFunction::snapshot_state) and in
/// [`close`](RichFunction::close), or it can lose records.
pub trait SinkFunction<T>: RichFunction {
    /// Writes a record. An error fails the job.
    fn invoke(&mut self, value: T, ctx: &mut Context) -> Result<(), BoxError>;
}

/// # Sinks
impl<T: Data> DataStream<T> {
    /// Prints each record as a line of standard output. With several instances, each starts its lines with its
    /// number, as in `2> `.
    ///
    /// ```
    /// # let env = flott::Environment::new();
    /// # env.set_parallelism(1);
    /// let numbers = env.from_collection([1, 2]);
    /// numbers.print();
    /// numbers.print_with(|n| format!("{n:03}")).name("Padded");
    /// assert_eq!(env.execute("job")?.operator("Padded").map(|sink| sink.num_records_in()), Some(2));
    /// # Ok::<(), flott::Error>(())
    /// ```
    pub fn print(&self) -> DataStreamSink
    where
        T: Display,
    {
        self.print_with(T::to_string)
    }

    /// Like [`print`](Self::print), with the text that `format` gives.
    pub fn print_with(&self, format: impl FnMut(&T) -> String + Clone + Send + 'static) -> DataStreamSink {
        self.transform(NodeSpec::new("Print"), |context| Ok(Print::new(context.task(), format))).into_sink()
    }

    /// Keeps the records in memory. In a cluster, only the process that runs this sink gets them.
    pub fn collect(&self) -> Collected<T> {
        let collected = Collected(Arc::default());
        let records = Arc::clone(&collected.0);
        let keep = move |record| {
            lock(&records).push(record);
            Ok(())
        };
        self.for_each(keep).name("Collect").set_parallelism(1);
        collected
    }

    /// Runs the job to its end, and returns this stream's records.
    ///
    /// They are kept only in memory, so a job that resumes from checkpoints or restarts is refused.
    pub fn execute_and_collect(&self) -> Result<Vec<T>> {
        let collected = self.collect();
        if JobOptions::from_settings("", &self.env.settings())?.is_resumable() {
            self.env.refuse("`execute_and_collect` cannot get back the records of an earlier run; with a checkpoint directory, use a sink");
        }
        let result = self.env.execute("collect")?;
        if result.is_finished() && result.restarts() == 0 {
            Ok(collected.take())
        } else {
            Err(Error::new(
                ErrorKind::Cancelled,
                "the job was stopped or restarted, so its records may be missing or repeated",
            ))
        }
    }

    /// Writes each record as a line, to files in `folder` that appear at each checkpoint and when the input ends.
    ///
    /// ```
    /// # let env = flott::Environment::new();
    /// # env.set_parallelism(1);
    /// # let temporary = tempfile::tempdir()?;
    /// # let folder = temporary.path();
    /// env.from_collection([1, 2]).write_as_text(folder);
    /// env.execute("job")?;
    /// assert_eq!(flott::Environment::new().read_text_file(folder).execute_and_collect()?.len(), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn write_as_text(&self, folder: impl AsRef<Path>) -> DataStreamSink
    where
        T: Display,
    {
        self.write_files(FileSink::new(folder))
    }

    /// Like [`write_as_text`](Self::write_as_text), with files named and rolled as `sink` says.
    ///
    /// ```
    /// # let env = flott::Environment::new();
    /// # env.set_parallelism(1);
    /// # let temporary = tempfile::tempdir()?;
    /// # let folder = temporary.path();
    /// let sink = flott::sink::FileSink::new(folder).with_part_suffix(".txt").with_max_part_size(1);
    /// env.from_collection([1, 2]).write_files(sink);
    /// env.execute("job")?;
    /// let names = std::fs::read_dir(folder)?.flatten().map(|file| file.file_name());
    /// assert_eq!(names.filter(|name| name.to_string_lossy().ends_with(".txt")).count(), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn write_files(&self, sink: FileSink) -> DataStreamSink
    where
        T: Display,
    {
        self.two_phase(NodeSpec::new("Files").with_hint(sink.describe()), move |lowering| {
            sink.open(lowering.settings).map(Arc::new)
        })
    }

    /// Calls `function` with each record. An error fails the job.
    ///
    /// ```
    /// # let env = flott::Environment::new();
    /// # env.set_parallelism(1);
    /// let (sender, received) = std::sync::mpsc::channel();
    /// env.from_collection([1, 2]).for_each(move |n| Ok(sender.send(n)?));
    /// env.execute("job")?;
    /// assert_eq!(Vec::from_iter(received.try_iter()), [1, 2]);
    /// # Ok::<(), flott::Error>(())
    /// ```
    pub fn for_each(
        &self,
        mut function: impl FnMut(T) -> Result<(), BoxError> + Clone + Send + 'static,
    ) -> DataStreamSink {
        let call = move |record, _, _: &mut Output<Nothing>| function(record).map_err(Error::user);
        self.transform(NodeSpec::new(NAME), |_| Ok(FlatMapOperator::new(call))).into_sink()
    }

    /// Writes the records with a [`SinkFunction`].
    ///
    /// ```
    /// # let env = flott::Environment::new();
    /// # env.set_parallelism(1);
    /// use flott::process::{Context, RichFunction};
    /// use flott::{BoxError, sink::SinkFunction};
    /// use std::sync::mpsc::{Sender, channel};
    ///
    /// #[derive(Clone)]
    /// struct Forward(Sender<i32>);
    ///
    /// impl RichFunction for Forward {}
    ///
    /// impl SinkFunction<i32> for Forward {
    ///     fn invoke(&mut self, n: i32, _: &mut Context) -> Result<(), BoxError> {
    ///         Ok(self.0.send(n)?)
    ///     }
    /// }
    ///
    /// let (sender, received) = channel();
    /// env.from_collection([1, 2]).add_sink(Forward(sender));
    /// env.execute("job")?;
    /// assert_eq!(Vec::from_iter(received.try_iter()), [1, 2]);
    /// # Ok::<(), flott::Error>(())
    /// ```
    pub fn add_sink<F: SinkFunction<T>>(&self, function: F) -> DataStreamSink {
        let first = Handler::Plain(|function: &mut F, value, ctx, _| function.invoke(value, ctx));
        let calls = Calls::<_, (), _, _, _> { function, first, second: None, on_timer: None };
        self.run(NodeSpec::new(NAME).stateful("sink-function"), calls).into_sink()
    }

    /// Writes the records with a two-phase [`Sink`].
    pub fn sink_to<S: Sink<Record = T>>(&self, sink: S) -> DataStreamSink {
        let sink = Arc::new(sink);
        self.two_phase(NodeSpec::new(NAME), move |_| Ok(Arc::clone(&sink)))
    }

    fn two_phase<S: Sink<Record = T>>(
        &self,
        spec: NodeSpec,
        open: impl Fn(&Lowering<'_>) -> Result<Arc<S>> + 'static,
    ) -> DataStreamSink {
        let upstream = self.upstream.clone();
        DataStreamSink(self.env.add_step(spec, move |lowering, spec| {
            let (input, sink) = (lowering.input(&upstream)?, open(lowering)?);
            Ok((lowering.graph.add_shared_sink(spec, input, sink), Box::new(())))
        }))
    }
}

impl DataStream<Nothing> {
    fn into_sink(self) -> DataStreamSink {
        DataStreamSink(Rc::clone(&self.emitter().step))
    }
}

/// A sink that has been added to a job.
pub struct DataStreamSink(pub(crate) Rc<Transformation>);

impl DataStreamSink {
    /// See [`DataStream::name`].
    pub fn name(self, name: &str) -> Self {
        self.0.spec.borrow_mut().name = name.to_owned();
        self
    }

    /// See [`DataStream::uid`].
    pub fn uid(self, uid: &str) -> Self {
        self.0.spec.borrow_mut().uid = Some(uid.to_owned());
        self
    }

    /// See [`DataStream::set_parallelism`].
    pub fn set_parallelism(self, parallelism: usize) -> Self {
        self.0.spec.borrow_mut().parallelism = Some(parallelism);
        self
    }
}

/// The records that have reached a [`collect`](DataStream::collect) sink.
#[derive(Clone)]
pub struct Collected<T>(Arc<Mutex<Vec<T>>>);

impl<T> Collected<T> {
    /// Removes and returns the records so far. Those of each worker are in their order.
    pub fn take(&self) -> Vec<T> {
        mem::take(&mut lock(&self.0))
    }
}
