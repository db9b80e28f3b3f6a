"""DuckDB's side of landing: `duckdb_land.py land WORKLOAD FOLDER`, and `duckdb_land.py digest FOLDER`."""

import sys

import duckdb

LAND = """
COPY (
  SELECT *, make_timestamp(ts)::DATE AS date, hour(make_timestamp(ts)) AS hour
  FROM read_ndjson($payments, columns = {
    payment_id: 'VARCHAR', ts: 'BIGINT', card_id: 'VARCHAR', amount: 'DOUBLE', country: 'VARCHAR'})
) TO $folder (FORMAT parquet, PARTITION_BY (date, hour))
"""
DIGEST = """
SELECT count(*), sum(hash(payment_id, card_id, amount, country, date, hour::INTEGER))
FROM read_parquet($files, hive_partitioning = true)
"""

if __name__ == "__main__":
    database = duckdb.connect(config={"threads": 2, "preserve_insertion_order": False})
    if sys.argv[1] == "land":
        database.execute(LAND, {"payments": f"{sys.argv[2]}/payments-*.jsonl", "folder": sys.argv[3]})
    else:
        print(database.execute(DIGEST, {"files": f"{sys.argv[2]}/date=*/*/*.parquet"}).fetchone())
