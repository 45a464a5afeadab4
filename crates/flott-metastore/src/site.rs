//! `hive-site.xml`.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use flott_runtime::access::{Purpose, check_path};
use flott_runtime::{Error, Result, parse_duration};

/// Hive's settings. They may hold secrets.
#[derive(Clone, Default)]
pub struct HiveSite(BTreeMap<String, String>);

impl HiveSite {
    /// Reads `hive-site.xml` in `folder`, or else in `HIVE_CONF_DIR`. With neither there are no settings.
    pub fn load(folder: Option<&str>) -> Result<Self> {
        let file_in = |folder: &Path| folder.join("hive-site.xml");
        let file = match folder {
            Some(folder) => {
                let local = folder.strip_prefix("file://").or(folder.strip_prefix("file:")).unwrap_or(folder);
                if local.contains("://") {
                    return Err(Error::unsupported(format_args!(
                        "'hive-conf-dir' must be a local folder, not '{folder}'"
                    )));
                }
                let file = file_in(Path::new(local));
                check_path(&file, Purpose::Data).map_err(Error::invalid)?;
                Some(file)
            }
            None => std::env::var_os("HIVE_CONF_DIR")
                .map(|folder| file_in(Path::new(&folder)))
                .filter(|file| file.exists()),
        };
        let read = |file: &Path| flott_io::hadoop::read_site(file).map_err(Error::invalid);
        Ok(Self(file.as_deref().map(read).transpose()?.unwrap_or_default()))
    }

    /// Sets a value, over the file's.
    pub fn set(&mut self, key: &str, value: &str) {
        self.0.insert(key.to_owned(), value.to_owned());
        key.strip_prefix("hive.").and_then(|standalone| self.0.remove(standalone));
    }

    /// A value that is not empty. As in Hive 3, `metastore.uris` wins over `hive.metastore.uris`.
    pub fn get(&self, key: &str) -> Option<&str> {
        let standalone = key.strip_prefix("hive.").filter(|key| key.starts_with("metastore."));
        let values = standalone.into_iter().chain([key]).filter_map(|key| self.0.get(key));
        values.map(|value| value.trim()).find(|value| !value.is_empty())
    }

    /// `true` or `false`.
    pub fn flag(&self, key: &str) -> Result<Option<bool>> {
        self.parsed(key, "true or false", |text| text.to_ascii_lowercase().parse().ok())
    }

    /// A time above zero. A bare number counts `unit`s.
    pub fn duration(&self, key: &str, unit: Duration) -> Result<Option<Duration>> {
        self.parsed(key, "a time above zero", |text| {
            let time = text.parse().map_or_else(|_| parse_duration(text), |count| unit.checked_mul(count));
            time.filter(|time| !time.is_zero())
        })
    }

    fn parsed<T>(&self, key: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        let wrong = |text| Error::invalid(format_args!("'{key}' must be {expected}, not '{text}'"));
        self.get(key).map(|text| parse(text).ok_or_else(|| wrong(text))).transpose()
    }
}
