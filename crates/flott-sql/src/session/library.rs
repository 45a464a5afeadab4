//! The statements about functions, jars and modules.

use flott_files::class_path::ADDED_JARS;
use flott_plan::bind::built_in_functions;
use flott_plan::catalog::{FunctionKey, FunctionLoader};
use flott_plan::parse::ast::{
    FunctionChange, FunctionDefinition, FunctionScope, FunctionStatement, LibraryChange, Name, Path,
};
use flott_runtime::Settings;
use flott_udf::StatementFunctions;
use itertools::Itertools;

use super::settings;
use super::state::SessionState;
use crate::{Error, Result};

/// The module of the built-in functions, which is the only one.
pub(super) const CORE_MODULE: &str = "core";

/// What a session has beside its catalog to find functions in.
#[derive(Clone)]
pub(crate) struct Library {
    /// Those of `ADD JAR`, as they were written.
    pub jars: Vec<String>,
    /// Whether the core module is loaded. Its functions can be called either way.
    pub has_core: bool,
}

impl Default for Library {
    fn default() -> Self {
        Self { jars: Vec::new(), has_core: true }
    }
}

impl SessionState {
    pub(super) fn function_loader(&self) -> Result<StatementFunctions> {
        let (options, zone) = (settings::job_options(&self.settings)?, settings::zone(&self.settings)?);
        Ok(self.script.hosts.for_statement(&self.statement_settings(), &options, zone))
    }

    /// The session's settings, with the jars of `ADD JAR`.
    pub(super) fn statement_settings(&self) -> Settings {
        let mut settings = self.settings.clone();
        if !self.library.jars.is_empty() {
            settings.set(ADDED_JARS, self.library.jars.join("\n"));
        }
        settings
    }

    pub(super) fn change_function(&mut self, statement: &FunctionStatement) -> Result<()> {
        let FunctionStatement { name, scope, is_conditional, change } = statement;
        let key = FunctionKey::of(name, *scope, self.catalog.current())?;
        match change {
            FunctionChange::Create(definition) => {
                let own = name.last().text.to_uppercase();
                if *scope != FunctionScope::System && built_in_functions().contains(&&*own) {
                    self.warnings.push(format!(
                        "as in Flink, {own}(…) still calls the built-in function; make `{name}` TEMPORARY SYSTEM, or \
                         call it with its database's name"
                    ));
                }
                self.catalog.create_function(key, definition.clone(), *is_conditional)
            }
            FunctionChange::Alter(new) => {
                let Some(old) = self.catalog.remove_function(&key, *is_conditional)? else { return Ok(()) };
                let resources = if new.resources.is_empty() { old.resources } else { new.resources.clone() };
                self.catalog.create_function(key, FunctionDefinition { resources, ..new.clone() }, false)
            }
            FunctionChange::Drop => self.catalog.remove_function(&key, *is_conditional).map(drop),
        }
        .map_err(|error| error.at(name.place()))
    }

    pub(super) fn change_library(&mut self, change: &LibraryChange) -> Result<()> {
        let Library { jars, has_core } = &mut self.library;
        let require_loaded = |name: &Name| match *has_core && name.text == CORE_MODULE {
            true => Ok(()),
            false => Err(Error::invalid(format_args!("the module `{name}` is not loaded")).at(name.place)),
        };
        match change {
            LibraryChange::AddJar(path) => {
                flott_udf::check_jar(path, &self.settings)?;
                jars.extend((!jars.contains(path)).then(|| path.clone()));
            }
            LibraryChange::RemoveJar(path) if jars.contains(path) => jars.retain(|other| other != path),
            LibraryChange::RemoveJar(path) => {
                return Err(
                    Error::invalid(format_args!("the jar '{path}' has not been added")).suggest(path, &*jars)
                );
            }
            LibraryChange::LoadModule(name) if name.text != CORE_MODULE => {
                return Err(Error::unsupported(format_args!("the module `{name}`"))
                    .with_hint("declare its functions one by one with CREATE FUNCTION")
                    .at(name.place));
            }
            LibraryChange::LoadModule(name) if *has_core => {
                return Err(
                    Error::invalid(format_args!("the module `{name}` is loaded already")).at(name.place)
                );
            }
            LibraryChange::LoadModule(_) => *has_core = true,
            LibraryChange::UnloadModule(name) => require_loaded(name).map(|()| *has_core = false)?,
            LibraryChange::UseModules(names) => names.iter().try_for_each(require_loaded)?,
        }
        Ok(())
    }

    /// The titles and values that `DESCRIBE FUNCTION` gives.
    pub(super) fn function_facts(&self, path: &Path, extended: bool) -> Result<Vec<(&'static str, String)>> {
        let (name, from) = (path.to_string().to_uppercase(), self.catalog.current());
        let (is_added, is_built_in) =
            (self.functions.contains_key(&name), built_in_functions().contains(&&*name));
        let scopes = [FunctionScope::System, FunctionScope::Temporary, FunctionScope::Catalog];
        let declared =
            self.catalog.function(path, &scopes[..if is_added || is_built_in { 1 } else { 3 }], from);
        let facts = |is_system: bool, is_temporary: bool| {
            vec![("is system function", is_system.to_string()), ("is temporary", is_temporary.to_string())]
        };
        let Some((key, definition)) = declared else {
            let missing = || Error::invalid(format_args!("there is no function `{path}`")).at(path.place());
            return (is_added || is_built_in).then(|| facts(true, is_added)).ok_or_else(missing);
        };
        let mut facts = facts(key.scope == FunctionScope::System, key.scope != FunctionScope::Catalog);
        if key.scope != FunctionScope::System {
            let resource = |uri| format!("ResourceUri{{resourceType=JAR, uri='{uri}'}}");
            facts.extend([
                ("class name", definition.class.clone()),
                ("function language", format!("{:?}", definition.language).to_uppercase()),
                ("resource uris", format!("[{}]", definition.resources.iter().map(resource).format(", "))),
            ]);
        }
        if extended {
            facts.extend(self.function_loader()?.load(&key.to_string(), definition)?.details());
        }
        Ok(facts)
    }
}
