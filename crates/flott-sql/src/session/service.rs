//! What the gateway and the shell need beside running statements, above all to share, store and restore definitions.

use std::collections::BTreeMap;

use flott_plan::bind::Binder;
use flott_plan::catalog::{Catalog, StoredCatalog};
use flott_plan::connect::escaped_setting;
use flott_plan::parse::ast::{CreateTable, NameFilter, Query};
use flott_plan::plan::Node;
use flott_runtime::{JobHandle, JobOptions, Settings, keys};
use flott_table::types::{Schema, SessionZone};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::output::Rows;
use super::state::SessionState;
use super::{Session, settings, show, with_stack};
use crate::{Error, Result};

/// A session's catalog, jars and [own](Session::inherit_settings) settings, with their secrets. Later releases must
/// read its JSON.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredSession {
    catalog: StoredCatalog,
    jars: Vec<String>,
    /// By their keys, as `SET` would be given them.
    pub settings: BTreeMap<String, String>,
}

#[doc(hidden)]
impl Session {
    /// The settings so far are the process's. They are not stored, so that a restart may change them.
    pub fn inherit_settings(&mut self) {
        let state = &mut self.core().state;
        state.inherited = state.settings.clone();
    }

    pub fn settings(&self) -> Settings {
        self.core().state.settings.clone()
    }

    pub fn job_options(&self) -> Result<JobOptions> {
        settings::job_options(&self.settings())
    }

    pub fn time_zone(&self) -> Result<SessionZone> {
        settings::zone(&self.settings())
    }

    pub fn catalog(&self) -> Catalog {
        self.core().state.catalog.clone()
    }

    /// Takes settings away, under their names of today and of Flink 1.
    pub fn unset(&mut self, keys: &[&str]) {
        let state = &mut self.core().state;
        state.settings = settings::without(&state.settings, keys);
    }

    /// A clone whose statements neither resume nor leave anything to resume from.
    pub fn without_checkpoints(&self) -> Self {
        let mut session = self.clone();
        session.unset(&[keys::CHECKPOINT_DIR, keys::RESTORE_PATH, keys::FRESH, keys::REWIND]);
        session
    }

    /// Takes over all that statements have made of a clone, but for its settings.
    pub fn adopt_definitions(&mut self, clone: &Self) {
        let (mut adopted, mut own) = (clone.core().clone(), self.core());
        std::mem::swap(&mut adopted.state.settings, &mut own.state.settings);
        std::mem::swap(&mut adopted.state.defaults, &mut own.state.defaults);
        adopted.state.script = Default::default();
        *own = adopted;
    }

    /// Takes over the catalogs of `other`, with all that is permanent in them.
    pub fn adopt_permanent(&mut self, other: &Self) {
        let catalog = other.catalog();
        self.core().state.catalog.adopt_permanent(&catalog);
    }

    pub fn store(&self) -> StoredSession {
        let state = &self.core().state;
        StoredSession {
            catalog: state.catalog.store(),
            jars: state.library.jars.clone(),
            settings: state.own_settings(),
        }
    }

    /// What was stored, with this session's catalogs and all that is permanent in them.
    pub fn renewed(&self, stored: StoredSession) -> Result<StoredSession> {
        with_stack(|| {
            let mut catalog = Catalog::restore(stored.catalog)?;
            catalog.adopt_permanent(&self.core().state.catalog);
            Ok(StoredSession { catalog: catalog.store(), ..stored })
        })
    }

    /// A clone of this session with what was stored. It asks no service.
    pub fn restored(&self, stored: StoredSession) -> Result<Self> {
        let session = self.clone();
        with_stack(|| {
            let state = &mut session.core().state;
            stored.settings.iter().try_for_each(|(key, written)| state.set_as_written(key, written))?;
            (state.catalog, state.library.jars) = (Catalog::restore(stored.catalog)?, stored.jars);
            state.catalog.declarations().clone().into_keys().try_for_each(|name| state.reopen_catalog(&name))
        })?;
        Ok(session)
    }

    /// The columns that a query gives.
    pub fn columns_of(&self, query: &Query) -> Result<Schema> {
        with_stack(|| self.core().state.columns_of(query))
    }

    /// Whether all that a query reads comes to an end.
    pub fn is_bounded(&self, query: &Query) -> Result<bool> {
        with_stack(|| self.core().state.is_bounded(query))
    }

    /// Makes the table of `CREATE TABLE … AS`, and leaves it empty.
    pub fn create_table_for(&mut self, create: &CreateTable, columns: &Schema) -> Result<()> {
        with_stack(|| {
            let state = &mut self.core().state;
            let created = state.create_table(create, Some(columns));
            state.catalog.settle(created.is_ok()).and(created.map(drop))
        })
    }
}

/// Does what `STOP JOB` says, and gives the savepoint's location. It does not wait for the job to end.
pub fn stop_job(job: &JobHandle, savepoint: bool, drain: bool) -> Result<Option<String>> {
    if savepoint {
        let folder = job.layout().savepoint_folder.clone().ok_or_else(|| {
            let key = keys::SAVEPOINT_DIR;
            Error::invalid(format_args!("a savepoint needs a folder, and the job was started without {key}"))
        })?;
        return Ok(Some(job.stop_with_savepoint(&folder, drain)?));
    }
    if drain {
        job.drain()
    } else {
        job.stop()
    }
    Ok(None)
}

/// The result of a `SHOW` that has one column.
pub fn listing(title: &str, names: &[String], like: Option<&NameFilter>) -> Result<Rows> {
    show::rows(&[title], names.iter().map(|name| vec![show::string(name)]).collect(), like)
}

impl SessionState {
    /// As `SET` would be given them, so that a variable's value is never stored.
    pub(super) fn own_settings(&self) -> BTreeMap<String, String> {
        let written = |key: &str, value: &str| match self.variable_settings.get(key) {
            Some((read, written)) if read == value => written.clone(),
            _ => escaped_setting(key, value),
        };
        let own = self.settings.iter().filter(|(key, value)| self.inherited.get(key) != Some(value));
        own.map(|(key, value)| (key.to_owned(), written(key, value))).collect()
    }

    fn is_bounded(&self, query: &Query) -> Result<bool> {
        let context = self.context(false)?;
        let plan = Binder::new(&self.catalog, &context).query(query)?;
        let scans =
            plan.walk().filter_map(|step| if let Node::Scan(scan) = &step.node { Some(scan) } else { None });
        scans
            .map(|scan| scan.connect(&context))
            .process_results(|mut sources| sources.all(|source| source.is_bounded()))
    }

    fn columns_of(&self, query: &Query) -> Result<Schema> {
        let plan = Binder::new(&self.catalog, &self.context(false)?).query(query)?;
        Ok(plan.schema.iter().cloned().collect())
    }
}
