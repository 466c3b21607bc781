#!/bin/sh
# Joins two tables with DuckDB, and publishes the result. The job's Source is joined.parquet.
#
#     join.sh /srv/shop
set -eu
cd "$1"
# Both are read as text, so that a key such as 007 stays as it is. The job sees the file only once it is whole.
duckdb -bail -c "
    COPY (
        SELECT products.*, stock.count::INTEGER AS in_stock
        FROM read_csv('products.csv', all_varchar = true) AS products
        LEFT JOIN read_csv('stock.csv', all_varchar = true) AS stock USING (sku)
        ORDER BY sku
    ) TO 'joined.tmp' (FORMAT parquet)"
mv joined.tmp joined.parquet
report-fanout run --set Settle=0s
