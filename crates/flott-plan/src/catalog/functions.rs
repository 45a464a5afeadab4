//! The functions that scripts have declared. Their code is not looked at until a statement calls them.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Catalog, Database, FullName, exists_already};
use crate::embed::ExternalFunction;
use crate::parse::ast::{FunctionDefinition, FunctionScope, Path};
use crate::{Error, Result};

/// Finds the code of declared functions, with the jars and the settings of one statement.
pub trait FunctionLoader {
    /// `name` is what messages call it.
    fn load(&self, name: &str, definition: &FunctionDefinition) -> Result<Arc<dyn ExternalFunction>>;

    /// Whether the statement has loaded any.
    fn is_used(&self) -> bool;
}

/// Where a function is kept. Its own name is in lower case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FunctionKey {
    /// How it was declared.
    pub scope: FunctionScope,
    /// `None` for a system function.
    database: Option<Database>,
    name: String,
}

impl FunctionKey {
    /// What a path names, seen from the database `from`. It need not exist.
    pub fn of(path: &Path, scope: FunctionScope, from: &Database) -> Result<Self> {
        let FullName { database, name } = FullName::of(path, from)?;
        let database = (scope != FunctionScope::System).then_some(database);
        if database.is_none() && path.0.len() > 1 {
            return Err(Error::invalid("a SYSTEM function is in no database").at(path.place()));
        }
        Ok(Self { scope, database, name: name.to_lowercase() })
    }
}

/// Leaves out the default catalog and database.
impl fmt::Display for FunctionKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.database.clone() {
            Some(database) => FullName { database, name: self.name.clone() }.fmt(f),
            None => f.write_str(&self.name),
        }
    }
}

impl Catalog {
    /// The first function that a path names in one of `scopes`, seen from the database `from`.
    pub fn function(
        &self,
        path: &Path,
        scopes: &[FunctionScope],
        from: &Database,
    ) -> Option<(&FunctionKey, &FunctionDefinition)> {
        let keys = scopes.iter().filter_map(|&scope| FunctionKey::of(path, scope, from).ok());
        keys.into_iter().find_map(|key| self.functions.get_key_value(&key))
    }

    /// The names of the system functions, and of those in `database`.
    pub fn function_names(&self, database: &Database) -> BTreeSet<&str> {
        let is_seen = |key: &&FunctionKey| key.database.as_ref().is_none_or(|own| own == database);
        self.functions.keys().filter(is_seen).map(|key| &*key.name).collect()
    }

    /// Adds a function. As in Flink, a temporary one needs no database.
    pub fn create_function(
        &mut self,
        key: FunctionKey,
        definition: FunctionDefinition,
        if_not_exists: bool,
    ) -> Result<()> {
        if let Some(database) = key.database.as_ref().filter(|_| key.scope == FunctionScope::Catalog) {
            if self.external(&database.catalog).is_some() {
                return Err(
                    Error::invalid("this catalog cannot keep a function").with_hint("make it TEMPORARY")
                );
            }
            self.require_database(database)?;
        }
        if self.functions.contains_key(&key) {
            return exists_already("function", &key, if_not_exists);
        }
        self.functions.insert(key, definition);
        Ok(())
    }

    /// Removes a function and gives it, or nothing if it is missing and `if_exists`.
    pub fn remove_function(
        &mut self,
        key: &FunctionKey,
        if_exists: bool,
    ) -> Result<Option<FunctionDefinition>> {
        let is_twin = |other: &&FunctionKey| {
            other.name == key.name && other.database.iter().zip(&key.database).all(|(a, b)| a == b)
        };
        let removed = self.functions.remove(key);
        if removed.is_some() || if_exists {
            return Ok(removed);
        }
        let error = Error::invalid(format_args!("there is no {} `{key}`", key.scope));
        Err(match self.functions.keys().find(is_twin) {
            Some(twin) => error.with_hint(format_args!("there is a {} of that name", twin.scope)),
            None => error,
        })
    }

    /// Whether a database has a function that is not temporary.
    pub(super) fn has_functions(&self, database: &Database) -> bool {
        self.functions.keys().any(|key| key.is_kept_in(|own| own == database))
    }

    pub(super) fn drop_functions(&mut self, is_dropped: impl Fn(&Database) -> bool) {
        self.functions.retain(|key, _| !key.is_kept_in(&is_dropped));
    }
}

impl FunctionKey {
    fn is_kept_in(&self, test: impl Fn(&Database) -> bool) -> bool {
        self.scope == FunctionScope::Catalog && self.database.as_ref().is_some_and(test)
    }
}
