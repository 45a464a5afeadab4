//! The statements of a script that have changed an external catalog, or a table in place, already.
//!
//! A script that resumes must not do them again: a second `DROP TABLE` would lose the rows that its jobs have
//! committed, and a second `CREATE TABLE` would fail. Each is known by what it does to which table, so its spelling,
//! its place and the name that the script gives the catalog play no role.

use flott_plan::catalog::{Database, FullName};
use flott_plan::parse::ast::{
    ColumnDefinitionKind, ColumnPosition, CreateTable, Definition, Job, Path, Property, Statement,
    StatementKind, TableChange, TableElement,
};
use flott_plan::stored_names::digest;
use flott_runtime::JobOptions;
use hashbrown::HashMap;
use itertools::Itertools;

use crate::session::settings::job_options;
use crate::session::state::SessionState;
use crate::{Error, ErrorKind, Result};

/// It counts the statements that it is asked about, so each pass over a script takes a clone.
#[derive(Clone, Default)]
pub(crate) struct Journal {
    /// Those of the script's first `INSERT`, beside whose checkpoints the journal lies.
    options: Option<JobOptions>,
    done: Vec<String>,
    seen: HashMap<String, usize>,
}

/// A statement that is about an external catalog.
pub(crate) struct CatalogStep {
    name: String,
    /// Whether an earlier run has done it.
    pub is_done: bool,
    /// Whether it would change the catalog if what it names were there, as on a later run.
    pub may_destroy: bool,
}

impl Journal {
    pub(crate) fn open(statements: &[Statement], state: &SessionState) -> Result<Self> {
        let writes = |statement: &Statement| {
            matches!(statement.kind, StatementKind::Job(Job::Inserts(_) | Job::CreateTableAs(..)))
        };
        let Some(first) = statements.iter().position(writes) else { return Ok(Self::default()) };
        let mut state = state.clone();
        for statement in &statements[..first] {
            if matches!(statement.kind, StatementKind::Set(_) | StatementKind::Reset(_)) {
                state.perform(statement, false).map_err(|error| error.at(statement.place))?;
            }
        }
        let options = job_options(&state.settings).map_err(|error| error.at(statements[first].place))?;
        Ok(Self { done: options.done_steps()?, options: Some(options), seen: HashMap::new() })
    }

    /// `state` is the session as the statement finds it.
    pub(crate) fn step(&mut self, statement: &Statement, state: &SessionState) -> Option<CatalogStep> {
        let mut counted = |text: &str| {
            let digest = digest(text);
            format!(
                "{digest}-{}",
                self.seen.entry(digest.clone()).and_modify(|count| *count += 1).or_default()
            )
        };
        // The first release knew a statement by its text.
        let by_text = counted(&statement.written.split_whitespace().join(" "));
        let (form, may_destroy) = parsed_form(statement, state)?;
        let name = counted(&form);
        let is_done = self.done.contains(&name) || self.done.contains(&by_text);
        Some(CatalogStep { name, is_done, may_destroy })
    }

    /// A statement may fail because one that is skipped is needed again, or because it has been edited.
    pub(crate) fn explain(&self, error: Error) -> Error {
        if self.done.is_empty() || error.kind() != ErrorKind::Invalid || error.hint().is_some() {
            return error;
        }
        error.with_hint(
            "changes to a catalog that an earlier run has made are skipped; --fresh makes them again",
        )
    }

    pub(crate) fn record(&self, step: &CatalogStep) -> Result<()> {
        let options = self.options.as_ref().filter(|_| !self.done.contains(&step.name));
        Ok(options.map_or(Ok(()), |options| options.note_step(&step.name))?)
    }
}

