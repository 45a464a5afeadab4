//! DataStream jobs against the broker that `cargo xtask services` starts. The SQL tests are the command's.

use std::path::PathBuf;
use std::sync::{PoisonError, RwLock};
use std::time::{Duration, Instant};

use flott::{Environment, WatermarkStrategy};
use flott_kafka::{DeliveryGuarantee, KafkaSink, KafkaSource, KafkaSourceBuilder, Offsets, ProducerRecord};

/// The test that kills the broker has it to itself.
static BROKER: RwLock<()> = RwLock::new(());

fn variable(name: &str) -> String {
    std::env::var(name).expect("run this under `cargo xtask services`")
}

fn new_topic() -> String {
    format!("t{:016x}", fastrand::u64(..))
}

fn source(topic: &str) -> KafkaSourceBuilder {
    KafkaSource::builder(&variable("KAFKA_BOOTSTRAP"))
        .topics([topic])
        .property("isolation.level", "read_committed")
}

fn numbers_from(source: KafkaSourceBuilder) -> KafkaSource<i64> {
    source.build(|record| Ok(Some(str::from_utf8(record.value().unwrap_or_default())?.parse()?))).unwrap()
}

fn numbers_to(topic: &str, guarantee: DeliveryGuarantee) -> KafkaSink<i64> {
    let sink = KafkaSink::builder(&variable("KAFKA_BOOTSTRAP")).topic(topic).delivery_guarantee(guarantee);
    sink.transactional_id_prefix("numbers")
        .build(|number: &i64| Ok(ProducerRecord::new(number.to_string())))
        .unwrap()
}

fn write(topic: &str, numbers: std::ops::Range<i64>) {
    let env = Environment::new();
    env.from_sequence(numbers).sink_to(numbers_to(topic, DeliveryGuarantee::AtLeastOnce));
    env.execute("write").unwrap();
}

fn read(topic: &str) -> Vec<i64> {
    let source = numbers_from(source(topic).bounded(Offsets::Latest));
    let stream = Environment::new().from_source(source, WatermarkStrategy::no_watermarks(), "Numbers");
    let mut numbers = stream.execute_and_collect().unwrap();
    numbers.sort_unstable();
    numbers
}

