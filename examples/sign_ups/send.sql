-- Sends the rows of the CSV file that FILE names to Kafka as JSON, for job.sql to read.

CREATE TABLE sample (address STRING, signed_up_at TIMESTAMP(3))
WITH ('connector' = 'filesystem', 'path' = '${FILE}', 'format' = 'csv');

CREATE TABLE sign_ups WITH (
  'connector' = 'kafka',
  'topic' = 'sign_ups',
  'properties.bootstrap.servers' = '${KAFKA_BOOTSTRAP}',
  'format' = 'json'
) AS SELECT * FROM sample;
