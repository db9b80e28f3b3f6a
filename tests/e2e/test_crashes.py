"""SIGKILL and power loss at seeded moments. TIDEGATE_KILLS says how many kills there are in all."""

import math
import os
import random
import shutil

import pytest
from driver import (
    KEEP,
    KILLS,
    OUTPUTS,
    Gate,
    complete,
    order,
    outcome,
    preloadable,
    risk,
    unless_sanitized,
    watermark,
    whole_lines,
)

MODES = ("backfill", "recorded", "live")
KILLS_PER_MODE = math.ceil(KILLS / len(MODES))
KILLS_PER_RUN = 4


class CrashingRun:
    """One pass over the traffic by a series of processes, each with other flags."""

    def __init__(self, gate, traffic, mode, seed, env=None):
        self.gate, self.traffic, self.mode, self.env = gate, traffic, mode, env
        self.rng = random.Random(f"{mode} {seed}")
        self.released = dict.fromkeys(OUTPUTS, b"")

    def moments(self):
        return sorted(self.rng.uniform(0, 0.9) for _ in range(KILLS_PER_RUN))

    def start(self, share):
        live = self.mode == "live"
        self.traffic.install(self.gate, self.mode, share if live else 1)
        flags = [
            *("--threads", self.rng.choice([1, 2, 4])),
            *("--checkpoint-every", self.rng.choice(["5ms", "5ms", "20ms", "1s"])),
            *("--chunk-bytes", self.rng.choice([1024, 4096, 16384])),
            *("--chunks-in-flight", self.rng.choice([1, 2, 4])),
            *self.rng.choice([[], [], ["--always-hold"]]),
            *self.rng.choice(
                [[], [], ["--history-bytes", 1], ["--history-bytes", 20_000, "--held-bytes", 50_000]]
            ),
        ]
        return self.gate.spawn("run" if live else "replay", "pipeline.toml", *KEEP, *flags, env=self.env)

    def kill_at(self, share):
        """Kills a process once this share of the decisions is out. False if it finished first."""
        unbroken = self.traffic.unbroken(self.mode)["decisions"]
        # Only an output that has grown shows that a process is past its start-up.
        size = max(share * len(unbroken), self.gate.size() + 1)
        if size > len(unbroken):
            return False
        process = self.start(size / len(unbroken) + 0.1)
        process.until(lambda: process.ended or self.gate.size() >= size, "progress", pause=0.0002)
        return process.kill()

    def assert_nothing_was_taken_back(self):
        for output, earlier in self.released.items():
            now = self.gate.written(output)
            unchanged = now.startswith(earlier)
            assert unchanged, f"{output} no longer starts with the lines that it held"
            self.released[output] = whole_lines(now)

    def finish(self):
        process = self.start(1)
        if self.mode == "live":
            lines = {output: data.count(b"\n") for output, data in self.traffic.unbroken("live").items()}
            process.until(
                lambda: all(self.gate.written(o).count(b"\n") >= count for o, count in lines.items()),
                "all of the output",
            )
            process.stop()
        process.finish()
        self.assert_nothing_was_taken_back()
        self.traffic.assert_as_unbroken(self.gate, self.mode)


def crash_often(folder, traffic, mode, crash, env=None):
    """Makes whole runs until `crash(run, moment)` has returned true often enough."""
    crashes = 0
    for seed in range(5 * KILLS_PER_MODE):
        with Gate(folder / f"seed-{seed}") as gate:
            run = CrashingRun(gate, traffic, mode, seed, env)
            crashes += sum(crash(run, moment) for moment in run.moments())
            run.finish()
        shutil.rmtree(gate.folder)
        if crashes >= KILLS_PER_MODE:
            return
    pytest.fail(f"only {crashes} crashes came in time to matter")


@pytest.mark.parametrize("mode", MODES)
def test_killed_runs_end_as_an_unbroken_one_and_take_no_line_back(tmp_path, traffic, mode):
    def kill(run, moment):
        killed = run.kill_at(moment)
        run.assert_nothing_was_taken_back()
        return killed

    crash_often(tmp_path, traffic, mode, kill)


@pytest.fixture(scope="session")
def sync_logger(tmp_path_factory):
    return preloadable("log_syncs", tmp_path_factory.mktemp("preload"))


def lose_unsynced_bytes(run):
    """Leaves each output as a disk might: cut, or with zeros, from somewhere past its synced size."""
    log = run.gate.folder / "syncs.log"
    entries = whole_lines(log.read_bytes()).splitlines() if log.exists() else []
    synced = dict(map(int, entry.split()) for entry in entries)
    lost = False
    for output in OUTPUTS:
        path, data = run.gate.path(output), run.gate.written(output)
        if not data:
            continue
        # What came through an earlier power loss is on the disk too.
        safe = min(len(data), max(synced.get(path.stat().st_ino, 0), len(run.released[output])))
        cut = run.rng.choice([safe, run.rng.randint(safe, len(data))])
        tail = data[cut:]
        hole = bytes(min(len(tail), 4096)) + tail[4096:]
        path.write_bytes(data[:cut] + run.rng.choice([b"", bytes(len(tail)), hole]))
        run.released[output] = whole_lines(data[:cut])
        lost |= bool(tail)
    # A loss before the first sync is only a fresh start, so it does not count.
    return lost and bool(synced.get(run.gate.path("decisions").stat().st_ino))


@pytest.mark.parametrize("mode", MODES)
@unless_sanitized("it preloads a library")
def test_a_power_loss_still_ends_with_each_record_once(tmp_path, traffic, sync_logger, mode):
    def cut_power(run, moment):
        run.kill_at(moment)
        return lose_unsynced_bytes(run)

    env = os.environ | {"LD_PRELOAD": str(sync_logger), "SYNC_LOG": "syncs.log"}
    crash_often(tmp_path, traffic, mode, cut_power, env)


def test_a_kill_while_the_state_is_being_created_leaves_it_usable(gate, traffic):
    run = CrashingRun(gate, traffic, "backfill", seed=0)
    process = run.start(1)
    process.until((gate.folder / "state/data.mdb").exists, "the state file", pause=0)
    process.kill()
    run.finish()


def test_a_timed_out_decision_stands_although_its_feature_came_during_the_crash(gate):
    gate.configure({"triggers.review.timeout": "20ms"})
    gate.append("orders.jsonl", order("a", 100))
    process = gate.start(*KEEP, "--checkpoint-every", "1h")
    timed_out = gate.decision("a")
    assert outcome(timed_out) == ("missing", "timeout", None)
    assert process.kill()

    gate.append("risks.jsonl", risk(90, 1), watermark(200))
    gate.append("orders.jsonl", order("b", 101))
    process = gate.start(*KEEP)
    second = gate.decision("b")
    process.stop()
    assert outcome(second) == complete(1)
    assert gate.records() == [timed_out, second]
