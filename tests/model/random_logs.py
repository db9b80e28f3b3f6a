"""Random input for a source: few keys, dense ties, stragglers, stalls and bad lines. Times are in ms."""

from .spelling import UNITS, compact, listed, time_text

START = 1_700_000_000_000
YEAR_2199 = 7_226_582_400_000
REGIONS = ["eu", "us", "7"]

# 7, 7.0 and "7" are one key, and "07" another. ("a", "bc") must not collide with ("ab", "c").
KEY_SETS = [["a"], ["a", "ab"], ["a", "ab", 7, 7.0, "7", "07"], ['q"é\\', 2**53, 2**53 + 1]]
POOLS = {
    "j": ["c", "bc"],
    "item": [1, 2, 3, "3", 4],
    "s": ["on", "on", "off", 1, "1"],
    "ref": [1, "1", 2],
    "v": [-3, 0, 1, 2, 5, 5, 40, 2**53 + 1, "9", "-012", 10**30 + 1, str(-(10**36) - 7)] * 3 + ["text", True],
    "at": ["2026-01-01T10:00:00+02:00", "2026-01-01T09:00:00Z", "2026-01-01 08:00", "2025-12-31T23:00:00.5Z"]
    * 5
    + ["unknown"],
    "x": [0.1, 0.2, 0.3, -0.7, 1.5, 3, 1e16, -1e16, 1e-9, "12.50"],
    "tag": ["red", "blue", 42, 42.0, "42", "042"],
    "m": [{"z": 1}, {"z": 2, "y": [1, None]}, {}],
}


class Log:
    """Writes the partitions of one source, each as a list of lines."""

    def __init__(self, rng, settings, keys, seconds, pools=None):
        self.rng = rng
        self.settings = settings
        self.seconds = seconds
        self.pools = POOLS | {"k": keys, "buyer": keys, "home": REGIONS} | (pools or {})
        self.history = []
        self.heartbeats = rng.choice([0, 0.1] if "out_of_order" in settings else [0, 0.2, 0.4])
        self.faults = rng.choice([0, 0, 0.08])
        self.disorder = rng.choice([0, 0.15, 0.15, 0.5])
        self.stalled_from = rng.choice([None, START + seconds * 500])

    def files(self, length):
        return {path: self._partition(n, length) for n, path in enumerate(listed(self.settings["path"]))}

    def _partition(self, number, length):
        rng = self.rng
        # A source with rejects and no usable record fails the run, so it opens with a sound one.
        lines = [compact(self._sound_record())] if number == 0 else []
        if number > 0 and rng.random() < 0.05:
            return lines
        moments = sorted(START + 250 * rng.randrange(self.seconds * 4) for _ in range(length))
        pause = rng.choice(moments)
        resume = pause + rng.choice([0, 0, 4000, 9000])
        lag = rng.choice([0, 0, 250, 1000, 3000])
        for moment in moments:
            arrival = (resume if pause <= moment < resume else moment) + lag
            is_heartbeat = rng.random() < self.heartbeats
            event = self._heartbeat(number, moment) if is_heartbeat else self._change(number, moment)
            if "arrival" in self.settings and rng.random() > 0.04:
                event["seen"] = max(arrival - 2000, START) if rng.random() < 0.05 else arrival
            lines.append(self._spoil(event) if rng.random() < self.faults else compact(event))
        return lines

    def _sound_record(self):
        event = {name: pool[0] for name, pool in self.pools.items()} | {"id": "first", "rev": 1, "t": START}
        return event | {"region": self._regions(0, START)[0], "seen": START}

    def _regions(self, partition, moment):
        slices = self.settings.get("slices", {})
        allowed = [region for region in REGIONS if partition in slices.get(region, [partition])]
        stalled = self.stalled_from is not None and moment >= self.stalled_from
        return allowed[:1] if stalled else allowed

    def _time(self, moment):
        behind = self.rng.choice([-2, 1, 1, 2, 3, 6, 15]) if self.rng.random() < self.disorder else 0
        return moment - moment % 1000 - behind * 1000

    def _heartbeat(self, partition, moment):
        event = {"$watermark": self._time(moment) + self.rng.choice([-1000, 0, 0, 1, 1000])}
        if "slice" in self.settings and self.rng.random() < 0.6:
            event["region"] = self.rng.choice(self._regions(partition, moment))
        return event

    def _row(self, partition, moment):
        rng = self.rng
        serial = len(self.history)
        event = {"id": serial - rng.choice([0, 0, 0, 0, 1, 2, 5]), "n": serial, "t": self._time(moment)}
        for name, pool in self.pools.items():
            if (luck := rng.random()) > 0.03:
                event[name] = rng.choice(pool) if luck > 0.06 else None
        event["rev"] = rng.choice([1, 2, 2, 10])
        event["region"] = rng.choice(self._regions(partition, moment))
        self.history.append(event)
        return dict(event)

    def _change(self, partition, moment):
        rng = self.rng
        changelog = self.settings.get("changelog", "append")
        regions = self._regions(partition, moment)
        recent = [event for event in self.history if event["region"] in regions][-rng.choice([1, 3, 20]) :]
        old = dict(rng.choice(recent)) if recent and rng.random() < 0.4 else None
        if changelog == "append":
            return old if old and rng.random() < 0.4 else self._row(partition, moment)
        if "primary_key" in self.settings:
            return self._keyed_change(self._row(partition, moment), old)
        if old:
            return old | {"t": self._time(moment), "op": rng.choice(["-U", "-D", "-D", "+I", "+U"])}
        return self._row(partition, moment) | {"op": rng.choice(["+I", "+I", "+I", "+U", None, "-D"])}

    def _keyed_change(self, row, old):
        rng = self.rng
        identity = [*listed(self.settings["primary_key"]), "t", "rev", "region"]
        if old and self.settings["changelog"] == "retract" and rng.random() < 0.5:
            self.history.pop()
            return old | {"op": "-U", "t": rng.choice([old["t"], row["t"]])}
        if old and rng.random() < 0.6:
            row |= {name: old.get(name) for name in identity}
            self.history[-1] = dict(row)
        op = rng.choice(["+I", "+I", "+U", "+U", None, "absent", "-D", "-D"])
        if op == "-D" and rng.random() < 0.5:
            row = {name: row.get(name) for name in identity}
        return row if op == "absent" else row | {"op": op}

    def _spoil(self, event):
        """Most of these make a reject. Some are harmless, or are so only in some pipelines."""
        rng = self.rng
        time = "$watermark" if "$watermark" in event else "t"
        edits = [{time: None}, {time: "soon"}, {time: YEAR_2199}, {"seen": "soon"}]
        edits.append({time: time_text(event[time] * UNITS["ms"] + 1)})
        if "seen" in event:
            edits += [{time: event["seen"] + ahead} for ahead in (2000, 2001)]
        if time == "t":
            edits += [{"id": None}, {"rev": None}, {"region": None}, {"region": "us"}, {"op": "?"}]
        return rng.choice([compact(event | edit) for edit in edits] + [compact(event)[:-3], "[1]", ""])
