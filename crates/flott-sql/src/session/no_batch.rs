//! Stands for batch mode's engine in a build without it.

use std::sync::Arc;

use flott_plan::context::QueryContext;
use flott_plan::plan::Sink;
use flott_runtime::{JobGraph, Stream};
use flott_table::ChangeBatch;

use super::job::Rebinding;
use crate::{Error, Result};

pub(super) type Explanation = std::convert::Infallible;

pub(super) fn add_queries(
    _: &[Sink],
    _: &QueryContext,
    _: Rebinding,
    _: &mut JobGraph,
) -> Result<(Vec<Stream<ChangeBatch>>, Arc<Explanation>)> {
    Err(Error::unsupported("in a build without the Cargo feature `batch`, batch mode"))
}
