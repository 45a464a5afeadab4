-- Every order, with a few derived columns.
SELECT *, net + tax + freight AS gross, CARDINALITY(items) AS positions, tags['device'] AS device,
  CASE WHEN risk > 0.9 AND payment = 'invoice' THEN 'review' ELSE 'pass' END AS verdict
FROM orders
