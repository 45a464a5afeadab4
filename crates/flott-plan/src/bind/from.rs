//! The tables of a `FROM` clause.

use std::sync::Arc;

use flott_table::types::{Field, Kind, Value};

use super::changelog::is_changelog_function;
use super::hints::TableHints;
use super::query::column_list;
use super::scope::{Frame, Scope};
use super::subquery::push_down;
use super::table::is_from_source;
use super::window::is_window_function;
use super::{Binder, unique_names};
use crate::catalog::{CatalogEntry, ExpansionStrategy};
use crate::embed::{FunctionKind, UserFunction};
use crate::expr::{self, Expr};
use crate::parse::ast::{Alias, Hint, Path, TableArgument, TableArgumentValue, TableKind, TableRef};
use crate::plan::{Lateral, Node, Plan, Scan, TableFunction};
use crate::{Error, Result};

/// A table function with its arguments bound, before it is joined to the rows that it reads.
#[derive(Clone)]
pub(super) struct TableCall {
    pub function: TableFunction,
    pub args: Vec<Expr>,
    pub fields: Vec<Field>,
    condition: Option<Expr>,
}

impl TableCall {
    pub(super) fn joined_to(self, input: Plan, outer: bool) -> Plan {
        let Self { function, args, fields, condition } = self;
        Plan::new(Node::Lateral(Lateral {
            input: Box::new(input),
            function,
            args,
            fields,
            outer,
            condition,
            unread: Vec::new(),
        }))
    }

    /// Keeps the rows that meet a condition over `width` columns of the input, and then the function's.
    pub(super) fn on(mut self, condition: Expr, width: usize) -> Self {
        let condition = condition.rewrite(|part| {
            let position = match part.node {
                expr::Node::Column(column) if column >= width => column - width,
                expr::Node::Column(_) | expr::Node::Outer { .. } => {
                    self.args.push(part.clone());
                    self.fields.len() + self.args.len() - 2
                }
                _ => return None,
            };
            Some(Expr::column(position, part.ty.clone()))
        });
        Self { condition: Some(condition).filter(|condition| *condition != Expr::boolean(true)), ..self }
    }

    pub(super) fn scope(&self, alias: Option<&Alias>) -> Result<Scope> {
        match (alias, &self.fields[..]) {
            // In `UNNEST(tags) AS tag`, the alias also names the one column.
            (Some(Alias { name, columns }), [_]) if columns.is_empty() && self.fields[0].name == "EXPR$0" => {
                Ok(Scope::of(vec![name.text.clone()], [name.text.clone()]))
            }
            _ => aliased(Scope::of(Vec::new(), self.fields.iter().map(|field| field.name.clone())), alias),
        }
    }
}

