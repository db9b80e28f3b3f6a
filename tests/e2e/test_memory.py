"""--memory: what does not fit goes to disk, and gives the same answers from there."""

import json
import os
import re
import resource
import shutil

import pytest
from driver import (
    KEEP,
    complete,
    file_size_limit,
    memory_limit,
    order,
    outcome,
    risk,
    unless_sanitized,
    watermark,
)
from listening import Node

ON_DISK = ("--history-bytes", 20_000)
PARKED = ("--held-bytes", 40_000)
KEYS = 20_000


def add_risks(gate, keys=KEYS, t=10):
    gate.append("risks.jsonl", *(f'{{"t":{t},"user":"u-{n}","score":{n + t}}}' for n in range(keys)))
    gate.append("risks.jsonl", watermark(t + 5))


def score_of(node, user, t):
    name = f"o-{(node.gate.folder / 'orders.jsonl').stat().st_size}"
    node.gate.append("orders.jsonl", order(name, t, user))
    return (outcome(node.decision(name))[2] or {}).get("score")


def usage(node, name):
    return next(row for row in node.answer("memory")["memory"] if row["name"] == name)


def stop_with_rows_on_disk(gate):
    add_risks(gate)
    node = Node(gate, "--state", "state", "--history-bytes", 200_000)
    assert score_of(node, "u-7", 11) == 17
    node.process.stop()


def least_limit(gate):
    refusal = gate.replay("--memory", "1MB", "--threads", 2, status=2).stderr
    return int(re.search(r"too small for this pipeline; the least that would do is (\d+)MB", refusal)[1])


@pytest.mark.parametrize("size", ["", "lots", "-1GB", "0", "12 parsecs", "1e9", "nan"])
def test_what_is_no_size_is_refused(gate, size):
    assert "--memory" in gate.replay("--memory", size, status=2).stderr


@pytest.mark.parametrize(
    ("size", "limit"), [("512MB", 512e6), ("1.5 gb", 1.5e9), ("1Gi", 2**30), ("2GiB", 2**31)]
)
@unless_sanitized("it takes more memory than that")
def test_a_size_is_read_as_people_write_it(gate, size, limit):
    assert Node(gate, "--memory", size).metrics()["tidegate_memory_limit_bytes"] == limit


@unless_sanitized("it measures memory")
def test_the_least_limit_holds_many_times_its_size_in_history_and_held_triggers(gate):
    least = least_limit(gate)
    gate.replay("--memory", f"{least - 1}MB", "--threads", 2, status=2)
    add_risks(gate, keys=1_000_000)
    gate.append("orders.jsonl", *(f'{{"id":"{n}","t":20,"user":"u-{n * 7}"}}' for n in range(140_000)))
    node = Node(gate, "--state", "state", "--threads", 2, "--memory", f"{least}MB")
    node.holds(140_000)
    gate.append("risks.jsonl", watermark(30))
    node.holds(0)
    assert int(node.process.kernel_status("VmHWM")) * 1024 < 1.1 * least * 10**6
    node.process.stop()
    answers = sorted((int(d["id"]), outcome(d)) for d in gate.records())
    assert answers == [(n, complete(n * 7 + 10)) for n in range(140_000)]


def test_an_unsorted_export_gives_the_same_decisions_from_disk(gate):
    gate.configure(
        {"sources.risks.out_of_order": None, "features.risk.values": None, "features.risk.window": "1h"}
        | {"features.risk.aggregates.n": "count()", "features.risk.aggregates.kinds": "distinct(score)"}
        | {"triggers.review.expire_after": "never"}
    )
    gate.append("risks.jsonl", *(risk(n * 7919 % 20_000, n % 13, f"u-{n % 300}") for n in range(20_000)))
    gate.append("orders.jsonl", *(order(f"o-{n}", n * 613 % 20_000, f"u-{n % 300}") for n in range(5000)))
    expected = sorted(gate.replay().stdout.splitlines())
    assert len(expected) == 5000
    assert sorted(gate.replay(*ON_DISK, *PARKED, "--chunk-bytes", 8192).stdout.splitlines()) == expected


