CREATE TABLE accounts (id BIGINT, holder STRING, branch INT, state STRING, balance DECIMAL(12, 2))
WITH ('connector' = 'filesystem', 'path' = '$events', 'format' = 'debezium-json');
