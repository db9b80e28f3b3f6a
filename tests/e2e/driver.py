"""Drives the real binary: a folder with a pipeline and its files, and the processes that run it."""

import contextlib
import json
import os
import random
import re
import resource
import signal
import socket
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("TIDEGATE", ROOT / "build/tidegate")).resolve()
SANITIZER = os.environ.get("TIDEGATE_SANITIZER")
DEADLINE_SECONDS = 600 if SANITIZER else 60
KILLS = int(os.environ.get("TIDEGATE_KILLS", "24"))
OUTPUTS = ("decisions", "late", "rejects")
KEEP = ("--out", "out", "--state", "state")
MISSING = ("missing", "complete", None)

# Orders are reviewed against their user's risk. Tests change settings by their dotted names.
PIPELINE = {
    "sources.orders.path": "orders.jsonl",
    "sources.orders.time": "t",
    "sources.orders.time_unit": "s",
    "sources.risks.path": "risks.jsonl",
    "sources.risks.time": "t",
    "sources.risks.time_unit": "s",
    "sources.risks.out_of_order": "0s",
    "features.risk.source": "risks",
    "features.risk.key": "user",
    "features.risk.values": ["score"],
    "triggers.review.source": "orders",
    "triggers.review.id": "id",
    "triggers.review.key": "user",
    "triggers.review.timeout": "never",
    "triggers.review.needs.risk.until": "complete",
}


def unless_sanitized(since):
    return pytest.mark.skipif(bool(SANITIZER), reason=f"not under a sanitizer, since {since}")


def output_of(*command, **options):
    """It must succeed. If it does not, the failure shows all that it printed."""
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def preloadable(name, folder):
    """Compiles NAME.cc of this folder, for LD_PRELOAD."""
    library, source = folder / f"{name}.so", Path(__file__).with_name(f"{name}.cc")
    subprocess.run(["g++", "-std=c++20", "-shared", "-fPIC", "-o", library, source], check=True)
    return library


def eventually(condition, what):
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


@contextlib.contextmanager
def reserved_port():
    """A port of loopback that refuses connections until a server binds it, and that no other test gets."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def file_size_limit(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def memory_limit(size):
    return lambda: resource.setrlimit(resource.RLIMIT_DATA, (size, size))


def aggregates(**calls):
    """Changes to PIPELINE that make `risk` a feature of these aggregates."""
    return {"features.risk.values": None} | {f"features.risk.aggregates.{n}": c for n, c in calls.items()}


def order(name, t, user="ann"):
    return {"id": name, "t": t, "user": user}


def risk(t, score, user="ann"):
    return {"t": t, "user": user, "score": score}


def watermark(t):
    return {"$watermark": t}


def jsonl(*records):
    """One line for each record; text stands as it is."""
    return "".join((r if isinstance(r, str) else json.dumps(r)) + "\n" for r in records).encode()


def whole_lines(data):
    return data[: data.rfind(b"\n") + 1]


def parse(data):
    return [json.loads(line) for line in whole_lines(data).splitlines()]


def outcome(decision, need="risk"):
    answer = decision["features"][need]
    return answer["status"], answer["wait"], answer["values"]


def complete(score):
    return "found", "complete", {"score": score}


class Process:
    """One tidegate. What it prints goes to files, so that it never blocks on a pipe."""

    def __init__(self, folder, name, arguments, **options):
        self._stdout, self._stderr = folder / f"{name}.stdout", folder / f"{name}.stderr"
        with self._stdout.open("wb") as stdout, self._stderr.open("wb") as stderr:
            streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
            self.popen = subprocess.Popen([BINARY, *map(str, arguments)], cwd=folder, **streams | options)

    @property
    def stdout(self):
        return self._stdout.read_bytes()

    @property
    def stderr(self):
        return self._stderr.read_bytes().decode(errors="replace")

    @property
    def ended(self):
        return self.popen.poll() is not None

    def until(self, condition, what, pause=0.005):
        """Returns the condition's first true value. Fails if the process ends without one."""
        deadline = time.monotonic() + DEADLINE_SECONDS
        while True:
            ended = self.ended
            if value := condition():
                return value
            assert not ended, f"exit {self.popen.returncode} before {what}:\n{self.stderr}"
            assert time.monotonic() < deadline, f"gave up waiting for {what}:\n{self.stderr}"
            time.sleep(pause)

    def address(self):
        """What its --listen has come to."""
        return self.until(lambda: re.search(r"listening on http://(\S+)\s", self.stderr), "its address")[1]

    def kernel_status(self, field):
        return re.search(rf"^{field}:\s*(\w+)", Path(f"/proc/{self.popen.pid}/status").read_text(), re.M)[1]

    def send(self, *records):
        self.popen.stdin.write(jsonl(*records))
        self.popen.stdin.flush()

    def finish(self, status=0):
        self.until(lambda: self.ended, "its end")
        assert self.popen.returncode == status, self.stderr
        return self

    def stop(self, how=signal.SIGTERM, may_overrun=False):
        def catches_it():
            assert not self.ended, self.stderr
            return int(self.kernel_status("SigCgt"), 16) >> (how - 1) & 1

        # What a test has waited for may be the work of an earlier process, with this one only starting.
        self.until(catches_it, "its signal handler")
        self.popen.send_signal(how)
        self.finish()
        # A cluster's node ends itself when it overruns, which would otherwise hide a hang.
        assert may_overrun or "this node ends as it is" not in self.stderr, self.stderr
        return self

    def kill(self):
        """Whether the kill came before a clean end."""
        self.popen.kill()
        assert self.popen.wait() in (0, -signal.SIGKILL), self.stderr
        return self.popen.returncode != 0


