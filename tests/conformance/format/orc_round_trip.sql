-- Every type that Flink has for ORC is written and read again.
-- check: append-only

CREATE TABLE typed (
  id INT, b BOOLEAN, t TINYINT, h SMALLINT, l BIGINT, f FLOAT, d DOUBLE, m DECIMAL(10, 2), big DECIMAL(38, 12),
  s STRING, c CHAR(4), v VARCHAR(5), y BYTES, dt DATE, ts TIMESTAMP(3), fine TIMESTAMP(9), xs ARRAY<INT>,
  r ROW<a STRING, ts TIMESTAMP(3)>, kv MAP<STRING, STRING>, rs ARRAY<ROW<n INT, m DECIMAL(3, 1)>>
)
WITH ('connector' = 'filesystem', 'path' = 'data/f_orc_types.json', 'format' = 'json');

CREATE TABLE stored WITH ('connector' = 'filesystem', 'path' = 'out/stored', 'format' = 'orc', 'orc.compress' = 'zlib')
LIKE typed (EXCLUDING ALL);

INSERT INTO stored SELECT * FROM typed;

CREATE TABLE rows_read WITH ('connector' = 'print') LIKE typed (EXCLUDING ALL);

INSERT INTO rows_read SELECT * FROM stored;
