//! `MATCH_RECOGNIZE`.

mod automaton;
mod likeness;
mod matcher;
mod operands;
mod operator;
mod runner;
mod running;
mod sorted;

use std::sync::Arc;

use flott_plan::expr::{Effect, Expr};
use flott_plan::plan::{MatchRecognize, PatternExpr, PatternOperand, PatternVariable, Plan};
use flott_plan::windowing::show_millis;
use flott_plan::{Error, Result};
use flott_table::types::{Field, Kind};
use itertools::Itertools;

use self::automaton::{Automaton, is_greedy};
pub(crate) use self::matcher::Matcher;
use self::operands::{Formula, Operand};
use self::operator::MatchRecognizeOperator;
use self::runner::{Condition, Formulas, PatternSpec};
pub use self::sorted::SortedMatcher;
use super::in_order::{RowOrdering, TimeOrderedOperator};
use super::stateful::Stateful;
use super::store::RowLayout;
use super::{Flow, RequiredProperties, Retention, StageState, StreamColumn, StreamPlanner, StreamProperties};

pub(super) fn plan(planner: &mut StreamPlanner<'_>, plan: &Plan, clause: &MatchRecognize) -> Result<Flow> {
    check_quantifiers(&clause.variables)?;
    let input = planner.lower(&clause.input)?;
    input.require_inserts("MATCH_RECOGNIZE")?;
    let partition = clause.partition_by.iter().map(|&column| input.expr(column)).collect_vec();
    let first = &clause.order_by[0];
    let time = planner.time_of(&input, &first.expr).filter(|_| !first.descending);
    let time = time.ok_or_else(|| unordered(&input, clause))?;
    let (input, sequence) = RowOrdering::plan(&input, &partition, &clause.order_by, time)?;

    let pattern = clause.variables.iter().map(PatternVariable::describe).join(" ");
    let within = clause.within.map(|millis| format!(" WITHIN {}", show_millis(millis))).unwrap_or_default();
    let conditions = clause.variables.iter().map(|variable| {
        variable.condition.as_ref().map_or("TRUE".to_owned(), |test| origin_of(test, &input))
    });
    // Neither the variables' names nor the measures matter to what is stored.
    let steps = clause
        .variables
        .iter()
        .map(|variable| PatternVariable { name: "_".to_owned(), ..variable.clone() }.describe());
    let schema = format!(
        "{}, for the pattern ({}){within} where ({})",
        sequence.schema(&input),
        steps.format(" "),
        conditions.format(", ")
    );
    let keys = clause.partition_by.iter().map(|&column| input.columns[column].timeless());
    let measures =
        clause.measures.iter().zip(&plan.times[partition.len()..]).map(|((name, measure), &time)| {
            StreamColumn {
                time,
                ..StreamColumn::new(name, measure.expr.ty.clone(), origin_of(measure, &input))
            }
        });
    let shape = StreamProperties::appending(keys.chain(measures).collect());
    let is_bounded = clause.within.is_some();
    let stage = Stateful {
        kind: "match",
        detail: format!("({pattern}){within}{}", input.for_each(&sequence.layout.key)),
        state: StageState {
            keeps: "the rows of unfinished matches".to_owned(),
            schema,
            retention: if is_bounded { Retention::Time } else { Retention::Forever },
        },
        needs: |_, _| RequiredProperties::ALL,
    };
    let spec = spec_of(clause, sequence.layout.clone())?;
    Ok(stage.unary((input, sequence.layout.key.clone()), shape, move |setup, context| {
        TimeOrderedOperator::open(
            &sequence,
            MatchRecognizeOperator::open(&spec, context, &setup.schema)?,
            context,
            &setup.schema,
        )
    }))
}

