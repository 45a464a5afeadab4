//! Orders a batch query's inner joins by their [estimates](super::estimate).
//!
//! Of all that a condition links, the two inputs whose join has the fewest rows are joined, until one is left. That takes
//! the cube of their number. Columns that are equal through others link their tables too. A condition that may fail stays
//! above all joins, so it sees no row that the written order would have kept from it.

use std::collections::BTreeMap;

use itertools::Itertools;
use recursive::recursive;

use super::build::call;
use super::cross_joins::avoid_cross_joins;
use super::estimate::Estimate;
use super::keys::Equality;
use super::selectivity::{ColumnEstimate, selectivity};
use crate::Result;
use crate::context::QueryContext;
use crate::expr::{self, Effect, Expr};
use crate::plan::{Join, JoinKind, Node, Plan};

/// More inputs keep their order.
const MAX_INPUTS: usize = 64;

/// Conditions must have been pushed down.
#[recursive]
pub(super) fn reorder(plan: Plan, context: &QueryContext) -> Result<Plan> {
    if !matches!(plan.node, Node::Join(Join { kind: JoinKind::Inner, hint: None, .. })) {
        return plan.map_inputs(|input| reorder(input, context));
    }
    let (mut graph, names, place) = (JoinGraph::default(), plan.names(), plan.place);
    let outputs = graph.add(&plan);
    if graph.inputs.len() > MAX_INPUTS || !graph.can_do_without_fallible() {
        let linked = super::filters::push(avoid_cross_joins(plan)?, Vec::new(), true)?;
        return reorder_below(linked, context);
    }
    let joined = graph.join(context)?;
    let exprs = outputs.iter().map(|&column| joined.plan.column(joined.position(column))).collect();
    Ok(joined.plan.at(place).project(exprs, names).at(place))
}

/// Leaves the joins at the top as they are.
#[recursive]
fn reorder_below(plan: Plan, context: &QueryContext) -> Result<Plan> {
    match is_joined(&plan) {
        true => plan.map_inputs(|input| reorder_below(input, context)),
        false => reorder(plan, context),
    }
}

/// Whether it is an inner join, perhaps with its columns in another order.
fn is_joined(mut plan: &Plan) -> bool {
    while let Node::Project(project) = &plan.node
        && project.exprs.iter().all(|expr| expr.as_column().is_some())
    {
        plan = &project.input;
    }
    matches!(plan.node, Node::Join(Join { kind: JoinKind::Inner, hint: None, .. }))
}

/// Inner joins, taken apart. The columns of all inputs are numbered together.
#[derive(Default)]
struct JoinGraph<'a> {
    inputs: Vec<&'a Plan>,
    /// For each column, its input.
    owners: Vec<usize>,
    conditions: Vec<Expr>,
}

/// Some of the inputs, joined.
struct JoinTree {
    plan: Plan,
    estimate: Estimate,
    /// The position in the plan of each of the graph's columns that it has.
    positions: BTreeMap<usize, usize>,
}

impl<'a> JoinGraph<'a> {
    /// Gives the number of each of the plan's columns.
    #[recursive]
    fn add(&mut self, plan: &'a Plan) -> Vec<usize> {
        match &plan.node {
            Node::Join(Join { left, right, kind: JoinKind::Inner, condition, hint: None, .. }) => {
                let columns = [self.add(left), self.add(right)].concat();
                self.conditions.extend(condition.clone().remap(|column| columns[column]).into_conjuncts());
                columns
            }
            Node::Project(project) if is_joined(plan) => {
                let columns = self.add(&project.input);
                project.exprs.iter().filter_map(Expr::as_column).map(|column| columns[column]).collect()
            }
            _ => {
                let first = self.owners.len();
                self.owners.resize(first + plan.width(), self.inputs.len());
                self.inputs.push(plan);
                (first..self.owners.len()).collect()
            }
        }
    }

