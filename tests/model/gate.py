"""What `tidegate replay` must write for a pipeline and its input."""

from dataclasses import dataclass
from functools import cache, cached_property
from math import inf

from .deciding import conclusions
from .derived_sources import DerivedSource
from .logs import Line, is_trigger, read_sources
from .lookups import Lookup, rests_on
from .needs import is_degraded
from .spelling import UNITS, duration, field, key_text, read_time, time_text
from .tables import Feature


@dataclass
class Trigger:
    name: str
    settings: dict
    id: str
    record: Line
    expired: bool
    features: dict  # By the name of the need.
    end_of_sources: float

    @property
    def deadline(self):
        return self.record.arrival + duration(self.settings.get("timeout", "10s"))

    @cached_property
    def outcomes(self):
        """For each need, the instant at which it is answered, and the answer."""

        @cache
        def outcome(name):
            settings = self.settings["needs"][name]
            upstream = {other: outcome(other) for other in rests_on(settings)}
            asked_at = max((now for now, _ in upstream.values()), default=self.record.arrival)
            answers = {other: answer for other, (_, answer) in upstream.items()}
            return Lookup(settings, self.features[name], self, answers, asked_at).outcome(self.end_of_sources)

        return {name: outcome(name) for name in self.features}

    @property
    def released_at(self):
        return max((now for now, _ in self.outcomes.values()), default=self.record.arrival)

    @cached_property
    def decision(self):
        answers = {name: answer for name, (_, answer) in self.outcomes.items()}
        decision = {
            "trigger": self.name,
            "id": self.id,
            "partition": self.record.partition,
            "position": self.record.position,
            "time": time_text(self.record.time),
            "degraded": self.record.is_doubted or any(map(is_degraded, answers.values())),
            "waited_ms": (self.released_at - self.record.arrival) // UNITS["ms"],
            "event": self.record.event,
            "features": answers,
        }
        return decision | conclusions(self.settings, decision)


def expire_after(settings, source):
    if "expire_after" in settings:
        return duration(settings["expire_after"])
    return duration(source.settings.get("out_of_order", "never")) + UNITS["h"]


def find_triggers(name, settings, source, features, end_of_sources):
    dedup = duration(settings["dedup"]) if "dedup" in settings else -1
    for partition in source.partitions:
        earlier = []
        greatest = -inf
        for record in (line for line in partition if line.kind == "record"):
            expired = greatest - record.time > expire_after(settings, source)
            greatest = max(greatest, record.time)
            if not is_trigger(record, settings):
                continue
            place = f"{record.partition}:{record.position}"
            id_ = key_text(field(record.event, settings["id"])) if "id" in settings else place
            repeated = any(other == id_ and abs(time - record.time) <= dedup for other, time in earlier)
            earlier.append((id_, record.time))
            if not repeated:
                yield Trigger(name, settings, id_, record, expired, features, end_of_sources)


def features_of(pipeline, sources):
    """Those of these sources."""
    features = pipeline["features"].items()
    return {
        name: Feature(each, sources[each["source"]]) for name, each in features if each["source"] in sources
    }


def triggers_until(end_of_sources, pipeline, logs):
    @cache
    def source_named(name):
        if name in logs:
            return logs[name]
        maker = pipeline["sources"][name]["from"]
        decided = [(each.record, each.released_at, each.decision) for each in triggers_named(maker)]
        return DerivedSource(name, source_named(pipeline["triggers"][maker]["source"]), decided)

    @cache
    def triggers_named(name):
        settings = pipeline["triggers"][name]
        wanted = {
            label: pipeline["features"][need.get("feature", label)]
            for label, need in settings["needs"].items()
        }
        features = {label: Feature(each, source_named(each["source"])) for label, each in wanted.items()}
        return list(find_triggers(name, settings, source_named(settings["source"]), features, end_of_sources))

    return [trigger for name in pipeline.get("triggers", {}) for trigger in triggers_named(name)]


def triggers_of(pipeline, sources):
    # The sources end once all has arrived and every trigger with a deadline is out.
    end_of_sources = max(line.arrival for source in sources.values() for line in source.lines)
    if any("arrival" in source.settings for source in sources.values()):
        open_ = [
            each for each in triggers_until(inf, pipeline, sources) if end_of_sources < each.deadline < inf
        ]
        end_of_sources = max([end_of_sources, *(each.released_at for each in open_)])
    return triggers_until(end_of_sources, pipeline, sources)


def replay(pipeline, files):
    """The records of each output. A reject has no `reason`, since its wording is free."""
    sources = read_sources(pipeline, files)
    outputs = {"decisions": [], "diverted": [], "late": [], "rejects": []}
    for trigger in triggers_of(pipeline, sources):
        start = read_time(trigger.settings["start"], None) if "start" in trigger.settings else -inf
        if not trigger.settings.get("output", True) or trigger.record.time < start:
            continue
        decision = trigger.decision
        diverted = decision["degraded"] and trigger.settings.get("on_degraded") == "divert"
        outputs["diverted" if diverted else "decisions"].append(decision)
    for source in sources.values():
        features = [each for each in features_of(pipeline, sources).values() if each.source is source]
        for line in source.lines:
            place = {"source": source.name, "partition": line.partition, "position": line.position}
            is_row = line.kind == "record" and not line.is_resent
            if line.kind == "reject" or (is_row and any(feature.is_flawed(line) for feature in features)):
                outputs["rejects"].append(place | {"raw": line.raw} | ({"used": True} if is_row else {}))
            if line.kind == "record" and line.time < line.watermark:
                times = {"time": time_text(line.time), "watermark": time_text(line.watermark)}
                outputs["late"].append(place | times | {"event": line.event})
    return outputs
