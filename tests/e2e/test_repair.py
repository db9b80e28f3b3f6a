"""`tidegate repair` on a running node, with real files, a real topic, a real Redis and real kills."""

import json
import random
import subprocess

import pytest
from driver import KEEP, Gate, jsonl, watermark

SLICED = {"sources.risks.slice": "region"}


def risk(t, user, score, region="eu", **more):
    return {"t": t, "region": region, "user": user, "score": score} | more


class Node:
    """A running gate, and the repair of its slice `eu`."""

    def __init__(self, gate, settings, flags=KEEP, scope=("--slice", "eu")):
        self.gate, self.flags, self.scope = gate, flags, scope
        self.asked = 0
        gate.configure(settings)
        self.start()

    def start(self):
        self.process = self.gate.start(*self.flags, "--listen", "127.0.0.1:0")
        self.address = self.process.address()
        self.process.until(lambda: self.run("status", status=None).stdout, "its recovery")

    def crash(self):
        assert self.process.kill()
        self.start()

    def run(self, step, *words, status=0):
        command = self.gate.spawn("repair", step, "risks", *words, *self.scope, "--connect", self.address)
        command.until(lambda: command.ended, "its end")
        return command if status is None else command.finish(status)

    def repair(self, step, *words, status=0):
        return json.loads(self.run(step, *words, "--json", status=status).stdout)

    def export(self, *records, flags=(), status=0):
        (self.gate.folder / "export.jsonl").write_bytes(jsonl(*records))
        return self.repair("start", "--file", "export.jsonl", *flags, status=status)

    def answers(self, t, users, region="eu"):
        """What triggers at this time are told."""
        names = [f"o-{self.asked + index}" for index in range(len(users))]
        self.asked += len(users)
        orders = ({"id": n, "t": t, "user": u, "region": region} for n, u in zip(names, users, strict=True))
        self.gate.append("orders.jsonl", *orders)

        def decided():
            found = {d["id"]: d["features"] for d in self.gate.records()}
            return all(name in found for name in names) and [found[name] for name in names]

        return self.process.until(decided, "decisions")

    def scores(self, t, *users, region="eu"):
        return [(one["risk"]["values"] or {}).get("score") for one in self.answers(t, users, region)]

    def feed(self, *records, until, file="risks.jsonl"):
        """Returns once they have been read."""
        self.gate.append(file, *records, watermark(until))
        self.answers(until - 1, ["nobody"])


def test_a_swap_is_compared_rolled_back_and_never_changes_a_released_decision(gate):
    node = Node(gate, SLICED)
    node.feed(risk(1, "ann", 99), risk(1, "ann", 5, "us"), risk(2, "bob", 99), risk(5, "bob", 21), until=10)
    assert node.scores(9, "ann") == [99]
    released = gate.written()

    report = node.export(risk(1, "ann", 10), risk(1, "ann", 77, "us"), risk(2, "bob", 20), risk(3, "cyd", 30))
    feature = report["features"]["risk"]
    assert (report["state"], report["records_read"], report["records_used"]) == ("ready", 4, 3)
    assert [feature[name] for name in ("live_entities", "staged_entities", "kept_live")] == [2, 3, 1]
    assert [feature[f"{view}_newest"][-3:] for view in ("live", "replayed", "staged")] == [
        "05Z",
        "03Z",
        "05Z",
    ]
    assert node.scores(9, "ann", "cyd") == [99, None]
    assert b'"ann": live {"score":99}' in node.run("status").stdout

    assert node.repair("swap")["state"] == "swapped"
    assert node.scores(9, "ann", "bob", "cyd") + node.scores(9, "ann", region="us") == [10, 21, 30, 5]
    (key,) = node.repair("compare", "ann")["keys"]
    assert (key["live"]["values"], key["old"]["values"], key["differs"]) == (
        {"score": 10},
        {"score": 99},
        True,
    )

    assert node.repair("rollback")["state"] == "rolled_back"
    assert node.scores(9, "ann", "bob", "cyd") == [99, 21, None]
    assert gate.written().startswith(released)


