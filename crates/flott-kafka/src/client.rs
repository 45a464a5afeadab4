//! What all clients share: hearing of trouble, and asking the cluster until it answers.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use flott_io::RetryPolicy;
use flott_runtime::{Error, ErrorKind, Result, log};
use rdkafka::client::Client;
use rdkafka::config::FromClientConfigAndContext;
use rdkafka::consumer::{BaseConsumer, Consumer as _, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::producer::{BaseProducer, DeliveryResult, Producer as _, ProducerContext};
use rdkafka::{ClientContext, Message, Offset, TopicPartitionList};

use crate::lock;
use crate::login::TokenRenewal;
use crate::properties::{ClientSecurity, ClientSetup};

/// A job that restarts three times still names a cluster that refuses connections within 30 s.
const PATIENCE_WHEN_DOWN: Duration = Duration::from_millis(3500);
const PATIENCE: Duration = Duration::from_secs(15);
const WARNING_INTERVAL: Duration = Duration::from_secs(60);

pub(crate) type Consumer = LoggedIn<BaseConsumer<ClientListener>>;
pub(crate) type Producer = LoggedIn<BaseProducer<ClientListener>>;

/// A client, with what keeps its login valid.
pub(crate) struct LoggedIn<T> {
    /// It points at the client, so it must be dropped first.
    renewal: Option<TokenRenewal>,
    client: T,
}

impl<T> Deref for LoggedIn<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.client
    }
}

impl<T> DerefMut for LoggedIn<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.client
    }
}

impl<T: FromClientConfigAndContext<ClientListener>> LoggedIn<T>
where
    Self: Connection,
{
    /// Reads the stores and gets a token or a ticket, so it may block. It does not wait for a broker.
    pub(crate) fn create(setup: &ClientSetup) -> Result<Self> {
        let ClientSetup { mut native, security } = setup.clone();
        let _authorities = security.stores.apply(&mut native)?;
        let servers = native.get("bootstrap.servers").unwrap_or_default().to_owned();
        let cannot_log_in = |error: Error| error.context(format_args!("cannot log in to Kafka at {servers}"));
        security.login.prepare().map_err(cannot_log_in)?;
        let listener = ClientListener {
            servers: servers.clone(),
            heard: Mutex::default(),
            _security: Arc::clone(&security),
        };
        let client = native.create_with_context(listener).map_err(|error| {
            let why = match error {
                // Its own text would show the property's value.
                KafkaError::ClientConfig(_, why, ..) | KafkaError::ClientCreation(why) => why,
                _ => "one holds a NUL character".to_owned(),
            };
            Error::invalid(format_args!("the Kafka properties are not valid: {why}"))
        })?;
        let mut made = Self { renewal: None, client };
        // SAFETY: the renewal is dropped before the client.
        made.renewal = unsafe { security.login.attach(made.handle().native_ptr()) }.map_err(cannot_log_in)?;
        Ok(made)
    }
}

/// An offset for each topic and partition.
pub(crate) type OffsetMap = BTreeMap<(String, i32), i64>;

/// Keeps what librdkafka reports beside its calls' results.
pub(crate) struct ClientListener {
    servers: String,
    heard: Mutex<Heard>,
    /// The client's threads look its Kerberos login up, for as long as they run.
    _security: Arc<ClientSecurity>,
}

#[derive(Default)]
struct Heard {
    /// Why the last connection failed.
    reason: Option<String>,
    /// The login or the TLS handshake failed.
    refused: bool,
    all_down: bool,
    warned: Option<Instant>,
    undelivered: Option<Error>,
}

impl ClientContext for ClientListener {
    fn error(&self, error: KafkaError, reason: &str) {
        let mut heard = lock(&self.heard);
        match error.rdkafka_error_code() {
            Some(Code::AllBrokersDown) => heard.all_down = true,
            code => {
                heard.refused = matches!(code, Some(Code::Authentication | Code::SSL));
                heard.reason = Some(reason.to_owned());
            }
        }
    }
}

impl ConsumerContext for ClientListener {}

impl ProducerContext for ClientListener {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        let Err((error, message)) = result else { return };
        if lock(&self.heard).undelivered.is_none() {
            let error = self.failure(format_args!("write to topic '{}'", message.topic()), error);
            lock(&self.heard).undelivered = Some(error);
        }
    }
}

impl ClientListener {
    /// The error for a request that failed. It is of the kind `Io` if trying again may help.
    pub(crate) fn failure(&self, what: impl Display, error: &KafkaError) -> Error {
        let code = error.rdkafka_error_code();
        let heard = lock(&self.heard);
        let why = match (code, error, &heard.reason) {
            (Some(Code::BrokerTransportFailure | Code::MessageTimedOut), _, Some(reason)) => reason.clone(),
            (Some(Code::MessageSizeTooLarge), ..) => {
                "a record is larger than 'max.request.size', or a record or 'batch.size' is larger than the topic's \
                 'max.message.bytes'".to_owned()
            }
            (_, KafkaError::Transaction(error), _) => error.string(),
            (Some(code), ..) => code.to_string(),
            (None, ..) => error.to_string(),
        };
        let kind = match code {
            Some(Code::MessageSizeTooLarge | Code::InvalidRecord | Code::InvalidTimestamp) => {
                ErrorKind::BadInput
            }
            Some(
                Code::TopicAuthorizationFailed
                | Code::GroupAuthorizationFailed
                | Code::ClusterAuthorizationFailed
                | Code::TransactionalIdAuthorizationFailed
                | Code::InvalidTransactionTimeout
                | Code::UnknownPartition,
            ) => ErrorKind::Invalid,
            _ => ErrorKind::Io,
        };
        Error::new(kind, format_args!("cannot {what} on Kafka at {}: {why}", self.servers))
    }

