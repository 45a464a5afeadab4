-- Overloads, variable and named arguments, and a type that a literal decides.

ADD JAR 'data/functions.jar';
CREATE FUNCTION which AS 'example.Scalars$Overloaded';
CREATE FUNCTION primitives AS 'example.Scalars$Primitives';
CREATE FUNCTION anything AS 'example.Scalars$Anything';
CREATE FUNCTION named AS 'example.Scalars$Named';
CREATE FUNCTION parse AS 'example.Scalars$Parse';
CREATE FUNCTION internal AS 'example.Scalars$Internal';
CREATE TABLE clicks (
  visitor STRING, page STRING, dwell INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'data/s_clicks.csv', 'format' = 'csv', 'csv.null-literal' = '');

CREATE TABLE chosen (c0 STRING, c1 STRING, c2 STRING, c3 STRING, c4 STRING, c5 STRING, c6 STRING)
WITH ('connector' = 'print', 'print-identifier' = 'chosen');
CREATE TABLE any_type (a STRING, b BIGINT, c STRING)
WITH ('connector' = 'print', 'print-identifier' = 'any_type');
CREATE TABLE by_name (c0 STRING, c1 STRING, c2 STRING, c3 STRING)
WITH ('connector' = 'print', 'print-identifier' = 'by_name');
CREATE TABLE by_literal (a INT, b DOUBLE)
WITH ('connector' = 'print', 'print-identifier' = 'by_literal');

EXECUTE STATEMENT SET BEGIN
INSERT INTO chosen
SELECT which(dwell), which(CAST(dwell AS BIGINT)), which(CAST(dwell AS SMALLINT)), which(dwell * 0.5),
  which(visitor), which(page, dwell, 7), which('')
FROM clicks;
INSERT INTO any_type
SELECT anything(visitor, dwell, ts, ARRAY[dwell, 1], 2.50, x'0aff'), primitives(COALESCE(dwell, 0), 2, 3.9, TRUE),
  internal(page || 'é')
FROM clicks;
INSERT INTO by_name
SELECT named(text => page, after => visitor), named(text => page, before => visitor),
  named(after => 'z', text => page, before => 'a'), named(page, 'a', 'z')
FROM clicks;
INSERT INTO by_literal
SELECT parse(CAST(dwell AS STRING), 'INT') / 2, parse(CAST(dwell AS STRING), 'DOUBLE') / 2 FROM clicks WHERE dwell > 0;
END;
