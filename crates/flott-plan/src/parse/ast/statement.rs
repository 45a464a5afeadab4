//! Statements.

use flott_table::types::Type;

use super::{
    CopyTo, Edit, Expr, FunctionStatement, Hint, JobStatement, LibraryChange, MaterializedStatement, Name,
    Path, Property, Query, TableArgument, Written,
};
use crate::Place;
use crate::plan::OnConflict;

/// One statement of a script.
#[derive(Clone, Debug)]
pub struct Statement {
    /// What it asks for.
    pub kind: StatementKind,
    /// Whether it has a `FROM 'file'`.
    pub names_file: bool,
    /// Its text without comments and secrets.
    pub shown: String,
    /// Its text as the first release hashed it, which is never shown.
    pub written: String,
    /// Where it starts, which tells it from the script's other statements.
    pub place: Place,
}

/// What a statement asks for.
#[derive(Clone, Debug)]
pub enum StatementKind {
    /// To read or write rows.
    Job(Job),
    /// The plan of a job, which is not run.
    Explain(Job),
    /// `EXPLAIN ANALYZE` of a query.
    ExplainAnalyze(Job),
    /// `ANALYZE TABLE`.
    Analyze(Analyze),
    /// A change to the catalog.
    Define(Definition),
    /// `SHOW`, `DESCRIBE`, or `SET` by itself.
    Show(Show),
    /// To change a table's rows in place.
    Edit(Box<Edit>),
    /// To write a query's rows as one file.
    Copy(Box<CopyTo>),
    /// To run a catalog's procedure.
    Call(ProcedureCall),
    /// `SHOW JOBS`, `DESCRIBE JOB` or `STOP JOB`.
    Jobs(JobStatement),
    /// One that has `MATERIALIZED TABLE`.
    Materialized(MaterializedStatement),
    /// A new value for a setting.
    Set(Property),
    /// One setting, or all.
    Reset(Option<Name>),
}

/// `CALL name(…)`.
#[derive(Clone, Debug)]
pub struct ProcedureCall {
    /// The procedure's, after those of any catalog and database.
    pub name: Path,
    /// Each with its parameter's name, if that is given.
    pub arguments: Vec<(Option<Name>, Expr)>,
}

/// A statement that moves rows.
#[derive(Clone, Debug)]
pub enum Job {
    /// One whose rows are the statement's result.
    Query(Box<Query>),
    /// An `INSERT`, or those of a statement set.
    Inserts(Vec<Insert>),
    /// A table to create or replace, and the query that fills it.
    CreateTableAs(Box<CreateTable>, Box<Query>),
}

/// `INSERT INTO` or `INSERT OVERWRITE`.
#[derive(Clone, Debug)]
pub struct Insert {
    /// The one that is written.
    pub table: Path,
    /// Those after the table's name.
    pub hints: Vec<Hint>,
    /// Whether the rows replace those that are there.
    pub overwrite: bool,
    /// The columns and values of `PARTITION (…)`.
    pub partition: Vec<(Name, Expr)>,
    /// Those that the query gives values for; empty if it gives all.
    pub columns: Vec<Name>,
    /// What gives the rows.
    pub query: Query,
    /// Its `ON CONFLICT`.
    pub on_conflict: Option<OnConflict>,
}

