//! Reads some columns of some stripes. One stripe's streams are in memory at a time, as they are stored.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use arrow::array::AsArray;
use bytes::Bytes;
use flott_runtime::{Error, Result};
use flott_table::ChangeBatch;
use flott_table::types::{Field, Kind, Parts, SessionZone};
use orc_rust::proto::stream::Kind as StreamKind;
use orc_rust::proto::r#type::Kind as Stored;
use orc_rust::proto::{StripeFooter, column_encoding};
use prost::Message;

use super::Decoded;
use super::column::ColumnReader;
use super::compression::StreamReader;
use super::file::{OrcFile, unreadable};
use super::runs::IntegerRuns;
use super::time::WriterClock;

const BATCH_ROWS: u64 = 8192;

/// Where a row may hold any number of values.
const NESTED_BATCH_ROWS: u64 = 1024;

/// From an object store, reading a gap of this size costs less than another request.
const REMOTE_GAP_BYTES: u64 = 1 << 20;

/// Which of a file's columns gives a value, and which give its parts.
pub(super) struct Selection {
    pub(super) name: String,
    pub(super) kind: Kind,
    /// Without one, the value is `NULL`.
    pub(super) column: Option<usize>,
    pub(super) children: Vec<Selection>,
}

impl Selection {
    /// The fields of a row are matched by name. Those outside `parts` are not read.
    pub(super) fn new(
        file: &OrcFile,
        field: &Field,
        column: Option<usize>,
        parts: Option<&Parts>,
    ) -> Decoded<Self> {
        let (name, kind) = (field.name.clone(), field.ty.kind.clone());
        let Some((column, parts)) = column.zip(parts) else {
            return Ok(Self { name, kind, column: None, children: Vec::new() });
        };
        let stored = file.children(column);
        let whole = |index: usize, ty: &flott_table::types::Type| {
            let (name, child) = stored[index];
            Self::new(file, &Field::new(name, ty.clone()), Some(child), Some(&Parts::default()))
        };
        let children = match (file.types[column].kind(), &kind, kind.entry_types()) {
            (Stored::List, Kind::Array(element), _) => whole(0, element).map(|element| vec![element]),
            (Stored::Map, _, Some((key, value))) => [whole(0, key), whole(1, value)].into_iter().collect(),
            (Stored::Struct, Kind::Row(fields), _) => {
                let child = |(position, field): (usize, &Field)| {
                    let exact = stored.iter().find(|(name, _)| *name == field.name);
                    let is_alike = |name: &str| {
                        name.eq_ignore_ascii_case(&field.name)
                            && fields.iter().all(|other| other.name != name)
                    };
                    let found = exact.or_else(|| stored.iter().find(|(name, _)| is_alike(name)));
                    Self::new(file, field, found.map(|&(_, child)| child), parts.field(position))
                };
                fields.iter().enumerate().map(child).collect()
            }
            (ty, ..)
                if kind.is_nested()
                    || matches!(ty, Stored::List | Stored::Map | Stored::Struct | Stored::Union) =>
            {
                Err(format!("the file's {} cannot be read as {kind}", ty.as_str_name()))
            }
            _ => Ok(Vec::new()),
        };
        let children = children.map_err(|cause| format!("column `{name}`: {cause}"))?;
        Ok(Self { name, kind, column: Some(column), children })
    }

    fn add_columns(&self, columns: &mut HashSet<usize>) {
        columns.extend(self.column);
        self.children.iter().for_each(|child| child.add_columns(columns));
    }
}

/// The streams of one stripe that are needed.
pub(super) struct StripeStreams<'a> {
    pub(super) file: &'a OrcFile,
    footer: StripeFooter,
    stored: HashMap<(usize, StreamKind), Bytes>,
}

impl StripeStreams<'_> {
    pub(super) fn optional(&self, column: usize, kind: StreamKind) -> Option<StreamReader> {
        let stored = self.stored.get(&(column, kind)).filter(|stored| !stored.is_empty())?;
        Some(StreamReader::new(self.file.compression, stored.clone()))
    }

    /// A stream that would be empty may be left out.
    pub(super) fn stream(&self, column: usize, kind: StreamKind) -> StreamReader {
        self.optional(column, kind).unwrap_or_else(|| StreamReader::new(self.file.compression, Bytes::new()))
    }

    pub(super) fn integers(&self, column: usize, kind: StreamKind, is_signed: bool) -> IntegerRuns {
        use column_encoding::Kind::{DictionaryV2, DirectV2};
        let is_second_version = matches!(self.footer.columns[column].kind(), DirectV2 | DictionaryV2);
        IntegerRuns::new(self.stream(column, kind), is_second_version, is_signed)
    }

    /// `None` if the column has no dictionary.
    pub(super) fn dictionary_size(&self, column: usize) -> Option<usize> {
        use column_encoding::Kind::{Dictionary, DictionaryV2};
        let encoding = &self.footer.columns[column];
        matches!(encoding.kind(), Dictionary | DictionaryV2).then(|| encoding.dictionary_size() as usize)
    }

    pub(super) fn clock(&self) -> Decoded<WriterClock> {
        let zone = match self.footer.writer_timezone() {
            "" => SessionZone::system(),
            name => SessionZone::parse(name)
                .ok_or_else(|| format!("its writer's time zone '{name}' is unknown"))?,
        };
        Ok(WriterClock::new(zone, self.file.has_julian_timestamps))
    }
}

