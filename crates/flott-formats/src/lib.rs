//! Formats: bytes to change batches and back.
//!
//! A connector makes a [`Format`] from a table's options. A file is [cut](Format::cut) into pieces, each
//! of which a [`FileDecoder`] reads; a socket's or a queue's messages go through a [`MessageDecoder`].
//! [`FileEncoder`] and [`MessageEncoder`] go the other way. All calls block.
//!
//! This crate is internal to flott, and its interface may change in any release.

// What only the optional formats use stays, so that the traits are the same in every build.
#![cfg_attr(not(all(feature = "avro", feature = "parquet", feature = "protobuf")), allow(dead_code))]

#[cfg(feature = "avro")]
mod avro;
mod cdc;
mod cell;
mod column;
#[cfg(any(feature = "orc", feature = "parquet"))]
mod conform;
mod csv;
mod fault;
mod hive_text;
mod infer;
mod json;
mod locale;
mod map_order;
mod merge;
#[cfg(feature = "orc")]
mod orc;
#[cfg(feature = "parquet")]
mod parquet;
#[cfg(feature = "protobuf")]
mod protobuf;
mod raw;
mod records;
#[cfg(any(feature = "avro", feature = "protobuf"))]
mod registry;
mod rejects;
mod scalar;
mod stored_number;
mod time;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use flott_files::{FileSystem, InputFile};
use flott_runtime::{Error, Result, Settings};
use serde::{Deserialize, Serialize};

#[cfg(feature = "avro")]
pub use self::avro::AvroFile;
pub use self::infer::{ColumnDoubts, InferredTable, format_of_name, infer_table};
#[cfg(feature = "orc")]
pub use self::orc::{OrcBatches, OrcFile, OrcStripe};
#[cfg(feature = "parquet")]
pub use self::parquet::{
    checksum::check_parquet_pages,
    footer::read_parquet_footer,
    prune::{ColumnCondition, ColumnSummary, ParquetPruner},
    schema::variant_group,
};
use self::records::{LineEncoder, RecordDecoder, RecordEncoder};
pub use self::records::{MessageDecoder, MessageEncoder};
use self::rejects::Rejects;
pub use self::rejects::{DeadLetters, Losses};
use flott_table::connector::{ChangelogMode, Predicate, TableDefinition, TableStatistics};
use flott_table::types::{Field, Kind, Parts, Schema};
use flott_table::{ChangeBatch, TableOptions};

/// Reads a format's options, whose keys start with the given prefix, and checks the columns.
type Factory = fn(&TableOptions, &str, &Schema) -> Result<Arc<dyn Codec>>;

const FORMATS: &[(&str, Factory)] = &[
    #[cfg(feature = "avro")]
    ("avro", avro::create),
    #[cfg(feature = "avro")]
    ("avro-confluent", avro::confluent::create),
    ("canal-json", cdc::canal),
    ("csv", csv::create),
    #[cfg(feature = "avro")]
    ("debezium-avro-confluent", avro::debezium::create),
    ("debezium-json", cdc::debezium),
    ("json", json::create),
    #[cfg(feature = "protobuf")]
    ("json-confluent", json::confluent::create),
    ("maxwell-json", cdc::maxwell),
    ("ogg-json", cdc::ogg),
    #[cfg(feature = "orc")]
    ("orc", orc::create),
    #[cfg(feature = "parquet")]
    ("parquet", parquet::create),
    #[cfg(feature = "protobuf")]
    ("protobuf-confluent", protobuf::confluent::create),
    ("raw", raw::create),
];

/// The same, for a format whose schema lies in a jar or in another file.
type LoadingFactory = fn(&TableOptions, &str, &Schema, SchemaFiles<'_>) -> Result<Arc<dyn Codec>>;

const LOADING_FORMATS: &[(&str, LoadingFactory)] = &[
    #[cfg(feature = "protobuf")]
    ("protobuf", protobuf::create),
];

#[derive(Clone, Copy)]
struct SchemaFiles<'a> {
    file_system: &'a FileSystem,
    /// They name the jars.
    settings: &'a Settings,
}

/// The Cargo feature that a format needs.
fn feature_of(format: &str) -> Option<&'static str> {
    match format {
        "avro" | "avro-confluent" | "debezium-avro-confluent" => Some("avro"),
        "orc" => Some("orc"),
        "parquet" => Some("parquet"),
        "protobuf" | "protobuf-confluent" | "json-confluent" => Some("protobuf"),
        _ => None,
    }
}

fn only_for_messages(format: &str, instead: &str) -> Error {
    Error::invalid(format_args!("the format '{format}' is for a queue's messages; files take '{instead}'"))
}

fn left_out(feature: &str) -> Error {
    Error::unsupported(format_args!("this program was built without flott's Cargo feature '{feature}'"))
}

