-- Every bid, with a value that is looked up in a small file.
SELECT b.auction, b.bidder, b.price, CAST(b.`dateTime` AS TIMESTAMP(3)) AS bid_time, s.`value`
FROM (SELECT *, PROCTIME() AS seen FROM bid) b
JOIN side_input FOR SYSTEM_TIME AS OF b.seen AS s ON MOD(b.auction, 10000) = s.key
