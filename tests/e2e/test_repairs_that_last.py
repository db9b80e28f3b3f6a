"""A repair counts once when the log catches up, and outlasts rebuilds and restored backups."""

import re
import shutil

import pytest
from driver import KEEP, ROOT
from frozen import started, write_input
from test_repair import SLICED, Node, risk, storing

SUMS = SLICED | {
    "features.risk.values": None,
    "features.risk.aggregates.score": "sum(score)",
    "features.risk.window": "100s",
}
LONGER = {"features.risk.window": "200s"}
SHOPS = {
    "features.shops.source": "risks",
    "features.shops.key": "shop",
    "features.shops.aggregates.score": "sum(score)",
    "triggers.review.needs.shops.key": "user",
}
EXTENTS = pytest.mark.parametrize("extent", [["--partial"], []], ids=["partial", "whole"])


def redeploy(node, settings):
    node.process.stop()
    node.gate.configure(settings)
    node.start()


def swap_in(node, *records, flags=()):
    node.export(*records, flags=flags)
    node.repair("swap")
    (node.gate.folder / "export.jsonl").unlink()


def preview(gate):
    return gate.spawn("check", "pipeline.toml", "--state", "state").finish().stdout.decode()


@EXTENTS
def test_an_export_that_is_ahead_of_a_stalled_feed_fails_its_check(gate, extent):
    node = Node(gate, SUMS)
    node.feed(risk(1, "ann", 1), until=10)
    rows = [risk(1, "ann", 1), risk(11, "ann", 20), risk(12, "ann", 300)]
    (check,) = node.export(*rows, flags=extent, status=1)["failed_checks"]
    assert "gives `risk` 2 rows that the log has yet to deliver" in check
    node.feed(*rows[1:], until=20)
    assert "ahead of the log" in node.run("swap", "--allow-duplicates=9", status=1).stderr
    assert node.scores(19, "ann") == [321]


@EXTENTS
def test_rows_that_an_export_added_count_once_when_the_log_delivers_them_late(gate, extent):
    node = Node(gate, SUMS)
    node.feed(risk(1, "ann", 1), until=10)
    node.export(
        risk(1, "ann", 1), risk(2, "ann", 20), risk(3, "ann", 300), risk(4, "ann", 4000), flags=extent
    )
    node.feed(risk(2, "ann", 20), until=20)
    node.repair("swap")
    node.feed(risk(3, "ann", 50_000), risk(3, "ann", 300), until=30)
    node.crash()
    # The export gave one such row, so a second is another event.
    node.feed(risk(4, "ann", 4000), risk(3, "ann", 300), until=40)
    assert node.scores(39, "ann") == [54_621]
    node.repair("rollback")
    assert node.scores(39, "ann") == [54_621]


def test_late_repeats_stay_out_of_later_replays_and_rebuilds(gate):
    node = Node(gate, SUMS)
    node.feed(risk(1, "ann", 1), until=10)
    swap_in(node, risk(2, "ann", 20), risk(3, "ann", 300), flags=["--partial"])
    node.repair("discard")
    node.feed(risk(2, "ann", 20), until=20)
    assert node.scores(19, "ann") == [321]
    assert node.repair("start", status=1)["state"] == "nothing_newer"
    redeploy(node, SUMS | LONGER)
    node.feed(risk(3, "ann", 300), until=30)
    assert node.scores(29, "ann") == [321]


def test_a_replay_of_the_log_drops_resent_records_as_the_live_reading_did(gate):
    node = Node(gate, SUMS | {"sources.risks.dedup.id": "id", "sources.risks.dedup.within": "1h"})
    node.feed(risk(1, "ann", 1, id=1), risk(1, "ann", 1, id=1), risk(2, "bob", 900, id=2), until=10)
    assert node.repair("start", status=1)["state"] == "nothing_newer"
    swap_in(node, risk(2, "bob", 2, id=2), flags=["--partial"])
    node.repair("discard")
    node.feed(risk(1, "ann", 1, id=1), risk(11, "bob", 20, id=3), until=20)
    assert node.repair("start", status=1)["state"] == "nothing_newer"
    assert node.scores(19, "ann", "bob") == [1, 22]


@EXTENTS
def test_a_rebuilt_feature_keeps_an_export_whose_file_is_gone(gate, extent):
    node = Node(gate, SUMS)
    node.feed(risk(1, "ann", 1), risk(2, "ann", 900), risk(2, "ann", 7, "us"), risk(5, "ann", 300), until=10)
    swap_in(node, risk(1, "ann", 1), risk(2, "ann", 20), flags=extent)
    node.feed(risk(2, "ann", 4000), until=20)
    gate.configure(SUMS | LONGER)
    told = preview(gate)
    assert "export.jsonl`: the state holds its records for `risks, slice eu`, and the rebuild applies" in told
    assert "can no longer be rolled back" in told
    redeploy(node, SUMS | LONGER)
    assert node.scores(19, "ann") + node.scores(19, "ann", region="us") == [4321, 7]
    node.crash()
    assert node.scores(19, "ann") == [4321]
    assert node.repair("start", status=1)["state"] == "nothing_newer"
    redeploy(node, SUMS)
    assert node.scores(19, "ann") == [4321]


