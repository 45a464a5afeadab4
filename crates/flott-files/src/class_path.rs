//! The jars that a script names, in which functions and Protobuf messages are looked for.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use flott_runtime::Settings;
use flott_runtime::access::{self, Purpose};

use crate::{Error, Location, Result};

/// The setting for the folder whose `lib` has Flink's jars. Without it, the variable `FLINK_HOME` is read.
pub const FLINK_HOME: &str = "flott.java.flink-home";

/// The setting in which a statement has the jars of `ADD JAR`, one on a line.
pub const ADDED_JARS: &str = "$internal.flott.added-jars";

/// The folder whose `lib` has Flink's jars.
pub fn flink_home(settings: &Settings) -> Option<PathBuf> {
    let given = settings.get(FLINK_HOME).map(OsString::from).or_else(|| env::var_os("FLINK_HOME"));
    given.filter(|path| !path.is_empty()).map(PathBuf::from)
}

/// The paths of a setting, which may be written as a list in YAML.
pub fn listed<'a>(settings: &'a Settings, key: &str, separators: &[char]) -> Vec<&'a str> {
    let items = settings.get(key).unwrap_or_default().trim().trim_matches(['[', ']']).split(separators);
    items.map(|item| item.trim().trim_matches(['\'', '"'])).filter(|item| !item.is_empty()).collect()
}

/// Those of `ADD JAR`, `pipeline.jars` and `pipeline.classpaths`, in that order.
pub fn jars(settings: &Settings) -> Vec<&str> {
    let set = ["pipeline.jars", "pipeline.classpaths"].map(|key| listed(settings, key, &[';', ',']));
    settings.get(ADDED_JARS).unwrap_or_default().lines().chain(set.into_iter().flatten()).collect()
}

/// Where a jar or a Python file is, unless a gateway's limits rule it out.
pub fn locate(path: &str) -> Result<Location> {
    match Location::parse(path)? {
        Location::Local(file) => {
            access::check_path(&file, Purpose::Code).map_err(|why| Error::Invalid(why.to_string()))?;
            Ok(Location::Local(file))
        }
        _ if access::is_restricted() => {
            Err(Error::Invalid(format!("'{path}' is no local file, as the gateway's --allow-jar needs")))
        }
        remote => Ok(remote),
    }
}
