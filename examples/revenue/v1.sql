-- Writes each day's revenue to an Iceberg table, from the files of orders that are moved into `incoming`.
-- docs/walk-deploy.md runs it, changes it and rolls it back.

CREATE TABLE orders (status STRING, amount INT, placed_at TIMESTAMP(3), WATERMARK FOR placed_at AS placed_at) WITH (
  'connector' = 'filesystem',
  'path' = 'incoming',
  'format' = 'csv',
  'source.monitor-interval' = '500 ms'
);

CREATE TABLE revenue (`day` DATE, total INT) WITH (
  'connector' = 'iceberg',
  'catalog-name' = 'lake',
  'catalog-type' = 'hadoop',
  'catalog-database' = 'shop',
  'warehouse' = 'lake'
);

INSERT INTO revenue
SELECT CAST(window_start AS DATE), SUM(amount)
FROM TUMBLE(TABLE orders, DESCRIPTOR(placed_at), INTERVAL '1' DAY)
WHERE status = 'paid'
GROUP BY window_start, window_end;
