-- A pandas function takes a constant as one value, and any number may be returned as an integer or a truth.
-- check: append-only
SET 'python.files' = 'data/with_pyflink.py';

CREATE FUNCTION given_series AS 'with_pyflink.given_series' LANGUAGE PYTHON;
CREATE FUNCTION given_double AS 'with_pyflink.given_double' LANGUAGE PYTHON;
CREATE FUNCTION given_group AS 'with_pyflink.given_group' LANGUAGE PYTHON;
CREATE FUNCTION numbers AS 'with_pyflink.numbers' LANGUAGE PYTHON;
CREATE TABLE clicks (
  visitor STRING, page STRING, dwell INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'data/s_clicks.csv', 'format' = 'csv', 'csv.null-literal' = '');

CREATE TABLE scalars (a STRING, b STRING)
WITH ('connector' = 'print', 'print-identifier' = 'scalars');
CREATE TABLE tumbling (e TIMESTAMP(3), a STRING)
WITH ('connector' = 'print', 'print-identifier' = 'tumbling');
CREATE TABLE returned (a ROW<half BIGINT, less INT, rest BOOLEAN>)
WITH ('connector' = 'print', 'print-identifier' = 'returned');

EXECUTE STATEMENT SET BEGIN
INSERT INTO scalars
SELECT given_series(page, 1, 'p', dwell, 1 + 2, CAST(0.5 AS DOUBLE), 1.25, TRUE, DATE '2024-02-29', CAST(NULL AS INT), ARRAY[1]),
  given_double(page, 2)
FROM clicks WHERE dwell > 12;
INSERT INTO tumbling
SELECT TUMBLE_END(ts, INTERVAL '1' MINUTE), given_group(dwell, CAST(0.5 AS DOUBLE))
FROM clicks GROUP BY TUMBLE(ts, INTERVAL '1' MINUTE);
INSERT INTO returned
SELECT numbers(dwell) FROM clicks WHERE dwell > 10;
END;
