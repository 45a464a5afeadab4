//! Files for flott: splits, delimited records, object stores and the rolling sink.
//!
//! This crate is internal to flott, and its interface may change in any release.
//!
//! A [`FileSystem`] lists a [`Location`], local or remote, and gives an [`InputFile`] for each file there.
//! [`plan_splits`] cuts those into byte ranges, and a [`RecordReader`] reads the records of one range through
//! a [`Window`], which undoes compression and charsets.
//!
//! [`SeenFiles`] remembers what a source has found, and says what is new in a folder or has changed there.
//!
//! On these stand the runtime's connectors: [`TextSource`], [`SocketSource`], [`RollingSink`], and
//! [`FileSystem::checkpoint_storage`]. Calls block; a [`Feed`] moves them off a worker's thread.
//!
//! ```
//! use flott_files::{BlockMap, Delimiter, FileSystem, RecordReader, TextOptions, is_splittable_text, plan_splits};
//!
//! let folder = tempfile::tempdir()?;
//! std::fs::write(folder.path().join("words"), "c a a\nb c")?;
//!
//! let (file_system, options) = (FileSystem::default(), TextOptions::default());
//! let listing = file_system.list(&folder.path().into())?;
//! let files: Vec<_> = listing.into_iter().map(|status| file_system.input(status)).collect();
//! let splits = plan_splits(&files, &BlockMap::default(), 2.try_into()?, 0, |file| is_splittable_text(file, &options))?;
//!
//! let second = &splits[1];
//! let mut records = RecordReader::open(&second.file, second.range.clone(), &Delimiter::default(), &options)?;
//! assert_eq!((second.range.clone(), records.next_record()?), (5..9, Some("b c")));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod class_path;
mod compression;
#[cfg(feature = "s3")]
mod delegation;
mod error;
mod feed;
mod fs;
mod inode;
mod input;
mod location;
mod seen;
mod sink;
mod socket;
mod split;
mod text;

#[cfg(feature = "s3")]
pub use delegation::{S3Delegation, SignableRequest};
pub use error::{Error, Result};
pub use feed::Feed;
pub use fs::{
    BlockMap, FileStatus, FileSystem, GLOBS, OutputFile, Replacement, is_compressed, is_hidden,
    is_store_setting,
};
pub use inode::followed_file_id;
pub use input::InputFile;
pub use location::Location;
pub use seen::{
    ChangeOrder, FileInput, FileWatch, Framing, Listing, Quoting, SeenFiles, Unread, file_source_behaviour,
};
pub use sink::{Compaction, Encoder, PartFormat, PendingFile, RollingOptions, RollingSink, RollingWriter};
pub use socket::{SocketBlocks, SocketReader, SocketSource};
pub use split::{FileSplit, bytes_left, cut_evenly, plan_splits};
pub use text::{
    ByteReader, ByteRecordReader, Charset, Content, Delimited, Delimiter, RecordReader, Records, TextOptions,
    TextSource, TextSplit, TextSplitReader, Window, is_splittable_text,
};
