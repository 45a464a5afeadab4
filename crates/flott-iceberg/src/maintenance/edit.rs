//! `UPDATE`, `DELETE` and `TRUNCATE TABLE`, by copy on write.
//!
//! Files that may have a row to change are read for the statement's columns. Those that do are written anew, and one snapshot
//! replaces them. Rows that another writer adds meanwhile stay as they are; if it deletes or replaces any, the statement fails.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, new_null_array};
use arrow::compute::not;
use flott_runtime::{Error, Result};
use flott_table::ChangeBatch;
use flott_table::connector::{RowEdit, TableDefinition, TableEditor};
use flott_table::types::{Field, Schema, Value};
use iceberg::spec::Operation;
use itertools::Itertools;

use super::lineage;
use crate::commit::{LiveFile, NewFiles, NewSnapshot, manifest, transact};
use crate::read::{PlannedFile, RowReader, plan_matching_files};
use crate::write::{FileFormat, PartitionedFiles, WriteOptions};
use crate::{Table, TableLoader};

const MARK: &str = "flott.edit-id";

pub(crate) struct IcebergEditor {
    loader: TableLoader,
    declared: Schema,
    declared_key: Vec<usize>,
    options: WriteOptions,
}

impl IcebergEditor {
    pub(crate) fn new(loader: TableLoader, table: &TableDefinition) -> Result<Self> {
        let is_past = |key: &&str| {
            ["snapshot-id", "as-of-timestamp", "tag"].contains(key)
                || key.starts_with("start-")
                || key.starts_with("end-")
        };
        if let Some(key) = table.options.keys_under("").find(is_past) {
            return Err(Error::invalid(format_args!(
                "with '{key}' it shows its past, which cannot be changed"
            )));
        }
        Ok(Self {
            loader,
            declared: table.schema.clone(),
            declared_key: table.primary_key.clone(),
            options: WriteOptions::read(&table.options)?,
        })
    }
}

impl TableEditor for IcebergEditor {
    fn edit(&self, edit: &RowEdit) -> Result<u64> {
        let (table, branch) = (self.loader.load_existing()?, self.options.branch());
        table.check_writable()?;
        self.check_keeps_key(&table, edit)?;
        let Some(start) = table.head(branch) else { return Ok(0) };
        let files = manifest::files_of(&table, start)?;
        let by_path: HashMap<_, _> = files.iter().map(|live| (live.file.path.as_str(), live)).collect();
        let has_lineage = files.iter().any(|live| lineage::first_row_id(live).is_some());
        let mut rewriter = Rewriter::new(&table, self, edit, has_lineage)?;
        let (mut replaced, mut changed) = (HashSet::new(), 0);
        for file in plan_matching_files(&table, start, &self.declared, &edit.filters)? {
            let live = *by_path
                .get(&*file.task.file.path)
                .ok_or_else(|| Error::internal("no manifest has a file"))?;
            let (matching, all) = rewriter.count(&file)?;
            if matching == 0 {
                continue;
            }
            replaced.insert(live.file.path.as_str());
            changed += if matching == all && edit.assignments.is_none() {
                all
            } else {
                rewriter.rewrite(&file, live)?
            };
        }
        if !replaced.is_empty() {
            self.commit(&files, &replaced, &rewriter.files.finish()?)?;
        }
        Ok(changed)
    }
}

impl IcebergEditor {
    /// Nothing would keep two rows from getting the same key.
    fn check_keeps_key(&self, table: &Table, edit: &RowEdit) -> Result<()> {
        let schema = table.metadata.current_schema();
        let key = schema.identifier_field_ids().filter_map(|id| schema.name_by_field_id(id)).collect_vec();
        for column in edit.assignments.iter().flat_map(|(columns, _)| columns) {
            let name = &self.declared[*column].name;
            if self.declared_key.contains(column) || key.contains(&name.as_str()) {
                return Err(Error::unsupported(format_args!(
                    "an UPDATE of `{name}`, which is in the primary key of {}, is not supported",
                    table.name
                )));
            }
        }
        Ok(())
    }

