-- Each article's sales in each minute.
SELECT window_start, sku, SUM(quantity) AS sold, SUM(quantity * price) AS revenue
FROM TABLE(TUMBLE(
  (SELECT placed, sku, quantity, price FROM orders CROSS JOIN UNNEST(items) AS item (sku, quantity, price)),
  DESCRIPTOR(placed), INTERVAL '1' MINUTE))
GROUP BY window_start, window_end, sku
