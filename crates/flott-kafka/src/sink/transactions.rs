//! Writes one worker's records of a checkpoint, or those of all, in one transaction, together with a mark of that checkpoint.
//!
//! librdkafka cannot resume a transaction that a dead process left, so the checkpoint holds the records
//! themselves, and the mark says whether they still have to be written. It is the checkpoint's id, committed as
//! an offset of a group that only this account of this run uses, and so it is no record in any topic.
//!
//! A mark is only read after the account's earlier producers have been fenced, and only written in a transaction.
//! So of two that hold the same records, such as a restore and a process that was thought dead, only one writes them.
//!
//! A run writes each mark before its first checkpoint, so one that is missing has expired and proves nothing.

use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use flott_io::RetryPolicy;
use flott_runtime::{Error, ErrorKind, Result, ShareCommit, SinkIdentity, log};
use rdkafka::Offset;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::KafkaError;
use rdkafka::producer::{Producer as _, PurgeConfig};
use serde::{Deserialize, Serialize};

use super::sender::RecordSender;
use super::{Destination, ExpiredMark, Outgoing};
use crate::client::{Connection, Consumer, committed_offsets, offset_list};
use crate::properties::transactional;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
/// After this, a producer that has not added the mark is given up. The next one fences it.
const MARK_TIMEOUT: Duration = Duration::from_secs(20);
/// For how long a commit is tried again, in a job that has reached the cluster before.
const PATIENCE: Duration = Duration::from_secs(300);
/// A sink with nothing to write renews its mark, and its transactional id, this often.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(3600);

/// Where a sink keeps its marks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TransactionLog {
    pub(super) prefix: String,
    /// An offset needs a partition to belong to: the first of this topic.
    pub(super) topic: String,
}

/// Records that wait for their checkpoint, which stores them.
#[derive(Serialize, Deserialize)]
pub struct Prepared {
    /// The job that settles them may have other options.
    pub(super) ledger: TransactionLog,
    pub(super) records: Vec<u8>,
}

/// The names under which one subtask of a sink writes in one run, or process 0 for all of them.
#[derive(Clone, PartialEq)]
struct Account {
    transactional_id: String,
    group: String,
    partition: (String, i32),
}

pub(super) struct Transactions {
    destination: Arc<Destination>,
    /// `None` for process 0's account.
    subtask: Option<usize>,
    /// Dropped at any failure, since then only Kafka knows what was committed.
    session: Option<TransactionalProducer>,
    /// The run and the id of the last checkpoint that has nothing left to write.
    settled: Option<(String, u64)>,
}

impl Transactions {
    pub(super) fn new(destination: Arc<Destination>, subtask: Option<usize>) -> Self {
        Self { destination, subtask, session: None, settled: None }
    }

    fn account(&self, ledger: &TransactionLog, identity: &SinkIdentity) -> Account {
        let subtask = self.subtask.map(|subtask| format!("-{subtask}")).unwrap_or_default();
        let transactional_id = format!("{}-{}{subtask}", ledger.prefix, identity.owner);
        let group = format!("{transactional_id}-{}", identity.run);
        Account { transactional_id, group, partition: (ledger.topic.clone(), 0) }
    }

    /// Aborts what earlier writers left open, and sees that the run has a mark.
    pub(super) fn begin_run(&mut self, ledger: &TransactionLog, identity: &SinkIdentity) -> Result<()> {
        let settled = self.settled.as_ref().filter(|(run, _)| *run == identity.run).map_or(0, |(_, id)| *id);
        self.renew(&self.account(ledger, identity), settled, &|| true)
    }

    /// A writer's first commit has no records, and begins its run.
    pub(super) fn commit_share(&mut self, commit: &ShareCommit<'_, Prepared>) -> Result<()> {
        let is_wanted = || !commit.is_abandoned();
        match &self.destination.ledger {
            Some(ledger) if self.session.is_none() && commit.pending.is_empty() => {
                self.renew(&self.account(ledger, commit.identity), commit.checkpoint, &is_wanted)
            }
            _ => self.commit(commit.identity, commit.checkpoint, &commit.pending, &is_wanted),
        }
    }

    pub(super) fn commit(
        &mut self,
        identity: &SinkIdentity,
        checkpoint: u64,
        pending: &[Prepared],
        is_wanted: &dyn Fn() -> bool,
    ) -> Result<()> {
        let expired_mark = self.destination.expired_mark;
        if let Some(first) = pending.first() {
            self.with_session(&self.account(&first.ledger, identity), is_wanted, |session| {
                match (session.mark, expired_mark) {
                    (Some(mark), _) if mark >= checkpoint => Ok(()),
                    (Some(_), _) | (None, ExpiredMark::Write) => session.write(pending, checkpoint),
                    (None, ExpiredMark::Skip) => session.write(&[], checkpoint),
                    (None, ExpiredMark::Fail) => Err(expired(&session.account, checkpoint)),
                }
            })?;
        } else if let Some(account) = self.due_for_renewal(identity) {
            self.renew(&account, checkpoint, is_wanted)?;
        }
        self.settled = Some((identity.run.clone(), checkpoint));
        Ok(())
    }

    fn due_for_renewal(&self, identity: &SinkIdentity) -> Option<Account> {
        let session =
            self.session.as_ref().filter(|session| session.marked_at.elapsed() > RENEWAL_INTERVAL)?;
        Some(self.account(self.destination.ledger.as_ref()?, identity)).filter(|own| *own == session.account)
    }

    /// Writes the mark again. Nothing is left to write of the checkpoints up to `settled`.
    fn renew(&mut self, account: &Account, settled: u64, is_wanted: &dyn Fn() -> bool) -> Result<()> {
        self.with_session(account, is_wanted, |session| {
            session.write(&[], session.mark.unwrap_or(0).max(settled))
        })
    }

