//! How a language's host is started, and what it is told.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use flott_runtime::{Result, lock};
use flott_table::types::Type;

use crate::child::HostProcess;
use crate::java::JavaLaunch;
use crate::python::PythonLaunch;
use crate::sources::SourceCache;

/// All that decides how a host behaves. Statements that agree on it share one.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct HostSpec {
    pub launch: Launch,
    /// Those that the host reads.
    pub settings: Vec<(String, String)>,
    pub timeout: Duration,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Launch {
    Java(JavaLaunch),
    Python(PythonLaunch),
}

impl Launch {
    pub(crate) fn language(&self) -> &'static str {
        match self {
            Self::Java(_) => "Java",
            Self::Python(_) => "Python",
        }
    }

    /// A type as the host reads it. Hosts write theirs as SQL.
    pub(crate) fn type_text(&self, ty: &Type) -> String {
        match self {
            Self::Java(_) => crate::java::type_text(ty),
            Self::Python(_) => serde_json::json!(ty).to_string(),
        }
    }
}

pub(crate) struct Host {
    pub spec: HostSpec,
    /// The JVM, which serves all connections until it dies.
    shared: Mutex<Option<Arc<HostProcess>>>,
    sources: SourceCache,
}

impl Host {
    pub(crate) fn new(spec: HostSpec) -> Self {
        Self { spec, shared: Mutex::default(), sources: SourceCache::default() }
    }

    /// The process for a new connection.
    pub(crate) fn process(&self) -> Result<Arc<HostProcess>> {
        match &self.spec.launch {
            // Threads of one interpreter would take turns.
            Launch::Python(python) => python.start(&self.sources).map(Arc::new),
            Launch::Java(java) => {
                let mut shared = lock(&self.shared);
                let running = shared.take().filter(|process| process.status().is_none());
                let process = running.map_or_else(|| java.start(&self.sources).map(Arc::new), Ok)?;
                Ok(Arc::clone(shared.insert(process)))
            }
        }
    }
}
