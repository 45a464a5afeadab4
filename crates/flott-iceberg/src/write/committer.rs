//! Turns what the writers prepared into snapshots, once.
//!
//! The table may have changed since the files were written. They are fitted to it here, or the commit is refused.

use std::borrow::Cow;
use std::collections::HashSet;

use flott_runtime::{EarlierOutput, Error, ErrorKind, Result};
use flott_table::types::Value;
use iceberg::spec::{
    DataContentType, FormatVersion, ManifestContentType, NestedFieldRef, Operation, TableMetadata,
    UnboundPartitionSpec,
};
use itertools::Itertools;

use super::committed::{self, CommittedSnapshot};
use super::file::{Content, WrittenFile};
use super::mark::Mark;
use super::options::WriteOptions;
use super::writer::Prepared;
use super::{deletion_vector, partitions};
use crate::commit::{ContentFile, LiveFile, NewFiles, NewSnapshot, Transaction, manifest, transact};
use crate::partitioning::partition_types;
use crate::read::document::STAND_IN_SPEC_ID;
use crate::{Table, TableLoader};

/// One checkpoint's commit.
pub(super) struct Committing<'a> {
    pub(super) options: &'a WriteOptions,
    pub(super) mark: &'a Mark,
    pub(super) prepared: &'a [Prepared],
    /// The sink's snapshot before it.
    pub(super) last: Option<&'a CommittedSnapshot>,
    /// Asks for a look at whether the files are still there.
    pub(super) may_be_old: bool,
}

/// Returns the commit's snapshot, unless that has expired.
pub(super) fn commit(loader: &TableLoader, commit: &Committing<'_>) -> Result<Option<CommittedSnapshot>> {
    let (&Committing { options, mark, .. }, mut first_sequence) = (commit, None);
    let refuse = |why| {
        Err(Error::new(ErrorKind::Checkpoint, format_args!("{why}; undo that, or start over with --fresh")))
    };
    let (table, unused) = transact(loader, |transaction| {
        let table = transaction.table.clone();
        if let EarlierOutput::Lost(why) = committed::find(&table, commit) {
            return refuse(why);
        }
        if mark.is_in(&table.metadata) {
            return Ok((table, Vec::new()));
        }
        let first_sequence = *first_sequence.get_or_insert(table.metadata.last_sequence_number());
        if transaction.in_doubt
            && mark.property().is_none()
            && has_expired_since(&table.metadata, first_sequence)
        {
            return Err(Error::invalid(
                "a commit got no answer, and the snapshots that would tell whether it was made have expired",
            ));
        }
        if let Some(why) = why_unfit(&table, commit)? {
            return refuse(why);
        }
        // There are several rounds in an overwrite, and after a checkpoint has failed.
        let rounds = commit.prepared.iter().into_group_map_by(|prepared| prepared.round);
        let mut unused = Vec::new();
        let rounds = rounds.into_iter().sorted_by_key(|(round, _)| *round);
        let mut rounds =
            rounds.map(|(_, round)| new_files(&table, &round, &mut unused)).collect::<Result<Vec<_>>>()?;
        if options.overwrite {
            overwrite(transaction, commit, &mut rounds, &mut unused)?;
        }
        rounds.into_iter().try_for_each(|round| add_round(transaction, commit, round))?;
        if let Some(property) = mark.property() {
            transaction.change(|metadata| metadata.set_properties([property].into()))?;
        }
        Ok((transaction.table.clone(), unused))
    })?;
    // What stays behind is only an orphan.
    let _ = unused.iter().try_for_each(|path| table.storage.delete(path));
    let own = mark.last_snapshot(&table.metadata).filter(|&(_, is_this_one)| is_this_one);
    Ok(own.map(|(snapshot, _)| CommittedSnapshot::of(&table.metadata, snapshot)))
}

fn has_expired_since(metadata: &TableMetadata, sequence: i64) -> bool {
    let later = metadata.snapshots().filter(|snapshot| snapshot.sequence_number() > sequence);
    (later.count() as i64) < metadata.last_sequence_number() - sequence
}

/// What keeps the prepared files from being added to the table, if anything does.
pub(super) fn why_unfit(table: &Table, commit: &Committing<'_>) -> Result<Option<String>> {
    let metadata = &table.metadata;
    for prepared in commit.prepared {
        if prepared.table_uuid != metadata.uuid().to_string() {
            return Ok(Some(
                "the files were written for another table, or for one of this name that was dropped".into(),
            ));
        }
        let files = || prepared.partitions.iter().flat_map(|(_, files)| files);
        for file in files().filter(|_| commit.may_be_old) {
            if table.storage.file_system.status(&table.storage.locate(&file.path)?)?.is_none() {
                return Ok(Some(format!("{} was removed before it could be committed", file.path)));
            }
        }
        let Some(written) = metadata.schema_by_id(prepared.schema_id) else { continue };
        let lacks_values = |field: &&NestedFieldRef| match written.field_by_id(field.id) {
            None => field.initial_default.is_none(),
            Some(old) => {
                let mut columns =
                    files().filter(|file| file.content == Content::Data).flat_map(|file| &file.columns);
                !old.required && columns.any(|column| column.id == field.id && column.nulls > Some(0))
            }
        };
        let mut required =
            metadata.current_schema().as_struct().fields().iter().filter(|field| field.required);
        if let Some(field) = required.find(lacks_values) {
            return Ok(Some(format!(
                "the column `{}` has become required, and the job's rows have no value for it",
                field.name
            )));
        }
    }
    Ok(None)
}

