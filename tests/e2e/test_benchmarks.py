"""The benchmarks that the manual gives as commands still run. They are small here, since no figure counts."""

import re

import pytest
from driver import BINARY, ROOT, unless_sanitized
from pages import paste, quote

pytestmark = unless_sanitized("the benchmarks measure memory")

SMALL = {
    "hot-keys": "--rows 20 --only window",
    "failover": "--keys 2000",
    "cluster": "--keys 2000",
    "repair": "--keys 1000 --rest 1000 2000",
}


def test_the_engines_agree_in_the_manuals_examples():
    commands = quote("benchmarks", "bench/run")
    smaller = {
        "--flink-runs 3": "--flink-runs 1 --flink-parallelism 1 --events 20000 --keys 2000 --runs 1",
        "--runs 5": "--runs 1 --rate 1000 --seconds 1",
    }
    for theirs, ours in smaller.items():
        assert theirs in commands
        commands = commands.replace(theirs, ours)
    printed = paste(commands, ROOT, TIDEGATE=str(BINARY))
    assert re.findall(r"all (\S+) decisions agree", printed) == ["500,000", "20,000"]
    assert re.search(r"(?s)\| `windows` of [^\n]*Flink.*\| Notification to decision", printed)


@pytest.mark.parametrize("name", SMALL)
def test_a_benchmark_passes_its_own_checks_and_gives_its_table(broker, name):
    printed = paste(f"bench/run {name} --runs 1 {SMALL[name]}", ROOT, TIDEGATE=str(BINARY))
    assert re.search(r"(?m)^\| .* \| (met|missed) \|$", printed)


def test_the_manuals_text_gives_no_other_benchmark_as_a_command():
    manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    assert set(re.findall(r"`bench/run (\w[\w-]*)", manual)) == set(SMALL)
