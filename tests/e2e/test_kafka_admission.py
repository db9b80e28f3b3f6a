"""Starts whose state lacks what the pipeline has already written to its topics."""

import os
import re
import shutil

import pytest
from broker import CLIENT
from driver import ROOT, Gate, order, reserved_port, risk, watermark
from frozen import write_input

FAST = ("--checkpoint-every", "50ms")
KEPT = (*FAST, "--state", "state")
DELIVERIES = pytest.mark.parametrize("delivery", ["exactly_once", "at_least_once"])
MARKERS = "id-checkpoints"


class Pipeline:
    """The driver's pipeline on topics, with a transactional id that makes MARKERS its marker topic."""

    def __init__(self, gate, broker):
        self._gate, self._broker = gate, broker
        for topic in ("orders", "risks", "decisions"):
            broker.create(topic)
        broker.send("risks", risk(1, 7), watermark(1000))
        self.decisions = broker.reader("decisions")
        self.configure()

    def configure(self, changes=None):
        named = {"kafka.transactional.id": self._broker.name("id")}
        self._gate.configure(self._broker.settings() | named | (changes or {}))

    def decide(self, process, name):
        self._broker.send("orders", order(name, 10))
        process.until(lambda: name in self.decisions.ids(), name)

    def replay(self, name, *flags):
        self._broker.send("orders", order(name, 10))
        return self._gate.replay("--write-live", *flags).stderr

    def refusal(self, *flags, file="pipeline.toml"):
        """A replay ends by itself if it is let in, which a run would not."""
        log = self._gate.spawn("replay", file, "--write-live", *flags).finish(1).stderr
        assert "--allow-state-loss" in log
        return log

    def back_up(self):
        self._gate.spawn("state", "backup", "state", "backup").finish()

    def written(self):
        return sorted(decision["id"] for decision in self.decisions.all())


@pytest.fixture
def pipeline(gate, broker):
    return Pipeline(gate, broker)


@DELIVERIES
def test_a_new_absent_or_older_state_is_refused_and_the_live_node_goes_on(gate, broker, pipeline, delivery):
    pipeline.configure({"kafka.delivery": delivery})
    pipeline.replay("a", "--state", "state")
    pipeline.back_up()
    live = gate.start(*KEPT)
    pipeline.decide(live, "b")
    live.until(lambda: broker.committed("orders") == [2], "the end of the checkpoint")
    assert "the state in stat lacks those commits" in pipeline.refusal("--state", "stat")
    assert "lacks those commits" in gate.start("--state", "stat").finish(1).stderr
    assert "a run without --state lacks those commits" in pipeline.refusal()
    assert "another copy of it has committed transaction 2" in pipeline.refusal("--state", "backup")
    pipeline.decide(live, "c")
    assert "is sent again" not in live.stop().stderr
    assert pipeline.written() == ["a", "b", "c"]


@DELIVERIES
def test_a_state_that_was_allowed_in_takes_the_place_of_the_old_one(pipeline, delivery):
    pipeline.configure({"kafka.delivery": delivery})
    pipeline.replay("a")
    assert "a run without --state lacks" in pipeline.refusal()
    assert "says to go on" in pipeline.replay("b", "--state", "state", "--allow-state-loss")
    pipeline.replay("c", "--state", "state")
    assert pipeline.written() == ["a", "a", "b", "c"]


def test_a_moved_file_or_a_new_id_is_still_the_same_pipeline(gate, broker, pipeline):
    pipeline.configure({"kafka.transactional.id": None})
    pipeline.replay("a", "--state", "state")
    pipeline.back_up()
    shutil.copy(gate.folder / "pipeline.toml", gate.folder / "moved.toml")
    assert "lacks those commits" in pipeline.refusal("--state", "new", file="moved.toml")

    pipeline.configure()
    assert f"`{broker.name('decisions')}` holds records of this pipeline" in pipeline.refusal(
        "--state", "new"
    )
    pipeline.replay("b", "--state", "state")
    assert "another copy of it has committed" in pipeline.refusal("--state", "backup")
    assert pipeline.written() == ["a", "b"]


