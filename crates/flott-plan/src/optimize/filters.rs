//! Moves conditions towards the scans and into joins.

use std::ops::Range;

use recursive::recursive;

use super::implied::{self, rejects_nulls};
use super::projections::stays_small;
use crate::Result;
use crate::expr::{self, Expr};
use crate::plan::{Join, JoinKind, Node, Plan, Values, WindowKind};

/// Applies `conditions` to the plan's rows, in their order, as early as each may be.
#[recursive]
pub(super) fn push(plan: Plan, conditions: Vec<Expr>, batch: bool) -> Result<Plan> {
    if batch && conditions.contains(&Expr::boolean(false)) {
        return Ok(
            Plan::new(Node::Values(Values { fields: plan.schema.to_vec(), rows: Vec::new() })).at(plan.place)
        );
    }
    let Plan { mut node, place, .. } = plan;
    let (mut movable, mut above): (Vec<_>, Vec<_>) = conditions.into_iter().partition(Expr::is_deterministic);
    // The conditions for each input.
    let below = match &mut node {
        Node::Filter(filter) => {
            let own = conjuncts(std::mem::replace(&mut filter.predicate, Expr::boolean(true)));
            let input = std::mem::replace(&mut *filter.input, Plan::unit());
            return Ok(push(input, [own, movable, above].concat(), batch)?.at(place));
        }
        Node::Scan(scan) => {
            // A row that the source skips would not advance its watermark.
            if batch || scan.table.watermark.is_none() {
                let over_table = |condition: &Expr| condition.clone().remap(|column| scan.projection[column]);
                scan.filters = movable.iter().map(over_table).collect();
            }
            Vec::new()
        }
        Node::Project(project) => vec![take_inlined(&mut movable, &project.exprs)],
        // A window aggregation is recognised by the window columns that come to it unfiltered.
        Node::Aggregate(aggregate)
            if !aggregate.keys.is_empty() && (batch || !has_window(&aggregate.input)) =>
        {
            vec![take_inlined(&mut movable, &aggregate.keys)]
        }
        Node::Window(window) if !matches!(window.kind, WindowKind::Session { .. }) => {
            vec![take_within(&mut movable, 0..window.input.width())]
        }
        Node::Lateral(lateral) => vec![take_within(&mut movable, 0..lateral.input.width())],
        Node::TemporalJoin(join) => vec![take_within(&mut movable, 0..join.left.width())],
        Node::Sort(sort) if sort.limit.is_none() && sort.offset == 0 => vec![std::mem::take(&mut movable)],
        Node::SetOperation(union) => vec![std::mem::take(&mut movable); union.inputs.len()],
        Node::Join(join) => {
            let mut below = take_for_join(join, &mut movable);
            // A stream's state belongs to the plan that made it.
            if batch {
                implied::add(join, &mut below)?;
            }
            below.into()
        }
        _ => Vec::new(),
    };
    let mut below = below.into_iter();
    for input in node.inputs_mut() {
        *input = push(std::mem::replace(input, Plan::unit()), below.next().unwrap_or_default(), batch)?;
    }
    movable.append(&mut above);
    Ok(Plan::new(node).at(place).filter(Expr::and(movable)))
}

fn has_window(plan: &Plan) -> bool {
    plan.walk().any(|step| matches!(step.node, Node::Window(_)))
}

/// The conjuncts of a condition, with those that all branches of an `OR` share taken out of it.
fn conjuncts(condition: Expr) -> Vec<Expr> {
    let factor = |conjunct: Expr| {
        let expr::Node::Or(branches) = &conjunct.node else { return vec![conjunct] };
        let mut branches: Vec<_> = branches.iter().cloned().map(Expr::into_conjuncts).collect();
        let is_shared =
            |term: &&Expr| term.is_deterministic() && branches.iter().all(|branch| branch.contains(term));
        // Only leading terms, so that one that may fail stays behind its guard.
        let shared: Vec<_> = branches[0].iter().take_while(is_shared).cloned().collect();
        if shared.is_empty() {
            return vec![conjunct];
        }
        branches.iter_mut().for_each(|branch| branch.retain(|term| !shared.contains(term)));
        [shared, Expr::or(branches.into_iter().map(Expr::and)).fold().into_conjuncts()].concat()
    };
    condition.into_conjuncts().into_iter().flat_map(factor).collect()
}

/// Takes the conditions that read only columns of `range`, and counts those from zero.
fn take_within(conditions: &mut Vec<Expr>, range: Range<usize>) -> Vec<Expr> {
    let fits = |condition: &mut Expr| {
        condition.is_deterministic() && condition.columns().iter().all(|column| range.contains(column))
    };
    conditions.extract_if(.., fits).map(|condition| condition.remap(|column| column - range.start)).collect()
}

/// Takes the conditions that can be computed from `exprs`, in terms of the input of those.
fn take_inlined(conditions: &mut Vec<Expr>, exprs: &[Expr]) -> Vec<Expr> {
    let is_repeatable = |&column: &usize| exprs.get(column).is_some_and(Expr::is_deterministic);
    let fits =
        |condition: &mut Expr| condition.columns().iter().all(is_repeatable) && stays_small(condition, exprs);
    conditions
        .extract_if(.., fits)
        .flat_map(|condition| conjuncts(condition.substitute(exprs).fold()))
        .collect()
}

/// Sorts the conditions from above and the join's own into those for its left and right inputs.
fn take_for_join(join: &mut Join, above: &mut Vec<Expr>) -> [Vec<Expr>; 2] {
    let (left, right) = (0..join.left.width(), join.left.width()..join.left.width() + join.right.width());
    let needs = |side: &Range<usize>| above.iter().any(|condition| rejects_nulls(condition, side));
    join.kind = match (join.kind, needs(&left), needs(&right)) {
        (JoinKind::Left, _, true) | (JoinKind::Right, true, _) | (JoinKind::Full, true, true) => {
            JoinKind::Inner
        }
        (JoinKind::Full, true, false) => JoinKind::Left,
        (JoinKind::Full, false, true) => JoinKind::Right,
        (kind, ..) => kind,
    };
    let mut own = conjuncts(std::mem::replace(&mut join.condition, Expr::boolean(true)));
    let below = match join.kind {
        JoinKind::Inner | JoinKind::Semi => {
            own.append(above);
            [take_within(&mut own, left), take_within(&mut own, right)]
        }
        JoinKind::Left | JoinKind::Anti => [take_within(above, left), take_within(&mut own, right)],
        JoinKind::Right => [take_within(&mut own, left), take_within(above, right)],
        JoinKind::Full => Default::default(),
    };
    join.condition = Expr::and(own);
    below
}
