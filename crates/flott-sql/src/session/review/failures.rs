//! The definitions that have been refused, so that what needs them is not blamed.

use std::collections::BTreeMap;

use flott_plan::catalog::{Catalog, Database, FullName, TableDefinition};
use flott_plan::parse::ast::{
    ColumnDefinitionKind, CreateTable, Definition, LibraryChange, Path, StatementKind, TableChange,
};
use flott_plan::parse::{ParsedStatement, Target, Verb};

use crate::Place;
use crate::session::settings::RUNTIME_MODE;
use crate::session::state::SessionState;

/// Why a statement cannot be checked in full. One that fails for it hands it on to what it defines.
pub(super) type Cause = String;

pub(super) fn refused_at(what: impl std::fmt::Display, place: Place) -> Cause {
    format!("{what} is refused at line {}", place.line)
}

#[derive(Default)]
pub(super) struct Failures {
    /// Views too. Each has its stored columns and its options, if those could be told.
    pub tables: BTreeMap<FullName, (Cause, Option<TableDefinition>)>,
    /// By their own names in lower case.
    functions: BTreeMap<String, Cause>,
    databases: BTreeMap<Database, Cause>,
    /// An empty catalog in memory stands in for each.
    pub catalogs: BTreeMap<String, Cause>,
    pub jar: Option<Cause>,
    pub module: Option<Cause>,
    /// While the script takes its statements to be in another dialect.
    pub dialect: Option<Cause>,
}

impl Failures {
    pub(super) fn of_function(&self, name: &Path) -> Option<&Cause> {
        self.functions.get(&name.last().text.to_lowercase())
    }

    /// Why what is looked for in a database may be missing.
    pub(super) fn of_database(&self, database: &Database) -> Option<&Cause> {
        self.catalogs.get(&database.catalog).or_else(|| self.databases.get(database))
    }

    /// Why a table or a view is missing, or is not as the script has defined it.
    pub(super) fn of_table(&self, path: &Path, from: &Database, catalog: &Catalog) -> Option<&Cause> {
        let name = FullName::of(path, from).ok()?;
        let missing = || self.of_database(&name.database).filter(|_| catalog.find(path, from).is_err());
        self.tables.get(&name).map(|(cause, _)| cause).or_else(missing)
    }

    /// Why a definition cannot reach what it is about.
    pub(super) fn of_target(&self, (verb, target): &(Verb, Target), catalog: &Catalog) -> Option<&Cause> {
        let from = catalog.current();
        let missing = |database: Database| {
            self.of_database(&database).filter(|_| catalog.require_database(&database).is_err())
        };
        match (verb, target) {
            (Verb::Create, Target::Table(path) | Target::View(path) | Target::Function(path)) => {
                missing(FullName::of(path, from).ok()?.database)
            }
            (_, Target::Table(path) | Target::View(path)) => self.of_table(path, from, catalog),
            (_, Target::Function(path)) => self.of_function(path),
            (Verb::Create, _) => None,
            (_, Target::Database(path)) => missing(Database::of(&path.0, from).ok()?),
            (_, Target::Catalog(name)) => self.catalogs.get(&name.text),
        }
    }

    pub(super) fn note_success(&mut self, parsed: &ParsedStatement, from: &Database) {
        match (&parsed.target, parsed.statement.as_ref().map(|statement| &statement.kind)) {
            (Some((Verb::Create | Verb::Drop, target)), _) => self.forget(target, from),
            (_, Some(StatementKind::Set(setting))) if setting.key.text == DIALECT => self.dialect = None,
            (_, Some(StatementKind::Reset(key))) if key.as_ref().is_none_or(|key| key.text == DIALECT) => {
                self.dialect = None;
            }
            _ => {}
        }
    }

