//! One scan of a watched folder.
//!
//! An object on S3 appears whole. A local file may be written in place, so it is handed out only as far as it is
//! certain: plain text up to its last whole record, and anything else once it is whole. The bytes cannot tell a
//! last line with no line end from a cut one, so that is taken when no program has the file open and it was moved
//! in, or has been left alone for a while.
//!
//! A local file's tag is its id and a hash of what was handed out. By these a file is known when it has grown or
//! has been renamed, and is told from another of its name.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use flott_runtime::{Result, hash_bytes};

use super::framing::Wholeness;
use super::{ChangeOrder, FileInput, Forgotten, Listing, Unread};
use crate::inode::{Inode, OpenForWriting};
use crate::{FileStatus, InputFile, Location, followed_file_id};

/// So much of each end of a file goes into its hash.
const HASHED_BYTES: u64 = 64 << 10;

/// A file that has been left alone for this many settle times is read without a test of whether it is whole.
const SETTLE_TIMES_UNTESTED: u32 = 12;

/// How soon a folder is scanned again while a file waits for its end.
const RESCAN_INTERVAL: Duration = Duration::from_secs(1);

type Files = BTreeMap<Location, FileStatus>;

/// How a source looks for new files.
#[derive(Clone, Debug)]
pub struct FileWatch {
    /// How often.
    pub interval: Duration,
    /// How long a file that was written in place must be left alone before an end that may be cut off is believed.
    pub settle_time: Duration,
    has_unfinished: Arc<AtomicBool>,
}

impl FileWatch {
    /// Looks every `interval`, with the default settle time.
    pub fn every(interval: Duration) -> Self {
        Self { interval, settle_time: Duration::from_secs(5), has_unfinished: Arc::default() }
    }

    /// How soon to look again, if the last scan left some of a file for later.
    pub fn early_discovery(&self) -> Option<Duration> {
        self.has_unfinished.load(Ordering::Relaxed).then_some(RESCAN_INTERVAL)
    }

    /// Hands out what `listing` has beyond `files`, and adds it to them.
    pub(super) fn scan(
        &self,
        input: &FileInput,
        files: &mut Files,
        forgotten: &Forgotten,
        listing: Vec<FileStatus>,
        list: &dyn Fn() -> Result<Listing>,
    ) -> Result<Vec<Unread>> {
        let mut news = differing(files, listing);
        if input.order.is_some() && !news.is_empty() {
            // A listing can miss a file that comes while it is made, and yet have a later one.
            let first: HashSet<_> = news.into_iter().map(|file| file.location).collect();
            news = differing(files, list()?.wanted);
            ChangeOrder::sort(&mut news, |file| file);
            news.truncate(
                news.iter().rposition(|file| first.contains(&file.location)).map_or(0, |at| at + 1),
            );
        }
        let scan = FolderScan { input, settle_time: self.settle_time, writers: OpenForWriting::default() };
        if input.order.is_some() && scan.waits_for_writer(files, &news) {
            self.has_unfinished.store(true, Ordering::Relaxed);
            return Ok(Vec::new());
        }
        let inodes: Vec<_> = news.iter().map(|file| Inode::of(&file.location)).collect();
        scan.follow_renames(files, inodes.iter().flatten());

        let open: HashSet<_> = input.file_system.unfinished(&news)?.into_iter().cloned().collect();
        let (mut unread, mut taken, mut has_unfinished) = (Vec::new(), Vec::new(), false);
        for (listed, inode) in news.into_iter().zip(inodes) {
            let seen = files.get(&listed.location).filter(|seen| seen.size > 0);
            let (file, is_finished) = match inode {
                Some(inode) => match scan.take(&inode, seen) {
                    Ok(progress) => progress,
                    // It was moved or cut while it was looked at.
                    Err(crate::Error::NotFound(_) | crate::Error::Changed(_)) => (None, false),
                    Err(error) => return Err(error.into()),
                },
                None if !listed.location.is_remote() || open.contains(&listed.location) => (None, false),
                None if seen.is_some() => return Err(refusal(&listed.location, "has been replaced").into()),
                None => (Some(listed), true),
            };
            if let Some(file) = file {
                if seen.is_none() && file.size > 0 {
                    forgotten.check_new(&file)?;
                }
                let start = seen.map_or(0, |seen| seen.size);
                unread.extend((file.size > start).then(|| Unread { file: file.clone(), start }));
                taken.push(file);
            }
            has_unfinished |= !is_finished;
            if has_unfinished && input.order.is_some() {
                break;
            }
        }
        if let Some(order) = input.order.filter(|_| !unread.is_empty()) {
            let begun = files.values().filter(|file| file.size > 0).map(|file| &file.location);
            order.check(begun, unread.iter().map(|part| &part.file.location))?;
        }
        files.extend(taken.into_iter().map(|file| (file.location.clone(), file)));
        self.has_unfinished.store(has_unfinished, Ordering::Relaxed);
        Ok(unread)
    }
}

/// The files that are not as they were handed out, each once.
fn differing(files: &Files, mut listing: Vec<FileStatus>) -> Vec<FileStatus> {
    let mut met = HashSet::new();
    listing.retain(|file| {
        !files.get(&file.location).is_some_and(|seen| seen.same_version(file))
            && met.insert(file.location.clone())
    });
    listing
}

fn refusal(location: &Location, what: &'static str) -> crate::Error {
    crate::Error::Rewritten { location: location.clone(), what }
}

