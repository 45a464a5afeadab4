//! Decodes a split's pieces, several at once, and emits their rows in order.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Poll;
use std::time::Instant;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;
use flott_files::{Feed, FileStatus};
use flott_runtime::{Error, NO_TIME, ReadStatus, Result, SplitOutput, SplitReader, Task};

use super::FileTable;
use super::crowd::Crowd;
use super::source::{Piece, Split};
use flott_formats::{DecodeRequest, FileDecoder, Losses, Position};
use flott_table::ChangeBatch;
use flott_table::connector::Predicate;
use flott_table::connector::ScanRequest;
use flott_table::types::{Field, Kind, Timestamp, Value};

/// How far a thread decodes ahead in the piece that is being emitted, and in one that waits its turn.
const CURRENT_PIECE_BATCHES: usize = 4;
const LATER_PIECE_BATCHES: usize = 64;

/// More threads than this on one split only wait for the worker that emits it.
const MAX_PIECES_AT_ONCE: usize = 8;

pub(super) fn file_metadata() -> [Field; 4] {
    [
        Field::new("file.path", Kind::STRING.not_null()),
        Field::new("file.name", Kind::STRING.not_null()),
        Field::new("file.size", Kind::BigInt.not_null()),
        Field::new("file.modification-time", Kind::TimestampLtz(3).not_null()),
    ]
}

fn file_metadata_values(file: &FileStatus) -> Result<[Value; 4]> {
    Ok([
        Value::String(file.location.absolute_path()?),
        Value::String(file.location.name().to_owned()),
        Value::Integer(file.size.cast_signed()),
        Value::Timestamp(Timestamp::from_millis(file.modified.div_euclid(1_000_000))),
    ])
}

/// Where each requested column comes from.
pub(super) struct ScanLayout {
    table: FileTable,
    request: DecodeRequest,
    origins: Vec<Origin>,
    crowd: Crowd,
}

enum Origin {
    /// A position among the decoded columns.
    Decoded(usize),
    /// A position among the partition columns followed by the file's metadata.
    Constant(usize),
}

impl ScanLayout {
    pub(super) fn new(table: &FileTable, request: &ScanRequest) -> Self {
        let (keys, stored) = (&table.partitioning.keys, &table.partitioning.stored);
        let (physical, described) = (table.partitioning.schema.len(), file_metadata().len());
        let (mut columns, mut positions) = (Vec::new(), Vec::new());
        let mut decoded = |requested, column| {
            positions.push((requested, column));
            columns.push(column);
            Origin::Decoded(columns.len() - 1)
        };
        let origins = request.columns.iter().map(|&column| match column.checked_sub(physical) {
            Some(metadata) if metadata < described => Origin::Constant(keys.len() + metadata),
            Some(metadata) => decoded(column, stored.len() + metadata - described),
            None => match keys.iter().position(|&key| key == column) {
                Some(key) => Origin::Constant(key),
                None => decoded(column, stored.partition_point(|&other| other < column)),
            },
        });
        let origins = origins.collect();
        let filters = request.filters.iter().filter_map(|filter| {
            Some(Predicate { column: stored.binary_search(&filter.column).ok()?, test: filter.test.clone() })
        });
        let parts = request.parts.moved(positions);
        let request = DecodeRequest { columns, parts, filters: filters.collect(), losses: Losses::default() };
        Self { table: table.clone(), request, origins, crowd: Crowd::default() }
    }

    /// Whether the partition of a file passes the filters, whose columns are the scan's.
    pub(super) fn admits_partition(&self, file: &FileStatus, filters: &[Predicate]) -> Result<bool> {
        let values = self.table.partition_of(file)?;
        Ok(filters.iter().all(|filter| match self.origins[filter.column] {
            Origin::Constant(key) => values.get(key).is_none_or(|value| filter.test.holds(value)),
            Origin::Decoded(_) => true,
        }))
    }

    /// What to decode, with more filters, whose columns are the scan's.
    fn request(&self, filters: &[Predicate], task: &Task) -> DecodeRequest {
        let mut request = DecodeRequest { losses: Losses::of_task(task), ..self.request.clone() };
        request.filters.extend(filters.iter().filter_map(|filter| match self.origins[filter.column] {
            Origin::Decoded(column) => {
                Some(Predicate { column: self.request.columns[column], ..filter.clone() })
            }
            Origin::Constant(_) => None,
        }));
        request
    }

    fn open(&self, piece: &Piece, resume: Option<Position>, request: &DecodeRequest) -> Result<OpenPiece> {
        let table = &self.table;
        let file = table.file_system.input(piece.file.clone());
        if resume.is_some() {
            file.verify_unchanged()?;
        }
        let values = table.partition_of(&piece.file)?.into_iter().chain(file_metadata_values(&piece.file)?);
        let fields = table.partitioning.fields().cloned().chain(file_metadata());
        let constants = values.zip(fields).map(|(value, field)| value.to_array(&field.ty.kind));
        let constants = constants.collect::<Result<_>>();
        Ok(OpenPiece {
            constants: constants.map_err(|cause| cause.context(file.location()))?,
            decoder: table.format_of(&piece.file)?.open(&file, piece.range.clone(), resume, request)?,
        })
    }
}

