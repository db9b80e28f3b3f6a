"""Flat outputs in files: each decision appears once, whatever happens to the process and its state."""

import itertools
import os
import shutil
import signal

import pyarrow.parquet as pq
import pytest
from driver import KEEP, Gate, file_size_limit, order, preloadable, risk, unless_sanitized, watermark
from flat import TYPES, read_rows, without_nulls

both_formats = pytest.mark.parametrize("kind", ["parquet", "csv"])


class Output:
    def __init__(self, gate, kind):
        self.gate = gate
        self.path = gate.folder / f"out/decisions.{kind}"
        self.work = gate.folder / f"out/.decisions.{kind}.parts"
        self.flags = (*KEEP, "--format", kind)
        self.count = 0
        gate.configure(TYPES)
        gate.append("risks.jsonl", risk(0, 7), watermark(10**6))

    def add(self, count=3):
        self.gate.append(
            "orders.jsonl", *(order(f"o-{self.count + n:05}", self.count + n + 1) for n in range(count))
        )
        self.count += count

    def ids(self):
        return sorted(row["id"] for row in read_rows(self.path))

    def expected(self):
        return [f"o-{n:05}" for n in range(self.count)]

    def replay(self, *flags, **options):
        return self.gate.replay(*self.flags, *flags, **options)

    def kill_at(self, step, library):
        """Whether the replay had that many steps."""
        environment = os.environ | {"LD_PRELOAD": str(library), "FATAL_STEP": str(step)}
        process = self.gate.spawn(
            "replay", "pipeline.toml", *self.flags, "--checkpoint-every", "1h", env=environment
        )
        assert process.popen.wait() in (0, -signal.SIGKILL), process.stderr
        return process.popen.returncode != 0

    def seen(self):
        return {
            file: file.read_bytes() for file in ([self.path] if self.path.is_file() else self.path.glob("*"))
        }

    def assert_keeps(self, seen):
        assert all(file.read_bytes().startswith(data) for file, data in seen.items())


@pytest.fixture
def output(gate, kind):
    return Output(gate, kind)


@pytest.fixture(scope="module")
def killer(tmp_path_factory):
    return preloadable("kill_at_step", tmp_path_factory.mktemp("killer"))


