//! Finds a table's files, and cuts them into splits.

use std::collections::{HashSet, VecDeque};
use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::{Arc, Once};
use std::time::Duration;

use flott_files::{
    BlockMap, ChangeOrder, FileInput, FileStatus, FileWatch, Listing, SeenFiles, Unread, followed_file_id,
};
use flott_runtime::{Endpoint, Error, ErrorKind, Result, Source, SourceBehaviour, Task, hash_bytes, log};
use serde::{Deserialize, Serialize};

use super::FileTable;
use super::reader::{PieceReader, ScanLayout, file_metadata};
use flott_formats::Position;
use flott_table::ChangeBatch;
use flott_table::connector::{
    ChangelogMode, PartitionFilter, Predicate, Scan, ScanRequest, ScanSource, TableSource, TableStatistics,
};
use flott_table::types::{Field, Value};

const LARGEST_PIECE_BYTES: u64 = 64 << 20;

/// Also the size of pieces that are emitted in order, since those are decoded ahead into memory.
const SMALLEST_PIECE_BYTES: u64 = 4 << 20;

impl TableSource for FileTable {
    fn is_bounded(&self) -> bool {
        self.monitor_interval.is_none()
    }

    fn changelog_mode(&self) -> ChangelogMode {
        self.format.changelog_mode()
    }

    fn metadata(&self) -> Vec<Field> {
        file_metadata().into_iter().chain(self.format.metadata()).collect()
    }

    fn scan(&self, request: ScanRequest) -> Result<Scan> {
        self.partitioning.check_types()?;
        let mut watch = self.monitor_interval.map(FileWatch::every);
        if let (Some(watch), Some(settle_time)) = (&mut watch, self.settle_time) {
            watch.settle_time = settle_time;
        }
        let table = self.pruned_by(request.partition_filter.clone());
        let scan = FileScan {
            input: FileInput {
                file_system: self.file_system.clone(),
                roots: vec![self.path.clone()],
                roots_may_change: false,
                watch,
                framing: self.framing.clone(),
                order: self.order,
            },
            layout: Arc::new(ScanLayout::new(&table, &request)),
            table,
            ordered: request.ordered || self.format.carries_changes(),
            partition_filter: request.partition_filter,
            blocks: BlockMap::default(),
            warned: Once::new(),
        };
        Ok(Scan::new(scan, None))
    }
}

/// Pieces whose rows are emitted one after another, and how far the first has been read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Split {
    pub(super) pieces: VecDeque<Piece>,
    pub(super) position: Option<Position>,
}

/// A range of a file that can be decoded by itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Piece {
    pub(super) file: FileStatus,
    pub(super) range: Range<u64>,
}

struct FileScan {
    table: FileTable,
    input: FileInput,
    layout: Arc<ScanLayout>,
    ordered: bool,
    partition_filter: Option<PartitionFilter>,
    blocks: BlockMap,
    warned: Once,
}

impl FileTable {
    /// The values of the partition that `file` lies in.
    pub(super) fn partition_of(&self, file: &FileStatus) -> Result<Vec<Value>> {
        if let Some(partition) = self.registered_partition(file)? {
            return Ok(partition.values.clone());
        }
        self.partitioning.values(self.folder_of(file)).map_err(|error| error.context(&file.location))
    }

    fn folder_of<'a>(&self, file: &'a FileStatus) -> &'a str {
        let relative = file.location.relative_to(&self.path).unwrap_or_default();
        relative.rsplit_once('/').map_or("", |(folder, _)| folder)
    }
}

impl FileScan {
    fn list_all(&self) -> Result<Vec<FileStatus>> {
        let FileTable { file_system, path, partitioning, .. } = &self.table;
        if let Some(globs) = &self.table.globs {
            return Ok(file_system.list_globs(path, globs, !self.table.is_bounded())?);
        }
        let keys: Vec<_> = partitioning.fields().map(|field| field.name.as_str()).collect();
        match file_system.list_input(path, !self.table.is_bounded(), &keys) {
            // To Flink, a partitioned table that has never been written is empty.
            Err(error @ flott_files::Error::NotFound(_)) if !partitioning.keys.is_empty() => {
                self.warned.call_once(|| log::warn(format_args!("{error}; the table has no partitions")));
                Ok(Vec::new())
            }
            listing => Ok(listing?),
        }
    }

