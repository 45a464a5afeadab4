//! What only Kafka's admin requests tell: topics' ids and their limits. None of them creates a topic.
//!
//! The `rdkafka` crate cannot describe topics, so these call librdkafka itself.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, CString, c_char};
use std::time::Duration;
use std::{ptr, slice};

use flott_runtime::{Endpoint, Result};
use rdkafka::bindings::{
    self as native, rd_kafka_AdminOptions_t, rd_kafka_ResourceType_t, rd_kafka_TopicDescription_t,
    rd_kafka_admin_op_t as Operation, rd_kafka_event_t, rd_kafka_queue_t, rd_kafka_t,
};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};

use crate::client::{Connection, Consumer};
use crate::properties::Properties;
use crate::topics::Topics;

pub(crate) struct TopicDescription {
    /// Brokers before Kafka 2.8 give none.
    pub id: Option<String>,
    pub partitions: i32,
}

/// By name. A topic that does not exist has the error `UnknownTopicOrPartition`.
pub(crate) type TopicDescriptions = BTreeMap<String, Result<TopicDescription, Code>>;

/// A cluster's id, and the topics that a table names there.
pub(crate) struct ClusterDescription {
    id: Option<String>,
    pub topics: TopicDescriptions,
}

impl ClusterDescription {
    pub(crate) fn fetch(properties: &Properties, topics: &Topics) -> Result<Self> {
        let consumer = Consumer::create(&properties.consumer())?;
        let mut names: BTreeSet<_> = topics.names().map(str::to_owned).collect();
        if let Topics::Matching(..) = topics {
            for name in consumer.partition_counts(None)?.into_keys() {
                names.extend(topics.contains(&name)?.then_some(name));
            }
        }
        let topics = describe_topics(&consumer, names.iter().map(String::as_str))?;
        Ok(Self { id: consumer.handle().fetch_cluster_id(Duration::from_secs(1)), topics })
    }

    /// The cluster, whichever of its brokers the table names.
    pub(crate) fn name(&self) -> String {
        self.id.as_ref().map_or("a Kafka cluster".to_owned(), |id| format!("Kafka cluster {id}"))
    }

    pub(crate) fn add_topic_ids(&self, endpoint: Endpoint) -> Endpoint {
        let ids = self.topics.iter().filter_map(|(name, it)| Some((name, it.as_ref().ok()?.id.as_ref()?)));
        ids.fold(endpoint, |endpoint, (name, id)| endpoint.with_fact(format!("the id of topic '{name}'"), id))
    }
}

pub(crate) fn describe_topics<'a>(
    client: &impl Connection,
    names: impl IntoIterator<Item = &'a str>,
) -> Result<TopicDescriptions> {
    let names: BTreeSet<_> = names.into_iter().filter_map(|name| CString::new(name).ok()).collect();
    let Some(first) = names.first().and_then(|name| name.to_str().ok()) else { return Ok(BTreeMap::new()) };
    client.ask(format_args!("find topic '{first}'"), |timeout| {
        let mut pointers: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
        // SAFETY: the names outlive the collection, which the request copies. The descriptions are the event's.
        unsafe {
            let event = request(
                client,
                Operation::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS,
                timeout,
                |rk, options, queue| {
                    let topics =
                        native::rd_kafka_TopicCollection_of_topic_names(pointers.as_mut_ptr(), names.len());
                    native::rd_kafka_DescribeTopics(rk, topics, options, queue);
                    native::rd_kafka_TopicCollection_destroy(topics);
                },
            )?;
            let result = native::rd_kafka_event_DescribeTopics_result(event.0);
            let topics = list(|count| native::rd_kafka_DescribeTopics_result_topics(result, count));
            Ok(topics
                .map(|topic| (text(native::rd_kafka_TopicDescription_name(topic)), read(topic)))
                .collect())
        }
    })
}

