use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use crate::compression::Compression;
use crate::{Error, FileStatus, FileSystem, Location, Result, followed_file_id};

/// A listed file that can be read. It is cheap to clone, and every call blocks.
#[derive(Clone, Debug)]
pub struct InputFile {
    file_system: FileSystem,
    status: Arc<FileStatus>,
}

impl InputFile {
    pub(crate) fn new(file_system: FileSystem, status: FileStatus) -> Self {
        Self { file_system, status: Arc::new(status) }
    }

    /// What the listing found.
    pub fn status(&self) -> &FileStatus {
        &self.status
    }

    /// Where the file is.
    pub fn location(&self) -> &Location {
        &self.status.location
    }

    /// Its length in bytes, as stored.
    pub fn size(&self) -> u64 {
        self.status.size
    }

    /// Whether its extension is that of gzip, bzip2, xz, zstd or deflate.
    pub fn is_compressed(&self) -> bool {
        self.compression().is_some()
    }

    /// Whether reading it waits for a network or a decompressor, and is better done off a worker's thread.
    pub fn is_slow(&self) -> bool {
        self.location().is_remote() || self.is_compressed()
    }

    fn compression(&self) -> Option<Compression> {
        Compression::of(self.location().name()).filter(|_| self.size() > 0)
    }

    /// Reads the file's content from `offset`. Of a compressed file, that counts decompressed bytes.
    ///
    /// Pass the reader's errors to [`read_error`](Self::read_error).
    pub fn open(&self, offset: u64) -> Result<Box<dyn Read + Send>> {
        let Some(compression) = self.compression() else {
            return Ok(Box::new(self.open_stored(offset..self.size())?));
        };
        let decoder = compression.decoder(self.open_stored(0..self.size())?);
        let decoder = decoder.map_err(|cause| self.read_error(cause))?;
        let mut content = Decompressed { decoder, compression, file: self.clone(), position: 0 };
        io::copy(&mut content.by_ref().take(offset), &mut io::sink())
            .map_err(|cause| self.read_error(cause))?;
        Ok(Box::new(content))
    }

    /// The stored bytes in `range`, as far as the file goes, without decompression.
    pub fn read_range(&self, range: Range<u64>) -> Result<Bytes> {
        let mut stored = self.open_stored(range)?;
        let mut bytes = Vec::with_capacity(usize::try_from(stored.missing).unwrap_or(0));
        stored.read_to_end(&mut bytes).map_err(|cause| self.read_error(cause))?;
        Ok(bytes.into())
    }

    /// Fails unless the file is still exactly as it was listed. That of a watched folder may have grown.
    pub fn verify_unchanged(&self) -> Result<()> {
        if followed_file_id(&self.status).is_some() {
            return self.open_stored(0..0).map(drop);
        }
        match self.file_system.store(self.location())?.status(self.location())? {
            Some(now) if now.same_version(&self.status) => Ok(()),
            Some(_) => Err(Error::Changed(self.location().clone())),
            None => Err(Error::NotFound(self.location().clone())),
        }
    }

    /// Whether it is a local file that is longer now than when it was listed.
    pub(crate) fn has_grown(&self) -> bool {
        matches!(self.location(), Location::Local(path) if path.metadata().is_ok_and(|now| now.len() > self.size()))
    }

    /// Its last `length` stored bytes, or all if there are fewer.
    pub(crate) fn tail(&self, length: u64) -> Result<Bytes> {
        self.read_range(self.size().saturating_sub(length)..self.size())
    }

    /// An error about the content at `position`.
    pub fn error_at(&self, position: u64, message: impl Into<String>) -> Error {
        Error::Data { location: self.location().clone(), position, message: message.into() }
    }

    /// Names the file in an error of a reader from [`open`](Self::open).
    pub fn read_error(&self, cause: io::Error) -> Error {
        cause.downcast().unwrap_or_else(|cause| Error::io("read", self.location(), cause))
    }

    fn open_stored(&self, range: Range<u64>) -> Result<Stored> {
        let end = range.end.min(self.size());
        let start = range.start.min(end);
        let bytes = self.file_system.store(self.location())?.open(&self.status, start, end)?;
        Ok(Stored { bytes, missing: end - start, file: self.clone() })
    }
}

/// Stored bytes, of which a known number must still come.
struct Stored {
    bytes: Box<dyn Read + Send>,
    missing: u64,
    file: InputFile,
}

impl Read for Stored {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        match self.bytes.read(out) {
            Ok(0) if self.missing > 0 && !out.is_empty() => {
                Err(io::Error::other(Error::Changed(self.file.location().clone())))
            }
            Ok(length) => {
                self.missing = self.missing.saturating_sub(length as u64);
                Ok(length)
            }
            Err(cause) => Err(io::Error::new(cause.kind(), self.file.read_error(cause))),
        }
    }
}

struct Decompressed {
    decoder: Box<dyn Read + Send>,
    compression: Compression,
    file: InputFile,
    position: u64,
}

impl Decompressed {
    fn describe(&self, cause: &io::Error) -> Error {
        let (name, size) = (self.compression.name(), self.file.size());
        if cause.kind() == io::ErrorKind::UnexpectedEof {
            self.file.error_at(size, format!("the {name} data is cut off"))
        } else {
            let message =
                format!("the {name} data is damaged ({cause}); the position counts decompressed bytes");
            self.file.error_at(self.position, message)
        }
    }
}

impl Read for Decompressed {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let length = self.decoder.read(out).map_err(|cause| {
            io::Error::other(cause.downcast::<Error>().unwrap_or_else(|cause| self.describe(&cause)))
        })?;
        self.position += length as u64;
        Ok(length)
    }
}
