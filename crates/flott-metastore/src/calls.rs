//! The calls on databases, tables and partitions.

use flott_runtime::Result;
use thrift::protocol::TType;

use crate::client::Refusal::{self, Exists, Invalid, Meta, Missing, UnknownMethod};
use crate::client::{Answer, Metastore};
use crate::objects::{HivePartition, HiveTable, Parameters};
use crate::value::{Fields, ThriftValue};

/// How many tables or partitions are asked for at once, as in Hive's client.
const BATCH: usize = 300;

/// The capability without which Hive 3 does not even describe an insert-only table.
const INSERT_ONLY_TABLES: i32 = 2;

/// How a table is to be altered.
#[derive(Clone, Copy, Debug, Default)]
pub struct Alteration<'a> {
    /// A parameter, and the value that it must still have. Servers before Hive 2.3.10 and 4, and all of Hive 3,
    /// ignore it.
    pub expected: Option<(&'a str, &'a str)>,
}

pub(crate) fn required(answer: Answer) -> Result<Fields> {
    answer.map_err(|(_, error)| error)
}

/// `None` if the server has refused for this reason.
pub(crate) fn unless(tolerated: Refusal, answer: Answer) -> Result<Option<Fields>> {
    match answer {
        Err((refusal, _)) if refusal == tolerated => Ok(None),
        answer => required(answer).map(Some),
    }
}

fn only(argument: Fields) -> Fields {
    Fields::default().with(1, argument)
}

impl Metastore {
    /// The names of the databases.
    pub fn databases(&self) -> Result<Vec<String>> {
        Ok(required(self.read("get_all_databases", &Fields::default(), &[])?)?.take_texts(0))
    }

    /// The folder of a database's tables, if there is such a database.
    pub fn database_location(&self, name: &str) -> Result<Option<String>> {
        let found = unless(Missing, self.read("get_database", &Fields::of_texts(&[name]), &[Missing])?)?;
        Ok(found.map(|mut found| found.take_struct(0).take_text(3)))
    }

    /// Returns false if it exists. The metastore chooses a location if none is given.
    pub fn create_database(
        &self,
        name: &str,
        location: Option<String>,
        comment: Option<String>,
        parameters: &Parameters,
    ) -> Result<bool> {
        let is_user = ThriftValue::I32(1);
        let database = Fields::of_texts(&[name])
            .with_optional(2, &comment)
            .with_optional(3, &location)
            .with(4, parameters)
            .with(6, self.user())
            .with(7, is_user);
        Ok(unless(Exists, self.change("create_database", &only(database), &[Exists, Invalid])?)?.is_some())
    }

    /// Removes an empty database, if it is there.
    pub fn drop_database(&self, name: &str, with_folder: bool) -> Result<()> {
        let arguments = Fields::of_texts(&[name])
            .with(2, ThriftValue::Bool(with_folder))
            .with(3, ThriftValue::Bool(false));
        unless(Missing, self.change("drop_database", &arguments, &[Missing, Invalid])?).map(drop)
    }

    /// The names of a database's tables and views. One that does not exist has none.
    pub fn table_names(&self, database: &str) -> Result<Vec<String>> {
        let answer = self.read("get_all_tables", &Fields::of_texts(&[database]), &[])?;
        if answer.is_err() && self.database_location(database)?.is_none() {
            return Ok(Vec::new());
        }
        Ok(required(answer)?.take_texts(0))
    }

    /// The names of a database's views.
    pub fn view_names(&self, database: &str) -> Result<Vec<String>> {
        let arguments = Fields::of_texts(&[database, "*", HiveTable::VIEW]);
        match self.read("get_tables_by_type", &arguments, &[])? {
            Ok(mut found) => Ok(found.take_texts(0)),
            // Hive before 2.3 lacks the method, and any Hive may refuse a database that does not exist.
            Err(_) => {
                let views = self.tables(database)?.into_iter().filter(|table| table.kind == HiveTable::VIEW);
                Ok(views.map(|view| view.name).collect())
            }
        }
    }

    /// The tables and views of a database.
    pub fn tables(&self, database: &str) -> Result<Vec<HiveTable>> {
        let mut tables = Vec::new();
        for names in self.table_names(database)?.chunks(BATCH) {
            let arguments = Fields::of_texts(&[database]).with(2, ThriftValue::texts(names));
            tables.extend(match self.read("get_table_objects_by_name_req", &request(&arguments), &[])? {
                Err((UnknownMethod, _)) => {
                    required(self.read("get_table_objects_by_name", &arguments, &[])?)?
                        .take_structs::<HiveTable>(0)
                }
                answer => required(answer)?.take_struct(0).take_structs(1),
            });
        }
        Ok(tables)
    }

