"""What the columnar core is for: less CPU time, any format, every core, and shared history."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from backfills import add_sizes
from commands import Commands, Result
from contest import CHECKPOINT_EVERY, Engine, compare, cost_of, replayer, take_turns, tidegate
from measure import TIDEGATE, Cost
from workloads import asof_in, generated, warm

WORKLOADS = {"asof": (10_000_000, 1_000_000), "windows": (4_000_000, 500_000)}
FORMATS = ("CSV", "Avro", "Parquet", "Parquet-pyarrow", "Parquet-uncompressed")
MEMORY = "/dev/shm"


def cpu_ratio(ours: Cost, theirs: Cost) -> tuple[float, str]:
    ratio = ours.cpu_seconds / theirs.cpu_seconds
    return ratio, f"{ratio:.2f} times: {ours.cpu_seconds:.1f} s against {theirs.cpu_seconds:.1f} s"


def beside_on(kind: str, other: Path, runs: int, scratch: Path) -> Result:
    inputs = generated(kind, *WORKLOADS[kind])
    warm(inputs)
    digests = set()

    def run_other(out: Path) -> Cost:
        return cost_of([other, *tidegate("replay", inputs / "pipeline.toml", out)[1:]], out)

    def digest_bytes(_: Engine, out: Path) -> None:
        with (out / "decisions.jsonl").open("rb") as lines:
            digests.add(sum(map(hash, lines)))

    costs = take_turns([replayer(inputs, runs), Engine("other", runs, run_other)], scratch, digest_bytes)
    if len(digests) != 1:
        sys.exit(f"bench: the two binaries' decisions on {kind} are not the same bytes")
    print("the decisions are the same bytes, their order aside")
    return Result(f"CPU time of `{kind}`, beside the other binary", "", cpu_ratio(*costs.values())[1], None)


def beside(given: argparse.Namespace, scratch: Path) -> list[Result]:
    return [beside_on(kind, given.binary.resolve(), given.runs, scratch) for kind in WORKLOADS]


def formats(given: argparse.Namespace, scratch: Path) -> list[Result]:
    engines = []
    for name in ("JSONL", *(given.only or FORMATS)):
        extension, _, variant = name.lower().partition("-")
        inputs = asof_in(extension, given.events, given.keys, variant)
        warm(inputs)
        # CSV's header shifts every position by one.
        engines.append(Engine(name, given.runs, replayer(inputs, given.runs).run, name != "CSV"))
    costs = compare(engines, given.events // 2, scratch)
    from_jsonl = costs.pop("JSONL")
    ratios = {name: cpu_ratio(cost, from_jsonl) for name, cost in costs.items()}
    return [
        Result(f"The as-of join from {name}", "at most JSONL's CPU time", measured, ratio <= 1)
        for name, (ratio, measured) in ratios.items()
    ]


def one_file(given: argparse.Namespace, _: Path) -> list[Result]:
    inputs = generated("windows", given.events, given.keys)
    with tempfile.TemporaryDirectory(dir=MEMORY, prefix="bench-") as name:
        folder = Path(name)
        shutil.copy(inputs / "pipeline.toml", folder)
        with (folder / "payments-0.jsonl").open("wb") as file:
            subprocess.run(["paste", "-d", "\n", *sorted(inputs.glob("*.jsonl"))], stdout=file, check=True)
        cost = compare([replayer(folder, given.runs)], given.events, folder)["tidegate"]
    busy = cost.cpu_seconds / cost.wall_seconds / 2
    return [Result("One large file, in memory", "two cores 85% busy", f"{busy:.0%}", busy >= 0.85)]


def windows_pipeline(inputs: Path, minutes: range) -> str:
    lines = [
        f'sources.payments = {{ path = "{inputs}/payments-*.jsonl", time = "ts", out_of_order = "5s" }}',
        'outputs.decisions = "/dev/null"',
        *(
            f'features.last_{length}m = {{ source = "payments", key = "card_id", window = "{length}m", '
            'aggregates = { payments = "count()", spent = "sum(cents)", largest = "max(cents)" } }'
            for length in minutes
        ),
        '[triggers.score]\nsource = "payments"\nid = "payment_id"\nkey = "card_id"\nexpire_after = "10s"',
        *(f"needs.last_{length}m = {{}}" for length in minutes),
    ]
    return "\n".join(lines)


def many_windows(given: argparse.Namespace, scratch: Path) -> list[Result]:
    inputs = generated("windows", given.events, given.keys)
    warm(inputs)

    def engine(name: str, minutes: range) -> Engine:
        def run(out: Path) -> Cost:
            (out / "pipeline.toml").write_text(windows_pipeline(inputs, minutes))
            flags = ("--threads", "2", "--checkpoint-every", CHECKPOINT_EVERY)
            return cost_of([TIDEGATE, "replay", out / "pipeline.toml", "--state", out / "state", *flags], out)

        return Engine(name, given.runs, run)

    engines = [engine("50 windows", range(11, 61)), engine("the longest", range(60, 61))]
    many, one = (cost.peak_megabytes for cost in take_turns(engines, scratch).values())
    measured = f"{many / one:.2f} times: {many:,.0f} MB against {one:,.0f} MB"
    return [
        Result("50 windows of one key", "at most twice the longest one's memory", measured, many <= 2 * one)
    ]


def register(commands: Commands) -> None:
    command = commands.add("beside", "asof and windows, beside another build of tidegate", beside, runs=5)
    command.add_argument("binary", type=Path, help="the other build")
    command = commands.add("formats", "the as-of join from other formats, beside JSONL", formats, runs=5)
    add_sizes(command, *WORKLOADS["asof"])
    command.add_argument("--only", choices=FORMATS, action="append", help="leave the other formats out")
    command = commands.add("one-file", "how busy one input file keeps two cores", one_file, runs=3)
    add_sizes(command, *WORKLOADS["windows"])
    command = commands.add("many-windows", "50 features that differ in their window", many_windows, runs=1)
    add_sizes(command, 2_000_000, 500_000)
