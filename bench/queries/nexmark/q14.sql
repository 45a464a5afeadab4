-- Bids in a band of prices in euros, with the part of the day and a count that a Java function makes.
-- java: count_letter CountLetter
WITH priced AS (SELECT *, 0.908 * price AS euros, HOUR(`dateTime`) AS hours FROM bid)
SELECT auction, bidder, euros,
  CASE WHEN hours BETWEEN 8 AND 18 THEN 'dayTime' WHEN hours <= 6 OR hours >= 20 THEN 'nightTime' ELSE 'otherTime' END
    AS part_of_day,
  `dateTime`, extra, count_letter(extra, 'c') AS letters
FROM priced
WHERE euros > 1000000 AND euros < 50000000
