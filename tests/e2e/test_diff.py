"""`tidegate diff` on pipelines, on their decisions, and on another engine's output."""

import gzip
import json
import os
import random
import signal
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from driver import file_size_limit, jsonl, order, parse, risk, unless_sanitized


@pytest.fixture(autouse=True)
def scratch(tmp_path_factory, monkeypatch):
    """TMPDIR, which must be empty again however a command ends."""
    folder = tmp_path_factory.mktemp("scratch")
    monkeypatch.setenv("TMPDIR", str(folder))
    yield folder
    assert list(folder.iterdir()) == []


def decision(name, second=0, values=None, status="found", **more):
    answer = {"status": status, "wait": "complete", "as_of": None, "values": values}
    head = {"trigger": "score", "id": name, "partition": 0, "position": second + 1, "time": at(second)}
    return head | {"degraded": False, "waited_ms": 0, "event": {}, "features": {"card": answer}} | more


def at(second):
    return f"1970-01-01T00:{second // 60:02}:{second % 60:02}Z"


def diff(gate, *arguments, status=1, **options):
    return gate.spawn("diff", *arguments, **options).finish(status)


def report(gate, *arguments, status=1, **options):
    found = json.loads(diff(gate, *arguments, "--json", status=status, **options).stdout)
    assert found["same"] == (status == 0)
    return found


def only_trigger(gate, *arguments, **options):
    [trigger] = report(gate, *arguments, **options)["triggers"].values()
    return trigger


def of_files(gate, old, new, *flags, **options):
    (gate.folder / "old.jsonl").write_bytes(jsonl(*old))
    (gate.folder / "new.jsonl").write_bytes(jsonl(*new))
    return only_trigger(gate, "old.jsonl", "new.jsonl", *flags, **options)


def ids(cases):
    assert cases["count"] == len(cases["examples"])
    return [example["id"] for example in cases["examples"]]


def counts(trigger):
    return {name: cases["count"] for name, cases in trigger["columns"].items()}


def two_pipelines(gate, old=None, new=None):
    """Ann's risk is 1 from second 90, and 9 from 103. Bob has none."""
    gate.append("risks.jsonl", risk(90, 1), risk(103, 9))
    gate.append("orders.jsonl", *(order(f"o-{t}", t) for t in range(100, 105)), order("b", 105, "bob"))
    gate.configure(old)
    (gate.folder / "pipeline.toml").rename(gate.folder / "old.toml")
    gate.configure(new)
    return "old.toml", "pipeline.toml"


def test_a_pipeline_is_the_same_as_itself_and_as_its_decisions(gate):
    both = two_pipelines(gate)
    assert diff(gate, *both, status=0).stdout.decode().splitlines() == [
        "old: old.toml, 6 decisions",
        "new: pipeline.toml, 6 decisions",
        "",
        "review: 6 in both, 0 changed",
        "",
        "The decisions are the same.",
    ]
    gate.replay("--out", "out")
    for decisions in ("out", "out/decisions.jsonl", "out/dec*"):
        assert only_trigger(gate, decisions, "old.toml", status=0)["in_both"] == 6


def test_changed_values_and_statuses_are_counted_with_the_earliest_examples(gate):
    changes = {"triggers.review.needs.risk.max_age": "10s", "triggers.review.where.user": "ann"}
    both = two_pipelines(gate, new=changes)
    assert diff(gate, *both, "--examples", 1).stdout.decode().splitlines()[3:] == [
        "review: 5 in both, 2 changed; 1 only in old",
        "",
        "VALUE        CHANGES",
        "degraded     2",
        "status.risk  2",
        "risk.score   2",
        "",
        "EXAMPLE OF   ID     TIME                  OLD      NEW",
        "degraded     o-101  1970-01-01T00:01:41Z  false    true",
        'status.risk  o-101  1970-01-01T00:01:41Z  "found"  "stale"',
        "risk.score   o-101  1970-01-01T00:01:41Z  1        null",
        "only in old  b      1970-01-01T00:01:45Z",
    ]
    assert only_trigger(gate, *both, "--from", 102, "--to", 105, "--threads", 1)["changed"] == 1
    diff(gate, *both, "--to", 101, status=0)


