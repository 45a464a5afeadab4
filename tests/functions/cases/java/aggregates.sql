-- Accumulators with plain fields, views and a raw field, over inserts and over updates.

ADD JAR 'data/functions.jar';
CREATE FUNCTION mean AS 'example.Aggregates$Mean';
CREATE FUNCTION full_mean AS 'example.Aggregates$FullMean';
CREATE FUNCTION count_distinct AS 'example.Aggregates$Distinct';
CREATE FUNCTION median AS 'example.Aggregates$Median';
CREATE FUNCTION seen AS 'example.Aggregates$Seen';
CREATE TABLE clicks (
  visitor STRING, page STRING, dwell INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'data/s_clicks.csv', 'format' = 'csv', 'csv.null-literal' = '');

CREATE TABLE grouped (k STRING, a DOUBLE, b BIGINT, c BIGINT)
WITH ('connector' = 'print', 'print-identifier' = 'grouped');
CREATE TABLE updated (a DOUBLE, b BIGINT, c BIGINT)
WITH ('connector' = 'print', 'print-identifier' = 'updated');
CREATE TABLE clauses (a DOUBLE, b BIGINT)
WITH ('connector' = 'print', 'print-identifier' = 'clauses');
CREATE TABLE plain (k STRING, a DOUBLE, b STRING)
WITH ('connector' = 'print', 'print-identifier' = 'plain');

EXECUTE STATEMENT SET BEGIN
INSERT INTO grouped
SELECT visitor, full_mean(dwell, CHAR_LENGTH(page)), count_distinct(page), median(dwell) FROM clicks GROUP BY visitor;
INSERT INTO updated
SELECT full_mean(total, 2), count_distinct(CAST(n AS STRING)), median(total)
FROM (SELECT SUM(dwell) AS total, COUNT(*) AS n FROM clicks GROUP BY visitor, page);
INSERT INTO clauses
SELECT full_mean(dwell, 1) FILTER (WHERE page = '/cart'), median(DISTINCT dwell / 4) FROM clicks;
INSERT INTO plain
SELECT page, mean(dwell, 1), seen(dwell) FROM clicks GROUP BY page;
END;