    /// Fails if a record could not be delivered.
    pub(crate) fn check_delivered(&self) -> Result<()> {
        lock(&self.heard).undelivered.clone().map_or(Ok(()), Err)
    }

    /// For a client that waits for as long as an outage lasts.
    pub(crate) fn warn_if_down(&self) {
        let mut heard = lock(&self.heard);
        if std::mem::take(&mut heard.all_down)
            && heard.warned.is_none_or(|then| then.elapsed() > WARNING_INTERVAL)
        {
            heard.warned = Some(Instant::now());
            let reason = heard.reason.as_deref().unwrap_or("the connections were closed");
            log::warn(format_args!(
                "no broker of Kafka at {} answers ({reason}); still trying",
                self.servers
            ));
        }
    }
}

/// A consumer or a producer.
pub(crate) trait Connection {
    fn handle(&self) -> &Client<ClientListener>;

    /// Passes waiting reports to the [`ClientListener`].
    fn listen(&self);

    fn watch(&self) -> &ClientListener {
        self.handle().context()
    }

    /// Whether a connection has failed.
    fn is_cut_off(&self) -> bool {
        self.listen();
        lock(&self.watch().heard).reason.is_some()
    }

    /// Repeats a request, with ever more time for it, until it succeeds or is hopeless.
    fn ask<T>(&self, what: impl Display, request: impl Fn(Duration) -> KafkaResult<T>) -> Result<T> {
        let (start, mut timeout) = (Instant::now(), Duration::from_millis(250));
        let attempt = || {
            let error = match request(timeout) {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            self.listen();
            let failure = self.watch().failure(&what, &error);
            let Heard { refused, all_down, .. } = *lock(&self.watch().heard);
            let (is_unreachable, is_slow) = match error.rdkafka_error_code() {
                Some(Code::BrokerTransportFailure | Code::AllBrokersDown) => (true, false),
                code => (false, code != Some(Code::UnknownTopicOrPartition)),
            };
            if is_unreachable || error.rdkafka_error_code() == Some(Code::OperationTimedOut) {
                timeout = (timeout * 2).min(PATIENCE / 2);
            }
            let patience = if is_slow || is_unreachable && !all_down { PATIENCE } else { PATIENCE_WHEN_DOWN };
            Err((
                if refused && is_unreachable { Error::invalid(failure.message()) } else { failure },
                patience,
            ))
        };
        let may_pass = |(failure, patience): &(Error, _)| {
            failure.kind() == ErrorKind::Io && start.elapsed() <= *patience
        };
        RetryPolicy::fixed(Duration::from_millis(50)).run(attempt, may_pass).map_err(|(failure, _)| failure)
    }

    /// The number of partitions of a topic, or of every topic. A producer's asking may create the topic.
    fn partition_counts(&self, topic: Option<&str>) -> Result<BTreeMap<String, i32>> {
        let what = topic.map_or("list the topics".to_owned(), |topic| format!("find topic '{topic}'"));
        self.ask(what, |timeout| {
            let metadata = self.handle().fetch_metadata(topic, timeout)?;
            let mut counts = BTreeMap::new();
            for found in metadata.topics() {
                match found.error() {
                    None => drop(counts.insert(found.name().to_owned(), found.partitions().len() as i32)),
                    Some(error) if topic.is_some() => return Err(KafkaError::MetadataFetch(error.into())),
                    Some(_) => {}
                }
            }
            Ok(counts)
        })
    }
}

impl Connection for Consumer {
    fn handle(&self) -> &Client<ClientListener> {
        self.client()
    }

    fn listen(&self) {
        while self.poll(Duration::ZERO).is_some() {}
    }
}

impl Connection for Producer {
    fn handle(&self) -> &Client<ClientListener> {
        self.client()
    }

    fn listen(&self) {
        // A call serves one report, and does not say whether there was one.
        (0..self.in_flight_count().min(16)).for_each(|_| self.poll(Duration::ZERO));
    }
}

pub(crate) fn offset_list<'a>(
    offsets: impl IntoIterator<Item = (&'a (String, i32), Offset)>,
) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for ((topic, partition), offset) in offsets {
        list.add_partition_offset(topic, *partition, offset)?;
    }
    Ok(list)
}

/// The partitions of an answer that have an offset.
pub(crate) fn offsets_in(answer: &TopicPartitionList) -> KafkaResult<OffsetMap> {
    let mut offsets = OffsetMap::new();
    for element in answer.elements() {
        element.error()?;
        if let Offset::Offset(offset) = element.offset() {
            offsets.insert((element.topic().to_owned(), element.partition()), offset);
        }
    }
    Ok(offsets)
}

/// What the consumer's group has committed for these partitions.
pub(crate) fn committed_offsets(consumer: &Consumer, partitions: &[(String, i32)]) -> Result<OffsetMap> {
    consumer.ask("read a group's offsets", |timeout| {
        let wanted = offset_list(partitions.iter().map(|partition| (partition, Offset::Invalid)))?;
        offsets_in(&consumer.committed_offsets(wanted, timeout)?)
    })
}
