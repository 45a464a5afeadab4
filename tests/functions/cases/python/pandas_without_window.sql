-- A function of whole series needs groups that end.
-- error: window
SET 'python.files' = 'data/with_pyflink.py';

CREATE FUNCTION spread AS 'with_pyflink.spread' LANGUAGE PYTHON;
CREATE TABLE clicks (
  visitor STRING, page STRING, dwell INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'data/s_clicks.csv', 'format' = 'csv', 'csv.null-literal' = '');

CREATE TABLE o (k STRING, a DOUBLE)
WITH ('connector' = 'print');

INSERT INTO o
SELECT page, spread(dwell) FROM clicks GROUP BY page;
