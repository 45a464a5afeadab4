-- The text that `ogg-json` writes: an update is a delete and an insert.
-- check: append-only

CREATE TABLE items (ID INT, NAME STRING, PRICE DECIMAL(6, 2), SEEN TIMESTAMP(3))
WITH ('connector' = 'filesystem', 'path' = 'data/f_items.ogg.json', 'format' = 'ogg-json');

CREATE TABLE plain WITH ('connector' = 'filesystem', 'path' = 'out/plain', 'format' = 'ogg-json')
LIKE items (EXCLUDING ALL);

CREATE TABLE sparse
WITH (
  'connector' = 'filesystem', 'path' = 'out/sparse', 'format' = 'ogg-json',
  'ogg-json.encode.ignore-null-fields' = 'true',
  'ogg-json.encode.decimal-as-plain-number' = 'true',
  'ogg-json.timestamp-format.standard' = 'ISO-8601'
)
LIKE items (EXCLUDING ALL);

EXECUTE STATEMENT SET BEGIN
  INSERT INTO plain SELECT * FROM items;
  INSERT INTO sparse SELECT * FROM items;
END;

CREATE TABLE lines (line STRING) WITH ('connector' = 'filesystem', 'path' = 'out', 'format' = 'raw');

CREATE TABLE lines_read (line STRING) WITH ('connector' = 'print');

INSERT INTO lines_read SELECT line FROM lines;