    /// Every try after a failure starts a new session, and so reads the mark again. It also fences whoever has the
    /// account by then, so there is none once the work is no longer wanted.
    fn with_session(
        &mut self,
        account: &Account,
        is_wanted: &dyn Fn() -> bool,
        work: impl Fn(&mut TransactionalProducer) -> Result<()>,
    ) -> Result<()> {
        let has_connected = &self.destination.has_connected;
        let mut has_warned = false;
        // Each error comes with whether to try again.
        let attempt = || {
            if !is_wanted() {
                return Err((false, Error::new(ErrorKind::Cancelled, "the commit was abandoned")));
            }
            let kept = self.session.take().filter(|session| session.account == *account);
            let session = kept.map_or_else(|| TransactionalProducer::open(&self.destination, account), Ok);
            let has_connected = has_connected.fetch_or(session.is_ok(), Ordering::Relaxed) || session.is_ok();
            let session = session.and_then(|mut session| work(&mut session).map(|()| session));
            session.map_err(|error| (error.kind() == ErrorKind::Io && has_connected && is_wanted(), error))
        };
        let may_pass = |(may_pass, error): &(bool, Error)| {
            if *may_pass && !std::mem::replace(&mut has_warned, true) {
                log::warn(format_args!("{error}; trying again"));
            }
            *may_pass
        };
        let retries = RetryPolicy::fixed(Duration::from_millis(500)).within(PATIENCE);
        self.session = Some(retries.run(attempt, may_pass).map_err(|(_, error)| error)?);
        Ok(())
    }
}

fn expired(account: &Account, checkpoint: u64) -> Error {
    let message = format!(
        "Kafka no longer knows whether the records of checkpoint {checkpoint} were written: the offset of the \
         group '{}' has expired or was deleted. Set 'sink.on-expired-mark' to 'skip' if they were, as after an \
         orderly stop, or to 'write'",
        account.group
    );
    Error::new(ErrorKind::Checkpoint, message)
}

/// A producer that has fenced all earlier ones, and the mark that they left.
struct TransactionalProducer {
    account: Account,
    sender: RecordSender,
    group: Consumer,
    mark: Option<u64>,
    marked_at: Instant,
}

impl TransactionalProducer {
    fn open(destination: &Destination, account: &Account) -> Result<Self> {
        let properties = &destination.properties;
        let mut sender =
            RecordSender::new(&transactional(destination.producer(), &account.transactional_id))?;
        sender.partition_count(&account.partition.0)?;
        let fenced = sender.producer.init_transactions(REQUEST_TIMEOUT);
        fenced.map_err(|error| sender.producer.watch().failure("start transactions", &error))?;

        let mut config = properties.consumer();
        let group = Consumer::create(
            config.set("group.id", &account.group).set("isolation.level", "read_committed"),
        )?;
        let marks = committed_offsets(&group, std::slice::from_ref(&account.partition))?;
        let mark = marks.get(&account.partition).map(|&mark| mark as u64);
        Ok(Self { account: account.clone(), sender, group, mark, marked_at: Instant::now() })
    }

    fn write(&mut self, pending: &[Prepared], mark: u64) -> Result<()> {
        self.sender.producer.begin_transaction().map_err(|error| self.failure(&error))?;
        let sent = self.send(pending).and_then(|()| self.commit(mark));
        if sent.as_ref().is_err_and(|error| error.kind() != ErrorKind::Io) {
            // No retry will abort it, and until something does it holds consumers up.
            self.abort();
        }
        sent?;
        (self.mark, self.marked_at) = (Some(mark), Instant::now());
        Ok(())
    }

    fn send(&mut self, pending: &[Prepared]) -> Result<()> {
        for Prepared { records, .. } in pending {
            let mut rest = records.as_slice();
            while !rest.is_empty() {
                self.sender.send(&Outgoing::take(&mut rest)?)?;
            }
        }
        self.sender.flush()
    }

    fn commit(&self, mark: u64) -> Result<()> {
        self.add_mark(mark)?;
        self.sender.producer.commit_transaction(REQUEST_TIMEOUT).map_err(|error| self.failure(&error))
    }

    /// librdkafka can wait here for ever when the group's coordinator has restarted, so another thread does.
    fn add_mark(&self, mark: u64) -> Result<()> {
        let group = self
            .group
            .group_metadata()
            .ok_or_else(|| Error::internal("the committed checkpoint ids have no group"))?;
        self.group.listen();
        let offsets = offset_list([(&self.account.partition, Offset::Offset(mark as i64))]);
        let (producer, (reply, outcome)) = (Arc::clone(&self.sender.producer), mpsc::channel());
        let add = move || {
            reply.send(
                offsets
                    .and_then(|offsets| producer.send_offsets_to_transaction(&offsets, &group, MARK_TIMEOUT)),
            )
        };
        log::spawn("flott-kafka-mark", add)?;
        match outcome.recv_timeout(MARK_TIMEOUT) {
            Ok(added) => added.map_err(|error| self.failure(&error)),
            Err(silence) => {
                Err(Error::io("cannot add its checkpoint id to a Kafka transaction", silence.to_string()))
            }
        }
    }

    fn abort(&self) {
        let (producer, wait) = (&self.sender.producer, Duration::from_secs(5));
        producer.purge(PurgeConfig::default().queue());
        let _ = producer.flush(wait).and_then(|()| producer.abort_transaction(wait));
    }

    fn failure(&self, error: &KafkaError) -> Error {
        self.sender.producer.watch().failure("commit a transaction", error)
    }
}