    fn forget(&mut self, target: &Target, from: &Database) {
        match target {
            Target::Table(path) | Target::View(path) => {
                self.tables.retain(|name, _| FullName::of(path, from).ok().as_ref() != Some(name));
            }
            Target::Function(path) => drop(self.functions.remove(&path.last().text.to_lowercase())),
            Target::Database(_) | Target::Catalog(_) => {}
        }
    }

    /// Leaves `state` as close as it can be to what the statement meant. `inherited` is why it failed, if it has no
    /// fault of its own.
    pub(super) fn note_failure(
        &mut self,
        parsed: &ParsedStatement,
        inherited: Option<Cause>,
        state: &mut SessionState,
    ) {
        let cause = |what: String| inherited.clone().unwrap_or_else(|| refused_at(what, parsed.place));
        let kind = parsed.statement.as_ref().map(|statement| &statement.kind);
        match kind {
            Some(StatementKind::Set(setting)) if setting.key.text == DIALECT => {
                self.dialect = Some(cause(format!("the dialect '{}'", setting.value)));
            }
            // It refuses only what neither mode takes.
            Some(StatementKind::Set(setting)) if setting.key.text == RUNTIME_MODE => {
                state.settings.set(RUNTIME_MODE, "AUTOMATIC");
            }
            Some(StatementKind::Define(Definition::Library(LibraryChange::AddJar(_)))) => {
                self.jar.get_or_insert_with(|| cause("a jar".into()));
            }
            Some(StatementKind::Define(Definition::Library(LibraryChange::LoadModule(name)))) => {
                self.module.get_or_insert_with(|| cause(format!("the module `{name}`")));
            }
            _ => {}
        }
        let (Some((verb, target)), from) = (&parsed.target, state.catalog.current().clone()) else { return };
        match target {
            _ if *verb == Verb::Drop => self.forget(target, &from),
            Target::Table(path) | Target::View(path) => {
                let Ok(mut name) = FullName::of(path, &from) else { return };
                let noun = if matches!(target, Target::View(_)) { "view" } else { "table" };
                let mut stored = None;
                match kind {
                    Some(StatementKind::Define(Definition::CreateTable(create))) => {
                        stored = stored_part(create)
                    }
                    Some(StatementKind::Define(
                        Definition::RenameView { to, .. }
                        | Definition::AlterTable { change: TableChange::Rename(to), .. },
                    )) => name.name.clone_from(&to.last().text),
                    _ => {}
                }
                self.tables.entry(name).or_insert((cause(format!("the {noun} `{path}`")), stored));
            }
            Target::Function(path) => {
                self.functions
                    .insert(path.last().text.to_lowercase(), cause(format!("the function `{path}`")));
            }
            Target::Database(path) if *verb != Verb::Alter => {
                let Ok(database) = Database::of(&path.0, &from) else { return };
                self.databases.entry(database.clone()).or_insert(cause(format!("the database `{path}`")));
                if *verb == Verb::Use {
                    state.catalog.assume_current(database);
                }
            }
            Target::Catalog(name) if state.catalog.require_catalog(&name.text).is_err() => {
                self.lose_catalog(&name.text, cause(format!("the catalog `{name}`")), state);
                if *verb == Verb::Use {
                    // The catalog that stands in has its default database.
                    let _ = state.catalog.use_catalog(&name.text);
                }
            }
            Target::Database(_) | Target::Catalog(_) => {}
        }
    }

    pub(super) fn lose_catalog(&mut self, name: &str, cause: Cause, state: &mut SessionState) {
        state.catalog.stand_in_for(name);
        self.catalogs.insert(name.to_owned(), cause);
    }
}

const DIALECT: &str = "table.sql-dialect";

/// All that a connector is told of a table.
fn stored_part(create: &CreateTable) -> Option<TableDefinition> {
    let mut table = TableDefinition::declared(create).ok().filter(|_| create.like.is_none())?;
    table.columns.retain(|column| !matches!(column.kind, ColumnDefinitionKind::Computed(_)));
    table.watermark = None;
    Some(table)
}
