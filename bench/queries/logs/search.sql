-- The lines that tell of a time-out, in any case.
SELECT host, CHAR_LENGTH(message) AS size, REGEXP_EXTRACT(message, 'took ([0-9]+) ms', 1) AS took
FROM logs WHERE LOWER(message) LIKE '%timed out%'