struct FolderScan<'a> {
    input: &'a FileInput,
    settle_time: Duration,
    writers: OpenForWriting,
}

impl FolderScan<'_> {
    /// The file, as if it ended at `size`.
    fn prefix(&self, now: &Inode, size: u64) -> InputFile {
        self.input.file_system.input(FileStatus { size, ..now.status.clone() })
    }

    fn tag(&self, now: &Inode, size: u64) -> crate::Result<Option<String>> {
        let file = self.prefix(now, size);
        let mut ends = Vec::from(file.read_range(0..HASHED_BYTES)?);
        if size > HASHED_BYTES {
            ends.extend(file.tail(HASHED_BYTES)?);
        }
        Ok(now.status.e_tag.as_ref().map(|id| format!("{id}/{:x}", hash_bytes(&ends))))
    }

    /// Whether it is the same file, and still begins with what was handed out.
    fn continues(&self, now: &Inode, seen: &FileStatus) -> crate::Result<bool> {
        Ok(now.status.size >= seen.size && self.tag(now, seen.size)? == seen.e_tag)
    }

    /// Gives the entry of a file that was renamed, as a log is when it is rotated, to its new name.
    fn follow_renames<'a>(&self, files: &mut Files, inodes: impl Iterator<Item = &'a Inode>) {
        let by_id: HashMap<_, _> = inodes.map(|now| (followed_file_id(&now.status), now)).collect();
        if by_id.is_empty() {
            return;
        }
        let renamed = files.values().filter_map(|seen| {
            let now =
                by_id.get(&followed_file_id(seen)).filter(|now| now.status.location != seen.location)?;
            let is_renamed = (now.is_unique || now.status.modified == seen.modified)
                && Inode::of(&seen.location).is_none_or(|old| old.status.e_tag != now.status.e_tag)
                && self.continues(now, seen).unwrap_or(false);
            is_renamed.then(|| (seen.clone(), now.status.location.clone()))
        });
        let renamed: Vec<_> = renamed.collect();
        for (seen, _) in &renamed {
            files.remove(&seen.location);
        }
        files.extend(
            renamed.into_iter().map(|(seen, location)| (location.clone(), FileStatus { location, ..seen })),
        );
    }

    /// The file as far as it can be handed out now, and whether its writer seems to be done with it.
    fn take(&self, now: &Inode, seen: Option<&FileStatus>) -> crate::Result<(Option<FileStatus>, bool)> {
        let (FileStatus { location, size, modified, .. }, framing) = (&now.status, &self.input.framing);
        let start = seen.map_or(0, |seen| seen.size);
        if let Some(seen) = seen {
            // The hash misses a change in the middle of a large file.
            let may_be_edited = *size == start && *modified != seen.modified && start > 2 * HASHED_BYTES;
            if may_be_edited || !self.continues(now, seen)? {
                return Err(refusal(location, "has been replaced or rewritten"));
            }
            let read = self.prefix(now, start);
            if *size > start && !(framing.can_follow(&read)? && framing.ends_a_record(&read)?) {
                return Err(refusal(location, "was taken to be whole, and has grown"));
            }
        }
        let end = if *size > start { self.certain_end(now, start)? } else { start };
        let file = match end > start || end == *size {
            true => Some(FileStatus { size: end, e_tag: self.tag(now, end)?, ..now.status.clone() }),
            false => None,
        };
        Ok((file, end == *size && !(self.input.order.is_some() && self.is_being_written(now))))
    }

    /// Whether the latest file that was handed out may get more changes, which go before the `news`.
    fn waits_for_writer(&self, files: &Files, news: &[FileStatus]) -> bool {
        let latest = files.values().max_by_key(|file| file.modified).map(|file| &file.location);
        let latest =
            latest.filter(|latest| !news.is_empty() && news.iter().all(|file| file.location != **latest));
        latest.and_then(Inode::of).is_some_and(|now| self.is_being_written(&now))
    }

    fn is_being_written(&self, now: &Inode) -> bool {
        !self.is_at_rest(now) && self.writers.contains(&now.status.location)
    }

    fn is_at_rest(&self, now: &Inode) -> bool {
        now.is_sealed || now.quiet >= self.settle_time
    }

    fn certain_end(&self, now: &Inode, start: u64) -> crate::Result<u64> {
        let (file, framing, at_rest) =
            (self.prefix(now, now.status.size), &self.input.framing, self.is_at_rest(now));
        let is_closed = || !self.writers.contains(file.location());
        if framing.can_follow(&file)? {
            let is_done = at_rest && !framing.ends_a_record(&file)? && is_closed();
            return if is_done { Ok(file.size()) } else { framing.records_end(&file, start, at_rest) };
        }
        let is_trusted = now.is_sealed || now.quiet > self.settle_time.saturating_mul(SETTLE_TIMES_UNTESTED);
        let is_whole = is_closed()
            && match if is_trusted { Wholeness::Whole } else { framing.wholeness(&file)? } {
                Wholeness::Whole => true,
                // Failing before it is handed out lets the job resume once the file is whole.
                Wholeness::CutOff if at_rest => {
                    return Err(file
                        .error_at(file.size(), "the file is cut off or damaged, and nothing is writing it"));
                }
                Wholeness::CutOff | Wholeness::Unknown => at_rest,
            };
        Ok(if is_whole { file.size() } else { start })
    }
}
