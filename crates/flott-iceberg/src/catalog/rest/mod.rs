//! A catalog behind Iceberg's REST interface.

mod lease;
mod oauth;
mod session;
mod signer;
mod table_access;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use flott_runtime::{Error, Result, Settings, lock};
use flott_table::catalog::TablePath;
use iceberg::{TableRequirement, TableUpdate};
use reqwest::{Method, StatusCode, Url};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use self::session::RestSession;
use self::table_access::{TableAccess, TableConfig};
use super::http::{Reply, TokenSource};
use super::{BaseNamespace, Catalog, NewTable, flag, metadata_file};
use crate::Table;
use crate::storage::{Properties, Storage};

/// Parts the levels of a namespace in an address.
const LEVEL_SEPARATOR: &str = "\u{1f}";

pub(super) struct Rest {
    base: BaseNamespace,
    settings: Settings,
    /// Under the given options alone, to ask for the server's.
    first_session: RestSession,
    session: OnceLock<Arc<RestSession>>,
    /// All versions of a table share one, so that every load renews their keys.
    tables: Mutex<HashMap<Url, Arc<TableAccess>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Loaded {
    metadata_location: Option<String>,
    metadata: Box<RawValue>,
}

/// Each layer wins over those before it.
fn merged<'a>(layers: impl IntoIterator<Item = &'a Properties>) -> Properties {
    layers.into_iter().flat_map(Properties::clone).collect()
}

impl Rest {
    pub(super) fn new(properties: &Properties, base: BaseNamespace, settings: &Settings) -> Result<Self> {
        let (first_session, settings) = (RestSession::new(properties, settings)?, settings.clone());
        Ok(Self { base, settings, first_session, session: OnceLock::new(), tables: Mutex::default() })
    }

    fn session(&self) -> Result<&Arc<RestSession>> {
        if let Some(session) = self.session.get() {
            return Ok(session);
        }
        let configured = self.first_session.configured()?;
        Ok(self.session.get_or_init(|| Arc::new(configured)))
    }

    fn url(&self, names: &[&str]) -> Result<Url> {
        if let Some(name) = names.iter().find(|name| matches!(**name, "" | "." | "..")) {
            return Err(Error::invalid(format_args!("`{name}` cannot be a name in a REST catalog")));
        }
        // Servers give their prefix ready for use in an address.
        let session = self.session()?;
        let prefix =
            session.properties.expose().get("prefix").into_iter().flat_map(|prefix| prefix.split('/'));
        let prefix: Vec<_> =
            prefix.map(|name| percent_encoding::percent_decode_str(name).decode_utf8_lossy()).collect();
        Ok(session.http.url(prefix.iter().map(AsRef::as_ref).chain(names.iter().copied())))
    }

    fn database_url(&self, database: &str, names: &[&str]) -> Result<Url> {
        self.url(&[&["namespaces", &*self.base.with(database).join(LEVEL_SEPARATOR)], names].concat())
    }

    fn table_url(&self, path: &TablePath) -> Result<Url> {
        self.database_url(&path.database, &["tables", &path.name])
    }

    /// The items under `key` on all pages.
    fn list(&self, url: &Url, key: &str) -> Result<Vec<Value>> {
        let (mut items, mut next) = (Vec::new(), url.clone());
        loop {
            let reply = self.session()?.get(&next)?;
            if reply.status == StatusCode::NOT_FOUND && next == *url {
                return Ok(items);
            }
            let page: Value = reply.json()?;
            items.extend(page[key].as_array().into_iter().flatten().cloned());
            let Some(token) = page["next-page-token"].as_str().filter(|token| !token.is_empty()) else {
                return Ok(items);
            };
            let last = std::mem::replace(&mut next, url.clone());
            next.query_pairs_mut().append_pair("pageToken", token);
            if next == last {
                return Err(Error::bad_input("the catalog gives the same page of names again and again"));
            }
        }
    }

    /// Returns false if the server reports a conflict.
    fn post(&self, url: &Url, body: &Value) -> Result<bool> {
        let session = self.session()?;
        // A table that has been loaded may have a token of its own.
        let table = lock(&self.tables).get(url).cloned();
        let tokens = table.as_deref().map_or(&*session.oauth as &dyn TokenSource, |table| table);
        let reply = session.http.send(|| session.http.request(Method::POST, url).json(body), tokens)?;
        if reply.status == StatusCode::CONFLICT { Ok(false) } else { reply.ok().map(|_| true) }
    }

    fn delete(&self, url: &Url) -> Result<()> {
        let RestSession { http, oauth, .. } = &**self.session()?;
        http.send(|| http.request(Method::DELETE, url), &**oauth).and_then(Reply::ok).map(drop)
    }

    fn storage(&self, url: &Url, config: &TableConfig, location: &str) -> Result<Storage> {
        let session = self.session()?;
        let own = config.layers(location);
        let new = || Arc::new(TableAccess::new(Arc::clone(session), url.clone()));
        let access = Arc::clone(lock(&self.tables).entry(url.clone()).or_insert_with(new));
        access.accept(config, location)?;
        Ok(Storage::layered(&self.settings, session.layers.iter().chain(&own)).delegated_to(access))
    }
}

