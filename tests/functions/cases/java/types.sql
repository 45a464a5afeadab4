-- Each type on its way in and out, and the classes that Flink converts it to.

ADD JAR 'data/functions.jar';
CREATE FUNCTION same AS 'example.Scalars$Same';
CREATE FUNCTION moments AS 'example.Scalars$Times';
CREATE FUNCTION share AS 'example.Scalars$Share';
CREATE FUNCTION gather AS 'example.Scalars$Collections';
CREATE FUNCTION to_visit AS 'example.Scalars$ToVisit';
CREATE FUNCTION of_visit AS 'example.Scalars$OfVisit';
CREATE TABLE clicks (
  visitor STRING, page STRING, dwell INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'data/s_clicks.csv', 'format' = 'csv', 'csv.null-literal' = '');

CREATE TABLE unchanged (c0 BOOLEAN,
  c1 TINYINT,
  c2 SMALLINT,
  c3 BIGINT,
  c4 FLOAT,
  c5 DECIMAL(12, 2),
  c6 DECIMAL(38, 9),
  c7 STRING,
  c8 BYTES,
  c9 DATE,
  c10 TIME(0),
  c11 TIMESTAMP(3),
  c12 TIMESTAMP(6),
  c13 TIMESTAMP_LTZ(3),
  c14 ARRAY<ARRAY<INT>>,
  c15 MAP<STRING, INT>,
  c16 ROW<a STRING, b ARRAY<STRING>>)
WITH ('connector' = 'print', 'print-identifier' = 'unchanged');
CREATE TABLE converted (a STRING, c DECIMAL(5, 2), d DECIMAL(5, 2))
WITH ('connector' = 'print', 'print-identifier' = 'converted');
CREATE TABLE nested (a ROW<total INT, sorted MAP<STRING, INT>, words ARRAY<STRING>>, b STRING, c INT)
WITH ('connector' = 'print', 'print-identifier' = 'nested');

EXECUTE STATEMENT SET BEGIN
INSERT INTO unchanged
SELECT
  same(dwell > 4),
  same(CAST(dwell AS TINYINT)),
  same(CAST(-dwell AS SMALLINT)),
  same(dwell * 10000000000),
  same(CAST(dwell AS FLOAT) / 4),
  same(CAST(dwell * -1.25 AS DECIMAL(12, 2))),
  same(CAST(dwell * -123456789012345678.5 * 1000 AS DECIMAL(38, 9))),
  same(visitor || ' 😀 with more than twelve bytes'),
  same(CAST(visitor AS BYTES)),
  same(CAST(ts AS DATE)),
  same(CAST(FLOOR(ts TO SECOND) AS TIME(0))),
  same(ts - INTERVAL '60' YEAR),
  same(TIMESTAMP '1969-12-31 23:59:59.123456' + dwell * INTERVAL '1' SECOND),
  same(CAST(ts AS TIMESTAMP_LTZ(3))),
  same(ARRAY[ARRAY[dwell, 1], CAST(NULL AS ARRAY<INT>)]),
  same(MAP[page, dwell]),
  same(CAST(ROW(page, ARRAY[visitor]) AS ROW<a STRING, b ARRAY<STRING>>))
FROM clicks;
INSERT INTO converted
SELECT moments(CAST(ts AS DATE), TIME '01:02:03', TIMESTAMP '9999-12-31 00:00:00', ts, CAST(ts AS TIMESTAMP_LTZ(3))),
  share(dwell), share(dwell * 1000)
FROM clicks;
INSERT INTO nested
SELECT gather(ARRAY[COALESCE(dwell, 0), 2], MAP[page, dwell], ARRAY[visitor, page]),
  of_visit(to_visit(page, dwell)), to_visit(page, dwell).dwell
FROM clicks;
END;
