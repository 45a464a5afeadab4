//! `SUMMARIZE`: a row for each column of a query, from one pass over its rows.

use flott_table::types::Field;
use itertools::Itertools;

use super::{Binder, CommonTable};
use crate::parse::ast::{Job, Query, Statement, StatementKind};
use crate::parse::parse_script;
use crate::plan::Plan;
use crate::{Error, Result};

const COLUMNS: &str = "column_name, column_type, min, max, avg, std, count, null_percentage";

impl Binder<'_> {
    pub(super) fn summary(&mut self, query: &Query) -> Result<Plan> {
        let plan = self.inner_query(query)?;
        let rows =
            plan.schema.iter().enumerate().map(|(position, field)| figures(position, field)).join(", ");
        let text = format!(
            "SELECT summary.* FROM (SELECT ARRAY[{rows}] AS figures FROM summarized), UNNEST(figures) AS summary ({COLUMNS})"
        );
        let (exprs, names) =
            (plan.columns(), (0..plan.width()).map(|position| format!("c{position}")).collect());
        let table = CommonTable { name: "summarized".into(), plan: plan.project(exprs, names), levels: 0 };
        self.surroundings.common_tables.push(table);
        match &parse_script(&text)?[..] {
            [Statement { kind: StatementKind::Job(Job::Query(summary)), .. }] => self.query(summary),
            _ => Err(Error::internal("a summary is not one query")),
        }
    }
}

fn figures(position: usize, Field { name, ty, .. }: &Field) -> String {
    let text = |text: &str| format!("CAST('{}' AS STRING)", text.replace('\'', "''"));
    let extreme = |function| match ty.kind.is_nested() || ty.kind.is_encoded() {
        true => "CAST(NULL AS STRING)".to_owned(),
        false => format!("CAST({function}(c{position}) AS STRING)"),
    };
    let moment = |function| match ty.kind.is_numeric() {
        true => format!("{function}(CAST(c{position} AS DOUBLE))"),
        false => "CAST(NULL AS DOUBLE)".to_owned(),
    };
    let nulls = format!("ROUND(100E0 * (COUNT(*) - COUNT(c{position})) / NULLIF(COUNT(*), 0), 2)");
    let (name, kind) = (text(name), text(&ty.kind.to_string()));
    let figures = [
        name,
        kind,
        extreme("MIN"),
        extreme("MAX"),
        moment("AVG"),
        moment("STDDEV_SAMP"),
        "COUNT(*)".into(),
        nulls,
    ];
    format!("ROW({})", figures.join(", "))
}
