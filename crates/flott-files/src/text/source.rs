use std::num::NonZeroUsize;
use std::time::Duration;

use flott_runtime::{Endpoint, ReadStatus, Result, Source, SourceBehaviour, SplitOutput, SplitReader, Task};
use serde::{Deserialize, Serialize};

use super::lines::{Block, Lines, Stop};
use super::{Delimiter, RecordReader, TextOptions, is_splittable_text};
use crate::{
    BlockMap, Feed, FileInput, FileStatus, FileSystem, FileWatch, Framing, InputFile, Listing, Location,
    SeenFiles, Unread, plan_splits,
};

const PREFETCHED_BLOCKS: usize = 8;

/// A source that lends the records of text files, each exactly once.
#[derive(Clone, Debug)]
pub struct TextSource {
    /// Reaches the files.
    pub file_system: FileSystem,
    /// The files and folders to read.
    pub paths: Vec<Location>,
    /// What ends a record.
    pub delimiter: Delimiter,
    /// The charset and the limits.
    pub options: TextOptions,
    /// Files are not cut finer than this.
    pub min_split_bytes: u64,
    /// How to look for new files. Without it the source ends.
    pub watch: Option<FileWatch>,
    /// Where the files that it has last found are stored.
    pub blocks: BlockMap,
}

impl TextSource {
    /// Reads the lines of `paths` once.
    pub fn new(file_system: FileSystem, paths: Vec<Location>) -> Self {
        let (delimiter, options) = Default::default();
        Self {
            file_system,
            paths,
            delimiter,
            options,
            min_split_bytes: 0,
            watch: None,
            blocks: BlockMap::default(),
        }
    }

    fn framing(&self) -> Framing {
        Framing::records(self.delimiter.clone(), self.options)
    }

    fn input(&self) -> FileInput {
        FileInput {
            file_system: self.file_system.clone(),
            roots: self.paths.clone(),
            roots_may_change: self.watch.is_some(),
            watch: self.watch.clone(),
            framing: self.framing(),
            order: None,
        }
    }

    fn list(&self) -> Result<Listing> {
        let mut listing = Listing::default();
        for path in &self.paths {
            listing.wanted.extend(self.file_system.list_input(path, self.watch.is_some(), &[])?);
        }
        Ok(listing)
    }

    fn cut(&self, unread: Vec<Unread>, restored: &[TextSplit], parallelism: usize) -> Result<Vec<TextSplit>> {
        let files = unread.iter().map(|part| &part.file).chain(restored.iter().map(|split| &split.file));
        self.file_system.locate_blocks(files.map(|file| &file.location), &self.blocks)?;
        let (new, grown): (Vec<_>, Vec<_>) = unread.into_iter().partition(|part| part.start == 0);
        let grown = grown.into_iter().map(|Unread { file, start }| TextSplit {
            start,
            end: file.size,
            position: Some(start),
            file,
        });
        let files: Vec<_> = new.into_iter().map(|part| self.file_system.input(part.file)).collect();
        let parallelism = NonZeroUsize::new(parallelism).unwrap_or(NonZeroUsize::MIN);
        let splittable = |file: &InputFile| is_splittable_text(file, &self.options);
        let splits = plan_splits(&files, &self.blocks, parallelism, self.min_split_bytes, splittable)?;
        let splits = splits.into_iter().map(|split| TextSplit {
            file: split.file.status().clone(),
            start: split.range.start,
            end: split.range.end,
            position: None,
        });
        Ok(grown.chain(splits).collect())
    }
}

/// A byte range of a text file, and how far it has been read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TextSplit {
    file: FileStatus,
    start: u64,
    end: u64,
    position: Option<u64>,
}

impl TextSplit {
    fn open(
        &self,
        file: &InputFile,
        delimiter: &Delimiter,
        options: &TextOptions,
    ) -> crate::Result<RecordReader> {
        let Some(position) = self.position else {
            return RecordReader::open(file, self.start..self.end, delimiter, options);
        };
        file.verify_unchanged()?;
        RecordReader::resume(file, position, self.end, delimiter, options)
    }
}

impl Source for TextSource {
    type Record = String;
    type Split = TextSplit;
    type Discovered = SeenFiles;
    type Reader = TextSplitReader;

    fn behaviour(&self) -> SourceBehaviour {
        self.input().behaviour()
    }

    fn endpoint(&self) -> Result<Endpoint> {
        Ok(self.input().endpoint())
    }

    fn discover(&self, seen: &mut SeenFiles, parallelism: usize) -> Result<Vec<TextSplit>> {
        self.cut(seen.discover(&self.input(), &|| self.list())?, &[], parallelism)
    }

    fn early_discovery(&self) -> Option<Duration> {
        self.watch.as_ref()?.early_discovery()
    }

    fn resume(
        &self,
        seen: &mut SeenFiles,
        splits: &mut [TextSplit],
        parallelism: usize,
    ) -> Result<Option<Vec<TextSplit>>> {
        let pending = splits.iter_mut().map(|split| &mut split.file).collect();
        self.cut(seen.resume(&self.input(), &|| self.list(), pending)?, splits, parallelism).map(Some)
    }

    fn fingerprints(&self, seen: SeenFiles) -> Result<Vec<SeenFiles>> {
        Ok(seen.fingerprints())
    }

    fn describe(&self, split: &TextSplit) -> String {
        let TextSplit { file, start, end, position } = split;
        format!("{} {start}+{}, at byte {}", file.location, end - start, position.unwrap_or(*start))
    }

    fn preferred_hosts(&self, split: &TextSplit) -> Vec<String> {
        self.blocks.hosts([(&split.file.location, &(split.start..split.end))])
    }

    fn remaining(&self, split: &TextSplit) -> u64 {
        crate::bytes_left(&split.file, &(split.start..split.end), split.position)
    }

    fn open(&self, split: TextSplit, _watermark: i64, task: &Task) -> Result<TextSplitReader> {
        let file = self.file_system.input(split.file.clone());
        let slow = file.is_slow();
        let (unread, delimiter, options) = (split.clone(), self.delimiter.clone(), self.options);
        let (mut reader, framing) = (None, self.framing());
        let next = move || {
            let reader = match &mut reader {
                Some(reader) => reader,
                unopened => unopened.insert(unread.open(&file, &delimiter, &options)?),
            };
            let position = reader.position();
            let block = reader.next_block()?.map(|text| Block { text: text.to_owned(), position });
            if block.is_none() {
                framing.check_whole(&file)?;
            }
            Ok(block)
        };
        let feed =
            if slow { Feed::prefetched(PREFETCHED_BLOCKS, task.waker(), next)? } else { Feed::inline(next) };
        Ok(TextSplitReader { split, feed, lines: Lines::new(self.delimiter.clone()) })
    }
}

/// Reads one [`TextSplit`].
pub struct TextSplitReader {
    split: TextSplit,
    feed: Feed<Block>,
    lines: Lines,
}

impl SplitReader for TextSplitReader {
    type Record = String;
    type Split = TextSplit;

    fn poll(&mut self, budget: usize, out: &mut dyn SplitOutput<String>) -> Result<ReadStatus> {
        Ok(match self.lines.emit(&mut self.feed, budget, out)? {
            Stop::Budget => ReadStatus::More,
            Stop::Waiting => ReadStatus::Busy,
            Stop::End => ReadStatus::Finished,
        })
    }

    fn position(&self) -> TextSplit {
        TextSplit { position: self.lines.position().or(self.split.position), ..self.split.clone() }
    }
}
