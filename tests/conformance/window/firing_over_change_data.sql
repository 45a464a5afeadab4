-- A window that fires early follows deletions, and is taken back when it loses its last row.
SET 'parallelism.default' = '1';
SET 'table.exec.emit.early-fire.enabled' = 'true';
SET 'table.exec.emit.early-fire.delay' = '0 ms';

CREATE TABLE moves (id INT, site STRING, units INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' HOUR)
WITH ('connector' = 'filesystem', 'path' = 'data/s_moves.debezium.json', 'format' = 'debezium-json');

CREATE TABLE sums (site STRING, opens TIMESTAMP(3), most INT)
WITH ('connector' = 'print');

INSERT INTO sums
SELECT site, TUMBLE_START(ts, INTERVAL '5' MINUTE), MAX(units) FROM moves GROUP BY site, TUMBLE(ts, INTERVAL '5' MINUTE);