/// A statement that changes the catalog.
#[derive(Clone, Debug)]
pub enum Definition {
    /// `CREATE TABLE` without a query.
    CreateTable(Box<CreateTable>),
    /// `CREATE VIEW`.
    CreateView(Box<CreateView>),
    /// `CREATE DATABASE`.
    CreateDatabase {
        /// It may start with a catalog's.
        name: Path,
        /// Whether one of that name is no error.
        if_not_exists: bool,
        /// Its `COMMENT`.
        comment: Option<String>,
        /// Those of its `WITH`.
        options: Vec<Property>,
    },
    /// `CREATE CATALOG`.
    CreateCatalog {
        /// What the session will call it.
        name: Name,
        /// Whether one of that name is no error.
        if_not_exists: bool,
        /// Its `COMMENT`.
        comment: Option<String>,
        /// Those of its `WITH`, which say what type of catalog it is.
        options: Vec<Property>,
    },
    /// `DROP TABLE` or `DROP VIEW`.
    Drop {
        /// That of the table or the view.
        name: Path,
        /// Whether it says `VIEW`.
        view: bool,
        /// Whether the temporary entry of that name is meant.
        temporary: bool,
        /// Whether a missing one is no error.
        if_exists: bool,
    },
    /// `DROP DATABASE`.
    DropDatabase {
        /// It may start with a catalog's.
        name: Path,
        /// Whether a missing one is no error.
        if_exists: bool,
        /// Whether its tables and views are dropped with it.
        cascade: bool,
    },
    /// `DROP CATALOG`.
    DropCatalog {
        /// What the session calls it.
        name: Name,
        /// Whether a missing one is no error.
        if_exists: bool,
    },
    /// `ALTER CATALOG`.
    AlterCatalog(Name, CatalogAlteration),
    /// `ALTER TABLE`.
    AlterTable {
        /// The table's, before the change.
        name: Path,
        /// Whether a missing one is no error.
        if_exists: bool,
        /// What follows the name.
        change: TableChange,
    },
    /// `ALTER VIEW … RENAME TO`.
    RenameView {
        /// The old name.
        name: Path,
        /// The new name.
        to: Path,
    },
    /// `ALTER VIEW … AS`.
    RedefineView {
        /// The view's, which stays.
        name: Path,
        /// What replaces its query.
        query: Box<Written<Query>>,
    },
    /// `CREATE`, `ALTER` or `DROP FUNCTION`.
    Function(FunctionStatement),
    /// A change to the session's jars or modules.
    Library(LibraryChange),
    /// A database's properties have no effect.
    AlterDatabase(Path),
    /// `USE`, which makes a database current.
    UseDatabase(Path),
    /// `USE CATALOG`.
    UseCatalog(Name),
}

/// `CREATE TABLE` or `REPLACE TABLE`, up to any `AS`.
#[derive(Clone, Debug)]
pub struct CreateTable {
    /// It may start with a catalog's and a database's.
    pub name: Path,
    /// Whether only the session keeps it, whatever its catalog.
    pub temporary: bool,
    /// What to do about a table of the same name.
    pub existing: IfExisting,
    /// What stands in the parentheses after its name.
    pub elements: Vec<TableElement>,
    /// In `CREATE TABLE t (b, a) AS`, the order of the query's columns.
    pub column_order: Vec<Name>,
    pub(crate) comment: Option<String>,
    pub(crate) distribution: Option<Distribution>,
    /// Empty without `PARTITIONED BY`.
    pub partitioned_by: Vec<Name>,
    /// Those of its `WITH`.
    pub options: Vec<Property>,
    /// Another table that it takes after.
    pub like: Option<Like>,
}

/// `DISTRIBUTED BY`.
#[derive(Clone, Debug)]
pub struct Distribution {
    /// `HASH` or `RANGE`.
    pub(crate) algorithm: Option<&'static str>,
    pub(crate) columns: Vec<Name>,
    pub(crate) buckets: Option<u32>,
}

/// The columns of `PARTITION (…)`, each with the text of its value.
pub type PartitionSpec = Vec<(Name, String)>;

/// What `CREATE TABLE` does about a table of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfExisting {
    /// The default: it is an error.
    Fail,
    /// `IF NOT EXISTS`.
    Keep,
    /// `CREATE OR REPLACE`.
    Replace,
    /// `REPLACE`, which fails if there is none.
    Require,
}

