-- Changes as rows with a code: the default codes, and codes of our own for some kinds.
-- check: append-only
SET 'parallelism.default' = '1';

CREATE TABLE moves (id INT, site STRING, units INT)
WITH ('connector' = 'filesystem', 'path' = 'data/s_moves.debezium.json', 'format' = 'debezium-json');

CREATE TABLE plain (op STRING, id INT, site STRING, units INT)
WITH ('connector' = 'print', 'print-identifier' = 'plain');
CREATE TABLE mapped (deleted STRING, id INT)
WITH ('connector' = 'print', 'print-identifier' = 'mapped');

EXECUTE STATEMENT SET BEGIN
INSERT INTO plain
SELECT * FROM TO_CHANGELOG(input => TABLE moves);
INSERT INTO mapped
SELECT deleted, id FROM TO_CHANGELOG(
  input => TABLE moves, op => DESCRIPTOR(deleted), op_mapping => MAP['INSERT, UPDATE_AFTER', 'no', 'DELETE', 'yes']);
END;
