//! Flink's jars and PyFlink, which users' functions are written against. No server is started.

use super::{Variables, install};
use crate::Result;

pub(super) fn install(variables: &mut Variables) -> Result<()> {
    let prefix = install::from_pypi("python3".as_ref(), "apache-flink", "2.3.0")?;
    let versions = std::fs::read_dir(prefix.join("lib"))?.flatten();
    let home = versions.map(|python| python.path().join("site-packages/pyflink")).find(|home| home.is_dir());
    variables.push(("FLINK_HOME", home.ok_or("PyFlink has not been installed")?.display().to_string()));
    variables.push(("PYFLINK_PYTHON", prefix.join("bin/python").display().to_string()));
    Ok(())
}
