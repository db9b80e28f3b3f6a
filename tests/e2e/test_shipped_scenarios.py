"""Every scenario that is shipped keeps the promise under random faults."""

import json

import pytest
from driver import ROOT

# scripts/test gives the `busy` ones many more seeds, and these two are long.
LONG = ("stalled-region", "stalled-publisher")


@pytest.mark.parametrize("path", sorted((ROOT / "scenarios").glob("*.scenario")), ids=lambda path: path.stem)
def test_a_shipped_scenario_passes_its_seeds(gate, path):
    seeds = 1 if path.stem in LONG else 5
    process = gate.spawn("sim", path, "--seeds", seeds, "--json")
    process.popen.wait()
    (report,) = json.loads(process.stdout)["scenarios"]
    assert [one["actual"] for one in report["expectations"] if not one["passed"]] == []
    assert (report["seeds"], process.popen.returncode) == (seeds, 0)
    assert report["faults"] > 0
