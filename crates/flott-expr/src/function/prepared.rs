//! Text arguments that are compiled before use, such as patterns and formats.

use hashbrown::HashMap;

use super::Call;
use crate::expr::Args;
use crate::{Error, Result};

type Prepare<T> = Box<dyn Fn(&str) -> flott_runtime::Result<T> + Send + Sync>;

/// The most values that a [`PreparedReader`] keeps.
const CACHE_SIZE: usize = 256;

/// An argument that is compiled once if it is a constant, and otherwise once for each value in a batch.
pub(super) struct PreparedArgument<T> {
    index: usize,
    constant: Option<T>,
    prepare: Prepare<T>,
}

impl<T> PreparedArgument<T> {
    /// Fails if the argument is a constant that `prepare` refuses.
    pub(super) fn new(
        call: &Call,
        index: usize,
        prepare: impl Fn(&str) -> flott_runtime::Result<T> + Send + Sync + 'static,
    ) -> Result<PreparedArgument<T>> {
        let constant =
            call.constant_text(index).map(|text| prepare(&text)).transpose().map_err(Error::from)?;
        Ok(PreparedArgument { index, constant, prepare: Box::new(prepare) })
    }

    pub(super) fn constant(&self) -> Option<&T> {
        self.constant.as_ref()
    }

    pub(super) fn reader<'a>(&'a self, args: &'a Args<'a>) -> PreparedReader<'a, T> {
        PreparedReader { prepared: self, args, cache: HashMap::new() }
    }
}

/// The compiled argument of each row of one batch.
pub(super) struct PreparedReader<'a, T> {
    prepared: &'a PreparedArgument<T>,
    args: &'a Args<'a>,
    cache: HashMap<&'a str, T>,
}

impl<T> PreparedReader<'_, T> {
    /// The argument must not be `NULL` in this row.
    #[inline]
    pub(super) fn at(&mut self, row: usize) -> flott_runtime::Result<&T> {
        if let Some(constant) = &self.prepared.constant {
            return Ok(constant);
        }
        let text = self.args.strings(self.prepared.index).at(row);
        if !self.cache.contains_key(text) {
            if self.cache.len() == CACHE_SIZE {
                self.cache.clear();
            }
            self.cache.insert(text, (self.prepared.prepare)(text)?);
        }
        Ok(&self.cache[text])
    }
}
