-- The class is looked for when the function is first called.
-- error: example.Scalars$Whisper

ADD JAR 'data/functions.jar';
CREATE FUNCTION shout AS 'example.Scalars$Whisper';
CREATE TABLE clicks (
  visitor STRING, page STRING, dwell INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'data/s_clicks.csv', 'format' = 'csv', 'csv.null-literal' = '');

CREATE TABLE o (a STRING)
WITH ('connector' = 'print');

INSERT INTO o
SELECT shout(page) FROM clicks;
