-- Objects keep their classes, dates may be far off, and an accumulator is rounded after each row.

ADD JAR 'data/functions.jar';
CREATE FUNCTION to_visit AS 'example.Scalars$ToVisit';
CREATE FUNCTION to_journey AS 'example.Scalars$ToJourney';
CREATE FUNCTION class_of AS 'example.Scalars$ClassOf';
CREATE FUNCTION moment AS 'example.Scalars$Moment';
CREATE FUNCTION devices AS 'example.Scalars$Devices';
CREATE FUNCTION tenths AS 'example.Aggregates$Tenths';
CREATE TABLE clicks (
  visitor STRING, page STRING, dwell INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'data/s_clicks.csv', 'format' = 'csv', 'csv.null-literal' = '');

CREATE TABLE classes (c0 STRING, c1 STRING, c2 STRING, c3 STRING, c4 STRING, devices INT)
WITH ('connector' = 'print', 'print-identifier' = 'classes');
CREATE TABLE far (a TIMESTAMP(3), b STRING, c DATE, d STRING)
WITH ('connector' = 'print', 'print-identifier' = 'far');
CREATE TABLE rounded (e TIMESTAMP(3), a DOUBLE)
WITH ('connector' = 'print', 'print-identifier' = 'rounded');

EXECUTE STATEMENT SET BEGIN
INSERT INTO classes
SELECT class_of(to_visit(page, dwell)), class_of(to_journey(to_visit(page, dwell))), class_of(ROW(page, dwell)),
  class_of(OBJECT_OF('example.Scalars$Visit', 'page', page, 'dwell', dwell)),
  class_of(OBJECT_OF('no.Such', 'page', page, 'kind', 'x')), devices(page)
FROM clicks WHERE dwell > 12;
INSERT INTO far
SELECT moment('9999-12-31T23:59:' || CAST(dwell AS STRING) || '.999'),
  CAST(CAST(moment('1600-01-01T00:00:' || CAST(dwell AS STRING) || '.123456789') AS TIMESTAMP(6)) AS STRING),
  CAST(moment('2500-02-' || CAST(dwell AS STRING) || 'T23:00') AS DATE),
  CAST(moment('2020-01-01T00:00:' || CAST(dwell AS STRING) || '.123456789') AS STRING)
FROM clicks WHERE dwell > 12;
INSERT INTO rounded
SELECT TUMBLE_END(ts, INTERVAL '1' MINUTE), tenths(MOD(dwell, 6)) FROM clicks GROUP BY TUMBLE(ts, INTERVAL '1' MINUTE);
END;