impl Binder<'_> {
    pub(super) fn table_ref(&mut self, table: &TableRef, table_hints: &TableHints) -> Result<(Plan, Scope)> {
        self.nested(|binder| binder.aliased_table(table, table_hints)).map_err(|error| error.at(table.place))
    }

    fn aliased_table(&mut self, table: &TableRef, table_hints: &TableHints) -> Result<(Plan, Scope)> {
        let plan = match &table.kind {
            TableKind::Join(join) => {
                let (plan, scope) = self.join(join, table_hints, table.place)?;
                return Ok((plan, aliased(scope, table.alias.as_ref())?));
            }
            TableKind::Sample { table: whole, percent, seed } => {
                let (plan, scope) = self.table_ref(whole, table_hints)?;
                let drawn = self.call(
                    crate::function::SAMPLE_DRAW,
                    seed.iter().map(|&seed| Expr::integer(seed.into())).collect(),
                )?;
                let share = Expr::literal(Value::Float(percent / 100.0), Kind::Double);
                let sampled = plan.filter(self.call("<", vec![drawn, share])?).at(table.place);
                return Ok((sampled, aliased(scope, table.alias.as_ref())?));
            }
            TableKind::Named { path, hints } => {
                let (plan, scope) = self.named_table(path, hints)?;
                return Ok((plan.at(table.place), aliased(scope, table.alias.as_ref())?));
            }
            TableKind::File { paths, hints } => {
                Plan::new(Node::Scan(Scan::of(Arc::new(self.file_table(paths, hints, table.place)?))))
            }
            TableKind::Query { query, .. } => self.inner_query(query)?,
            TableKind::Function { name, args } if is_window_function(name) => {
                self.window_function(name, args)?
            }
            TableKind::Function { name, args } if is_changelog_function(name) => {
                self.changelog_function(name, args)?
            }
            TableKind::Function { name, args } if self.source_function(name).is_some() => {
                Plan::new(Node::Scan(Scan::of(Arc::new(self.function_table(name, args)?))))
            }
            TableKind::Function { .. } | TableKind::Unnest { .. } => {
                let mut frame =
                    Frame::new(Plan::unit(), Scope::default(), "the argument of a table function");
                let call = self.table_call(table, &mut frame)?;
                let (scope, width) = (call.scope(table.alias.as_ref())?, frame.plan.width());
                let plan = call.joined_to(frame.plan, false).at(table.place);
                let columns = width..plan.width();
                return Ok((plan.select(columns), scope));
            }
            TableKind::MatchRecognize(clause) => self.match_recognize(clause)?,
            TableKind::Snapshot { .. } => {
                return Err(Error::unsupported("FOR SYSTEM_TIME AS OF anywhere but on the right of a join"));
            }
        };
        let scope = aliased(Scope::of(Vec::new(), plan.names()), table.alias.as_ref())?;
        Ok((plan.at(table.place), scope))
    }

    /// A common table, a view or a table.
    fn named_table(&mut self, path: &Path, hints: &[Hint]) -> Result<(Plan, Scope)> {
        let refuse_hints = || match hints.iter().find(|hint| hint.is("OPTIONS")) {
            Some(hint) => {
                Err(Error::invalid(format_args!("`{path}` is a view, and only a table takes OPTIONS"))
                    .at(hint.name.place))
            }
            None => Ok(()),
        };
        let tables = &self.surroundings.common_tables;
        if let Some(common) =
            tables.iter().rev().find(|table| path.0.len() == 1 && table.name == path.last().text)
        {
            refuse_hints()?;
            let mut plan = common.plan.clone();
            if common.levels > 0 {
                push_down(&mut plan, self.surroundings.levels.len() - common.levels, 0);
            }
            self.count_copy(&plan)?;
            let scope = Scope::of(vec![path.to_string()], plan.names());
            return Ok((plan, scope));
        }
        let (name, entry) =
            self.catalog.find(path, &self.surroundings.database).map_err(|error| match looks_like_a_file(
                path,
            ) {
                true => error.with_hint(format_args!("to read a file, write FROM '{path}'")),
                false => error.suggest(&path.last().text, tables.iter().map(|table| &table.name)),
            })?;
        if self.surroundings.expansion.is_none() {
            self.named.push((path.clone(), name.clone()));
        }
        let plan =
            match &entry {
                CatalogEntry::Table(definition)
                    if !self.context.batch && definition.watermark.as_ref().is_some_and(is_from_source) =>
                {
                    return Err(Error::unsupported(
                        "SOURCE_WATERMARK() with this table's connector, which has no watermarks of its own,",
                    )
                    .with_hint("write an expression such as ts - INTERVAL '5' SECOND"));
                }
                CatalogEntry::Table(definition) => Plan::new(Node::Scan(Scan::of(Arc::new(
                    self.hinted_table(name.to_string(), definition, hints)?,
                )))),
                CatalogEntry::View(view) => {
                    refuse_hints()?;
                    self.view(view)?
                }
            };
        let mut scope = Scope::of(name.parts(), plan.names());
        if let CatalogEntry::Table(definition) = &entry {
            let set = ExpansionStrategy::of(&self.context.settings)?;
            scope.hidden = self.surroundings.expansion.unwrap_or(set).hidden(definition);
        }
        Ok((plan, scope))
    }

    /// `UNNEST(…)` or a function that makes rows of one row's values.
    pub(super) fn table_call(&mut self, table: &TableRef, frame: &mut Frame) -> Result<TableCall> {
        frame.clause = "the argument of a table function";
        match &table.kind {
            TableKind::Unnest { args, ordinality } => unnest(self.exprs(args, frame)?, *ordinality),
            TableKind::Function { name, args } => self.user_table_call(name, args, frame),
            _ => Err(Error::internal("not a table function")),
        }
        .map_err(|error| error.at(table.place))
    }

    fn user_table_call(
        &mut self,
        name: &Path,
        args: &[TableArgument],
        frame: &mut Frame,
    ) -> Result<TableCall> {
        let Some(callee) = self.user_function(name)?.filter(|callee| callee.kind() == FunctionKind::Table)
        else {
            return Err(self.no_table_function(name));
        };
        let mut values = Vec::new();
        for TableArgument { name: parameter, value, place } in args {
            let TableArgumentValue::Scalar(value) = value else {
                return Err(Error::invalid(format_args!("`{name}` takes only values")).at(*place));
            };
            values.push((parameter.as_ref(), self.expr(value, frame)?));
        }
        let (UserFunction::Table(function), args) = callee.fit(values)? else {
            return Err(Error::internal("not a table function"));
        };
        unnest(vec![function.call(&callee.name, args, &self.context.functions)?], false)
    }
}

fn looks_like_a_file(path: &Path) -> bool {
    let written = path.to_string();
    written.contains('/')
        || [".csv", ".tsv", ".json", ".parquet", ".orc", ".avro"]
            .iter()
            .any(|ending| written.ends_with(ending))
}

fn unnest(args: Vec<Expr>, ordinality: bool) -> Result<TableCall> {
    let [collection] = &args[..] else {
        return Err(Error::unsupported("UNNEST of other than one collection"));
    };
    let mut fields = match collection.kind() {
        Kind::Array(element) | Kind::Multiset(element) => match &element.kind {
            Kind::Row(fields) => {
                let widened = |field: &Field| {
                    Field::new(&field.name, field.ty.with_nullable(field.ty.nullable || element.nullable))
                };
                fields.iter().map(widened).collect()
            }
            _ => vec![Field::new("EXPR$0", (**element).clone())],
        },
        Kind::Map(key, value) => {
            vec![Field::new("KEY", (**key).clone()), Field::new("VALUE", (**value).clone())]
        }
        other => {
            return Err(Error::invalid(format_args!(
                "UNNEST takes an ARRAY, a MAP or a MULTISET, not {other}"
            )));
        }
    };
    fields.extend(ordinality.then(|| Field::new("ORDINALITY", Kind::Int.not_null())));
    Ok(TableCall { function: TableFunction::Unnest { ordinality }, args, fields, condition: None })
}

/// An alias hides the names of the tables behind it.
pub(super) fn aliased(mut scope: Scope, alias: Option<&Alias>) -> Result<Scope> {
    let Some(Alias { name, columns }) = alias else { return Ok(scope) };
    let names = match columns.is_empty() {
        true => unique_names(scope.columns.iter().map(|(name, _)| name.clone())),
        false => column_list(columns, scope.columns.len())?,
    };
    scope.columns.iter_mut().zip(names).for_each(|((old, _), new)| *old = new);
    scope.unaliased = scope.sole_name().map(str::to_owned);
    scope.relations =
        vec![super::scope::Relation { name: vec![name.text.clone()], columns: scope.columns.clone() }];
    Ok(scope)
}
