//! Hands splits to workers, and tells them the watermarks of the splits that they do not see.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::discovery::{AppraisedSplit, Discovered, Discovery};
use super::limits::LimitsSubscriber;
use super::succession::Succession;
use crate::checkpoint::state_file::{Owner, StateFileEntry};
use crate::erased::blame;
use crate::erased::enumerator::Enumerator;
use crate::graph::Role;
use crate::message::background::BackgroundCall;
use crate::message::mailbox::EventSender;
use crate::message::{Limits, Order, SPLITS, SourceOrder, StoredSplit, WAITING_SPLITS};
use crate::prepared::PreparedJob;
use crate::state::stored::{Restored, RestoredOperator, StateKind, StoredState, decode_all};
use crate::status::waits::Waits;
use crate::util::same_host;
use crate::{Block, END_OF_TIME, Endpoint, Error, ErrorKind, NO_TIME, NodeId, Result, SourceBehaviour, keys};

const DISCOVERED: &str = "discovered";
/// How long an attempt that ends waits for a discovery, which changes nothing and so can be left behind.
const DISCOVERY_GRACE: Duration = Duration::from_millis(400);

/// How many waiting splits are searched for a local one.
const LOCALITY_REACH: usize = 1024;

/// Sends an order to a subtask.
pub(crate) type Send<'a> = &'a dyn Fn(usize, Order);

pub(crate) struct Sources(Vec<SplitPool>);

struct SplitPool {
    node: NodeId,
    name: String,
    source: Arc<dyn Enumerator>,
    behaviour: SourceBehaviour,
    discovered: Option<Vec<u8>>,
    next_discovery: Option<Instant>,
    /// Its splits and its memory are taken over together, so a checkpoint has both or neither.
    discovery: Option<BackgroundCall<Result<Discovered>>>,
    /// What the source said of itself after it last found splits, until a checkpoint takes that.
    endpoint: Option<Endpoint>,
    /// Whether it has found splits and has yet to say.
    owes_endpoint: bool,
    /// Restored splits wait for those that came while the job was down, whose rows they would otherwise make late.
    is_catching_up: bool,
    /// With watermarks, the earliest first. Each comes with its preferred hosts.
    waiting: VecDeque<(StoredSplit, Vec<String>)>,
    /// For each [sequence](crate::Source::sequence), the subtask that reads it, once its first split is out.
    readers: HashMap<u64, Option<usize>>,
    /// What the cluster calls each process's machine.
    process_hosts: Vec<String>,
    /// Whether any split has had preferred hosts.
    has_hosts: bool,
    /// The splits that follow another of their sequence, in order. They go to its reader unasked.
    followers: BTreeMap<u64, Vec<StoredSplit>>,
    /// Sequences that may have both a reader and followers.
    advanced: Vec<u64>,
    succession: Option<Succession>,
    /// Nothing is read before a checkpoint has the splits, if discovering them again would give others.
    awaits_checkpoint: bool,
    wants_barrier: bool,
    /// The subtasks that want a split, with their hosts.
    requests: VecDeque<(usize, String)>,
    /// For each subtask, the lowest watermark of its active splits.
    lowest: Vec<Option<i64>>,
    highest: i64,
    /// Whose turn it is, when splits are dealt out at once.
    turn: usize,
    subscribers: Vec<LimitsSubscriber>,
    exhausted: bool,
    /// What the workers have reported for the next acknowledgement.
    positions: Vec<Vec<u8>>,
    /// In all the splits that it has had.
    work: u64,
}

impl Sources {
    pub(crate) fn new(job: &PreparedJob, restored: &Restored) -> Result<Self> {
        let mut pools = Vec::new();
        for (id, node) in job.graph.iter() {
            let Role::Source(source) = &node.role else { continue };
            let awaits_checkpoint =
                source.behaviour().confirms && job.options.is_resumable() && restored[id.0].is_none();
            let mut pool = SplitPool {
                node: id,
                name: node.spec.name.clone(),
                source: Arc::clone(source),
                behaviour: source.behaviour(),
                discovered: None,
                next_discovery: None,
                discovery: None,
                endpoint: None,
                owes_endpoint: false,
                is_catching_up: false,
                waiting: VecDeque::new(),
                readers: HashMap::new(),
                process_hosts: job.options.hosts(),
                has_hosts: false,
                followers: BTreeMap::new(),
                advanced: Vec::new(),
                succession: None,
                awaits_checkpoint,
                wants_barrier: awaits_checkpoint,
                requests: VecDeque::new(),
                lowest: vec![None; job.stages.parallelism(id)],
                highest: NO_TIME,
                turn: 0,
                subscribers: vec![LimitsSubscriber::default(); job.stages.parallelism(id)],
                exhausted: false,
                positions: Vec::new(),
                work: 0,
            };
            look_for_splits(&job.waits, &node.spec.name, || match &restored[id.0] {
                Some(stored) => pool.restore(stored),
                None => pool.discovery().run(None).map(|found| pool.take_over(found)),
            })?;
            pools.push(pool);
        }
        Ok(Self(pools))
    }