/// # Safety
/// The pointer must be valid.
unsafe fn read(topic: *const rd_kafka_TopicDescription_t) -> Result<TopicDescription, Code> {
    // SAFETY: the caller's promise. Each part belongs to the description.
    unsafe {
        let error = native::rd_kafka_TopicDescription_error(topic);
        if !error.is_null() {
            return Err(native::rd_kafka_error_code(error).into());
        }
        let id = native::rd_kafka_TopicDescription_topic_id(topic);
        let bits = native::rd_kafka_Uuid_most_significant_bits(id)
            | native::rd_kafka_Uuid_least_significant_bits(id);
        // Kafka's own tools show an id in the Base64 of URLs.
        let id = (bits != 0)
            .then(|| text(native::rd_kafka_Uuid_base64str(id)).replace('+', "-").replace('/', "_"));
        let partitions = list(|count| native::rd_kafka_TopicDescription_partitions(topic, count)).count();
        Ok(TopicDescription { id, partitions: partitions as i32 })
    }
}

/// The topic's `max.message.bytes`, unless the cluster does not tell it to this user.
pub(crate) fn max_batch_bytes(client: &impl Connection, topic: &str, timeout: Duration) -> Option<u64> {
    let name = CString::new(topic).ok()?;
    // SAFETY: the request copies the resource. The resources and entries of the answer are the event's.
    unsafe {
        let event =
            request(client, Operation::RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS, timeout, |rk, options, queue| {
                let kind = rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_TOPIC;
                let mut resource = native::rd_kafka_ConfigResource_new(kind, name.as_ptr());
                native::rd_kafka_DescribeConfigs(rk, &mut resource, 1, options, queue);
                native::rd_kafka_ConfigResource_destroy(resource);
            });
        let event = event.ok()?;
        let result = native::rd_kafka_event_DescribeConfigs_result(event.0);
        let resource =
            list(|count| native::rd_kafka_DescribeConfigs_result_resources(result, count)).next()?;
        let entry = list(|count| native::rd_kafka_ConfigResource_configs(resource, count))
            .find(|&entry| text(native::rd_kafka_ConfigEntry_name(entry)) == "max.message.bytes")?;
        text(native::rd_kafka_ConfigEntry_value(entry)).parse().ok()
    }
}

/// The answer to a request.
struct AdminEvent(*mut rd_kafka_event_t);

impl Drop for AdminEvent {
    fn drop(&mut self) {
        // SAFETY: the event is ours.
        unsafe { native::rd_kafka_event_destroy(self.0) }
    }
}

/// Waits for the answer to the request that `send` makes with these options, on this queue.
fn request(
    client: &impl Connection,
    operation: Operation,
    timeout: Duration,
    send: impl FnOnce(*mut rd_kafka_t, *const rd_kafka_AdminOptions_t, *mut rd_kafka_queue_t),
) -> KafkaResult<AdminEvent> {
    let (handle, millis) = (client.handle().native_ptr(), timeout.as_millis() as i32);
    // SAFETY: the client outlives the options and the queue, and the request keeps its own references to them.
    unsafe {
        let (options, queue) =
            (native::rd_kafka_AdminOptions_new(handle, operation), native::rd_kafka_queue_new(handle));
        native::rd_kafka_AdminOptions_set_request_timeout(options, millis, ptr::null_mut(), 0);
        send(handle, options, queue);
        let event = native::rd_kafka_queue_poll(queue, millis.saturating_add(1000));
        native::rd_kafka_AdminOptions_destroy(options);
        native::rd_kafka_queue_destroy(queue);
        if event.is_null() {
            return Err(KafkaError::MetadataFetch(Code::OperationTimedOut));
        }
        let event = AdminEvent(event);
        match native::rd_kafka_event_error(event.0).into() {
            Code::NoError => Ok(event),
            // An admin request that finds no broker only times out.
            Code::OperationTimedOut if client.is_cut_off() => {
                Err(KafkaError::MetadataFetch(Code::BrokerTransportFailure))
            }
            code => Err(KafkaError::MetadataFetch(code)),
        }
    }
}

/// The items of a list that `get` returns, having stored its length.
///
/// # Safety
/// The list must stay as it is while its items are taken.
unsafe fn list<T: 'static>(get: impl FnOnce(*mut usize) -> *mut *const T) -> impl Iterator<Item = *const T> {
    let mut count = 0;
    let start = get(&mut count);
    // SAFETY: the caller's promise.
    let items = if start.is_null() { &[] } else { unsafe { slice::from_raw_parts(start, count) } };
    items.iter().copied().filter(|item| !item.is_null())
}

/// # Safety
/// Unless it is null, the pointer must be that of a terminated string.
pub(crate) unsafe fn text(start: *const c_char) -> String {
    if start.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(start) }.to_string_lossy().into_owned()
}
