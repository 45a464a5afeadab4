-- The aggregates of bitmaps: over inserts, over updates, over only NULLs, and merged from slices.

CREATE TABLE clicks (
  visitor STRING, page STRING, dwell INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'data/s_clicks.csv', 'format' = 'csv', 'csv.null-literal' = '');
CREATE VIEW marks AS
SELECT *, BITMAP_BUILD(CASE WHEN dwell IS NOT NULL THEN ARRAY[0, dwell / 4, CHAR_LENGTH(page)] END) AS mark FROM clicks;
CREATE VIEW totals AS
SELECT page, total, BITMAP_BUILD(ARRAY[0, total, n]) AS mark
FROM (SELECT page, SUM(dwell) AS total, CAST(COUNT(*) AS INT) AS n FROM clicks GROUP BY page, visitor);

CREATE TABLE inserts (visitor STRING, page STRING, b0 BITMAP, n0 BIGINT, b1 BITMAP, n1 BIGINT, b2 BITMAP, n2 BIGINT, b3 BITMAP, n3 BIGINT)
WITH ('connector' = 'print', 'print-identifier' = 'inserts');
CREATE TABLE updates (page STRING, b0 BITMAP, n0 BIGINT, b1 BITMAP, n1 BIGINT, b2 BITMAP, n2 BIGINT, b3 BITMAP, n3 BIGINT)
WITH ('connector' = 'print', 'print-identifier' = 'updates');
CREATE TABLE windows (opens TIMESTAMP(3), b0 BITMAP, n0 BIGINT, b1 BITMAP, n1 BIGINT, b2 BITMAP, n2 BIGINT, b3 BITMAP, n3 BIGINT)
WITH ('connector' = 'print', 'print-identifier' = 'windows');

EXECUTE STATEMENT SET BEGIN
INSERT INTO inserts
SELECT visitor, CAST(dwell IS NULL AS STRING), BITMAP_BUILD_AGG(dwell), BITMAP_BUILD_CARDINALITY_AGG(dwell),
  BITMAP_AND_AGG(mark), BITMAP_AND_CARDINALITY_AGG(mark),
  BITMAP_OR_AGG(mark), BITMAP_OR_CARDINALITY_AGG(mark),
  BITMAP_XOR_AGG(mark), BITMAP_XOR_CARDINALITY_AGG(mark)
FROM marks GROUP BY visitor, dwell IS NULL;
INSERT INTO updates
SELECT page, BITMAP_BUILD_AGG(total), BITMAP_BUILD_CARDINALITY_AGG(total),
  BITMAP_AND_AGG(mark), BITMAP_AND_CARDINALITY_AGG(mark),
  BITMAP_OR_AGG(mark), BITMAP_OR_CARDINALITY_AGG(mark),
  BITMAP_XOR_AGG(mark), BITMAP_XOR_CARDINALITY_AGG(mark)
FROM totals GROUP BY page;
INSERT INTO windows
SELECT window_start, BITMAP_BUILD_AGG(dwell), BITMAP_BUILD_CARDINALITY_AGG(dwell),
  BITMAP_AND_AGG(mark), BITMAP_AND_CARDINALITY_AGG(mark),
  BITMAP_OR_AGG(mark), BITMAP_OR_CARDINALITY_AGG(mark),
  BITMAP_XOR_AGG(mark), BITMAP_XOR_CARDINALITY_AGG(mark)
FROM HOP(TABLE marks, DESCRIPTOR(ts), INTERVAL '20' SECOND, INTERVAL '1' MINUTE) GROUP BY window_start, window_end;
END;
