-- A call may stand wherever an expression may, and reads the job's parameters when it is opened.
SET 'pipeline.global-job-parameters' = 'greeting:hello,mark:!';

CREATE TEMPORARY SYSTEM FUNCTION shout AS 'example.Scalars$Shout' LANGUAGE JAVA USING JAR 'data/functions.jar';
CREATE TEMPORARY FUNCTION Greet AS 'example.Scalars$Greet' USING JAR 'data/functions.jar';
CREATE FUNCTION new_id AS 'example.Scalars$Unique' LANGUAGE SCALA USING JAR 'data/functions.jar';
CREATE FUNCTION `lower` AS 'example.Scalars$Shout' USING JAR 'data/functions.jar';
CREATE TABLE clicks (
  visitor STRING, page STRING, dwell INT, ts TIMESTAMP(3), loud AS shout(page),
  WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'data/s_clicks.csv', 'format' = 'csv', 'csv.null-literal' = '');

CREATE TABLE selected (c0 STRING, c1 STRING, c2 STRING, c3 STRING, c4 STRING)
WITH ('connector' = 'print', 'print-identifier' = 'selected');
CREATE TABLE joined (k STRING, n BIGINT)
WITH ('connector' = 'print', 'print-identifier' = 'joined');
CREATE TABLE each_row (ids BIGINT, n BIGINT)
WITH ('connector' = 'print', 'print-identifier' = 'each_row');

EXECUTE STATEMENT SET BEGIN
INSERT INTO selected
SELECT loud, GREET(visitor), shout('constant'), lower(page), default_database.`lower`(page)
FROM clicks WHERE shout(visitor) <> 'BO!';
INSERT INTO joined
SELECT shout(a.page), COUNT(*) FROM clicks a JOIN clicks b ON shout(a.visitor) = shout(b.visitor) AND shout(a.page) < b.loud
GROUP BY shout(a.page);
INSERT INTO each_row
SELECT COUNT(DISTINCT new_id()), COUNT(*) FROM clicks;
END;
