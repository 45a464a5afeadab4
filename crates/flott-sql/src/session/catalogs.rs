//! `CREATE CATALOG` and `ALTER CATALOG`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use flott_plan::catalog::Declaration;
use flott_plan::connect::expanded;
use flott_plan::parse::ast::{CatalogAlteration, Name, Property};
use flott_runtime::lock;
use flott_table::TableOptions;
use flott_table::catalog::ExternalCatalog;

use super::lazy_catalog::LazyCatalog;
use super::state::SessionState;
use crate::{Error, Result};

const IN_MEMORY: &str = "generic_in_memory";

impl SessionState {
    pub(super) fn create_catalog(
        &mut self,
        name: &str,
        comment: Option<String>,
        properties: &[Property],
        if_not_exists: bool,
    ) -> Result<()> {
        let kind = properties.iter().rev().find(|option| option.key.text == "type");
        let kind = kind.ok_or_else(|| Error::invalid("a catalog needs the option 'type'"))?;
        let options = properties.iter().map(pair).collect();
        let unknown =
            || Error::unsupported(format_args!("a catalog of type '{}'", kind.value)).at(kind.key.place);
        let (default_database, external) = self.open_catalog(name, &options)?.ok_or_else(unknown)?;
        self.catalog.create_catalog(name, &default_database, external, if_not_exists)?;
        self.catalog.declare(name, Declaration { comment, options, settings: self.own_settings() });
        Ok(())
    }

    pub(super) fn alter_catalog(&mut self, name: &Name, alteration: &CatalogAlteration) -> Result<()> {
        let mut declaration = self.catalog.declaration(name)?;
        let kind = declaration.options.get("type").cloned();
        match alteration {
            CatalogAlteration::Set(properties) => declaration.options.extend(properties.iter().map(pair)),
            CatalogAlteration::Reset(keys) => declaration.options.retain(|key, _| !keys.contains(key)),
            CatalogAlteration::Comment(text) => declaration.comment = Some(text.clone()),
        }
        if declaration.options.get("type") != kind.as_ref() {
            return Err(Error::invalid("ALTER CATALOG cannot change the option 'type'").at(name.place));
        }
        declaration.settings = self.own_settings();
        let opened = self.open_catalog(&name.text, &declaration.options)?;
        let (default_database, external) =
            opened.ok_or_else(|| Error::internal("a catalog's type is gone"))?;
        self.catalog.redeclare(&name.text, declaration, &default_database, external)
    }

    /// Gives a restored catalog its connection, which is made when it is first needed.
    pub(super) fn reopen_catalog(&mut self, name: &str) -> Result<()> {
        let declaration = self.catalog.declarations()[name].clone();
        if declaration.options.get("type").is_some_and(|kind| kind == IN_MEMORY) {
            return Ok(());
        }
        let state =
            Self { connectors: self.connectors.clone(), settings: self.inherited.clone(), ..Self::default() };
        let (state, own_name, Declaration { options, settings, .. }) =
            (Mutex::new(state), name.to_owned(), declaration.clone());
        let open = move || {
            let mut state = lock(&state).clone();
            let configured =
                settings.iter().try_for_each(|(key, written)| state.set_as_written(key, written));
            let opened = configured.and_then(|()| state.open_catalog(&own_name, &options));
            let opened = opened.map_err(|error| error.message().to_owned());
            let external = opened.and_then(|opened| {
                opened.and_then(|(_, external)| external).ok_or("its type is unknown".into())
            });
            external.map_err(|why| {
                flott_runtime::Error::io(format_args!("cannot open the catalog `{own_name}`"), why)
            })
        };
        let default_database = self.catalog.require_catalog(name)?.clone();
        let external = Arc::new(LazyCatalog::new(&default_database, open));
        self.catalog.redeclare(name, declaration, &default_database, Some(external))
    }

    /// `None` if its type is unknown.
    fn open_catalog(&mut self, name: &str, options: &BTreeMap<String, String>) -> Result<Option<Opened>> {
        let kind = options.get("type").map_or("", String::as_str);
        let given = options.iter().filter(|(key, _)| *key != "type");
        let given: TableOptions =
            given.map(|(key, value)| Ok((key, expanded(key, value)?))).collect::<Result<_>>()?;
        let connector = self.connectors.get(kind);
        let external = match connector.and_then(|connector| connector.catalog(name, &given, &self.settings)) {
            Some(opened) => Some(opened?),
            None if kind == IN_MEMORY => None,
            None => return Ok(None),
        };
        let default_database = match &external {
            Some(external) => external.default_database(),
            None => given.get("default-database").unwrap_or("default"),
        };
        // Flink's older scripts give it, and no catalog reads it.
        given.get("property-version");
        self.warnings.extend(given.finish()?.iter().map(|warning| format!("catalog `{name}`: {warning}")));
        Ok(Some((default_database.to_owned(), external)))
    }
}

/// A catalog's default database, and what keeps its tables unless memory does.
type Opened = (String, Option<Arc<dyn ExternalCatalog>>);

fn pair(property: &Property) -> (String, String) {
    (property.key.text.clone(), property.value.clone())
}