fn spec_of(clause: &MatchRecognize, layout: RowLayout) -> Result<Arc<PatternSpec>> {
    let (automaton, variables) = (Automaton::new(clause), || clause.variables.iter().enumerate());
    let distinguishing = |(position, _)| -> Result<Vec<_>> {
        automaton.distinguishing(position).iter().map(|operand| Operand::new(operand, true)).collect()
    };
    let formulas = Formulas {
        conditions: variables().map(|(position, variable)| condition(position, variable)).try_collect()?,
        distinguishing: variables().map(distinguishing).try_collect()?,
        measures: clause.measures.iter().map(|(_, measure)| Formula::new(measure, false)).try_collect()?,
    };
    Ok(Arc::new(PatternSpec { layout, automaton, formulas }))
}

fn unordered(input: &StreamProperties, clause: &MatchRecognize) -> Error {
    let first = input.show_order(&clause.order_by[..1]);
    Error::invalid(format_args!(
        "MATCH_RECOGNIZE must be ordered first by a time attribute, ascending, not by `{first}`"
    ))
}

/// Flink's limits.
fn check_quantifiers(variables: &[PatternVariable]) -> Result<()> {
    let is_optional =
        |variable: &PatternVariable| variable.min == 0 && matches!(variable.max, None | Some(1));
    if variables.iter().all(|variable| variable.min == 0) {
        return Err(Error::invalid(
            "this PATTERN allows an empty match: at least one variable must take a row",
        ));
    }
    if let Some(variable) =
        variables.iter().find(|variable| variable.reluctant && (variable.min, variable.max) == (0, Some(1)))
    {
        return Err(Error::unsupported(format_args!("the reluctant optional variable `{}`", variable.name)));
    }
    if let Some(last) = variables.last().filter(|last| is_greedy(last)) {
        return Err(Error::invalid(format_args!(
            "a PATTERN cannot end with a greedy quantifier, as in `{}`",
            last.describe()
        ))
        .with_hint(
            "add a variable for the row that ends the match, or make the quantifier reluctant with ?",
        ));
    }
    match variables.iter().tuple_windows().find(|(first, second)| is_greedy(first) && is_optional(second)) {
        Some((first, second)) => Err(Error::invalid(format_args!(
            "the optional `{}` cannot follow the greedy `{}`",
            second.describe(),
            first.describe()
        ))),
        None => Ok(()),
    }
}

fn condition(position: usize, variable: &PatternVariable) -> Result<Condition> {
    let Some(condition) = &variable.condition else {
        return Ok(Condition::OfRow(Expr::boolean(true).compile()?));
    };
    let of_tested_row = |operand: &PatternOperand| match operand {
        PatternOperand::Last { variable, offset: 0, value } if variable.is_none_or(|own| own == position) => {
            Some(value.clone())
        }
        _ => None,
    };
    let values: Option<Vec<_>> = condition.operands.iter().map(of_tested_row).collect();
    Ok(match values.map(|values| condition.expr.clone().substitute(&values)) {
        Some(test) if test.effect() == Effect::Harmless => Condition::OfRow(test.compile()?),
        _ => Condition::OfRun(Formula::new(condition, true)?),
    })
}

/// An expression in terms of tables' columns and the positions of variables.
fn origin_of(source: &PatternExpr, input: &StreamProperties) -> String {
    let columns =
        input.columns.iter().map(|column| Field::new(&column.origin, column.ty.clone())).collect_vec();
    let of = |variable: &Option<usize>| {
        variable.map(|variable| format!(" of step {}", variable + 1)).unwrap_or_default()
    };
    let operand = |operand: &PatternOperand| match operand {
        PatternOperand::First { variable, offset, value } => {
            format!("FIRST({}, {offset}){}", value.named(&columns), of(variable))
        }
        PatternOperand::Last { variable, offset, value } => {
            format!("LAST({}, {offset}){}", value.named(&columns), of(variable))
        }
        PatternOperand::Aggregate { variable, call } => call.describe(&columns) + &of(variable),
        PatternOperand::Rowtime => "MATCH_ROWTIME()".to_owned(),
        PatternOperand::Proctime => "MATCH_PROCTIME()".to_owned(),
    };
    let operands =
        source.operands.iter().map(|each| Field::new(operand(each), Kind::Null.nullable())).collect_vec();
    source.expr.named(&operands).to_string()
}
