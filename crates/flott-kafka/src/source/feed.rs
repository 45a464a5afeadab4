//! One partition's records, which librdkafka's threads fetch ahead into a queue of its own.
//!
//! The `rdkafka` crate hands out one message a call, with an allocation for each, and needs a group to assign
//! partitions. librdkafka's simple consumer gives whole batches and needs none.

use std::collections::{HashMap, HashSet};
use std::ffi::{CString, c_void};
use std::ptr::{self, NonNull};
use std::sync::{Arc, Mutex, Weak};
use std::task::Waker;
use std::thread::{self, ThreadId};

use flott_runtime::{Error, Result};
use rdkafka::bindings::{self as native, rd_kafka_queue_t, rd_kafka_t, rd_kafka_topic_t};

use super::{ConsumerRecord, Split};
use crate::client::{Connection, Consumer};
use crate::lock;
use crate::properties::{ClientSetup, Properties};

/// Gives the partitions that one thread opens one client, and so one connection to each broker.
pub(super) struct Feeds {
    config: ClientSetup,
    clients: Mutex<HashMap<ThreadId, SharedQueue>>,
}

#[derive(Default)]
struct SharedQueue {
    consumer: Weak<Consumer>,
    /// A client can read a partition only once at a time.
    taken: HashSet<(String, i32)>,
}

impl Feeds {
    pub(super) fn new(properties: &Properties) -> Self {
        Self { config: properties.consumer(), clients: Mutex::default() }
    }

    pub(super) fn open(&self, split: &Split, waker: &Waker) -> Result<PartitionFeed> {
        let mut clients = lock(&self.clients);
        clients.retain(|_, shared| shared.consumer.strong_count() > 0);
        let shared = clients.entry(thread::current().id()).or_default();
        let key = (split.topic.clone(), split.partition);
        let consumer = match shared.consumer.upgrade().filter(|_| !shared.taken.contains(&key)) {
            Some(consumer) => consumer,
            None => {
                let (mut consumer, waker) = (Consumer::create(&self.config)?, waker.clone());
                consumer.set_nonempty_callback(move || waker.wake_by_ref());
                let consumer = Arc::new(consumer);
                *shared = SharedQueue { consumer: Arc::downgrade(&consumer), taken: HashSet::new() };
                consumer
            }
        };
        shared.taken.insert(key);
        PartitionFeed::start(consumer, split, waker.clone())
    }
}

pub(super) struct PartitionFeed {
    topic: NonNull<rd_kafka_topic_t>,
    queue: Arc<FetchQueue>,
    fetching: bool,
    /// The queue's callback points at it.
    _waker: Arc<Waker>,
}

/// The part of a feed that its gauges look at, from other threads.
pub(super) struct FetchQueue {
    native: NonNull<rd_kafka_queue_t>,
    topic: CString,
    partition: i32,
    consumer: Arc<Consumer>,
}

// SAFETY: librdkafka's queues have locks of their own.
unsafe impl Send for FetchQueue {}
// SAFETY: as above.
unsafe impl Sync for FetchQueue {}

impl FetchQueue {
    pub(super) fn is_empty(&self) -> bool {
        // SAFETY: the queue is valid until this is dropped.
        unsafe { native::rd_kafka_queue_length(self.native.as_ptr()) == 0 }
    }

    /// Where the partition ended when it was last fetched. The broker is not asked.
    pub(super) fn end_offset(&self) -> Option<i64> {
        let (client, mut start, mut end) = (self.consumer.handle().native_ptr(), -1, -1);
        // SAFETY: the client is alive, and the other pointers are valid for the call.
        unsafe {
            native::rd_kafka_get_watermark_offsets(
                client,
                self.topic.as_ptr(),
                self.partition,
                &mut start,
                &mut end,
            );
        }
        (end >= 0).then_some(end)
    }
}

impl Drop for FetchQueue {
    fn drop(&mut self) {
        // SAFETY: the queue is ours, and the client is still alive.
        unsafe { native::rd_kafka_queue_destroy(self.native.as_ptr()) }
    }
}

