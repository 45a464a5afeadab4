//! Reads one data or delete file, in any format, as the table's columns.

mod avro;
mod convert;
mod orc;
mod parquet;
mod projection;
mod statistics;
mod target;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use flott_files::InputFile;
use flott_runtime::{Error, Result};
use flott_table::ChangeBatch;
use flott_table::types::Value;
use iceberg::encryption::StandardKeyMetadata;
use iceberg::spec::NameMapping;

pub(super) use self::avro::AvroContainer;
use self::projection::{ValueSource, WrittenField};
pub(super) use self::target::{Target, find};
use super::content::{Content, damaged};
use super::filter::Condition;
use super::task::{FileFormat, TableFile};

pub(super) const BATCH_ROWS: usize = 8192;

/// How to know the fields of a file that was written without ids.
#[derive(Clone, Copy)]
pub(super) enum WithoutIds<'a> {
    Mapping(&'a NameMapping),
    /// As Iceberg does for a table with no mapping: Parquet's columns by position, and all else by name.
    Fallback,
    ByName,
}

/// What to read of a file.
pub(super) struct FileRequest<'a> {
    pub(super) targets: Vec<Target>,
    pub(super) without_ids: WithoutIds<'a>,
    pub(super) constants: &'a [(i32, Value)],
    pub(super) conditions: &'a [Condition],
    /// Only the row groups or stripes whose middle lies here.
    pub(super) bytes: Range<u64>,
    /// Only the rows at these positions.
    pub(super) rows: Range<u64>,
}

impl<'a> FileRequest<'a> {
    pub(super) fn whole(targets: Vec<Target>, without_ids: WithoutIds<'a>) -> Self {
        Self { targets, without_ids, constants: &[], conditions: &[], bytes: 0..u64::MAX, rows: 0..u64::MAX }
    }
}

/// Rows that follow one another in their file.
pub(super) struct Run {
    /// The position of the first.
    pub(super) start: u64,
    pub(super) batch: ChangeBatch,
}

impl Run {
    pub(super) fn end(&self) -> u64 {
        self.start + self.batch.len() as u64
    }

    /// The part that lies in `rows`.
    fn clip(&self, rows: Range<u64>) -> Self {
        let start = rows.start.clamp(self.start, self.end());
        let length = rows.end.clamp(start, self.end()) - start;
        Self { start, batch: self.batch.slice((start - self.start) as usize, length as usize) }
    }
}

/// A file whose footer or header has been read.
trait OpenFile {
    fn fields(&self) -> Vec<WrittenField>;

    /// Starts to decode the columns at `roots`, which rise. It may give more rows than were requested.
    fn decode(
        self: Box<Self>,
        roots: &[usize],
        fields: &[WrittenField],
        request: &FileRequest<'_>,
    ) -> Result<Decoder>;
}

type Decoder = Box<dyn FnMut() -> Result<Option<Run>> + Send>;

pub(super) struct FileReader {
    input: InputFile,
    decoder: Decoder,
    targets: Vec<Target>,
    origins: Vec<ValueSource>,
    /// The positions that are still wanted.
    rows: Range<u64>,
    decoded: Option<Run>,
}

impl FileReader {
    pub(super) fn open(
        input: InputFile,
        file: &TableFile,
        key: Option<&StandardKeyMetadata>,
        request: FileRequest<'_>,
    ) -> Result<Self> {
        let open: Box<dyn OpenFile> = guarded(&input, || {
            Ok(match file.format {
                FileFormat::Parquet => {
                    Box::new(parquet::ParquetFile::open(&input, key)?) as Box<dyn OpenFile>
                }
                FileFormat::Orc => Box::new(orc::open(&input, key)?),
                FileFormat::Avro => {
                    Box::new(AvroContainer::open(Content::open(input.clone(), key)?)?.with_rows(file.rows))
                }
                FileFormat::Puffin => return Err(damaged(&input, "a Puffin file holds no rows")),
            })
        })?;
        let mut fields = open.fields();
        match request.without_ids {
            WithoutIds::Mapping(mapping) => projection::apply_mapping(&mut fields, mapping.fields()),
            WithoutIds::Fallback
                if file.format == FileFormat::Parquet && fields.iter().all(|it| it.id.is_none()) =>
            {
                (1..).zip(&mut fields).for_each(|(id, field)| field.id = Some(id));
            }
            _ => {}
        }
        let origins = projection::resolve(&request.targets, &fields, request.constants);
        let mut origins = origins.map_err(|error| error.context(input.location()))?;
        let roots = renumber(&mut origins);
        let decoder = guarded(&input, || open.decode(&roots, &fields, &request))?;
        Ok(Self { input, decoder, targets: request.targets, origins, rows: request.rows, decoded: None })
    }

    /// At least one row and at most `max_rows`, until the end.
    pub(super) fn next(&mut self, max_rows: usize) -> Result<Option<Run>> {
        while !self.rows.is_empty() {
            let Some(decoded) =
                self.decoded.as_ref().filter(|run| run.end() > self.rows.start.max(run.start))
            else {
                let Some(Run { start, batch }) = guarded(&self.input, &mut self.decoder)? else { break };
                let columns = projection::project(&self.targets, &self.origins, batch.columns(), batch.len());
                let columns = columns.map_err(|error| error.context(self.input.location()))?;
                self.decoded = Some(Run { start, batch: batch.with_columns(columns) });
                continue;
            };
            let start = self.rows.start.max(decoded.start);
            let run = decoded.clip(start..self.rows.end.min(start.saturating_add(max_rows.max(1) as u64)));
            self.rows.start = run.end();
            return Ok(Some(run).filter(|run| !run.batch.is_empty()));
        }
        Ok(None)
    }
}

/// The file's columns that are needed. Afterwards the origins count among those alone.
fn renumber(origins: &mut [ValueSource]) -> Vec<usize> {
    let positions = origins.iter_mut().filter_map(|origin| match origin {
        ValueSource::Field(position, _) => Some(position),
        ValueSource::Constant(_) => None,
    });
    let positions: Vec<&mut usize> = positions.collect();
    let mut roots: Vec<usize> = positions.iter().map(|position| **position).collect();
    roots.sort_unstable();
    roots.dedup();
    positions.into_iter().for_each(|position| *position = roots.partition_point(|root| root < position));
    roots
}

/// The Parquet library panics on some damaged files.
fn guarded<T>(input: &InputFile, work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        Err(damaged(input, format_args!("the file is damaged ({})", Error::from_panic(&*panic).message())))
    })
}
