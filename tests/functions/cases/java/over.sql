-- OVER windows take rows back where their frame slides.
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

CREATE TABLE sliding (e TIMESTAMP(3), a DOUBLE, b BIGINT, c BIGINT)
WITH ('connector' = 'print', 'print-identifier' = 'sliding');
CREATE TABLE so_far (e TIMESTAMP(3), a DOUBLE, b STRING)
WITH ('connector' = 'print', 'print-identifier' = 'so_far');

EXECUTE STATEMENT SET BEGIN
INSERT INTO sliding
SELECT ts, full_mean(dwell, 1) OVER w, count_distinct(page) OVER w, median(dwell) OVER w
FROM clicks WINDOW w AS (PARTITION BY visitor ORDER BY ts RANGE BETWEEN INTERVAL '10' SECOND PRECEDING AND CURRENT ROW);
INSERT INTO so_far
SELECT ts, mean(dwell, 1) OVER w, seen(dwell) OVER w
FROM clicks WINDOW w AS (PARTITION BY visitor ORDER BY ts);
END;
