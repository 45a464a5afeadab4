//! Batch queries that the first release ran on the streaming operators: on a cluster, in a program, or with a pattern.
//!
//! Today's job has none of those operators. It needs none if the checkpoint was taken at the end of the input, since
//! all that can be left is the sinks' commit. Whether the query and its input are still the same cannot be told.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::checkpoint::Checkpoint;
use crate::checkpoint::listing::CheckpointListing;
use crate::graph::Role;
use crate::ports::sinks;
use crate::prepared::PreparedJob;
use crate::prepared::fit::Resumed;
use crate::{NodeId, Result};

/// The job's newest checkpoint, with only its sinks' state, if it is the last of such a query.
pub(super) fn last_checkpoint(job: &PreparedJob) -> Result<Option<Resumed>> {
    if !job.graph.all_or_nothing {
        return Ok(None);
    }
    let Some(listing) = CheckpointListing::of(&job.options)? else { return Ok(None) };
    // What is wrong with a checkpoint is left for the start to say.
    let (Some(location), Ok(Some(manifest))) = (listing.newest(), listing.newest_manifest()) else {
        return Ok(None);
    };
    let is_new_source = |(id, lineage): (&NodeId, &String)| {
        matches!(job.graph.node(*id).role, Role::Source(_))
            && manifest.operators.iter().all(|entry| entry.identity.lineage != *lineage)
    };
    let mut lineages = job.identities.iter().map(|(id, identity)| (id, &identity.lineage));
    if manifest.format > 1 || !manifest.end_of_input || !lineages.any(is_new_source) {
        return Ok(None);
    }
    let mut stored =
        Checkpoint::read_coordinated(&location, job.options.remote_storage.as_deref())?.operators;
    let (mut operators, mut entries) = (job.nothing_restored(), BTreeMap::new());
    for (id, node) in job.graph.iter().filter(|(_, node)| matches!(node.role, Role::Sink(_))) {
        let name = node.spec.resume.earlier_name.as_ref().unwrap_or(&node.spec.name);
        let mut alike = manifest.operators.iter().filter(|entry| entry.name == *name);
        let Some((entry, state)) = alike.find_map(|entry| Some((entry, stored.remove(&entry.node)?))) else {
            return Ok(None);
        };
        operators[id.0] = Some(Arc::new(state));
        entries.insert(id, entry.clone());
    }
    let loses_output = stored.values().any(sinks::has_pending);
    Ok((!loses_output).then(|| Resumed { location, manifest, operators, entries, dropped: Vec::new() }))
}
