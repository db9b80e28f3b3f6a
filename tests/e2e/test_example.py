import subprocess

from driver import ROOT

EXAMPLE = ROOT / "examples/marketplace"


def test_the_marketplace_demo_tells_four_ways_for_a_wait_to_end(gate):
    decisions = gate.spawn("replay", EXAMPLE / "pipeline.toml").finish().stdout
    story = subprocess.check_output(["jq", "-r", "-f", EXAMPLE / "story.jq"], input=decisions)
    assert story.decode().splitlines() == [
        'L-1 "Wool coat" did not wait, its seller\'s risk being up to date: risk 0.05',
        'L-2 "Road bike" waited 1500 ms for the watermark: risk 0.2',
        'L-3 "Gold watch, 90% off" was woken after 250 ms by its own notification: risk 0.93',
        'L-4 "Oak table" timed out after 3000 ms, the risk job being silent since 10:00:07: '
        "risk 0.5 (the default; marked degraded)",
    ]
