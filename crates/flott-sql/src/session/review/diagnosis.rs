//! Checks each table and function that a statement names, apart from the others.

use std::collections::{BTreeMap, BTreeSet};

use flott_plan::bind::Binder;
use flott_plan::catalog::{CatalogEntry, Database, FullName, TableDefinition};
use flott_plan::connect::{Access, refused_options};
use flott_plan::context::QueryContext;
use flott_plan::parse::ast::{Hint, Path, Reference};

use super::failures::{Cause, Failures, refused_at};
use crate::session::settings::{self, ExecutionMode};
use crate::session::state::SessionState;
use crate::{Error, Place};

/// Where the script has named a table's option, or with `None` the table.
pub(super) type Declarations = BTreeMap<(FullName, Option<String>), Place>;

/// What is wrong with a statement, or with one `INSERT` of a set.
#[derive(Default)]
pub(super) struct Diagnosis {
    pub refusals: Vec<Error>,
    /// Those of functions that are declared and cannot be loaded, which are the same for every call.
    pub load_failures: Vec<Error>,
    /// Why it cannot be planned at all.
    pub missing: Vec<Cause>,
    /// What planning may fail with that is accounted for, each with its cause unless the statement has the fault.
    pub expected: BTreeMap<String, Option<Cause>>,
}

pub(super) struct ReferenceCheck<'a> {
    pub state: &'a SessionState,
    pub failures: &'a Failures,
    pub declarations: &'a Declarations,
    pub found: &'a mut Diagnosis,
}

impl ReferenceCheck<'_> {
    pub(super) fn run(mut self, references: &[Reference]) {
        let state = self.state;
        // Settings that make no context fail the planning too.
        let Ok(context) = state.context(settings::mode(&state.settings) != ExecutionMode::Streaming) else {
            return;
        };
        let (from, mut views, mut functions) = (state.catalog.current(), BTreeSet::new(), BTreeSet::new());
        for &reference in references {
            let (name, is_in_from) = match reference {
                Reference::Function(name) => (name, false),
                Reference::TableFunction(name) => (name, true),
                Reference::Read(path, _) | Reference::Written(path, _) | Reference::Named(path) => {
                    self.table(reference, from, path.place(), &mut views, &context);
                    continue;
                }
            };
            if functions.insert((name.to_string().to_lowercase(), is_in_from)) {
                self.function(name, is_in_from, &context);
            }
        }
    }

    fn function(&mut self, name: &Path, is_in_from: bool, context: &QueryContext) {
        let binder = Binder::new(&self.state.catalog, context);
        if let Err(error) = binder.load_function(name) {
            let cause = self.failures.jar.clone().unwrap_or_else(|| {
                self.found.load_failures.push(error);
                format!("the function `{name}` cannot be loaded")
            });
            self.found.missing.push(cause);
        } else if let Err(error) = binder.require_function(name, is_in_from) {
            match self.failures.of_function(name) {
                Some(cause) => self.found.missing.push(cause.clone()),
                None => self.refuse(error, None),
            }
        }
    }

    /// `place` is where the statement names the table, or a view over it. `views` are those that have been checked.
    fn table(
        &mut self,
        reference: Reference,
        from: &Database,
        place: Place,
        views: &mut BTreeSet<FullName>,
        context: &QueryContext,
    ) {
        let (path, hints, access) = match reference {
            Reference::Read(path, hints) => (path, hints, Some(Access::Read)),
            Reference::Written(path, hints) => (path, hints, Some(Access::Write)),
            Reference::Named(path) => (path, &[][..], None),
            Reference::Function(_) | Reference::TableFunction(_) => return,
        };
        let (catalog, failures) = (&self.state.catalog, self.failures);
        if let Some(cause) = failures.of_table(path, from, catalog) {
            self.found.missing.push(cause.clone());
            let failed = FullName::of(path, from).ok().and_then(|name| failures.tables.get_key_value(&name));
            if let (Some((name, (_, Some(stored)))), Some(access)) = (failed, access) {
                self.options(name, stored, hints, access, place, context);
            }
            return;
        }
        match (catalog.find(path, from), access) {
            (Err(error), _) => self.refuse(error, None),
            (Ok((name, CatalogEntry::Table(table))), _) => {
                let lost = failures.catalogs.get(&name.database.catalog);
                match (lost.filter(|_| !table.options.contains_key("connector")), access) {
                    // The catalog would have been its connector. Its columns are known all the same.
                    (Some(cause), _) => {
                        let refused = self.refused(&name, &table, hints, Access::Read, context);
                        let messages = refused.into_iter().map(|(_, error)| error.message().to_owned());
                        self.found.expected.extend(messages.map(|message| (message, Some(cause.clone()))));
                    }
                    (None, Some(access)) => self.options(&name, &table, hints, access, place, context),
                    (None, None) => {}
                }
            }
            (Ok((name, CatalogEntry::View(view))), Some(Access::Read)) if views.insert(name.clone()) => {
                for inner in view.query.tree.references() {
                    self.table(inner, &view.database, place, views, context);
                }
            }
            (Ok(_), _) => {}
        }
    }

    fn options(
        &mut self,
        name: &FullName,
        table: &TableDefinition,
        hints: &[Hint],
        access: Access,
        used_at: Place,
        context: &QueryContext,
    ) {
        for (key, error) in self.refused(name, table, hints, access, context) {
            let declared = |key| self.declarations.get(&(name.clone(), key)).copied();
            let hinted = key.as_ref().and_then(|key| hints.iter().find_map(|hint| hint.place_of_option(key)));
            let place = hinted.or_else(|| declared(key)).or_else(|| declared(None)).unwrap_or(used_at);
            self.refuse(error.at(place), Some(refused_at(format_args!("the table `{name}`"), place)));
        }
    }

    fn refused(
        &self,
        name: &FullName,
        table: &TableDefinition,
        hints: &[Hint],
        access: Access,
        context: &QueryContext,
    ) -> Vec<(Option<String>, Error)> {
        let table = Binder::new(&self.state.catalog, context).hinted_table(name.to_string(), table, hints);
        table.map(|table| refused_options(&table, access, context)).unwrap_or_default()
    }

    fn refuse(&mut self, error: Error, cause: Option<Cause>) {
        if self.found.expected.insert(error.message().to_owned(), cause).is_none() {
            self.found.refusals.push(error);
        }
    }
}
