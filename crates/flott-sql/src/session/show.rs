//! `SHOW` and `DESCRIBE`, with Flink's columns.

use std::collections::BTreeMap;

use flott_plan::bind::{Binder, built_in_functions};
use flott_plan::catalog::{CatalogEntry, Database, Declaration, FullName, TableDefinition, partition_name};
use flott_plan::connect;
use flott_plan::expr::Expr;
use flott_plan::function;
use flott_plan::parse::ast::{ColumnDefinitionKind, Name, NameFilter, PartitionSpec, Path, Show, Subject};
use flott_plan::plan::TimeAttribute;
use flott_table::ChangeBatch;
use flott_table::types::{Field, Kind, Schema, SessionZone, Value};
use itertools::Itertools;

use super::library::CORE_MODULE;
use super::output::{Heading, ResultKind, Rows, batch_of};
use super::settings::{self, ExecutionMode};
use super::state::{SessionState, StatementAction};
use crate::script::{Redaction, literal, quoted};
use crate::{Error, Result};

impl SessionState {
    pub(super) fn show(&self, Show { subject, like }: &Show) -> Result<StatementAction> {
        let current = self.catalog.current();
        let (title, names): (_, Vec<String>) = match subject {
            Subject::Columns(path) => {
                return self.describe(&self.catalog.find(path, current)?.1, like.as_ref());
            }
            Subject::File { paths, hints, place } => {
                let file =
                    Binder::new(&self.catalog, &self.context(true)?).file_table(paths, hints, *place)?;
                let fields = file.columns.into_iter().map(|column| column.field).collect_vec();
                return self.describe(
                    &CatalogEntry::Table(TableDefinition::of_fields(&fields, *place).into()),
                    None,
                );
            }
            Subject::Source(name, args) => {
                let (subject, table) =
                    Binder::new(&self.catalog, &self.context(true)?).source_definition(name, args)?;
                let name = subject.rsplit('/').find(|part| !part.is_empty()).unwrap_or_default();
                return text(redacted(&format!(
                    "CREATE TABLE {} {};\n",
                    quoted(name),
                    table_clauses(&table).trim_end()
                )));
            }
            Subject::Partitions(path, spec) => {
                ("partition name", self.partitions(path, spec).map_err(|error| error.at(path.place()))?)
            }
            Subject::Catalog { name, extended } => return self.describe_catalog(name, *extended),
            Subject::CreateCatalog(name) => {
                let Declaration { comment, options, .. } = self.declaration(name)?;
                let comment = comment.map(|text| format!("COMMENT {}\n", literal(&text))).unwrap_or_default();
                return text(format!(
                    "CREATE CATALOG {}\n{comment}{}\n",
                    quoted(name),
                    with_clause(&options)
                ));
            }
            Subject::Modules { full } => {
                let core = [string(CORE_MODULE), Value::Boolean(true)];
                let width = 1 + usize::from(*full);
                let rows = self.library.has_core.then(|| core[..width].to_vec());
                return table(&["module name", "used"][..width], rows.into_iter().collect(), None);
            }
            Subject::Jars => ("jars", self.library.jars.clone()),
            Subject::Function { name, extended } => {
                let row = |(title, value)| vec![string(title), Value::String(value)];
                let facts = self.function_facts(name, *extended)?;
                return table(&["info name", "info value"], facts.into_iter().map(row).collect(), None);
            }
            Subject::Create { name, view } => return text(redacted(&self.create_statement(name, *view)?)),
            Subject::Settings => {
                let row = |(key, value)| vec![string(key), string(&flott_runtime::masked(key, value))];
                return table(&["key", "value"], self.settings.iter().map(row).collect(), None);
            }
            Subject::Catalogs => ("catalog name", self.catalog.catalogs().cloned().collect()),
            Subject::Databases(catalog) => {
                let catalog = catalog.as_ref().map_or(&current.catalog, |name| &name.text);
                self.catalog.require_catalog(catalog)?;
                ("database name", self.catalog.databases(catalog)?.into_iter().collect())
            }
            Subject::Tables(within) | Subject::Views(within) => {
                let database = Database::of(within.as_ref().map_or(&[], |path| &path.0), current)?;
                self.catalog.require_database(&database)?;
                let all = matches!(subject, Subject::Tables(_));
                let names = self.catalog.names(&database, all)?;
                (if all { "table name" } else { "view name" }, names.into_iter().collect())
            }
            Subject::Functions { user_only, within } => {
                let database = Database::of(within.as_ref().map_or(&[], |path| &path.0), current)?;
                self.catalog.require_database(&database)?;
                let built_in = built_in_functions().filter(|_| !user_only && self.library.has_core);
                let names = built_in.chain(self.catalog.function_names(&database)).map(str::to_owned);
                let names = names.chain(self.functions.keys().cloned());
                ("function name", names.sorted().dedup().collect())
            }
            Subject::Procedures(within) => {
                let database = Database::of(within.as_ref().map_or(&[], |path| &path.0), current)?;
                ("procedure name", self.procedure_names(&database)?)
            }
            Subject::CurrentCatalog => ("current catalog name", vec![current.catalog.clone()]),
            Subject::CurrentDatabase => ("current database name", vec![current.name.clone()]),
        };
        table(&[title], names.iter().map(|name| vec![string(name)]).collect(), like.as_ref())
    }

