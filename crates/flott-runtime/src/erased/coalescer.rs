//! Joins the small batches that many senders' packets bring, within one call of a stage.

use crate::exchange::packet::{Portion, Records, SMALL_ROWS};
use crate::{NO_TIME, Record, Result};

pub(super) struct Coalescer<T>(Vec<T>);

impl<T: Record> Coalescer<T> {
    pub(super) fn new() -> Self {
        Self(Vec::new())
    }

    /// [`Records::take`]. If it `may_hold`, small batches wait for [`release`](Self::release).
    #[inline]
    pub(super) fn take(
        &mut self,
        records: &mut Records,
        most: Portion,
        may_hold: bool,
        mut process: impl FnMut(T, i64) -> Result<()>,
    ) -> Result<Portion> {
        records.take(most, |record: T, timestamp| {
            if T::COALESCE.is_some() && may_hold {
                if record.rows() < SMALL_ROWS && timestamp == NO_TIME {
                    self.0.push(record);
                    return Ok(());
                }
                self.release(&mut process)?;
            }
            process(record, timestamp)
        })
    }

    pub(super) fn release(&mut self, mut process: impl FnMut(T, i64) -> Result<()>) -> Result<()> {
        let Some(coalesce) = T::COALESCE.filter(|_| !self.0.is_empty()) else { return Ok(()) };
        coalesce(&std::mem::take(&mut self.0))?.into_iter().try_for_each(|record| process(record, NO_TIME))
    }
}
