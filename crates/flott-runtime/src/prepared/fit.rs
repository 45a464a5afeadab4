//! Gives each operator of a job, which may have been edited, its state in a checkpoint.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::checkpoint::Checkpoint;
use crate::checkpoint::identity::match_operators;
use crate::checkpoint::manifest::{Manifest, OperatorEntry};
use crate::erased::blame;
use crate::erased::chained::Outputs;
use crate::graph::Role;
use crate::message::Reporter;
use crate::prepared::PreparedJob;
use crate::state::stored::{Progress, Restored};
use crate::{Context, Error, KeyGroups, NodeId, Result, Task, keys};

/// A checkpoint, matched to this job's operators.
pub(crate) struct Resumed {
    pub(crate) location: String,
    pub(crate) manifest: Manifest,
    pub(crate) operators: Restored,
    pub(crate) entries: BTreeMap<NodeId, OperatorEntry>,
    /// The operators whose state is given up.
    pub(crate) dropped: Vec<String>,
}

impl Resumed {
    pub(crate) fn fit(job: &PreparedJob, location: String, checkpoint: Checkpoint) -> Result<Self> {
        let Checkpoint { manifest, operators: mut stored } = checkpoint;
        if let Some(wanted) = job.options.key_groups.filter(|wanted| *wanted != manifest.key_groups) {
            return Err(Error::checkpoint(format_args!(
                "{} is {wanted}, but {location} was taken with {}, and it cannot change; start over with --fresh",
                keys::MAX_PARALLELISM,
                manifest.key_groups
            )));
        }
        let (mut operators, mut entries) = (job.nothing_restored(), BTreeMap::new());
        for (node, entry) in match_operators(&job.identities, &manifest.operators)? {
            operators[node.0] = stored.remove(&entry.node).map(Arc::new);
            entries.insert(node, entry.clone());
        }
        let unclaimed = manifest.operators.iter().filter(|entry| {
            stored.get(&entry.node).is_some_and(|state| state.holds_anything())
                && !job.restarting.contains(&entry.identity.lineage)
        });
        let dropped: Vec<_> = unclaimed.map(OperatorEntry::title).collect();
        if !dropped.is_empty() && !job.options.ignore_unclaimed_state {
            return Err(Error::checkpoint(format_args!(
                "{location} holds state of operator {} that matches nothing in this job; \
                 to drop it set {} to true, or start over with --fresh",
                dropped.join(", "),
                keys::IGNORE_UNCLAIMED_STATE
            )));
        }
        let resumed = Self { location, manifest, operators, entries, dropped };
        // From the sources down, so that the first difference is the cause of the others.
        for node in job.identities.keys() {
            if job.graph.allows_trial_operators {
                check_states(job, &resumed, *node)?;
            }
            let name = &job.graph.node(*node).spec.name;
            resumed.check_operator(job, *node).map_err(|why| {
                Error::checkpoint(format_args!("'{name}' cannot resume from {}: {why}", resumed.location))
            })?;
        }
        Ok(resumed)
    }

    fn check_operator(&self, job: &PreparedJob, id: NodeId) -> Result<(), String> {
        let node = job.graph.node(id);
        let Some(entry) = self.entries.get(&id) else {
            let is_underway = |input: &NodeId| {
                self.entries.contains_key(input) && job.graph.node(*input).spec.resume.takes_back
            };
            return match stateful_inputs(job, id).into_iter().find(is_underway) {
                Some(input) if node.spec.resume.needs_earlier_rows => Err(format!(
                    "it is new, and '{}' would take back rows that it never had\n\
                     put it in a statement of its own, or start over with --fresh",
                    job.graph.node(input).spec.name
                )),
                _ => Ok(()),
            };
        };
        for (name, now) in &node.spec.resume.facts {
            if let Some(then) = entry.facts.get(name).filter(|then| *then != now) {
                return Err(format!(
                    "it depends on {name}\n  the checkpoint has: {then}\n  the job now has:    {now}\n\
                     undo the change, or start over with --fresh"
                ));
            }
        }
        match &node.role {
            Role::Source(source)
                if !source.behaviour().bounded
                    && entry.was_bounded
                    && Progress::merged(self.operators[id.0].as_deref(), false).finished =>
            {
                Err("it had come to its end, and now has none\nundo the change, or start over with --fresh"
                    .into())
            }
            _ => Ok(()),
        }
    }
}

/// Has an operator declare its states, and gives it none of their entries.
fn check_states(job: &PreparedJob, resumed: &Resumed, id: NodeId) -> Result<()> {
    let (node, Some(restored)) = (job.graph.node(id), resumed.operators[id.0].as_deref()) else {
        return Ok(());
    };
    let branches = node.ports.iter().map(|port| Ok((port.tag.clone(), (port.branch)(Vec::new())?)));
    let mut sides = branches.collect::<Result<Vec<_>>>()?;
    let (_, main) = sides.remove(0);
    let mut context = Context {
        task: Task::standalone(&node.spec.name, 0, 1),
        node: id,
        key_groups: KeyGroups::new(resumed.manifest.key_groups, 1),
        identity: &resumed.manifest.identity_of(&resumed.entries[&id], true),
        restored: Some(restored),
        only_checks: true,
        all_or_nothing: job.graph.all_or_nothing,
        progress: Progress::merged(None, false),
        spec: &node.spec,
        ignore_unclaimed: job.options.ignore_unclaimed_state,
        declared: Vec::new(),
        dropped: Vec::new(),
        reporter: &Reporter::new(Arc::new(drop)),
        options: &job.options,
        environment: &job.environment,
        resumes_own: false,
        tables: Vec::new(),
        snapshot_interval: None,
        spare_time: Default::default(),
    };
    blame::on(&node.spec.name, || (node.factory)(&mut context, Outputs { main, sides })).map(drop)
}

/// The nearest stateful operators upstream.
fn stateful_inputs(job: &PreparedJob, id: NodeId) -> BTreeSet<NodeId> {
    let (mut pending, mut seen) = (vec![id], BTreeSet::new());
    while let Some(next) = pending.pop() {
        let new =
            job.graph.node(next).inputs.iter().map(|edge| edge.from).filter(|input| seen.insert(*input));
        pending.extend(new.filter(|input| !job.identities.contains_key(input)));
    }
    seen.into_iter().filter(|input| job.identities.contains_key(input)).collect()
}
