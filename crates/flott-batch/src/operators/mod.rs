//! The runtime's operators through which a statement gives its results, reads a program's streams and reaches its peers.

mod link;
mod query;
mod stream;

use std::collections::BTreeMap;
use std::sync::Arc;

use flott_runtime::{Input, JobGraph, NodeSpec, Route, Stream};
use flott_table::{ChangeBatch, Row};

use self::link::{FrameReceiver, FrameSender};
use self::query::QuerySource;
use self::stream::StreamKeeper;
use super::cluster::{Frame, Topology};
use super::run::Statement;

/// The graph is the same whatever the plan, so that processes can meet before they agree on that.
pub(super) fn add(
    statement: Arc<Statement>,
    graph: &mut JobGraph,
    streams: &BTreeMap<String, Input<Row>>,
) -> Vec<Stream<ChangeBatch>> {
    let Topology { processes, workers } = statement.topology();
    for (name, rows) in streams {
        let Some(position) = statement.plan.lowered.streams.iter().position(|(read, _)| read == name) else {
            continue;
        };
        let (spec, statement) =
            (NodeSpec::new(format!("table {name}")).with_parallelism(workers), Arc::clone(&statement));
        graph.add_operator(spec, rows.clone(), move |context| {
            StreamKeeper::new(&statement, position, context.task())
        });
    }
    if processes > 1 {
        let spec = |name| NodeSpec::new(name).with_parallelism(processes);
        let (sending, receiving) = (Arc::clone(&statement), Arc::clone(&statement));
        let frames = graph.add_producer(spec("Send to other processes"), true, move |context| {
            FrameSender::new(&sending, context.task())
        });
        let frames =
            frames.routed(Route::Split(Arc::new(|frame: &Frame, _| Ok(vec![(frame.to, frame.clone())]))));
        graph.add_operator(spec("Receive from other processes"), frames, move |context| {
            FrameReceiver::new(&receiving, context.task())
        });
    }
    let source = |(position, query): (usize, &super::Query)| {
        graph.add_source(
            NodeSpec::new(&query.name).with_parallelism(workers),
            QuerySource { statement: Arc::clone(&statement), position },
        )
    };
    statement.plan.queries.iter().enumerate().map(source).collect()
}
