-- Counts sign-ups from Kafka by the minute and by mail domain into PostgreSQL, exactly once, until it is stopped.
-- docs/walk-kafka-to-database.md builds domain.jar, and names the variables.

SET 'execution.checkpointing.interval' = '1 s';
SET 'execution.checkpointing.dir' = 'state';

CREATE FUNCTION mail_domain AS 'Domain' USING JAR 'domain.jar';

CREATE TABLE sign_ups (
  address STRING,
  signed_up_at TIMESTAMP(3),
  WATERMARK FOR signed_up_at AS signed_up_at - INTERVAL '5' SECOND
) WITH (
  'connector' = 'kafka',
  'topic' = 'sign_ups',
  'properties.bootstrap.servers' = '${KAFKA_BOOTSTRAP}',
  'scan.startup.mode' = 'earliest-offset',
  'format' = 'json'
);

CREATE TABLE sign_ups_per_minute (minute_start TIMESTAMP(3), domain STRING, sign_ups BIGINT) WITH (
  'connector' = 'jdbc',
  'url' = 'jdbc:postgresql://${PGHOST}:${PGPORT}/${PGDATABASE}',
  'username' = '${PGUSER}',
  'password' = '${PGPASSWORD}',
  'table-name' = 'sign_ups_per_minute',
  'sink.delivery-guarantee' = 'exactly-once'
);

INSERT INTO sign_ups_per_minute
SELECT window_start, mail_domain(address), COUNT(*)
FROM TUMBLE(TABLE sign_ups, DESCRIPTOR(signed_up_at), INTERVAL '1' MINUTE)
GROUP BY window_start, window_end, mail_domain(address);