    pub(crate) fn want_split(&mut self, node: NodeId, subtask: usize, host: String) {
        // A worker that was sent a split unasked asks anew.
        if let Some(pool) = self.0.iter_mut().find(|pool| pool.node == node) {
            pool.requests.retain(|(asker, _)| *asker != subtask);
            pool.requests.push_back((subtask, host));
        }
    }

    pub(crate) fn note_watermarks(
        &mut self,
        node: NodeId,
        subtask: usize,
        lowest: Option<i64>,
        highest: i64,
        is_paused: bool,
    ) {
        for pool in self.0.iter_mut().filter(|pool| pool.node == node) {
            (pool.lowest[subtask], pool.highest) = (lowest, pool.highest.max(highest));
            pool.subscribers[subtask].note_report(is_paused);
        }
    }

    pub(crate) fn note_positions(&mut self, node: NodeId, splits: Vec<Vec<u8>>) {
        if let Some(pool) = self.0.iter_mut().find(|pool| pool.node == node) {
            pool.positions.extend(splits);
        }
    }

    pub(crate) fn note_split_finished(&mut self, node: NodeId) {
        for pool in self.0.iter_mut().filter(|pool| pool.node == node) {
            pool.wants_barrier |= pool.succession.as_mut().is_some_and(Succession::note_finished);
        }
    }

    pub(crate) fn hand_in(&mut self, node: NodeId, splits: &[StoredSplit]) -> Result<()> {
        let Some(pool) = self.0.iter_mut().find(|pool| pool.node == node) else { return Ok(()) };
        let inherit = |succession: &mut Succession| succession.inherit(&*pool.source, splits);
        blame::on(&pool.name, || pool.succession.as_mut().map_or(Ok(()), inherit))
    }

    /// Whether a source waits for nothing but a checkpoint. It says so once.
    pub(crate) fn take_wish_for_barrier(&mut self) -> bool {
        self.0.iter_mut().filter_map(|pool| std::mem::take(&mut pool.wants_barrier).then_some(())).count() > 0
    }

    /// Every worker has passed a checkpoint's barrier. Adds the successors to what [`Self::snapshot`] gave, if it was
    /// taken, and lets those go that are due.
    pub(crate) fn pass_barrier(&mut self, entries: &mut [StateFileEntry]) -> Result<()> {
        for (pool, entry) in self.0.iter().zip(entries) {
            let successor = pool.succession.iter().map(|succession| Block::of([&succession.successor]));
            entry.states[0].blocks.extend(successor.collect::<Result<Vec<_>>>()?);
        }
        self.0.iter_mut().for_each(SplitPool::release_successor);
        Ok(())
    }

    /// The job can resume from the last barrier's checkpoint.
    pub(crate) fn confirm(&mut self, send: Send<'_>) {
        for pool in self.0.iter_mut().filter(|pool| pool.behaviour.confirms) {
            pool.awaits_checkpoint = false;
            (0..pool.lowest.len())
                .for_each(|subtask| send(subtask, Order::Source(pool.node, SourceOrder::Stored)));
        }
    }

    pub(crate) fn take_acknowledgements(&mut self) -> Vec<Acknowledgement> {
        let acknowledgement = |pool: &mut SplitPool| Acknowledgement {
            name: pool.name.clone(),
            source: Arc::clone(&pool.source),
            positions: std::mem::take(&mut pool.positions),
        };
        self.0.iter_mut().filter(|pool| !pool.positions.is_empty()).map(acknowledgement).collect()
    }

    pub(crate) fn take_endpoints(&mut self) -> Vec<(NodeId, Endpoint)> {
        self.0.iter_mut().filter_map(|pool| Some((pool.node, pool.endpoint.take()?))).collect()
    }