    /// Those that were added to the catalog, and those that the connector finds.
    fn partitions(&self, path: &Path, spec: &PartitionSpec) -> Result<Vec<String>> {
        let (name, CatalogEntry::Table(definition)) = self.catalog.find(path, self.catalog.current())? else {
            return Err(Error::invalid(format_args!("`{path}` is a view, and has no partitions")));
        };
        definition.check_partition(spec)?;
        let context = self.context(true)?;
        let found = connect::partitions(
            &Binder::new(&self.catalog, &context).table(name.to_string(), &definition)?,
            &context,
        )?;
        let is_wanted = |parts: &&Vec<_>| {
            spec.iter().all(|(key, value)| parts.contains(&(key.text.clone(), value.clone())))
        };
        Ok(found
            .iter()
            .chain(&definition.partitions)
            .filter(is_wanted)
            .map(|parts| partition_name(parts))
            .sorted()
            .dedup()
            .collect())
    }

    /// With its secrets hidden.
    fn declaration(&self, catalog: &Name) -> Result<Declaration> {
        let mut declaration = self.catalog.declaration(catalog)?;
        declaration.options.iter_mut().for_each(|(key, value)| *value = flott_runtime::masked(key, value));
        Ok(declaration)
    }

    fn describe_catalog(&self, name: &Name, extended: bool) -> Result<StatementAction> {
        let Declaration { comment, mut options, .. } = self.declaration(name)?;
        let facts =
            [("name", Some(name.text.clone())), ("type", options.remove("type")), ("comment", comment)];
        let facts = facts.map(|(title, value)| vec![string(title), value.map_or(Value::Null, Value::String)]);
        let option = |(key, value): (&String, &String)| vec![string(&format!("option:{key}")), string(value)];
        let options = options.iter().filter(|_| extended).map(option);
        table(&["info name", "info value"], facts.into_iter().chain(options).collect(), None)
    }

    fn describe(&self, entry: &CatalogEntry, like: Option<&NameFilter>) -> Result<StatementAction> {
        let context = self.context(settings::mode(&self.settings) == ExecutionMode::Batch)?;
        let mut binder = Binder::new(&self.catalog, &context);
        let (definition, columns): (_, Vec<_>) = match entry {
            CatalogEntry::Table(definition) => {
                let table = binder.table(String::new(), definition)?;
                let times = (0..).map(|column| {
                    table.time_of(column).filter(|time| !context.batch || *time == TimeAttribute::Processing)
                });
                (&**definition, table.columns.iter().map(|column| column.field.clone()).zip(times).collect())
            }
            CatalogEntry::View(view) => {
                let plan = binder.view(view)?;
                (&TableDefinition::default(), plan.schema.iter().cloned().zip(plan.times).collect())
            }
        };
        let has_comments = definition.columns.iter().any(|column| column.comment.is_some());
        let row = |(position, (field, time)): (usize, (Field, _))| {
            let declared = definition.columns.get(position);
            let attribute = match time {
                Some(TimeAttribute::Event) => " *ROWTIME*",
                Some(TimeAttribute::Processing) => " *PROCTIME*",
                None => "",
            };
            let key = definition
                .primary_key
                .as_ref()
                .filter(|key| key.columns.iter().any(|name| name.text == field.name));
            let watermark = definition.watermark.as_ref().filter(|mark| mark.column.text == field.name);
            let optional = [
                key.map(|key| format!("PRI({})", key.columns.iter().format(", "))),
                declared.and_then(|column| extras(&column.kind)),
                watermark.map(|mark| redacted(&mark.expr.text)),
            ];
            let optional = optional
                .into_iter()
                .chain(declared.filter(|_| has_comments).map(|column| column.comment.clone()));
            let fixed = [
                string(&field.name),
                string(&format!("{}{attribute}", field.ty.kind)),
                Value::Boolean(field.ty.nullable),
            ];
            fixed.into_iter().chain(optional.map(|text| text.map_or(Value::Null, Value::String))).collect()
        };
        let titles = ["name", "type", "null", "key", "extras", "watermark", "comment"];
        table(
            &titles[..6 + usize::from(has_comments)],
            columns.into_iter().enumerate().map(row).collect(),
            like,
        )
    }

    fn create_statement(&self, path: &Path, view: bool) -> Result<String> {
        let (name, entry) = self.catalog.find(path, self.catalog.current())?;
        let temporary = if self.catalog.has_temporary(&name) { "TEMPORARY " } else { "" };
        let head = |noun, name: &FullName| {
            format!("CREATE {temporary}{noun} {}", name.parts().iter().map(quoted).format("."))
        };
        match &entry {
            CatalogEntry::View(definition) if view => {
                let columns = definition.columns.iter().map(|(_, name)| quoted(name)).format(",\n  ");
                Ok(format!("{} (\n  {columns}\n)\nAS {}\n", head("VIEW", &name), definition.query.text))
            }
            CatalogEntry::Table(definition) if !view => {
                Ok(format!("{} {}", head("TABLE", &name), table_clauses(definition)))
            }
            _ => Err(Error::invalid(format_args!("`{path}` is a {}", entry.noun())).at(path.place())),
        }
    }
}

