//! The memory of DataFusion's operators.
//!
//! It is its `FairSpillPool`, in which those that can spill share evenly what the others leave. But a sort that spills must
//! first merge what it holds, which takes more. So a quarter of the limit is kept for what cannot spill. And one that holds
//! next to nothing gets what it asks for, since it could not go on by spilling.

use std::fmt;

use datafusion::error::Result;
use datafusion::execution::memory_pool::{
    FairSpillPool, MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};

#[derive(Debug)]
pub(super) struct QueryMemoryPool {
    shares: FairSpillPool,
    limit: usize,
    least: usize,
}

impl QueryMemoryPool {
    pub(super) fn new(limit: usize, workers: usize) -> Self {
        Self { shares: FairSpillPool::new(limit / 4 * 3), limit, least: limit / 8 / workers }
    }
}

impl MemoryPool for QueryMemoryPool {
    fn name(&self) -> &str {
        self.shares.name()
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.shares.register(consumer);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.shares.unregister(consumer);
    }

    fn grow(&self, reservation: &MemoryReservation, additional: usize) {
        self.shares.grow(reservation, additional);
    }

    fn shrink(&self, reservation: &MemoryReservation, shrink: usize) {
        self.shares.shrink(reservation, shrink);
    }

    fn try_grow(&self, reservation: &MemoryReservation, additional: usize) -> Result<()> {
        let fits = !reservation.consumer().can_spill() && self.reserved() + additional <= self.limit;
        let is_first_step = reservation.size() <= self.least && additional <= self.limit;
        if !fits && !is_first_step {
            return self.shares.try_grow(reservation, additional);
        }
        self.shares.grow(reservation, additional);
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.shares.reserved()
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.limit)
    }
}

impl fmt::Display for QueryMemoryPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.shares, f)
    }
}
