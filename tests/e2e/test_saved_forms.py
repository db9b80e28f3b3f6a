"""Files as people save them give the decisions of clean ones, or a message that says what to set."""

import gzip
import json
import subprocess

import pytest
from driver import KEEP, jsonl, order, risk, watermark

ROWS = [("2026-01-13T10:00:00Z", "Zoë", 0.5), ("2026-02-01T15:04:05Z", "bob", 1234.75)]
CSV = "t,user,score\n" + "".join(f"{t},{user},{score}\n" for t, user, score in ROWS)
RECORDS = [risk(t, score, user) for t, user, score in ROWS]
SEMICOLONS = CSV.replace(",", ";")
WANTED = [(t, {"score": score}) for t, _, score in ROWS]


def zstd(data):
    return subprocess.run(["zstd"], input=data, capture_output=True, check=True).stdout


def dated(first, second):
    return SEMICOLONS.replace(ROWS[0][0], first).replace(ROWS[1][0], second)


FORMS = {
    "utf-16.csv": CSV.encode("utf-16"),
    "utf-16be.csv": ("\ufeff" + CSV).encode("utf-16-be"),
    "utf-32.jsonl": jsonl(*RECORDS).decode().encode("utf-32"),
    "windows.csv": CSV.replace("\n", "\r\n"),
    "mac.csv": CSV.replace("\n", "\r"),
    "mac.jsonl": jsonl(*RECORDS).replace(b"\n", b"\r"),
    "title.csv": 'Risk report,,\nT,2026-01-01,\n"Made by ""us""\n,,\n\n' + CSV + ",,\n",
    "sep.csv": "sep=;\n" + SEMICOLONS,
    "header.csv": CSV.replace("t,user,score", " T ,USER,Score "),
    "spaces.csv": CSV.replace(",", ", "),
    "bars.csv": CSV.replace(",", "|"),
    "trailing.csv": CSV.replace("\n", ",\n"),
    "commas.csv": SEMICOLONS.replace("0.5", "0,5").replace("1234.75", "1.234,75"),
    "slashes.csv": dated("2026/1/13 10:00", "2026/02/01 3:04:05 PM"),
    "names.csv": dated("13-Jan-2026 10:00", "February 1, 2026, 3:04:05 pm"),
    "mail.csv": dated("Tue, 13 Jan 2026 11:00:00 +0100", "01/Feb/2026:15:04:05 +0000"),
    "array.json": json.dumps(RECORDS),
    "pretty-array.json": json.dumps(RECORDS, indent=2).encode("utf-8-sig"),
    "pretty.json": "\n".join(json.dumps(record, indent=1) for record in RECORDS),
    "run-together.json": "".join(map(json.dumps, RECORDS)),
    "packed.csv.gz": gzip.compress(CSV[:20].encode()) + gzip.compress(CSV[20:].encode()),
    "unnamed-gzip.csv": gzip.compress(CSV.encode("utf-16")),
    "packed.JSONL.zst": None,
}