def test_a_value_that_is_added_or_removed_is_said_once_and_a_renamed_one_can_be_followed(gate):
    both = two_pipelines(gate, new={"features.risk.values": ["t"]})
    found = only_trigger(gate, *both)
    assert (found["added_columns"], found["removed_columns"]) == (["risk.t"], ["risk.score"])
    assert (found["changed"], found["columns"]) == (0, {})
    assert counts(only_trigger(gate, *both, "--column", "risk.score=risk.t")) == {"risk.t": 5}


def test_rules_that_are_added_or_removed_are_named_even_if_they_never_fire(gate):
    def add_rules(name, **conditions):
        for rule, when in conditions.items():
            gate.append(name, f'[[triggers.review.rules]]\nname = "{rule}"\nwhen = "{when}"\nthen = "{rule}"')

    silent = {"triggers.review.output": False, "triggers.review.derive.twice": "2 * $risk.score"}
    old, new = two_pipelines(gate, silent, silent | {"triggers.review.derive.twice": "$risk.score + 1"})
    add_rules(old, risky="$twice > 10", unknown="$twice is null")
    add_rules(new, risky="$twice > 10", early="t < 101", never="false")
    assert report(gate, old, new, status=0)["triggers"] == {}
    assert diff(gate, old, new, "--trigger=review", "--examples=0").stdout.decode().splitlines()[3:] == [
        "review: 6 in both, 4 changed, 4 with another verdict",
        "",
        "OLD VERDICT  NEW VERDICT  DECISIONS",
        "null         early        1",
        "risky        null         2",
        "unknown      null         1",
        "",
        "RULE     OLD  NEW  NEWLY FIRES  STOPS FIRING  NOTE",
        "early    0    1    1            0             added",
        "never    0    0    0            0             added",
        "risky    2    0    0            2",
        "unknown  1    0    0            1             removed",
        "",
        "VALUE          CHANGES",
        "derived.twice  2",
    ]


def test_a_need_that_never_has_values_changes_them_and_does_not_remove_them(gate):
    found = only_trigger(gate, *two_pipelines(gate, new={"triggers.review.needs.risk.key": "id"}))
    assert (counts(found), found["removed_columns"]) == ({"status.risk": 5, "risk.score": 5}, [])


def test_pipelines_write_to_none_of_their_outputs_and_diverted_decisions_count(gate):
    outputs = {f"outputs.{name}": f"{name}.jsonl" for name in ("decisions", "diverted", "late", "rejects")}
    outputs |= {"features.risk.publish.path": "risk.jsonl", "triggers.review.needs.risk.max_age": "10s"}
    hours = {"finalize.h.output": "diverted", "finalize.h.partition": "hourly", "finalize.h.path": "hours"}
    diverts = {"triggers.review.on_degraded": "divert"}
    both = two_pipelines(gate, outputs, outputs | diverts | hours | {"outputs.diverted": None})
    gate.append("risks.jsonl", risk(1, 1, "late"), "{broken")
    gate.append("decisions.jsonl", "a node's line")
    before = {path: path.read_bytes() for path in gate.folder.iterdir()}
    assert only_trigger(gate, *both, status=0)["in_both"] == 6
    assert {p: p.read_bytes() for p in gate.folder.iterdir() if "process-" not in p.name} == before


def test_pipelines_read_topics_and_write_to_none(gate, broker):
    for topic in ("orders", "risks", "decisions"):
        broker.create(topic)
    broker.send("orders", order("k", 104))
    broker.send("risks", risk(90, 1), risk(103, 9))
    settings = broker.settings()
    both = two_pipelines(gate, settings, settings | {"triggers.review.needs.risk.shift": "-5s"})
    [example] = only_trigger(gate, *both)["columns"]["risk.score"]["examples"]
    assert example == {"id": "k", "time": at(104), "old": 9, "new": 1}
    assert broker.reader("decisions").all() == []
    assert broker.committed("orders")[0] < 0


