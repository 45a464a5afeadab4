-- Every order at the rate that held when it was placed.
SELECT o.id, o.customer.id AS customer, o.net * r.rate AS euros
FROM orders o JOIN rates FOR SYSTEM_TIME AS OF o.placed AS r ON o.currency = r.quoted
