use std::collections::BTreeMap;
use std::sync::Arc;

use flott_runtime::{Clock, Error, Result, SinkWriter, Task, millis};

use super::{Encoder, PartFormat, PendingFile, RollingOptions, SharedSink, concurrently, draft_ending};
use crate::fs::OutputFile;
use crate::is_hidden;

/// How much of a file is gathered before it is written.
const BUFFER_BYTES: usize = 64 << 10;

/// When a writer's open files hold more memory than this, the larger ones are closed.
const MAX_HELD_BYTES: usize = 256 << 20;

/// The longest name of a folder on common file systems.
const MAX_NAME_BYTES: usize = 255;

/// One worker's share of a [`RollingSink`](super::RollingSink).
pub struct RollingWriter<F: PartFormat> {
    shared: Arc<SharedSink<F>>,
    parts: OpenParts<F>,
}

struct OpenParts<F: PartFormat> {
    open: BTreeMap<String, OpenPart<F::Encoder>>,
    closed: Vec<PendingFile>,
    /// The sum over the open parts.
    held_bytes: usize,
    /// No open part is due before this time.
    next_check: Option<i64>,
    clock: Clock,
    /// Starts with the time, so that the names of one worker's files sort in the order of their writing.
    writer_id: String,
    draft_ending: String,
    created: u64,
}

struct OpenPart<E> {
    file: PendingFile,
    output: Box<dyn OutputFile>,
    encoder: E,
    buffer: Vec<u8>,
    written_bytes: u64,
    /// About how much memory it took after its last record.
    held_bytes: usize,
    opened_at: i64,
    written_at: i64,
}

impl<E> OpenPart<E> {
    fn due_at(&self, options: &RollingOptions) -> i64 {
        let old = self.opened_at.saturating_add(millis(options.rollover_interval));
        old.min(self.written_at.saturating_add(millis(options.inactivity_interval)))
    }
}

impl<F: PartFormat> RollingWriter<F> {
    pub(super) fn new(shared: Arc<SharedSink<F>>, owner: &str, task: &Task) -> Self {
        let parts = OpenParts {
            open: BTreeMap::new(),
            closed: Vec::new(),
            held_bytes: 0,
            next_check: None,
            clock: task.clock().clone(),
            writer_id: format!("{:012x}-{}", task.clock().now(), uuid::Uuid::new_v4().simple()),
            draft_ending: shared.format.compaction().map(|it| it.mark()).unwrap_or_default()
                + &draft_ending(owner),
            created: 0,
        };
        Self { shared, parts }
    }
}

impl<F: PartFormat> OpenParts<F> {
    fn write(&mut self, shared: &SharedSink<F>, bucket: &str, record: &F::Record) -> Result<()> {
        let now = self.clock.now();
        let part = match self.open.get_mut(bucket) {
            Some(part) => part,
            None => self.start(shared, bucket, now)?,
        };
        part.written_at = now;
        part.encoder.encode(record, &mut part.buffer)?;
        if part.buffer.len() >= BUFFER_BYTES {
            part.output.write(&part.buffer)?;
            part.written_bytes += part.buffer.len() as u64;
            part.buffer.clear();
        }
        let size = part.written_bytes + (part.buffer.len() + part.encoder.held_bytes()) as u64;
        let held_bytes = part.buffer.capacity() + part.encoder.held_bytes() + part.output.held_bytes();
        let held_before = std::mem::replace(&mut part.held_bytes, held_bytes);
        self.held_bytes = self.held_bytes - held_before + held_bytes;
        if size >= shared.options.max_part_bytes {
            self.close_where(|part| part.file.bucket == bucket)?;
        } else if self.held_bytes > MAX_HELD_BYTES {
            let average = self.held_bytes / self.open.len();
            self.close_where(|part| part.held_bytes >= average)?;
        }
        Ok(())
    }

    fn start(&mut self, shared: &SharedSink<F>, bucket: &str, now: i64) -> Result<&mut OpenPart<F::Encoder>> {
        let SharedSink { file_system, folder, format, options } = shared;
        let name = format!("{}-{}-{:06}{}", options.prefix, self.writer_id, self.created, options.suffix);
        if bucket.starts_with('/') || bucket.split('/').any(|name| name == "..") {
            return Err(Error::bad_input(format_args!("the bucket '{bucket}' lies outside {folder}")));
        }
        if name.contains('/') || is_hidden(&name) {
            return Err(Error::invalid(format_args!("'{name}' cannot be the name of a visible file")));
        }
        // Found only by the commit, this would leave a checkpoint that can never be committed.
        if !folder.is_in_object_store() && bucket.split('/').any(|name| name.len() > MAX_NAME_BYTES) {
            let message = format!("the folder '{bucket}' has a name of more than {MAX_NAME_BYTES} bytes");
            return Err(Error::bad_input(message));
        }
        self.created += 1;
        let draft = format!(".{name}{}", self.draft_ending);
        let part = OpenPart {
            output: file_system.store(folder)?.create(&folder.join(&draft))?,
            file: PendingFile { folder: folder.clone(), draft, bucket: bucket.to_owned(), name },
            encoder: format.encoder()?,
            buffer: Vec::new(),
            written_bytes: 0,
            held_bytes: 0,
            opened_at: now,
            written_at: now,
        };
        self.next_check = self.next_check.or(Some(part.due_at(options)));
        Ok(self.open.entry(bucket.to_owned()).or_insert(part))
    }

    fn close_where(&mut self, due: impl Fn(&OpenPart<F::Encoder>) -> bool) -> Result<()> {
        let mut endings = Vec::new();
        for (_, mut part) in self.open.extract_if(.., |_, part| due(part)) {
            self.held_bytes -= part.held_bytes;
            part.encoder.finish(&mut part.buffer)?;
            endings.push((part.output, part.buffer));
            self.closed.push(part.file);
        }
        concurrently(endings, |(mut output, rest)| {
            output.write(&rest)?;
            Ok(output.finish()?)
        })
    }
}

impl<F: PartFormat> SinkWriter for RollingWriter<F> {
    type Record = F::Record;
    type Pending = PendingFile;

    fn write(&mut self, record: F::Record, timestamp: i64) -> Result<()> {
        self.write_lent(&record, timestamp)
    }

    fn write_lent(&mut self, record: &F::Record, timestamp: i64) -> Result<()> {
        let Self { shared, parts } = self;
        shared.format.route(record, timestamp, |bucket, record| parts.write(shared, bucket, record))
    }

    fn prepare(&mut self) -> Result<Vec<PendingFile>> {
        self.parts.close_where(|_| true)?;
        self.parts.next_check = None;
        Ok(std::mem::take(&mut self.parts.closed))
    }

    fn next_wake(&self) -> Option<i64> {
        self.parts.next_check
    }

    fn poll(&mut self, now: i64) -> Result<()> {
        let Self { shared, parts } = self;
        if parts.next_check.is_some_and(|time| time <= now) {
            parts.close_where(|part| part.due_at(&shared.options) <= now)?;
            parts.next_check = parts.open.values().map(|part| part.due_at(&shared.options)).min();
        }
        Ok(())
    }
}
