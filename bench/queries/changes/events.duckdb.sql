-- Debezium's events for a table of accounts: each is inserted, and then updated four times; one in ten is deleted at the last.
-- An account's events are in one file, as in one partition of a topic.

CREATE MACRO account(id, version) AS {
  id: id,
  holder: word(id, 1, 6) || ' ' || word(id, 2, 9),
  branch: draw(id, 3, 1000)::INT,
  state: pick(id, 10 + version, ['open', 'open', 'open', 'frozen']),
  balance: draw(id, 20 + version, 10000000) * 0.01
};

CREATE MACRO events(first, total, step) AS TABLE
WITH numbered AS (
  SELECT n, n % (total // 10) AS id, n // (total // 10) AS version FROM range(first, total // 2, step) AS numbers(n)
)
SELECT
  CASE WHEN version > 0 THEN account(id, version - 1) END AS before,
  CASE WHEN version < 4 OR draw(id, 4, 10) > 0 THEN account(id, version) END AS after,
  {connector: 'postgresql', db: 'bank', schema: 'public', "table": 'accounts', lsn: 1000 + 64 * n} AS source,
  CASE WHEN version = 0 THEN 'c' WHEN version < 4 OR draw(id, 4, 10) > 0 THEN 'u' ELSE 'd' END AS op,
  1767225600000 + n AS ts_ms
FROM numbered;
