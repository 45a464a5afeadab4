-- The functions of bitmaps, and their bytes.

CREATE VIEW lists (id, a, b) AS VALUES
  (1, ARRAY[1, 2, 3, 4, -1], ARRAY[3, 70000, CAST(NULL AS INT)]),
  (2, ARRAY[7, 7], CAST(NULL AS ARRAY<INT>)),
  (3, ARRAY[CAST(NULL AS INT)], ARRAY[5, 6, 7, 8, 9, 10]);
CREATE VIEW bitmaps AS SELECT id, BITMAP_BUILD(a) AS a, BITMAP_BUILD(b) AS b FROM lists;

CREATE TABLE combined (id INT, both_ BITMAP, only_a BITMAP, either BITMAP, one_ BITMAP)
WITH ('connector' = 'print', 'print-identifier' = 'combined');
CREATE TABLE converted (id INT, n BIGINT, list ARRAY<INT>, text STRING, cast_ STRING)
WITH ('connector' = 'print', 'print-identifier' = 'converted');
CREATE TABLE stored (id INT, a BYTES, b BYTES, again BOOLEAN)
WITH ('connector' = 'print', 'print-identifier' = 'stored');

EXECUTE STATEMENT SET BEGIN
INSERT INTO combined
SELECT id, BITMAP_AND(a, b), BITMAP_ANDNOT(a, b), BITMAP_OR(a, b), BITMAP_XOR(a, b) FROM bitmaps;
INSERT INTO converted
SELECT id, BITMAP_CARDINALITY(b), BITMAP_TO_ARRAY(a), BITMAP_TO_STRING(a), CAST(b AS STRING) FROM bitmaps;
INSERT INTO stored
SELECT id, BITMAP_TO_BYTES(a), CAST(b AS BYTES), BITMAP_FROM_BYTES(BITMAP_TO_BYTES(a)) = a FROM bitmaps;
END;
