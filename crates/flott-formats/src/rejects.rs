//! What becomes of a record that does not parse: an error, a count, or a dead letter.

use std::fmt;

use flott_files::{FileSystem, Location};
use flott_runtime::{Counter, Error, Result, Task, log};
use serde_json::json;

use super::Format;
use super::fault::{Fault, Parsed};
use super::records::TextFile;
use flott_table::TableOptions;

/// The name and the meaning of each counter.
const COUNTERS: [(&str, &str); 3] = [
    ("numRecordsSkipped", "records were skipped because they did not parse"),
    ("numRecordsWithNulledValues", "records had values that did not parse and were read as NULL"),
    ("numDeadLetters", "records did not parse and were kept under 'dead-letter.path'"),
];

/// Counts of records that did not parse. Clones share the counts.
#[derive(Clone, Debug, Default)]
pub struct Losses {
    counters: [Counter; 3],
    /// The records will be read again, so they leave no dead letters now.
    rehearsal: bool,
    task: Option<Task>,
}

impl Losses {
    /// Counts that the runtime reports when the job ends.
    pub fn of_task(task: &Task) -> Self {
        if task.is_probe() {
            return Self { rehearsal: true, ..Self::default() };
        }
        let counters = COUNTERS.map(|(name, meaning)| task.loss_counter(name, meaning));
        Self { counters, rehearsal: false, task: Some(task.clone()) }
    }

    /// Records that gave no rows because of `ignore-parse-errors`.
    pub fn skipped(&self) -> &Counter {
        &self.counters[0]
    }

    /// Records in which `ignore-parse-errors` turned a value into `NULL`.
    pub fn nulled(&self) -> &Counter {
        &self.counters[1]
    }

    /// Records that were written to `dead-letter.path`.
    pub fn dead_letters(&self) -> &Counter {
        &self.counters[2]
    }

    /// Warns of each count above zero, for a table that was read outside the runtime.
    pub fn report(&self, table: &str) {
        for (counter, (_, meaning)) in
            self.counters.iter().zip(COUNTERS).filter(|(counter, _)| counter.get() > 0)
        {
            log::warn(format_args!("{table}: {} {meaning}", counter.get()));
        }
    }
}

/// The folder of a table's dead letters.
#[derive(Clone)]
pub struct DeadLetters {
    file_system: FileSystem,
    folder: Location,
}

impl DeadLetters {
    /// The folder that `dead-letter.path` names.
    pub fn from_options(options: &TableOptions, file_system: &FileSystem) -> Result<Option<Self>> {
        let Some(path) = options.get("dead-letter.path") else { return Ok(None) };
        Ok(Some(Self { file_system: file_system.clone(), folder: Location::parse(path)? }))
    }

    /// Stores lines of JSON. A file is named after its content, so reading the same input again leaves no second copy.
    pub fn write(&self, letters: &str) -> Result<()> {
        let name = format!("dead-{:032x}.json", xxhash_rust::xxh3::xxh3_128(letters.as_bytes()));
        self.file_system.put_if_absent(&self.folder.join(&name), letters.as_bytes())?;
        Ok(())
    }
}

/// Where a record came from.
#[derive(Clone, Copy)]
pub(super) enum Place<'a> {
    /// At a byte of a text file.
    File(&'a TextFile, u64),
    /// The message of this number, from one.
    Message(u64),
    /// The message at this offset of a log.
    Offset(u64),
}

/// Deals with the bad records of one file or one stream of messages.
pub(super) struct Rejects {
    origin: String,
    ignore: bool,
    /// The option that would let the job go on.
    remedy: String,
    losses: Losses,
    dead_letters: Option<DeadLetters>,
    unwritten: String,
}

impl Rejects {
    pub(super) fn new(format: &Format, origin: String, losses: Losses) -> Self {
        let ignore = format.codec.ignores_errors();
        let remedy = match ignore {
            Some(_) => format!("'{}ignore-parse-errors' or 'dead-letter.path'", format.prefix),
            None => "'dead-letter.path'".to_owned(),
        };
        let dead_letters = format.dead_letters.clone();
        Self { origin, ignore: ignore == Some(true), remedy, losses, dead_letters, unwritten: String::new() }
    }

    /// Takes a decoder's outcome: clean, kept in spite of a fault, or dropped.
    #[inline]
    pub(super) fn settle(
        &mut self,
        outcome: Parsed<Option<Fault>>,
        record: &[u8],
        place: Place<'_>,
    ) -> Result<()> {
        match outcome {
            Ok(None) => Ok(()),
            Ok(Some(fault)) => self.reject(&fault, true, record, place),
            Err(fault) => self.reject(&fault, false, record, place),
        }
    }

    #[cold]
    fn reject(&mut self, fault: &Fault, kept: bool, record: &[u8], place: Place<'_>) -> Result<()> {
        if kept {
            self.losses.nulled().add(1);
        }
        if self.dead_letters.is_some() {
            self.losses.dead_letters().add(1);
            if !self.losses.rehearsal {
                self.keep(fault, record, place);
            }
        } else if !self.ignore {
            let (origin, remedy) = (&self.origin, &self.remedy);
            let message = format!("{origin}, {place}: {fault}. To go on past bad records, set {remedy}");
            return Err(Error::bad_input(message));
        } else if !kept {
            self.losses.skipped().add(1);
        }
        Ok(())
    }

    fn keep(&mut self, fault: &Fault, record: &[u8], place: Place<'_>) {
        let (Place::File(_, position) | Place::Message(position) | Place::Offset(position)) = place;
        if let Some(task) = self.losses.task.as_ref().filter(|_| self.unwritten.is_empty()) {
            task.show_dead_letter(format_args!("{}, at {position}", self.origin), fault, record);
        }
        let mut letter = json!({
            "origin": self.origin,
            "position": position,
            "column": fault.column(),
            "reason": fault.reason(),
            "record": String::from_utf8_lossy(record),
        });
        if str::from_utf8(record).is_err() {
            letter["bytes"] = super::scalar::base64(record).into();
        }
        self.unwritten += &letter.to_string();
        self.unwritten.push('\n');
    }

    /// Stores the dead letters. This comes before their batch is handed on, so no checkpoint passes them.
    pub(super) fn flush(&mut self) -> Result<()> {
        if let Some(dead_letters) = self.dead_letters.as_ref().filter(|_| !self.unwritten.is_empty()) {
            dead_letters.write(&self.unwritten)?;
            self.unwritten.clear();
        }
        Ok(())
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Place::Message(number) => write!(f, "message {number}"),
            Place::Offset(offset) => write!(f, "offset {offset}"),
            Place::File(file, position) => match file.line_number(position) {
                Some(line) => write!(f, "line {line} (byte {position})"),
                None => write!(f, "byte {position}"),
            },
        }
    }
}