def test_a_restart_leaves_rows_on_disk_and_more_memory_takes_them_back(gate):
    stop_with_rows_on_disk(gate)
    node = Node(gate, "--state", "state", *ON_DISK)
    assert usage(node, "risk")["disk_bytes"] > 10 * KEYS
    assert node.metrics()['tidegate_spilled_bytes{kind="feature",name="risk"}'] > 10 * KEYS
    assert re.search(r"feature +risk", node.text("memory"))
    add_risks(gate, keys=KEYS // 2, t=20)
    assert [score_of(node, f"u-{n}", 21) for n in (0, KEYS - 1, KEYS)] == [20, KEYS + 9, None]
    assert node.process.kill()

    node = Node(gate, "--state", "state")
    assert usage(node, "risk")["disk_bytes"] == 0
    assert [score_of(node, "u-1", t) for t in (19, 21)] == [11, 21]
    node.process.stop()
    assert score_of(Node(gate, "--state", "state"), f"u-{KEYS - 1}", 21) == KEYS + 9


def test_a_backfill_answers_from_rows_that_the_kernel_has_to_fetch(gate):
    stop_with_rows_on_disk(gate)
    with (gate.folder / "state/data.mdb").open("rb") as data:
        os.posix_fadvise(data.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    gate.append("orders.jsonl", *(order(str(n), 12, f"u-{n}") for n in range(0, KEYS, 7)))
    gate.replay("--state", "state", "--out", "out", *ON_DISK)
    answers = sorted((int(d["id"]), outcome(d)) for d in gate.records()[1:])
    assert answers == [(n, complete(n + 10)) for n in range(0, KEYS, 7)]


def test_a_backup_has_the_rows_on_disk_and_an_edit_keeps_them(gate):
    stop_with_rows_on_disk(gate)
    gate.spawn("state", "backup", "state", "copy").finish()
    shutil.rmtree(gate.folder / "state")
    console = gate.spawn("console", "--state", "copy", "-c", "get risk u-5").finish()
    assert '"score":15' in console.stdout.decode().replace(" ", "")
    gate.configure({"features.all.source": "risks", "features.all.key": "user", "features.all.values": ["t"]})
    node = Node(gate, "--state", "copy", *ON_DISK)
    assert "rebuilt feature `risk`" not in node.process.stderr
    assert score_of(node, "u-9", 11) == 19
    assert node.json("/v1/features/all/u-9?at=1970-01-01T00:00:11Z")["values"] == {"t": 10}


@pytest.mark.parametrize("is_live", [True, False], ids=["live", "stopped"])
def test_an_erased_key_is_gone_from_the_rows_on_disk(gate, is_live):
    gate.append("risks.jsonl", risk(9, 1, "person-to-forget"))
    stop_with_rows_on_disk(gate)
    state = gate.folder / "state/data.mdb"
    assert b"person-to-forget" in state.read_bytes()
    if not is_live:
        gate.spawn("erase", "user=person-to-forget", "--state", "state").finish()
    node = Node(gate, "--state", "state", *ON_DISK)
    if is_live:
        gate.spawn("erase", "user=person-to-forget", "--connect", node.address).finish()
    assert b"person-to-forget" not in state.read_bytes()
    assert [score_of(node, user, 11) for user in ("person-to-forget", "u-3")] == [None, 13]


def test_damage_to_rows_on_disk_is_found_before_they_answer(gate):
    stop_with_rows_on_disk(gate)
    gate.spawn("state", "backup", "state", "copy").finish()
    state = gate.folder / "copy/data.mdb"
    state.write_bytes(state.read_bytes().replace(b"u-123", b"u-321"))
    assert "damaged" in gate.spawn("state", "verify", "copy").finish(1).stderr
    gate.append("orders.jsonl", *(order(f"late-{n}", 11, f"u-{n}") for n in range(12_300, 12_400)))
    assert "damaged" in gate.start("--out", "out", "--state", "copy", *ON_DISK).finish(1).stderr
    assert all(outcome(d) == complete(int(d["event"]["user"][2:]) + 10) for d in gate.records())


def stall_one_region(gate, timeout):
    gate.configure({"sources.risks.slice": "region", "triggers.review.timeout": timeout})
    gate.append("risks.jsonl", *(risk(1, 7) | {"region": region} for region in ("eu", "us")))
    gate.append("orders.jsonl", *(order(f"eu-{n}", 10, f"u-{n}") | {"region": "eu"} for n in range(2000)))
    return Node(gate, "--state", "state", "--checkpoint-every", "20ms", "--chunk-bytes", 2048, *PARKED)


def test_parked_triggers_hold_no_other_slice_back_and_outlast_a_kill(gate):
    node = stall_one_region(gate, "never")
    node.holds(2000)
    node.until(lambda: usage(node, "review")["disk_bytes"] > 0, "triggers on disk")
    assert node.answer("pending")["held"][0]["id"].startswith("eu-")
    assert node.answer("why eu-1999")["held"][0]["needs"][0]["slice"] == "eu"
    gate.append("orders.jsonl", order("us-1", 10) | {"region": "us"})
    node.holds(2001)
    gate.append("risks.jsonl", watermark(11) | {"region": "us"})
    assert outcome(node.decision("us-1")) == complete(7)
    assert node.process.kill()

    node = Node(gate, "--state", "state", *PARKED)
    node.holds(2000)
    gate.append("risks.jsonl", watermark(11))
    node.until(lambda: len(gate.records()) >= 2001, "every decision")
    node.process.stop()
    assert gate.decided() == sorted(["us-1", *(f"eu-{n}" for n in range(2000))])
    assert {outcome(decision)[1] for decision in gate.records()} == {"complete"}


def test_parked_triggers_time_out_and_none_early(gate):
    node = stall_one_region(gate, "3s")
    node.until(lambda: len(gate.records()) == 2000, "every timeout")
    assert {outcome(decision)[1] for decision in gate.records()} == {"timeout"}
    assert min(decision["waited_ms"] for decision in gate.records()) >= 3000


def test_a_parked_trigger_finds_its_notification(gate):
    gate.configure({"triggers.review.needs.risk.until": "ingested", "sources.risks.out_of_order": "1h"})
    gate.append("orders.jsonl", *(order(f"o-{n}", 10, f"u-{n}") for n in range(500)))
    node = Node(gate, "--chunk-bytes", 1024, *PARKED)
    node.holds(500)
    gate.append("risks.jsonl", risk(10, 4, "u-499"))
    assert outcome(node.decision("o-499")) == ("found", "ingested", {"score": 4})
    node.holds(499)


def test_a_full_disk_ends_the_run_with_a_message_and_the_state_opens(gate):
    add_risks(gate, keys=100_000)
    gate.append("orders.jsonl", order("a", 11, "u-5"))
    flags = (*KEEP, *ON_DISK, "--chunk-bytes", 50_000)
    failed = gate.replay(*flags, "--checkpoint-every", "1h", preexec_fn=file_size_limit(500_000), status=1)
    assert "cannot keep what does not fit in memory in state: File too large" in failed.stderr
    gate.replay(*flags)
    assert [outcome(decision) for decision in gate.records()] == [complete(15)]


@unless_sanitized("it has an allocator of its own")
def test_a_failed_allocation_ends_the_run_with_a_message_and_the_state_opens(gate):
    wide = "x" * 100_000
    gate.append("risks.jsonl", *(risk(1, wide, f"u-{n}") for n in range(2500)))
    gate.append("orders.jsonl", order("a", 2, "u-5"))
    limit = memory_limit(200 << 20)
    assert (
        "out of memory; set --memory" in gate.replay(*KEEP, "--threads", 1, preexec_fn=limit, status=1).stderr
    )
    gate.replay(*KEEP)
    assert [outcome(decision) for decision in gate.records()] == [complete(wide)]


def test_more_files_than_may_be_open_are_read_and_followed_through_a_rename(gate):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    gate.configure({"sources.orders.path": "orders-*.jsonl"})
    gate.append("risks.jsonl", risk(1, 7), watermark(1000))
    for n in range(200):
        gate.append(f"orders-{n:03}.jsonl", order(f"o-{n}", 10))
    process = gate.start(*KEEP, preexec_fn=limit)
    process.until(lambda: len(gate.records()) == 200, "every file")
    (gate.folder / "orders-199.jsonl").rename(gate.folder / "orders-199.jsonl.1")
    gate.append("orders-199.jsonl.1", order("renamed", 11))
    gate.append("orders-199.jsonl", order("new", 12))
    gate.decision("new")
    process.stop()
    assert gate.decided() == sorted(["new", "renamed", *(f"o-{n}" for n in range(200))])


def test_one_of_many_quiet_files_is_heard_before_a_trigger_is_called_caught_up(gate):
    gate.configure({"sources.risks.path": "risks-*.jsonl", "triggers.review.needs.risk.until": "caught_up"})
    for n in range(300):
        gate.append(f"risks-{n:03}.jsonl", risk(1, 0, f"u-{n}"))
    node = Node(gate)
    for turn, n in enumerate([7, 299, 7, 150, 300, 0] * 5, 1):
        gate.append(f"risks-{n:03}.jsonl", risk(1 + turn, turn, f"u-{n}"))
        if n == 300:
            node.has_read("risks", 300 + turn)
        assert score_of(node, f"u-{n}", 100) == turn


def test_explain_measures_the_memory_of_each_feature(gate):
    add_risks(gate)
    report = gate.spawn("explain", "pipeline.toml", "--measure", "--json").finish().stdout
    (size,) = (step["memory_bytes"] for step in json.loads(report)["steps"] if "memory_bytes" in step)
    assert 50 * KEYS < size < 500 * KEYS


def test_a_cluster_keeps_history_and_held_triggers_on_disk_through_a_kill(cluster):
    flags = ("--history-bytes", 5000, "--held-bytes", 100_000)
    cluster.market.start()
    for name in "ab":
        cluster.start(name, *flags)
    cluster.await_shares()
    cluster.await_flow()
    assert cluster.nodes.pop("b").process.kill()
    cluster.await_shares()
    cluster.await_flow()
    console = cluster.gate.spawn("console", "--connect", cluster.nodes["a"].address, "--json", "-c", "memory")
    rows = {row["name"]: row for row in json.loads(console.finish().stdout)["memory"]}
    assert rows["a"]["kind"] == "process" and rows["stock"]["disk_bytes"] > 0
    cluster.verify()
