//! Finds a declared function's files and its host.

use std::path::{self, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, io};

use flott_files::{FileSystem, Location, class_path};
use flott_plan::catalog::FunctionLoader;
use flott_plan::embed::ExternalFunction;
use flott_plan::parse::ast::{FunctionDefinition, FunctionLanguage};
use flott_runtime::access;
use flott_runtime::{Error, JobOptions, Result, Settings, lock};
use flott_table::types::SessionZone;
use hashbrown::HashMap;
use itertools::Itertools;
use tempfile::TempDir;

use crate::TIMEOUT;
use crate::function::{HostedFunction, Inquiries, StatementHost};
use crate::host::{Host, HostSpec, Launch};
use crate::java::JavaLaunch;
use crate::protocol::Fields;
use crate::python::PythonLaunch;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

/// The starts of the keys that hosts read.
const HOSTS_SETTINGS: [&str; 6] = [
    "classloader.",
    "pipeline.global-job-parameters",
    "pipeline.serialization-config",
    "pipeline.generic-types",
    "table.exec.async-scalar.",
    "table.exec.async-table.",
];

/// The hosts that a script has needed so far. Clones share them, and they end when no clone or job is left.
#[derive(Clone, Default)]
pub struct FunctionHosts(Arc<ScriptHosts>);

#[derive(Default)]
struct ScriptHosts {
    hosts: Mutex<HashMap<HostSpec, Arc<Inquiries>>>,
    /// The files that have been fetched from a store, each in a folder of its own.
    copies: Mutex<HashMap<String, Arc<TempDir>>>,
}

impl FunctionHosts {
    /// Starts nothing.
    pub fn for_statement(
        &self,
        settings: &Settings,
        options: &JobOptions,
        zone: SessionZone,
    ) -> StatementFunctions {
        let parallelism = options.parallelism();
        let (script, settings) = (Arc::clone(&self.0), settings.clone());
        StatementFunctions { script, settings, parallelism, zone, hosts: Mutex::default() }
    }
}

/// Loads the functions of one statement, which share its connections.
pub struct StatementFunctions {
    script: Arc<ScriptHosts>,
    settings: Settings,
    parallelism: usize,
    zone: SessionZone,
    hosts: Mutex<HashMap<HostSpec, Arc<StatementHost>>>,
}

impl FunctionLoader for StatementFunctions {
    fn load(
        &self,
        name: &str,
        definition: &FunctionDefinition,
    ) -> flott_plan::Result<Arc<dyn ExternalFunction>> {
        let function = self.find(name, definition).map_err(|error| {
            let error = error.context(format_args!("cannot load the function `{name}`"));
            // What the user's own code throws here refuses the statement.
            if error.kind() == flott_runtime::ErrorKind::User { Error::invalid(error) } else { error }
        });
        Ok(Arc::new(function?))
    }

    fn is_used(&self) -> bool {
        !lock(&self.hosts).is_empty()
    }
}

impl StatementFunctions {
    fn find(&self, name: &str, definition: &FunctionDefinition) -> Result<HostedFunction> {
        let listed = |key, separator| class_path::listed(&self.settings, key, &[separator]);
        let (launch, shared) = match definition.language {
            FunctionLanguage::Python => (
                Launch::Python(PythonLaunch::of(&self.settings)?),
                [listed("python.files", ','), listed("python.pythonpath", ':')].concat(),
            ),
            FunctionLanguage::Java | FunctionLanguage::Scala => {
                (Launch::Java(JavaLaunch::of(&self.settings)?), class_path::jars(&self.settings))
            }
        };
        let (mut copies, mut files) = (Vec::new(), Vec::new());
        for path in definition.resources.iter().map(String::as_str).chain(shared).unique() {
            files.push(self.local_file(path, &mut copies)?);
        }
        if definition.language == FunctionLanguage::Python {
            check_module(&definition.class, &files)?;
        }
        let files = files.into_iter().map(|file| file.into_os_string().into_encoded_bytes()).collect_vec();
        let mut identity = Fields::default();
        identity.bytes(name).bytes(&definition.class).list(files.iter());
        HostedFunction::describe(name, identity, self.host(launch)?, copies)
    }

