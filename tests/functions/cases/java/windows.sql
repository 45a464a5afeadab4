-- Windows merge accumulators, or else do without.
-- check: append-only

ADD JAR 'data/functions.jar';
CREATE FUNCTION mean AS 'example.Aggregates$Mean';
CREATE FUNCTION full_mean AS 'example.Aggregates$FullMean';
CREATE FUNCTION count_distinct AS 'example.Aggregates$Distinct';
CREATE FUNCTION median AS 'example.Aggregates$Median';
CREATE FUNCTION seen AS 'example.Aggregates$Seen';
CREATE TABLE clicks (
  visitor STRING, page STRING, dwell INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'data/s_clicks.csv', 'format' = 'csv', 'csv.null-literal' = '');

CREATE TABLE tumbling (e TIMESTAMP(3), a DOUBLE, b BIGINT, c BIGINT, d STRING)
WITH ('connector' = 'print', 'print-identifier' = 'tumbling');
CREATE TABLE hopping (e TIMESTAMP(3), a DOUBLE, b BIGINT, c BIGINT)
WITH ('connector' = 'print', 'print-identifier' = 'hopping');
CREATE TABLE cumulating (e TIMESTAMP(3), a DOUBLE, b BIGINT, c BIGINT)
WITH ('connector' = 'print', 'print-identifier' = 'cumulating');
CREATE TABLE sessions (e TIMESTAMP(3), a DOUBLE, b BIGINT, c BIGINT)
WITH ('connector' = 'print', 'print-identifier' = 'sessions');

EXECUTE STATEMENT SET BEGIN
INSERT INTO tumbling
SELECT window_end, full_mean(dwell, CHAR_LENGTH(page)), count_distinct(page), median(dwell), seen(dwell)
FROM TABLE(TUMBLE(TABLE clicks, DESCRIPTOR(ts), INTERVAL '10' SECOND)) GROUP BY window_start, window_end;
INSERT INTO hopping
SELECT window_end, full_mean(dwell, CHAR_LENGTH(page)), count_distinct(page), median(dwell)
FROM TABLE(HOP(TABLE clicks, DESCRIPTOR(ts), INTERVAL '5' SECOND, INTERVAL '15' SECOND)) GROUP BY window_start, window_end;
INSERT INTO cumulating
SELECT window_end, full_mean(dwell, CHAR_LENGTH(page)), count_distinct(page), median(dwell)
FROM TABLE(CUMULATE(TABLE clicks, DESCRIPTOR(ts), INTERVAL '5' SECOND, INTERVAL '20' SECOND)) GROUP BY window_start, window_end;
INSERT INTO sessions
SELECT SESSION_END(ts, INTERVAL '6' SECOND), full_mean(dwell, CHAR_LENGTH(page)), count_distinct(page), median(dwell)
FROM clicks GROUP BY visitor, SESSION(ts, INTERVAL '6' SECOND);
END;
