//! Evaluation, a batch at a time.
//!
//! `CASE`, `COALESCE`, `AND` and `OR` run an operand only on the rows that need it, unless it is harmless.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, new_empty_array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::{FilterBuilder, and_kleene, is_null, nullif, or_kleene};
use arrow::datatypes::DataType;
use flott_runtime::{Error, Result};
use flott_table::ChangeBatch;
use flott_table::cast::{CastOptions, cast};
use flott_table::types::{Kind, retype};
use itertools::Itertools;
use recursive::recursive;

use super::choice::{Choices, Partial, merge, spread};
use super::{Args, Effect, Expr, Function, Node, Operand};

/// An expression that is ready to run. Cheap to clone, and can be shared between threads.
#[derive(Clone, Debug)]
pub struct Evaluator(Arc<EvaluationStep>);

#[derive(Debug)]
struct EvaluationStep {
    action: EvaluationAction,
    inputs: Vec<Evaluator>,
    data_type: DataType,
    /// The columns that this step and its inputs read.
    columns: Vec<usize>,
    harmless: bool,
}

#[derive(Debug)]
enum EvaluationAction {
    Column(usize),
    Literal(ArrayRef),
    Call(Function),
    Cast {
        from: Kind,
        to: Kind,
        options: CastOptions,
    },
    Field(usize),
    /// The second input, which finds the first one's value as the column at this position.
    Share(usize),
    Case,
    Coalesce,
    And,
    Or,
}

#[derive(Clone, Copy)]
struct EvaluationInput<'a> {
    columns: &'a [ArrayRef],
    rows: usize,
}

impl Expr {
    /// Folds constants and prepares the expression for evaluation. Fails on an outer reference.
    pub fn compile(&self) -> Result<Evaluator> {
        Evaluator::new(&self.clone().fold())
    }
}

impl Evaluator {
    #[recursive]
    pub(super) fn new(expr: &Expr) -> Result<Evaluator> {
        if let Some(part) = expr.repeated_part() {
            return Evaluator::sharing(expr, part);
        }
        if let Some(cast) = expr.cast_of_micros() {
            return Evaluator::new(&cast);
        }
        let action = match &expr.node {
            Node::Column(index) => EvaluationAction::Column(*index),
            Node::Outer { .. } => return Err(Error::internal(format!("{expr} refers to another query"))),
            Node::Literal(value) => EvaluationAction::Literal(value.to_array(expr.kind())?),
            Node::Call(function, _) => EvaluationAction::Call(function.clone()),
            Node::Cast(input, options) => EvaluationAction::Cast {
                from: input.kind().clone(),
                to: expr.kind().clone(),
                options: *options,
            },
            Node::Field(_, index) => EvaluationAction::Field(*index),
            Node::Case(_) => EvaluationAction::Case,
            Node::Coalesce(_) => EvaluationAction::Coalesce,
            Node::And(_) => EvaluationAction::And,
            Node::Or(_) => EvaluationAction::Or,
        };
        let inputs: Vec<Evaluator> = expr.children().iter().map(Evaluator::new).try_collect()?;
        let read = inputs.iter().flat_map(|input| input.0.columns.iter().copied());
        Ok(Evaluator(Arc::new(EvaluationStep {
            action,
            data_type: expr.ty.to_arrow(),
            columns: read.chain(expr.as_column()).sorted().dedup().collect(),
            harmless: expr.own_effect() == Effect::Harmless && inputs.iter().all(|input| input.0.harmless),
            inputs,
        })))
    }

    fn sharing(expr: &Expr, part: &Expr) -> Result<Evaluator> {
        let columns = Vec::from_iter(expr.columns());
        let position = columns.last().map_or(0, |last| last + 1);
        let rest =
            expr.clone().rewrite(|other| (other == part).then(|| Expr::column(position, part.ty.clone())));
        Ok(Evaluator(Arc::new(EvaluationStep {
            action: EvaluationAction::Share(position),
            inputs: vec![Evaluator::new(part)?, Evaluator::new(&rest)?],
            data_type: expr.ty.to_arrow(),
            columns,
            harmless: expr.effect() == Effect::Harmless,
        })))
    }

    /// The value for each row of a batch.
    pub fn evaluate(&self, batch: &ChangeBatch) -> Result<ArrayRef> {
        self.evaluate_columns(batch.columns(), batch.len())
    }

    /// The value for each of `rows` rows. Columns that the expression does not read may be anything.
    pub fn evaluate_columns(&self, columns: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        if rows == 0 {
            return Ok(new_empty_array(&self.0.data_type));
        }
        self.run(EvaluationInput { columns, rows })?.to_array(rows)
    }

    /// For a condition: whether it is true of each row. The result has no nulls.
    pub fn test(&self, batch: &ChangeBatch) -> Result<BooleanArray> {
        Ok(BooleanArray::new(rows_that_are(true, self.evaluate(batch)?.as_boolean()), None))
    }