@DELIVERIES
def test_an_id_that_was_left_keeps_a_backup_out_and_lets_the_state_back_in(broker, pipeline, delivery):
    def name_id(name):
        pipeline.configure({"kafka.delivery": delivery, "kafka.transactional.id": broker.name(name)})

    name_id("first")
    pipeline.replay("a", "--state", "state")
    pipeline.back_up()
    name_id("second")
    pipeline.replay("b", "--state", "state")
    name_id("first")
    assert "another copy of it has committed" in pipeline.refusal("--state", "backup")
    pipeline.replay("c", "--state", "state")
    assert pipeline.written() == ["a", "b", "c"]


def test_a_copy_that_moves_to_its_own_id_and_topic_does_not_keep_the_original_out(broker, pipeline):
    pipeline.replay("a", "--state", "state")
    pipeline.back_up()
    broker.create("trial")
    pipeline.configure(
        {"kafka.transactional.id": broker.name("copy"), "outputs.decisions.kafka": broker.name("trial")}
    )
    pipeline.replay("b", "--state", "backup")
    pipeline.configure()
    pipeline.replay("c", "--state", "state")
    assert pipeline.written() == ["a", "b", "c"]


def test_a_new_state_meets_the_markers_under_the_default_id_of_earlier_releases(gate, broker, pipeline):
    unnamed = {"kafka.group.id": None, "kafka.transactional.id": None}
    pipeline.configure(unnamed)
    probe = gate.start("--state", "probe")
    # That id was the same as the default group.
    earlier_id = probe.until(lambda: re.search(r"to the group `(.+)`", probe.stderr), "its group")[1]
    probe.stop()
    pipeline.configure(unnamed | {"kafka.transactional.id": earlier_id})
    pipeline.replay("a", "--state", "state")
    pipeline.configure(unnamed)
    broker.recreate("decisions")
    assert f"has written to its topics as `{earlier_id}`" in pipeline.refusal("--state", "new")
    pipeline.replay("b", "--state", "new", "--allow-state-loss")
    assert "the state in state lacks those commits" in pipeline.refusal("--state", "state")


def test_at_least_once_states_of_an_earlier_release_in_two_folders_stay_apart(gate, broker, pipeline):
    story = ROOT / "tests/frozen/format-1"
    to_topic = f"""decisions = {{ kafka = "{broker.name("decisions")}" }}
        [kafka]
        bootstrap.servers = "{CLIENT["bootstrap.servers"]}"
        delivery = "at_least_once"
    """
    for region in ("eu", "us"):
        with Gate(gate.folder / region) as own, reserved_port() as port:
            shutil.copytree(story / "saved/state", own.folder / "state")
            (own.folder / "pipeline.toml").write_text((story / "pipeline.toml").read_text() + to_topic)
            for path in (story / "before").iterdir():
                write_input(own, path)
                own.append_bytes(path.name, (story / "after" / path.name).read_bytes())
            before = len(pipeline.written())
            node = own.start(*KEPT, env=os.environ | {"REDIS": f"redis://127.0.0.1:{port}"})
            node.until(lambda before=before: len(pipeline.decisions.ids()) > before, "a decision")
            node.stop()


def test_pipelines_with_their_own_decisions_may_share_a_source_and_its_rejects(gate, broker, pipeline):
    for topic in ("rejects", "second"):
        broker.create(topic)
    shared = {"kafka.transactional.id": None, "outputs.rejects.kafka": broker.name("rejects")}
    pipeline.configure(shared)
    broker.send("orders", b"junk")
    pipeline.replay("a", "--state", "state")
    pipeline.configure(shared | {"outputs.decisions.kafka": broker.name("second")})
    gate.replay("--write-live", "--state", "second")
    assert len(broker.reader("rejects").all()) == 2


