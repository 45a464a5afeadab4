//! A table of any connector, or a view, in the properties that Flink's `CatalogPropertiesUtil` makes of it.

use std::collections::BTreeMap;

use flott_metastore::{HiveTable, Parameters};
use flott_plan::parse::parse_type;
use flott_runtime::{Error, Result};
use flott_table::catalog::{CatalogDistribution, CatalogTable, Declared, DerivedColumn};
use flott_table::types::{Field, Kind, Schema};
use itertools::Itertools;

const PREFIX: &str = "flink.";
const IS_GENERIC: &str = "is_generic";

/// Where Flink 1.10 has put the columns.
const OLD_SCHEMA: &str = "generic.table.schema";

/// Whether Flink, and not Hive, has defined it.
pub(crate) fn is_flink_table(entry: &HiveTable) -> bool {
    let has = |key| entry.parameters.contains_key(key);
    entry.has_parameter(IS_GENERIC, "true")
        || !has(IS_GENERIC) && (has("flink.connector") || has("flink.connector.type"))
}

fn is_option(key: &str) -> bool {
    let parts = ["schema.", OLD_SCHEMA, "partition.keys.", "distribution."];
    !parts.iter().any(|part| key.starts_with(part)) && !["comment", "snapshot"].contains(&key)
}

/// Puts `table` in place of the definition that `entry` has.
pub(crate) fn store(table: &CatalogTable, entry: &mut HiveTable) -> Result<()> {
    // It would be taken for a part of the definition.
    if let Some(key) = table.options.keys().find(|key| !is_option(key)) {
        return Err(Error::invalid(format_args!("a Hive catalog cannot keep the option '{key}'")));
    }
    let Declared { columns, watermark, key_name, distribution, query } = &table.declared;
    let mut properties = table.options.clone();
    let mut put = |key: &str, value: &str| properties.insert(key.to_owned(), value.to_owned());
    for (position, field) in table.schema.iter().enumerate() {
        let mut put = |part: &str, value: &str| put(&format!("schema.{position}.{part}"), value);
        put("name", &field.name);
        put("data-type", &format!("{:#}", field.ty));
        match columns.get(&field.name) {
            Some(DerivedColumn::Computed(expression)) => drop(put("expr", expression)),
            Some(DerivedColumn::Metadata { key, is_virtual }) => {
                put("metadata", key.as_ref().unwrap_or(&field.name));
                put("virtual", &is_virtual.to_string());
            }
            None => {}
        }
        if let Some(comment) = table.column_comments.get(&field.name) {
            put("comment", comment);
        }
    }
    if let Some((column, expression, ty)) = watermark {
        put("schema.watermark.0.rowtime", column);
        put("schema.watermark.0.strategy.expr", expression);
        put("schema.watermark.0.strategy.data-type", &format!("{ty:#}"));
    }
    if let Some(name) = key_name {
        let mut names = table.primary_key.iter().map(|&column| &table.schema[column].name);
        if names.clone().any(|name| name.contains(',')) {
            return Err(Error::invalid(
                "a Hive catalog cannot keep a primary key with a comma in a column's name",
            ));
        }
        put("schema.primary-key.name", name);
        put("schema.primary-key.columns", &names.join(","));
    }
    for (position, &column) in table.partition_keys.iter().enumerate() {
        put(&format!("partition.keys.{position}.name"), &table.schema[column].name);
    }
    if let Some(CatalogDistribution { algorithm, columns, buckets }) = distribution {
        put("distribution.kind", algorithm.unwrap_or("UNKNOWN"));
        if let Some(count) = buckets {
            put("distribution.buckets", &count.to_string());
        }
        for (position, name) in columns.iter().enumerate() {
            put(&format!("distribution.keys.{position}.name"), name);
        }
    }
    if let Some(comment) = &table.comment {
        put("comment", comment);
    }

    // What a later Flink adds to a schema, such as an index, is not ours to remove.
    let is_foreign =
        |key: &str| ["schema.index.", "schema.immutable."].iter().any(|part| key.starts_with(part));
    entry.parameters.retain(|key, _| key != IS_GENERIC && key.strip_prefix(PREFIX).is_none_or(is_foreign));
    if query.is_some() || !properties.contains_key("connector") {
        entry.parameters.insert(IS_GENERIC.to_owned(), true.to_string());
    }
    entry.parameters.extend(properties.into_iter().map(|(key, value)| (format!("{PREFIX}{key}"), value)));
    entry.view_original_text = query.as_ref().map(|query| query.original.clone());
    entry.view_expanded_text = query.as_ref().map(|query| query.expanded.clone());
    Ok(())
}

