//! The metastore's tables and partitions. The ids of their fields are those of `hive_metastore.thrift`.

use std::collections::BTreeMap;
use std::time::SystemTime;

use crate::value::{Fields, ThriftValue};

/// The properties of a table, a partition or a SerDe.
pub type Parameters = BTreeMap<String, String>;

/// A table or a view.
#[derive(Clone, Debug, Default)]
pub struct HiveTable {
    /// Its database.
    pub database: String,
    /// The metastore keeps it in lower case.
    pub name: String,
    /// A new table without one belongs to the client's user.
    pub owner: Option<String>,
    /// [`MANAGED`](Self::MANAGED), [`EXTERNAL`](Self::EXTERNAL), [`VIEW`](Self::VIEW) or another.
    pub kind: String,
    /// Its files, and the columns in them.
    pub storage: StorageDescriptor,
    /// The columns that come after those in the files.
    pub partition_keys: Vec<HiveColumn>,
    /// `TBLPROPERTIES`.
    pub parameters: Parameters,
    /// A view's query as it was written.
    pub view_original_text: Option<String>,
    /// A view's query with whole names.
    pub view_expanded_text: Option<String>,
    others: Fields,
}

/// Where the files of a table or a partition are, and how to read them.
#[derive(Clone, Debug, Default)]
pub struct StorageDescriptor {
    /// Without the partition columns.
    pub columns: Vec<HiveColumn>,
    /// The metastore chooses one for a new table that has none.
    pub location: Option<String>,
    /// A Java class.
    pub input_format: String,
    /// A Java class.
    pub output_format: String,
    /// A Java class.
    pub serde: String,
    /// `SERDEPROPERTIES`.
    pub serde_parameters: Parameters,
    /// Those of `CLUSTERED BY`.
    pub bucket_columns: Vec<String>,
    others: Fields,
    others_of_serde: Fields,
}

/// A column.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HiveColumn {
    /// The metastore keeps it in lower case.
    pub name: String,
    /// In Hive's notation, such as `array<struct<a:int>>`.
    pub type_name: String,
    /// Its `COMMENT`.
    pub comment: Option<String>,
}

/// A partition that the metastore lists.
#[derive(Clone, Debug, Default)]
pub struct HivePartition {
    /// A text for each partition column.
    pub values: Vec<String>,
    /// It may differ from the table's in every respect.
    pub storage: StorageDescriptor,
    /// Such as its statistics.
    pub parameters: Parameters,
    others: Fields,
}

/// The times of creation and of last access, which tables and partitions have under the same ids.
fn created_now() -> Fields {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i32;
    Fields::default().with(4, ThriftValue::I32(now)).with(5, ThriftValue::I32(0))
}

impl HiveTable {
    /// The kind of a table whose files go with it.
    pub const MANAGED: &str = "MANAGED_TABLE";
    /// The kind of a table whose files outlive it.
    pub const EXTERNAL: &str = "EXTERNAL_TABLE";
    /// The kind of a view.
    pub const VIEW: &str = "VIRTUAL_VIEW";

    /// One with no columns, and with no buckets.
    pub fn new(database: &str, name: &str, kind: &str) -> Self {
        let unsorted = Fields::default()
            .with(5, ThriftValue::Bool(false))
            .with(6, ThriftValue::I32(-1))
            .with(9, ThriftValue::structs([]))
            .with(10, &Parameters::new());
        // The metastore makes a table managed unless it has this too.
        let external = (kind == Self::EXTERNAL).then(|| ("EXTERNAL".to_owned(), "TRUE".to_owned()));
        Self {
            database: database.to_owned(),
            name: name.to_owned(),
            kind: kind.to_owned(),
            storage: StorageDescriptor { others: unsorted, ..StorageDescriptor::default() },
            parameters: external.into_iter().collect(),
            others: created_now().with(6, ThriftValue::I32(0)),
            ..Self::default()
        }
    }

    /// Whether a parameter has this value, in any case.
    pub fn has_parameter(&self, key: &str, value: &str) -> bool {
        self.parameters.get(key).is_some_and(|own| own.eq_ignore_ascii_case(value))
    }

