"""scripts/layers.py names each kind of fault in a tree's layout."""

import runpy

import pytest
from driver import ROOT

find_faults = runpy.run_path(str(ROOT / "scripts/layers.py"))["find_faults"]
SOUND = {f"{folder}/a.hpp": "\n" * 10 for folder in ("base", "plan", "messages", "storage", "actors", "cli")}


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"cli/b.cpp": '#include "base/a.hpp"\n', "tests/cli/b_test.cpp": ""}, None),
        ({"base/b.cpp": '#include "cli/a.hpp"\n'}, "cli/ ranks above base/"),
        ({"misc/b.cpp": ""}, "misc/ has no rank"),
        ({"cli/x/b.hpp": '#include "cli/y/c.hpp"', "cli/y/c.hpp": '#include "cli/x/b.hpp"'}, "each other"),
        ({"cli/b.cpp": "\n" * 40}, "cli/ holds 50%"),
        ({"tests/gone/b_test.cpp": ""}, "tests/gone/ mirrors no folder"),
    ],
)
def test_a_layout(tmp_path, files, said):
    for name, text in (SOUND | files).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert [said in fault for fault in find_faults(tmp_path)] == ([True] if said else [])
