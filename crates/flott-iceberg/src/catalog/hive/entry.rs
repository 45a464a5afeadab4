//! What the metastore shows of an Iceberg table to Hive and to other tools.

use flott_metastore::{HiveColumn, HiveTable};
use iceberg::spec::{NestedFieldRef, PrimitiveType, TableMetadata, Type};
use itertools::Itertools;

pub(super) const METADATA_LOCATION: &str = "metadata_location";

/// Hive's name for Iceberg's `gc.enabled`.
const PURGE: &str = "external.table.purge";
const GC_ENABLED: &str = "gc.enabled";

/// Older metastores cannot store a longer value.
const MAX_COPY_BYTES: usize = 4000;
const MAX_COMMENT_CHARACTERS: usize = 256;

/// Hive's statistics, each with the figure of a snapshot's summary that it is.
const STATISTICS: [(&str, &str); 3] =
    [("numFiles", "total-data-files"), ("numRows", "total-records"), ("totalSize", "total-files-size")];

pub(super) fn is_iceberg(entry: &HiveTable) -> bool {
    entry.has_parameter("table_type", "iceberg")
}

/// The table's property that a parameter copies under another name.
pub(super) fn property_of(parameter: &str) -> Option<String> {
    (parameter == PURGE).then(|| GC_ENABLED.to_owned())
}

/// Points `entry` at `file`, which holds `metadata`. `for_hive` names the classes with which Hive reads the table.
pub(super) fn describe(entry: &mut HiveTable, metadata: &TableMetadata, file: &str, for_hive: bool) {
    let (snapshot, spec) = (metadata.current_snapshot(), crate::read::document::default_spec(metadata));
    let summary = snapshot.map(|snapshot| &snapshot.summary().additional_properties);
    let short = |json: serde_json::Result<String>| json.ok().filter(|json| json.len() <= MAX_COPY_BYTES);
    let own = [
        ("table_type", Some("ICEBERG".to_owned())),
        // Else the metastore would take it for a managed table, and move its files when it is renamed.
        ("EXTERNAL", Some("TRUE".to_owned())),
        (METADATA_LOCATION, Some(file.to_owned())),
        ("uuid", Some(metadata.uuid().to_string())),
        ("snapshot-count", Some(metadata.snapshots().len().to_string())),
        ("current-snapshot-id", snapshot.map(|snapshot| snapshot.snapshot_id().to_string())),
        ("current-snapshot-timestamp-ms", snapshot.map(|snapshot| snapshot.timestamp_ms().to_string())),
        ("current-snapshot-summary", summary.and_then(|summary| short(serde_json::to_string(summary)))),
        ("current-schema", short(serde_json::to_string(metadata.current_schema()))),
        ("default-partition-spec", short(serde_json::to_string(spec)).filter(|_| !spec.fields().is_empty())),
    ];
    let parameters = &mut entry.parameters;
    for (key, value) in metadata.properties().iter().filter(|(_, value)| value.len() <= MAX_COPY_BYTES) {
        parameters.insert(if key == GC_ENABLED { PURGE.to_owned() } else { key.clone() }, value.clone());
    }
    for (key, value) in own {
        parameters.remove(key);
        parameters.extend(value.map(|value| (key.to_owned(), value)));
    }
    let figure = |(name, key): &(&str, &str)| Some(((*name).to_owned(), summary?.get(*key)?.clone()));
    parameters.extend(STATISTICS.iter().filter_map(figure));

    // A table that Hive has made stays one that Hive can read.
    let for_hive = for_hive || parameters.contains_key("storage_handler");
    let storage = &mut entry.storage;
    [storage.input_format, storage.output_format, storage.serde] = if for_hive {
        let class = |role| format!("org.apache.iceberg.mr.hive.HiveIceberg{role}");
        parameters.insert("storage_handler".to_owned(), class("StorageHandler"));
        ["InputFormat", "OutputFormat", "SerDe"].map(class)
    } else {
        ["mapred.FileInputFormat", "mapred.FileOutputFormat", "hive.serde2.lazy.LazySimpleSerDe"]
            .map(|class| format!("org.apache.hadoop.{class}"))
    };
    storage.location = Some(metadata.location().to_owned());
    let fields = metadata.current_schema().as_struct().fields();
    storage.columns = fields.iter().map(|field| column(field, &storage.columns)).collect();
}

fn column(field: &NestedFieldRef, before: &[HiveColumn]) -> HiveColumn {
    let type_name = hive_type(&field.field_type);
    // Clients of Hive 3 have a type for instants, and the metastore refuses to change it to the one of Hive 2.
    let is_same = |old: &&HiveColumn| {
        old.name.eq_ignore_ascii_case(&field.name)
            && old.type_name.replace(" with local time zone", "") == type_name
    };
    HiveColumn {
        name: field.name.clone(),
        type_name: before.iter().find(is_same).map_or_else(|| type_name.clone(), |old| old.type_name.clone()),
        comment: field.doc.as_ref().map(|doc| doc.chars().take(MAX_COMMENT_CHARACTERS).collect()),
    }
}

fn hive_type(ty: &Type) -> String {
    match ty {
        Type::Primitive(PrimitiveType::Decimal { precision, scale }) => {
            format!("decimal({precision},{scale})")
        }
        Type::Primitive(primitive) => match primitive {
            PrimitiveType::Boolean => "boolean",
            PrimitiveType::Int => "int",
            PrimitiveType::Long => "bigint",
            PrimitiveType::Float => "float",
            PrimitiveType::Double => "double",
            PrimitiveType::Date => "date",
            PrimitiveType::Timestamp
            | PrimitiveType::Timestamptz
            | PrimitiveType::TimestampNs
            | PrimitiveType::TimestamptzNs => "timestamp",
            PrimitiveType::Fixed(_) | PrimitiveType::Binary => "binary",
            _ => "string",
        }
        .to_owned(),
        Type::Struct(row) => {
            let fields =
                row.fields().iter().map(|field| format!("{}:{}", field.name, hive_type(&field.field_type)));
            format!("struct<{}>", fields.format(","))
        }
        Type::List(list) => format!("array<{}>", hive_type(&list.element_field.field_type)),
        Type::Map(map) => {
            format!(
                "map<{},{}>",
                hive_type(&map.key_field.field_type),
                hive_type(&map.value_field.field_type)
            )
        }
        Type::Variant(_) => "binary".to_owned(),
    }
}