/// A format with its options and its table's columns. Cheap to clone.
#[derive(Clone)]
pub struct Format {
    name: &'static str,
    /// What the keys of its options start with, such as `csv.`.
    prefix: String,
    schema: Schema,
    codec: Arc<dyn Codec>,
    dead_letters: Option<DeadLetters>,
}

/// What a query needs from a format.
#[derive(Clone, Debug, Default)]
pub struct DecodeRequest {
    /// The columns to return, in order: positions in the format's schema followed by [`Format::metadata`].
    pub columns: Vec<usize>,
    /// What is read of those columns, by the same positions. A format may leave the rest `NULL`.
    pub parts: Parts,
    /// Conditions that every row of the result meets. A format may use them to pass over rows, or not.
    pub filters: Vec<Predicate>,
    /// Where records that do not parse are counted.
    pub losses: Losses,
}

/// How far a piece of a file has been read. It is kept in checkpoints.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// Where the next record or its block starts, or the number of its row group.
    offset: u64,
    /// How many rows from there on have been returned.
    rows: u64,
}

impl Position {
    /// The start of a record in a text file.
    pub fn at(offset: u64) -> Self {
        Self { offset, rows: 0 }
    }

    /// The byte at which reading goes on.
    pub fn offset(self) -> u64 {
        self.offset
    }
}

/// Reads one piece of a file.
pub trait FileDecoder: Send {
    /// The next rows, or `None` at the piece's end.
    ///
    /// A batch may be empty. It has at most `max_rows` rows, unless its last record gives several.
    fn next_batch(&mut self, max_rows: usize) -> Result<Option<ChangeBatch>>;

    /// Where to [go on](Format::open) after the last batch.
    fn position(&self) -> Position;
}

/// Writes one file.
pub trait FileEncoder: Send {
    /// Appends the rows' bytes to `out`, or keeps them for a later call.
    fn encode(&mut self, batch: &ChangeBatch, out: &mut Vec<u8>) -> Result<()>;

    /// About how many bytes are being kept.
    fn pending_bytes(&self) -> usize {
        0
    }

    /// Appends the rest of the file to `out`.
    fn finish(self: Box<Self>, _out: &mut Vec<u8>) -> Result<()> {
        Ok(())
    }
}

/// A column as a file describes it.
struct StoredColumn {
    field: Field,
    /// The file is known to have no value in it.
    only_nulls: bool,
    /// Its timestamps do not say whether they are instants, as `INT96` does not.
    may_be_instants: bool,
}

/// A piece of a file, and how to read it.
struct Piece<'a> {
    file: &'a InputFile,
    range: Range<u64>,
    resume: Option<Position>,
    columns: &'a [usize],
    /// By positions in `columns`.
    parts: Parts,
    filters: &'a [Predicate],
    rejects: Rejects,
}

impl Piece<'_> {
    /// Where it ends in the file's content, which is longer than a compressed or re-encoded file.
    fn content_end(&self) -> u64 {
        if self.range.end < self.file.size() { self.range.end } else { u64::MAX }
    }
}

/// One format. Unless it says otherwise, its files hold one message a line.
trait Codec: Send + Sync {
    fn decoder(&self, columns: &[usize]) -> Result<Box<dyn RecordDecoder>>;

    fn encoder(&self) -> Result<Box<dyn RecordEncoder>>;

    fn carries_changes(&self) -> bool {
        false
    }

    fn is_container(&self) -> bool {
        false
    }

    /// For a format that is only for messages, the one that files take in its place.
    fn instead_for_files(&self) -> Option<&'static str> {
        None
    }

    /// Whether `ignore-parse-errors` is set. `None` if the format has no such option.
    fn ignores_errors(&self) -> Option<bool> {
        None
    }

    fn metadata(&self) -> Vec<Field> {
        Vec::new()
    }

    /// Those of some files together, if they have any.
    fn statistics(&self, _files: &[InputFile]) -> Result<Option<TableStatistics>> {
        Ok(None)
    }

    fn cut(&self, file: &InputFile, piece_bytes: u64) -> Result<Vec<Range<u64>>> {
        records::cut_lines(file, piece_bytes, &Default::default())
    }

    fn open(&self, piece: Piece<'_>) -> Result<Box<dyn FileDecoder>> {
        records::open_lines(self.decoder(piece.columns)?, piece, Default::default())
    }

    fn file_encoder(&self) -> Result<Box<dyn FileEncoder>> {
        Ok(Box::new(LineEncoder(self.encoder()?, b"\n".to_vec())))
    }
}

impl Format {
    /// The kinds of row that it reads and writes.
    pub fn changelog_mode(&self) -> ChangelogMode {
        if self.carries_changes() { ChangelogMode::Retract } else { ChangelogMode::Append }
    }

