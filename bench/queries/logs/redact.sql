-- Every line without its addresses.
-- compare: SELECT host, opening, MD5(message) AS digest FROM answer
SELECT host, UPPER(SUBSTRING(service, 1, 6)) AS opening,
  REPLACE(REGEXP_REPLACE(message, '[a-z0-9]+@[a-z]+\.com', '<address>'), 'Checkout', 'C') AS message
FROM logs