def test_standard_input_can_be_the_source_of_one_pipeline_but_not_of_both(gate):
    both = two_pipelines(gate, new={"sources.orders.path": "-"})
    with (gate.folder / "orders.jsonl").open() as orders:
        assert "different inputs for the source `orders`" in diff(gate, *both, status=0, stdin=orders).stderr
    assert "can be read only once" in diff(gate, "pipeline.toml", "pipeline.toml", status=2).stderr
    os.mkfifo(gate.folder / "pipe")
    gate.configure({"sources.orders.path": "pipe"})
    assert "can be read only once" in diff(gate, "pipeline.toml", "pipeline.toml", status=2).stderr


def test_an_interrupted_replay_reports_nothing_and_leaves_nothing(gate, scratch):
    both = two_pipelines(gate, new={"sources.orders.path": "-"})
    process = gate.spawn("diff", *reversed(both), stdin=subprocess.PIPE)
    [written] = process.until(lambda: list(scratch.glob("*/decisions.jsonl")), "the replay")
    assert written.parent.stat().st_mode & 0o077 == 0
    process.popen.send_signal(signal.SIGINT)
    assert "interrupted" in process.finish(2).stderr
    assert process.stdout == b""
    process.popen.stdin.close()


def test_decisions_are_the_same_in_any_order_however_they_came_about(gate):
    old = [decision(f"p-{n}", n, {"n": n, "m": {"a": 1, "b": [2]}}) for n in range(200)]
    answers = [{"values": {"m": {"b": [2.0], "a": 1}, "n": n}, "status": "found"} for n in range(200)]
    how = {"wait": "idle", "watermark": at(1), "as_of": at(2)}
    new = [
        each | {"waited_ms": 7, "partition": 3, "position": 0, "features": {"card": answer | how}}
        for each, answer in zip(old, answers, strict=True)
    ]
    random.Random(1).shuffle(new)
    gate.append("old.jsonl", *old)
    gate.append_bytes("new.jsonl.gz", gzip.compress(jsonl(*new)))
    assert only_trigger(gate, "old.jsonl", "new.jsonl.gz", status=0)["in_both"] == 200
    assert only_trigger(gate, "old.jsonl", "new.jsonl.gz", "--column", "as_of.card")["changed"] == 200
    process = gate.spawn("diff", "-", "old.jsonl", stdin=subprocess.PIPE)
    process.send(*new)
    process.popen.stdin.close()
    assert b"200 in both" in process.finish().stdout


def test_verdicts_are_counted_from_and_to_and_rules_as_they_start_and_stop_firing(gate):
    def side(*outcomes):
        return [
            decision(f"p-{n}", n, derived={"z": n}, rules=rules.split(), verdict=verdict)
            for n, (verdict, rules) in enumerate(outcomes)
        ]

    old = side(("allow", ""), ("allow", ""), ("decline", "burst far"), ("review", "far odd"), (None, ""))
    new = side(("review", "odd"), ("review", "odd"), ("review", "far"), ("review", "odd far"), ("allow", ""))
    found = of_files(gate, old, new)
    assert (found["changed"], found["verdicts"]["changed"], found["columns"]) == (4, 4, {})
    assert [(each["old"], each["new"], ids(each)) for each in found["verdicts"]["changes"]] == [
        (None, "allow", ["p-4"]),
        ("allow", "review", ["p-0", "p-1"]),
        ("decline", "review", ["p-2"]),
    ]
    assert {
        name: (rule["old"], rule["new"], ids(rule["newly_fires"]), ids(rule["stops_firing"]))
        for name, rule in found["rules"].items()
    } == {"burst": (1, 0, [], ["p-2"]), "odd": (1, 3, ["p-0", "p-1"], [])}


