//! Where jobs are built and started.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use flott_files::FileSystem;
use flott_runtime::{
    Clock, Error, ExecutionPlan, JobGraph, JobOptions, NodeSpec, Result, Route, Settings, Stream, TestClock,
    keys, log,
};

use crate::plan::{Lowered, Lowering, Transformation, UnionInput, Upstream};
use crate::{Data, DataStream, JobClient, JobExecutionResult};

const RUNTIME_MODE: &str = "execution.runtime-mode";
/// `--web`: where to serve the dashboard while the job runs.
pub(crate) const WEB_ADDRESS: &str = "flott.web.address";
pub(crate) const WATERMARK_INTERVAL: &str = "pipeline.auto-watermark-interval";

/// Whether results come as the input does, or once it has ended.
#[doc(alias = "RuntimeExecutionMode")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RuntimeMode {
    /// The default. A keyed reduce emits a result for every record.
    Streaming,
    /// For input that ends. A keyed reduce emits only each key's final value, and no record is late.
    Batch,
}

/// Holds a job's settings and the operators added so far. Its clones are the same environment.
///
/// A mistake in building a job, such as a window of no length, is reported when the job is planned or executed.
#[doc(alias = "StreamExecutionEnvironment")]
#[derive(Clone, Default)]
pub struct Environment(Rc<RefCell<Draft>>);

#[derive(Default)]
struct Draft {
    settings: Settings,
    clock: Clock,
    steps: Vec<Rc<Transformation>>,
    mistake: Option<Error>,
}

impl Environment {
    /// An environment for a streaming job on all cores.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a setting by Flink's name, such as `execution.checkpointing.min-pause` to `5 s`.
    pub fn set(&self, key: &str, value: impl ToString) -> &Self {
        self.0.borrow_mut().settings.set(key, value);
        self
    }

    /// A setting, as it was given.
    pub fn get(&self, key: &str) -> Option<String> {
        self.0.borrow().settings.get(key).map(str::to_owned)
    }

    /// Sets the number of instances of operators that do not set their own.
    pub fn set_parallelism(&self, parallelism: usize) -> &Self {
        self.set(keys::PARALLELISM, parallelism)
    }

    /// Sets the number of key groups, which is the highest parallelism at which a checkpoint restores.
    pub fn set_max_parallelism(&self, key_groups: usize) -> &Self {
        self.set(keys::MAX_PARALLELISM, key_groups)
    }

    /// Chooses streaming or batch mode.
    pub fn set_runtime_mode(&self, mode: RuntimeMode) -> &Self {
        self.set(RUNTIME_MODE, format!("{mode:?}").to_uppercase())
    }

    /// Takes a checkpoint every `interval`.
    pub fn enable_checkpointing(&self, interval: Duration) -> &Self {
        self.set(keys::CHECKPOINT_INTERVAL, format_args!("{} ms", interval.as_nanos().div_ceil(1_000_000)))
    }

    /// Keeps checkpoints in a folder or under a URL such as `s3://…` or `hdfs://…`. Running the job again resumes from the newest.
    pub fn set_checkpoint_storage(&self, directory: impl AsRef<std::path::Path>) -> &Self {
        self.set(keys::CHECKPOINT_DIR, directory.as_ref().display())
    }

    /// Takes processing time from a clock that a test moves.
    pub fn set_clock(&self, clock: &TestClock) -> &Self {
        self.0.borrow_mut().clock = clock.clone().into();
        self
    }

    /// The stages that the job would run as, to print as text or as JSON.
    pub fn execution_plan(&self) -> Result<ExecutionPlan> {
        Ok(self.graph()?.plan(JobOptions::from_settings("", &self.settings())?.parallelism()))
    }

    /// Runs the operators added so far until the input ends, and leaves the environment ready for another job.
    ///
    /// If the job has a checkpoint directory, Ctrl-C and SIGTERM stop it with a last checkpoint.
    pub fn execute(&self, name: &str) -> Result<JobExecutionResult> {
        self.start(name, true)?.wait()
    }

    /// Starts the job in the background. Signals are left to the program.
    pub fn execute_async(&self, name: &str) -> Result<JobClient> {
        self.start(name, false)
    }

    fn start(&self, name: &str, stop_on_signals: bool) -> Result<JobClient> {
        let (graph, settings) = (self.graph(), self.settings());
        let mut draft = self.0.borrow_mut();
        (draft.steps, draft.mistake) = (Vec::new(), None);
        let mut options = JobOptions::from_settings(name, &settings)?;
        options.clock = draft.clock.clone();
        options.remote_storage = Some(FileSystem::new(&settings).checkpoint_storage());
        for (key, _) in settings.iter().filter(|(key, _)| !is_known(key)) {
            log::warn(format_args!("the setting '{key}' has no effect in flott"));
        }
        JobClient::start(graph?, options, settings.get(WEB_ADDRESS), stop_on_signals)
    }

    fn graph(&self) -> Result<JobGraph> {
        let (settings, steps) = (self.settings(), self.0.borrow().steps.clone());
        self.0.borrow().mistake.clone().map_or(Ok(()), Err)?;
        let lower = |mode| {
            let mut graph = JobGraph::new();
            let mut lowering = Lowering::new(&mut graph, &settings, mode);
            steps.iter().try_for_each(|step| lowering.step(step).map(drop))?;
            Ok(graph)
        };
        let modes = ["STREAMING", "BATCH", "AUTOMATIC"];
        let named = |text: &str| modes.into_iter().find(|mode| mode.eq_ignore_ascii_case(text));
        let mode =
            settings.parsed(RUNTIME_MODE, "STREAMING, BATCH or AUTOMATIC", named)?.unwrap_or("STREAMING");
        if mode != "STREAMING" {
            let mut graph: JobGraph = lower(RuntimeMode::Batch)?;
            if graph.is_bounded() {
                graph.add_fingerprint("batch");
                return Ok(graph);
            } else if mode == "BATCH" {
                return Err(Error::invalid(
                    "batch mode needs sources that end, and one of this job's does not; use streaming mode",
                ));
            }
        }
        lower(RuntimeMode::Streaming)
    }

    pub(crate) fn settings(&self) -> Settings {
        self.0.borrow().settings.clone()
    }

    /// Notes a mistake that no step will find.
    pub(crate) fn refuse(&self, message: &str) {
        self.0.borrow_mut().mistake.get_or_insert_with(|| Error::invalid(message));
    }

    pub(crate) fn add_step(
        &self,
        spec: NodeSpec,
        lower: impl Fn(&mut Lowering<'_>, NodeSpec) -> Result<Lowered> + 'static,
    ) -> Rc<Transformation> {
        let step = Rc::new(Transformation { spec: RefCell::new(spec), lower: Box::new(lower) });
        self.0.borrow_mut().steps.push(Rc::clone(&step));
        step
    }

    pub(crate) fn add_stream<T: Data>(
        &self,
        spec: NodeSpec,
        lower: impl Fn(&mut Lowering<'_>, NodeSpec) -> Result<Stream<T>> + 'static,
    ) -> DataStream<T> {
        let step = self.add_step(spec, move |lowering, spec| {
            let stream = lower(lowering, spec)?;
            Ok((stream.node(), Box::new(stream)))
        });
        DataStream {
            env: self.clone(),
            upstream: Upstream(vec![UnionInput { step, side_output: None, route: Route::Forward }]),
        }
    }
}

fn is_known(key: &str) -> bool {
    JobOptions::reads(key)
        || [RUNTIME_MODE, WATERMARK_INTERVAL, WEB_ADDRESS].contains(&key)
        || flott_files::is_store_setting(key)
}
