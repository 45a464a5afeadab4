-- A file that Flink wrote, read whole, and by a table with other columns in another order and wider types.
-- check: append-only

CREATE TABLE stored (
  id INT, b BOOLEAN, t TINYINT, h SMALLINT, l BIGINT, f FLOAT, d DOUBLE, m DECIMAL(10, 2), big DECIMAL(38, 12),
  s STRING, c CHAR(4), v VARCHAR(5), y BYTES, dt DATE, ts TIMESTAMP(3), fine TIMESTAMP(9), xs ARRAY<INT>,
  r ROW<a STRING, ts TIMESTAMP(3)>, kv MAP<STRING, STRING>, rs ARRAY<ROW<n INT, m DECIMAL(3, 1)>>
)
WITH ('connector' = 'filesystem', 'path' = 'data/f_orc_types.orc', 'format' = 'orc');

CREATE TABLE partial (s STRING, added INT, id BIGINT, m DECIMAL(20, 4), r ROW<ts TIMESTAMP(3), more INT>)
WITH ('connector' = 'filesystem', 'path' = 'data/f_orc_types.orc', 'format' = 'orc');

CREATE TABLE rows_read WITH ('connector' = 'print') LIKE stored (EXCLUDING ALL);

CREATE TABLE parts_read WITH ('connector' = 'print') LIKE partial (EXCLUDING ALL);

EXECUTE STATEMENT SET BEGIN
  INSERT INTO rows_read SELECT * FROM stored;
  INSERT INTO parts_read SELECT * FROM partial;
END;
