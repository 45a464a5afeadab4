-- A job for Flink that flott refuses, for `flott explain` to list why.

SET 'table.exec.sort.default-limit' = '100';

CREATE TABLE visits (visitor STRING, page STRING) WITH ('connector' = 'datagen');
CREATE TABLE profiles (visitor STRING, page STRING) WITH (
  'connector' = 'mongodb',
  'uri' = 'mongodb://localhost:27017',
  'database' = 'web',
  'collection' = 'profiles'
);

INSERT INTO profiles SELECT * FROM visits;
