-- Table functions that give rows, single values and objects.

ADD JAR 'data/functions.jar';
CREATE FUNCTION parts AS 'example.Tables$Parts';
CREATE FUNCTION fours AS 'example.Tables$Fours';
CREATE FUNCTION visits AS 'example.Tables$Visits';
CREATE TABLE clicks (
  visitor STRING, page STRING, dwell INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'data/s_clicks.csv', 'format' = 'csv', 'csv.null-literal' = '');

CREATE TABLE inner_rows (page STRING, part STRING, size INT)
WITH ('connector' = 'print', 'print-identifier' = 'inner_rows');
CREATE TABLE outer_rows (dwell INT, n INT)
WITH ('connector' = 'print', 'print-identifier' = 'outer_rows');
CREATE TABLE objects (page STRING, dwell INT)
WITH ('connector' = 'print', 'print-identifier' = 'objects');
CREATE TABLE alone (part STRING, size INT)
WITH ('connector' = 'print', 'print-identifier' = 'alone');

EXECUTE STATEMENT SET BEGIN
INSERT INTO inner_rows
SELECT page, part, size FROM clicks, LATERAL TABLE(parts(page || '//x', '/'));
INSERT INTO outer_rows
SELECT dwell, n FROM clicks LEFT JOIN LATERAL TABLE(fours(dwell)) AS f(n) ON TRUE;
INSERT INTO objects
SELECT v.page, v.dwell FROM clicks c, LATERAL TABLE(visits(c.page)) AS v;
INSERT INTO alone
SELECT * FROM TABLE(parts('a bb', ' '));
END;