/// The definition, less a view's query.
pub(crate) fn describe(parameters: &Parameters) -> Result<CatalogTable> {
    let get = |key: &str| parameters.get(&format!("{PREFIX}{key}")).cloned();
    let required =
        |key: &str| get(key).ok_or_else(|| Error::bad_input(format_args!("it lacks '{PREFIX}{key}'")));
    let names =
        |list: &str| (0..).map_while(|position| get(&format!("{list}.{position}.name"))).collect_vec();
    let schema_key = if get("schema.0.name").is_some() { "schema" } else { OLD_SCHEMA };
    let (mut fields, mut column_comments, mut declared) = (Vec::new(), BTreeMap::new(), Declared::default());
    for (position, name) in names(schema_key).into_iter().enumerate() {
        let key = |part: &str| format!("{schema_key}.{position}.{part}");
        let derived = match (get(&key("expr")), get(&key("metadata"))) {
            (Some(expression), _) => Some(DerivedColumn::Computed(expression)),
            (None, Some(metadata)) => Some(DerivedColumn::Metadata {
                key: Some(metadata).filter(|metadata| *metadata != name),
                is_virtual: required(&key("virtual"))?.eq_ignore_ascii_case("true"),
            }),
            (None, None) => None,
        };
        let ty = match derived {
            // The session works it out anew.
            Some(DerivedColumn::Computed(_)) => Kind::Null.nullable(),
            _ => {
                let text = required(&key("data-type"))?;
                let unknown =
                    || Error::unsupported(format_args!("the type {text} of `{name}` is not supported"));
                parse_type(&text).map_err(|_| unknown())?
            }
        };
        column_comments.extend(get(&key("comment")).map(|comment| (name.clone(), comment)));
        declared.columns.extend(derived.map(|derived| (name.clone(), derived)));
        fields.push(Field::new(name, ty));
    }
    if fields.is_empty() {
        return Err(Error::bad_input("it has no columns"));
    }
    let schema: Schema = fields.into_iter().collect();
    if let Some(column) = get(&format!("{schema_key}.watermark.0.rowtime")) {
        let expression = required(&format!("{schema_key}.watermark.0.strategy.expr"))?;
        declared.watermark = Some((column, expression, Kind::Null.nullable()));
    }
    declared.key_name = get(&format!("{schema_key}.primary-key.name"));
    let key = get(&format!("{schema_key}.primary-key.columns"));
    let key = key.iter().flat_map(|columns| columns.split(',')).map(str::to_owned).collect_vec();
    declared.distribution = get("distribution.kind").map(|kind| CatalogDistribution {
        algorithm: ["HASH", "RANGE"].into_iter().find(|&known| known == kind),
        columns: names("distribution.keys"),
        buckets: get("distribution.buckets").and_then(|count| count.parse().ok()),
    });
    let properties = parameters.iter().filter_map(|(key, value)| Some((key.strip_prefix(PREFIX)?, value)));
    Ok(CatalogTable {
        primary_key: schema.positions(&key)?,
        partition_keys: schema.positions(&names("partition.keys"))?,
        comment: get("comment"),
        options: properties
            .filter(|(key, _)| is_option(key))
            .map(|(key, value)| (key.to_owned(), value.clone()))
            .collect(),
        schema,
        column_comments,
        declared,
    })
}
