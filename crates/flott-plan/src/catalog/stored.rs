//! A catalog in the form that the gateway's state directory has, and that sessions share.
//!
//! Expressions and queries are kept as their text. Nothing is bound on the way back, so an entry that names a table or
//! a service which is gone still comes back, and fails only where it is used.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flott_table::types::Type;
use serde::{Deserialize, Serialize};

use super::{
    Catalog, CatalogEntry, Database, Declaration, ExpansionStrategy, FullName, FunctionKey, TableDefinition,
    View,
};
use crate::parse::ast::{
    ColumnDefinition, ColumnDefinitionKind, FunctionDefinition, FunctionScope, KeyDefinition, Name,
    WatermarkDefinition,
};
use crate::parse::{parse_distribution, parse_expr, parse_query};
use crate::{Place, Result};

/// All that a [`Catalog`] keeps in memory. Later releases must read its JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredCatalog {
    default_databases: BTreeMap<String, String>,
    declarations: BTreeMap<String, Declaration>,
    databases: BTreeSet<Database>,
    entries: Vec<StoredEntry>,
    functions: Vec<(FunctionKey, FunctionDefinition)>,
    current: Database,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct StoredEntry {
    name: FullName,
    is_temporary: bool,
    definition: StoredDefinition,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum StoredDefinition {
    Table(StoredTable),
    View { query: String, database: Database, expansion: ExpansionStrategy, columns: Vec<(String, String)> },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct StoredTable {
    columns: Vec<StoredColumn>,
    /// The constraint's name and its columns.
    primary_key: Option<(Option<String>, Vec<String>)>,
    /// Its column and its expression.
    watermark: Option<(String, String)>,
    partitioned_by: Vec<String>,
    partitions: BTreeSet<Vec<(String, String)>>,
    distribution: Option<String>,
    comment: Option<String>,
    options: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct StoredColumn {
    name: String,
    kind: StoredColumnKind,
    comment: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum StoredColumnKind {
    Physical(Type),
    Metadata { ty: Type, key: Option<String>, is_virtual: bool },
    Computed(String),
}

impl Catalog {
    /// Takes all that is permanent from `other`. What is temporary, and which database is current, stay.
    pub fn adopt_permanent(&mut self, other: &Self) {
        let own = std::mem::replace(self, other.clone());
        self.entries.retain(|(_, is_temporary), _| !is_temporary);
        self.entries.extend(own.entries.into_iter().filter(|((_, is_temporary), _)| *is_temporary));
        self.functions.retain(|key, _| key.scope == FunctionScope::Catalog);
        self.functions
            .extend(own.functions.into_iter().filter(|(key, _)| key.scope != FunctionScope::Catalog));
        self.current = own.current;
    }

    /// How each catalog but the built-in one was made.
    pub fn declarations(&self) -> &BTreeMap<String, Declaration> {
        &self.declarations
    }

    /// With its secrets.
    pub fn store(&self) -> StoredCatalog {
        let entry = |((name, is_temporary), entry): (&(FullName, bool), &CatalogEntry)| StoredEntry {
            name: name.clone(),
            is_temporary: *is_temporary,
            definition: match entry {
                CatalogEntry::Table(table) => StoredDefinition::Table(StoredTable::of(table)),
                CatalogEntry::View(view) => StoredDefinition::View {
                    query: view.query.text.clone(),
                    database: view.database.clone(),
                    expansion: view.expansion,
                    columns: view.columns.clone(),
                },
            },
        };
        StoredCatalog {
            default_databases: self.catalogs.clone(),
            declarations: self.declarations.clone(),
            databases: self.databases.clone(),
            entries: self.entries.iter().map(entry).collect(),
            functions: self.functions.clone().into_iter().collect(),
            current: self.current.clone(),
        }
    }

    /// Each external catalog is yet to be opened, and [declared again](Self::redeclare).
    pub fn restore(stored: StoredCatalog) -> Result<Self> {
        let entry = |StoredEntry { name, is_temporary, definition }| {
            let entry = match definition {
                StoredDefinition::Table(table) => CatalogEntry::Table(Arc::new(table.restore(&name)?)),
                StoredDefinition::View { query, database, expansion, columns } => {
                    CatalogEntry::View(Arc::new(View {
                        query: parse_query(&query)?,
                        database,
                        expansion,
                        columns,
                        is_positional: false,
                        comment: None,
                    }))
                }
            };
            Ok(((name, is_temporary), entry))
        };
        Ok(Self {
            catalogs: stored.default_databases,
            declarations: stored.declarations,
            databases: stored.databases,
            entries: stored.entries.into_iter().map(entry).collect::<Result<_>>()?,
            functions: stored.functions.into_iter().collect(),
            external: BTreeMap::new(),
            current: stored.current,
        })
    }
}

impl StoredTable {
    fn of(table: &TableDefinition) -> Self {
        let texts = |names: &[Name]| names.iter().map(|name| name.text.clone()).collect();
        let column = |column: &ColumnDefinition| StoredColumn {
            name: column.name.text.clone(),
            kind: match column.kind.clone() {
                ColumnDefinitionKind::Physical(ty) => StoredColumnKind::Physical(ty),
                ColumnDefinitionKind::Metadata { ty, key, is_virtual } => {
                    StoredColumnKind::Metadata { ty, key, is_virtual }
                }
                ColumnDefinitionKind::Computed(expr) => StoredColumnKind::Computed(expr.text),
            },
            comment: column.comment.clone(),
        };
        Self {
            columns: table.columns.iter().map(column).collect(),
            primary_key: table.primary_key.as_ref().map(|key| (key.name.clone(), texts(&key.columns))),
            watermark: table
                .watermark
                .as_ref()
                .map(|mark| (mark.column.text.clone(), mark.expr.text.clone())),
            partitioned_by: texts(&table.partitioned_by),
            partitions: table.partitions.clone(),
            distribution: table.distribution.as_ref().map(ToString::to_string),
            comment: table.comment.clone(),
            options: table.options.clone(),
        }
    }

    fn restore(self, table: &FullName) -> Result<TableDefinition> {
        let name = |text| Name { text, place: Place::new(1, 1) };
        let names = |texts: Vec<String>| texts.into_iter().map(name).collect();
        let column = |column: StoredColumn| {
            let kind = match column.kind {
                StoredColumnKind::Physical(ty) => ColumnDefinitionKind::Physical(ty),
                StoredColumnKind::Metadata { ty, key, is_virtual } => {
                    ColumnDefinitionKind::Metadata { ty, key, is_virtual }
                }
                StoredColumnKind::Computed(text) => ColumnDefinitionKind::Computed(parse_expr(&text)?),
            };
            Ok(ColumnDefinition { name: name(column.name), kind, comment: column.comment, position: None })
        };
        let watermark = |(column, text): (String, String)| {
            parse_expr(&text).map(|expr| WatermarkDefinition { column: name(column), expr })
        };
        Ok(TableDefinition {
            path: Some(table.table_path()),
            columns: self.columns.into_iter().map(column).collect::<Result<_>>()?,
            primary_key: self
                .primary_key
                .map(|(name, columns)| KeyDefinition { name, columns: names(columns) }),
            watermark: self.watermark.map(watermark).transpose()?,
            partitioned_by: names(self.partitioned_by),
            partitions: self.partitions,
            distribution: self.distribution.as_deref().map(parse_distribution).transpose()?,
            comment: self.comment,
            options: self.options,
        })
    }
}