    /// The format that the option `key` names, which is `format` or ends with it, as `value.format` does.
    ///
    /// `schema` has the columns that the format stores. This asks `options` for all of the format's options,
    /// and for `dead-letter.path`, which lies on `file_system`.
    pub fn from_options(
        options: &TableOptions,
        key: &str,
        schema: &Schema,
        file_system: &FileSystem,
    ) -> Result<Self> {
        // Before its class is looked for, which would not help.
        if options.get(key) == Some("protobuf") {
            return Err(only_for_messages("protobuf", "avro"));
        }
        let format = Self::of_messages(options, key, schema, file_system)?;
        if let Some(other) = format.codec.instead_for_files() {
            return Err(only_for_messages(format.name, other));
        }
        if format.dead_letters.is_some() && format.is_container() {
            return Err(Error::unsupported(format_args!(
                "'dead-letter.path' is not supported with the format '{}'",
                format.name
            )));
        }
        Ok(format)
    }

    /// Like [`Format::from_options`], for a connector that has no files. Any message can be a dead letter.
    pub fn of_messages(
        options: &TableOptions,
        key: &str,
        schema: &Schema,
        file_system: &FileSystem,
    ) -> Result<Self> {
        Self::create(
            options.required(key)?,
            options,
            key,
            schema,
            SchemaFiles { file_system, settings: &Settings::default() },
        )
    }

    /// Like [`Format::of_messages`], with the table's options and files, and the jars that its statement names.
    pub fn of_table(table: &TableDefinition, key: &str, schema: &Schema) -> Result<Self> {
        Self::named(table.options.required(key)?, table, key, schema)
    }

    /// Like [`Format::of_table`], for a connector that has read the option `key` itself.
    pub fn named(name: &str, table: &TableDefinition, key: &str, schema: &Schema) -> Result<Self> {
        let files = SchemaFiles { file_system: &table.file_system(), settings: &table.settings };
        Self::create(name, &table.options, key, schema, files)
    }

    fn create(
        wanted: &str,
        options: &TableOptions,
        key: &str,
        schema: &Schema,
        files: SchemaFiles<'_>,
    ) -> Result<Self> {
        let prefix = format!("{}{wanted}.", key.trim_end_matches("format"));
        options.tolerate(&prefix);
        let (name, codec) = if let Some(&(name, create)) = FORMATS.iter().find(|it| it.0 == wanted) {
            (name, create(options, &prefix, schema)?)
        } else if let Some(&(name, create)) = LOADING_FORMATS.iter().find(|it| it.0 == wanted) {
            (name, create(options, &prefix, schema, files)?)
        } else if let Some(feature) = feature_of(wanted) {
            return Err(left_out(feature));
        } else {
            let known = FORMATS.iter().map(|it| it.0).chain(LOADING_FORMATS.iter().map(|it| it.0));
            return Err(Error::unsupported(format_args!(
                "the format '{wanted}' is not supported; use one of {}",
                itertools::join(itertools::sorted(known), ", ")
            )));
        };
        let dead_letters = DeadLetters::from_options(options, files.file_system)?;
        Ok(Self { name, prefix, schema: schema.clone(), codec, dead_letters })
    }

    /// The text files of a Hive table, by the properties of the table and of its `LazySimpleSerDe`.
    pub fn hive_text(
        properties: &std::collections::BTreeMap<String, String>,
        schema: &Schema,
    ) -> Result<Self> {
        let codec = Arc::new(hive_text::HiveText::new(properties, schema)?);
        Ok(Self {
            name: "hive-text",
            prefix: String::new(),
            schema: schema.clone(),
            codec,
            dead_letters: None,
        })
    }

    /// Its name, such as `csv`.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Whether it reads and writes all four kinds of row, and not only inserts.
    pub fn carries_changes(&self) -> bool {
        self.codec.carries_changes()
    }

    /// Whether its files have a header or a footer, so that only the encoder that began one can go on with it.
    pub fn is_container(&self) -> bool {
        self.codec.is_container()
    }

    /// The metadata that it can read, by key.
    pub fn metadata(&self) -> Vec<Field> {
        self.codec.metadata()
    }

    /// Cuts a file into pieces of about `piece_bytes`, in order. There is at least one.
    ///
    /// A CSV file of several pieces is read through once to find its quotes.
    pub fn cut(&self, file: &InputFile, piece_bytes: u64) -> Result<Vec<Range<u64>>> {
        self.codec.cut(file, piece_bytes.max(1))
    }

