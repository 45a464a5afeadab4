//! Tests of listing, splitting, reading and writing files, and of reading sockets.

mod azure;
mod gcs;
mod hdfs;
mod listing;
mod records;
mod s3;
mod sink;
mod socket;
mod source;
mod splits;
mod stores;
mod support;
