//! What a session knows, and what each statement makes of it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::{SystemTime, UNIX_EPOCH};

use flott_plan::catalog::{Catalog, InferredTables};
use flott_plan::connect::expanded_setting;
use flott_plan::context::QueryContext;
use flott_plan::embed::UserFunctions;
use flott_plan::function;
use flott_plan::parse::ast::{Statement, StatementKind};
use flott_plan::statistics::KnownStatistics;
use flott_plan::stored_names::StoredNames;
use flott_runtime::{Settings, lock, millis};
use flott_table::connector::Connectors;
use flott_table::{ChangeBatch, PlanVersion};
use flott_udf::FunctionHosts;

use super::call::PlannedCall;
use super::job::PlannedJob;
use super::library::Library;
use super::output::Heading;
use super::{settings, show};
use crate::{Error, Place, Result};

#[derive(Clone)]
pub(crate) struct SessionState {
    pub catalog: Catalog,
    pub settings: Settings,
    /// What `RESET` goes back to.
    pub defaults: Settings,
    /// Those that a gateway gives each of its sessions.
    pub inherited: Settings,
    /// For each key that `SET` has given a variable: its value, and how that was written.
    pub variable_settings: BTreeMap<String, (String, String)>,
    pub connectors: Connectors,
    pub functions: UserFunctions,
    pub library: Library,
    /// Whether the table of the statement at hand has been created by an earlier run.
    pub is_repeating: bool,
    /// Whether its plans are made to be shown, and whether also to be measured.
    pub explains: bool,
    #[cfg_attr(not(feature = "batch"), expect(dead_code))]
    pub measures: bool,
    /// Whether planning goes on past a table's unknown options, which have been listed.
    pub skips_unknown_options: bool,
    /// What `ANALYZE TABLE` has found. Clones share it.
    pub analyzed: Arc<Mutex<KnownStatistics>>,
    pub script: ScriptState,
    /// Those not yet given.
    pub warnings: Vec<String>,
}

/// What has been found out for the script at hand.
#[derive(Clone, Default)]
pub(crate) struct ScriptState {
    pub inferred: InferredTables,
    /// The processes that its functions are loaded in.
    pub hosts: FunctionHosts,
    /// By the places of its statements.
    pub stored_names: BTreeMap<Place, StoredNames>,
    /// Those of them that keep an earlier plan.
    pub plan_versions: BTreeMap<Place, PlanVersion>,
    /// The deletions that are done again though an earlier run has done them.
    pub repeated: BTreeSet<Place>,
}

impl Default for SessionState {
    fn default() -> Self {
        Self {
            catalog: Catalog::default(),
            settings: Settings::default(),
            defaults: Settings::default(),
            inherited: Settings::default(),
            variable_settings: BTreeMap::new(),
            connectors: built_in_connectors(),
            functions: UserFunctions::default(),
            library: Library::default(),
            is_repeating: false,
            explains: false,
            measures: false,
            skips_unknown_options: false,
            analyzed: Arc::default(),
            script: ScriptState::default(),
            warnings: Vec::new(),
        }
    }
}

/// What is left to do for a statement once it has been planned.
pub(super) enum StatementAction {
    Done,
    Show(Heading, ChangeBatch),
    Run(Box<PlannedJob>),
    Call(PlannedCall),
}

impl SessionState {
    /// Changes the catalog or the settings, or plans. It changes nothing outside the session.
    ///
    /// With `is_done`, an earlier run has made the statement's changes to an external catalog.
    pub(super) fn perform(&mut self, statement: &Statement, is_done: bool) -> Result<StatementAction> {
        self.is_repeating = is_done;
        match &statement.kind {
            StatementKind::Define(_) | StatementKind::Edit(_) | StatementKind::Copy(_) if is_done => {}
            StatementKind::Job(job) => {
                let job = self.plan(job, statement.place)?;
                return Ok(StatementAction::Run(Box::new(job.annotated(&statement.shown))));
            }
            StatementKind::Explain(job) => {
                return show::text(
                    Self { explains: true, ..self.clone() }.plan(job, statement.place)?.explain(),
                );
            }
            StatementKind::ExplainAnalyze(query) => {
                let job = self.plan_explain_analyze(query, statement.place)?;
                return Ok(StatementAction::Run(Box::new(job.annotated(&statement.shown))));
            }
            StatementKind::Analyze(analyze) => return self.plan_analyze(analyze, statement.place),
            StatementKind::Show(show) => return self.show(show),
            StatementKind::Call(call) => return self.plan_call(call).map(StatementAction::Call),
            StatementKind::Edit(edit) => return self.plan_edit(edit).map(StatementAction::Call),
            StatementKind::Copy(copy) => {
                let job = self.plan_copy(copy, statement.place)?;
                return Ok(StatementAction::Run(Box::new(job.annotated(&statement.shown))));
            }
            StatementKind::Jobs(_) => {
                return Err(Error::unsupported("in a script, SHOW JOBS, DESCRIBE JOB or STOP JOB")
                    .with_hint("give it to the shell or to `flott gateway`"));
            }
            StatementKind::Materialized(_) => {
                return Err(Error::unsupported("outside the gateway, a MATERIALIZED TABLE")
                    .with_hint("`flott gateway --state DIR` keeps one up to date"));
            }
            StatementKind::Define(definition) => self.define(definition)?,
            StatementKind::Set(setting) => {
                self.set_as_written(&setting.key.text, &setting.value)
                    .map_err(|error| error.at(setting.key.place))?;
            }
            StatementKind::Reset(None) => self.settings = self.defaults.clone(),
            StatementKind::Reset(Some(key)) => match self.defaults.get(&key.text) {
                Some(value) => self.settings.set(&key.text, value),
                None => self.settings.remove(&key.text),
            },
        }
        Ok(StatementAction::Done)
    }

    pub(super) fn set_as_written(&mut self, key: &str, written: &str) -> Result<()> {
        let value = expanded_setting(key, written)?;
        self.set(key, &value)?;
        if value != written {
            self.variable_settings.insert(key.to_owned(), (value, written.to_owned()));
        }
        Ok(())
    }

    pub(super) fn set(&mut self, key: &str, value: &str) -> Result<()> {
        self.warnings.extend(settings::check(key, value)?);
        self.settings.set(key, value);
        Ok(())
    }

    pub(super) fn context(&self, batch: bool) -> Result<QueryContext> {
        let now = || millis(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default());
        let options = settings::job_options(&self.settings)?;
        Ok(QueryContext {
            settings: self.statement_settings(),
            functions: function::Context {
                zone: settings::zone(&self.settings)?,
                query_start: batch.then(now),
                database: self.catalog.current().name.clone(),
                version: PlanVersion::default(),
                legacy_casts: self
                    .settings
                    .get(function::LEGACY_CASTS)
                    .is_some_and(|value| value.trim().eq_ignore_ascii_case("enabled")),
            },
            batch,
            parallelism: options.parallelism(),
            hosts: options.hosts(),
            connectors: self.connectors.with_catalogs(self.catalog.views()),
            skips_unknown_options: self.skips_unknown_options,
            result: None,
            user_functions: self.functions.clone(),
            function_loader: Box::new(self.function_loader()?),
            streams: Default::default(),
            inferred: self.script.inferred.clone(),
            stored_names: Default::default(),
            opened: Default::default(),
            statistics: lock(&self.analyzed).clone().into(),
            warnings: Default::default(),
        })
    }
}

fn built_in_connectors() -> Connectors {
    let mut connectors = flott_connectors::built_in();
    connectors.register(flott_stream::CheckpointConnector::NAME, flott_stream::CheckpointConnector);
    connectors
}
