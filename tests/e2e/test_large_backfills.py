"""A long backfill with state writes past the page cache, and its file is the same as any other's."""

import subprocess

import pytest
from driver import KEEP, file_size_limit, jsonl, order, parse, risk, watermark

MEGABYTE = 1 << 20
ORDERS = 4000


@pytest.fixture
def expected(gate):
    """The sorted lines of about 40 MB of decisions."""
    gate.append("risks.jsonl", risk(90, 1), watermark(200))
    gate.append("orders.jsonl", *(order(f"o{n}", 100) | {"note": "n" * (8000 + n)} for n in range(ORDERS)))
    gate.replay("--out", "plain")
    lines = sorted((gate.folder / "plain/decisions.jsonl").read_bytes().splitlines(keepends=True))
    assert len(lines) == ORDERS
    return lines


def lines_of(gate):
    return sorted(gate.written().splitlines(keepends=True))


@pytest.mark.parametrize("every", ["5ms", "1h"])
def test_it_writes_every_line_once(gate, expected, every):
    gate.replay(*KEEP, "--checkpoint-every", every)
    assert lines_of(gate) == expected


@pytest.mark.parametrize("limit", [26 * MEGABYTE, 26 * MEGABYTE + 1234])
def test_a_disk_that_fills_keeps_whole_lines(gate, expected, limit):
    failed = gate.replay(*KEEP, "--checkpoint-every", "1h", status=1, preexec_fn=file_size_limit(limit))
    assert "decisions.jsonl: File too large" in failed.stderr
    assert gate.size() > limit - MEGABYTE
    assert set(lines_of(gate)) < set(expected)
    gate.replay(*KEEP)
    assert lines_of(gate) == expected


def test_a_kill_in_the_middle_of_a_line_repeats_none(gate, expected):
    # An input that stays open keeps the backfill from ending, and so from writing its last buffer.
    gate.configure({"sources.risks.path": "-"})
    risks = (risk(90, 1), watermark(200))
    process = gate.spawn("replay", "pipeline.toml", *KEEP, "--checkpoint-every", "1h", stdin=subprocess.PIPE)
    process.send(*risks)
    process.until(lambda: gate.size() > 30 * MEGABYTE, "most of the decisions")
    process.kill()
    assert 0 < len(parse(gate.written())) < ORDERS

    assert (gate.folder / "risks.jsonl").read_bytes() == jsonl(*risks)
    with (gate.folder / "risks.jsonl").open("rb") as again:
        gate.replay(*KEEP, stdin=again)
    assert lines_of(gate) == expected
