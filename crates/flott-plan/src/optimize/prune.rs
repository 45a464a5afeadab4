//! Drops the columns that nothing reads, down to the scans.

use std::collections::BTreeSet;

use recursive::recursive;

use super::sharing::PerShared;
use crate::expr::Expr;
use crate::plan::{JoinKind, Node, Plan};

type Columns = BTreeSet<usize>;

pub(super) fn prune(plans: Vec<Plan>, batch: bool) -> Vec<Plan> {
    let mut pruner = Pruner { batch, shared: PerShared::default(), has_grown: false };
    // The copies of a shared step must stay alike, so each keeps what any reader needs.
    while plans.iter().flat_map(Plan::walk).any(|step| matches!(step.node, Node::Shared(_))) {
        let pruned = plans.iter().map(|plan| pruner.whole(plan.clone())).collect();
        if !std::mem::take(&mut pruner.has_grown) {
            return pruned;
        }
    }
    plans.into_iter().map(|plan| pruner.whole(plan)).collect()
}

struct Pruner {
    batch: bool,
    shared: PerShared<Columns>,
    /// Whether a reader needed more of a shared step than was known.
    has_grown: bool,
}

impl Pruner {
    fn whole(&mut self, plan: Plan) -> Plan {
        let all = (0..plan.width()).collect();
        self.exactly(plan, &all)
    }

    fn exactly(&mut self, plan: Plan, needed: &Columns) -> Plan {
        let (plan, kept) = self.at_least(plan, needed);
        plan.select(needed.iter().map(|&column| position(&kept, column)))
    }

    /// A plan with the needed columns and perhaps others, and the former position of each.
    #[recursive]
    fn at_least(&mut self, plan: Plan, needed: &Columns) -> (Plan, Vec<usize>) {
        let (width, Plan { mut node, place, .. }) = (plan.width(), plan);
        let input_width: usize = node.inputs().iter().map(|input| input.width()).sum();
        // The step's columns are the first `passed` of its inputs', then those that it makes.
        let (passed, made) = match &mut node {
            Node::Scan(scan) => {
                // A stream of changes is told apart by its key.
                let key = scan.table.primary_key.as_deref().filter(|_| !self.batch).unwrap_or_default();
                let keys = (0..width).filter(|&column| key.contains(&scan.projection[column]));
                let kept = keys.chain(needed.iter().copied()).collect();
                (0, retain(&mut scan.projection, 0, &kept))
            }
            Node::Values(values) => {
                values.rows.iter_mut().for_each(|row| _ = retain(row, 0, needed));
                (0, retain(&mut values.fields, 0, needed))
            }
            Node::Project(project) => {
                retain(&mut project.names, 0, needed);
                (0, retain(&mut project.exprs, 0, needed))
            }
            Node::Aggregate(aggregate) => {
                let keys = aggregate.keys.len();
                let at_least_one = Columns::from([0]);
                let needed = if keys == 0 && needed.is_empty() { &at_least_one } else { needed };
                (0, (0..keys).chain(retain(&mut aggregate.calls, keys, needed)).collect())
            }
            Node::Over(over) => {
                let calls = retain(&mut over.calls, input_width, needed);
                if calls.is_empty() {
                    return self.at_least(std::mem::replace(&mut over.input, Plan::unit()), needed);
                }
                (input_width, calls)
            }
            Node::SetOperation(union) => {
                union.inputs = union.inputs.drain(..).map(|input| self.exactly(input, needed)).collect();
                return (Plan::new(node).at(place), needed.iter().copied().collect());
            }
            Node::Shared(input) => {
                let read = self.shared.of(input);
                self.has_grown |= !needed.is_subset(read);
                read.extend(needed);
                let read = read.clone();
                **input = self.exactly(std::mem::replace(input, Plan::unit()), &read);
                return (Plan::new(node).at(place), read.into_iter().collect());
            }
            Node::MatchRecognize(_) => (0, (0..width).collect()),
            Node::Join(join) if matches!(join.kind, JoinKind::Semi | JoinKind::Anti) => (width, Vec::new()),
            _ => (input_width, (input_width..width).collect()),
        };
        let mut read: Columns = node.exprs().into_iter().flat_map(Expr::columns).collect();
        // Which changes there are depends on every column.
        read.extend((0..input_width).filter(|_| matches!(node, Node::Changelog(_))));
        read.extend(needed.range(..passed));
        read.extend(bare_positions(&mut node).into_iter().map(|column| *column));
        if let Node::TemporalJoin(join) = &node {
            let versions = (0..join.right.width()).filter(|&column| join.right.times[column].is_some());
            read.extend(versions.map(|column| column + join.left.width()));
        }
        let inputs = self.prune_inputs(&mut node, &read);
        if let Node::Lateral(lateral) = &mut node {
            lateral.unread = (0..inputs.len()).filter(|&column| !needed.contains(&inputs[column])).collect();
        }
        let kept = inputs.into_iter().filter(|&column| column < passed).chain(made).collect();
        (Plan::new(node).at(place), kept)
    }

    /// Prunes a step's inputs to the columns that it reads, and returns the former positions of those left.
    fn prune_inputs(&mut self, node: &mut Node, read: &Columns) -> Vec<usize> {
        // The other steps store or copy their input's rows.
        let tolerates_extras = matches!(node, Node::Project(_) | Node::Filter(_) | Node::Aggregate(_));
        let (mut kept, mut start) = (Vec::new(), 0);
        for input in node.inputs_mut() {
            let (width, plan) = (input.width(), std::mem::replace(input, Plan::unit()));
            let needed: Columns = read.range(start..start + width).map(|column| column - start).collect();
            let columns;
            (*input, columns) = match tolerates_extras {
                true => self.at_least(plan, &needed),
                false => (self.exactly(plan, &needed), needed.into_iter().collect()),
            };
            kept.extend(columns.into_iter().map(|column| column + start));
            start += width;
        }
        for expr in node.exprs_mut() {
            *expr = std::mem::replace(expr, Expr::boolean(true)).remap(|column| position(&kept, column));
        }
        bare_positions(node).into_iter().for_each(|column| *column = position(&kept, *column));
        kept
    }
}

/// The columns of its input that a step names outside its expressions.
fn bare_positions(node: &mut Node) -> Vec<&mut usize> {
    match node {
        Node::Window(window) => vec![&mut window.time],
        Node::TemporalJoin(join) => vec![&mut join.time],
        Node::MatchRecognize(clause) => clause.partition_by.iter_mut().collect(),
        _ => Vec::new(),
    }
}

/// Keeps the needed ones of the items for the columns from `first` on, and returns their columns.
fn retain<T>(items: &mut Vec<T>, first: usize, needed: &Columns) -> Vec<usize> {
    let kept = needed.range(first..first + items.len()).copied().collect();
    let mut columns = first..;
    items.retain(|_| columns.next().is_some_and(|column| needed.contains(&column)));
    kept
}

fn position(kept: &[usize], column: usize) -> usize {
    kept.partition_point(|&other| other < column)
}
