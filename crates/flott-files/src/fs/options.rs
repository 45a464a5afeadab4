//! The options of all stores, in layers: the job's settings, and then a catalog's and a table's.

use std::collections::BTreeMap;

/// What puts one of Hadoop's own properties among other options.
const HADOOP_PREFIXES: [&str; 3] = ["iceberg.hadoop.", "flink.hadoop.", "hadoop."];

/// The starts of the settings that stores read.
const SETTINGS: [&str; 9] = [
    "client.",
    "env.hadoop.conf.dir",
    "flink.hadoop.",
    "fs.",
    "gs.",
    "presto.s3.",
    "s3.",
    "s3a.",
    "security.kerberos.login.",
];

pub(super) type Layer = BTreeMap<String, String>;

/// Weakest first. The first is the job's. No value is empty.
#[derive(Clone)]
pub(super) struct StoreOptions(pub(super) Vec<Layer>);

/// Whether a file system reads the setting of this name.
pub fn is_store_setting(key: &str) -> bool {
    SETTINGS.iter().any(|start| key.starts_with(start))
}

/// The name that Hadoop knows an option by, if it has been put among others.
pub(super) fn hadoop_name(key: &str) -> Option<&str> {
    HADOOP_PREFIXES.iter().find_map(|prefix| key.strip_prefix(prefix))
}

impl StoreOptions {
    pub(super) fn with<'a>(mut self, options: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let options = options.into_iter().map(|(key, value)| (key.to_owned(), value.trim().to_owned()));
        self.0.push(options.filter(|(_, value)| !value.is_empty()).collect());
        self
    }
}

#[cfg(feature = "remote")]
impl StoreOptions {
    /// The value in the strongest layer that has one of these keys.
    pub(super) fn get(&self, keys: &[&str]) -> Option<&str> {
        self.0.iter().rev().find_map(|layer| keys.iter().find_map(|key| layer.get(*key))).map(String::as_str)
    }

    pub(super) fn hadoop_folder(&self) -> Result<Option<std::path::PathBuf>, String> {
        use flott_runtime::access::{Purpose, check_path};
        let Some(folder) = self.get(&["hadoop-conf-dir", "fs.hdfs.hadoopconf", "env.hadoop.conf.dir"]) else {
            return Ok(flott_io::hadoop::usual_folder());
        };
        check_path(folder, Purpose::Data).map_err(|why| why.to_string())?;
        std::fs::read_dir(folder)
            .map_err(|cause| format!("cannot read Hadoop's configuration in {folder}: {cause}"))?;
        Ok(Some(folder.into()))
    }

    /// Hadoop's configuration files.
    pub(super) fn hadoop_files(&self) -> Result<Layer, String> {
        self.hadoop_folder()?
            .map_or_else(|| Ok(Layer::new()), |folder| flott_io::hadoop::read_folder(&folder))
    }
}
