-- PARSE_JSON, the items of a variant, and variants in JSON and in state.

CREATE VIEW documents (id, text) AS VALUES
  (0, '{"b":[1,2.50,1e3,1E-7,-0,-0.0,300,70000,5000000000,12345678901234567890123,0.00000001],"a":null,"é":"\u0001\"\n😀"}'),
  (1, '{"a":{"z":true,"":false},"b":[[],{}]} and more'),
  (2, '{"a":"text that is longer than the sixty-three bytes of a short string, by some","b":["x"]}'),
  (3, '{"b":[0.123456789012345678901234567890123456789]}'),
  (4, CAST(NULL AS STRING));
CREATE VIEW parsed AS SELECT id, PARSE_JSON(text) AS v FROM documents;
CREATE VIEW doubtful (text) AS VALUES '{"k":1,"k":[2]}', '{', '', 'null', '"a"', '1.50', '[1,]', 'tru', '{''a'':1}',
  '[1e400,-1e400]', '"\ud800"', '{"\ud800a":"x\udc00\ud83d\ude00\\"}', '1x', '1,', '[1]x', ' [ { "a" : [ ] , "b":"]" } , -2 ] ',
  '{"k":{"gone":1},"k":2}';

CREATE TABLE whole (id INT, v VARIANT, text STRING)
WITH ('connector' = 'print', 'print-identifier' = 'whole');
CREATE TABLE items (id INT, a VARIANT, first_ VARIANT, second_ VARIANT, past VARIANT, absent BOOLEAN)
WITH ('connector' = 'print', 'print-identifier' = 'items');
CREATE TABLE nested (id INT, text STRING)
WITH ('connector' = 'print', 'print-identifier' = 'nested');
CREATE TABLE tried (text STRING, strict VARIANT, lenient VARIANT)
WITH ('connector' = 'print', 'print-identifier' = 'tried');
CREATE TABLE joined (id INT, v VARIANT)
WITH ('connector' = 'print', 'print-identifier' = 'joined');
CREATE TABLE ones (text STRING, is_one BOOLEAN)
WITH ('connector' = 'print', 'print-identifier' = 'ones');

EXECUTE STATEMENT SET BEGIN
INSERT INTO ones
SELECT text, PARSE_JSON(text) = PARSE_JSON('1') FROM (VALUES '1', '1.0', '1.00', '1e0') AS t(text);
INSERT INTO whole
SELECT id, v, JSON_STRING(v) FROM parsed;
INSERT INTO items
SELECT id, v['a'], v['b'][1], v['b'][2], v['b'][99], v['c'] IS NULL FROM parsed;
INSERT INTO nested
SELECT id, JSON_OBJECT('v' VALUE v['a']) FROM parsed;
INSERT INTO tried
SELECT text, TRY_PARSE_JSON(text), TRY_PARSE_JSON(text, TRUE) FROM doubtful;
INSERT INTO joined
SELECT d.id, p.v['b'] FROM documents AS d JOIN parsed AS p ON d.id = p.id + 1;
END;
