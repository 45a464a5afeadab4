//! What a job shows of itself.

use super::PreparedJob;
use crate::graph::Role;
use crate::status::metrics::CounterTable;
use crate::status::{JobLayout, OperatorLayout, StageLayout};

impl PreparedJob {
    pub(crate) fn layout(&self) -> JobLayout {
        let Self { graph, stages, options, .. } = self;
        let heads: Vec<_> = stages.heads().collect();
        let stage = |&head| StageLayout {
            name: graph.chain_name(stages, head),
            parallelism: stages.parallelism(head),
            inputs: (graph.node(head).inputs.iter())
                .map(|edge| {
                    let from = heads.partition_point(|other| *other < stages.head_of(edge.from));
                    (from, format!("{:?}", stages.shipping(edge, head)).to_uppercase())
                })
                .collect(),
            operators: stages.members(head).map(|node| node.0).collect(),
        };
        let operators = graph.iter().map(|(id, node)| {
            let behaviour =
                if let Role::Source(source) = &node.role { Some(source.behaviour()) } else { None };
            OperatorLayout {
                name: node.spec.name.clone(),
                detail: node.spec.detail.clone(),
                inputs: node.inputs.iter().map(|edge| edge.from.0).collect(),
                is_sink: stages.readers(id).is_empty(),
                makes_watermarks: node.spec.assigns_watermarks
                    || behaviour.as_ref().is_some_and(|behaviour| behaviour.watermarks),
                idle_timeout: behaviour.and_then(|behaviour| behaviour.idle_timeout),
            }
        });
        JobLayout {
            id: options.id.clone().unwrap_or_else(|| crate::ids::random_id() + &crate::ids::random_id()),
            name: options.name.clone(),
            part: options.part.clone(),
            bounded: graph.is_bounded(),
            batch: graph.all_or_nothing,
            parallelism: options.parallelism,
            workers: self.placement.workers(),
            hosts: options.hosts(),
            process: options.process(),
            checkpoint_interval: self.checkpoint_interval(),
            checkpoints_retained: options.checkpoints.retained,
            savepoint_folder: options.checkpoints.savepoint_folder(),
            stages: heads.iter().map(stage).collect(),
            operators: operators.collect(),
            settings: options.shown.clone(),
            notes: graph.notes.clone(),
        }
    }

    /// New counters for this process's instances.
    pub(crate) fn counters(&self) -> CounterTable {
        let subtasks =
            |node| (self.options.process()..self.stages.parallelism(node)).step_by(self.placement.processes);
        CounterTable::new(self.graph.iter().map(|(id, node)| (node.spec.name.clone(), subtasks(id))))
    }
}