def test_a_new_feature_with_another_key_gets_the_corrected_records(gate):
    node = Node(gate, SUMS)
    node.feed(risk(1, "ann", 900, shop="a"), risk(1, "bob", 1, shop="b"), until=10)
    swap_in(node, risk(1, "ann", 20, shop="b"), flags=["--partial"])
    redeploy(node, SUMS | SHOPS)
    answers = node.answers(9, ["a", "b", "ann"])
    assert [answer["shops"]["values"]["score"] for answer in answers] == [0, 21, 0]
    assert answers[2]["risk"]["values"] == {"score": 20}


def test_a_partial_export_does_not_take_out_another_users_row_of_the_same_shop_and_time(gate):
    node = Node(gate, SUMS | SHOPS)
    node.feed(risk(1, "ann", 900, shop="a"), risk(1, "bob", 1, shop="a"), until=10)
    (check,) = node.export(risk(1, "ann", 20, shop="a"), flags=["--partial"], status=1)["failed_checks"]
    assert "`shops` would lose 1 other row" in check
    node.repair("discard")
    swap_in(node, risk(1, "ann", 20, shop="a"), risk(1, "bob", 1, shop="a"), flags=["--partial"])
    assert node.answers(9, ["a"])[0]["shops"]["values"] == {"score": 21}


def test_a_feature_that_is_first_published_after_a_repair_never_shows_the_wrong_value(gate):
    node = Node(gate, SLICED)
    node.feed(risk(1, "ann", 99), risk(2, "ann", 20), until=10)
    swap_in(node, risk(1, "ann", 10), flags=["--partial"])
    redeploy(node, SLICED | {"features.risk.publish.path": "risk.jsonl"})

    def published():
        return [line["values"]["score"] for line in gate.records("feature-risk") if "op" in line]

    node.process.until(lambda: 20 in published(), "the changes")
    assert published() == [10, 20]


def test_a_rebuild_warns_of_old_records_that_it_cannot_use(gate):
    gate.append("risks.jsonl", risk(1, "ann", 1, version=1), risk(2, "ann", 2))
    gate.replay(*KEEP)
    gate.configure({"sources.risks.revision": "version"})
    assert "a rebuild of `risks` leaves out" in gate.replay(*KEEP).stderr
    assert gate.records("rejects") == []


def test_a_rebuilt_table_keeps_an_export_and_the_changes_since(gate):
    table = SUMS | {"sources.risks.changelog": "upsert", "sources.risks.primary_key": "row"}
    node = Node(gate, table)
    node.feed(risk(1, "bob", 900, row=1), risk(1, "ann", 900, row=2), until=10)
    swap_in(node, risk(1, "ann", 1, row=1), risk(1, "ann", 2, row=2))
    node.feed(risk(11, "ann", 20, row=2), until=20)
    redeploy(node, table | LONGER)
    assert node.scores(19, "ann", "bob") == [21, 0]


@pytest.mark.parametrize(
    ("start", "then", "scores"),
    [
        ("export", ["swap"], [2, 3]),
        ("export", ["swap", "discard"], [2, 3]),
        ("export", ["swap", "rollback"], [1, 1]),
        ("export", ["discard"], [1, 1]),
        ("export", [], [1, 1]),
        ("log", ["swap"], [900, 900]),
        ("log", ["swap", "rollback"], [1, 1]),
    ],
    ids=lambda value: value if isinstance(value, str) else "-".join(map(str, value)),
)
def test_a_rebuild_gives_what_a_second_repair_left_live(gate, start, then, scores):
    node = Node(gate, SUMS)
    node.feed(risk(1, "ann", 900), risk(1, "bob", 900), until=10)
    swap_in(node, risk(1, "ann", 1), risk(1, "bob", 1))
    node.repair("discard")
    if start == "export":
        node.export(risk(1, "ann", 2), risk(2, "bob", 2), flags=["--partial"])
    else:
        node.repair("start", "--from", "start")
    for step in then:
        node.crash()
        node.repair("status", "--wait")
        node.repair(step)
    assert node.scores(9, "ann", "bob") == scores
    redeploy(node, SUMS | LONGER)
    assert node.scores(9, "ann", "bob") == scores


