//! The statements that change the catalog.

use std::sync::Arc;

use flott_plan::bind::{Binder, column_list};
use flott_plan::catalog::{
    CatalogEntry, Database, ExpansionStrategy, FullName, TableDefinition, View, exists_already,
};
use flott_plan::parse::ast::{
    CreateTable, Definition, IfExisting, Name, Path, Property, Query, TableChange, Written,
};
use flott_table::catalog::{Annotations, CatalogChange, CatalogTable};
use flott_table::types::Field;

use super::state::SessionState;
use crate::{Error, Result};

impl SessionState {
    pub(super) fn define(&mut self, definition: &Definition) -> Result<()> {
        let database = |path: &Path| Database::of(&path.0, self.catalog.current());
        match definition {
            Definition::CreateTable(create) => self.create_table(create, None).map(drop),
            Definition::CreateView(create) => {
                let view = self.view(&create.query, &create.columns, create.comment.clone())?;
                self.create(&create.name, create.temporary, create.existing, view).map(drop)
            }
            Definition::CreateDatabase { name, if_not_exists, comment, options } => self
                .catalog
                .create_database(database(name)?, annotations(comment.clone(), options), *if_not_exists),
            Definition::CreateCatalog { name, if_not_exists, comment, options } => {
                self.create_catalog(&name.text, comment.clone(), options, *if_not_exists)
            }
            Definition::AlterCatalog(name, alteration) => self.alter_catalog(name, alteration),
            Definition::Function(statement) => self.change_function(statement),
            Definition::Library(change) => self.change_library(change),
            Definition::AlterDatabase(name) => {
                let database = database(name)?;
                if self.catalog.external(&database.catalog).is_some() {
                    return Err(Error::unsupported("ALTER DATABASE in this catalog"));
                }
                self.catalog.require_database(&database).map_err(|error| error.at(name.place()))
            }
            Definition::Drop { name, view, temporary, if_exists } => {
                self.drop_entry(name, *view, *temporary, *if_exists)
            }
            Definition::DropDatabase { name, if_exists, cascade } => {
                self.catalog.drop_database(&database(name)?, *if_exists, *cascade)
            }
            Definition::DropCatalog { name, if_exists } => self.catalog.drop_catalog(&name.text, *if_exists),
            Definition::AlterTable { name, if_exists: true, .. } if !self.exists(name)? => Ok(()),
            Definition::AlterTable { name, change: TableChange::Rename(to), .. } => {
                self.rename(name, to, false)
            }
            Definition::AlterTable { name, change, .. } => self.alter_table(name, change),
            Definition::RenameView { name, to } => self.rename(name, to, true),
            Definition::RedefineView { name, query } => {
                let (name, CatalogEntry::View(old)) = self.permanent(name, true)? else { return Ok(()) };
                self.replace_view(name, self.view(query, &[], old.comment.clone())?)
            }
            Definition::UseDatabase(name) => {
                self.catalog.use_database(database(name)?).map_err(|error| error.at(name.place()))
            }
            Definition::UseCatalog(name) => {
                self.catalog.use_catalog(&name.text).map_err(|error| error.at(name.place))
            }
        }
    }

    /// Gives the table, unless `IF NOT EXISTS` found one. `selected` has the columns of `AS SELECT`.
    pub(super) fn create_table(
        &mut self,
        create: &CreateTable,
        selected: Option<&[Field]>,
    ) -> Result<Option<(FullName, Arc<TableDefinition>)>> {
        let mut definition = TableDefinition::declared(create)?;
        if let Some(like) = &create.like {
            let (_, CatalogEntry::Table(base)) = self.catalog.find(&like.table, self.catalog.current())?
            else {
                return Err(Error::invalid(format_args!(
                    "LIKE takes a table, and `{}` is a view",
                    like.table
                ))
                .at(like.table.place()));
            };
            definition = definition.like(&base, like)?;
        }
        if let Some(fields) = selected {
            definition = definition.selecting(fields, &create.column_order, create.name.place())?;
        }
        let definition = self.checked(definition)?;
        let name = match self.is_repeating && self.exists(&create.name)? {
            true => Some(FullName::of(&create.name, self.catalog.current())?),
            false => self.create(
                &create.name,
                create.temporary,
                create.existing,
                CatalogEntry::Table(definition.clone()),
            )?,
        };
        let Some(name) = name else { return Ok(None) };
        // An external catalog may have widened the types, and has added the options that lead back to it.
        match self.catalog.get(&name, create.temporary, create.name.place())? {
            Some(CatalogEntry::Table(kept)) => Ok(Some((name, kept))),
            _ => Ok(Some((name, definition))),
        }
    }

