//! A client of the Hive metastore, for Hive 2, 3 and 4.
//!
//! This crate is internal to flott, and its interface may change in any release.
//!
//! A [`HiveSite`] has the settings, and a [`Metastore`] makes the calls, which all block. A [`HiveTable`] keeps the
//! fields that this crate has no name for, so that altering a table loses nothing that a newer Hive has stored. A
//! [`TableLock`] is the lock that Iceberg's writers take turns by.
//!
//! ```no_run
//! use flott_metastore::{HiveSite, Metastore};
//!
//! let metastore = Metastore::new(&HiveSite::load(Some("/etc/hive/conf"))?)?;
//! let orders = metastore.table("shop", "orders")?;
//! println!("{:?}", orders.map(|table| table.storage.location));
//! # Ok::<(), flott_runtime::Error>(())
//! ```

mod calls;
mod client;
mod connection;
mod lock;
mod objects;
mod site;
mod value;

pub use calls::Alteration;
pub use client::Metastore;
pub use lock::{LockOptions, TableLock};
pub use objects::{HiveColumn, HivePartition, HiveTable, Parameters, StorageDescriptor};
pub use site::HiveSite;