/// One item in the parentheses of `CREATE TABLE`, or of `ALTER TABLE … ADD` or `MODIFY`.
#[derive(Clone, Debug)]
pub enum TableElement {
    /// A physical, metadata or computed column.
    Column(ColumnDefinition),
    /// `PRIMARY KEY … NOT ENFORCED`.
    PrimaryKey(KeyDefinition),
    /// `WATERMARK FOR`.
    Watermark(WatermarkDefinition),
}

/// A column as it was declared.
#[derive(Clone, Debug)]
pub struct ColumnDefinition {
    /// It must be unique in its table.
    pub name: Name,
    /// Its type, or its expression.
    pub kind: ColumnDefinitionKind,
    /// Its `COMMENT`.
    pub comment: Option<String>,
    /// Only `ALTER TABLE` gives one.
    pub position: Option<ColumnPosition>,
}

/// What follows a column's name.
#[derive(Clone, Debug)]
pub enum ColumnDefinitionKind {
    /// A type alone: the column is stored in the table's rows.
    Physical(Type),
    /// A type and `METADATA`: the connector knows its value for each row.
    Metadata {
        /// What the connector's value is cast to.
        ty: Type,
        /// What follows `FROM`. Without it the column's name is the key.
        key: Option<String>,
        /// Whether it is only read, so that an `INSERT` gives no value for it.
        is_virtual: bool,
    },
    /// `AS` and an expression over the other columns.
    Computed(Written<Expr>),
}

/// Where `ALTER TABLE` puts a column.
#[derive(Clone, Debug)]
pub enum ColumnPosition {
    /// Before all others.
    First,
    /// Right after this column.
    After(Name),
}

/// A primary key as it was declared.
#[derive(Clone, Debug)]
pub struct KeyDefinition {
    pub(crate) name: Option<String>,
    /// In the key's order.
    pub columns: Vec<Name>,
}

/// `WATERMARK FOR column AS expr`.
#[derive(Clone, Debug)]
pub struct WatermarkDefinition {
    /// The one that becomes the event time.
    pub column: Name,
    /// The watermark that a row allows.
    pub expr: Written<Expr>,
}

/// The `LIKE` clause of `CREATE TABLE`.
#[derive(Clone, Debug)]
pub struct Like {
    /// The one whose definition is copied.
    pub table: Path,
    /// `INCLUDING`, `EXCLUDING` or `OVERWRITING`, and the feature that it is said of.
    pub(crate) options: Vec<(&'static str, &'static str)>,
}

/// What an `ALTER CATALOG` does.
#[derive(Clone, Debug)]
pub enum CatalogAlteration {
    /// Adds or replaces options.
    Set(Vec<Property>),
    /// Removes the options with these keys.
    Reset(Vec<String>),
    /// Replaces the comment.
    Comment(String),
}

/// What an `ALTER TABLE` does.
#[derive(Clone, Debug)]
pub enum TableChange {
    /// Adds or replaces options.
    Set(Vec<Property>),
    /// Removes the options with these keys.
    Reset(Vec<String>),
    /// Gives the table this name.
    Rename(Path),
    /// A column's old name, and its new one.
    RenameColumn(Name, Name),
    /// Adds what the table does not have yet.
    Add(Vec<TableElement>),
    /// Replaces what the table has.
    Modify(Vec<TableElement>),
    /// Removes the columns with these names.
    DropColumns(Vec<Name>),
    /// By the constraint's name, if one is given.
    DropPrimaryKey(Option<Name>),
    /// Leaves the table without an event time.
    DropWatermark,
    /// Adds, modifies or drops the distribution.
    Distribute {
        /// Whether the table must have one before.
        replaces: bool,
        /// What it has afterwards.
        distribution: Option<Distribution>,
    },
    /// `ADD PARTITION` or `DROP PARTITION`.
    Partitions {
        /// One for each partition.
        specs: Vec<PartitionSpec>,
        /// The `WITH` of each.
        options: Vec<Vec<Property>>,
        /// Whether it says `ADD`.
        adds: bool,
        /// False with `IF EXISTS` or `IF NOT EXISTS`.
        may_fail: bool,
    },
}

