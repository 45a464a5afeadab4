//! Helm, and the clients of Flink's SQL gateway. No server is started.

use super::{Variables, install};
use crate::Result;

const POM: &str = include_str!("../../java/clients/pom.xml");

pub(super) fn install(variables: &mut Variables) -> Result<()> {
    let helm = install::from_conda_forge("helm", "4.2.0", &["kubernetes-helm"])?.join("bin/helm");
    // The dbt that the adapter needs runs on no later one.
    let python = install::from_conda_forge("python", "3.10", &["python"])?.join("bin/python");
    let dbt = install::from_pypi(&python, "dbt-flink-adapter", "1.3.11")?.join("bin/dbt");
    variables.extend([("HELM", helm), ("DBT", dbt)].map(|(name, path)| (name, path.display().to_string())));
    variables.push(("FLINK_CLIENTS_CLASS_PATH", install::class_path("clients", POM, None)?));
    Ok(())
}
