"""Every state that tests/frozen keeps can be opened in another place, and carried on from."""

import contextlib
import itertools
import json
import os
import shutil

import pytest
from driver import KEEP, ROOT, parse, preloadable, reserved_port, unless_sanitized
from frozen import ON_DISK, first_half, outputs, second_half, started, write_input

STORIES = sorted((ROOT / "tests/frozen").iterdir())
each_format = pytest.mark.parametrize("story", STORIES, ids=lambda story: story.name)
# A state takes a later format only when something in it outgrows memory.
USUAL = "format-2"
EARLIER = [story for story in STORIES if story.name < USUAL]
each_earlier_format = pytest.mark.parametrize("story", EARLIER, ids=lambda story: story.name)


@contextlib.contextmanager
def ending_as_expected(gate, story, *flags):
    expected = {path.stem: parse(path.read_bytes()) for path in (story / "expected").iterdir()}
    out = gate.folder / "out"

    def has_written_enough():
        written = outputs(out)
        return all(len(written.get(name, [])) >= len(lines) for name, lines in expected.items())

    with started(gate, story, *flags) as node:
        yield node
        # What is missing is told below.
        with contextlib.suppress(AssertionError):
            node.until(has_written_enough, "every line")
    assert outputs(out) == expected
    assert sorted(marker.parent.name for marker in out.rglob("_SUCCESS")) == ["hour=00", "hour=01"]


def thaw(gate, story):
    shutil.copytree(story / "saved", gate.folder, dirs_exist_ok=True)
    shutil.copy(story / "pipeline.toml", gate.folder)
    for path in (story / "before").iterdir():
        write_input(gate, path, wiped=True)


def stored_format(gate):
    """As the name of its story."""
    gate.spawn("state", "verify", "state").finish()
    return f"format-{json.loads(gate.spawn('state', 'inspect', 'state', '--json').finish().stdout)['format']}"


@pytest.fixture
def environment():
    with reserved_port() as port:
        yield os.environ | {"REDIS": f"redis://127.0.0.1:{port}"}


@each_format
def test_a_frozen_state_carries_on_without_the_records_that_it_has_read(gate, story):
    thaw(gate, story)
    assert stored_format(gate) == story.name
    with ending_as_expected(gate, story) as node:
        second_half(node, story)
    assert stored_format(gate) == max(story.name, USUAL)


@each_format
def test_a_frozen_state_carries_on_with_everything_on_disk(gate, story):
    thaw(gate, story)
    with ending_as_expected(gate, story, *ON_DISK) as node:
        second_half(node, story)
    assert stored_format(gate) == STORIES[-1].name


@each_earlier_format
@unless_sanitized("it preloads a library")
def test_an_upgrade_that_is_killed_at_each_of_its_writes_loses_nothing(gate, story, environment):
    thaw(gate, story)
    environment["LD_PRELOAD"] = str(preloadable("kill_at_write", gate.folder))
    for write in itertools.count(1):
        process = gate.start(*KEEP, env=environment | {"FATAL_WRITE": str(write)})
        process.until(lambda run=process: run.ended or stored_format(gate) != story.name, "its first commit")
        assert process.kill()
        if stored_format(gate) != story.name:
            break
    # Its pages, their sync, and the page that makes them count
    assert write > 3
    with ending_as_expected(gate, story) as node:
        second_half(node, story)


@each_earlier_format
def test_looking_at_a_state_or_being_refused_does_not_upgrade_it(gate, story, environment):
    thaw(gate, story)
    before = (gate.folder / "state/data.mdb").read_bytes()
    gate.spawn("check", "pipeline.toml", *KEEP, env=environment).finish()
    console = gate.spawn("console", "--state", "state", "--json", "-c", "pending").finish()
    assert json.loads(console.stdout)["total"] == 3
    pipeline = gate.folder / "pipeline.toml"
    pipeline.write_text(pipeline.read_text().replace("whole_risk", "renamed"))
    assert "--allow-state-loss" in gate.start(*KEEP, env=environment).finish(1).stderr
    assert (gate.folder / "state/data.mdb").read_bytes() == before


@each_format
def test_an_unbroken_run_writes_the_expected_lines_too(gate, story):
    with ending_as_expected(gate, story) as node:
        first_half(node, story)
        second_half(node, story)
