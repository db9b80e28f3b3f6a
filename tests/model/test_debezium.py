"""A database's change log, with a connector's clocks and redeliveries, rebuilds the database's own table."""

from dataclasses import dataclass
from random import Random

import pytest

from .case import SMALLEST_QUEUES, Case, running, seeds
from .random_logs import START
from .spelling import compact

SEEDS = 30
USERS = ["ann", "bob", "cy"]
REGIONS = {"ann": "eu", "bob": "us", "cy": "eu"}


@dataclass
class Change:
    op: str
    user: str | None
    time: int
    lsn: int | None
    score: int | None = None

    def message(self, filler):
        row = {"user": self.user, "region": REGIONS.get(self.user), "score": self.score}
        source = {"table": "risks", "ts_ms": self.time, "lsn": self.lsn}
        before = {"user": self.user, "region": filler, "score": 0} if self.op == "d" else None
        return compact(
            {"op": self.op, "before": before, "after": row if self.score else None, "source": source}
        )


def random_changes(rng, redelivers):
    changes, present, clock = [], set(), START
    for lsn in range(1, 40):
        clock += rng.choice([0, 0, 1000])
        user = rng.choice(USERS)
        op = rng.choice("uuurd" if user in present else "cccr") if rng.random() > 0.04 else "t"
        present = set() if op == "t" else present - {user} if op == "d" else present | {user}
        # A snapshot has the connector's clock, and a statement may have waited for a lock.
        time = clock + 3000 if op == "r" else clock - rng.choice([0, 0, 2000])
        changes.append(Change(op, user, time, None if op == "r" else lsn, lsn if op in "cur" else None))
        if redelivers and op != "r" and rng.random() < 0.1:
            streamed = max((n + 1 for n, each in enumerate(changes) if each.op == "r"), default=0)
            changes += changes[max(streamed, len(changes) - 5) :]
    return changes


def score_at(changes, user, time):
    """Each change takes effect at the greatest time of its row so far, and a truncation is of every row."""
    greatest, seen, score = dict.fromkeys(USERS, 0), set(), None
    for change in changes:
        if change.lsn is not None and change.lsn in seen:
            continue
        seen.add(change.lsn)
        rows = USERS if change.op == "t" else [change.user]
        greatest |= dict.fromkeys(rows, max(change.time, *(greatest[row] for row in rows)))
        if user in rows and greatest[user] <= time:
            score = change.score
    return score


@pytest.mark.parametrize("has_revision", [False, True])
@pytest.mark.parametrize("filler", [None, "", 0, "no slices"])
def test_the_order_of_the_log_decides(has_revision, filler):
    for seed in seeds(SEEDS):
        rng = Random(f"{seed} {has_revision} {filler}")
        changes = random_changes(rng, redelivers=has_revision)
        source = {"path": "risks.jsonl", "format": "debezium", "primary_key": "user", "out_of_order": "2s"}
        source |= {"revision": "source.lsn"} if has_revision else {}
        source |= {} if filler == "no slices" else {"slice": "region"}
        pipeline = {
            "sources": {"risks": source, "asks": {"path": "asks.jsonl", "time": "t"}},
            "features": {
                "risk": {"source": "risks", "key": "user", "values": ["score"]},
                "total": {"source": "risks", "key": "user", "aggregates": {"score": "max(score)"}},
            },
            "triggers": {"ask": {"source": "asks", "needs": {"risk": {}, "total": {}}}},
        }
        times = sorted({change.time + step for change in changes for step in (-1, 0)})
        asks = [compact({"t": t, "user": user, "region": REGIONS[user]}) for t in times for user in USERS]
        case = Case(pipeline, {"risks.jsonl": [each.message(filler) for each in changes], "asks.jsonl": asks})
        case.expected = {}
        with running(case, f"TIDEGATE_SEED={seed}", SMALLEST_QUEUES if seed % 2 else ()) as run:
            assert run.lines("rejects") == []
            decisions = run.records("decisions")
            assert len(decisions) == len(asks)
            for decision in decisions:
                want = score_at(changes, decision["event"]["user"], decision["event"]["t"])
                for answer in decision["features"].values():
                    assert (answer["values"] or {}).get("score") == want, compact(decision)
