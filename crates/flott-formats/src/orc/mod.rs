//! `orc`.
//!
//! A file is a series of stripes and a footer. In a stripe each column, nested ones too, has a few streams, which are
//! run-length encoded and then compressed in chunks. `orc-rust` gives the footers' messages. The streams are decoded
//! here, as its reader panics or aborts on damaged files and on time zones such as `GMT+08:00`, and they are encoded
//! here, as its writer lacks most types.

mod column;
mod compression;
mod encode;
mod file;
mod lzo;
mod read;
mod runs;
mod stripe;
mod time;
mod write;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use flott_files::InputFile;
use flott_runtime::{Error, Result};
use flott_table::TableOptions;
use flott_table::connector::TableStatistics;
use flott_table::types::{Kind, Schema};
use orc_rust::proto::CompressionKind;

use self::compression::Compression;
pub use self::file::{OrcFile, OrcStripe};
pub(super) use self::read::stored_columns;
pub use self::stripe::OrcBatches;
use super::records::{RecordDecoder, RecordEncoder};
use super::{Codec, FileDecoder, FileEncoder, Piece, check_types};

/// The error says what is wrong, and the caller adds where.
type Decoded<T = ()> = std::result::Result<T, String>;

#[derive(Clone)]
struct Orc {
    schema: Schema,
    /// Whether a column that a file lacks may be one whose name differs in case.
    ignores_case: bool,
    /// Whether columns are matched by position even if the file has names for them.
    by_position: bool,
    compression: Compression,
    stripe_bytes: usize,
    /// The columns whose absence from a file has been warned of.
    absent: Arc<Mutex<BTreeSet<String>>>,
}

pub(super) fn create(options: &TableOptions, prefix: &str, schema: &Schema) -> Result<Arc<dyn Codec>> {
    check_types("orc", schema, |kind| {
        (kind.is_interval() || matches!(kind, Kind::Null | Kind::Time(_))).then_some("this type")
    })?;
    let key = |name: &str| format!("{prefix}{name}");
    if let Some(key) = ["encrypt", "mask"].map(key).into_iter().find(|key| options.get(key).is_some()) {
        return Err(Error::unsupported(format_args!(
            "'{key}' is not supported: ORC files are not encrypted"
        )));
    }
    let codecs = [
        ("NONE", CompressionKind::None),
        ("ZLIB", CompressionKind::Zlib),
        ("SNAPPY", CompressionKind::Snappy),
        ("LZO", CompressionKind::Lzo),
        ("LZ4", CompressionKind::Lz4),
        ("ZSTD", CompressionKind::Zstd),
    ];
    let kind = options.choice(&key("compress"), &codecs)?.unwrap_or(CompressionKind::Zlib);
    Ok(Arc::new(Orc {
        schema: schema.clone(),
        ignores_case: options.flag(&key("ignore-case"))?.unwrap_or(false),
        by_position: options.flag(&key("force.positional.evolution"))?.unwrap_or(false),
        compression: Compression::for_writing(kind, options.size(&key("compress.size"))?),
        stripe_bytes: options.size(&key("stripe.size"))?.unwrap_or(64 << 20) as usize,
        absent: Arc::default(),
    }))
}

fn only_files() -> Error {
    Error::invalid("the format 'orc' is only for files")
}

impl Codec for Orc {
    fn decoder(&self, _: &[usize]) -> Result<Box<dyn RecordDecoder>> {
        Err(only_files())
    }

    fn encoder(&self) -> Result<Box<dyn RecordEncoder>> {
        Err(only_files())
    }

    fn is_container(&self) -> bool {
        true
    }

    fn statistics(&self, files: &[InputFile]) -> Result<Option<TableStatistics>> {
        let mut rows = 0_u64;
        for file in files {
            rows = rows.saturating_add(OrcFile::open_or_empty(file)?.rows());
        }
        Ok(Some(TableStatistics { rows, columns: Vec::new() }))
    }

    fn cut(&self, file: &InputFile, piece_bytes: u64) -> Result<Vec<Range<u64>>> {
        read::cut(file, piece_bytes)
    }

    fn open(&self, piece: Piece<'_>) -> Result<Box<dyn FileDecoder>> {
        read::open(self, &piece)
    }

    fn file_encoder(&self) -> Result<Box<dyn FileEncoder>> {
        Ok(Box::new(write::OrcEncoder::new(self)))
    }
}