    /// Each source, with how many of its splits wait and the work in all of them.
    pub(crate) fn backlogs(&self) -> impl Iterator<Item = (NodeId, usize, u64)> {
        self.0.iter().map(|pool| (pool.node, pool.waiting.len(), pool.work))
    }

    /// Takes over what has been found, starts the discoveries that are due, and says when to look again.
    pub(crate) fn discover(&mut self, job: &PreparedJob, post: &EventSender) -> Result<Option<Instant>> {
        let wakes = self.0.iter_mut().map(|pool| pool.advance_discovery(job, post));
        Ok(wakes.collect::<Result<Vec<_>>>()?.into_iter().flatten().min())
    }

    pub(crate) fn is_discovering(&self) -> bool {
        self.0.iter().any(|pool| pool.discovery.is_some())
    }

    pub(crate) fn end_discoveries(&mut self) {
        let calls = self.0.iter_mut().filter_map(|pool| pool.discovery.take());
        calls.for_each(|call| drop(call.wait_briefly(DISCOVERY_GRACE)));
    }

    /// Hands out what is wanted, and spreads the watermarks that have moved.
    pub(crate) fn serve(&mut self, send: Send<'_>) -> Result<()> {
        self.0
            .iter_mut()
            .filter(|pool| !pool.is_catching_up && !pool.awaits_checkpoint)
            .try_for_each(|pool| pool.hand_out(send))?;
        for index in 0..self.0.len() {
            let own = &self.0[index].behaviour;
            let group = self.0.iter().map(|pool| (pool, &pool.behaviour));
            let group =
                group.filter(|(_, other)| other.watermarks && other.alignment_group == own.alignment_group);
            let group =
                group.filter_map(|(pool, _)| pool.holds()).min().filter(|_| own.alignment_group.is_some());
            self.0[index].spread(group.unwrap_or(END_OF_TIME), send);
        }
        Ok(())
    }

    /// Taken as the barrier is sent: a split handed out before is in its worker's snapshot.
    pub(crate) fn snapshot(&self) -> Result<Vec<StateFileEntry>> {
        let entry = |pool: &SplitPool| {
            let followers = pool.followers.values().flatten();
            let waiting = Block::of(pool.waiting.iter().map(|(split, _)| split).chain(followers))?;
            let states = vec![
                StoredState::coordinated(WAITING_SPLITS, pool.source.split_schema(), vec![waiting]),
                StoredState::value(DISCOVERED, pool.source.discovered_schema(), pool.discovered.as_deref()),
            ];
            Ok(StateFileEntry { node: pool.node, owner: Owner::Coordinator, states })
        };
        self.0.iter().map(entry).collect()
    }

    pub(crate) fn bounded_inputs(&self) -> Vec<BoundedInput> {
        let bounded = self.0.iter().filter(|pool| pool.behaviour.bounded);
        bounded.map(|pool| BoundedInput(Arc::clone(&pool.source), pool.discovered.clone())).collect()
    }
}

/// How far a source's splits had been read at a barrier.
pub(crate) struct Acknowledgement {
    name: String,
    source: Arc<dyn Enumerator>,
    positions: Vec<Vec<u8>>,
}

impl Acknowledgement {
    pub(crate) fn send(self, waits: &Waits) -> Result<()> {
        let send = || blame::on(&self.name, || self.source.acknowledge(&self.positions));
        waits.during(format_args!("'{}' to take its positions", self.name), send)
    }
}

/// A source that ends, with what it has discovered.
pub(crate) struct BoundedInput(Arc<dyn Enumerator>, Option<Vec<u8>>);

impl BoundedInput {
    pub(crate) fn fingerprints(&self) -> Result<Vec<Vec<u8>>> {
        self.0.fingerprints(self.1.as_deref())
    }
}

fn look_for_splits<T>(waits: &Waits, source: &str, look: impl FnOnce() -> Result<T>) -> Result<T> {
    waits.during(format_args!("'{source}' to find its splits"), || blame::on(source, look))
}

