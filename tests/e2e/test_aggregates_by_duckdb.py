"""Seeded random windows, aggregates and `upto`, against the same in DuckDB's SQL.

One key has most of the rows, so that its reads go through the indexes, and the others have too few for that.
"""

import json
import math
import random

import duckdb
import pytest
from driver import KEEP, watermark

DISORDER, LATENESS, START = 3, 50, 1_000_000
UPTO = {
    "instant": "true",
    "self": "(r.t, r.part, r.pos) <= (q.t, q.part, q.pos)",
    "previous": "(r.t, r.part, r.pos) < (q.t, q.part, q.pos)",
}
# DuckDB rounds these at every row, where tidegate is exact.
ROUNDED = ("sum", "avg", "stddev", "variance")


def random_aggregates(rng):
    """Each by its name, as a pipeline writes it and in SQL. `age` is the order of versions."""
    fraction, cap, count = (
        rng.choice([0, 0.01, 0.33, 0.95, 1]),
        rng.choice([1, 4, 70]),
        rng.choice([1, 3, 40]),
    )
    number, label = rng.choice(["x", "n"]), rng.choice(["c", "rare"])
    return {
        "count": ("count()", "count(r.t)"),
        "sum": (f"sum({number})", f"coalesce(sum(r.{number}), 0)"),
        "avg": ("avg(x)", "avg(r.x)"),
        "max": ("max(x)", "max(r.x)"),
        "stddev": (f"stddev({number})", f"stddev_samp(r.{number})"),
        "variance": ("variance(x)", "var_samp(r.x)"),
        "quantile": (f"quantile(x, {fraction})", f"quantile_cont(r.x, {fraction})"),
        "median": (f"median({number})", f"median(r.{number})"),
        "distinct": ("distinct(c)", "count(distinct r.c)"),
        "capped": (f"distinct(n, {cap})", f"least(count(distinct r.n), {cap})"),
        "first": (f"first({label})", f"arg_min(r.{label}, r.age)"),
        "last": ("last(x)", "arg_max(r.x, r.age)"),
        "recent": (
            f"last({label}, {count})",
            f"coalesce(arg_max(r.{label}, r.age, {count}) filter (r.{label} is not null), [])",
        ),
    }


class Case:
    """Two partitions of events, some of which are triggers, and features of them."""

    def __init__(self, seed, kind, size=1600):
        rng = random.Random(seed)
        self.kind, self.rows = kind, []
        greatest, positions = [0, 0], [0, 0]
        for index in range(size):
            row = self._random_row(rng, index)
            part = row["part"]
            positions[part] += 1
            self.rows.append(
                row | {"pos": positions[part], "visible": max(row["t"], greatest[part] - DISORDER)}
            )
            greatest[part] = max(greatest[part], row["t"])
        spans = {
            "sliding": {"windows": [f"{rng.randrange(1, 9)}s", f"{rng.randrange(60, 200)}s"]},
            "total": {},
            "closed": {"tumble": f"{rng.randrange(60, 120)}s"},
        }
        self.features = {name: (span, random_aggregates(rng)) for name, span in spans.items()}
        # Each need is a feature and an `upto`.
        self.needs = {f"{name}_{upto}": (name, upto) for name in ("sliding", "newest") for upto in UPTO}
        self.needs |= {name: (name, rng.choice(list(UPTO))) for name in ("total", "closed")}

    def _random_row(self, rng, index):
        def mostly(value):
            return None if rng.random() < 0.1 else value

        behind = rng.randrange(LATENESS) if rng.random() < 0.12 else rng.randrange(DISORDER)
        row = {
            "id": str(index),
            "part": rng.randrange(2),
            "t": START + index // 4 - behind,
            "k": "hot" if rng.random() < 0.8 else f"k{rng.randrange(9)}",
            "x": mostly(round(rng.choice([rng.gauss(0, 50), index / 7, 2.5]), 2)),
            "n": mostly(rng.randrange(-20, 60)),
            "c": mostly(f'c"{rng.randrange(1 + index // 8)}'),
            "rare": f"a longer text than fits in a word {index}" if rng.random() < 0.03 else None,
            "rev": rng.randrange(3) if self.kind == "revised" else 0,
            "pk": rng.randrange(250) if self.kind == "upsert" else index,
            "op": "-D" if self.kind == "upsert" and rng.random() < 0.1 else "+U",
        }
        return row | {"asks": row["op"] == "+U" and rng.random() < 0.2}

    def settings(self):
        source = {"path": "events-*.jsonl", "time": "t", "time_unit": "s", "out_of_order": f"{DISORDER}s"}
        source |= {
            "upsert": {"changelog": "upsert", "primary_key": "pk"},
            "revised": {"revision": "rev"},
        }.get(self.kind, {})
        tables = {
            "sources.events": source,
            "features.newest": {"source": "events", "key": "k", "values": ["id"]},
            "triggers.ask": {"source": "events", "id": "id", "where.asks": True, "timeout": "never"},
        }
        tables["triggers.ask"]["expire_after"] = f"{LATENESS}s"
        for name, (span, aggregates) in self.features.items():
            own = {f"aggregates.{each}": written for each, (written, _) in aggregates.items()}
            tables[f"features.{name}"] = {"source": "events", "key": "k"} | span | own
        for name, (feature, upto) in self.needs.items():
            tables[f"triggers.ask.needs.{name}"] = {"feature": feature, "upto": upto}
        return {f"{table}.{name}": value for table, own in tables.items() for name, value in own.items()}

    def write(self, gate, rows):
        for part in (0, 1):
            gate.append(f"events-{part}.jsonl", *(row for row in rows if row["part"] == part))

    def expected(self, folder, sees_late_rows=False):
        """The values of each trigger's needs."""
        # With revisions, the later of two tied rows is a redelivery.
        sign = -1 if self.kind == "revised" else 1
        ordered = sorted(self.rows, key=lambda r: (r["t"], r["rev"], sign * r["part"], sign * r["pos"]))
        path = folder / "rows.json"
        path.write_text(json.dumps([row | {"age": age} for age, row in enumerate(ordered)]))
        wanted = {row["id"]: {need: {} for need in self.needs} for row in self.rows if row["asks"]}
        with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as database:
            database.execute(f"create table events as from read_json('{path}')")
            for need, (feature, upto) in self.needs.items():
                span, aggregates = self.features.get(feature, ({}, {"id": (None, "arg_max(r.id, r.age)")}))
                database.execute(self._standing_rows(span, upto, sees_late_rows))
                for window in span.get("windows", [None]):
                    names = [f"{name}_{window}" if window else name for name in aggregates]
                    columns = ", ".join(sql for _, sql in aggregates.values())
                    within = f"r.t > q.t - {window[:-1]}" if window else "true"
                    query = f"""select q.id, {columns} from (from events where asks) q
                                left join standing r on r.asker = q.id and {within} group by q.id"""
                    for name, *values in database.execute(query).fetchall():
                        wanted[name][need] |= dict(zip(names, values, strict=True))
        return wanted

    def _standing_rows(self, span, upto, sees_late_rows):
        if size := span.get("tumble", "")[:-1]:
            end = f"q.t // {size} * {size}"
            dated, visible, kept = f"r.t < {end}", f"r.visible < {end}", f"r.t >= {end} - {size}"
        else:
            dated, kept = f"r.t <= q.t and {UPTO[upto]}", "true"
            visible = "r.visible <= q.t or (r.part = q.part and r.pos <= q.pos)"
        is_newest = "r.age = max(r.age) over (partition by q.id, r.pk)" if self.kind == "upsert" else "true"
        return f"""create or replace table standing as from (
                     select q.id as asker, r.*, {is_newest} and r.k = q.k and r.op = '+U' and {kept} as stands
                     from events q, events r where q.asks and {dated} and ({sees_late_rows} or {visible})
                   ) where stands"""


