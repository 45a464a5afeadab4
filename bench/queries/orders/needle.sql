-- The few orders that look like fraud, whole.
SELECT * FROM orders WHERE risk > 0.99 AND status = 'paid'
