//! The Java classes that say how a Hive table's files are laid out.

use flott_files::FileSystem;
use flott_formats::Format;
use flott_metastore::{Parameters, StorageDescriptor};
use flott_runtime::{Error, Result};
use flott_table::TableOptions;
use flott_table::types::Schema;

const LAZY_SIMPLE: &str = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe";

/// What `STORED AS` stands for.
pub(crate) struct StorageFormat {
    name: &'static str,
    input: &'static str,
    output: &'static str,
    serde: &'static str,
}

pub(crate) const TEXT: StorageFormat = StorageFormat {
    name: "textfile",
    input: "org.apache.hadoop.mapred.TextInputFormat",
    output: "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat",
    serde: LAZY_SIMPLE,
};

const ALL: [StorageFormat; 3] = [
    TEXT,
    StorageFormat {
        name: "parquet",
        input: "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat",
        output: "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat",
        serde: "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe",
    },
    StorageFormat {
        name: "orc",
        input: "org.apache.hadoop.hive.ql.io.orc.OrcInputFormat",
        output: "org.apache.hadoop.hive.ql.io.orc.OrcOutputFormat",
        serde: "org.apache.hadoop.hive.ql.io.orc.OrcSerde",
    },
];

impl StorageFormat {
    pub(crate) fn named(name: &str) -> Result<Self> {
        let is_named = |format: &Self| {
            name.eq_ignore_ascii_case(format.name)
                || name.eq_ignore_ascii_case(&format!("{}file", format.name))
        };
        ALL.into_iter().find(is_named).ok_or_else(|| {
            Error::unsupported(format_args!(
                "Hive's format '{name}' is not supported; use textfile, parquet or orc"
            ))
        })
    }

    pub(crate) fn of(storage: &StorageDescriptor) -> Result<Self> {
        let StorageDescriptor { serde, input_format, .. } = storage;
        let what = match ALL.into_iter().find(|format| format.serde == serde) {
            Some(format) if format.input == input_format => return Ok(format),
            Some(_) => format!("input format {input_format}"),
            None => format!("SerDe {serde}"),
        };
        Err(Error::unsupported(format_args!(
            "the {what} is not supported; flott reads Hive's text, Parquet and ORC"
        )))
    }

    pub(crate) fn is_text(&self) -> bool {
        self.serde == LAZY_SIMPLE
    }

    pub(crate) fn apply_to(&self, storage: &mut StorageDescriptor) {
        [storage.input_format, storage.output_format, storage.serde] =
            [self.input, self.output, self.serde].map(str::to_owned);
    }

    /// `properties` are those of the table and its SerDe. Hive 3 keeps Parquet's timestamps `in_utc`.
    pub(crate) fn format(&self, properties: &Parameters, schema: &Schema, in_utc: bool) -> Result<Format> {
        if self.is_text() {
            return Format::hive_text(properties, schema);
        }
        let by_position = "parquet.column.index.access";
        if properties.get(by_position).is_some_and(|value| value.eq_ignore_ascii_case("true")) {
            return Err(Error::unsupported(format_args!("the property '{by_position}' is not supported")));
        }
        let prefix = format!("{}.", self.name);
        let defaults = [
            ("format".to_owned(), self.name.to_owned()),
            // The metastore has the names in lower case.
            (format!("{prefix}ignore-case"), true.to_string()),
            ("parquet.utc-timezone".to_owned(), in_utc.to_string()),
        ];
        let own = properties.iter().filter(|(key, _)| key.starts_with(&prefix));
        let options: TableOptions =
            defaults.into_iter().chain(own.map(|(key, value)| (key.clone(), value.clone()))).collect();
        Format::from_options(&options, "format", schema, &FileSystem::default())
    }
}
