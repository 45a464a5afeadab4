-- Servers' log lines of about a kilobyte, one each millisecond. The text has quotes, line ends and accents.

CREATE MACRO sentence(event, salt) AS pick(event, salt, [
  'Request "' || word(event, salt + 1, 12) || '" took ' || draw(event, salt + 2, 5000) || ' ms on the primary replica. ',
  'User ' || word(event, salt + 1, 8) || '@example.com opened the café menu from 10.0.' || draw(event, salt + 2, 256) || '.7. ',
  'Cache miss for key ' || noise(event, salt + 1) || ', so the value was read from the database and stored again. ',
  'Retrying the call to the payment service after a pause, since its last answer was incomplete. ',
  chr(10) || chr(9) || 'at com.example.shop.Checkout.step' || draw(event, salt + 1, 90) || '(Checkout.java:412) '
]);

CREATE MACRO events(first, total, step) AS TABLE
SELECT
  (TIMESTAMP '2026-01-01' + to_milliseconds(n))::TIMESTAMP_MS AS logged,
  pick(n, 1, ['INFO', 'INFO', 'INFO', 'INFO', 'INFO', 'WARN', 'WARN', 'ERROR']) AS severity,
  'host-' || draw(n, 2, 500) AS host,
  'service-' || draw(n, 3, 20) AS service,
  draw(n, 4, 2000000) AS visitor,
  noise(draw(n, 5, total // 8), 6) || '-' || word(draw(n, 5, total // 8), 7, 12) AS visit,
  array_to_string([sentence(n, 10 + 3 * i) FOR i IN range(6 + draw(n, 8, 14))], '')
    || CASE WHEN draw(n, 9, 50) = 0 THEN 'Connection TIMED OUT.' ELSE '' END AS message
FROM range(first, total // 4, step) AS numbers(n);
