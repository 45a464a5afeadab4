-- Asynchronous functions, of which one fails at first and is tried again.
-- No NULL passes by a scalar one, since Flink would turn it into -1.
SET 'table.exec.async-table.retry-delay' = '1 ms';

ADD JAR 'data/functions.jar';
CREATE FUNCTION later AS 'example.Scalars$Later';
CREATE FUNCTION neighbours AS 'example.Tables$Neighbours';
CREATE TABLE clicks (
  visitor STRING, page STRING, dwell INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'data/s_clicks.csv', 'format' = 'csv', 'csv.null-literal' = '');

CREATE TABLE scalars (dwell INT, answer STRING)
WITH ('connector' = 'print', 'print-identifier' = 'scalars');
CREATE TABLE tables_ (dwell INT, n INT)
WITH ('connector' = 'print', 'print-identifier' = 'tables_');

EXECUTE STATEMENT SET BEGIN
INSERT INTO scalars
SELECT dwell, later(page, dwell) FROM clicks WHERE dwell IS NOT NULL;
INSERT INTO tables_
SELECT dwell, n FROM clicks, LATERAL TABLE(neighbours(dwell)) AS f(n);
END;