def test_each_check_refuses_a_swap_until_it_is_allowed_for(gate):
    node = Node(gate, SLICED, flags=("--out", "out"))
    node.feed(risk(1, "ann", 99), risk(1, "bob", 99), until=10)
    report = node.export(risk(1, "ann", 10), risk(1, "ann", 11), "\x1b[2Jjunk", status=1)
    assert [check.split(":")[0] for check in report["failed_checks"]] == ["rejects", "entities", "duplicates"]
    allowances = ["--allow-rejects=1", "--allow-missing=1", "--allow-duplicates=1"]
    for left_out in allowances:
        refused = node.run("swap", *(flag for flag in allowances if flag != left_out), status=1)
        assert left_out.replace("=", " ") in refused.stderr
    assert node.scores(9, "ann") == [99]
    node.repair("swap", *allowances)
    assert node.scores(9, "ann", "bob") == [11, 99]


def test_steps_out_of_turn_and_wrong_names_leave_the_node_running(gate):
    node = Node(gate, SLICED)
    node.feed(risk(1, "ann", 99), until=10)
    for step in ("swap", "rollback", "discard"):
        assert "state is `none`" in node.run(step, status=1).stderr
    assert "PARTITION:POSITION" in node.run("start", "--from", "soon", status=2).stderr
    assert "partitions 0 to 0" in node.run("start", "--from", "3:1", status=2).stderr
    assert "needs --file" in node.run("start", "--partial", status=2).stderr
    assert "no regular file" in node.repair("start", "--file", "absent.jsonl", status=1)["message"]
    assert b"A repair cannot help" in node.run("start", status=1).stdout
    node.export(risk(1, "ann", 10))
    assert "`discard` it first" in node.run("start", status=1).stderr
    assert "key of 2 fields" in node.run("compare", "a", "b", status=2).stderr
    node.scope = ()
    assert "name one with --slice" in node.run("start", status=2).stderr
    assert node.scores(9, "ann") == [99]


def test_a_pipe_is_not_read_a_second_time(gate):
    gate.configure(SLICED | {"sources.risks.path": "-"})
    process = gate.start("--out", "out", "--listen", "127.0.0.1:0", stdin=subprocess.PIPE)
    address = process.address()
    gate.append("orders.jsonl", {"id": "a", "t": 1})
    gate.decision("a")
    refused = gate.spawn("repair", "start", "risks", "--slice", "eu", "--connect", address).finish(1)
    assert "give an export with --file" in refused.stderr


def test_a_log_mended_in_place_is_read_in_the_slices_own_partition_from_the_verified_position(gate):
    gate.append("us.jsonl", *(risk(1, f"u{n}", n, "us") for n in range(50)))
    partitions = {"sources.risks.slices.eu": [0], "sources.risks.slices.us": [1]}
    node = Node(gate, SLICED | partitions | {"sources.risks.path": ["risks.jsonl", "us.jsonl"]})
    padding = [risk(1, f"u{n}", n) for n in range(200)]
    node.feed(*padding, risk(1, "ann", 99), risk(1, "bob", 99), *padding, until=10)

    def mend(wrong, right):
        with (gate.folder / "risks.jsonl").open("r+b") as file:
            file.seek(file.read().index(jsonl(wrong)))
            file.write(jsonl(right))

    mend(risk(1, "ann", 99), risk(1, "ann", 10))
    assert node.repair("start")["records_read"] == 403
    node.repair("swap")
    node.repair("discard")
    node.crash()

    mend(risk(1, "bob", 99), risk(1, "bob", 20))
    node.feed(risk(11, "cyd", 30), until=20)
    assert node.repair("start", status=1)["records_read"] == 2
    assert node.repair("start", "--from", "203", status=1)["records_used"] == 201
    assert node.repair("start", "--from", "0:202")["features"]["risk"]["differing"] == 1
    node.repair("discard")
    assert node.repair("start", "--from", "start")["records_read"] == 405
    node.repair("swap")
    assert node.scores(19, "ann", "bob", "cyd", "u7") == [10, 20, 30, 7]