@unless_sanitized("it preloads a library")
@both_formats
def test_a_kill_at_any_step_leaves_each_decision_once_and_takes_none_back(tmp_path, kind, killer):
    for step in itertools.count(1):
        with Gate(tmp_path / str(step)) as gate:
            output = Output(gate, kind)
            output.add()
            was_killed = output.kill_at(step, killer)
            seen = output.seen()
            assert set(output.ids()) <= set(output.expected())
            output.add()
            # The second kill falls into the recovery from the first.
            output.kill_at(step // 2 + 1, killer)
            seen |= output.seen()
            output.replay()
            assert output.ids() == output.expected(), step
            output.assert_keeps(seen)
        if not was_killed:
            break
    assert step > 10


@both_formats
def test_a_live_run_that_is_killed_again_and_again_gives_a_backfills_rows(gate, traffic, kind):
    types = {f"sources.orders.types.{name}": "bigint" for name in ("t", "seen")}
    path = gate.folder / f"out/decisions.{kind}"
    flags = (*KEEP, "--format", kind, "--checkpoint-every", "10ms")
    for share in (0.2, 0.4, 0.6, 0.8, 1):
        before = len(read_rows(path))
        traffic.install(gate, "live", share)
        gate.configure(traffic.settings("live") | TYPES | types)
        node = gate.start(*flags, "--chunk-bytes", 4000)
        node.until(lambda before=before: len(read_rows(path)) > before, "more rows")
        node.kill()
    gate.replay("--out", "backfill", "--format", kind)
    expected = without_nulls(read_rows(gate.folder / f"backfill/decisions.{kind}"))
    node = gate.start(*flags)
    node.until(lambda: len(read_rows(path)) >= len(expected), "every row", pause=0.1)
    node.stop()
    assert without_nulls(read_rows(path)) == expected


@both_formats
def test_a_restored_backup_repeats_nothing(gate, output):
    output.add()
    output.replay()
    shutil.copytree(gate.folder / "state", gate.folder / "backup")
    for _ in range(2):
        output.add()
        output.replay()
    seen = output.seen()
    shutil.rmtree(gate.folder / "state")
    (gate.folder / "backup").rename(gate.folder / "state")
    for _ in range(2):
        output.add()
        output.replay()
    assert output.ids() == output.expected()
    output.assert_keeps(seen)


@both_formats
def test_another_state_or_none_replaces_nothing_unless_told_to(gate, output, kind):
    output.add()
    output.replay()
    seen = output.seen()
    for state in (("--state", "typo"), ()):
        assert "--overwrite" in gate.replay("--out", "out", "--format", kind, *state, status=1).stderr
    assert output.seen() == seen and not (gate.folder / "typo").exists()
    for state in (("--state", "new"), (), ("--state", "newer")):
        gate.replay("--out", "out", "--format", kind, *state, "--overwrite")
        assert output.ids() == output.expected()
    assert "--overwrite" in output.replay(status=1).stderr


@both_formats
def test_a_replay_without_state_replaces_only_what_another_wrote(gate, output, kind):
    flags = ("--out", "out", "--format", kind)
    for _ in range(2):
        output.add()
        gate.replay(*flags)
        assert output.ids() == output.expected() and not output.work.exists()
    output.path.unlink()
    output.path.write_text("mine")
    assert "--overwrite" in gate.replay(*flags, status=1).stderr
    assert output.path.read_text() == "mine"


@both_formats
def test_an_output_is_locked_while_it_is_written(gate, output, kind):
    output.add()
    gate.start(*output.flags).until(output.ids, "rows")
    for state in (("--state", "other"), ()):
        assert (
            "in use" in gate.replay("--out", "out", "--format", kind, *state, "--overwrite", status=1).stderr
        )
    assert output.ids() == output.expected()


@both_formats
def test_what_was_read_may_be_taken_away_and_the_folder_may_move(gate, output, tmp_path_factory):
    output.add()
    output.replay()
    for file in output.seen():
        file.unlink()
    output.add()
    output.replay()
    with Gate(tmp_path_factory.mktemp("moved")) as moved:
        shutil.copytree(gate.folder, moved.folder, dirs_exist_ok=True)
        moved.append("orders.jsonl", order("o-00006", 7))
        assert (
            "valid"
            in moved.spawn("check", "pipeline.toml", "--state", "state", *output.flags[:2], *output.flags[4:])
            .finish()
            .stdout.decode()
        )
        moved.replay(*output.flags)
        rows = read_rows(moved.folder / output.path.relative_to(gate.folder))
    assert sorted(row["id"] for row in rows) == [*output.expected()[3:], "o-00006"]


def leave_pending(gate, output, killer):
    """Leaves the state as a kill does between a commit and its part's appearance."""
    output.add()
    output.replay()
    output.add()
    for name in ("state", "out"):
        shutil.copytree(gate.folder / name, gate.folder / f"{name}-before")

    def kill_afresh(step):
        for name in ("state", "out"):
            shutil.rmtree(gate.folder / name)
            shutil.copytree(gate.folder / f"{name}-before", gate.folder / name)
        return output.kill_at(step, killer)

    last = next(step for step in itertools.count(1) if not kill_afresh(step)) - 1
    assert any(kill_afresh(step) and list(output.work.glob("pending-*")) for step in range(last, 0, -1))


@unless_sanitized("it preloads a library")
@both_formats
def test_a_committed_part_appears_although_the_output_has_another_format_now(gate, output, killer):
    leave_pending(gate, output, killer)
    output.add(1)
    gate.replay(*KEEP)
    assert (output.ids(), gate.decided()) == (output.expected()[:6], output.expected()[6:])


@both_formats
def test_the_loss_of_a_committed_part_is_refused(gate, output):
    output.add()
    node = gate.start(*output.flags)
    node.until(output.ids, "rows")
    node.kill()
    shutil.rmtree(output.work)
    assert "--allow-state-loss" in output.replay(status=1).stderr
    output.add()
    output.replay("--allow-state-loss")
    assert output.ids() == output.expected()


@pytest.mark.parametrize("kind", ["csv"])
def test_a_csv_file_takes_neither_foreign_lines_nor_other_columns(gate, output):
    output.add()
    output.replay()
    gate.append_bytes(output.path, b"mine\n")
    assert "does not account for" in output.replay(status=1).stderr
    output.replay("--overwrite")
    assert output.ids() == output.expected()
    gate.configure(TYPES | {"triggers.review.derive.twice": "2 * t"})
    assert "other columns" in output.replay(status=1).stderr
    output.path.rename(gate.folder / "old.csv")
    output.add(1)
    output.replay()
    assert [row["derived__twice"] for row in read_rows(output.path)] == ["8"]


@both_formats
def test_a_full_disk_is_an_error_and_loses_nothing(gate, output, kind):
    output.add(20_000)
    limit = file_size_limit(100_000)
    assert (
        "cannot write" in gate.replay("--out", "other", "--format", kind, status=1, preexec_fn=limit).stderr
    )
    output.replay(status=1, preexec_fn=limit)
    output.replay()
    assert output.ids() == output.expected()


HOURS = TYPES | {
    "sources.orders.out_of_order": "0s",
    "triggers.review.expire_after": "never",
    "finalize.hours.output": "decisions",
    "finalize.hours.path": "hours",
    "finalize.hours.partition": "hourly",
    "finalize.hours.format": "parquet",
}


def hour(gate, number, folder="hours"):
    return gate.folder / f"{folder}/date=1970-01-01/hour={number:02}"


def ids_in(folder):
    return sorted(pq.read_table(folder, partitioning=None)["id"].to_pylist())


def test_a_final_partition_is_a_parquet_file_that_late_rows_and_backfills_replace(gate):
    gate.configure(HOURS)
    gate.append("risks.jsonl", risk(0, 7), watermark(10**6))
    gate.append("orders.jsonl", order("a", 10), order("b", 3700))
    node = gate.start("--state", "state", "--checkpoint-every", "20ms")
    node.until((hour(gate, 0) / "_SUCCESS").exists, "the first hour")
    assert ids_in(hour(gate, 0)) == ["a"] and not list(hour(gate, 1).glob("part-*"))
    node.kill()
    gate.append("orders.jsonl", order("late", 20), order("c", 7300))
    node = gate.start("--state", "state", "--checkpoint-every", "20ms")
    node.until((hour(gate, 1) / "_SUCCESS").exists, "the second hour")
    node.stop()
    assert [ids_in(hour(gate, number)) for number in (0, 1)] == [["a", "late"], ["b"]]

    (gate.folder / "risks.jsonl").write_text('{"t": 0, "user": "ann", "score": 8}\n')
    gate.replay("--from", 3600, "--to", 7200, "--overwrite")
    assert [pq.read_table(hour(gate, number))["risk__score"][0].as_py() for number in (0, 1)] == [7, 8]
    gate.configure(HOURS | {"finalize.hours.format": "jsonl"})
    assert "holds partitions in Parquet" in gate.replay("--from", 3600, "--overwrite", status=1).stderr
    gate.replay("--state", "new", "--overwrite")
    assert sorted(file.name for file in hour(gate, 0).iterdir()) == ["_SUCCESS", "part-0.jsonl"]


def test_a_finalized_folder_has_the_rows_of_a_flat_file(gate):
    more = {"triggers.review.derive.half": "$risk.score / 2", "triggers.review.otherwise": "go"}
    gate.append("risks.jsonl", risk(0, 7), risk(15, "high"))
    gate.append("orders.jsonl", order("a", 10), order("b", 3700, "bob"), order("misfit", 3701))
    gate.configure(TYPES | more)
    gate.replay("--out", "flat", "--format", "parquet")
    gate.configure(HOURS | more | {"finalize.hours.format": None})
    gate.replay("--out", "out", "--format", "parquet")
    rows = [row for file in gate.folder.glob("out/decisions/*/*/*.parquet") for row in read_rows(file)]
    assert without_nulls(rows) == without_nulls(read_rows(gate.folder / "flat/decisions.parquet"))
    assert any("does not fit" in reject["reason"] for reject in gate.records("rejects"))


def test_a_published_window_is_finalized_as_parquet(gate):
    totals = {"source": "risks", "key": "user", "tumble": "1h", "aggregates.most": "max(score)"}
    gate.configure(
        HOURS
        | {f"features.top.{name}": value for name, value in totals.items()}
        | {"finalize.hours.output": "feature-top"}
    )
    gate.append("risks.jsonl", risk(5, 7), risk(6, 9), risk(3700, 1))
    gate.replay()
    (row,) = read_rows(hour(gate, 0) / "part-0.parquet")
    assert (row["op"], row["key"], row["top__most"], row["partial"]) == ("+I", "ann", 9, False)
    assert (row["time"] - row["window_start"]).total_seconds() == 3600