def test_counts_agree_with_a_plain_comparison_and_the_report_with_itself_in_any_order(gate):
    rng = random.Random(2)
    old, new = ({f"p-{n}": (n, rng.randrange(2)) for n in range(900) if rng.randrange(9)} for _ in range(2))
    sides = [[decision(name, n // 3, {"n": v}) for name, (n, v) in side.items()] for side in (old, new)]
    found = of_files(gate, *sides)
    changed = [name for name in old if name in new and old[name] != new[name]]
    assert (found["in_both"], found["changed"]) == (len(old.keys() & new.keys()), len(changed))
    assert found["only_in_old"]["count"] == len(old.keys() - new.keys())
    assert found["only_in_new"]["count"] == len(new.keys() - old.keys())
    assert [example["id"] for example in found["columns"]["card.n"]["examples"]] == changed[:3]
    assert of_files(gate, *(rng.sample(side, len(side)) for side in sides)) == found


def test_repeated_ids_are_reported_and_each_row_finds_its_own(gate):
    old = [decision("a", 1, {"n": 1}), decision("a", 2, {"n": 2}), decision("a", 3, {"n": 3})]
    found = of_files(gate, old, [decision("a", 3, {"n": 4}), old[1]])
    assert found["repeated_ids"]["examples"] == [{"id": "a", "time": at(1), "old": 3, "new": 2}]
    assert found["only_in_old"]["examples"] == [{"id": "a", "time": at(1)}]
    assert found["columns"]["card.n"]["examples"] == [{"id": "a", "time": at(3), "old": 3, "new": 4}]
    theirs = [{"id": "a", "card__n": n} for n in (3, 9, 1, 1)]
    found = of_files(gate, theirs, old)
    assert (found["in_both"], found["changed"], found["only_in_old"]["count"]) == (3, 1, 1)


def differing(gate, pairs, *flags, foreign=True):
    """The pairs of JSON texts, ours and theirs, that are found to differ."""
    ours, theirs = [], []
    for n, (our_text, their_text) in enumerate(pairs):
        line = json.dumps(decision(str(n), n, {"v": "?"}))
        ours.append(line.replace('"?"', our_text))
        theirs.append(f'{{"id":{n},"card.v":{their_text}}}' if foreign else line.replace('"?"', their_text))
    found = of_files(gate, theirs, ours, "--examples", 99, *flags)
    return [pairs[int(name)] for name in ids(found["columns"]["card.v"])]


@pytest.mark.parametrize(
    ("flags", "same", "different"),
    [
        (
            (),
            [
                ("0.3", "0.30000000000000004"),
                ("0", "1e-17"),
                ("1e20", "1.0000000000000002e20"),
                ("12", "12.0"),
            ],
            [("0.3", "0.300001"), ("1767607200001", "1767607200000.0"), (f"{10**37}", f"{10**37 + 1}")],
        ),
        (("--tolerance", "0"), [("0.50", "5e-1")], [("0.3", "0.30000000000000004")]),
        (("--tolerance", "0.01"), [("0.07", "0.06"), ("[1.004]", "[1]")], [("1000", "1000.02"), ("1", "2")]),
        (("--tolerance", "1%"), [("1000", "1009")], [("0.07", "0.06"), ("1000", "1011")]),
    ],
)
def test_numbers_may_differ_by_the_tolerance(gate, flags, same, different):
    assert differing(gate, same + different, *flags, foreign=False) == different


def test_another_engine_may_spell_a_value_in_its_own_way_but_decisions_may_not(gate):
    time = '"2026-01-05T10:00:00Z"'
    same = [("12", '"12.0"'), ('"12.50"', "12.5"), ('""', "null"), ("[]", "null"), ("[]", '"[]"')]
    same += [("null", text) for text in ('""', '"NULL"', '"None"', '"NaN"', '"\\\\N"', '"-Infinity"')]
    same += [("true", "1"), ("true", '"TRUE"'), ("false", '"f"'), ("false", "0.0"), ('"yes"', "true")]
    same += [(time, text) for text in ("1767607200000", '"2026-01-05 10:00:00.000"', '"2026-01-05T11:00+01"')]
    same += [('["a","b"]', text) for text in ('"[\\"a\\", \\"b\\"]"', "\"['a', 'b']\"", '"{a,b}"', '"a;b"')]
    same += [("[1,null]", '["1.0",""]'), ('{"a":1}', '"{\\"a\\":1.0}"')]
    different = [
        ("null", "0"),
        ("0", "null"),
        ('"NA"', "null"),
        ("true", "2"),
        ("true", '"no"'),
        ("7", '"007"'),
    ]
    different += [('"ok"', '"OK"'), (time, "1767607200001"), ('["a","b"]', '"b;a"'), ("false", "null")]
    assert differing(gate, same + different) == different
    assert differing(gate, same, foreign=False) == same
    local = [(time, '"05.01.2026 11:00"'), (time, '"05.01.2026 10:00"')]
    assert (
        differing(gate, local, "--time-zone", "Europe/Berlin", "--time-format", "%d.%m.%Y %H:%M") == local[1:]
    )


JOB = [
    {"txn": "12e3", "cnt": 2, "z": 1.5, "action": "allow", "why": "", "ts": 1_767_607_200, "note": "é"},
    {"txn": "77", "cnt": 5, "z": None, "action": "allow", "why": "far;odd", "ts": 1_767_607_260, "note": "é"},
]
PAIRS = ["--id=txn", "--column=cnt=card.n", "--column=z=derived__z", "--column=action=verdict"]


def our_side(gate):
    first = decision("12e3", 0, {"n": 2}, derived={"z": 1.5}, rules=[], verdict="allow")
    second = decision("77", 1, {"n": 6}, derived={"z": None}, rules=["odd"], verdict="review")
    gate.append(
        "ours.jsonl", first | {"time": "2026-01-05T10:00:00Z"}, second | {"time": "2026-01-05T10:01:00Z"}
    )


def csv_text(rows, delimiter=","):
    lines = [rows[0], *(["" if cell is None else str(cell) for cell in row.values()] for row in rows)]
    return "".join(delimiter.join(line) + "\r\n" for line in lines)


@pytest.mark.parametrize("name", ["job.jsonl", "job.csv", "saved.csv", "job.parquet"])
@pytest.mark.parametrize("is_old", [True, False])
def test_another_engines_output_is_matched_by_id_and_named_columns(gate, name, is_old):
    our_side(gate)
    gate.append("job.jsonl", *JOB)
    gate.append_bytes("job.csv", csv_text(JOB).replace("77,", "77.0,").encode())
    gate.append_bytes(
        "saved.csv", f"Scores\r\n\r\n{csv_text(JOB, '|')}".replace("1.5", "1,5").encode("latin1")
    )
    pq.write_table(pa.Table.from_pylist(JOB), gate.folder / "job.parquet")
    flags = ["--encoding=latin1", "--decimal=,"] if name == "saved.csv" else []
    theirs, ours = ("old", "new") if is_old else ("new", "old")
    sides = (name, "ours.jsonl") if is_old else ("ours.jsonl", name)
    whole = report(gate, *sides, *PAIRS, "--column=why=rules", *flags)
    found = whole["triggers"]["score"]
    assert (found["in_both"], found["changed"], whole[theirs]["not_compared"]) == (2, 1, ["note", "ts"])
    example = {"id": "77", "time": "2026-01-05T10:01:00Z", theirs: 5, ours: 6}
    assert found["columns"] == {"card.n": {"count": 1, "examples": [example]}}
    assert [(each[theirs], each[ours]) for each in found["verdicts"]["changes"]] == [("allow", "review")]
    assert {rule: (its[theirs], its[ours]) for rule, its in found["rules"].items()} == {"far": (1, 0)}
    early = only_trigger(gate, *sides, *PAIRS, "--column=ts=time", "--to=2026-01-05T10:01", *flags, status=0)
    assert (early["old"], early["new"]) == (1, 1)


def test_a_flat_table_needs_no_names_and_a_trigger_must_be_chosen_among_several(gate):
    two_pipelines(gate, new={"triggers.again.source": "orders", "triggers.again.id": "id"})
    rows = [
        {
            "id": each["id"],
            "status__risk": answer["status"],
            "risk__score": (answer["values"] or {}).get("score"),
        }
        for each in parse(gate.replay().stdout)
        for answer in each["features"].values()
    ]
    gate.append_bytes("flat.csv", csv_text(rows).encode())
    assert "--trigger" in diff(gate, "flat.csv", "pipeline.toml", status=2).stderr
    found = only_trigger(gate, "flat.csv", "pipeline.toml", "--trigger", "review", status=0)
    assert found["compared_with"] == {"risk.score": "risk__score", "status.risk": "status__risk"}
    gate.append("named.jsonl", *(row | {"trigger": "review"} for row in rows))
    triggers = report(gate, "named.jsonl", "pipeline.toml")["triggers"]
    assert [(name, each["in_both"], each["new"]) for name, each in triggers.items()] == [
        ("again", 0, 6),
        ("review", 6, 6),
    ]


def test_records_that_cannot_be_used_are_a_difference_and_an_empty_file_is_no_error(gate):
    our_side(gate)
    gate.append("job.jsonl", *JOB, "{broken", {"cnt": 1})
    unusable = report(gate, "job.jsonl", "ours.jsonl", "--id=txn", "--column=z=derived.z")["old"]["unusable"]
    assert unusable["count"] == 2
    assert unusable["examples"][0].startswith("job.jsonl:3: ")
    assert unusable["examples"][1] == "job.jsonl:4: it has no `txn`"
    gate.append("empty.csv")
    assert only_trigger(gate, "ours.jsonl", "empty.csv", *PAIRS)["only_in_old"]["count"] == 2
    assert report(gate, "empty.csv", "empty.csv", status=0)["triggers"] == {}


TROUBLE = {
    "job.jsonl ours.jsonl --id txn --column cnt=card.m": "no `card.m`; did you mean `card.n`?",
    "job.jsonl ours.jsonl --id txn --column acton=verdict": "has no `acton`; did you mean `action`?",
    "job.jsonl ours.jsonl --id txm --column action=verdict": "with --id; did you mean `txn`?",
    "job.jsonl ours.jsonl --id txn": "pair them with --column",
    "job.jsonl ours.jsonl --column z=verdict --column cnt=verdict": "already paired",
    "job.jsonl ours.jsonl --column z=": "is not THEIRS=OURS",
    "job.jsonl job.jsonl": "neither",
    "ours.jsonl ours.jsonl --id txn": "--id is for another engine's output",
    "ours.jsonl ours.jsonl --trigger scor": "did you mean `score`?",
    "pipeline.toml pipeline.toml --trigger reviw": "did you mean `review`?",
    "ours.jsonl ours.jsonl --tolerance much": "--tolerance: `much`",
    "ours.jsonl ours.jsonl --time-zone Mars": "`Mars` is not a known time zone",
    "ours.jsonl ours.jsonl --encoding runes": "--encoding: `runes`",
    "ours.jsonl ours.jsonl --from noonish": "--from: ",
    "ours.jsonl absent.jsonl": "absent.jsonl",
    "ours.jsonl absent.toml": "absent.toml",
    "ours.jsonl words.txt": "words.txt:1: ",
    "ours.jsonl cut.jsonl.gz": "cut.jsonl.gz",
    "ours.jsonl pipeline.toml": "error: pipeline.toml: source risks",
    "- -": "only one side",
}


@pytest.mark.parametrize("arguments", TROUBLE)
def test_trouble_exits_2_with_its_cause(gate, arguments):
    our_side(gate)
    gate.append("job.jsonl", *JOB)
    gate.append("words.txt", "some words")
    gate.append_bytes("cut.jsonl.gz", gzip.compress((gate.folder / "ours.jsonl").read_bytes())[:-9])
    (gate.folder / "risks.jsonl").unlink()
    process = diff(gate, *arguments.split(), status=2)
    assert TROUBLE[arguments] in process.stderr
    assert process.stdout == b""


@unless_sanitized("its reports are files too")
def test_a_full_temporary_folder_is_an_error_and_not_a_report(gate):
    gate.append("ours.jsonl", *(decision(f"p-{n}", n) for n in range(500)))
    process = diff(gate, "ours.jsonl", "ours.jsonl", status=2, preexec_fn=file_size_limit(4096))
    assert "set TMPDIR" in process.stderr


def test_users_text_cannot_act_on_a_terminal(gate):
    text = "\x1b[2J\x9b\u202e\n"
    old, new = (
        decision(text, 0, {text: text * size}, trigger=text, rules=[text] * size, verdict=text * size)
        for size in (0, 999)
    )
    found = of_files(gate, [old], [new | {"derived": {text: 1}}])
    assert found["columns"][f"card.{text}"]["examples"][0]["new"] == text * 999
    assert gate.processes[-1].stdout.decode().strip().isprintable()
    lines = diff(gate, "old.jsonl", "new.jsonl").stdout.decode().split("\n")
    assert all(line.isprintable() and len(line) < 500 for line in lines)
