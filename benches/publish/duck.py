"""The benchmark's other peer: the shop's five kinds of file from DuckDB, tuned. It checks nothing, and writes every file.

Usage: duck.py SOURCE DESTINATION

DuckDB makes each name and body. Python writes them, which is far quicker than a `COPY` with a partition for each file.
"""

import os
import sys

import duckdb

TABLE = """
CREATE TABLE shop AS SELECT * FROM read_json(?, format = 'newline_delimited')
"""
FILES = [
    "SELECT 'products/' || sku || '.json', to_json(shop) FROM shop",
    """
    WITH ranked AS (
        SELECT lower(replace(category, ' ', '-')) AS slug, sku, price, count(*) OVER (PARTITION BY category) AS total,
            row_number() OVER (PARTITION BY category ORDER BY price, sku) - 1 AS rank
        FROM shop
    )
    SELECT 'categories/' || slug || '/' || page || '.json', to_json({page: page, pages: (total + 99) // 100, total: total, items: items})
    FROM (SELECT slug, rank // 100 + 1 AS page, total, list({sku: sku, price: price} ORDER BY rank) AS items FROM ranked GROUP BY ALL)
    """,
    "SELECT 'search/' || lower(title[:2]) || '.json', to_json(max_by({sku: sku, title: title}, sales, 20)) FROM shop GROUP BY 1",
    """
    SELECT 'tags/' || tag || '.json', to_json(list({sku: sku}))
    FROM (SELECT sku, unnest(list_distinct(tags)) AS tag FROM shop) GROUP BY 1
    """,
    "SELECT 'top.json', to_json(list(best)) FROM (SELECT shop AS best FROM shop ORDER BY sales DESC LIMIT 10)",
]


def main(source: str, destination: str) -> None:
    database = duckdb.connect()
    database.execute(TABLE, [f"{source}/*.json"])
    os.chdir(destination)
    folders = {""}
    for query in FILES:
        result = database.execute(query)
        while rows := result.fetchmany(10_000):
            for name, body in rows:
                folder = name.rpartition("/")[0]
                if folder not in folders:
                    os.makedirs(folder, exist_ok=True)
                    folders.add(folder)
                # Readers must never see half a file.
                file = os.open("unfinished", os.O_WRONLY | os.O_CREAT, 0o644)
                os.write(file, body.encode())
                os.close(file)
                os.rename("unfinished", name)
    os.sync()


if __name__ == "__main__":
    main(*sys.argv[1:])
