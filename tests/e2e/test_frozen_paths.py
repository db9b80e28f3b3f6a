"""A frozen state that named a folder outside itself would depend on what another machine keeps there."""

import base64
import contextlib
import re

import pytest
from driver import ROOT

STORIES = sorted(story for kind in ("frozen", "frozen_topics") for story in (ROOT / "tests" / kind).iterdir())
# In a stream's name, a URL or base64, a slash follows a letter or another slash. In a state, any byte can
# come before a path, since that byte is its length.
ANY_PATH = rb"(?<![\w/:+}*.=-])/[a-z][\w.-]+/[\w./=-]+"
USUAL_PATH = rb"/(?:tmp|home|root|var|work|Users|mnt|opt|srv|usr|proc)/[\w./=-]+"


def texts(data):
    """The bytes, and those that they hold in base64 or hexadecimal."""
    yield re.sub(rb'"[A-Za-z0-9+/]{16,}=*"', b"", data)
    for encoded in re.findall(rb'"([A-Za-z0-9+/]{16,}=*)"', data):
        for decode in (base64.b64decode, lambda digits: bytes.fromhex(digits.decode())):
            with contextlib.suppress(ValueError):
                yield decode(encoded)


@pytest.mark.parametrize("story", STORIES, ids=lambda story: story.name)
def test_a_frozen_state_names_no_folder_outside_itself(story):
    named = {
        path
        for file in story.rglob("*")
        if file.is_file()
        for text in texts(file.read_bytes())
        for path in re.findall(ANY_PATH + b"|" + USUAL_PATH, text)
    }
    assert {path for path in named if not path.startswith(b"/proc/self/cwd/") or b".." in path} == set()
