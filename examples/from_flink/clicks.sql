-- A job for Flink that flott takes as it is.

CREATE TABLE clicks (page STRING, ts TIMESTAMP_LTZ(3), WATERMARK FOR ts AS ts) WITH ('connector' = 'datagen');
CREATE TABLE counts (page STRING, clicks BIGINT) WITH ('connector' = 'print');

INSERT INTO counts
SELECT page, COUNT(*) FROM TUMBLE(TABLE clicks, DESCRIPTOR(ts), INTERVAL '1' MINUTE)
GROUP BY window_start, window_end, page;