class Gate:
    """A folder that starts with PIPELINE and empty inputs. It ends the processes that it started."""

    def __init__(self, folder):
        self.folder = folder
        self.processes = []
        folder.mkdir(exist_ok=True)
        self.configure()
        self.append("orders.jsonl")
        self.append("risks.jsonl")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.popen.kill()
            process.popen.wait()
        # A process that is killed has no exit status with which to tell of a report.
        for process in self.processes:
            assert not re.search(r"SUMMARY: \w+Sanitizer|: runtime error: ", process.stderr), process.stderr

    def configure(self, changes=None):
        """Writes PIPELINE with these changes; None removes a setting."""
        settings = PIPELINE | (changes or {})
        lines = [f"{name} = {json.dumps(value)}\n" for name, value in settings.items() if value is not None]
        (self.folder / "pipeline.toml").write_text("".join(lines))

    def append(self, name, *records):
        self.append_bytes(name, jsonl(*records))

    def append_bytes(self, name, data):
        with (self.folder / name).open("ab") as file:
            file.write(data)

    def spawn(self, *arguments, **options):
        self.processes.append(Process(self.folder, f"process-{len(self.processes)}", arguments, **options))
        return self.processes[-1]

    def start(self, *flags, **options):
        return self.spawn("run", "pipeline.toml", *(flags or ("--out", "out")), **options)

    def replay(self, *flags, status=0, **options):
        return self.spawn("replay", "pipeline.toml", *flags, **options).finish(status)

    def path(self, output):
        return self.folder / "out" / f"{output}.jsonl"

    def size(self, output="decisions"):
        return self.path(output).stat().st_size if self.path(output).exists() else 0

    def written(self, output="decisions"):
        return self.path(output).read_bytes() if self.path(output).exists() else b""

    def records(self, output="decisions"):
        return parse(self.written(output))

    def reasons(self):
        return [reject["reason"] for reject in self.records("rejects")]

    def decided(self):
        """The ids of the decisions so far, without those of `settle`."""
        return sorted(d["id"] for d in self.records() if not d["id"].startswith("probe-"))

    def until(self, condition, what):
        return self.processes[-1].until(condition, what)

    def decision(self, name):
        return self.until(lambda: next((d for d in self.records() if d["id"] == name), None), name)

    def settle(self, t=100):
        """Returns once every order so far has been read: one with a null key follows them and never waits."""
        name = f"probe-{(self.folder / 'orders.jsonl').stat().st_size}"
        self.append("orders.jsonl", order(name, t, user=None))
        self.decision(name)


