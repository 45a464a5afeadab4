-- Rows with a code as changes, which an aggregate then follows.
SET 'parallelism.default' = '1';

CREATE TABLE coded (id INT, kind STRING, site STRING, units INT)
WITH ('connector' = 'filesystem', 'path' = 'data/s_coded_changes.csv', 'format' = 'csv');
CREATE VIEW stock AS SELECT * FROM FROM_CHANGELOG(input => TABLE coded, op => DESCRIPTOR(kind),
  op_mapping => MAP['c, r', 'INSERT', 'b', 'UPDATE_BEFORE', 'a', 'UPDATE_AFTER', 'd', 'DELETE']);
CREATE TABLE moves (id INT, site STRING, units INT)
WITH ('connector' = 'filesystem', 'path' = 'data/s_moves.debezium.json', 'format' = 'debezium-json');
CREATE VIEW logged AS SELECT * FROM TO_CHANGELOG(input => TABLE moves);

CREATE TABLE rows_ (id INT, site STRING, units INT)
WITH ('connector' = 'print', 'print-identifier' = 'rows_');
CREATE TABLE sums (site STRING, units INT)
WITH ('connector' = 'print', 'print-identifier' = 'sums');
CREATE TABLE there_and_back (id INT, site STRING, units INT)
WITH ('connector' = 'print', 'print-identifier' = 'there_and_back');

EXECUTE STATEMENT SET BEGIN
INSERT INTO rows_
SELECT * FROM stock;
INSERT INTO sums
SELECT site, SUM(units) FROM stock GROUP BY site;
INSERT INTO there_and_back
SELECT * FROM FROM_CHANGELOG(input => TABLE logged);
END;
