//! Filters and projections, as Flink's `Calc`.
//!
//! A batch is filtered first, and only the columns and fields that the projection reads are copied for the rows that
//! pass. So no expression is evaluated for a row that is dropped. What expressions have in common is computed once.
//! Rows keep their kinds and their order, and there is no state. A projection that only picks columns is folded into the
//! next one, and one that changes nothing adds no operator. A filter on anything but the upsert key needs its input's
//! `-U`, which alone says that an updated row no longer passes.

mod program;

use flott_plan::Result;
use flott_plan::expr::{Expr, Node};
use flott_plan::plan::clock_of;
use flott_runtime::Result as RunResult;
use flott_table::ChangeBatch;
use flott_table::types::Kind;
use itertools::Itertools;

use self::program::{Program, first_common_operand, is_path};
pub(crate) use self::program::{compile_all, evaluate_all};
use super::flow::Planned;
use super::store::starts_update;
use super::{
    Build, Flow, RequiredProperties, Stream, StreamColumn, StreamProperties, StreamStage, current_watermark,
};

impl Flow {
    /// Computes `exprs` for each row.
    pub(crate) fn project(&self, exprs: Vec<Expr>) -> Flow {
        if exprs.iter().map(Expr::as_column).eq((0..self.width()).map(Some)) {
            return self.clone();
        }
        self.calc(None, exprs, None)
    }

    /// Keeps the columns at these positions.
    pub(crate) fn select(&self, columns: impl IntoIterator<Item = usize>) -> Flow {
        self.project(columns.into_iter().map(|column| self.expr(column)).collect())
    }

    /// Keeps the rows of which `predicate` is true.
    pub(crate) fn filter(&self, predicate: Expr) -> Flow {
        self.calc(Some(predicate), self.exprs(), None)
    }

    /// Filters, then projects.
    pub(crate) fn calc(
        &self,
        mut predicate: Option<Expr>,
        mut exprs: Vec<Expr>,
        names: Option<&[String]>,
    ) -> Flow {
        if let Some(stamped) = current_watermark::supply(self, predicate.iter_mut().chain(&mut exprs)) {
            return stamped.calc(predicate, exprs, names);
        }
        let predicate = predicate.filter(|predicate| *predicate != Expr::boolean(true));
        let mut columns = exprs.iter().map(|expr| self.column_of(expr)).collect_vec();
        for (column, name) in columns.iter_mut().zip(names.unwrap_or_default()) {
            column.name.clone_from(name);
        }
        let position = |&column: &usize| exprs.iter().position(|expr| preserved_column(expr) == Some(column));
        let keys = self.keys.iter().filter_map(|key| key.iter().map(position).collect()).collect();
        // Rows that were let through before a checkpoint must be taken back after it.
        let lineage = match &predicate {
            Some(predicate) if self.updates => {
                format!("{} WHERE {}", self.0.lineage, self.origin_of(predicate))
            }
            _ => self.0.lineage.clone(),
        };
        let (input, predicate, exprs) = match self.0.stage.selection() {
            Some(selected) => {
                let below = |expr: Expr| expr.remap(|column| selected[column]);
                (&self.0.inputs[0], predicate.map(below), exprs.into_iter().map(below).collect())
            }
            None => match predicate.is_none().then(|| self.within_filter(&exprs)).flatten() {
                Some((predicate, exprs)) => (&self.0.inputs[0], Some(predicate), exprs),
                None => (self, predicate, exprs),
            },
        };
        Flow::of(Planned {
            shape: StreamProperties { columns, updates: self.updates, keys },
            stage: Box::new(Calc { input: input.shape(), predicate, exprs }),
            inputs: vec![input.clone()],
            lineage,
            bounded: self.0.bounded,
        })
    }

    /// If this is a filter that has computed a part of `exprs` already: its predicate, and `exprs` over its input.
    fn within_filter(&self, exprs: &[Expr]) -> Option<(Expr, Vec<Expr>)> {
        let (predicate, paths) = self.0.stage.filtered_paths()?;
        let exprs = exprs.iter().map(|expr| expr.clone().substitute(paths)).collect_vec();
        (predicate.is_deterministic() && first_common_operand(predicate, &exprs).is_some())
            .then(|| (predicate.clone(), exprs))
    }

    fn column_of(&self, expr: &Expr) -> StreamColumn {
        match expr.as_column() {
            Some(column) => self.columns[column].clone(),
            None => StreamColumn {
                time: clock_of(expr),
                unrepeatable: self.unrepeatable(expr),
                ..StreamColumn::new(self.show(expr), expr.ty.clone(), self.origin_of(expr))
            },
        }
    }
}

