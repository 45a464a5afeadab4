//! Joins, lowered to DataFusion's.
//!
//! The condition is split into equalities, whose sides are computed as columns and become the join's keys, and a filter
//! for the rest. Estimates or a hint choose the input to build a table of, and how the rows meet. A [`JoinExec`] then runs
//! DataFusion's operator, in parts if that input is too large. A `NOT IN` that the optimiser has left is an anti join whose
//! comparison goes into the filter, as `IS NOT FALSE`.

mod exec;
mod key_filter;
mod offer;
mod spec;
mod spill;

use std::sync::Arc;

use datafusion::common::{JoinConstraint, JoinType, NullEquality};
use datafusion::logical_expr::{self as logical, LogicalPlan};
use flott_plan::Result;
use flott_plan::context::QueryContext;
use flott_plan::expr::Expr;
use flott_plan::function::{self, Context};
use flott_plan::optimize::{Estimate, JoinKeys};
use flott_plan::plan::{Join, JoinKind, JoinMethod};

pub(super) use self::exec::JoinExec;
pub(super) use self::key_filter::{KeyFilter, KeySummary};
pub(super) use self::offer::Offer;
use super::cluster::Topology;
use super::error::refused;
use super::extension::{Extension, Work};
use super::relation::Relation;
use super::scalar;

/// No larger input is sent to every process, unless a hint asks for that.
const MAX_BROADCAST_BYTES: f64 = (256 << 20) as f64;
/// One thread builds a table of so many rows in no time.
const FEW_ROWS: f64 = 100_000.0;
/// Without keys, the side whose rows are kept is held only if it is so many times smaller, since one worker then does all.
const WORTH_ONE_WORKER: f64 = 8.0;

/// How the rows of a join's inputs meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Meeting {
    /// Each process has all of the build side, and the probe side stays where it is.
    Broadcast,
    /// Both are spread by their keys. Without keys, they go to one worker.
    Shuffle,
    /// They are also sorted.
    Merge,
}

pub(super) struct PlannedJoin<'a> {
    join: &'a Join,
    keys: JoinKeys,
    /// The input that is held: 0 for the left, and 1 for the right.
    pub build: usize,
    /// How many rows that is thought to have.
    pub build_rows: f64,
    meeting: Meeting,
}

impl<'a> PlannedJoin<'a> {
    pub(super) fn of(join: &'a Join, context: &QueryContext) -> Result<Self> {
        let mut keys = JoinKeys::split(join.condition.clone(), join.left.width());
        let hint = join.hint.filter(|hint| match hint.method {
            JoinMethod::NestedLoop | JoinMethod::Broadcast => true,
            JoinMethod::ShuffleHash => !keys.left.is_empty(),
            JoinMethod::ShuffleMerge => {
                !keys.left.is_empty() && keys.left.iter().all(|key| !key.kind().is_nested())
            }
        });
        if hint.is_some_and(|hint| hint.method == JoinMethod::NestedLoop) {
            keys = JoinKeys { rest: vec![join.condition.clone()], ..JoinKeys::split(Expr::boolean(true), 0) };
        }
        keys.rest.extend(join.null_aware.clone().map(|compared| test("IS NOT FALSE", compared)).transpose()?);
        let [rows, bytes]: [[f64; 2]; 2] = {
            let [left, right] = [&join.left, &join.right].map(|input| Estimate::of(input, context));
            [[left.rows, right.rows], [left.bytes(&join.left), right.bytes(&join.right)]]
        };
        let cost = |side| {
            bytes[side]
                * if keys.left.is_empty() && awaits_all(join.kind, side) { WORTH_ONE_WORKER } else { 1.0 }
        };
        let build = hint.map_or(usize::from(cost(1) <= cost(0)), |hint| hint.build);
        let Topology { processes, workers } = Topology::of(context);
        // A shared table spares the other side an exchange, but each process builds it on one thread.
        let is_worth_sending = bytes[build] * (processes - 1) as f64
            <= bytes[1 - build].min(MAX_BROADCAST_BYTES * (processes - 1) as f64);
        let is_quick = rows[build] <= FEW_ROWS.max(rows[1 - build] / workers as f64)
            && bytes[build] <= MAX_BROADCAST_BYTES;
        let meeting = match hint.map(|hint| hint.method) {
            Some(JoinMethod::ShuffleMerge) => Meeting::Merge,
            _ if awaits_all(join.kind, build) => Meeting::Shuffle,
            Some(JoinMethod::ShuffleHash) => Meeting::Shuffle,
            None if !(keys.left.is_empty() || is_worth_sending && is_quick) => Meeting::Shuffle,
            _ => Meeting::Broadcast,
        };
        Ok(Self { join, keys, build, build_rows: rows[build], meeting })
    }