/// The rows of an ORC file, a batch at a time.
pub struct OrcBatches {
    file: OrcFile,
    root: Selection,
    columns: HashSet<usize>,
    batch_rows: u64,
    /// The first is the one being read.
    stripes: Range<usize>,
    /// With the number of rows that it has left.
    reader: Option<(ColumnReader, u64)>,
}

impl OrcBatches {
    /// Reads `columns`, each given by its number and by what it is read as, from the stripes at these positions.
    pub fn new(file: OrcFile, columns: &[(usize, Field)], stripes: Range<usize>) -> Result<Self> {
        let whole = Parts::default();
        let selected =
            columns.iter().map(|(column, field)| Selection::new(&file, field, Some(*column), Some(&whole)));
        let selected = selected.collect::<Decoded<_>>().map_err(|cause| unreadable(&file.input, cause))?;
        Ok(Self::of_selection(file, selected, stripes))
    }

    pub(super) fn of_selection(file: OrcFile, children: Vec<Selection>, stripes: Range<usize>) -> Self {
        let kind =
            Kind::row(children.iter().map(|child| Field::new(&child.name, child.kind.clone().nullable())));
        let (root, mut columns) =
            (Selection { name: String::new(), kind, column: Some(0), children }, HashSet::new());
        root.add_columns(&mut columns);
        let has_lists =
            columns.iter().any(|&column| matches!(file.types[column].kind(), Stored::List | Stored::Map));
        let batch_rows = if has_lists { NESTED_BATCH_ROWS } else { BATCH_ROWS };
        let stripes = stripes.start..stripes.end.min(file.stripes.len());
        Self { file, root, columns, batch_rows, stripes, reader: None }
    }

    /// The position of the stripe that the last batch came from.
    pub(super) fn stripe(&self) -> usize {
        self.stripes.start
    }

    /// The next rows, all of one stripe.
    pub fn next_batch(&mut self) -> Result<Option<ChangeBatch>> {
        while !self.stripes.is_empty() {
            let (mut reader, left) = match self.reader.take() {
                Some(reader) => reader,
                None => (self.start_stripe()?, self.file.stripes[self.stripe()].rows),
            };
            let rows = left.min(self.batch_rows);
            if rows == 0 {
                self.stripes.start += 1;
                continue;
            }
            let values = reader.read(rows as usize, None).map_err(|cause| self.failed(cause))?;
            self.reader = Some((reader, left - rows));
            return Ok(Some(ChangeBatch::inserts(values.as_struct().columns().to_vec(), rows as usize)));
        }
        Ok(None)
    }

    fn start_stripe(&self) -> Result<ColumnReader> {
        let OrcFile { input, compression, stripes, types, .. } = &self.file;
        let stripe = &stripes[self.stripe()];
        let footer = compression.unpack(input.read_range(stripe.bytes.end..stripe.footer_end)?);
        let footer = StripeFooter::decode(footer.map_err(|cause| self.failed(cause))?.as_slice());
        let footer = footer.map_err(|cause| self.failed(cause))?;
        if footer.columns.len() < types.len() {
            return Err(self.failed("its footer lacks columns"));
        }
        let (mut wanted, mut end) = (Vec::new(), stripe.bytes.start);
        for stream in &footer.streams {
            let start = end;
            end = end.saturating_add(stream.length());
            // The later kinds are indexes.
            let holds_values = (0..=StreamKind::Secondary as i32).contains(&stream.kind.unwrap_or_default());
            if holds_values && self.columns.contains(&(stream.column() as usize)) {
                wanted.push(((stream.column() as usize, stream.kind()), start..end));
            }
        }
        if end != stripe.bytes.end {
            return Err(self.failed("its streams do not add up to its length"));
        }
        let (gap, mut stored) = (if input.is_slow() { REMOTE_GAP_BYTES } else { 0 }, HashMap::new());
        for near in wanted.chunk_by(|(_, a), (_, b)| b.start - a.end <= gap) {
            let start = near[0].1.start;
            let bytes = input.read_range(start..near[near.len() - 1].1.end)?;
            let part = |range: &Range<u64>| {
                bytes.slice((range.start - start) as usize..(range.end - start) as usize)
            };
            stored.extend(near.iter().map(|(key, range)| (*key, part(range))));
        }
        let streams = StripeStreams { file: &self.file, footer, stored };
        ColumnReader::new(&self.root, &streams).map_err(|cause| self.failed(cause))
    }

    fn failed(&self, cause: impl std::fmt::Display) -> Error {
        unreadable(&self.file.input, format_args!("stripe {}: {cause}", self.stripe()))
    }
}
