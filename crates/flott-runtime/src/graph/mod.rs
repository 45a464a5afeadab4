//! A job as a graph of operators, before it runs.

pub(crate) mod input;
pub(crate) mod plan;
pub(crate) mod stages;

use std::any::{Any, TypeId};
use std::sync::Arc;

use self::input::{Edge, Shipping};
use crate::api::link::Branch;
use crate::erased::chained::{Chained, Outputs};
use crate::erased::committer::{Committer, SinkCommitter};
use crate::erased::enumerator::{Enumerator, SourceEnumerator};
use crate::erased::head::{Binary, Head, Producing, Unary};
use crate::erased::sink_operator::SinkOperator;
use crate::erased::source_operator::SourceOperator;
use crate::status::JobNotes;
use crate::{
    Context, Input, NodeId, NodeSpec, Nothing, Operator, Output, Producer, Record, Result, Side, Sink,
    Source, Stream, TwoInputOperator,
};

/// Makes an instance, given its main output.
type Factory = Box<dyn Fn(&mut Context<'_>, Outputs) -> Result<Box<dyn Head>> + Send + Sync>;

pub(crate) struct Node {
    pub(crate) spec: NodeSpec,
    pub(crate) inputs: Vec<Edge>,
    /// The main output comes first.
    pub(crate) ports: Vec<Port>,
    pub(crate) factory: Factory,
    pub(crate) role: Role,
}

impl Node {
    pub(crate) fn is_keyed(&self) -> bool {
        self.inputs.iter().any(|edge| edge.shipping == Shipping::Hash)
    }
}

/// Joins the links of a port's readers into an `Output` of its type.
type MakeBranch = fn(Vec<Box<dyn Any>>) -> Result<Box<dyn Branch>>;

pub(crate) struct Port {
    pub(crate) tag: String,
    record: TypeId,
    pub(crate) branch: MakeBranch,
}

impl Port {
    fn of<T: Record>(tag: &str) -> Self {
        Self { tag: tag.to_owned(), record: TypeId::of::<T>(), branch: Output::<T>::branch }
    }
}

pub(crate) enum Role {
    Step,
    Producer { bounded: bool },
    Source(Arc<dyn Enumerator>),
    Sink(Arc<dyn Committer>),
}

/// Operators and the streams between them. Nothing runs until [`Job::start`](crate::Job::start).
///
/// A factory is called once for each instance, on that instance's thread.
#[derive(Default)]
pub struct JobGraph {
    pub(crate) nodes: Vec<Node>,
    pub(crate) fingerprint: String,
    pub(crate) form: Option<String>,
    pub(crate) definition: Option<serde_json::Value>,
    pub(crate) allows_trial_operators: bool,
    pub(crate) all_or_nothing: bool,
    pub(crate) notes: JobNotes,
}

impl JobGraph {
    /// An empty graph.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a source that comes in splits. Its state kind is `source` unless the spec has one.
    pub fn add_source<S: Source>(&mut self, spec: NodeSpec, source: S) -> Stream<S::Record> {
        self.add_shared_source(spec, Arc::new(source))
    }

    /// [`add_source`](Self::add_source), for one that is shared or is a trait object.
    pub fn add_shared_source<S: Source + ?Sized>(
        &mut self,
        mut spec: NodeSpec,
        source: Arc<S>,
    ) -> Stream<S::Record> {
        spec.state_kind.get_or_insert_with(|| "source".to_owned());
        let role = Role::Source(Arc::new(SourceEnumerator(Arc::clone(&source))));
        self.add(
            spec,
            Vec::new(),
            role,
            move |context| SourceOperator::new(&source, context),
            Producing::boxed,
        )
    }

    /// Adds a source that is an operator of its own.
    pub fn add_producer<O: Producer>(
        &mut self,
        spec: NodeSpec,
        bounded: bool,
        factory: impl Fn(&mut Context<'_>) -> Result<O> + Send + Sync + 'static,
    ) -> Stream<O::Out> {
        self.add(spec, Vec::new(), Role::Producer { bounded }, factory, Producing::boxed)
    }

    /// Adds an operator. One whose output nothing reads is a sink.
    pub fn add_operator<O: Operator>(
        &mut self,
        spec: NodeSpec,
        input: Input<O::In>,
        factory: impl Fn(&mut Context<'_>) -> Result<O> + Send + Sync + 'static,
    ) -> Stream<O::Out> {
        self.add(spec, input.edges(Side::First), Role::Step, factory, Unary::boxed)
    }

    /// Adds an operator with two inputs.
    pub fn add_two_input<O: TwoInputOperator>(
        &mut self,
        spec: NodeSpec,
        first: Input<O::In>,
        second: Input<O::Second>,
        factory: impl Fn(&mut Context<'_>) -> Result<O> + Send + Sync + 'static,
    ) -> Stream<O::Out> {
        let mut inputs = first.edges(Side::First);
        inputs.extend(second.edges(Side::Second));
        self.add(spec, inputs, Role::Step, factory, Binary::boxed)
    }

    /// Adds a two-phase sink. Its state kind is `sink` unless the spec has one.
    pub fn add_sink<S: Sink>(&mut self, spec: NodeSpec, input: Input<S::Record>, sink: S) -> NodeId {
        self.add_shared_sink(spec, input, Arc::new(sink))
    }

    /// [`add_sink`](Self::add_sink), for one that is shared or is a trait object.
    pub fn add_shared_sink<S: Sink + ?Sized>(
        &mut self,
        mut spec: NodeSpec,
        input: Input<S::Record>,
        sink: Arc<S>,
    ) -> NodeId {
        spec.state_kind.get_or_insert_with(|| "sink".to_owned());
        let role = Role::Sink(Arc::new(SinkCommitter(Arc::clone(&sink))));
        let factory = move |context: &mut Context<'_>| SinkOperator::new(&sink, context);
        let end: Stream<Nothing> = self.add(spec, input.edges(Side::First), role, factory, Unary::boxed);
        end.node()
    }

    /// The stream that an operator writes through [`Output::side`].
    pub fn side_output<T: Record>(&mut self, node: NodeId, tag: &str) -> Stream<T> {
        let ports = &mut self.nodes[node.0].ports;
        let known =
            (1..ports.len()).find(|&port| ports[port].tag == tag && ports[port].record == TypeId::of::<T>());
        let port = known.unwrap_or_else(|| {
            ports.push(Port::of::<T>(tag));
            ports.len() - 1
        });
        Stream::new(node, port)
    }

    /// The two-phase sinks, in the order in which they were added.
    pub fn sinks(&self) -> Vec<NodeId> {
        self.iter().filter(|(_, node)| matches!(node.role, Role::Sink(_))).map(|(id, _)| id).collect()
    }

    /// An operator's spec, to change.
    pub fn spec_mut(&mut self, node: NodeId) -> &mut NodeSpec {
        &mut self.nodes[node.0].spec
    }

    /// Adds what the specs do not show of the job, such as its SQL text or a list of input files.
    /// A cluster's processes must agree on it, and a finished job counts as changed if it has.
    pub fn add_fingerprint(&mut self, text: &str) {
        self.fingerprint.push_str(text);
    }

    /// Has checkpoints store what the job is, for a [`StoredJob`](crate::StoredJob) to give back. A finished job then
    /// counts as changed only if `form` has.
    pub fn set_definition(&mut self, definition: serde_json::Value, form: String) {
        (self.definition, self.form) = (Some(definition), Some(form));
    }

    /// Says that the factories leave no trace, so that a resume can be checked by making each operator and dropping it.
    pub fn allow_trial_operators(&mut self) {
        self.allows_trial_operators = true;
    }

    /// Sets what a dashboard shows beside the operators.
    pub fn set_notes(&mut self, notes: JobNotes) {
        self.notes = notes;
    }

    /// Says that the operators cannot be restored halfway. The only checkpoint is then the last,
    /// and a run that is stopped or killed before it commits nothing.
    pub fn set_all_or_nothing(&mut self) {
        self.all_or_nothing = true;
    }

    /// Whether every source ends.
    pub fn is_bounded(&self) -> bool {
        self.nodes.iter().all(|node| match &node.role {
            Role::Producer { bounded } => *bounded,
            Role::Source(source) => source.behaviour().bounded,
            Role::Step | Role::Sink(_) => true,
        })
    }

    fn add<O: Operator>(
        &mut self,
        spec: NodeSpec,
        inputs: Vec<Edge>,
        role: Role,
        factory: impl Fn(&mut Context<'_>) -> Result<O> + Send + Sync + 'static,
        into_head: fn(Chained<O>) -> Box<dyn Head>,
    ) -> Stream<O::Out> {
        let factory: Factory = Box::new(move |context, outputs| {
            let operator = factory(context)?;
            Chained::new(operator, context, outputs).map(into_head)
        });
        self.nodes.push(Node { spec, inputs, ports: vec![Port::of::<O::Out>("")], factory, role });
        Stream::new(NodeId(self.nodes.len() - 1), 0)
    }
}