    pub(super) fn describe(&self) -> String {
        let side = ["left", "right"][self.build];
        match self.meeting {
            _ if self.keys.left.is_empty() => format!("nested loop over the {side}"),
            Meeting::Broadcast => format!("broadcast hash of the {side}"),
            Meeting::Shuffle => format!("shuffle hash of the {side}"),
            Meeting::Merge => "shuffle merge".to_owned(),
        }
    }

    /// The keys of the probe side, by their positions, if a row there is of no use without a partner.
    pub(super) fn filtering_keys(&self) -> impl Iterator<Item = (usize, &Expr)> {
        let keeps_unmatched = self.join.kind.keeps_unmatched(1 - self.build);
        let keys = [&self.keys.right, &self.keys.left][self.build].iter().enumerate();
        keys.filter(move |&(position, key)| {
            !keeps_unmatched
                && self.meeting != Meeting::Merge
                && !self.keys.null_safe[position]
                && KeyFilter::takes(key.kind())
        })
    }

    /// `filters` are pairs of a key's position and that of the filter which is made of it.
    pub(super) fn lower(
        self,
        left: Relation,
        right: Relation,
        filters: Vec<(usize, usize)>,
    ) -> Result<Relation> {
        let Self { join, mut keys, build, meeting, .. } = self;
        // All keys treat `NULL` alike. If some let it match, the condition takes that back for the others.
        let nulls_match = keys.null_safe.contains(&true);
        for (key, _) in keys.left.iter().zip(&keys.null_safe).filter(|(_, safe)| nulls_match && !**safe) {
            keys.rest.insert(0, test("IS NOT NULL", key.clone())?);
        }
        let mut columns = [left.columns(), right.columns()].concat();
        let filter =
            (!keys.rest.is_empty()).then(|| scalar::lower(&Expr::and(keys.rest), &columns)).transpose()?;
        if matches!(join.kind, JoinKind::Semi | JoinKind::Anti) {
            columns.truncate(left.width());
        }
        let mut kind = match join.kind {
            JoinKind::Inner => JoinType::Inner,
            JoinKind::Left => JoinType::Left,
            JoinKind::Right => JoinType::Right,
            JoinKind::Full => JoinType::Full,
            JoinKind::Semi => JoinType::LeftSemi,
            JoinKind::Anti => JoinType::LeftAnti,
        };
        // DataFusion builds on its left.
        let mut sides = [left.compute(&keys.left)?, right.compute(&keys.right)?];
        if build == 1 && meeting != Meeting::Merge {
            sides.reverse();
            kind = kind.swap();
        }
        let [(built, built_keys), (probed, probed_keys)] = sides.map(|(side, keys)| {
            let columns = side.columns();
            (Arc::new(side.plan), keys.into_iter().map(move |key| columns[key].clone()))
        });
        let nulls = if nulls_match { NullEquality::NullEqualsNull } else { NullEquality::NullEqualsNothing };
        let on = built_keys.zip(probed_keys).collect();
        let joined =
            logical::Join::try_new(built, probed, on, filter, kind, JoinConstraint::On, nulls, false);
        Extension::over(
            Relation::new(LogicalPlan::Join(joined.map_err(refused)?)),
            Work::Join(meeting, filters),
        )
        .select(columns)
    }
}

fn test(name: &str, value: Expr) -> Result<Expr> {
    function::call(name, vec![value], &Context::default())
}

/// Whether what becomes of a row of this side depends on all rows of the other.
fn awaits_all(kind: JoinKind, side: usize) -> bool {
    kind.keeps_unmatched(side) || (kind, side) == (JoinKind::Semi, 0)
}