class Traffic:
    """Seeded inputs with disorder, late rows, bad lines, repeated ids and stalls, and what they lead to.

    The modes are `backfill`, `recorded` and `live`.
    """

    ORDERS = 20_000

    def __init__(self, folder):
        self._folder = folder
        self._unbroken = {}
        rng = random.Random(1)
        files = {f"{source}-{part}.jsonl": [] for source in ("orders", "risks") for part in (0, 1)}
        for i in range(self.ORDERS):
            now, part = 100_000 + 10 * i, i % 2
            name = f"o-{i - 40 if i % 97 == 96 else i}"
            # Risks are held up for three seconds in every twenty.
            stall = max(0, 3000 - now % 20_000)
            for source, record, delay in (
                ("orders", order(name, self._time(rng, now), f"u-{rng.randrange(500)}"), 0),
                ("risks", risk(self._time(rng, now), i, f"u-{rng.randrange(600)}"), stall),
            ):
                line = f"bad line {i}" if rng.random() < 0.005 else record | {"seen": now + delay}
                files[f"{source}-{part}.jsonl"].append(line)
        end = watermark(now + 10_000)
        self.files = {name: jsonl(*records, end) for name, records in files.items()}

    @staticmethod
    def _time(rng, now):
        return now - rng.randrange(5000 if rng.random() < 0.02 else 500)

    @staticmethod
    def settings(mode):
        settings = {
            "features.recent.source": "orders",
            "features.recent.key": "user",
            "features.recent.window": "30s",
            "features.recent.aggregates.orders": "count()",
            "triggers.review.needs.recent.until": "complete",
            "triggers.review.dedup": "10s",
            "triggers.review.expire_after": "4s",
            "triggers.review.timeout": "2s" if mode == "recorded" else "never",
        }
        for source in ("orders", "risks"):
            settings[f"sources.{source}.path"] = f"{source}-*.jsonl"
            settings[f"sources.{source}.time_unit"] = "ms"
            settings[f"sources.{source}.out_of_order"] = "500ms"
            settings[f"sources.{source}.arrival"] = "seen" if mode == "recorded" else None
        return settings

    def install(self, gate, mode, share=1.0):
        """Grows each input to this share of its bytes, which may end within a line."""
        gate.configure(self.settings(mode))
        for name, data in self.files.items():
            gate.append(name)
            gate.append_bytes(name, data[(gate.folder / name).stat().st_size : int(len(data) * share)])

    def unbroken(self, mode):
        """The outputs of a replay that nothing disturbs. A live run that never times out is a backfill."""
        mode = "backfill" if mode == "live" else mode
        if mode not in self._unbroken:
            with Gate(self._folder / mode) as gate:
                self.install(gate, mode)
                gate.replay("--out", "out")
                assert all(gate.size(output) for output in OUTPUTS)
                assert (b'"timeout"' in gate.written()) == (mode == "recorded")
                self._unbroken[mode] = {output: gate.written(output) for output in OUTPUTS}
        return self._unbroken[mode]

    def assert_as_unbroken(self, gate, mode):
        def tally(data):
            if mode == "live":
                data = re.sub(rb'"waited_ms":\d+', b'"waited_ms":0', data)
            return Counter(data.splitlines(keepends=True))

        for output, data in self.unbroken(mode).items():
            want, got = tally(data), tally(gate.written(output))
            lost, extra = list(want - got), list(got - want)
            assert (len(lost), len(extra)) == (0, 0), f"{output}: lost {lost[:2]}, extra {extra[:2]}"
