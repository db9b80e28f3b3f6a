"""Exit statuses, messages, formats and flags."""

import csv
import os
import pty
import re
import select
import subprocess

import msgpack
import pytest
from driver import complete, order, outcome, parse, risk, watermark

WRONG_USAGE = {
    "": "subcommand is required",
    "frobnicate": "subcommand is required",
    "replay": "PIPELINE is required",
    "replay absent.toml": "absent.toml",
    "replay pipeline.toml --no-such-flag": "not expected: --no-such-flag",
    "replay pipeline.toml --threads 0": "--threads: Value 0 not in range",
    "replay pipeline.toml --from noonish": "--from: ",
    "run pipeline.toml --state state --checkpoint-every often": "`often` is not a positive duration",
}


@pytest.mark.parametrize("arguments", WRONG_USAGE)
def test_wrong_usage_exits_2_with_a_message(gate, arguments):
    process = gate.spawn(*arguments.split()).finish(2)
    assert WRONG_USAGE[arguments] in process.stderr
    assert process.stdout == b""


@pytest.mark.parametrize("command", ["check", "replay", "run"])
def test_a_misspelt_setting_exits_2_with_its_place_and_a_hint(gate, command):
    gate.append("pipeline.toml", 'sources.orders.out_of_ordr = "1s"')
    line = (gate.folder / "pipeline.toml").read_text().count("\n")
    message = gate.spawn(command, "pipeline.toml").finish(2).stderr
    assert re.search(rf"pipeline\.toml:{line}:\d+", message)
    assert "did you mean `out_of_order`?" in message


def test_check_accepts_a_valid_pipeline(gate):
    report = gate.spawn("check", "pipeline.toml").finish(0).stdout
    assert report.startswith(b"pipeline.toml is valid: 2 sources, 1 feature, 1 trigger; ")


def test_a_missing_input_is_named(gate):
    (gate.folder / "risks.jsonl").unlink()
    assert "risks.jsonl" in gate.replay(status=1).stderr


def test_a_bad_record_is_rejected_alone(gate):
    gate.append("orders.jsonl", order("a", 100), "{broken", order("b", 101))
    process = gate.replay("--out", "out")
    assert gate.decided() == ["a", "b"]
    [reject] = gate.records("rejects")
    assert (reject["source"], reject["position"], reject["raw"]) == ("orders", 2, "{broken")
    assert reject["reason"] in process.stderr


def test_strict_fails_at_the_first_reject(gate):
    gate.append("orders.jsonl", order("a", 100), "{broken")
    assert "orders" in gate.replay("--strict", status=1).stderr


def test_strict_passes_clean_input(gate):
    gate.append("orders.jsonl", order("a", 100))
    assert len(parse(gate.replay("--strict").stdout)) == 1


def test_a_source_with_rejects_and_no_usable_record_fails(gate):
    gate.configure({"sources.risks.time_unit": None})
    gate.append("risks.jsonl", risk(90, 1), risk(91, 2))
    gate.append("orders.jsonl", order("a", 100))
    message = gate.replay(status=1).stderr
    assert "risks" in message
    assert "time_unit" in message


def test_divert_sends_only_degraded_decisions_aside(gate):
    gate.configure({"triggers.review.on_degraded": "divert", "triggers.review.needs.risk.max_age": "10s"})
    gate.append("risks.jsonl", risk(90, 1))
    gate.append("orders.jsonl", order("fresh", 100), order("old", 101))
    gate.replay("--out", "out")
    assert gate.decided() == ["fresh"]
    assert [(d["id"], outcome(d)[0]) for d in gate.records("diverted")] == [("old", "stale")]


def test_decisions_go_to_standard_output_and_the_summary_to_standard_error(gate):
    gate.append("risks.jsonl", risk(90, 1), *[risk(80, 2)] * 13, *["{broken"] * 17)
    gate.append("orders.jsonl", *(order(f"o-{i}", 100, "ann" if i < 23 else "bob") for i in range(42)))
    process = gate.replay()
    assert len(parse(process.stdout)) == 42
    for count, word in ((42, "decision"), (23, "found"), (19, "missing"), (13, "late"), (17, "reject")):
        assert re.search(rf"\b{count}\b.*{word}|{word}.*\b{count}\b", process.stderr), process.stderr
    assert not re.search("[\r\x1b]", process.stderr)


def test_a_long_replay_shows_progress_on_a_terminal(gate, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    gate.configure({"sources.orders.path": "-"})
    screen, terminal = pty.openpty()
    shown = bytearray()

    def redraws_a_line():
        process.send(order("a", 100))
        if select.select([screen], [], [], 0)[0]:
            shown.extend(os.read(screen, 4096))
        return re.search(rb"\r[^\r\n]*\d[^\r\n]*\r[^\n]", shown)

    try:
        process = gate.spawn("replay", "pipeline.toml", stdin=subprocess.PIPE, stderr=terminal)
        process.until(redraws_a_line, "progress")
        process.popen.stdin.close()
        assert {d["id"] for d in parse(process.finish().stdout)} == {"a"}
    finally:
        os.close(screen)
        os.close(terminal)


def write_csv(path, records):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, records[0])
        writer.writeheader()
        writer.writerows(records)


def write_msgpack(path, records):
    path.write_bytes(b"".join(map(msgpack.packb, records)))


@pytest.mark.parametrize(
    ("extension", "write", "header"), [("csv", write_csv, 1), ("msgpack", write_msgpack, 0)]
)
def test_other_formats_give_the_decisions_of_jsonl(gate, extension, write, header):
    scores = [1, -2.5, None, 'says "hi", twice', "żółć", 2**63 - 1]
    inputs = {
        "risks": [risk(90 + i, score, f"u-{i}") for i, score in enumerate(scores)],
        "orders": [order(f"o-{i}", 100.25, f"u-{i}") for i in range(len(scores) + 1)],
    }
    for source, records in inputs.items():
        gate.append(f"{source}.jsonl", *records)
        write(gate.folder / f"{source}.{extension}", records)
    want = {d["id"]: d | {"position": d["position"] + header} for d in parse(gate.replay().stdout)}
    assert [outcome(want[f"o-{i}"]) for i in range(len(scores))] == [complete(score) for score in scores]

    gate.configure({f"sources.{source}.path": f"{source}.{extension}" for source in inputs})
    assert {d["id"]: d for d in parse(gate.replay().stdout)} == want


@pytest.mark.parametrize(
    ("flags", "times"),
    [
        (("--from", "1970-01-01T00:01:41Z"), [101, 102, 103]),
        (("--to", "1970-01-01T00:01:43Z"), [100, 101, 102]),
        (("--from", "1970-01-01T00:01:41Z", "--to", "1970-01-01T00:01:43Z"), [101, 102]),
    ],
)
def test_from_is_inclusive_and_to_exclusive_and_earlier_rows_still_count(gate, flags, times):
    gate.append("risks.jsonl", risk(5, 1), watermark(50))
    gate.append("orders.jsonl", *(order(f"o-{t}", t) for t in (100, 103, 101, 102)))
    decisions = parse(gate.replay(*flags).stdout)
    assert sorted((d["id"], outcome(d)) for d in decisions) == [(f"o-{t}", complete(1)) for t in times]