    /// What the footers of some files say, or else a guess of their rows from their size.
    pub fn statistics(&self, files: &[InputFile]) -> Result<TableStatistics> {
        let value_bytes = if self.name.ends_with("json") { 20 } else { 8 };
        let bytes: u64 = files.iter().map(InputFile::size).sum();
        let rows = bytes.div_ceil(value_bytes * self.schema.len().max(1) as u64);
        Ok(self.codec.statistics(files)?.unwrap_or(TableStatistics { rows, columns: Vec::new() }))
    }

    /// Starts on a piece from [`Format::cut`], or goes on with it from a position.
    pub fn open(
        &self,
        file: &InputFile,
        range: Range<u64>,
        resume: Option<Position>,
        request: &DecodeRequest,
    ) -> Result<Box<dyn FileDecoder>> {
        let (columns, projection) = self.columns_to_decode(request);
        let rejects = self.rejects(file.location().to_string(), request);
        let decoder = self.codec.open(Piece {
            file,
            range,
            resume,
            parts: request.parts.moved(columns.iter().copied().zip(0..)),
            columns: &columns,
            filters: &request.filters,
            rejects,
        })?;
        Ok(Box::new(Projected { decoder, projection }))
    }

    /// A decoder of single messages. `origin` names their source in errors and dead letters.
    pub fn message_decoder(&self, origin: &str, request: &DecodeRequest) -> Result<MessageDecoder> {
        let (columns, projection) = self.columns_to_decode(request);
        Ok(MessageDecoder::new(
            self.codec.decoder(&columns)?,
            projection,
            self.rejects(origin.to_owned(), request),
        ))
    }

    /// An encoder for a new file. Making one does no I/O, so it also serves to check a sink.
    pub fn file_encoder(&self) -> Result<Box<dyn FileEncoder>> {
        self.codec.file_encoder()
    }

    /// An encoder of single messages.
    pub fn message_encoder(&self) -> Result<MessageEncoder> {
        self.codec.encoder().map(MessageEncoder::new)
    }

    /// The columns to decode, ascending and distinct, and where each requested column is among them.
    fn columns_to_decode(&self, request: &DecodeRequest) -> (Vec<usize>, Vec<usize>) {
        let mut columns = request.columns.clone();
        // Which records are dead letters must not depend on the query. Flink checks all of a change's columns.
        if self.dead_letters.is_some() || self.carries_changes() {
            columns.extend(0..self.schema.len());
        }
        columns.sort_unstable();
        columns.dedup();
        let projection =
            request.columns.iter().map(|&wanted| columns.partition_point(|&other| other < wanted));
        let projection = projection.collect();
        (columns, projection)
    }

    fn rejects(&self, origin: String, request: &DecodeRequest) -> Rejects {
        Rejects::new(self, origin, request.losses.clone())
    }
}

impl fmt::Debug for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.schema)
    }
}

struct Projected {
    decoder: Box<dyn FileDecoder>,
    projection: Vec<usize>,
}

impl FileDecoder for Projected {
    fn next_batch(&mut self, max_rows: usize) -> Result<Option<ChangeBatch>> {
        Ok(self.decoder.next_batch(max_rows.max(1))?.map(|batch| batch.project(&self.projection)))
    }

    fn position(&self) -> Position {
        self.decoder.position()
    }
}

/// Refuses a column if `objection` has one to its type or to a type within it.
fn check_types(
    format: &str,
    schema: &Schema,
    objection: impl Fn(&Kind) -> Option<&'static str>,
) -> Result<()> {
    let objection = |kind: &Kind| match kind {
        Kind::Bitmap => Some("a BITMAP, unless BITMAP_TO_BYTES has made bytes of it"),
        Kind::Variant if format != "parquet" => Some("a VARIANT, unless JSON_STRING has made text of it"),
        _ => objection(kind),
    };
    for field in schema.iter() {
        if let Some(what) = kinds_within(&field.ty.kind).find_map(objection) {
            return Err(Error::invalid(format_args!(
                "the format '{format}' cannot hold {what}: column {field}"
            )));
        }
    }
    Ok(())
}

/// A kind, and all that are nested in it.
fn kinds_within(kind: &Kind) -> impl Iterator<Item = &Kind> {
    let mut kinds = vec![kind];
    std::iter::from_fn(move || {
        let kind = kinds.pop()?;
        match kind {
            Kind::Array(inner) | Kind::Multiset(inner) => kinds.push(&inner.kind),
            Kind::Map(key, value) => kinds.extend([&key.kind, &value.kind]),
            Kind::Row(fields) => kinds.extend(fields.iter().map(|field| &field.ty.kind)),
            _ => {}
        }
        Some(kind)
    })
}

fn keys_that_are_not_strings(kind: &Kind) -> Option<&'static str> {
    kind.entry_types().filter(|(key, _)| !key.kind.is_string()).map(|_| "a map whose keys are not strings")
}
