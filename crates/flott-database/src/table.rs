//! What a database says of one of its tables.

use flott_runtime::{Error, Result};
use flott_table::types::Kind;
use itertools::Itertools;

use crate::Dialect;

/// What a column's type means for reading, writing and comparing its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnClass {
    /// PostgreSQL's, and a MySQL column that its driver takes for one.
    Boolean,
    /// Of any width.
    Integer,
    /// With its scale, if it has a fixed one.
    Decimal(Option<u8>),
    /// Of 32 bits.
    Float,
    /// Of 64 bits.
    Double,
    /// Characters under a collation.
    Text,
    /// PostgreSQL's.
    Uuid,
    /// Bytes.
    Binary,
    /// MySQL's `BIT`, which is read as a number.
    Bits,
    /// A day.
    Date,
    /// MySQL's.
    Year,
    /// A time on a wall clock, with the digits of its second.
    Timestamp(u8),
    /// An instant that the server shows in the session's time zone, with the digits of its second.
    Instant(u8),
    /// Known only by its text.
    Other,
}

/// One column.
#[derive(Clone, Debug)]
pub struct DatabaseColumn {
    /// Its own spelling.
    pub name: String,
    /// That of an array's elements.
    pub class: ColumnClass,
    /// What Flink's catalog makes of its type, and `STRING` where that has none.
    pub kind: Kind,
    /// Whether it may be `NULL`.
    pub nullable: bool,
    /// The name of its type, without a length.
    pub native: String,
    /// MySQL's character set and collation.
    pub(crate) collation: Option<(String, String)>,
}

impl DatabaseColumn {
    pub(crate) fn is_array(&self) -> bool {
        matches!(self.kind, Kind::Array(_))
    }
}

/// A table or a view.
#[derive(Clone, Debug)]
pub struct DatabaseTable {
    pub(crate) dialect: Dialect,
    /// As a statement names it.
    pub quoted: String,
    /// What stands before the name of another table beside it.
    pub prefix: String,
    /// In their order.
    pub columns: Vec<DatabaseColumn>,
    /// Positions in `columns`, in the key's order. Empty if there is none.
    pub primary_key: Vec<usize>,
    /// In MySQL, each set of columns that has a unique index.
    pub unique_keys: Vec<Vec<usize>>,
    /// What tells it from an earlier table of its name, if anything does.
    pub id: Option<String>,
    /// Whether a rollback undoes what was written to it.
    pub is_transactional: bool,
    /// Whether SQLite numbers its rows.
    pub has_row_ids: bool,
    /// Whether its primary key names a collation, so that comparing the key's columns may not tell rows apart.
    pub has_collated_key: bool,
}

impl DatabaseTable {
    pub(crate) fn new(dialect: Dialect, quoted: String, columns: Vec<DatabaseColumn>) -> Self {
        let (prefix, primary_key, unique_keys, id) = Default::default();
        Self {
            dialect,
            quoted,
            prefix,
            columns,
            primary_key,
            unique_keys,
            id,
            is_transactional: true,
            has_row_ids: false,
            has_collated_key: false,
        }
    }

    /// The column that a script means by a name. Flink does not quote names for PostgreSQL, so its users may have.
    pub fn position(&self, name: &str) -> Result<usize> {
        let find =
            |is_meant: &dyn Fn(&str) -> bool| self.columns.iter().position(|column| is_meant(&column.name));
        let unquoted = name.strip_prefix('"').and_then(|name| name.strip_suffix('"'));
        let folded = || match (self.dialect, unquoted) {
            (Dialect::Postgres, Some(name)) => find(&|own| own == name.replace("\"\"", "\"")),
            (Dialect::Postgres, None) => find(&|own| own == name.to_ascii_lowercase()),
            _ => find(&|own| own.to_lowercase() == name.to_lowercase()),
        };
        find(&|own| own == name).or_else(folded).ok_or_else(|| {
            let names = self.columns.iter().map(|column| &column.name).format(", ");
            Error::invalid(format_args!("the table {} has no column `{name}`; it has {names}", self.quoted))
        })
    }

    /// A column's name, in quotes.
    pub fn identifier(&self, column: usize) -> String {
        self.dialect.identifier(&self.columns[column].name)
    }
}