/// The paths of files that others replace go to `unused`.
fn new_files(table: &Table, round: &[&Prepared], unused: &mut Vec<String>) -> Result<NewFiles> {
    let mut files = NewFiles::new();
    for prepared in round {
        let types = partition_types(&table.metadata, table.spec(prepared.spec_id)?);
        for (partition, written) in &prepared.partitions {
            let partition = partitions::typed(partition, &types)?;
            for file in written {
                let file = in_present_format(table, file, unused)?;
                files.entry(prepared.spec_id).or_default().push(file.entry(partition.clone()));
            }
        }
    }
    Ok(files)
}

fn in_present_format<'a>(
    table: &Table,
    file: &'a WrittenFile,
    unused: &mut Vec<String>,
) -> Result<Cow<'a, WrittenFile>> {
    match &file.content {
        Content::PositionDeletes { data_file } if table.metadata.format_version() >= FormatVersion::V3 => {
            unused.push(file.path.clone());
            deletion_vector::replacing(&table.storage, &file.path, data_file).map(Cow::Owned)
        }
        _ => Ok(Cow::Borrowed(file)),
    }
}

fn is_by_key(file: &ContentFile) -> bool {
    file.content == DataContentType::EqualityDeletes
}

fn take_deletes_by_key(files: &mut NewFiles) -> Vec<ContentFile> {
    files.values_mut().flat_map(|files| files.extract_if(.., |file| is_by_key(file))).collect()
}

fn add_round(transaction: &mut Transaction, commit: &Committing<'_>, mut added: NewFiles) -> Result<()> {
    let branch = commit.options.branch();
    if would_miss_rows(&transaction.table, branch, &added)? {
        let deletes = take_deletes_by_key(&mut added);
        let spec_id = unpartitioned_spec(transaction)?;
        let partition = vec![Value::Null; transaction.table.spec(spec_id)?.fields().len()];
        let deletes = deletes.into_iter().map(|file| ContentFile { partition: partition.clone(), ..file });
        added.entry(spec_id).or_default().extend(deletes);
    }
    let operation = match added.values().flatten().map(ContentFile::is_data).dedup().exactly_one() {
        Ok(true) => Operation::Append,
        Ok(false) => Operation::Delete,
        Err(_) => Operation::Overwrite,
    };
    let summary = commit.mark.summary();
    transaction.add_snapshot(NewSnapshot {
        branch,
        operation,
        added: &added,
        data_sequence: None,
        removes: None,
        summary,
    })
}

/// An equality delete with a partition reaches only the files of its own spec. One without reaches all.
fn would_miss_rows(table: &Table, branch: &str, added: &NewFiles) -> Result<bool> {
    let is_partitioned = |id: &i32| table.spec(*id).is_ok_and(|spec| !spec.is_unpartitioned());
    let of_deletes = added.iter().filter(|(_, files)| files.iter().any(is_by_key)).map(|(id, _)| *id);
    let of_deletes = of_deletes.filter(is_partitioned).collect_vec();
    let is_at_risk = !of_deletes.is_empty() && table.metadata.partition_specs_iter().len() > 1;
    let Some(head) = table.head(branch).filter(|_| is_at_risk) else { return Ok(false) };
    Ok(manifest::list(table, head)?.iter().any(|manifest| {
        manifest.content == ManifestContentType::Data
            && (manifest.has_added_files() || manifest.has_existing_files())
            && of_deletes != [manifest.partition_spec_id]
    }))
}

/// Adds one if the table has none. It does not become the default.
fn unpartitioned_spec(transaction: &mut Transaction) -> Result<i32> {
    let find = |table: &Table| {
        let specs = table.metadata.partition_specs_iter().filter(|spec| spec.is_unpartitioned());
        specs.map(|spec| spec.spec_id()).filter(|&id| id != STAND_IN_SPEC_ID).min()
    };
    if find(&transaction.table).is_none() {
        transaction
            .change(|metadata| metadata.add_partition_spec(UnboundPartitionSpec::builder().build()))?;
    }
    find(&transaction.table).ok_or_else(|| {
        Error::unsupported(
            "it has files under an earlier partition spec, whose rows a delete by key would miss",
        )
    })
}

/// Replaces the partitions that have new rows, or all. A table of one partition is replaced even by no rows.
///
/// It leaves in `rounds` those from the first that takes back rows of an earlier one.
fn overwrite(
    transaction: &mut Transaction,
    commit: &Committing<'_>,
    rounds: &mut Vec<NewFiles>,
    unused: &mut Vec<String>,
) -> Result<()> {
    let spec = transaction.table.default_spec().clone();
    if commit.prepared.iter().any(|prepared| prepared.spec_id != spec.spec_id()) {
        return Err(Error::invalid("the table's partition spec changed while it was overwritten"));
    }
    let replaces_all = spec.is_unpartitioned() || commit.options.overwrites_all;
    if rounds.is_empty() && !replaces_all {
        return Ok(());
    }
    let replaced: HashSet<_> =
        rounds.iter().flat_map(NewFiles::values).flatten().map(|file| file.partition.clone()).collect();
    unused.extend(rounds.iter_mut().take(1).flat_map(take_deletes_by_key).map(|file| file.path));
    let together = rounds.iter().take_while(|round| !round.values().flatten().any(is_by_key)).count();
    let added =
        [(spec.spec_id(), rounds.drain(..together).flat_map(NewFiles::into_values).flatten().collect())]
            .into();
    let removes = |live: &LiveFile| {
        replaces_all || live.spec_id == spec.spec_id() && replaced.contains(&live.file.partition)
    };
    let mut summary = commit.mark.summary();
    summary.insert("replace-partitions".to_owned(), "true".to_owned());
    transaction.add_snapshot(NewSnapshot {
        branch: commit.options.branch(),
        operation: Operation::Overwrite,
        added: &added,
        data_sequence: None,
        removes: Some(&removes),
        summary,
    })
}
