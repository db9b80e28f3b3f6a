"""Past a stated limit a record is rejected with its cause, in little memory, and the next one is read."""

import gzip

import msgpack
import pytest
from driver import complete, jsonl, order, outcome, risk, unless_sanitized

GIGABYTES = {
    "risks.jsonl.gz": (b"", b"\n" + jsonl(risk(1, 7))),
    "risks.csv.gz": (b't,user,score\n"', b'"\n1,ann,7\n'),
    "risks.msgpack.gz": (msgpack.packb(risk(0, 0)) + b"\x81\xa1a\xdb\x40\0\0\0", msgpack.packb(risk(1, 7))),
}


@unless_sanitized("it measures memory")
@pytest.mark.parametrize("name", GIGABYTES)
def test_a_record_of_a_gigabyte_is_rejected_in_little_memory(gate, name):
    before, after = map(gzip.compress, GIGABYTES[name])
    gate.append_bytes(name, before + gzip.compress(b"x" * 2**20) * 1024 + after)
    gate.append("orders.jsonl", order("a", 2))
    gate.configure({"sources.risks.path": name, "sources.risks.follow": False})
    process = gate.start()
    gate.decision("a")
    # Not `ru_maxrss` after its end, which counts the peak of pytest too.
    assert int(process.kernel_status("VmHWM")) < 500 * 1024
    process.stop()
    assert [outcome(decision) for decision in gate.records()] == [complete(7)]
    assert "limits.record_bytes" in gate.records("rejects")[0]["reason"]


@unless_sanitized("it measures memory")
def test_a_row_of_millions_of_cells_is_rejected_in_little_memory(gate):
    gate.append_bytes("risks.csv", b"t,user,score\n" + b"," * 16_000_000 + b"9\n1,ann,7\n9,bob,0\n")
    gate.append("orders.jsonl", order("a", 2))
    gate.configure({"sources.risks.path": "risks.csv", "sources.risks.follow": False})
    process = gate.start()
    gate.decision("a")
    assert int(process.kernel_status("VmHWM")) < 300 * 1024
    process.stop()
    assert [outcome(decision) for decision in gate.records()] == [complete(7)]
    assert [reject["reason"] for reject in gate.records("rejects")] == ["the line has more than 100000 cells"]


@pytest.mark.parametrize(("cells", "status"), [(100_000, 0), (100_001, 1)])
def test_a_header_may_have_a_hundred_thousand_cells(gate, cells, status):
    gate.append_bytes(
        "risks.csv", b"".join(line + b"," * (cells - 3) + b"\n" for line in (b"t,user,score", b"1,ann,7"))
    )
    gate.append("orders.jsonl", order("a", 2))
    gate.configure({"sources.risks.path": "risks.csv"})
    process = gate.replay("--out", "out", status=status)
    if status:
        assert "risks.csv: cannot use the CSV header: the line has more than 100000 cells" in process.stderr
    else:
        assert [outcome(decision) for decision in gate.records()] == [complete(7)]


def test_a_key_over_the_limit_is_rejected(gate):
    gate.append("orders.jsonl", order("long", 1, "k" * 70_000), order("short", 1, "k" * 60_000))
    gate.replay("--out", "out")
    assert gate.decided() == ["short"]
    assert "`user` is longer than 65536 bytes" in gate.records("rejects")[0]["reason"]


def test_nesting_over_the_limit_is_rejected(gate):
    for depth in (100_000, 129, 128):
        nested = "[" * (depth - 1) + "1" + "]" * (depth - 1)
        gate.append("orders.jsonl", f'{{"id":"{depth}","t":1,"user":"ann","more":{nested}}}')
    gate.replay("--out", "out")
    assert gate.decided() == ["128"]
    assert [line["reason"] for line in gate.records("rejects")] == ["nested more than 128 deep"] * 2


def test_records_of_a_slice_too_many_are_rejected(gate):
    gate.configure({"sources.risks.slice": "region", "limits.slices": 2})
    gate.append("risks.jsonl", *(risk(t, t) | {"region": region} for t, region in enumerate("abca")))
    gate.append("orders.jsonl", order("a", 9) | {"region": "a"})
    gate.replay("--out", "out")
    assert outcome(gate.decision("a")) == complete(3)
    (rejected,) = gate.records("rejects")
    assert rejected["position"] == 3 and "limits.slices" in rejected["reason"]


@pytest.mark.parametrize("line", ["{} = 1", "[{}]", "a = {{ {} = 1 }}"])
def test_a_name_of_thousands_of_parts_is_refused(gate, line):
    gate.append_bytes("deep.toml", line.format(".".join(["a", '"=,"'] * 20_000)).encode())
    assert "deep.toml:1:1: a name has more than 128" in gate.spawn("check", "deep.toml").finish(2).stderr


def test_a_data_file_named_as_a_scenario_is_refused(gate):
    gate.append_bytes("huge.scenario", b"x" * 17 * 2**20)
    assert "too large for a scenario" in gate.spawn("sim", "huge.scenario").finish(2).stderr
