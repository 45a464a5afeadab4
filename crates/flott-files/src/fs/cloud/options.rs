//! The options of one store of Azure's or Google's, under Hadoop's names or Iceberg's.

use flott_runtime::access::{Purpose, check_path};

use crate::fs::options::{Layer, StoreOptions, hadoop_name};

/// Strongest layer first. The weakest is Hadoop's configuration.
pub(super) struct CloudOptions(Vec<Layer>);

impl CloudOptions {
    /// `name_of` gives the name of each option that holds for the store, and whether it is for that store alone.
    pub(super) fn new(
        options: &StoreOptions,
        name_of: impl Fn(&str) -> Option<(String, bool)>,
    ) -> Result<Self, String> {
        let (files, mut layers) = (options.hadoop_files()?, Vec::new());
        for given in options.0.iter().rev().chain([&files]) {
            let named = given.iter().filter(|(_, value)| !value.is_empty());
            let mut named: Vec<_> = named
                .filter_map(|(key, value)| Some((name_of(hadoop_name(key).unwrap_or(key))?, value)))
                .collect();
            named.sort_by_key(|((_, is_own), _)| *is_own);
            layers.push(named.into_iter().map(|((name, _), value)| (name, value.clone())).collect());
        }
        Ok(Self(layers))
    }

    pub(super) fn get(&self, names: &[&str]) -> Option<&str> {
        self.0.iter().find_map(|layer| names.iter().find_map(|name| layer.get(*name))).map(String::as_str)
    }

    /// The first of these names in the strongest layer that has any, so that two identities are never mixed.
    pub(super) fn strongest<'a>(&self, names: &[&'a str]) -> Option<(&'a str, &str)> {
        self.0
            .iter()
            .find_map(|layer| names.iter().find_map(|name| Some((*name, layer.get(*name)?.as_str()))))
    }

    /// Fails on an option that starts like one of these, unless it is `false`.
    pub(super) fn refuse(&self, starts: &[&str]) -> Result<(), String> {
        let mut set = self.0.iter().flatten().filter(|(_, value)| !value.eq_ignore_ascii_case("false"));
        match set.find(|(name, _)| starts.iter().any(|start| name.starts_with(start))) {
            Some((name, _)) => Err(format!("'{name}' is not supported")),
            None => Ok(()),
        }
    }
}

/// A path from the options, if statements may read it.
pub(super) fn readable(path: &str) -> Result<&str, String> {
    check_path(path, Purpose::Data).map(|()| path).map_err(|why| why.to_string())
}

/// The library panics on what cannot be a header.
pub(super) fn checked_token(token: &str) -> Result<&str, String> {
    let header = reqwest::header::HeaderValue::try_from(token);
    header.map(|_| token).map_err(|_| "its token has a control character".to_owned())
}
