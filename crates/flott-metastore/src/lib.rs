//! A client of the Hive metastore.
