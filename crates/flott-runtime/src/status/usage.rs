//! What a process takes of its machine.

use std::fs;
use std::time::Duration;

use rustix::param::{clock_ticks_per_second, page_size};
use rustix::process::{Resource, getrlimit};
use serde::{Deserialize, Serialize};

use crate::{Clock, machine_memory};

/// A process at one moment. The child processes that run users' functions are not counted.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ProcessUsage {
    /// When this was read, by its own clock.
    pub at: i64,
    /// The processor time of all its threads so far.
    pub cpu: Duration,
    /// How many cores it may use.
    pub cores: usize,
    /// The bytes that it has in memory.
    pub resident_bytes: u64,
    /// The memory of its machine, or of its container if that has less.
    pub memory_limit: u64,
    /// How many threads it has.
    pub threads: u64,
    /// How many files and sockets it has open.
    pub open_files: u64,
    /// How many it may have.
    pub max_files: Option<u64>,
}

impl ProcessUsage {
    /// This process now. `None` where there is no `/proc`.
    pub fn now() -> Option<Self> {
        let stat = fs::read_to_string("/proc/self/stat").ok()?;
        // proc(5) numbers the fields from 1. The second is the program's name, which may hold anything.
        let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
        let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
        Some(Self {
            at: Clock::default().now(),
            cpu: Duration::from_millis((field(14)? + field(15)?) * 1000 / clock_ticks_per_second()),
            cores: std::thread::available_parallelism().map_or(1, usize::from),
            resident_bytes: field(24)? * page_size() as u64,
            memory_limit: machine_memory(),
            threads: field(20)?,
            open_files: fs::read_dir("/proc/self/fd").ok()?.count() as u64,
            max_files: getrlimit(Resource::Nofile).current,
        })
    }
}
