-- The values that Python is given, and those that it may return.
SET 'python.files' = 'data/with_pyflink.py';
SET 'pipeline.global-job-parameters' = 'greeting:hello,mark:!';

CREATE FUNCTION shout AS 'with_pyflink.shout' LANGUAGE PYTHON;
CREATE FUNCTION shown AS 'with_pyflink.shown' LANGUAGE PYTHON;
CREATE FUNCTION eighth AS 'with_pyflink.eighth' LANGUAGE PYTHON;
CREATE FUNCTION next_day AS 'with_pyflink.next_day' LANGUAGE PYTHON;
CREATE FUNCTION letters AS 'with_pyflink.letters' LANGUAGE PYTHON;
CREATE FUNCTION greet AS 'with_pyflink.greet' LANGUAGE PYTHON;
CREATE FUNCTION twice AS 'with_pyflink.double' LANGUAGE PYTHON;
CREATE TABLE clicks (
  visitor STRING, page STRING, dwell INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'data/s_clicks.csv', 'format' = 'csv', 'csv.null-literal' = '');

CREATE TABLE given (c0 STRING, c1 STRING)
WITH ('connector' = 'print', 'print-identifier' = 'given');
CREATE TABLE returned (a STRING, b DOUBLE, c DECIMAL(10, 2), d TIMESTAMP(3), e STRING,
  f ROW<size INT, letters ARRAY<STRING>, counts MAP<STRING, BIGINT>>)
WITH ('connector' = 'print', 'print-identifier' = 'returned');

EXECUTE STATEMENT SET BEGIN
INSERT INTO given
SELECT shown(visitor, dwell, dwell > 4, dwell * 1.25, ts, CAST(ts AS DATE), CAST(FLOOR(ts TO SECOND) AS TIME)),
  shown(ARRAY[dwell, 1], MAP[page, dwell], CAST(ROW(page, 1) AS ROW<a STRING, b INT>), page || ' 😀', CAST(page AS BYTES))
FROM clicks;
INSERT INTO returned
SELECT shout(visitor || 'é'), twice(dwell), eighth(COALESCE(dwell, 0) * 1.0), next_day(ts), greet(visitor), letters(page)
FROM clicks WHERE shout(page) <> '/DOCS!';
END;
