//! Commits offsets to the consumer group, for lag monitors. A failure is only a warning, as in Flink.

use std::collections::BTreeSet;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use flott_runtime::log;
use rdkafka::Offset;
use rdkafka::consumer::{CommitMode, Consumer as _};

use super::Split;
use super::background::BackgroundThread;
use crate::client::{Connection, Consumer, OffsetMap, offset_list, offsets_in};
use crate::lock;
use crate::properties::{ClientSetup, Properties};

/// Long enough for a job's last commit to be made before the process ends, and no more of an outage than that.
const WAIT: Duration = Duration::from_secs(10);

/// How often a process that does not commit asks the group what process 0 has, and how long it waits for the answer.
const FOLLOW_INTERVAL: Duration = Duration::from_secs(5);
const FOLLOW_TIMEOUT: Duration = Duration::from_millis(500);

/// Offsets, and a sender that is dropped when they have been dealt with. `None` only starts the thread.
type Request = Option<(Vec<Split>, Sender<()>)>;

pub(super) struct ConsumerGroup {
    config: ClientSetup,
    thread: BackgroundThread<Request>,
    commits: Arc<Mutex<Commits>>,
}

/// What is known of the group, for metrics.
#[derive(Default)]
pub(super) struct Commits {
    pub(super) offsets: OffsetMap,
    pub(super) succeeded: i64,
    pub(super) failed: i64,
    followed: BTreeSet<(String, i32)>,
}

impl ConsumerGroup {
    pub(super) fn new(properties: &Properties) -> Self {
        let mut config = properties.consumer();
        config.native.extend(properties.group.clone().map(|group| ("group.id".to_owned(), group)));
        Self { config, thread: BackgroundThread::new(), commits: Arc::default() }
    }

    pub(super) fn commits(&self) -> Arc<Mutex<Commits>> {
        Arc::clone(&self.commits)
    }

    /// Keeps a partition's committed offset known even if another process commits it.
    pub(super) fn follow(&self, split: &Split) {
        lock(&self.commits).followed.insert((split.topic.clone(), split.partition));
        self.send(None);
    }

    /// Returns at once, with a channel that closes when the commit is over.
    pub(super) fn commit(&self, positions: Vec<Split>) -> Receiver<()> {
        let (working, done) = mpsc::channel();
        self.send(Some((positions, working)));
        done
    }

    pub(super) fn commit_and_wait(&self, positions: Vec<Split>) {
        let _ = self.commit(positions).recv_timeout(WAIT);
    }

    fn send(&self, request: Request) {
        let (config, commits) = (self.config.clone(), self.commits());
        self.thread.send(request, move |inbox| serve(&config, inbox, &commits));
    }
}

fn serve(config: &ClientSetup, inbox: &Receiver<Request>, commits: &Mutex<Commits>) {
    let what = format!("commit offsets to the group '{}'", config.native.get("group.id").unwrap_or_default());
    let (mut client, mut has_committed, mut failing) = (None::<Consumer>, false, false);
    loop {
        let first = match inbox.recv_timeout(FOLLOW_INTERVAL) {
            Ok(None) => continue,
            Err(RecvTimeoutError::Timeout) if has_committed => continue,
            Err(RecvTimeoutError::Disconnected) => return,
            request => request.ok().flatten(),
        };
        let consumer = match &mut client {
            Some(consumer) => consumer,
            none => match Consumer::create(config) {
                Ok(consumer) => none.insert(consumer),
                // A login that fails now may work for the next request.
                Err(error) => {
                    lock(commits).failed += i64::from(first.is_some());
                    if !std::mem::replace(&mut failing, true) {
                        log::warn(error.context(format_args!("cannot {what}")));
                    }
                    continue;
                }
            },
        };
        let Some(first) = first else {
            read_followed(consumer, commits);
            continue;
        };
        let (positions, _working): (Vec<_>, Vec<_>) =
            std::iter::once(first).chain(inbox.try_iter().flatten()).unzip();
        let newest: OffsetMap = positions
            .into_iter()
            .flatten()
            .filter(|split| split.next >= 0)
            .map(|split| ((split.topic, split.partition), split.next))
            .collect();
        let outcome = offset_list(newest.iter().map(|(partition, &next)| (partition, Offset::Offset(next))))
            .and_then(|offsets| consumer.commit(&offsets, CommitMode::Sync));
        consumer.listen();
        if let Some(error) = outcome.as_ref().err().filter(|_| !failing) {
            log::warn(consumer.watch().failure(&what, error));
        }
        (has_committed, failing) = (true, outcome.is_err());
        let mut commits = lock(commits);
        if failing {
            commits.failed += 1;
        } else {
            commits.succeeded += 1;
            commits.offsets.extend(newest);
        }
    }
}

/// If the group does not answer, the last offsets stay on show.
fn read_followed(consumer: &Consumer, commits: &Mutex<Commits>) {
    let wanted = offset_list(lock(commits).followed.iter().map(|partition| (partition, Offset::Invalid)));
    let answer = wanted.and_then(|wanted| offsets_in(&consumer.committed_offsets(wanted, FOLLOW_TIMEOUT)?));
    consumer.listen();
    lock(commits).offsets.extend(answer.unwrap_or_default());
}
