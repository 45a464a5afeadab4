//! `CREATE`, `ALTER`, `DROP` and `USE`.

use super::Parser;
use super::ast::{
    CatalogAlteration, ColumnDefinition, ColumnDefinitionKind, ColumnPosition, CreateTable, CreateView,
    Definition, FunctionScope, IfExisting, Job, KeyDefinition, Like, Name, Path, Property, StatementKind,
    TableChange, TableElement, WatermarkDefinition, Written,
};
use crate::{Error, Result};

impl Parser<'_> {
    pub(super) fn definition(&mut self) -> Result<StatementKind> {
        let place = self.place();
        let verb = self.expect_any(&[
            "CREATE OR REPLACE",
            "CREATE OR ALTER",
            "CREATE",
            "REPLACE",
            "DROP",
            "ALTER",
            "USE",
        ])?;
        if verb == "USE" {
            return Ok(StatementKind::Define(match self.take("CATALOG") {
                true => Definition::UseCatalog(self.name()?),
                false => Definition::UseDatabase(self.path()?),
            }));
        }
        let scope = match self.take_any(&["TEMPORARY SYSTEM", "TEMPORARY"]) {
            Some("TEMPORARY") => FunctionScope::Temporary,
            Some(_) => FunctionScope::System,
            None => FunctionScope::Catalog,
        };
        let temporary = scope != FunctionScope::Catalog;
        let object = self.expect_any(&[
            "TABLE",
            "VIEW",
            "DATABASE",
            "CATALOG",
            "FUNCTION",
            "MODEL",
            "MATERIALIZED TABLE",
            "CONNECTION",
        ])?;
        let if_not_exists = verb == "CREATE" && self.take("IF NOT EXISTS");
        let if_exists = matches!(verb, "DROP" | "ALTER") && self.take("IF EXISTS");
        let existing = match verb {
            "CREATE OR REPLACE" => IfExisting::Replace,
            "REPLACE" => IfExisting::Require,
            _ if if_not_exists => IfExisting::Keep,
            _ => IfExisting::Fail,
        };
        let definition = match (verb, object) {
            ("CREATE" | "CREATE OR REPLACE" | "REPLACE", "TABLE") => {
                return self.create_table(temporary, existing);
            }
            ("CREATE" | "CREATE OR REPLACE", "VIEW") => {
                let name = self.path()?;
                let columns = if self.at("(") { self.names()? } else { Vec::new() };
                let comment = self.comment()?;
                self.expect("AS")?;
                let query = self.written(Self::query)?;
                Definition::CreateView(Box::new(CreateView {
                    name,
                    temporary,
                    existing,
                    columns,
                    comment,
                    query,
                }))
            }
            ("CREATE", "DATABASE") => {
                let name = self.path()?;
                let (comment, options) = (self.comment()?, self.with_options()?);
                Definition::CreateDatabase { name, if_not_exists, comment, options }
            }
            ("CREATE", "CATALOG") => {
                let name = self.name()?;
                Definition::CreateCatalog {
                    name,
                    if_not_exists,
                    comment: self.comment()?,
                    options: self.with_options()?,
                }
            }
            ("DROP", "TABLE" | "VIEW") => {
                Definition::Drop { name: self.path()?, view: object == "VIEW", temporary, if_exists }
            }
            ("DROP", "DATABASE") => {
                let name = self.path()?;
                let cascade = self.take_any(&["RESTRICT", "CASCADE"]) == Some("CASCADE");
                Definition::DropDatabase { name, if_exists, cascade }
            }
            ("DROP", "CATALOG") => Definition::DropCatalog { name: self.name()?, if_exists },
            ("ALTER", "CATALOG") => {
                let name = self.name()?;
                let alteration = match self.expect_any(&["SET", "RESET", "COMMENT"])? {
                    "SET" => CatalogAlteration::Set(self.tuple(Self::property)?),
                    "RESET" => CatalogAlteration::Reset(self.tuple(Self::string)?),
                    _ => CatalogAlteration::Comment(self.string()?),
                };
                Definition::AlterCatalog(name, alteration)
            }
            ("ALTER", "TABLE") => {
                Definition::AlterTable { name: self.path()?, if_exists, change: self.table_change()? }
            }
            ("ALTER", "DATABASE") => {
                let name = self.path()?;
                self.expect("SET")?;
                self.tuple(Self::property)?;
                Definition::AlterDatabase(name)
            }
            ("ALTER", "VIEW") => {
                let name = self.path()?;
                match self.expect_any(&["RENAME TO", "AS"])? {
                    "AS" => Definition::RedefineView { name, query: Box::new(self.written(Self::query)?) },
                    _ => Definition::RenameView { name, to: self.path()? },
                }
            }
            ("CREATE" | "ALTER" | "DROP", "FUNCTION") => {
                Definition::Function(self.function_statement(verb, scope, if_exists || if_not_exists)?)
            }
            _ => return Err(Error::unsupported(format_args!("{verb} {object}")).at(place)),
        };
        Ok(StatementKind::Define(definition))
    }

    fn create_table(&mut self, temporary: bool, existing: IfExisting) -> Result<StatementKind> {
        let name = self.path()?;
        let mut table = Box::new(self.table_clauses(name, temporary, existing)?);
        table.like = self.after("LIKE", Self::like)?;
        let needs_query =
            !table.column_order.is_empty() || matches!(existing, IfExisting::Replace | IfExisting::Require);
        if needs_query && !self.at("AS") {
            return Err(self.expected("AS and a query"));
        }
        let query = if table.like.is_none() { self.after("AS", Self::query)? } else { None };
        Ok(match query {
            Some(query) => StatementKind::Job(Job::CreateTableAs(table, Box::new(query))),
            None => StatementKind::Define(Definition::CreateTable(table)),
        })
    }

    /// What follows a table's name, up to its options.
    pub(super) fn table_clauses(
        &mut self,
        name: Path,
        temporary: bool,
        existing: IfExisting,
    ) -> Result<CreateTable> {
        let (mut elements, mut column_order) = (Vec::new(), Vec::new());
        if self.at("(") && (self.peek(2).is(",") || self.peek(2).is(")")) {
            column_order = self.names()?;
        } else if self.at("(") {
            elements = self.table_elements(false)?;
        }
        Ok(CreateTable {
            name,
            temporary,
            existing,
            elements,
            column_order,
            comment: self.comment()?,
            distribution: self.after("DISTRIBUTED", Self::distribution)?,
            partitioned_by: self.after("PARTITIONED BY", Self::names)?.unwrap_or_default(),
            options: self.with_options()?,
            like: None,
        })
    }

    /// A list in parentheses, or in `ALTER TABLE` also one element without them.
    fn table_elements(&mut self, altering: bool) -> Result<Vec<TableElement>> {
        let element = |parser: &mut Self| parser.table_element(altering);
        match self.at("(") {
            true => Ok(self.parenthesized(|parser| parser.list(element))?.concat()),
            false => element(self),
        }
    }

    /// One element, or a column and the key that is declared on it.
    fn table_element(&mut self, altering: bool) -> Result<Vec<TableElement>> {
        if self.take("WATERMARK FOR") {
            let column = self.name()?;
            if self.at(".") {
                return Err(
                    Error::invalid("a watermark cannot be declared on a nested field").at(column.place)
                );
            }
            self.expect("AS")?;
            let expr = self.written(Self::expr)?;
            return Ok(vec![TableElement::Watermark(WatermarkDefinition { column, expr })]);
        }
        if let Some(key) = self.primary_key(None)? {
            return Ok(vec![key]);
        }
        let name = self.name()?;
        let mut key = None;
        let kind = if self.take("AS") {
            ColumnDefinitionKind::Computed(self.written(Self::expr)?)
        } else {
            let ty = self.data_type()?;
            if self.take("METADATA") {
                let key = self.after("FROM", Self::string)?;
                ColumnDefinitionKind::Metadata { ty, key, is_virtual: self.take("VIRTUAL") }
            } else {
                key = self.primary_key(Some(&name))?;
                ColumnDefinitionKind::Physical(ty)
            }
        };
        let comment = self.comment()?;
        let position = match altering {
            true if self.take("FIRST") => Some(ColumnPosition::First),
            true => self.after("AFTER", Self::name)?.map(ColumnPosition::After),
            false => None,
        };
        let column = TableElement::Column(ColumnDefinition { name, kind, comment, position });
        Ok([column].into_iter().chain(key).collect())
    }

    fn primary_key(&mut self, column: Option<&Name>) -> Result<Option<TableElement>> {
        let place = self.place();
        let name = self.after("CONSTRAINT", Self::name)?.map(|name| name.text);
        if self.at("UNIQUE") && (column.is_some() || self.peek(1).is("(")) {
            return Err(Error::unsupported("a UNIQUE constraint").at(place));
        }
        if name.is_none() && !self.at("PRIMARY KEY") {
            return Ok(None);
        }
        self.expect("PRIMARY KEY")?;
        let columns = match column {
            Some(column) => vec![column.clone()],
            None => self.names()?,
        };
        if !self.take("NOT ENFORCED") {
            return Err(Error::invalid(
                "a PRIMARY KEY is never checked, so it must be declared NOT ENFORCED",
            )
            .at(place));
        }
        Ok(Some(TableElement::PrimaryKey(KeyDefinition { name, columns })))
    }

    fn like(&mut self) -> Result<Like> {
        let table = self.path()?;
        let mut options = Vec::new();
        if self.take("(") {
            while options.is_empty() || !self.take(")") {
                let strategy = self.expect_any(&["INCLUDING", "EXCLUDING", "OVERWRITING"])?;
                let feature = self.expect_any(&[
                    "ALL",
                    "CONSTRAINTS",
                    "DISTRIBUTION",
                    "GENERATED",
                    "METADATA",
                    "OPTIONS",
                    "PARTITIONS",
                    "WATERMARKS",
                ])?;
                options.push((strategy, feature));
            }
        }
        Ok(Like { table, options })
    }

    fn table_change(&mut self) -> Result<TableChange> {
        if let Some(change) = self.layout_change()? {
            return Ok(change);
        }
        Ok(match self.expect_any(&["SET", "RESET", "RENAME TO", "RENAME", "ADD", "MODIFY", "DROP"])? {
            "SET" => TableChange::Set(self.tuple(Self::property)?),
            "RESET" => TableChange::Reset(self.tuple(Self::string)?),
            "RENAME TO" => TableChange::Rename(self.path()?),
            "RENAME" => {
                let old = self.name()?;
                self.expect("TO")?;
                TableChange::RenameColumn(old, self.name()?)
            }
            "ADD" => TableChange::Add(self.table_elements(true)?),
            "MODIFY" => TableChange::Modify(self.table_elements(true)?),
            _ if self.take("PRIMARY KEY") => TableChange::DropPrimaryKey(None),
            _ if self.take("CONSTRAINT") => TableChange::DropPrimaryKey(Some(self.name()?)),
            _ if self.take("WATERMARK") => TableChange::DropWatermark,
            _ if self.at("(") => TableChange::DropColumns(self.names()?),
            _ => TableChange::DropColumns(vec![self.name()?]),
        })
    }

    pub(super) fn with_options(&mut self) -> Result<Vec<Property>> {
        Ok(self.after("WITH", |parser| parser.tuple(Self::property))?.unwrap_or_default())
    }

    pub(super) fn property(&mut self) -> Result<Property> {
        let place = self.place();
        let key = Name { text: self.string()?, place };
        self.expect("=")?;
        Ok(Property { key, value: self.string()? })
    }

    fn comment(&mut self) -> Result<Option<String>> {
        self.after("COMMENT", Self::string)
    }

    pub(super) fn written<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<Written<T>> {
        let start = self.next;
        let tree = parse(self)?;
        Ok(Written { tree, text: self.text_since(start) })
    }
}
