"""One need of one trigger: when its wait ends, and what the answer is then."""

from functools import cached_property
from math import inf

from .spelling import duration, key_of, key_text, read_time, time_text


def is_degraded(answer):
    return answer["wait"] == "timeout" or answer["status"] not in ("found", "missing")


class Need:
    def __init__(self, settings, feature, trigger, expired, key=None):
        """`key` has the values of the key's parts, if they are not just fields of the trigger."""
        self.settings = settings
        self.feature = feature
        self.source = feature.source
        self.trigger = trigger
        self.own_log = trigger if trigger.root == self.source.root else None
        self.expired = expired
        self.read_time = trigger.time + duration(settings.get("shift", "0s"))
        self.key = key_of(trigger.event, settings.get("key", feature.settings["key"]))
        if key is not None:
            self.key = None if None in key else tuple(map(key_text, key))
        self.slice = None
        if "slice" in self.source.settings:
            texts = key_of(trigger.event, settings.get("slice", self.source.settings["slice"]))
            self.slice, self.key = (texts[0], self.key) if texts else (None, None)

    def end_of_wait(self, deadline, end_of_sources, asked_at):
        """The instant at which the need is answered, and its `wait`."""
        if self.expired or self.key is None:
            return asked_at, "none"
        if "arrival" not in self.source.settings:
            return asked_at, "complete"
        if asked_at > end_of_sources:
            wait = self._met(asked_at)
            return asked_at, "complete" if wait in (None, "idle") else wait
        if not self._met(asked_at) and self._lags(asked_at):
            return asked_at, "lagging"
        last = min(deadline, end_of_sources)
        for now in sorted(self.source.instants | {asked_at}):
            if asked_at <= now <= last and (wait := self._met(now)):
                return now, wait
        # The sources end after all else that happens at that instant.
        return (last, "timeout") if last == deadline else (last + 1, "complete")

    def answer(self, now, wait, view=None):
        """With a view, what those records would have made of it."""
        status, as_of, values = self._read(now, wait) if view is None else self._read_view(view)
        if status not in ("found", "partial") or values is None:
            values = self.settings.get("default")
        answer = {"status": status, "wait": wait, "as_of": time_text(as_of), "values": values}
        if wait in ("timeout", "lagging", "idle"):
            answer["watermark"] = time_text(self._watermark(now))
        return answer

    def ignores_rows(self, wait):
        return wait == "lagging" or (wait == "timeout" and self.settings.get("on_timeout") == "default")

    def _watermark(self, now):
        return min(self.source.watermark(p, self.slice, now) for p in self.source.partitions_of(self.slice))

    def _lags(self, now):
        return self._watermark(now) < self.read_time - duration(self.settings.get("max_lag", "never"))

    def _met(self, now):
        until = self.settings.get("until", "complete")
        if until in ("none", "caught_up"):
            return until
        if until != "complete" and any(record.arrival <= now for record in self._notifications):
            return "ingested"
        if until == "ingested":
            return None
        behind = [
            partition
            for partition in self.source.partitions_of(self.slice)
            if self.source.watermark(partition, self.slice, now) <= self.feature.horizon(self.read_time)
        ]
        if any(self._is_own_late_row(record) for record in self.source.held(now)):
            return None
        if not behind:
            return "complete"
        return "idle" if all(self.source.is_idle(partition, now) for partition in behind) else None

    def _is_own_late_row(self, record):
        """The watermark does not vouch for these, so a trigger waits until they are decided."""
        if self.own_log is None or self.feature.tumble or record.partition != self.trigger.partition:
            return False
        return record.position <= self.trigger.position and record.time < record.watermark

    def _is_left_out(self, record):
        upto = self.settings["upto"]
        if upto == "instant" or record.time != self.trigger.time:
            return False
        return record.place > self.trigger.place or (
            record.place == self.trigger.place and upto == "previous"
        )

    @cached_property
    def _notifications(self):
        return list(filter(self._notifies, self.source.records))

    def _notifies(self, record):
        if record.time > self.read_time or record.op == "-U":
            return False
        if record.time < self.trigger.time - duration(self.settings.get("tolerance", "0s")):
            return False
        match = self.settings.get("match", {})
        wanted = key_of(self.trigger.event, list(match.values()))
        matches = wanted is not None and key_of(record.event, list(match)) == wanted
        return matches and self.feature.entity(record) == (self.slice, self.key)

    def _read(self, now, wait):
        """Status, as_of and values."""
        if self.expired:
            return "expired", None, None
        if self.key is None:
            return "missing", None, None
        if self.ignores_rows(wait):
            return "stale", None, None
        feature, at = self.feature, self.read_time
        return self._read_view(
            feature.complete_view(at, self.own_log) if wait == "complete" else feature.view_so_far(at, now)
        )

    def _read_view(self, view):
        feature, at = self.feature, self.read_time
        if "upto" in self.settings:
            view = [record for record in view if not self._is_left_out(record)]
        rows = feature.rows(view, at).get((self.slice, self.key), [])
        as_of = feature.horizon(at) + 1 if feature.tumble else max((row.time for row in rows), default=None)
        start = feature.window_start(at)
        start = max(-inf if start is None else start, at - duration(feature.settings.get("ttl", "never")))
        if feature.aggregates:
            is_partial = feature.leaves_out(rows, at) or self._is_outside_the_log(start)
            is_partial |= any(row.is_doubted for row in rows)
            return "partial" if is_partial else "found", as_of, feature.values(rows, at)
        if rows and as_of < at - duration(self.settings.get("max_age", "never")):
            return "stale", as_of, None
        start = max(start, as_of if rows else -inf, feature.last_change(view, (self.slice, self.key)))
        is_partial = self._is_outside_the_log(start) or (rows and feature.newest(rows).is_doubted)
        status = "partial" if is_partial else "found" if rows else "missing"
        return status, as_of, feature.values(rows, at) if rows else None

    def _is_outside_the_log(self, start):
        """No record before `start` could change the answer."""
        settings = self.source.settings
        if self.read_time - self.trigger.time > duration("1h"):
            end = read_time(settings.get("complete_until")) or self.source.greatest_time
            if self.read_time > end:
                return True
        return start < (read_time(settings.get("complete_from")) or -inf)
