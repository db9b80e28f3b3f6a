"""Compares the binary's records with the model's."""

from math import isclose

from .spelling import compact
from .tables import Mean

ABSENT = "<absent>"


def difference(want, got, path=""):
    """Where two JSON values first differ, or None. 42 equals 42.0, but true does not equal 1."""
    if isinstance(want, list) and isinstance(got, list):
        want, got = dict(enumerate(want)), dict(enumerate(got))
    if isinstance(want, dict) and isinstance(got, dict):
        found = (difference(want.get(k, ABSENT), got.get(k, ABSENT), f"{path}.{k}") for k in want | got)
        return next(filter(None, found), None)
    if isinstance(want, float) and type(got) in (int, float):
        same = isclose(want, got, rel_tol=1e-12 if isinstance(want, Mean) else 0)
    else:
        same = want == got and isinstance(want, bool) == isinstance(got, bool)
    return None if same else f"{path}: expected {compact(want)}, got {compact(got)}"


def place(record):
    return record.get("trigger") or record["source"], record["partition"], record["position"]


def assert_same_records(output, want, got):
    """Order is free, so records are paired by their place in the input."""
    wanted = {place(record): record for record in want}
    written = {}
    for record in got:
        assert place(record) not in written, f"{output} has this twice: {compact(record)}"
        written[place(record)] = record
    for at in sorted(wanted | written):
        pair = wanted.get(at), written.get(at)
        fault = difference(*pair) if all(pair) else "only one side has it"
        assert not fault, f"{output} {at} {fault}\n  model: {compact(pair[0])}\n binary: {compact(pair[1])}"


def without_doubtful_waits(decision):
    """Whether a timeout upstream shows in a doubtful answer depends on the order of decisions."""

    def kept(answer):
        is_clean = answer["status"] in ("found", "missing")
        return {
            name: value for name, value in answer.items() if is_clean or name not in ("wait", "watermark")
        }

    return decision | {"features": {name: kept(answer) for name, answer in decision["features"].items()}}


def assert_agrees(case, run, wall_clock=False):
    sources = case.pipeline["sources"].values()
    may_time_out_upstream = all(any(name in source for source in sources) for name in ("from", "arrival"))
    for output in ("rejects", "late", "decisions", "diverted"):
        records = run.records(output)
        for record in records:
            if output == "rejects":
                assert record.pop("reason", None), f"a reject has no reason: {compact(record)}"
            if wall_clock and "waited_ms" in record:
                record["waited_ms"] = 0
        expected = case.expected[output]
        if may_time_out_upstream and output in ("decisions", "diverted"):
            expected, records = (list(map(without_doubtful_waits, side)) for side in (expected, records))
        assert_same_records(output, expected, records)
