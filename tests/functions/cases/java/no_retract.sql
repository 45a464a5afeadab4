-- An input that updates needs a retract method.
-- error: retract

ADD JAR 'data/functions.jar';
CREATE FUNCTION mean AS 'example.Aggregates$Mean';
CREATE FUNCTION full_mean AS 'example.Aggregates$FullMean';
CREATE FUNCTION count_distinct AS 'example.Aggregates$Distinct';
CREATE FUNCTION median AS 'example.Aggregates$Median';
CREATE FUNCTION seen AS 'example.Aggregates$Seen';
CREATE TABLE clicks (
  visitor STRING, page STRING, dwell INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'data/s_clicks.csv', 'format' = 'csv', 'csv.null-literal' = '');

CREATE TABLE o (a DOUBLE)
WITH ('connector' = 'print');

INSERT INTO o
SELECT mean(n, 1) FROM (SELECT COUNT(*) AS n FROM clicks GROUP BY page);
