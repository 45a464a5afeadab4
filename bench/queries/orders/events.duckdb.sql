-- A shop's orders, wide and nested, one each millisecond. Each also quotes the rate of some currency.

CREATE MACRO address(event, salt) AS {
  street: word(event, salt, 9) || ' Street ' || draw(event, salt + 1, 200),
  city: pick(event, salt + 2, ['Lyon', 'Köln', 'Porto', 'Kraków', 'Leeds', 'Malmö', 'Torino']),
  zip: format('{:05d}', draw(event, salt + 3, 100000)),
  geo: {lat: draw(event, salt + 4, 9000000) / 1e5, lon: draw(event, salt + 5, 18000000) / 1e5}
};

CREATE MACRO events(first, total, step) AS TABLE
SELECT
  n AS id,
  (TIMESTAMP '2026-01-01' + to_milliseconds(n))::TIMESTAMP_MS AS placed,
  pick(n, 1, ['new', 'paid', 'paid', 'paid', 'packed', 'sent', 'sent', 'returned']) AS status,
  pick(n, 2, ['EUR', 'USD', 'GBP', 'PLN', 'SEK', 'CHF', 'JPY']) AS currency,
  pick(n, 3, ['EUR', 'USD', 'GBP', 'PLN', 'SEK', 'CHF', 'JPY']) AS quoted,
  (1 + draw(n, 4, 20000)) * 0.0001 AS rate,
  draw(n, 5, 100000) * 0.01 AS net,
  draw(n, 6, 20000) * 0.01 AS tax,
  draw(n, 7, 1000) * 0.01 AS freight,
  CASE WHEN draw(n, 8, 4) = 0 THEN 'SAVE' || draw(n, 9, 50) END AS coupon,
  draw(n, 10, 50) = 0 AS is_gift,
  draw(n, 11, 3) = 0 AS is_express,
  draw(n, 12, 10000) / 1e4 AS risk,
  draw(n, 13, 40)::INT AS warehouse,
  draw(n, 14, 30000)::INT AS grams,
  DATE '2026-01-02' + draw(n, 15, 14)::INT AS due,
  pick(n, 16, ['web', 'ios', 'android', 'phone']) AS channel,
  pick(n, 17, ['card', 'invoice', 'wallet']) AS payment,
  noise(n, 18) || noise(n, 19) AS trace,
  {id: draw(n, 20, 1000000), name: word(n, 21, 6) || ' ' || word(n, 22, 8), email: word(n, 23, 10) || '@example.com',
    tier: draw(n, 24, 4)::INT, address: address(n, 30)} AS customer,
  address(n, 40) AS delivery,
  [{sku: 'SKU-' || draw(n, 50 + 3 * i, 20000), quantity: (1 + draw(n, 51 + 3 * i, 5))::INT,
    price: draw(n, 52 + 3 * i, 20000) * 0.01} FOR i IN range(1 + draw(n, 25, 5))] AS items,
  MAP {'campaign': word(draw(n, 26, 100), 27, 6), 'device': pick(n, 28, ['desktop', 'tablet', 'mobile'])} AS tags
FROM range(first, total // 4, step) AS numbers(n);
