-- Functions of whole series.
-- check: append-only
SET 'python.files' = 'data/with_pyflink.py';

CREATE FUNCTION per_letter AS 'with_pyflink.per_letter' LANGUAGE PYTHON;
CREATE FUNCTION clock AS 'with_pyflink.clock' LANGUAGE PYTHON;
CREATE FUNCTION around AS 'with_pyflink.around' LANGUAGE PYTHON;
CREATE FUNCTION spread AS 'with_pyflink.spread' LANGUAGE PYTHON;
CREATE TABLE clicks (
  visitor STRING, page STRING, dwell INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'data/s_clicks.csv', 'format' = 'csv', 'csv.null-literal' = '');

CREATE TABLE scalars (a DOUBLE, b STRING, c ROW<low BIGINT, high BIGINT>)
WITH ('connector' = 'print', 'print-identifier' = 'scalars');
CREATE TABLE tumbling (e TIMESTAMP(3), a DOUBLE)
WITH ('connector' = 'print', 'print-identifier' = 'tumbling');
CREATE TABLE sliding (e TIMESTAMP(3), a DOUBLE)
WITH ('connector' = 'print', 'print-identifier' = 'sliding');

EXECUTE STATEMENT SET BEGIN
INSERT INTO scalars
SELECT per_letter(dwell, page), clock(ts, page), around(dwell) FROM clicks;
INSERT INTO tumbling
SELECT TUMBLE_END(ts, INTERVAL '10' SECOND), spread(dwell) FROM clicks GROUP BY TUMBLE(ts, INTERVAL '10' SECOND);
INSERT INTO sliding
SELECT ts, spread(dwell) OVER w
FROM clicks WINDOW w AS (PARTITION BY visitor ORDER BY ts RANGE BETWEEN INTERVAL '10' SECOND PRECEDING AND CURRENT ROW);
END;
