CREATE TABLE orders (
  id BIGINT, placed TIMESTAMP(3), status STRING, currency STRING, quoted STRING, rate DECIMAL(8, 4),
  net DECIMAL(10, 2), tax DECIMAL(10, 2), freight DECIMAL(10, 2), coupon STRING, is_gift BOOLEAN, is_express BOOLEAN, risk DOUBLE,
  warehouse INT, grams INT, due DATE, channel STRING, payment STRING, trace STRING,
  customer ROW<id BIGINT, name STRING, email STRING, tier INT,
    address ROW<street STRING, city STRING, zip STRING, geo ROW<lat DOUBLE, lon DOUBLE>>>,
  delivery ROW<street STRING, city STRING, zip STRING, geo ROW<lat DOUBLE, lon DOUBLE>>,
  items ARRAY<ROW<sku STRING, quantity INT, price DECIMAL(10, 2)>>,
  tags MAP<STRING, STRING>,
  WATERMARK FOR placed AS placed - INTERVAL '1' SECOND
) WITH ('connector' = 'filesystem', 'path' = '$events', $format);

-- A view of each currency's latest rate would depend on the order in which the files are read.
CREATE TABLE rates (
  quoted STRING PRIMARY KEY NOT ENFORCED, rate DECIMAL(8, 4), placed TIMESTAMP(3),
  WATERMARK FOR placed AS placed - INTERVAL '1' SECOND
) WITH ('connector' = 'filesystem', 'path' = '$events', $format);
