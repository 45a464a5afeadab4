-- Batch mode, with functions that can merge and one that cannot.
SET 'execution.runtime-mode' = 'batch';

ADD JAR 'data/functions.jar';
CREATE FUNCTION mean AS 'example.Aggregates$Mean';
CREATE FUNCTION full_mean AS 'example.Aggregates$FullMean';
CREATE FUNCTION count_distinct AS 'example.Aggregates$Distinct';
CREATE FUNCTION median AS 'example.Aggregates$Median';
CREATE FUNCTION seen AS 'example.Aggregates$Seen';
CREATE FUNCTION parts AS 'example.Tables$Parts';
CREATE FUNCTION fours AS 'example.Tables$Fours';
CREATE FUNCTION visits AS 'example.Tables$Visits';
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
CREATE TABLE sliding (e TIMESTAMP(3), a DOUBLE, b BIGINT, c BIGINT, d DOUBLE)
WITH ('connector' = 'print', 'print-identifier' = 'sliding');
CREATE TABLE hopping (e TIMESTAMP(3), a DOUBLE, b BIGINT, c BIGINT)
WITH ('connector' = 'print', 'print-identifier' = 'hopping');
CREATE TABLE outer_rows (dwell INT, n INT)
WITH ('connector' = 'print', 'print-identifier' = 'outer_rows');
CREATE TABLE none_ (a DOUBLE, b BIGINT, c BIGINT)
WITH ('connector' = 'print', 'print-identifier' = 'none_');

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
INSERT INTO sliding
SELECT ts, full_mean(dwell, 1) OVER w, count_distinct(page) OVER w, median(dwell) OVER w, mean(dwell, 1) OVER w
FROM clicks WINDOW w AS (PARTITION BY visitor ORDER BY ts, dwell ROWS BETWEEN 2 PRECEDING AND CURRENT ROW);
INSERT INTO hopping
SELECT window_end, full_mean(dwell, CHAR_LENGTH(page)), count_distinct(page), median(dwell)
FROM TABLE(HOP(TABLE clicks, DESCRIPTOR(ts), INTERVAL '5' SECOND, INTERVAL '15' SECOND)) GROUP BY window_start, window_end;
INSERT INTO outer_rows
SELECT dwell, n FROM clicks LEFT JOIN LATERAL TABLE(fours(dwell)) AS f(n) ON TRUE;
INSERT INTO none_
SELECT full_mean(dwell, CHAR_LENGTH(page)), count_distinct(page), median(dwell) FROM clicks WHERE dwell > 1000;
END;