impl SplitPool {
    fn restore(&mut self, stored: &RestoredOperator) -> Result<()> {
        self.discovered = stored.value(DISCOVERED, self.source.discovered_schema())?;
        let schema = self.source.split_schema();
        let open = StoredState::new(SPLITS, StateKind::List, schema.clone());
        let mut blocks = stored.blocks_of(&open)?.concat();
        blocks.extend(stored.coordinated(WAITING_SPLITS, schema)?);
        self.next_discovery = self.behaviour.discovery_interval.map(|_| Instant::now());
        let mut splits: Vec<_> = decode_all(&blocks)?;
        if let Some(discovered) = &mut self.discovered
            && let Some(found) = self.source.resume(discovered, &mut splits, self.lowest.len())?
        {
            splits.extend(found);
            self.plan_discovery();
        } else {
            self.is_catching_up = self.behaviour.watermarks && self.next_discovery.is_some();
        }
        self.discovery().appraise(splits).map(|splits| self.enqueue(splits))
    }

    fn discovery(&self) -> Discovery {
        Discovery {
            source: Arc::clone(&self.source),
            parallelism: self.lowest.len(),
            is_reading: self.lowest.iter().any(Option::is_some),
            sequences: self.readers.keys().copied().collect(),
        }
    }

    fn advance_discovery(&mut self, job: &PreparedJob, post: &EventSender) -> Result<Option<Instant>> {
        if let Some(found) = self.discovery.as_ref().map(BackgroundCall::poll).transpose()?.flatten() {
            self.discovery = None;
            let found = found?;
            self.owes_endpoint = found.endpoint.is_none() && (self.owes_endpoint || !found.splits.is_empty());
            self.take_over(found);
        }
        if self.next_discovery.take_if(|time| *time <= Instant::now()).is_some() {
            let (discovery, memory, source) =
                (self.discovery(), self.discovered.clone(), Arc::clone(&self.source));
            let (waits, name, owes_endpoint) = (job.waits.clone(), self.name.clone(), self.owes_endpoint);
            let is_resumable = job.options.is_resumable();
            let look = move || {
                let mut found = discovery.run(memory)?;
                // A discovery does not fail for this: the next one asks again.
                if is_resumable && (owes_endpoint || !found.splits.is_empty()) {
                    found.endpoint = source.endpoint().ok();
                }
                Ok(found)
            };
            let call = move || blame::catch(|| look_for_splits(&waits, &name, look));
            self.discovery = Some(BackgroundCall::start("flott-discovery", post, call)?);
        }
        let timeout = job.options.discovery_timeout;
        match self.discovery.as_ref().and_then(|call| call.started().checked_add(timeout)) {
            Some(deadline) if deadline <= Instant::now() => {
                let why =
                    format!("finding its splits took longer than {} ({timeout:?})", keys::DISCOVERY_TIMEOUT);
                Err(Error::new(ErrorKind::Io, why).in_operator(&self.name))
            }
            deadline => Ok(deadline.or(self.next_discovery)),
        }
    }

    fn take_over(&mut self, Discovered { memory, splits, endpoint }: Discovered) {
        self.endpoint = match (self.endpoint.take(), endpoint) {
            (Some(earlier), Some(now)) => Some(earlier.completed_by(now)),
            (earlier, now) => earlier.or(now),
        };
        (self.discovered, self.is_catching_up) = (memory, false);
        self.plan_discovery();
        self.enqueue(splits);
    }

    fn plan_discovery(&mut self) {
        self.next_discovery = self.behaviour.discovery_interval.and_then(|interval| {
            Instant::now()
                .checked_add(self.source.early_discovery().map_or(interval, |early| early.min(interval)))
        });
    }

    fn enqueue(&mut self, splits: Vec<AppraisedSplit>) {
        let count = splits.len();
        for AppraisedSplit { split, hosts, work, sequence, is_successor } in splits {
            self.work = self.work.saturating_add(work);
            if is_successor {
                self.succession = Some(Succession::new(split, count - 1));
                continue;
            }
            if let Some(sequence) = sequence {
                if self.readers.contains_key(&sequence) {
                    self.followers.entry(sequence).or_default().push(split);
                    self.advanced.push(sequence);
                    continue;
                }
                self.readers.insert(sequence, None);
            }
            self.has_hosts |= !hosts.is_empty();
            self.waiting.push_back((split, hosts));
        }
        if self.behaviour.watermarks && self.behaviour.on_demand {
            self.waiting.make_contiguous().sort_by_key(|(split, _)| split.holds);
        }
        self.release_successor();
    }

    fn release_successor(&mut self) {
        let due = self.succession.take_if(|succession| succession.is_due());
        self.waiting.extend(due.map(|succession| (succession.successor, Vec::new())));
    }

