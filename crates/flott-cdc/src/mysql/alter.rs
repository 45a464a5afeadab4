//! What `CREATE TABLE` and `ALTER TABLE` make of a table's columns. A clause that a table has already seen leaves it as
//! it is.

use super::words::{ColumnDefinition, Place, Words};
use crate::table::{SourceColumn, SourceTable, TableName};

/// What may follow `ADD` or `DROP` and is no column.
const NO_COLUMNS: [&str; 12] = [
    "INDEX",
    "KEY",
    "UNIQUE",
    "FULLTEXT",
    "SPATIAL",
    "FOREIGN",
    "CHECK",
    "CONSTRAINT",
    "PARTITION",
    "PERIOD FOR",
    "SYSTEM VERSIONING",
    "VECTOR INDEX",
];

pub(super) fn create(name: TableName, mut words: Words, charset: String) -> Option<SourceTable> {
    let items =
        words.group().filter(|items| !items.clone().take("LIKE") && !words.clone().skip_past("SELECT"))?;
    let mut table =
        SourceTable { name, charset: words.charset().unwrap_or(charset), ..SourceTable::default() };
    items.list().into_iter().try_for_each(|item| add(&mut table, item)).map(|()| table)
}

fn position(table: &SourceTable, name: &str) -> Option<usize> {
    table.columns.iter().position(|column| column.name.to_lowercase() == name.to_lowercase())
}

/// Adds a column or a key.
fn add(table: &mut SourceTable, mut words: Words) -> Option<()> {
    if words.clone().take_any(&["PRIMARY KEY", "CONSTRAINT"]) && words.skip_past("PRIMARY KEY") {
        table.primary_key =
            words.find_group()?.list().into_iter().map(|mut part| part.name()).collect::<Option<_>>()?;
        return Some(());
    } else if words.take_any(&NO_COLUMNS) {
        return Some(());
    }
    words.take("COLUMN");
    let is_cautious = words.take("IF NOT EXISTS");
    if let Some(items) = words.group() {
        return items.list().into_iter().try_for_each(|item| add(table, item));
    }
    let name = words.name()?;
    let (known, definition) = (position(table, &name), words.column(name, &table.charset)?);
    if is_cautious && known.is_some() { Some(()) } else { put(table, known, definition) }
}

/// Puts a column in place of another, or at the end, unless it has a place of its own.
fn put(
    table: &mut SourceTable,
    replaced: Option<usize>,
    ColumnDefinition { column, is_primary, place }: ColumnDefinition,
) -> Option<()> {
    if let Some(old) = replaced.map(|place| table.columns.remove(place)) {
        let key = table.primary_key.iter_mut().filter(|name| name.to_lowercase() == old.name.to_lowercase());
        key.for_each(|name| name.clone_from(&column.name));
    }
    if is_primary {
        table.primary_key = vec![column.name.clone()];
    }
    let place = match place {
        Some(Place::First) => 0,
        Some(Place::After(other)) => position(table, &other)? + 1,
        None => replaced.unwrap_or(table.columns.len()),
    };
    table.columns.insert(place, column);
    Some(())
}

/// As the server does, it first drops and renames by the old names, and then places columns by the new ones. Gives the
/// names whose columns are gone, whether or not others have taken them.
pub(super) fn alter(table: &mut SourceTable, clauses: Vec<Words>) -> Option<Vec<String>> {
    let (mut later, mut changed, mut dropped, mut converted) = (Vec::new(), Vec::new(), Vec::new(), None);
    let is_of_column = |clause: &Words| clause.clone().take_any(&["ADD", "MODIFY", "CHANGE", "ALTER"]);
    let charset = clauses.iter().filter(|clause| !is_of_column(clause)).find_map(Words::charset);
    table.charset = charset.unwrap_or_else(|| table.charset.clone());
    for mut clause in clauses {
        let keeps_name = clause.take("MODIFY");
        if keeps_name || clause.take("CHANGE") {
            clause.take("COLUMN");
            clause.take("IF EXISTS");
            let old = clause.name()?;
            let name = if keeps_name { old.clone() } else { clause.name()? };
            let mut definition = clause.column(name.clone(), &table.charset)?;
            later.extend(definition.place.take().map(|place| Err((name, place))));
            changed.extend(position(table, &old).map(|place| (place, definition)));
        } else if clause.take("RENAME COLUMN") {
            clause.take("IF EXISTS");
            let (place, name) =
                (position(table, &clause.name()?), clause.take("TO").then(|| clause.name())??);
            let renamed = |place: usize| SourceColumn { name, ..table.columns[place].clone() };
            changed.extend(
                place
                    .zip(place.map(renamed))
                    .map(|(at, column)| (at, ColumnDefinition { column, is_primary: false, place: None })),
            );
        } else if clause.take("ADD") {
            later.push(Ok(clause));
        } else if clause.take("DROP PRIMARY KEY") {
            table.primary_key.clear();
        } else if clause.take("DROP") && !clause.take_any(&NO_COLUMNS) {
            clause.take("COLUMN");
            clause.take("IF EXISTS");
            dropped.extend(position(table, &clause.name()?));
        } else if clause.take("CONVERT TO") {
            converted = Some(table.charset.clone());
        }
    }
    let renamed = changed.iter().filter(|(place, new)| position(table, &new.column.name) != Some(*place));
    let gone = renamed
        .map(|(place, _)| place)
        .chain(&dropped)
        .map(|&place| table.columns[place].name.clone())
        .collect();
    changed.into_iter().try_for_each(|(place, definition)| put(table, Some(place), definition))?;
    dropped.sort_unstable();
    dropped.dedup();
    for column in dropped.into_iter().rev().map(|place| table.columns.remove(place)).collect::<Vec<_>>() {
        table.primary_key.retain(|name| name.to_lowercase() != column.name.to_lowercase());
    }
    for step in later {
        match step {
            Ok(added) => add(table, added)?,
            Err((name, place)) => {
                let Some(at) = position(table, &name) else { continue };
                put(
                    table,
                    Some(at),
                    ColumnDefinition {
                        column: table.columns[at].clone(),
                        is_primary: false,
                        place: Some(place),
                    },
                )?;
            }
        }
    }
    for (column, charset) in table
        .columns
        .iter_mut()
        .filter(|column| !["", "binary"].contains(&&*column.charset))
        .zip(converted.iter().cycle())
    {
        column.charset.clone_from(charset);
    }
    Some(gone)
}
