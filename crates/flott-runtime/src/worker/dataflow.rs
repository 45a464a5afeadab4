//! Builds one worker's timely dataflow: an operator for each stage, with the epoch as its timestamp.
//!
//! Timely broadcasts that a worker has taken a packet, unless two other things hold that input at the packet's epoch. The
//! senders' capabilities are only one, so every worker would hear of nearly every packet. Each edge therefore has a silent
//! twin, which carries nothing and holds the same epoch. Progress is then broadcast only at barriers.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Wake, Waker};

use timely::communication::Push;
use timely::dataflow::channels::pact::DistributorPact;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use timely::dataflow::{Scope, Stream};
use timely::progress::{Source, Target};
use timely::scheduling::SyncActivator;

use super::intake::{InputEdge, InputGate};
use super::stage::{StageInput, StageInstance};
use super::{Assignment, WorkerState};
use crate::erased::blame;
use crate::erased::chained::Outputs;
use crate::erased::head::Head;
use crate::exchange::packet::{ByAddress, Packet};
use crate::exchange::wire::{Credit, OutputEdge, SharedWire};
use crate::graph::input::Shipping;
use crate::graph::stages::EdgeId;
use crate::state::stored::Progress;
use crate::{Context, KeyGroups, NodeId, Result, Task};

/// An edge between its sender's stage and its receiver's being built, with its silent twin and the way back for credits.
type LooseEnd<'scope> = (Stream<'scope, u64, Packet>, Source, Vec<Box<dyn Push<Credit>>>);

pub(super) struct Builder<'a> {
    pub(super) assignment: &'a Assignment,
    pub(super) shared: &'a Rc<WorkerState>,
    pub(super) subtask: usize,
}