def test_each_window_and_the_folded_rows_are_repaired(gate):
    aggregates = {"median": "median(score)", "variance": "variance(score)", "last": "last(score, 2)"}
    settings = SLICED | {"features.risk.values": None, "features.risk.windows": ["3s", "1h"]}
    settings |= {f"features.risk.aggregates.{name}": text for name, text in aggregates.items()}
    ever = {
        "source": "risks",
        "key": "user",
        "aggregates.first": "first(score)",
        "aggregates.sd": "stddev(score)",
    }
    settings |= {f"features.ever.{name}": value for name, value in ever.items()} | {
        "features.ever.where.user": "ann"
    }
    node = Node(
        gate,
        settings | {"triggers.review.needs.ever.until": "complete", "triggers.review.expire_after": "1s"},
    )
    node.feed(*(risk(t, "ann", 99) for t in range(1, 100)), until=100)
    node.export(*(risk(t, "ann", t) for t in range(1, 100)))
    node.repair("swap")
    node.crash()
    [answer] = node.answers(99, ["ann"])
    assert answer["ever"]["values"] == {"first": 1, "sd": 825**0.5}
    assert list(answer["risk"]["values"].values()) == [98, 1, [99, 98], 50, 825, [99, 98]]


def test_a_source_without_slices_is_repaired_whole_from_a_part_of_its_rows(gate):
    sums = {"features.risk.values": None, "features.risk.aggregates.score": "sum(score)"}
    node = Node(gate, sums, scope=())
    node.feed(risk(1, "ann", 1), risk(2, "ann", 90), risk(3, "ann", 3), risk(3, "bob", 7), until=10)
    node.export(risk(2, "ann", 2), flags=["--partial"])
    node.repair("swap")
    node.crash()
    assert node.scores(9, "ann", "bob") == [6, 7]


def test_an_old_export_does_not_bring_a_deleted_row_back(gate):
    table = {"sources.risks.changelog": "upsert", "sources.risks.primary_key": "row"}
    sums = {"features.risk.values": None, "features.risk.aggregates.score": "sum(score)"}
    node = Node(gate, SLICED | table | sums | {"triggers.review.expire_after": "1s"})
    node.feed(
        risk(1, "ann", 5, row=1), risk(1, "ann", 90, row=2), risk(2, "ann", 5, row=1, op="-D"), until=10
    )
    for t in range(11, 40, 3):
        node.feed(*(risk(t, "bob", t, row=row) for row in range(3, 60)), until=t + 1)
    node.export(risk(1, "ann", 5, row=1), risk(1, "ann", 2, row=2))
    node.repair("swap")
    assert node.scores(38, "ann") == [2]


SUM = {"aggregates.score": "sum(score)", "aggregates.rows": "count()"}
SHAPES = {
    "append": (
        {},
        {
            "risk": {"values": ["score"]},
            "total": SUM,
            "recent": SUM | {"window": "40s"},
            "closed": SUM | {"tumble": "20s"},
        },
    ),
    "upsert": (
        {"sources.risks.changelog": "upsert", "sources.risks.primary_key": "row"},
        {"risk": {"values": ["score"]}, "total": SUM, "high": SUM | {"where.high": True}},
    ),
}


