//! Where records come from.
//!
//! | Source | After a restore |
//! | --- | --- |
//! | [`from_collection`](Environment::from_collection), [`from_sequence`](Environment::from_sequence), files | goes on exactly where the checkpoint was |
//! | [`socket_text_stream`](Environment::socket_text_stream) | connects again; what was read since the checkpoint is lost |
//! | a [`SourceFunction`] | gets back the state that it stored with its records |
//! | a [`Source`] of your own | opens each split at its stored position |
//!
//! A [`Source`] is cut into splits, which workers read side by side and each of which has its own watermark:
//!
//! ```
//! use flott::source::{NO_TIME, ReadStatus, Source, SourceBehaviour, SplitOutput, SplitReader, Task};
//! use flott::{Environment, Result, WatermarkStrategy};
//!
//! /// Counts down from each of these numbers.
//! struct Countdowns(Vec<u32>);
//! struct Countdown(u32);
//!
//! impl Source for Countdowns {
//!     type Record = u32;
//!     type Split = u32;
//!     type Discovered = ();
//!     type Reader = Countdown;
//!
//!     fn behaviour(&self) -> SourceBehaviour {
//!         SourceBehaviour::bounded()
//!     }
//!
//!     fn discover(&self, _: &mut (), _parallelism: usize) -> Result<Vec<u32>> {
//!         Ok(self.0.clone())
//!     }
//!
//!     fn describe(&self, left: &u32) -> String {
//!         format!("{left} to go")
//!     }
//!
//!     fn open(&self, left: u32, _watermark: i64, _: &Task) -> Result<Countdown> {
//!         Ok(Countdown(left))
//!     }
//! }
//!
//! impl SplitReader for Countdown {
//!     type Record = u32;
//!     type Split = u32;
//!
//!     fn poll(&mut self, _budget: usize, out: &mut dyn SplitOutput<u32>) -> Result<ReadStatus> {
//!         if self.0 == 0 {
//!             return Ok(ReadStatus::Finished);
//!         }
//!         out.push(self.0, NO_TIME)?;
//!         self.0 -= 1;
//!         Ok(ReadStatus::More)
//!     }
//!
//!     fn position(&self) -> u32 {
//!         self.0
//!     }
//! }
//!
//! let env = Environment::new();
//! let numbers = env.from_source(Countdowns(vec![2, 3]), WatermarkStrategy::no_watermarks(), "Countdowns");
//! assert_eq!(numbers.execute_and_collect()?.len(), 5);
//! # Ok::<(), flott::Error>(())
//! ```

mod collection;
mod context;
mod event;
mod file;
mod function;
mod sequence;
mod stamped;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use flott_files::{Delimiter, SocketSource};
pub use flott_runtime::{
    Clock, Endpoint, NO_TIME, ReadStatus, Source, SourceBehaviour, SplitOutput, SplitReader, Task,
};
use flott_runtime::{Error, NodeSpec, Result};

use self::collection::Collection;
pub use self::context::SourceContext;
pub(crate) use self::event::{Emitter, SourceEvent};
pub use self::file::FileSource;
pub(crate) use self::file::location;
use self::function::FunctionSource;
pub use self::function::SourceFunction;
use self::sequence::NumberSequence;
use self::stamped::Stamped;
use crate::plan::shared;
use crate::stream::TextStream;
use crate::{Data, DataStream, Environment, WatermarkStrategy};

const NAME: &str = "Source";

/// # Sources
// These make a stream from their argument, under Flink's names.
#[allow(clippy::wrong_self_convention)]
impl Environment {
    /// The items of a collection, in order, from one worker.
    #[doc(alias = "from_data", alias = "from_elements")]
    pub fn from_collection<T: Data>(&self, items: impl IntoIterator<Item = T>) -> DataStream<T> {
        let collection = Collection::new(items.into_iter().collect());
        self.add_stream(NodeSpec::new(NAME).stateful("collection"), move |lowering, spec| {
            let collection = collection.clone();
            Ok(lowering
                .graph
                .add_producer(on_one_worker(spec)?, true, move |context| collection.restore(context)))
        })
    }

    /// The numbers of a range, from all workers.
    pub fn from_sequence(&self, range: Range<i64>) -> DataStream<i64> {
        self.from_source(NumberSequence(range), WatermarkStrategy::no_watermarks(), NAME)
    }