    /// Sorts the files into those that the query needs and those that it does not.
    fn list(&self) -> Result<Listing> {
        if let Some(listing) = self.table.list_registered()? {
            return Ok(listing);
        }
        let mut listing = Listing::default();
        let mut last: Option<(String, bool)> = None;
        for file in self.list_all()? {
            if !self.matches_pattern(&file)? {
                listing.skipped.insert(file.location);
                continue;
            }
            let folder = self.table.folder_of(&file);
            if folder.split_terminator('/').count() < self.table.partitioning.keys.len() {
                // An empty one is a mark, and has no rows to lose.
                if file.size == 0 {
                    continue;
                }
                return Err(Error::bad_input(format_args!(
                    "{} lies in no partition; move it into one, or leave it out by a name that starts with _ or \
                     by 'source.path.regex-pattern'",
                    file.location
                )));
            }
            let needed = match &last {
                Some((known, needed)) if known == folder => *needed,
                _ => {
                    let needed = last.insert((folder.to_owned(), self.needs_partition(&file)?)).1;
                    listing.skipped.extend(file.location.parent().filter(|_| !needed));
                    needed
                }
            };
            if needed {
                listing.wanted.push(file);
            }
        }
        Ok(listing)
    }

    fn matches_pattern(&self, file: &FileStatus) -> Result<bool> {
        let Some(pattern) = &self.table.path_pattern else { return Ok(true) };
        let matched = pattern.is_match(&file.location.absolute_path()?);
        matched.map_err(|cause| Error::invalid(format_args!("'source.path.regex-pattern' failed: {cause}")))
    }

    fn needs_partition(&self, file: &FileStatus) -> Result<bool> {
        self.table.partitioning.passes(&self.table.partition_of(file)?, self.partition_filter.as_ref())
    }

    fn cut(&self, unread: Vec<Unread>, restored: &[Split], parallelism: usize) -> Result<Vec<Split>> {
        let restored = restored.iter().flat_map(|split| &split.pieces).map(|piece| &piece.file);
        let files = unread.iter().map(|part| &part.file).chain(restored).map(|file| &file.location);
        self.table.file_system.locate_blocks(files, &self.blocks)?;
        let piece_bytes = self.piece_bytes(&unread, parallelism);
        let mut splits: Vec<Split> = Vec::new();
        for Unread { file, start } in unread {
            if start > 0 {
                let piece = Piece { range: start..file.size, file };
                splits.push(Split { pieces: [piece].into(), position: Some(Position::at(start)) });
                continue;
            }
            let block_bytes = self.blocks.block_bytes(&file.location).filter(|_| piece_bytes < u64::MAX);
            let piece_bytes = block_bytes.map_or(piece_bytes, |block| within_blocks(block, piece_bytes));
            let ranges =
                self.table.format_of(&file)?.cut(&self.table.file_system.input(file.clone()), piece_bytes)?;
            for (number, range) in ranges.into_iter().enumerate() {
                let piece = Piece { file: file.clone(), range };
                // A change may take back a row of an earlier file, so such files are read in order too.
                let follows = self.ordered && (number > 0 || self.table.order.is_some());
                match splits.last_mut().filter(|_| follows) {
                    Some(split) => split.pieces.push_back(piece),
                    None => splits.push(Split { pieces: [piece].into(), position: None }),
                }
            }
        }
        Ok(splits)
    }

    fn piece_bytes(&self, unread: &[Unread], parallelism: usize) -> u64 {
        let configured = self.table.split_bytes.map(NonZeroU64::get);
        match (configured, self.ordered) {
            (None, _) if parallelism == 1 => u64::MAX,
            (_, true) => configured.unwrap_or(u64::MAX).min(SMALLEST_PIECE_BYTES),
            (Some(bytes), false) => bytes,
            // Several pieces for each worker, so that all finish at about the same time.
            (None, false) => {
                let share = unread.iter().map(|part| part.file.size).sum::<u64>() / (32 * parallelism as u64);
                share.clamp(SMALLEST_PIECE_BYTES, LARGEST_PIECE_BYTES)
            }
        }
    }
}

/// A size of pieces, of at most about `wanted`, that ends each block with a piece.
fn within_blocks(mut block_bytes: u64, wanted: u64) -> u64 {
    while block_bytes > wanted && block_bytes.is_multiple_of(2) {
        block_bytes /= 2;
    }
    block_bytes
}