#[track_caller]
fn await_that(holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(300));
        std::thread::sleep(Duration::from_millis(100));
    }
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn a_record_arrives_with_all_of_its_parts() {
    let _broker = BROKER.read().unwrap_or_else(PoisonError::into_inner);
    let (topic, env) = (new_topic(), Environment::new());
    let sink = KafkaSink::builder(&variable("KAFKA_BOOTSTRAP")).topic(&topic).build(|&is_kept: &bool| {
        let record =
            if is_kept { ProducerRecord::new("v").with_key("k") } else { ProducerRecord::tombstone("k") };
        Ok(record.with_partition(0).with_timestamp(1500).with_header("h", "x"))
    });
    env.from_collection([true, false]).sink_to(sink.unwrap()).set_parallelism(1);
    env.execute("write").unwrap();

    let described = source(&topic).bounded(Offsets::Latest).build(|record| {
        let text =
            |bytes: Option<&[u8]>| bytes.map_or("none".into(), |bytes| bytes.escape_ascii().to_string());
        let headers: String =
            record.headers().map(|(name, value)| format!("{name}={}", text(value))).collect();
        let place =
            format!("{} {} {} {:?}", record.topic(), record.partition(), record.offset(), record.timestamp());
        Ok(Some(format!("{place} {} {} {headers}", text(record.key()), text(record.value()))))
    });
    let stream =
        Environment::new().from_source(described.unwrap(), WatermarkStrategy::no_watermarks(), "Records");
    let expected = [format!("{topic} 0 0 Some(1500) k v h=x"), format!("{topic} 0 1 Some(1500) k none h=x")];
    assert_eq!(stream.execute_and_collect().unwrap(), expected);

    let numbers = numbers_from(source(&topic));
    let stream = Environment::new().from_source(numbers, WatermarkStrategy::no_watermarks(), "Numbers");
    let error = stream.execute_and_collect().unwrap_err().to_string();
    assert!(error.contains(&format!("topic '{topic}', partition 0, offset 0: invalid digit")), "{error}");
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn more_records_than_any_queue_holds_all_arrive() {
    let _broker = BROKER.read().unwrap_or_else(PoisonError::into_inner);
    let topic = new_topic();
    write(&topic, 0..300_000);
    assert!(read(&topic).into_iter().eq(0..300_000));
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn a_job_goes_on_when_its_broker_is_killed_and_comes_back() {
    let _broker = BROKER.write().unwrap_or_else(PoisonError::into_inner);
    let (restart, [input, once, at_least_once]) =
        (PathBuf::from(variable("KAFKA_RESTART")), [(); 3].map(|()| new_topic()));
    write(&input, 0..1000);
    let env = Environment::new();
    env.enable_checkpointing(Duration::from_millis(50)).set("restart-strategy.type", "none");
    let source = source(&input).group_id(&input).discovery_interval(Duration::from_secs(2));
    let numbers = env.from_source(numbers_from(source), WatermarkStrategy::no_watermarks(), "Numbers");
    // Slowed down, so that the broker dies while records and transactions are under way.
    let numbers = numbers.map(|number| {
        std::thread::sleep(Duration::from_millis(10));
        number
    });
    numbers.sink_to(numbers_to(&once, DeliveryGuarantee::ExactlyOnce));
    numbers.sink_to(numbers_to(&at_least_once, DeliveryGuarantee::AtLeastOnce));
    let seen = numbers.collect();
    let job = env.execute_async("copy").unwrap();

    await_that(|| seen.take().iter().any(|number| *number >= 100) || job.is_done());
    std::fs::write(&restart, "").unwrap();
    await_that(|| !restart.exists());
    write(&input, 1000..1100);
    await_that(|| job.is_done() || read(&once).len() >= 1100);
    job.stop().unwrap();
    assert!(read(&once).into_iter().eq(0..1100));
    assert!(read(&at_least_once).into_iter().eq(0..1100));
}

/// A `DataStream` checkpoint names these fields, and a restore compares them. SQL's fixtures hold their bytes.
#[test]
fn what_checkpoints_store_keeps_its_shape() {
    use flott::sink::Sink;
    use flott::source::Source;
    use flott_runtime::schema_of;

    assert_eq!(
        schema_of::<<KafkaSource<i64> as Source>::Split>(),
        "{topic: str, partition: i32, next: i64, stop: Option<i64>}"
    );
    assert_eq!(
        schema_of::<<KafkaSource<i64> as Source>::Discovered>(),
        "{started: bool, partitions: Map<(str, i32), Option<i64>>}"
    );
    assert_eq!(
        schema_of::<<KafkaSink<i64> as Sink>::Pending>(),
        "{ledger: {prefix: str, topic: str}, records: [u8]}"
    );
}

/// Each of them has its own rights, whichever logged in last.
#[cfg(feature = "kerberos")]
#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn two_kerberos_principals_of_one_process_do_not_share_a_ticket() {
    let _broker = BROKER.read().unwrap_or_else(PoisonError::into_inner);
    let (topic, folder) = (new_topic(), variable("KAFKA_KERBEROS"));
    write(&topic, 0..3);
    let source = |user: &str| {
        KafkaSource::builder(&variable("KAFKA_SASL_BOOTSTRAP"))
            .topics([&topic])
            .bounded(Offsets::Latest)
            .property("security.protocol", "SASL_SSL")
            .property("ssl.truststore.location", &format!("{}/ca.jks", variable("KAFKA_CERTIFICATES")))
            .property("sasl.kerberos.service.name", "kafka")
            .property("security.kerberos.krb5-conf.path", &format!("{folder}/krb5.conf"))
            .property("security.kerberos.login.contexts", "KafkaClient")
            .property("security.kerberos.login.keytab", &format!("{folder}/{user}.keytab"))
            .property("security.kerberos.login.principal", user)
    };
    let count = |source: KafkaSourceBuilder| {
        let stream = Environment::new().from_source(
            numbers_from(source),
            WatermarkStrategy::no_watermarks(),
            "Numbers",
        );
        stream.execute_and_collect().map(|numbers| numbers.len()).map_err(|error| error.to_string())
    };
    std::thread::scope(|scope| {
        scope.spawn(|| (0..3).for_each(|_| assert_eq!(count(source("flott")), Ok(3))));
        let error = count(source("guest")).unwrap_err();
        assert!(error.contains("uthorization failed"), "{error}");
    });
    assert_eq!(count(source("flott")), Ok(3));

    let other = source("flott").property("security.kerberos.krb5-conf.path", &format!("{folder}/output.log"));
    assert!(count(other).unwrap_err().contains("a process has one"));
}
