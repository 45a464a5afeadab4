//! A table as Glue shows it to Athena and the console. Iceberg itself reads only `metadata_location`.

use iceberg::spec::{NestedField, PrimitiveType, TableMetadata, Type};
use itertools::Itertools;
use serde_json::{Value, json};

const OTHER_LOCATIONS: [&str; 4] =
    ["write.data.path", "write.metadata.path", "write.object-storage.path", "write.folder-storage.path"];

/// Glue would refuse a commit for longer ones. The metadata has them whole.
const MAX_COMMENT_CHARS: usize = 255;
const MAX_DESCRIPTION_CHARS: usize = 2048;

/// The `TableInput` for the metadata in `file`. It keeps what others have added to the table `before`, which is null for
/// a new one.
pub(super) fn table_input(name: &str, metadata: &TableMetadata, file: &str, before: &Value) -> Value {
    let mut parameters = Value::Object(before["Parameters"].as_object().cloned().unwrap_or_default());
    if let Some(previous) = parameters.get("metadata_location").cloned() {
        parameters["previous_metadata_location"] = previous;
    }
    (parameters["table_type"], parameters["metadata_location"]) = (json!("ICEBERG"), json!(file));
    let properties = metadata.properties();
    let mut input = json!({
        "Name": name,
        "TableType": "EXTERNAL_TABLE",
        "Parameters": parameters,
        "StorageDescriptor": {
            "Location": metadata.location(),
            "AdditionalLocations": OTHER_LOCATIONS.iter().filter_map(|&key| properties.get(key)).unique().collect_vec(),
            "Columns": columns(metadata, &before["StorageDescriptor"]["Columns"]),
        },
    });
    if let Some(description) =
        properties.get("comment").map(String::as_str).or(before["Description"].as_str())
    {
        input["Description"] = json!(String::from_iter(description.chars().take(MAX_DESCRIPTION_CHARS)));
    }
    if let Some(owner) = before["Owner"].as_str() {
        input["Owner"] = json!(owner);
    }
    input
}

/// The current columns, and then those that only earlier schemas have.
fn columns(metadata: &TableMetadata, before: &Value) -> Vec<Value> {
    let is_earlier = |id| id != metadata.current_schema_id();
    let schemas =
        metadata.schemas_iter().sorted_by_key(|schema| (is_earlier(schema.schema_id()), schema.schema_id()));
    let fields = schemas.flat_map(|schema| {
        let is_current = !is_earlier(schema.schema_id());
        schema.as_struct().fields().iter().map(move |field| (&**field, is_current))
    });
    let column = |(field, is_current): (&NestedField, bool)| {
        let mut column = json!({
            "Name": field.name,
            "Type": type_name(&field.field_type),
            "Parameters": {
                "iceberg.field.id": field.id.to_string(),
                "iceberg.field.optional": (!field.required).to_string(),
                "iceberg.field.current": is_current.to_string(),
            },
        });
        let known = || before.as_array()?.iter().find(|old| old["Name"] == *field.name)?["Comment"].as_str();
        if let Some(comment) = field.doc.as_deref().filter(|doc| !doc.is_empty()).or_else(known) {
            let line = comment.chars().map(|ch| if ch.is_control() { ' ' } else { ch });
            column["Comment"] = json!(String::from_iter(line.take(MAX_COMMENT_CHARS)));
        }
        column
    };
    fields.unique_by(|(field, _)| field.name.clone()).map(column).collect()
}

fn type_name(kind: &Type) -> String {
    use PrimitiveType::*;
    match kind {
        Type::Primitive(Long) => "bigint".to_owned(),
        Type::Primitive(Time | Uuid) => "string".to_owned(),
        Type::Primitive(Timestamptz) => "timestamp".to_owned(),
        Type::Primitive(TimestampNs | TimestamptzNs) => "timestamp_nano".to_owned(),
        Type::Primitive(Fixed(_)) => "binary".to_owned(),
        Type::Primitive(Decimal { precision, scale }) => format!("decimal({precision},{scale})"),
        Type::Struct(row) => {
            let mut fields =
                row.fields().iter().map(|field| format!("{}:{}", field.name, type_name(&field.field_type)));
            format!("struct<{}>", fields.join(","))
        }
        Type::List(list) => format!("array<{}>", type_name(&list.element_field.field_type)),
        Type::Map(map) => {
            format!(
                "map<{},{}>",
                type_name(&map.key_field.field_type),
                type_name(&map.value_field.field_type)
            )
        }
        same => same.to_string(),
    }
}