    fn exists(&self, path: &Path) -> Result<bool> {
        let name = FullName::of(path, self.catalog.current())?;
        Ok(self.catalog.has_temporary(&name) || self.catalog.get(&name, false, path.place())?.is_some())
    }

    fn checked(&self, definition: TableDefinition) -> Result<Arc<TableDefinition>> {
        Binder::new(&self.catalog, &self.context(false)?).table(String::new(), &definition)?;
        Ok(Arc::new(definition))
    }

    fn view(
        &self,
        query: &Written<Query>,
        columns: &[Name],
        comment: Option<String>,
    ) -> Result<CatalogEntry> {
        let plan = Binder::new(&self.catalog, &self.context(false)?).query(&query.tree)?;
        let names = if columns.is_empty() { plan.names() } else { column_list(columns, plan.width())? };
        let columns = plan.names().into_iter().zip(names).collect();
        Ok(CatalogEntry::View(Arc::new(View {
            query: query.clone(),
            database: self.catalog.current().clone(),
            expansion: ExpansionStrategy::of(&self.settings)?,
            columns,
            is_positional: false,
            comment,
        })))
    }

    /// The entry as the external catalog of `name` keeps it.
    fn stored(&self, name: &FullName, entry: &CatalogEntry) -> Result<CatalogTable> {
        if self.catalog.keeps_definitions(&name.database.catalog)? {
            return Binder::new(&self.catalog, &self.context(false)?).stored(entry);
        }
        entry.to_stored()
    }

    fn put(&mut self, name: FullName, temporary: bool, entry: CatalogEntry) -> Result<()> {
        if temporary || self.catalog.external(&name.database.catalog).is_none() {
            return self.catalog.put(name, temporary, entry);
        }
        let change = CatalogChange::CreateTable(name.table_path(), self.stored(&name, &entry)?);
        self.catalog.stage(&name.database.catalog, || Ok(change)).map(drop)
    }

    fn replace_view(&mut self, name: FullName, view: CatalogEntry) -> Result<()> {
        if self.catalog.external(&name.database.catalog).is_none() {
            return self.catalog.put(name, false, view);
        }
        let (before, after) = (Box::default(), Box::new(self.stored(&name, &view)?));
        let change =
            CatalogChange::AlterTable { path: name.table_path(), before, after, renamed_column: None };
        self.catalog.stage(&name.database.catalog, || Ok(change)).map(drop)
    }

    fn create(
        &mut self,
        path: &Path,
        temporary: bool,
        existing: IfExisting,
        entry: CatalogEntry,
    ) -> Result<Option<FullName>> {
        let name = FullName::of(path, self.catalog.current())?;
        match (self.catalog.get(&name, temporary, path.place())?, existing) {
            (Some(old), IfExisting::Fail | IfExisting::Keep) => {
                exists_already(old.noun(), path, existing == IfExisting::Keep).map(|()| None)
            }
            (Some(old), _) if old.noun() != entry.noun() => {
                exists_already(old.noun(), path, false).map(|()| None)
            }
            (Some(CatalogEntry::View(_)), _) if !temporary => {
                self.replace_view(name.clone(), entry).map(|()| Some(name))
            }
            (Some(_), _) if !temporary && self.catalog.external(&name.database.catalog).is_some() => {
                Err(Error::unsupported("replacing a table of this catalog")
                    .with_hint("use INSERT OVERWRITE, or DROP TABLE first"))
            }
            (None, IfExisting::Require) => {
                Err(Error::invalid(format_args!("there is no table `{path}` to replace")))
            }
            _ => self.put(name.clone(), temporary, entry).map(|()| Some(name)),
        }
        .map_err(|error| error.at(path.place()))
    }