    fn host(&self, launch: Launch) -> Result<Arc<StatementHost>> {
        let read =
            self.settings.iter().filter(|(key, _)| HOSTS_SETTINGS.iter().any(|start| key.starts_with(start)));
        let mut settings = read.map(|(key, value)| (key.to_owned(), value.to_owned())).collect_vec();
        settings.push(("table.local-time-zone".to_owned(), self.zone.to_string()));
        // Python has no parser of Flink's durations.
        for (key, value) in
            settings.iter_mut().filter(|(key, _)| key.ends_with(".timeout") || key.ends_with("-delay"))
        {
            *value = self.settings.duration(key)?.unwrap_or_default().as_millis().to_string();
        }
        let spec = HostSpec {
            launch,
            settings,
            timeout: self.settings.duration(TIMEOUT)?.unwrap_or(DEFAULT_TIMEOUT),
        };
        let start = |spec: &HostSpec| Arc::new(Inquiries::new(Arc::new(Host::new(spec.clone()))));
        let inquiries = Arc::clone(lock(&self.script.hosts).entry(spec.clone()).or_insert_with_key(start));
        let mut hosts = lock(&self.hosts);
        Ok(Arc::clone(
            hosts.entry(spec).or_insert_with(|| Arc::new(StatementHost::new(inquiries, self.parallelism))),
        ))
    }

    /// Adds to `copies` the folder of a file that has been fetched.
    fn local_file(&self, path: &str, copies: &mut Vec<Arc<TempDir>>) -> Result<PathBuf> {
        let failed = |cause: io::Error| Error::invalid(format_args!("cannot read '{path}': {cause}"));
        let location = match class_path::locate(path)? {
            Location::Local(file) => {
                return fs::metadata(&file).and_then(|_| path::absolute(&file)).map_err(failed);
            }
            remote => remote,
        };
        let mut known = lock(&self.script.copies);
        if !known.contains_key(path) {
            let files = FileSystem::new(&self.settings);
            let input =
                files.input(files.status(&location)?.ok_or_else(|| failed(io::ErrorKind::NotFound.into()))?);
            let folder = TempDir::new().map_err(failed)?;
            fs::write(folder.path().join(location.name()), input.read_range(0..input.size())?)
                .map_err(failed)?;
            known.insert(path.to_owned(), Arc::new(folder));
        }
        copies.push(Arc::clone(&known[path]));
        Ok(known[path].path().join(location.name()))
    }
}

/// Refuses a path that names no jar.
pub fn check_jar(path: &str, settings: &Settings) -> Result<()> {
    let location = class_path::locate(path)?;
    if !path.to_lowercase().ends_with(".jar") {
        return Err(Error::invalid(format_args!("the name of a jar must end in .jar, unlike '{path}'")));
    }
    let exists = match &location {
        Location::Local(file) => file.is_file(),
        remote => FileSystem::new(settings).status(remote)?.is_some(),
    };
    if exists { Ok(()) } else { Err(Error::invalid(format_args!("there is no jar '{path}'"))) }
}

/// Under a gateway's limits, Python's own library and what is installed beside it are not for statements to call.
fn check_module(name: &str, files: &[PathBuf]) -> Result<()> {
    let module = name.split('.').next().unwrap_or_default();
    let has_it = |file: &PathBuf| {
        file.file_stem().is_some_and(|stem| stem == module)
            || [module.to_owned(), format!("{module}.py")].iter().any(|inside| file.join(inside).exists())
    };
    if access::is_restricted() && !files.iter().any(has_it) {
        return Err(Error::invalid(format_args!(
            "the module `{module}` is in none of 'python.files', as the gateway's --allow-jar needs"
        )));
    }
    Ok(())
}