    /// `before` has the files that the statement started from.
    fn commit(&self, before: &[LiveFile], replaced: &HashSet<&str>, added: &NewFiles) -> Result<()> {
        let (id, branch) = (uuid::Uuid::new_v4().to_string(), self.options.branch());
        let identity = |live: &LiveFile| {
            (live.file.path.clone(), live.file.number("content_offset"), lineage::first_row_id(live))
        };
        let known: HashSet<_> = before.iter().map(identity).collect();
        let target = |live: &LiveFile| {
            live.file
                .optional
                .get("referenced_data_file")
                .and_then(Value::as_str)
                .map(|path| replaced.contains(path))
        };
        let is_replaced = |live: &LiveFile| {
            if live.file.is_data() { replaced.contains(&*live.file.path) } else { target(live) == Some(true) }
        };
        transact(&self.loader, |transaction| {
            let now = &transaction.table;
            if now
                .metadata
                .snapshots()
                .any(|snapshot| snapshot.summary().additional_properties.get(MARK) == Some(&id))
            {
                return Ok(());
            }
            let present =
                now.head(branch).map(|head| manifest::files_of(now, head)).transpose()?.unwrap_or_default();
            let (old, new): (Vec<_>, Vec<_>) =
                present.iter().partition(|live| known.contains(&identity(live)));
            let has_all =
                old.iter().filter(|live| live.file.is_data() && is_replaced(live)).count() >= replaced.len();
            if !has_all || new.iter().any(|live| !live.file.is_data() && target(live) != Some(false)) {
                if !transaction.in_doubt {
                    added.values().flatten().try_for_each(|file| now.storage.delete(&file.path))?;
                }
                return Err(Error::invalid(
                    "another writer has changed these rows' files meanwhile, so nothing was done; run the statement again",
                ));
            }
            transaction.add_snapshot(NewSnapshot {
                branch,
                operation: if added.values().all(Vec::is_empty) {
                    Operation::Delete
                } else {
                    Operation::Overwrite
                },
                added,
                data_sequence: None,
                removes: Some(&is_replaced),
                summary: [(MARK.to_owned(), id.clone())].into(),
            })
        })
    }
}

struct Rewriter<'a> {
    edit: &'a RowEdit,
    /// The statement's columns as they were declared.
    declared: RowReader,
    /// All columns as they are stored, and then the declared ones.
    whole: RowReader,
    assigned: Vec<Field>,
    format: Arc<FileFormat>,
    has_lineage: bool,
    files: PartitionedFiles,
}

impl<'a> Rewriter<'a> {
    fn new(table: &Table, editor: &IcebergEditor, edit: &'a RowEdit, has_lineage: bool) -> Result<Self> {
        let lineage = lineage::columns();
        let (read, written) = if has_lineage { (&lineage[..], &lineage[..2]) } else { Default::default() };
        let (format, declared) =
            (FileFormat::new(table, &editor.options, written)?, editor.declared.project(&edit.read));
        let stored = [table.metadata.current_schema().as_struct().fields(), read].concat();
        let assigned = edit
            .assignments
            .iter()
            .flat_map(|(columns, _)| columns)
            .map(|&column| editor.declared[column].clone())
            .collect_vec();
        // Each must be a column of the table.
        RowReader::new(table, &[])?.and_declared(&assigned)?;
        Ok(Self {
            edit,
            declared: RowReader::new(table, &[])?.and_declared(&declared)?,
            whole: RowReader::new(table, &stored)?.and_declared(&declared)?,
            assigned,
            files: PartitionedFiles::new(table, &format)?,
            format,
            has_lineage,
        })
    }

    /// How many of a file's rows match, and how many it has.
    fn count(&self, file: &PlannedFile) -> Result<(u64, u64)> {
        self.declared.read(&file.task)?.try_fold((0, 0), |(matching, all), rows| {
            let matches = self.edit.matches(&rows?)?;
            Ok((matching + matches.true_count() as u64, all + matches.len() as u64))
        })
    }

    /// Gives the number of rows that it has changed.
    fn rewrite(&mut self, file: &PlannedFile, live: &LiveFile) -> Result<u64> {
        let mut changed = 0;
        for rows in self.whole.read(&file.task)? {
            let rows = rows?;
            let (stored, declared) = rows.columns().split_at(rows.columns().len() - self.edit.read.len());
            let (mut stored, declared) =
                (stored.to_vec(), ChangeBatch::inserts(declared.to_vec(), rows.len()));
            if self.has_lineage {
                lineage::inherit(&mut stored, live);
            }
            let (stored, matches) = (ChangeBatch::inserts(stored, rows.len()), self.edit.matches(&declared)?);
            let mut fields = self.whole.schema[..stored.columns().len()].to_vec();
            changed += matches.true_count() as u64;
            self.write(&fields, only(&stored, &not(&matches).map_err(Error::internal)?)?)?;
            let Some((_, assign)) = &self.edit.assignments else { continue };
            let mut updated = only(&stored, &matches)?;
            for (field, values) in self.assigned.iter().zip(assign(&declared.filter(&matches)?)?) {
                let position = fields.iter().position(|own| own.name == field.name);
                let position = position.ok_or_else(|| Error::internal("a column is gone"))?;
                (fields[position], updated[position]) = (field.clone(), values);
            }
            // A row's last update is then that of its new file.
            if let Some(sequence) = updated.last_mut().filter(|_| self.has_lineage) {
                *sequence = new_null_array(sequence.data_type(), sequence.len());
            }
            self.write(&fields, updated)?;
        }
        Ok(changed)
    }

    fn write(&mut self, fields: &[Field], arrays: Vec<ArrayRef>) -> Result<()> {
        self.files.write(self.format.stage(fields, &arrays)?)
    }
}

fn only(rows: &ChangeBatch, kept: &BooleanArray) -> Result<Vec<ArrayRef>> {
    rows.filter(kept).map(ChangeBatch::into_columns)
}