// SAFETY: librdkafka's topics and queues may be used from any thread.
unsafe impl Send for PartitionFeed {}

impl PartitionFeed {
    pub(super) fn start(consumer: Arc<Consumer>, split: &Split, waker: Waker) -> Result<Self> {
        unsafe extern "C" fn wake(_: *mut rd_kafka_t, waker: *mut c_void) {
            // SAFETY: the feed removes this callback before it drops the waker.
            unsafe { &*waker.cast::<Waker>() }.wake_by_ref();
        }
        let cannot_open = || Error::internal(format_args!("cannot open {}", split.name()));
        let name = CString::new(&*split.topic).map_err(|_| cannot_open())?;
        let (client, waker) = (consumer.handle().native_ptr(), Arc::new(waker));
        // SAFETY: the feed keeps the client and the waker alive for longer than the topic and the queue.
        let (topic, queue) = unsafe {
            let topic = native::rd_kafka_topic_new(client, name.as_ptr(), ptr::null_mut());
            let topic = NonNull::new(topic).ok_or_else(cannot_open)?;
            let queue = NonNull::new(native::rd_kafka_queue_new(client)).ok_or_else(cannot_open)?;
            native::rd_kafka_queue_cb_event_enable(
                queue.as_ptr(),
                Some(wake),
                Arc::as_ptr(&waker).cast_mut().cast(),
            );
            (topic, queue)
        };
        let queue = Arc::new(FetchQueue { native: queue, topic: name, partition: split.partition, consumer });
        let mut feed = Self { topic, queue, fetching: false, _waker: waker };
        feed.fetch_from(split.next)?;
        Ok(feed)
    }

    pub(super) fn queue(&self) -> Arc<FetchQueue> {
        Arc::clone(&self.queue)
    }

    /// Drops what has been fetched, and goes on at an offset or at one of librdkafka's logical ones.
    pub(super) fn fetch_from(&mut self, offset: i64) -> Result<()> {
        self.stop();
        let (topic, queue) = (self.topic.as_ptr(), self.queue.native.as_ptr());
        // SAFETY: both pointers are valid, and the partition is stopped.
        self.fetching =
            unsafe { native::rd_kafka_consume_start_queue(topic, self.queue.partition, offset, queue) } == 0;
        if self.fetching {
            Ok(())
        } else {
            Err(Error::internal(format_args!("cannot fetch from offset {offset}")))
        }
    }

    fn stop(&mut self) {
        if std::mem::take(&mut self.fetching) {
            // SAFETY: the topic is valid, and the partition has been started.
            unsafe { native::rd_kafka_consume_stop(self.topic.as_ptr(), self.queue.partition) };
        }
    }

    /// Up to `limit` records and reports, without waiting. If there are fewer, the waker hears of the next.
    /// They must be dropped before the feed is.
    pub(super) fn take(&mut self, limit: usize) -> Vec<ConsumerRecord> {
        let mut records = Vec::<ConsumerRecord>::new();
        if !self.queue.is_empty() {
            records.reserve_exact(limit);
            // SAFETY: a record is a transparent pointer to a message, and the call fills in as many as it returns.
            unsafe {
                let room = records.as_mut_ptr().cast();
                let count = native::rd_kafka_consume_batch_queue(self.queue.native.as_ptr(), 0, room, limit);
                records.set_len(count.try_into().unwrap_or(0));
            }
        }
        records
    }

    pub(super) fn warn_if_down(&self) {
        self.queue.consumer.listen();
        self.queue.consumer.watch().warn_if_down();
    }
}

impl Drop for PartitionFeed {
    fn drop(&mut self) {
        self.stop();
        // SAFETY: the topic and the queue are ours, and the client is still alive.
        unsafe {
            native::rd_kafka_queue_cb_event_enable(self.queue.native.as_ptr(), None, ptr::null_mut());
            native::rd_kafka_topic_destroy(self.topic.as_ptr());
        }
    }
}
