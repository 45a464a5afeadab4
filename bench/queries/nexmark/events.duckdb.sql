-- Nexmark's events, for DuckDB to write: of every 50, one is a person, three are auctions and 46 are bids.
-- They come 10,000 a second, and the skew and the sizes are those of the usual generator.

CREATE MACRO padding(event, size) AS prose(event, 1, size * 4 // 5 + draw(event, 2, size * 2 // 5));
CREATE MACRO price(event, salt) AS round(100 * pow(10, draw(event, salt, 6000000) / 1e6))::BIGINT;
-- One of the newest, or one of the ten to come.
CREATE MACRO recent(event, salt, newest, span) AS
  greatest(newest - span, 0) + draw(event, salt, least(newest, span) + 11);
CREATE MACRO channel_url(channel) AS
  'https://www.example.com/' || word(channel, 3, 5) || '/' || word(channel, 4, 5) || '/' || word(channel, 5, 5)
  || '/item.htm?query=1';

CREATE MACRO events(first, total, step) AS TABLE
WITH numbered AS (
  SELECT
    range AS n,
    range % 50 AS place,
    range // 50 AS newest_person,
    range // 50 * 3 + least(range % 50, 3) - 1 AS newest_auction,
    (TIMESTAMP '2026-01-01' + to_milliseconds(range // 10))::TIMESTAMP_MS AS happened,
    CASE WHEN draw(range, 6, 2) = 0 THEN draw(range, 7, 4) ELSE 4 + draw(range, 8, 10000) END AS channel
  FROM range(first, total, step)
)
SELECT
  CASE WHEN place = 0 THEN 0 WHEN place <= 3 THEN 1 ELSE 2 END AS event_type,
  CASE WHEN place = 0 THEN {
    id: 1000 + newest_person,
    name: word(n, 9, 5) || ' ' || word(n, 10, 7),
    emailAddress: word(n, 11, 7) || '@' || word(n, 12, 5) || '.example',
    creditCard: format('{:04d} {:04d} {:04d} {:04d}',
      draw(n, 13, 10000), draw(n, 14, 10000), draw(n, 15, 10000), draw(n, 16, 10000)),
    city: pick(n, 17, ['Phoenix', 'Los Angeles', 'San Francisco', 'Boise', 'Portland', 'Bend', 'Seattle', 'Cheyenne']),
    state: pick(n, 18, ['AZ', 'CA', 'ID', 'OR', 'WA', 'WY']),
    "dateTime": happened,
    extra: padding(n, 130)
  } END AS person,
  CASE WHEN place BETWEEN 1 AND 3 THEN {
    id: 1000 + newest_auction,
    itemName: prose(n, 19, 3 + draw(n, 20, 17)),
    description: prose(n, 21, 3 + draw(n, 22, 97)),
    initialBid: price(n, 23),
    reserve: price(n, 23) + price(n, 24),
    "dateTime": happened,
    expires: (happened + to_milliseconds(1 + draw(n, 25, 333)))::TIMESTAMP_MS,
    seller: 1000 + CASE WHEN draw(n, 26, 4) > 0 THEN newest_person // 100 * 100
      ELSE recent(n, 27, newest_person, 1000) END,
    category: 10 + draw(n, 28, 5),
    extra: padding(n, 400)
  } END AS auction,
  CASE WHEN place > 3 THEN {
    auction: 1000 + CASE WHEN draw(n, 29, 2) > 0 THEN newest_auction // 100 * 100
      ELSE recent(n, 30, newest_auction, 100) END,
    bidder: 1000 + CASE WHEN draw(n, 31, 4) > 0 THEN newest_person // 100 * 100 + 1
      ELSE recent(n, 32, newest_person, 1000) END,
    price: price(n, 33),
    channel: CASE WHEN channel < 4 THEN ['Google', 'Facebook', 'Baidu', 'Apple'][channel + 1]
      ELSE 'channel-' || channel END,
    url: channel_url(channel) || CASE WHEN channel < 4 OR channel % 10 = 0 THEN ''
      ELSE '&channel_id=' || draw(channel, 34, 2000000000) END,
    "dateTime": happened,
    extra: padding(n, 68)
  } END AS bid
FROM numbered;
