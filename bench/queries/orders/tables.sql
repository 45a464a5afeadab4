CREATE TABLE orders (
  id BIGINT, placed TIMESTAMP(3), status STRING, currency STRING, rate DECIMAL(8, 4), net DECIMAL(10, 2),
  tax DECIMAL(10, 2), freight DECIMAL(10, 2), coupon STRING, is_gift BOOLEAN, is_express BOOLEAN, risk DOUBLE,
  warehouse INT, grams INT, due DATE, channel STRING, payment STRING, trace STRING,
  customer ROW<id BIGINT, name STRING, email STRING, tier INT,
    address ROW<street STRING, city STRING, zip STRING, geo ROW<lat DOUBLE, lon DOUBLE>>>,
  delivery ROW<street STRING, city STRING, zip STRING, geo ROW<lat DOUBLE, lon DOUBLE>>,
  items ARRAY<ROW<sku STRING, quantity INT, price DECIMAL(10, 2)>>,
  tags MAP<STRING, STRING>,
  WATERMARK FOR placed AS placed - INTERVAL '1' SECOND
) WITH ('connector' = 'filesystem', 'path' = '$events', $format);

CREATE VIEW rates AS
SELECT currency, rate, placed
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY currency ORDER BY placed DESC) AS place FROM orders WHERE rate IS NOT NULL)
WHERE place = 1;