struct OpenPiece {
    decoder: Box<dyn FileDecoder>,
    /// Arrays of one row.
    constants: Vec<ArrayRef>,
}

impl OpenPiece {
    fn next(&mut self, origins: &[Origin], max_rows: usize) -> Result<Option<(ChangeBatch, Position)>> {
        let Some(batch) = self.decoder.next_batch(max_rows)? else { return Ok(None) };
        let columns = origins.iter().map(|origin| match *origin {
            Origin::Decoded(column) => Ok(Arc::clone(batch.column(column))),
            Origin::Constant(column) => {
                take(&self.constants[column], &UInt32Array::from_value(0, batch.len()), None)
            }
        });
        let columns = columns.collect::<Result<_, _>>().map_err(Error::internal)?;
        Ok(Some((batch.with_columns(columns), self.decoder.position())))
    }
}

pub(super) struct PieceReader {
    layout: Arc<ScanLayout>,
    split: Split,
    /// One for each of the split's first pieces.
    feeds: VecDeque<Feed<(ChangeBatch, Position)>>,
    budget: Arc<AtomicUsize>,
    has_emitted: bool,
    request: Arc<DecodeRequest>,
    task: Task,
}

impl PieceReader {
    pub(super) fn new(layout: Arc<ScanLayout>, split: Split, filters: &[Predicate], task: &Task) -> Self {
        let (feeds, budget, has_emitted) = Default::default();
        let request = Arc::new(layout.request(filters, task));
        Self { layout, split, feeds, budget, has_emitted, request, task: task.clone() }
    }

    /// Decoding ahead costs memory and cache, so it is only for cores that have no split, or to hide a slow store.
    fn pieces_at_once(&self) -> usize {
        let (Some(piece), workers @ 2.., false) =
            (self.split.pieces.front(), self.task.parallelism(), self.task.is_probe())
        else {
            return 1;
        };
        let readers = self.layout.crowd.join(self.task.subtask(), Instant::now());
        let cores = match piece.file.location.is_remote() {
            true => workers,
            // The other workers may yet be starting.
            false if !self.has_emitted => 1,
            false => workers.div_ceil(readers),
        };
        if cores > 1 { MAX_PIECES_AT_ONCE.min(cores + 1) } else { 1 }
    }

    fn start_next_piece(&mut self) -> Result<()> {
        let current = self.feeds.is_empty();
        let piece = self.split.pieces[self.feeds.len()].clone();
        let file = self.layout.table.file_system.input(piece.file.clone());
        let slow = file.is_slow();
        let resume = self.split.position.filter(|_| current);
        let (layout, budget, request) =
            (Arc::clone(&self.layout), Arc::clone(&self.budget), Arc::clone(&self.request));
        let mut open = None;
        let next = move || {
            let open = match &mut open {
                Some(open) => open,
                unopened => unopened.insert(layout.open(&piece, resume, &request)?),
            };
            let next = open.next(&layout.origins, budget.load(Ordering::Relaxed))?;
            if next.is_none() && piece.range.end == file.size() {
                layout.table.framing.check_whole(&file)?;
            }
            Ok(next)
        };
        self.feeds.push_back(match (current, slow) {
            (true, false) => Feed::inline(next),
            (true, true) => Feed::prefetched(CURRENT_PIECE_BATCHES, self.task.waker(), next)?,
            (false, _) => Feed::prefetched(LATER_PIECE_BATCHES, self.task.waker(), next)?,
        });
        Ok(())
    }
}

impl SplitReader for PieceReader {
    type Record = ChangeBatch;
    type Split = Split;

    fn poll(&mut self, budget: usize, out: &mut dyn SplitOutput<ChangeBatch>) -> Result<ReadStatus> {
        self.budget.store(budget, Ordering::Relaxed);
        let at_once = self.pieces_at_once();
        while self.feeds.len() < at_once.min(self.split.pieces.len()) {
            self.start_next_piece()?;
        }
        let Some(feed) = self.feeds.front_mut() else { return Ok(ReadStatus::Finished) };
        match feed.poll()? {
            Poll::Pending => return Ok(ReadStatus::Busy),
            Poll::Ready(Some((batch, position))) => {
                (self.split.position, self.has_emitted) = (Some(position), true);
                if !batch.is_empty() {
                    out.push(batch, NO_TIME)?;
                }
            }
            Poll::Ready(None) => {
                self.feeds.pop_front();
                self.split.pieces.pop_front();
                self.split.position = None;
            }
        }
        if !self.split.pieces.is_empty() {
            return Ok(ReadStatus::More);
        }
        self.layout.crowd.leave(self.task.subtask());
        Ok(ReadStatus::Finished)
    }

    fn position(&self) -> Split {
        self.split.clone()
    }
}
