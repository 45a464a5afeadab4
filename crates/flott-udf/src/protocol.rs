//! The messages between flott and a host.
//!
//! A message is its length, a tag of one byte, and its fields. Numbers are 32 bits in little-endian order, a flag is a
//! byte, bytes and UTF-8 text follow their length, and a list follows its count. `columns.rs` gives the form of a column.
//! Flott asks and the host answers, one at a time.
//!
//! | Request | Fields | Answer |
//! | --- | --- | --- |
//! | `Configure` | a list of keys and values | |
//! | `Describe` | a *function*: its name, its class, a list of its jars | its kind, signature, flags and parameters |
//! | `Fit` | a *call*: a function, and for each argument its type, or none if it is left out, and a column if it is a literal | the type to cast each argument to, or none; the result's type; the accumulator's; the result's with its classes, if it has any |
//! | `Open` | an id, a call, the types of its columns and result, whether it is on a stream, the subtask, their number | |
//! | `Evaluate` | an id, the number of rows, a column for each argument | a column |
//! | `Aggregate` | the same, then the groups and the steps of `aggregate.rs` | a column, and the groups' changes |
//! | `Close` | | |

use flott_runtime::{Error, Result};

/// The most bytes of a message, which Java holds in one array.
const MAX_BYTES: usize = i32::MAX as usize - 16;

#[derive(Clone, Copy)]
pub(crate) enum Request {
    Configure = 1,
    Describe,
    Fit,
    Open,
    Evaluate,
    Aggregate,
    Close,
    /// Answers a [`FETCH`].
    Entries,
}

/// The tags of a host's messages.
pub(crate) const DONE: u8 = 1;
/// With the text of what went wrong.
pub(crate) const FAILED: u8 = 2;
/// The function is getting on, and the answer is still to come.
pub(crate) const PROGRESS: u8 = 3;
/// The host needs entries of an accumulator's view.
pub(crate) const FETCH: u8 = 4;

/// Fields that are being written.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Fields(pub Vec<u8>);

impl Fields {
    pub(crate) fn message(request: Request) -> Self {
        Self(vec![0, 0, 0, 0, request as u8])
    }

    pub(crate) fn flag(&mut self, flag: bool) -> &mut Self {
        self.0.push(flag.into());
        self
    }

    pub(crate) fn number(&mut self, number: usize) -> &mut Self {
        self.0.extend((number as u32).to_le_bytes());
        self
    }

    pub(crate) fn bytes(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.number(bytes.as_ref().len()).0.extend_from_slice(bytes.as_ref());
        self
    }

    pub(crate) fn list(&mut self, items: impl ExactSizeIterator<Item = impl AsRef<[u8]>>) -> &mut Self {
        self.number(items.len());
        items.fold(self, Self::bytes)
    }

    pub(crate) fn append(&mut self, other: &Self) -> &mut Self {
        self.0.extend_from_slice(&other.0);
        self
    }

    /// Overwrites the number that a [message](Self::message) starts with.
    pub(crate) fn set_first_number(&mut self, number: usize) {
        self.0[5..9].copy_from_slice(&(number as u32).to_le_bytes());
    }

    /// A [message](Self::message) with its length filled in.
    pub(crate) fn sealed(&mut self) -> Result<&[u8]> {
        if self.0.len() > MAX_BYTES {
            return Err(Error::bad_input("its arguments for one batch of rows are over 2 GB"));
        }
        let length = (self.0.len() as u32 - 4).to_le_bytes();
        self.0[..4].copy_from_slice(&length);
        Ok(&self.0)
    }
}

/// Fields that are being read.
pub(crate) struct FieldCursor<'a>(pub &'a [u8]);

impl<'a> FieldCursor<'a> {
    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(|| malformed("it is cut short"))
    }

    pub(crate) fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?[0])
    }

    pub(crate) fn flag(&mut self) -> Result<bool> {
        Ok(self.byte()? != 0)
    }

    pub(crate) fn number(&mut self) -> Result<usize> {
        Ok(u32::from_le_bytes(self.take(4)?.try_into().map_err(malformed)?) as usize)
    }

    pub(crate) fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.number()?;
        self.take(length)
    }

    pub(crate) fn text(&mut self) -> Result<&'a str> {
        str::from_utf8(self.bytes()?).map_err(malformed)
    }

    pub(crate) fn optional<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        self.flag()?.then(|| read(self)).transpose()
    }

    pub(crate) fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.number()?).map(|_| item(self)).collect()
    }
}

pub(crate) fn malformed(why: impl std::fmt::Display) -> Error {
    Error::internal(format_args!("a function's host sent a malformed message: {why}"))
}