    /// Whether the conditions that cannot fail link all that the others do, and none of the others is a join's key.
    fn can_do_without_fallible(&self) -> bool {
        let inputs_of = |condition: &Expr| {
            condition.columns().into_iter().map(|column| self.owners[column]).collect_vec()
        };
        let (harmless, fallible): (Vec<_>, Vec<_>) =
            self.conditions.iter().partition(|condition| is_harmless(condition));
        let equalities =
            harmless.into_iter().filter(|condition| Equality::of(condition, |_| true, |_| true).is_some());
        let groups = connected(self.inputs.len(), equalities.map(inputs_of));
        let is_key = |condition: &Expr| {
            Equality::of(condition, |_| true, |_| true).is_some_and(|Equality { first, second, .. }| {
                let (own, other) = (inputs_of(&first), inputs_of(&second));
                !own.is_empty() && !other.is_empty() && own.iter().all(|input| !other.contains(input))
            })
        };
        let is_linked =
            |condition: &Expr| inputs_of(condition).into_iter().map(|input| groups[input]).all_equal();
        fallible.into_iter().all(|condition| is_linked(condition) && !is_key(condition))
    }

    fn join(self, context: &QueryContext) -> Result<JoinTree> {
        let (conditions, fallible): (Vec<_>, Vec<_>) = self.conditions.iter().cloned().partition(is_harmless);
        let (equalities, mut conditions): (Vec<_>, Vec<_>) =
            conditions.into_iter().partition(|condition| self.equated(condition).is_some());
        let classes =
            connected(self.owners.len(), equalities.iter().filter_map(|equality| self.equated(equality)));
        let classes = (0..self.owners.len()).into_group_map_by(|&column| classes[column]).into_values();
        let classes = classes.filter(|class| class.len() > 1).sorted().collect_vec();
        let mut trees: Vec<_> = (0..self.inputs.len())
            .map(|input| self.leaf(input, &classes, &conditions, context))
            .try_collect()?;
        for class in &classes {
            let domain_of = |&column: &usize| {
                let tree = &trees[self.owners[column]];
                tree.estimate.columns[tree.position(column)].domain
            };
            let least = class.iter().map(domain_of).fold(f64::MAX, f64::min);
            for &column in class {
                let JoinTree { estimate, positions, .. } = &mut trees[self.owners[column]];
                estimate.columns[positions[&column]].domain = least;
            }
        }
        while trees.len() > 1 {
            let cost =
                |&(left, right): &(usize, usize)| trees[left].cost_with(&trees[right], &classes, &conditions);
            let pairs = (0..trees.len()).tuple_combinations().map(|pair| (cost(&pair), pair));
            let cheapest = pairs.min_by(|(a, _), (b, _)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
            let Some(((_, rows), (left, right))) = cheapest else { break };
            let (other, own) = (trees.remove(right), trees.remove(left));
            trees.insert(left, own.join(other, rows, &classes, &mut conditions)?);
        }
        let mut tree = trees.remove(0);
        let rest = Expr::and(conditions.into_iter().chain(fallible)).remap(|column| tree.position(column));
        tree.plan = tree.plan.filter(rest);
        Ok(tree)
    }

    /// The two columns that a condition equates, if they are of two inputs and equal values are the same in both.
    fn equated(&self, condition: &Expr) -> Option<Vec<usize>> {
        let ("=", [a, b]) = condition.as_call()? else { return None };
        let (own, other) = (a.as_column()?, b.as_column()?);
        // A join matches NaN with NaN, which a filter does not.
        let is_exact = !a.kind().is_nested() && !a.kind().is_floating();
        (a.kind() == b.kind() && is_exact && self.owners[own] != self.owners[other]).then(|| vec![own, other])
    }

    /// An input, less the rows that no join could keep.
    fn leaf(
        &self,
        input: usize,
        classes: &[Vec<usize>],
        conditions: &[Expr],
        context: &QueryContext,
    ) -> Result<JoinTree> {
        let plan = reorder(self.inputs[input].clone(), context)?;
        let positions: BTreeMap<_, _> =
            self.owners.iter().positions(|owner| *owner == input).zip(0..).collect();
        let is_own = |term: &Expr| term.columns().iter().all(|column| positions.contains_key(column));
        // Each branch of an OR may test this input.
        let implied = conditions.iter().filter_map(|condition| {
            let expr::Node::Or(branches) = &condition.node else { return None };
            let own =
                |branch: &Expr| Some(Expr::and(branch.clone().into_conjuncts().into_iter().filter(is_own)));
            let own = branches.iter().map(|branch| own(branch).filter(|own| *own != Expr::boolean(true)));
            Some(Expr::or(own.collect::<Option<Vec<_>>>()?).remap(|column| positions[&column]))
        });
        let mut tests = implied.collect_vec();
        for class in classes {
            let own = class
                .iter()
                .filter_map(|column| positions.get(column))
                .map(|&position| plan.column(position));
            own.tuple_windows().try_for_each(|(a, b)| call("=", [a, b]).map(|test| tests.push(test)))?;
        }
        let plan = plan.filter(Expr::and(tests));
        Ok(JoinTree { estimate: Estimate::of(&plan, context), plan, positions })
    }
}

impl JoinTree {
    fn position(&self, column: usize) -> usize {
        self.positions[&column]
    }

