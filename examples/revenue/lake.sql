-- Lets `flott sql -i lake.sql` reach the table that v1.sql writes.

CREATE CATALOG lake WITH ('type' = 'iceberg', 'catalog-type' = 'hadoop', 'warehouse' = 'lake');
USE lake.shop;