def answers(gate):
    decisions = [d for d in gate.records() if d["trigger"] == "ask"]
    assert not any(d["degraded"] for d in decisions)
    return {d["id"]: {need: answer["values"] for need, answer in d["features"].items()} for d in decisions}


def assert_same(got, wanted):
    assert got.keys() == wanted.keys()
    for trigger, needs in wanted.items():
        for need, values in needs.items():
            own = got[trigger][need] or {"id": None}
            assert list(own) == list(values)
            for name, value in values.items():
                is_rounded = name.startswith(ROUNDED) and None not in (value, own[name])
                is_same = math.isclose(own[name], value, abs_tol=1e-9) if is_rounded else own[name] == value
                assert is_same, f"trigger {trigger}, {need}.{name}: {own[name]}, where DuckDB has {value}"


@pytest.mark.parametrize(("seed", "kind"), [(1, "append"), (2, "revised"), (3, "upsert")])
def test_a_backfill_agrees_and_a_live_run_that_is_killed_gives_the_same_bits(gate, seed, kind):
    case = Case(seed, kind)
    gate.configure(case.settings())
    quarter = len(case.rows) // 4
    for step in range(4):
        case.write(gate, case.rows[step * quarter : (step + 1) * quarter])
        if step == 3:
            for part in (0, 1):
                gate.append(f"events-{part}.jsonl", watermark(2 * START))
        read = case.rows[: (step + 1) * quarter]
        complete = min(max(row["t"] for row in read if row["part"] == part) for part in (0, 1)) - DISORDER
        due = sum(row["asks"] and (row["t"] < complete or step == 3) for row in read)
        process = gate.start(*KEEP, "--checkpoint-every", "20ms")
        process.until(lambda due=due: gate.written().count(b"\n") >= due, "the decisions")
        process.kill() if step == 1 else process.stop()
    live = answers(gate)
    gate.replay("--out", "out", "--overwrite")
    assert_same(answers(gate), case.expected(gate.folder))
    assert live == answers(gate)


@pytest.mark.parametrize(("seed", "kind"), [(4, "append"), (5, "upsert")])
def test_corrections_end_at_the_answers_that_count_every_late_row(gate, seed, kind):
    case = Case(seed, kind, size=800)
    gate.configure(case.settings() | {"outputs.corrections": "corrections.jsonl"})
    case.write(gate, case.rows)
    gate.replay("--out", "out")
    corrected = answers(gate)
    assert len(gate.records("corrections")) > 100
    for correction in gate.records("corrections"):
        corrected[correction["id"]][correction["need"]] = correction["now"]["values"]
    assert_same(corrected, case.expected(gate.folder, sees_late_rows=True))
