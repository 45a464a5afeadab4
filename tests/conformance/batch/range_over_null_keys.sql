-- Rows without a sort key are peers of one another in a RANGE frame.
SET 'execution.runtime-mode' = 'batch';

CREATE VIEW points (id, k) AS VALUES (1, 1), (2, CAST(NULL AS INT)), (4, 2), (8, CAST(NULL AS INT)), (16, 5), (32, 2);

CREATE TABLE totals (id INT, a INT, b INT, c INT)
WITH ('connector' = 'print', 'print-identifier' = 'totals');
CREATE TABLE near (id INT, a INT, b INT, c INT)
WITH ('connector' = 'print', 'print-identifier' = 'near');

EXECUTE STATEMENT SET BEGIN
INSERT INTO totals
SELECT id, SUM(id) OVER (ORDER BY k), SUM(id) OVER (ORDER BY k DESC),
  SUM(id) OVER (ORDER BY k RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING)
FROM points;
INSERT INTO near
SELECT id, SUM(id) OVER (ORDER BY k RANGE BETWEEN 1 PRECEDING AND CURRENT ROW),
  SUM(id) OVER (ORDER BY k RANGE BETWEEN 1 PRECEDING AND 3 FOLLOWING),
  SUM(id) OVER (ORDER BY k DESC RANGE BETWEEN UNBOUNDED PRECEDING AND 1 FOLLOWING)
FROM points;
END;