fn extras(kind: &ColumnDefinitionKind) -> Option<String> {
    match kind {
        ColumnDefinitionKind::Physical(_) => None,
        ColumnDefinitionKind::Computed(expr) => Some(format!("AS {}", redacted(&expr.text))),
        ColumnDefinitionKind::Metadata { key, is_virtual, .. } => {
            let key = key.as_ref().map(|key| format!(" FROM {}", literal(key))).unwrap_or_default();
            Some(format!("METADATA{key}{}", if *is_virtual { " VIRTUAL" } else { "" }))
        }
    }
}

fn table_clauses(table: &TableDefinition) -> String {
    let comment =
        |comment: &Option<String>| comment.as_ref().map(|text| format!("COMMENT {}", literal(text)));
    let columns = table.columns.iter().map(|column| {
        let ty = match &column.kind {
            ColumnDefinitionKind::Physical(ty) | ColumnDefinitionKind::Metadata { ty, .. } => {
                Some(ty.to_string())
            }
            ColumnDefinitionKind::Computed(_) => None,
        };
        [Some(quoted(&column.name)), ty, extras(&column.kind), comment(&column.comment)]
            .iter()
            .flatten()
            .join(" ")
    });
    let watermark = table
        .watermark
        .iter()
        .map(|mark| format!("WATERMARK FOR {} AS {}", quoted(&mark.column), mark.expr.text));
    let key = table.primary_key.iter().map(|key| {
        let columns = key.columns.iter().map(quoted).format(", ");
        format!("CONSTRAINT {} PRIMARY KEY ({columns}) NOT ENFORCED", quoted(key.constraint_name()))
    });

    let partitions = table.partitioned_by.iter().map(quoted).join(", ");
    let clauses = [
        Some(format!("(\n  {}\n)", columns.chain(watermark).chain(key).format(",\n  "))),
        comment(&table.comment),
        table.distribution.as_ref().map(ToString::to_string),
        (!partitions.is_empty()).then(|| format!("PARTITIONED BY ({partitions})")),
        (!table.options.is_empty()).then(|| with_clause(&table.options)),
    ];
    clauses.iter().flatten().join("\n") + "\n"
}

fn with_clause(options: &BTreeMap<String, String>) -> String {
    let option = |(key, value): (&String, &String)| format!("{} = {}", literal(key), literal(value));
    format!("WITH (\n  {}\n)", options.iter().map(option).format(",\n  "))
}

fn redacted(sql: &str) -> String {
    Redaction::of(sql).text()
}

pub(super) fn string(text: &str) -> Value {
    Value::String(text.into())
}

/// Lines of text, as the one value of a column `result`.
pub(super) fn text(lines: String) -> Result<StatementAction> {
    text_rows(lines).map(|Rows { heading, batch }| StatementAction::Show(heading, batch))
}

pub(super) fn text_rows(lines: String) -> Result<Rows> {
    let heading = heading(&["result"], ResultKind::Text);
    Ok(Rows { batch: batch_of(&heading.schema, &[vec![Value::String(lines)]])?, heading })
}

/// Rows of text, filtered by their first column.
fn table(titles: &[&str], values: Vec<Vec<Value>>, like: Option<&NameFilter>) -> Result<StatementAction> {
    rows(titles, values, like).map(|Rows { heading, batch }| StatementAction::Show(heading, batch))
}

pub(super) fn rows(titles: &[&str], values: Vec<Vec<Value>>, like: Option<&NameFilter>) -> Result<Rows> {
    let heading = heading(titles, ResultKind::Final);
    let all = batch_of(&heading.schema, &values)?;
    Ok(Rows { heading, batch: like.map(|like| matching(&all, like)).transpose()?.unwrap_or(all) })
}

fn heading(titles: &[&str], kind: ResultKind) -> Heading {
    let field = |&title: &&str| {
        Field::new(
            title,
            if matches!(title, "null" | "used") { Kind::Boolean } else { Kind::STRING }.nullable(),
        )
    };
    Heading { schema: titles.iter().map(field).collect::<Schema>(), zone: SessionZone::UTC, kind }
}

fn matching(rows: &ChangeBatch, filter: &NameFilter) -> Result<ChangeBatch> {
    let call = |name, args| function::call(name, args, &function::Context::default());
    let folded = |text| if filter.ignore_case { call("LOWER", vec![text]) } else { Ok(text) };
    let name = Expr::column(0, Kind::STRING.nullable());
    let test = call("LIKE", vec![folded(name)?, folded(Expr::string(&filter.pattern))?])?;
    let test = if filter.negated { call("NOT", vec![test])? } else { test };
    rows.filter(&test.compile()?.test(rows)?).map_err(Error::internal)
}
