//! The statements that run with no job and give one row: `CALL`, `UPDATE`, `DELETE` and `TRUNCATE TABLE`.

use flott_plan::bind::Binder;
use flott_plan::catalog::{Database, FullName};
use flott_plan::parse::ast::{Edit, ProcedureCall};
use flott_table::ChangeBatch;
use flott_table::catalog::Procedure;
use flott_table::types::{Field, Kind, Schema, SessionZone, Value};
use itertools::Itertools;

use super::output::{Heading, ResultKind, batch_of};
use super::settings::job_options;
use super::state::SessionState;
use crate::{Error, Result};

/// Spark's name for the database of procedures, and the one that Flink's lakehouse catalogs use.
const DATABASES: [&str; 2] = ["system", "sys"];

pub(super) struct PlannedCall {
    result: Schema,
    body: Box<dyn Fn() -> flott_runtime::Result<Vec<Value>>>,
}

impl PlannedCall {
    pub(super) fn run(&self) -> Result<(Heading, ChangeBatch)> {
        one_row(self.result.clone(), (self.body)()?)
    }
}

fn one_row(schema: Schema, row: Vec<Value>) -> Result<(Heading, ChangeBatch)> {
    let rows = batch_of(&schema, &[row])?;
    Ok((Heading { schema, zone: SessionZone::UTC, kind: ResultKind::Final }, rows))
}

fn count_column() -> Schema {
    Schema::new(vec![Field::new("rows affected", Kind::BigInt.not_null())])
}

/// The result of a statement that has changed or written so many rows.
pub(super) fn rows_affected(count: u64) -> Result<(Heading, ChangeBatch)> {
    one_row(count_column(), vec![Value::Integer(count as i64)])
}

impl SessionState {
    pub(super) fn plan_edit(&self, edit: &Edit) -> Result<PlannedCall> {
        if job_options(&self.settings)?.processes() > 1 {
            return Err(Error::unsupported("on a cluster, UPDATE, DELETE or TRUNCATE TABLE")
                .with_hint("run it without --hosts"));
        }
        let context = self.context(true)?;
        let (editor, edit) = Binder::new(&self.catalog, &context).edit(edit)?.connect(&context)?;
        let body = move || Ok(vec![Value::Integer(editor.edit(&edit)? as i64)]);
        Ok(PlannedCall { result: count_column(), body: Box::new(body) })
    }

    pub(super) fn plan_call(&self, call: &ProcedureCall) -> Result<PlannedCall> {
        let procedure = self.procedure(call).map_err(|error| error.at(call.name.place()))?;
        let parameters = &procedure.parameters;
        let known = || parameters.iter().map(|parameter| &parameter.name);
        let context = self.context(true)?;
        let mut values = vec![None; parameters.len()];
        for (position, (name, value)) in call.arguments.iter().enumerate() {
            let position = name.as_ref().map_or(Some(position), |name| {
                known().position(|known| name.text.eq_ignore_ascii_case(known))
            });
            let Some(position) =
                position.filter(|&position| values.get(position).is_some_and(Option::is_none))
            else {
                let message = format!(
                    "`{}` takes these arguments, each once: {}",
                    procedure.name,
                    known().format(", ")
                );
                return Err(Error::invalid(message).at(name.as_ref().map_or(value.place, |name| name.place)));
            };
            values[position] =
                Some(Binder::new(&self.catalog, &context).argument(value, &parameters[position])?);
        }
        let arguments =
            values.into_iter().zip(parameters).map(|(value, parameter)| match value.unwrap_or(Value::Null) {
                Value::Null if !parameter.ty.nullable => Err(Error::invalid(format_args!(
                    "`{}` needs the argument `{}`",
                    procedure.name, parameter.name
                ))),
                value => Ok(value),
            });
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        Ok(PlannedCall { result: procedure.result, body: Box::new(move || (procedure.body)(&arguments)) })
    }

    /// What `SHOW PROCEDURES` lists.
    pub(super) fn procedure_names(&self, database: &Database) -> Result<Vec<String>> {
        if !DATABASES.contains(&&*database.name) {
            return self.catalog.require_database(database).map(|()| Vec::new());
        }
        Ok(self
            .procedures(&database.catalog)?
            .iter()
            .map(|procedure| procedure.name.to_string())
            .sorted()
            .collect())
    }

    fn procedures(&self, catalog: &str) -> Result<Vec<Procedure>> {
        self.catalog.require_catalog(catalog)?;
        Ok(self.catalog.external(catalog).map(|external| external.view.procedures()).unwrap_or_default())
    }

    fn procedure(&self, call: &ProcedureCall) -> Result<Procedure> {
        let name = FullName::of(&call.name, self.catalog.current())?;
        let catalog = &name.database.catalog;
        let offered = self.procedures(catalog)?;
        let is_meant = |procedure: &&Procedure| {
            DATABASES.contains(&&*name.database.name) && procedure.name.eq_ignore_ascii_case(&name.name)
        };
        offered.iter().find(is_meant).cloned().ok_or_else(|| {
            let names = offered.iter().map(|procedure| format!("system.{}", procedure.name)).join(", ");
            let names = if names.is_empty() { "none" } else { &names };
            Error::invalid(format_args!(
                "there is no procedure `{}`; the catalog `{catalog}` has {names}",
                call.name
            ))
        })
    }
}
