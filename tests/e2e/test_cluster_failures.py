"""Real processes and the real broker, under load. Each test ends by checking all that was released."""

import contextlib
import shutil
import signal

import pytest
from broker import CLIENT
from confluent_kafka import Consumer, TopicPartition
from nodes import START_MS, counters


def start_three(cluster, **how):
    cluster.market.start()
    for name in "abc":
        cluster.start(name, **how)
    settle(cluster)


def settle(cluster):
    cluster.await_shares()
    cluster.await_flow()


def test_killed_nodes_are_replaced_with_their_disks_or_without(cluster):
    start_three(cluster)
    assert cluster.nodes.pop("b").process.kill()
    settle(cluster)
    assert [(n["name"], n["tasks"]) for n in cluster.status()["nodes"] if not n["alive"]] == [("b", [])]
    cluster.start("b")
    settle(cluster)

    assert cluster.nodes.pop("a").process.kill()
    shutil.rmtree(cluster.gate.folder / "a")
    cluster.start("a")
    settle(cluster)
    cluster.verify()


def test_a_frozen_node_releases_nothing_when_it_wakes_and_joins_again(cluster):
    start_three(cluster)
    frozen = cluster.nodes.pop("a")
    frozen.process.popen.send_signal(signal.SIGSTOP)
    settle(cluster)
    frozen.process.popen.send_signal(signal.SIGCONT)
    cluster.nodes["a"] = frozen
    frozen.process.until(lambda: "has dropped this node" in frozen.process.stderr, "it to notice")
    settle(cluster)
    cluster.verify()


def test_triggers_wait_out_a_cut_link_or_say_that_a_node_is_unavailable(cluster):
    start_three(cluster, cabled=True)
    # A connection serves both ways, whichever end made it.
    for name in "ab":
        cluster.cables[name].is_cut = True

    def gave_up():
        answers = (answer for d in cluster.decisions.records() for answer in d["features"].values())
        return any(answer["status"] == "unavailable" for answer in answers)

    cluster.until(gave_up, "an `unavailable` answer")
    cluster.until(lambda: "there is no link to" in cluster.nodes["a"].process.stderr, "the link to be missed")
    for name in "ab":
        cluster.cables[name].is_cut = False
    settle(cluster)
    cluster.verify()


def test_a_fourth_node_takes_a_share_and_all_restart_in_turn(cluster):
    start_three(cluster)
    cluster.start("d")
    settle(cluster)
    # A node that only timed out would leave the others waiting for longer than this test does.
    cluster.configure({"kafka.session.timeout.ms": 120_000, "triggers.hurry.timeout": "3s"})
    for name in "abcda":
        cluster.nodes.pop(name).process.stop()
        cluster.start(name)
        settle(cluster)
    cluster.verify()


def test_state_in_pieces_outlives_a_trimmed_log_and_every_disk(cluster):
    cluster.configure({"kafka.message.max.bytes": 8000})
    # Held triggers come and go, so the changes soon outgrow the state.
    cluster.market.note = "x" * 5000
    cluster.market.start()
    cluster.start("a", "--checkpoint-every", "100ms")
    settle(cluster)
    cluster.await_trimmed_logs()
    cluster.nodes.pop("a").process.stop()

    damaged, *_ = copies = sorted((cluster.gate.folder / "a/copies").iterdir())
    assert len(copies) == cluster.TASKS
    (damaged / "data.mdb").write_bytes(b"x" * 20_000)
    again = cluster.start("a").process
    again.until(lambda: "it is deleted, and read again" in again.stderr, "the damage to be found")
    settle(cluster)

    cluster.nodes.pop("a").process.stop()
    cluster.start("b")
    settle(cluster)
    cluster.verify()


def test_a_node_outlasts_lost_replies_and_the_brokers_absence(cluster):
    relay = cluster.broker.relay()
    cluster.market.start()
    cluster.start("a")
    cluster.configure({"kafka.bootstrap.servers": relay.address})
    far = cluster.start("b").process
    cluster.configure()
    settle(cluster)
    relay.loses = "replies"
    cluster.until(lambda: relay.losses >= 2, "lost replies")
    relay.go_down()
    relay.loses = None
    cluster.await_flow()
    far.until(lambda: "has dropped this node" in far.stderr, "it to notice")
    relay.come_up()
    settle(cluster)
    cluster.verify()


@pytest.mark.parametrize("mute", [False, True], ids=["refusing", "mute"])
def test_a_node_stops_although_the_brokers_went_away_within_its_transaction(cluster, mute):
    relay = cluster.broker.relay()
    cluster.market.start()
    cluster.start("a")
    cluster.configure({"kafka.bootstrap.servers": relay.address})
    cluster.start("b")
    cluster.configure()
    settle(cluster)
    relay.go_down_at("AddOffsetsToTxn", mute)
    cluster.until(lambda: relay.is_down, "a transaction")
    cluster.nodes.pop("b").process.stop(may_overrun=True)
    settle(cluster)
    cluster.verify()


def test_a_damaged_row_from_another_task_ends_the_node(cluster):
    for number in range(20):
        cluster.broker.send("users", {"user": f"u-{number}", "risk": 777, "t": START_MS})
    cell = b"\x35777"  # A number as it was written, of three bytes
    node = cluster.start("a").process
    with contextlib.closing(Consumer(CLIENT | {"group.id": cluster.broker.name("reader")})) as inbox:
        inbox.assign([TopicPartition(f"{cluster.name}-inbox", 0, 0)])

        def batch_with_rows():
            return next((m for m in inbox.consume(100, 0.1) if cell in m.value()), None)

        batch = cluster.until(batch_with_rows, "rows in an inbox")
    damaged = batch.value().replace(cell, b'\x35"77')
    cluster.broker.send("cluster-inbox", damaged, key=batch.key())
    said = node.finish(1).stderr
    assert "of its inbox is not as tidegate wrote it: a row of `user` has values that cannot be read" in said


def test_a_cluster_that_has_fallen_silent_wakes_for_new_records_and_outlives_a_kill(cluster):
    for name in "ab":
        cluster.start(name)
    cluster.await_shares()
    seen = []

    def is_silent():
        seen.append(counters(cluster.nodes["a"]).get("tidegate_checkpoints_total"))
        return seen[-1] and seen[-20:] == seen[-1:] * 20

    cluster.until(is_silent, "the commits to end")
    assert cluster.nodes.pop("b").process.kill()
    cluster.await_shares()
    seen.clear()
    cluster.until(is_silent, "the commits to end again")
    cluster.market.start()
    cluster.await_flow()
    cluster.verify()
