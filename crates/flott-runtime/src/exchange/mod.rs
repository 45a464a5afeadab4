//! How records change workers: gathered into packets for each receiver, and sent for credits.

pub(crate) mod buffer_timeout;
mod fair_clock;
pub(crate) mod outbox;
pub(crate) mod packet;
pub(crate) mod placement;
mod selectivity;
mod window;
pub(crate) mod wire;
