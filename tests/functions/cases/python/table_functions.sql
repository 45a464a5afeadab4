-- Table functions that yield tuples, or return a range.
SET 'python.files' = 'data/with_pyflink.py';

CREATE FUNCTION parts AS 'with_pyflink.parts' LANGUAGE PYTHON;
CREATE FUNCTION fours AS 'with_pyflink.fours' LANGUAGE PYTHON;
CREATE TABLE clicks (
  visitor STRING, page STRING, dwell INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'data/s_clicks.csv', 'format' = 'csv', 'csv.null-literal' = '');

CREATE TABLE inner_rows (page STRING, part STRING, size INT)
WITH ('connector' = 'print', 'print-identifier' = 'inner_rows');
CREATE TABLE outer_rows (dwell INT, n BIGINT)
WITH ('connector' = 'print', 'print-identifier' = 'outer_rows');

EXECUTE STATEMENT SET BEGIN
INSERT INTO inner_rows
SELECT page, f0, f1 FROM clicks, LATERAL TABLE(parts(page || '//x', '/'));
INSERT INTO outer_rows
SELECT dwell, n FROM clicks LEFT JOIN LATERAL TABLE(fours(dwell)) AS f(n) ON TRUE;
END;