    /// A table or a view, if there is one.
    pub fn table(&self, database: &str, name: &str) -> Result<Option<HiveTable>> {
        let (arguments, throws) = (Fields::of_texts(&[database, name]), [Meta, Missing]);
        // Hive 4 has only the first method, and Hive before 2.3 only the second.
        let found = match self.read("get_table_req", &request(&arguments), &throws)? {
            Err((UnknownMethod, _)) => {
                unless(Missing, self.read("get_table", &arguments, &throws)?)?.map(|mut it| it.take_struct(0))
            }
            answer => unless(Missing, answer)?.map(|mut it| it.take_struct(0).take_struct(1)),
        };
        Ok(found.map(HiveTable::from))
    }

    /// Returns false if the name is taken.
    pub fn create_table(&self, table: &HiveTable) -> Result<bool> {
        let table = table.to_fields().with(3, table.owner.as_deref().unwrap_or(self.user()));
        let answer = self.change("create_table", &only(table), &[Exists, Invalid, Meta, Missing])?;
        Ok(unless(Exists, answer)?.is_some())
    }

    /// Puts `table`, which may have another name, in place of the one called `name`. Returns false if what
    /// `alteration` expects is not so.
    pub fn alter_table(&self, name: &str, table: &HiveTable, alteration: Alteration<'_>) -> Result<bool> {
        // Else the metastore lists all of the table's files.
        let mut context = vec![("DO_NOT_UPDATE_STATS", "true")];
        if let Some((key, value)) = alteration.expected {
            context.extend([("expected_parameter_key", key), ("expected_parameter_value", value)]);
        }
        let arguments = Fields::of_texts(&[&table.database, name])
            .with(3, table.to_fields())
            .with(4, environment(&context));
        match self.change("alter_table_with_environment_context", &arguments, &[Invalid])? {
            Err((_, error)) if error.message().contains("The table has been modified") => Ok(false),
            answer => required(answer).map(|_| true),
        }
    }

    /// Removes a table or a view, if it is there. The metastore removes only the files of a managed table.
    pub fn drop_table(&self, database: &str, name: &str, with_files: bool) -> Result<()> {
        let arguments = Fields::of_texts(&[database, name]).with(3, ThriftValue::Bool(with_files));
        unless(Missing, self.change("drop_table", &arguments, &[Missing])?).map(drop)
    }

    /// The names of a table's partitions, such as `day=2024-03-05/site=east%2Fwest`.
    pub fn partition_names(&self, table: &HiveTable) -> Result<Vec<String>> {
        let all = name_of(table).with(3, ThriftValue::I16(-1));
        Ok(required(self.read("get_partition_names", &all, &[])?)?.take_texts(0))
    }

    /// Those of the named partitions that exist.
    pub fn partitions(&self, table: &HiveTable, names: &[String]) -> Result<Vec<HivePartition>> {
        let mut partitions = Vec::new();
        for names in names.chunks(BATCH) {
            let arguments = name_of(table).with(3, ThriftValue::texts(names));
            let answer = self.read("get_partitions_by_names", &arguments, &[Meta, Missing])?;
            partitions.extend(required(answer)?.take_structs::<HivePartition>(0));
        }
        Ok(partitions)
    }

    /// The partition with these values, if there is one.
    pub fn partition(&self, table: &HiveTable, values: &[String]) -> Result<Option<HivePartition>> {
        let arguments = name_of(table).with(3, ThriftValue::texts(values));
        let found = unless(Missing, self.read("get_partition", &arguments, &[Meta, Missing])?)?;
        Ok(found.map(|mut found| found.take_struct(0).into()))
    }

    /// Returns false if it exists.
    pub fn add_partition(&self, partition: &HivePartition) -> Result<bool> {
        let answer = self.change("add_partition", &only(partition.to_fields()), &[Invalid, Exists])?;
        Ok(unless(Exists, answer)?.is_some())
    }

    /// Replaces the partition with the same values.
    pub fn alter_partition(&self, table: &HiveTable, partition: &HivePartition) -> Result<()> {
        let arguments = name_of(table).with(3, partition.to_fields());
        required(self.change("alter_partition", &arguments, &[Invalid])?).map(drop)
    }

    /// Removes a partition, with its files if the table is managed. Returns false if there is none.
    pub fn drop_partition(&self, table: &HiveTable, values: &[String]) -> Result<bool> {
        let arguments = name_of(table).with(3, ThriftValue::texts(values)).with(4, ThriftValue::Bool(true));
        Ok(unless(Missing, self.change("drop_partition", &arguments, &[Missing])?)?.is_some())
    }
}

fn name_of(table: &HiveTable) -> Fields {
    Fields::of_texts(&[&table.database, &table.name])
}

/// The arguments of an older method, as the request of the one that has replaced it.
fn request(arguments: &Fields) -> Fields {
    let capabilities = ThriftValue::List(TType::I32, vec![ThriftValue::I32(INSERT_ONLY_TABLES)]);
    only(arguments.clone().with(3, Fields::default().with(1, capabilities)))
}

fn environment(properties: &[(&str, &str)]) -> Fields {
    let properties: Parameters = properties.iter().map(|&(key, value)| (key.into(), value.into())).collect();
    Fields::default().with(1, &properties)
}