    fn hand_out(&mut self, send: Send<'_>) -> Result<()> {
        let mut shares = BTreeMap::<usize, Vec<StoredSplit>>::new();
        let mut assignments = BTreeMap::<usize, [u64; 2]>::new();
        while let Some((asker, place)) = self.next_assignment() {
            let Some((split, hosts)) = self.waiting.remove(place) else { break };
            let subtask = asker.0;
            if !hosts.is_empty() {
                assignments.entry(subtask).or_default()[usize::from(!self.is_among(&hosts, &asker))] += 1;
            }
            if let Some(sequence) = self.source.sequence(&split)? {
                self.readers.insert(sequence, Some(subtask));
                self.advanced.push(sequence);
            }
            shares.entry(subtask).or_default().push(split);
        }
        for sequence in self.advanced.drain(..) {
            if let Some(subtask) = self.readers[&sequence]
                && let Some(splits) = self.followers.remove(&sequence)
            {
                shares.entry(subtask).or_default().extend(splits);
            }
        }
        let waiting = self.waiting_holds();
        for (subtask, splits) in shares {
            self.requests.retain(|(asker, _)| *asker != subtask);
            self.lowest[subtask] = splits.iter().map(|split| split.holds).chain(self.lowest[subtask]).min();
            let assignments = assignments.remove(&subtask).unwrap_or_default();
            send(subtask, Order::Source(self.node, SourceOrder::Read { splits, waiting, assignments }));
        }
        Ok(())
    }

    /// How far the splits that nobody reads yet hold the watermark back.
    fn waiting_holds(&self) -> i64 {
        self.earliest_waiting().unwrap_or(END_OF_TIME)
    }

    fn earliest_waiting(&self) -> Option<i64> {
        if self.succession.is_some() {
            Some(NO_TIME)
        } else {
            self.waiting.front().map(|(split, _)| split.holds)
        }
    }

    /// Whether a subtask's machine is one of `hosts`, by its own name or by the cluster's for it.
    fn is_among(&self, hosts: &[String], (subtask, own_name): &(usize, String)) -> bool {
        let given_name = &self.process_hosts[subtask % self.process_hosts.len()];
        hosts.iter().any(|host| same_host(host, own_name) || same_host(host, given_name))
    }

    /// Who gets a split next, and that split's place in the queue.
    fn next_assignment(&mut self) -> Option<((usize, String), usize)> {
        let earliest = self.waiting.front()?.0.holds;
        if !self.behaviour.on_demand {
            self.turn += 1;
            return Some((((self.turn - 1) % self.lowest.len(), String::new()), 0));
        }
        if self.requests.is_empty() || !self.has_hosts {
            return Some((self.requests.pop_front()?, 0));
        }
        // Locality never outranks event time: the split that holds the watermark must be read.
        let eligible =
            self.waiting.iter().take(LOCALITY_REACH).take_while(|(split, _)| split.holds == earliest);
        let mut preferring = eligible.clone().enumerate().filter(|(_, (_, hosts))| !hosts.is_empty());
        let local = preferring.find_map(|(place, (_, hosts))| {
            let asker = self.requests.iter().position(|asker| self.is_among(hosts, asker))?;
            Some((asker, place))
        });
        let (asker, place) = local
            .unwrap_or_else(|| (0, eligible.clone().position(|(_, hosts)| hosts.is_empty()).unwrap_or(0)));
        Some((self.requests.remove(asker)?, place))
    }

    /// The lowest watermark of the splits that are waiting or being read.
    fn holds(&self) -> Option<i64> {
        self.lowest.iter().flatten().copied().chain(self.earliest_waiting()).min()
    }

    fn spread(&mut self, group: i64, send: Send<'_>) {
        if self.is_catching_up {
            return;
        }
        let order = |subtask, order| send(subtask, Order::Source(self.node, order));
        let waiting = self.waiting_holds();
        let limits = Limits { waiting, source: self.holds().unwrap_or(self.highest), group };
        for (subtask, subscriber) in
            self.subscribers.iter_mut().enumerate().filter(|_| self.behaviour.watermarks)
        {
            if let Some(limits) = subscriber.update(limits, self.lowest[subtask].is_some()) {
                order(subtask, SourceOrder::Limits(limits));
            }
        }
        let exhausted = self.earliest_waiting().is_none() && self.behaviour.discovery_interval.is_none();
        if exhausted && !self.exhausted {
            (0..self.lowest.len()).for_each(|subtask| order(subtask, SourceOrder::NoMoreSplits));
        }
        self.exhausted = exhausted;
    }
}