    fn has_all(&self, expr: &Expr) -> bool {
        expr.columns().iter().all(|column| self.positions.contains_key(column))
    }

    /// The positions here and in `other` of one column of each class that both have.
    fn class_keys(&self, other: &Self, classes: &[Vec<usize>]) -> impl Iterator<Item = [usize; 2]> {
        let first = |tree: &Self, class: &[usize]| {
            class.iter().find_map(|column| tree.positions.get(column).copied())
        };
        classes.iter().filter_map(move |class| Some([first(self, class)?, first(other, class)?]))
    }

    fn estimates_of(&self, other: &Self, [own, theirs]: [usize; 2]) -> [ColumnEstimate; 2] {
        [self.estimate.columns[own], other.estimate.columns[theirs]]
    }

    fn spans(&self, other: &Self, condition: &Expr) -> bool {
        condition
            .columns()
            .iter()
            .all(|column| self.positions.contains_key(column) || other.positions.contains_key(column))
    }

    /// Whether the join would test every pair of rows, and how many it would give.
    fn cost_with(&self, other: &Self, classes: &[Vec<usize>], conditions: &[Expr]) -> (bool, f64) {
        let of_class = |keys| self.estimates_of(other, keys);
        let (mut keys, mut share) = (self.class_keys(other, classes).map(of_class).collect_vec(), 1.0);
        let key = |tree: &Self, key: Expr| tree.estimate.column(&key.remap(|column| tree.position(column)));
        for condition in conditions.iter().filter(|condition| self.spans(other, condition)) {
            match Equality::of(condition, |side| self.has_all(side), |side| other.has_all(side)) {
                Some(Equality { first, second, .. }) => keys.push([key(self, first), key(other, second)]),
                None => share *= selectivity(condition, &mut []),
            }
        }
        let rows = Estimate::joined_rows([self.estimate.rows, other.estimate.rows], &keys);
        (keys.is_empty(), (rows * share).max(1.0))
    }

    /// Takes from `conditions` those that can be tested now.
    fn join(
        mut self,
        other: Self,
        rows: f64,
        classes: &[Vec<usize>],
        conditions: &mut Vec<Expr>,
    ) -> Result<Self> {
        let width = self.plan.width();
        let equal = |[own, theirs]: [usize; 2]| {
            call("=", [self.plan.column(own), other.plan.column(theirs).remap(|column| column + width)])
        };
        let keys: Vec<_> = self.class_keys(&other, classes).map(equal).try_collect()?;
        let estimated_keys =
            self.class_keys(&other, classes).map(|keys| self.estimates_of(&other, keys)).collect_vec();
        let due = conditions.extract_if(.., |condition| self.spans(&other, condition)).collect_vec();
        self.positions.extend(other.positions.iter().map(|(&column, position)| (column, position + width)));
        let condition = Expr::and(
            keys.into_iter().chain(due.into_iter().map(|due| due.remap(|column| self.position(column)))),
        );
        Ok(Self {
            estimate: Estimate { rows, ..self.estimate.joined(&other.estimate, &estimated_keys) },
            plan: self.plan.join(other.plan, JoinKind::Inner, condition),
            positions: self.positions,
        })
    }
}

fn is_harmless(condition: &Expr) -> bool {
    condition.effect() == Effect::Harmless
}

/// For each of `count` things, a number that it shares with all that `links` connect it to.
fn connected(count: usize, links: impl Iterator<Item = Vec<usize>>) -> Vec<usize> {
    let mut groups = (0..count).collect_vec();
    for (own, other) in links.flat_map(|link| link.into_iter().tuple_windows().collect_vec()) {
        let (kept, merged) = (groups[own], groups[other]);
        groups.iter_mut().filter(|group| **group == merged).for_each(|group| *group = kept);
    }
    groups
}
