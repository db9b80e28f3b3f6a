"""Every state that tests/frozen keeps can be opened in another place, and carried on from."""

import contextlib
import shutil

import pytest
from driver import ROOT, parse
from frozen import first_half, outputs, second_half, started, write_input

pytestmark = pytest.mark.parametrize(
    "story", sorted((ROOT / "tests/frozen").iterdir()), ids=lambda story: story.name
)


@contextlib.contextmanager
def ending_as_expected(gate, story):
    expected = {path.stem: parse(path.read_bytes()) for path in (story / "expected").iterdir()}
    out = gate.folder / "out"

    def has_written_enough():
        written = outputs(out)
        return all(len(written.get(name, [])) >= len(lines) for name, lines in expected.items())

    with started(gate, story) as node:
        yield node
        # What is missing is told below.
        with contextlib.suppress(AssertionError):
            node.until(has_written_enough, "every line")
    assert outputs(out) == expected
    assert sorted(marker.parent.name for marker in out.rglob("_SUCCESS")) == ["hour=00", "hour=01"]


def test_a_frozen_state_carries_on_without_the_records_that_it_has_read(gate, story):
    shutil.copytree(story / "saved", gate.folder, dirs_exist_ok=True)
    for path in (story / "before").iterdir():
        write_input(gate, path, wiped=True)
    gate.spawn("state", "verify", "state").finish()
    with ending_as_expected(gate, story) as node:
        second_half(node, story)


def test_an_unbroken_run_writes_the_expected_lines_too(gate, story):
    with ending_as_expected(gate, story) as node:
        first_half(node, story)
        second_half(node, story)
