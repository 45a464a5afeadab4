//! `--config`: Flink's `config.yaml`, whose keys may be nested or written whole.

use std::path::Path;

use flott_sql::service::expanded_setting;
use yaml_rust2::{Yaml, YamlLoader};

use crate::failure::Result;

/// The settings, in the file's order.
pub(crate) fn read(path: &Path) -> Result<Vec<(String, String)>> {
    let wrong = |why: &dyn std::fmt::Display| format!("cannot read {}: {why}", path.display());
    let text = std::fs::read_to_string(path).map_err(|why| wrong(&why))?;
    let documents =
        YamlLoader::load_from_str(text.trim_start_matches('\u{feff}')).map_err(|why| wrong(&why))?;
    let mut settings = Vec::new();
    match &documents[..] {
        [] | [Yaml::Null] => {}
        [root @ Yaml::Hash(_)] => flatten("", root, &mut settings).map_err(|why| wrong(&why))?,
        _ => return Err(wrong(&"it must be one document of lines such as `key: value`").into()),
    }
    let expand = |(key, value): (String, String)| {
        Ok((key.clone(), expanded_setting(&key, &value).map_err(|why| wrong(&why))?))
    };
    settings.into_iter().map(expand).collect()
}

fn flatten(key: &str, value: &Yaml, settings: &mut Vec<(String, String)>) -> Result<(), String> {
    let text = match value {
        Yaml::Null => return Ok(()),
        Yaml::Hash(members) => {
            return members.iter().try_for_each(|(name, value)| {
                let name = scalar(name).ok_or_else(|| format!("a key under '{key}' is not text"))?;
                flatten(&if key.is_empty() { name } else { format!("{key}.{name}") }, value, settings)
            });
        }
        // Each setting that flott reads as a list takes commas.
        Yaml::Array(items) => {
            items.iter().map(scalar).collect::<Option<Vec<_>>>().map(|items| items.join(","))
        }
        single => scalar(single),
    };
    // Only what is for a JVM or its cluster has lists of maps.
    settings.extend(text.map(|text| (key.to_owned(), text)));
    Ok(())
}

fn scalar(value: &Yaml) -> Option<String> {
    match value {
        Yaml::String(text) | Yaml::Real(text) => Some(text.clone()),
        Yaml::Integer(number) => Some(number.to_string()),
        Yaml::Boolean(truth) => Some(truth.to_string()),
        _ => None,
    }
}