def test_a_rebuild_is_refused_where_an_earlier_version_kept_no_export(gate):
    story = ROOT / "tests/frozen/format-1"
    shutil.copytree(story / "saved", gate.folder, dirs_exist_ok=True)
    for path in (story / "before").iterdir():
        write_input(gate, path)
    with started(gate, story) as node:
        node.holds(3)
    pipeline = gate.folder / "pipeline.toml"
    text = pipeline.read_text().replace("${REDIS}", "redis://127.0.0.1:1")
    pipeline.write_text(text.replace('values = ["price"]', 'values = ["price"], where = "price > 0"'))
    assert "would lack what an export gave the slice" in gate.replay(*KEEP, status=1).stderr


def test_a_correction_that_fails_where_takes_the_old_row_out(gate):
    paid = SUMS | {"features.risk.where.paid": True}
    node = Node(gate, paid)
    node.feed(risk(1, "ann", 1, paid=True), risk(2, "ann", 900, paid=True), until=10)
    swap_in(node, risk(2, "ann", 900, paid=False), flags=["--partial"])
    assert node.scores(9, "ann") == [1]
    redeploy(node, paid | LONGER)
    assert node.scores(9, "ann") == [1]


@EXTENTS
def test_an_export_with_a_part_of_the_folded_rows_fails_its_check(gate, extent):
    node = Node(gate, SUMS | {"features.risk.window": None, "triggers.review.expire_after": "1s"})
    rows = [risk(t, "ann", 1) for t in range(1, 200)]
    node.feed(*rows[:99], until=100)
    node.feed(*rows[99:], until=200)
    rows[50]["score"] = 2
    (check,) = node.export(*rows[50:], flags=extent, status=1)["failed_checks"]
    assert check.startswith("folded rows: `risk` keeps only totals of its old rows, and for 1 key")
    node.repair("discard")
    swap_in(node, *rows)
    assert node.scores(199, "ann") == [200]


@pytest.mark.parametrize("readers", ["file", "store", "topic"])
def test_a_backup_from_before_a_repair_is_refused(gate, request, readers):
    settings, flags = SLICED | {"features.risk.publish.path": "risk.jsonl"}, KEEP
    if readers == "store":
        settings = storing(request.getfixturevalue("redis")) | {"features.risk.publish.path": None}
    if readers == "topic":
        broker = request.getfixturevalue("broker")
        broker.create("risk")
        settings = SLICED | {name: value for name, value in broker.settings().items() if "kafka." in name}
        settings |= {"features.risk.publish.kafka": broker.name("risk"), "kafka.delivery": "at_least_once"}
    if readers != "file":
        settings, flags = settings | {"outputs.decisions": "out/decisions.jsonl"}, ("--state", "state")
    node = Node(gate, settings, flags)
    node.feed(risk(1, "ann", 99), until=10)
    gate.spawn("state", "backup", "state", "before").finish()
    swap_in(node, risk(1, "ann", 10))
    node.feed(until=20)
    node.process.stop()
    gate.spawn("state", "backup", "state", "after").finish()

    def restore(backup):
        shutil.rmtree(gate.folder / "state")
        shutil.copytree(gate.folder / backup, gate.folder / "state")

    restore("before")
    # A topic's commits tell of a newer state too.
    refusal = "older than the repair|another copy of it has committed"
    assert re.search(refusal, gate.start(*flags).finish(1).stderr)
    checked = gate.spawn("check", "pipeline.toml", "--state", "state")
    checked.until(lambda: checked.ended, "its end")
    assert re.search(refusal, checked.stderr)
    restore("after")
    node.start()
    assert node.scores(19, "ann") == [10]


def test_a_backup_from_before_a_repair_is_refused_where_no_output_is_a_file(gate, redis):
    node = Node(gate, storing(redis) | {"features.risk.publish.path": None}, ("--state", "state"))
    gate.append("risks.jsonl", risk(1, "ann", 99))
    node.process.until(lambda: redis("HGET", "eu:ann", "score") == "99", "the write")
    gate.spawn("state", "backup", "state", "backup").finish()
    swap_in(node, risk(1, "ann", 10))
    node.process.stop()
    assert "older than the repair" in gate.start("--state", "backup").finish(1).stderr


def test_a_backup_from_before_a_repair_can_be_forced_once_and_repaired_again(gate):
    node = Node(gate, SLICED)
    node.feed(risk(1, "ann", 99), until=10)
    gate.spawn("state", "backup", "state", "backup").finish()
    swap_in(node, risk(1, "ann", 10))
    node.process.stop()
    node.flags = ("--out", "out", "--state", "backup", "--allow-state-loss")
    node.start()
    assert "older than the repair" in node.process.stderr
    node.flags = node.flags[:-1]
    node.crash()
    swap_in(node, risk(1, "ann", 10))
    assert node.scores(9, "ann") == [10]
