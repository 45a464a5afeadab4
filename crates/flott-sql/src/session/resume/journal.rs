//! The statements of a script that have changed an external catalog, changed a table in place, or copied to a file.
//!
//! A script that resumes must not do them again: a second `DROP TABLE` would lose the rows that its jobs have
//! committed, and a second `CREATE TABLE` would fail. Each is known by what it does to which table, so its spelling,
//! its place and the name that the script gives the catalog play no role. Only digests are stored.

use flott_plan::catalog::{Database, FullName};
use flott_plan::parse::ast::{
    ColumnDefinitionKind, ColumnPosition, CreateTable, Definition, Job, Path, Property, Statement,
    StatementKind, TableChange, TableElement,
};
use flott_plan::stored_names::digest;
use flott_runtime::JobOptions;
use hashbrown::HashMap;
use itertools::Itertools;

use super::edits::RowStep;
use crate::session::settings::job_options;
use crate::session::state::SessionState;
use crate::{Error, ErrorKind, Place, Result};

/// Marks the steps of a script with no `INSERT`. They are kept only until it has run to its end.
const UNFINISHED: &str = "unfinished-";

/// It counts the statements that it is asked about, so each pass over a script takes a clone.
#[derive(Clone, Default)]
pub(crate) struct Journal {
    /// Those of the script's first `INSERT`, beside whose checkpoints the journal lies, or else of its first edit.
    options: Option<JobOptions>,
    /// What its stored names start with.
    prefix: &'static str,
    done: Vec<String>,
    seen: HashMap<String, usize>,
}

/// A statement that changes something outside the session, and has no checkpoints.
pub(crate) struct CatalogStep {
    name: String,
    pub(super) place: Place,
    /// For an edit or a `COPY`.
    pub(super) rows: Option<RowStep>,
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
        // After a script's last statement nothing can fail.
        let edits =
            || statements.split_last()?.1.iter().position(|one| matches!(one.kind, StatementKind::Edit(_)));
        let first = statements.iter().position(writes).map(|first| (first, ""));
        let Some((first, prefix)) = first.or_else(|| Some((edits()?, UNFINISHED))) else {
            return Ok(Self::default());
        };
        let mut state = state.clone();
        for statement in &statements[..first] {
            if matches!(statement.kind, StatementKind::Set(_) | StatementKind::Reset(_)) {
                state.perform(statement, false).map_err(|error| error.at(statement.place))?;
            }
        }
        let options = job_options(&state.settings).map_err(|error| error.at(statements[first].place))?;
        let own = |name: String| {
            Some(name.strip_prefix(prefix).filter(|rest| !rest.starts_with(UNFINISHED))?.to_owned())
        };
        let done = options.done_steps()?.into_iter().filter_map(own).collect();
        Ok(Self { done, options: Some(options), prefix, seen: HashMap::new() })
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
        let (place, rows) =
            (statement.place, self.options.as_ref().and_then(|_| RowStep::of(statement, state)));
        let (name, may_destroy) = match &rows {
            Some((rows, form)) => (rows.name_prefix() + &counted(&(rows.name_prefix() + form)), false),
            None => parsed_form(statement, state).map(|(form, may_destroy)| (counted(&form), may_destroy))?,
        };
        let is_done = self.done.contains(&name) || self.done.contains(&by_text);
        let is_done = is_done && !state.script.repeated.contains(&place);
        Some(CatalogStep { name, place, rows: rows.map(|(rows, _)| rows), is_done, may_destroy })
    }

    /// Whether a step whose name starts so has been done, and is none of these.
    pub(super) fn has_other(&self, prefix: &str, steps: &[CatalogStep]) -> bool {
        self.done.iter().any(|name| name.starts_with(prefix) && steps.iter().all(|step| step.name != *name))
    }

    pub(crate) fn forget_if_fresh(&self) -> Result<()> {
        if self.options.as_ref().is_some_and(JobOptions::is_fresh) { self.finish() } else { Ok(()) }
    }

    /// Lets a script with no `INSERT` start from its beginning the next time.
    pub(crate) fn finish(&self) -> Result<()> {
        let options = self.options.as_ref().filter(|_| self.prefix == UNFINISHED);
        Ok(options.map_or(Ok(()), |options| options.forget_steps(UNFINISHED))?)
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
        Ok(options.map_or(Ok(()), |options| options.note_step(&format!("{}{}", self.prefix, step.name)))?)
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
            Definition::CreateView(view) if !view.temporary => {
                let (name, columns) = (table(&view.name)?, view.columns.iter().format(", "));
                Some((format!("create view {name} ({columns}) as {}", words(&view.query.text)), false))
            }
            Definition::Drop { name, view: true, temporary: false, .. } => {
                Some((format!("drop view {}", table(name)?), true))
            }
            Definition::RenameView { name, to } => {
                Some((format!("rename view {} to {}", table(name)?, to.last()), true))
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
        TableChange::Distribute { distribution, .. } => format!("layout {}", distribution.iter().format("")),
        TableChange::Partitions { specs, adds, .. } => {
            let values = specs.iter().flatten().map(|(column, value)| format!("{column} = {value:?}"));
            format!("{} partitions {}", if *adds { "add" } else { "drop" }, values.format(", "))
        }
        TableChange::DropWatermark => "drop the watermark".to_owned(),
    }
}

fn words(sql: &str) -> String {
    sql.split_whitespace().join(" ")
}

fn elements(elements: &[TableElement]) -> String {
    let element = |element: &TableElement| match element {
        TableElement::Column(column) => {
            let ty = match &column.kind {
                ColumnDefinitionKind::Physical(ty) => ty.to_string(),
                ColumnDefinitionKind::Computed(expr) => format!("as {}", words(&expr.text)),
                ColumnDefinitionKind::Metadata { ty, key, is_virtual } => {
                    format!("{ty} from {key:?} {is_virtual}")
                }
            };
            let position = match &column.position {
                Some(ColumnPosition::First) => " first".to_owned(),
                Some(ColumnPosition::After(other)) => format!(" after {other}"),
                None => String::new(),
            };
            format!("{} {ty}{position}", column.name)
        }
        TableElement::PrimaryKey(key) => format!("key ({})", key.columns.iter().format(", ")),
        TableElement::Watermark(mark) => {
            format!("watermark for {} as {}", mark.column, words(&mark.expr.text))
        }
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