@pytest.mark.parametrize("changelog", SHAPES)
def test_through_kills_every_kind_of_feature_answers_as_a_backfill_of_the_view_that_is_live(gate, changelog):
    source, features = SHAPES[changelog]
    settings = SLICED | source | {"sources.risks.out_of_order": "3s", "triggers.review.expire_after": "15s"}
    for name, feature in features.items():
        for setting, value in ({"source": "risks", "key": "user"} | feature).items():
            settings[f"features.{name}.{setting}"] = value
        settings[f"triggers.review.needs.{name}.until"] = "complete"
    settings |= {"features.total.publish.path": "total.jsonl", "features.total.publish.changelog": "retract"}
    rng = random.Random(changelog)
    users = [f"u{n}" for n in range(8)]
    logs = {"right": [], "wrong": []}
    node = Node(gate, settings)

    def traffic(start, spoiled=False):
        fed = []
        for n in range(150):
            row = risk(
                start + n / 5 - rng.randrange(3) + n / 1000,
                rng.choice(users),
                rng.randrange(100),
                rng.choice(["eu", "us"]),
            )
            row |= {
                "row": rng.randrange(25),
                "high": rng.random() < 0.5,
                "op": rng.choice(["+U"] * 5 + ["-D"]),
            }
            logs["right"].append(row)
            if spoiled and row["region"] == "eu" and n % 3 == 0:
                row = row | {"score": 1000} | ({"user": rng.choice(users)} if changelog == "upsert" else {})
            fed.append(row)
        logs["wrong"] += fed
        node.feed(*fed, until=start + 31)

    def assert_answers_as(log, t):
        with Gate(gate.folder / f"backfill-{t}-{log}") as backfill:
            backfill.configure(settings)
            backfill.append("risks.jsonl", *logs[log])
            asked = [(region, at) for at in (t - 8, t) for region in ("eu", "us")]
            orders = [{"t": at, "user": user, "region": region} for region, at in asked for user in users]
            backfill.append("orders.jsonl", *(order | {"id": n} for n, order in enumerate(orders)))
            backfill.replay("--out", "out")
            wanted = [d["features"] for d in sorted(backfill.records(), key=lambda d: int(d["id"]))]
        assert [answer for region, at in asked for answer in node.answers(at, users, region)] == wanted
        return {user: answer["total"]["values"] for user, answer in zip(users, wanted[16:24], strict=True)}

    def published():
        table = {}
        for change in gate.records("feature-total"):
            if change.get("slice") != "eu" or "op" not in change:
                continue
            if change["op"] in ("-U", "-D"):
                assert table.pop(change["key"]) == change["values"]
            else:
                assert table.setdefault(change["key"], change["values"]) is change["values"]
        return {user: table.get(user, {"score": 0, "rows": 0}) for user in users}

    traffic(100)
    traffic(135, spoiled=True)
    traffic(170)
    node.export(*(row for row in logs["right"] if row["t"] < 190), flags=["--no-wait"])
    node.crash()
    assert node.repair("status", "--wait")["state"] == "ready"
    traffic(205)
    assert_answers_as("wrong", 235)
    node.repair("swap")
    assert_answers_as("right", 235)
    node.crash()
    traffic(240)
    totals = assert_answers_as("right", 270)
    node.process.until(lambda: published() == totals, "the corrected totals")
    node.crash()
    node.repair("rollback")
    assert_answers_as("wrong", 270)
    node.crash()
    traffic(275)
    totals = assert_answers_as("wrong", 305)
    node.process.until(lambda: published() == totals, "the old totals")


def storing(redis, layout="hash"):
    store = {"redis": redis.url, "key": "{region}:{user}", "format": layout}
    return (
        SLICED
        | {f"features.risk.publish.store.{name}": value for name, value in store.items()}
        | {"features.risk.publish.path": "notes.jsonl"}
    )