    /// The lines of a file, or of all files in a folder, on disk or under a URL such as `s3://…` or `hdfs://…`.
    ///
    /// Large files are cut into splits that all workers read. Compressed files are known by their extension.
    ///
    /// ```
    /// # let env = flott::Environment::new();
    /// # env.set_parallelism(1);
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("lines.txt");
    /// std::fs::write(&path, "one\r\ntwo\r\n")?;
    /// assert_eq!(env.read_text_file(&path).execute_and_collect()?, ["one", "two"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn read_text_file(&self, path: impl AsRef<Path>) -> TextStream {
        self.read_files(FileSource::new(path))
    }

    /// The records of text files, read as `source` says.
    ///
    /// ```
    /// # let env = flott::Environment::new();
    /// # env.set_parallelism(1);
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("lines.txt");
    /// # let other = folder.path().join("other.txt");
    /// use flott::source::FileSource;
    ///
    /// std::fs::write(&path, b"K\xf6ln;Bonn")?;
    /// std::fs::write(&other, b"Ulm")?;
    /// let source = FileSource::new(&path).add_path(&other).with_delimiter(";").with_charset("windows-1252");
    /// assert_eq!(env.read_files(source).execute_and_collect()?, ["Köln", "Bonn", "Ulm"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn read_files(&self, source: FileSource) -> TextStream {
        TextStream(self.add_stream(NodeSpec::new(NAME), move |lowering, spec| {
            let files = Stamped::new(
                Arc::new(source.open(lowering.settings)?),
                source.watermarks.clone(),
                lowering.mode,
            );
            Ok(lowering.graph.add_source(spec.with_hint(source.describe()), files))
        }))
    }

    /// The records that a TCP server sends, each ended by `delimiter`, until it closes the connection.
    ///
    /// After a refusal or a close it connects again up to `max_retry` times, or for ever if that is negative.
    /// Bytes that are not UTF-8 become U+FFFD.
    ///
    /// ```
    /// # let env = flott::Environment::new();
    /// # env.set_parallelism(1);
    /// use std::io::Write;
    ///
    /// let server = std::net::TcpListener::bind("127.0.0.1:0")?;
    /// let port = server.local_addr()?.port();
    /// std::thread::spawn(move || server.accept()?.0.write_all(b"one\ntwo\n"));
    /// assert_eq!(env.socket_text_stream("127.0.0.1", port, "\n", 0).execute_and_collect()?, ["one", "two"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn socket_text_stream(&self, host: &str, port: u16, delimiter: &str, max_retry: i64) -> TextStream {
        let (socket, delimiter) =
            (SocketSource { max_retry, ..SocketSource::new(host, port) }, delimiter.to_owned());
        TextStream(self.add_stream(NodeSpec::new(NAME), move |lowering, spec| {
            let socket = SocketSource { delimiter: Delimiter::new(&delimiter)?, ..socket.clone() };
            Ok(lowering.graph.add_source(on_one_worker(spec)?, socket))
        }))
    }

    /// The records of a [`SourceFunction`]. It has one instance, unless its parallelism is set.
    pub fn add_source<T: Data, S: Data>(&self, function: impl SourceFunction<T, S>) -> DataStream<T> {
        self.add_stream(
            NodeSpec::new(NAME).stateful("source-function").with_parallelism(1),
            move |lowering, spec| {
                let (function, mode) = (function.clone(), lowering.mode);
                let bounded = function.is_bounded();
                Ok(lowering.graph.add_producer(
                    spec,
                    bounded,
                    shared(move |context| FunctionSource::restore(context, function, mode)),
                ))
            },
        )
    }

    /// The records of a split-based [`Source`]. Each split gets its own watermark from `watermarks`.
    pub fn from_source<S: Source<Record: Data>>(
        &self,
        source: S,
        watermarks: WatermarkStrategy<S::Record>,
        name: &str,
    ) -> DataStream<S::Record> {
        let source = Arc::new(source);
        self.add_stream(NodeSpec::new(name), move |lowering, spec| {
            Ok(lowering
                .graph
                .add_source(spec, Stamped::new(Arc::clone(&source), watermarks.clone(), lowering.mode)))
        })
    }
}

pub(crate) fn on_one_worker(spec: NodeSpec) -> Result<NodeSpec> {
    match spec.parallelism {
        None | Some(1) => Ok(spec.with_parallelism(1)),
        Some(more) => Err(Error::invalid(format_args!(
            "this source has one instance, not {more}; set the next operator's parallelism"
        ))),
    }
}
