-- Warnings on a host that end in an error.
SELECT * FROM logs MATCH_RECOGNIZE (
  PARTITION BY host ORDER BY logged
  MEASURES FIRST(W.logged) AS began, COUNT(W.severity) AS warnings, E.service AS service
  AFTER MATCH SKIP PAST LAST ROW
  PATTERN (W{2,} E) WITHIN INTERVAL '1' MINUTE
  DEFINE W AS W.severity = 'WARN', E AS E.severity = 'ERROR'
)
