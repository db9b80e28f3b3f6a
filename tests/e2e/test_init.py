"""`tidegate init` writes a pipeline that runs, or says what it cannot tell."""

import gzip
import tomllib

from driver import jsonl, parse

PAYMENTS = """Payments of January
Payment ID;Paid at;Shop;Card ID;Amount
p1;13/01/2026 10:00:09;m1;7;12,5
p2;13/01/2026 10:00:07;m2;8;3
p3;13/01/2026 10:00:12;m1;7;4
"""
MERCHANTS = [
    {"id": "m1", "created_at": "2020-01-01", "updated_at": 1768298400000, "risk": {"score": 0.2}},
    {"id": "m2", "created_at": "2020-01-01", "updated_at": 1768298401000, "risk": {"score": 0.9}},
]


def samples(gate):
    (gate.folder / "pay [1] ${X}.csv").write_text(PAYMENTS)
    (gate.folder / "merchants.jsonl.gz").write_bytes(gzip.compress(jsonl(*MERCHANTS)))
    gate.append("cards.jsonl", {"card_id": 7, "ts": "2026-01-01", "op": "+I", "limit": 7})
    gate.append("cards.jsonl", {"card_id": 8, "ts": "2026-01-01", "op": "-D"})
    return "pay [1] ${X}.csv", "merchants.jsonl.gz", "cards.jsonl"


def test_it_finds_times_keys_and_disorder_and_the_pipeline_runs(gate):
    (gate.folder / "sub").mkdir()
    gate.spawn("init", *samples(gate), "-o", "sub/first.toml").finish()
    payments, merchants, _ = tomllib.loads((gate.folder / "sub/first.toml").read_text())["sources"].values()
    assert (payments["time"], payments["out_of_order"]) == ("Paid at", "2s")
    assert (merchants["time"], merchants["out_of_order"]) == ("updated_at", "0s")

    decisions = {
        d["id"]: d for d in parse(gate.spawn("replay", "sub/first.toml", "--strict").finish().stdout)
    }
    assert decisions["p1"]["time"] == "2026-01-13T10:00:09Z"
    assert [decisions[p]["features"]["merchants"]["values"]["risk.score"] for p in ("p1", "p2")] == [0.2, 0.9]
    assert [decisions[p]["features"]["cards"]["values"] for p in ("p1", "p2")] == [{"limit": 7}, None]


def test_it_writes_to_standard_output_and_never_over_a_file(gate):
    files = samples(gate)
    assert "exists already" in gate.spawn("init", *files, "-o", "pipeline.toml").finish(2).stderr
    (gate.folder / "pipeline.toml").write_bytes(gate.spawn("init", *files).finish().stdout)
    assert len(parse(gate.replay().stdout)) == 3


def test_it_does_not_guess_between_day_and_month(gate):
    files = samples(gate)
    (gate.folder / files[0]).write_text(PAYMENTS.replace("13/01", "02/03"))
    assert "--time-format '%m/%d/%Y" in gate.spawn("init", *files).finish(2).stderr
    written = gate.spawn("init", *files, "--time-format", "%m/%d/%Y %T").finish().stdout
    (gate.folder / "pipeline.toml").write_bytes(written)
    assert {d["time"][:10] for d in parse(gate.replay().stdout)} == {"2026-02-03"}


def test_it_names_the_flag_for_what_it_cannot_tell(gate):
    gate.append("a.jsonl", {"when": 5, "who": "ann"})
    gate.append("b.jsonl", {"when": 4, "name": "bob"})
    assert "--time" in gate.spawn("init", "a.jsonl", "b.jsonl").finish(2).stderr
    assert "--key" in gate.spawn("init", "a.jsonl", "b.jsonl", "--time", "when").finish(2).stderr
    assert "no file" in gate.spawn("init", "a.jsonl", "c.jsonl").finish(1).stderr
    written = gate.spawn("init", "--time", "when", "--key", "name=who", "a.jsonl", "b.jsonl").finish().stdout
    assert tomllib.loads(written.decode())["triggers"]["a"]["needs"] == {"b": {"key": "who"}}


def test_it_writes_how_a_file_was_saved_and_what_marks_a_delete(gate):
    gate.append("orders.jsonl", '{"id": "a", "ts": "2026-01-02", "user": "Zoë"}')
    rows = 'user,ts,title,__deleted\nZoë,2026-01-01,"27\\" matte",false\n'
    gate.append_bytes("users.csv", rows.encode("cp1252"))
    assert "--encoding" in gate.spawn("init", "orders.jsonl", "users.csv").finish(1).stderr
    gate.spawn("init", "orders.jsonl", "users.csv", "--encoding", "windows-1252", "-o", "first.toml").finish()
    assert (
        tomllib.loads((gate.folder / "first.toml").read_text())["sources"]["users"]["changelog"] == "upsert"
    )
    [decision] = parse(gate.spawn("replay", "first.toml", "--strict").finish().stdout)
    assert decision["features"]["users"]["values"] == {"title": '27" matte'}
