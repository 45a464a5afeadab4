//! The connectors that every session has: `filesystem`, `socket`, `datagen`, `faker`, `print` and `blackhole`.
//!
//! This crate is internal to flott, and its interface may change in any release.

mod blackhole;
mod datagen;
mod faker;
mod filesystem;
mod print;
mod socket;

pub use filesystem::{PartitionRegistry, RegisteredFiles, RegisteredPartition};
use flott_table::connector::Connectors;

/// All of them, each under its name.
pub fn built_in() -> Connectors {
    let mut connectors = Connectors::default();
    connectors.register("blackhole", blackhole::Blackhole);
    connectors.register("datagen", datagen::DataGen);
    connectors.register("faker", faker::Faker);
    connectors.register("filesystem", filesystem::Files);
    connectors.register("print", print::Print);
    connectors.register("socket", socket::Socket);
    connectors
}