/// What must still hold of `base` for the updates to be right.
fn requirements(base: &Table, updates: &[TableUpdate]) -> Vec<TableRequirement> {
    let metadata = &base.metadata;
    let mut requirements = vec![TableRequirement::UuidMatch { uuid: metadata.uuid() }];
    for update in updates {
        let requirement = match update {
            TableUpdate::SetSnapshotRef { ref_name, .. } => TableRequirement::RefSnapshotIdMatch {
                r#ref: ref_name.clone(),
                snapshot_id: metadata.snapshot_for_ref(ref_name).map(|snapshot| snapshot.snapshot_id()),
            },
            TableUpdate::AddSchema { .. } => TableRequirement::LastAssignedFieldIdMatch {
                last_assigned_field_id: metadata.last_column_id(),
            },
            TableUpdate::SetCurrentSchema { .. } => {
                TableRequirement::CurrentSchemaIdMatch { current_schema_id: metadata.current_schema_id() }
            }
            _ => continue,
        };
        if !requirements.contains(&requirement) {
            requirements.push(requirement);
        }
    }
    requirements
}

impl Catalog for Rest {
    fn databases(&self) -> Result<Vec<String>> {
        let mut url = self.url(&["namespaces"])?;
        if !self.base.0.is_empty() {
            url.query_pairs_mut().append_pair("parent", &self.base.0.join(LEVEL_SEPARATOR));
        }
        let namespaces = self.list(&url, "namespaces")?;
        Ok(namespaces
            .iter()
            .filter_map(|levels| Some(levels.as_array()?.last()?.as_str()?.to_owned()))
            .collect())
    }

    fn create_database(&self, database: &str) -> Result<()> {
        self.post(
            &self.url(&["namespaces"])?,
            &json!({ "namespace": self.base.with(database), "properties": {} }),
        )
        .map(drop)
    }

    fn drop_database(&self, database: &str) -> Result<()> {
        self.delete(&self.database_url(database, &[])?)
    }

    fn tables(&self, database: &str) -> Result<Vec<String>> {
        let tables = self.list(&self.database_url(database, &["tables"])?, "identifiers")?;
        Ok(tables.iter().filter_map(|table| Some(table["name"].as_str()?.to_owned())).collect())
    }

    fn load(&self, path: &TablePath) -> Result<Option<Table>> {
        let url = self.table_url(path)?;
        let reply = self.session()?.get(&url)?;
        if reply.status == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let (loaded, config): (Loaded, TableConfig) = (reply.json()?, reply.json()?);
        let metadata = metadata_file::parse(loaded.metadata.get().as_bytes()).map_err(|cause| {
            Error::bad_input(format_args!("cannot read the metadata of `{path}`: {cause}"))
        })?;
        let storage = self.storage(&url, &config, metadata.location());
        Ok(Some(Table {
            name: path.to_string(),
            storage: storage.map_err(|error| error.context(format_args!("cannot use `{path}`")))?,
            metadata: Arc::new(metadata),
            metadata_location: loaded.metadata_location.unwrap_or_default(),
        }))
    }

    fn create(&self, path: &TablePath, table: &NewTable) -> Result<bool> {
        let mut properties = table.properties.clone();
        properties.insert("format-version".to_owned(), (table.format_version as u8).to_string());
        let mut request = json!({ "name": path.name, "schema": table.schema, "partition-spec": table.spec, "properties": properties });
        if let Some(location) = &table.location {
            request["location"] = json!(location);
        }
        self.post(&self.database_url(&path.database, &["tables"])?, &request)
    }

    fn drop_table(&self, path: &TablePath) -> Result<()> {
        let mut url = self.table_url(path)?;
        // Other tables may share the files, and not every server looks at this property before a purge.
        let reply = self.session()?.get(&url)?;
        let table: Value = if reply.status.is_success() { reply.json()? } else { Value::Null };
        let collects = table["metadata"]["properties"]["gc.enabled"].as_str();
        let purges = collects.is_none_or(|collects| collects.trim().eq_ignore_ascii_case("true"));
        url.query_pairs_mut().append_pair("purgeRequested", &purges.to_string());
        self.delete(&url)
    }

    fn rename(&self, from: &TablePath, to: &TablePath) -> Result<()> {
        let [source, destination] =
            [from, to].map(|path| json!({ "namespace": self.base.with(&path.database), "name": path.name }));
        let renamed = self.post(
            &self.url(&["tables", "rename"])?,
            &json!({ "source": source, "destination": destination }),
        )?;
        if renamed { Ok(()) } else { Err(super::name_taken(to)) }
    }

    fn commit(&self, path: &TablePath, base: &Table, updates: &[TableUpdate]) -> Result<bool> {
        self.post(
            &self.table_url(path)?,
            &json!({ "requirements": requirements(base, updates), "updates": updates }),
        )
    }
}
