"""A pipeline whose decisions go to hourly folders, and a reader of such a folder."""

from driver import parse

HOUR = 3600
MIDNIGHT = 1_767_225_600
LIVE = ("--state", "state", "--checkpoint-every", "10ms")
HOURLY = {
    "sources.orders.out_of_order": "0s",
    "finalize.hours.output": "decisions",
    "finalize.hours.path": "table",
    "finalize.hours.partition": "hourly",
}


def t(hours):
    return MIDNIGHT + round(hours * HOUR)


def at(hours):
    return f"2026-01-01T{int(hours):02}:{round(hours % 1 * 60):02}:00Z"


class Table:
    def __init__(self, gate, folder="table"):
        self.gate, self.folder = gate, gate.folder / folder

    def watermark(self):
        path = self.folder / "_WATERMARK"
        return path.read_text().strip() if path.exists() else ""

    def reaches(self, time):
        """Watches the newest process that was a `run`."""
        node = next(each for each in reversed(self.gate.processes) if each.popen.args[1] == "run")
        node.until(lambda: self.watermark() >= time, f"the watermark {time}")
        assert self.watermark() == time

    def final(self):
        return sorted(int(path.parent.name[-2:]) for path in self.folder.glob("*/hour=*/_SUCCESS"))

    def ids(self, field="id"):
        files = self.folder.glob("*/hour=*/*.jsonl")
        return {
            int(path.parent.name[-2:]): sorted(line[field] for line in parse(path.read_bytes()))
            for path in files
        }

    def late(self):
        return parse((self.folder / "_LATE").read_bytes())

    def hour(self, number):
        return self.folder / f"date=2026-01-01/hour={number:02}"

    def contents(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}

    def wait(self, time, status=0):
        """Looks once, and returns what `wait` says on standard error."""
        return self.gate.spawn("wait", self.folder, "--until", time, "--timeout", "0s").finish(status).stderr
