-- Flink writes the files of `fixtures`, each into a folder of its name under `out`. To make them again:
--
--   cargo xtask services --only orc -- sh -c \
--     'java --add-opens=java.base/java.nio=ALL-UNNAMED -cp "$FLINK_ORC_CLASS_PATH" RunSql.java fixtures.sql'
--
-- `types` is kept as tests/conformance/data/f_orc_types.orc.

CREATE TABLE types (
  id INT, b BOOLEAN, t TINYINT, h SMALLINT, l BIGINT, f FLOAT, d DOUBLE, m DECIMAL(10, 2), big DECIMAL(38, 12),
  s STRING, c CHAR(4), v VARCHAR(5), y BYTES, dt DATE, ts TIMESTAMP(3), fine TIMESTAMP(9), xs ARRAY<INT>,
  r ROW<a STRING, ts TIMESTAMP(3)>, kv MAP<STRING, STRING>, rs ARRAY<ROW<n INT, m DECIMAL(3, 1)>>
) WITH ('connector' = 'filesystem', 'path' = 'out/types', 'format' = 'orc');

CREATE TABLE types_json WITH ('connector' = 'filesystem', 'path' = '../../../../../tests/conformance/data/f_orc_types.json', 'format' = 'json')
LIKE types (EXCLUDING OPTIONS);

INSERT INTO types SELECT * FROM types_json;

-- Between them, the columns take every encoding of integers and of text.
CREATE TABLE runs (n INT, few BIGINT, scattered INT, outliers BIGINT, falling BIGINT, word STRING, name STRING, xs ARRAY<INT>)
WITH ('connector' = 'filesystem', 'path' = 'out/zlib', 'format' = 'orc', 'orc.stripe.size' = '1000', 'orc.compress.size' = '4096');

CREATE TABLE numbers (n INT)
WITH ('connector' = 'datagen', 'fields.n.kind' = 'sequence', 'fields.n.start' = '0', 'fields.n.end' = '10999',
  'number-of-rows' = '11000', 'rows-per-second' = '1000000');

CREATE VIEW source AS
SELECT n, n / 5 % 2 * -9000000000, n * n % 101 - 50, IF(n % 300 = 299, 5000000000000, n * 7 % 13 - 3), -CAST(n AS BIGINT) * n / 7,
  IF(n % 7 = 0, CAST(NULL AS STRING), 'word ' || CAST(n % 3 AS STRING)), 'name ' || CAST(n AS STRING),
  CASE WHEN n % 4 > 0 THEN ARRAY[n % 10, CAST(NULL AS INT)] END
FROM numbers;

INSERT INTO runs SELECT * FROM source;
INSERT INTO runs /*+ OPTIONS('path' = 'out/snappy', 'orc.compress' = 'SNAPPY') */ SELECT * FROM source WHERE n < 400;
INSERT INTO runs /*+ OPTIONS('path' = 'out/lzo', 'orc.compress' = 'LZO') */ SELECT * FROM source WHERE n < 400;
INSERT INTO runs /*+ OPTIONS('path' = 'out/lz4', 'orc.compress' = 'LZ4') */ SELECT * FROM source WHERE n < 400;
INSERT INTO runs /*+ OPTIONS('path' = 'out/version11', 'orc.compress' = 'NONE', 'orc.write.format' = '0.11') */
SELECT * FROM source WHERE n < 400;

CREATE TABLE times (_col0 STRING, _col1 TIMESTAMP(6)) WITH ('connector' = 'filesystem', 'path' = 'out', 'format' = 'orc');

CREATE VIEW moments AS SELECT text, CAST(text AS TIMESTAMP(6)) FROM (VALUES
  ('0001-01-01 00:00:00.000000'), ('1582-10-04 23:59:59.500000'), ('1850-06-01 12:00:00.000000'), ('1900-01-01 00:00:00.000000'),
  ('1950-07-01 01:02:03.456789'), ('2024-01-31 23:59:59.000001'), ('2024-07-01 12:00:00.250000'), ('9999-12-31 23:59:59.999999')) AS t(text);

MACHINE ZONE America/Los_Angeles;
INSERT INTO times /*+ OPTIONS('path' = 'out/los_angeles') */ SELECT * FROM moments;
MACHINE ZONE Asia/Shanghai;
INSERT INTO times /*+ OPTIONS('path' = 'out/shanghai') */ SELECT * FROM moments;
MACHINE ZONE GMT+08:00;
INSERT INTO times /*+ OPTIONS('path' = 'out/offset') */ SELECT * FROM moments;