def test_a_live_node_whose_first_transaction_is_open_is_not_fenced(gate, broker, pipeline):
    relay = broker.relay()
    relay.loses = "commits"
    pipeline.configure({"kafka.bootstrap.servers": relay.address})
    broker.send("orders", order("a", 10))
    live = gate.start(*KEPT)
    live.until(lambda: relay.losses, "the commit")
    pipeline.configure()
    assert "lacks those commits" in pipeline.refusal("--state", "new")
    pipeline.configure({"kafka.transactional.id": None})
    assert "holds records of this pipeline" in pipeline.refusal("--state", "new")
    relay.loses = None
    pipeline.decide(live, "b")
    assert "is sent again" not in live.stop().stderr
    assert pipeline.written() == ["a", "b"]


def test_decisions_without_a_header_are_known_by_their_trigger_behind_other_records(broker, pipeline):
    others = [{"id": "other", "trigger": "another"}] * 100
    broker.send("decisions", {"id": "a", "trigger": "review"}, *others)
    assert "holds records of this pipeline" in pipeline.refusal("--state", "state")
    assert MARKERS not in broker.topics()


def test_other_pipelines_and_aborted_records_do_not_keep_a_new_state_out(broker, pipeline):
    pipeline.replay("a", "--state", "state")
    broker.send("decisions", {"id": "other", "trigger": "another"})
    aborted = broker.transaction()
    broker.send("decisions", {"id": "aborted", "trigger": "review"}, producer=aborted)
    aborted.abort_transaction()
    broker.create("refunds")
    broker.send("refunds", order("refund", 10))
    pipeline.configure({"sources.orders.kafka": broker.name("refunds"), "kafka.transactional.id": None})
    pipeline.replay("unread", "--state", "second")
    assert pipeline.written() == ["a", "other", "refund"]


def test_without_markers_the_records_tell_the_latest_state_from_a_backup(broker, pipeline):
    pipeline.replay("a", "--state", "state")
    pipeline.back_up()
    pipeline.replay("b", "--state", "state")
    broker.delete(MARKERS)
    assert "holds records of this pipeline that the state in backup" in pipeline.refusal("--state", "backup")
    assert "the output topics show none after it" in pipeline.replay("c", "--state", "state")
    assert pipeline.written() == ["a", "b", "c"]

    broker.delete(MARKERS)
    broker.recreate("decisions")
    assert "nothing tells whether a later one was committed" in pipeline.refusal("--state", "backup")


def test_a_first_transaction_in_doubt_is_not_repeated_when_its_marker_is_gone(gate, broker, pipeline):
    relay = broker.relay()
    relay.loses = "replies"
    pipeline.configure({"kafka.bootstrap.servers": relay.address})
    process = gate.start(*KEPT)
    pipeline.decide(process, "a")
    process.kill()
    pipeline.configure()
    broker.delete(MARKERS)
    assert "holds records of this pipeline" in pipeline.refusal("--state", "state")
    assert pipeline.written() == ["a"]


def test_a_marker_topic_that_would_delete_markers_is_refused(gate, broker, pipeline):
    broker.create(MARKERS, 1, {"retention.ms": "604800000"})
    log = gate.replay("--write-live", "--state", "state", status=1).stderr
    assert "has retention.ms=604800000" in log
    assert "Set its `cleanup.policy` to `compact`" in log


@DELIVERIES
def test_a_mistyped_state_is_refused_beside_a_node_that_has_decided_nothing_yet(
    gate, broker, pipeline, delivery
):
    pipeline.configure({"kafka.delivery": delivery})
    live = gate.start(*KEPT)
    live.until(lambda: broker.committed("risks") == [2], "its first checkpoint")
    assert "another tidegate on this machine" in pipeline.refusal("--state", "stat")
    pipeline.decide(live, "a")
    live.stop()
    assert pipeline.written() == ["a"]