@pytest.mark.parametrize("layout", ["hash", "json"])
def test_a_store_gets_only_what_differs_and_keeps_what_is_newer(gate, redis, layout):
    def stored(key):
        if layout == "hash":
            return json.loads(redis("HGET", key, "score") or "null")
        return json.loads(redis("GET", key) or "{}").get("score")

    node = Node(gate, storing(redis, layout))
    users = ["ann", "bob", "cyd", "dan", "eve"]
    node.feed(*(risk(1, user, 1, region) for user in users for region in ("eu", "us")), until=10)
    node.process.until(lambda: redis("DBSIZE") == "10", "the writes")
    redis("DEL", "eu:bob", "us:bob")
    if layout == "hash":
        redis("HSET", "eu:cyd", "$version", "f" * 36, "score", 500)
    else:
        redis("SET", "eu:cyd", '{"$version":"' + "f" * 36 + '","score":500}')

    export = [
        risk(2, "ann", 2),
        risk(1, "bob", 1),
        risk(1, "cyd", 3),
        risk(1, "dan", 1),
        risk(1, "eve", 1),
        risk(1, "fay", 6),
    ]
    assert node.export(*export)["features"]["risk"]["store_differing"] == 3
    node.feed(risk(11, "dan", 4), risk(11, "dan", 4, "us"), until=20)
    node.process.until(lambda: stored("us:dan") == 4, "the other slice's write")
    assert stored("eu:dan") == 1
    assert not any(
        note.get("$watermark", "").endswith("20Z") and note.get("slice") != "us"
        for note in gate.records("feature-risk")
    )

    writes = redis.calls("evalsha")
    report = node.repair("swap")
    assert (report["store_written"], report["store_kept"], redis.calls("evalsha") - writes) == (4, 1, 4)
    assert [stored(f"eu:{user}") for user in [*users, "fay"]] == [2, 1, 500, 4, 1, 6]
    assert stored("us:bob") is None
    node.process.until(
        lambda: gate.records("feature-risk")[-1].get("$watermark", "").endswith("20Z"), "its watermark"
    )

    assert node.repair("rollback")["store_written"] == 2
    assert [stored(f"eu:{user}") for user in [*users, "fay"]] == [1, 1, 500, 4, 1, None]


def test_store_writes_that_a_kill_cut_short_are_finished(gate, redis):
    keys = 1500
    node = Node(gate, storing(redis))
    node.feed(*(risk(1, f"u{n}", 1) for n in range(keys)), until=10)
    node.process.until(lambda: redis("DBSIZE") == str(keys), "the writes")
    redis("FLUSHALL")
    assert node.repair("start")["features"]["risk"]["store_differing"] == keys

    # The store lets only some keys be read, so the writes stop among them.
    some = [f"~eu:u{n}" for n in range(1, keys)]
    redis("ACL", "SETUSER", "default", "resetkeys", *some)
    assert node.repair("swap", "--no-wait")["writing_store"]
    node.process.until(lambda: "waits for its store" in node.process.stderr, "the writes to stop")
    assert node.process.kill()
    written = int(redis("DBSIZE"))
    assert written < keys
    redis("ACL", "SETUSER", "default", "allkeys")
    node.start()
    report = node.repair("status", "--wait")
    assert (report["state"], report["store_written"], redis("DBSIZE")) == (
        "swapped",
        keys - written,
        str(keys),
    )


def test_a_topic_is_replayed_to_refill_a_lost_store(gate, broker, redis):
    broker.create("risks", 2)
    topic = {
        "sources.risks.path": None,
        "sources.risks.kafka": broker.name("risks"),
        "sources.risks.slices.eu": [1],
    }
    node = Node(
        gate,
        storing(redis)
        | topic
        | {name: value for name, value in broker.settings().items() if name.startswith("kafka.")},
    )
    producer = broker.producer()
    for partition, record in [(0, risk(1, "ann", 5, "us")), (1, risk(1, "ann", 1)), (1, risk(2, "bob", 2))]:
        producer.produce(broker.name("risks"), json.dumps(record), partition=partition)
    producer.flush()
    node.process.until(lambda: redis("DBSIZE") == "3", "the writes")
    assert node.repair("start", status=1)["records_read"] == 2
    redis("FLUSHALL")
    assert node.repair("start")["features"]["risk"]["store_differing"] == 2
    node.repair("swap")
    assert (sorted(redis("KEYS", "*").split()), redis("HGET", "eu:bob", "score")) == (
        ["eu:ann", "eu:bob"],
        "2",
    )
