//! Runs a filter and a projection over a batch.

use std::borrow::Cow;
use std::slice;

use flott_plan::Result;
use flott_plan::expr::{Evaluator, Expr, Node};
use flott_runtime::Result as RunResult;
use flott_table::ChangeBatch;
use indexmap::IndexSet;
use itertools::Itertools;

/// Each search goes through all outputs.
const MAX_SEARCHED_OPERANDS: usize = 8;

pub(super) struct Program {
    filters: Vec<ProgramFilter>,
    common: CommonParts,
    outputs: Vec<Evaluator>,
}

struct ProgramFilter {
    /// What the predicate computes and later steps need too.
    common: CommonParts,
    predicate: Evaluator,
    /// The columns and fields that are copied for the rows that pass.
    paths: Vec<Evaluator>,
}

/// What several expressions have in common. It is computed once, into columns after those that they read.
struct CommonParts {
    first: usize,
    parts: Vec<Evaluator>,
}

impl CommonParts {
    /// Takes out of `exprs` what the first `needing` of them always compute.
    fn take_from(exprs: &mut [Expr], needing: usize) -> Result<Self> {
        let mut parts = Expr::common_parts(&exprs[..needing], &*exprs);
        parts.retain(|part| !is_path(part));
        let first = exprs.iter().flat_map(Expr::columns).max().map_or(0, |last| last + 1);
        for expr in exprs.iter_mut().filter(|_| !parts.is_empty()) {
            // Hashing each part of a deep expression would take quadratic time.
            let position = |part: &Expr| parts.iter().position(|common| common == part);
            *expr = expr.clone().rewrite(|part| Some(Expr::column(first + position(part)?, part.ty.clone())));
        }
        Ok(Self { first, parts: compile_all(&parts)? })
    }

    fn add_to<'a>(&self, batch: &'a ChangeBatch) -> RunResult<Cow<'a, ChangeBatch>> {
        if self.parts.is_empty() {
            return Ok(Cow::Borrowed(batch));
        }
        let read = batch.columns()[..self.first].iter().cloned().map(Ok);
        let columns = read.chain(self.parts.iter().map(|part| part.evaluate(batch))).try_collect()?;
        Ok(Cow::Owned(batch.with_columns(columns)))
    }
}

impl Program {
    pub(super) fn new(predicate: Option<&Expr>, exprs: &[Expr]) -> Result<Self> {
        let mut steps = predicate.map_or_else(Vec::new, |predicate| in_steps(predicate, exprs));
        steps.extend_from_slice(exprs);
        let mut filters = Vec::new();
        while steps.len() > exprs.len() {
            let common = CommonParts::take_from(&mut steps, 1)?;
            let (predicate, mut paths) = (steps.remove(0).compile()?, IndexSet::new());
            let mut narrow = |part: &Expr| {
                is_path(part).then(|| Expr::column(paths.insert_full(part.clone()).0, part.ty.clone()))
            };
            steps = steps.into_iter().map(|expr| expr.rewrite(&mut narrow)).collect();
            filters.push(ProgramFilter { common, predicate, paths: compile_all(&paths)? });
        }
        let common = CommonParts::take_from(&mut steps, exprs.len())?;
        Ok(Self { filters, common, outputs: compile_all(&steps)? })
    }

    pub(super) fn run(&self, batch: &ChangeBatch) -> RunResult<ChangeBatch> {
        let mut batch = Cow::Borrowed(batch);
        for ProgramFilter { common, predicate, paths } in &self.filters {
            let input = common.add_to(&batch)?;
            let passed = evaluate_all(paths, &input)?.filter(&predicate.test(&input)?)?;
            if passed.is_empty() {
                return Ok(passed);
            }
            batch = Cow::Owned(passed);
        }
        evaluate_all(&self.outputs, &*self.common.add_to(&batch)?)
    }
}

/// Cuts an `AND` before the first operand that has a part in common with the outputs. Only what comes first in a filter is
/// computed for every row, and so can be kept for them.
fn in_steps(predicate: &Expr, outputs: &[Expr]) -> Vec<Expr> {
    match (&predicate.node, first_common_operand(predicate, outputs)) {
        (Node::And(operands), Some(cut @ 1..)) => {
            vec![Expr::and(operands[..cut].to_vec()), Expr::and(operands[cut..].to_vec())]
        }
        _ => vec![predicate.clone()],
    }
}

pub(super) fn first_common_operand(predicate: &Expr, outputs: &[Expr]) -> Option<usize> {
    let operands =
        if let Node::And(operands) = &predicate.node { operands } else { slice::from_ref(predicate) };
    operands.iter().take(MAX_SEARCHED_OPERANDS).position(|operand| {
        let common = Expr::common_parts(slice::from_ref(operand), outputs.iter().chain([operand]));
        common.iter().any(|part| !is_path(part))
    })
}

/// Whether it is a column, or a field of one.
pub(super) fn is_path(expr: &Expr) -> bool {
    match &expr.node {
        Node::Field(row, _) => is_path(row),
        node => matches!(node, Node::Column(_)),
    }
}

pub(crate) fn compile_all<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Result<Vec<Evaluator>> {
    exprs.into_iter().map(|expr| Ok(expr.compile()?)).collect()
}

/// The same changes, with a column for each evaluator.
pub(crate) fn evaluate_all(evaluators: &[Evaluator], batch: &ChangeBatch) -> RunResult<ChangeBatch> {
    Ok(batch.with_columns(evaluators.iter().map(|evaluator| evaluator.evaluate(batch)).try_collect()?))
}