/// `CREATE VIEW … AS`.
#[derive(Clone, Debug)]
pub struct CreateView {
    /// It may start with a catalog's and a database's.
    pub name: Path,
    /// Whether only the session keeps it, whatever its catalog.
    pub temporary: bool,
    /// What to do about an entry of the same name.
    pub existing: IfExisting,
    /// New names for the query's columns; empty if they keep their own.
    pub columns: Vec<Name>,
    /// Its `COMMENT`.
    pub comment: Option<String>,
    /// What follows `AS`.
    pub query: Written<Query>,
}

/// A statement that lists something.
#[derive(Clone, Debug)]
pub struct Show {
    /// What is listed.
    pub subject: Subject,
    /// Which names are kept in the list.
    pub like: Option<NameFilter>,
}

/// What a [`Show`] lists. Where a catalog or a database is left out, the current one is meant.
#[derive(Clone, Debug)]
pub enum Subject {
    /// `SHOW CATALOGS`.
    Catalogs,
    /// Those of a catalog.
    Databases(Option<Name>),
    /// Those of a database, with its views.
    Tables(Option<Path>),
    /// Those of a database.
    Views(Option<Path>),
    /// Those of a table or a view, for `DESCRIBE` and `SHOW COLUMNS`.
    Columns(Path),
    /// `DESCRIBE 'file'`.
    File {
        /// Where the data is, whose columns are inferred.
        paths: Vec<String>,
        /// They may give options for reading it.
        hints: Vec<Hint>,
        /// Where errors about it point.
        place: Place,
    },
    /// `DESCRIBE` of a connector that is called as a function.
    Source(Path, Vec<TableArgument>),
    /// Those of a table that have the given values.
    Partitions(Path, PartitionSpec),
    /// `DESCRIBE CATALOG`.
    Catalog {
        /// What the session calls it.
        name: Name,
        /// Whether its options are listed too.
        extended: bool,
    },
    /// The statement that would make this catalog.
    CreateCatalog(Name),
    /// `SHOW MODULES`.
    Modules {
        /// Whether it says `FULL`.
        full: bool,
    },
    /// `DESCRIBE FUNCTION`.
    Function {
        /// It may start with a catalog's and a database's.
        name: Path,
        /// Whether its code is loaded, to show what it takes.
        extended: bool,
    },
    /// `SHOW JARS`.
    Jars,
    /// `SHOW FUNCTIONS`.
    Functions {
        /// Whether the built-in ones are left out.
        user_only: bool,
        /// The database after `FROM` or `IN`.
        within: Option<Path>,
    },
    /// Those of a database.
    Procedures(Option<Path>),
    /// The statement that would make a table or a view.
    Create {
        /// That of the table or the view.
        name: Path,
        /// Whether it says `VIEW`.
        view: bool,
    },
    /// `SHOW CURRENT CATALOG`.
    CurrentCatalog,
    /// `SHOW CURRENT DATABASE`.
    CurrentDatabase,
    /// `SET` by itself.
    Settings,
}

/// `[NOT] LIKE` or `ILIKE`.
#[derive(Clone, Debug)]
pub struct NameFilter {
    /// With `%` and `_` as wildcards.
    pub pattern: String,
    /// Whether it says `NOT`.
    pub negated: bool,
    /// Whether it says `ILIKE`.
    pub ignore_case: bool,
}

/// `ANALYZE TABLE … COMPUTE STATISTICS`.
#[derive(Clone, Debug)]
pub struct Analyze {
    /// The table to read.
    pub table: Path,
    /// False if it gives the value of a partition column.
    pub is_whole: bool,
    /// Those of `FOR COLUMNS`, or `None` for all.
    pub columns: Option<Vec<Name>>,
}