    fn drop_entry(&mut self, path: &Path, view: bool, temporary: bool, if_exists: bool) -> Result<()> {
        let name = FullName::of(path, self.catalog.current())?;
        let is_there = self
            .catalog
            .get(&name, temporary, path.place())?
            .is_some_and(|entry| matches!(entry, CatalogEntry::View(_)) == view);
        let is_hidden = !temporary && self.catalog.has_temporary(&name);
        match (is_there, temporary) {
            (false, _) if if_exists && !is_hidden => return Ok(()),
            (false, true) => {
                let noun = if view { "view" } else { "table" };
                return Err(
                    Error::invalid(format_args!("there is no temporary {noun} `{path}`")).at(path.place())
                );
            }
            (true, true) => {}
            (_, false) => drop(self.permanent(path, view)?),
        }
        self.catalog.remove(&name, temporary)
    }

    /// A table or a view that `ALTER` and a plain `DROP` can reach.
    fn permanent(&self, path: &Path, view: bool) -> Result<(FullName, CatalogEntry)> {
        let (name, entry) = self.catalog.find(path, self.catalog.current())?;
        let error = if self.catalog.has_temporary(&name) {
            Error::invalid(format_args!("`{path}` is a temporary {}", entry.noun()))
                .with_hint(format_args!("only DROP TEMPORARY {} can change it", entry.noun().to_uppercase()))
        } else if matches!(entry, CatalogEntry::View(_)) != view {
            Error::invalid(format_args!("`{path}` is a {}", entry.noun()))
        } else {
            return Ok((name, entry));
        };
        Err(error.at(path.place()))
    }

    fn rename(&mut self, from: &Path, to: &Path, view: bool) -> Result<()> {
        let (name, entry) = self.permanent(from, view)?;
        let new_name = FullName { database: name.database.clone(), name: to.last().text.clone() };
        if let Some(other) = self.catalog.get(&new_name, false, to.place())? {
            return exists_already(other.noun(), to, false).map_err(|error| error.at(to.place()));
        }
        if self.catalog.stage(&name.database.catalog, || {
            Ok(CatalogChange::RenameTable(name.table_path(), new_name.name.clone()))
        })? {
            return Ok(());
        }
        self.catalog.remove(&name, false)?;
        self.catalog.put(new_name, false, entry)
    }

    fn alter_table(&mut self, path: &Path, change: &TableChange) -> Result<()> {
        let (name, CatalogEntry::Table(definition)) = self.permanent(path, false)? else { return Ok(()) };
        let is_external = self.catalog.external(&name.database.catalog).is_some();
        if is_external && let &TableChange::Partitions { ref specs, ref options, adds, may_fail } = change {
            if !self.catalog.keeps_definitions(&name.database.catalog)? {
                return Err(Error::unsupported("adding or dropping a partition in this catalog")
                    .with_hint("a partition is there while it has rows; use INSERT or DELETE"));
            }
            let mut partitions = Vec::new();
            for (spec, options) in specs.iter().zip(options) {
                let values = definition.whole_partition(spec)?.into_iter().map(|(_, value)| value);
                partitions.push((values.collect(), annotations(None, options)));
            }
            let change = CatalogChange::Partitions { path: name.table_path(), partitions, adds, may_fail };
            return self.catalog.stage(&name.database.catalog, || Ok(change)).map(drop);
        }
        let mut altered = TableDefinition::clone(&definition);
        altered.alter(change)?;
        let altered = CatalogEntry::Table(self.checked(altered)?);
        if !is_external {
            return self.catalog.put(name, false, altered);
        }
        let change = CatalogChange::AlterTable {
            path: name.table_path(),
            before: Box::new(self.stored(&name, &CatalogEntry::Table(definition))?),
            after: Box::new(self.stored(&name, &altered)?),
            renamed_column: match change {
                TableChange::RenameColumn(old, new) => Some((old.text.clone(), new.text.clone())),
                _ => None,
            },
        };
        self.catalog.stage(&name.database.catalog, || Ok(change)).map(drop)
    }
}

fn annotations(comment: Option<String>, options: &[Property]) -> Annotations {
    let options = options.iter().map(|option| (option.key.text.clone(), option.value.clone()));
    Annotations { comment, options: options.collect() }
}
