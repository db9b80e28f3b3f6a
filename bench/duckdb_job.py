"""DuckDB's side of the as-of join: `duckdb_job.py WORKLOAD OUTPUT`.

The join writes every field of a decision but `partition` and `position`, which DuckDB's parallel JSON
reader does not keep. The workload has no late rows and no ties, so a plain ASOF join is the whole job.
"""

import sys

import duckdb

JOIN = """
COPY (
  SELECT 'score' AS trigger, p.payment_id AS id, rfc3339(p.ts) AS time, false AS degraded, 0 AS waited_ms,
    p AS event,
    {card: {
      status: CASE WHEN c.ts IS NULL THEN 'missing' ELSE 'found' END,
      wait: 'complete',
      as_of: rfc3339(c.ts),
      "values": CASE WHEN c.ts IS NOT NULL THEN {risk: c.risk, tier: c.tier} END
    }} AS features
  FROM read_ndjson($payments, columns = {
    payment_id: 'VARCHAR', ts: 'BIGINT', card_id: 'VARCHAR', amount: 'DOUBLE', country: 'VARCHAR'}) p
  ASOF LEFT JOIN read_ndjson($cards, columns = {
    card_id: 'VARCHAR', ts: 'BIGINT', risk: 'DOUBLE', tier: 'VARCHAR'}) c
  ON p.card_id = c.card_id AND p.ts >= c.ts
) TO $output (FORMAT json)
"""


def join(workload: str, output: str) -> None:
    database = duckdb.connect(config={"threads": 2, "preserve_insertion_order": False})
    database.execute("CREATE MACRO rfc3339(us) AS strftime(make_timestamp(us), '%Y-%m-%dT%H:%M:%S.%fZ')")
    paths = {name: f"{workload}/{name}-*.jsonl" for name in ("payments", "cards")}
    database.execute(JOIN, {**paths, "output": output})


if __name__ == "__main__":
    join(*sys.argv[1:])