    /// A partition to add, which is stored as the table is. The metastore chooses its location if it has none.
    pub fn new_partition(&self, values: Vec<String>, location: Option<String>) -> HivePartition {
        let storage = StorageDescriptor { location, ..self.storage.clone() };
        let others = created_now().with(2, self.database.as_str()).with(3, self.name.as_str());
        HivePartition { values, storage, parameters: Parameters::new(), others }
    }

    pub(crate) fn to_fields(&self) -> Fields {
        (self.others.clone())
            .with(1, self.name.as_str())
            .with(2, self.database.as_str())
            .with_optional(3, &self.owner)
            .with(7, self.storage.to_fields())
            .with(8, columns(&self.partition_keys))
            .with(9, &self.parameters)
            .with_optional(10, &self.view_original_text)
            .with_optional(11, &self.view_expanded_text)
            .with(12, self.kind.as_str())
    }
}

impl From<Fields> for HiveTable {
    fn from(mut fields: Fields) -> Self {
        Self {
            name: fields.take_text(1),
            database: fields.take_text(2),
            owner: fields.take_optional(3),
            storage: fields.take_struct(7).into(),
            partition_keys: fields.take_structs(8),
            parameters: fields.take_map(9),
            view_original_text: fields.take_optional(10),
            view_expanded_text: fields.take_optional(11),
            kind: fields.take_text(12),
            others: fields,
        }
    }
}

impl StorageDescriptor {
    fn to_fields(&self) -> Fields {
        let serde = self.others_of_serde.clone().with(2, self.serde.as_str()).with(3, &self.serde_parameters);
        (self.others.clone())
            .with(1, columns(&self.columns))
            .with_optional(2, &self.location)
            .with(3, self.input_format.as_str())
            .with(4, self.output_format.as_str())
            .with(7, serde)
            .with(8, ThriftValue::texts(&self.bucket_columns))
    }
}

impl From<Fields> for StorageDescriptor {
    fn from(mut fields: Fields) -> Self {
        let mut serde = fields.take_struct(7);
        Self {
            columns: fields.take_structs(1),
            location: fields.take_optional(2),
            input_format: fields.take_text(3),
            output_format: fields.take_text(4),
            serde: serde.take_text(2),
            serde_parameters: serde.take_map(3),
            bucket_columns: fields.take_texts(8),
            others: fields,
            others_of_serde: serde,
        }
    }
}

fn columns(columns: &[HiveColumn]) -> ThriftValue {
    ThriftValue::structs(
        columns.iter().map(|column| {
            Fields::of_texts(&[&column.name, &column.type_name]).with_optional(3, &column.comment)
        }),
    )
}

impl From<Fields> for HiveColumn {
    fn from(mut fields: Fields) -> Self {
        Self { name: fields.take_text(1), type_name: fields.take_text(2), comment: fields.take_optional(3) }
    }
}

impl HivePartition {
    pub(crate) fn to_fields(&self) -> Fields {
        (self.others.clone())
            .with(1, ThriftValue::texts(&self.values))
            .with(6, self.storage.to_fields())
            .with(7, &self.parameters)
    }
}

impl From<Fields> for HivePartition {
    fn from(mut fields: Fields) -> Self {
        Self {
            values: fields.take_texts(1),
            storage: fields.take_struct(6).into(),
            parameters: fields.take_map(7),
            others: fields,
        }
    }
}

#[cfg(test)]
mod tests {
    use thrift::protocol::{TBinaryInputProtocol, TBinaryOutputProtocol, TType};

    use super::*;

    #[test]
    fn fields_of_a_newer_hive_survive_a_read_and_a_write() {
        let future = || ThriftValue::Set(TType::Double, vec![ThriftValue::Double(0.5)]);
        let mut stored = HiveTable::new("shop", "orders", HiveTable::EXTERNAL).to_fields();
        let mut storage = stored.take_struct(7);
        let serde = storage.take_struct(7).with(90, future());
        let stored = stored.with(7, storage.with(7, serde).with(91, future())).with(92, future());

        let mut bytes = Vec::new();
        stored.write(&mut TBinaryOutputProtocol::new(&mut bytes, true)).unwrap();
        let read = Fields::read(&mut TBinaryInputProtocol::new(&bytes[..], true), 0).unwrap();
        assert_eq!(HiveTable::from(read).to_fields(), stored);
    }
}
