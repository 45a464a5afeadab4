//! Finds Python, and starts the host in it.

use std::process::Command;

use flott_runtime::{Error, Result, Settings};

use crate::child::HostProcess;
use crate::sources::{SourceCache, Sources, sources};

const SOURCES: Sources = sources!("python":
    "__main__.py",
    "flott_host/__init__.py",
    "flott_host/aggregate.py",
    "flott_host/annotated.py",
    "flott_host/channel.py",
    "flott_host/columns.py",
    "flott_host/conversation.py",
    "flott_host/evaluate.py",
    "flott_host/function.py",
    "flott_host/pyflink_function.py",
    "flott_host/series.py",
    "flott_host/values.py",
    "flott_host/views.py",
);

/// PyFlink installs or unpacks what these name. Passing over them could run a function with other versions.
const LACKING: [&str; 2] = ["python.requirements", "python.archives"];

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct PythonLaunch {
    program: String,
}

impl PythonLaunch {
    pub(crate) fn of(settings: &Settings) -> Result<Self> {
        if let Some(key) = LACKING.iter().find(|key| settings.get(key).is_some()) {
            return Err(Error::unsupported(format_args!(
                "the setting '{key}' is not supported; install the packages, and name their Python in 'python.executable'"
            )));
        }
        let given = settings.get("python.executable").or(settings.get("python.client.executable"));
        Ok(Self { program: given.unwrap_or("python3").to_owned() })
    }

    pub(crate) fn start(&self, cache: &SourceCache) -> Result<HostProcess> {
        let mut python = Command::new(&self.program);
        python
            .arg("-u")
            .arg(cache.folder(SOURCES, "", |_| Ok(()))?)
            .env("PYTHONIOENCODING", "utf-8:backslashreplace");
        HostProcess::start("Python", python).map_err(|cause| {
            Error::invalid(format_args!(
                "cannot run {} ({cause}): install Python 3.9 or later, and name it in 'python.executable'",
                self.program
            ))
        })
    }
}