/// What a statement does to an external catalog, and whether that removes or changes what is there.
fn parsed_form(statement: &Statement, state: &SessionState) -> Option<(String, bool)> {
    let current = state.catalog.current();
    let external = |database: Database| state.catalog.external(&database.catalog).map(|_| database.name);
    let database = |path: &Path| external(Database::of(&path.0, current).ok()?);
    let table = |path: &Path| {
        let FullName { database, name } = FullName::of(path, current).ok()?;
        Some(format!("{:?}", (external(database)?, name)))
    };
    let create = |create: &CreateTable| {
        let (name, columns) =
            (table(&create.name).filter(|_| !create.temporary)?, elements(&create.elements));
        let partitions = create.partitioned_by.iter().format(", ");
        Some((
            format!("create table {name} ({columns}) by ({partitions}) with ({})", options(&create.options)),
            false,
        ))
    };
    match &statement.kind {
        StatementKind::Edit(edit) => {
            let FullName { database, name } = FullName::of(&edit.table, current).ok()?;
            let is_whole = edit.filter.is_none() && edit.assignments.is_empty();
            let how = if is_whole {
                String::new()
            } else {
                statement.shown.to_lowercase().split_whitespace().collect()
            };
            Some((format!("edit {:?} {how}", (database.name, name)), false))
        }
        StatementKind::Job(Job::CreateTableAs(table, _)) => create(table),
        StatementKind::Define(definition) => match definition {
            Definition::CreateTable(table) => create(table),
            Definition::CreateDatabase { name, .. } => {
                Some((format!("create database {}", database(name)?), false))
            }
            Definition::DropDatabase { name, .. } => {
                Some((format!("drop database {}", database(name)?), true))
            }
            Definition::Drop { name, view: false, temporary: false, .. } => {
                Some((format!("drop table {}", table(name)?), true))
            }
            Definition::AlterTable { name, change, .. } => {
                Some((format!("alter table {} {}", table(name)?, alteration(change)), true))
            }
            _ => None,
        },
        _ => None,
    }
}

fn alteration(change: &TableChange) -> String {
    match change {
        TableChange::Set(properties) => format!("set {}", options(properties)),
        TableChange::Reset(keys) => format!("reset {}", keys.iter().sorted().format(", ")),
        TableChange::Rename(to) => format!("rename to {}", to.last()),
        TableChange::RenameColumn(old, new) => format!("rename {old} to {new}"),
        TableChange::Add(added) => format!("add {}", elements(added)),
        TableChange::Modify(modified) => format!("modify {}", elements(modified)),
        TableChange::DropColumns(names) => {
            format!("drop {}", names.iter().map(|name| &name.text).sorted().format(", "))
        }
        TableChange::DropPrimaryKey(_) => "drop the key".to_owned(),
        TableChange::Distribute { .. } | TableChange::Partitions { .. } => "layout".to_owned(),
        TableChange::DropWatermark => "drop the watermark".to_owned(),
    }
}

/// An external catalog keeps no computed or metadata columns and no watermarks, so those need no detail.
fn elements(elements: &[TableElement]) -> String {
    let element = |element: &TableElement| match element {
        TableElement::Column(column) => {
            let ty = if let ColumnDefinitionKind::Physical(ty) = &column.kind {
                ty.to_string()
            } else {
                String::new()
            };
            let position = match &column.position {
                Some(ColumnPosition::First) => " first".to_owned(),
                Some(ColumnPosition::After(other)) => format!(" after {other}"),
                None => String::new(),
            };
            format!("{} {ty}{position}", column.name)
        }
        TableElement::PrimaryKey(key) => format!("key ({})", key.columns.iter().format(", ")),
        TableElement::Watermark(mark) => format!("watermark for {}", mark.column),
    };
    let (columns, others): (Vec<_>, Vec<_>) =
        elements.iter().partition(|one| matches!(one, TableElement::Column(_)));
    columns.into_iter().chain(others).map(element).join(", ")
}

fn options(properties: &[Property]) -> String {
    properties
        .iter()
        .map(|property| format!("{:?}", (&property.key.text, &property.value)))
        .sorted()
        .join(", ")
}
