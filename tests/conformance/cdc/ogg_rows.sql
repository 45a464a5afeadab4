-- GoldenGate's inserts, updates and deletes.

CREATE TABLE items (ID INT, NAME STRING, PRICE DECIMAL(6, 2), SEEN TIMESTAMP(3))
WITH ('connector' = 'filesystem', 'path' = 'data/f_items.ogg.json', 'format' = 'ogg-json');

CREATE TABLE items_read WITH ('connector' = 'print') LIKE items (EXCLUDING ALL);

INSERT INTO items_read SELECT * FROM items;
