-- The casts of Flink 1.14: no failure, no cutting or padding, and other spellings.
SET 'table.exec.legacy-cast-behaviour' = 'ENABLED';

CREATE TABLE clicks (
  visitor STRING, page STRING, dwell INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'data/s_clicks.csv', 'format' = 'csv', 'csv.null-literal' = '');
CREATE VIEW samples (text, flag) AS VALUES ('12', TRUE), ('twelve', FALSE), (CAST(NULL AS STRING), CAST(NULL AS BOOLEAN));

CREATE TABLE parsed (text STRING, a INT, b DATE, c BOOLEAN, d DOUBLE, e DECIMAL(3, 1))
WITH ('connector' = 'print', 'print-identifier' = 'parsed');
CREATE TABLE lengths (a STRING, b STRING, c BYTES)
WITH ('connector' = 'print', 'print-identifier' = 'lengths');
CREATE TABLE spelled (a STRING, b STRING, c STRING, d STRING)
WITH ('connector' = 'print', 'print-identifier' = 'spelled');
CREATE TABLE nested (a ARRAY<STRING>, b ROW<x STRING, y STRING>, c MAP<STRING, STRING>, d ARRAY<STRING>)
WITH ('connector' = 'print', 'print-identifier' = 'nested');

EXECUTE STATEMENT SET BEGIN
INSERT INTO nested
SELECT CAST(ARRAY[flag] AS ARRAY<STRING>), CAST(ROW(flag, text) AS ROW<x STRING, y VARCHAR(3)>),
  CAST(MAP['k', flag] AS MAP<STRING, STRING>), CAST(ARRAY[ARRAY[flag]] AS ARRAY<STRING>)
FROM samples;
INSERT INTO parsed
SELECT text, CAST(text AS INT), CAST(text || 'x' AS DATE), CAST(text AS BOOLEAN), CAST(text AS DOUBLE), CAST(text AS DECIMAL(3, 1))
FROM samples;
INSERT INTO lengths
SELECT CAST(page AS VARCHAR(3)), CAST(visitor AS CHAR(4)) || '|', CAST(visitor AS BINARY(3)) FROM clicks WHERE dwell < 6;
INSERT INTO spelled
SELECT CAST(flag AS STRING), CAST(ARRAY[flag, TRUE] AS STRING), CAST(ROW(text, flag) AS STRING), CAST(MAP['k', text] AS STRING)
FROM samples;
END;
