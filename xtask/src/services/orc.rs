//! The jars with which Flink reads and writes ORC. No server is started.

use super::{Variables, install};
use crate::Result;

const POM: &str = include_str!("../../java/orc/pom.xml");

pub(super) fn install(variables: &mut Variables) -> Result<()> {
    let (_, flink) =
        variables.iter().find(|(name, _)| *name == "FLINK_HOME").ok_or("Flink is not installed")?;
    let class_path = format!("{flink}/lib/*:{}", install::class_path("orc", POM, None)?);
    variables.push(("FLINK_ORC_CLASS_PATH", class_path));
    Ok(())
}
