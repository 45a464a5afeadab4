//! A table as it was declared, and how `LIKE`, `AS SELECT` and `ALTER TABLE` derive one from another.
//!
//! Its expressions are bound anew for each statement, since they depend on settings such as the time zone.

use std::collections::{BTreeMap, BTreeSet};

use flott_table::catalog::TablePath;
use flott_table::types::{Field, Kind};

use crate::parse::ast::{
    ColumnDefinition, ColumnDefinitionKind, ColumnPosition, CreateTable, Distribution, KeyDefinition, Like,
    Name, Property, TableChange, TableElement, WatermarkDefinition,
};
use crate::{Error, Place, Result};

/// A table as the catalog keeps it: its names and expressions are not yet resolved.
#[derive(Clone, Debug, Default)]
pub struct TableDefinition {
    /// Its name, once it is in a catalog.
    pub(crate) path: Option<TablePath>,
    /// Physical, metadata and computed ones, in the table's order.
    pub columns: Vec<ColumnDefinition>,
    /// Its `PRIMARY KEY`, which is never enforced.
    pub primary_key: Option<KeyDefinition>,
    /// Its `WATERMARK FOR`.
    pub watermark: Option<WatermarkDefinition>,
    /// Empty if it has no partitions.
    pub partitioned_by: Vec<Name>,
    /// Those that `ALTER TABLE` has added.
    pub partitions: BTreeSet<Vec<(String, String)>>,
    /// Its `DISTRIBUTED BY`.
    pub distribution: Option<Distribution>,
    /// Its `COMMENT`.
    pub comment: Option<String>,
    /// Those of its `WITH`.
    pub options: BTreeMap<String, String>,
}

impl TableDefinition {
    /// A table of physical columns. `place` is where errors about them point.
    pub fn of_fields(fields: &[Field], place: Place) -> Self {
        let column = |field: &Field| ColumnDefinition {
            name: Name { text: field.name.clone(), place },
            kind: ColumnDefinitionKind::Physical(field.ty.clone()),
            comment: None,
            position: None,
        };
        Self { columns: fields.iter().map(column).collect(), ..Self::default() }
    }

    /// What a statement declares by itself.
    pub fn declared(create: &CreateTable) -> Result<Self> {
        let mut table = Self {
            partitioned_by: create.partitioned_by.clone(),
            distribution: create.distribution.clone(),
            comment: create.comment.clone(),
            ..Self::default()
        };
        create.elements.iter().try_for_each(|element| table.put(element, false))?;
        table.set(&create.options);
        Ok(table)
    }

    /// Adds what `LIKE` takes from `base`.
    pub fn like(self, base: &Self, like: &Like) -> Result<Self> {
        let said =
            |feature| like.options.iter().rev().find(|(_, of)| *of == feature).map(|(strategy, _)| *strategy);
        let strategy = |feature| {
            said(feature).or(said("ALL")).unwrap_or(if feature == "OPTIONS" {
                "OVERWRITING"
            } else {
                "INCLUDING"
            })
        };
        let takes = |feature| strategy(feature) != "EXCLUDING";
        let clash = |feature, what: &str| match strategy(feature) {
            "INCLUDING" => Err(Error::invalid(format_args!("`{}` has {what} already", like.table))
                .at(like.table.place())
                .with_hint(format_args!("add (EXCLUDING {feature}) after LIKE"))),
            _ => Ok(()),
        };
        let mut merged = Self { comment: self.comment, ..Self::default() };
        merged
            .columns
            .extend(base.columns.iter().filter(|column| feature_of(column).is_none_or(takes)).cloned());
        for column in self.columns {
            let known = merged.position(&column.name);
            match (known, feature_of(&column)) {
                (Some(position), Some(feature)) if feature_of(&merged.columns[position]) == Some(feature) => {
                    clash(feature, &format!("a column `{}`", column.name))?;
                    merged.columns[position] = column;
                }
                _ => merged.put(&TableElement::Column(column), false)?,
            }
        }
        if self.primary_key.is_some() && base.primary_key.is_some() {
            clash("CONSTRAINTS", "a primary key")?;
        }
        if self.watermark.is_some() && base.watermark.is_some() {
            clash("WATERMARKS", "a watermark")?;
        }
        if !self.partitioned_by.is_empty() && !base.partitioned_by.is_empty() {
            clash("PARTITIONS", "partitions")?;
        }
        if self.distribution.is_some() && base.distribution.is_some() {
            clash("DISTRIBUTION", "a distribution")?;
        }
        if let Some(key) = self.options.keys().find(|key| base.options.contains_key(*key)) {
            clash("OPTIONS", &format!("the option '{key}'"))?;
        }
        merged.primary_key =
            self.primary_key.or_else(|| base.primary_key.clone().filter(|_| takes("CONSTRAINTS")));
        merged.watermark = self.watermark.or_else(|| base.watermark.clone().filter(|_| takes("WATERMARKS")));
        merged.distribution =
            self.distribution.or_else(|| base.distribution.clone().filter(|_| takes("DISTRIBUTION")));
        let inherits_partitions = self.partitioned_by.is_empty() && takes("PARTITIONS");
        merged.partitioned_by =
            if inherits_partitions { base.partitioned_by.clone() } else { self.partitioned_by };
        merged.options =
            base.options.clone().into_iter().filter(|_| takes("OPTIONS")).chain(self.options).collect();
        Ok(merged)
    }