impl Builder<'_> {
    /// Returns a waker for each stage that runs on this worker.
    pub(super) fn build(&self, scope: Scope<'_, u64>) -> Vec<Waker> {
        let (mut loose_ends, mut wakers) = (HashMap::new(), Vec::new());
        for head in self.assignment.job.stages.heads() {
            wakers.extend(self.stage(scope, head, wakers.len(), &mut loose_ends));
        }
        *self.shared.wakes.borrow_mut() = vec![None; wakers.len()];
        wakers
    }

    fn stage<'scope>(
        &self,
        scope: Scope<'scope, u64>,
        head: NodeId,
        index: usize,
        loose_ends: &mut HashMap<EdgeId, LooseEnd<'scope>>,
    ) -> Option<Waker> {
        let (job, worker) = (&*self.assignment.job, scope.worker());
        let mut operator = OperatorBuilder::new(job.graph.node(head).spec.name.clone(), scope);
        let address = operator.operator_info().address;

        let mut inlets = Vec::new();
        for (input, edge) in job.graph.node(head).inputs.iter().enumerate() {
            let (stream, twin, credits) =
                loose_ends.remove(&(head, input)).expect("a stage is built after its inputs");
            let mut handle = operator.new_input(stream, DistributorPact(|_| ByAddress));
            scope.add_edge(twin, Target::new(operator.index(), input));
            let receive = Box::new(move |accept: &mut dyn FnMut(u64, Packet)| {
                handle.for_each(|stamp, packet| {
                    accept(stamp.least().copied().unwrap_or(0), std::mem::take(packet))
                });
            });
            inlets.push(InputEdge {
                side: edge.side,
                senders: self.peers((head, input), edge.from),
                receive,
                credits,
            });
        }

        let mut outlets = Vec::new();
        let readers = job.stages.members(head).flat_map(|member| job.stages.readers(member));
        for &edge in readers.filter(|(to, _)| job.stages.is_head(*to)) {
            let (output, stream) = operator.new_output::<Packet>();
            let twin = *operator.new_output::<Packet>().1.name();
            let (credit_senders, credits) = worker.allocate(worker.new_identifier(), Rc::clone(&address));
            loose_ends.insert(edge, (stream, twin, credit_senders));
            outlets.push((edge, output, credits));
        }

        if self.subtask >= job.stages.parallelism(head) {
            operator.build(|_| |_| {});
            return None;
        }
        let alarm = Arc::new(Alarm {
            rung: AtomicBool::new(false),
            activator: worker.sync_activator_for(address.to_vec()),
        });
        let waker = Waker::from(Arc::clone(&alarm));
        operator.build_reschedule(|capabilities| {
            let mut capabilities = capabilities.into_iter();
            let wires = outlets.into_iter().map(|(edge, output, credits)| {
                let wire = OutputEdge::new(
                    output,
                    [(); 2].map(|()| capabilities.next().expect("each output has a capability")),
                    credits,
                    self.subtask,
                    self.peers(edge, edge.0),
                    job.placement,
                );
                (edge, Rc::new(RefCell::new(wire)))
            });
            let wires: HashMap<_, _> = wires.collect();
            let feed = match inlets.is_empty() {
                true => StageInput::Source {
                    ended: false,
                    rows_before_stop: job.options.stop_after_records.map(|n| n.max(1)),
                },
                false => StageInput::Input(InputGate::new(inlets, self.subtask, job.placement)),
            };
            let shared = Rc::clone(self.shared);
            let mut stage = shared.unless_failed(|| self.chain(head, &wires, &waker)).map(|chain| {
                StageInstance::new(
                    index,
                    Rc::clone(&shared),
                    chain,
                    feed,
                    wires.into_values().collect(),
                    waker.clone(),
                    self.assignment.counters.of(head, job.placement.thread_of(self.subtask)),
                )
            });
            move |frontiers| {
                alarm.rung.store(false, Ordering::SeqCst);
                let open_epoch =
                    frontiers.iter().flat_map(|frontier| frontier.frontier().first().copied()).min();
                if let Some(stage) = &mut stage {
                    shared.load.count(|| shared.unless_failed(|| stage.run(open_epoch.unwrap_or(u64::MAX))));
                }
                // A stage that has finished still takes part in checkpoints.
                true
            }
        });
        Some(waker)
    }

    /// The subtasks of `other`, at the far end of an edge, that this one is joined to.
    fn peers(&self, edge: EdgeId, other: NodeId) -> Range<usize> {
        let job = &self.assignment.job;
        match job.stages.shipping(job.graph.edge(edge), edge.0) {
            Shipping::Forward => self.subtask..self.subtask + 1,
            _ => 0..job.stages.parallelism(other),
        }
    }

    /// Makes an operator, after those that are chained behind it.
    fn chain(&self, id: NodeId, wires: &HashMap<EdgeId, SharedWire>, waker: &Waker) -> Result<Box<dyn Head>> {
        let Assignment { job, start, counters } = self.assignment;
        let key_groups = |node| KeyGroups::new(start.key_groups, job.stages.parallelism(node));
        let node = job.graph.node(id);
        let mut branches = Vec::new();
        for (port, output) in node.ports.iter().enumerate() {
            let readers = job.stages.readers(id).iter().filter(|edge| job.graph.edge(**edge).port == port);
            let links = readers.map(|edge| match wires.get(edge) {
                Some(wire) => Ok((job.graph.edge(*edge).outbox)(Rc::clone(wire), key_groups(edge.0))),
                None => self.chain(edge.0, wires, waker)?.into_link(),
            });
            branches.push((output.tag.clone(), (output.branch)(links.collect::<Result<_>>()?)?));
        }
        let restored = self.shared.restored.borrow_mut()[id.0].take();
        let mut context = Context {
            task: Task {
                name: node.spec.name.as_str().into(),
                subtask: self.subtask,
                parallelism: job.stages.parallelism(id),
                clock: job.options.clock.clone(),
                waker: waker.clone(),
                counters: counters.of(id, job.placement.thread_of(self.subtask)),
                probe: false,
                attempt: crate::hash_bytes(start.ticket.as_bytes()),
            },
            node: id,
            key_groups: key_groups(id),
            all_or_nothing: job.graph.all_or_nothing,
            identity: &start.identities[id.0],
            restored: restored.as_deref(),
            progress: Progress::merged(restored.as_deref(), node.is_keyed()),
            only_checks: false,
            spec: &node.spec,
            ignore_unclaimed: job.options.ignore_unclaimed_state,
            declared: Vec::new(),
            dropped: Vec::new(),
            reporter: &self.shared.reporter,
            snapshot_interval: job.checkpoint_interval().map(|it| it.max(job.options.checkpoints.min_pause)),
            spare_time: self.shared.load.spare_time.clone(),
            options: &job.options,
            environment: &job.environment,
            resumes_own: start.shares_files,
            tables: Vec::new(),
        };
        let (_, main) = branches.remove(0);
        blame::on(&node.spec.name, || (node.factory)(&mut context, Outputs { main, sides: branches }))
    }
}

/// Activates a stage from any thread, once however often it is rung before the stage runs.
struct Alarm {
    rung: AtomicBool,
    activator: SyncActivator,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.rung.swap(true, Ordering::SeqCst) {
            // It fails only when the worker is gone.
            let _ = self.activator.activate();
        }
    }
}