/// The column whose different values give different values of `expr`.
fn preserved_column(expr: &Expr) -> Option<usize> {
    let Node::Cast(input, _) = &expr.node else { return expr.as_column() };
    let (from, to) = (input.kind(), expr.kind());
    let lossless = match (from.decimal_digits(), to.decimal_digits()) {
        (Some((p, s)), Some((to_p, to_s))) => to_s >= s && to_p - to_s >= p - s,
        _ if from.is_string() && to.is_string() => to.length() >= from.length(),
        _ => from == to || *to == Kind::STRING && (from.is_exact_numeric() || from.is_datetime()),
    };
    preserved_column(input).filter(|_| lossless)
}

/// Collects the expressions that a stage needs of its input, each once.
#[derive(Default)]
pub(crate) struct Gather(Vec<Expr>);

impl Gather {
    /// Starts with these expressions at the first positions, even if some are equal.
    pub(crate) fn starting_with(exprs: Vec<Expr>) -> Self {
        Self(exprs)
    }

    /// The position that `expr` will have.
    pub(crate) fn position(&mut self, expr: &Expr) -> usize {
        self.0.iter().position(|known| known == expr && expr.is_deterministic()).unwrap_or_else(|| {
            self.0.push(expr.clone());
            self.0.len() - 1
        })
    }

    /// A reference to the column that `expr` will be.
    pub(crate) fn column(&mut self, expr: &Expr) -> Expr {
        Expr::column(self.position(expr), expr.ty.clone())
    }

    pub(crate) fn into_exprs(self) -> Vec<Expr> {
        self.0
    }

    /// The flow of just the gathered expressions.
    pub(crate) fn project(self, input: &Flow) -> Flow {
        input.project(self.0)
    }
}

struct Calc {
    input: StreamProperties,
    predicate: Option<Expr>,
    exprs: Vec<Expr>,
}

impl StreamStage for Calc {
    fn kind(&self) -> &'static str {
        if self.predicate.is_some() { "filter" } else { "project" }
    }

    fn describe(&self) -> String {
        let exprs = self.exprs.iter().map(|expr| self.input.show(expr)).join(", ");
        match &self.predicate {
            Some(predicate) => format!("{exprs} WHERE {}", self.input.show(predicate)),
            None => exprs,
        }
    }

    fn condition(&self) -> Option<String> {
        self.predicate.as_ref().map(|predicate| self.input.origin_of(predicate))
    }

    fn unrepeatable_condition(&self) -> Option<String> {
        self.input.unrepeatable(self.predicate.as_ref()?)
    }

    fn selection(&self) -> Option<Vec<usize>> {
        self.predicate.is_none().then(|| self.exprs.iter().map(Expr::as_column).collect())?
    }

    fn filtered_paths(&self) -> Option<(&Expr, &[Expr])> {
        Some((self.predicate.as_ref()?, &self.exprs[..])).filter(|(_, exprs)| exprs.iter().all(is_path))
    }

    fn needs(&self, _: usize, consumer: RequiredProperties) -> RequiredProperties {
        // An update may move a row out of a filter, and then only its `-U` says so.
        let on_key = |predicate: &Expr| {
            predicate.columns().iter().all(|column| self.input.keys.iter().all(|key| key.contains(column)))
        };
        RequiredProperties {
            retractions: consumer.retractions || !self.predicate.iter().all(on_key),
            ..consumer
        }
    }

    fn build(&self, inputs: &[Stream], build: &mut Build<'_>) -> Result<Stream> {
        let mut input = inputs[0].clone();
        if let Some(time) = self.input.event_time().filter(|_| build.needs.versions && self.input.updates) {
            input = build.map(&input, move |batch| with_update_times(&batch, time));
        }
        if self.predicate.is_none() && self.exprs == self.input.exprs() {
            return Ok(input);
        }
        let program = Program::new(self.predicate.as_ref(), &self.exprs)?;
        Ok(build.map(&input, move |batch| program.run(&batch)))
    }
}

/// Gives each `-U` the time of its `+U`, which a filter may drop, or a changed key may send to another worker.
fn with_update_times(batch: &ChangeBatch, time: usize) -> RunResult<ChangeBatch> {
    let rows = (0..batch.len()).map(|row| (row + usize::from(starts_update(batch, row))) as u32);
    let mut columns = batch.columns().to_vec();
    columns[time] = batch.project(&[time]).take(&rows.collect())?.column(0).clone();
    Ok(batch.with_columns(columns))
}