    /// Adds the columns of `AS SELECT`, after those that are declared and that the query lacks.
    pub fn selecting(mut self, fields: &[Field], order: &[Name], place: Place) -> Result<Self> {
        let mut selected = Self::of_fields(fields, place);
        if !order.is_empty() {
            if order.len() != fields.len() {
                return Err(
                    Error::invalid("the list must name each of the query's columns").at(order[0].place)
                );
            }
            let column = |name| Ok(selected.columns[selected.require(name)?].clone());
            selected.columns = order.iter().map(column).collect::<Result<_>>()?;
        }
        for column in selected.columns {
            let column = self.position(&column.name).map_or(column, |declared| self.columns.remove(declared));
            if matches!(&column.kind, ColumnDefinitionKind::Physical(ty) if ty.kind == Kind::Null) {
                return Err(Error::invalid(format_args!("the column `{}` has no type", column.name))
                    .with_hint("CAST the NULL"));
            }
            self.columns.push(column);
        }
        Ok(self)
    }

    /// Makes any change but a new name for the table.
    pub fn alter(&mut self, change: &TableChange) -> Result<()> {
        match change {
            TableChange::Set(options) => self.set(options),
            TableChange::Reset(keys) if keys.iter().any(|key| key == "connector") => {
                return Err(Error::invalid("the option 'connector' cannot be reset"));
            }
            TableChange::Reset(keys) => self.options.retain(|key, _| !keys.contains(key)),
            TableChange::Add(elements) | TableChange::Modify(elements) => {
                let replaces = matches!(change, TableChange::Modify(_));
                elements.iter().try_for_each(|element| self.put(element, replaces))?;
            }
            TableChange::RenameColumn(old, new) => {
                let position = self.require(old)?;
                if self.watermark.as_ref().is_some_and(|mark| mark.column.text == old.text) {
                    return Err(Error::invalid(format_args!(
                        "`{old}` has a watermark, so it cannot be renamed"
                    ))
                    .at(old.place));
                }
                let keys = self
                    .primary_key
                    .iter_mut()
                    .flat_map(|key| &mut key.columns)
                    .chain(self.distribution.iter_mut().flat_map(|distribution| &mut distribution.columns))
                    .chain(&mut self.partitioned_by);
                keys.filter(|key| key.text == old.text).for_each(|key| *key = new.clone());
                self.columns[position].name = new.clone();
            }
            TableChange::DropColumns(names) => {
                for name in names {
                    self.columns.remove(self.require(name)?);
                }
            }
            TableChange::DropPrimaryKey(name) => {
                let is_meant = |key: &mut KeyDefinition| {
                    name.as_ref().is_none_or(|name| name.text == key.constraint_name())
                };
                self.primary_key
                    .take_if(is_meant)
                    .ok_or_else(|| Error::invalid("the table has no such primary key"))?;
            }
            TableChange::DropWatermark => {
                self.watermark.take().ok_or_else(|| Error::invalid("the table has no watermark"))?;
            }
            TableChange::Distribute { replaces, distribution } => {
                match (std::mem::replace(&mut self.distribution, distribution.clone()).is_some(), replaces) {
                    (true, false) => return Err(Error::invalid("the table has a distribution already")),
                    (false, true) => return Err(Error::invalid("the table has no distribution")),
                    _ => {}
                }
            }
            TableChange::Partitions { specs, adds, may_fail, .. } => {
                self.change_partitions(specs, *adds, *may_fail)?
            }
            TableChange::Rename(_) => {}
        }
        Ok(())
    }

    pub(crate) fn set(&mut self, options: &[Property]) {
        self.options.extend(options.iter().map(|option| (option.key.text.clone(), option.value.clone())));
    }

    fn position(&self, name: &Name) -> Option<usize> {
        self.columns.iter().position(|column| column.name.text == name.text)
    }

    pub(crate) fn require(&self, name: &Name) -> Result<usize> {
        self.position(name).ok_or_else(|| {
            Error::invalid(format_args!("the table has no column `{name}`"))
                .at(name.place)
                .suggest(&name.text, self.columns.iter().map(|column| &column.name.text))
        })
    }

    /// Adds an element that the table lacks, or `replaces` one that it has.
    fn put(&mut self, element: &TableElement, replaces: bool) -> Result<()> {
        let (existed, what, place) = match element {
            TableElement::PrimaryKey(key) => {
                (self.primary_key.replace(key.clone()).is_some(), "primary key".into(), key.columns[0].place)
            }
            TableElement::Watermark(mark) => {
                (self.watermark.replace(mark.clone()).is_some(), "watermark".into(), mark.column.place)
            }
            TableElement::Column(column) => {
                let old =
                    self.position(&column.name).inspect(|&position| drop(self.columns.remove(position)));
                let position = match &column.position {
                    None => old.unwrap_or(self.columns.len()),
                    Some(ColumnPosition::First) => 0,
                    Some(ColumnPosition::After(name)) => self.require(name)? + 1,
                };
                self.columns.insert(position, ColumnDefinition { position: None, ..column.clone() });
                (old.is_some(), format!("column `{}`", column.name), column.name.place)
            }
        };
        match (existed, replaces) {
            (true, false) => Err(Error::invalid(format_args!("the table has a {what} already")).at(place)),
            (false, true) => Err(Error::invalid(format_args!("the table has no {what} to modify")).at(place)),
            _ => Ok(()),
        }
    }
}

impl KeyDefinition {
    /// The name that the key was given, or else one made of its columns.
    pub fn constraint_name(&self) -> String {
        self.name.clone().unwrap_or_else(|| format!("PK_{}", itertools::join(&self.columns, "_")))
    }
}

/// The word that `LIKE` has for a column that is not physical.
fn feature_of(column: &ColumnDefinition) -> Option<&'static str> {
    match column.kind {
        ColumnDefinitionKind::Physical(_) => None,
        ColumnDefinitionKind::Metadata { .. } => Some("METADATA"),
        ColumnDefinitionKind::Computed(_) => Some("GENERATED"),
    }
}
