//! A join without its inputs, from which DataFusion's operator can be made for any.

use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use arrow::compute::SortOptions;
use arrow::datatypes::SchemaRef;
use datafusion::common::{JoinType, NullEquality, internal_datafusion_err};
use datafusion::error::Result;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::expressions::{BinaryExpr, IsNullExpr, lit};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::utils::JoinFilter;
use datafusion::physical_plan::joins::{
    HashJoinExec, JoinOn, NestedLoopJoinExec, PartitionMode, SortMergeJoinExec,
};
use flott_runtime::lock;

use crate::steps::LeafExec;

/// As in DataFusion, the left is the build side.
#[derive(Clone)]
pub(super) struct JoinSpec {
    pub kind: JoinType,
    pub on: JoinOn,
    filter: Option<JoinFilter>,
    nulls: NullEquality,
    pub projection: Option<Vec<usize>>,
    /// Those of the two inputs.
    pub schemas: [SchemaRef; 2],
}

impl JoinSpec {
    /// Of the hash, nested-loop or cross join that DataFusion has planned.
    pub(super) fn of(planned: &Arc<dyn ExecutionPlan>) -> Self {
        let (schemas, nulls) =
            ([0, 1].map(|side| planned.children()[side].schema()), NullEquality::NullEqualsNothing);
        let cross =
            Self { kind: JoinType::Inner, on: Vec::new(), filter: None, nulls, projection: None, schemas };
        if let Some(join) = planned.downcast_ref::<HashJoinExec>() {
            let (on, filter) = (join.on().to_vec(), join.filter().cloned());
            return Self { kind: *join.join_type(), on, filter, nulls: join.null_equality(), ..cross };
        }
        match planned.downcast_ref::<NestedLoopJoinExec>() {
            Some(join) => Self { kind: *join.join_type(), filter: join.filter().cloned(), ..cross },
            None => cross,
        }
    }

    pub(super) fn operator(
        &self,
        [build, probe]: [Arc<dyn ExecutionPlan>; 2],
        mode: PartitionMode,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let Self { kind, on, filter, nulls, projection, .. } = self.clone();
        Ok(match on.is_empty() {
            true => Arc::new(NestedLoopJoinExec::try_new(build, probe, filter, &kind, projection)?),
            false => Arc::new(HashJoinExec::try_new(
                build, probe, on, filter, &kind, projection, mode, nulls, false,
            )?),
        })
    }

    pub(super) fn merging(
        self,
        [left, right]: [Arc<dyn ExecutionPlan>; 2],
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let order = vec![SortOptions::default(); self.on.len()];
        Ok(Arc::new(SortMergeJoinExec::try_new(
            left,
            right,
            self.on,
            self.filter,
            self.kind,
            order,
            self.nulls,
        )?))
    }

    /// How many rows of a batch of the build side have a key that equals nothing, at most.
    pub(super) fn null_keys(&self, batch: &RecordBatch) -> Result<usize> {
        let count = |key: &PhysicalExprRef| {
            Ok(key.evaluate(batch)?.into_array(batch.num_rows())?.logical_null_count())
        };
        self.on.iter().map(|(key, _)| count(key)).sum()
    }

    /// The same result, by one more key. Without it, `NULL` keys have one hash, and each is compared with every other.
    pub(super) fn with_nulls_apart(mut self) -> Self {
        let tests =
            self.on.iter().map(|(key, _)| Arc::new(IsNullExpr::new(Arc::clone(key))) as PhysicalExprRef);
        let any = tests.reduce(|a, b| Arc::new(BinaryExpr::new(a, Operator::Or, b)));
        self.on.extend(
            any.filter(|_| self.nulls == NullEquality::NullEqualsNothing).map(|any| (any, lit(false))),
        );
        self
    }

    /// The same result, with the other side built.
    pub(super) fn swapped(&self) -> Self {
        let [left, right] = self.schemas.each_ref().map(|schema| schema.fields().len());
        let moved = |column: usize| if column < left { column + right } else { column - left };
        let projection = match self.kind {
            JoinType::Inner | JoinType::Left | JoinType::Right | JoinType::Full => {
                Some(self.columns().into_iter().map(moved).collect())
            }
            _ => self.projection.clone(),
        };
        Self {
            kind: self.kind.swap(),
            on: self.on.iter().cloned().map(|(own, other)| (other, own)).collect(),
            filter: self.filter.as_ref().map(JoinFilter::swap),
            nulls: self.nulls,
            projection,
            schemas: [1, 0].map(|side| Arc::clone(&self.schemas[side])),
        }
    }

    /// The positions of its columns among those of both inputs, if it gives pairs.
    pub(super) fn columns(&self) -> Vec<usize> {
        let width = self.schemas.iter().map(|schema| schema.fields().len()).sum();
        self.projection.clone().unwrap_or_else(|| (0..width).collect())
    }

    /// Another kind of join on the same condition, with all of its columns.
    pub(super) fn as_kind(&self, kind: JoinType) -> Self {
        Self { kind, projection: None, ..self.clone() }
    }
}

/// One partition that can be read once.
pub(super) fn leaf_of(rows: SendableRecordBatchStream) -> Arc<dyn ExecutionPlan> {
    let (schema, rows) = (rows.schema(), Mutex::new(Some(rows)));
    LeafExec::of(schema, vec![0], move |_, _| {
        lock(&rows).take().ok_or_else(|| internal_datafusion_err!("a join read its input twice"))
    })
}