/// The first release read the splits of change data side by side, and their files in the order of the paths as
/// text. This makes one split of them, in order, unless that has been broken already.
fn restore_order(order: ChangeOrder, seen: &SeenFiles, splits: &mut [Split]) -> Result<()> {
    let unopened = splits.iter().flat_map(|split| split.pieces.iter().skip(split.position.is_some().into()));
    let untouched: HashSet<_> =
        unopened.filter(|piece| piece.range.start == 0).map(|piece| piece.file.location.clone()).collect();
    let begun = seen.files().map(|file| &file.location).filter(|location| !untouched.contains(location));
    order.check(begun, splits.iter().flat_map(|split| &split.pieces).map(|piece| &piece.file.location))?;
    if splits.iter().filter(|split| split.position.is_some()).count() > 1 {
        return Err(Error::new(
            ErrorKind::Checkpoint,
            "files of change data were read side by side; start over with --fresh",
        ));
    }
    let first = splits.iter().position(|split| split.position.is_some()).unwrap_or(0);
    let mut pieces: Vec<_> = splits.iter_mut().flat_map(|split| split.pieces.drain(..)).collect();
    ChangeOrder::sort(&mut pieces, |piece| &piece.file);
    pieces.sort_by_key(|piece| untouched.contains(&piece.file.location));
    if let Some(split) = splits.get_mut(first) {
        split.pieces = pieces.into();
    }
    Ok(())
}

impl ScanSource for FileScan {
    const LAYOUT: &'static str = "filesystem";

    fn statistics(&self) -> Result<Option<TableStatistics>> {
        self.table.statistics(self.list()?.wanted).map(Some)
    }

    fn open_filtered(&self, mut split: Split, filters: &[Predicate], task: &Task) -> Result<PieceReader> {
        // If a partition's name cannot be read, it is for the reader to say so.
        split.pieces.retain(|piece| self.layout.admits_partition(&piece.file, filters).unwrap_or(true));
        Ok(PieceReader::new(Arc::clone(&self.layout), split, filters, task))
    }
}

impl Source for FileScan {
    type Record = ChangeBatch;
    type Split = Split;
    type Discovered = SeenFiles;
    type Reader = PieceReader;

    fn behaviour(&self) -> SourceBehaviour {
        self.input.behaviour()
    }

    fn endpoint(&self) -> Result<Endpoint> {
        Ok(self.input.endpoint())
    }

    fn discover(&self, seen: &mut SeenFiles, parallelism: usize) -> Result<Vec<Split>> {
        self.cut(seen.discover(&self.input, &|| self.list())?, &[], parallelism)
    }

    fn early_discovery(&self) -> Option<Duration> {
        self.input.watch.as_ref()?.early_discovery()
    }

    fn resume(
        &self,
        seen: &mut SeenFiles,
        splits: &mut [Split],
        parallelism: usize,
    ) -> Result<Option<Vec<Split>>> {
        if let Some(order) = self.table.order.filter(|_| seen.is_of_first_release()) {
            restore_order(order, seen, splits)?;
        }
        let pending = splits.iter_mut().flat_map(|split| &mut split.pieces).map(|piece| &mut piece.file);
        let unread = seen.resume(&self.input, &|| self.list(), pending.collect())?;
        let is_skipped = |piece: &Piece| seen.skips(&piece.file.location);
        for split in &mut *splits {
            split.position.take_if(|_| split.pieces.front().is_some_and(is_skipped));
            split.pieces.retain(|piece| !is_skipped(piece));
        }
        self.cut(unread, splits, parallelism).map(Some)
    }

    fn fingerprints(&self, seen: SeenFiles) -> Result<Vec<SeenFiles>> {
        Ok(seen.fingerprints())
    }

    fn sequence(&self, split: &Split) -> Option<u64> {
        if self.table.order.is_some() {
            return Some(0);
        }
        // The parts of a file that grows.
        let id = followed_file_id(&split.pieces.front()?.file).filter(|_| self.ordered)?;
        Some(hash_bytes(id.as_bytes()))
    }

    fn describe(&self, split: &Split) -> String {
        let Some(Piece { file, range }) = split.pieces.front() else { return "nothing left".to_owned() };
        let at = split.position.map_or(range.start, |position| position.offset());
        let (length, more) = (range.end - range.start, split.pieces.len() - 1);
        let more = if more > 0 { format!(", then {more} more pieces") } else { String::new() };
        format!("{} {}+{length}, at byte {at}{more}", file.location, range.start)
    }

    fn preferred_hosts(&self, split: &Split) -> Vec<String> {
        self.blocks.hosts(split.pieces.iter().map(|piece| (&piece.file.location, &piece.range)))
    }

    fn remaining(&self, split: &Split) -> u64 {
        let mut position = split.position.map(|position| position.offset());
        split
            .pieces
            .iter()
            .map(|piece| flott_files::bytes_left(&piece.file, &piece.range, position.take()))
            .sum()
    }

    fn open(&self, split: Split, _watermark: i64, task: &Task) -> Result<PieceReader> {
        Ok(PieceReader::new(Arc::clone(&self.layout), split, &[], task))
    }
}
