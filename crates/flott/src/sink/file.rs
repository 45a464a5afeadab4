//! Lines in rolling files.

use std::fmt::Display;
use std::io::Write;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::time::Duration;

use flott_files::{Encoder, FileSystem, PartFormat, RollingOptions, RollingSink};
use flott_runtime::{Error, Result, Settings};

use crate::Data;
use crate::source::location;

/// A folder of text files and when to start the next, for [`DataStream::write_files`](crate::DataStream::write_files).
///
/// A file is hidden until a checkpoint or the end of the input commits it. Every checkpoint closes the open ones.
#[derive(Clone, Debug)]
pub struct FileSink {
    folder: PathBuf,
    options: RollingOptions,
}

impl FileSink {
    /// Adds files to a folder on disk, or under a URL such as `s3://…` or `hdfs://…`.
    pub fn new(folder: impl AsRef<Path>) -> Self {
        Self { folder: folder.as_ref().to_owned(), options: RollingOptions::default() }
    }

    /// Closes a file at this size, and not at 128 MiB.
    #[must_use]
    pub fn with_max_part_size(mut self, bytes: u64) -> Self {
        self.options.max_part_bytes = bytes;
        self
    }

    /// Closes a file at this age, and not at a minute.
    #[must_use]
    pub fn with_rollover_interval(mut self, age: Duration) -> Self {
        self.options.rollover_interval = age;
        self
    }

    /// Closes a file after this long without a record, and not after a minute.
    #[must_use]
    pub fn with_inactivity_interval(mut self, pause: Duration) -> Self {
        self.options.inactivity_interval = pause;
        self
    }

    /// Starts the files' names with this, and not with `part`.
    #[must_use]
    pub fn with_part_prefix(mut self, prefix: &str) -> Self {
        prefix.clone_into(&mut self.options.prefix);
        self
    }

    /// Ends the files' names with this, such as `.txt`.
    #[must_use]
    pub fn with_part_suffix(mut self, suffix: &str) -> Self {
        suffix.clone_into(&mut self.options.suffix);
        self
    }

    pub(super) fn open<T: Data + Display>(&self, settings: &Settings) -> Result<RollingSink<LineFormat<T>>> {
        Ok(RollingSink::new(
            FileSystem::new(settings),
            location(&self.folder)?,
            LineFormat(PhantomData),
            self.options.clone(),
        ))
    }

    pub(super) fn describe(&self) -> String {
        self.folder.display().to_string()
    }
}

pub(super) struct LineFormat<T>(PhantomData<fn(T)>);

impl<T: Data + Display> PartFormat for LineFormat<T> {
    type Record = T;
    type Encoder = Self;

    fn encoder(&self) -> Result<Self> {
        Ok(Self(PhantomData))
    }
}

impl<T: Data + Display> Encoder<T> for LineFormat<T> {
    fn encode(&mut self, record: &T, out: &mut Vec<u8>) -> Result<()> {
        writeln!(out, "{record}").map_err(Error::user)
    }
}
