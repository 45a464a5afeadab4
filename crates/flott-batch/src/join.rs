//! Joins, lowered to DataFusion's.
//!
//! The condition is split into equalities, whose sides are computed as columns and become the join's keys, and a filter
//! for the rest. DataFusion picks the algorithm. A hash join holds one side in memory and cannot spill, so the session
//! asks for a sort-merge join where the tables may be too large. A join without an equality tests every pair of rows.
//! `NOT IN` is a null-aware anti join if it compares one key and has no other condition; otherwise its comparison goes
//! into the filter, as `IS NOT FALSE`.

use datafusion::common::{JoinConstraint, JoinType, NullEquality};
use datafusion::logical_expr::{self as logical, LogicalPlan};
use flott_plan::Result;
use flott_plan::expr::Expr;
use flott_plan::function::{self, Context};
use flott_plan::optimize::JoinKeys;
use flott_plan::plan::{Join, JoinKind};

use super::error::refused;
use super::estimated::Size;
use super::extension::Extension;
use super::relation::Relation;
use super::scalar;

pub(super) fn lower(left: Relation, right: Relation, sizes: [Size; 2], join: &Join) -> Result<Relation> {
    let call = |name, arg| function::call(name, vec![arg], &Context::default());
    let mut keys = JoinKeys::split(join.condition.clone(), left.width());
    let mut null_aware = false;
    if let Some(compared) = &join.null_aware {
        // DataFusion has the rule of `NOT IN` for one key and no other condition.
        let alone = JoinKeys::split(compared.clone(), left.width());
        null_aware = keys.left.is_empty()
            && keys.rest.is_empty()
            && alone.null_safe == [false]
            && alone.rest.is_empty();
        if null_aware {
            keys = alone;
        } else {
            keys.rest.push(call("IS NOT FALSE", compared.clone())?);
        }
    }
    // All keys treat `NULL` alike. If some let it match, the condition takes that back for the others.
    let nulls_match = keys.null_safe.contains(&true);
    for (key, _) in keys.left.iter().zip(&keys.null_safe).filter(|(_, safe)| nulls_match && !**safe) {
        keys.rest.insert(0, call("IS NOT NULL", key.clone())?);
    }

    let mut columns = [left.columns(), right.columns()].concat();
    let filter =
        (!keys.rest.is_empty()).then(|| scalar::lower(&Expr::and(keys.rest), &columns)).transpose()?;
    if matches!(join.kind, JoinKind::Semi | JoinKind::Anti) {
        columns.truncate(left.width());
    }
    let ((left, left_keys), (right, right_keys)) = (left.compute(&keys.left)?, right.compute(&keys.right)?);
    let (left_columns, right_columns) = (left.columns(), right.columns());
    let on = left_keys
        .into_iter()
        .zip(right_keys)
        .map(|(l, r)| (left_columns[l].clone(), right_columns[r].clone()));
    let kind = match join.kind {
        JoinKind::Inner => JoinType::Inner,
        JoinKind::Left => JoinType::Left,
        JoinKind::Right => JoinType::Right,
        JoinKind::Full => JoinType::Full,
        JoinKind::Semi => JoinType::LeftSemi,
        JoinKind::Anti => JoinType::LeftAnti,
    };
    let equality = if nulls_match { NullEquality::NullEqualsNull } else { NullEquality::NullEqualsNothing };
    let (left, right) = (Extension::estimated(left, sizes[0]), Extension::estimated(right, sizes[1]));
    let joined = logical::Join::try_new(
        left,
        right,
        on.collect(),
        filter,
        kind,
        JoinConstraint::On,
        equality,
        null_aware,
    );
    Relation::new(LogicalPlan::Join(joined.map_err(refused)?)).select(columns)
}
