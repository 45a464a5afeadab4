//! Reading a piece of a table's file: its stripes, with the table's columns.

use std::ops::Range;

use flott_files::InputFile;
use flott_runtime::{Error, Result, log};
use flott_table::ChangeBatch;
use flott_table::types::Field;
use itertools::Itertools;

use super::file::{OrcFile, unreadable};
use super::stripe::{OrcBatches, Selection};
use super::{Decoded, Orc};
use crate::records::{pieces_from, whole};
use crate::{FileDecoder, Piece, Position, StoredColumn};

/// The columns in which Hive wraps each change to a transactional table.
const TRANSACTIONAL: [&str; 6] =
    ["operation", "originalTransaction", "bucket", "rowId", "currentTransaction", "row"];

/// A stripe belongs to the piece that holds its start.
pub(super) fn cut(file: &InputFile, piece_bytes: u64) -> Result<Vec<Range<u64>>> {
    if file.size() <= piece_bytes {
        return Ok(whole(file));
    }
    let (mut starts, mut last) = (vec![0], 0);
    for stripe in OrcFile::open(file)?.stripes.iter().skip(1) {
        if stripe.bytes.start >= last + piece_bytes {
            last = stripe.bytes.start;
            starts.push(last);
        }
    }
    Ok(pieces_from(&starts, file))
}

fn open_table_file(input: &InputFile) -> Result<OrcFile> {
    let file = OrcFile::open_or_empty(input)?;
    let names = &file.types[0].field_names;
    if names.len() == TRANSACTIONAL.len()
        && names.iter().zip(TRANSACTIONAL).all(|(a, b)| a.eq_ignore_ascii_case(b))
    {
        let location = input.location();
        return Err(Error::unsupported(format_args!(
            "{location}: Hive's transactional tables are not supported"
        )));
    }
    Ok(file)
}

pub(crate) fn stored_columns(input: &InputFile) -> Result<Vec<StoredColumn>> {
    let file = open_table_file(input)?;
    let columns = file.children(0);
    if let Some(name) = columns.iter().map(|(name, _)| name).duplicates().next() {
        return Err(unreadable(input, format_args!("two columns have the name `{name}`")));
    }
    let column = |&(name, column): &(&str, usize)| {
        // Nanoseconds would not reach the years 1 and 9999, which many tables have.
        let field = Field::new(name, file.kind_of(column, &|_| 6)?.nullable());
        Ok(StoredColumn { field, only_nulls: false, may_be_instants: false })
    };
    columns.iter().map(column).collect()
}

pub(super) fn open(orc: &Orc, piece: &Piece<'_>) -> Result<Box<dyn FileDecoder>> {
    let file = open_table_file(piece.file)?;
    let stored = file.children(0);
    let is_numbered =
        |name: &str| name.strip_prefix("_col").is_some_and(|number| number.parse::<u32>().is_ok());
    // Older versions of Hive keep the names in the metastore alone.
    let by_position = orc.by_position || stored.iter().all(|(name, _)| is_numbered(name));
    let select = |(position, &column): (usize, &usize)| {
        let field = &orc.schema[column];
        let is_alike = |name: &str| {
            orc.ignores_case && name.eq_ignore_ascii_case(&field.name) && orc.schema.index_of(name).is_none()
        };
        let found = match by_position {
            true => stored.get(column),
            false => (stored.iter().find(|(name, _)| *name == field.name))
                .or_else(|| stored.iter().find(|(name, _)| is_alike(name))),
        };
        if found.is_none()
            && file.rows() > 0
            && orc.absent.lock().is_ok_and(|mut absent| absent.insert(field.name.clone()))
        {
            let (location, name) = (piece.file.location(), &field.name);
            log::warn(format_args!("{location} has no column `{name}`, which is read as NULL"));
        }
        Selection::new(&file, field, found.map(|&(_, column)| column), piece.parts.field(position))
    };
    let selected = piece.columns.iter().enumerate().map(select).collect::<Decoded<_>>();
    let selected = selected.map_err(|cause| unreadable(piece.file, cause))?;
    let first_from = |offset| file.stripes.partition_point(|stripe| stripe.bytes.start < offset);
    let position = piece.resume.unwrap_or_default();
    let stripes = first_from(piece.range.start).max(position.offset as usize)..first_from(piece.range.end);
    let batches = OrcBatches::of_selection(file, selected, stripes);
    Ok(Box::new(OrcDecoder { batches, position, decoded_rows: 0, unreturned: None }))
}

struct OrcDecoder {
    batches: OrcBatches,
    /// Its offset is the number of a stripe.
    position: Position,
    /// Of that stripe. After a restore they are decoded again, and dropped as far as they were returned.
    decoded_rows: u64,
    unreturned: Option<ChangeBatch>,
}

impl FileDecoder for OrcDecoder {
    fn next_batch(&mut self, max_rows: usize) -> Result<Option<ChangeBatch>> {
        loop {
            if let Some(batch) = self.unreturned.take().filter(|batch| !batch.is_empty()) {
                let rows = max_rows.min(batch.len());
                self.unreturned = Some(batch.slice(rows, batch.len() - rows));
                self.position.rows += rows as u64;
                return Ok(Some(batch.slice(0, rows)));
            }
            let Some(batch) = self.batches.next_batch()? else { return Ok(None) };
            if self.position.offset != self.batches.stripe() as u64 {
                (self.position, self.decoded_rows) = (Position::at(self.batches.stripe() as u64), 0);
            }
            let returned = (self.position.rows - self.decoded_rows).min(batch.len() as u64) as usize;
            self.decoded_rows += batch.len() as u64;
            self.unreturned = Some(batch.slice(returned, batch.len() - returned));
        }
    }

    fn position(&self) -> Position {
        self.position
    }
}
