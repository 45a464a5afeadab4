-- A late row updates its window until the allowed lateness has passed.
SET 'parallelism.default' = '1';
SET 'table.exec.emit.late-fire.enabled' = 'true';
SET 'table.exec.emit.late-fire.delay' = '0 ms';
SET 'table.exec.emit.allow-lateness' = '8 s';

CREATE TABLE stragglers (device STRING, weight INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '2' SECOND)
WITH ('connector' = 'filesystem', 'path' = 'data/s_stragglers.csv', 'format' = 'csv');

CREATE TABLE tumbling (device STRING, opens TIMESTAMP(3), weight INT)
WITH ('connector' = 'print', 'print-identifier' = 'tumbling');
CREATE TABLE hopping (closes TIMESTAMP(3), weight INT, devices BIGINT)
WITH ('connector' = 'print', 'print-identifier' = 'hopping');

EXECUTE STATEMENT SET BEGIN
INSERT INTO tumbling
SELECT device, TUMBLE_START(ts, INTERVAL '10' SECOND), SUM(weight)
FROM stragglers GROUP BY device, TUMBLE(ts, INTERVAL '10' SECOND);
INSERT INTO hopping
SELECT HOP_END(ts, INTERVAL '5' SECOND, INTERVAL '10' SECOND), SUM(weight), COUNT(DISTINCT device)
FROM stragglers GROUP BY HOP(ts, INTERVAL '5' SECOND, INTERVAL '10' SECOND);
END;