def with_risks(gate, name, data, settings=None):
    (gate.folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    gate.append("orders.jsonl", *(order(user, "2026-03-01", user) for _, user, _ in ROWS))
    gate.configure({"sources.risks.path": name} | (settings or {}))


def answers(gate):
    return sorted((d["features"]["risk"]["as_of"], d["features"]["risk"]["values"]) for d in gate.records())


@pytest.mark.parametrize("name", FORMS)
def test_a_saved_form_gives_the_decisions_of_a_clean_file(gate, name):
    with_risks(gate, name, FORMS[name] or zstd(jsonl(*RECORDS)))
    for flags in ((), ("--chunk-bytes", 3)):
        gate.replay("--out", "out", "--strict", *flags)
        assert answers(gate) == WANTED


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16le", "utf-16be"])
@pytest.mark.parametrize("name", ["risks.csv", "risks.jsonl"])
def test_an_encoding_without_a_mark_is_refused_until_it_is_named(gate, name, encoding):
    lines = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
    with_risks(gate, name, (CSV if name.endswith("csv") else lines).encode(encoding))
    assert "`encoding`" in gate.replay("--out", "out", "--strict", status=1).stderr
    gate.configure({"sources.risks.path": name, "sources.risks.encoding": encoding})
    gate.replay("--out", "out", "--strict")
    assert answers(gate) == WANTED


def test_bytes_that_do_not_fit_the_named_encoding_cost_only_their_record(gate):
    data = CSV.encode("cp1252").replace(b"bob", b"b\x81b")
    with_risks(gate, "risks.csv", data, {"sources.risks.encoding": "windows-1252"})
    gate.replay("--out", "out")
    assert [(r["position"], "`encoding`" in r["reason"]) for r in gate.records("rejects")] == [(3, True)]


def test_standard_input_may_be_compressed_and_in_another_encoding(gate):
    settings = {
        "sources.risks.path": "-",
        "sources.risks.format": "csv",
        "sources.risks.encoding": "macintosh",
    }
    with_risks(gate, "piped", gzip.compress(CSV.encode("mac_roman")), settings)
    with (gate.folder / "piped").open("rb") as piped:
        gate.replay("--out", "out", "--strict", stdin=piped)
    assert answers(gate) == WANTED


@pytest.mark.parametrize(
    ("data", "message", "setting"),
    [
        (
            dated("13/01/2026 10:00:00", "01/02/2026 15:04:05"),
            '"%d/%m/%Y %H:%M:%S.%f"',
            ("time_format", "%d/%m/%Y %T"),
        ),
        (SEMICOLONS.replace("0.5", "5,000"), "decimal =", None),
        (CSV.replace(",", "^"), "the nearest name is `t^user^score`", ("delimiter", "^")),
    ],
)
def test_a_form_that_cannot_be_told_is_refused_with_what_settles_it(gate, data, message, setting):
    with_risks(gate, "risks.csv", data)
    assert message in gate.replay("--out", "out", "--strict", status=1).stderr
    if setting:
        gate.configure({"sources.risks.path": "risks.csv", f"sources.risks.{setting[0]}": setting[1]})
        gate.replay("--out", "out", "--strict")
        assert answers(gate) == WANTED


@pytest.mark.parametrize(("mark", "values"), [(",", [1.234, 1234]), (".", [1234, 1.234])])
def test_the_decimal_mark_settles_commas_and_points(gate, mark, values):
    data = SEMICOLONS.replace("0.5", "1,234").replace("1234.75", "1.234")
    with_risks(gate, "risks.csv", data, {"sources.risks.decimal": mark})
    gate.replay("--out", "out", "--strict")
    assert [found["score"] for _, found in answers(gate)] == values


@pytest.mark.parametrize("cells", [("1.234", "12,5"), ("12,5", "1.234"), ("1.234", "1.234.567")])
def test_a_point_that_may_mark_thousands_is_reported(gate, cells):
    settings = {"features.risk.values": None, "features.risk.aggregates.total": "sum(score)"}
    with_risks(gate, "risks.csv", SEMICOLONS.replace("0.5", cells[0]).replace("1234.75", cells[1]), settings)
    assert '"1.234", whose point is read as a decimal mark' in gate.replay("--out", "out").stderr


def test_a_decimal_comma_casts_doubt_on_the_points_of_other_columns(gate):
    with_risks(gate, "risks.csv", "t;user;score;rate\n1;ann;1.500;0,25\n")
    assert '"1.500", whose point is read as a decimal mark' in gate.replay("--out", "out").stderr


def test_a_guess_or_a_skipped_value_is_never_silent(gate):
    settings = {"features.risk.values": None, "features.risk.aggregates.total": "sum(score)"}
    with_risks(gate, "risks.csv", "Title\n" + CSV.replace("0.5", "$5"), settings)
    said = gate.replay("--out", "out").stderr
    assert "taken to be line 2" in said
    assert '"$5", which is not a number' in said


def test_a_header_that_is_refused_is_named_by_its_line(gate):
    with_risks(gate, "risks.csv", "Title\n" + CSV.replace("score", 'sc"ore,"a"b', 1))
    said = gate.replay("--out", "out", status=1).stderr
    assert said.index("taken to be line 2") < said.index("cannot use the CSV header")


@pytest.mark.parametrize("key", ["bob ", " bob", " 17"])
def test_spaces_around_a_key_are_reported(gate, key):
    with_risks(gate, "risks.csv", CSV.replace("bob", key))
    assert f'"user" has "{key}", whose spaces are kept' in gate.replay("--out", "out").stderr


def test_a_field_that_no_record_has_is_reported_with_the_nearest_name(gate):
    gate.configure({"features.risk.values": ["scores", "rare"], "features.risk.key": "user.id"})
    rows = [{"t": t, "user": {"ids": 1}, "score": 1} for t in range(3000)]
    gate.append("risks.jsonl", *rows, rows[-1] | {"rare": 1})
    said = gate.replay("--out", "out").stderr
    assert "has the field `scores`; the nearest name is `score`" in said
    assert "has the field `user.id`; the nearest name is `user.ids`" in said
    assert "`rare`" not in said


def test_a_recording_is_read_to_its_end_before_a_field_counts_as_missing(gate):
    arrivals = {f"sources.{name}.arrival": "t" for name in ("orders", "risks")}
    gate.configure(arrivals | {"features.risk.values": ["scores", "rare"]})
    gate.append("risks.jsonl", risk(1, 1), risk(100, 2), risk(200, 3) | {"rare": 1})
    said = gate.replay("--out", "out").stderr
    assert "has the field `scores`" in said
    assert "`rare`" not in said


def test_cut_off_or_damaged_compression_is_an_error(gate):
    packed = gzip.compress(CSV.encode())
    for data, message in ((packed[:-9], "cut off"), (packed[:-5] + b"x" + packed[-4:], "damaged")):
        with_risks(gate, "risks.csv.gz", data)
        assert message in gate.replay("--out", "out", status=1).stderr


def test_a_compressed_file_is_followed_through_a_restart_and_a_rotation(gate):
    def pack(*names):
        gate.append_bytes("orders.gz", gzip.compress(jsonl(*(order(name, 1) for name in names))))

    gate.configure({"sources.orders.path": "orders.gz"})
    gate.append("risks.jsonl", watermark(9))
    pack("a", "b")
    run = gate.start(*KEEP)
    gate.decision("b")
    pack("c")
    gate.decision("c")
    run.stop()
    pack("d")
    (gate.folder / "orders.gz").rename(gate.folder / "orders.gz.1")
    pack("e")
    run = gate.start(*KEEP)
    gate.decision("e")
    run.stop()
    pack("f")
    gate.start(*KEEP)
    gate.decision("f")
    assert sorted((d["position"], d["id"]) for d in gate.records()) == list(enumerate("abcdef", 1))