    #[recursive]
    fn run(&self, input: EvaluationInput) -> Result<Operand> {
        let step = &*self.0;
        match &step.action {
            EvaluationAction::Column(index) => Ok(Operand::column(input.columns[*index].clone())),
            EvaluationAction::Literal(array) => Ok(Operand { array: array.clone(), scalar: true }),
            EvaluationAction::Call(function) => {
                let operands: Vec<Operand> = step.inputs.iter().map(|arg| arg.run(input)).try_collect()?;
                let scalar =
                    function.effect != Effect::Volatile && operands.iter().all(|operand| operand.scalar);
                let rows = if scalar { 1 } else { input.rows };
                let array = (function.kernel)(&Args { operands: &operands, rows })?;
                Ok(Operand { array: retype(array, &step.data_type)?, scalar })
            }
            EvaluationAction::Cast { from, to, options } => {
                let operand = step.inputs[0].run(input)?;
                Ok(Operand { array: cast(&operand.array, from, to, *options)?, ..operand })
            }
            EvaluationAction::Field(index) => {
                let operand = step.inputs[0].run(input)?;
                Ok(Operand { array: field(&operand.array, *index)?, ..operand })
            }
            EvaluationAction::Share(position) => {
                let mut columns = input.columns[..*position].to_vec();
                columns.push(step.inputs[0].run(input)?.to_array(input.rows)?);
                step.inputs[1].run(EvaluationInput { columns: &columns, ..input })
            }
            EvaluationAction::Case => case(&step.inputs, input),
            EvaluationAction::Coalesce => coalesce(&step.inputs, input),
            EvaluationAction::And => connect(&step.inputs, input, false),
            EvaluationAction::Or => connect(&step.inputs, input, true),
        }
    }

    /// Runs on at least the `wanted` rows, of which there must be some.
    fn run_on(&self, input: EvaluationInput, wanted: &BooleanBuffer) -> Result<Partial> {
        let rows = wanted.count_set_bits();
        if self.0.harmless || rows == input.rows {
            return Ok(Partial { operand: self.run(input)?, packed: false });
        }
        let filter = FilterBuilder::new(&BooleanArray::new(wanted.clone(), None)).build();
        let mut columns = input.columns.to_vec();
        for &index in &self.0.columns {
            columns[index] = filter.filter(&columns[index]).map_err(Error::internal)?;
        }
        let operand = self.run(EvaluationInput { columns: &columns, rows })?;
        Ok(Partial { packed: !operand.scalar, operand })
    }

    /// A condition's value for all rows, which is right for the `wanted` ones.
    fn truth_on(&self, input: EvaluationInput, wanted: &BooleanBuffer) -> Result<BooleanArray> {
        let Partial { operand, packed } = self.run_on(input, wanted)?;
        if !packed {
            return Ok(operand.to_array(input.rows)?.as_boolean().clone());
        }
        let truth = operand.array.as_boolean();
        let nulls = truth.nulls().map(|nulls| NullBuffer::new(spread(nulls.inner(), wanted)));
        Ok(BooleanArray::new(spread(truth.values(), wanted), nulls))
    }
}

fn field(row: &ArrayRef, index: usize) -> Result<ArrayRef> {
    let column = row.as_struct().column(index);
    if row.null_count() == 0 {
        return Ok(column.clone());
    }
    is_null(row).and_then(|missing| nullif(column, &missing)).map_err(Error::internal)
}

/// The rows that are `truth`, and so not `NULL`.
pub(crate) fn rows_that_are(truth: bool, array: &BooleanArray) -> BooleanBuffer {
    let matching = if truth { array.values().clone() } else { !array.values() };
    array.nulls().map_or(matching.clone(), |nulls| &matching & nulls.inner())
}

/// `AND` or `OR`: a row is settled once an operand gives `decisive`.
fn connect(operands: &[Evaluator], input: EvaluationInput, decisive: bool) -> Result<Operand> {
    let combine = if decisive { or_kleene } else { and_kleene };
    let mut result = operands[0].run(input)?.to_array(input.rows)?.as_boolean().clone();
    for operand in &operands[1..] {
        let open = !&rows_that_are(decisive, &result);
        if open.count_set_bits() == 0 {
            break;
        }
        result = combine(&result, &operand.truth_on(input, &open)?).map_err(Error::internal)?;
    }
    Ok(Operand::column(Arc::new(result)))
}

fn case(operands: &[Evaluator], input: EvaluationInput) -> Result<Operand> {
    let mut choices = Choices::new();
    let mut open = BooleanBuffer::new_set(input.rows);
    for branch in operands.chunks(2) {
        let chosen = match branch {
            [condition, _] => &open & &rows_that_are(true, &condition.truth_on(input, &open)?),
            _ => open.clone(),
        };
        let result = &branch[branch.len() - 1];
        match chosen.count_set_bits() {
            0 => continue,
            all if all == input.rows => return result.run(input),
            _ => choices.push((result.run_on(input, &chosen)?, chosen.clone())),
        }
        open = &open ^ &chosen;
        if open.count_set_bits() == 0 {
            break;
        }
    }
    merge(&choices, input.rows)
}

fn coalesce(operands: &[Evaluator], input: EvaluationInput) -> Result<Operand> {
    let mut choices = Choices::new();
    let mut open = BooleanBuffer::new_set(input.rows);
    for operand in operands {
        let values = operand.run_on(input, &open)?;
        let missing = values.operand.nulls(input.rows).map(|nulls| !nulls.inner());
        if missing.is_none() && choices.is_empty() {
            return Ok(values.operand);
        }
        let packed = values.packed;
        choices.push((values, open.clone()));
        let Some(missing) = missing else { break };
        open = if packed { spread(&missing, &open) } else { &open & &missing };
        if open.count_set_bits() == 0 {
            break;
        }
    }
    merge(&choices, input.rows)
}
