//! The runtime, driven through its public traits.

mod damage;
mod edits;
mod format;
mod handing_over;
mod hanging;
mod kit;
mod resuming;
mod running;
mod settings;
mod shares;
